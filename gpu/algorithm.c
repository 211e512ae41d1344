/* The wrapper around every GPU algorithm: limits, kernel arguments, plain weights, and staging of host arrays. */
#include "gpu/algorithm.h"

#include "core/view.h"
#include "gpu/cost.h"

#include <string.h>

#define LONGEST_AXIS ((int64_t)1 << 29) /* leaves room in 32 bits for tiles that overhang */

/* The wrapper's own regions come first, in the workspace and in the packed weights. */
typedef struct regions {
    size_t staged[3], bias, workspace; /* `staged` is by convolo_array */
    size_t plain, gain, packed;
} regions;

typedef struct wrapper {
    const cvl_gpu_algorithm *algorithm;
    cvl_gpu_context context;
    cvl_problem problem; /* as it lies on the GPU */
    cvl_gpu_problem arguments;
    regions at;
    size_t more_scratch;
    void *state;
} wrapper;

static bool on_host(const cvl_constraints *constraints) { return constraints->memory == CONVOLO_MEMORY_HOST; }

/* Staged arrays keep their order and lose their gaps. */
static cvl_problem resident_problem(const cvl_problem *problem, const cvl_constraints *constraints) {
    cvl_problem resident = *problem;
    for (convolo_array array = CONVOLO_ARRAY_X; on_host(constraints) && array <= CONVOLO_ARRAY_Y; array++) {
        cvl_view view = cvl_problem_view(problem, array), compact = cvl_view_compact(&view);
        cvl_problem_set_view(&resident, array, &compact);
    }
    return resident;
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
    if (cvl_gpu_pixels(&p) * cvl_out_channels(&p) > INT32_MAX || cvl_weight_count(&p) > INT32_MAX / 2)
        return "the GPU's limits are 2^31 outputs and 2^30 weights";
    return NULL;
}

static regions lay_out(const cvl_gpu_algorithm *algorithm, const cvl_problem *p, const cvl_constraints *constraints) {
    regions at = {0};
    size_t element = cvl_element_bytes(p->type);
    if (on_host(constraints)) {
        for (convolo_array array = CONVOLO_ARRAY_X; array <= CONVOLO_ARRAY_Y; array++) {
            cvl_view view = cvl_problem_view(p, array);
            at.staged[array] = cvl_reserve(&at.workspace, (double)cvl_view_elements(&view), element);
        }
        at.bias = cvl_reserve(&at.workspace, (double)cvl_out_channels(p), element);
    }
    if (algorithm->uses_plain_weights) {
        at.plain = cvl_reserve(&at.packed, (double)cvl_weight_count(p), element);
        at.gain = cvl_reserve(&at.packed, (double)cvl_out_channels(p), sizeof(float));
    }
    return at;
}

size_t cvl_gpu_budget(const cvl_gpu_algorithm *algorithm, const cvl_problem *problem,
                      const cvl_constraints *constraints) {
    regions at = lay_out(algorithm, problem, constraints);
    size_t taken = at.workspace + at.packed + (size_t)4 * CVL_ALIGNMENT;
    return constraints->workspace_limit > taken ? constraints->workspace_limit - taken : 0;
}

void cvl_gpu_estimate(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice,
                      cvl_estimate *estimate) {
    const cvl_gpu_algorithm *algorithm = (const cvl_gpu_algorithm *)choice->algorithm;
    cvl_problem resident = resident_problem(problem, constraints);
    regions at = lay_out(algorithm, problem, constraints);
    algorithm->estimate(&resident, choice->parameters.value, estimate);
    if (on_host(constraints))
        cvl_gpu_add_transfers(estimate, (double)at.workspace);
    if (problem->operation == CONVOLO_FORWARD)
        cvl_gpu_add_packing(estimate, (algorithm->pack != NULL) + algorithm->uses_plain_weights,
                            (double)(estimate->packed_bytes + at.packed));
    estimate->tasks = 1;
    estimate->workspace_bytes += at.workspace;
    estimate->packed_bytes += at.packed;
}

static cvl_gpu_problem describe(const cvl_problem *p) {
    const cvl_epilogue *e = &p->epilogue;
    cvl_gpu_problem arguments = {.batch = (int)p->batch,
                                 .groups = (int)p->groups,
                                 .group_in = (int)p->group_in,
                                 .taps = (int)cvl_taps(p),
                                 .group_out = cvl_gpu_divide_by(p->group_out),
                                 .outputs = cvl_gpu_divide_by(cvl_outputs(p)),
                                 .conjugate = p->conjugate,
                                 .reads_output = cvl_reads_output(e),
                                 .clamps = cvl_clamps(e),
                                 .x_batch_stride = p->x_batch_stride,
                                 .x_channel_stride = p->x_channel_stride,
                                 .y_batch_stride = p->y_batch_stride,
                                 .y_channel_stride = p->y_channel_stride,
                                 .w_out_stride = p->w_out_stride,
                                 .w_in_stride = p->w_in_stride,
                                 .double_scalars = {e->alpha[0], e->alpha[1], e->beta[0], e->beta[1], e->low, e->high}};
    for (int i = 0; i < CVL_GPU_SCALARS; i++)
        arguments.single_scalars[i] = (float)arguments.double_scalars[i];
    for (int d = 0; d < CVL_AXES; d++) {
        const cvl_axis *a = &p->axis[d];
        arguments.axis[d] = (cvl_gpu_axis){.n = (int)a->n,
                                           .stride = (int)a->stride,
                                           .dilation = (int)a->dilation,
                                           .before = (int)a->before,
                                           .x_stride = (int)a->x_stride,
                                           .y_stride = (int)a->y_stride,
                                           .out = cvl_gpu_divide_by(a->out),
                                           .taps = cvl_gpu_divide_by(a->taps),
                                           .mode = a->mode,
                                           .w_stride = a->w_stride};
        arguments.folds |= a->mode != CONVOLO_MODE_ZEROS;
    }
    return arguments;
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
    self->problem = resident_problem(&instance->problem, &instance->constraints);
    self->arguments = describe(&self->problem);
    self->at = lay_out(self->algorithm, &instance->problem, &instance->constraints);
    CVL_TRY(cvl_gpu_enter(&self->context));
    if (!self->algorithm->create)
        return CONVOLO_OK;
    CVL_TRY(self->algorithm->create(&self->problem, instance->choice.parameters.value, &self->state));
    return self->algorithm->more_scratch ? add_scratch(instance, self) : CONVOLO_OK;
}

void cvl_gpu_destroy(void *state) {
    wrapper *self = state;
    if (self->state && self->algorithm->destroy)
        self->algorithm->destroy(self->state);
    cvl_free(self);
}

/* Describes the call, with the staged arrays in place of the host's. */
static convolo_status begin(const cvl_instance *instance, const cvl_call *call, cvl_gpu_job *job) {
    const wrapper *self = instance->state;
    bool gradient = self->problem.operation == CONVOLO_WEIGHT_GRADIENT;
    *job = (cvl_gpu_job){.problem = &self->problem,
                         .parameters = instance->choice.parameters.value,
                         .state = self->state,
                         .arguments = self->arguments,
                         .dw = call->dw,
                         .dbias = call->dbias,
                         .packed = call->packed ? cvl_at(call->packed, (int64_t)self->at.packed) : NULL,
                         .workspace = call->workspace ? cvl_at(call->workspace, (int64_t)self->at.workspace) : NULL,
                         .stream = call->gpu_stream,
                         .more_scratch = self->more_scratch};
    cvl_gpu_problem *a = &job->arguments;
    if (self->algorithm->uses_plain_weights) {
        a->plain = cvl_at(call->packed, (int64_t)self->at.plain);
        a->gain = cvl_at(call->packed, (int64_t)self->at.gain);
    }
    if (on_host(&instance->constraints)) {
        void *bias = cvl_at(call->workspace, (int64_t)self->at.bias);
        a->x = cvl_at(call->workspace, (int64_t)self->at.staged[CONVOLO_ARRAY_X]);
        a->w = job->dw = cvl_at(call->workspace, (int64_t)self->at.staged[CONVOLO_ARRAY_W]);
        a->y = cvl_at(call->workspace, (int64_t)self->at.staged[CONVOLO_ARRAY_Y]);
        a->bias = call->bias ? bias : NULL;
        job->dbias = call->dbias ? bias : NULL;
    } else {
        a->x = call->x;
        a->w = call->w;
        a->y = gradient ? (void *)call->dy : call->y;
        a->bias = call->bias;
    }
    return cvl_gpu_resume(&self->context);
}

typedef enum direction { UPLOAD, DOWNLOAD } direction;

static convolo_status move_bytes(direction way, const void *host, const void *device, size_t bytes, void *stream) {
    return way == UPLOAD ? cvl_gpu_copy((void *)device, host, bytes, stream)
                         : cvl_gpu_copy((void *)host, device, bytes, stream);
}

/* A view with gaps passes through a compact copy on the host, so that the gaps are neither read nor written. */
static convolo_status move_array(direction way, const cvl_instance *instance, convolo_array array, const void *host,
                                 const void *device, void *stream) {
    const wrapper *self = instance->state;
    cvl_view view = cvl_problem_view(&instance->problem, array), compact = cvl_problem_view(&self->problem, array);
    size_t element = cvl_element_bytes(self->problem.type), bytes = (size_t)cvl_view_elements(&view) * element;
    if (cvl_views_lie_alike(&view, &compact))
        return move_bytes(way, host, device, bytes, stream);
    void *copy = cvl_allocate(bytes);
    if (!copy)
        return CONVOLO_OUT_OF_MEMORY;
    if (way == UPLOAD)
        cvl_view_copy(&compact, copy, &view, host, element);
    convolo_status status = move_bytes(way, copy, device, bytes, stream);
    if (way == DOWNLOAD && status == CONVOLO_OK)
        cvl_view_copy(&view, (void *)host, &compact, copy, element);
    cvl_free(copy);
    return status;
}

static convolo_status move_bias(direction way, const cvl_gpu_job *job, const void *host, const void *device) {
    size_t bytes = (size_t)cvl_out_channels(job->problem) * cvl_element_bytes(job->problem->type);
    return host ? move_bytes(way, host, device, bytes, job->stream) : CONVOLO_OK;
}

static convolo_status move_results(direction way, const cvl_instance *instance, const cvl_call *call,
                                   const cvl_gpu_job *job) {
    if (job->problem->operation == CONVOLO_FORWARD)
        return move_array(way, instance, CONVOLO_ARRAY_Y, call->y, job->arguments.y, job->stream);
    CVL_TRY(move_array(way, instance, CONVOLO_ARRAY_W, call->dw, job->dw, job->stream));
    return move_bias(way, job, call->dbias, job->dbias);
}

static convolo_status upload_inputs(const cvl_instance *instance, const cvl_call *call, const cvl_gpu_job *job) {
    CVL_TRY(move_array(UPLOAD, instance, CONVOLO_ARRAY_X, call->x, job->arguments.x, job->stream));
    if (job->problem->operation == CONVOLO_FORWARD)
        CVL_TRY(move_bias(UPLOAD, job, call->bias, job->arguments.bias));
    else
        CVL_TRY(move_array(UPLOAD, instance, CONVOLO_ARRAY_Y, call->dy, job->arguments.y, job->stream));
    return job->arguments.reads_output ? move_results(UPLOAD, instance, call, job) : CONVOLO_OK;
}

static convolo_status require_resident_arrays(const cvl_instance *instance, const cvl_call *call) {
    const struct {
        const char *name;
        const void *data;
    } arrays[] = {{"the input", call->x},
                  {"the output", call->y},
                  {"bias", call->bias},
                  {"dy", call->dy},
                  {"dw", call->dw},
                  {"dbias", call->dbias},
                  {"workspace", instance->estimate.workspace_bytes ? call->workspace : NULL}};
    for (int i = 0; i < CVL_COUNT(arrays); i++)
        CVL_TRY(cvl_gpu_require_resident(arrays[i].name, arrays[i].data));
    return CONVOLO_OK;
}

convolo_status cvl_gpu_pack(const cvl_instance *instance, const cvl_call *call) {
    static cvl_gpu_kernel pack_plain = {.name = "cvl_pack_plain"};
    const cvl_gpu_algorithm *algorithm = ((const wrapper *)instance->state)->algorithm;
    bool staged = on_host(&instance->constraints);
    cvl_gpu_job job;
    CVL_TRY(begin(instance, call, &job));
    CVL_TRY(staged ? move_array(UPLOAD, instance, CONVOLO_ARRAY_W, call->w, job.arguments.w, job.stream)
                   : cvl_gpu_require_resident("w", call->w));
    if (algorithm->uses_plain_weights)
        CVL_TRY(cvl_gpu_launch(&pack_plain, job.problem->type,
                               (cvl_gpu_grid){cvl_out_channels(job.problem), CVL_GPU_THREADS, 0}, &job.arguments,
                               job.stream));
    if (algorithm->pack)
        CVL_TRY(algorithm->pack(&job));
    return staged ? cvl_gpu_synchronize(job.stream) : CONVOLO_OK;
}

convolo_status cvl_gpu_run(const cvl_instance *instance, const cvl_call *call) {
    const cvl_gpu_algorithm *algorithm = ((const wrapper *)instance->state)->algorithm;
    bool staged = on_host(&instance->constraints);
    cvl_gpu_job job;
    CVL_TRY(begin(instance, call, &job));
    CVL_TRY(staged ? upload_inputs(instance, call, &job) : require_resident_arrays(instance, call));
    CVL_TRY(algorithm->run(&job));
    return staged ? move_results(DOWNLOAD, instance, call, &job) : CONVOLO_OK;
}
