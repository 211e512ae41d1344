/* Weight gradients as dot products of dy with shifted x, for one pair of channels of a group at a time. The lanes lie
   along the rows, which serves any problem, or across the groups, which suits depthwise layers. */
#include "core/memory.h"
#include "cpu/counts.h"
#include "cpu/gradient/gradient.h"

#include <assert.h>
#include <string.h>

enum { BOX_VECTORS, GROUP_VECTORS };

/* The taps that one block takes, and how far they may spread: its sums and its window must stay in cache. */
#define MOST_SET_TAPS 1024
/* Groups that lie side by side are gathered this many vectors at a time, so that memory is read in long runs. */
#define MOST_GROUP_VECTORS 9

/* Pixels that lie a multiple of this apart crowd into too few of the cache's sets to be read in place. */
#define CROWDING_BYTES 1024

static const cvl_parameters plain_parameters = {{128, 0}};

/* Taps `period` apart read one phase of the input, `tap_step` of its samples apart. A set is a run of such taps. */
typedef struct tap_sets {
    int64_t period, tap_step, taps, phases, count;
    int64_t window; /* samples under a whole box and set */
} tap_sets;

typedef struct dots {
    cvl_problem x, dy, dw;
    const cvl_call *call;
    bool across_groups;
    int64_t lanes;               /* elements in a vector */
    int64_t vectors;             /* of a block's groups, side by side; 1 along the rows */
    int64_t block_groups, pitch; /* a position takes `pitch` elements */
    cvl_boxes boxes;
    tap_sets sets[CVL_AXES];
    int64_t set_taps;
    size_t window_bytes, box_bytes;
} dots;

typedef struct block {
    int64_t group, groups, out, in;
    int64_t first_tap[CVL_AXES], taps[CVL_AXES];
} block;

/* False where a phase has fewer sets than the first. */
static bool find_block(const dots *d, int64_t index, block *b) {
    bool has_taps = true;
    for (int i = CVL_AXES - 1; i >= 0; i--) {
        const tap_sets *s = &d->sets[i];
        int64_t set = cvl_next_digit(&index, s->count);
        b->first_tap[i] = set % s->phases + set / s->phases * s->taps * s->period;
        b->taps[i] = cvl_min(s->taps, cvl_ceil_div(cvl_max(d->x.axis[i].taps - b->first_tap[i], 0), s->period));
        has_taps = has_taps && b->taps[i] > 0;
    }
    b->in = cvl_next_digit(&index, d->x.group_in);
    b->out = cvl_next_digit(&index, d->x.group_out);
    b->group = index * d->block_groups;
    b->groups = cvl_min(d->block_groups, d->x.groups - b->group);
    return has_taps;
}

static void correlate_box(const dots *d, const block *b, const cvl_tile *box, const cvl_tile *window, const char *dy,
                          const char *x, char *sums) {
    int64_t width = 1 + cvl_is_complex(d->x.type), size = (int64_t)cvl_element_bytes(d->x.type);
    const tap_sets *s = d->sets;
    const cvl_dots shape = {box->count[1],
                            box->count[2] * (d->across_groups ? d->lanes : 1) * width,
                            b->taps[2],
                            (d->across_groups ? d->pitch : d->lanes) * width,
                            box->stride[1] * width,
                            window->stride[1] * width,
                            s[2].tap_step * d->pitch * width,
                            (d->across_groups ? box->stride[2] : d->lanes) * width};
    for (int64_t plane = 0; plane < box->count[0]; plane++)
        for (int64_t i = 0; i < b->taps[0]; i++)
            for (int64_t j = 0; j < b->taps[1]; j++)
                cvl_dot_kernels_for(d->x.type)->correlate(
                    &shape, dy + plane * box->stride[0] * size,
                    x + ((plane + i * s[0].tap_step) * window->stride[0] + j * s[1].tap_step * window->stride[1]) *
                            size,
                    sums + (i * s[1].taps + j) * s[2].taps * cvl_this_machine()->vector_bytes);
}

static bool reads_dy_in_place(const dots *d, int64_t groups) {
    return !cvl_is_complex(d->x.type) &&
           (d->across_groups ? d->dy.x_channel_stride == 1 && groups % d->lanes == 0 : d->dy.axis[2].x_stride == 1);
}

/* Of the points first + i * step, i < count: those from *low up to *high lie inside the axis. */
static void clip(const cvl_axis *a, int64_t first, int64_t step, int64_t count, int64_t *low, int64_t *high) {
    *low = first >= 0 ? 0 : cvl_min(cvl_ceil_div(-first, step), count);
    *high = first + (count - 1) * step < a->n ? count : cvl_max(cvl_floor_div(a->n - 1 - first, step) + 1, *low);
}

static bool may_read_x_in_place(const dots *d) {
    const cvl_axis *a = d->x.axis;
    if (a[0].mode != CONVOLO_MODE_ZEROS || a[1].mode != CONVOLO_MODE_ZEROS || a[2].mode != CONVOLO_MODE_ZEROS)
        return false;
    if (d->across_groups)
        return d->x.x_channel_stride == 1 && a[2].x_stride * (int64_t)cvl_real_bytes(d->x.type) % CROWDING_BYTES != 0;
    /* Along the rows, each output at a border would take a whole vector. */
    return a[2].x_stride == 1 && a[2].stride == 1 && a[2].before <= 0 &&
           cvl_reach(&a[2], a[2].out) - a[2].before <= a[2].n;
}

/* One row of taps, for `shape.rows` rows of a box. `x` is in column 0, and `first` is the column under the first output
   and tap. Outputs near the borders go singly, with the taps that meet samples. */
static void correlate_clipped(const dots *d, const block *b, cvl_dots shape, int64_t outputs, int64_t first,
                              const char *dy, const char *x, char *sums) {
    const cvl_axis *a = &d->x.axis[2];
    const int64_t size = (int64_t)cvl_real_bytes(d->x.type), vector_bytes = cvl_this_machine()->vector_bytes;
    const int64_t tap_step = d->sets[2].period * a->dilation, vectors = cvl_ceil_div(b->groups, d->lanes);
    int64_t inner_end, unused;
    clip(a, first + (b->taps[2] - 1) * tap_step, a->stride, outputs, &unused, &inner_end);
    for (int64_t p = 0, count; p < outputs; p += count) {
        int64_t low, high;
        clip(a, first + p * a->stride, tap_step, b->taps[2], &low, &high);
        shape.taps = high - low;
        count = shape.taps == b->taps[2] ? inner_end - p : 1;
        shape.length = count * (d->across_groups ? d->lanes : 1);
        const int64_t in_x = (first + p * a->stride + low * tap_step) * a->x_stride * size;
        for (int64_t v = 0; v < vectors && shape.taps > 0; v++)
            cvl_dot_kernels_for(d->x.type)->correlate(&shape, dy + p * a->y_stride * size + v * vector_bytes,
                                                      x + in_x + v * vector_bytes,
                                                      sums + (v * d->set_taps + low) * vector_bytes);
    }
}

/* For real types. Products with padded zeros are left out. */
static void correlate_in_place(const dots *d, const block *b, const cvl_tile *box, const cvl_tile *window,
                               const char *dy, const cvl_array *x, char *sums) {
    const cvl_axis *a = d->x.axis;
    const tap_sets *s = d->sets;
    const int64_t size = (int64_t)cvl_real_bytes(d->x.type);
    cvl_dots shape = {.step = d->across_groups ? a[2].stride * a[2].x_stride : d->lanes,
                      .dy_row = a[1].y_stride,
                      .x_row = a[1].stride * a[1].x_stride,
                      .x_tap = s[2].period * a[2].dilation * a[2].x_stride,
                      .dy_step = d->across_groups ? a[2].y_stride : d->lanes};
    for (int64_t plane = 0; plane < box->count[0]; plane++)
        for (int64_t tap = 0; tap < b->taps[0] * b->taps[1]; tap++) {
            const int64_t i = tap / b->taps[1], j = tap % b->taps[1];
            int64_t place[CVL_AXES] = {window->first[0] + (plane + i * s[0].tap_step) * a[0].stride,
                                       window->first[1] + j * s[1].tap_step * a[1].stride};
            int64_t low, high;
            clip(&a[1], place[1], a[1].stride, box->count[1], &low, &high);
            if (place[0] < 0 || place[0] >= a[0].n || low == high)
                continue;
            place[1] += low * a[1].stride;
            shape.rows = high - low;
            correlate_clipped(d, b, shape, box->count[2], window->first[2],
                              dy + (plane * a[0].y_stride + low * a[1].y_stride) * size,
                              cvl_array_at(x, box->item, b->group, place),
                              sums + (i * s[1].taps + j) * s[2].taps * cvl_this_machine()->vector_bytes);
        }
}

static void add_box(const void *shared, int64_t block_index, int64_t box_index, void *sums, void *staging) {
    const dots *d = shared;
    block b;
    if (!find_block(d, block_index, &b))
        return;
    convolo_type type = d->x.type;
    cvl_tile box = cvl_box(&d->x, &d->boxes, box_index, d->pitch);
    box.first_channel = b.group;
    box.channels = b.groups;
    box.channel_stride = 1;
    cvl_tile window = box;
    for (int64_t i = CVL_AXES - 1, stride = d->pitch; i >= 0; stride *= window.count[i--]) {
        const cvl_axis *a = &d->x.axis[i];
        window.first[i] = box.first[i] * a->stride + b.first_tap[i] * a->dilation - a->before;
        window.step[i] = a->stride;
        window.count[i] = box.count[i] + (b.taps[i] - 1) * d->sets[i].tap_step;
        window.stride[i] = stride;
    }
    char *x = staging, *dy = x + d->window_bytes;
    const cvl_problem *p = &d->dw; /* still has the inputs' own channel strides */
    const void *first_x = cvl_channel_at(cvl_array_x(p, d->call->x), b.in);
    const void *first_dy = cvl_channel_at(cvl_array_y(&d->x, d->call->dy), b.out);
    if (reads_dy_in_place(d, b.groups)) {
        const cvl_array dy_array = cvl_array_x(&d->dy, first_dy), x_array = cvl_array_x(&d->x, first_x);
        dy = cvl_array_at(&dy_array, box.item, box.first_channel, box.first);
        memcpy(box.stride, dy_array.stride, sizeof box.stride);
        if (may_read_x_in_place(d)) {
            correlate_in_place(d, &b, &box, &window, dy, &x_array, sums);
            return;
        }
    } else {
        if (d->across_groups && b.groups % d->lanes != 0)
            memset(staging, 0, d->window_bytes + d->box_bytes);
        cvl_tile_kernels_for(type)->gather(&d->dy, &box, first_dy, dy);
    }
    cvl_tile_kernels_for(type)->gather(&d->x, &window, first_x, x);
    const int64_t vector_bytes = cvl_this_machine()->vector_bytes;
    for (int64_t part = 0; part <= cvl_is_complex(type); part++) {
        /* A real dot product gives the real part of dy * conj(x); with dy turned by -i it gives the imaginary part. */
        if (part == 1)
            cvl_dot_kernels_for(type)->add_rotated(dy, NULL, p->conjugate ? 1 : -1, dy, false,
                                                   2 * cvl_tile_positions(&box) * d->pitch);
        for (int64_t v = 0; v * d->lanes < b.groups; v++)
            correlate_box(d, &b, &box, &window, dy + v * vector_bytes, x + v * vector_bytes,
                          cvl_at(sums, (part * d->vectors + v) * d->set_taps * vector_bytes));
    }
}

static void write_block(const void *shared, int64_t block_index, void *sums, void *staging) {
    const dots *d = shared;
    block b;
    if (!find_block(d, block_index, &b))
        return;
    convolo_type type = d->x.type;
    int parts = 1 + cvl_is_complex(type);
    for (int part = 0; part < parts && !d->across_groups; part++)
        cvl_dot_kernels_for(type)->sum_lanes(cvl_at(sums, part * d->set_taps * cvl_this_machine()->vector_bytes),
                                             d->set_taps, 0, 1, cvl_at(staging, part * (int64_t)cvl_real_bytes(type)),
                                             parts);
    if (parts == 2 && d->across_groups)
        cvl_dot_kernels_for(type)->join_parts(sums,
                                              cvl_at(sums, d->vectors * d->set_taps * cvl_this_machine()->vector_bytes),
                                              d->vectors * d->set_taps * cvl_lanes(type));
    cvl_tile taps = {.item = b.in, .channel_stride = 1};
    for (int64_t i = CVL_AXES - 1, stride = d->across_groups ? d->lanes : 1; i >= 0; stride *= d->sets[i--].taps) {
        taps.first[i] = b.first_tap[i];
        taps.step[i] = d->sets[i].period;
        taps.count[i] = b.taps[i];
        taps.stride[i] = stride;
    }
    int64_t size = (int64_t)cvl_element_bytes(type);
    for (int64_t first = 0; first < b.groups; first += d->lanes) {
        taps.first_channel = b.group + first;
        taps.channels = cvl_min(d->lanes, b.groups - first);
        cvl_tile_kernels_for(type)->finish(&d->dw, &taps,
                                           d->across_groups ? cvl_at(sums, first * d->set_taps * size) : staging, NULL,
                                           cvl_at(d->call->dw, b.out * d->x.w_out_stride * size));
    }
}

/* A tile's channels are groups here, so the channel strides are a group's. */
static cvl_reduction plan(const cvl_problem *p, const cvl_parameters *parameters, dots *d) {
    bool across_groups = parameters->value[GROUP_VECTORS] > 0;
    int64_t box_vectors = parameters->value[BOX_VECTORS];
    int64_t size = (int64_t)cvl_element_bytes(p->type), vector_bytes = cvl_this_machine()->vector_bytes;
    *d = (dots){.x = *p,
                .dy = cvl_reading_dy(p),
                .dw = cvl_writing_dw(p),
                .across_groups = across_groups,
                .lanes = vector_bytes / size,
                .set_taps = 1};
    d->x.x_channel_stride *= p->group_in;
    d->dy.x_channel_stride *= p->group_out;
    d->dw.y_channel_stride *= p->group_out;
    d->vectors = cvl_max(parameters->value[GROUP_VECTORS], 1);
    d->block_groups = across_groups ? d->vectors * d->lanes : 1;
    /* An odd number of vectors spreads a row over the cache's sets. */
    d->pitch = across_groups ? (d->vectors | 1) * d->lanes : 1;
    int64_t positions = across_groups ? box_vectors : box_vectors * vector_bytes / size, window = 1;
    d->boxes = cvl_cut_into_boxes(p, positions);
    int64_t blocks = cvl_ceil_div(p->groups, d->block_groups) * p->group_in * p->group_out;
    for (int i = CVL_AXES - 1; i >= 0; i--) {
        const cvl_axis *a = &p->axis[i];
        tap_sets *s = &d->sets[i];
        int64_t divisor = cvl_gcd(a->stride, a->dilation), rest = 1;
        *s = (tap_sets){.period = a->stride / divisor, .tap_step = a->dilation / divisor};
        assert(s->tap_step > 0);
        for (int outer = 0; outer < i; outer++)
            rest *= d->boxes.size[outer];
        int64_t spare = cvl_max(4 * positions / (window * rest) - d->boxes.size[i], 0);
        int64_t phase_taps = cvl_ceil_div(a->taps, s->period);
        int64_t most = cvl_min(cvl_min(MOST_SET_TAPS, box_vectors) / d->set_taps, spare / s->tap_step + 1);
        int64_t runs = cvl_ceil_div(phase_taps, most);
        s->taps = cvl_ceil_div(phase_taps, runs);
        s->phases = cvl_min(s->period, a->taps);
        s->count = s->phases * runs;
        s->window = d->boxes.size[i] + (s->taps - 1) * s->tap_step;
        window *= s->window;
        d->set_taps *= s->taps;
        blocks *= s->count;
    }
    d->window_bytes = cvl_bytes((double)(window * d->pitch), size);
    d->box_bytes = cvl_bytes((double)(d->boxes.positions * d->pitch), size);
    return (cvl_reduction){p->type,
                           blocks,
                           d->boxes.count,
                           cvl_bytes((double)(d->vectors * d->set_taps << cvl_is_complex(p->type)), vector_bytes),
                           d->window_bytes + d->box_bytes,
                           add_box,
                           write_block};
}

static void reduce(const cvl_problem *p, const cvl_parameters *parameters, const cvl_call *call) {
    dots d;
    cvl_reduction reduction = plan(p, parameters, &d);
    d.call = call;
    cvl_reduce(&reduction, &d, call);
}

void cvl_estimate_plain_gradient(const cvl_problem *problem, int threads, cvl_estimate *estimate) {
    dots d;
    cvl_reduction reduction = plan(problem, &plain_parameters, &d);
    int64_t tasks = estimate->tasks;
    cvl_estimate_reduction(&reduction, threads, estimate);
    estimate->tasks = tasks;
}

void cvl_plain_gradient(const cvl_problem *problem, const cvl_call *call) { reduce(problem, &plain_parameters, call); }

static const char *row_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    (void)p;
    for (int32_t vectors = constraints->workspace_limit == SIZE_MAX ? 256 : 16; vectors <= 1024; vectors *= 4)
        cvl_offer(list, (cvl_parameters){{vectors}});
    return NULL;
}

static const char *group_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    if (p->groups == 1 || p->group_in * p->group_out > 4)
        return "needs several groups of very few channels";
    int64_t vectors = cvl_ceil_div(p->groups << cvl_is_complex(p->type), cvl_lanes(p->type));
    int64_t together = p->x_channel_stride == 1 ? cvl_ceil_div(vectors, cvl_ceil_div(vectors, MOST_GROUP_VECTORS)) : 1;
    row_candidates(p, constraints, list);
    for (int i = 0, boxes = list->count; i < boxes; i++) {
        list->parameters[i].value[GROUP_VECTORS] = 1;
        cvl_offer(list, (cvl_parameters){
                            {list->parameters[i].value[BOX_VECTORS] / (together > 1 ? 2 : 1), (int32_t)together}});
    }
    return NULL;
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    dots d;
    cvl_reduction reduction = plan(p, &choice->parameters, &d);
    bool across = d.across_groups;
    cvl_estimate_reduction(&reduction, choice->threads, e);
    cvl_estimate_bias_gradient(p, choice->threads, e);
    double visits = (double)reduction.blocks * (double)reduction.boxes, width = 1 + cvl_is_complex(p->type);
    double rows = (double)(d.boxes.size[0] * d.boxes.size[1]);
    double vectors = rows * (double)cvl_ceil_div(d.boxes.size[2] * d.block_groups, d.lanes);
    bool x_rows = p->axis[2].x_stride == 1 && p->axis[2].stride == 1, dy_rows = p->axis[2].y_stride == 1;
    double x_reals = visits * (double)d.window_bytes / (double)cvl_real_bytes(p->type);
    double dy_reals = visits * (double)d.box_bytes / (double)cvl_real_bytes(p->type);
    /* Each run of a few cache lines, far from the last, waits for memory. */
    const bool in_short_runs = across && p->x_channel_stride == 1 && p->groups > d.block_groups;
    e->run.of[CVL_RELOADS] = in_short_runs ? 4 * (x_reals + dy_reals) / (double)d.pitch : 0;
    cvl_count_arrays(e, p, in_short_runs ? CVL_ARRAYS_AWAITED : CVL_ARRAYS_STREAMED);
    if (reads_dy_in_place(&d, cvl_min(p->groups, d.block_groups))) {
        dy_reals = 0;
        x_reals = may_read_x_in_place(&d) ? 0 : x_reals;
    }
    cvl_count_moved_reals(&e->run, p->type, x_reals,
                          cvl_real_move(across ? d.x.x_channel_stride == 1 : x_rows, across && x_rows && width == 1));
    cvl_count_moved_reals(
        &e->run, p->type, dy_reals,
        cvl_real_move(across ? d.dy.x_channel_stride == 1 : dy_rows, across && dy_rows && width == 1));
    e->run.of[across ? CVL_MULTIPLY_ADDS : CVL_LOADS] = 1.2 * visits * (double)d.set_taps * vectors * width;
    e->run.of[CVL_CALL_STEPS] = visits * (700 + 50 * (double)(d.sets[0].window * d.sets[1].window));
    e->run.of[CVL_LOOP_STEPS] = visits * 14 * rows * (double)(d.sets[0].taps * d.sets[1].taps * d.vectors);
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    reduce(&instance->problem, &instance->choice.parameters, call);
    cvl_bias_gradient(&instance->problem, call);
    return CONVOLO_OK;
}

const cvl_algorithm cvl_gradient_direct_rows = {.name = "gradient_direct_rows",
                                                .revision = 1,
                                                .operation = CONVOLO_WEIGHT_GRADIENT,
                                                .parameter_names = {"box"},
                                                .candidates = row_candidates,
                                                .estimate = estimate,
                                                .run = run};

const cvl_algorithm cvl_gradient_direct_groups = {.name = "gradient_direct_groups",
                                                  .revision = 1,
                                                  .operation = CONVOLO_WEIGHT_GRADIENT,
                                                  .parameter_names = {"box", "vectors"},
                                                  .candidates = group_candidates,
                                                  .estimate = estimate,
                                                  .run = run};
