/* Asks for the parts of x and y that later work will need, a little at a time while a kernel's arithmetic runs. They
   are one range of memory, or a list of cache lines. Addresses are integers, since they may lie outside any array. */
#ifndef CVL_KERNELS_IO_PREFETCH_H
#define CVL_KERNELS_IO_PREFETCH_H

#include "kernels/io/tile.h"

#define CVL_CACHE_LINE 64

// NOLINTBEGIN(performance-no-int-to-ptr)
CVL_INLINE void cvl_prefetch_to_l1(uintptr_t address) { __builtin_prefetch((const void *)address, 0, 3); }
CVL_INLINE void cvl_prefetch_to_l2(uintptr_t address) { __builtin_prefetch((const void *)address, 0, 2); }
// NOLINTEND(performance-no-int-to-ptr)

/* ---- Ranges ---- */

typedef struct cvl_prefetch_range {
    uintptr_t next, end;
    int64_t burst; /* in bytes: whole cache lines */
} cvl_prefetch_range;

/* In dense arrays, a tile of whole rows is followed in memory by what the next task reads and writes. This aims
   ahead[0] at that part of x, and ahead[1] at that of y. The tile ends at output `last` of this group, and has
   `outputs` outputs for each of a group's output channels. The ranges are cut into `bursts` bursts. */
void cvl_aim_past_tile(const cvl_problem *problem, const void *x, const void *y, int64_t item, int64_t group,
                       const int64_t last[CVL_AXES], int64_t outputs, int64_t bursts, cvl_prefetch_range ahead[2]);

CVL_INLINE void cvl_prefetch_burst(cvl_prefetch_range *range) {
    uintptr_t next = range->next;
    if (next >= range->end)
        return;
    uintptr_t stop = range->next = next + (uintptr_t)range->burst;
    do {
        cvl_prefetch_to_l2(next);
        next += CVL_CACHE_LINE;
    } while (next < stop);
}

/* Both ranges in registers, for kernels that read about as much as they write, and keep step with their stores. */
typedef struct cvl_prefetch_cursor {
    uintptr_t x, y; /* 0: none */
} cvl_prefetch_cursor;

CVL_INLINE cvl_prefetch_cursor cvl_open_cursor(const cvl_prefetch_range *ahead) {
    if (!ahead)
        return (cvl_prefetch_cursor){0, 0};
    return (cvl_prefetch_cursor){ahead[0].next, ahead[1].next < ahead[1].end ? ahead[1].next : 0};
}

CVL_INLINE void cvl_advance_cursor(cvl_prefetch_cursor *cursor, uintptr_t bytes) {
    if (!cursor->x)
        return;
    cvl_prefetch_to_l2(cursor->x);
    cursor->x += bytes;
    if (cursor->y) {
        cvl_prefetch_to_l2(cursor->y);
        cursor->y += bytes;
    }
}

CVL_INLINE void cvl_close_cursor(const cvl_prefetch_cursor *cursor, cvl_prefetch_range *ahead) {
    if (cursor->x)
        ahead[0].next = cursor->x;
    if (cursor->y)
        ahead[1].next = cursor->y;
}

/* ---- Lists ---- */

typedef struct cvl_prefetch_list {
    uintptr_t base;
    uintptr_t *next, *end; /* offsets from the base */
    int64_t pace;          /* how much to take at a time, in its user's own unit */
} cvl_prefetch_list;

/* Appends the addresses of the part of a tile that lies inside the array, one for each `spacing` bytes, as far as
   `limit` allows. It lists nothing unless the tile is made of runs of memory. */
void cvl_list_tile(cvl_prefetch_list *list, const uintptr_t *limit, const cvl_array *array, const cvl_tile *tile,
                   int64_t spacing);

/* May take up to `count` - 1 entries from past the end. */
CVL_INLINE void cvl_prefetch_lines(cvl_prefetch_list *list, int64_t count) {
    if (list->next >= list->end)
        return;
    const uintptr_t *stop = list->next + count;
    do
        cvl_prefetch_to_l2(list->base + *list->next);
    while (++list->next < stop);
}

/* For a list of whole addresses, each of two cache lines: prefetches the next `pace` of them. */
#define CVL_LINE_PAIR (2 * CVL_CACHE_LINE)
CVL_INLINE void cvl_prefetch_line_pairs(cvl_prefetch_list *list) {
    uintptr_t *next = list->next, *end = next + cvl_min(list->pace, list->end - next);
    for (; next < end; next++) {
        cvl_prefetch_to_l1(*next);
        cvl_prefetch_to_l1(*next + CVL_CACHE_LINE);
    }
    list->next = end;
}

/* The lines of a box, listed once for wherever it may lie. */
typedef struct cvl_box_lines {
    cvl_prefetch_list list; /* release `next` with cvl_free */
    int64_t count[CVL_AXES];
} cvl_box_lines;

/* Lists the cache lines of a box of `count` positions and `channels` channels. Its user prefetches them in `steps`
   steps, so the pace is set to the sixteenths of a line that are due at each. The list is padded, so that the user may
   take CVL_MOST_STEPS_AT_ONCE steps in one call. */
#define CVL_MOST_STEPS_AT_ONCE 24
convolo_status cvl_list_box_lines(cvl_box_lines *lines, cvl_array array, const int64_t count[CVL_AXES],
                                  int64_t channels, int64_t steps);

/* A tile that overhangs the array is moved inside it. */
CVL_INLINE cvl_prefetch_list cvl_box_lines_at(const cvl_box_lines *lines, cvl_array array, const cvl_tile *tile) {
    int64_t place[CVL_AXES];
    for (int a = 0; a < CVL_AXES; a++)
        place[a] = cvl_clamp(tile->first[a], 0, array.n[a] - lines->count[a]);
    cvl_prefetch_list list = lines->list;
    list.base = cvl_array_address(&array, tile->item, tile->first_channel, place);
    return list;
}

#endif
