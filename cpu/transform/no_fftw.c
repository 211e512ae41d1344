/* What stands in for FFTW in a build without it. The convolutions that are built on FFTW state their workspace before
   they plan, and cannot fail as they run, so the sweep FFT keeps workspaces of its own for them, as FFTW does. */
#include "core/memory.h"
#include "cpu/transform/fftw.h"
#include "cpu/transform/sweeps.h"

#include <sched.h>
#include <stdatomic.h>

#define KEPT_WORKSPACES 64

typedef struct stand_in {
    void *sweeps;
    void *_Atomic idle[KEPT_WORKSPACES]; /* there is always at least one, idle or not */
} stand_in;

static void destroy(void *data) {
    stand_in *s = data;
    if (!s)
        return;
    cvl_sweeps_provider.destroy(s->sweeps);
    for (int i = 0; i < KEPT_WORKSPACES; i++)
        cvl_free(s->idle[i]);
    cvl_free(s);
}

static void *allocate_workspace(const stand_in *s) {
    return cvl_allocate(cvl_sweeps_provider.workspace_bytes(s->sweeps));
}

static convolo_status plan(const cvl_transform *transform, const cvl_team *team, void **result) {
    stand_in *s = cvl_allocate_zeroed(sizeof *s);
    convolo_status status = s ? cvl_sweeps_provider.plan(transform, team, &s->sweeps) : CONVOLO_OUT_OF_MEMORY;
    void *workspace = status == CONVOLO_OK ? allocate_workspace(s) : NULL;
    if (!workspace) {
        destroy(s);
        return status == CONVOLO_OK ? CONVOLO_OUT_OF_MEMORY : status;
    }
    atomic_store(&s->idle[0], workspace);
    *result = s;
    return CONVOLO_OK;
}

/* Without memory for another, it waits for one that is in use. */
static void *take_workspace(stand_in *s) {
    for (;; sched_yield()) {
        void *workspace = NULL;
        for (int i = 0; i < KEPT_WORKSPACES && !workspace; i++)
            workspace = s->idle[i] ? atomic_exchange(&s->idle[i], NULL) : NULL;
        if (workspace || (workspace = allocate_workspace(s)))
            return workspace;
    }
}

static convolo_status execute(void *data, const cvl_transform_call *given) {
    stand_in *s = data;
    cvl_transform_call call = *given;
    call.workspace = take_workspace(s);
    convolo_status status = cvl_sweeps_provider.execute(s->sweeps, &call);
    for (int i = 0; i < KEPT_WORKSPACES; i++)
        if (atomic_compare_exchange_strong(&s->idle[i], &(void *){NULL}, call.workspace))
            return status;
    cvl_free(call.workspace);
    return status;
}

static const char *decline(const cvl_transform *transform) { return cvl_sweeps_provider.decline(transform); }

static size_t workspace_bytes(const void *data) {
    (void)data;
    return 0;
}

const cvl_transform_provider cvl_fftw_provider = {.device = CONVOLO_DEVICE_CPU,
                                                  .memory = CONVOLO_MEMORY_HOST,
                                                  .scales = true,
                                                  .decline = decline,
                                                  .plan = plan,
                                                  .workspace_bytes = workspace_bytes,
                                                  .execute = execute,
                                                  .destroy = destroy};

/* There is nothing to learn, and a tuning's wisdom is kept for the builds that can use it. */
void cvl_fftw_begin_learning(cvl_rigour rigour, double seconds) { (void)rigour, (void)seconds; }
void cvl_fftw_cancel_learning_by(int (*cancelled)(void *data), void *data) { (void)cancelled, (void)data; }
char *cvl_fftw_end_learning(void) { return NULL; }

bool cvl_fftw_import_wisdom(const char *text) {
    (void)text;
    return false;
}
