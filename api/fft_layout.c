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

/* The array's reals, in as few dimensions as they need. Returns their number. */
static int as_reals(const cvl_transform_array *array, convolo_type type, convolo_iodim *dims) {
    int64_t parts = (int64_t)(array->element_bytes / cvl_real_bytes(type));
    for (int d = 0; d < array->rank; d++)
        dims[d] = (convolo_iodim){array->n[d], parts * array->stride[d], parts * array->stride[d]};
    dims[array->rank] = (convolo_iodim){parts, 1, 1};
    return cvl_merge_iodims(array->rank + 1, dims);
}

/* False if the array has too many dimensions. */
static bool as_view(const cvl_transform_array *array, convolo_type type, cvl_view *view) {
    convolo_iodim dims[2 * CONVOLO_FFT_MAX_RANK + 1];
    int rank = as_reals(array, type, dims);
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
    for (int d = as_reals(&array, t->type, dims) - 1; d >= 0; d--) {
        if (cvl_abs(dims[d].os) <= reach)
            return true;
        reach += (dims[d].n - 1) * cvl_abs(dims[d].os);
    }
    return false;
}

convolo_status cvl_read_transform(cvl_transform *t, bool *empty, convolo_fft_kind kind, convolo_type type, int rank,
                                  const convolo_iodim *dims, int batch_rank, const convolo_iodim *batch_dims,
                                  unsigned flags) {
    if ((unsigned)kind > CONVOLO_FFT_C2R)
        return cvl_invalid("kind is %d, which is no convolo_fft_kind", (int)kind);
    if ((unsigned)type > CONVOLO_C128)
        return cvl_invalid("type is %d, which is no convolo_type", (int)type);
    if (flags & ~(unsigned)CONVOLO_FFT_IN_PLACE)
        return cvl_invalid("flags is %u, which has unknown bits", flags);
    *t = (cvl_transform){.kind = kind,
                         .type = cvl_is_double(type) ? CONVOLO_C128 : CONVOLO_C64,
                         .in_place = flags & CONVOLO_FFT_IN_PLACE,
                         .rank = rank == 0 ? 1 : rank,
                         .batch_rank = batch_rank,
                         .dim = {{1, 1, 1}}};
    extent total = {1, 0, 0};
    CVL_TRY(read_iodims("dims", rank, dims, 1, t->dim, &total));
    CVL_TRY(read_iodims("batch_dims", batch_rank, batch_dims, 0, t->batch, &total));
    *empty = false;
    for (int d = 0; d < batch_rank; d++)
        *empty |= batch_dims[d].n == 0;
    if (*empty) {
        *t = cvl_dense_transform(kind, type, 1, (int64_t[]){1}, 1);
        return CONVOLO_OK;
    }
    cvl_transform_normalize(t);
    if (overlaps_itself(t, CVL_OUTPUT))
        return cvl_invalid("the output strides (os) of dims and batch_dims make the output overlap itself");
    if (t->in_place && overlaps_itself(t, CVL_INPUT))
        return cvl_invalid("the input strides (is) of dims and batch_dims make the input overlap itself, in place");
    return CONVOLO_OK;
}

convolo_status cvl_check_transform_arrays(const cvl_transform *t, const cvl_transform_array sides[2], const void *in,
                                          const void *out) {
    CVL_REQUIRE(in);
    CVL_REQUIRE(out);
    size_t real_bytes = cvl_real_bytes(t->type);
    if (((uintptr_t)in | (uintptr_t)out) & (real_bytes - 1))
        return cvl_invalid("in (%p) or out (%p) is not aligned to %zu bytes", in, out, real_bytes);
    if (t->in_place)
        return in == out ? CONVOLO_OK : cvl_invalid("the plan is in place, but in is %p and out is %p", in, out);

    const cvl_transform_array *a = &sides[CVL_INPUT], *b = &sides[CVL_OUTPUT];
    int64_t gap = (int64_t)((uintptr_t)out - (uintptr_t)in) + b->lowest * (int64_t)b->element_bytes -
                  a->lowest * (int64_t)a->element_bytes;
    if (gap >= (int64_t)cvl_transform_span_bytes(a) || -gap >= (int64_t)cvl_transform_span_bytes(b))
        return CONVOLO_OK;
    cvl_view in_view = {0}, out_view = {0};
    if (as_view(a, t->type, &in_view) && as_view(b, t->type, &out_view) &&
        !cvl_views_overlap(&in_view, in, (int64_t)real_bytes, &out_view, out, (int64_t)real_bytes))
        return CONVOLO_OK;
    return cvl_invalid("out (%p) overlaps in (%p), but the plan was made without CONVOLO_FFT_IN_PLACE", out, in);
}
