/* The resolved problem's normal form, and its arrays as views. */
#include "core/problem.h"

static bool is_trivial(const cvl_axis *a) {
    return a->n == 1 && a->out == 1 && a->taps == 1 && (a->before == 0 || a->mode != CONVOLO_MODE_ZEROS);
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
    if (a->before <= 0 && cvl_reach(a, a->out) - a->before <= a->n)
        a->mode = CONVOLO_MODE_ZEROS;
}

void cvl_problem_normalize(cvl_problem *p) {
    for (int i = 1; i < CVL_AXES; i++)
        for (int j = i; j > 0 && belongs_before(&p->axis[j], &p->axis[j - 1]); j--) {
            cvl_axis moved = p->axis[j];
            p->axis[j] = p->axis[j - 1];
            p->axis[j - 1] = moved;
        }
    p->rank = 0;
    for (int i = 0; i < CVL_AXES; i++) {
        p->rank += !is_trivial(&p->axis[i]) || i == CVL_AXES - 1;
        normalize_axis(&p->axis[i], i == CVL_AXES - 1);
    }
    if (p->batch == 1)
        p->x_batch_stride = p->y_batch_stride = 0;
    if (cvl_in_channels(p) == 1)
        p->x_channel_stride = 0;
    if (cvl_out_channels(p) == 1)
        p->y_channel_stride = p->w_out_stride = 0;
    if (p->group_in == 1)
        p->w_in_stride = 0;
}

cvl_view cvl_problem_view(const cvl_problem *p, convolo_array array) {
    const cvl_axis *a = p->axis;
    switch (array) {
    case CONVOLO_ARRAY_X:
        return (cvl_view){{p->batch, cvl_in_channels(p), a[0].n, a[1].n, a[2].n},
                          {p->x_batch_stride, p->x_channel_stride, a[0].x_stride, a[1].x_stride, a[2].x_stride}};
    case CONVOLO_ARRAY_W:
        return (cvl_view){{cvl_out_channels(p), p->group_in, a[0].taps, a[1].taps, a[2].taps},
                          {p->w_out_stride, p->w_in_stride, a[0].w_stride, a[1].w_stride, a[2].w_stride}};
    default:
        return (cvl_view){{p->batch, cvl_out_channels(p), a[0].out, a[1].out, a[2].out},
                          {p->y_batch_stride, p->y_channel_stride, a[0].y_stride, a[1].y_stride, a[2].y_stride}};
    }
}

void cvl_problem_set_view(cvl_problem *p, convolo_array array, const cvl_view *view) {
    cvl_axis *a = p->axis;
    int64_t *const strides[3][CVL_VIEW_DIMS] = {
        [CONVOLO_ARRAY_X] = {&p->x_batch_stride, &p->x_channel_stride, &a[0].x_stride, &a[1].x_stride, &a[2].x_stride},
        [CONVOLO_ARRAY_W] = {&p->w_out_stride, &p->w_in_stride, &a[0].w_stride, &a[1].w_stride, &a[2].w_stride},
        [CONVOLO_ARRAY_Y] = {&p->y_batch_stride, &p->y_channel_stride, &a[0].y_stride, &a[1].y_stride, &a[2].y_stride}};
    for (int i = 0; i < CVL_VIEW_DIMS; i++)
        *strides[array][i] = view->n[i] == 1 ? i == CVL_VIEW_DIMS - 1 : view->stride[i];
}
