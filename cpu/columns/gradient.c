/* The weight gradient as one GEMM: dy by the windows of x, whose columns lie as dw's elements do. Sums go from the
   registers straight into dw, which counts where the weights are many. No window is too wide. */
#include "core/steps.h"
#include "cpu/columns/columns.h"
#include "cpu/columns/windows.h"
#include "cpu/counts.h"
#include "cpu/gradient/product.h"
#include "cpu/plain.h"

#include <string.h>

/* Rows of dw that pass over all panels before the next ones. */
#define BLOCK_ROWS 48
/* Each strip is added to dw: more would let round-off approach the error bound in single precision. */
#define MOST_STRIPS 8192

typedef struct product {
    const cvl_problem *problem;
    cvl_problem dy, adding;
    const cvl_call *call;
    cvl_windows windows;
    cvl_strip_layout factors; /* of dy */
    int64_t slice_rows, slices;
    size_t factors_at, worker_bytes;
} product;

static void plan(const cvl_problem *p, int threads, product *g) {
    g->problem = p;
    g->windows = cvl_plan_windows(p, true);
    g->factors = cvl_lay_out_strip(p->type, g->windows.strips.pixels, cvl_min(BLOCK_ROWS, p->group_out),
                                   p->y_channel_stride == 1 && !cvl_is_complex(p->type));
    const int64_t slices = cvl_slices_for_threads(p->groups * g->windows.cut.blocks, threads);
    g->slice_rows = cvl_round_up(cvl_ceil_div(p->group_out, slices), BLOCK_ROWS / 2);
    g->slices = cvl_ceil_div(p->group_out, g->slice_rows);
    g->worker_bytes = g->windows.bytes;
    g->factors_at = cvl_reserve(&g->worker_bytes, (double)g->factors.elements, cvl_element_bytes(p->type));
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    (void)constraints;
    if (p->group_out == 1)
        return "each group has a single output channel";
    const cvl_windows windows = cvl_plan_windows(p, true);
    const int64_t wanted = cvl_min(cvl_lanes(p->type) / 2 >> cvl_is_complex(p->type), p->group_in * cvl_taps(p));
    if (windows.cut.elements < wanted)
        return "too few of dw's elements lie side by side";
    if (windows.strips.count > MOST_STRIPS)
        return "its sums would be too long";
    cvl_offer(list, (cvl_parameters){{0}});
    return cvl_objection_to_windows(&windows);
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    product g;
    plan(p, choice->threads, &g);
    const cvl_strips *strips = &g.windows.strips;
    e->tasks = p->groups * g.windows.cut.blocks * g.slices;
    e->workspace_bytes = cvl_bytes(choice->threads, g.worker_bytes);
    cvl_estimate_bias_gradient(p, choice->threads, e);
    const int64_t reals = 1 + cvl_is_complex(p->type);
    const int64_t columns = reals * cvl_ceil_div(p->group_in * cvl_taps(p), g.windows.cut.blocks);
    const double pixels = (double)p->batch * (double)cvl_outputs(p),
                 blocks = (double)(p->groups * g.windows.cut.blocks);
    const double term =
        blocks * (double)reals * cvl_term_slots(p->group_out, cvl_ceil_div(columns, cvl_lanes(p->type)));
    const double gathers =
        (double)strips->count * (double)(strips->size[CVL_AXES] * cvl_ceil_div(p->group_out, BLOCK_ROWS));
    e->run.of[CVL_MULTIPLY_ADDS] += term * pixels;
    cvl_count_windows(&e->run, p, &g.windows, (double)e->tasks);
    cvl_count_moved_reals(&e->run, p->type, blocks * pixels * (double)(p->group_out * reals),
                          cvl_real_move(reals == 1 || p->y_channel_stride != 1, false));
    e->run.of[CVL_LOOP_STEPS] += term * 3 * (double)strips->count;
    e->run.of[CVL_CALL_STEPS] += 2.5 * CVL_GATHER_STEPS * blocks * gathers;
    cvl_count_weights(&e->run, p, (double)cvl_plain_weight_bytes(p), 1, 1, 0);
    cvl_count_arrays(e, p, CVL_ARRAYS_AWAITED);
}

static void multiply(const product *g, cvl_gemm gemm, int64_t rows, int64_t columns, bool adds) {
    const cvl_problem *p = g->problem;
    const cvl_gemm_kernels *kernels = cvl_gemm_kernels_for(p->type);
    cvl_gemm_finish finish = cvl_gemm_finish_of(adds ? &g->adding : p);
    for (int64_t panels = cvl_ceil_div(columns, kernels->max_vectors * gemm.c_vector); panels > 0; panels--) {
        const int64_t vectors = cvl_ceil_div(columns, panels * gemm.c_vector), width = vectors * gemm.c_vector;
        const cvl_gemm_split split = cvl_gemm_split_rows(&kernels->of_vectors[vectors], rows);
        const bool just_adds = adds && columns >= width && !cvl_scales_sum(&p->epilogue);
        finish.columns = columns;
        gemm.finish = just_adds ? NULL : &finish;
        gemm.addend = just_adds ? gemm.c : NULL;
        gemm.c_ahead = gemm.c_row * (int64_t)cvl_real_bytes(p->type) * kernels->of_vectors[vectors].max_rows;
        cvl_gemm_multiply(&gemm, &split);
        gemm.b = cvl_at(gemm.b, vectors * cvl_this_machine()->vector_bytes);
        gemm.c = cvl_at(gemm.c, vectors * cvl_this_machine()->vector_bytes);
        columns -= width;
    }
}

/* The real part of dy meets a row of conj(x), and its imaginary part i times that. Conjugated weights get the
   conjugates of both. */
static void spread_complex_rows(const product *g, int64_t pixels, int64_t columns, char *row) {
    const cvl_problem *p = g->problem;
    const cvl_dot_kernels *kernels = cvl_dot_kernels_for(p->type);
    const int64_t row_bytes = g->windows.pitch * (int64_t)cvl_real_bytes(p->type);
    for (int64_t i = 0; i < pixels; i++, row += 2 * row_bytes) {
        if (!p->conjugate)
            kernels->add_rotated(row, row, 0, row, true, columns);
        kernels->add_rotated(row + row_bytes, NULL, p->conjugate ? -1 : 1, row, false, columns);
    }
}

static void run_block(const void *shared, int64_t task, int worker) {
    const product *g = shared;
    const cvl_problem *p = g->problem;
    const int64_t skipped = cvl_next_digit(&task, g->slices) * g->slice_rows,
                  size = (int64_t)cvl_element_bytes(p->type);
    const cvl_kernel_block k = cvl_kernel_block_at(&g->windows.cut, cvl_next_digit(&task, g->windows.cut.blocks));
    const int64_t first = task * p->group_out + skipped, end = first + cvl_min(g->slice_rows, p->group_out - skipped);
    const int64_t reals = 1 + cvl_is_complex(p->type), columns = k.taps * k.count[CVL_CHANNELS] * reals;
    char *workspace = cvl_at(g->call->workspace, worker * (int64_t)g->worker_bytes);
    /* Idle lanes are never stored, but subnormal rubbish in them would be slow. */
    if (columns % cvl_lanes(p->type) != 0)
        memset(workspace, 0, g->windows.reached_at);
    cvl_gemm gemm = {.a = workspace + g->factors_at,
                     .b = workspace,
                     .a_row = g->factors.channel * reals,
                     .a_step = g->factors.pixel,
                     .b_step = g->windows.pitch,
                     .c_row = p->w_out_stride * reals,
                     .c_vector = cvl_lanes(p->type),
                     .addend_row = p->w_out_stride * reals,
                     .addend_vector = cvl_lanes(p->type),
                     .run_count = 1};
    for (int64_t i = 0; i < g->windows.strips.count; i++) {
        cvl_strip strip = cvl_strip_at(&g->windows.strips, i);
        const cvl_gemm_run run = {0, 0, strip.pixels * reals};
        gemm.runs = &run;
        cvl_gather_windows(p, &g->windows, &k, task, strip, g->call->x, workspace);
        if (reals == 2)
            spread_complex_rows(g, strip.pixels, columns, workspace);
        for (strip.tile.first_channel = first; strip.tile.first_channel < end; strip.tile.first_channel += BLOCK_ROWS) {
            strip.tile.channels = cvl_min(BLOCK_ROWS, end - strip.tile.first_channel);
            cvl_gather_strip(&g->dy, strip, &g->factors, g->call->dy, workspace + g->factors_at);
            gemm.c = cvl_at(g->call->dw, (strip.tile.first_channel * p->w_out_stride + k.offset) * size);
            multiply(g, gemm, strip.tile.channels, columns, i > 0);
        }
    }
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    const cvl_problem *p = &instance->problem;
    product g = {.dy = cvl_reading_dy(p), .adding = *p, .call = call};
    g.adding.epilogue = cvl_adding_part(p->epilogue);
    plan(p, instance->choice.threads, &g);
    cvl_parallel_for(&call->team, p->groups * g.windows.cut.blocks * g.slices, run_block, &g);
    cvl_bias_gradient(p, call);
    return CONVOLO_OK;
}

const cvl_algorithm cvl_gradient_direct_columns = {.name = "gradient_direct_columns",
                                                   .revision = 1,
                                                   .operation = CONVOLO_WEIGHT_GRADIENT,
                                                   .candidates = candidates,
                                                   .estimate = estimate,
                                                   .run = run};
