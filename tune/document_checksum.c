/* The checksum of a document's values. */
#include "core/file.h"
#include "core/status.h"
#include "tune/document.h"

#include <inttypes.h>
#include <stdio.h>

static int add_to_checksum(const char *piece, size_t bytes, void *crc) {
    *(uint32_t *)crc = cvl_checksum(*(uint32_t *)crc, piece, bytes);
    return 0;
}

convolo_status cvl_json_checksum(const json_t *first, const json_t *second, char checksum[CVL_CHECKSUM_BYTES]) {
    uint32_t crc = 0;
    size_t flags = JSON_COMPACT | JSON_SORT_KEYS;
    if (json_dump_callback(first, add_to_checksum, &crc, flags) ||
        json_dump_callback(second, add_to_checksum, &crc, flags))
        return cvl_fail(CONVOLO_OUT_OF_MEMORY, "is too large for the memory");
    (void)snprintf(checksum, CVL_CHECKSUM_BYTES, "%08" PRIx32, crc);
    return CONVOLO_OK;
}
