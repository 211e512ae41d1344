/* Whole files: bounded reads, atomic replacement, and the checksum that the library's formats share. */
#ifndef CVL_CORE_FILE_H
#define CVL_CORE_FILE_H

#include "convolo.h"

/* The contents, with a NUL after them, for cvl_free. CONVOLO_NOT_FOUND if there is no such file, CONVOLO_BAD_FILE if it
   is longer than `limit` bytes, CONVOLO_IO_ERROR if it cannot be read or is not a regular file. Messages name it. */
convolo_status cvl_file_read(const char *path, size_t limit, char **data, size_t *size);

/* Through a draft: whatever happens, `path` holds either its old contents or all of the new. */
convolo_status cvl_file_replace(const char *path, const void *data, size_t size);

/* CRC-32 as in zlib and PNG. Start with 0, and pass the result back in to continue. */
uint32_t cvl_checksum(uint32_t checksum, const void *data, size_t size);

#endif
