/* Reads and replaces tuning files. Writers take turns under a lock and rename a finished file into place, so readers
   need no lock, and a kill at any moment leaves the old file or the new one. */
#include "tune/file.h"

#include "core/file.h"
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
#define MOST_BYTES ((size_t)MOST_MEBIBYTES << 20)

static convolo_status fail_io(const char *action, const char *path) {
    return cvl_fail(CONVOLO_IO_ERROR, "cannot %s the tuning file %s: %s", action, path, strerror(errno));
}

/* ---- Reading ---- */

static convolo_status parse(const char *text, size_t size, convolo_tuning *tuning) {
    if (size == 0) /* as mktemp and touch leave a file */
        return CONVOLO_OK;
    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t error;
    json_t *document = json_loadb(text + mark, size - mark, JSON_REJECT_DUPLICATES, &error);
    if (!document)
        return cvl_fail(CONVOLO_BAD_FILE, "is damaged: line %d: %s", error.line, error.text);
    convolo_status status = cvl_document_read(document, tuning);
    json_decref(document);
    return status;
}

static convolo_status read_into(convolo_tuning *tuning, const char *path) {
    char *text = NULL;
    size_t size = 0;
    CVL_TRY(cvl_file_read(path, MOST_BYTES, &text, &size));
    convolo_status status = parse(text, size, tuning);
    cvl_free(text);
    return status == CONVOLO_BAD_FILE ? cvl_fail(status, "the tuning file %s %s", path, convolo_last_error()) : status;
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

static convolo_status take_all(convolo_tuning *to, convolo_tuning *read, bool from_site) {
    char trouble[CVL_TROUBLE_BYTES];
    cvl_tuning_trouble(read, trouble);
    if (trouble[0])
        cvl_tuning_note_trouble(to, trouble + strlen("; "));
    return copy_items(to, read, from_site);
}

convolo_status cvl_tuning_read(convolo_tuning *tuning, const char *path, bool from_site) {
    convolo_tuning *read = NULL;
    CVL_TRY(convolo_tuning_create(&read));
    convolo_status status = read_into(read, path);
    if (status == CONVOLO_OK)
        status = take_all(tuning, read, from_site);
    convolo_tuning_destroy(read);
    return status;
}

convolo_status cvl_tuning_parse(convolo_tuning *tuning, const char *text, size_t size) {
    if (size > MOST_BYTES)
        return cvl_fail(CONVOLO_BAD_FILE, "the tuning's text exceeds %d MiB", MOST_MEBIBYTES);
    convolo_tuning *read = NULL;
    CVL_TRY(convolo_tuning_create(&read));
    convolo_status status = parse(text, size, read);
    if (status == CONVOLO_OK)
        status = take_all(tuning, read, false);
    convolo_tuning_destroy(read);
    return status == CONVOLO_BAD_FILE ? cvl_fail(status, "the tuning's text %s", convolo_last_error()) : status;
}

/* ---- Writing ---- */

static convolo_status make_folders(const char *path) {
    char folder[PATH_MAX];
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        if (access(folder, F_OK) != 0 && mkdir(folder, 0777) != 0 && errno != EEXIST)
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

/* The text is for cvl_free, and NULL if there is no memory. */
static char *text_of(const cvl_item *items, int count, size_t *size) {
    json_t *document = cvl_document_create(items, count);
    size_t length = document ? json_dumpb(document, NULL, 0, JSON_INDENT(1)) : 0;
    char *text = length > 0 ? cvl_allocate(length + 1) : NULL;
    if (text && json_dumpb(document, text, length, JSON_INDENT(1)) == length) {
        text[length] = '\n';
    } else {
        cvl_free(text);
        text = NULL;
    }
    json_decref(document);
    *size = length + 1;
    return text;
}

convolo_status cvl_tuning_print(convolo_tuning *tuning, void (*write)(void *data, const char *text, size_t size),
                                void *data) {
    cvl_item *items = NULL;
    int count = 0, kept = 0;
    CVL_TRY(cvl_tuning_items(tuning, &items, &count));
    for (int i = 0; i < count; i++)
        if (!items[i].from_site)
            items[kept++] = items[i];
    size_t size = 0;
    char *text = text_of(items, kept, &size);
    cvl_free(items);
    if (!text)
        return CONVOLO_OUT_OF_MEMORY;
    write(data, text, size);
    cvl_free(text);
    return CONVOLO_OK;
}

static convolo_status replace_file(const char *path, const cvl_item *items, int count) {
    if (access(path, W_OK) != 0 && errno != ENOENT)
        return fail_io("write", path);
    size_t size = 0;
    char *text = text_of(items, count, &size);
    if (!text)
        return CONVOLO_OUT_OF_MEMORY;
    convolo_status status =
        size > MOST_BYTES ? cvl_fail(CONVOLO_IO_ERROR, "the tuning file %s would exceed %d MiB", path, MOST_MEBIBYTES)
                          : cvl_file_replace(path, text, size);
    cvl_free(text);
    return status;
}

static convolo_status merge_and_replace(const char *path, convolo_tuning *merged, convolo_tuning *added,
                                        cvl_item_filter unwanted, void *data) {
    convolo_status status = read_into(merged, path);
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
    status = replace_file(path, items, kept);
    cvl_free(items);
    return status;
}

static bool has_same_items(convolo_tuning *tuning, const cvl_item *old, int old_count) {
    cvl_item *items = NULL;
    int count = 0;
    bool same = cvl_tuning_items(tuning, &items, &count) == CONVOLO_OK && count == old_count;
    for (int i = 0; same && i < count; i++)
        same = items[i].result.measured_at == old[i].result.measured_at;
    cvl_free(items);
    return same;
}

bool cvl_tuning_file_holds(const char *path, convolo_tuning *tuning) {
    convolo_tuning *file = NULL;
    cvl_item *items = NULL;
    int count = 0;
    bool holds = convolo_tuning_create(&file) == CONVOLO_OK && read_into(file, path) == CONVOLO_OK &&
                 cvl_tuning_items(file, &items, &count) == CONVOLO_OK && count > 0 &&
                 copy_items(file, tuning, false) == CONVOLO_OK && has_same_items(file, items, count);
    cvl_free(items);
    convolo_tuning_destroy(file);
    return holds;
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
    char resolved[PATH_MAX], lock_path[PATH_MAX]; /* Writers through different links must share one lock. */
    if (snprintf(lock_path, sizeof lock_path, "%s.lock", realpath(path, resolved) ? resolved : path) >= PATH_MAX)
        return cvl_invalid("the tuning file's path is too long");
    CVL_TRY(make_folders(path));
    int lock = take_lock(lock_path);
    if (lock < 0)
        return fail_io("lock", path);
    convolo_tuning *merged = NULL;
    convolo_status status = convolo_tuning_create(&merged);
    if (status == CONVOLO_OK)
        status = merge_and_replace(path, merged, added, unwanted, data);
    convolo_tuning_destroy(merged);
    drop_lock(lock, lock_path);
    return status;
}
