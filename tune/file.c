/* Reads and replaces tuning files. Writers take turns under a lock and rename a finished file into place, so readers
   need no lock, and a kill at any moment leaves the old file or the new one. */
#include "tune/file.h"

#include "core/memory.h"
#include "core/status.h"
#include "tune/document.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_MEBIBYTES 64 /* about 70,000 entries */
#define MOST_BYTES ((off_t)MOST_MEBIBYTES << 20)
#define SUFFIX_BYTES 8

static convolo_status fail_io(const char *action, const char *path) {
    return cvl_fail(CONVOLO_IO_ERROR, "cannot %s the tuning file %s: %m", action, path);
}

/* ---- Reading ---- */

static convolo_status parse(FILE *file, convolo_tuning *tuning) {
    struct stat about;
    if (fstat(fileno(file), &about) != 0 || !S_ISREG(about.st_mode))
        return cvl_fail(CONVOLO_IO_ERROR, "is not a regular file");
    if (about.st_size > MOST_BYTES)
        return cvl_fail(CONVOLO_BAD_FILE, "is larger than the limit of %d MiB", MOST_MEBIBYTES);
    if (about.st_size == 0) /* as mktemp and touch leave it */
        return CONVOLO_OK;
    char mark[3];
    if (fread(mark, 1, sizeof mark, file) != sizeof mark || memcmp(mark, "\xef\xbb\xbf", sizeof mark) != 0)
        (void)fseek(file, 0, SEEK_SET);
    json_error_t error;
    json_t *document = json_loadf(file, JSON_REJECT_DUPLICATES, &error);
    if (!document)
        return cvl_fail(CONVOLO_BAD_FILE, "is damaged: line %d: %s", error.line, error.text);
    convolo_status status = cvl_document_read(document, tuning);
    json_decref(document);
    return status;
}

static convolo_status read_into(convolo_tuning *tuning, const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A named pipe must not block. */
    if (descriptor < 0 && errno == ENOENT)
        return cvl_fail(CONVOLO_NOT_FOUND, "the tuning file %s does not exist", path);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    if (!file) {
        convolo_status failure = fail_io("read", path);
        if (descriptor >= 0)
            close(descriptor);
        return failure;
    }
    convolo_status status = parse(file, tuning);
    (void)fclose(file);
    if (status == CONVOLO_OK || status == CONVOLO_OUT_OF_MEMORY)
        return status;
    return cvl_fail(status, "the tuning file %s %s", path, convolo_last_error());
}

/* The site's items are passed over: they stay in the site's file. */
static convolo_status copy_items(convolo_tuning *to, convolo_tuning *from, bool mark_as_site) {
    cvl_item *items = NULL;
    int count = 0;
    convolo_status status = cvl_tuning_items(from, &items, &count);
    for (int i = 0; i < count && status == CONVOLO_OK; i++)
        if (!items[i].from_site) {
            items[i].from_site = mark_as_site;
            status = cvl_tuning_add(to, &items[i]);
        }
    cvl_free(items);
    return status;
}

convolo_status cvl_tuning_read(convolo_tuning *tuning, const char *path, bool from_site) {
    convolo_tuning *read = NULL;
    CVL_TRY(convolo_tuning_create(&read));
    convolo_status status = read_into(read, path);
    if (status == CONVOLO_OK)
        status = copy_items(tuning, read, from_site);
    convolo_tuning_destroy(read);
    return status;
}

/* ---- Writing ---- */

typedef struct paths {
    char file[PATH_MAX], folder[PATH_MAX];
    char lock[PATH_MAX + SUFFIX_BYTES], draft[PATH_MAX + SUFFIX_BYTES];
} paths;

/* Follows a link, so that it stays one, and makes missing folders. */
static convolo_status prepare_paths(paths *p, const char *path) {
    if (!realpath(path, p->file) && snprintf(p->file, sizeof p->file, "%s", path) >= (int)sizeof p->file)
        return cvl_invalid("the tuning file's path is longer than %d bytes", PATH_MAX - 1);
    (void)snprintf(p->lock, sizeof p->lock, "%s.lock", p->file);
    (void)snprintf(p->draft, sizeof p->draft, "%s.draft", p->file);
    stpcpy(p->folder, p->file[0] == '/' ? "/" : ".");
    for (char *slash = strchr(p->file + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        (void)snprintf(p->folder, sizeof p->folder, "%.*s", (int)(slash - p->file), p->file);
        if (access(p->folder, F_OK) != 0 && mkdir(p->folder, 0777) != 0 && errno != EEXIST)
            return fail_io("make the folder of", path);
    }
    return CONVOLO_OK;
}

/* A holder removes the lock file when it is done, so a lock counts only if its file is still the one of that name. */
static int take_lock(const char *path) {
    for (;;) {
        int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (lock < 0)
            return -1;
        struct stat held, named;
        bool locked = flock(lock, LOCK_EX) == 0 && fstat(lock, &held) == 0;
        int cause = errno;
        if (locked && stat(path, &named) == 0 && held.st_ino == named.st_ino && held.st_dev == named.st_dev)
            return lock;
        close(lock);
        errno = cause;
        if (!locked && cause != EINTR)
            return -1;
    }
}

static void drop_lock(int lock, const char *path) {
    unlink(path);
    flock(lock, LOCK_UN); /* Closing is not enough if another thread has forked meanwhile. */
    close(lock);
}

static convolo_status write_draft(const paths *p, const json_t *document) {
    unlink(p->draft); /* a killed writer's */
    FILE *file = fopen(p->draft, "wxe");
    if (!file)
        return fail_io("write", p->file);
    struct stat old;
    if (stat(p->file, &old) == 0)
        fchmod(fileno(file), old.st_mode & 0777);
    bool written = json_dumpf(document, file, JSON_INDENT(1)) == 0 && fputc('\n', file) != EOF && fflush(file) == 0 &&
                   fsync(fileno(file)) == 0;
    convolo_status status = written ? CONVOLO_OK : fail_io("write", p->file);
    if (written && ftello(file) > MOST_BYTES)
        status = cvl_fail(CONVOLO_IO_ERROR, "the tuning file %s would exceed %d MiB", p->file, MOST_MEBIBYTES);
    if (fclose(file) != 0 && status == CONVOLO_OK)
        status = fail_io("write", p->file);
    return status;
}

static convolo_status replace_file(const paths *p, const cvl_item *items, int count) {
    if (access(p->file, W_OK) != 0 && errno != ENOENT)
        return fail_io("write", p->file);
    json_t *document = cvl_document_create(items, count);
    if (!document)
        return CONVOLO_OUT_OF_MEMORY;
    convolo_status status = write_draft(p, document);
    json_decref(document);
    if (status == CONVOLO_OK && rename(p->draft, p->file) != 0)
        status = fail_io("replace", p->file);
    if (status != CONVOLO_OK) {
        unlink(p->draft);
        return status;
    }
    int folder = open(p->folder, O_RDONLY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    return CONVOLO_OK;
}

static convolo_status merge_and_replace(const paths *p, convolo_tuning *merged, convolo_tuning *added,
                                        cvl_item_filter unwanted, void *data) {
    convolo_status status = read_into(merged, p->file);
    if (status != CONVOLO_OK && (status != CONVOLO_NOT_FOUND || !added))
        return status;
    if (added)
        CVL_TRY(copy_items(merged, added, false));
    cvl_item *items = NULL;
    int count = 0, kept = 0;
    CVL_TRY(cvl_tuning_items(merged, &items, &count));
    for (int i = 0; i < count; i++)
        if (!unwanted || !unwanted(data, &items[i]))
            items[kept++] = items[i];
    status = replace_file(p, items, kept);
    cvl_free(items);
    return status;
}

convolo_status cvl_tuning_rewrite(const char *path, convolo_tuning *added, cvl_item_filter unwanted, void *data) {
    struct stat about;
    if (!*path)
        return cvl_invalid("the tuning file's path is empty");
    bool exists = stat(path, &about) == 0;
    if (exists && !S_ISREG(about.st_mode))
        return cvl_fail(CONVOLO_IO_ERROR, "the tuning file %s is not a regular file", path);
    if (!exists && !added)
        return cvl_fail(CONVOLO_NOT_FOUND, "the tuning file %s does not exist", path);
    paths p;
    CVL_TRY(prepare_paths(&p, path));
    int lock = take_lock(p.lock);
    if (lock < 0)
        return fail_io("lock", path);
    convolo_tuning *merged = NULL;
    convolo_status status = convolo_tuning_create(&merged);
    if (status == CONVOLO_OK)
        status = merge_and_replace(&p, merged, added, unwanted, data);
    convolo_tuning_destroy(merged);
    drop_lock(lock, p.lock);
    return status;
}
