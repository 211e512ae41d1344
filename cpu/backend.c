/* The CPU back end: host memory, and the list of algorithms. */
#include "cpu/backend.h"

#include "config.h"
#include "core/machine.h"
#include "core/memory.h"
#include "cpu/adapter/adapter.h"
#include "cpu/columns/columns.h"
#include "cpu/plain.h"
#include "cpu/resample/polyphase.h"

#include <string.h>

static const cvl_algorithm *const general_algorithms[] = {&cvl_direct_scatter,
                                                          &cvl_direct_columns,
                                                          &cvl_direct_polyphase,
                                                          &cvl_direct_plain,
                                                          &cvl_direct_fill,
#ifdef CVL_HAVE_OPENBLAS
                                                          &cvl_gemm_im2col,
#endif
                                                          NULL};

static const cvl_algorithm *algorithm(int index) {
    static const cvl_algorithm *const *const lists[] = {cvl_filter_algorithms, cvl_dense_algorithms,
                                                        cvl_spectral_algorithms, general_algorithms,
                                                        cvl_gradient_algorithms};
    for (int i = 0; i < CVL_COUNT(lists); i++)
        for (const cvl_algorithm *const *entry = lists[i]; *entry; entry++)
            if (index-- == 0)
                return *entry;
    return NULL;
}

static const char *unavailable(void) { return NULL; }

static const char *model(void) { return cvl_this_machine()->name; }

static convolo_status copy(void *to, const void *from, size_t bytes, void *gpu_stream) {
    (void)gpu_stream;
    memcpy(to, from, bytes);
    return CONVOLO_OK;
}

static convolo_status synchronize(void *gpu_stream) {
    (void)gpu_stream;
    return CONVOLO_OK;
}

const cvl_backend cvl_cpu_backend = {.device = CONVOLO_DEVICE_CPU,
                                     .memory = CONVOLO_MEMORY_HOST,
                                     .unavailable = unavailable,
                                     .model = model,
                                     .algorithm = algorithm,
                                     .adapter = &cvl_cpu_adapter,
                                     .allocate = cvl_allocate,
                                     .free = cvl_free,
                                     .copy = copy,
                                     .synchronize = synchronize};
