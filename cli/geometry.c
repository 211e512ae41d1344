/* The flags that describe a convolution, apart from its arrays: chiefly its geometry. */
#include "cli/geometry.h"

#include "formats/workload_row.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

const char *const cli_type_names[] = {"f32", "f64", "c64", "c128", NULL};
const char *const cli_operation_names[] = {"forward", "transposed", "input_gradient", "weight_gradient", NULL};
static const char *const mode_names[] = {"zeros", "reflect", "replicate", "circular", "symmetric", NULL};
static const char *const padding_names[] = {"valid", "same", "same_lower", "causal", "full", NULL};
const char *const cli_storage_names[] = {"native", "u8",  "i8",   "u16", "i16", "u32", "i32",
                                         "i64",    "f16", "bf16", "f32", "f64", NULL};
static const char *const nan_names[] = {"propagate", "interpolate", NULL};

typedef char axis_text[48];

/* Returns the number of items, or 0 if there are too many or one is too long. */
static int split_axes(const char *text, axis_text items[CONVOLO_MAX_FORWARD_RANK]) {
    for (int count = 0; count < CONVOLO_MAX_FORWARD_RANK; text++) {
        text += strspn(text, " ");
        size_t length = strcspn(text, ",x");
        if (length >= sizeof(axis_text))
            return 0;
        snprintf(items[count++], sizeof(axis_text), "%.*s", (int)length, text);
        text += length;
        if (!*text)
            return count;
    }
    return 0;
}

bool cli_per_axis(const cli_flag *flag, const char *text) {
    cli_axes *axes = flag->target;
    axis_text items[CONVOLO_MAX_FORWARD_RANK];
    axes->count = split_axes(text, items);
    bool good = axes->count > 0;
    for (int i = 0; good && i < axes->count; i++) {
        if (flag->choices)
            axes->value[i] = cli_find_choice(flag->choices, items[i]);
        good = (flag->choices || cli_read_integer(items[i], &axes->value[i])) && axes->value[i] >= 0;
    }
    return good || cli_refuse(flag, text,
                              flag->choices ? "one, or one for each axis, of"
                                            : "a whole number, or one for each axis, as in 2,1");
}

static bool read_axis_padding(char *text, cli_padding *padding, int axis) {
    int named = cli_find_choice(padding_names, text);
    padding->kind[axis] = named < 0 ? CONVOLO_PAD_EXPLICIT : (convolo_padding)named;
    padding->before[axis] = padding->after[axis] = 0;
    if (named >= 0)
        return true;
    char *colon = strchr(text, ':');
    if (colon)
        *colon = '\0';
    return cli_read_integer(text, &padding->before[axis]) &&
           cli_read_integer(colon ? colon + 1 : text, &padding->after[axis]) && padding->before[axis] >= 0 &&
           padding->after[axis] >= 0;
}

static bool parse_padding(const cli_flag *flag, const char *text) {
    cli_padding *padding = flag->target;
    axis_text items[CONVOLO_MAX_FORWARD_RANK];
    padding->count = split_axes(text, items);
    bool good = padding->count > 0;
    for (int i = 0; good && i < padding->count; i++)
        good = read_axis_padding(items[i], padding, i);
    return good || cli_refuse(flag, text, "one, or one for each axis, of N, BEFORE:AFTER (each 0 or more) or a name");
}

static bool parse_fill(const cli_flag *flag, const char *text) {
    *(double *)flag->target = NAN;
    return strcasecmp(text, "nan") == 0 || cli_read_real(text, flag->target) ||
           cli_refuse(flag, text, "a number, or nan");
}

static bool parse_activation(const cli_flag *flag, const char *text) {
    cli_geometry *g = flag->target;
    return workload_read_activation(text, &g->activation, &g->slope) ||
           cli_fail("--%s is '%s': %s", flag->name, text, format_error());
}

const cli_flag *cli_geometry_flags(cli_geometry *g) {
    *g = (cli_geometry){
        .padding = {.count = 1},
        .mode = {.count = 1},
        .stride = {1, {1}},
        .dilation = {1, {1}},
        .upsampling = {1, {1}},
        .output_padding = {.count = 1},
        .groups = 1,
        .flags = {
            {"operation", "NAME", "what to compute", cli_choice, &g->operation, cli_operation_names},
            {"padding", "PADDING", "N, BEFORE:AFTER or a name", parse_padding, &g->padding, padding_names},
            {"mode", "MODE", "what lies outside", cli_per_axis, &g->mode, mode_names},
            {"fill", "X", "the value outside, in the mode zeros", parse_fill, &g->fill},
            {"stride", "N", "input samples between outputs", cli_per_axis, &g->stride},
            {"dilation", "N", "input samples between taps", cli_per_axis, &g->dilation},
            {"upsample", "N", "put N - 1 zeros between the input's samples", cli_per_axis, &g->upsampling},
            {"groups", "N", "independent groups of channels", cli_count, &g->groups},
            {"output-padding", "N", "extra samples at the end of a transposed result", cli_per_axis,
             &g->output_padding},
            {"flip", NULL, "reverse the kernel: convolve instead of correlating", cli_switch, &g->flip},
            {"conjugate", NULL, "conjugate a complex kernel", cli_switch, &g->conjugate},
            {"separable", NULL, "the kernel is one line of taps, which runs along each axis", cli_switch,
             &g->separable},
            {"nan", "TREATMENT", "what a NaN in a window does", cli_choice, &g->skips_nan, nan_names},
            {"exact", NULL, "sum whole numbers exactly", cli_switch, &g->exact},
            {"activation", "NAME", "relu, leaky_relu[:SLOPE], gelu, silu, hardswish, sigmoid or tanh", parse_activation,
             g},
            {"out-type", "TYPE", "store an array's result as this, rounded and saturated", cli_choice, &g->out_storage,
             cli_storage_names},
        }};
    return g->flags;
}

bool cli_pads_depend_on_length(const cli_geometry *g, int axis) {
    convolo_padding kind = cli_padding_along(g, axis);
    return (kind == CONVOLO_PAD_SAME || kind == CONVOLO_PAD_SAME_LOWER) && cli_along(&g->stride, axis) > 1;
}

void cli_find_pads(const cli_geometry *g, int axis, int64_t length, int64_t taps, int64_t *before, int64_t *after) {
    int given = g->padding.count == 1 ? 0 : axis;
    int64_t reach = (taps - 1) * cli_along(&g->dilation, axis);
    int64_t positions = length * cli_along(&g->upsampling, axis);
    int64_t spare = cli_pads_depend_on_length(g, axis) ? (positions - 1) % cli_along(&g->stride, axis) : 0;
    int64_t same = reach > spare ? reach - spare : 0;
    const int64_t pads[][2] = {
        [CONVOLO_PAD_VALID] = {0, 0},
        [CONVOLO_PAD_SAME] = {same / 2, same - same / 2},
        [CONVOLO_PAD_SAME_LOWER] = {same - same / 2, same / 2},
        [CONVOLO_PAD_CAUSAL] = {reach, 0},
        [CONVOLO_PAD_FULL] = {reach, reach},
        [CONVOLO_PAD_EXPLICIT] = {g->padding.before[given], g->padding.after[given]},
    };
    *before = pads[g->padding.kind[given]][0];
    *after = pads[g->padding.kind[given]][1];
}

static bool fits_rank(const char *name, int count, int rank) {
    return count == 1 || count == rank ||
           cli_fail("--%s has %d values, but the convolution is %d-D", name, count, rank);
}

bool cli_geometry_apply(const cli_geometry *g, convolo_problem *problem, int64_t in_channels, int64_t out_channels) {
    int rank = convolo_problem_rank(problem);
    if (!fits_rank("padding", g->padding.count, rank) || !fits_rank("mode", g->mode.count, rank) ||
        !fits_rank("stride", g->stride.count, rank) || !fits_rank("dilation", g->dilation.count, rank) ||
        !fits_rank("upsample", g->upsampling.count, rank) ||
        !fits_rank("output-padding", g->output_padding.count, rank))
        return false;
    convolo_mode modes[CONVOLO_MAX_FORWARD_RANK];
    for (int i = 0; i < CONVOLO_MAX_FORWARD_RANK; i++)
        modes[i] = (convolo_mode)g->mode.value[i];
    unsigned flags = convolo_problem_flags(problem) | (g->flip ? CONVOLO_FLIP : 0) |
                     (g->conjugate ? CONVOLO_CONJUGATE : 0) | (g->skips_nan ? CONVOLO_SKIP_NAN : 0) |
                     (g->exact ? CONVOLO_EXACT : 0);
    convolo_array result = g->operation == CONVOLO_INPUT_GRADIENT ? CONVOLO_ARRAY_X : CONVOLO_ARRAY_Y;
    return cli_check(convolo_problem_set_operation(problem, g->operation)) &&
           cli_check(convolo_problem_set_channels(problem, in_channels, out_channels, g->groups)) &&
           cli_check(convolo_problem_set_flags(problem, flags)) &&
           cli_check(convolo_problem_set_pads(problem, g->padding.count, g->padding.before, g->padding.after)) &&
           cli_check(convolo_problem_set_padding(problem, g->padding.count, g->padding.kind)) &&
           cli_check(convolo_problem_set_mode(problem, g->mode.count, modes)) &&
           cli_check(convolo_problem_set_stride(problem, g->stride.count, g->stride.value)) &&
           cli_check(convolo_problem_set_dilation(problem, g->dilation.count, g->dilation.value)) &&
           cli_check(convolo_problem_set_upsampling(problem, g->upsampling.count, g->upsampling.value)) &&
           cli_check(convolo_problem_set_fill(problem, g->fill, 0)) &&
           cli_check(convolo_problem_set_activation(problem, g->activation, g->slope)) &&
           cli_check(convolo_problem_set_storage(problem, result, g->out_storage)) &&
           cli_check(convolo_problem_set_output_padding(problem, g->output_padding.count, g->output_padding.value));
}
