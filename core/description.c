/* Checks a problem as the caller states it, and resolves it. */
#include "core/description.h"

#include "core/status.h"
#include "core/view.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char *const array_names[] = {"x", "w", "y"};

/* An axis with its padding worked out. `out` is y's length. */
typedef struct padded_axis {
    int64_t before, out;
} padded_axis;

static convolo_status check_range(const char *name, int axis, int64_t value, int64_t least, int64_t most) {
    if (value >= least && value <= most)
        return CONVOLO_OK;
    cvl_set_error("is %" PRId64 ", but must be at %s %" PRId64, value, value < least ? "least" : "most",
                  value < least ? least : most);
    return axis < 0 ? cvl_invalid("%s %s", name, convolo_last_error())
                    : cvl_invalid("%s on axis %d %s", name, axis, convolo_last_error());
}

static convolo_status check_axis(const convolo_problem *s, int i) {
    const cvl_stated_axis *a = &s->axis[i];
    CVL_TRY(check_range("size", i, a->n, 1, CVL_MAX_LENGTH));
    CVL_TRY(check_range("taps", i, a->taps, 1, CVL_MAX_LENGTH));
    CVL_TRY(check_range("stride", i, a->stride, 1, CVL_MAX_LENGTH));
    CVL_TRY(check_range("dilation", i, a->dilation, 1, CVL_MAX_LENGTH / cvl_max(a->taps - 1, 1)));
    CVL_TRY(check_range("mode", i, a->mode, CONVOLO_MODE_ZEROS, CONVOLO_MODE_SYMMETRIC));
    CVL_TRY(check_range("padding", i, a->padding, CONVOLO_PAD_VALID, CONVOLO_PAD_EXPLICIT));
    CVL_TRY(check_range("padding before", i, a->before, 0, CVL_MAX_LENGTH));
    CVL_TRY(check_range("padding after", i, a->after, 0, CVL_MAX_LENGTH));
    if (s->operation == CONVOLO_TRANSPOSED)
        CVL_TRY(check_range("stride", i, a->stride, 1, CVL_MAX_LENGTH / a->n));
    else if (a->output_padding != 0)
        return cvl_invalid("output_padding on axis %d is %" PRId64 ", but only a transposed convolution has one", i,
                           a->output_padding);
    return check_range("output_padding", i, a->output_padding, 0, cvl_max(a->stride, a->dilation) - 1);
}

static convolo_status pad_axis(const convolo_problem *s, int i, padded_axis *padded) {
    CVL_TRY(check_axis(s, i));
    const cvl_stated_axis *a = &s->axis[i];
    bool transposed = s->operation == CONVOLO_TRANSPOSED;
    bool same = a->padding == CONVOLO_PAD_SAME || a->padding == CONVOLO_PAD_SAME_LOWER;
    int64_t extent = a->dilation * (a->taps - 1), before = 0, after = 0;
    if (same) {
        int64_t n = transposed ? a->n * a->stride : a->n;
        int64_t total = cvl_max(0, (cvl_ceil_div(n, a->stride) - 1) * a->stride + extent + 1 - n);
        before = (total + (a->padding == CONVOLO_PAD_SAME_LOWER)) / 2;
        after = total - before;
    } else if (a->padding == CONVOLO_PAD_EXPLICIT) {
        before = a->before;
        after = a->after;
    } else if (a->padding != CONVOLO_PAD_VALID) {
        before = extent;
        after = a->padding == CONVOLO_PAD_FULL ? extent : 0;
    }
    padded->before = before;
    if (!transposed) {
        int64_t length = a->n + before + after;
        CVL_TRY(check_range("the padded size", i, length, 1, CVL_MAX_LENGTH));
        if (extent >= length)
            return cvl_invalid("the kernel does not fit on axis %d: it spans %" PRId64
                               " samples, and the padded input has %" PRId64,
                               i, extent + 1, length);
        padded->out = (length - extent - 1) / a->stride + 1;
        return CONVOLO_OK;
    }
    if (same && a->output_padding != 0)
        return cvl_invalid("output_padding on axis %d is %" PRId64 ", but same padding fixes the output's size", i,
                           a->output_padding);
    padded->out = same ? a->n * a->stride : (a->n - 1) * a->stride - before - after + extent + 1 + a->output_padding;
    return check_range("the output's size, less its padding,", i, padded->out, 1, CVL_MAX_LENGTH);
}

static convolo_status check_epilogue(const convolo_problem *s) {
    const cvl_epilogue *e = &s->epilogue;
    for (int part = 0; part < 2; part++)
        if (!isfinite(e->alpha[part]) || !isfinite(e->beta[part]))
            return cvl_invalid("alpha is %g%+gi and beta is %g%+gi, but both must be finite", e->alpha[0], e->alpha[1],
                               e->beta[0], e->beta[1]);
    if (!cvl_is_complex(s->type) && (e->alpha[1] != 0 || e->beta[1] != 0))
        return cvl_invalid("alpha is %g%+gi and beta is %g%+gi, but the type is real", e->alpha[0], e->alpha[1],
                           e->beta[0], e->beta[1]);
    if (!(e->low <= e->high))
        return cvl_invalid("the clamp is from %g to %g, which holds no value", e->low, e->high);
    if (cvl_clamps(e) && (cvl_is_complex(s->type) || s->operation > CONVOLO_TRANSPOSED))
        return cvl_invalid("the clamp is from %g to %g, but %s cannot be clamped", e->low, e->high,
                           cvl_is_complex(s->type) ? "complex values" : "a gradient");
    return CONVOLO_OK;
}

static convolo_status check_scalars(const convolo_problem *s) {
    CVL_TRY(check_range("type", -1, s->type, CONVOLO_F32, CONVOLO_C128));
    CVL_TRY(check_range("operation", -1, s->operation, CONVOLO_FORWARD, CONVOLO_WEIGHT_GRADIENT));
    CVL_TRY(check_range("rank", -1, s->rank, 1, CONVOLO_MAX_RANK));
    CVL_TRY(check_range("flags", -1, s->flags, 0, CONVOLO_FLIP | CONVOLO_CONJUGATE));
    CVL_TRY(check_range("layout", -1, s->layout, CONVOLO_CHANNELS_FIRST, CONVOLO_CHANNELS_LAST));
    CVL_TRY(check_range("batch", -1, s->batch, 0, CVL_MAX_LENGTH));
    CVL_TRY(check_range("in_channels", -1, s->in_channels, 1, CVL_MAX_LENGTH));
    CVL_TRY(check_range("out_channels", -1, s->out_channels, 1, CVL_MAX_LENGTH));
    CVL_TRY(check_range("groups", -1, s->groups, 1, CVL_MAX_LENGTH));
    if (s->in_channels % s->groups != 0 || s->out_channels % s->groups != 0)
        return cvl_invalid("groups is %" PRId64 ", which does not divide both in_channels (%" PRId64
                           ") and out_channels (%" PRId64 ")",
                           s->groups, s->in_channels, s->out_channels);
    return check_epilogue(s);
}

static cvl_view lengths_of(const convolo_problem *s, const padded_axis *padded, convolo_array array) {
    cvl_view view = {{s->batch, array == CONVOLO_ARRAY_X ? s->in_channels : s->out_channels, 1, 1, 1}, {0}};
    if (array == CONVOLO_ARRAY_W) {
        bool transposed = s->operation == CONVOLO_TRANSPOSED;
        view.n[0] = transposed ? s->in_channels : s->out_channels;
        view.n[1] = (transposed ? s->out_channels : s->in_channels) / s->groups;
    }
    for (int i = 0; i < s->rank; i++)
        view.n[2 + i] = (const int64_t[]){s->axis[i].n, s->axis[i].taps, padded[i].out}[array];
    return view;
}

static convolo_status view_of(const convolo_problem *s, const padded_axis *padded, convolo_array array,
                              cvl_view *view) {
    *view = lengths_of(s, padded, array);
    double elements = 1, span = 0;
    for (int i = 0; i < CVL_VIEW_DIMS; i++)
        elements *= (double)cvl_max(view->n[i], 1);
    if (elements > (double)CVL_MAX_ELEMENTS)
        return cvl_invalid("%s has %.3g elements, but the limit is 2^48", array_names[array], elements);

    if (array == CONVOLO_ARRAY_W ? s->has_weight_strides : s->has_iodims) {
        for (int i = 0; i < s->rank + 2; i++) {
            view->stride[i] = view->n[i] > 1 ? s->strides[array][i] : 0;
            span += fabs((double)view->stride[i]) * (double)(view->n[i] - 1);
        }
        if (span > (double)CVL_MAX_ELEMENTS)
            return cvl_invalid("the strides of %s span %.3g elements, but the limit is 2^48", array_names[array], span);
    } else if (array != CONVOLO_ARRAY_W && s->layout == CONVOLO_CHANNELS_LAST) {
        const int64_t *n = view->n;
        *view = (cvl_view){{n[0], n[1], n[2], n[3], n[4]},
                           {n[2] * n[3] * n[4] * n[1], 1, n[3] * n[4] * n[1], n[4] * n[1], n[1]}};
    } else {
        *view = cvl_view_dense(view);
    }
    return CONVOLO_OK;
}

static convolo_status work_out(const convolo_problem *s, padded_axis padded[CONVOLO_MAX_RANK], cvl_view views[3]) {
    CVL_TRY(check_scalars(s));
    for (int i = 0; i < s->rank; i++)
        CVL_TRY(pad_axis(s, i, &padded[i]));
    for (int array = 0; array < 3; array++)
        CVL_TRY(view_of(s, padded, (convolo_array)array, &views[array]));
    return CONVOLO_OK;
}

void cvl_description_init(convolo_problem *s, convolo_type type, int rank, const int64_t *size, const int64_t *taps) {
    memset(s, 0, sizeof *s);
    s->type = type;
    s->rank = rank;
    s->batch = s->in_channels = s->out_channels = s->groups = 1;
    s->epilogue = CVL_PLAIN_EPILOGUE;
    for (int i = 0; i < rank; i++)
        s->axis[i] = (cvl_stated_axis){.n = size[i], .taps = taps[i], .stride = 1, .dilation = 1};
}

convolo_status cvl_description_check(const convolo_problem *stated) {
    cvl_view view;
    return cvl_description_view(stated, CONVOLO_ARRAY_X, &view);
}

convolo_status cvl_description_view(const convolo_problem *stated, convolo_array array, cvl_view *view) {
    padded_axis padded[CONVOLO_MAX_RANK];
    cvl_view views[3];
    CVL_TRY(check_range("array", -1, array, CONVOLO_ARRAY_X, CONVOLO_ARRAY_Y));
    CVL_TRY(work_out(stated, padded, views));
    *view = views[array];
    return CONVOLO_OK;
}

static convolo_array written_array(convolo_operation operation) {
    if (operation == CONVOLO_INPUT_GRADIENT)
        return CONVOLO_ARRAY_X;
    return operation == CONVOLO_WEIGHT_GRADIENT ? CONVOLO_ARRAY_W : CONVOLO_ARRAY_Y;
}

convolo_status cvl_resolve(const convolo_problem *s, cvl_problem *p, int64_t *weight_offset) {
    padded_axis padded[CONVOLO_MAX_RANK];
    cvl_view views[3];
    CVL_TRY(work_out(s, padded, views));
    convolo_array written = written_array(s->operation);
    if (cvl_view_overlaps_itself(&views[written]))
        return cvl_invalid("the output overlaps itself: the strides of %s put two elements in one place",
                           array_names[written]);

    bool transposed = s->operation == CONVOLO_TRANSPOSED;
    const cvl_view *x = &views[transposed ? CONVOLO_ARRAY_Y : CONVOLO_ARRAY_X];
    const cvl_view *y = &views[transposed ? CONVOLO_ARRAY_X : CONVOLO_ARRAY_Y];
    cvl_view *w = &views[CONVOLO_ARRAY_W];
    *weight_offset = 0;
    for (int i = 2; i < CVL_VIEW_DIMS && (s->flags & CONVOLO_FLIP); i++) {
        *weight_offset += (w->n[i] - 1) * w->stride[i];
        w->stride[i] = -w->stride[i];
    }

    /* An input gradient conjugates the weights, which a transposed convolution must undo. */
    *p = (cvl_problem){.type = s->type,
                       .operation = transposed ? CONVOLO_INPUT_GRADIENT : s->operation,
                       .conjugate = cvl_is_complex(s->type) && ((s->flags & CONVOLO_CONJUGATE) != 0) != transposed,
                       .batch = s->batch,
                       .groups = s->groups,
                       .group_in = x->n[1] / s->groups,
                       .group_out = y->n[1] / s->groups,
                       .epilogue = s->epilogue};
    for (int i = 0; i < CVL_AXES; i++) {
        cvl_axis *a = &p->axis[i];
        *a = (cvl_axis){.n = x->n[2 + i], .out = y->n[2 + i], .taps = w->n[2 + i], .stride = 1, .dilation = 1};
        if (i < s->rank) {
            a->stride = s->axis[i].stride;
            a->dilation = s->axis[i].dilation;
            a->before = padded[i].before;
            a->mode = s->axis[i].mode;
        }
    }
    cvl_problem_set_view(p, CONVOLO_ARRAY_X, x);
    cvl_problem_set_view(p, CONVOLO_ARRAY_W, w);
    cvl_problem_set_view(p, CONVOLO_ARRAY_Y, y);
    cvl_problem_normalize(p);
    return CONVOLO_OK;
}
