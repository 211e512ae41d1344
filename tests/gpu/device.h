/* What the GPU tests share. */
#ifndef CVL_TESTS_GPU_DEVICE_H
#define CVL_TESTS_GPU_DEVICE_H

#include "core/problem.h"
#include "tests/support/arrays.h"

#define TEST_SKIPPED 77 /* Automake's exit status */

/* Ends the program if there is no GPU: as a failure where CONVOLO_TEST_NEEDS_GPU is set, else as a skip. */
void test_require_gpu(void);
/* A function of the loaded driver, or NULL. */
void *test_driver_function(const char *name);
/* A stream that does not wait for the default one, so that work queued on the wrong stream shows. */
void *test_stream(void);

/* A host array's twin on the GPU, gaps and all. */
typedef struct test_twin {
    const test_array *host;
    void *allocation, *data;
    int64_t first; /* the offset in bytes of the lowest element */
    size_t bytes;
} test_twin;

/* `misalignment` is in bytes. */
test_twin test_twin_create(const test_array *host, size_t misalignment);
/* Waits for the stream, copies the twin back over the host's array, and frees it. */
void test_twin_collect(test_twin *twin, void *stream);

/* Dense, with "same" padding and mixed modes. A size of 0 ends the axes. */
typedef struct test_layer {
    convolo_type type;
    int64_t batch, in, out, groups, size[3], taps[3], stride, dilation;
    convolo_layout layout;
} test_layer;

convolo_problem *test_layer_problem(const test_layer *layer);

#endif
