/* Takes each block through the gather, the algorithm and the finish. */
#include "core/border.h"
#include "cpu/adapter/worker.h"

#include <stdatomic.h>

typedef struct block {
    const cvl_instance *instance;
    const cvl_call *call;
    cvl_worker worker;
    int64_t piece[CVL_CUTS], outer[CVL_OUTER_AXES]; /* its place */
    /* What is being moved: `items` of this tile, the first at `at` in its buffer, and x or the destination. */
    cvl_tile tile;
    int64_t items, item_stride, at;
    const void *x;
    cvl_destination to;
} block;

/* ---- Moves, which the block's threads share ---- */

static int64_t parts_of_item(const block *b) { return cvl_ceil_div(b->worker.call.team.threads, b->items); }

/* Narrows the tile to one task's, along the buffer's outermost dimension. Returns its place there, in bytes. */
static int64_t take_part(const block *b, int64_t task, cvl_tile *tile) {
    int64_t parts = parts_of_item(b), part = cvl_next_digit(&task, parts);
    *tile = b->tile;
    tile->item += task;
    int64_t *first = &tile->first_channel, *count = &tile->channels,
            stride = tile->channels > 1 ? tile->channel_stride : 0;
    for (int a = 0; a < CVL_AXES; a++)
        if (tile->count[a] > 1 && tile->stride[a] > stride) {
            first = &tile->first[a];
            count = &tile->count[a];
            stride = tile->stride[a];
        }
    int64_t start = *count * part / parts;
    *first += start;
    *count = *count * (part + 1) / parts - start;
    return (b->at + task * b->item_stride + start * stride) * (int64_t)cvl_element_bytes(b->instance->problem.type);
}

static bool is_empty(const cvl_tile *tile) {
    return tile->channels == 0 || tile->count[0] == 0 || tile->count[1] == 0 || tile->count[2] == 0;
}

static void gather_part(const void *shared, int64_t task, int thread) {
    (void)thread;
    const block *b = shared;
    const cvl_problem *p = &b->instance->problem;
    cvl_tile tile;
    int64_t at = take_part(b, task, &tile);
    if (!is_empty(&tile))
        cvl_tile_kernels_for(p->type)->gather(p, &tile, b->x, cvl_at(b->worker.buffer[CVL_SAMPLES], at));
}

static bool stores_long_sums(const block *b) {
    return (b->worker.adapted->blocking.needs & CVL_NEEDS_EXACT) && cvl_stores_long_sums(&b->instance->problem) &&
           !b->call->bias;
}

static void finish_part(const void *shared, int64_t task, int thread) {
    (void)thread;
    const block *b = shared;
    const cvl_problem *p = &b->instance->problem;
    cvl_tile tile;
    int64_t at = take_part(b, task, &tile);
    void *sums = cvl_at(b->worker.buffer[CVL_SUMS], at);
    if (is_empty(&tile))
        return;
    if (stores_long_sums(b))
        cvl_store_long_sums(p, &tile, sums, cvl_at(b->worker.buffer[CVL_SECOND], at), b->to.y);
    else
        cvl_finish_tile(p, &tile, sums, &b->to);
}

static void move(const block *b, cvl_task part) {
    cvl_parallel_for(&b->worker.call.team, b->items * parts_of_item(b), part, b);
}

/* ---- One block ---- */

static int64_t start_of(const block *b, int cut) {
    return cvl_piece_start(&b->worker.adapted->blocking.cut[cut], b->piece[cut]);
}

/* Returns the block's samples at one tap of the outer axes. */
static const void *gather(block *b, const int64_t *outer_tap) {
    const cvl_problem *p = &b->instance->problem;
    const cvl_blocking *blocking = &b->worker.adapted->blocking;
    const cvl_array x = cvl_array_x(p, b->call->x), buffer = cvl_array_x(&blocking->block, NULL);
    b->tile = (cvl_tile){.item = start_of(b, CVL_CUT_ITEMS),
                         .first_channel = start_of(b, CVL_CUT_GROUPS) * p->group_in,
                         .channels = cvl_in_channels(&blocking->block),
                         .step = {1, 1, 1},
                         .channel_stride = buffer.stride[CVL_CHANNELS]};
    if (blocking->reads_in_place)
        return cvl_array_at(&x, b->tile.item, b->tile.first_channel, CVL_ORIGIN);
    for (int a = 0; a < CVL_AXES; a++) {
        b->tile.first[a] = start_of(b, a) * p->axis[a].stride - p->axis[a].before + blocking->block.axis[a].before;
        b->tile.count[a] = buffer.n[a];
        b->tile.stride[a] = buffer.stride[a];
    }
    b->x = b->call->x;
    for (int i = 0; i < p->outer_rank && b->x; i++) {
        const cvl_axis *a = &p->outer[i];
        int64_t index =
            cvl_border_index(a->mode, b->outer[i] * a->stride + outer_tap[i] * a->dilation - a->before, a->n);
        b->x = index == CVL_OUTSIDE ? NULL : cvl_at(b->x, index * a->x_stride * x.bytes);
    }
    b->items = blocking->block.batch;
    b->item_stride = buffer.stride[CVL_ITEMS];
    b->at = 0;
    move(b, gather_part);
    return b->worker.buffer[CVL_SAMPLES];
}

/* Leaves out what a block that was moved back shares with the one before. */
static void finish(block *b) {
    const cvl_problem *p = &b->instance->problem;
    const cvl_blocking *blocking = &b->worker.adapted->blocking;
    const cvl_array buffer = cvl_array_y(&blocking->block, NULL);
    int64_t first[CVL_CUTS], count[CVL_CUTS], outer = 0;
    _Static_assert((int)CVL_CUT_GROUPS == CVL_CHANNELS && (int)CVL_CUT_ITEMS == CVL_ITEMS,
                   "cuts are numbered as dimensions");
    b->at = 0;
    for (int i = 0; i < CVL_CUTS; i++) {
        int64_t each = i == CVL_CUT_GROUPS ? p->group_out : 1, size = blocking->cut[i].size;
        int64_t shared = b->piece[i] * size - start_of(b, i);
        first[i] = b->piece[i] * size * each;
        count[i] = (size - shared) * each;
        b->at += shared * each * buffer.stride[i];
    }
    b->tile = (cvl_tile){first[CVL_CUT_ITEMS],
                         first[CVL_CUT_GROUPS],
                         count[CVL_CUT_GROUPS],
                         {first[0], first[1], first[2]},
                         {1, 1, 1},
                         {count[0], count[1], count[2]},
                         buffer.stride[CVL_CHANNELS],
                         {buffer.stride[0], buffer.stride[1], buffer.stride[2]}};
    b->items = count[CVL_CUT_ITEMS];
    b->item_stride = buffer.stride[CVL_ITEMS];
    for (int i = 0; i < p->outer_rank; i++)
        outer += b->outer[i] * p->outer[i].y_stride;
    b->to = cvl_destination_at(p, b->call, outer);
    if ((blocking->needs & CVL_NEEDS_EXACT) && !stores_long_sums(b))
        b->worker.kernels->add(b->worker.buffer[CVL_SUMS], b->worker.buffer[CVL_SECOND], blocking->y_reals);
    move(b, finish_part);
}

typedef struct job {
    const cvl_instance *instance;
    const cvl_call *call;
    _Atomic convolo_status *failure;
} job;

static void run_one(const void *shared, int64_t task, int thread) {
    const job *j = shared;
    const cvl_problem *p = &j->instance->problem;
    const cvl_adapted *a = j->instance->state;
    block b = {j->instance, j->call, {a, cvl_buffer_kernels_for(p->type), j->call->packed}};
    cvl_worker *w = &b.worker;
    w->call =
        (cvl_call){.workspace = cvl_at(j->call->workspace, thread * (int64_t)a->worker_bytes), .team = j->call->team};
    w->call.team.threads = a->choice.threads;
    for (int i = 0; i < CVL_BUFFERS; i++)
        w->buffer[i] = cvl_at(w->call.workspace, (int64_t)a->buffer_at[i]);
    /* Neighbours along the outer axes share most of their samples. */
    for (int i = p->outer_rank - 1; i >= 0; i--)
        b.outer[i] = cvl_next_digit(&task, p->outer[i].out);
    for (int i = 0; i < CVL_CUTS; i++) {
        int cut = i < CVL_AXES ? CVL_AXES - 1 - i : i;
        b.piece[cut] = cvl_next_digit(&task, a->blocking.cut[cut].pieces);
    }
    int64_t outer_tap[CVL_OUTER_AXES] = {0};
    w->set.piece = b.piece[CVL_CUT_GROUPS];
    for (; w->set.outer_tap < a->blocking.outer_taps; w->set.outer_tap++, cvl_next_tap(p, p->outer_rank, outer_tap)) {
        const void *x = gather(&b, outer_tap);
        if (a->blocking.needs & CVL_NEEDS_MASK)
            cvl_sum_skipping_nan(w);
        else if (a->blocking.needs & CVL_NEEDS_EXACT)
            cvl_sum_exactly(w);
        else
            cvl_add_block(w, CVL_AS_GIVEN, x, w->buffer[CVL_SUMS]);
    }
    if (w->status == CONVOLO_OK)
        finish(&b);
    else
        *j->failure = w->status;
}

convolo_status cvl_run_adapted(const cvl_instance *instance, const cvl_call *call) {
    const cvl_adapted *a = instance->state;
    if (a->blocking.writes_in_place)
        return cvl_run_in_place(instance, call);
    _Atomic convolo_status failure = CONVOLO_OK;
    const job j = {instance, call, &failure};
    if (a->shares_blocks)
        cvl_parallel_for(&call->team, a->blocking.blocks, run_one, &j);
    else
        for (int64_t i = 0; i < a->blocking.blocks && failure == CONVOLO_OK; i++)
            run_one(&j, i, 0);
    return failure;
}
