/* im2col and its adjoint, by whole vectors however short the runs are: masked stores are slow on some processors. */
#include "kernels/columns/runs.h"

#include "kernels/vector.h"

#include <assert.h>

/* Short runs take one short piece, since a whole vector would mostly straddle two cache lines. */
CVL_INLINE void collect_in_pieces(cvl_window_matrix c, const real *image, real *matrix, int64_t piece, bool in_one) {
    for (int64_t i = 0; i < c.pixels; i++) {
        const real *window = image + c.pixel_at[i];
        real *to = matrix + i * c.pitch;
        for (int64_t j = 0; j < c.runs; j++, to += c.length)
            for (int64_t at = 0; at < (in_one ? 1 : c.length); at += piece)
                if (piece == LANES)
                    vec_store(to + at, vec_load(window + c.run_at[j] + at));
                else
                    __builtin_memcpy(to + at, window + c.run_at[j] + at, sizeof(real) * (size_t)piece);
    }
}

static void collect(const cvl_window_matrix *c, const void *image, void *matrix) {
    assert(c->length > 0 && c->runs * c->length <= c->pitch);
    if (c->length <= 4)
        collect_in_pieces(*c, image, matrix, 4, true);
    else if (c->length <= 8)
        collect_in_pieces(*c, image, matrix, 8, true);
    else
        collect_in_pieces(*c, image, matrix, LANES, false);
}

static void scatter(const cvl_window_matrix *shared, const void *matrix, void *image) {
    const cvl_window_matrix c = *shared;
    assert(c.length > 0 && c.runs * c.length <= c.pitch);
    const int64_t whole = c.length / LANES * LANES;
    const vec_bits in_run = vec_first_lanes(c.length - whole);
    for (int64_t i = 0; i < c.pixels; i++) {
        const real *from = (const real *)matrix + i * c.pitch;
        real *window = (real *)image + c.pixel_at[i];
        for (int64_t j = 0; j < c.runs; j++, from += c.length) {
            real *to = window + c.run_at[j];
            for (int64_t at = 0; at < whole; at += LANES)
                vec_store(to + at, vec_load(to + at) + vec_load(from + at));
            if (whole < c.length)
                vec_store(to + whole, vec_load(to + whole) + vec_select(in_run, vec_load(from + whole), vec_zero()));
        }
    }
}

const cvl_column_kernels CVL_VARIANT(cvl_column_kernels) = {collect, scatter};
