/* Gathers one row of dense pixels with its border, for the line filters: the tile gather without its set-up. */
#ifndef CVL_KERNELS_IO_LINE_H
#define CVL_KERNELS_IO_LINE_H

#include "kernels/io/convert.h"
#include "kernels/io/prefetch.h"

/* A pixel is `channels` neighbouring elements of x. */
typedef struct cvl_line_gather {
    const cvl_problem *problem;
    cvl_convert_kernels convert; /* into lanes of `lane_bytes` */
    int64_t lane_bytes, channels;
    int64_t first, count; /* positions of the last axis */
} cvl_line_gather;

/* `row` is where position 0 is in x, or NULL for a row of the fill. */
void cvl_gather_line(const cvl_line_gather *gather, const void *row, void *line);

/* What to prefetch of an array of such numbers, for each register tile of a sum of lines. */
int64_t cvl_line_burst(const cvl_line_gather *gather, int64_t number_bytes);

/* Aims at the part of a row that the gather would read, or at the part that `follows` it; or, for NULL, at nothing. */
void cvl_aim_at_line(const cvl_line_gather *gather, const void *row, bool follows, cvl_prefetch_range *range);

#endif
