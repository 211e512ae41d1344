/* convolo run: between the files' types and axes, and the library's. */
#include "cli/run.h"

#include <inttypes.h>

bool run_choose_type(const run_job *job, convolo_type *type) {
    const source *x = &job->input, *w = &job->kernel, *bias = &job->bias;
    bool is_complex = type_is_complex(x->type) || type_is_complex(w->type) || type_is_complex(bias->type);
    /* NumPy would keep two integer arrays exact, which f32 does only up to 2^24. */
    bool is_double = type_is_double(x->type) || type_is_double(w->type) || type_is_double(bias->type) ||
                     (sample_code_is_integer(x->code) && sample_code_is_integer(w->code));
    *type = job->type == NOT_GIVEN ? type_with(is_complex, is_double) : (convolo_type)job->type;
    return !is_complex || type_is_complex(*type) ||
           cli_fail("an input is complex, but --type is %s", cli_type_names[*type]);
}

/* Of a sound or an image, which need not have been read yet. */
static int media_rank(const source *s) { return s->format == FORMAT_PNG ? 2 : 1; }

typedef struct file_axes {
    int rank; /* without the channels */
    int64_t channels;
    bool has_channel_axis;
} file_axes;

/* An array is one channel, unless it has one axis more than a sound or an image, and that matches their channels. */
static file_axes plain_axes(const source *s, const source *partner) {
    if (s->channels)
        return (file_axes){media_rank(s), s->channels, true};
    const array *a = &s->values;
    if (partner->channels && a->rank == media_rank(partner) + 1 && a->shape[a->rank - 1] == partner->channels)
        return (file_axes){a->rank - 1, partner->channels, true};
    return (file_axes){a->rank, 1, false};
}

static bool refuse_shapes(const run_job *job, const char *rule) {
    const source *inputs[] = {&job->input, &job->kernel};
    char text[2][160];
    for (int i = 0; i < 2; i++) {
        const source *s = inputs[i];
        if (s->channels)
            snprintf(text[i], sizeof text[i], "is a %d-D %s of %d channel%s", media_rank(s),
                     s->format == FORMAT_PNG ? "image" : "sound", s->channels, s->channels == 1 ? "" : "s");
        else
            snprintf(text[i], sizeof text[i], "has shape %s", shape_as_text(s->values.rank, s->values.shape).text);
    }
    return cli_fail("%s %s, and %s %s: %s", job->input.name, text[0], job->kernel.name, text[1], rule);
}

static bool match_plain(const run_job *job, run_shapes *shapes) {
    file_axes x = plain_axes(&job->input, &job->kernel), w = plain_axes(&job->kernel, &job->input);
    *shapes = (run_shapes){x.rank, x.channels, w.channels, x.has_channel_axis && !job->input.channels};
    if (x.rank > CONVOLO_MAX_RANK || w.rank > CONVOLO_MAX_RANK)
        return refuse_shapes(job, "a convolution has rank 1 to 3; give --layout if some axes are batch and channels");
    if (x.rank != w.rank || x.rank < 1)
        return refuse_shapes(job, "they must have the same rank, from 1 to 3");
    convolo_operation operation = job->geometry.operation;
    bool shared_kernel = w.channels == 1 && operation != CONVOLO_WEIGHT_GRADIENT;
    bool shared_input = x.channels == 1 && operation != CONVOLO_INPUT_GRADIENT;
    return x.channels == w.channels || shared_kernel || shared_input ||
           refuse_shapes(job, "their channels cannot be paired");
}

static bool match_with_channels(const run_job *job, run_shapes *shapes) {
    const array *x = &job->input.values, *w = &job->kernel.values;
    *shapes = (run_shapes){.rank = x->rank - 2};
    if (job->input.channels || job->kernel.channels)
        return refuse_shapes(job, "--layout is for .npy files");
    return (x->rank == w->rank && x->rank >= 3) ||
           refuse_shapes(job, "with --layout they must have the same rank, from 3 to 5");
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

void run_to_library_axes(run_job *job, const run_shapes *shapes) {
    array *x = &job->input.values, *w = &job->kernel.values;
    convolo_operation operation = job->geometry.operation;
    if (job->layout == LAYOUT_CHANNELS_LAST) {
        array_move_axis(x, x->rank - 1, 1);
        if (operation == CONVOLO_WEIGHT_GRADIENT)
            array_move_axis(w, w->rank - 1, 1);
    } else if (job->layout == LAYOUT_PLAIN) {
        job->geometry.groups = (int)shapes->input_channels;
        lead_with_channels(x, shapes->rank, shapes->input_channels);
        lead_with_channels(w, shapes->rank, shapes->input_channels);
        bool fans_out_transposed = operation == CONVOLO_TRANSPOSED && shapes->input_channels == 1;
        if (operation != CONVOLO_WEIGHT_GRADIENT && !fans_out_transposed)
            array_move_axis(w, 1, 0);
    }
}

void run_to_file_axes(const run_job *job, const run_shapes *shapes, array *result) {
    bool is_weights = job->geometry.operation == CONVOLO_WEIGHT_GRADIENT;
    if (job->layout == LAYOUT_CHANNELS_LAST && !is_weights) {
        array_move_axis(result, 1, result->rank - 1);
    } else if (job->layout == LAYOUT_PLAIN) {
        array_remove_axis(result, is_weights ? 1 : 0);
        if (result->shape[0] == 1 && !shapes->keeps_channel_axis)
            array_remove_axis(result, 0);
        else
            array_move_axis(result, 0, shapes->rank);
    }
}
