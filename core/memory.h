/* The library's only allocator, and workspace layout. */
#ifndef CVL_CORE_MEMORY_H
#define CVL_CORE_MEMORY_H

#include "convolo.h"

#define CVL_ALIGNMENT 64

/* CVL_ALIGNMENT-aligned. NULL on failure, with the message set: return CONVOLO_OUT_OF_MEMORY. */
void *cvl_allocate(size_t bytes);
void *cvl_allocate_zeroed(size_t bytes);
void cvl_free(void *memory);

/* Adds to this thread's tally of the bytes that it has allocated, less those that it has freed, and returns the sum.
   Its growth over the making of a plan is the size of that plan's tables. Add what a dependency allocates. */
int64_t cvl_tally_bytes(int64_t bytes);

/* count * size rounded up to CVL_ALIGNMENT. Sizes too large for any machine saturate at CVL_TOO_MANY_BYTES, so that
   a few can be added without wrapping; `count` is a double so that the caller's products cannot wrap either. */
#define CVL_TOO_MANY_BYTES ((size_t)1 << 56)
static inline size_t cvl_bytes(double count, size_t size) {
    double bytes = count * (double)size;
    if (bytes >= (double)CVL_TOO_MANY_BYTES)
        return CVL_TOO_MANY_BYTES;
    return ((size_t)bytes + CVL_ALIGNMENT - 1) & ~(size_t)(CVL_ALIGNMENT - 1);
}

/* Adds a region to a layout of *total bytes, and returns its offset. */
static inline size_t cvl_reserve(size_t *total, double count, size_t size) {
    size_t offset = *total;
    *total += cvl_bytes(count, size);
    return offset;
}

static inline void *cvl_at(const void *base, int64_t bytes) { return (char *)base + bytes; }

#endif
