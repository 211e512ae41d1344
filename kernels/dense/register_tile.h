/* What the register-tile kernels share. */
#ifndef CVL_KERNELS_DENSE_REGISTER_TILE_H
#define CVL_KERNELS_DENSE_REGISTER_TILE_H

#include "kernels/io/prefetch.h"
#include "kernels/vector.h"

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
