/* The 64-bit FNV-1a hash: for tables, and to notice damage. It is no defence against forgery. */
#ifndef CVL_TUNE_HASH_H
#define CVL_TUNE_HASH_H

#include <stddef.h>
#include <stdint.h>

#define CVL_HASH_START UINT64_C(0xcbf29ce484222325)

static inline uint64_t cvl_hash(uint64_t hash, const char *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

#endif
