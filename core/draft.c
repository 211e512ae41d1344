/* A file's next version, which takes its place only once it is whole. */
#include "core/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

/* `leaf` in the folder of `path`. */
static bool name_beside(char name[PATH_MAX], const char *path, const char *leaf) {
    const char *slash = strrchr(path, '/');
    if (snprintf(name, PATH_MAX, "%.*s%s", slash ? (int)(slash - path + 1) : 0, path, leaf) < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

bool cvl_draft_target(const char *path, char target[PATH_MAX]) {
    if (!name_beside(target, "", path))
        return false;
    for (int links = 0; links < MAX_LINKS; links++) {
        char link[PATH_MAX], next[PATH_MAX];
        ssize_t length = readlink(target, link, sizeof link - 1);
        if (length < 0)
            return true;
        link[length] = '\0';
        if (!name_beside(next, link[0] == '/' ? "" : target, link))
            return false;
        memcpy(target, next, strlen(next) + 1);
    }
    errno = ELOOP;
    return false;
}

/* Not mkstemp, whose mode 0600 could be widened only by reading the umask, which no thread can do safely. */
static bool next_name(char name[PATH_MAX], const char *path) {
    static atomic_uint serial;
    char leaf[64];
    snprintf(leaf, sizeof leaf, ".convolo-%ld-%u.tmp", (long)getpid(), atomic_fetch_add(&serial, 1));
    return name_beside(name, path, leaf);
}

/* The only path by which an unprivileged process can give a nameless file a name. */
typedef struct descriptor_path {
    char text[32];
} descriptor_path;

static descriptor_path path_of(int descriptor) {
    descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

static int create_beside(const char *path, mode_t mode, char name[PATH_MAX]) {
    int file = -1;
#ifdef O_TMPFILE
    if (name_beside(name, path, "."))
        file = open(name, O_RDWR | O_TMPFILE | O_CLOEXEC, mode);
    name[0] = '\0';
    if (file >= 0 && access(path_of(file).text, F_OK) == 0)
        return file;
    if (file >= 0)
        close(file);
#endif
    do
        file = next_name(name, path) ? open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode) : -1;
    while (file < 0 && errno == EEXIST);
    if (file < 0)
        name[0] = '\0';
    return file;
}

bool cvl_draft_open(cvl_draft *draft, const char *path) {
    struct stat old;
    if (!cvl_draft_target(path, draft->target))
        return false;
    bool exists = stat(draft->target, &old) == 0;
    if (exists ? access(draft->target, W_OK) != 0 : errno != ENOENT)
        return false;
    draft->descriptor = create_beside(draft->target, exists ? 0600 : 0666, draft->name);
    if (draft->descriptor >= 0 && exists) { /* Some file systems have neither owners nor permissions. */
        if (fchown(draft->descriptor, old.st_uid, old.st_gid) != 0)
            (void)!fchown(draft->descriptor, (uid_t)-1, old.st_gid);
        fchmod(draft->descriptor, old.st_mode & 0777);
    }
    return draft->descriptor >= 0;
}

/* A link cannot replace a file, so the draft has a name for the moment before the rename. */
static bool give_name(cvl_draft *draft) {
    char name[PATH_MAX];
    while (next_name(name, draft->target)) {
        if (linkat(AT_FDCWD, path_of(draft->descriptor).text, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0) {
            memcpy(draft->name, name, strlen(name) + 1);
            return true;
        }
        if (errno != EEXIST)
            break;
    }
    return false;
}

/* Makes the rename durable. Either version is whole if this fails, so failure is not reported. */
static void sync_folder_of(const char *path) {
    char name[PATH_MAX];
    int folder = name_beside(name, path, ".") ? open(name, O_RDONLY | O_CLOEXEC) : -1;
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

bool cvl_draft_publish(cvl_draft *draft) {
    bool whole = fsync(draft->descriptor) == 0 && (draft->name[0] || give_name(draft));
    if (whole) {
        whole = close(draft->descriptor) == 0 && rename(draft->name, draft->target) == 0;
        draft->descriptor = -1;
    }
    if (whole)
        sync_folder_of(draft->target);
    else
        cvl_draft_discard(draft);
    return whole;
}

void cvl_draft_discard(cvl_draft *draft) {
    int cause = errno;
    if (draft->descriptor >= 0)
        close(draft->descriptor);
    if (draft->name[0])
        unlink(draft->name);
    errno = cause;
}

int cvl_scratch_beside(const char *path) {
    char name[PATH_MAX];
    int file = create_beside(path, 0600, name);
    if (name[0])
        unlink(name);
    return file;
}

bool cvl_write_at(int descriptor, int64_t offset, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(descriptor, (const char *)data + done, size - done, offset + (int64_t)done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}
