/* The plain sums in wide precision. */
#include "core/reference.h"

#include "core/border.h"

#include <complex.h>
#include <math.h>

CVL_INLINE long double load_part(convolo_type type, const void *array, int64_t offset, int part) {
    int64_t index = cvl_is_complex(type) ? 2 * offset + part : offset;
    return cvl_is_double(type) ? ((const double *)array)[index] : ((const float *)array)[index];
}

static cvl_wide wide(long double real, long double imaginary) { return __builtin_complex(real, imaginary); }

cvl_wide cvl_load_wide(convolo_type type, const void *array, int64_t offset) {
    return wide(load_part(type, array, offset, 0), cvl_is_complex(type) ? load_part(type, array, offset, 1) : 0);
}

/* A product of reals must not turn an Inf into a complex NaN. */
static cvl_wide times(cvl_wide a, cvl_wide b) {
    return cimagl(a) == 0 && cimagl(b) == 0 ? wide(creall(a) * creall(b), 0) : a * b;
}

/* Both sums walk x's extension on a grid beside another array: the taps of w, or the outputs of dy. */
typedef struct walk {
    int64_t count, first, step, other_stride;
} walk;

/* The sum of x * other, or of x * conj(other). */
static cvl_wide sum_products(const cvl_problem *p, const walk walks[CVL_AXES], const void *x, int64_t x_offset,
                             const void *other, int64_t other_offset, bool conjugate) {
    const cvl_axis *a = p->axis;
    const convolo_type type = p->type;
    long double real = 0, imaginary = 0;
    for (int64_t i = 0; i < walks[0].count; i++) {
        int64_t plane = cvl_border_index(a[0].mode, walks[0].first + i * walks[0].step, a[0].n);
        for (int64_t j = 0; plane != CVL_OUTSIDE && j < walks[1].count; j++) {
            int64_t row = cvl_border_index(a[1].mode, walks[1].first + j * walks[1].step, a[1].n);
            int64_t x_row = x_offset + plane * a[0].x_stride + row * a[1].x_stride;
            int64_t other_row = other_offset + i * walks[0].other_stride + j * walks[1].other_stride;
            for (int64_t k = 0; row != CVL_OUTSIDE && k < walks[2].count; k++) {
                int64_t column = cvl_border_index(a[2].mode, walks[2].first + k * walks[2].step, a[2].n);
                if (column == CVL_OUTSIDE)
                    continue;
                int64_t at = x_row + column * a[2].x_stride, other_at = other_row + k * walks[2].other_stride;
                long double x_real = load_part(type, x, at, 0), other_real = load_part(type, other, other_at, 0);
                real += x_real * other_real;
                if (!cvl_is_complex(type))
                    continue;
                long double x_imaginary = load_part(type, x, at, 1);
                long double other_imaginary = load_part(type, other, other_at, 1) * (conjugate ? -1 : 1);
                real -= x_imaginary * other_imaginary;
                imaginary += x_real * other_imaginary + x_imaginary * other_real;
            }
        }
    }
    return wide(real, imaginary);
}

/* One term of a sum in a problem with needs. False where the tap meets a zero of the stuffing or of the border. */
static bool find_term(const cvl_problem *p, const void *x, const void *w, const int64_t *index, const int64_t *tap,
                      int64_t x_at, int64_t w_at, cvl_wide *sample, cvl_wide *weight) {
    bool outside = false;
    *weight = 1;
    for (int i = 0; i < cvl_axis_count(p); i++) {
        const cvl_axis *a = cvl_axis_at(p, i);
        int64_t position = index[cvl_dim_of_axis(p, i)] * a->stride + tap[i] * a->dilation - a->before;
        if (a->stuffing && position % (a->stuffing + 1) != 0)
            return false;
        position = cvl_border_index(a->mode, a->stuffing ? position / (a->stuffing + 1) : position, a->n);
        outside |= position == CVL_OUTSIDE;
        x_at += position * a->x_stride;
        if (a->factor)
            *weight = times(*weight, cvl_load_wide(p->type, w, w_at + cvl_factor_offset(p, a, tap[i])));
        else
            w_at += tap[i] * a->w_stride;
    }
    if (!cvl_is_separable(p))
        *weight = cvl_load_wide(p->type, w, w_at);
    *weight = p->conjugate ? conjl(*weight) : *weight;
    *sample = outside ? wide(p->fill[0], p->fill[1]) : cvl_load_stored(p->type, p->x_storage, x, x_at);
    return !outside || cvl_fills(p) || p->skips_nan;
}

static cvl_wide sum_term_by_term(const cvl_problem *p, const void *x, const void *w, const int64_t *index) {
    cvl_wide sum = 0, sample, weight;
    long double all_weights = 0, kept_weights = 0;
    for (int64_t c = 0; c < p->group_in; c++) {
        int64_t tap[CONVOLO_MAX_FORWARD_RANK] = {0};
        int64_t x_at = index[0] * p->x_batch_stride + (index[1] / p->group_out * p->group_in + c) * p->x_channel_stride;
        do {
            if (!find_term(p, x, w, index, tap, x_at, index[1] * p->w_out_stride + c * p->w_in_stride, &sample,
                           &weight))
                continue;
            all_weights += creall(weight);
            if (p->skips_nan && isnan(creall(sample)))
                continue;
            kept_weights += creall(weight);
            sum += times(weight, sample);
        } while (cvl_next_tap(p, cvl_axis_count(p), tap));
    }
    return p->skips_nan ? creall(sum) / kept_weights * all_weights : sum;
}

cvl_wide cvl_reference_sum(const cvl_problem *p, const void *x, const void *w, const int64_t *index) {
    if (cvl_needs(p) & ~(unsigned)(CVL_NEEDS_FINISH | CVL_NEEDS_EXACT))
        return sum_term_by_term(p, x, w, index);
    walk walks[CVL_AXES];
    for (int i = 0; i < CVL_AXES; i++) {
        const cvl_axis *a = &p->axis[i];
        walks[i] = (walk){a->taps, index[2 + i] * a->stride - a->before, a->dilation, a->w_stride};
    }
    int64_t first_channel = index[1] / p->group_out * p->group_in;
    cvl_wide sum = 0;
    for (int64_t c = 0; c < p->group_in; c++)
        sum += sum_products(p, walks, x, index[0] * p->x_batch_stride + (first_channel + c) * p->x_channel_stride, w,
                            index[1] * p->w_out_stride + c * p->w_in_stride, p->conjugate);
    return sum;
}

cvl_wide cvl_reference_weight_gradient(const cvl_problem *p, const void *x, const void *dy,
                                       const int64_t index[CVL_VIEW_DIMS]) {
    walk walks[CVL_AXES];
    for (int i = 0; i < CVL_AXES; i++) {
        const cvl_axis *a = &p->axis[i];
        walks[i] = (walk){a->out, index[2 + i] * a->dilation - a->before, a->stride, a->y_stride};
    }
    int64_t channel = index[0] / p->group_out * p->group_in + index[1];
    cvl_wide sum = 0;
    for (int64_t item = 0; item < p->batch; item++)
        sum += sum_products(p, walks, x, item * p->x_batch_stride + channel * p->x_channel_stride, dy,
                            item * p->y_batch_stride + index[0] * p->y_channel_stride, true);
    return p->conjugate ? sum : conjl(sum);
}

/* A real factor must not turn a real Inf into a complex NaN. */
static cvl_wide scaled(const double factor[2], cvl_wide value) {
    return factor[1] == 0 ? value * (long double)factor[0] : value * wide(factor[0], factor[1]);
}

static long double activated(const cvl_epilogue *e, long double x) {
    switch (e->activation) {
    case CONVOLO_ACTIVATION_RELU:
    case CONVOLO_ACTIVATION_LEAKY_RELU:
        return x < 0 ? x * e->slope : x;
    case CONVOLO_ACTIVATION_GELU:
        return x * erfcl(-x / sqrtl(2)) / 2;
    case CONVOLO_ACTIVATION_SILU:
        return x / (1 + expl(-x));
    case CONVOLO_ACTIVATION_HARDSWISH:
        return x * fminl(fmaxl(x + 3, 0), 6) / 6;
    case CONVOLO_ACTIVATION_SIGMOID:
        return 1 / (1 + expl(-x));
    default:
        return tanhl(x);
    }
}

cvl_wide cvl_reference_epilogue(const cvl_epilogue *e, cvl_wide sum, cvl_wide bias, cvl_wide old) {
    cvl_wide value = scaled(e->alpha, sum) + bias;
    if (cvl_reads_output(e))
        value += scaled(e->beta, old);
    if (e->activation)
        value = activated(e, creall(value));
    if (creall(value) < e->low)
        return e->low;
    return creall(value) > e->high ? e->high : value;
}
