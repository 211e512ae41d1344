/* A dense row as a matrix: see kernels/transform/turns.h. Any composite length fills the lanes so, each step stays in
   the caches a panel of columns at a time, and threads share the panels. The data cross memory twice. */
#include "cpu/transform/four_step.h"

#include "core/memory.h"

#include <math.h>

#define TURN_WORK 1.15
#define FOLD_WORK 0.45
#define FAR_WORK 1.5   /* for each vector of a row that lies beyond the second cache */
#define SPLITS_TRIED 8 /* of the squarest */
#define PANELS_FOR_EACH_THREAD 4

/* ---- Running ---- */

typedef struct job {
    const cvl_four_step *plan;
    const char *in;
    char *out, *workspace;
} job;

static cvl_columns_call call_for(const job *j, const cvl_column_step *s, int64_t panel, int worker) {
    const cvl_four_step *p = j->plan;
    return cvl_panel_call(p->dft.engine, s, panel, j->workspace + p->panels_bytes + (size_t)worker * p->buffer_bytes);
}

static void run_first_step(const void *shared, int64_t panel, int worker) {
    const job *j = shared;
    const cvl_four_step *p = j->plan;
    const cvl_sweep_engine *e = p->dft.engine;
    const cvl_column_step *s = &p->step[0];
    cvl_columns_call call = call_for(j, s, panel, worker);
    call.to = cvl_panel_of(p, j->workspace, panel);
    call.ahead[0] = cvl_ahead_of(p, call.to, 0);
    if (p->kind == CONVOLO_FFT_C2R) {
        e->turns->unfold(&p->turn, j->in, panel * s->width, call.width, call.from);
    } else {
        call.from = cvl_panel_in_row(e, s, j->in, panel);
        call.ahead[1] = cvl_ahead_of(p, call.from, s->width);
    }
    s->columns->run(s->columns, &call);
}

static void run_second_step(const void *shared, int64_t task, int worker) {
    const job *j = shared;
    const cvl_four_step *p = j->plan;
    const cvl_sweep_engine *e = p->dft.engine;
    const cvl_column_step *s = &p->step[1];
    const cvl_turn_kernel turn = p->kind == CONVOLO_FFT_R2C   ? e->turns->r2c
                                 : p->kind == CONVOLO_FFT_C2R ? e->turns->c2r
                                                              : e->turns->c2c;
    for (int64_t panel = task; panel < (task == s->tasks - 1 ? s->panels : task + 1); panel++) {
        int64_t first = panel * s->width;
        cvl_columns_call call = call_for(j, s, panel, worker);
        call.scale = p->scale;
        turn(&p->turn, j->workspace, first, call.width, call.from);
        if (p->kind != CONVOLO_FFT_R2C) {
            call.to = cvl_panel_in_row(e, s, j->out, panel);
            call.ahead[0] = cvl_ahead_of(p, call.to, 0);
        }
        s->columns->run(s->columns, &call);
        if (p->kind == CONVOLO_FFT_R2C)
            e->turns->fold(&p->turn, call.from, s->columns->slot, first, call.width, j->out);
    }
}

static void run(const cvl_dft *dft, const cvl_dft_call *call) {
    const cvl_four_step *p = (const cvl_four_step *)dft;
    const cvl_sweep_engine *e = dft->engine;
    const cvl_team *team = dft->uses_team ? call->team : &(cvl_team){.threads = 1};
    const int64_t n = p->turn.n1 * p->turn.n2;
    for (int64_t row = 0; row < call->count; row++) {
        job j = {p, cvl_reals_on(e, call->in, row * call->distance[CVL_INPUT]),
                 cvl_reals_on(e, call->out, row * call->distance[CVL_OUTPUT]), call->workspace};
        cvl_parallel_for(team, p->step[0].panels, run_first_step, &j);
        cvl_parallel_for(team, p->step[1].tasks, run_second_step, &j);
        if (p->kind == CONVOLO_FFT_R2C) { /* these hold round-off */
            cvl_put_real(e, j.out, 1, 0);
            if (n % 2 == 0)
                cvl_put_real(e, j.out, n + 1, 0);
        }
    }
}

/* ---- Planning ---- */

static int64_t frequencies_of(const cvl_dft_request *r, int64_t n1) {
    return cvl_is_half_real(r->kind) ? n1 / 2 + 1 : n1;
}
/* The reals in a line of the matrix, on the side of the points and on that of the frequencies. */
static int64_t point_reals(const cvl_dft_request *r, int64_t n2) { return cvl_is_half_real(r->kind) ? n2 : 2 * n2; }

static double split_work(const cvl_sweep_engine *e, const cvl_dft_request *r, int64_t n1, int64_t n2) {
    if (frequencies_of(r, n1) < e->pairs || point_reals(r, n2) < e->lanes || cvl_min(n1, n2) < 2)
        return INFINITY;
    int64_t first = cvl_ceil_div(point_reals(r, n2), e->lanes), second = cvl_ceil_div(frequencies_of(r, n1), e->pairs);
    double moves = TURN_WORK + (cvl_is_half_real(r->kind) ? FOLD_WORK : 0);
    return (double)first * cvl_columns_work(e, n1, cvl_min(first, 2)) +
           (double)second * (cvl_columns_work(e, n2, cvl_min(second, 2)) +
                             moves * (double)(first * n2 * e->lanes) / (double)point_reals(r, n2));
}

/* Sets *best to the n1 with the least work, and returns that work. */
static double best_split(const cvl_sweep_engine *e, const cvl_dft_request *r, int64_t unit, int64_t *best) {
    double least = INFINITY;
    int tried = 0;
    for (int64_t low = (int64_t)sqrt((double)r->n) / unit * unit; low >= e->pairs && tried < SPLITS_TRIED;
         low -= unit) {
        if (r->n % (low * unit) != 0)
            continue;
        tried++;
        for (int turn = 0; turn < (cvl_is_half_real(r->kind) ? 2 : 1); turn++) {
            int64_t n1 = turn ? low : r->n / low;
            double work = split_work(e, r, n1, r->n / n1);
            if (work < least)
                least = work, *best = n1;
        }
    }
    return least;
}

static double row_bytes(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    return (double)(point_reals(r, r->n) * e->real_bytes);
}
static bool is_far(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    return 3 * row_bytes(e, r) > (double)cvl_this_machine()->l2_bytes;
}

double cvl_four_step_work(const cvl_sweep_engine *e, const cvl_dft_request *r, int64_t unit, int64_t *n1) {
    return best_split(e, r, unit, n1) + 6 * CVL_CALL_WORK +
           (is_far(e, r) ? FAR_WORK * row_bytes(e, r) / (double)e->vector_bytes : 0);
}

static double work(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    if (!cvl_has_dense_rows(r))
        return INFINITY;
    double lone = cvl_four_step_work(e, r, 1, &(int64_t){0});
    return fmin(lone, cvl_shared_work(r, lone, 2));
}

/* A last vector that was moved back writes what its neighbour writes, so one task takes both. */
static cvl_column_step step_of(const cvl_sweep_engine *e, const cvl_columns *columns, int64_t reals, int threads) {
    cvl_column_step s = {columns, reals, cvl_ceil_div(reals, e->lanes)};
    int64_t shares = threads > 1 ? (int64_t)threads * PANELS_FOR_EACH_THREAD : 1;
    s.width = cvl_columns_width(e, columns->n, cvl_ceil_div(s.vectors, shares));
    s.panels = cvl_ceil_div(s.vectors, s.width);
    s.tasks = s.panels - (reals % e->lanes != 0 && (s.vectors - 1) % s.width == 0);
    return s;
}

static bool add_twiddles(cvl_sweep_engine *e, cvl_four_step *p, void *twiddles, const cvl_roots *roots) {
    cvl_four_step_turn *t = &p->turn;
    void *lane_twiddles = cvl_take_complex(e, t->n2 * e->pairs);
    if (!lane_twiddles)
        return false;
    const double factor = p->kind == CONVOLO_FFT_R2C ? 0.5 : 1;
    for (int64_t j2 = 0; j2 < t->n2; j2++)
        for (int64_t lane = 0; lane < e->pairs; lane++)
            cvl_put_complex(e, lane_twiddles, j2 * e->pairs + lane, cvl_scaled(cvl_root(roots, j2 * lane), factor));
    for (int64_t next = 0, index = 0; next < t->frequencies; next += e->pairs)
        for (int64_t j2 = 0, k1 = cvl_min(next, t->frequencies - e->pairs); j2 < t->n2; j2++)
            cvl_put_complex(e, twiddles, index++, cvl_root(roots, j2 * k1));
    t->lane_twiddles = lane_twiddles;
    t->twiddles = twiddles;
    return true;
}

const cvl_four_step *cvl_four_step_create(cvl_sweep_engine *e, const cvl_dft_request *r, int64_t n1, int threads) {
    const int64_t n2 = r->n / n1, frequencies = frequencies_of(r, n1);
    const int sign = cvl_sign_of(r->kind);
    /* The largest table comes first, so that a length beyond all memory is refused at once. */
    void *twiddles = cvl_take_complex(e, cvl_ceil_div(frequencies, e->pairs) * n2);
    cvl_four_step *p = cvl_sweep_engine_take(e, 1, sizeof *p);
    cvl_roots roots;
    if (!twiddles || !p || !cvl_roots_create(&roots, e, r->n, sign))
        return NULL;
    *p = (cvl_four_step){
        {run, e, .grain = 1, .uses_team = threads > 1}, r->kind, r->scale, is_far(e, r), {n1, n2, frequencies}};
    const cvl_columns *down = cvl_columns_create(e, n1, sign, &roots, (int64_t)row_bytes(e, r));
    const cvl_columns *along = n1 == n2 ? down : cvl_columns_create(e, n2, sign, &roots, (int64_t)row_bytes(e, r));
    if (!down || !along || !add_twiddles(e, p, twiddles, &roots))
        return NULL;
    const bool backwards = r->kind == CONVOLO_FFT_C2R;
    p->step[backwards] = step_of(e, down, point_reals(r, n2), threads);
    p->step[!backwards] = step_of(e, along, 2 * frequencies, threads);
    p->turn.width = p->step[0].width;
    p->turn.panel_stride = (p->step[0].columns->n * p->turn.width + 1) * e->lanes;
    p->panels_bytes = cvl_bytes((double)(p->step[0].panels * p->turn.panel_stride), (size_t)e->real_bytes);
    p->buffer_bytes = cvl_bytes(
        (double)cvl_max(p->step[0].columns->room * p->step[0].width, p->step[1].columns->room * p->step[1].width),
        (size_t)e->vector_bytes);
    p->dft.workspace_bytes = p->panels_bytes + (size_t)threads * p->buffer_bytes;
    return p;
}

static const cvl_dft *create(cvl_sweep_engine *e, const cvl_dft_request *r) {
    int64_t n1 = 1;
    const double lone = cvl_four_step_work(e, r, 1, &n1);
    return (const cvl_dft *)cvl_four_step_create(e, r, n1, cvl_shared_work(r, lone, 2) < lone ? r->threads : 1);
}

const cvl_dft_method cvl_dft_four_step = {work, create};
