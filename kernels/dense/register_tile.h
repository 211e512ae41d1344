/* What the register-tile kernels share. */
#ifndef CVL_KERNELS_DENSE_REGISTER_TILE_H
#define CVL_KERNELS_DENSE_REGISTER_TILE_H

#include "kernels/dense/fetch_list.h"
#include "kernels/vector.h"

#define LINE_BYTES 64

/* Addresses to prefetch are integers, since they may lie outside any array. */
CVL_INLINE void prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

CVL_INLINE void fetch_some(cvl_fetch_list *list) {
    uintptr_t *next = list->next, *end = next + cvl_min(list->each, list->end - next);
    for (; next < end; next++) {
        prefetch(*next);
        prefetch(*next + LINE_BYTES);
    }
    list->next = end;
}

/* Hides a pointer's history, or the compiler keeps one pointer for each row and runs out of registers. */
CVL_INLINE const real *opaque(const real *pointer) {
    __asm__("" : "+r"(pointer));
    return pointer;
}

/* Exchanges lanes that lie 1, 2 or 4 apart. */
CVL_INLINE vec swap_lanes(vec value, int distance) {
    if (distance == 1)
        return VEC_SHUFFLE(value, value, LANE_XOR, 1);
    return distance == 2 ? VEC_SHUFFLE(value, value, LANE_XOR, 2 % LANES)
                         : VEC_SHUFFLE(value, value, LANE_XOR, 4 % LANES);
}

/* f(rows, width) for each number of rows. */
#define UP_TO_1(f, width) f(1, width)
#define UP_TO_3(f, width) UP_TO_1(f, width) f(2, width) f(3, width)
#define UP_TO_4(f, width) UP_TO_3(f, width) f(4, width)
#define UP_TO_6(f, width) UP_TO_4(f, width) f(5, width) f(6, width)
#define UP_TO_8(f, width) UP_TO_6(f, width) f(7, width) f(8, width)

#endif
