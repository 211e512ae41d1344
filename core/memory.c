/* The library's only allocator. */
#include "core/memory.h"

#include "core/status.h"
#include "core/system.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Packed weights and tiles of this size are walked with long strides, where small pages miss the TLB and collide in
   L2. */
#define HUGE_PAGE_BYTES ((size_t)2 << 20)

int64_t cvl_tally_bytes(int64_t bytes) {
    static _Thread_local int64_t tally;
    return tally += bytes;
}

void *cvl_allocate(size_t bytes) {
    bool huge = bytes >= HUGE_PAGE_BYTES;
    void *memory = NULL;
    if (bytes >= CVL_TOO_MANY_BYTES ||
        posix_memalign(&memory, huge ? HUGE_PAGE_BYTES : CVL_ALIGNMENT, bytes + !bytes)) {
        cvl_set_error("out of memory: cannot allocate %zu bytes", bytes);
        return NULL;
    }
    cvl_tally_bytes((int64_t)cvl_block_bytes(memory));
    if (huge)
        cvl_prefer_huge_pages(memory, bytes);
    return memory;
}

void *cvl_allocate_zeroed(size_t bytes) {
    void *memory = cvl_allocate(bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

void cvl_free(void *memory) {
    if (memory)
        cvl_tally_bytes(-(int64_t)cvl_block_bytes(memory));
    free(memory);
}
