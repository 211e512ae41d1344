/* Bluestein's method for a long dense row of complex numbers. Its two four-step transforms have the same matrix the
   other way round, so the first one's last columns are the second one's first, and every product happens while a panel
   is in the cache. The data cross memory three times, not seven. */
#include "core/memory.h"
#include "cpu/transform/four_step.h"

#include <math.h>
#include <string.h>

#define PRODUCTS_WORK 1.2 /* for each vector of the correlation */

typedef struct long_prime {
    cvl_dft dft;
    int64_t n;
    const cvl_four_step *there, *back;
    void *chirp, *spectrum; /* complex, as rows of the correlation's length; the second has the scale in it */
} long_prime;

/* The workspace has each transform's panels, then each thread's buffer. */
typedef struct job {
    const long_prime *plan;
    const char *in;
    char *out, *panels[2], *buffers;
} job;

static cvl_columns_call call_for(const job *j, const cvl_column_step *step, int64_t panel, int worker) {
    return cvl_panel_call(j->plan->dft.engine, step, panel, j->buffers + (size_t)worker * j->plan->there->buffer_bytes);
}

static cvl_points from_point(const cvl_sweep_engine *e, cvl_points points, int64_t first) {
    points.data = cvl_reals_on(e, points.data, first * points.stride);
    return points;
}

/* The caller's row fills the first lines of a panel, and may end within the next. */
typedef struct extent {
    int64_t lines;
    size_t loose_bytes;
} extent;

static extent extent_of(const long_prime *p, int64_t panel, int64_t width) {
    const cvl_sweep_engine *e = p->dft.engine;
    const cvl_column_step *step = &p->there->step[0];
    int64_t loose = 2 * p->n % step->reals - panel * step->width * e->lanes;
    bool is_whole = loose >= width * e->lanes;
    return (extent){2 * p->n / step->reals + is_whole, is_whole ? 0 : (size_t)(cvl_max(loose, 0) * e->real_bytes)};
}

static void run_first_step(const void *shared, int64_t panel, int worker) {
    const job *j = shared;
    const long_prime *p = j->plan;
    const cvl_sweep_engine *e = p->dft.engine;
    const cvl_column_step *step = &p->there->step[0];
    cvl_columns_call call = call_for(j, step, panel, worker);
    const extent filled = extent_of(p, panel, call.width);
    const cvl_points in = cvl_panel_in_row(e, step, j->in, panel), chirp = cvl_panel_in_row(e, step, p->chirp, panel);
    const cvl_points rest = from_point(e, call.from, filled.lines);
    e->moves->multiply(filled.lines, call.width, in, NULL, chirp, call.from);
    memset(rest.data, 0, (size_t)((step->columns->n - filled.lines) * call.width * e->vector_bytes));
    if (filled.loose_bytes) {
        memcpy(rest.data, from_point(e, in, filled.lines).data, filled.loose_bytes);
        e->moves->multiply(1, call.width, rest, NULL, from_point(e, chirp, filled.lines), rest);
    }
    call.to = cvl_panel_of(p->there, j->panels[0], panel);
    call.ahead[0] = cvl_ahead_of(p->there, call.to, 0);
    step->columns->run(step->columns, &call);
}

static void run_middle_step(const void *shared, int64_t panel, int worker) {
    const job *j = shared;
    const long_prime *p = j->plan;
    const cvl_sweep_engine *e = p->dft.engine;
    const cvl_column_step *step = &p->there->step[1];
    const cvl_points spectrum = cvl_panel_in_row(e, step, p->spectrum, panel),
                     own = cvl_panel_of(p->back, j->panels[1], panel);
    cvl_columns_call call = call_for(j, step, panel, worker);
    e->turns->c2c(&p->there->turn, j->panels[0], panel * step->width, call.width, call.from);
    step->columns->run(step->columns, &call);
    e->moves->multiply(step->columns->n, call.width, call.from, step->columns->slot, spectrum, own);
    call.from = call.to = own;
    step->columns->run(step->columns, &call);
}

static void run_last_step(const void *shared, int64_t panel, int worker) {
    const job *j = shared;
    const long_prime *p = j->plan;
    const cvl_sweep_engine *e = p->dft.engine;
    const cvl_column_step *step = &p->back->step[1];
    const cvl_columns_call call = call_for(j, step, panel, worker);
    const extent filled = extent_of(p, panel, call.width);
    const cvl_points out = cvl_panel_in_row(e, step, j->out, panel), chirp = cvl_panel_in_row(e, step, p->chirp, panel);
    e->turns->c2c(&p->back->turn, j->panels[1], panel * step->width, call.width, call.from);
    step->columns->run(step->columns, &call);
    e->moves->multiply(filled.lines, call.width, call.from, step->columns->slot, chirp, out);
    if (filled.loose_bytes) {
        const cvl_points rest = from_point(e, call.from, step->columns->slot[filled.lines]);
        e->moves->multiply(1, call.width, rest, NULL, from_point(e, chirp, filled.lines), rest);
        memcpy(from_point(e, out, filled.lines).data, rest.data, filled.loose_bytes);
    }
}

static void run(const cvl_dft *dft, const cvl_dft_call *call) {
    const long_prime *p = (const long_prime *)dft;
    const cvl_team *team = dft->uses_team ? call->team : &(cvl_team){.threads = 1};
    char *second = call->workspace + p->there->panels_bytes;
    for (int64_t row = 0; row < call->count; row++) {
        job j = {p,
                 cvl_reals_on(dft->engine, call->in, row * call->distance[CVL_INPUT]),
                 cvl_reals_on(dft->engine, call->out, row * call->distance[CVL_OUTPUT]),
                 {call->workspace, second},
                 second + p->back->panels_bytes};
        cvl_parallel_for(team, p->there->step[0].panels, run_first_step, &j);
        cvl_parallel_for(team, p->there->step[1].panels, run_middle_step, &j);
        cvl_parallel_for(team, p->back->step[1].panels, run_last_step, &j);
    }
}

/* ---- Planning ---- */

static cvl_dft_request inner_request(const cvl_dft_request *r) {
    return cvl_dense_rows(r, CONVOLO_FFT_FORWARD, cvl_correlation_length(2 * r->n - 1), 1, 0);
}

static double lone_work(const cvl_sweep_engine *e, const cvl_dft_request *r, int64_t *n1) {
    const cvl_dft_request inner = inner_request(r);
    return 2 * cvl_four_step_work(e, &inner, e->pairs, n1) + PRODUCTS_WORK * (double)inner.n / (double)e->pairs;
}

static double work(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    if (!cvl_has_dense_rows(r) || cvl_is_half_real(r->kind) || !cvl_may_use_bluestein(e, r->n))
        return INFINITY;
    double lone = lone_work(e, r, &(int64_t){0});
    return fmin(lone, cvl_shared_work(r, lone, 3));
}

/* The correlation reads the chirp up to 2n - 2. See columns.c. */
static bool fill_tables(cvl_sweep_engine *e, long_prime *p, const cvl_dft_request *r, int64_t m) {
    const cvl_dft *there = &p->there->dft;
    const size_t row_bytes = (size_t)(2 * r->n * e->real_bytes);
    if (!cvl_fill_chirp(e, r->n, cvl_sign_of(r->kind), p->chirp, cvl_reals_on(e, p->chirp, 1), 2))
        return false;
    char *workspace = cvl_allocate(there->workspace_bytes), *second = (char *)p->spectrum + row_bytes;
    if (!workspace)
        return false;
    memcpy(p->spectrum, p->chirp, row_bytes);
    memcpy(second, p->chirp, (size_t)(2 * (r->n - 1) * e->real_bytes));
    e->moves->scale(1, 2 * (r->n - 1), 0, r->n % 2 ? -1 : 1, second);
    memset(cvl_reals_on(e, second, 2 * (r->n - 1)), 0, (size_t)(2 * (m - 2 * r->n + 1) * e->real_bytes));
    there->run(there,
               &(cvl_dft_call){1, p->spectrum, p->spectrum, {0, 0}, {1, 1}, workspace, &(cvl_team){.threads = 1}});
    cvl_free(workspace);
    for (int64_t k = 0; k < m; k++)
        cvl_put_real(e, p->spectrum, 2 * k + 1, -cvl_get_real(e, p->spectrum, 2 * k + 1));
    return true;
}

static const cvl_dft *create(cvl_sweep_engine *e, const cvl_dft_request *r) {
    cvl_dft_request inner = inner_request(r);
    int64_t n1 = 1;
    const double lone = lone_work(e, r, &n1);
    const int64_t m = inner.n, n2 = m / n1;
    const int threads = cvl_shared_work(r, lone, 3) < lone ? r->threads : 1;
    void *spectrum = cvl_take_complex(e, m), *chirp = cvl_take_complex(e, r->n + n2);
    long_prime *p = spectrum && chirp ? cvl_sweep_engine_take(e, 1, sizeof *p) : NULL;
    if (!p)
        return NULL;
    memset(cvl_reals_on(e, chirp, 2 * r->n), 0, (size_t)(2 * n2 * e->real_bytes));
    inner.scale = r->scale / (double)m; /* which only the spectrum gets */
    *p = (long_prime){{run, e, .grain = 1, .uses_team = threads > 1},
                      r->n,
                      cvl_four_step_create(e, &inner, n1, threads),
                      .chirp = chirp,
                      .spectrum = spectrum};
    p->back = n1 == n2 ? p->there : cvl_four_step_create(e, &inner, n2, threads);
    if (!p->there || !p->back || !fill_tables(e, p, r, m))
        return NULL;
    p->dft.workspace_bytes = p->there->dft.workspace_bytes + p->back->panels_bytes;
    return &p->dft;
}

const cvl_dft_method cvl_dft_long_prime = {work, create};
