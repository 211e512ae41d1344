/* Strided arrays in host memory: their extent, whether they overlap, and copies between them. */
#ifndef CVL_CORE_VIEW_H
#define CVL_CORE_VIEW_H

#include "core/problem.h"

int64_t cvl_view_elements(const cvl_view *view);
/* The lowest and the highest offset, in elements. */
void cvl_view_bounds(const cvl_view *view, int64_t *lowest, int64_t *highest);
/* The same lengths without gaps: in C order, or in the order of the view's own strides. */
cvl_view cvl_view_dense(const cvl_view *view);
cvl_view cvl_view_compact(const cvl_view *view);
/* Whether two views of the same lengths give each element the same offset. */
bool cvl_views_lie_alike(const cvl_view *a, const cvl_view *b);

/* Exact, except that views too tangled to decide quickly count as overlapping. */
bool cvl_view_overlaps_itself(const cvl_view *view);
bool cvl_views_overlap(const cvl_view *a, const void *a_data, int64_t a_element_bytes, const cvl_view *b,
                       const void *b_data, int64_t b_element_bytes);

/* Walks two views of `to`'s lengths together, in rows that are as long as both allow. Offsets are in elements. */
typedef struct cvl_row {
    int64_t count, to, to_stride, from, from_stride;
} cvl_row;
typedef void (*cvl_row_visitor)(const cvl_row *row, void *data);
void cvl_view_for_each_row(const cvl_view *to, const cvl_view *from, cvl_row_visitor visit, void *data);

void cvl_view_copy(const cvl_view *to, void *to_data, const cvl_view *from, const void *from_data,
                   size_t element_bytes);

#endif
