/* The bytes of an input, at any offset, whether it is a file, a pipe or a socket. */
#include "formats/input.h"

#include "formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_KEPT_IN_MEMORY = 16 << 20, PIECE_BYTES = 1 << 16 };

static int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

static bool system_failed(input_file *in, const char *context) {
    in->failed = true;
    snprintf(in->failure, sizeof in->failure, "%s%s", context, strerror(errno));
    return format_fail("%s", in->failure);
}

bool input_open(input_file *in, int descriptor) {
    *in = (input_file){.descriptor = descriptor, .is_open = true};
    struct stat about;
    if (fstat(descriptor, &about) != 0)
        return system_failed(in, "");
    in->is_pipe = !S_ISREG(about.st_mode);
    if (!in->is_pipe) {
        in->start = lesser(lseek(descriptor, 0, SEEK_CUR), about.st_size);
        in->size = about.st_size - in->start;
        in->ended = true;
    }
    return true;
}

bool input_open_path(input_file *in, const char *path) {
    *in = (input_file){0};
    int descriptor = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    return descriptor < 0 ? system_failed(in, "") : input_open(in, descriptor);
}

bool input_open_memory(input_file *in, const void *data, size_t size) {
    *in = (input_file){.descriptor = -1, .is_pipe = true, .ended = true, .kept = malloc(size + 1)};
    if (!in->kept)
        return system_failed(in, "");
    memcpy(in->kept, data, size);
    in->size = in->taken = (int64_t)size;
    return true;
}

void input_close(input_file *in) {
    if (in->is_open)
        close(in->descriptor);
    if (in->has_spool)
        close(in->spool);
    free(in->kept);
    *in = (input_file){0};
}

int64_t input_take(input_file *in, void *to, int64_t bytes) {
    while (!in->failed && !(in->is_pipe && in->ended)) {
        ssize_t got = read(in->descriptor, to, (size_t)bytes);
        if (got >= 0) {
            in->ended |= got == 0;
            in->taken += got;
            return got;
        }
        if (errno == EAGAIN) /* the program that made the pipe chose not to block */
            poll(&(struct pollfd){.fd = in->descriptor, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            system_failed(in, "");
    }
    return 0;
}

static bool spool_bytes(input_file *in, int64_t offset, const void *data, int64_t bytes) {
    return (in->has_spool && cvl_write_at(in->spool, offset, data, (size_t)bytes)) ||
           system_failed(in, "it needs a temporary file in TMPDIR: ");
}

static bool move_to_spool(input_file *in) {
    if (in->has_spool)
        return true;
    in->spool = output_scratch(NULL);
    in->has_spool = in->spool >= 0;
    bool moved = spool_bytes(in, 0, in->kept, in->size);
    free(in->kept);
    in->kept = NULL;
    return moved;
}

static bool keep(input_file *in, const void *data, int64_t bytes) {
    if (in->size + bytes > MAX_KEPT_IN_MEMORY) {
        if (!move_to_spool(in) || !spool_bytes(in, in->size, data, bytes))
            return false;
    } else {
        if (!in->kept && !(in->kept = malloc(MAX_KEPT_IN_MEMORY)))
            return system_failed(in, "");
        memcpy(in->kept + in->size, data, (size_t)bytes);
    }
    in->size += bytes;
    return true;
}

int64_t input_reach(input_file *in, int64_t end) {
    uint8_t piece[PIECE_BYTES];
    while (in->size < end && !in->ended && !in->forgets) {
        int64_t got = input_take(in, piece, lesser(end - in->size, sizeof piece));
        if (got == 0 || !keep(in, piece, got))
            break;
    }
    return in->failed ? 0 : lesser(end, in->size);
}

static int64_t read_kept(input_file *in, int64_t offset, uint8_t *to, int64_t bytes) {
    if (in->kept) {
        memcpy(to, in->kept + offset, (size_t)bytes);
        return bytes;
    }
    int64_t done = 0;
    while (done < bytes) {
        ssize_t got = in->has_spool
                          ? pread(in->spool, to + done, (size_t)(bytes - done), offset + done)
                          : pread(in->descriptor, to + done, (size_t)(bytes - done), in->start + offset + done);
        if (got == 0 || (got < 0 && errno != EINTR && !system_failed(in, "")))
            break;
        done += got > 0 ? got : 0;
    }
    return done;
}

int64_t input_read(input_file *in, int64_t offset, void *to, int64_t bytes) {
    if (offset < 0 || bytes <= 0 || bytes > INT64_MAX - offset)
        return 0;
    int64_t held = input_reach(in, offset + bytes) - offset;
    int64_t done = held > 0 ? read_kept(in, offset, to, held) : 0;
    for (int64_t got = 1; in->is_pipe && got > 0 && done < bytes && offset + done == in->taken; done += got)
        got = input_take(in, (char *)to + done, bytes - done);
    return done;
}

bool input_read_exactly(input_file *in, int64_t offset, void *to, int64_t bytes, const char *part) {
    return input_read(in, offset, to, bytes) == bytes ||
           (!in->failed && format_fail("it is cut short in its %s", part));
}

bool input_matches(input_file *in, int64_t offset, const char *text) {
    char found[32];
    int64_t length = lesser((int64_t)strlen(text), sizeof found);
    return input_read(in, offset, found, length) == length && memcmp(found, text, (size_t)length) == 0;
}

int input_as_file(input_file *in, int64_t multiple) {
    if (!in->is_pipe && in->start == 0 && in->size % multiple == 0)
        return in->descriptor;
    if (!in->is_pipe) /* it is copied as from a pipe */
        *in = (input_file){.descriptor = in->descriptor, .is_open = true, .is_pipe = true};
    int64_t length = input_length(in), padded = (length + multiple - 1) / multiple * multiple;
    return !in->failed && move_to_spool(in) && (padded == length || spool_bytes(in, padded - 1, "", 1)) ? in->spool
                                                                                                        : -1;
}
