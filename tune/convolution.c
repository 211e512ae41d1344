/* Forward problems and weight gradients, as a kind of problem. The key leaves out what only packing or the epilogue's
   arithmetic sees (the weights' layout, flip, conjugation, the values of alpha and the clamp), so that one entry serves
   all those variants. */
#include "tune/convolution.h"

#include "tune/text.h"

#include <inttypes.h>
#include <string.h>

/* ---- The key ---- */

typedef struct key_text {
    char *key;
    size_t size;
} key_text;

#define APPEND(text, ...) cvl_append((text)->key, (text)->size, __VA_ARGS__)

/* The first axis that is not trivial, as cvl_axis_at counts them. */
static int first_axis(const cvl_problem *p) { return CVL_AXES - p->rank; }

/* One field of cvl_axis, over the axes that are not trivial; left out where all have the usual value. */
static void append_axes(key_text *text, const cvl_problem *p, const char *label, size_t field, int64_t usual) {
    int64_t values[CONVOLO_MAX_FORWARD_RANK];
    int count = 0;
    bool all_usual = true;
    for (int i = first_axis(p); i < cvl_axis_count(p); i++) {
        memcpy(&values[count], (const char *)cvl_axis_at(p, i) + field, sizeof *values);
        all_usual &= values[count++] == usual;
    }
    if (!all_usual)
        cvl_append_list(text->key, text->size, label, count, values);
}

static void append_strides(key_text *text, const cvl_problem *p, const char *label, convolo_array array) {
    cvl_view view = cvl_problem_view(p, array);
    cvl_append_list(text->key, text->size, label, 2, view.stride);
    for (int i = first_axis(p); i < cvl_axis_count(p); i++)
        APPEND(text, "x%" PRId64, view.stride[cvl_dim_of_axis(p, i)]);
}

/* A basic problem has none of these. */
static void append_needs(key_text *text, const cvl_problem *p) {
    const cvl_epilogue *e = &p->epilogue;
    append_axes(text, p, " stuffing=", offsetof(cvl_axis, stuffing), 0);
    for (int i = first_axis(p); cvl_is_separable(p) && i < cvl_axis_count(p); i++)
        APPEND(text, "%s%s", i == first_axis(p) ? " factors=" : ",", cvl_factor_words[cvl_axis_at(p, i)->factor]);
    if (p->x_storage)
        APPEND(text, " x_storage=%s", cvl_storage_words[p->x_storage]);
    if (p->y_storage)
        APPEND(text, " y_storage=%s", cvl_storage_words[p->y_storage]);
    APPEND(text, "%s%s%s%s%s", cvl_fills(p) ? " fills" : "", p->skips_nan ? " skips_nan" : "", p->exact ? " exact" : "",
           e->extras & CVL_SCALES_CHANNELS ? " scaled" : "", e->extras & CVL_TRUNCATES ? " truncates" : "");
    if (p->allows_tf32)
        APPEND(text, " tf32");
    if (p->in_order)
        APPEND(text, " in_order");
    if (e->extras & CVL_ADDS_RESIDUAL)
        APPEND(text, " residual=%s", cvl_storage_words[cvl_format(p->type, e->residual_storage)]);
    if (e->activation)
        APPEND(text, " activation=%s", cvl_activation_words[e->activation]);
}

static void describe_problem(key_text *text, const cvl_problem *p) {
    APPEND(text, "%s %s batch=%" PRId64 " cin=%" PRId64 " cout=%" PRId64 " groups=%" PRId64,
           cvl_operation_words[p->operation], cvl_type_words[p->type], p->batch, cvl_in_channels(p),
           cvl_out_channels(p), p->groups);
    append_axes(text, p, " size=", offsetof(cvl_axis, n), 0);
    append_axes(text, p, " kernel=", offsetof(cvl_axis, taps), 0);
    append_axes(text, p, " output=", offsetof(cvl_axis, out), 0);
    append_axes(text, p, " stride=", offsetof(cvl_axis, stride), 1);
    append_axes(text, p, " dilation=", offsetof(cvl_axis, dilation), 1);
    append_axes(text, p, " before=", offsetof(cvl_axis, before), 0);
    for (int i = first_axis(p); i < cvl_axis_count(p); i++)
        APPEND(text, "%s%s", i == first_axis(p) ? " mode=" : "x", cvl_mode_words[cvl_axis_at(p, i)->mode]);
    append_strides(text, p, " x_strides=", CONVOLO_ARRAY_X);
    append_strides(text, p, " y_strides=", CONVOLO_ARRAY_Y);
    if (p->operation == CONVOLO_WEIGHT_GRADIENT)
        append_strides(text, p, " w_strides=", CONVOLO_ARRAY_W);
    if (cvl_reads_output(&p->epilogue))
        APPEND(text, " accumulates");
    APPEND(text, "%s%s", cvl_scales_sum(&p->epilogue) ? " alpha" : "", cvl_clamps(&p->epilogue) ? " clamps" : "");
    append_needs(text, p);
}

static void describe(const void *problem, char *key, size_t size) { describe_problem(&(key_text){key, size}, problem); }

/* ---- Candidates ---- */

static void list_traits(const void *data, double traits[CVL_PROBLEM_TRAITS]) {
    const cvl_problem *p = data;
    const cvl_axis *a = p->axis, *last = &a[CVL_AXES - 1];
    const double listed[CVL_PROBLEM_TRAITS] = {
        cvl_is_double(p->type),
        cvl_is_complex(p->type),
        last->x_stride != 1,
        last->y_stride != 1,
        a[0].stride > 1 || a[1].stride > 1 || last->stride > 1,
        a[0].dilation > 1 || a[1].dilation > 1 || last->dilation > 1,
        p->rank == 1,
        p->rank == 3,
        cvl_trait((double)p->group_in, 0, 7),
        cvl_trait((double)p->group_out, 0, 7),
        cvl_trait((double)p->groups, 0, 6),
        cvl_trait((double)cvl_taps(p), 0, 10),
        cvl_trait((double)last->out, 2, 9),
    };
    memcpy(traits, listed, sizeof listed);
}

static const cvl_algorithm *algorithm_at(const cvl_backend *backend, int index) { return backend->algorithm(index); }

static bool concerns(const void *problem, const cvl_algorithm *algorithm) {
    return algorithm->operation == ((const cvl_problem *)problem)->operation;
}

static const char *offer(const cvl_request *request, const cvl_choice *blank, cvl_offers *list) {
    return cvl_list_offers(blank->backend, blank->algorithm, request->problem, request->constraints, list);
}

static cvl_estimate estimate(const cvl_request *request, const cvl_choice *choice) {
    return cvl_estimate_choice(request->problem, request->constraints, choice);
}

const cvl_kind cvl_convolutions = {.noun = "problem",
                                   .key_words = {"forward", "weight_gradient"},
                                   .measure_seconds = 2,
                                   .exhaustive_seconds = 60,
                                   .describe = describe,
                                   .list_traits = list_traits,
                                   .algorithm = algorithm_at,
                                   .concerns = concerns,
                                   .offer = offer,
                                   .estimate = estimate,
                                   .trial = &cvl_convolution_trial};
