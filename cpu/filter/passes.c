/* Polyphase splitting of axes, lists of passes, and weight packing for the direct filters. */
#include "cpu/filter/passes.h"

#include "kernels/filter/fir.h"
#include "kernels/filter/slide.h"

enum {
    /* Round-off grows with a sum's length; each split costs a trip of the register tile through memory. */
    TAPS_PER_SUM = 256,
    /* Fewer outputs in a class would leave most of a register tile idle. */
    MIN_CLASS_OUTPUTS = 3
};

cvl_split cvl_split_axis(const cvl_axis *axis, int64_t tile, int height) {
    int64_t divisor = cvl_gcd(axis->stride, axis->dilation);
    cvl_split split = {
        .output_step = cvl_max(axis->dilation / divisor, 1), .phases = axis->stride / divisor, .height = height};
    if (split.phases >= axis->taps || (split.output_step > 1 && axis->out < MIN_CLASS_OUTPUTS * split.output_step)) {
        split.output_step = 1;
        split.phases = axis->taps;
    }
    split.phase_taps = cvl_ceil_div(axis->taps, split.phases);
    split.line_step = split.output_step * axis->stride;
    int64_t class_outputs = cvl_ceil_div(axis->out, split.output_step);
    /* Tiles are evened out, and grow by a quarter sooner than leave a sliver. */
    int64_t unit = height ? height : 1, wanted = cvl_round_up(tile, unit);
    int64_t count = cvl_max(1, cvl_ceil_div(class_outputs - wanted / 4 + wanted, wanted) - 1);
    split.tile = cvl_min(class_outputs, cvl_round_up(cvl_ceil_div(class_outputs, count), unit));
    split.tiles = cvl_ceil_div(class_outputs, split.tile) * split.output_step;
    split.span = (height ? cvl_slide_cover(split.tile, height) : split.tile) + split.phase_taps - 1;
    return split;
}

void cvl_line_offsets(const cvl_problem *problem, int axis, const cvl_split *split, const cvl_stretch *stretch,
                      int64_t *offsets) {
    const cvl_row_kernels *rows = cvl_row_kernels_for(problem->type);
    for (int64_t phase = 0; phase < split->phases; phase++, offsets += split->span) {
        rows->offset_lines(problem, axis, stretch->position + phase * problem->axis[axis].dilation, split->line_step,
                           stretch->lines, offsets);
        for (int64_t i = stretch->lines; i < split->span; i++)
            offsets[i] = CVL_ZERO_LINE;
    }
}

static int64_t taps_in_phase(int64_t taps, int64_t phases, int64_t phase) { return cvl_ceil_div(taps - phase, phases); }

int64_t cvl_count_passes(const cvl_problem *problem, const cvl_filter_pass_layout *layout) {
    int64_t taps = problem->axis[layout->running_axis].taps, phases = layout->map[layout->running_axis].phases;
    int64_t shorter = taps / phases, longer_phases = taps % phases;
    int64_t in_run = longer_phases * cvl_ceil_div(shorter + 1, layout->max_taps) +
                     (phases - longer_phases) * cvl_ceil_div(shorter, layout->max_taps);
    return in_run * (cvl_taps(problem) / taps) * (cvl_is_complex(problem->type) ? 2 : 1);
}

bool cvl_suits_stencil(const cvl_problem *problem, const cvl_filter_pass_layout *layout) {
    int64_t side = problem->axis[layout->running_axis].taps;
    return cvl_stencil_has_side(side, cvl_this_machine()->vector_registers) && layout->max_taps >= side &&
           layout->map[layout->running_axis].phases == 1 && cvl_count_passes(problem, layout) == side &&
           problem->axis[1].stride == 1 && problem->axis[2].stride == 1 &&
           cvl_only_activates(cvl_epilogue_parts(&problem->epilogue));
}

bool cvl_suits_short_fir(const cvl_problem *problem, const cvl_filter_pass_layout *layout) {
    return problem->axis[2].taps <= CVL_SHORT_FIR_TAPS(cvl_this_machine()->vector_registers) &&
           layout->running_axis == 2 && layout->map[2].tap_step == 1 && cvl_count_passes(problem, layout) == 1 &&
           cvl_adds_only_bias(&problem->epilogue);
}

static void add_pass(cvl_filter_passes *list, const cvl_problem *problem, const cvl_filter_pass_layout *layout,
                     const int64_t tap[CVL_AXES], int64_t taps) {
    int64_t parts = cvl_is_complex(problem->type) ? 2 : 1, line = 0, offset = 0, source = 0;
    for (int a = 0; a < CVL_AXES; a++) {
        const cvl_tap_map *map = &layout->map[a];
        int64_t place = tap[a] % map->phases * map->phase_step + tap[a] / map->phases * map->tap_step;
        *(map->along_line ? &offset : &line) += place;
        source += tap[a] * problem->axis[a].w_stride * parts;
    }
    for (int64_t part = 0; part < parts; part++, list->count++) {
        list->pass[list->count] =
            (cvl_filter_pass){(int32_t)line, (int32_t)taps, offset + part * layout->imaginary_offset};
        list->source[list->count] = source + part;
    }
}

/* The passes along the running axis, at one tap of each other axis. A phase's passes are about equally long. */
static void add_run(cvl_filter_passes *list, const cvl_problem *problem, const cvl_filter_pass_layout *layout,
                    int64_t tap[CVL_AXES]) {
    int running = layout->running_axis;
    int64_t phases = layout->map[running].phases;
    for (int64_t phase = 0; phase < phases; phase++) {
        int64_t left = taps_in_phase(problem->axis[running].taps, phases, phase);
        tap[running] = phase;
        for (int64_t passes = cvl_ceil_div(left, layout->max_taps); passes > 0; passes--) {
            int64_t taps = cvl_ceil_div(left, passes);
            add_pass(list, problem, layout, tap, taps);
            tap[running] += taps * phases;
            left -= taps;
        }
    }
}

cvl_filter_passes cvl_list_passes(const cvl_problem *problem, const cvl_filter_pass_layout *layout, void **memory) {
    int64_t count = cvl_count_passes(problem, layout), parts = cvl_is_complex(problem->type) ? 2 : 1;
    int running = layout->running_axis, outer = running == 0 ? 1 : 0, inner = running == 2 ? 1 : 2;
    cvl_filter_passes list = {.weights = cvl_taps(problem) * parts,
                              .source_step = layout->map[running].phases * problem->axis[running].w_stride * parts,
                              .pass = *memory};
    list.source = (cvl_filter_pass_source *)(list.pass + count);
    *memory = list.source + count;
    int64_t tap[CVL_AXES];
    for (tap[outer] = 0; tap[outer] < problem->axis[outer].taps; tap[outer]++)
        for (tap[inner] = 0; tap[inner] < problem->axis[inner].taps; tap[inner]++)
            add_run(&list, problem, layout, tap);
    list.per_sum = cvl_max(1, TAPS_PER_SUM / list.pass[0].taps);
    return list;
}

uint64_t cvl_digest_passes(const cvl_filter_passes *passes) {
    uint64_t digest = CVL_DIGEST(passes->source_step);
    for (int64_t i = 0; i < passes->count; i++)
        digest = CVL_DIGEST(digest, passes->source[i], passes->pass[i].taps);
    return digest;
}

void cvl_pack_passes(const cvl_problem *problem, const cvl_filter_passes *passes, const void *w, void *packed,
                     int64_t stride) {
    int64_t to = 0;
    for (int64_t i = 0; i < passes->count; i++) {
        int64_t from = passes->source[i];
        bool negate = problem->conjugate && from % 2 != 0;
        for (int k = 0; k < passes->pass[i].taps; k++, from += passes->source_step, to += stride) {
            if (cvl_is_double(problem->type))
                ((double *)packed)[to] = negate ? -((const double *)w)[from] : ((const double *)w)[from];
            else
                ((float *)packed)[to] = negate ? -((const float *)w)[from] : ((const float *)w)[from];
        }
    }
}

/* Of two neighbouring heights, the one that computes fewer idle lines. */
static int better_height(int64_t outputs, int lower, int higher) {
    return outputs % higher != 0 &&
                   (outputs % lower == 0 || cvl_slide_cover(outputs, lower) < cvl_slide_cover(outputs, higher))
               ? lower
               : higher;
}

int cvl_choose_heights(const cvl_axis *axis, int heights[CVL_SLIDE_HEIGHTS]) {
    const int64_t outputs = cvl_ceil_div(axis->out, cvl_split_axis(axis, 1, 0).output_step);
    const int registers = cvl_this_machine()->vector_registers;
    int count = 0;
    for (int i = 0; i < CVL_SLIDE_HEIGHTS; i++) {
        int height = cvl_slide_height(i, registers);
        if (height > 4 && outputs <= (height > 8 ? 8 : 4)) /* a lower tile holds them all */
            break;
        heights[count++] = height % 7 ? height : better_height(outputs, height, cvl_slide_height(++i, registers));
    }
    return count;
}

const char *cvl_filter_refusal(const cvl_problem *problem) {
    if (problem->group_in != 1)
        return "a group has several input channels";
    if (cvl_taps(problem) > CVL_FILTER_MAX_TAPS)
        return "the kernel has too many taps";
    return NULL;
}
