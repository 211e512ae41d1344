/* dlopen into function tables. */
#include "gpu/library.h"

#include "config.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* The loader's own search comes first, so that we share the copy that a host such as PyTorch has loaded. */
static void *open_file(cvl_library *library) {
    void *handle = dlopen(library->file, RTLD_NOW | RTLD_LOCAL);
    if (handle)
        return handle;
    char reason[256], path[sizeof CVL_CUDA_LIBDIR + 64];
    snprintf(reason, sizeof reason, "%s", dlerror());
    snprintf(path, sizeof path, "%s/%s", CVL_CUDA_LIBDIR, library->file);
    handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        snprintf(library->failure, sizeof library->failure, "cannot load %s", reason);
    return handle;
}

static void fill_table(cvl_library *library) {
    void *handle = open_file(library);
    for (size_t i = 0; handle && library->names[i]; i++) {
        void *function = dlsym(handle, library->names[i]);
        if (!function) {
            snprintf(library->failure, sizeof library->failure, "%s is too old: it lacks %s", library->file,
                     library->names[i]);
            return;
        }
        memcpy((char *)library->table + i * sizeof function, &function, sizeof function);
    }
}

const char *cvl_library_load(cvl_library *library) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!library->tried)
        fill_table(library);
    library->tried = true;
    pthread_mutex_unlock(&lock);
    return library->failure[0] ? library->failure : NULL;
}
