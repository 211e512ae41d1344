/* The resolved problem's normal form, and its arrays as views. */
#include "core/problem.h"

#include <string.h>

static bool is_trivial(const cvl_axis *a) {
    return a->n == 1 && a->out == 1 && a->taps == 1 && (a->before == 0 || a->mode != CONVOLO_MODE_ZEROS) &&
           a->factor == CONVOLO_FACTOR_NONE && a->stuffing == 0;
}

/* An axis with one output has no output stride to go by, so the input's stands in. */
static bool belongs_before(const cvl_axis *a, const cvl_axis *b) {
    if (is_trivial(a) || is_trivial(b))
        return !is_trivial(b);
    if (a->out > 1 && b->out > 1)
        return cvl_abs(a->y_stride) > cvl_abs(b->y_stride);
    if (a->n > 1 && b->n > 1)
        return cvl_abs(a->x_stride) > cvl_abs(b->x_stride);
    return false;
}

static bool leaves_input(const cvl_axis *a) {
    return a->before > 0 || cvl_reach(a, a->out) - a->before > a->n * (a->stuffing + 1);
}

static void normalize_axis(cvl_axis *a, int64_t unit_stride) {
    if (is_trivial(a))
        a->before = 0;
    if (a->n == 1)
        a->x_stride = unit_stride;
    if (a->out == 1) {
        a->y_stride = unit_stride;
        a->stride = 1;
    }
    if (a->taps == 1) {
        a->w_stride = unit_stride;
        a->dilation = 1;
    }
    if (!leaves_input(a))
        a->mode = CONVOLO_MODE_ZEROS;
}

static void order_axes(cvl_problem *p) {
    for (int i = 1; i < cvl_axis_count(p); i++)
        for (int j = i; j > 0 && belongs_before(cvl_axis_at(p, j), cvl_axis_at(p, j - 1)); j--) {
            cvl_axis moved = *cvl_axis_at(p, j);
            *cvl_edit_axis(p, j) = *cvl_axis_at(p, j - 1);
            *cvl_edit_axis(p, j - 1) = moved;
        }
    while (p->outer_rank > 0 && is_trivial(&p->outer[0])) {
        memmove(p->outer, p->outer + 1, (size_t)--p->outer_rank * sizeof *p->outer);
        p->outer[p->outer_rank] = (cvl_axis){0};
    }
}

void cvl_problem_normalize(cvl_problem *p) {
    order_axes(p);
    p->rank = 0;
    for (int i = 0; i < CVL_AXES; i++)
        p->rank += !is_trivial(&p->axis[i]) || i == CVL_AXES - 1;
    bool meets_fill = false;
    for (int i = 0; i < cvl_axis_count(p); i++) {
        cvl_axis *a = cvl_edit_axis(p, i);
        normalize_axis(a, a == &p->axis[CVL_AXES - 1]);
        meets_fill |= a->mode == CONVOLO_MODE_ZEROS && leaves_input(a);
    }
    if (!meets_fill)
        p->fill[0] = p->fill[1] = 0;
    if (p->batch == 1)
        p->x_batch_stride = p->y_batch_stride = 0;
    if (cvl_in_channels(p) == 1)
        p->x_channel_stride = 0;
    if (cvl_out_channels(p) == 1)
        p->y_channel_stride = p->w_out_stride = 0;
    if (p->group_in == 1)
        p->w_in_stride = 0;
}

unsigned cvl_needs(const cvl_problem *p) {
    unsigned needs = (p->x_storage || cvl_fills(p) ? CVL_NEEDS_GATHER : 0) |
                     (p->y_storage || p->epilogue.extras ? CVL_NEEDS_FINISH : 0) | (p->skips_nan ? CVL_NEEDS_MASK : 0) |
                     (p->exact ? CVL_NEEDS_EXACT : 0) | (cvl_is_separable(p) ? CVL_NEEDS_FACTORS : 0) |
                     (p->outer_rank > 0 ? CVL_NEEDS_OUTER_AXES : 0) | (p->in_order ? CVL_NEEDS_ORDER : 0);
    for (int i = 0; i < cvl_axis_count(p); i++)
        needs |= cvl_axis_at(p, i)->stuffing > 0 ? CVL_NEEDS_STUFFING : 0;
    return needs;
}

double cvl_multiply_adds(const cvl_problem *p) {
    double count = (double)p->batch * (double)cvl_out_channels(p) * (double)p->group_in;
    for (int i = 0; i < cvl_axis_count(p); i++) {
        const cvl_axis *a = cvl_axis_at(p, i);
        count *= (double)a->out * (double)cvl_ceil_div(a->taps, a->stuffing + 1);
    }
    return count * (cvl_is_complex(p->type) ? 4 : 1);
}

/* The problem's stride for one dimension of one array's view. */
static int64_t *stride_of(cvl_problem *p, convolo_array array, int dim) {
    int which = array == CONVOLO_ARRAY_RESIDUAL ? CONVOLO_ARRAY_Y : (int)array;
    if (dim == 0)
        return (int64_t *[]){&p->x_batch_stride, &p->w_out_stride, &p->y_batch_stride}[which];
    if (dim == 1)
        return (int64_t *[]){&p->x_channel_stride, &p->w_in_stride, &p->y_channel_stride}[which];
    cvl_axis *a = dim < CVL_VIEW_DIMS ? &p->axis[dim - 2] : &p->outer[dim - CVL_VIEW_DIMS];
    return (int64_t *[]){&a->x_stride, &a->w_stride, &a->y_stride}[which];
}

cvl_view cvl_problem_view(const cvl_problem *p, convolo_array array) {
    bool is_x = array == CONVOLO_ARRAY_X, is_w = array == CONVOLO_ARRAY_W;
    if (is_w && cvl_is_separable(p))
        return (cvl_view){{cvl_out_channels(p), p->group_in, 1, 1, p->factor_weights},
                          {p->w_out_stride, p->w_in_stride, 0, 0, p->factor_stride}};
    cvl_view view = {{is_w ? cvl_out_channels(p) : p->batch, is_w   ? p->group_in
                                                             : is_x ? cvl_in_channels(p)
                                                                    : cvl_out_channels(p)},
                     .extra_dims = p->outer_rank};
    for (int i = 0; i < cvl_axis_count(p); i++) {
        const cvl_axis *a = cvl_axis_at(p, i);
        view.n[cvl_dim_of_axis(p, i)] = is_x ? a->n : is_w ? a->taps : a->out;
    }
    for (int d = 0; d < cvl_view_dims(&view); d++)
        view.stride[d] = *stride_of((cvl_problem *)p, array, d);
    return view;
}

void cvl_problem_set_view(cvl_problem *p, convolo_array array, const cvl_view *view) {
    int dims = array == CONVOLO_ARRAY_W && cvl_is_separable(p) ? 2 : cvl_view_dims(view);
    for (int d = 0; d < dims; d++)
        *stride_of(p, array, d) = view->n[d] == 1 ? d == CVL_VIEW_DIMS - 1 : view->stride[d];
}

double cvl_bytes_of_arrays(const cvl_problem *p) {
    double x = (double)(p->group_in * cvl_stored_bytes(p->type, p->x_storage)),
           y = (double)(p->group_out * cvl_stored_bytes(p->type, p->y_storage));
    for (int i = 0; i < cvl_axis_count(p); i++) {
        x *= (double)cvl_axis_at(p, i)->n;
        y *= (double)cvl_axis_at(p, i)->out;
    }
    return (double)p->batch * (double)p->groups * (x + y);
}
