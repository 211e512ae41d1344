/* Checks a caller's description of a transform, and the arrays of a call. */
#include "api/fft_layout.h"

#include "core/status.h"
#include "core/view.h"

#include <inttypes.h>
#include <math.h>

/* Of elements, and of an array's extent: far beyond any memory, and far from overflow. */
#define MOST_ELEMENTS 0x1p48

typedef struct extent {
    double elements, in, out;
} extent;

static convolo_status read_iodims(const char *name, int rank, const convolo_iodim *given, int64_t shortest,
                                  convolo_iodim *dims, extent *total) {
    if (rank < 0 || rank > CONVOLO_FFT_MAX_RANK)
        return cvl_invalid("%s has a rank of %d; it must be from 0 to %d", name, rank, CONVOLO_FFT_MAX_RANK);
    if (rank > 0 && !given)
        return cvl_invalid("%s is NULL", name);
    for (int d = 0; d < rank; d++) {
        if (given[d].n < shortest)
            return cvl_invalid("%s[%d].n is %" PRId64 "; it must be at least %" PRId64, name, d, given[d].n, shortest);
        dims[d] = given[d].n > 1 ? given[d] : (convolo_iodim){1, 1, 1};
        total->elements *= (double)dims[d].n;
        total->in += (double)(dims[d].n - 1) * fabs((double)dims[d].is);
        total->out += (double)(dims[d].n - 1) * fabs((double)dims[d].os);
        if (fmax(total->elements, fmax(total->in, total->out)) > MOST_ELEMENTS)
            return cvl_invalid("%s[%d] is %" PRId64 ":%" PRId64 ":%" PRId64 ", which takes an array past 2^48 elements",
                               name, d, given[d].n, given[d].is, given[d].os);
    }
    return CONVOLO_OK;
}

/* False if the array has too many dimensions. */
static bool as_view(const cvl_transform_array *array, convolo_type type, cvl_view *view) {
    convolo_iodim dims[2 * CONVOLO_FFT_MAX_RANK + 1];
    int rank = cvl_transform_array_reals(array, type, dims);
    for (int d = 0; d < CVL_VIEW_DIMS; d++) {
        view->n[d] = d < rank ? dims[d].n : 1;
        view->stride[d] = d < rank ? dims[d].os : 0;
    }
    return rank <= CVL_VIEW_DIMS;
}

/* Beyond a view's dimensions, only arrays whose strides nest are known not to. */
static bool overlaps_itself(const cvl_transform *t, cvl_side side) {
    cvl_transform_array array = cvl_transform_side(t, side);
    cvl_view view = {0};
    if (as_view(&array, t->type, &view))
        return cvl_view_overlaps_itself(&view);
    convolo_iodim dims[2 * CONVOLO_FFT_MAX_RANK + 1];
    int64_t reach = 0;
    for (int d = cvl_transform_array_reals(&array, t->type, dims) - 1; d >= 0; d--) {
        if (cvl_abs(dims[d].os) <= reach)
            return true;
        reach += (dims[d].n - 1) * cvl_abs(dims[d].os);
    }
    return false;
}

static convolo_status read_axis_kinds(cvl_transform *t, const convolo_fft_config *c) {
    if (c->axis_kinds && c->rank > 0)
        t->kind = c->axis_kinds[0];
    else if (c->rank == 0 && (c->axis_kinds || cvl_is_real_to_real(c->kind)))
        t->kind = CONVOLO_FFT_R2HC; /* which copies one point */
    t->axis_kind[0] = t->kind;
    for (int d = 0; d < c->rank; d++) {
        convolo_fft_kind kind = t->axis_kind[d] = c->axis_kinds ? c->axis_kinds[d] : c->kind;
        if (c->axis_kinds && ((unsigned)kind > CONVOLO_FFT_DHT || !cvl_is_real_to_real(kind)))
            return cvl_invalid("axis_kinds[%d] is %d, which is no real-to-real kind", d, (int)kind);
        if (kind == CONVOLO_FFT_DCT1 && t->dim[d].n < 2)
            return cvl_invalid("dims[%d].n is 1, but a DCT of type I needs at least 2 points", d);
        if (t->orthogonal && (kind < CONVOLO_FFT_DCT1 || kind > CONVOLO_FFT_DST4))
            return cvl_invalid("flags has CONVOLO_FFT_ORTHOGONAL, which is for DCTs and DSTs alone");
    }
    if (t->split && cvl_is_real_to_real(t->kind))
        return cvl_invalid("flags has CONVOLO_FFT_SPLIT, but a real-to-real transform has no complex array");
    return CONVOLO_OK;
}

convolo_status cvl_read_transform(cvl_transform *t, bool *empty, const convolo_fft_config *c) {
    if ((unsigned)c->kind > CONVOLO_FFT_DHT)
        return cvl_invalid("kind is %d, which is no convolo_fft_kind", (int)c->kind);
    if ((unsigned)c->type > CONVOLO_C128)
        return cvl_invalid("type is %d, which is no convolo_type", (int)c->type);
    if (c->flags &
        ~(unsigned)(CONVOLO_FFT_IN_PLACE | CONVOLO_FFT_SPLIT | CONVOLO_FFT_DESTROY_INPUT | CONVOLO_FFT_ORTHOGONAL))
        return cvl_invalid("flags is %u, which has unknown bits", c->flags);
    if (c->reserved != 0)
        return cvl_invalid("reserved is %d, but must be 0", c->reserved);
    if (!isfinite(c->scale))
        return cvl_invalid("scale is %g, but must be finite", c->scale);
    *t = (cvl_transform){.kind = c->kind,
                         .type = cvl_is_double(c->type) ? CONVOLO_C128 : CONVOLO_C64,
                         .in_place = c->flags & CONVOLO_FFT_IN_PLACE,
                         .rank = c->rank == 0 ? 1 : c->rank,
                         .batch_rank = c->batch_rank,
                         .dim = {{1, 1, 1}},
                         .split = c->flags & CONVOLO_FFT_SPLIT,
                         .orthogonal = c->flags & CONVOLO_FFT_ORTHOGONAL,
                         .scale = c->scale == 1 ? 0 : c->scale};
    extent total = {1, 0, 0};
    CVL_TRY(read_iodims("dims", c->rank, c->dims, 1, t->dim, &total));
    CVL_TRY(read_iodims("batch_dims", c->batch_rank, c->batch_dims, 0, t->batch, &total));
    CVL_TRY(read_axis_kinds(t, c));
    *empty = false;
    for (int d = 0; d < c->batch_rank; d++)
        *empty |= c->batch_dims[d].n == 0;
    if (*empty) {
        *t = cvl_dense_transform(CONVOLO_FFT_FORWARD, c->type, 1, (int64_t[]){1}, 1);
        return CONVOLO_OK;
    }
    cvl_transform_normalize(t);
    if (overlaps_itself(t, CVL_OUTPUT))
        return cvl_invalid("the output strides (os) of dims and batch_dims make the output overlap itself");
    if (t->in_place && overlaps_itself(t, CVL_INPUT))
        return cvl_invalid("the input strides (is) of dims and batch_dims make the input overlap itself, in place");
    /* Nothing else gains by it, and so no other plan has a second key in the tuning. */
    t->may_destroy_input = c->flags & CONVOLO_FFT_DESTROY_INPUT && t->kind == CONVOLO_FFT_C2R && t->rank > 1 &&
                           !t->in_place && !overlaps_itself(t, CVL_INPUT);
    return CONVOLO_OK;
}

CVL_INLINE bool lie_apart(const cvl_transform_array *a, const void *a_data, const cvl_transform_array *b,
                          const void *b_data) {
    int64_t gap = (int64_t)((uintptr_t)b_data - (uintptr_t)a_data) + b->lowest * (int64_t)b->element_bytes -
                  a->lowest * (int64_t)a->element_bytes;
    return gap >= (int64_t)cvl_transform_span_bytes(a) || -gap >= (int64_t)cvl_transform_span_bytes(b);
}

static bool arrays_overlap(convolo_type type, const cvl_transform_array *a, const void *a_data,
                           const cvl_transform_array *b, const void *b_data) {
    if (lie_apart(a, a_data, b, b_data))
        return false;
    int64_t real_bytes = (int64_t)cvl_real_bytes(type);
    cvl_view a_view = {0}, b_view = {0};
    return !as_view(a, type, &a_view) || !as_view(b, type, &b_view) ||
           cvl_views_overlap(&a_view, a_data, real_bytes, &b_view, b_data, real_bytes);
}

static __attribute__((noinline)) convolo_status
check_each_part(const cvl_transform *t, const cvl_transform_array sides[2], const void *const parts[4]) {
    static const char *const names[2][4] = {{"in", "out"}, {"in_real", "out_real", "in_imaginary", "out_imaginary"}};
    const char *const *name = names[t->split];
    const int count = t->split ? 4 : 2;
    for (int i = 0; i < count; i++) {
        if (i >= 2 && !sides[i % 2].split && parts[i])
            return cvl_invalid("%s is not NULL, but that array is real", name[i]);
        if ((i < 2 || sides[i % 2].split) && !parts[i])
            return cvl_invalid("%s is NULL", name[i]);
        if ((uintptr_t)parts[i] & (cvl_real_bytes(t->type) - 1))
            return cvl_invalid("%s (%p) is not aligned to %zu bytes", name[i], parts[i], cvl_real_bytes(t->type));
    }
    for (int i = 0; i < count; i++)
        for (int j = i + 1; j < count; j++) {
            if (!parts[i] || !parts[j] || (j == i + 2 && i == 0 && !t->in_place && !t->may_destroy_input))
                continue; /* an input that is only read may have one array for both parts */
            bool are_twins = i % 2 == 0 && j == i + 1;
            if (t->in_place && are_twins && parts[i] != parts[j])
                return cvl_invalid("the plan is in place, but %s is %p and %s is %p", name[i], parts[i], name[j],
                                   parts[j]);
            if ((!t->in_place || j == i + 2) &&
                arrays_overlap(t->type, &sides[i % 2], parts[i], &sides[j % 2], parts[j]))
                return cvl_invalid("%s (%p) overlaps %s (%p)%s", name[j], parts[j], name[i], parts[i],
                                   j == i + 2 ? "" : ", but the plan was made without CONVOLO_FFT_IN_PLACE");
        }
    return CONVOLO_OK;
}

/* The usual case comes first, since the shortest transforms take only some nanoseconds. */
convolo_status cvl_check_transform_arrays(const cvl_transform *t, const cvl_transform_array sides[2],
                                          const void *const parts[4]) {
    const void *in = parts[CVL_INPUT], *out = parts[CVL_OUTPUT];
    if (!t->split && in && out && (((uintptr_t)in | (uintptr_t)out) & (cvl_real_bytes(t->type) - 1)) == 0 &&
        (t->in_place ? in == out : lie_apart(&sides[CVL_INPUT], in, &sides[CVL_OUTPUT], out)))
        return CONVOLO_OK;
    return check_each_part(t, sides, parts);
}
