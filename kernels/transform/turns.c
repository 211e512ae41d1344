/* The register tile is PAIRS x PAIRS complex numbers, and its mirror image too for real rows. */
#include "kernels/transform/turns.h"

#include "kernels/transform/pairs.h"

/* Points of a far-flung spectrum are fetched this many before their turn. */
#define POINTS_AHEAD 8

CVL_INLINE int64_t first_frequency(const cvl_four_step_turn *t, int64_t vector) {
    return cvl_min(vector * PAIRS, t->frequencies - PAIRS);
}

CVL_INLINE vec twiddle_row(const cvl_four_step_turn *t, vec a, int64_t vector, int64_t j2) {
    return twiddle(twiddle_each(a, (const real *)t->lane_twiddles + j2 * LANES),
                   (const real *)t->twiddles + 2 * (vector * t->n2 + j2));
}

/* The same rows of the next panel come next, and lie too far away for the processor to guess. */
CVL_INLINE void load_tile(const cvl_four_step_turn *t, vec tile[PAIRS], const real *from, const int64_t offset[PAIRS]) {
    pairs_load_transposed(tile, from, offset);
    UNROLL
    for (int i = 0; i < PAIRS; i++)
        __builtin_prefetch(from + t->panel_stride + offset[i]);
}

/* `parts` is how many of the row's columns a pair of lanes holds. */
CVL_INLINE void turn_forward(int64_t parts, const cvl_four_step_turn *given, const real *panel, int64_t first,
                             int64_t count, cvl_points to) {
    assert(given->frequencies >= PAIRS && given->n2 >= parts * PAIRS && to.stride >= count * LANES);
    const cvl_four_step_turn t = *given;
    const int64_t vectors = cvl_ceil_div(t.n2, parts * PAIRS), stride = t.width * LANES;
    for (int64_t start = 0; start < vectors; start += t.width, panel += t.panel_stride)
        for (int64_t u = first; u < first + count; u++) {
            int64_t k1 = first_frequency(&t, u), offset[PAIRS], mirrored[PAIRS];
            UNROLL
            for (int i = 0; i < PAIRS; i++) {
                offset[i] = (k1 + i) * stride;
                mirrored[i] = k1 + i == 0 ? 0 : (t.n1 - k1 - i) * stride;
            }
            for (int64_t v = start; v < cvl_min(start + t.width, vectors); v++) {
                int64_t j2 = cvl_min(v * parts * PAIRS, t.n2 - parts * PAIRS);
                real *target = (real *)to.data + j2 * to.stride + (u - first) * LANES;
                vec tile[PAIRS], mirror[PAIRS];
                load_tile(&t, tile, panel + (v - start) * LANES, offset);
                if (parts == 2)
                    load_tile(&t, mirror, panel + (v - start) * LANES, mirrored);
                UNROLL
                for (int i = 0; i < PAIRS; i++) {
                    vec even = parts == 1 ? tile[i] : vec_fma(mirror[i], pairs_turn(-1), tile[i]);
                    vec_store(target, twiddle_row(&t, even, u, j2 + parts * i));
                    WALK(target, to.stride);
                    if (parts == 1)
                        continue;
                    vec odd = vec_swap_pairs(vec_fma(tile[i], pairs_turn(1), mirror[i]));
                    vec_store(target, twiddle_row(&t, odd, u, j2 + 2 * (int64_t)i + 1));
                    WALK(target, to.stride);
                }
            }
        }
}

static void c2c(const cvl_four_step_turn *turn, const void *panels, int64_t first, int64_t count, cvl_points to) {
    turn_forward(1, turn, panels, first, count, to);
}

static void r2c(const cvl_four_step_turn *turn, const void *panels, int64_t first, int64_t count, cvl_points to) {
    turn_forward(2, turn, panels, first, count, to);
}

static void c2r(const cvl_four_step_turn *given, const void *panels, int64_t first, int64_t count, cvl_points to) {
    assert(given->frequencies >= PAIRS && given->n2 >= LANES && to.stride >= count * LANES);
    const cvl_four_step_turn t = *given;
    const int64_t vectors = cvl_ceil_div(t.frequencies, PAIRS), stride = t.width * LANES;
    const real *panel = panels;
    for (int64_t start = 0; start < vectors; start += t.width, panel += t.panel_stride)
        for (int64_t u = 0; u < count; u++)
            for (int64_t v = start; v < cvl_min(start + t.width, vectors); v++) {
                int64_t j2 = cvl_min((first + u) * LANES, t.n2 - LANES), k1 = first_frequency(&t, v);
                const real *source = panel + j2 * stride + (v - start) * LANES;
                vec tile[PAIRS], mirror[PAIRS];
                UNROLL
                for (int64_t i = 0; i < PAIRS; i++, source += 2 * stride) {
                    __builtin_prefetch(source + t.panel_stride);
                    __builtin_prefetch(source + t.panel_stride + stride);
                    vec even = twiddle_row(&t, vec_load(source), v, j2 + 2 * i);
                    vec odd = vec_swap_pairs(twiddle_row(&t, vec_load(source + stride), v, j2 + 2 * i + 1));
                    tile[i] = vec_fma(odd, pairs_turn(1), even);
                    mirror[i] = vec_fma(even, pairs_turn(-1), odd);
                }
                pairs_transpose(mirror);
                store_legs(PAIRS, mirror, (real *)to.data + (t.n1 - k1) * to.stride + u * LANES, -to.stride);
                pairs_transpose(tile);
                store_legs(PAIRS, tile, (real *)to.data + k1 * to.stride + u * LANES, to.stride);
            }
}

/* Where in the spectrum a vector of k1 starts, or its mirror image. */
CVL_INLINE int64_t place_of(const cvl_four_step_turn *t, bool mirrored, int64_t vector, int64_t k2) {
    int64_t k1 = first_frequency(t, vector);
    return 2 * (mirrored ? t->n1 * (t->n2 - k2) - k1 - (PAIRS - 1) : t->n1 * k2 + k1);
}

CVL_INLINE void fetch_later_point(const cvl_four_step_turn *t, bool mirrored, const real *place) {
    __builtin_prefetch(place + (mirrored ? -2 : 2) * t->n1 * POINTS_AHEAD);
}

static void fold(const cvl_four_step_turn *given, cvl_points from, const int32_t *slot, int64_t first, int64_t count,
                 void *spectrum) {
    assert(given->frequencies == given->n1 / 2 + 1 && given->frequencies >= PAIRS);
    const cvl_four_step_turn t = *given;
    for (int64_t k2 = 0; k2 < t.n2; k2++) {
        const real *source = (real *)from.data + slot[k2] * from.stride;
        bool mirrored = 2 * k2 >= t.n2;
        for (int64_t u = 0; u < count; u++) {
            real *place = (real *)spectrum + place_of(&t, mirrored, first + u, k2);
            vec value = vec_load(source + u * LANES);
            fetch_later_point(&t, mirrored, place);
            vec_store(place, mirrored ? pairs_reverse(pairs_conjugate(value)) : value);
        }
    }
}

static void unfold(const cvl_four_step_turn *given, const void *spectrum, int64_t first, int64_t count, cvl_points to) {
    assert(given->frequencies == given->n1 / 2 + 1 && given->frequencies >= PAIRS && to.stride >= count * LANES);
    const cvl_four_step_turn t = *given;
    real *target = to.data;
    for (int64_t k2 = 0; k2 < t.n2; k2++) {
        bool mirrored = 2 * k2 >= t.n2;
        for (int64_t u = 0; u < count; u++) {
            const real *place = (const real *)spectrum + place_of(&t, mirrored, first + u, k2);
            vec value = vec_load(place);
            fetch_later_point(&t, mirrored, place);
            vec_store(target + k2 * to.stride + u * LANES, mirrored ? pairs_reverse(pairs_conjugate(value)) : value);
        }
    }
    /* The first frequency, and the last of an even row, are real whatever the array says. */
    real *middle = target + t.n2 / 2 * to.stride;
    if (first == 0)
        target[1] = 0;
    if (first == 0 && t.n2 % 2 == 0)
        middle[1] = 0;
    if ((first + count) * PAIRS >= t.frequencies && t.n2 % 2 == 1 && t.n1 % 2 == 0)
        middle[count * LANES - 1] = 0;
}

const cvl_turn_kernels CVL_VARIANT(cvl_turn_kernels) = {c2c, r2c, c2r, fold, unfold};
