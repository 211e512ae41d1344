/* direct_polyphase: changes the rate along one axis, with all phases in one pass over x. */
#include "cpu/resample/polyphase.h"

#include "core/memory.h"
#include "core/view.h"
#include "kernels/io/tile.h"

typedef struct plan {
    cvl_polyphase tiling;
    int64_t first_sample; /* of the first block */
    int32_t *row_at;
    cvl_output_terms terms[]; /* of a block's outputs */
} plan;

/* The packed taps are sorted by their remainder, so that each output's follow one another. */
static int64_t packed_tap(const cvl_axis *a, const cvl_phases *phases, int64_t remainder) {
    return remainder * (a->taps / phases->tap_step) + cvl_min(remainder, a->taps % phases->tap_step);
}

static int32_t row_of(const cvl_polyphase *t, int64_t sample) {
    return (int32_t)(sample % t->rows * t->ins * t->row_reals + sample / t->rows);
}

/* Without dilation the outputs share the table's entries; with it, each has its own. */
static convolo_status create(cvl_instance *instance) {
    cvl_polyphase t;
    (void)cvl_tile_polyphase(&instance->problem, &instance->choice.parameters, &t);
    plan *made = instance->state = cvl_allocate(sizeof *made + (size_t)t.outputs * sizeof *made->terms +
                                                (size_t)t.table_entries * sizeof *made->row_at);
    if (!made)
        return CONVOLO_OUT_OF_MEMORY;
    const cvl_axis *a = cvl_filtered_axis(&t);
    *made = (plan){t, -cvl_floor_div(a->before, a->stuffing + 1), (int32_t *)(made->terms + t.outputs)};
    for (int64_t i = 0; i < t.span && a->dilation == 1; i++)
        made->row_at[i] = row_of(&t, i);
    for (int64_t output = 0, entries = 0; output < t.outputs; output++) {
        const cvl_terms terms = cvl_terms_of(a, &t.phases, output);
        const int64_t sample = terms.sample - made->first_sample;
        made->terms[output] = (cvl_output_terms){(int32_t)(a->dilation == 1 ? sample : entries), (int32_t)terms.count,
                                                 (int32_t)packed_tap(a, &t.phases, terms.tap)};
        for (int64_t i = 0; i < terms.count && a->dilation > 1; i++)
            made->row_at[entries++] = row_of(&t, sample + i * t.phases.sample_step);
    }
    return CONVOLO_OK;
}

static uint64_t packed_layout(const cvl_instance *instance) {
    const cvl_polyphase *t = instance->state;
    return CVL_DIGEST(t->phases.tap_step, cvl_filtered_axis(t)->taps, cvl_filtered_axis(t)->w_stride);
}

static convolo_status pack(const cvl_instance *instance, const cvl_call *call) {
    const cvl_polyphase *t = instance->state;
    const cvl_problem *p = &instance->problem;
    const cvl_axis *a = cvl_filtered_axis(t);
    const int64_t step = t->phases.tap_step, size = (int64_t)cvl_element_bytes(p->type);
    const int64_t remainders[] = {0, a->taps % step, step};
    for (int i = 0; i < 2; i++) {
        const int64_t count = a->taps / step + (i == 0);
        const cvl_view to = {{cvl_out_channels(p), p->group_in, 1, remainders[i + 1] - remainders[i], count},
                             {p->group_in * a->taps, a->taps, 0, count, 1}};
        cvl_view from = {{to.n[0], to.n[1], 1, to.n[3], count},
                         {p->w_out_stride, p->w_in_stride, 0, a->w_stride, count > 1 ? a->w_stride * step : 0}};
        if (count > 0 && to.n[3] > 0)
            cvl_view_copy(&to, cvl_at(call->packed, packed_tap(a, &t->phases, remainders[i]) * size), &from,
                          cvl_at(call->w, remainders[i] * a->w_stride * size), (size_t)size);
    }
    return CONVOLO_OK;
}

/* One task: where its outputs are, and where its buffers hold them. */
typedef struct task {
    const plan *plan;
    const cvl_call *call;
    cvl_tile outputs;
    int64_t first_group, groups, columns;
    void *samples, *sums, *line;
    cvl_prefetch_range *ahead; /* in x and y */
} task;

static void *reals_at(const cvl_polyphase *t, const void *base, int64_t reals) {
    return cvl_at(base, reals * (int64_t)cvl_real_bytes(t->view.type));
}

/* Across lines, the buffer is the rows themselves; otherwise it is a line of pixels. */
static void set_buffer_strides(const cvl_polyphase *t, int64_t reals, cvl_tile *tile) {
    tile->channel_stride = t->across ? t->row_reals : 1;
    tile->stride[2] = 1;
    tile->stride[t->filtered] = reals / t->parts * tile->channel_stride;
}

/* Where a tile starts if the array holds it as the line would, and NULL otherwise. Then the next task's tile follows
   it, so `ahead` is aimed at as many of its positions as are new. */
static void *find_line(const task *k, const cvl_array *array, const cvl_tile *tile, int64_t new_positions,
                       cvl_prefetch_range *ahead) {
    const cvl_polyphase *t = &k->plan->tiling;
    bool is_dense = array->stride[2] == tile->channels && tile->channels == tile->stride[2] &&
                    (tile->channels == 1 || array->stride[CVL_CHANNELS] == 1);
    if (t->across || !is_dense)
        return NULL;
    const int64_t bytes = cvl_array_bytes(array, 2, new_positions);
    const int64_t bursts = t->outputs / 2 * t->outs * cvl_ceil_div(t->columns, CVL_POLYPHASE_VECTORS * t->lanes);
    ahead->next = cvl_array_address(array, tile->item, tile->first_channel, tile->first) +
                  (uintptr_t)cvl_array_bytes(array, 2, tile->count[2]);
    ahead->end = ahead->next + (uintptr_t)cvl_min(bytes, (int64_t)cvl_this_machine()->l2_bytes / 4);
    ahead->burst = cvl_round_up((int64_t)(ahead->end - ahead->next) / bursts + 1, CVL_CACHE_LINE);
    for (int i = 0; i < CVL_AXES; i++)
        if (array->storage || tile->first[i] < 0 || tile->first[i] + tile->count[i] > array->n[i])
            return NULL;
    return cvl_array_at(array, tile->item, tile->first_channel, tile->first);
}

static void gather(const task *k, int64_t first_block) {
    const cvl_polyphase *t = &k->plan->tiling;
    const cvl_problem *p = &t->view;
    cvl_tile tile = k->outputs;
    tile.first_channel = k->first_group * p->group_in;
    tile.channels = k->groups * p->group_in;
    for (int i = 0; i < CVL_AXES; i++)
        if (i != t->filtered) {
            tile.first[i] = tile.first[i] * p->axis[i].stride - p->axis[i].before;
            tile.step[i] = p->axis[i].stride;
        }
    /* Idle lanes get samples too, since rubbish may be subnormal and slow. */
    const int64_t columns = cvl_sample_columns(t, k->columns);
    tile.count[2] = t->across ? columns : (columns - 1) * t->advance + t->rows;
    tile.count[1] = t->across ? t->span : 1;
    tile.first[t->filtered] = k->plan->first_sample + first_block * t->advance;
    set_buffer_strides(t, t->ins, &tile);
    const cvl_array x = cvl_array_x(p, k->call->x);
    void *in_place = find_line(k, &x, &tile, k->columns * t->advance, &k->ahead[0]);
    if (!in_place)
        cvl_tile_kernels_for(p->type)->gather(p, &tile, k->call->x, t->across ? k->samples : k->line);
    if (!t->across)
        cvl_polyphase_kernels_for(p->type)->transpose(true, k->samples, t->rows * t->ins, t->row_reals,
                                                      columns / t->lanes, in_place ? in_place : k->line,
                                                      t->advance * t->ins);
}

/* A complex product is four real ones. */
static void filter(const task *k) {
    const cvl_polyphase *t = &k->plan->tiling;
    const cvl_problem *p = &t->view;
    const cvl_polyphase_rows rows = {.terms = k->plan->terms,
                                     .row_at = k->plan->row_at,
                                     .outputs = cvl_min(t->outputs, cvl_round_up(k->outputs.count[t->filtered], 2)),
                                     .vectors = cvl_ceil_div(k->columns, t->lanes),
                                     .weight_step = t->parts,
                                     .sum_stride = t->outs * t->row_reals,
                                     .ahead = k->ahead};
    for (int64_t out = 0; out < k->outputs.channels * t->parts; out++)
        for (int64_t route = 0; route < p->group_in * t->parts; route++) {
            int64_t channel = out / t->parts, part = out % t->parts, source = route / t->parts;
            int64_t weight_part = route % t->parts;
            int64_t in = (channel / p->group_out * p->group_in + source) * t->parts + (part ^ weight_part);
            int64_t kernel = (k->outputs.first_channel + channel) * p->group_in + source;
            bool subtracts = weight_part == 1 && (part == 0) != p->conjugate;
            cvl_polyphase_kernels_for(p->type)->filter(
                &rows, reals_at(t, k->samples, in * t->row_reals),
                reals_at(t, k->call->packed, kernel * cvl_filtered_axis(t)->taps * t->parts + weight_part),
                route == 0  ? CVL_STORE
                : subtracts ? CVL_SUBTRACT
                            : CVL_ADD,
                reals_at(t, k->sums, out * t->row_reals));
        }
}

static void finish(const task *k, void *in_y) {
    const cvl_polyphase *t = &k->plan->tiling;
    const cvl_problem *p = &t->view;
    bool stores_in_place = in_y && !k->call->bias && cvl_adds_only_bias(&p->epilogue) &&
                           k->outputs.count[2] % (t->lanes * t->outputs) == 0;
    if (!t->across)
        cvl_polyphase_kernels_for(p->type)->transpose(false, k->sums, t->outputs * t->outs, t->row_reals,
                                                      cvl_ceil_div(k->columns, t->lanes),
                                                      stores_in_place ? in_y : k->line, t->outputs * t->outs);
    const cvl_destination to = cvl_destination_at(p, k->call, 0);
    if (!stores_in_place)
        cvl_finish_tile(p, &k->outputs, t->across ? k->sums : k->line, &to);
}

static void run_tile(const void *shared, int64_t number, int worker) {
    const cvl_job *job = shared;
    task k = {job->instance->state,
              job->call,
              {.step = {1, 1, 1}, .count = {1, 1, 1}},
              .ahead = (cvl_prefetch_range[2]){{0}}};
    const cvl_polyphase *t = &k.plan->tiling;
    const cvl_problem *p = &t->view;
    k.samples = cvl_at(job->call->workspace, worker * (int64_t)t->worker_bytes);
    k.sums = cvl_at(k.samples, (int64_t)t->sums_at);
    k.line = cvl_at(k.samples, (int64_t)t->line_at);
    cvl_tile *tile = &k.outputs;
    for (int i = CVL_AXES - 1; i >= 0; i--)
        tile->first[i] = cvl_next_digit(&number, t->pieces[i]);
    k.first_group = cvl_next_digit(&number, cvl_ceil_div(p->groups, t->groups)) * t->groups;
    k.groups = cvl_min(t->groups, p->groups - k.first_group);
    tile->item = number;
    tile->first_channel = k.first_group * p->group_out;
    tile->channels = k.groups * p->group_out;
    tile->first[2] *= t->columns;
    tile->count[2] = k.columns = cvl_min(t->columns, (t->across ? p->axis[2].out : t->blocks) - tile->first[2]);
    const int64_t first_block = tile->first[t->filtered], first_output = first_block * t->outputs;
    tile->first[t->filtered] = first_output;
    tile->count[t->filtered] = cvl_min(tile->count[t->filtered] * t->outputs, cvl_filtered_axis(t)->out - first_output);
    set_buffer_strides(t, t->outs, tile);
    const cvl_array y = cvl_array_y(p, k.call->y);
    void *in_y = find_line(&k, &y, tile, tile->count[2], &k.ahead[1]);
    gather(&k, first_block);
    filter(&k);
    finish(&k, in_y);
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    cvl_parallel_for(&call->team, instance->estimate.tasks, run_tile, &(cvl_job){instance, call});
    return CONVOLO_OK;
}

const cvl_algorithm cvl_direct_polyphase = {.name = "direct_polyphase",
                                            .serves = CVL_NEEDS_GATHER | CVL_NEEDS_FINISH | CVL_NEEDS_STUFFING,
                                            .parameter_names = {"across_lines", "periods", "vectors"},
                                            .candidates = cvl_polyphase_candidates,
                                            .estimate = cvl_estimate_polyphase,
                                            .create = create,
                                            .pack = pack,
                                            .packed_layout = packed_layout,
                                            .run = run};
