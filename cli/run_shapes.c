/* convolo run: between the files' types and axes, and the library's. */
#include "cli/run.h"

#include <string.h>

bool run_choose_type(const run_job *job, convolo_type *type) {
    const source *x = &job->input, *w = &job->kernel;
    /* NumPy would keep two integer arrays exact, which f32 does only up to 2^24. */
    bool is_complex = false,
         is_double = job->geometry.exact || (sample_code_is_integer(x->code) && sample_code_is_integer(w->code));
    for (const source *const *s = (const source *[]){x, w, &job->bias, &job->scales, &job->residual, NULL}; *s; s++) {
        is_complex |= type_is_complex((*s)->type);
        is_double |= type_is_double((*s)->type);
    }
    *type = job->type == NOT_GIVEN ? type_with(is_complex, is_double) : (convolo_type)job->type;
    return !is_complex || type_is_complex(*type) ||
           cli_fail("an input is complex, but --type is %s", cli_type_names[*type]);
}

int run_rank_of(const source *s) { return s->values.rank - (s->channels > 0); }

typedef struct file_axes {
    int rank; /* without the channels */
    int64_t channels;
    bool has_channel_axis;
} file_axes;

/* An array is one channel, unless it has one axis more than a sound or an image, and that goes with their channels. */
static file_axes plain_axes(const source *s, const source *partner, bool is_kernel) {
    if (s->channels)
        return (file_axes){run_rank_of(s), s->channels, true};
    const array *a = &s->values;
    if (partner->channels && a->rank == run_rank_of(partner) + 1) {
        int64_t last = a->shape[a->rank - 1];
        bool may_be_true_stereo =
            source_is_sound(partner) && partner->channels == (is_kernel ? 2 : 4) && last == (is_kernel ? 4 : 2);
        bool is_response_table = s->format == FORMAT_TEXT && is_kernel;
        if (last == partner->channels || may_be_true_stereo || is_response_table)
            return (file_axes){a->rank - 1, last, true};
    }
    return (file_axes){a->rank, 1, false};
}

static bool refuse_shapes(const run_job *job, const char *rule) {
    const source *inputs[] = {&job->input, &job->kernel};
    char text[2][sizeof(shape_text) + 16];
    for (int i = 0; i < 2; i++) {
        const source *s = inputs[i];
        if (s->channels)
            snprintf(text[i], sizeof text[i], "is a %d-D %s of %d channel%s", run_rank_of(s),
                     source_is_sound(s) ? "sound" : "image", s->channels, s->channels == 1 ? "" : "s");
        else
            snprintf(text[i], sizeof text[i], "has shape %s", shape_as_text(s->values.rank, s->values.shape).text);
    }
    return cli_fail("%s %s, and %s %s: %s", job->input.name, text[0], job->kernel.name, text[1], rule);
}

/* A 2-D kernel filters each plane of a stack. */
static bool match_stack(const run_job *job, run_shapes *shapes) {
    const array *x = &job->input.values;
    if (job->input.format == FORMAT_NPY && x->shape[x->rank - 1] <= 4)
        return refuse_shapes(job, "a stack is (planes, height, width); if the last axis is colour, give the kernel a "
                                  "last axis of length 1");
    shapes->stack_rank = shapes->rank - 2;
    shapes->rank = 2;
    memcpy(shapes->stack, x->shape, sizeof shapes->stack);
    return true;
}

static bool match_plain(const run_job *job, run_shapes *shapes) {
    file_axes x = plain_axes(&job->input, &job->kernel, false), w = plain_axes(&job->kernel, &job->input, true);
    convolo_operation operation = job->geometry.operation;
    *shapes = (run_shapes){x.rank, x.channels, w.channels, x.has_channel_axis && !job->input.channels};
    if (w.rank == 2 && x.rank > 2 && operation != CONVOLO_WEIGHT_GRADIENT && !match_stack(job, shapes))
        return false;
    if (shapes->stack_rank + shapes->rank == ARRAY_MAX_DIMS && w.channels > 1)
        return refuse_shapes(job, "the result would have more than 10 axes");
    if (shapes->rank > CONVOLO_MAX_FORWARD_RANK || w.rank > CONVOLO_MAX_FORWARD_RANK)
        return refuse_shapes(job, "a convolution has rank 1 to 8; give --layout if some axes are batch and channels");
    if (shapes->rank != w.rank || w.rank < 1)
        return refuse_shapes(job, "they must have the same rank, unless a 2-D kernel meets a stack; give --layout if "
                                  "some axes are batch and channels");
    if (w.rank == 3 && job->input.metadata.tiff.has_mixed_pages && job->kernel.values.shape[0] > 1)
        return refuse_shapes(job, "its pages run through more than one of channels, depth and time, which a 3-D "
                                  "kernel would mix; save each volume on its own");
    shapes->is_true_stereo = w.rank == 1 && x.channels == 2 && w.channels == 4 && operation == CONVOLO_FORWARD;
    bool shared_kernel = w.channels == 1 && operation != CONVOLO_WEIGHT_GRADIENT;
    bool shared_input = x.channels == 1 && operation != CONVOLO_INPUT_GRADIENT;
    return x.channels == w.channels || shared_kernel || shared_input || shapes->is_true_stereo ||
           refuse_shapes(job, "their channels cannot be paired");
}

static bool match_with_channels(const run_job *job, run_shapes *shapes) {
    const array *x = &job->input.values, *w = &job->kernel.values;
    *shapes = (run_shapes){.rank = x->rank - 2};
    if (job->input.channels || job->kernel.channels)
        return refuse_shapes(job, "--layout is for arrays");
    return (x->rank == w->rank && x->rank >= 3) ||
           refuse_shapes(job, "with --layout they must have the same rank, from 3 to 10");
}

bool run_match_shapes(const run_job *job, run_shapes *shapes) {
    if (array_elements(&job->kernel.values) == 0 && job->geometry.operation != CONVOLO_WEIGHT_GRADIENT)
        return cli_fail("%s is empty", job->kernel.name);
    return job->layout == LAYOUT_PLAIN ? match_plain(job, shapes) : match_with_channels(job, shapes);
}

/* From (axes...) or (axes..., channels) to (1, channels, axes...). One channel is repeated. */
static void lead_with_channels(array *a, int rank, int64_t channels) {
    if (a->rank > rank && a->shape[rank] == 1)
        array_remove_axis(a, rank);
    if (a->rank > rank)
        array_move_axis(a, rank, 0);
    else
        array_insert_axis(a, 0, channels);
    array_insert_axis(a, 0, 1);
}

/* Takes the stack's axes off the input, as a view of one axis. Those of an array in Fortran order need a copy first. */
static bool take_stack(source *input, int rank, array *planes) {
    array *x = &input->values;
    for (int d = 1; d < rank; d++)
        if (x->stride[d - 1] != x->stride[d] * x->shape[d] && !run_check(source_load(input)))
            return false;
    *planes = (array){.shape = {1}};
    for (int d = 0; d < rank; d++) {
        planes->shape[0] *= x->shape[0];
        planes->stride[0] = x->stride[0];
        array_remove_axis(x, 0);
    }
    return true;
}

/* From (taps, 4) to (out, in, taps). The channels are LL, LR, RL, RR, where the first letter is the input's. */
static void arrange_true_stereo(array *w) {
    int64_t taps = w->shape[0], along = w->stride[0], across = w->stride[1];
    *w = (array){w->type, 3, {2, 2, taps}, {across, 2 * across, along}, w->data, w->owned};
}

static bool plain_to_library_axes(run_job *job, const run_shapes *shapes) {
    array *x = &job->input.values, *w = &job->kernel.values, planes;
    convolo_operation operation = job->geometry.operation;
    if (!take_stack(&job->input, shapes->stack_rank, &planes))
        return false;
    lead_with_channels(x, shapes->rank, shapes->input_channels);
    x->shape[0] = planes.shape[0];
    x->stride[0] = planes.stride[0];
    job->geometry.groups = shapes->is_true_stereo ? 1 : (int)shapes->input_channels;
    if (shapes->is_true_stereo) {
        arrange_true_stereo(w);
        return true;
    }
    lead_with_channels(w, shapes->rank, shapes->input_channels);
    bool fans_out_transposed = operation == CONVOLO_TRANSPOSED && shapes->input_channels == 1;
    if (operation != CONVOLO_WEIGHT_GRADIENT && !fans_out_transposed)
        array_move_axis(w, 1, 0);
    return true;
}

bool run_to_library_axes(run_job *job, const run_shapes *shapes) {
    array *x = &job->input.values, *w = &job->kernel.values;
    if (job->layout == LAYOUT_CHANNELS_LAST) {
        array_move_axis(x, x->rank - 1, 1);
        if (job->geometry.operation == CONVOLO_WEIGHT_GRADIENT)
            array_move_axis(w, w->rank - 1, 1);
    }
    return job->layout != LAYOUT_PLAIN || plain_to_library_axes(job, shapes);
}

void run_to_file_axes(const run_job *job, const run_shapes *shapes, array *result) {
    bool is_weights = job->geometry.operation == CONVOLO_WEIGHT_GRADIENT;
    if (job->layout == LAYOUT_CHANNELS_LAST && !is_weights) {
        array_move_axis(result, 1, result->rank - 1);
    } else if (job->layout == LAYOUT_PLAIN) {
        int64_t plane_stride = result->stride[0];
        array_remove_axis(result, is_weights ? 1 : 0);
        if (result->shape[0] == 1 && !shapes->keeps_channel_axis)
            array_remove_axis(result, 0);
        else
            array_move_axis(result, 0, shapes->rank);
        for (int d = shapes->stack_rank - 1; d >= 0; plane_stride *= shapes->stack[d--]) {
            array_insert_axis(result, 0, shapes->stack[d]);
            result->stride[0] = plane_stride;
        }
    }
}
