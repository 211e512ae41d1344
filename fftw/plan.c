/* Turns FFTW's problems and flags into convolo's, and runs the plans. */
#include "fftw/planner.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

/* FFTW_MEASURE is what a program gets by giving no flag, so it must not hold that program up for long. */
#define MEASURE_SECONDS 1.0
#define PATIENT_SECONDS 10.0
#define MOST_RANK CONVOLO_FFT_MAX_RANK

struct cvl_plan {
    convolo_fft *fft;
    /* In place if `fft` is not, and the reverse. The manual forbids that change, yet programs get away with it. */
    convolo_fft *_Atomic twin;
    cvl_arrays arrays;
    convolo_fft_config config;
    convolo_options options;
    convolo_iodim dims[MOST_RANK], batch[MOST_RANK];
    convolo_fft_kind axis_kinds[MOST_RANK];
    atomic_int references;
    /* Made with the plan, since an execution may be on a real-time thread, and has no way to fail. */
    convolo_context context;
    atomic_bool is_busy;
};

/* ---- Planning ---- */

typedef struct job {
    void (*work)(void *argument, int worker);
    void *argument;
    int worker;
} job;

static void *run_job(char *data) {
    const job *j = (const job *)data;
    j->work(j->argument, j->worker);
    return NULL;
}

static void run_on_callers_loop(void *data, int workers, void (*work)(void *argument, int worker), void *argument) {
    const cvl_planner *planner = data;
    job jobs[workers];
    for (int i = 0; i < workers; i++)
        jobs[i] = (job){work, argument, i};
    if (planner->loop)
        planner->loop(run_job, (char *)jobs, sizeof *jobs, workers, planner->loop_data);
    else
        for (int i = 0; i < workers; i++)
            work(argument, i);
}

static convolo_options options_for(cvl_planner *planner, unsigned flags) {
    convolo_options options = {sizeof options,
                               CONVOLO_ESTIMATE,
                               planner->threads,
                               CONVOLO_DEVICE_CPU,
                               .tuning = cvl_wisdom_of(planner),
                               .executor = planner->loop ? run_on_callers_loop : NULL,
                               .executor_data = planner};
    const double limit = planner->time_limit;
    if (flags & FFTW_WISDOM_ONLY) {
        options.effort = CONVOLO_STORED_ONLY;
    } else if (!(flags & FFTW_ESTIMATE) && limit != 0) {
        options.effort = flags & (FFTW_PATIENT | FFTW_EXHAUSTIVE) ? CONVOLO_EXHAUSTIVE : CONVOLO_MEASURE;
        options.time_limit = flags & FFTW_EXHAUSTIVE ? 0 : flags & FFTW_PATIENT ? PATIENT_SECONDS : MEASURE_SECONDS;
        if (limit > 0 && (options.time_limit == 0 || limit < options.time_limit))
            options.time_limit = limit;
    }
    return options;
}

static convolo_iodim iodim_at(const void *dims, bool wide, int index) {
    if (wide) {
        const fftw_iodim64 *dim = (const fftw_iodim64 *)dims + index;
        return (convolo_iodim){dim->n, dim->is, dim->os};
    }
    const fftw_iodim *dim = (const fftw_iodim *)dims + index;
    return (convolo_iodim){dim->n, dim->is, dim->os};
}

/* FFTW's ranks have no limit, so lengths of 1 are dropped. A cosine or sine transform of one point is a factor. */
static bool read_dims(cvl_plan *plan, cvl_problem_kind kind, bool wide, int rank, const void *dims) {
    static const struct {
        convolo_fft_kind kind;
        double of_one_point;
    } real_kinds[] = {[FFTW_R2HC] = {CONVOLO_FFT_R2HC, 1},
                      [FFTW_HC2R] = {CONVOLO_FFT_HC2R, 1},
                      [FFTW_DHT] = {CONVOLO_FFT_DHT, 1},
                      [FFTW_REDFT00] = {CONVOLO_FFT_DCT1, NAN},
                      [FFTW_REDFT10] = {CONVOLO_FFT_DCT2, 2},
                      [FFTW_REDFT01] = {CONVOLO_FFT_DCT3, 1},
                      [FFTW_REDFT11] = {CONVOLO_FFT_DCT4, M_SQRT2},
                      [FFTW_RODFT00] = {CONVOLO_FFT_DST1, 2},
                      [FFTW_RODFT10] = {CONVOLO_FFT_DST2, 2},
                      [FFTW_RODFT01] = {CONVOLO_FFT_DST3, 1},
                      [FFTW_RODFT11] = {CONVOLO_FFT_DST4, M_SQRT2}};
    const bool is_real_to_real = kind.kind == CONVOLO_FFT_R2HC,
               is_halved = !is_real_to_real && kind.kind >= CONVOLO_FFT_R2C;
    convolo_fft_config *config = &plan->config;
    config->axis_kinds = is_real_to_real ? plan->axis_kinds : NULL;
    for (int d = 0; d < rank; d++) {
        convolo_iodim dim = iodim_at(dims, wide, d);
        if (is_real_to_real && (!kind.axis_kinds || (unsigned)kind.axis_kinds[d] > FFTW_RODFT11))
            return false;
        if (dim.n == 1 && !(is_halved && d == rank - 1)) {
            config->scale *= is_real_to_real ? real_kinds[kind.axis_kinds[d]].of_one_point : 1;
            continue;
        }
        if (config->rank == MOST_RANK)
            return false;
        plan->axis_kinds[config->rank] = is_real_to_real ? real_kinds[kind.axis_kinds[d]].kind : kind.kind;
        plan->dims[config->rank++] = dim;
    }
    return true;
}

static bool read_batch(cvl_plan *plan, bool wide, int rank, const void *dims) {
    for (int d = 0; d < rank; d++) {
        convolo_iodim dim = iodim_at(dims, wide, d);
        if (dim.n != 1 && plan->config.batch_rank == MOST_RANK)
            return false;
        if (dim.n != 1)
            plan->batch[plan->config.batch_rank++] = dim;
    }
    return true;
}

/* Only c2r may destroy its input unasked, and over several axes it must be allowed to. */
static bool read_flags(cvl_plan *plan, bool split, unsigned flags) {
    const cvl_arrays *a = &plan->arrays;
    const bool in_place = a->in == a->out, preserves = flags & FFTW_PRESERVE_INPUT;
    const bool is_c2r = plan->config.kind == CONVOLO_FFT_C2R;
    plan->config.flags = (in_place ? CONVOLO_FFT_IN_PLACE : 0) | (split ? CONVOLO_FFT_SPLIT : 0) |
                         (is_c2r && !preserves ? CONVOLO_FFT_DESTROY_INPUT : 0);
    if (split && plan->config.kind == CONVOLO_FFT_FORWARD && in_place != (a->in_imaginary == a->out_imaginary))
        return false;
    return in_place || !is_c2r || !preserves || plan->config.rank < 2;
}

cvl_plan *cvl_plan_guru(cvl_planner *planner, cvl_problem_kind kind, bool wide, int rank, const void *dims,
                        int batch_rank, const void *batch, cvl_arrays arrays, unsigned flags) {
    cvl_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return NULL;
    plan->references = 1;
    plan->arrays = arrays;
    plan->options = options_for(planner, flags);
    plan->config =
        (convolo_fft_config){sizeof plan->config, kind.kind, planner->type, 0, 0, plan->dims, plan->batch, .scale = 1};
    if (rank >= 0 && batch_rank >= 0 && (dims || rank == 0) && (batch || batch_rank == 0) && plan->options.tuning &&
        read_dims(plan, kind, wide, rank, dims) && read_batch(plan, wide, batch_rank, batch) &&
        read_flags(plan, kind.split, flags) &&
        convolo_fft_create_from(&plan->fft, &plan->config, &plan->options) == CONVOLO_OK) {
        size_t bytes = convolo_fft_workspace_bytes(plan->fft);
        plan->context = (convolo_context){sizeof plan->context, malloc(bytes + 1), bytes};
    }
    if (plan->context.workspace)
        return plan;
    cvl_release_plan(plan);
    return NULL;
}

/* Without an embedding, a spectrum's last length is n / 2 + 1, and in place the reals are padded to cover it. */
static ptrdiff_t embedded_length(cvl_embedding array, const int *n, int d, bool is_halved, bool is_spectrum,
                                 bool in_place) {
    if (array.lengths)
        return array.lengths[d];
    return is_halved && is_spectrum ? n[d] / 2 + 1 : is_halved && in_place ? 2 * ((ptrdiff_t)n[d] / 2 + 1) : n[d];
}

cvl_plan *cvl_plan_many(cvl_planner *planner, cvl_problem_kind kind, int rank, const int *n, int count,
                        cvl_embedding in, cvl_embedding out, cvl_arrays arrays, unsigned flags) {
    fftw_iodim64 *dims = rank >= 0 && (n || rank == 0) ? calloc((size_t)rank + 1, sizeof *dims) : NULL;
    if (!dims)
        return NULL;
    const bool is_r2c = kind.kind == CONVOLO_FFT_R2C, is_c2r = kind.kind == CONVOLO_FFT_C2R,
               in_place = arrays.in == arrays.out;
    ptrdiff_t is = in.stride, os = out.stride;
    bool overflows = false;
    for (int d = rank - 1; d >= 0; d--) {
        bool is_halved = (is_r2c || is_c2r) && d == rank - 1;
        dims[d] = (fftw_iodim64){n[d], is, os};
        if (d > 0)
            overflows |= __builtin_mul_overflow(is, embedded_length(in, n, d, is_halved, is_c2r, in_place), &is) ||
                         __builtin_mul_overflow(os, embedded_length(out, n, d, is_halved, is_r2c, in_place), &os);
    }
    fftw_iodim64 batch = {count, in.distance, out.distance};
    cvl_plan *plan = overflows ? NULL : cvl_plan_guru(planner, kind, true, rank, dims, 1, &batch, arrays, flags);
    free(dims);
    return plan;
}

cvl_plan *cvl_share_plan(cvl_plan *plan) {
    if (plan)
        plan->references++;
    return plan;
}

void cvl_release_plan(cvl_plan *plan) {
    if (!plan || --plan->references > 0)
        return;
    convolo_fft_destroy(plan->fft);
    convolo_fft_destroy(plan->twin);
    free(plan->context.workspace);
    free(plan);
}

/* ---- Execution ---- */

static convolo_status run(const cvl_plan *plan, const convolo_fft *fft, const cvl_arrays *a,
                          const convolo_context *context) {
    if (plan->config.flags & CONVOLO_FFT_SPLIT)
        return convolo_fft_run_split(fft, a->in, a->in_imaginary, a->out, a->out_imaginary, context);
    return convolo_fft_run(fft, a->in, a->out, context);
}

static convolo_status run_twin(cvl_plan *plan, const cvl_arrays *arrays) {
    if (!plan->twin) {
        convolo_fft_config config = plan->config;
        convolo_options options = plan->options;
        convolo_fft *made = NULL;
        config.flags ^= CONVOLO_FFT_IN_PLACE;
        options.effort = CONVOLO_ESTIMATE;
        options.tuning = NULL;
        convolo_status status = convolo_fft_create_from(&made, &config, &options);
        if (status != CONVOLO_OK)
            return status;
        if (!atomic_compare_exchange_strong(&plan->twin, &(convolo_fft *){NULL}, made))
            convolo_fft_destroy(made);
    }
    return run(plan, plan->twin, arrays, NULL);
}

/* Threads that run a plan at once get further workspaces from the library, or else take turns. */
static convolo_status run_as_planned(cvl_plan *plan, const cvl_arrays *arrays) {
    while (atomic_exchange_explicit(&plan->is_busy, true, memory_order_acquire)) {
        convolo_status status = run(plan, plan->fft, arrays, NULL);
        if (status != CONVOLO_OUT_OF_MEMORY)
            return status;
        sched_yield();
    }
    convolo_status status = run(plan, plan->fft, arrays, &plan->context);
    atomic_store_explicit(&plan->is_busy, false, memory_order_release);
    return status;
}

void cvl_execute(cvl_plan *plan, const cvl_arrays *arrays) {
    arrays = arrays ? arrays : &plan->arrays;
    bool as_planned = (arrays->in == arrays->out) == (plan->arrays.in == plan->arrays.out);
    if ((as_planned ? run_as_planned : run_twin)(plan, arrays) == CONVOLO_OK)
        return;
    /* There is no way to report it, and returning would pass the old output off as a result. */
    (void)fprintf(stderr, "convolo_fftw: cannot execute a plan: %s\n", convolo_last_error());
    abort();
}

/* ---- Reports ---- */

char *cvl_describe_plan(const cvl_plan *plan) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    (void)fprintf(stream, "(convolo %s", convolo_fft_algorithm(plan->fft));
    for (int d = 0; d < plan->config.rank; d++)
        (void)fprintf(stream, "%c%" PRId64, d == 0 ? ' ' : 'x', plan->dims[d].n);
    (void)fprintf(stream, " threads=%d)", convolo_fft_threads(plan->fft));
    (void)fclose(stream);
    return text;
}

double cvl_nominal_flops(const cvl_plan *plan) {
    double points = 1, count = 1;
    for (int d = 0; d < plan->config.rank; d++)
        points *= (double)plan->dims[d].n;
    for (int d = 0; d < plan->config.batch_rank; d++)
        count *= (double)plan->batch[d].n;
    return (plan->config.kind <= CONVOLO_FFT_BACKWARD ? 5 : 2.5) * count * points * log2(points);
}

double cvl_measured_nanoseconds(const cvl_plan *plan) { return 1e9 * convolo_fft_candidate(plan->fft, 0)->seconds; }
