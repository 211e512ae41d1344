/* Reads the structs that may grow. */
#include "api/options.h"

#include "api/backends.h"
#include "core/status.h"
#include "core/system.h"

#include <string.h>

/* No version's struct comes near this, so a larger size is an uninitialised field. */
#define LARGEST_STRUCT 4096

convolo_status cvl_read_sized(const char *name, const void *given, void *full, size_t full_size) {
    memset(full, 0, full_size);
    if (given) {
        size_t size = *(const size_t *)given;
        if (size < sizeof size || size > LARGEST_STRUCT)
            return cvl_invalid("%s->struct_size is %zu, but must be the struct's size", name, size);
        for (size_t i = full_size; i < size; i++)
            if (((const char *)given)[i] != 0)
                return cvl_fail(CONVOLO_UNSUPPORTED, "%s sets a field that version %s does not know", name,
                                convolo_version());
        memcpy(full, given, size < full_size ? size : full_size);
    }
    *(size_t *)full = full_size;
    return CONVOLO_OK;
}

convolo_status cvl_read_options(const convolo_options *given, convolo_options *o) {
    CVL_TRY(cvl_read_sized("options", given, o, sizeof *o));
    if ((unsigned)o->effort > CONVOLO_STORED_ONLY)
        return cvl_invalid("effort is %d, which is no convolo_effort", (int)o->effort);
    if ((unsigned)o->device > CONVOLO_DEVICE_GPU)
        return cvl_invalid("device is %d, which is no convolo_device", (int)o->device);
    if ((unsigned)o->memory > CONVOLO_MEMORY_GPU)
        return cvl_invalid("memory is %d, which is no convolo_memory", (int)o->memory);
    if (o->threads < 0)
        return cvl_invalid("threads is %d, but must be at least 0", o->threads);
    if (o->reserved != 0)
        return cvl_invalid("reserved is %d, but must be 0", o->reserved);
    if (!(o->time_limit >= 0))
        return cvl_invalid("time_limit is %g, but must be at least 0", o->time_limit);
    if (o->memory == CONVOLO_MEMORY_GPU && o->device == CONVOLO_DEVICE_CPU)
        return cvl_invalid("device is the CPU, but the arrays are in the GPU's memory");
    if (o->memory == CONVOLO_MEMORY_GPU || o->device == CONVOLO_DEVICE_GPU) {
        const char *name;
        CVL_TRY(convolo_gpu_name(&name));
        o->device = CONVOLO_DEVICE_GPU;
        o->threads = 1;
    }
    o->threads = o->threads ? (int)cvl_min(o->threads, CVL_MAX_THREADS) : cvl_default_threads(cvl_now());
    return CONVOLO_OK;
}

bool cvl_names_no_threads(const convolo_options *given) {
    return !given || given->struct_size < offsetof(convolo_options, threads) + sizeof given->threads || !given->threads;
}

cvl_constraints cvl_constraints_of(const convolo_options *o, bool weights_reused) {
    return (cvl_constraints){.threads = o->threads,
                             .device = o->device,
                             .memory = o->memory,
                             .direct_only = o->direct_only != 0,
                             .weights_reused = weights_reused,
                             .workspace_limit = o->workspace_limit ? o->workspace_limit : SIZE_MAX};
}
