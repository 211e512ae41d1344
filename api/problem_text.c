/* A problem's settings as one line, for people to read. */
#include "core/description.h"
#include "core/status.h"
#include "tune/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

typedef struct line {
    char *text;
    size_t capacity, length; /* the length goes on counting when the text is full */
} line;

static __attribute__((format(printf, 2, 3))) void add(line *l, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    bool has_room = l->length < l->capacity;
    l->length += (size_t)vsnprintf(has_room ? l->text + l->length : NULL, has_room ? l->capacity - l->length : 0,
                                   format, arguments);
    va_end(arguments);
}

typedef enum setting { PADDING, MODE, STRIDE, DILATION, OUTPUT_PADDING, UPSAMPLING, FACTOR, SETTINGS } setting;

static bool is_shown(const convolo_problem *p, setting which) {
    bool upsamples = false;
    for (int d = 0; d < p->rank; d++)
        upsamples |= p->axis[d].stuffing != 0;
    return which == OUTPUT_PADDING ? p->operation == CONVOLO_TRANSPOSED
           : which == UPSAMPLING   ? upsamples
                                   : which != FACTOR || p->separable;
}

static void add_axis_value(line *l, setting which, const cvl_stated_axis *a) {
    static const char *const paddings[] = {"valid", "same", "same_lower", "causal", "full"};
    const int64_t numbers[] = {[STRIDE] = a->stride,
                               [DILATION] = a->dilation,
                               [OUTPUT_PADDING] = a->output_padding,
                               [UPSAMPLING] = a->stuffing + 1};
    if (which == PADDING && a->padding == CONVOLO_PAD_EXPLICIT)
        add(l, "%" PRId64 ":%" PRId64, a->before, a->after);
    else if (which == PADDING || which == MODE)
        add(l, "%s", which == PADDING ? paddings[a->padding] : cvl_mode_words[a->mode]);
    else if (which == FACTOR && a->factor)
        add(l, "%s:%" PRId64, cvl_factor_words[a->factor], a->taps);
    else if (which == FACTOR)
        add(l, "%s", cvl_factor_words[a->factor]);
    else
        add(l, "%" PRId64, numbers[which]);
}

static void add_scalar(line *l, const char *name, const double value[2]) {
    add(l, " %s=%g", name, value[0]);
    if (value[1] != 0)
        add(l, "%+gj", value[1]);
}

static void add_flags_and_storage(line *l, const convolo_problem *p) {
    static const char *const flags[] = {"flip",  "conjugate", "scaled",   "residual", "nan=interpolate",
                                        "exact", "truncate",  "in_order", "tf32"};
    static const char *const arrays[] = {"x", "w", "y", "residual"};
    _Static_assert((1 << CVL_COUNT(flags)) - 1 == CVL_KNOWN_FLAGS, "every flag has a name");
    for (int bit = 0; bit < CVL_COUNT(flags); bit++)
        if (p->flags >> bit & 1)
            add(l, " %s", flags[bit]);
    for (int array = 0; array < CVL_COUNT(arrays); array++)
        if (cvl_format(p->type, p->storage[array]) != cvl_format(p->type, CONVOLO_STORAGE_NATIVE))
            add(l, " %s_storage=%s", arrays[array], cvl_storage_words[p->storage[array]]);
}

static void add_epilogue(line *l, const cvl_epilogue *e) {
    if (cvl_scales_sum(e))
        add_scalar(l, "alpha", e->alpha);
    if (cvl_reads_output(e))
        add_scalar(l, "beta", e->beta);
    if (e->activation)
        add(l, " activation=%s", cvl_activation_words[e->activation]);
    if (e->activation == CONVOLO_ACTIVATION_LEAKY_RELU)
        add(l, ":%g", e->slope);
    if (cvl_clamps(e))
        add(l, " clamp=%g:%g", e->low, e->high);
}

convolo_status convolo_problem_describe(const convolo_problem *problem, char *text, size_t capacity) {
    static const char *const names[SETTINGS] = {"padding",        "mode", "stride",   "dilation",
                                                "output_padding", "up",   "separable"};
    CVL_REQUIRE(problem);
    CVL_REQUIRE(text);
    CVL_TRY(cvl_description_check(problem));
    line l = {text, capacity, 0};
    for (setting which = 0; which < SETTINGS; which++) {
        if (!is_shown(problem, which))
            continue;
        add(&l, "%s%s=", which ? " " : "", names[which]);
        for (int d = 0; d < problem->rank; d++) {
            add(&l, "%s", d ? "," : "");
            add_axis_value(&l, which, &problem->axis[d]);
        }
    }
    add(&l, " groups=%" PRId64, problem->groups);
    if (problem->fill[0] != 0 || problem->fill[1] != 0)
        add_scalar(&l, "fill", problem->fill);
    add_flags_and_storage(&l, problem);
    add_epilogue(&l, &problem->epilogue);
    return l.length < capacity ? CONVOLO_OK
                               : cvl_invalid("capacity is %zu, but the text needs %zu bytes", capacity, l.length + 1);
}
