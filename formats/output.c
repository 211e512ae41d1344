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
        unlink(file->draft.name);
    raise(number);
}

/* Signals that the program handles or ignores are its own business. */
static void watch_signals(void) {
    static const int fatal[] = {SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        struct sigaction old, action = {.sa_handler = remove_drafts_and_die, .sa_flags = (int)SA_RESETHAND};
        if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    }
}

/* Takes over the descriptor, which may be -1. */
static FILE *stream_of(int descriptor) {
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "w+b");
    if (!stream && descriptor >= 0)
        close(descriptor);
    return stream;
}

static FILE *open_draft(output_file *file) {
    watch_signals();
    if (!cvl_draft_open(&file->draft, file->path))
        return NULL;
    FILE *stream = stream_of(dup(file->draft.descriptor));
    if (!stream) {
        cvl_draft_discard(&file->draft);
        return NULL;
    }
    file->has_draft = true;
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

/* Remembers the first failure, and is false from then on. */
static bool note(output_file *file, bool done) {
    if (!done && !file->error)
        file->error = errno ? errno : EIO;
    return !file->error || format_fail("%s", strerror(file->error));
}

static bool named(const output_file *file, bool done) {
    return done || format_fail("cannot write %s: %s", file->path, format_error());
}

bool output_open(output_file *file, const char *path) {
    bool standard = strcmp(path, "-") == 0;
    *file = (output_file){.path = standard ? "the standard output" : path};
    file->stream = standard ? stdout : output_can_seek(path) ? open_draft(file) : fopen(path, "wb");
    return named(file, note(file, file->stream != NULL));
}

int output_scratch(const output_file *file) {
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/", folder && *folder ? folder : "/tmp");
    bool beside = file && file->has_draft;
    int descriptor = cvl_scratch_beside(beside ? file->draft.target : path);
    if (descriptor < 0)
        format_set_error("cannot make a temporary file in %s: %s", beside ? "its folder" : path, strerror(errno));
    return descriptor;
}

bool output_spool(output_file *file) {
    if (file->has_draft)
        return true;
    FILE *spool = stream_of(output_scratch(file));
    if (spool) {
        file->destination = file->stream;
        file->stream = spool;
    }
    return spool != NULL;
}

static bool can_go_back(const output_file *file) { return file->has_draft || file->destination; }

bool output_write(output_file *file, const void *data, size_t size) {
    int64_t start = file->position, sent = can_go_back(file) ? 0 : file->size - start;
    file->position += (int64_t)size;
    if (file->position > file->size)
        file->size = file->position;
    size_t rest = sent < (int64_t)size ? size - (size_t)sent : 0;
    return note(file, !file->error && fwrite((const char *)data + (size - rest), 1, rest, file->stream) == rest);
}

size_t output_read(output_file *file, void *data, size_t size) {
    ssize_t got = output_flush(file) ? pread(fileno(file->stream), data, size, file->position) : -1;
    return note(file, got >= 0) && output_seek(file, got, SEEK_CUR) >= 0 ? (size_t)got : 0;
}

int64_t output_seek(output_file *file, int64_t offset, int whence) {
    int64_t wanted = offset + (whence == SEEK_CUR ? file->position : whence == SEEK_END ? file->size : 0);
    if (wanted == file->position)
        return wanted;
    errno = ESPIPE;
    if (!note(file, can_go_back(file) ? fseeko(file->stream, wanted, SEEK_SET) == 0 : wanted <= file->size))
        return -1;
    return file->position = wanted;
}

bool output_flush(output_file *file) { return note(file, fflush(file->stream) == 0 && !ferror(file->stream)); }

static void end_spool(output_file *file, bool keep) {
    FILE *spool = file->stream;
    char buffer[1 << 16];
    file->stream = file->destination;
    file->destination = NULL;
    rewind(spool);
    for (size_t got; keep && (got = fread(buffer, 1, sizeof buffer, spool)) > 0;)
        keep = note(file, fwrite(buffer, 1, got, file->stream) == got);
    if (keep && note(file, !ferror(spool)))
        output_flush(file);
    fclose(spool);
}

static bool finish(output_file *file, bool keep) {
    if (file->destination)
        end_spool(file, keep);
    bool closed = file->stream == stdout || fclose(file->stream) == 0;
    keep = keep && note(file, closed);
    file->stream = NULL;
    if (file->has_draft) {
        if (keep)
            keep = note(file, cvl_draft_publish(&file->draft));
        else
            cvl_draft_discard(&file->draft);
        forget_draft(file);
    }
    return keep;
}

bool output_commit(output_file *file) { return named(file, finish(file, output_flush(file))); }

void output_discard(output_file *file) {
    if (file->stream)
        finish(file, false);
}
