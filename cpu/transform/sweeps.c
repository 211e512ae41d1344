/* The sweep FFT as providers. The first sweep moves the data to the output, and the rest work there; only a c2r that
   must keep its input needs room for a spectrum. The sweeps that do not run along the outermost dimension take it a
   slab at a time, which stays in the cache from one to the next. */
#include "cpu/transform/sweeps.h"

#include "core/memory.h"
#include "cpu/transform/sweep.h"

#include <math.h>

#define SLAB_BYTES (16 << 10)
#define TASKS_FOR_EACH_THREAD 8
/* With fewer transforms than this for each thread, or longer ones, the threads may share each instead. */
#define TRANSFORMS_FOR_EACH_THREAD 4
#define LONGEST_UNSHARED_POINTS (1 << 18)
#define SWEEP_STEPS 100.
#define RUN_STEPS 60.
#define SHARED_SWEEP_STEPS 12000. /* for the data that change cores between two sweeps */

typedef enum array_name { INPUT, OUTPUT, SPECTRUM, ARRAYS } array_name;

typedef struct step {
    array_name from, to;
    int axis; /* among the arrays' dimensions */
    cvl_dft_request request;
    cvl_sweep sweep[2]; /* of the whole arrays or a whole slab, and of the last slab */
} step;

typedef struct sweeps {
    cvl_sweep_engine engine;
    int steps, threads;
    int first_in_slabs, end_in_slabs;
    int64_t slabs, slab_bytes[ARRAYS];
    bool is_one_call;
    bool has_own_spectra; /* each thread has one, for its slab */
    size_t buffer_bytes, buffers_bytes, spectrum_bytes;
    step step[];
} sweeps;

/* ---- Planning ---- */

static void find_arrays(const cvl_transform *t, cvl_transform_array arrays[ARRAYS]) {
    arrays[INPUT] = cvl_transform_side(t, CVL_INPUT);
    arrays[OUTPUT] = cvl_transform_side(t, CVL_OUTPUT);
    arrays[SPECTRUM] = cvl_transform_array_dense(&arrays[INPUT]);
}

static void describe_step(const cvl_transform *t, const cvl_sweep_engine *engine,
                          const cvl_transform_array arrays[ARRAYS], int index, step *s) {
    const bool is_last = index == t->rank - 1;
    const int axis = t->kind == CONVOLO_FFT_C2R ? index : t->rank - 1 - index;
    convolo_fft_kind kind = cvl_is_real_to_real(t->kind) ? t->axis_kind[axis] : t->kind;
    s->from = index == 0 ? INPUT : OUTPUT;
    s->to = OUTPUT;
    if (kind == CONVOLO_FFT_R2C && index > 0)
        kind = CONVOLO_FFT_FORWARD;
    if (kind == CONVOLO_FFT_C2R) {
        array_name between = t->in_place || t->may_destroy_input ? INPUT : SPECTRUM;
        s->from = index == 0 ? INPUT : between;
        if (!is_last)
            kind = CONVOLO_FFT_BACKWARD, s->to = between;
    }
    s->axis = t->batch_rank + axis;
    s->request = (cvl_dft_request){kind, t->dim[axis].n, .scale = is_last && t->scale != 0 ? t->scale : 1, .threads = 1,
                                   .orthogonal = t->orthogonal};
    cvl_sweep_along(&s->sweep[0], engine, &arrays[s->from], &arrays[s->to], s->axis, &s->request);
    s->request.far = (double)s->sweep[0].transforms * (double)s->request.n * (double)arrays[s->to].element_bytes >
                     (double)cvl_this_machine()->l2_bytes / 2;
}

/* How much of the outermost dimension goes in a slab; all of it, if there are to be no slabs. */
static int64_t slab_length(const cvl_transform *t, const cvl_transform_array *out, int64_t pairs, int threads) {
    const int64_t n = out->n[0];
    if (t->rank - (t->batch_rank == 0) < 2)
        return n;
    for (int d = 1; d < out->rank; d++)
        if (cvl_abs(out->stride[d]) > cvl_abs(out->stride[0]))
            return n;
    int64_t length = cvl_max(1, SLAB_BYTES / (out->elements / n * (int64_t)out->element_bytes));
    if (out->n[out->rank - 2] < 2 * pairs || out->n[out->rank - 1] < 4 * pairs) /* it may have to fill the lanes */
        length = cvl_round_up(length, pairs);
    return n >= 2 * length * threads ? length : n;
}

static void destroy(void *data) {
    sweeps *plan = data;
    if (plan)
        cvl_sweep_engine_free(&plan->engine);
    cvl_free(plan);
}

static bool is_in_slabs(const sweeps *plan, int index) {
    return index >= plan->first_in_slabs && index < plan->end_in_slabs;
}

static bool shares_each_transform(const step *s, int threads) {
    return s->sweep[0].transforms < (int64_t)TRANSFORMS_FOR_EACH_THREAD * threads ||
           s->request.n > LONGEST_UNSHARED_POINTS;
}

static bool plan_step(sweeps *plan, const cvl_transform *t, cvl_transform_array arrays[ARRAYS], int index,
                      int64_t slab) {
    step *s = &plan->step[index];
    const int64_t whole[ARRAYS] = {arrays[INPUT].n[0], arrays[OUTPUT].n[0], arrays[SPECTRUM].n[0]};
    const bool in_slabs = is_in_slabs(plan, index);
    for (int last = in_slabs; last >= 0; last--) {
        for (array_name a = INPUT; a < ARRAYS && in_slabs; a++)
            arrays[a].n[0] = last ? whole[a] - (plan->slabs - 1) * slab : slab;
        describe_step(t, &plan->engine, arrays, index, s);
        if (last)
            s->sweep[1] = s->sweep[0];
    }
    for (array_name a = INPUT; a < ARRAYS; a++)
        arrays[a].n[0] = whole[a];
    if (!in_slabs && shares_each_transform(s, plan->threads))
        s->request.threads = plan->threads;
    const cvl_dft *dft = cvl_dft_create(&plan->engine, &s->request);
    if (!dft)
        return false;
    for (int last = 0; last <= in_slabs; last++)
        cvl_sweep_adopt(&s->sweep[last], dft, s->request.n);
    return true;
}

/* Settles how many threads find work, and what they need. */
static void size_workspace(sweeps *plan) {
    int64_t busy = plan->slabs;
    size_t shared_bytes = 0;
    for (const step *s = plan->step; s < plan->step + plan->steps; s++) {
        const cvl_dft *dft = s->sweep[0].dft;
        size_t *bytes = dft->uses_team || s->sweep[0].pieces * plan->slabs == 1 ? &shared_bytes : &plan->buffer_bytes;
        *bytes = dft->workspace_bytes > *bytes ? dft->workspace_bytes : *bytes;
        busy = cvl_max(busy, dft->uses_team ? plan->threads : s->sweep[0].pieces);
    }
    plan->threads = (int)cvl_min(plan->threads, busy);
    plan->buffers_bytes = cvl_bytes(plan->threads, plan->buffer_bytes);
    plan->buffers_bytes = shared_bytes > plan->buffers_bytes ? shared_bytes : plan->buffers_bytes;
}

static convolo_status plan_sweeps(const cvl_transform *t, const cvl_team *team, cvl_sweep_engine engine,
                                  void **result) {
    sweeps *plan = cvl_allocate(sizeof *plan + (size_t)t->rank * sizeof plan->step[0]);
    if (!plan)
        return CONVOLO_OUT_OF_MEMORY;
    *plan = (sweeps){engine, t->rank, team ? (int)cvl_max(team->threads, 1) : 1};
    cvl_transform_array arrays[ARRAYS];
    find_arrays(t, arrays);
    const int64_t slab = slab_length(t, &arrays[OUTPUT], engine.pairs, plan->threads);
    plan->slabs = cvl_ceil_div(arrays[OUTPUT].n[0], slab);
    if (plan->slabs > 1) {
        plan->first_in_slabs = t->batch_rank == 0 && t->kind == CONVOLO_FFT_C2R;
        plan->end_in_slabs = plan->first_in_slabs + t->rank - (t->batch_rank == 0);
        plan->has_own_spectra = t->batch_rank > 0;
        for (array_name a = INPUT; a < ARRAYS; a++)
            plan->slab_bytes[a] = slab * arrays[a].stride[0] * (int64_t)arrays[a].element_bytes;
    }
    for (int index = 0; index < t->rank; index++)
        if (!plan_step(plan, t, arrays, index, slab)) {
            destroy(plan);
            return CONVOLO_OUT_OF_MEMORY;
        }
    if (plan->step[0].to == SPECTRUM)
        plan->spectrum_bytes = plan->has_own_spectra
                                   ? cvl_bytes((double)plan->slab_bytes[SPECTRUM], 1)
                                   : cvl_bytes((double)arrays[SPECTRUM].elements, arrays[SPECTRUM].element_bytes);
    size_workspace(plan);
    plan->is_one_call = t->rank == 1 && t->batch_rank <= 1 && !t->split && plan->threads == 1;
    *result = plan;
    return CONVOLO_OK;
}

/* ---- Execution ---- */

static size_t workspace_bytes(const void *data) {
    const sweeps *plan = data;
    return plan->buffers_bytes + (size_t)(plan->has_own_spectra ? plan->threads : 1) * plan->spectrum_bytes;
}

static int busy_threads(const void *data) { return ((const sweeps *)data)->threads; }

typedef struct job {
    const sweeps *plan;
    char *arrays[ARRAYS], *buffers;
    int64_t imaginary[ARRAYS];
    cvl_team team;
    const step *step; /* when the threads share a sweep */
    int64_t tasks;
} job;

CVL_INLINE cvl_dft_call call_of(const job *j, const step *s, char *const arrays[ARRAYS], int worker) {
    return (cvl_dft_call){.in = arrays[s->from],
                          .out = arrays[s->to],
                          .imaginary = {j->imaginary[s->from], j->imaginary[s->to]},
                          .workspace = j->buffers + (size_t)worker * j->plan->buffer_bytes,
                          .team = &j->team};
}

static void run_slab(const void *shared, int64_t slab, int worker) {
    const job *j = shared;
    const sweeps *plan = j->plan;
    char *arrays[ARRAYS];
    for (array_name a = INPUT; a < ARRAYS; a++)
        arrays[a] = j->arrays[a] + (a == SPECTRUM && plan->has_own_spectra ? worker * (int64_t)plan->spectrum_bytes
                                                                           : slab * plan->slab_bytes[a]);
    for (const step *s = plan->step + plan->first_in_slabs; s < plan->step + plan->end_in_slabs; s++) {
        const cvl_sweep *sweep = &s->sweep[slab == plan->slabs - 1];
        cvl_sweep_run(sweep, 0, sweep->pieces, call_of(j, s, arrays, worker));
    }
}

static void run_share_of_sweep(const void *shared, int64_t task, int worker) {
    const job *j = shared;
    const cvl_sweep *sweep = j->step->sweep;
    cvl_sweep_run(sweep, task * sweep->pieces / j->tasks, (task + 1) * sweep->pieces / j->tasks,
                  call_of(j, j->step, j->arrays, worker));
}

static convolo_status execute(void *data, const cvl_transform_call *call) {
    const sweeps *plan = data;
    static _Alignas(CVL_ALIGNMENT) char no_workspace[1];
    char *buffers = call->workspace ? call->workspace : no_workspace;
    if (plan->is_one_call) {
        const cvl_sweep *sweep = plan->step->sweep;
        sweep->dft->run(
            sweep->dft,
            &(cvl_dft_call){sweep->lanes.n, call->in, call->out, {sweep->lanes.is, sweep->lanes.os}, {1, 1}, buffers});
        return CONVOLO_OK;
    }
    job j = {plan, {(char *)call->in, call->out, buffers + plan->buffers_bytes}, buffers, {1, 1, 1}, call->team};
    j.team.threads = (int)cvl_clamp(j.team.threads, 1, plan->threads);
    for (cvl_side side = CVL_INPUT; side <= CVL_OUTPUT; side++)
        if (plan->step[side == CVL_INPUT ? 0 : plan->steps - 1].request.side[side].split)
            j.imaginary[side] = call->imaginary[side] / plan->engine.real_bytes;
    for (int index = 0; index < plan->steps; index++) {
        j.step = &plan->step[index];
        const cvl_sweep *sweep = j.step->sweep;
        j.tasks = cvl_min(sweep->pieces, (int64_t)TASKS_FOR_EACH_THREAD * j.team.threads);
        if (is_in_slabs(plan, index)) {
            cvl_parallel_for(&j.team, plan->slabs, run_slab, &j);
            index = plan->end_in_slabs - 1;
        } else if (j.team.threads == 1 || sweep->dft->uses_team) {
            cvl_sweep_run(sweep, 0, sweep->pieces, call_of(&j, j.step, j.arrays, 0));
        } else {
            cvl_parallel_for(&j.team, j.tasks, run_share_of_sweep, &j);
        }
    }
    return CONVOLO_OK;
}

/* ---- The providers ---- */

static cvl_sweep_engine engine_for(const cvl_transform *t, cvl_preference preference) {
    return cvl_sweep_engine_on(cvl_this_machine()->isa, t->type, preference);
}

static bool applies_to_an_axis(const cvl_transform *t, const cvl_dft_method *method) {
    const cvl_sweep_engine engine = engine_for(t, CVL_LEAST_WORK);
    cvl_transform_array arrays[ARRAYS];
    find_arrays(t, arrays);
    for (int index = 0; index < t->rank; index++) {
        step s;
        describe_step(t, &engine, arrays, index, &s);
        if (isfinite(method->work(&engine, &s.request)))
            return true;
    }
    return false;
}

/* A sweep that the threads cannot share counts once for each of them. */
static int64_t count_sweeps(const cvl_transform *t, int threads, cvl_sweep_engine engine, cvl_work *work) {
    cvl_transform_array arrays[ARRAYS];
    find_arrays(t, arrays);
    const int64_t slab = slab_length(t, &arrays[OUTPUT], engine.pairs, threads);
    const double bytes = cvl_transform_bytes(t), slab_share = (double)slab / (double)arrays[OUTPUT].n[0];
    const bool is_narrow = engine.vector_bytes < cvl_this_machine()->vector_bytes;
    bool is_shared = false;
    for (int index = 0; index < t->rank; index++) {
        step s;
        describe_step(t, &engine, arrays, index, &s);
        const cvl_sweep *sweep = s.sweep;
        const double lone = cvl_dft_work(&engine, &s.request);
        const int64_t pieces =
            cvl_ceil_div(sweep->transforms, sweep->transforms >= 2 * engine.pairs ? engine.pairs : 1);
        double elapsed = lone * (double)cvl_ceil_div(pieces, threads) / (double)pieces;
        if (threads > 1 && shares_each_transform(&s, threads)) {
            s.request.threads = threads;
            const double each = cvl_dft_work(&engine, &s.request);
            elapsed = each < lone ? each : elapsed;
        }
        is_shared |= elapsed < lone;
        work->of[is_narrow ? CVL_NARROW_BUTTERFLIES : CVL_BUTTERFLIES] += elapsed * threads * (double)sweep->transforms;
        work->of[CVL_CALL_STEPS] += (threads > 1 ? SHARED_SWEEP_STEPS * threads : 0) + (t->rank > 1 ? SWEEP_STEPS : 0);
        const bool in_rows = cvl_abs(t->dim[s.axis - t->batch_rank].is) == 1;
        /* The methods count their passes, but hardly the loop around each run of lanes, or a cosine's reordering. */
        work->of[CVL_LOOP_STEPS] += RUN_STEPS * (double)sweep->transforms / (double)sweep->lanes.n;
        work->of[CVL_COPIES] += cvl_is_real_to_real(t->kind) && !in_rows ? 2 * bytes / (double)engine.vector_bytes : 0;
        const double row_bytes = bytes / (double)sweep->transforms;
        cvl_add_traffic(work, in_rows ? CVL_STREAMED_BYTES : CVL_AWAITED_BYTES, bytes,
                        index > 0 && s.axis > 0 ? bytes * slab_share : bytes);
        cvl_add_traffic(work, CVL_REREAD_BYTES, 2 * bytes, row_bytes * (in_rows ? 1.5 : (double)engine.pairs));
    }
    return is_shared ? threads : 1;
}

static const char *decline_any(const cvl_transform *t) {
    return t->in_place && !cvl_transform_stays_put(t)
               ? "in place, it needs each transform's output to lie over its own input"
               : NULL;
}

static const char *decline_across(const cvl_transform *t) {
    return t->rank == 1 && t->batch_rank == 0 ? "there is no batch to fill the lanes" : decline_any(t);
}

static const char *decline_rows(const cvl_transform *t) {
    return !applies_to_an_axis(t, &cvl_dft_joined) ? "no axis is dense, with a length that divides into whole vectors"
                                                   : decline_any(t);
}

static const char *decline_four_step(const cvl_transform *t) {
    return !applies_to_an_axis(t, &cvl_dft_four_step) ? "no axis is dense, with two factors that each fill a vector"
                                                      : decline_any(t);
}

static const char *decline_bluestein(const cvl_transform *t) {
    for (int d = 0; d < t->rank; d++)
        if (cvl_rough_part(t->dim[d].n) > 1)
            return decline_any(t);
    return "no length has a prime factor over 13";
}

static const char *decline_rader(const cvl_transform *t) {
    for (int d = 0; d < t->rank; d++)
        if (cvl_suits_rader(t->dim[d].n))
            return decline_any(t);
    return "no length is a prime over 13 whose predecessor has no prime factor over 251";
}

static const char *decline_narrow(const cvl_transform *t) {
    if (cvl_this_machine()->isa != CVL_ISA_AVX512 || !cvl_pass_kernels_on(CVL_ISA_AVX2, t->type))
        return "it is an alternative to AVX-512, in a build that has AVX2 too";
    return decline_any(t);
}

#define DEFINE_PROVIDER(provider, variant, engine)                                                    \
    static convolo_status plan_##variant(const cvl_transform *t, const cvl_team *team, void **plan) { \
        return plan_sweeps(t, team, engine, plan);                                                    \
    }                                                                                                 \
    static int64_t count_##variant(const cvl_transform *t, int threads, cvl_work *work) {             \
        return count_sweeps(t, threads, engine, work);                                                \
    }                                                                                                 \
    const cvl_transform_provider provider = {.device = CONVOLO_DEVICE_CPU,                            \
                                             .memory = CONVOLO_MEMORY_HOST,                           \
                                             .scales = true,                                          \
                                             .decline = decline_##variant,                            \
                                             .count = count_##variant,                                \
                                             .plan = plan_##variant,                                  \
                                             .workspace_bytes = workspace_bytes,                      \
                                             .execute = execute,                                      \
                                             .destroy = destroy,                                      \
                                             .busy_threads = busy_threads}

DEFINE_PROVIDER(cvl_sweeps_provider, any, engine_for(t, CVL_LEAST_WORK));
DEFINE_PROVIDER(cvl_lanes_provider, across, engine_for(t, CVL_PREFER_ACROSS));
DEFINE_PROVIDER(cvl_row_lanes_provider, rows, engine_for(t, CVL_PREFER_ROWS));
DEFINE_PROVIDER(cvl_four_step_provider, four_step, engine_for(t, CVL_PREFER_FOUR_STEP));
DEFINE_PROVIDER(cvl_bluestein_provider, bluestein, engine_for(t, CVL_PREFER_BLUESTEIN));
DEFINE_PROVIDER(cvl_rader_provider, rader, engine_for(t, CVL_PREFER_RADER));
DEFINE_PROVIDER(cvl_narrow_lanes_provider, narrow, cvl_sweep_engine_on(CVL_ISA_AVX2, t->type, CVL_LEAST_WORK));
