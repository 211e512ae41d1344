/* dlopen into function tables. */
#include "core/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A fork does not wait for a load, whose own fork handlers could wait for it. The child just loads again. */
static void forget_loader(void) { lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; }
__attribute__((constructor)) static void survive_forks(void) { pthread_atfork(NULL, NULL, forget_loader); }

/* The loader's own search comes first, so that we share the copy that a host such as PyTorch has loaded. */
static void *open_file(cvl_library *library) {
    void *handle = dlopen(library->file, RTLD_NOW | RTLD_LOCAL);
    if (handle)
        return handle;
    char reason[256], path[PATH_MAX];
    (void)snprintf(reason, sizeof reason, "%s", dlerror());
    if (library->folder && snprintf(path, sizeof path, "%s/%s", library->folder, library->file) < PATH_MAX)
        handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        (void)snprintf(library->failure, sizeof library->failure, "cannot load %s", reason);
    return handle;
}

static void fill_table(cvl_library *library) {
    void *handle = open_file(library);
    for (size_t i = 0; handle && library->names[i]; i++) {
        void *function = dlsym(handle, library->names[i]);
        if (!function) {
            (void)snprintf(library->failure, sizeof library->failure, "%s is too old: it lacks %s", library->file,
                           library->names[i]);
            return;
        }
        memcpy((char *)library->table + i * sizeof function, &function, sizeof function);
    }
}

const char *cvl_library_load(cvl_library *library) {
    pthread_mutex_lock(&lock);
    if (!library->tried)
        fill_table(library);
    library->tried = true;
    pthread_mutex_unlock(&lock);
    return library->failure[0] ? library->failure : NULL;
}
