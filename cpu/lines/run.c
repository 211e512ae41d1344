/* Walks a tile: fills the ring, and takes each output's slab through the passes down to a row of y. */
#include "cpu/lines/run.h"

#include "core/border.h"
#include "core/memory.h"
#include "cpu/lines/layout.h"
#include "kernels/io/line.h"
#include "kernels/lines/boxes.h"
#include "kernels/lines/fixed.h"

#include <string.h>

enum { ROWS_AHEAD = 2 };

typedef struct walk {
    const cvl_problem *problem;
    const cvl_line_layout *layout;
    const cvl_call *call;
    const cvl_line_set *set;
    const cvl_line_kernels *sums;
    const cvl_fixed_kernels *fixed;
    char *memory;
    const void **slabs; /* of the current sum's taps */
    cvl_line_gather gather;
    const char *x;    /* at the tile's item, channel and place before the ring's axis; NULL outside */
    int64_t gathered; /* the ring has had the slabs before this one */
    int64_t first[CONVOLO_MAX_FORWARD_RANK], count[CONVOLO_MAX_FORWARD_RANK], place[CONVOLO_MAX_FORWARD_RANK];
    cvl_tile row;                    /* of y, without the channels that the piece before has too */
    int64_t shared_channels;         /* those */
    bool sums_into_y, only_converts; /* the finish is left out, or is one conversion */
    cvl_prefetch_range ahead[2];
} walk;

static int64_t bytes_of(const walk *w, int64_t lanes) { return lanes * w->gather.lane_bytes; }

/* ---- Gathering ---- */

/* From `x` along an axis to a position of the tile's input. */
static const char *step_in(const walk *w, const char *x, int axis, int64_t position) {
    const cvl_problem *p = w->problem;
    const cvl_axis *a = cvl_axis_at(p, axis);
    int64_t index = cvl_border_index(a->mode, w->first[axis] * a->stride - a->before + position, a->n);
    return x && index != CVL_OUTSIDE ? x + index * a->x_stride * cvl_stored_bytes(p->type, p->x_storage) : NULL;
}

/* The processor's own prefetchers do not follow pieces of rows. */
static void prefetch_row(const walk *w, const char *row) {
    cvl_prefetch_range range;
    cvl_aim_at_line(&w->gather, row, false, &range);
    while (range.next < range.end)
        cvl_prefetch_burst(&range);
}

// NOLINTNEXTLINE(misc-no-recursion): one level for each axis
static void gather_slab(const walk *w, int axis, const char *x, char *slab) {
    const int next = axis + 1;
    if (next == w->layout->last_axis) {
        cvl_gather_line(&w->gather, x, slab);
        return;
    }
    const int64_t reach = cvl_reach(cvl_axis_at(w->problem, next), w->count[next]);
    const bool is_cut = next + 1 == w->layout->last_axis && w->layout->axis[next + 1].cut.pieces > 1;
    for (int64_t i = 0; i < reach; i++) {
        if (is_cut && i + ROWS_AHEAD < reach)
            prefetch_row(w, step_in(w, x, next, i + ROWS_AHEAD));
        gather_slab(w, next, step_in(w, x, next, i), slab + bytes_of(w, i * w->layout->axis[next].slab_lanes));
    }
}

/* The ring's slabs must be asked for in order. `slabs` is where a later axis has its own. */
static char *slab_at(walk *w, int axis, char *slabs, int64_t position) {
    const cvl_line_layout *l = w->layout;
    const int64_t bytes = bytes_of(w, l->axis[axis].slab_lanes);
    if (axis != l->ring_axis)
        return slabs + position * bytes;
    for (; w->gathered <= position; w->gathered++)
        gather_slab(w, axis, step_in(w, w->x, axis, w->gathered), slabs + w->gathered % l->ring_slabs * bytes);
    return slabs + position % l->ring_slabs * bytes;
}

/* At the rows that the next outputs will gather, or at what follows a lone one. */
static void aim_ahead(walk *w, int rows) {
    const int axis = w->layout->ring_axis;
    for (int i = 0; i < 2 && axis == w->layout->last_axis - 1; i++) {
        bool follows = w->count[axis] == 1;
        const char *row = i < rows ? step_in(w, w->x, axis, follows ? 0 : w->gathered + i) : NULL;
        cvl_aim_at_line(&w->gather, row, follows, &w->ahead[i]);
    }
}

/* ---- Sums ---- */

/* Of the slabs in the table, `offset` lanes in. */
static cvl_line_sum describe_sum(walk *w, int axis, int64_t offset, int rows) {
    const cvl_line_layout *l = w->layout;
    const cvl_line_terms *terms = &w->set->terms[axis];
    const cvl_line_place *places = cvl_at(w->set, (int64_t)l->axis[axis].lines_at);
    const void **lines = cvl_at(w->memory, (int64_t)l->table_at);
    const int64_t count = terms->singles + 2 * terms->pairs,
                  shift = rows > 1 ? count / cvl_axis_at(w->problem, axis)->taps : 0;
    for (int64_t i = 0; i < count; i++)
        lines[i] = cvl_at(w->slabs[places[i].slab], bytes_of(w, places[i].lanes + offset));
    for (int64_t i = count - shift; i < count; i++)
        lines[i + shift] = cvl_at(w->slabs[places[i].slab + 1], bytes_of(w, places[i].lanes + offset));
    return (cvl_line_sum){.lines = lines,
                          .weights = cvl_at(w->set, (int64_t)l->axis[axis].weights_at),
                          .phases = l->phases[w->set->is_fixed],
                          .phase_bytes = l->axis[axis].terms * l->term_bytes,
                          .singles = terms->singles,
                          .pairs = terms->pairs,
                          .subtracts = terms->subtracts,
                          .shift = shift,
                          .ahead = w->ahead};
}

static void run_sum(const walk *w, cvl_line_sum *sum, bool is_last) {
    if (w->set->is_fixed) {
        w->fixed->sum(sum, is_last ? w->set->store : (cvl_fixed_store){0});
        return;
    }
    const bool is_complex = cvl_is_complex(w->problem->type);
    if (is_last && w->layout->taps_a_vector) {
        sum->shift = w->layout->taps_a_vector;
        w->sums->sum_along(sum);
        return;
    }
    if (sum->shift) {
        (w->problem->in_order ? w->sums->sum_twice_in_order : w->sums->sum_twice)(sum);
        return;
    }
    if (w->problem->in_order) {
        (is_complex ? w->sums->sum_complex_in_order : w->sums->sum_in_order)(sum);
        return;
    }
    int64_t singles = sum->singles, pairs = sum->pairs;
    do {
        sum->singles = cvl_min(singles, CVL_TERMS_A_SUM);
        sum->pairs = cvl_min(pairs, CVL_TERMS_A_SUM - sum->singles);
        (is_complex ? w->sums->sum_complex : w->sums->sum)(sum);
        sum->lines += sum->singles + 2 * sum->pairs;
        sum->weights = cvl_at(sum->weights, (sum->singles + sum->pairs) * w->layout->term_bytes);
        sum->accumulates = true;
        singles -= sum->singles;
        pairs -= sum->pairs;
    } while (singles + pairs > 0);
}

/* ---- Rows of y ---- */

static cvl_destination place_row(walk *w) {
    const cvl_problem *p = w->problem;
    int64_t offset = 0;
    for (int i = 0; i < p->outer_rank; i++)
        offset += w->place[i] * p->outer[i].y_stride;
    for (int a = 0; a < CVL_AXES; a++)
        w->row.first[a] = w->place[p->outer_rank + a];
    return cvl_destination_at(p, w->call, offset);
}

static void *row_in_y(walk *w) {
    const cvl_array y = cvl_array_y(w->problem, place_row(w).y);
    return cvl_array_at(&y, w->row.item, w->row.first_channel, w->row.first);
}

/* So that the conversion finds its row in the cache. */
static void aim_at_y(walk *w, int64_t lanes) {
    const int64_t bytes = cvl_number_bytes(w->problem->type, w->problem->y_storage);
    const uintptr_t row = (uintptr_t)row_in_y(w);
    w->ahead[0] = (cvl_prefetch_range){row, row + (uintptr_t)(lanes * bytes), cvl_line_burst(&w->gather, bytes)};
}

/* Sums in fixed point are in y's storage type already. */
static void finish_row(walk *w, char *sums) {
    const cvl_problem *p = w->problem;
    if (w->only_converts) {
        w->gather.convert.store(p->y_storage, cvl_epilogue_parts(&p->epilogue) & CVL_TRUNCATES, row_in_y(w), sums,
                                w->row.count[2] * w->layout->pixel_lanes);
        return;
    }
    if (!w->set->is_fixed) {
        const cvl_destination to = place_row(w);
        cvl_finish_tile(p, &w->row, sums + w->shared_channels * (int64_t)cvl_element_bytes(p->type), &to);
        return;
    }
    const cvl_array y = cvl_array_y(p, NULL);
    const int64_t together = p->y_channel_stride == 1 ? w->row.channels : 1;
    char *first = row_in_y(w);
    for (int64_t c = 0; c < w->row.channels; c += together)
        w->gather.convert.copy_spaced(first + cvl_array_bytes(&y, CVL_CHANNELS, c), cvl_array_bytes(&y, 2, 1),
                                      sums + (w->shared_channels + c) * y.bytes, w->row.stride[2] * y.bytes,
                                      w->row.count[2], together * y.bytes);
}

/* The last pass, for one row or for two that follow each other on the ring's axis. A stride along the row is left to
   the finish. */
static void sum_rows(walk *w, int axis, int64_t offset, int rows) {
    const cvl_line_layout *l = w->layout;
    int64_t *place = &w->place[l->ring_axis];
    cvl_line_sum sum = describe_sum(w, axis, offset, rows);
    sum.count = ((w->row.count[2] - 1) * w->problem->axis[2].stride + 1) * l->pixel_lanes;
    for (int i = 0; i < rows; i++, ++*place)
        sum.to[i] = w->sums_into_y ? row_in_y(w) : w->memory + l->axis[l->last_axis].sums_at[i];
    *place -= rows;
    if (w->only_converts && !w->sums_into_y && w->ahead[0].next >= w->ahead[0].end)
        aim_at_y(w, sum.count);
    run_sum(w, &sum, true);
    if (w->sums_into_y)
        return;
    for (int i = 0; i < rows; i++, ++*place)
        finish_row(w, sum.to[i]);
    *place -= rows;
}

// NOLINTNEXTLINE(misc-no-recursion): one level for each axis
static void sum_dense_rows(walk *w, int axis, int64_t offset, int rows) {
    const cvl_line_layout *l = w->layout;
    if (axis == l->last_axis)
        sum_rows(w, l->ring_axis, offset, rows);
    for (int64_t i = 0; axis < l->last_axis && i < w->count[axis]; i++) {
        w->place[axis] = w->first[axis] + i;
        sum_dense_rows(w, axis + 1, offset + i * cvl_axis_at(w->problem, axis)->stride * l->axis[axis].slab_lanes,
                       rows);
    }
}

static void filter_along_row(walk *w, char *row) {
    const cvl_line_layout *l = w->layout;
    const cvl_box_kernels *boxes = cvl_box_kernels_for(w->problem->type);
    int64_t spacing = l->pixel_lanes, count = w->gather.count * l->pixel_lanes;
    w->slabs[0] = row;
    for (int level = 1; level <= l->levels.count; level++, spacing *= 4) {
        char *means = w->memory + l->levels.first_at + (size_t)(level - 1) * l->levels.bytes;
        (w->set->is_fixed ? w->fixed->average_four : boxes->average_four)(means, row, spacing, count -= 3 * spacing);
        w->slabs[level] = row = means;
    }
    if (l->levels.top_runs)
        boxes->sum_windows(row, spacing, l->levels.top_taps, cvl_box_scale(l->levels.top_taps),
                           w->row.count[2] * l->pixel_lanes);
    sum_rows(w, l->last_axis, 0, 1);
}

/* ---- The other axes ---- */

static int64_t lanes_in_use(const walk *w, int axis) {
    return cvl_reach(cvl_axis_at(w->problem, axis + 1), w->count[axis + 1]) * w->layout->axis[axis + 1].slab_lanes;
}

static char *slide_fixed_window(walk *w, int axis, char *slabs, int64_t output) {
    const size_t *sums_at = w->layout->axis[axis].sums_at;
    const int64_t taps = cvl_axis_at(w->problem, axis)->taps;
    const cvl_fixed_window window = {w->memory + sums_at[0], w->memory + sums_at[1], cvl_box_scale_bits(taps),
                                     w->problem->x_storage == CONVOLO_STORAGE_I8, lanes_in_use(w, axis)};
    if (output == 0)
        memset(window.total, 0, (size_t)bytes_of(w, window.count));
    for (int64_t k = output > 0 ? taps - 1 : 0; k < taps; k++)
        w->fixed->slide(&window, slab_at(w, axis, slabs, output + k),
                        output > 0 ? slab_at(w, axis, slabs, output - 1) : NULL);
    return window.mean;
}

/* In floating point, van Herk's method on whole slabs, in place: kernels/lines/boxes.c. */
static char *sum_window(walk *w, int axis, char *slabs, int64_t output) {
    if (w->set->is_fixed)
        return slide_fixed_window(w, axis, slabs, output);
    const cvl_box_kernels *boxes = cvl_box_kernels_for(w->problem->type);
    const int64_t taps = cvl_axis_at(w->problem, axis)->taps, lanes = lanes_in_use(w, axis);
    char *newest = slab_at(w, axis, slabs, output + taps - 1), *oldest = slab_at(w, axis, slabs, output);
    if (output % taps > 0)
        boxes->extend_prefix(oldest, w->memory + w->layout->axis[axis].sums_at[0], newest, cvl_box_scale(taps),
                             output % taps == 1, lanes);
    for (int64_t k = taps - 1; output % taps == 0 && k >= 0; k--)
        boxes->extend_suffix(slab_at(w, axis, slabs, output + k),
                             k < taps - 1 ? slab_at(w, axis, slabs, output + k + 1) : NULL, cvl_box_scale(taps), lanes);
    return oldest;
}

/* Fills the table of slabs for this output, and for the next if they can share their loads. Returns for how many. */
static int list_slabs(walk *w, int axis, char *slabs, int64_t output) {
    const cvl_axis *a = cvl_axis_at(w->problem, axis);
    const cvl_line_terms *terms = &w->set->terms[axis];
    int rows = 1 + (cvl_can_share_loads(w->problem, axis, terms->singles) && terms->is_whole && !w->set->is_fixed &&
                    output + 1 < w->count[axis]);
    const int64_t first = output * a->stride, bytes = bytes_of(w, w->layout->axis[axis].slab_lanes);
    const char *end = axis == w->layout->ring_axis ? slabs + w->layout->ring_slabs * bytes : NULL;
    slab_at(w, axis, slabs, first + cvl_reach(a, rows) - 1);
    const char *slab = slab_at(w, axis, slabs, first);
    for (int64_t k = 0; k < a->taps + rows - 1; k++) {
        if (k > 0)
            slab += (a->dilation - (end && end - slab <= a->dilation * bytes ? w->layout->ring_slabs : 0)) * bytes;
        w->slabs[k] = slab;
    }
    return rows;
}

// NOLINTNEXTLINE(misc-no-recursion): one level for each axis
static void filter_axis(walk *w, int axis, char *slabs) {
    const cvl_line_layout *l = w->layout;
    const cvl_line_axis *own = &l->axis[axis];
    if (axis == l->last_axis) {
        filter_along_row(w, slabs);
        return;
    }
    for (int64_t output = 0, rows = 1; output < w->count[axis]; output += rows) {
        const int64_t position = output * cvl_axis_at(w->problem, axis)->stride;
        char *filtered[2] = {w->memory + own->sums_at[0], w->memory + own->sums_at[1]};
        if (axis == l->ring_axis)
            w->gathered = cvl_max(w->gathered, position);
        if (own->pass == CVL_SUMS_TAPS)
            rows = list_slabs(w, axis, slabs, output);
        else
            filtered[0] = own->pass ? sum_window(w, axis, slabs, output) : slab_at(w, axis, slabs, position);
        if (axis == l->ring_axis)
            aim_ahead(w, (int)rows);
        w->place[axis] = w->first[axis] + output;
        if (!cvl_is_separable(w->problem)) {
            sum_dense_rows(w, axis + 1, 0, (int)rows);
            continue;
        }
        if (own->pass == CVL_SUMS_TAPS) {
            cvl_line_sum sum = describe_sum(w, axis, 0, (int)rows);
            sum.count = lanes_in_use(w, axis);
            sum.to[0] = filtered[0];
            sum.to[1] = filtered[1];
            run_sum(w, &sum, false);
        }
        for (int64_t i = 0; i < rows; i++, w->place[axis]++)
            filter_axis(w, axis + 1, filtered[i]);
    }
}

/* ---- Tasks ---- */

static bool y_lies_as_lines(const walk *w) {
    const cvl_problem *p = w->problem;
    const int64_t channels = w->layout->channels.size;
    return p->axis[2].stride == 1 && w->shared_channels == 0 && (channels == 1 || p->y_channel_stride == 1) &&
           (p->axis[2].y_stride == channels || p->axis[2].out == 1);
}

static void run_tile(const void *shared, int64_t task, int worker) {
    const cvl_job *job = shared;
    const cvl_problem *p = &job->instance->problem;
    const cvl_line_layout *l = job->instance->state;
    walk w = {p, l, job->call, .sums = cvl_line_kernels_for(p->type), .fixed = cvl_fixed_kernels_for(p->type)};
    w.memory = cvl_at(w.call->workspace, worker * (int64_t)l->worker_bytes);
    w.slabs = cvl_at(w.memory, (int64_t)l->slabs_at);
    for (int i = l->last_axis; i >= 0; i--) {
        const cvl_cut *cut = &l->axis[i].cut;
        w.place[i] = w.first[i] = cut->pieces > 1 ? cvl_next_digit(&task, cut->pieces) * cut->size : 0;
        w.count[i] = cvl_min(cut->size, cut->n - w.first[i]);
    }
    const int64_t piece = cvl_next_digit(&task, l->channels.pieces), channel = cvl_piece_start(&l->channels, piece);
    const cvl_axis *row = &p->axis[2];
    const cvl_array x = cvl_array_x(p, w.call->x);
    w.set = cvl_at(w.call->packed, l->sets > 1 ? piece * (int64_t)l->set_bytes : 0);
    w.x = cvl_array_at(&x, task, channel / p->group_out, CVL_ORIGIN);
    for (int i = 0; i < l->ring_axis; i++)
        w.x = step_in(&w, w.x, i, 0);
    w.gather = (cvl_line_gather){p,
                                 *cvl_convert_kernels_for(p->type),
                                 (int64_t)cvl_real_bytes(p->type),
                                 l->channels.size,
                                 w.first[l->last_axis] * row->stride - row->before,
                                 cvl_reach(row, w.count[l->last_axis])};
    if (w.set->is_fixed) {
        w.gather.convert.load = w.fixed->load;
        w.gather.convert.fill = w.fixed->fill;
        w.gather.lane_bytes = sizeof(int16_t);
    }
    w.shared_channels = piece * l->channels.size - channel;
    w.row = (cvl_tile){task,
                       channel + w.shared_channels,
                       l->channels.size - w.shared_channels,
                       .step = {1, 1, 1},
                       .count = {1, 1, w.count[l->last_axis]},
                       .channel_stride = 1,
                       .stride = {0, 0, l->channels.size * row->stride}};
    w.only_converts =
        y_lies_as_lines(&w) && !w.call->bias && (cvl_epilogue_parts(&p->epilogue) & ~(unsigned)CVL_TRUNCATES) == 0;
    w.sums_into_y = w.set->is_fixed ? y_lies_as_lines(&w) : w.only_converts && !p->y_storage;
    filter_axis(&w, l->ring_axis, w.memory + l->ring_at);
}

convolo_status cvl_run_lines(const cvl_instance *instance, const cvl_call *call) {
    cvl_parallel_for(&call->team, ((const cvl_line_layout *)instance->state)->tasks, run_tile,
                     &(cvl_job){instance, call});
    return CONVOLO_OK;
}
