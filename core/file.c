/* Whole files: bounded reads, atomic replacement, and the checksum that the library's formats share. */
#include "core/file.h"

#include "core/draft.h"
#include "core/memory.h"
#include "core/status.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static convolo_status system_failure(const char *action, const char *path) {
    return cvl_fail(CONVOLO_IO_ERROR, "cannot %s %s: %s", action, path, strerror(errno));
}

static convolo_status read_open_file(int file, const char *path, size_t limit, char **data, size_t *size) {
    struct stat about;
    if (fstat(file, &about) != 0)
        return system_failure("read", path);
    if (!S_ISREG(about.st_mode))
        return cvl_fail(CONVOLO_IO_ERROR, "cannot read %s: it is not a regular file", path);
    size_t expected = (size_t)about.st_size;
    if (expected > limit)
        return cvl_fail(CONVOLO_BAD_FILE, "%s has %zu bytes, and the limit is %zu", path, expected, limit);
    char *contents = cvl_allocate(expected + 1);
    if (!contents)
        return CONVOLO_OUT_OF_MEMORY;
    size_t done = 0;
    while (done < expected) {
        ssize_t got = read(file, contents + done, expected - done);
        if (got == 0)
            break;
        if (got > 0) {
            done += (size_t)got;
        } else if (errno != EINTR) {
            convolo_status status = system_failure("read", path);
            cvl_free(contents);
            return status;
        }
    }
    contents[done] = '\0';
    *data = contents;
    *size = done;
    return CONVOLO_OK;
}

convolo_status cvl_file_read(const char *path, size_t limit, char **data, size_t *size) {
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer before it could be refused. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0 && errno == ENOENT)
        return cvl_fail(CONVOLO_NOT_FOUND, "cannot read %s: %s", path, strerror(errno));
    if (file < 0)
        return system_failure("read", path);
    convolo_status status = read_open_file(file, path, limit, data, size);
    close(file);
    return status;
}

convolo_status cvl_file_replace(const char *path, const void *data, size_t size) {
    struct stat old;
    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode))
        return cvl_fail(CONVOLO_IO_ERROR, "cannot write %s: it is not a regular file", path);
    cvl_draft draft;
    if (!cvl_draft_open(&draft, path))
        return system_failure("write", path);
    if (!cvl_write_at(draft.descriptor, 0, data, size)) {
        cvl_draft_discard(&draft);
        return system_failure("write", path);
    }
    return cvl_draft_publish(&draft) ? CONVOLO_OK : system_failure("write", path);
}

/* Row k holds the effect of a byte that has k more bytes after it, so that eight can be looked up independently. */
enum { CRC_SLICES = 8 };
static uint32_t crc_table[CRC_SLICES][256];

static void fill_crc_table(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int slice = 0; slice < CRC_SLICES; slice++) {
            for (int bit = 0; bit < 8; bit++)
                crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320U : 0);
            crc_table[slice][byte] = crc;
        }
    }
}

uint32_t cvl_checksum(uint32_t checksum, const void *data, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_crc_table);
    const uint8_t *bytes = data;
    uint32_t crc = ~checksum;
    for (; size >= CRC_SLICES; size -= CRC_SLICES, bytes += CRC_SLICES) {
        uint64_t carried = crc;
        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < CRC_SLICES; i++)
            crc ^= crc_table[CRC_SLICES - 1 - i][bytes[i] ^ (uint8_t)(carried >> 8 * i)];
    }
    for (size_t i = 0; i < size; i++)
        crc = (crc >> 8) ^ crc_table[0][bytes[i] ^ (uint8_t)crc];
    return ~crc;
}
