/* A problem's settings as one line, for people to read. */
#include "core/description.h"
#include "core/status.h"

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

typedef enum setting { PADDING, MODE, STRIDE, DILATION, OUTPUT_PADDING, SETTINGS } setting;

static void add_axis_value(line *l, setting which, const cvl_stated_axis *a) {
    static const char *const paddings[] = {"valid", "same", "same_lower", "causal", "full"};
    static const char *const modes[] = {"zeros", "reflect", "replicate", "circular", "symmetric"};
    if (which == PADDING && a->padding == CONVOLO_PAD_EXPLICIT)
        add(l, "%" PRId64 ":%" PRId64, a->before, a->after);
    else if (which == PADDING || which == MODE)
        add(l, "%s", which == PADDING ? paddings[a->padding] : modes[a->mode]);
    else
        add(l, "%" PRId64, which == STRIDE ? a->stride : which == DILATION ? a->dilation : a->output_padding);
}

static void add_scalar(line *l, const char *name, const double value[2]) {
    add(l, " %s=%g", name, value[0]);
    if (value[1] != 0)
        add(l, "%+gj", value[1]);
}

convolo_status convolo_problem_describe(const convolo_problem *problem, char *text, size_t capacity) {
    static const char *const names[SETTINGS] = {"padding", "mode", "stride", "dilation", "output_padding"};
    CVL_REQUIRE(problem);
    CVL_REQUIRE(text);
    CVL_TRY(cvl_description_check(problem));
    line l = {text, capacity, 0};
    for (int which = 0; which < (problem->operation == CONVOLO_TRANSPOSED ? SETTINGS : OUTPUT_PADDING); which++) {
        add(&l, "%s%s=", which ? " " : "", names[which]);
        for (int d = 0; d < problem->rank; d++) {
            add(&l, "%s", d ? "," : "");
            add_axis_value(&l, (setting)which, &problem->axis[d]);
        }
    }
    add(&l, " groups=%" PRId64 "%s%s", problem->groups, problem->flags & CONVOLO_FLIP ? " flip" : "",
        problem->flags & CONVOLO_CONJUGATE ? " conjugate" : "");
    const cvl_epilogue *e = &problem->epilogue;
    if (cvl_scales_sum(e))
        add_scalar(&l, "alpha", e->alpha);
    if (cvl_reads_output(e))
        add_scalar(&l, "beta", e->beta);
    if (cvl_clamps(e))
        add(&l, " clamp=%g:%g", e->low, e->high);
    return l.length < capacity ? CONVOLO_OK
                               : cvl_invalid("capacity is %zu, but the text needs %zu bytes", capacity, l.length + 1);
}
