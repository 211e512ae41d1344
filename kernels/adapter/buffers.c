/* Loops over the adapter's buffers. */
#include "kernels/adapter/buffers.h"

#include "kernels/io/activations.h"
#include "kernels/io/epilogue.h"
#include "kernels/preconditions.h"

#include <math.h>

#define WHOLE_LIMIT ((real)0x1p53)

CVL_INLINE vec load_at(const void *buffer, int64_t i) { return vec_load((const real *)buffer + i); }
CVL_INLINE void store_at(void *buffer, int64_t i, vec value) { vec_store((real *)buffer + i, value); }
CVL_INLINE unsigned lanes_set(vec_bits mask) { return vec_less_mask(mask, (vec_bits){0}); }

CVL_INLINE bool is_power_of_2(double value) { return frexp(value, &(int){0}) == 0.5; }

static void clear_padding(void *buffer, int64_t count) {
    for (int64_t i = count; i % LANES != 0; i++)
        ((real *)buffer)[i] = 0;
}

static void add(void *total, const void *more, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        store_at(total, i, load_at(total, i) + load_at(more, i));
}

static bool split_missing(void *samples, void *mask, int64_t count) {
    vec_bits missing = {0};
    clear_padding(samples, count);
    for (int64_t i = 0; i < count; i += LANES) {
        vec value = load_at(samples, i);
        vec_bits valid = vec_is_number(value);
        store_at(samples, i, (vec)((vec_bits)value & valid));
        store_at(mask, i, (vec)((vec_bits)vec_splat(1) & valid));
        missing |= ~valid;
    }
    return lanes_set(missing) != 0;
}

static int64_t find_weak(const void *shares, int64_t first, int64_t count, double level) {
    assert(first >= 0 && first <= count);
    for (int64_t i = first / LANES * LANES; i < count; i += LANES) {
        unsigned weak = lanes_set(vec_abs(load_at(shares, i)) < (real)level) & ~0U << cvl_max(first - i, 0);
        if (weak)
            return cvl_min(i + __builtin_ctz(weak), count);
    }
    return count;
}

static void settle_empty(void *sums, void *shares, const void *valid, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        vec_bits empty = load_at(valid, i) < (real)0.5;
        store_at(sums, i, vec_select(empty, vec_splat(NAN), load_at(sums, i)));
        store_at(shares, i, vec_select(empty, vec_splat(1), load_at(shares, i)));
    }
}

static void divide(void *sums, const void *shares, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        store_at(sums, i, load_at(sums, i) / load_at(shares, i));
}

static double survey(void *samples, int64_t count, bool *has_rest) {
    vec largest = vec_zero();
    vec_bits rest = {0};
    clear_padding(samples, count);
    for (int64_t i = 0; i < count; i += LANES) {
        vec size = vec_abs(load_at(samples, i));
        vec_bits fits = size < WHOLE_LIMIT;
        largest = vec_max((vec)((vec_bits)size & fits), largest);
        rest |= ~(fits & (vec_round(size) == size));
    }
    *has_rest = lanes_set(rest) != 0;
    double top = 0;
    for (int lane = 0; lane < LANES; lane++)
        top = fmax(top, largest[lane]);
    return top;
}

/* Toward zero, so that every limb has its sample's sign, and sums of non-negative terms stay so. */
static void take_limb(void *samples, void *limb, int64_t count, double unit) {
    assert(is_power_of_2(unit));
    const real inverse = (real)(1 / unit);
    for (int64_t i = 0; i < count; i += LANES) {
        vec value = load_at(samples, i), size = vec_abs(value), units = size * inverse, nearest = vec_round(units);
        vec_bits whole = (vec_bits)vec_select(nearest > units, nearest - 1, nearest) & (size < WHOLE_LIMIT);
        vec taken = (vec)(whole | ((vec_bits)value & ~LANE_BITS_MAX));
        store_at(limb, i, taken);
        store_at(samples, i, value - taken * (real)unit);
    }
}

/* Knuth's two-sum finds what the addition drops. */
static void add_limb(void *high, void *low, const void *sums, int64_t count, double unit) {
    assert(is_power_of_2(unit));
    for (int64_t i = 0; i < count; i += LANES) {
        vec old = load_at(high, i), more = vec_round(load_at(sums, i)) * (real)unit, total = old + more;
        vec added = total - old;
        store_at(high, i, total);
        store_at(low, i, load_at(low, i) + ((old - (total - added)) + (more - added)));
    }
}

static void add_rest(void *low, const void *sums, int64_t count, double unit) {
    for (int64_t i = 0; i < count; i += LANES)
        store_at(low, i, vec_fma(load_at(sums, i), vec_splat((real)unit), load_at(low, i)));
}

/* Without an activation, it clamps. */
CVL_INLINE void activate_as(convolo_activation activation, const cvl_problem *problem, real *values, int64_t count) {
    const epilogue e = epilogue_of(problem);
    const real slope = (real)problem->epilogue.slope;
    const int64_t whole = count / LANES * LANES;
    for (int64_t i = 0; i < whole; i += LANES) {
        vec value = load_at(values, i);
        store_at(values, i, activation ? activate(activation, slope, value) : epilogue_activate(&e, value));
    }
    if (whole < count) {
        vec value = vec_load_first(values + whole, count - whole);
        vec_store_first(values + whole, activation ? activate(activation, slope, value) : epilogue_activate(&e, value),
                        count - whole);
    }
}

static void activate_in_place(const cvl_problem *problem, void *values, int64_t count) {
    assert(!cvl_is_complex(problem->type));
#define CASE(name)                                 \
    case name:                                     \
        activate_as(name, problem, values, count); \
        break
    switch (problem->epilogue.activation) {
        CASE(CONVOLO_ACTIVATION_LEAKY_RELU);
        CASE(CONVOLO_ACTIVATION_GELU);
        CASE(CONVOLO_ACTIVATION_SILU);
        CASE(CONVOLO_ACTIVATION_HARDSWISH);
        CASE(CONVOLO_ACTIVATION_SIGMOID);
        CASE(CONVOLO_ACTIVATION_TANH);
    default:
        break;
    }
#undef CASE
    if (cvl_clamps(&problem->epilogue))
        activate_as(CONVOLO_ACTIVATION_NONE, problem, values, count);
}

const cvl_buffer_kernels CVL_VARIANT(cvl_buffer_kernels) = {
    add, split_missing, find_weak, settle_empty, divide, survey, take_limb, add_limb, add_rest, activate_in_place};
