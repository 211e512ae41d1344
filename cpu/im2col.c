/* Tiled im2col over OpenBLAS: the windows of a box of outputs become one matrix, which meets the weights in a GEMM.
   Each worker gathers, multiplies and finishes boxes of its own. */
#include "config.h"
#include "core/memory.h"
#include "core/status.h"
#include "core/view.h"
#include "cpu/backend.h"
#include "cpu/blas.h"
#include "cpu/boxes.h"
#include "cpu/counts.h"
#include "cpu/plain.h"

#ifdef CVL_HAVE_OPENBLAS

/* Each product packs its weights again, so few positions are shared out by halving the output channels instead. */
enum { POSITIONS, HALVINGS };

#define FEWEST_CHANNELS 32 /* in a part; each part gathers the windows again */

static int64_t depth_of(const cvl_problem *p) { return p->group_in * cvl_taps(p); }

/* The matrices follow the input: one row for each position, or one column. */
static bool channels_last(const cvl_problem *p) { return p->x_channel_stride == 1 && p->group_in > 1; }

static size_t window_bytes(const cvl_problem *p, int64_t positions) {
    return cvl_bytes((double)positions * (double)depth_of(p), cvl_element_bytes(p->type));
}

static int64_t part_channels(const cvl_problem *p, const cvl_parameters *parameters) {
    return cvl_ceil_div(p->group_out, INT64_C(1) << parameters->value[HALVINGS]);
}

static size_t worker_bytes(const cvl_problem *p, int64_t positions, int64_t channels) {
    return window_bytes(p, positions) + cvl_bytes((double)positions * (double)channels, cvl_element_bytes(p->type));
}

static void offer_boxes(const cvl_problem *p, int64_t most_positions, int threads, cvl_offers *list) {
    cvl_boxes boxes = cvl_cut_into_boxes(p, cvl_clamp(most_positions, 1, 4096));
    cvl_offer(list, (cvl_parameters){{(int32_t)boxes.positions}});
    int64_t pieces = cvl_ceil_div(threads, cvl_max(boxes.count * p->groups, 1));
    if (pieces == 1)
        return;
    cvl_offer(list,
              (cvl_parameters){{(int32_t)cvl_cut_into_boxes(p, cvl_ceil_div(boxes.positions, pieces)).positions}});
    int32_t halvings = 0;
    while (1 << halvings < pieces && p->group_out >> (halvings + 1) >= FEWEST_CHANNELS)
        halvings++;
    cvl_offer(list, (cvl_parameters){{(int32_t)boxes.positions, halvings}});
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    if (depth_of(p) > CVL_BLAS_MOST || p->group_out > CVL_BLAS_MOST)
        return "its matrices exceed BLAS's 32-bit sizes";
    size_t fixed = cvl_plain_weight_bytes(p) + (size_t)3 * CVL_ALIGNMENT;
    size_t room = constraints->workspace_limit > fixed ? constraints->workspace_limit - fixed : 0;
    size_t each = (depth_of(p) + p->group_out) * cvl_element_bytes(p->type), l2 = cvl_this_machine()->l2_bytes;
    /* A small tile stays in L2; a large one spreads the cost of BLAS's own packing of the weights. */
    for (size_t bytes = l2 / 2; bytes <= 8 * l2; bytes *= 4)
        offer_boxes(p, (int64_t)((bytes < room ? bytes : room) / each), constraints->threads, list);
    return cvl_blas_objection(constraints->threads);
}

/* A share of loading OpenBLAS, which a small lead would never repay. */
#define LOADING_STEPS 30000

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    cvl_boxes boxes = cvl_cut_into_boxes(p, choice->parameters.value[POSITIONS]);
    int64_t channels = part_channels(p, &choice->parameters), parts = p->groups * cvl_ceil_div(p->group_out, channels);
    double outputs = (double)p->batch * (double)cvl_outputs(p), size = (double)cvl_element_bytes(p->type);
    double windows = outputs * (double)parts * (double)depth_of(p);
    e->tasks = boxes.count * parts;
    const bool in_runs = channels_last(p) || (p->axis[2].x_stride == 1 && p->axis[2].stride == 1);
    const double reals = 1 + cvl_is_complex(p->type), results = outputs * (double)cvl_out_channels(p);
    e->packed_bytes = cvl_plain_weight_bytes(p);
    e->run.of[CVL_MULTIPLY_ADDS] = 1.5 * cvl_multiply_adds(p) / (double)cvl_lanes(p->type);
    cvl_count_moved_reals(&e->run, p->type, windows * reals, cvl_real_move(in_runs, false));
    /* OpenBLAS packs both factors for itself, and the epilogue is a pass of its own. */
    e->run.of[CVL_SHUFFLES] = (windows + (double)boxes.count * (double)cvl_weight_count(p) + 2 * results) * size /
                              cvl_this_machine()->vector_bytes;
    e->run.of[CVL_LOOP_STEPS] = (double)e->tasks * 100 * (double)(cvl_taps(p) * boxes.size[0] * boxes.size[1]);
    e->run.of[CVL_CALL_STEPS] = (double)e->tasks * 700;
    e->adapter.of[CVL_CALL_STEPS] = LOADING_STEPS;
    cvl_count_weights(&e->run, p, (double)e->packed_bytes, p->groups, (double)boxes.count, 0);
    cvl_count_arrays(e, p, CVL_ARRAYS_AWAITED);
    cvl_add_traffic(&e->run, CVL_STREAMED_BYTES, 3 * (windows + results) * size,
                    (double)worker_bytes(p, boxes.positions, channels));
    e->pack.of[CVL_PICKS] = (channels_last(p) ? 3 : 1) * (double)cvl_weight_count(p);
    e->workspace_bytes = cvl_bytes(choice->threads, worker_bytes(p, boxes.positions, channels));
}

static convolo_status create(cvl_instance *instance) {
    (void)instance;
    return cvl_blas_load();
}

static uint64_t packed_layout(const cvl_instance *instance) { return CVL_DIGEST(channels_last(&instance->problem)); }

static convolo_status pack(const cvl_instance *instance, const cvl_call *call) {
    cvl_problem p = instance->problem;
    if (channels_last(&p)) {
        /* Plain weights of a problem whose innermost taps are the input channels. */
        const cvl_view w = cvl_problem_view(&p, CONVOLO_ARRAY_W);
        p.group_in = w.n[2];
        for (int i = 0; i < CVL_AXES; i++)
            p.axis[i].taps = w.n[i < 2 ? 3 + i : 1];
        cvl_problem_set_view(&p, CONVOLO_ARRAY_W,
                             &(cvl_view){{w.n[0], w.n[2], w.n[3], w.n[4], w.n[1]},
                                         {w.stride[0], w.stride[2], w.stride[3], w.stride[4], w.stride[1]}});
    }
    cvl_pack_plain_weights(&p, call->w, call->packed);
    return CONVOLO_OK;
}

typedef struct job {
    const cvl_problem *problem;
    const cvl_call *call;
    cvl_boxes boxes;
    int64_t channels, parts; /* of one group */
} job;

static void run_box(const void *shared, int64_t task, int worker) {
    const job *j = shared;
    const cvl_problem *p = j->problem;
    const cvl_call *call = j->call;
    const cvl_boxes *boxes = &j->boxes;
    int64_t index = cvl_next_digit(&task, boxes->count), skipped = cvl_next_digit(&task, j->parts) * j->channels;
    int64_t group = task, first_out = group * p->group_out + skipped,
            outs = cvl_min(j->channels, p->group_out - skipped);
    const cvl_tile_kernels *tiles = cvl_tile_kernels_for(p->type);
    const bool last = channels_last(p);
    int64_t size = (int64_t)cvl_element_bytes(p->type), depth = depth_of(p), taps = cvl_taps(p);
    void *windows = cvl_at(call->workspace, worker * (int64_t)worker_bytes(p, boxes->positions, j->channels));
    void *sums = cvl_at(windows, (int64_t)window_bytes(p, boxes->positions));

    cvl_tile box = cvl_box(p, boxes, index, last ? depth : 1);
    int64_t positions = cvl_tile_positions(&box);
    box.first_channel = group * p->group_in;
    box.channels = p->group_in;
    box.channel_stride = last ? 1 : taps * positions;
    for (int64_t tap = 0; tap < taps; tap++) {
        cvl_tile inputs = cvl_tile_under_tap(p, box, tap);
        tiles->gather(p, &inputs, call->x, cvl_at(windows, tap * (last ? p->group_in : positions) * size));
    }

    cvl_matrix weights = {cvl_at(call->packed, first_out * depth * size), depth, last};
    if (last)
        cvl_blas_multiply(p->type, positions, outs, depth, (cvl_matrix){windows, depth, false}, weights, sums);
    else
        cvl_blas_multiply(p->type, outs, positions, depth, weights, (cvl_matrix){windows, positions, false}, sums);

    box = cvl_box(p, boxes, index, last ? outs : 1);
    box.first_channel = first_out;
    box.channels = outs;
    box.channel_stride = last ? 1 : positions;
    tiles->finish(p, &box, sums, call->bias, call->y);
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    const cvl_problem *p = &instance->problem;
    const cvl_parameters *parameters = &instance->choice.parameters;
    job j = {p, call, cvl_cut_into_boxes(p, parameters->value[POSITIONS]), part_channels(p, parameters)};
    j.parts = cvl_ceil_div(p->group_out, j.channels);
    cvl_team team = call->team;
    CVL_TRY(cvl_blas_enter(&team.threads));
    cvl_parallel_for(&team, j.boxes.count * j.parts * p->groups, run_box, &j);
    cvl_blas_leave(team.threads);
    return CONVOLO_OK;
}

const cvl_algorithm cvl_gemm_im2col = {.name = "gemm_im2col",
                                       .revision = 1,
                                       .parameter_names = {"positions", "halvings"},
                                       .candidates = candidates,
                                       .estimate = estimate,
                                       .create = create,
                                       .pack = pack,
                                       .packed_layout = packed_layout,
                                       .run = run};

#endif
