/* Sums over boxes of dy in a fixed order. */
#include "core/memory.h"
#include "cpu/gradient/gradient.h"

#include <string.h>

/* Boxes summed in one sequence: more would let round-off approach the error bound in single precision. */
#define MOST_BOXES_A_SLICE 8192

cvl_problem cvl_reading_dy(const cvl_problem *problem) {
    cvl_problem reading = *problem;
    cvl_view dy = cvl_problem_view(problem, CONVOLO_ARRAY_Y);
    reading.group_in = problem->group_out;
    for (int i = 0; i < CVL_AXES; i++) {
        reading.axis[i].n = problem->axis[i].out;
        reading.axis[i].mode = CONVOLO_MODE_ZEROS;
    }
    cvl_problem_set_view(&reading, CONVOLO_ARRAY_X, &dy);
    return reading;
}

cvl_problem cvl_writing_dw(const cvl_problem *problem) {
    cvl_problem writing = *problem;
    writing.y_batch_stride = problem->w_in_stride;
    writing.y_channel_stride = problem->w_out_stride;
    for (int i = 0; i < CVL_AXES; i++)
        writing.axis[i].y_stride = problem->axis[i].w_stride;
    return writing;
}

static int64_t slice_count(const cvl_reduction *r, int threads) {
    const int64_t for_threads = cvl_slices_for_threads(r->blocks, threads);
    return cvl_max(cvl_min(for_threads, r->boxes), cvl_ceil_div(r->boxes, MOST_BOXES_A_SLICE));
}

/* Each worker's staging comes first. A block that is not sliced is written at once, so its sums are the worker's. */
void cvl_estimate_reduction(const cvl_reduction *r, int threads, cvl_estimate *estimate) {
    int64_t slices = slice_count(r, threads);
    size_t bytes = cvl_bytes(threads, r->staging_bytes) +
                   cvl_bytes(slices == 1 ? threads : (double)r->blocks * (double)slices, r->sums_bytes);
    estimate->tasks = cvl_max(estimate->tasks, r->blocks * slices);
    estimate->workspace_bytes = bytes > estimate->workspace_bytes ? bytes : estimate->workspace_bytes;
}

typedef struct reducing {
    const cvl_reduction *reduction;
    const void *shared;
    int64_t slices;
    char *staging, *sums;
} reducing;

static void sum_slice(const void *shared, int64_t task, int worker) {
    const reducing *job = shared;
    const cvl_reduction *r = job->reduction;
    int64_t block = task % r->blocks, slice = task / r->blocks, each = cvl_ceil_div(r->boxes, job->slices);
    char *sums = job->sums + (job->slices == 1 ? worker : task) * r->sums_bytes;
    char *staging = job->staging + worker * r->staging_bytes;
    memset(sums, 0, r->sums_bytes);
    for (int64_t box = slice * each; box < cvl_min(r->boxes, (slice + 1) * each); box++)
        r->add_box(job->shared, block, box, sums, staging);
    if (job->slices == 1)
        r->write_block(job->shared, block, sums, staging);
}

static void join_slices(const void *shared, int64_t block, int worker) {
    const reducing *job = shared;
    const cvl_reduction *r = job->reduction;
    char *sums = job->sums + block * r->sums_bytes;
    for (int64_t slice = 1; slice < job->slices; slice++)
        cvl_dot_kernels_for(r->type)->combine(sums, 1, sums, 1, sums + slice * r->blocks * r->sums_bytes,
                                              (int64_t)(r->sums_bytes / cvl_real_bytes(r->type)));
    r->write_block(job->shared, block, sums, job->staging + worker * r->staging_bytes);
}

void cvl_reduce(const cvl_reduction *r, const void *shared, const cvl_call *call) {
    reducing job = {r, shared, slice_count(r, call->team.threads), call->workspace,
                    (char *)call->workspace + call->team.threads * r->staging_bytes};
    cvl_parallel_for(&call->team, r->blocks * job.slices, sum_slice, &job);
    if (job.slices > 1)
        cvl_parallel_for(&call->team, r->blocks, join_slices, &job);
}
