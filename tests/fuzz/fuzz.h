/* What the fuzz targets share. */
#ifndef CVL_TESTS_FUZZ_FUZZ_H
#define CVL_TESTS_FUZZ_FUZZ_H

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
    return elements <= MOST_ELEMENTS && span <= MOST_SPAN &&
           array_create(a, convolo_problem_type(problem), rank, shape, stride);
}

/* Whatever was accepted must run. */
static inline void fuzz_run_if_small(const convolo_function *function) {
    const convolo_problem *problem = convolo_function_problem(function);
    bool backward = convolo_problem_operation(problem) == CONVOLO_INPUT_GRADIENT;
    array x = {0}, y = {0};
    if (fuzz_small_array(problem, CONVOLO_ARRAY_X, &x) && fuzz_small_array(problem, CONVOLO_ARRAY_Y, &y))
        fuzz_require(convolo_function_run(function, backward ? y.data : x.data, backward ? x.data : y.data, NULL) ==
                     CONVOLO_OK);
    array_free(&x);
    array_free(&y);
}

#endif
