/* What the GPU tests share. */
#include "tests/gpu/device.h"

#include "core/memory.h"
#include "core/view.h"
#include "gpu/backend.h"
#include "gpu/driver.h"
#include "tests/support/test.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

void test_require_gpu(void) {
    const char *absence = cvl_gpu_backend.unavailable();
    printf("GPU: %s\n", absence ? absence : cvl_gpu_backend.model());
    if (absence)
        exit(getenv("CONVOLO_TEST_NEEDS_GPU") ? EXIT_FAILURE : TEST_SKIPPED);
}

void *test_driver_function(const char *name) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name); }

void *test_stream(void) {
    static CUstream stream;
    __typeof__(cuStreamCreate) *create = test_driver_function("cuStreamCreate");
    assert_ok(cvl_gpu_enter(NULL));
    if (!stream)
        assert_int_equal(create(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
    return stream;
}

test_twin test_twin_create(const test_array *host, size_t misalignment) {
    int64_t lowest, highest, element = (int64_t)cvl_element_bytes(host->type);
    cvl_view_bounds(&host->view, &lowest, &highest);
    test_twin twin = {.host = host, .first = lowest * element, .bytes = (size_t)((highest - lowest + 1) * element)};
    twin.allocation = cvl_gpu_allocate(twin.bytes + misalignment);
    assert_non_null(twin.allocation);
    twin.data = cvl_at(twin.allocation, (int64_t)misalignment - twin.first);
    assert_ok(cvl_gpu_copy(cvl_at(twin.data, twin.first), cvl_at(host->data, twin.first), twin.bytes, NULL));
    return twin;
}

void test_twin_collect(test_twin *twin, void *stream) {
    assert_ok(
        cvl_gpu_copy(cvl_at(twin->host->data, twin->first), cvl_at(twin->data, twin->first), twin->bytes, stream));
    cvl_gpu_free(twin->allocation);
}

convolo_problem *test_layer_problem(const test_layer *layer) {
    static const convolo_mode modes[] = {CONVOLO_MODE_ZEROS, CONVOLO_MODE_REFLECT, CONVOLO_MODE_CIRCULAR};
    int rank = layer->size[2] ? 3 : layer->size[1] ? 2 : 1;
    convolo_problem *problem;
    assert_ok(convolo_problem_create(&problem, layer->type, rank, layer->size, layer->taps));
    assert_ok(convolo_problem_set_batch(problem, layer->batch));
    assert_ok(convolo_problem_set_channels(problem, layer->in, layer->out, layer->groups));
    assert_ok(convolo_problem_set_stride(problem, 1, &layer->stride));
    assert_ok(convolo_problem_set_dilation(problem, 1, &layer->dilation));
    assert_ok(convolo_problem_set_mode(problem, rank, modes));
    assert_ok(convolo_problem_set_padding(problem, 1, (convolo_padding[]){CONVOLO_PAD_SAME}));
    assert_ok(convolo_problem_set_layout(problem, layer->layout));
    return problem;
}
