/* The public functions on tunings, and the process's own. */
#include "api/tuning.h"

#include "api/backends.h"
#include "core/memory.h"
#include "core/status.h"
#include "core/system.h"
#include "cpu/transform/fftw.h"
#include "tune/file.h"
#include "tune/text.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#ifndef CVL_SITE_TUNING /* The build puts it under sysconfdir. */
#define CVL_SITE_TUNING "/etc/convolo/tuning.json"
#endif

const cvl_backend *const cvl_backends[CVL_BACKENDS] = {&cvl_cpu_backend, &cvl_gpu_backend};

const char *convolo_tuning_default_path(void) {
    static _Thread_local char path[PATH_MAX];
    const char *named = cvl_trusted_variable("CONVOLO_TUNING"), *cache = cvl_trusted_variable("XDG_CACHE_HOME");
    const char *home = cvl_trusted_variable("HOME");
    path[0] = '\0';
    if (named && *named)
        return named;
    if (cache && *cache == '/') /* XDG says to ignore a relative path. */
        cvl_append(path, sizeof path, "%s/convolo/tuning.json", cache);
    else if (home && *home)
        cvl_append(path, sizeof path, "%s/.cache/convolo/tuning.json", home);
    return path[0] ? path : NULL;
}

static void read_default_file(const char *path, bool from_site) {
    convolo_status status = path ? cvl_tuning_read(cvl_static_tuning(), path, from_site) : CONVOLO_OK;
    bool was_named = path && path == cvl_trusted_variable("CONVOLO_TUNING");
    if (status != CONVOLO_OK && (status != CONVOLO_NOT_FOUND || was_named))
        cvl_tuning_note_trouble(cvl_static_tuning(), convolo_last_error());
}

static void read_default_files(void) {
    read_default_file(convolo_tuning_default_path(), false);
    read_default_file(CVL_SITE_TUNING, true);
}

convolo_tuning *cvl_tuning_or_default(convolo_tuning *tuning) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (tuning)
        return tuning;
    pthread_once(&once, read_default_files);
    return cvl_static_tuning();
}

convolo_status cvl_apply_wisdom(convolo_tuning *tuning) {
    return cvl_tuning_give_wisdom(tuning, cvl_fftw_import_wisdom);
}

void cvl_begin_learning(const convolo_options *options, double seconds) {
    cvl_fftw_begin_learning(options->effort == CONVOLO_EXHAUSTIVE ? CVL_RIGOUR_PATIENT : CVL_RIGOUR_MEASURE, seconds);
    cvl_fftw_cancel_learning_by(options->cancelled, options->cancelled_data);
}

convolo_status cvl_end_learning(convolo_tuning *tuning, convolo_status status) {
    char *wisdom = cvl_fftw_end_learning();
    if (status == CONVOLO_OK && wisdom)
        status = cvl_tuning_keep_wisdom(tuning, wisdom);
    cvl_free(wisdom);
    return status;
}

convolo_status convolo_tuning_load(convolo_tuning *tuning, const char *path) {
    CVL_REQUIRE(path);
    tuning = cvl_tuning_or_default(tuning);
    convolo_status status = cvl_tuning_read(tuning, path, false);
    if (status == CONVOLO_BAD_FILE)
        cvl_tuning_note_trouble(tuning, convolo_last_error());
    return status;
}

convolo_status convolo_tuning_save(convolo_tuning *tuning, const char *path) {
    tuning = cvl_tuning_or_default(tuning);
    path = path ? path : convolo_tuning_default_path();
    if (!path)
        return cvl_invalid("path is NULL, and none of CONVOLO_TUNING, XDG_CACHE_HOME and HOME is set");
    /* With nothing to add, the file need not be writable. */
    return cvl_tuning_file_holds(path, tuning) ? CONVOLO_OK : cvl_tuning_rewrite(path, tuning, NULL, NULL);
}

convolo_status convolo_tuning_import(convolo_tuning *tuning, const char *text, size_t size) {
    CVL_REQUIRE(text);
    return cvl_tuning_parse(cvl_tuning_or_default(tuning), text, size);
}

convolo_status convolo_tuning_export(convolo_tuning *tuning, void (*write)(void *data, const char *text, size_t size),
                                     void *data) {
    CVL_REQUIRE(write);
    return cvl_tuning_print(cvl_tuning_or_default(tuning), write, data);
}
