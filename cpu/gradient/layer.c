/* The direct weight gradient of a many-channel layer: for each tap, a GEMM whose reduction runs over a box of dy. */
#include "cpu/counts.h"
#include "cpu/gradient/product.h"
#include "cpu/plain.h"

#include <string.h>

enum { POSITIONS, X_IN_LANES };

/* Windows that strides or dilations stretch further than this many times their box are left to other algorithms. */
#define MOST_WINDOW_RATIO 64
#define MOST_BOX_ROWS 64

/* Channels count reals here: a complex channel is two. Undilated taps along the last axis lie side by side in the
   window, so they join the input channels as one span. Sums are [tap][span][out], or [tap][out][span] with x in the
   lanes. */
typedef struct layer {
    const cvl_problem *problem;
    cvl_problem dy, dw;
    const cvl_call *call;
    cvl_boxes boxes;
    bool x_in_lanes;
    int64_t width, lanes;
    int64_t in, out, in_blocks, out_blocks;
    int64_t joined_taps, rows, vectors;
    double window_positions;
    size_t window_bytes;
} layer;

typedef struct block {
    int64_t group, first_in, in, first_out, out; /* in elements */
} block;

static block find_block(const layer *l, int64_t index) {
    block b;
    b.first_out = cvl_next_digit(&index, l->out_blocks) * l->out / l->width;
    b.first_in = cvl_next_digit(&index, l->in_blocks) * l->in / l->width;
    b.group = index;
    b.in = cvl_min(l->in / l->width, l->problem->group_in - b.first_in);
    b.out = cvl_min(l->out / l->width, l->problem->group_out - b.first_out);
    return b;
}

static void add_box(const void *shared, int64_t block_index, int64_t box_index, void *sums, void *staging) {
    const layer *l = shared;
    const cvl_problem *p = l->problem;
    const cvl_axis *a = p->axis;
    block b = find_block(l, block_index);
    int64_t real_bytes = (int64_t)cvl_real_bytes(p->type);
    cvl_tile box = cvl_box(p, &l->boxes, box_index, l->out / l->width), window = cvl_tile_under_tap(p, box, 0);
    for (int64_t i = CVL_AXES - 1, stride = l->in / l->width; i >= 0; stride *= window.count[i--]) {
        window.step[i] = a[i].taps == 1 ? a[i].stride : 1;
        window.count[i] = a[i].taps == 1 ? box.count[i] : cvl_reach(&a[i], box.count[i]);
        window.stride[i] = stride;
    }
    box.first_channel = b.group * p->group_out + b.first_out;
    box.channels = b.out;
    window.first_channel = b.group * p->group_in + b.first_in;
    window.channels = b.in;
    box.channel_stride = window.channel_stride = 1;
    char *x = staging, *dy = x + l->window_bytes;
    /* Idle lanes are never read back, but subnormal rubbish in them would be slow. */
    if (b.out * l->width < l->out)
        memset(dy, 0, cvl_tile_positions(&box) * l->out * real_bytes);
    if (b.in * l->width < l->in)
        memset(x, 0, l->window_bytes);
    cvl_tile_kernels_for(p->type)->gather(p, &window, l->call->x, x);
    cvl_tile_kernels_for(p->type)->gather(&l->dy, &box, l->call->dy, dy);

    int64_t x_step[CVL_AXES], count = 0;
    for (int i = 0; i < CVL_AXES; i++)
        x_step[i] = a[i].stride / window.step[i] * window.stride[i] * l->width;
    cvl_gemm_run runs[MOST_BOX_ROWS];
    for (int64_t i = 0; i < box.count[0]; i++)
        for (int64_t j = 0; j < box.count[1]; j++) {
            int64_t in_x = i * x_step[0] + j * x_step[1], in_dy = (i * box.stride[0] + j * box.stride[1]) * l->width;
            runs[count++] = (cvl_gemm_run){l->x_in_lanes ? in_dy : in_x, l->x_in_lanes ? in_x : in_dy, box.count[2]};
        }
    for (int64_t tap = 0; tap < cvl_taps(p); tap += l->joined_taps) {
        int64_t offset = 0, rest = tap;
        for (int i = CVL_AXES - 1; i >= 0; i--)
            offset += cvl_next_digit(&rest, a[i].taps) * a[i].dilation * window.stride[i] * l->width;
        const char *shifted = x + offset * real_bytes;
        cvl_gemm gemm = l->x_in_lanes ? (cvl_gemm){.a = dy, .a_step = l->out, .b = shifted, .b_step = x_step[2]}
                                      : (cvl_gemm){.a = shifted, .a_step = x_step[2], .b = dy, .b_step = l->out};
        gemm.a_row = 1;
        gemm.runs = runs;
        gemm.run_count = count;
        gemm.c = cvl_at(sums, tap / l->joined_taps * l->rows * l->vectors * l->lanes * real_bytes);
        cvl_multiply_panels(p->type, gemm, l->rows, l->vectors, true);
    }
}

static void write_block(const void *shared, int64_t block_index, void *sums, void *staging) {
    (void)staging;
    const layer *l = shared;
    const cvl_problem *p = l->problem;
    block b = find_block(l, block_index);
    int64_t size = (int64_t)cvl_element_bytes(p->type), row = l->vectors * l->lanes / l->width;
    /* The products with x's real and imaginary parts are neighbouring rows: dy * conj(x) is the first less i times the
       second. */
    for (int64_t r = 0; l->width == 2 && r < cvl_taps(p) * l->in; r += 2) {
        void *first = cvl_at(sums, r * row * size);
        cvl_dot_kernels_for(p->type)->add_rotated(first, first, -1, cvl_at(first, row * size), p->conjugate, 2 * row);
    }
    int64_t in_stride = l->x_in_lanes ? 1 : row * l->width, product = l->rows * row;
    int64_t products = p->axis[2].taps / l->joined_taps;
    cvl_tile taps = {.step = {1, 1, 1},
                     .count = {p->axis[0].taps, p->axis[1].taps, p->axis[2].taps},
                     .channel_stride = l->x_in_lanes ? row : 1,
                     .stride = {p->axis[1].taps * products * product, products * product,
                                l->joined_taps > 1 ? l->in / l->width * in_stride : product}};
    cvl_problem dw = l->dw;
    int64_t in_each = 1;
    if (cvl_taps(p) == 1) {
        /* The input channels make the longer row. */
        in_each = taps.count[2] = b.in;
        taps.stride[2] = in_stride;
        dw.axis[2].y_stride = dw.y_batch_stride;
    }
    for (int64_t o = 0; o < b.out; o += l->lanes)
        for (int64_t c = 0; c < b.in; c += in_each) {
            taps.item = b.first_in + c;
            taps.first_channel = b.group * p->group_out + b.first_out + o;
            taps.channels = cvl_min(l->lanes, b.out - o);
            cvl_tile_kernels_for(p->type)->finish(
                &dw, &taps, cvl_at(sums, (c * in_stride + o * taps.channel_stride) * size), NULL, l->call->dw);
        }
}

/* Halves the longer side of the block until its sums take a quarter of L2. */
static void choose_blocks(layer *l) {
    const cvl_problem *p = l->problem;
    double room = (double)cvl_this_machine()->l2_bytes / 4 / (double)cvl_real_bytes(p->type) / (double)cvl_taps(p);
    int64_t panel = cvl_gemm_kernels_for(p->type)->max_vectors * l->lanes, in = p->group_in * l->width,
            out = p->group_out * l->width;
    l->in = in;
    l->out = l->x_in_lanes ? out : cvl_round_up(out, l->lanes);
    while ((double)l->in * (double)l->out > room && (l->in > l->lanes || l->out > panel)) {
        if (l->out > panel && (l->out >= l->in || l->in <= l->lanes))
            l->out = cvl_round_up(l->out / 2, panel);
        else
            l->in = cvl_round_up(cvl_ceil_div(l->in, 2), l->lanes);
    }
    l->in_blocks = cvl_ceil_div(in, l->in);
    l->out_blocks = cvl_ceil_div(out, l->out);
}

static cvl_reduction plan(const cvl_problem *p, const cvl_parameters *parameters, layer *l) {
    *l = (layer){.problem = p,
                 .dy = cvl_reading_dy(p),
                 .dw = cvl_writing_dw(p),
                 .x_in_lanes = parameters->value[X_IN_LANES],
                 .width = 1 + cvl_is_complex(p->type),
                 .lanes = cvl_lanes(p->type),
                 .window_positions = 1};
    l->boxes = cvl_cut_into_boxes(p, cvl_min(parameters->value[POSITIONS], MOST_BOX_ROWS * p->axis[2].out));
    choose_blocks(l);
    l->joined_taps = p->axis[2].dilation == 1 ? p->axis[2].taps : 1;
    l->rows = l->x_in_lanes ? l->out : l->joined_taps * l->in;
    l->vectors = cvl_ceil_div(l->x_in_lanes ? l->joined_taps * l->in : l->out, l->lanes);
    for (int i = 0; i < CVL_AXES; i++)
        l->window_positions *=
            (double)(p->axis[i].taps == 1 ? l->boxes.size[i] : cvl_reach(&p->axis[i], l->boxes.size[i]));
    size_t real_bytes = cvl_real_bytes(p->type);
    int64_t products = cvl_taps(p) / l->joined_taps;
    l->window_bytes = cvl_bytes(l->window_positions * (double)l->in + (double)l->lanes, real_bytes);
    return (cvl_reduction){p->type,
                           p->groups * l->in_blocks * l->out_blocks,
                           l->boxes.count,
                           cvl_bytes((double)products * (double)l->rows * (double)(l->vectors * l->lanes), real_bytes),
                           l->window_bytes + cvl_bytes((double)(l->boxes.positions * l->out), real_bytes),
                           add_box,
                           write_block};
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    (void)constraints;
    if (p->group_in * p->group_out == 1)
        return "each group has a single channel";
    bool x_may_fill_lanes = !cvl_is_complex(p->type) && p->group_out < 2 * cvl_lanes(p->type);
    for (int32_t positions = 128; positions <= 512; positions *= 4)
        for (int32_t x_in_lanes = 0; x_in_lanes <= x_may_fill_lanes; x_in_lanes++) {
            cvl_parameters parameters = {{positions, x_in_lanes}};
            layer l;
            plan(p, &parameters, &l);
            if (l.window_positions <= MOST_WINDOW_RATIO * (double)positions)
                cvl_offer(list, parameters);
        }
    return list->count ? NULL : "its windows are too wide";
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    layer l;
    cvl_reduction reduction = plan(p, &choice->parameters, &l);
    cvl_estimate_reduction(&reduction, choice->threads, e);
    cvl_estimate_bias_gradient(p, choice->threads, e);
    int64_t products = cvl_taps(p) / l.joined_taps;
    double visits = (double)reduction.blocks * (double)reduction.boxes, positions = (double)l.boxes.positions;
    double term = visits * (double)products * cvl_term_slots(l.rows, l.vectors);
    e->run.of[CVL_MULTIPLY_ADDS] = term * positions;
    cvl_count_moved_reals(&e->run, p->type, visits * l.window_positions * (double)cvl_max(l.in, l.lanes / 2),
                          cvl_real_move(p->x_channel_stride == 1, l.width == 1));
    cvl_count_moved_reals(&e->run, p->type, visits * positions * (double)cvl_max(l.out, l.lanes / 2),
                          cvl_real_move(p->y_channel_stride == 1, l.width == 1));
    e->run.of[CVL_LOOP_STEPS] = term * (double)(4 + l.boxes.size[0] * l.boxes.size[1]) * 0.7;
    e->run.of[CVL_CALL_STEPS] = visits * (7 + (double)products) * CVL_GATHER_STEPS;
    e->run.of[CVL_PICKS] += 2 * (double)cvl_weight_count(p);
    cvl_count_weights(&e->run, p, (double)cvl_plain_weight_bytes(p), 1, 1, 0);
    cvl_count_arrays(e, p, CVL_ARRAYS_STREAMED);
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    layer l;
    cvl_reduction reduction = plan(&instance->problem, &instance->choice.parameters, &l);
    l.call = call;
    cvl_reduce(&reduction, &l, call);
    cvl_bias_gradient(&instance->problem, call);
    return CONVOLO_OK;
}

const cvl_algorithm cvl_gradient_direct_layer = {.name = "gradient_direct_layer",
                                                 .revision = 1,
                                                 .operation = CONVOLO_WEIGHT_GRADIENT,
                                                 .parameter_names = {"box", "x_in_lanes"},
                                                 .candidates = candidates,
                                                 .estimate = estimate,
                                                 .run = run};
