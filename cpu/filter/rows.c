/* direct_fir and direct_image: filters of single channels, with the vector lanes along the rows. direct_fir shares
   each load between taps of one row, and direct_image between output rows. */
#include "core/memory.h"
#include "cpu/filter/algorithms.h"
#include "cpu/filter/cost.h"
#include "kernels/filter/fir.h"
#include "kernels/filter/slide.h"

typedef struct row_filter {
    cvl_planar planar;
    cvl_filter_passes passes;
    cvl_planar_engine engine;
    const cvl_fir_kernels *fir;
    const cvl_short_fir_kernels *short_fir; /* or NULL */
    const cvl_slide_kernels *slide;
} row_filter;

/* direct_image's parameters have a height, and direct_fir's have none. */
static bool slides(const cvl_choice *choice) { return choice->parameters.value[CVL_PLANAR_HEIGHT] != 0; }

static cvl_planar layout_of(const cvl_problem *problem, const cvl_choice *choice) {
    return cvl_planar_layout(problem, choice, slides(choice) ? 0 : 1);
}

static cvl_filter_pass_layout passes_of(const cvl_planar *planar) {
    return planar->rows.height ? cvl_planar_passes(planar, 1, CVL_SLIDE_TAPS)
                               : cvl_planar_passes(planar, 2, CVL_FIR_TAPS);
}

static cvl_slide_tile register_tile_of(const cvl_planar *planar) {
    return cvl_slide_tile_of(planar->rows.height, cvl_ceil_div(planar->columns * planar->parts, planar->lanes), false,
                             true);
}

static const char *fir_candidates(const cvl_problem *problem, const cvl_constraints *constraints, cvl_offers *list) {
    const char *refusal = cvl_filter_refusal(problem);
    if (refusal)
        return refusal;
    if (problem->axis[1].taps > 2 && problem->axis[1].out > 2)
        return "direct_image suits kernels of several rows";
    cvl_planar_offer(problem, constraints, 0, list);
    return NULL;
}

static const char *image_candidates(const cvl_problem *problem, const cvl_constraints *constraints, cvl_offers *list) {
    const char *refusal = cvl_filter_refusal(problem);
    if (refusal)
        return refusal;
    if (problem->axis[1].out == 1)
        return "the output has one row";
    int heights[CVL_SLIDE_HEIGHTS];
    int count = cvl_choose_heights(&problem->axis[1], heights);
    for (int i = 0; i < count; i++)
        cvl_planar_offer(problem, constraints, heights[i], list);
    return NULL;
}

static void estimate_rows(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice,
                          cvl_estimate *estimate) {
    (void)constraints;
    cvl_planar planar = layout_of(problem, choice);
    cvl_filter_pass_layout layout = passes_of(&planar);
    int64_t taps = cvl_taps(problem) * planar.parts, passes = cvl_count_passes(problem, &layout);
    if (slides(choice)) {
        double vectors = cvl_planar_vectors(problem, &planar, 0);
        const cvl_slide_tile tile = register_tile_of(&planar);
        cvl_add_slide_cost(estimate, vectors, taps, passes, &tile);
        int64_t lines = tile.height + cvl_min(planar.rows.phase_taps, CVL_SLIDE_TAPS) - 1;
        double row_lines = 1 / tile.vectors + (double)cvl_this_machine()->vector_bytes / CVL_CACHE_LINE;
        if (planar.in_place)
            cvl_add_crowding_cost(estimate, vectors / tile.height * (double)(passes * lines) * row_lines, lines,
                                  planar.rows.line_step * problem->axis[1].x_stride *
                                      (int64_t)cvl_element_bytes(problem->type));
    } else {
        const double vectors = cvl_planar_vectors(problem, &planar, 1);
        cvl_add_fir_cost(estimate, vectors, taps, passes, planar.spacing);
        /* Each row ends in a tile too narrow to hide the latency. */
        cvl_add_load_cost(estimate, 2 * (vectors - cvl_planar_vectors(problem, &planar, 0)) * (double)taps, 0);
    }
    cvl_planar_estimate(problem, &planar, choice->threads, taps, estimate);
}

static void filter_by_fir(const void *state, const cvl_planar_block *block) {
    const row_filter *filter = state;
    for (int64_t z = 0; z < block->depth; z++) {
        cvl_filter_job job = cvl_planar_job(&filter->planar, block, &filter->passes, z, block->rows);
        if (filter->short_fir)
            filter->short_fir->filter(&job);
        else
            filter->fir->filter(&job, filter->planar.spacing);
    }
}

static void filter_by_slide(const void *state, const cvl_planar_block *block) {
    const row_filter *filter = state;
    for (int64_t z = 0; z < block->depth; z++) {
        cvl_slide_job job = {.filter = cvl_planar_job(&filter->planar, block, &filter->passes, z, 1),
                             .height = filter->planar.rows.height,
                             .outputs = block->rows,
                             .y_pitch = block->y_pitch,
                             .lane_weights = 0,
                             .ends_at_width = false};
        filter->slide->slide(&job);
    }
}

static convolo_status create(cvl_instance *instance) {
    const cvl_problem *problem = &instance->problem;
    cvl_planar planar = layout_of(problem, &instance->choice);
    cvl_filter_pass_layout layout = passes_of(&planar);
    row_filter *filter = cvl_allocate(sizeof *filter + cvl_passes_bytes(cvl_count_passes(problem, &layout)));
    if (!filter)
        return CONVOLO_OUT_OF_MEMORY;
    void *memory = filter + 1;
    filter->planar = planar;
    filter->passes = cvl_list_passes(problem, &layout, &memory);
    filter->fir = cvl_fir_kernels_for(problem->type);
    filter->short_fir = cvl_suits_short_fir(problem, &layout) ? cvl_short_fir_kernels_for(problem->type) : NULL;
    filter->slide = cvl_slide_kernels_for(problem->type);
    int64_t register_tile =
        planar.rows.height ? (int64_t)(planar.rows.height * register_tile_of(&planar).vectors) : CVL_FIR_BLOCK;
    int64_t bursts = planar.rows.height ? cvl_slide_bursts(filter->passes.count, cvl_this_machine()->vector_registers)
                                        : filter->passes.count;
    filter->engine =
        (cvl_planar_engine){.filter = planar.rows.height ? filter_by_slide : filter_by_fir,
                            .state = filter,
                            .channel_weights = filter->passes.weights,
                            .tile_bursts = cvl_planar_tile_vectors(problem, &planar) / register_tile * bursts};
    instance->state = filter;
    return CONVOLO_OK;
}

static uint64_t packed_layout(const cvl_instance *instance) {
    return cvl_digest_passes(&((const row_filter *)instance->state)->passes);
}

static convolo_status pack(const cvl_instance *instance, const cvl_call *call) {
    const cvl_problem *problem = &instance->problem;
    const row_filter *filter = instance->state;
    int64_t from = problem->w_out_stride * (int64_t)cvl_element_bytes(problem->type);
    int64_t to = filter->passes.weights * (int64_t)cvl_real_bytes(problem->type);
    for (int64_t channel = 0; channel < cvl_out_channels(problem); channel++)
        cvl_pack_passes(problem, &filter->passes, cvl_at(call->w, channel * from), cvl_at(call->packed, channel * to),
                        1);
    return CONVOLO_OK;
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    const row_filter *filter = instance->state;
    cvl_planar_run(&instance->problem, &filter->planar, &filter->engine, call);
    return CONVOLO_OK;
}

const cvl_algorithm cvl_direct_fir = {.name = "direct_fir",
                                      .operation = CONVOLO_FORWARD,
                                      .parameter_names = CVL_PLANAR_PARAMETER_NAMES,
                                      .candidates = fir_candidates,
                                      .estimate = estimate_rows,
                                      .create = create,
                                      .pack = pack,
                                      .packed_layout = packed_layout,
                                      .run = run};

const cvl_algorithm cvl_direct_image = {.name = "direct_image",
                                        .operation = CONVOLO_FORWARD,
                                        .parameter_names = CVL_PLANAR_PARAMETER_NAMES,
                                        .candidates = image_candidates,
                                        .estimate = estimate_rows,
                                        .create = create,
                                        .pack = pack,
                                        .packed_layout = packed_layout,
                                        .run = run};
