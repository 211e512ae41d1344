/* Checks a problem as the caller states it, and works out its arrays. */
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
    CVL_TRY(check_range("upsampling", i, (int64_t)((uint64_t)a->stuffing + 1), 1, CVL_MAX_LENGTH / a->n));
    CVL_TRY(check_range("factor", i, a->factor, CONVOLO_FACTOR_NONE, s->separable ? CONVOLO_FACTOR_BOX : 0));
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
    /* Same and causal padding keep the rate, so they count the zeros after the last sample too. */
    int64_t stuffed = a->n * (a->stuffing + 1) - (same || a->padding == CONVOLO_PAD_CAUSAL ? 0 : a->stuffing);
    if (same) {
        int64_t n = transposed ? a->n * a->stride : stuffed;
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
        int64_t length = stuffed + before + after;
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
    CVL_TRY(check_range("activation", -1, e->activation, CONVOLO_ACTIVATION_NONE, CONVOLO_ACTIVATION_TANH));
    if (!isfinite(e->slope) || (e->slope != 0 && e->activation != CONVOLO_ACTIVATION_LEAKY_RELU))
        return cvl_invalid("slope is %g, but it must be finite, and only a leaky ReLU has one", e->slope);
    return CONVOLO_OK;
}

/* The settings that only some operations or types allow. */
static convolo_status check_combinations(const convolo_problem *s) {
    static const char *const operations[] = {"", "a transposed convolution", "an input gradient", "a weight gradient"};
    bool upsamples = false;
    int factors = 0;
    for (int i = 0; i < s->rank; i++) {
        upsamples |= s->axis[i].stuffing != 0;
        if (s->separable && s->axis[i].factor == CONVOLO_FACTOR_NONE && s->axis[i].taps != 1)
            return cvl_invalid("axis %d has %" PRId64 " taps, but no factor", i, s->axis[i].taps);
        factors += s->axis[i].factor != CONVOLO_FACTOR_NONE;
    }
    convolo_storage native = cvl_format(s->type, CONVOLO_STORAGE_NATIVE);
    bool converts = cvl_format(s->type, s->storage[CONVOLO_ARRAY_X]) != native ||
                    cvl_format(s->type, s->storage[CONVOLO_ARRAY_Y]) != native;
    const struct {
        const char *name;
        convolo_operation last; /* operations up to this one allow it */
        bool is_set, needs_reals;
    } settings[] = {{"a rank above 3", CONVOLO_FORWARD, s->rank > CONVOLO_MAX_RANK},
                    {"upsampling", CONVOLO_FORWARD, upsamples},
                    {"a separable kernel", CONVOLO_FORWARD, s->separable},
                    {"a fill value", CONVOLO_FORWARD, s->fill[0] != 0 || s->fill[1] != 0},
                    {"skipping NaN", CONVOLO_FORWARD, s->flags & CONVOLO_SKIP_NAN, true},
                    {"an exact sum", CONVOLO_FORWARD, s->flags & CONVOLO_EXACT, true},
                    {"a sum in order", CONVOLO_FORWARD, s->flags & CONVOLO_IN_ORDER, false},
                    {"an activation", CONVOLO_TRANSPOSED, s->epilogue.activation, true},
                    {"a scale", CONVOLO_TRANSPOSED, s->flags & CONVOLO_SCALED},
                    {"a residual", CONVOLO_TRANSPOSED, s->flags & CONVOLO_ADD_RESIDUAL},
                    {"a storage type", CONVOLO_INPUT_GRADIENT, converts}};
    for (int i = 0; i < CVL_COUNT(settings); i++) {
        if (settings[i].is_set && s->operation > settings[i].last)
            return cvl_invalid("%s cannot be combined with %s", settings[i].name, operations[s->operation]);
        if (settings[i].is_set && settings[i].needs_reals && cvl_is_complex(s->type))
            return cvl_invalid("%s cannot be combined with a complex type", settings[i].name);
    }
    if (s->fill[1] != 0 && !cvl_is_complex(s->type))
        return cvl_invalid("fill is %g%+gi, but the type is real", s->fill[0], s->fill[1]);
    if ((s->flags & CONVOLO_EXACT) && s->type != CONVOLO_F64)
        return cvl_invalid("an exact sum needs the type f64");
    if ((s->flags & CONVOLO_IN_ORDER) && (!cvl_is_double(s->type) || s->in_channels != s->groups))
        return cvl_invalid("a sum in order needs the type f64 or c128, and one input channel in each group");
    if ((s->flags & CONVOLO_IN_ORDER) && (upsamples || (s->flags & (CONVOLO_SKIP_NAN | CONVOLO_EXACT))))
        return cvl_invalid("a sum in order cannot be combined with upsampling, skipping NaN or an exact sum");
    if ((s->flags & CONVOLO_SKIP_NAN) && (upsamples || (s->flags & CONVOLO_EXACT)))
        return cvl_invalid("skipping NaN cannot be combined with %s", upsamples ? "upsampling" : "an exact sum");
    if (s->separable && factors == 0)
        return cvl_invalid("the kernel is separable, but no axis has a factor");
    return CONVOLO_OK;
}

static convolo_status check_scalars(const convolo_problem *s) {
    CVL_TRY(check_range("type", -1, s->type, CONVOLO_F32, CONVOLO_C128));
    CVL_TRY(check_range("operation", -1, s->operation, CONVOLO_FORWARD, CONVOLO_WEIGHT_GRADIENT));
    CVL_TRY(check_range("rank", -1, s->rank, 1, CONVOLO_MAX_FORWARD_RANK));
    CVL_TRY(check_range("flags", -1, s->flags, 0, CVL_KNOWN_FLAGS));
    for (int array = 0; array < CVL_COUNT(s->storage); array++)
        CVL_TRY(check_range("storage", -1, s->storage[array], 0, array == CONVOLO_ARRAY_W ? 0 : CONVOLO_STORAGE_F64));
    CVL_TRY(check_range("layout", -1, s->layout, CONVOLO_CHANNELS_FIRST, CONVOLO_CHANNELS_LAST));
    CVL_TRY(check_range("batch", -1, s->batch, 0, CVL_MAX_LENGTH));
    CVL_TRY(check_range("in_channels", -1, s->in_channels, 1, CVL_MAX_LENGTH));
    CVL_TRY(check_range("out_channels", -1, s->out_channels, 1, CVL_MAX_LENGTH));
    CVL_TRY(check_range("groups", -1, s->groups, 1, CVL_MAX_LENGTH));
    if (s->in_channels % s->groups != 0 || s->out_channels % s->groups != 0)
        return cvl_invalid("groups is %" PRId64 ", which does not divide both in_channels (%" PRId64
                           ") and out_channels (%" PRId64 ")",
                           s->groups, s->in_channels, s->out_channels);
    CVL_TRY(check_epilogue(s));
    return check_combinations(s);
}

static cvl_view lengths_of(const convolo_problem *s, const padded_axis *padded, convolo_array array) {
    cvl_view view = {{s->batch, array == CONVOLO_ARRAY_X ? s->in_channels : s->out_channels, 1, 1, 1},
                     .extra_dims = (int)cvl_max(s->rank - CVL_AXES, 0)};
    if (array == CONVOLO_ARRAY_W) {
        bool transposed = s->operation == CONVOLO_TRANSPOSED;
        view.n[0] = transposed ? s->in_channels : s->out_channels;
        view.n[1] = (transposed ? s->out_channels : s->in_channels) / s->groups;
    }
    for (int i = 0; i < s->rank; i++)
        view.n[2 + i] = (const int64_t[]){s->axis[i].n, s->axis[i].taps, padded[i].out}[array];
    if (array == CONVOLO_ARRAY_W && s->separable) {
        int64_t count = 0;
        for (int i = 0; i < s->rank; i++) {
            count += cvl_factor_length(s->axis[i].factor, s->axis[i].taps);
            view.n[2 + i] = i == s->rank - 1 ? count : 1;
        }
    }
    return view;
}

static convolo_status view_of(const convolo_problem *s, const padded_axis *padded, convolo_array array,
                              cvl_view *view) {
    *view = lengths_of(s, padded, array);
    double elements = 1, span = 0;
    for (int i = 0; i < cvl_view_dims(view); i++)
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
        view->stride[1] = 1;
        view->stride[0] = view->n[1];
        for (int i = cvl_view_dims(view) - 1; i >= 2; i--) {
            view->stride[i] = view->stride[0];
            view->stride[0] *= view->n[i];
        }
    } else {
        *view = cvl_view_dense(view);
    }
    return CONVOLO_OK;
}

convolo_status cvl_description_views(const convolo_problem *s, cvl_view views[3]) {
    padded_axis padded[CONVOLO_MAX_FORWARD_RANK];
    CVL_TRY(check_scalars(s));
    double taps = 1;
    for (int i = 0; i < s->rank; i++) {
        CVL_TRY(pad_axis(s, i, &padded[i]));
        taps *= (double)s->axis[i].taps;
    }
    for (int array = 0; array < 3; array++)
        CVL_TRY(view_of(s, padded, (convolo_array)array, &views[array]));
    double weights = taps * (double)views[CONVOLO_ARRAY_W].n[0] * (double)views[CONVOLO_ARRAY_W].n[1];
    if (weights > (double)CVL_MAX_ELEMENTS)
        return cvl_invalid("the product of the factors has %.3g elements, but the limit is 2^48", weights);
    return CONVOLO_OK;
}

void cvl_description_init(convolo_problem *s, convolo_type type, int rank, const int64_t *size, const int64_t *taps) {
    memset(s, 0, sizeof *s);
    s->type = type;
    s->rank = rank;
    s->batch = s->in_channels = s->out_channels = s->groups = 1;
    s->epilogue = CVL_IDENTITY_EPILOGUE;
    for (int i = 0; i < rank; i++)
        s->axis[i] = (cvl_stated_axis){.n = size[i], .taps = taps[i], .stride = 1, .dilation = 1};
}

convolo_status cvl_description_check(const convolo_problem *stated) {
    cvl_view view;
    return cvl_description_view(stated, CONVOLO_ARRAY_X, &view);
}

convolo_status cvl_description_view(const convolo_problem *stated, convolo_array array, cvl_view *view) {
    cvl_view views[3];
    CVL_TRY(check_range("array", -1, array, CONVOLO_ARRAY_X, CONVOLO_ARRAY_RESIDUAL));
    CVL_TRY(cvl_description_views(stated, views));
    *view = views[array == CONVOLO_ARRAY_RESIDUAL ? CONVOLO_ARRAY_Y : array];
    return CONVOLO_OK;
}

int64_t cvl_description_before(const convolo_problem *stated, int axis) {
    padded_axis padded = {0};
    (void)pad_axis(stated, axis, &padded);
    return padded.before;
}
