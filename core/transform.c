/* The geometry of transforms. */
#include "core/transform.h"

#include "core/memory.h"
#include "core/view.h"

#include <string.h>

cvl_transform_array cvl_transform_side(const cvl_transform *transform, cvl_side side) {
    bool real = !cvl_is_complex_side(transform->kind, side), split = transform->split && !real;
    cvl_transform_array array = {.rank = transform->batch_rank + transform->rank,
                                 .element_bytes = cvl_real_bytes(transform->type) * (real || split ? 1 : 2),
                                 .elements = 1,
                                 .split = split};
    for (int d = 0; d < array.rank; d++) {
        convolo_iodim dim = d < transform->batch_rank ? transform->batch[d] : transform->dim[d - transform->batch_rank];
        bool halved = d == array.rank - 1 && cvl_transform_is_real(transform) && !real;
        array.n[d] = halved ? dim.n / 2 + 1 : dim.n;
        array.stride[d] = side == CVL_INPUT ? dim.is : dim.os;
        array.elements *= array.n[d];
        array.lowest += cvl_min(0, (array.n[d] - 1) * array.stride[d]);
        array.highest += cvl_max(0, (array.n[d] - 1) * array.stride[d]);
    }
    return array;
}

cvl_transform_array cvl_transform_array_dense(const cvl_transform_array *array) {
    cvl_transform_array dense = *array;
    for (int d = dense.rank - 1; d >= 0; d--)
        dense.stride[d] = d == dense.rank - 1 ? 1 : dense.stride[d + 1] * dense.n[d + 1];
    dense.element_bytes *= array->split ? 2 : 1;
    dense.split = false;
    dense.lowest = 0;
    dense.highest = dense.elements - 1;
    return dense;
}

static void copy_elements(const cvl_transform_array *to, void *to_data, const cvl_transform_array *from,
                          const void *from_data) {
    int outer = to->rank - CVL_VIEW_DIMS;
    cvl_view to_view = {0}, from_view = {0};
    for (int d = 0; d < CVL_VIEW_DIMS; d++) {
        to_view.n[d] = from_view.n[d] = outer + d < 0 ? 1 : to->n[outer + d];
        to_view.stride[d] = outer + d < 0 ? 0 : to->stride[outer + d];
        from_view.stride[d] = outer + d < 0 ? 0 : from->stride[outer + d];
    }
    int64_t views = 1, bytes = (int64_t)to->element_bytes;
    for (int d = 0; d < outer; d++)
        views *= to->n[d];
    for (int64_t view = 0; view < views; view++) {
        int64_t to_offset = 0, from_offset = 0, rest = view;
        for (int d = outer - 1; d >= 0; rest /= to->n[d--]) {
            to_offset += rest % to->n[d] * to->stride[d];
            from_offset += rest % to->n[d] * from->stride[d];
        }
        cvl_view_copy(&to_view, cvl_at(to_data, to_offset * bytes), &from_view, cvl_at(from_data, from_offset * bytes),
                      to->element_bytes);
    }
}

static cvl_transform_array as_split(const cvl_transform_array *array) {
    cvl_transform_array parts = *array;
    if (array->split)
        return parts;
    parts.element_bytes /= 2;
    parts.imaginary = (int64_t)parts.element_bytes;
    for (int d = 0; d < parts.rank; d++)
        parts.stride[d] *= 2;
    return parts;
}

void cvl_transform_array_copy(const cvl_transform_array *to, void *to_data, const cvl_transform_array *from,
                              const void *from_data) {
    if (!to->split && !from->split) {
        copy_elements(to, to_data, from, from_data);
        return;
    }
    cvl_transform_array to_parts = as_split(to), from_parts = as_split(from);
    copy_elements(&to_parts, to_data, &from_parts, from_data);
    copy_elements(&to_parts, cvl_at(to_data, to_parts.imaginary), &from_parts, cvl_at(from_data, from_parts.imaginary));
}

static int64_t product_of_lengths(int rank, const convolo_iodim *dims) {
    int64_t product = 1;
    for (int d = 0; d < rank; d++)
        product *= dims[d].n;
    return product;
}

int64_t cvl_transform_points(const cvl_transform *transform) {
    return product_of_lengths(transform->rank, transform->dim);
}

int64_t cvl_transform_count(const cvl_transform *transform) {
    return product_of_lengths(transform->batch_rank, transform->batch);
}

cvl_transform cvl_dense_transform(convolo_fft_kind kind, convolo_type type, int rank, const int64_t *n, int64_t count) {
    cvl_transform transform = {.kind = kind,
                               .type = cvl_is_double(type) ? CONVOLO_C128 : CONVOLO_C64,
                               .may_destroy_input = true,
                               .aligned = true,
                               .rank = rank,
                               .batch_rank = 1};
    int64_t in = 1, out = 1;
    for (int d = rank - 1; d >= 0; d--) {
        transform.dim[d] = (convolo_iodim){n[d], in, out};
        transform.axis_kind[d] = kind;
        in *= d == rank - 1 && kind == CONVOLO_FFT_C2R ? n[d] / 2 + 1 : n[d];
        out *= d == rank - 1 && kind == CONVOLO_FFT_R2C ? n[d] / 2 + 1 : n[d];
    }
    transform.batch[0] = (convolo_iodim){count, in, out};
    return transform;
}

cvl_transform cvl_transform_repacked(const cvl_transform *transform, convolo_fft_kind kind) {
    int64_t n[CONVOLO_FFT_MAX_RANK] = {0};
    for (int d = 0; d < transform->rank; d++)
        n[d] = transform->dim[d].n;
    cvl_transform dense =
        cvl_dense_transform(kind, transform->type, transform->rank, n, cvl_transform_count(transform));
    memcpy(dense.axis_kind, transform->axis_kind, sizeof dense.axis_kind);
    dense.orthogonal = transform->orthogonal;
    dense.scale = transform->scale;
    return dense;
}

/* Returns how many dimensions are left. */
static int drop_units_and_sort(int rank, convolo_iodim *dims) {
    int kept = 0;
    for (int d = 0; d < rank; d++) {
        convolo_iodim dim = dims[d];
        if (dim.n == 1)
            continue;
        int at = kept++;
        for (; at > 0 && cvl_abs(dims[at - 1].os) < cvl_abs(dim.os); at--)
            dims[at] = dims[at - 1];
        dims[at] = dim;
    }
    return kept;
}

int cvl_merge_iodims(int rank, convolo_iodim *dims) {
    rank = drop_units_and_sort(rank, dims);
    int kept = 0;
    for (int d = 0; d < rank; d++) {
        convolo_iodim dim = dims[d];
        if (kept > 0 && dims[kept - 1].is == dim.n * dim.is && dims[kept - 1].os == dim.n * dim.os)
            dim.n *= dims[--kept].n;
        dims[kept++] = dim;
    }
    return kept;
}

void cvl_transform_normalize(cvl_transform *transform) {
    transform->batch_rank = cvl_merge_iodims(transform->batch_rank, transform->batch);
    if (cvl_is_real_to_real(transform->kind))
        return;
    convolo_iodim last = transform->dim[transform->rank - 1];
    bool keep_last = cvl_transform_is_real(transform);
    transform->rank = drop_units_and_sort(transform->rank - keep_last, transform->dim);
    if (keep_last || transform->rank == 0)
        transform->dim[transform->rank++] = last.n == 1 ? (convolo_iodim){1, 1, 1} : last;
}

bool cvl_transform_stays_put(const cvl_transform *transform) {
    cvl_transform_array in = cvl_transform_side(transform, CVL_INPUT), out = cvl_transform_side(transform, CVL_OUTPUT);
    bool real = cvl_transform_is_real(transform);
    for (int d = 0; d < in.rank - real; d++)
        if (in.n[d] > 1 && in.stride[d] * (int64_t)in.element_bytes != out.stride[d] * (int64_t)out.element_bytes)
            return false;
    /* A dense row of reals lies within the dense row of its spectrum. */
    return !real || (!transform->split && in.stride[in.rank - 1] == 1 && out.stride[in.rank - 1] == 1);
}

cvl_transform_block cvl_transform_block_of(const cvl_transform *transform) {
    size_t below[2], above[2];
    for (cvl_side side = CVL_INPUT; side <= CVL_OUTPUT; side++) {
        cvl_transform_array array = cvl_transform_side(transform, side);
        below[side] = cvl_bytes((double)-array.lowest, array.element_bytes);
        above[side] = cvl_bytes((double)array.highest + 1, array.element_bytes);
    }
    cvl_transform_block block;
    if (transform->in_place) {
        size_t origin = below[0] > below[1] ? below[0] : below[1];
        block = (cvl_transform_block){origin + (above[0] > above[1] ? above[0] : above[1]), origin, origin};
    } else {
        size_t out = below[CVL_INPUT] + above[CVL_INPUT] + below[CVL_OUTPUT];
        block = (cvl_transform_block){out + above[CVL_OUTPUT], below[CVL_INPUT], out};
    }
    block.imaginary = transform->split ? (int64_t)block.bytes : 0;
    block.bytes += (size_t)block.imaginary;
    return block;
}

static void scale_reals(const cvl_transform *transform, int rank, const convolo_iodim *dims, void *data) {
    const convolo_iodim dim = rank > 0 ? dims[0] : (convolo_iodim){1};
    const double scale = transform->scale;
    if (rank > 1)
        for (int64_t i = 0; i < dim.n; i++)
            scale_reals(transform, rank - 1, dims + 1,
                        cvl_at(data, i * dim.os * (int64_t)cvl_real_bytes(transform->type)));
    else if (cvl_is_double(transform->type))
        for (int64_t i = 0; i < dim.n; i++)
            ((double *)data)[i * dim.os] *= scale;
    else
        for (int64_t i = 0; i < dim.n; i++)
            ((float *)data)[i * dim.os] *= (float)scale;
}

int cvl_transform_array_reals(const cvl_transform_array *array, convolo_type type, convolo_iodim *dims) {
    int64_t parts = (int64_t)(array->element_bytes / cvl_real_bytes(type));
    for (int d = 0; d < array->rank; d++)
        dims[d] = (convolo_iodim){array->n[d], parts * array->stride[d], parts * array->stride[d]};
    dims[array->rank] = (convolo_iodim){parts, 1, 1};
    return cvl_merge_iodims(array->rank + 1, dims);
}

void cvl_scale_output(const cvl_transform *transform, const cvl_transform_call *call) {
    cvl_transform_array out = cvl_transform_side(transform, CVL_OUTPUT);
    convolo_iodim dims[2 * CONVOLO_FFT_MAX_RANK + 1];
    int rank = cvl_transform_array_reals(&out, transform->type, dims);
    scale_reals(transform, rank, dims, call->out);
    if (out.split)
        scale_reals(transform, rank, dims, cvl_at(call->out, call->imaginary[CVL_OUTPUT]));
}

double cvl_transform_bytes(const cvl_transform *transform) {
    const double parts = transform->kind <= CONVOLO_FFT_BACKWARD ? 2 : 1, arrays = transform->in_place ? 1 : 2;
    return arrays * parts * (double)cvl_real_bytes(transform->type) * (double)cvl_transform_points(transform) *
           (double)cvl_transform_count(transform);
}
