/* States a problem. Values are checked together, when it is planned or asked for a shape. */
#include "core/description.h"
#include "core/memory.h"
#include "core/status.h"

#include <string.h>

convolo_status convolo_problem_create(convolo_problem **problem, convolo_type type, int rank, const int64_t *size,
                                      const int64_t *taps) {
    CVL_REQUIRE(problem);
    *problem = NULL;
    if ((unsigned)type > CONVOLO_C128)
        return cvl_invalid("type is %d, which is no convolo_type", (int)type);
    if (rank < 1 || rank > CONVOLO_MAX_FORWARD_RANK)
        return cvl_invalid("rank is %d, but must be 1 to %d", rank, CONVOLO_MAX_FORWARD_RANK);
    CVL_REQUIRE(size);
    CVL_REQUIRE(taps);
    *problem = cvl_allocate(sizeof **problem);
    if (!*problem)
        return CONVOLO_OUT_OF_MEMORY;
    cvl_description_init(*problem, type, rank, size, taps);
    return CONVOLO_OK;
}

convolo_status convolo_problem_copy(convolo_problem **copy, const convolo_problem *problem) {
    CVL_REQUIRE(copy);
    *copy = NULL;
    CVL_REQUIRE(problem);
    *copy = cvl_allocate(sizeof **copy);
    if (!*copy)
        return CONVOLO_OUT_OF_MEMORY;
    **copy = *problem;
    return CONVOLO_OK;
}

void convolo_problem_destroy(convolo_problem *problem) { cvl_free(problem); }

convolo_status convolo_problem_set_operation(convolo_problem *problem, convolo_operation operation) {
    CVL_REQUIRE(problem);
    problem->operation = operation;
    return CONVOLO_OK;
}

convolo_status convolo_problem_set_batch(convolo_problem *problem, int64_t batch) {
    CVL_REQUIRE(problem);
    problem->batch = batch;
    return CONVOLO_OK;
}

convolo_status convolo_problem_set_channels(convolo_problem *problem, int64_t in_channels, int64_t out_channels,
                                            int64_t groups) {
    CVL_REQUIRE(problem);
    problem->in_channels = in_channels;
    problem->out_channels = out_channels;
    problem->groups = groups;
    return CONVOLO_OK;
}

convolo_status convolo_problem_set_flags(convolo_problem *problem, unsigned flags) {
    CVL_REQUIRE(problem);
    problem->flags = flags;
    return CONVOLO_OK;
}

/* Copies one value, or one for each axis, into the field at `offset` of every axis. */
static convolo_status set_per_axis(convolo_problem *problem, const char *name, size_t offset, int count,
                                   const void *values, size_t size) {
    CVL_REQUIRE(problem);
    if (count != 1 && count != problem->rank)
        return cvl_invalid("%s has %d values, but must have 1 or the rank, %d", name, count, problem->rank);
    if (!values)
        return cvl_invalid("%s is NULL", name);
    for (int i = 0; i < problem->rank; i++)
        memcpy((char *)&problem->axis[i] + offset, (const char *)values + (count == 1 ? 0 : i * size), size);
    return CONVOLO_OK;
}

#define SET_PER_AXIS(field) \
    set_per_axis(problem, #field, offsetof(cvl_stated_axis, field), count, field, sizeof *(field))

convolo_status convolo_problem_set_size(convolo_problem *problem, int count, const int64_t *size) {
    return set_per_axis(problem, "size", offsetof(cvl_stated_axis, n), count, size, sizeof *size);
}

convolo_status convolo_problem_set_stride(convolo_problem *problem, int count, const int64_t *stride) {
    return SET_PER_AXIS(stride);
}

convolo_status convolo_problem_set_dilation(convolo_problem *problem, int count, const int64_t *dilation) {
    return SET_PER_AXIS(dilation);
}

convolo_status convolo_problem_set_mode(convolo_problem *problem, int count, const convolo_mode *mode) {
    return SET_PER_AXIS(mode);
}

convolo_status convolo_problem_set_padding(convolo_problem *problem, int count, const convolo_padding *padding) {
    return SET_PER_AXIS(padding);
}

convolo_status convolo_problem_set_pads(convolo_problem *problem, int count, const int64_t *before,
                                        const int64_t *after) {
    CVL_REQUIRE(after);
    CVL_TRY(SET_PER_AXIS(before));
    CVL_TRY(SET_PER_AXIS(after));
    return convolo_problem_set_padding(problem, 1, &(convolo_padding){CONVOLO_PAD_EXPLICIT});
}

convolo_status convolo_problem_set_output_padding(convolo_problem *problem, int count, const int64_t *output_padding) {
    return SET_PER_AXIS(output_padding);
}

convolo_status convolo_problem_set_upsampling(convolo_problem *problem, int count, const int64_t *factor) {
    CVL_TRY(set_per_axis(problem, "factor", offsetof(cvl_stated_axis, stuffing), count, factor, sizeof *factor));
    for (int i = 0; i < problem->rank; i++)
        problem->axis[i].stuffing = cvl_max(problem->axis[i].stuffing, -INT64_MAX) - 1;
    return CONVOLO_OK;
}

convolo_status convolo_problem_set_separable(convolo_problem *problem, int count, const convolo_factor *factor) {
    CVL_TRY(SET_PER_AXIS(factor));
    problem->separable = true;
    return CONVOLO_OK;
}

convolo_status convolo_problem_set_fill(convolo_problem *problem, double real, double imaginary) {
    CVL_REQUIRE(problem);
    problem->fill[0] = real;
    problem->fill[1] = imaginary;
    return CONVOLO_OK;
}

static bool has_storage(convolo_array array) {
    return array == CONVOLO_ARRAY_X || array == CONVOLO_ARRAY_Y || array == CONVOLO_ARRAY_RESIDUAL;
}

convolo_status convolo_problem_set_storage(convolo_problem *problem, convolo_array array, convolo_storage storage) {
    CVL_REQUIRE(problem);
    if (!has_storage(array))
        return cvl_invalid("array is %d, but only x, y and the residual have a storage type", (int)array);
    problem->storage[array] = storage;
    return CONVOLO_OK;
}

convolo_status convolo_problem_set_activation(convolo_problem *problem, convolo_activation activation, double slope) {
    CVL_REQUIRE(problem);
    problem->epilogue.activation = activation;
    problem->epilogue.slope = slope;
    return CONVOLO_OK;
}

convolo_status convolo_problem_set_alpha(convolo_problem *problem, double real, double imaginary) {
    CVL_REQUIRE(problem);
    problem->epilogue.alpha[0] = real;
    problem->epilogue.alpha[1] = imaginary;
    return CONVOLO_OK;
}

convolo_status convolo_problem_set_beta(convolo_problem *problem, double real, double imaginary) {
    CVL_REQUIRE(problem);
    problem->epilogue.beta[0] = real;
    problem->epilogue.beta[1] = imaginary;
    return CONVOLO_OK;
}

convolo_status convolo_problem_set_clamp(convolo_problem *problem, double low, double high) {
    CVL_REQUIRE(problem);
    problem->epilogue.low = low;
    problem->epilogue.high = high;
    return CONVOLO_OK;
}

convolo_status convolo_problem_set_layout(convolo_problem *problem, convolo_layout layout) {
    CVL_REQUIRE(problem);
    problem->layout = layout;
    problem->has_iodims = false;
    return CONVOLO_OK;
}

static convolo_status check_dimensions(const convolo_problem *problem, const char *name, int count,
                                       const void *values) {
    CVL_REQUIRE(problem);
    if (count != problem->rank + 2)
        return cvl_invalid("%s has %d values, but must have the rank plus 2, %d", name, count, problem->rank + 2);
    return values ? CONVOLO_OK : cvl_invalid("%s is NULL", name);
}

convolo_status convolo_problem_set_iodims(convolo_problem *problem, int count, const convolo_iodim *dims) {
    CVL_TRY(check_dimensions(problem, "dims", count, dims));
    problem->has_iodims = true;
    problem->batch = dims[0].n;
    problem->in_channels = dims[1].n;
    for (int i = 0; i < count; i++) {
        if (i >= 2)
            problem->axis[i - 2].n = dims[i].n;
        problem->strides[CONVOLO_ARRAY_X][i] = dims[i].is;
        problem->strides[CONVOLO_ARRAY_Y][i] = dims[i].os;
    }
    return CONVOLO_OK;
}

convolo_status convolo_problem_set_weight_strides(convolo_problem *problem, int count, const int64_t *strides) {
    CVL_TRY(check_dimensions(problem, "strides", count, strides));
    problem->has_weight_strides = true;
    memcpy(problem->strides[CONVOLO_ARRAY_W], strides, count * sizeof *strides);
    return CONVOLO_OK;
}

int convolo_problem_rank(const convolo_problem *problem) { return problem ? problem->rank : 0; }

convolo_type convolo_problem_type(const convolo_problem *problem) { return problem ? problem->type : CONVOLO_F32; }

convolo_operation convolo_problem_operation(const convolo_problem *problem) {
    return problem ? problem->operation : CONVOLO_FORWARD;
}

unsigned convolo_problem_flags(const convolo_problem *problem) { return problem ? problem->flags : 0; }

convolo_storage convolo_problem_storage(const convolo_problem *problem, convolo_array array) {
    return cvl_format(convolo_problem_type(problem),
                      problem && has_storage(array) ? problem->storage[array] : CONVOLO_STORAGE_NATIVE);
}

int convolo_problem_reads_output(const convolo_problem *problem) {
    return problem && cvl_reads_output(&problem->epilogue);
}

convolo_status convolo_problem_shape(const convolo_problem *problem, convolo_array array, int64_t *shape,
                                     int64_t *strides) {
    CVL_REQUIRE(problem);
    cvl_view view;
    CVL_TRY(cvl_description_view(problem, array, &view));
    if (shape)
        memcpy(shape, view.n, (problem->rank + 2) * sizeof *shape);
    if (strides)
        memcpy(strides, view.stride, (problem->rank + 2) * sizeof *strides);
    return CONVOLO_OK;
}
