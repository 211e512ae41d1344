/* An output file that replaces its predecessor only once it is complete. */
#include "formats/output.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static output_file *volatile newest_draft;

static void remove_drafts_and_die(int number) {
    for (const output_file *file = newest_draft; file; file = file->older)
        unlink(file->temporary);
    raise(number);
}

/* Signals that the program handles or ignores are its own business. */
static void watch_signals(void) {
    static const int fatal[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGXFSZ};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        struct sigaction old, action = {.sa_handler = remove_drafts_and_die, .sa_flags = (int)SA_RESETHAND};
        if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    }
}

static mode_t default_permissions(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static FILE *open_draft(output_file *file, const struct stat *old) {
    if (old && access(file->path, W_OK) != 0)
        return NULL;
    if (!old || !realpath(file->path, file->target))
        snprintf(file->target, PATH_MAX, "%s", file->path);
    const char *slash = strrchr(file->target, '/');
    snprintf(file->temporary, PATH_MAX, "%.*s.convolo-XXXXXX", slash ? (int)(slash - file->target + 1) : 0,
             file->target);
    watch_signals();
    int descriptor = mkstemp(file->temporary);
    if (descriptor < 0)
        return NULL;
    fchmod(descriptor, old ? old->st_mode & 0777 : default_permissions());
    FILE *stream = fdopen(descriptor, "w+b");
    if (!stream) {
        close(descriptor);
        unlink(file->temporary);
        return NULL;
    }
    file->older = newest_draft;
    newest_draft = file;
    return stream;
}

static void forget_draft(const output_file *file) {
    output_file *volatile *link = &newest_draft;
    while (*link != file)
        link = &(*link)->older;
    *link = file->older;
}

bool output_can_seek(const char *path) {
    struct stat about;
    return strcmp(path, "-") != 0 && (stat(path, &about) != 0 || S_ISREG(about.st_mode));
}

static bool write_failed(const output_file *file) {
    return format_fail("cannot write %s: %s", file->path, strerror(errno));
}

bool output_open(output_file *file, const char *path) {
    *file = (output_file){.path = path};
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (strcmp(path, "-") == 0) {
        file->path = "the standard output";
        file->stream = stdout;
    } else if (!output_can_seek(path)) {
        file->stream = fopen(path, "wb");
    } else if (exists || errno == ENOENT) {
        file->stream = open_draft(file, exists ? &old : NULL);
    }
    return file->stream || write_failed(file);
}

static bool finish(output_file *file, bool keep) {
    if (file->stream != stdout && fclose(file->stream) != 0 && keep)
        keep = write_failed(file);
    file->stream = NULL;
    if (file->temporary[0]) {
        if (keep && rename(file->temporary, file->target) != 0)
            keep = write_failed(file);
        if (!keep)
            unlink(file->temporary);
        forget_draft(file);
    }
    return keep;
}

bool output_commit(output_file *file) {
    bool whole = fflush(file->stream) == 0 && !ferror(file->stream);
    if (whole && file->temporary[0])
        whole = fsync(fileno(file->stream)) == 0;
    return finish(file, whole || write_failed(file));
}

void output_discard(output_file *file) {
    if (file->stream)
        finish(file, false);
}
