/* The tiles of direct_polyphase, its candidates and their cost. */
#include "core/machine.h"
#include "core/memory.h"
#include "cpu/counts.h"
#include "cpu/filter/cost.h"
#include "cpu/plain.h"
#include "cpu/resample/polyphase.h"

#include <math.h>

#define MOST_BUFFER_REALS 0x1p28 /* the tables hold 32 bits */
enum {
    PIXEL_CHANNELS = 16, /* of interleaved channels in one tile: a cache line or more */
    SMALLEST_TILE_BYTES = 16384
};

static bool is_filtered(const cvl_axis *a) { return a->taps > 1 || a->stuffing > 0; }

/* -1 unless there is just one. */
static int find_filtered_axis(const cvl_problem *p) {
    int count = 0, found = -1;
    for (int i = 0; i < CVL_AXES; i++)
        if (is_filtered(&p->axis[i])) {
            count++;
            found = i;
        }
    return count == 1 ? found : -1;
}

static void swap_axes(cvl_problem *p, int i, int j) {
    cvl_axis moved = p->axis[i];
    p->axis[i] = p->axis[j];
    p->axis[j] = moved;
}

/* Lines lie side by side along the innermost other axis, or else along the batch. */
static bool arrange_axes(const cvl_problem *p, cvl_polyphase *t) {
    cvl_problem *view = &t->view;
    *view = *p;
    for (int i = find_filtered_axis(p); i < CVL_AXES - 1; i++)
        swap_axes(view, i, i + 1);
    t->filtered = CVL_AXES - 1 - t->across;
    if (!t->across)
        return true;
    swap_axes(view, 1, 2);
    if (p->rank == 1) {
        view->axis[2] = (cvl_axis){p->batch, p->batch, 1, 1, 1, 0, p->x_batch_stride, p->y_batch_stride};
        view->batch = 1;
    }
    return view->axis[2].out > 1 && !cvl_is_complex(p->type);
}

static bool has_pixels(const cvl_problem *p) {
    const cvl_axis *last = &p->axis[CVL_AXES - 1];
    return cvl_abs(p->x_channel_stride) < cvl_abs(last->x_stride) ||
           cvl_abs(p->y_channel_stride) < cvl_abs(last->y_stride);
}

static bool shape_block(cvl_polyphase *t, int64_t periods) {
    const cvl_axis *a = cvl_filtered_axis(t);
    t->outputs = cvl_min(t->phases.period * periods, cvl_round_up(a->out, t->lanes));
    t->blocks = cvl_ceil_div(a->out, t->outputs);
    double positions = (double)(t->outputs - 1) * (double)a->stride + (double)((a->taps - 1) * a->dilation);
    if (positions > 0x1p52 || t->outputs % 2 != 0)
        return false;
    t->span = cvl_max((int64_t)positions / (a->stuffing + 1) + 1, t->lanes);
    t->advance = t->blocks > 1 ? t->phases.advance * periods : 0;
    /* A short overlap is cheaper to transpose twice than to load at odd addresses. */
    t->rows = t->across || t->advance == 0 || t->span <= 2 * t->advance ? t->span : t->advance;
    return t->across || (t->rows * t->ins >= t->lanes && t->outputs * t->outs >= t->lanes);
}

static bool lay_out_buffers(cvl_polyphase *t) {
    const cvl_axis *a = cvl_filtered_axis(t);
    const size_t real = cvl_real_bytes(t->view.type);
    const int64_t columns = cvl_sample_columns(t, t->columns), line = CVL_ALIGNMENT / (int64_t)real;
    /* An odd number of cache lines spreads the rows over the cache's sets. */
    t->row_reals = (cvl_ceil_div(columns, line) | 1) * line;
    double samples = (double)t->rows * (double)t->ins * (double)t->row_reals;
    double sums = (double)t->outputs * (double)t->outs * (double)t->row_reals;
    double gathered = ((double)(columns - 1) * (double)t->advance + (double)t->rows) * (double)t->ins;
    double entries =
        a->dilation == 1 ? (double)t->span : (double)t->outputs * (double)cvl_ceil_div(a->taps, t->phases.tap_step);
    if (samples + sums + gathered + entries + (double)a->taps > MOST_BUFFER_REALS)
        return false;
    t->table_entries = (int64_t)entries;
    t->worker_bytes = cvl_bytes(samples, real);
    t->sums_at = cvl_reserve(&t->worker_bytes, sums, real);
    t->line_at = cvl_reserve(&t->worker_bytes, t->across ? 0 : fmax(gathered, sums), real);
    return true;
}

bool cvl_tile_polyphase(const cvl_problem *p, const cvl_parameters *parameters, cvl_polyphase *t) {
    t->across = parameters->value[CVL_ACROSS_LINES];
    if (!arrange_axes(p, t))
        return false;
    t->phases = cvl_phases_of(cvl_filtered_axis(t));
    t->lanes = cvl_lanes(p->type);
    t->parts = 1 + cvl_is_complex(p->type);
    int64_t fitting = has_pixels(&t->view) ? cvl_ceil_div(PIXEL_CHANNELS, cvl_max(p->group_in, p->group_out)) : 1;
    t->groups = p->groups < 2 * fitting ? p->groups : fitting;
    t->ins = t->groups * p->group_in * t->parts;
    t->outs = t->groups * p->group_out * t->parts;
    if (!shape_block(t, parameters->value[CVL_BLOCK_PERIODS]))
        return false;
    int64_t all_columns = t->across ? t->view.axis[2].out : t->blocks;
    t->columns = cvl_min(parameters->value[CVL_ROW_VECTORS] * t->lanes, cvl_round_up(all_columns, t->lanes));
    t->pieces[0] = t->view.axis[0].out;
    t->pieces[1] = t->across ? t->blocks : t->view.axis[1].out;
    t->pieces[2] = cvl_ceil_div(all_columns, t->columns);
    t->tasks = t->view.batch * cvl_ceil_div(p->groups, t->groups) * t->pieces[0] * t->pieces[1] * t->pieces[2];
    return lay_out_buffers(t);
}

/* A narrow tile for a tight limit, the register tile, and a wider one where that is small or is mostly halo. */
static void offer_widths(const cvl_problem *p, bool across, int64_t periods, cvl_offers *list) {
    cvl_polyphase t;
    for (int32_t vectors = 1; vectors <= 1024; vectors *= vectors == 1 ? CVL_POLYPHASE_VECTORS : 4) {
        cvl_parameters parameters = {{across, (int32_t)periods, vectors}};
        if (!cvl_tile_polyphase(p, &parameters, &t))
            return;
        cvl_offer(list, parameters);
        bool is_wide = t.worker_bytes >= (across ? cvl_this_machine()->l2_bytes / 8 : SMALLEST_TILE_BYTES) &&
                       t.span / t.rows * 4 <= t.columns;
        if (t.pieces[2] == 1 || (vectors > 1 && is_wide))
            return;
    }
}

const char *cvl_polyphase_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    (void)constraints;
    int filtered = find_filtered_axis(p);
    if (filtered < 0 || (p->axis[filtered].stuffing == 0 && p->axis[filtered].stride == 1))
        return "is for a change of rate along one axis";
    if (!cvl_needs(p) && p->group_out >= cvl_lanes(p->type))
        return "leaves a stride with many output channels to the layers' algorithms";
    const cvl_axis *a = &p->axis[filtered];
    if (a->stride == 1 && p->group_in >= 4 * cvl_lanes(p->type))
        return "leaves the upsampling of many input channels to the layers' algorithms";
    const cvl_phases phases = cvl_phases_of(a);
    /* Blocks grow until the transposes are full, and the halo is a small part of them. */
    const int64_t enough = cvl_max(2 * cvl_lanes(p->type), cvl_min(4 * a->taps / phases.tap_step, 256));
    for (int64_t periods = 1; periods <= 256; periods *= 2) {
        offer_widths(p, false, periods, list);
        bool is_last = periods > 1 && (periods * phases.period >= a->out ||
                                       (periods * phases.advance >= enough && periods * phases.period >= 16));
        if (is_last || periods <= 2 || periods == 8)
            offer_widths(p, true, periods, list);
        if (is_last)
            break;
    }
    return list->count > 0 ? NULL : "would need too large a tile for this ratio";
}

#define LATENCY_SLOTS 4. /* for multiply-adds, that a term of one output takes however few vectors it has */
#define PAIR_STEPS 18.   /* around two outputs' loops */
#define ROW_STEPS 30.    /* to start moving a row of lines */
#define TILE_STEPS 550.

static cvl_move move_of(int64_t channels, int64_t channel_stride, int64_t step) {
    return cvl_real_move(step == 1 || (channels > 1 && channel_stride == 1), false);
}

void cvl_estimate_polyphase(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                            cvl_estimate *e) {
    (void)constraints;
    cvl_polyphase t;
    if (!cvl_tile_polyphase(p, &choice->parameters, &t))
        return;
    const cvl_axis *a = cvl_filtered_axis(&t), *last = &t.view.axis[2];
    const double tasks = (double)t.tasks, lanes = (double)t.lanes;
    const double vectors = (double)cvl_ceil_div(t.across ? last->out : t.blocks, t.lanes) / (double)t.pieces[2];
    const double strips = ceil(vectors / CVL_POLYPHASE_VECTORS);
    const double sums = tasks * (double)(t.outputs * t.outs * p->group_in * t.parts);
    const double terms = (double)a->taps / (double)(a->stuffing + 1);
    /* Outputs go in pairs that share their loads. Terms that only one of them has wait for a load, as do those whose
       rows lie at odd addresses. */
    const double lone = a->dilation > 1 ? terms : fmin(terms, (double)a->stride / (double)(a->stuffing + 1));
    const double slowed = terms * (t.rows < t.span ? 1.05 : 1) + 0.5 * lone;
    const double sample_vectors = vectors + (double)cvl_ceil_div((t.span - 1) / t.rows, t.lanes);
    const double gathered =
        t.across ? (double)t.span * vectors * lanes : vectors * lanes * (double)t.advance + (double)t.span;
    const double moved = tasks * ((double)cvl_round_up(t.rows * t.ins, t.lanes) * sample_vectors +
                                  (double)cvl_round_up(t.outputs * t.outs, t.lanes) * vectors);
    e->run.of[CVL_MULTIPLY_ADDS] = 1.2 * sums * slowed * fmax(vectors, strips * LATENCY_SLOTS);
    e->run.of[CVL_LOOP_STEPS] = sums * strips * PAIR_STEPS / 2;
    e->run.of[CVL_SHUFFLES] = t.across ? 0 : 1.5 * moved;
    cvl_count_moved_reals(&e->run, p->type, tasks * gathered * (double)t.ins,
                          move_of(t.ins / t.parts, p->x_channel_stride, last->x_stride));
    cvl_count_moved_vectors(&e->run, p->type, tasks * vectors * (double)(t.outputs * t.outs),
                            move_of(t.outs / t.parts, p->y_channel_stride, last->y_stride));
    e->run.of[CVL_CALL_STEPS] = tasks * (TILE_STEPS + (t.across ? (double)(t.span + t.outputs) * ROW_STEPS : 0));
    cvl_add_traffic(&e->run, CVL_REREAD_BYTES, 2 * moved * cvl_this_machine()->vector_bytes, (double)t.worker_bytes);
    cvl_count_arrays(e, p, CVL_ARRAYS_STREAMED);
    e->pack.of[CVL_PICKS] = (double)cvl_weight_count(p);
    e->tasks = t.tasks;
    e->workspace_bytes = cvl_bytes((double)t.worker_bytes, (size_t)choice->threads);
    e->packed_bytes = cvl_plain_weight_bytes(p);
}
