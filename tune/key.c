/* Spells out all that can change which candidate is fastest. What only packing or the epilogue's arithmetic sees (the
   weights' layout, flip, conjugation, the values of alpha and the clamp) is left out, so that one entry serves all its
   variants. */
#include "tune/key.h"

#include "tune/text.h"

#include <inttypes.h>
#include <string.h>

#define APPEND(array, ...) cvl_append(array, sizeof(array), __VA_ARGS__)

/* The first axis that is not trivial, as cvl_axis_at counts them. */
static int first_axis(const cvl_problem *p) { return CVL_AXES - p->rank; }

/* One field of cvl_axis, over the axes that are not trivial; left out where all have the usual value. */
static void append_axes(cvl_key_text *text, const cvl_problem *p, const char *label, size_t field, int64_t usual) {
    int64_t values[CONVOLO_MAX_FORWARD_RANK];
    int count = 0;
    bool all_usual = true;
    for (int i = first_axis(p); i < cvl_axis_count(p); i++) {
        memcpy(&values[count], (const char *)cvl_axis_at(p, i) + field, sizeof *values);
        all_usual &= values[count++] == usual;
    }
    if (!all_usual)
        cvl_append_list(text->problem, sizeof text->problem, label, count, values);
}

static void append_strides(cvl_key_text *text, const cvl_problem *p, const char *label, convolo_array array) {
    cvl_view view = cvl_problem_view(p, array);
    cvl_append_list(text->problem, sizeof text->problem, label, 2, view.stride);
    for (int i = first_axis(p); i < cvl_axis_count(p); i++)
        APPEND(text->problem, "x%" PRId64, view.stride[cvl_dim_of_axis(p, i)]);
}

/* A basic problem has none of these. */
static void append_needs(cvl_key_text *text, const cvl_problem *p) {
    const cvl_epilogue *e = &p->epilogue;
    append_axes(text, p, " stuffing=", offsetof(cvl_axis, stuffing), 0);
    for (int i = first_axis(p); cvl_is_separable(p) && i < cvl_axis_count(p); i++)
        APPEND(text->problem, "%s%s", i == first_axis(p) ? " factors=" : ",",
               cvl_factor_words[cvl_axis_at(p, i)->factor]);
    if (p->x_storage)
        APPEND(text->problem, " x_storage=%s", cvl_storage_words[p->x_storage]);
    if (p->y_storage)
        APPEND(text->problem, " y_storage=%s", cvl_storage_words[p->y_storage]);
    APPEND(text->problem, "%s%s%s%s%s", cvl_fills(p) ? " fills" : "", p->skips_nan ? " skips_nan" : "",
           p->exact ? " exact" : "", e->extras & CVL_SCALES_CHANNELS ? " scaled" : "",
           e->extras & CVL_TRUNCATES ? " truncates" : "");
    if (p->in_order)
        APPEND(text->problem, " in_order");
    if (e->extras & CVL_ADDS_RESIDUAL)
        APPEND(text->problem, " residual=%s", cvl_storage_words[cvl_format(p->type, e->residual_storage)]);
    if (e->activation)
        APPEND(text->problem, " activation=%s", cvl_activation_words[e->activation]);
}

static void describe_problem(cvl_key_text *text, const cvl_problem *p) {
    APPEND(text->problem, "%s %s batch=%" PRId64 " cin=%" PRId64 " cout=%" PRId64 " groups=%" PRId64,
           cvl_operation_words[p->operation], cvl_type_words[p->type], p->batch, cvl_in_channels(p),
           cvl_out_channels(p), p->groups);
    append_axes(text, p, " size=", offsetof(cvl_axis, n), 0);
    append_axes(text, p, " kernel=", offsetof(cvl_axis, taps), 0);
    append_axes(text, p, " output=", offsetof(cvl_axis, out), 0);
    append_axes(text, p, " stride=", offsetof(cvl_axis, stride), 1);
    append_axes(text, p, " dilation=", offsetof(cvl_axis, dilation), 1);
    append_axes(text, p, " before=", offsetof(cvl_axis, before), 0);
    for (int i = first_axis(p); i < cvl_axis_count(p); i++)
        APPEND(text->problem, "%s%s", i == first_axis(p) ? " mode=" : "x", cvl_mode_words[cvl_axis_at(p, i)->mode]);
    append_strides(text, p, " x_strides=", CONVOLO_ARRAY_X);
    append_strides(text, p, " y_strides=", CONVOLO_ARRAY_Y);
    if (p->operation == CONVOLO_WEIGHT_GRADIENT)
        append_strides(text, p, " w_strides=", CONVOLO_ARRAY_W);
    if (cvl_reads_output(&p->epilogue))
        APPEND(text->problem, " accumulates");
    APPEND(text->problem, "%s%s", cvl_scales_sum(&p->epilogue) ? " alpha" : "",
           cvl_clamps(&p->epilogue) ? " clamps" : "");
    append_needs(text, p);
}

static void describe_constraints(cvl_key_text *text, const cvl_constraints *c, const char *algorithm) {
    APPEND(text->constraints, "threads=%d device=%s memory=%s", c->threads, cvl_device_words[c->device],
           cvl_memory_words[c->memory]);
    if (c->direct_only)
        APPEND(text->constraints, " direct_only");
    if (c->workspace_limit != SIZE_MAX)
        APPEND(text->constraints, " workspace_limit=%zu", c->workspace_limit);
    if (algorithm)
        APPEND(text->constraints, " algorithm=%s", algorithm);
}

void cvl_device_name(const cvl_backend *backend, char name[CVL_MODEL_BYTES]) {
    name[0] = '\0';
    if (backend->device == CONVOLO_DEVICE_GPU && !backend->unavailable())
        cvl_append(name, CVL_MODEL_BYTES, "%s", backend->model());
    cvl_make_printable(name);
}

cvl_key cvl_key_for(const char *problem, const cvl_constraints *constraints, const char *algorithm,
                    const cvl_backend *gpu, cvl_key_text *text) {
    text->problem[0] = text->constraints[0] = text->machine[0] = '\0';
    APPEND(text->problem, "%s", problem);
    describe_constraints(text, constraints, algorithm);
    APPEND(text->machine, "%s", cvl_machine_key());
    if (constraints->device == CONVOLO_DEVICE_GPU || constraints->memory == CONVOLO_MEMORY_GPU) {
        char name[CVL_MODEL_BYTES];
        cvl_device_name(gpu, name);
        APPEND(text->machine, "; %s", name);
    }
    return (cvl_key){text->problem, text->constraints, text->machine};
}

cvl_key cvl_convolution_key(const cvl_request *request, cvl_key_text *text) {
    cvl_key key = cvl_key_for("", request->constraints, request->options->algorithm, request->backends[1], text);
    describe_problem(text, request->problem);
    return key;
}

bool cvl_key_is_of_kind(const cvl_key *key, const char *word) {
    return strncmp(key->problem, word, strlen(word)) == 0 && key->problem[strlen(word)] == ' ';
}

bool cvl_is_convolution_key(const cvl_key *key) {
    return cvl_key_is_of_kind(key, cvl_operation_words[CONVOLO_FORWARD]) ||
           cvl_key_is_of_kind(key, cvl_operation_words[CONVOLO_WEIGHT_GRADIENT]);
}
