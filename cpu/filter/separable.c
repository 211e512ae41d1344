/* The separable path. Within a tile it filters across planes, then down the rows, then along them; that order keeps the
   last intermediate to one register tile's rows. Intermediate rows are laid out as staged ones are. */
#include "cpu/filter/separable.h"

#include "core/memory.h"
#include "cpu/filter/cost.h"
#include "kernels/filter/fir.h"
#include "kernels/filter/slide.h"
#include "kernels/filter/staging.h"

enum {

    MAX_TAPS = 1 << 24,        /* keeps the table of rows within 32 bits */
    OVERREAD_VECTORS = 2,      /* the FIR kernel's one, and one to round the halo up */
    FACTORS_AT = CVL_ALIGNMENT /* in the packed weights, after a bool that says whether they are factors */
};

typedef struct separable_layout {
    cvl_planar planar;
    int64_t pitch, row_reals;                                /* of intermediates */
    size_t plane_table_at, plane_at, band_table_at, band_at; /* in the scratch */
    cvl_problem of_axis[CVL_AXES];                           /* with the other axes' taps left out */
    cvl_pass_layout pass_layout[CVL_AXES];
    int64_t channel_weights;
    cvl_estimate estimate;
} separable_layout;

typedef struct separable {
    cvl_algorithm descriptor; /* the dense algorithm's, with this file's functions */
    cvl_instance *dense;
    separable_layout layout;
    cvl_passes passes[CVL_AXES];
    cvl_planar_engine engine;
    bool ends_in_short_fir;
} separable;

static void place_intermediates(separable_layout *l, const cvl_problem *problem) {
    cvl_planar *planar = &l->planar;
    size_t bytes = 0, real_bytes = cvl_real_bytes(problem->type);
    l->pitch = planar->pitch;
    l->row_reals = planar->row_reals;
    if (planar->in_place)
        l->pitch = l->row_reals =
            (cvl_round_up(planar->columns + planar->halo, planar->lanes) + planar->overread) | planar->lanes;
    double plane_rows = problem->axis[0].taps > 1 ? (double)cvl_split_lines(&planar->rows) : 0;
    l->plane_table_at = cvl_reserve(&bytes, plane_rows, sizeof(void *));
    l->plane_at = cvl_reserve(&bytes, plane_rows * (double)l->row_reals, real_bytes);
    l->band_table_at = cvl_reserve(&bytes, planar->rows.height, sizeof(void *));
    l->band_at = cvl_reserve(&bytes, planar->rows.height * (double)l->row_reals, real_bytes);
    planar->worker_bytes += bytes;
}

static void estimate_work(separable_layout *l, const cvl_problem *problem, int threads) {
    const cvl_planar *planar = &l->planar;
    int64_t taps[CVL_AXES], passes[CVL_AXES];
    for (int a = 0; a < CVL_AXES; a++) {
        taps[a] = problem->axis[a].taps * planar->parts;
        passes[a] = cvl_count_passes(&l->of_axis[a], &l->pass_layout[a]);
        l->channel_weights += taps[a];
    }
    double wide = (double)planar->phases *
                  cvl_planar_vectors(problem, planar, 1.5 + (double)planar->halo / (double)planar->lanes);
    if (problem->axis[0].taps > 1)
        cvl_add_fir_cost(&l->estimate, wide * (double)cvl_split_lines(&planar->rows) / (double)planar->rows.tile,
                         taps[0], passes[0], INT64_MAX);
    cvl_add_slide_cost(&l->estimate, wide, taps[1], passes[1], planar->rows.height, planar->in_place);
    if (planar->in_place && problem->axis[0].taps == 1)
        cvl_add_crowding_cost(&l->estimate, wide / planar->rows.height * (double)(passes[1] - 1),
                              planar->rows.height + CVL_SLIDE_TAPS - 1,
                              planar->rows.line_step * problem->axis[1].x_stride *
                                  (int64_t)cvl_element_bytes(problem->type));
    cvl_add_fir_cost(&l->estimate, cvl_planar_vectors(problem, planar, 2), taps[2], passes[2], planar->spacing);
    cvl_planar_estimate(problem, planar, threads, l->channel_weights, &l->estimate);
    /* Each weight is tested in wide precision. */
    l->estimate.pack_work += 40 * (double)cvl_weight_count(problem);
}

static separable_layout layout_of(const cvl_problem *problem, const cvl_choice *choice) {
    separable_layout l = {.planar = cvl_planar_layout(problem, choice, OVERREAD_VECTORS)};
    place_intermediates(&l, problem);
    for (int a = 0; a < CVL_AXES; a++) {
        l.of_axis[a] = *problem;
        for (int other = 0; other < CVL_AXES; other++)
            l.of_axis[a].axis[other].taps = other == a ? problem->axis[a].taps : 1;
        l.of_axis[a].axis[a].w_stride = 1;
        l.pass_layout[a] = cvl_planar_passes(&l.planar, a, (const int[]){1, CVL_SLIDE_TAPS, CVL_FIR_TAPS}[a]);
    }
    estimate_work(&l, problem, choice->threads);
    return l;
}

/* Points a table at rows in the scratch, and returns it. */
static const void **point_at_rows(const separable *s, void *scratch, size_t table_at, size_t rows_at, int64_t count) {
    const void **table = cvl_at(scratch, (int64_t)table_at);
    for (int64_t row = 0; row < count; row++)
        table[row] = cvl_at(scratch, (int64_t)rows_at +
                                         row * s->layout.row_reals * (int64_t)cvl_real_bytes(s->layout.planar.type));
    return table;
}

/* Runs a job for each phase of the last axis, into `count` intermediate rows, and completes those of complex types. */
static void filter_into_rows(const separable *s, cvl_slide_job job, bool slides, const void *const *rows,
                             int64_t count) {
    const cvl_planar *planar = &s->layout.planar;
    int64_t real_bytes = (int64_t)cvl_real_bytes(planar->type), half = planar->phases * s->layout.pitch;
    job.filter.problem = NULL;
    job.filter.bias = NULL;
    job.filter.bypass_cache = false;
    job.filter.width =
        cvl_round_up(cvl_round_up(job.filter.width, planar->lanes) + planar->halo, planar->lanes) + planar->lanes;
    job.filter.repeats = slides ? 1 : count;

    job.filter.repeat_y = job.y_pitch = s->layout.row_reals;
    job.height = planar->rows.height;
    job.outputs = count;
    for (int64_t phase = 0; phase < planar->phases; phase++, job.filter.origin += planar->pitch) {
        job.filter.y = cvl_at(rows[0], phase * s->layout.pitch * real_bytes);
        if (slides)
            cvl_slide_kernels_for(planar->type)->slide(&job);
        else
            cvl_fir_kernels_for(planar->type)->filter(&job.filter, CVL_FIR_SHARED_SPACING + 1);
    }
    for (int64_t row = 0; planar->parts == 2 && row < count; row++)
        cvl_staging_kernels_for(planar->type)->times_i(rows[row], half, cvl_at(rows[row], half * real_bytes));
}

static cvl_filter_job job_along(const separable *s, const cvl_planar_block *block, int axis, int64_t z) {
    cvl_filter_job job = cvl_planar_job(&s->layout.planar, block, &s->passes[axis], z, 1);
    for (int a = 0; a < axis; a++)
        job.weights = cvl_at(job.weights, s->passes[a].weights * (int64_t)cvl_real_bytes(s->layout.planar.type));
    return job;
}

/* Returns the table of the plane's rows. */
static const void *const *filter_across_planes(const separable *s, const cvl_planar_block *block, int64_t z) {
    const cvl_split *rows = &s->layout.planar.rows;
    const void **plane =
        point_at_rows(s, block->scratch, s->layout.plane_table_at, s->layout.plane_at, cvl_split_lines(rows));
    int64_t needed = cvl_slide_cover(block->rows, rows->height) + rows->phase_taps - 1;
    cvl_slide_job job = {.filter = job_along(s, block, 0, z)};
    for (int64_t phase = 0; phase < rows->phases; phase++, job.filter.lines += rows->span)
        filter_into_rows(s, job, false, plane + phase * rows->span, needed);
    return plane;
}

static void filter(const void *state, const cvl_planar_block *block) {
    const separable *s = state;
    const cvl_planar *planar = &s->layout.planar;
    const void **band =
        point_at_rows(s, block->scratch, s->layout.band_table_at, s->layout.band_at, planar->rows.height);
    for (int64_t z = 0; z < block->depth; z++) {
        cvl_slide_job down = {.filter = job_along(s, block, 1, z)};
        if (s->layout.of_axis[0].axis[0].taps > 1) {
            down.filter.lines = filter_across_planes(s, block, z);
            down.filter.origin = 0;
        }
        cvl_filter_job along = job_along(s, block, 2, z);
        along.lines = band;
        along.origin = 0;

        for (int64_t row = 0; row < block->rows; row += planar->rows.height, down.filter.lines += planar->rows.height) {
            along.repeats = cvl_min(planar->rows.height, block->rows - row);
            filter_into_rows(s, down, true, band, along.repeats);
            if (s->ends_in_short_fir)
                cvl_short_fir_kernels_for(planar->type)->filter(&along);
            else
                cvl_fir_kernels_for(planar->type)->filter(&along, planar->spacing);
            along.y = cvl_at(along.y, planar->rows.height * block->y_pitch * (int64_t)cvl_real_bytes(planar->type));
        }
    }
}

static bool pack_factors(const separable *s, const cvl_call *call) {
    const cvl_problem *problem = &s->dense->problem;
    int64_t element_bytes = (int64_t)cvl_element_bytes(problem->type);
    void *to = cvl_at(call->packed, FACTORS_AT);
    for (int64_t channel = 0; channel < cvl_out_channels(problem); channel++) {
        void *factor = call->workspace;
        if (!cvl_factor_kernel(problem, cvl_at(call->w, channel * problem->w_out_stride * element_bytes),
                               s->dense->constraints.direct_only, factor))
            return false;
        for (int a = 0; a < CVL_AXES; a++) {
            cvl_pack_passes(&s->layout.of_axis[a], &s->passes[a], factor, to, 1);
            factor = cvl_at(factor, problem->axis[a].taps * element_bytes);
            to = cvl_at(to, problem->axis[a].taps * element_bytes);
        }
    }
    return true;
}

static cvl_call past_flag(const cvl_call *call) {
    cvl_call inner = *call;
    inner.packed = cvl_at(call->packed, FACTORS_AT);
    return inner;
}

static convolo_status pack(const cvl_instance *instance, const cvl_call *call) {
    const separable *s = instance->state;
    bool *factored = call->packed;
    *factored = pack_factors(s, call);
    cvl_call inner = past_flag(call);
    return *factored ? CONVOLO_OK : s->dense->code->pack(s->dense, &inner);
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    const separable *s = instance->state;
    cvl_call inner = past_flag(call);
    if (!*(const bool *)call->packed)
        return s->dense->code->run(s->dense, &inner);
    cvl_planar_run(&instance->problem, &s->layout.planar, &s->engine, &inner);
    return CONVOLO_OK;
}

static void destroy(void *state) {
    cvl_instance_destroy(((separable *)state)->dense);
    cvl_free(state);
}

const char *cvl_packed_algorithm(const cvl_instance *instance, const void *packed) {
    return instance->code->run == run && packed && *(const bool *)packed ? CVL_SEPARABLE_NAME
                                                                         : instance->choice.algorithm->name;
}

static double nanoseconds(const cvl_estimate *estimate, const cvl_constraints *constraints) {
    return cvl_estimated_ns(estimate) + (constraints->weights_reused ? 0 : estimate->pack_work);
}

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

/* The dense estimate, with room for either path. */
static cvl_estimate with_both(const cvl_instance *dense, const separable_layout *layout) {
    cvl_estimate both = dense->estimate;
    size_t factors = cvl_bytes((double)layout->channel_weights, cvl_real_bytes(dense->problem.type));
    both.workspace_bytes = larger(larger(both.workspace_bytes, layout->estimate.workspace_bytes), factors);
    both.packed_bytes = FACTORS_AT + larger(both.packed_bytes, layout->estimate.packed_bytes);
    return both;
}

static bool choose_layout(const cvl_instance *dense, bool insist, separable_layout *best) {
    const cvl_problem *problem = &dense->problem;
    int filtered_axes = (problem->axis[0].taps > 1) + (problem->axis[1].taps > 1) + (problem->axis[2].taps > 1);
    if (problem->operation != CONVOLO_FORWARD || dense->choice.backend->device != CONVOLO_DEVICE_CPU ||
        cvl_needs(problem) || problem->group_in != 1 || filtered_axes < 2 || cvl_taps(problem) > MAX_TAPS)
        return false;
    cvl_candidates list = {0};
    int heights[CVL_OFFERED_HEIGHTS];
    cvl_choose_heights(&problem->axis[1], heights);
    cvl_planar_offer(problem, &dense->constraints, heights[0], &list);
    double to_beat = insist ? __builtin_inf() : nanoseconds(&dense->estimate, &dense->constraints);
    bool found = false;
    for (int i = 0; i < list.count; i++) {
        cvl_choice choice = {.parameters = list.parameters[i], .threads = dense->choice.threads};
        separable_layout layout = layout_of(problem, &choice);
        cvl_estimate both = with_both(dense, &layout);
        double time = nanoseconds(&layout.estimate, &dense->constraints);
        if (time < to_beat && cvl_estimate_fits(&both, &dense->constraints)) {
            *best = layout;
            to_beat = time;
            found = true;
        }
    }
    return found;
}

convolo_status cvl_add_separable_path(cvl_instance **instance, bool insist) {
    cvl_instance *dense = *instance;
    separable_layout layout;
    if (!choose_layout(dense, insist, &layout))
        return CONVOLO_OK;
    int64_t passes = 0;
    for (int a = 0; a < CVL_AXES; a++)
        passes += cvl_count_passes(&layout.of_axis[a], &layout.pass_layout[a]);
    cvl_instance *both = cvl_allocate(sizeof *both);
    separable *s = both ? cvl_allocate(sizeof *s + cvl_passes_bytes(passes)) : NULL;
    if (!s) {
        cvl_free(both);
        return CONVOLO_OUT_OF_MEMORY;
    }
    *s = (separable){.descriptor = *dense->choice.algorithm, .dense = dense, .layout = layout};
    s->descriptor.pack = pack;
    s->descriptor.run = run;
    s->descriptor.destroy = destroy;
    s->ends_in_short_fir = cvl_suits_short_fir(&layout.of_axis[2], &layout.pass_layout[2]);
    void *memory = s + 1;
    for (int a = 0; a < CVL_AXES; a++)
        s->passes[a] = cvl_list_passes(&layout.of_axis[a], &layout.pass_layout[a], &memory);
    int64_t vectors = cvl_planar_tile_vectors(&dense->problem, &layout.planar);
    s->engine = (cvl_planar_engine){filter, s, layout.channel_weights,
                                    vectors / layout.planar.rows.height * s->passes[1].count +
                                        vectors / CVL_FIR_BLOCK * s->passes[2].count};
    *both = *dense;
    both->code = &s->descriptor;
    both->estimate = with_both(dense, &layout);
    both->state = s;
    *instance = both;
    return CONVOLO_OK;
}
