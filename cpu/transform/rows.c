/* Dense rows with the lanes along them. A joined row is a matrix as wide as a radix: its columns are transformed, and
   one kernel transposes, twiddles and transforms its lines. An even number of reals goes as half as many complex
   numbers, joined or by any other method. */
#include "core/memory.h"
#include "cpu/transform/dft.h"

#include <math.h>

/* Rows take each step this many bytes at a time, so that no step waits for the stores of the one before. */
#define ROW_GROUP_BYTES 8192
#define MOST_ROWS_IN_GROUP 32
#define LONGEST_FETCHED_ROW_BYTES 8192 /* longer ones would push each other out of the first cache */
#define JOIN_WORK 0.55                 /* beyond a pass of the same radix */
#define WHOLE_ROW_SHARE 0.7            /* of the work, where one kernel does all */
#define COLLIDING_SLOWNESS 1.5
#define UNTANGLING_WORK 0.55

typedef struct row_plan {
    cvl_dft dft;
    convolo_fft_kind kind;
    int64_t points, group; /* complex numbers in a row, and rows that take each step together */
    double scale;
    const void *untangling;
    size_t paired_bytes; /* the workspace starts with the rows that are untangled */

    const cvl_dft *inner; /* if the row is not joined */
    const cvl_columns *columns;
    cvl_radix_pass join;
    cvl_join_kernel whole_rows; /* may be NULL */
} row_plan;

/* The distance counts reals. */
typedef struct rows {
    char *data;
    int64_t distance;
} rows;

static int64_t row_bytes(const cvl_sweep_engine *e, int64_t points) { return 2 * points * e->real_bytes; }

static int64_t rows_in_group(const cvl_sweep_engine *e, int64_t points) {
    return cvl_clamp(ROW_GROUP_BYTES / row_bytes(e, points), 1, MOST_ROWS_IN_GROUP);
}

/* ---- Running ---- */

static rows rows_from(const row_plan *p, rows all, int64_t first) {
    return (rows){cvl_reals_on(p->dft.engine, all.data, first * all.distance), all.distance};
}

/* Where the last step will write, and what the next group will read, are fetched meanwhile. */
static void join_rows(const row_plan *p, int64_t count, rows in, rows out, char *buffer, const char *ahead[2]) {
    const cvl_sweep_engine *e = p->dft.engine;
    const cvl_columns *columns = p->columns;
    cvl_join_call join = {count, in.data, out.data, in.distance, out.distance, p->scale, NULL, ahead[1], buffer};
    if (p->whole_rows) {
        p->whole_rows(&p->join, &join);
        return;
    }
    const int64_t stride = 2 * (int64_t)p->join.radix, width = stride / e->lanes, line_bytes = stride * e->real_bytes;
    join.from = buffer;
    join.slot = columns->slot;
    join.from_distance = (columns->inner ? columns->room : columns->n) * stride;
    for (int64_t row = 0; row < (columns->inner ? count : 1); row++)
        columns->run(columns, &(cvl_columns_call){width, cvl_whole_points(rows_from(p, in, row).data, stride),
                                                  .buffer = cvl_reals_on(e, buffer, row * join.from_distance),
                                                  .scale = 1, .ahead[1] = {ahead[0], line_bytes}, .more = count - 1,
                                                  .distance = in.distance});
    e->passes->join[p->join.radix](&p->join, &join);
}

static void untangle_rows(const row_plan *p, int64_t count, rows in, rows out) {
    for (int64_t row = 0; row < count; row++)
        p->dft.engine->moves->untangle_row(cvl_sign_of(p->kind), p->points, p->untangling, rows_from(p, in, row).data,
                                           rows_from(p, out, row).data);
}

static void run(const cvl_dft *dft, const cvl_dft_call *call) {
    const row_plan *p = (const row_plan *)dft;
    const rows in = {(char *)call->in, call->distance[CVL_INPUT]}, out = {call->out, call->distance[CVL_OUTPUT]};
    const rows paired = {call->workspace, 2 * p->points};
    const int64_t group = p->whole_rows && !p->untangling ? call->count : p->group;
    const bool fetches = call->count > 1 && row_bytes(dft->engine, p->points) <= LONGEST_FETCHED_ROW_BYTES;
    char *buffer = call->workspace + p->paired_bytes;
    for (int64_t first = 0; first < call->count; first += group) {
        int64_t taken = cvl_min(group, call->count - first);
        rows from = rows_from(p, in, first), to = rows_from(p, out, first);
        rows source = p->kind == CONVOLO_FFT_C2R ? paired : from, target = p->kind == CONVOLO_FFT_R2C ? paired : to;
        if (p->kind == CONVOLO_FFT_C2R)
            untangle_rows(p, taken, from, paired);
        if (p->inner)
            p->inner->run(
                p->inner,
                &(cvl_dft_call){
                    taken, source.data, target.data, {source.distance, target.distance}, {1, 1}, buffer, call->team});
        else
            join_rows(p, taken, source, target, buffer,
                      (const char *[]){fetches ? to.data : NULL, fetches ? rows_from(p, from, taken).data : buffer});
        if (p->kind == CONVOLO_FFT_R2C)
            untangle_rows(p, taken, paired, to);
    }
}

/* ---- Planning ---- */

static int64_t points_of(const cvl_dft_request *r) { return cvl_is_half_real(r->kind) ? r->n / 2 : r->n; }

static bool applies(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    return cvl_has_dense_rows(r) && (!cvl_is_half_real(r->kind) || r->n % 2 == 0) && points_of(r) >= e->lanes;
}

static double untangling_work(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    double bytes = (double)row_bytes(e, points_of(r));
    return cvl_is_half_real(r->kind)
               ? UNTANGLING_WORK * bytes / (double)e->vector_bytes * cvl_crowding(2 * bytes) + CVL_CALL_WORK / 2
               : 0;
}

static row_plan *start_plan(cvl_sweep_engine *e, const cvl_dft_request *r, cvl_roots *roots) {
    row_plan *p = cvl_sweep_engine_take(e, 1, sizeof *p);
    if (!p || !cvl_roots_create(roots, e, r->n, cvl_sign_of(r->kind)))
        return NULL;
    *p = (row_plan){{run, e}, r->kind, points_of(r), cvl_min(r->count, rows_in_group(e, points_of(r))), r->scale};
    p->dft.grain = p->group;
    if (!cvl_is_half_real(r->kind))
        return p;
    p->untangling = cvl_untangling_create(e, cvl_sign_of(r->kind), roots);
    p->paired_bytes = cvl_bytes((double)p->group, (size_t)row_bytes(e, p->points));
    return p->untangling ? p : NULL;
}

static cvl_join_kernel whole_kernel(const cvl_sweep_engine *e, int64_t span, int radix) {
    return span <= CVL_MAX_WHOLE_SPAN && span % 4 == 0 ? e->passes->whole_rows[span / 4][radix / 4] : NULL;
}

/* Of the best radix, which is 0 if none fills the lanes. */
static double join_work(const cvl_sweep_engine *e, int64_t points, int *best) {
    double least = INFINITY;
    *best = 0;
    for (int radix = 4; radix <= CVL_MAX_RADIX; radix += 4) {
        int64_t span = points / radix, width = radix / e->pairs;
        if (points % radix != 0 || span < cvl_max(e->pairs, 2) || !e->passes->join[radix])
            continue;
        double crowding = cvl_crowding(2 * (double)row_bytes(e, points));
        double columns =
            cvl_columns_work(e, span, 1) / cvl_crowding((double)(span * e->vector_bytes)) - 2 * CVL_CALL_WORK;
        double work = crowding * (double)width *
                      (columns + (cvl_passes_work(radix) + JOIN_WORK) * (double)cvl_round_up(span, e->pairs));
        work *= whole_kernel(e, span, radix) ? WHOLE_ROW_SHARE : 1;
        work *= radix == CVL_MAX_RADIX && cvl_legs_collide(row_bytes(e, points)) ? COLLIDING_SLOWNESS : 1;
        if (work < least)
            least = work, *best = radix;
    }
    return least;
}

static double joined_work(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    if (!applies(e, r))
        return INFINITY;
    return join_work(e, points_of(r), &(int){0}) + untangling_work(e, r) +
           3 * CVL_CALL_WORK / (double)cvl_min(r->count, rows_in_group(e, points_of(r)));
}

static const cvl_dft *create_joined(cvl_sweep_engine *e, const cvl_dft_request *r) {
    cvl_roots roots;
    row_plan *p = start_plan(e, r, &roots);
    if (!p)
        return NULL;
    p->join.sign = cvl_sign_of(r->kind);
    join_work(e, p->points, &p->join.radix);
    p->join.span = p->points / p->join.radix;
    p->whole_rows = whole_kernel(e, p->join.span, p->join.radix);
    if (!cvl_add_twiddles(e, &p->join, e->pairs, r->scale, &roots) ||
        (!p->whole_rows &&
         !(p->columns = cvl_columns_create(e, p->join.span, p->join.sign, &roots, row_bytes(e, p->points)))))
        return NULL;
    p->dft.workspace_bytes = p->paired_bytes;
    cvl_reserve(&p->dft.workspace_bytes, (double)(p->whole_rows ? 2 * p->join.span : p->group * p->columns->room),
                (size_t)row_bytes(e, p->join.radix));
    return &p->dft;
}

static cvl_dft_request half_request(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    cvl_dft_request half = cvl_dense_rows(r, r->kind == CONVOLO_FFT_R2C ? CONVOLO_FFT_FORWARD : CONVOLO_FFT_BACKWARD,
                                          r->n / 2, cvl_min(r->count, rows_in_group(e, r->n / 2)), r->n);
    half.scale = r->scale;
    return half;
}

static double halved_work(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    if (!applies(e, r) || !cvl_is_half_real(r->kind))
        return INFINITY;
    cvl_dft_request half = half_request(e, r);
    return cvl_dft_work(e, &half) + untangling_work(e, r) + CVL_CALL_WORK;
}

static const cvl_dft *create_halved(cvl_sweep_engine *e, const cvl_dft_request *r) {
    cvl_dft_request half = half_request(e, r);
    row_plan *p = start_plan(e, r, &(cvl_roots){0});
    if (!p || !(p->inner = cvl_dft_create(e, &half)))
        return NULL;
    p->dft.workspace_bytes = p->paired_bytes + p->inner->workspace_bytes;
    p->dft.uses_team = p->inner->uses_team;
    return &p->dft;
}

const cvl_dft_method cvl_dft_joined = {joined_work, create_joined};
const cvl_dft_method cvl_dft_halved = {halved_work, create_halved};
