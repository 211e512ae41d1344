/* A problem in the kernels' terms. */
#include "gpu/describe.h"

#define FARTHEST_INNER_CHANNEL (1 << 20) /* keeps a vector of channels within 32 bits */

bool cvl_gpu_channels_last(const cvl_problem *p, convolo_array array) {
    const cvl_axis *last = &p->axis[2];
    bool is_x = array == CONVOLO_ARRAY_X;
    int64_t stride = cvl_abs(is_x ? p->x_channel_stride : p->y_channel_stride);
    if ((is_x ? last->n : last->out) == 1)
        return stride == 1;
    return stride > 0 && stride <= FARTHEST_INNER_CHANNEL && stride < cvl_abs(is_x ? last->x_stride : last->y_stride);
}

bool cvl_gpu_has_vector_rows(const cvl_problem *p) {
    const cvl_axis *a = p->axis;
    return cvl_gpu_copies_samples(p) && a[2].x_stride == 1 && (a[0].x_stride | a[1].x_stride) % cvl_gpu_vector(p) == 0;
}

int64_t cvl_gpu_even_spacing(const cvl_view *view) {
    int64_t spacing = 1, positions = 1;
    for (int d = CVL_VIEW_DIMS - 1; d >= 0; d--) {
        if (d == 1 || view->n[d] == 1)
            continue;
        spacing = positions == 1 ? view->stride[d] : spacing;
        if (view->stride[d] != spacing * positions)
            return 0;
        positions *= view->n[d];
    }
    return spacing;
}

static void describe_gather(const cvl_problem *p, cvl_gpu_problem *a) {
    bool is_inline = !p->x_storage || (p->type == CONVOLO_F32 &&
                                       (cvl_gpu_is_short_float(p->x_storage) || p->x_storage == CONVOLO_STORAGE_U8));
    a->x_storage = p->x_storage;
    a->reading = p->skips_nan ? CVL_GPU_ZERO_FOR_NAN : CVL_GPU_AS_IT_IS;
    a->edits = cvl_gpu_edits_samples(p);
    a->copies = cvl_gpu_copies_samples(p);
    a->line_mask = is_inline ? (int)(cvl_gpu_vector(p) * cvl_stored_bytes(p->type, p->x_storage)) - 1 : -1;
}

static void describe_finish(const cvl_problem *p, cvl_gpu_problem *a) {
    const cvl_epilogue *e = &p->epilogue;
    cvl_view item = cvl_problem_view(p, CONVOLO_ARRAY_Y);
    item.n[0] = 1;
    a->y_storage = p->y_storage;
    a->residual_storage = e->residual_storage;
    a->activation = e->activation;
    a->reads_output = cvl_reads_output(e);
    a->clamps = cvl_clamps(e);
    a->truncates = (e->extras & CVL_TRUNCATES) != 0;
    a->only_clamps = !a->reads_output && !e->activation && !(e->extras & CVL_ADDS_RESIDUAL) &&
                     (!p->y_storage || (p->type == CONVOLO_F32 && cvl_gpu_is_short_float(p->y_storage)));
    a->has_vector_outputs = a->only_clamps && !p->y_storage && p->axis[2].y_stride == 1;
    a->joins_outputs = cvl_gpu_even_spacing(&item) == p->axis[2].y_stride;
}

cvl_gpu_problem cvl_gpu_describe(const cvl_problem *p) {
    const cvl_epilogue *e = &p->epilogue;
    cvl_gpu_problem arguments = {.batch = (int)p->batch,
                                 .groups = (int)p->groups,
                                 .group_in = (int)p->group_in,
                                 .taps = (int)cvl_taps(p),
                                 .group_out = cvl_gpu_divide_by(p->group_out),
                                 .outputs = cvl_gpu_divide_by(cvl_outputs(p)),
                                 .conjugate = p->conjugate,
                                 .x_batch_stride = p->x_batch_stride,
                                 .x_channel_stride = p->x_channel_stride,
                                 .y_batch_stride = p->y_batch_stride,
                                 .y_channel_stride = p->y_channel_stride,
                                 .w_out_stride = p->w_out_stride,
                                 .w_in_stride = p->w_in_stride,
                                 .double_scalars = {e->alpha[0], e->alpha[1], e->beta[0], e->beta[1], p->fill[0],
                                                    p->fill[1], e->low, e->high, e->slope}};
    describe_gather(p, &arguments);
    describe_finish(p, &arguments);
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
