/* What the fuzz targets share. */
#ifndef CVL_TESTS_FUZZ_FUZZ_H
#define CVL_TESTS_FUZZ_FUZZ_H

#include "core/description.h"
#include "formats/array.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_OPTIONS \
    ((convolo_options){.struct_size = sizeof(convolo_options), .threads = 1, .workspace_limit = 16 << 20})

static inline void fuzz_require(bool condition) {
    if (!condition)
        abort();
}

/* With a NUL after it, for free. */
static inline void *fuzz_copy(const uint8_t *data, size_t size) {
    void *copy = calloc(size + 1, 1);
    fuzz_require(copy);
    return memcpy(copy, data, size);
}

/* Exactly as large as the view, so that ASan sees any access past it. False if running on it would be slow. */
static inline bool fuzz_small_array(const convolo_problem *problem, convolo_array which, array *a) {
    enum { MOST_ELEMENTS = 512, MOST_SPAN = 1 << 16 };
    int64_t shape[ARRAY_MAX_DIMS], stride[ARRAY_MAX_DIMS];
    int rank = convolo_problem_rank(problem) + 2;
    fuzz_require(convolo_problem_shape(problem, which, shape, stride) == CONVOLO_OK);
    double elements = 1, span = 1;
    for (int d = 0; d < rank; d++) {
        double length = shape[d] > 0 ? (double)shape[d] : 1;
        elements *= length;
        span += (length - 1) * __builtin_fabs((double)stride[d]);
    }
    *a = array_dense(convolo_problem_type(problem), rank, shape);
    a->storage = convolo_problem_storage(problem, which);
    memcpy(a->stride, stride, (size_t)rank * sizeof *stride);
    return elements <= MOST_ELEMENTS && span <= MOST_SPAN && array_allocate_strided(a);
}

/* Gives the context a residual, if the problem has one. */
static inline bool fuzz_small_residual(const convolo_problem *problem, array *residual, convolo_context *context) {
    bool is_small = !(convolo_problem_flags(problem) & CONVOLO_ADD_RESIDUAL) ||
                    fuzz_small_array(problem, CONVOLO_ARRAY_RESIDUAL, residual);
    *context = (convolo_context){sizeof *context, .residual = residual->data};
    return is_small;
}

/* A box or a product of factors has more taps than weights. */
static inline bool fuzz_has_few_taps(const convolo_problem *problem) {
    double taps = 1;
    for (int i = 0; problem->separable && i < problem->rank; i++)
        taps *= (double)problem->axis[i].taps;
    return taps <= 4096;
}

/* Whatever was accepted must run. */
static inline void fuzz_run_if_small(const convolo_function *function) {
    const convolo_problem *problem = convolo_function_problem(function);
    bool backward = convolo_problem_operation(problem) == CONVOLO_INPUT_GRADIENT;
    array x = {0}, y = {0}, residual = {0};
    convolo_context context;
    if (fuzz_small_array(problem, CONVOLO_ARRAY_X, &x) && fuzz_small_array(problem, CONVOLO_ARRAY_Y, &y) &&
        fuzz_has_few_taps(problem) && fuzz_small_residual(problem, &residual, &context))
        fuzz_require(convolo_function_run(function, backward ? y.data : x.data, backward ? x.data : y.data, &context) ==
                     CONVOLO_OK);
    array_free(&residual);
    array_free(&x);
    array_free(&y);
}

#endif
