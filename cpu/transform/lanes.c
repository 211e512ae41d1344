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
#define SHORTEST_PAYING_ROW 24 /* of those that leave the registers; below it FFTW has one codelet for the whole */
#define NARROW_ROW_BYTES 512   /* rows shorter than this spend most of their time on shuffles */

typedef enum array_name { INPUT, OUTPUT, SPECTRUM } array_name;

typedef enum variant { ACROSS, IN_ROWS, NARROW } variant;

typedef struct step {
    cvl_line_request line;
    array_name from, to;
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

static step step_of(const cvl_transform *t, int index, variant v) {
    int axis = t->rank - 1 - index;
    step s = {{.kind = t->kind, .type = t->type}, index == 0 ? INPUT : OUTPUT, OUTPUT};
    if (t->kind == CONVOLO_FFT_R2C && index > 0)
        s.line.kind = CONVOLO_FFT_FORWARD;
    if (t->kind == CONVOLO_FFT_C2R) {
        array_name between = t->in_place || t->may_destroy_input ? INPUT : SPECTRUM;
        axis = index;
        s.from = index == 0 ? INPUT : between;
        if (index < t->rank - 1)
            s.line.kind = CONVOLO_FFT_BACKWARD, s.to = between;
    }
    s.line.n = t->dim[axis].n;
    s.line.isa = v == NARROW ? CVL_ISA_AVX2 : cvl_this_machine()->isa;

    cvl_transform_array arrays[] = {cvl_transform_side(t, CVL_INPUT), cvl_transform_side(t, CVL_OUTPUT), {0}};
    arrays[SPECTRUM] = cvl_transform_array_dense(&arrays[INPUT]);
    axis += t->batch_rank;
    s.line.method = CVL_ALONG_ROWS;
    if (v == ACROSS || (v == NARROW && cvl_line_short_rows(&s.line)) || arrays[s.from].stride[axis] != 1 ||
        arrays[s.to].stride[axis] != 1 || cvl_line_decline(&s.line))
        s.line.method = CVL_ACROSS_TRANSFORMS;
    s.sweep = cvl_sweep_along(&arrays[s.from], &arrays[s.to], axis, &s.line);
    return s;
}

/* Why not, or NULL; and the smallest fraction of the lanes that any sweep uses. */
static const char *assess(const cvl_transform *t, variant v, double *lanes_used) {
    if (v == NARROW && (cvl_this_machine()->isa != CVL_ISA_AVX512 || !cvl_pass_kernels_on(CVL_ISA_AVX2, t->type)))
        return "it is an alternative to AVX-512, in a build that has AVX2 too";
    if (t->in_place && !cvl_transform_stays_put(t))
        return "in place, it needs each transform's output to lie over its own input";
    bool has_rows = false;
    *lanes_used = 1;
    for (int index = 0; index < t->rank; index++) {
        step s = step_of(t, index, v);
        const char *reason = cvl_line_decline(&s.line);
        if (reason)
            return reason;
        has_rows |= s.line.method == CVL_ALONG_ROWS;
        *lanes_used = s.sweep.lanes_used < *lanes_used ? s.sweep.lanes_used : *lanes_used;
    }
    if (v == IN_ROWS && !has_rows)
        return "no axis is dense, with a length that divides into whole vectors";
    return has_rows || t->rank > 1 || t->batch_rank > 0 ? NULL : "there is no batch to fill the lanes";
}

static bool serves_well(const cvl_transform *t, variant v) {
    double lanes_used = 0;
    return !assess(t, v, &lanes_used) && lanes_used >= USEFUL_LANES;
}

/* Zen 4 splits 512-bit operations in two, and shuffles across the halves on one pipe only. */
static bool splits_wide_vectors(void) {
#ifdef __x86_64__
    return __builtin_cpu_is("amdfam19h");
#else
    return false;
#endif
}

/* These rules follow timings of some 200 lengths and kinds beside FFTW. */
const cvl_transform_provider *cvl_promising_lanes(const cvl_transform *t) {
    convolo_iodim row = t->dim[t->rank - 1];
    cvl_line_request wide = {t->kind, t->type, row.n, CVL_ALONG_ROWS, cvl_this_machine()->isa}, narrow = wide;
    if (wide.isa == CVL_ISA_GENERIC)
        return NULL;
    bool across = serves_well(t, ACROSS);
    if (row.is == 1 && row.os == 1) {
        int64_t row_bytes = row.n * (int64_t)cvl_real_bytes(t->type) * (cvl_transform_is_real(t) ? 1 : 2);
        narrow.isa = CVL_ISA_AVX2;
        bool may_narrow = splits_wide_vectors() && row_bytes < NARROW_ROW_BYTES && serves_well(t, NARROW);
        if (may_narrow &&
            (cvl_line_short_rows(&narrow) || (row.n >= SHORTEST_PAYING_ROW && !cvl_line_decline(&narrow))))
            return &cvl_narrow_lanes_provider;
        if (across && cvl_line_short_rows(&wide))
            return &cvl_lanes_provider;
        if (row.n < SHORTEST_PAYING_ROW)
            return NULL;
    }
    return serves_well(t, IN_ROWS) ? &cvl_row_lanes_provider : across ? &cvl_lanes_provider : NULL;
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

static convolo_status plan_sweeps(const cvl_transform *t, const cvl_team *team, variant v, void **result) {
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
        s[0] = step_of(&slab[0], index, v);
        s[1] = step_of(&slab[1], index, v);
        const cvl_line *line = cvl_line_create(&s->line);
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

#define DEFINE_PROVIDER(provider, its_name, v)                                                    \
    static const char *decline_##v(const cvl_transform *t) { return assess(t, v, &(double){0}); } \
    static convolo_status plan_##v(const cvl_transform *t, const cvl_team *team, void **plan) {   \
        return plan_sweeps(t, team, v, plan);                                                     \
    }                                                                                             \
    const cvl_transform_provider provider = {.name = (its_name),                                  \
                                             .device = CONVOLO_DEVICE_CPU,                        \
                                             .memory = CONVOLO_MEMORY_HOST,                       \
                                             .uses_threads = true,                                \
                                             .decline = decline_##v,                              \
                                             .plan = plan_##v,                                    \
                                             .workspace_bytes = workspace_bytes,                  \
                                             .execute = execute,                                  \
                                             .destroy = destroy}

DEFINE_PROVIDER(cvl_lanes_provider, "lanes", ACROSS);
DEFINE_PROVIDER(cvl_row_lanes_provider, "lanes_in_rows", IN_ROWS);
DEFINE_PROVIDER(cvl_narrow_lanes_provider, "lanes_narrow", NARROW);
