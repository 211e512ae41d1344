/* FFTW's guru64 interface as a provider. Only execution is thread-safe in FFTW, so all else holds the planner lock. */
#include "cpu/transform/fftw.h"

#include "core/memory.h"
#include "core/status.h"
#include "core/system.h"
#include "cpu/transform/fftw_lock.h"
#include "cpu/transform/fftw_work.h"
#include "cpu/transform/own_fftw.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Calls the function of the wanted precision. */
#define FFTW(is_double, name, ...) ((is_double) ? fftw_##name(__VA_ARGS__) : fftwf_##name(__VA_ARGS__))

#define LARGEST_CODELET_PRIME 13
#define TABLES_OF_ROUGH_LENGTH 8
#define FEWEST_PROBED_BYTES (8 << 20)
#define PLANNER_BYTES (4 << 20) /* for its own structures, and the buffers of small plans */
#define MOST_UNSHARED_POINTS 4096
#define MEASURING_COPIES 4
#define MEASURER_BYTES ((size_t)160 << 20) /* a thread's stack, and the heap that the C library maps for it */
#define MEASURING_ATTEMPTS 3 /* each starts from nothing, after other planners have cut the last one short */

typedef struct plan_pair {
    convolo_fft_kind kind;
    bool is_double;
    void *aligned;   /* for arrays that FFTW's SIMD code can take */
    void *unaligned; /* NULL if the arrays are always aligned */
    int64_t table_bytes;
} plan_pair;

static _Thread_local const cvl_team *current_team;
static _Thread_local struct {
    bool active;
    unsigned flags;
    double deadline;
    int (*cancelled)(void *data);
    void *cancelled_data;
    char *wisdom;
} learning;

/* ---- Threads ---- */

#ifdef CVL_HAVE_FFTW_THREADS
#define USES_THREADS true

typedef struct job_list {
    void *(*work)(char *job);
    char *jobs;
    size_t job_bytes;
} job_list;

static void run_job(const void *shared, int64_t task, int worker) {
    (void)worker;
    const job_list *list = shared;
    list->work(list->jobs + (size_t)task * list->job_bytes);
}

/* Lends FFTW the call's team, so that it starts no threads of its own. Its nested loops run serially. */
static void run_jobs(void *(*work)(char *), char *jobs, size_t job_bytes, int count, void *unused) {
    (void)unused;
    const cvl_team *team = current_team;
    job_list list = {work, jobs, job_bytes};
    current_team = NULL;
    if (team && team->threads > 1)
        cvl_parallel_for(team, count, run_job, &list);
    else
        for (int job = 0; job < count; job++)
            run_job(&list, job, 0);
    current_team = team;
}

/* Call it with the lock, and before all else: it adds to the solvers that wisdom names. */
static void use_team(const cvl_team *team) {
    static bool started, threads_work;
    if (!started) {
        threads_work = fftw_init_threads() && fftwf_init_threads();
        fftw_threads_set_callback(run_jobs, NULL);
        fftwf_threads_set_callback(run_jobs, NULL);
        started = true;
    }
    current_team = team;
    for (int is_double = 0; threads_work && is_double < 2; is_double++)
        FFTW(is_double, plan_with_nthreads, team && team->threads > 1 ? team->threads : 1);
}

#else /* Before 3.3.9 it takes no threads but its own, which survive neither a fork nor a failure to start. */
#define USES_THREADS false
static void use_team(const cvl_team *team) { (void)team; }
#endif

static void lock_planner(const cvl_team *team) {
    cvl_lock_planner();
    use_team(team);
}

static void unlock_planner(void) {
    current_team = NULL;
    cvl_unlock_planner();
}

/* ---- Wisdom ---- */

void cvl_fftw_begin_learning(cvl_rigour rigour, double seconds) {
    learning.active = true;
    learning.flags = rigour == CVL_RIGOUR_PATIENT ? FFTW_PATIENT : FFTW_MEASURE;
    learning.deadline = cvl_now() + seconds;
    learning.cancelled = NULL;
}

void cvl_fftw_cancel_learning_by(int (*cancelled)(void *data), void *data) {
    learning.cancelled = cancelled;
    learning.cancelled_data = data;
}

char *cvl_fftw_end_learning(void) {
    char *wisdom = learning.wisdom;
    learning.active = false;
    learning.wisdom = NULL;
    return wisdom;
}

static char *export_wisdom(bool is_double) {
    return is_double ? fftw_export_wisdom_to_string() : fftwf_export_wisdom_to_string();
}

static void keep_learnt_wisdom(const char *text) {
    size_t old = learning.wisdom ? strlen(learning.wisdom) : 0, added = strlen(text) + 1;
    char *joined = cvl_allocate(old + added);
    if (!joined)
        return;
    if (old > 0)
        memcpy(joined, learning.wisdom, old);
    memcpy(joined + old, text, added);
    cvl_free(learning.wisdom);
    learning.wisdom = joined;
}

/* The text is a series of FFTW's own exports, and each precision refuses the other's. */
bool cvl_fftw_import_wisdom(const char *text) {
    static const char opening[] = "(fftw-";
    const char *part = strstr(text, opening);
    bool accepted = part != NULL;
    lock_planner(NULL);
    for (; part; part = strstr(part + 1, opening))
        accepted &= fftwf_import_wisdom_from_string(part) || fftw_import_wisdom_from_string(part);
    unlock_planner();
    return accepted;
}

/* ---- Planning ---- */

static void *plan_guru(const cvl_transform *t, void *in, void *out, unsigned flags) {
    fftw_iodim64 dim[CONVOLO_FFT_MAX_RANK], batch[CONVOLO_FFT_MAX_RANK];
    for (int d = 0; d < t->rank; d++)
        dim[d] = (fftw_iodim64){t->dim[d].n, t->dim[d].is, t->dim[d].os};
    for (int d = 0; d < t->batch_rank; d++)
        batch[d] = (fftw_iodim64){t->batch[d].n, t->batch[d].is, t->batch[d].os};
    if (!t->in_place)
        flags |= t->may_destroy_input ? FFTW_DESTROY_INPUT : FFTW_PRESERVE_INPUT;

#define PLAN(name, ...)                                                                                     \
    (cvl_is_double(t->type) ? (void *)fftw_##name(t->rank, dim, t->batch_rank, batch, in, out, __VA_ARGS__) \
                            : (void *)fftwf_##name(t->rank, dim, t->batch_rank, batch, in, out, __VA_ARGS__))
    if (cvl_is_real_to_real(t->kind)) {
        static const fftw_r2r_kind named[] = {FFTW_REDFT00, FFTW_REDFT10, FFTW_REDFT01, FFTW_REDFT11,
                                              FFTW_RODFT00, FFTW_RODFT10, FFTW_RODFT01, FFTW_RODFT11,
                                              FFTW_R2HC,    FFTW_HC2R,    FFTW_DHT};
        fftw_r2r_kind kinds[CONVOLO_FFT_MAX_RANK];
        for (int d = 0; d < t->rank; d++)
            kinds[d] = named[t->axis_kind[d] - CONVOLO_FFT_DCT1];
        return PLAN(plan_guru64_r2r, kinds, flags);
    }
    if (t->kind == CONVOLO_FFT_R2C)
        return PLAN(plan_guru64_dft_r2c, flags);
    if (t->kind == CONVOLO_FFT_C2R)
        return PLAN(plan_guru64_dft_c2r, flags);
    return PLAN(plan_guru64_dft, t->kind == CONVOLO_FFT_FORWARD ? FFTW_FORWARD : FFTW_BACKWARD, flags);
#undef PLAN
}

/* An estimate looks at the pointers' alignment and equality, and never through them. */
static void *plan_by_estimate(const cvl_transform *t, unsigned flags) {
    static _Alignas(CVL_ALIGNMENT) char unread[2][CVL_ALIGNMENT];
    return plan_guru(t, unread[0], unread[!t->in_place], FFTW_ESTIMATE | flags);
}

typedef struct measurement {
    const cvl_transform *transform;
    const cvl_team *team;
    unsigned flags;
    double deadline;
    void *in, *out;
    _Atomic bool cancelled;
    void *plan;
    char *wisdom; /* of that plan alone */
} measurement;

/* Sets the old wisdom aside meanwhile, so that the export holds this plan's alone. False if it was cut short. */
static bool measure_once(measurement *m, bool is_last) {
    bool is_double = cvl_is_double(m->transform->type);
    lock_planner(m->team);
    char *old = export_wisdom(is_double);
    is_double ? fftw_forget_wisdom() : fftwf_forget_wisdom();
    cvl_begin_measurement(fmax(m->deadline - cvl_now(), 0));
    void *plan = plan_guru(m->transform, m->in, m->out, m->flags);
    bool done = !cvl_end_measurement() || is_last;
    if (done) {
        m->plan = plan;
        m->wisdom = plan ? export_wisdom(is_double) : NULL;
    } else {
        FFTW(is_double, destroy_plan, plan);
        is_double ? fftw_forget_wisdom() : fftwf_forget_wisdom();
    }
    if (old)
        (void)FFTW(is_double, import_wisdom_from_string, old);
    unlock_planner();
    free(old);
    return done;
}

static void measure(void *data) {
    measurement *m = data;
    for (int attempt = 1; !m->cancelled && !measure_once(m, attempt == MEASURING_ATTEMPTS);)
        attempt++;
}

/* Leaves the plan NULL without the time or the memory for it. */
static convolo_status plan_by_measuring(const cvl_transform *t, const cvl_team *team, void **plan) {
    cvl_transform_block block = cvl_transform_block_of(t);
    /* Some of the plans that it tries copy the arrays. */
    bool affordable =
        cvl_now() < learning.deadline && cvl_has_address_space(MEASURING_COPIES * block.bytes + MEASURER_BYTES);
    char *scratch = affordable ? cvl_allocate(block.bytes) : NULL;
    if (!scratch)
        return CONVOLO_OK;
    measurement m = {t, team, learning.flags, learning.deadline, scratch + block.in, scratch + block.out};
    learning.active = false; /* for whatever the callback itself plans */
    cvl_run_cancellable(measure, &m, learning.cancelled, learning.cancelled_data, &m.cancelled);
    learning.active = true;
    cvl_free(scratch);
    if (m.wisdom)
        keep_learnt_wisdom(m.wisdom);
    free(m.wisdom);
    *plan = m.plan;
    return m.cancelled ? cvl_fail(CONVOLO_CANCELLED, "measuring was cancelled") : CONVOLO_OK;
}

static const char *decline(const cvl_transform *t) {
    if (t->orthogonal)
        return "FFTW has no orthogonal DCT or DST";
    if (t->split)
        return "FFTW's plans for split arrays fix the distance between the parts";
    /* Version 3.3.10 overflows the stack on 6:433:433,16:-27:-27 with the batch 26:1:1, in place, and on others. */
    bool reverses = cvl_transform_side(t, CVL_INPUT).lowest < 0 || cvl_transform_side(t, CVL_OUTPUT).lowest < 0;
    if (reverses && t->rank + t->batch_rank > 1)
        return "FFTW's planner can recurse without end on negative strides";
    if (t->kind == CONVOLO_FFT_C2R && t->rank > 1 && !t->in_place && !t->may_destroy_input)
        return "FFTW's c2r over several dimensions overwrites its input";
    if (t->in_place && !cvl_transform_stays_put(t))
        return "in place, FFTW is trusted only where each transform's output lies over its own input";
    return NULL;
}

static void destroy(void *plan) {
    plan_pair *pair = plan;
    if (!pair)
        return;
    lock_planner(NULL);
    FFTW(pair->is_double, destroy_plan, pair->aligned);
    FFTW(pair->is_double, destroy_plan, pair->unaligned);
    unlock_planner();
    cvl_tally_bytes(-pair->table_bytes);
    cvl_free(pair);
}

/* About. A length with a large prime factor becomes a convolution of twice its size, with several tables. */
static size_t table_bytes(const cvl_transform *t) {
    double elements = 0;
    for (int d = 0; d < t->rank; d++) {
        int64_t rough = t->dim[d].n;
        for (int factor = 2; factor <= LARGEST_CODELET_PRIME; factor++)
            while (rough % factor == 0)
                rough /= factor;
        elements += (double)t->dim[d].n + TABLES_OF_ROUGH_LENGTH * (double)rough;
    }
    return cvl_bytes(elements, cvl_element_bytes(t->type));
}

/* FFTW ends the process if it cannot allocate its tables, so make sure that there is room for them. */
static bool has_room_for_tables(size_t bytes) {
    if (!cvl_has_address_space(2 * bytes + PLANNER_BYTES)) {
        cvl_set_error("out of memory: FFTW's tables do not fit under the limit");
        return false;
    }
    if (bytes < FEWEST_PROBED_BYTES)
        return true;
    void *probe = cvl_allocate(bytes);
    bool has_room = probe != NULL;
    cvl_free(probe);
    return has_room;
}

static convolo_status plan(const cvl_transform *t, const cvl_team *team, void **result) {
    if (!has_room_for_tables(table_bytes(t)))
        return CONVOLO_OUT_OF_MEMORY;
    plan_pair *pair = cvl_allocate_zeroed(sizeof *pair);
    if (!pair)
        return CONVOLO_OUT_OF_MEMORY;
    pair->table_bytes = (int64_t)table_bytes(t);
    cvl_tally_bytes(pair->table_bytes);
    pair->kind = t->kind;
    pair->is_double = cvl_is_double(t->type);

    convolo_status status = learning.active ? plan_by_measuring(t, team, &pair->aligned) : CONVOLO_OK;
    if (status != CONVOLO_OK) {
        destroy(pair);
        return status;
    }
    lock_planner(team);
    if (!pair->aligned)
        pair->aligned = plan_by_estimate(t, 0);
    if (!t->aligned)
        pair->unaligned = plan_by_estimate(t, FFTW_UNALIGNED);
    unlock_planner();

    if (!pair->aligned || (!t->aligned && !pair->unaligned)) {
        destroy(pair);
        return cvl_fail(CONVOLO_UNSUPPORTED, "FFTW has no plan for this layout");
    }
    *result = pair;
    return CONVOLO_OK;
}

/* ---- Execution ---- */

static size_t workspace_bytes(const void *plan) {
    (void)plan;
    return 0;
}

static convolo_status execute(void *plan, const cvl_transform_call *call) {
    const plan_pair *pair = plan;
    void *in = (void *)call->in, *out = call->out, *chosen = pair->aligned;
    if (pair->unaligned && (FFTW(pair->is_double, alignment_of, in) || FFTW(pair->is_double, alignment_of, out)))
        chosen = pair->unaligned;

    current_team = &call->team;
    if (cvl_is_real_to_real(pair->kind))
        FFTW(pair->is_double, execute_r2r, chosen, in, out);
    else if (pair->kind == CONVOLO_FFT_R2C)
        FFTW(pair->is_double, execute_dft_r2c, chosen, in, out);
    else if (pair->kind == CONVOLO_FFT_C2R)
        FFTW(pair->is_double, execute_dft_c2r, chosen, in, out);
    else
        FFTW(pair->is_double, execute_dft, chosen, in, out);
    current_team = NULL;
    return CONVOLO_OK;
}

static int64_t count(const cvl_transform *t, int threads, cvl_work *work) {
    cvl_count_fftw_work(t, work);
    const double points = (double)cvl_transform_points(t) * (double)cvl_transform_count(t);
    return USES_THREADS && points > MOST_UNSHARED_POINTS ? threads : 1;
}

const cvl_transform_provider cvl_fftw_provider = {
    .device = CONVOLO_DEVICE_CPU,
    .memory = CONVOLO_MEMORY_HOST,
    .decline = decline,
    .count = count,
    .plan = plan,
    .workspace_bytes = workspace_bytes,
    .execute = execute,
    .destroy = destroy,
};
