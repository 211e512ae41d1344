/* The loops of weight packing. */
#include "kernels/dense/weights.h"

#include "kernels/preconditions.h"

typedef double wide __attribute__((vector_size(LANES * sizeof(double)), aligned(sizeof(double)), may_alias));

#define LANE_PICKED(i, from) (from)[offset[i]]

/* Fewer neighbours than this are quicker to pick one by one than to transpose. */
#define FEWEST_TRANSPOSED (LANES / 4 + 1)

/* How many vectors in a row are neighbours in w; negative if they run backwards. */
static int64_t neighbours(const cvl_weight_loops *loops) {
    int64_t run = 1;
    for (int loop = 3; loop >= 0; loop--) {
        if (loops->count[loop] == 1)
            continue;
        if (run == 1 && loops->from_step[loop] == -1)
            run = -1;
        if (loops->from_step[loop] != run)
            break;
        run *= loops->count[loop];
    }
    return run;
}

static __attribute__((noinline)) void pick_block(const int64_t *offset, const real *w, int64_t count, vec *picked) {
    vec block[LANES];
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        block[lane] = vec_load_first(w + offset[lane], count);
    vec_transpose(block);
    UNROLL
    for (int i = 0; i < LANES; i++)
        picked[i] = block[i];
}

/* Reads a run of neighbours a block at a time. */
typedef struct reader {
    int64_t run, left, ready; /* vectors in a run, not yet loaded of this one, and waiting in the block */
    int64_t first;            /* the block's place in w */
    vec block[LANES];
} reader;

CVL_INLINE vec next_vector(reader *r, const int64_t *offset, const real *w, int64_t from) {
    if (cvl_abs(r->run) < FEWEST_TRANSPOSED)
        return (vec){EACH_LANE(LANE_PICKED, w + from)};
    if (r->ready == 0) {
        r->left = r->left ? r->left : cvl_abs(r->run);
        r->ready = cvl_min(r->left, LANES);
        r->left -= r->ready;
        r->first = r->run > 0 ? from : from - r->ready + 1;
        pick_block(offset, w + r->first, r->ready, r->block);
    }
    r->ready--;
    return r->block[from - r->first];
}

CVL_INLINE void pick_as(bool widened, const cvl_weight_lanes *lanes, const cvl_weight_loops *shared, const real *w,
                        void *to) {
    const cvl_weight_loops loops = *shared;
    assert(loops.count[0] >= 0 && loops.count[1] >= 0 && loops.count[2] >= 0 && loops.count[3] >= 0);
    reader r;
    r.run = neighbours(&loops);
    r.left = r.ready = r.first = 0;
    const vec sign = __builtin_convertvector(*(const wide *)lanes->sign, vec);
    for (int64_t i = 0; i < loops.count[0]; i++)
        for (int64_t j = 0; j < loops.count[1]; j++)
            for (int64_t k = 0; k < loops.count[2]; k++) {
                int64_t from = i * loops.from_step[0] + j * loops.from_step[1] + k * loops.from_step[2];
                int64_t at = i * loops.to_step[0] + j * loops.to_step[1] + k * loops.to_step[2];
                for (int64_t l = 0; l < loops.count[3]; l++, from += loops.from_step[3], at += loops.to_step[3]) {
                    vec value = next_vector(&r, lanes->offset, w, from) * sign;
                    if (widened)
                        *(wide *)((double *)to + at) = __builtin_convertvector(value, wide);
                    else
                        vec_store((real *)to + at, value);
                }
            }
}

static void pick(const cvl_weight_lanes *lanes, const cvl_weight_loops *loops, const void *w, void *to) {
    pick_as(false, lanes, loops, w, to);
}

static void pick_wide(const cvl_weight_lanes *lanes, const cvl_weight_loops *loops, const void *w, void *to) {
    pick_as(true, lanes, loops, w, to);
}

static void spread(const double *tile, const cvl_tile_point *points, int64_t count, double scale, void *planes,
                   int64_t plane_stride) {
    assert(count > 0 && plane_stride >= LANES);
    const wide *slots = (const wide *)tile;
    real *to = planes;
    for (int64_t i = 0; i < count; i++) {
        wide c = slots[points[i].real_part] * scale;
        vec_store(to, __builtin_convertvector(c, vec));
        to += plane_stride;
        if (points[i].imaginary_part) {
            wide minus_d = slots[points[i].imaginary_part] * scale;
            vec_store(to, __builtin_convertvector(minus_d - c, vec));
            vec_store(to + plane_stride, __builtin_convertvector(-minus_d - c, vec));
            to += 2 * plane_stride;
        }
    }
}

const cvl_weight_kernels CVL_VARIANT(cvl_weight_kernels) = {.pick = pick, .pick_wide = pick_wide, .spread = spread};
