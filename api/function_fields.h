/* The fields of a saved function: all that lies between its envelope and its checksum. */
#ifndef CVL_API_FUNCTION_FIELDS_H
#define CVL_API_FUNCTION_FIELDS_H

#include "api/function.h"
#include "core/description.h"
#include "core/status.h"

enum { CVL_FUNCTION_FORMAT = 2, CVL_FIELDS_AT = 24, CVL_WORD = 8 };

#define cvl_bad_file(...) cvl_fail(CONVOLO_BAD_FILE, __VA_ARGS__)

typedef struct cvl_saved {
    convolo_problem problem;
    bool has_bias, direct_only;
    cvl_hint hint;
    size_t at[CVL_KEPT_ARRAYS], bytes[CVL_KEPT_ARRAYS]; /* in the file; an absent array has no bytes */
} cvl_saved;

/* Sets where the arrays lie, and where the fields end. Unless `file` is NULL, it has that many zeros, and gets all but
   the arrays' values. */
convolo_status cvl_fields_write(cvl_saved *saved, uint8_t *file, size_t *end);
/* Checks every field and the problem. `end` is where the checksum starts. */
convolo_status cvl_fields_read(cvl_saved *saved, int version, const uint8_t *file, size_t end);

static inline uint64_t cvl_get_little_endian(const uint8_t *at, int bytes) {
    uint64_t value = 0;
    for (int i = bytes - 1; i >= 0; i--)
        value = value << 8 | at[i];
    return value;
}

static inline void cvl_put_little_endian(uint8_t *at, int bytes, uint64_t value) {
    for (int i = 0; i < bytes; i++)
        at[i] = (uint8_t)(value >> 8 * i);
}

#endif
