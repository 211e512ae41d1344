/* The wrapper around every GPU algorithm: limits, plain weights, host arrays and missing values. */
#include "gpu/wrapper.h"

#include "core/view.h"
#include "gpu/cost.h"
#include "gpu/staging.h"

#define LONGEST_AXIS ((int64_t)1 << 29) /* leaves room in 32 bits for tiles that overhang */

/* The wrapper's own regions come first, in the workspace and in the packed weights. */
typedef struct regions {
    cvl_gpu_staging staging;
    size_t sums, kept, workspace; /* the first two are where NaN is skipped */
    size_t plain, facts, packed;
} regions;

typedef struct wrapper {
    const cvl_gpu_algorithm *algorithm;
    cvl_gpu_context context;
    cvl_problem inner;
    cvl_gpu_problem arguments, inner_arguments;
    regions at;
    size_t more_scratch;
    void *state;
} wrapper;

static bool on_host(const cvl_constraints *constraints) { return constraints->memory == CONVOLO_MEMORY_HOST; }

static bool has_plain_weights(const cvl_gpu_algorithm *algorithm, const cvl_problem *p) {
    return algorithm->uses_plain_weights || p->skips_nan;
}

/* As it lies on the GPU. */
static cvl_problem resident_problem(const cvl_problem *problem, const cvl_constraints *constraints) {
    return on_host(constraints) ? cvl_gpu_staged_problem(problem) : *problem;
}

cvl_problem cvl_gpu_inner_problem(const cvl_problem *problem, const cvl_constraints *constraints) {
    cvl_problem p = resident_problem(problem, constraints);
    if (p.skips_nan) {
        const cvl_view y = cvl_problem_view(&p, CONVOLO_ARRAY_Y), compact = cvl_view_compact(&y);
        cvl_problem_set_view(&p, CONVOLO_ARRAY_Y, &compact);
        p.y_storage = CONVOLO_STORAGE_NATIVE;
        p.epilogue = CVL_IDENTITY_EPILOGUE;
    }
    return p;
}

const char *cvl_gpu_refusal(const cvl_problem *problem, const cvl_constraints *constraints) {
    cvl_problem p = resident_problem(problem, constraints);
    int64_t x_extent = 0, y_extent = 0;
    if (cvl_gpu_this_card()->architecture < CVL_GPU_OLDEST_ARCHITECTURE)
        return "the current card has a compute capability below 8.0";
    for (int d = 0; d < CVL_AXES; d++) {
        const cvl_axis *a = &p.axis[d];
        if (cvl_max(cvl_max(a->n, cvl_reach(a, a->out)), cvl_abs(a->before)) > LONGEST_AXIS)
            return "an axis is longer than the GPU's limit of 2^29 samples";
        x_extent += (a->n - 1) * cvl_abs(a->x_stride);
        y_extent += (a->out - 1) * cvl_abs(a->y_stride);
    }
    if (cvl_max(x_extent, y_extent) > INT32_MAX)
        return "one channel spans more than the GPU's limit of 2^31 elements";
    if (cvl_gpu_pixels(&p) * cvl_out_channels(&p) > INT32_MAX - INT16_MAX || cvl_weight_count(&p) > INT32_MAX / 2)
        return "the GPU's limits are 2^31 outputs and 2^30 weights";
    return NULL;
}

static regions lay_out(const cvl_gpu_algorithm *algorithm, const cvl_problem *p, const cvl_constraints *constraints) {
    regions at = {0};
    size_t element = cvl_element_bytes(p->type);
    if (on_host(constraints))
        at.staging = cvl_gpu_lay_out_staging(p);
    at.workspace = at.staging.bytes;
    if (p->skips_nan) {
        double outputs = (double)cvl_gpu_pixels(p) * (double)cvl_out_channels(p);
        at.sums = cvl_reserve(&at.workspace, outputs, element);
        at.kept = cvl_reserve(&at.workspace, outputs, element);
    }
    if (has_plain_weights(algorithm, p)) {
        at.plain = cvl_reserve(&at.packed, (double)cvl_weight_count(p), element);
        at.facts = cvl_reserve(&at.packed, (double)cvl_out_channels(p), CVL_GPU_FACTS * cvl_real_bytes(p->type));
    }
    return at;
}

size_t cvl_gpu_budget(const cvl_gpu_algorithm *algorithm, const cvl_problem *problem,
                      const cvl_constraints *constraints) {
    regions at = lay_out(algorithm, problem, constraints);
    size_t taken = at.workspace + at.packed + (size_t)4 * CVL_ALIGNMENT;
    return constraints->workspace_limit > taken ? constraints->workspace_limit - taken : 0;
}

static cvl_gpu_grid output_grid(const cvl_problem *p) {
    return cvl_gpu_flat_grid(cvl_gpu_pixels(p) * cvl_out_channels(p));
}

void cvl_gpu_estimate(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice,
                      cvl_estimate *estimate) {
    const cvl_gpu_algorithm *algorithm = (const cvl_gpu_algorithm *)choice->algorithm;
    cvl_problem inner = cvl_gpu_inner_problem(problem, constraints);
    regions at = lay_out(algorithm, problem, constraints);
    algorithm->estimate(&inner, choice->parameters.value, estimate);
    if (problem->skips_nan) {
        cvl_gpu_repeat_work(estimate, 2);
        cvl_gpu_add_kernel(estimate, output_grid(problem), 200, 1.5 * (double)(at.workspace - at.sums));
    }
    if (on_host(constraints))
        cvl_gpu_add_transfers(estimate, (double)at.staging.bytes);
    if (problem->operation == CONVOLO_FORWARD)
        cvl_gpu_add_packing(estimate, (algorithm->pack != NULL) + has_plain_weights(algorithm, problem),
                            (double)(estimate->packed_bytes + at.packed));
    estimate->tasks = 1;
    estimate->workspace_bytes += at.workspace;
    estimate->packed_bytes += at.packed;
}

static convolo_status add_scratch(cvl_instance *instance, wrapper *self) {
    cvl_estimate *estimate = &instance->estimate;
    size_t limit = instance->constraints.workspace_limit;
    size_t taken = estimate->workspace_bytes + estimate->packed_bytes + (size_t)2 * CVL_ALIGNMENT;
    size_t room = limit > taken ? limit - taken : 0;
    self->more_scratch = self->algorithm->more_scratch(self->state, room);
    if (self->more_scratch > room)
        return cvl_fail(CONVOLO_UNSUPPORTED, "%s wants %zu more bytes for its library, beyond the workspace limit",
                        self->algorithm->common.name, self->more_scratch);
    estimate->workspace_bytes += cvl_bytes((double)self->more_scratch, 1);
    return CONVOLO_OK;
}

convolo_status cvl_gpu_create(cvl_instance *instance) {
    wrapper *self = instance->state = cvl_allocate_zeroed(sizeof *self);
    if (!self)
        return CONVOLO_OUT_OF_MEMORY;
    self->algorithm = (const cvl_gpu_algorithm *)instance->choice.algorithm;
    const cvl_problem resident = resident_problem(&instance->problem, &instance->constraints);
    self->inner = cvl_gpu_inner_problem(&instance->problem, &instance->constraints);
    self->arguments = cvl_gpu_describe(&resident);
    self->inner_arguments = cvl_gpu_describe(&self->inner);
    self->at = lay_out(self->algorithm, &instance->problem, &instance->constraints);
    CVL_TRY(cvl_gpu_enter(&self->context));
    if (!self->algorithm->create)
        return CONVOLO_OK;
    CVL_TRY(self->algorithm->create(&self->inner, instance->choice.parameters.value, &self->state));
    return self->algorithm->more_scratch ? add_scratch(instance, self) : CONVOLO_OK;
}

void cvl_gpu_destroy(void *state) {
    wrapper *self = state;
    if (self->state && self->algorithm->destroy)
        self->algorithm->destroy(self->state);
    cvl_free(self);
}

static cvl_gpu_problem with_arrays(const wrapper *self, cvl_gpu_problem a, const void *arrays[CVL_GPU_ARRAYS],
                                   void *packed) {
    a.x = arrays[CONVOLO_ARRAY_X];
    a.w = arrays[CONVOLO_ARRAY_W];
    a.y = (void *)arrays[CONVOLO_ARRAY_Y];
    a.residual = arrays[CONVOLO_ARRAY_RESIDUAL];
    a.bias = arrays[CVL_GPU_BIAS];
    a.scale = arrays[CVL_GPU_SCALE];
    if (has_plain_weights(self->algorithm, &self->inner)) {
        a.plain = cvl_at(packed, (int64_t)self->at.plain);
        a.facts = cvl_at(packed, (int64_t)self->at.facts);
    }
    return a;
}

/* Makes the call's arrays that `used` has a bit for, and of host arrays those in `read`, ready on the GPU. */
static convolo_status begin(const cvl_instance *instance, const cvl_call *call, unsigned used, unsigned read,
                            cvl_gpu_job *job) {
    static const char *const names[][CVL_GPU_ARRAYS] = {{"the input", "w", "the output", "residual", "bias", "scale"},
                                                        {"the input", "dw", "dy", NULL, "dbias"}};
    const wrapper *self = instance->state;
    const void *arrays[CVL_GPU_ARRAYS];
    bool staged = on_host(&instance->constraints);
    CVL_TRY(cvl_gpu_resume(&self->context));
    cvl_gpu_list_arrays(&instance->problem, call, arrays);
    for (int i = 0; i < CVL_GPU_ARRAYS; i++) {
        if (!(used >> i & 1))
            arrays[i] = NULL;
        else if (!staged)
            CVL_TRY(cvl_gpu_require_resident(names[self->inner.operation != CONVOLO_FORWARD][i], arrays[i]));
        else if (arrays[i])
            arrays[i] = cvl_at(call->workspace, (int64_t)self->at.staging.offset[i]);
    }
    *job = (cvl_gpu_job){.problem = &self->inner,
                         .parameters = instance->choice.parameters.value,
                         .state = self->state,
                         .arguments = with_arrays(self, self->arguments, arrays, call->packed),
                         .dw = (void *)arrays[CONVOLO_ARRAY_W],
                         .dbias = (void *)arrays[CVL_GPU_BIAS],
                         .packed = call->packed ? cvl_at(call->packed, (int64_t)self->at.packed) : NULL,
                         .workspace = call->workspace ? cvl_at(call->workspace, (int64_t)self->at.workspace) : NULL,
                         .stream = call->gpu_stream,
                         .more_scratch = self->more_scratch};
    return staged ? cvl_gpu_upload(&instance->problem, call, read)
                  : cvl_gpu_require_resident("workspace", instance->estimate.workspace_bytes ? call->workspace : NULL);
}

convolo_status cvl_gpu_pack(const cvl_instance *instance, const cvl_call *call) {
    static cvl_gpu_kernel pack_plain = {.name = "cvl_pack_plain"};
    const cvl_gpu_algorithm *algorithm = ((const wrapper *)instance->state)->algorithm;
    cvl_gpu_job job;
    CVL_TRY(begin(instance, call, 1 << CONVOLO_ARRAY_W, 1 << CONVOLO_ARRAY_W, &job));
    if (has_plain_weights(algorithm, job.problem)) {
        cvl_gpu_plain_weights a = {job.arguments, algorithm->magnification ? algorithm->magnification(job.problem) : 0};
        cvl_gpu_grid grid = {cvl_out_channels(job.problem), CVL_GPU_THREADS,
                             CVL_GPU_THREADS * cvl_element_bytes(CONVOLO_C128)};
        CVL_TRY(cvl_gpu_launch(&pack_plain, job.problem->type, grid, &a, job.stream));
    }
    if (algorithm->pack)
        CVL_TRY(algorithm->pack(&job));
    return on_host(&instance->constraints) ? cvl_gpu_synchronize(job.stream) : CONVOLO_OK;
}

/* Runs the algorithm with zeros for NaN, and on the mask of valid samples, which gives the divisor. */
static convolo_status run_skipping_nan(const wrapper *self, const cvl_call *call, cvl_gpu_job job) {
    static cvl_gpu_kernel finish = {.name = "cvl_finish_missing"};
    const cvl_problem *p = job.problem;
    cvl_gpu_missing a = {.problem = job.arguments,
                         .sums = cvl_at(call->workspace, (int64_t)self->at.sums),
                         .by_pixel = cvl_gpu_channels_last(p, CONVOLO_ARRAY_Y),
                         .spreads_round_off = self->algorithm->common.spreads_round_off || p->allows_tf32,
                         .channels = cvl_gpu_divide_by(cvl_out_channels(p)),
                         .pixels = cvl_gpu_divide_by(cvl_gpu_pixels(p))};
    const void *arrays[CVL_GPU_ARRAYS] = {[CONVOLO_ARRAY_X] = job.arguments.x, [CONVOLO_ARRAY_Y] = a.sums};
    job.arguments = with_arrays(self, self->inner_arguments, arrays, call->packed);
    CVL_TRY(self->algorithm->run(&job));
    job.arguments.reading = CVL_GPU_ONE_IF_VALID;
    job.arguments.y = cvl_at(call->workspace, (int64_t)self->at.kept);
    CVL_TRY(self->algorithm->run(&job));
    a.validity = job.arguments;
    return cvl_gpu_launch(&finish, p->type, output_grid(p), &a, job.stream);
}

convolo_status cvl_gpu_run(const cvl_instance *instance, const cvl_call *call) {
    const wrapper *self = instance->state;
    bool forward = self->inner.operation == CONVOLO_FORWARD;
    unsigned written = forward ? 1 << CONVOLO_ARRAY_Y : 1 << CONVOLO_ARRAY_W | 1 << CVL_GPU_BIAS;
    unsigned used = forward ? ~(1U << CONVOLO_ARRAY_W) : ~0U;
    cvl_gpu_job job;
    CVL_TRY(begin(instance, call, used, self->arguments.reads_output ? used : used & ~written, &job));
    CVL_TRY(self->inner.skips_nan ? run_skipping_nan(self, call, job) : self->algorithm->run(&job));
    return on_host(&instance->constraints) ? cvl_gpu_download(&instance->problem, call, written) : CONVOLO_OK;
}
