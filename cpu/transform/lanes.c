/* The lane FFT as a provider. The first sweep moves the data to the output, and the rest work there; only a c2r that
   must keep its input needs room for a spectrum. Batches of small arrays go through all sweeps a slab at a time. */
#include "cpu/transform/lanes.h"

#include "core/memory.h"
#include "cpu/transform/sweep.h"

/* A slab stays in the cache from one sweep to the next. */
#define SLAB_BYTES (16 << 10)
#define TASKS_FOR_EACH_THREAD 8
/* With fewer of its lanes in use than this, the lane FFT is no faster than FFTW. */
#define USEFUL_LANES 0.55

typedef enum array_name { INPUT, OUTPUT, SPECTRUM } array_name;

typedef struct step {
    convolo_fft_kind kind;
    int axis; /* among the transform's */
    array_name from, to;
    cvl_line_method method;
    cvl_sweep sweep;
} step;

typedef struct lane_plan {
    int steps, threads;
    int64_t slabs; /* 1: the threads share each sweep instead */
    int64_t in_slab_bytes, out_slab_bytes;
    size_t line_bytes, spectrum_bytes;
    step step[][2]; /* for a whole slab, and for the last */
} lane_plan;

/* ---- Planning ---- */

static step step_of(const cvl_transform *t, int index, bool along_rows) {
    step s = {.kind = t->kind, .axis = t->rank - 1 - index, .from = index == 0 ? INPUT : OUTPUT, .to = OUTPUT};
    if (t->kind == CONVOLO_FFT_R2C && index > 0)
        s.kind = CONVOLO_FFT_FORWARD;
    if (t->kind == CONVOLO_FFT_C2R) {
        array_name between = t->in_place || t->may_destroy_input ? INPUT : SPECTRUM;
        bool last = index == t->rank - 1;
        s = (step){last ? t->kind : CONVOLO_FFT_BACKWARD, index, index == 0 ? INPUT : between, last ? OUTPUT : between};
    }
    cvl_transform_array arrays[] = {cvl_transform_side(t, CVL_INPUT), cvl_transform_side(t, CVL_OUTPUT), {0}};
    arrays[SPECTRUM] = cvl_transform_array_dense(&arrays[INPUT]);
    int axis = t->batch_rank + s.axis;
    if (along_rows && arrays[s.from].stride[axis] == 1 && arrays[s.to].stride[axis] == 1 &&
        !cvl_line_decline(s.kind, t->type, t->dim[s.axis].n, CVL_ALONG_ROWS))
        s.method = CVL_ALONG_ROWS;
    s.sweep = cvl_sweep_along(&arrays[s.from], &arrays[s.to], axis, t->type, s.method);
    return s;
}

/* Why not, or NULL; and the smallest fraction of the lanes that any sweep uses. */
static const char *assess(const cvl_transform *t, bool along_rows, double *lanes_used) {
    if (t->in_place && !cvl_transform_stays_put(t))
        return "in place, it needs each transform's output to lie over its own input";
    bool has_rows = false;
    *lanes_used = 1;
    for (int index = 0; index < t->rank; index++) {
        step s = step_of(t, index, along_rows);
        const char *reason = cvl_line_decline(s.kind, t->type, t->dim[s.axis].n, s.method);
        if (reason)
            return reason;
        has_rows |= s.method == CVL_ALONG_ROWS;
        *lanes_used = s.sweep.lanes_used < *lanes_used ? s.sweep.lanes_used : *lanes_used;
    }
    if (along_rows)
        return has_rows ? NULL : "no axis is dense, with a length that splits into whole vectors";
    return t->rank > 1 || t->batch_rank > 0 ? NULL : "there is no batch to fill the lanes";
}

static const char *decline_across(const cvl_transform *t) { return assess(t, false, &(double){0}); }
static const char *decline_along(const cvl_transform *t) { return assess(t, true, &(double){0}); }

const cvl_transform_provider *cvl_promising_lanes(const cvl_transform *t) {
    double along = 0, across = 0;
    bool rows_serve = !assess(t, true, &along) && along >= USEFUL_LANES;
    bool lanes_serve = !assess(t, false, &across) && across >= USEFUL_LANES;
    bool fits_registers = t->dim[t->rank - 1].n <= CVL_MAX_RADIX * (cvl_transform_is_real(t) ? 4 : 1);
    if (cvl_this_machine()->isa == CVL_ISA_GENERIC)
        return NULL;
    if (lanes_serve && (fits_registers || !rows_serve))
        return &cvl_lanes_provider;
    return rows_serve ? &cvl_row_lanes_provider : NULL;
}

/* How much of the outermost batch dimension goes in a slab. */
static int64_t slab_length(const cvl_transform *t, int threads) {
    if (t->batch_rank == 0)
        return 1;
    int64_t n = t->batch[0].n;
    for (int d = 0; d < t->rank; d++)
        if (cvl_abs(t->dim[d].os) > cvl_abs(t->batch[0].os))
            return n;
    int64_t bytes = cvl_transform_count(t) / n * cvl_transform_points(t) * (int64_t)cvl_element_bytes(t->type);
    int64_t length = cvl_max(1, SLAB_BYTES / bytes), pairs = cvl_lanes(t->type) / 2;
    if (t->dim[0].n < 2 * pairs || t->dim[t->rank - 1].n < 4 * pairs) /* the batch may have to fill the lanes */
        length = cvl_round_up(length, pairs);
    return t->rank > 1 && n >= 2 * length * threads ? length : n;
}

static void destroy(void *data) {
    lane_plan *plan = data;
    for (int index = 0; plan && index < plan->steps; index++)
        cvl_free((void *)plan->step[index][0].sweep.line);
    cvl_free(plan);
}

static convolo_status plan_sweeps(const cvl_transform *t, const cvl_team *team, bool along_rows, void **result) {
    lane_plan *plan = cvl_allocate_zeroed(sizeof *plan + (size_t)t->rank * sizeof plan->step[0]);
    if (!plan)
        return CONVOLO_OUT_OF_MEMORY;
    *plan = (lane_plan){.steps = t->rank, .threads = team ? (int)cvl_max(team->threads, 1) : 1, .slabs = 1};
    cvl_transform slab[2] = {*t, *t};
    if (t->batch_rank > 0) {
        int64_t length = slab[0].batch[0].n = slab_length(t, plan->threads);
        plan->slabs = cvl_ceil_div(t->batch[0].n, length);
        slab[1].batch[0].n -= (plan->slabs - 1) * length;
        plan->in_slab_bytes = length * t->batch[0].is * (int64_t)cvl_transform_side(t, CVL_INPUT).element_bytes;
        plan->out_slab_bytes = length * t->batch[0].os * (int64_t)cvl_transform_side(t, CVL_OUTPUT).element_bytes;
    }
    for (int index = 0; index < t->rank; index++) {
        step *s = plan->step[index];
        s[0] = step_of(&slab[0], index, along_rows);
        s[1] = step_of(&slab[1], index, along_rows);
        const cvl_line *line = cvl_line_create(s->kind, t->type, t->dim[s->axis].n, s->method);
        if (!line) {
            destroy(plan);
            return CONVOLO_OUT_OF_MEMORY;
        }
        s[0].sweep.line = s[1].sweep.line = line;
        size_t bytes = cvl_line_workspace_bytes(line, cvl_max(s[0].sweep.layout.width, s[1].sweep.layout.width));
        plan->line_bytes = bytes > plan->line_bytes ? bytes : plan->line_bytes;
        if (s->to == SPECTRUM)
            plan->spectrum_bytes =
                cvl_bytes((double)cvl_transform_side(&slab[0], CVL_INPUT).elements, cvl_element_bytes(t->type));
    }
    *result = plan;
    return CONVOLO_OK;
}

static convolo_status plan_across(const cvl_transform *t, const cvl_team *team, void **result) {
    return plan_sweeps(t, team, false, result);
}
static convolo_status plan_along(const cvl_transform *t, const cvl_team *team, void **result) {
    return plan_sweeps(t, team, true, result);
}

/* ---- Execution ---- */

/* Each thread's buffer, then the spectrum: one for each thread if they take slabs. */
static size_t workspace_bytes(const void *data) {
    const lane_plan *plan = data;
    return (size_t)plan->threads * plan->line_bytes +
           (size_t)(plan->slabs > 1 ? plan->threads : 1) * plan->spectrum_bytes;
}

typedef struct job {
    const lane_plan *plan;
    char *arrays[3], *buffers;
    const step *step; /* when the threads share a sweep */
    int64_t tasks;
} job;

static void run_slab(const void *shared, int64_t slab, int worker) {
    const job *j = shared;
    const lane_plan *plan = j->plan;
    char *arrays[] = {j->arrays[INPUT] + slab * plan->in_slab_bytes, j->arrays[OUTPUT] + slab * plan->out_slab_bytes,
                      j->arrays[SPECTRUM] + (size_t)worker * plan->spectrum_bytes};
    for (int index = 0; index < plan->steps; index++) {
        const step *s = &plan->step[index][slab == plan->slabs - 1];
        cvl_sweep_run(&s->sweep, 0, s->sweep.pieces, arrays[s->from], arrays[s->to],
                      j->buffers + (size_t)worker * plan->line_bytes);
    }
}

static void run_share_of_sweep(const void *shared, int64_t task, int worker) {
    const job *j = shared;
    const cvl_sweep *sweep = &j->step->sweep;
    cvl_sweep_run(sweep, task * sweep->pieces / j->tasks, (task + 1) * sweep->pieces / j->tasks,
                  j->arrays[j->step->from], j->arrays[j->step->to], j->buffers + (size_t)worker * j->plan->line_bytes);
}

static convolo_status execute(void *data, const cvl_transform_call *call) {
    const lane_plan *plan = data;
    char *buffers = call->workspace;
    job j = {plan, {(char *)call->in, call->out, buffers + (size_t)plan->threads * plan->line_bytes}, buffers};
    if (plan->threads == 1) {
        for (int64_t slab = 0; slab < plan->slabs; slab++)
            run_slab(&j, slab, 0);
    } else if (plan->slabs > 1) {
        cvl_parallel_for(&call->team, plan->slabs, run_slab, &j);
    } else {
        for (int index = 0; index < plan->steps; index++) {
            j.step = plan->step[index];
            j.tasks = cvl_min(j.step->sweep.pieces, (int64_t)TASKS_FOR_EACH_THREAD * plan->threads);
            cvl_parallel_for(&call->team, j.tasks, run_share_of_sweep, &j);
        }
    }
    return CONVOLO_OK;
}

const cvl_transform_provider cvl_lanes_provider = {
    .name = "lanes",
    .device = CONVOLO_DEVICE_CPU,
    .memory = CONVOLO_MEMORY_HOST,
    .uses_threads = true,
    .decline = decline_across,
    .plan = plan_across,
    .workspace_bytes = workspace_bytes,
    .execute = execute,
    .destroy = destroy,
};

const cvl_transform_provider cvl_row_lanes_provider = {
    .name = "lanes_in_rows",
    .device = CONVOLO_DEVICE_CPU,
    .memory = CONVOLO_MEMORY_HOST,
    .uses_threads = true,
    .decline = decline_along,
    .plan = plan_along,
    .workspace_bytes = workspace_bytes,
    .execute = execute,
    .destroy = destroy,
};
