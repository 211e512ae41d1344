/* Brings dense rows of x to the direct filters: by copying them with their borders, or through a table of pointers. */
#ifndef CVL_KERNELS_IO_ROWS_H
#define CVL_KERNELS_IO_ROWS_H

#include "kernels/io/tile.h"

#define CVL_ZERO_LINE INT64_MIN
#define CVL_MOST_BORDER_REALS 128

/* A row's parts, in reals: `left` of border, `inner` from x's `first` on, and the border and zeros up to `end`. */
typedef struct cvl_row_map {
    int64_t left, inner, first, end;
    int border_reals; /* that are not zeros */
    struct {
        int64_t to, from;
    } border[CVL_MOST_BORDER_REALS];
} cvl_row_map;

/* Rows are written in whole vectors, so under a vector of zeros may land before and after them. */
typedef struct cvl_row_kernels {
    /* For `count` positions of the last axis from `first`. False for strided rows and wide borders. */
    bool (*map_row)(const cvl_problem *problem, int64_t first, int64_t count, int64_t end, cvl_row_map *map);
    void (*gather_row)(const cvl_row_map *map, const void *row, void *buffer);
    /* The tile gather, several times faster on short rows. False, with nothing done, if they cannot be mapped. */
    bool (*gather_rows)(const cvl_problem *problem, const cvl_tile *tile, const void *x, void *buffer, int64_t end);
    /* Likewise for real rows with a step of 2: the tile goes to `buffer`, and the positions between its own to
       `phase_pitch` reals further on. A whole vector of zeros may land after each. */
    bool (*gather_two_phases)(const cvl_problem *problem, const cvl_tile *tile, const void *x, void *buffer,
                              int64_t phase_pitch, int64_t end);

    /* The bytes into x of the positions first, first + step, ... of an axis; CVL_ZERO_LINE for zeros. */
    void (*offset_lines)(const cvl_problem *problem, int axis, int64_t first, int64_t step, int64_t count,
                         int64_t *offsets);
    /* lines[i] = base + offsets[i] bytes, or `zeros` for CVL_ZERO_LINE. */
    void (*point_lines)(const void **lines, int64_t count, const void *base, const int64_t *offsets, const void *zeros);
    /* Orders stores that bypassed the cache before later ones. */
    void (*fence)(void);
} cvl_row_kernels;

CVL_DECLARE_KERNELS(cvl_row_kernels)

#endif
