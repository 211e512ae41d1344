/* Factors the lane FFT's lengths into stages, and tabulates their twiddles. */
#include "cpu/spectral/lane_plan.h"

#include "core/memory.h"
#include "core/status.h"

#include <math.h>

static int remove_factor(int64_t *n, int factor) {
    int count = 0;
    for (; *n % factor == 0; *n /= factor)
        count++;
    return count;
}

double cvl_lane_pass_butterflies(int radix, bool twiddled) {
    /* By registers (16 or 32), twiddles and radix. Odd radices are short of multipliers, and large ones of
       registers. */
    static const double table[2][2][13] = {{{0, 0, 1.2, 1.2, 1.2, 1.8, 1.7, 3.3, 1.8, 3.0, 3.4, 0, 3.5},
                                            {0, 0, 1.3, 1.5, 1.5, 2.8, 2.4, 4.2, 2.6, 4.0, 4.4, 0, 4.3}},
                                           {{0, 0, 1.2, 1.3, 1.2, 1.6, 1.4, 1.8, 1.6, 1.8, 1.8, 0, 2.1},
                                            {0, 0, 1.4, 1.5, 1.4, 2.0, 1.7, 2.7, 1.8, 2.8, 2.5, 0, 2.8}}};
    return table[cvl_this_machine()->vector_registers >= 32][twiddled][radix];
}

/* Stages run in this order. Odd factors come first: they gain most where there are no twiddles, they keep long strides
   off powers of two, and they leave blocks of whole groups and a last stage that can be fused. */
static const int RADICES[] = {9, 7, 10, 12, 5, 6, 3, 2, 8, 4};

typedef struct factors {
    int count[13]; /* by radix */
    double cost;
} factors;

/* Completes a choice of composite radices with the primes that it leaves, and keeps it if it is the best so far. */
static void complete_factors(factors f, int twos, int threes, bool twiddled, factors *best) {
    twos -= f.count[6] + f.count[10] + 2 * f.count[12];
    f.count[3] = threes - f.count[6] - f.count[12] - 2 * f.count[9];
    f.count[5] -= f.count[10];
    f.count[2] = twos == 1;
    f.count[4] = twos == 1 ? 0 : (3 - twos % 3) % 3;
    f.count[8] = (twos - 2 * f.count[4]) / 3;
    if (twos < 0 || f.count[3] < 0)
        return;
    for (int i = 0; i < CVL_COUNT(RADICES); i++)
        for (int stage = 0; stage < f.count[RADICES[i]]; stage++, twiddled = true)
            f.cost += cvl_lane_pass_butterflies(RADICES[i], twiddled);
    f.cost -= f.count[4] + f.count[8] > 0 ? 0.5 : 0;
    if (f.cost < best->cost)
        *best = f;
}

static bool factor_axis(cvl_lane_fft *fft, int64_t n, bool folded) {
    if (n == 1)
        return true;
    int twos = __builtin_ctzll((uint64_t)n);
    n >>= twos;
    int threes = remove_factor(&n, 3);
    factors f = {.count = {[5] = remove_factor(&n, 5)}}, best = {.cost = INFINITY};
    f.count[7] = remove_factor(&n, 7);
    for (f.count[10] = 0; f.count[10] <= cvl_min(f.count[5], 1); f.count[10]++)
        for (f.count[12] = 0; f.count[12] <= cvl_min(threes, 1); f.count[12]++)
            for (f.count[6] = 0; f.count[6] <= threes - f.count[12]; f.count[6]++)
                for (f.count[9] = 0; f.count[9] <= threes / 2; f.count[9]++)
                    complete_factors(f, twos, threes, folded, &best);
    for (int i = 0; i < CVL_COUNT(RADICES); i++)
        for (int stage = 0; stage < best.count[RADICES[i]]; stage++) {
            if (fft->stage_count == CVL_MAX_STAGES)
                return false;
            fft->stage[fft->stage_count++].radix = RADICES[i];
        }
    return n == 1;
}

static int64_t points_on_axis(const cvl_lane_shape *shape, int axis) {
    return axis == CVL_AXES - 1 && !shape->separate_lanes ? shape->length[axis] / cvl_lanes(shape->type)
                                                          : shape->length[axis];
}

bool cvl_lane_fft_outline(const cvl_lane_shape *shape, cvl_lane_fft *fft) {
    const cvl_machine *machine = cvl_this_machine();
    int64_t lanes = cvl_lanes(shape->type), group = shape->separate_lanes ? 1 : cvl_lane_group(lanes);
    int64_t row = points_on_axis(shape, CVL_AXES - 1);
    fft->points = shape->length[0] * shape->length[1] * row;
    if (fft->points % group || (!shape->separate_lanes && shape->length[CVL_AXES - 1] % lanes))
        return false;
    fft->stage_count = 0;
    int64_t span = fft->points;
    for (int axis = 0, s = 0; axis < CVL_AXES; axis++) {
        if (!factor_axis(fft, points_on_axis(shape, axis), axis == shape->folded_axis))
            return false;
        for (int64_t period = 1; s < fft->stage_count; period *= fft->stage[s++].radix) {
            span /= fft->stage[s].radix;
            fft->stage[s] = (cvl_lane_stage){fft->stage[s].radix, span, period, NULL};
        }
    }
    int64_t cached_points = (int64_t)machine->l1_bytes / (2 * (int64_t)machine->vector_bytes);
    fft->leaf_stage = 0;
    fft->leaf_points = fft->points;
    while (fft->leaf_points >= cached_points && fft->stage[fft->leaf_stage].span % group == 0)
        fft->leaf_points = fft->stage[fft->leaf_stage++].span;
    const cvl_lane_stage *last = &fft->stage[cvl_max(fft->stage_count - 1, 0)];
    fft->fuses_last_stage =
        fft->stage_count > cvl_max(fft->leaf_stage, 1) &&
        cvl_lane_can_fuse(last->radix, last->period > 1, shape->separate_lanes, lanes, machine->vector_registers);
    fft->lane_twiddles = NULL;
    fft->lane_period = row / cvl_min(group, row & -row);
    return true;
}

/* The roots of unity of one order, as products of a coarse and a fine one: far fewer calls of libm than roots. */
typedef struct roots {
    int64_t order;
    int fine_bits;
    double (*fine)[2], (*coarse)[2];
} roots;

static void set_root(double root[2], int64_t exponent, int64_t order) {
    double angle =
        6.283185307179586476925 * (double)(2 * exponent > order ? exponent - order : exponent) / (double)order;
    root[0] = cos(angle);
    root[1] = -sin(angle);
}

static convolo_status roots_create(roots *r, int64_t order) {
    r->order = order;
    r->fine_bits = (64 - __builtin_clzll((uint64_t)order)) / 2;
    int64_t fine = (int64_t)1 << r->fine_bits, coarse = cvl_ceil_div(order, fine);
    r->fine = cvl_allocate((size_t)(fine + coarse) * sizeof *r->fine);
    if (!r->fine)
        return CONVOLO_OUT_OF_MEMORY;
    r->coarse = r->fine + fine;
    for (int64_t i = 0; i < fine; i++)
        set_root(r->fine[i], i, order);
    for (int64_t i = 0; i < coarse; i++)
        set_root(r->coarse[i], i * fine, order);
    return CONVOLO_OK;
}

/* One axis's twiddles. A block of n points with the frequency f is a polynomial modulo z^n - w^(n t). Here w is the
   root of unity of order 4 * length, and t is 4 f; less 1 on the folded axis, whose whole is taken modulo z^length -
   i. */
typedef struct axis_tables {
    roots roots;
    bool is_double;
    int fold;
    const cvl_lane_stage *stage; /* the axis's first */
} axis_tables;

/* Writes the root for an exponent within one turn of 0 to table[at] and table[at + gap]. */
static inline void put_root(const axis_tables *a, void *table, int64_t at, int64_t gap, int64_t exponent) {
    exponent += exponent < 0 ? a->roots.order : 0;
    const double *coarse = a->roots.coarse[exponent >> a->roots.fine_bits];
    const double *fine = a->roots.fine[exponent & (((int64_t)1 << a->roots.fine_bits) - 1)];
    double re = coarse[0] * fine[0] - coarse[1] * fine[1], im = coarse[0] * fine[1] + coarse[1] * fine[0];
    if (a->is_double) {
        ((double *)table)[at] = re;
        ((double *)table)[at + gap] = im;
    } else {
        ((float *)table)[at] = (float)re;
        ((float *)table)[at + gap] = (float)im;
    }
}

/* t for a block made by the axis's first `stages` stages: its frequency is its index with the digits reversed. */
static int64_t block_exponent(const axis_tables *a, int stages, int64_t block) {
    int64_t frequency = 0;
    for (int s = stages - 1; s >= 0; s--) {
        frequency += block % a->stage[s].radix * a->stage[s].period;
        block /= a->stage[s].radix;
    }
    return 4 * frequency - a->fold;
}

static void fill_stage(const axis_tables *a, int index, void *table) {
    const cvl_lane_stage *stage = &a->stage[index];
    int64_t part = a->roots.order / 4 / stage->period / stage->radix;
    for (int64_t block = 0; block < stage->period; block++) {
        int64_t exponent = part * block_exponent(a, index, block);
        for (int j = 1; j < stage->radix; j++)
            put_root(a, table, 2 * (block * (stage->radix - 1) + j - 1), 1, j * exponent);
    }
}

/* Follows the kernel's transpositions. In the outer step a run of lanes belongs to one point of the group. In the
   inner step each lane is one block: the run and the vector that the outer step left it in. */
static void fill_lane_group(const axis_tables *a, int64_t lanes, const int64_t t[4], void *table) {
    int64_t group = cvl_lane_group(lanes), outer = cvl_lane_outer_radix(lanes), at = 0;
    for (int64_t first = 0; first < group; first += outer)
        for (int64_t j = 1; j < outer; j++, at += 2 * lanes)
            for (int64_t lane = 0; lane < lanes; lane++)
                put_root(a, table, at + lane, lanes, j * group * t[first + lane / 4]);
    for (int64_t run = 0; run < outer; run++)
        for (int64_t first = 0; first < group; first += outer)
            for (int64_t k = 0; k < outer; k++)
                for (int64_t j = 1; j < group; j++)
                    put_root(a, table, at + (j - 1) * 2 * lanes + run * group + first + k, lanes,
                             j * (t[first + run] + k * (a->roots.order / lanes)));
}

static size_t lane_group_bytes(const cvl_lane_shape *shape) {
    int64_t lanes = cvl_lanes(shape->type);
    return (size_t)((cvl_lane_outer_twiddles(lanes) + cvl_lane_group(lanes) - 1) * 2 * lanes) *
           cvl_real_bytes(shape->type);
}

static void fill_lanes(const axis_tables *a, int stages, const cvl_lane_shape *shape, int64_t groups, char *table) {
    int64_t lanes = cvl_lanes(shape->type), group = cvl_lane_group(lanes), row = points_on_axis(shape, CVL_AXES - 1);
    for (int64_t g = 0; g < groups; g++, table += lane_group_bytes(shape)) {
        int64_t t[4] = {0};
        for (int64_t point = 0; point < group; point++)
            t[point] = block_exponent(a, stages, (g * group + point) % row);
        fill_lane_group(a, lanes, t, table);
    }
}

static size_t stage_bytes(const cvl_lane_shape *shape, const cvl_lane_stage *stage) {
    return cvl_bytes((double)stage->period * 2 * (stage->radix - 1), cvl_real_bytes(shape->type));
}

static convolo_status fill_tables(const cvl_lane_shape *shape, cvl_lane_fft *fft, char *table) {
    for (int axis = 0, first = 0; axis < CVL_AXES; axis++) {
        axis_tables a = {
            .is_double = cvl_is_double(shape->type), .fold = axis == shape->folded_axis, .stage = &fft->stage[first]};
        CVL_TRY(roots_create(&a.roots, 4 * shape->length[axis]));
        int stages = 0;
        for (int64_t blocks = 1; blocks < points_on_axis(shape, axis); stages++) {
            cvl_lane_stage *stage = &fft->stage[first + stages];
            fill_stage(&a, stages, table);
            stage->twiddles = stages > 0 || a.fold ? table : NULL;
            table += stage_bytes(shape, stage);
            blocks *= stage->radix;
        }
        if (axis == CVL_AXES - 1 && !shape->separate_lanes) {
            fill_lanes(&a, stages, shape, fft->lane_period, table);
            fft->lane_twiddles = table;
        }
        first += stages;
        cvl_free(a.roots.fine);
    }
    return CONVOLO_OK;
}

convolo_status cvl_lane_fft_create(const cvl_lane_shape *shape, cvl_lane_fft **fft) {
    cvl_lane_fft outline;
    if (!cvl_lane_fft_outline(shape, &outline))
        return cvl_fail(CONVOLO_UNSUPPORTED, "the lane FFT has no plan for %lld x %lld x %lld",
                        (long long)shape->length[0], (long long)shape->length[1], (long long)shape->length[2]);
    size_t header = cvl_bytes(1, sizeof outline), bytes = header;
    for (int s = 0; s < outline.stage_count; s++)
        bytes += stage_bytes(shape, &outline.stage[s]);
    if (!shape->separate_lanes)
        bytes += cvl_bytes((double)outline.lane_period, lane_group_bytes(shape));
    cvl_lane_fft *made = cvl_allocate(bytes);
    if (!made)
        return CONVOLO_OUT_OF_MEMORY;
    *made = outline;
    convolo_status status = fill_tables(shape, made, cvl_at(made, (int64_t)header));
    if (status == CONVOLO_OK)
        *fft = made;
    else
        cvl_free(made);
    return status;
}
