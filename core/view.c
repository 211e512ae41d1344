/* Strided arrays in host memory: their extent, whether they overlap, and copies between them. */
#include "core/view.h"

#include "core/memory.h"

#include <string.h>

/* Steps that the overlap search may take: nested layouts need a handful, and a call must not hang on a tangled one. */
#define SEARCH_STEPS 200000

int64_t cvl_view_elements(const cvl_view *view) {
    int64_t elements = 1;
    for (int i = 0; i < cvl_view_dims(view); i++)
        elements *= view->n[i];
    return elements;
}

void cvl_view_bounds(const cvl_view *view, int64_t *lowest, int64_t *highest) {
    *lowest = *highest = 0;
    for (int i = 0; i < cvl_view_dims(view); i++)
        if (view->n[i] > 1)
            *(view->stride[i] < 0 ? lowest : highest) += (view->n[i] - 1) * view->stride[i];
}

/* Dimensions by falling |stride|, with those of length 1 first. */
static void sort_dimensions(const cvl_view *view, int order[CVL_MOST_VIEW_DIMS]) {
    int64_t key[CVL_MOST_VIEW_DIMS];
    for (int i = 0; i < cvl_view_dims(view); i++) {
        key[i] = view->n[i] > 1 ? cvl_abs(view->stride[i]) : INT64_MAX;
        int j = i;
        for (; j > 0 && key[order[j - 1]] < key[i]; j--)
            order[j] = order[j - 1];
        order[j] = i;
    }
}

static cvl_view without_gaps(const cvl_view *view, const int order[CVL_MOST_VIEW_DIMS]) {
    cvl_view dense = *view;
    int64_t stride = 1;
    for (int i = cvl_view_dims(view) - 1; i >= 0; i--) {
        dense.stride[order[i]] = stride;
        stride *= cvl_max(view->n[order[i]], 1);
    }
    return dense;
}

cvl_view cvl_view_dense(const cvl_view *view) {
    return without_gaps(view, (const int[CVL_MOST_VIEW_DIMS]){0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
}

cvl_view cvl_view_compact(const cvl_view *view) {
    int order[CVL_MOST_VIEW_DIMS];
    sort_dimensions(view, order);
    return without_gaps(view, order);
}

bool cvl_views_lie_alike(const cvl_view *a, const cvl_view *b) {
    for (int d = 0; d < cvl_view_dims(a); d++)
        if (a->n[d] > 1 && a->stride[d] != b->stride[d])
            return false;
    return true;
}

/* A sum of stride * k over its terms, with each k in [0, most]. Strides are positive, distinct and falling. */
typedef struct lattice {
    int count;
    int64_t stride[2 * CVL_MOST_VIEW_DIMS + 1], most[2 * CVL_MOST_VIEW_DIMS + 1];
    int64_t steps_left;
} lattice;

static void add_term(lattice *l, int64_t stride, int64_t most) {
    if (most <= 0 || stride == 0)
        return;
    int at = 0;
    while (at < l->count && l->stride[at] > cvl_abs(stride))
        at++;
    if (at == l->count || l->stride[at] != cvl_abs(stride)) {
        for (int i = l->count++; i > at; i--) {
            l->stride[i] = l->stride[i - 1];
            l->most[i] = l->most[i - 1];
        }
        l->stride[at] = cvl_abs(stride);
        l->most[at] = 0;
    }
    l->most[at] += most;
}

// NOLINTNEXTLINE(misc-no-recursion): one level for each term
static bool can_sum_to(lattice *l, int first, int64_t target) {
    if (first == l->count)
        return target == 0;
    int64_t stride = l->stride[first], rest = 0, divisor = stride;
    for (int i = first + 1; i < l->count; i++) {
        rest += l->stride[i] * l->most[i];
        divisor = cvl_gcd(divisor, l->stride[i]);
    }
    if (target < 0 || target % divisor != 0)
        return false;
    int64_t last = cvl_min(l->most[first], target / stride);
    for (int64_t k = cvl_ceil_div(cvl_max(target - rest, 0), stride); k <= last; k++)
        if (--l->steps_left < 0 || can_sum_to(l, first + 1, target - k * stride))
            return true;
    return false;
}

/* Two indices meet when their difference sums to 0. Some dimension is the first in which they differ. */
bool cvl_view_overlaps_itself(const cvl_view *view) {
    if (cvl_view_elements(view) == 0)
        return false;
    int order[CVL_MOST_VIEW_DIMS];
    sort_dimensions(view, order);
    for (int first = 0; first < cvl_view_dims(view); first++) {
        if (view->n[order[first]] == 1)
            continue;
        lattice l = {.steps_left = SEARCH_STEPS};
        int64_t target = -cvl_abs(view->stride[order[first]]);
        add_term(&l, view->stride[order[first]], view->n[order[first]] - 2);
        for (int i = first + 1; i < cvl_view_dims(view); i++) {
            add_term(&l, view->stride[order[i]], 2 * (view->n[order[i]] - 1));
            target += cvl_abs(view->stride[order[i]]) * (view->n[order[i]] - 1);
        }
        if (can_sum_to(&l, 0, target))
            return true;
    }
    return false;
}

/* Counting up from a's lowest byte and down from b's highest, the two meet when the steps cover the distance. */
bool cvl_views_overlap(const cvl_view *a, const void *a_data, int64_t a_bytes, const cvl_view *b, const void *b_data,
                       int64_t b_bytes) {
    if (cvl_view_elements(a) == 0 || cvl_view_elements(b) == 0)
        return false;
    int64_t a_lowest, b_highest, unused;
    cvl_view_bounds(a, &a_lowest, &unused);
    cvl_view_bounds(b, &unused, &b_highest);
    lattice l = {.steps_left = SEARCH_STEPS};
    int64_t unit = cvl_gcd(a_bytes, b_bytes), a_units = a_bytes / unit, b_units = b_bytes / unit;
    for (int i = 0; i < cvl_view_dims(a); i++)
        add_term(&l, a->stride[i] * a_units, a->n[i] - 1);
    for (int i = 0; i < cvl_view_dims(b); i++)
        add_term(&l, b->stride[i] * b_units, b->n[i] - 1);
    add_term(&l, 1, a_units + b_units - 2);
    int64_t bytes = (int64_t)((uintptr_t)b_data - (uintptr_t)a_data), distance = cvl_floor_div(bytes, unit);
    int64_t target = distance + (b_highest + 1) * b_units - 1 - a_lowest * a_units;
    bool straddles = distance * unit != bytes;
    return can_sum_to(&l, 0, target) || (straddles && can_sum_to(&l, 0, target + 1));
}

void cvl_view_for_each_row(const cvl_view *to, const cvl_view *from, cvl_row_visitor visit, void *data) {
    if (cvl_view_elements(to) == 0)
        return;
    int order[CVL_MOST_VIEW_DIMS] = {0}, outer = cvl_view_dims(to) - 1;
    sort_dimensions(to, order);
    cvl_row row = {.count = to->n[order[outer]], .to_stride = to->stride[order[outer]]};
    row.from_stride = from->stride[order[outer]];
    while (outer > 0 && to->stride[order[outer - 1]] == row.count * row.to_stride &&
           from->stride[order[outer - 1]] == row.count * row.from_stride)
        row.count *= to->n[order[--outer]];
    for (int64_t index[CVL_MOST_VIEW_DIMS] = {0};;) {
        visit(&row, data);
        int i = outer - 1;
        for (; i >= 0 && ++index[i] == to->n[order[i]]; i--) {
            row.to -= (index[i] - 1) * to->stride[order[i]];
            row.from -= (index[i] - 1) * from->stride[order[i]];
            index[i] = 0;
        }
        if (i < 0)
            return;
        row.to += to->stride[order[i]];
        row.from += from->stride[order[i]];
    }
}

typedef struct copy {
    char *to;
    const char *from;
    int64_t size;
} copy;

CVL_INLINE void copy_elements(const cvl_row *row, const copy *c, int64_t size) {
    char *to = c->to + row->to * size;
    const char *from = c->from + row->from * size;
    int64_t count = row->count, to_step = row->to_stride * size, from_step = row->from_stride * size;
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, size);
}

static void copy_row(const cvl_row *row, void *data) {
    const copy *c = data;
    if (row->to_stride == 1 && row->from_stride == 1)
        memcpy(c->to + row->to * c->size, c->from + row->from * c->size, row->count * c->size);
    else if (c->size == 4)
        copy_elements(row, c, 4);
    else if (c->size == 8)
        copy_elements(row, c, 8);
    else
        copy_elements(row, c, c->size);
}

void cvl_view_copy(const cvl_view *to, void *to_data, const cvl_view *from, const void *from_data,
                   size_t element_bytes) {
    cvl_view_for_each_row(to, from, copy_row, &(copy){to_data, from_data, (int64_t)element_bytes});
}
