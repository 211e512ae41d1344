/* Chooses among the ways to lower a problem, and lists the algorithms that any of them leads to. */
#include "api/ways.h"

#include "api/options.h"
#include "api/tuning.h"
#include "core/description.h"
#include "core/memory.h"
#include "core/phases.h"
#include "core/status.h"
#include "tune/convolution.h"
#include "tune/decide.h"
#include "tune/text.h"

#include <math.h>

#define ADDING_PICKS 3. /* for an output that a step adds to, which estimates leave out */
#define SCATTERED_WEIGHT_PICKS 6.
/* Many small steps are the least well predicted, so a split must promise this gain. */
#define SPLITTING_MARGIN 1.15
#define MOST_ALGORITHMS 64
#define NAME_BYTES (sizeof((cvl_hint *)NULL)->algorithm + 1)

/* Those with few steps come first, so that the count of another can stop early. */
static const unsigned ways[] = {CVL_UPSAMPLES | CVL_EXTENDS, CVL_UPSAMPLES, CVL_TRIMS | CVL_EXTENDS,
                                CVL_TRIMS | CVL_SPLITS,      CVL_TRIMS,     0};

typedef struct prediction {
    const cvl_algorithm *algorithm; /* NULL: none serves it */
    double seconds;
} prediction;

static convolo_status predict(const cvl_problem *problem, const convolo_options *options,
                              const cvl_constraints *constraints, prediction *best) {
    const cvl_request request = cvl_request_of(&cvl_convolutions, problem, options, constraints);
    cvl_field field;
    convolo_status status = cvl_field_create(&field, &request, false);
    *best = (prediction){NULL, INFINITY};
    if (status != CONVOLO_OK)
        return status == CONVOLO_OUT_OF_MEMORY ? status : CONVOLO_OK;
    const cvl_candidate *favourite = &field.candidates[cvl_field_favourite(&field, cvl_use_of(&request))];
    *best = (prediction){favourite->choice.algorithm, cvl_predicted_seconds(favourite, cvl_use_of(&request))};
    cvl_free(field.candidates);
    return CONVOLO_OK;
}

/* The options with the hint's algorithm, whose name is kept in `name`. */
static convolo_options naming_hint(convolo_options options, const cvl_hint *hint, char name[NAME_BYTES]) {
    name[0] = '\0';
    cvl_append(name, NAME_BYTES, "%.*s", (int)sizeof hint->algorithm, hint->algorithm);
    options.algorithm = name;
    options.effort = CONVOLO_ESTIMATE;
    return options;
}

static convolo_status choose_upsampling(const cvl_problem *problem, const convolo_options *options,
                                        const cvl_constraints *constraints, const cvl_hint *hint, bool *by_phases) {
    *by_phases = true;
    cvl_problem all = *problem;
    all.batch = cvl_max(all.batch, 1);
    prediction whole, each;
    CVL_TRY(predict(&all, options, constraints, &whole));
    if (!whole.algorithm)
        return CONVOLO_OK;
    const cvl_problem phase = cvl_largest_phase(&all);
    const double phases = cvl_phase_count(&all);
    CVL_TRY(predict(&phase, options, constraints, &each));
    if (!each.algorithm || each.algorithm == whole.algorithm || phases > CVL_MAX_STEPS) {
        *by_phases = false;
    } else if (hint) {
        char name[NAME_BYTES];
        const convolo_options named = naming_hint(*options, hint, name);
        CVL_TRY(predict(&all, &named, constraints, &whole));
        *by_phases = !whole.algorithm;
    } else {
        *by_phases = each.seconds * phases < whole.seconds;
    }
    return CONVOLO_OK;
}

/* A step that has only some taps of channels-first weights moves them singly, and reads the others' cache lines too.
   Algorithms do not count that, since their choice hardly depends on it. */
static double scattered_weights(const cvl_problem *p) {
    const cvl_view w = cvl_problem_view(p, CONVOLO_ARRAY_W);
    double weights = 1;
    for (int d = 0; d < cvl_view_dims(&w); d++)
        weights *= w.n[d] > 1 && cvl_abs(w.stride[d]) <= 1 ? 0 : (double)w.n[d];
    return weights;
}

/* Infinite if a step cannot be served under the options. Their algorithm binds only the principal one. */
static convolo_status predict_step(const cvl_lowering *l, int index, convolo_options options,
                                   const cvl_constraints *constraints, double *seconds) {
    const cvl_step *step = &l->steps[index];
    if (index != l->principal || step->kind != CVL_STEP_SUMS)
        options.algorithm = NULL;
    prediction best;
    CVL_TRY(predict(&step->problem, &options, constraints, &best));
    *seconds = step->kind == CVL_STEP_REGROUPS && constraints->weights_reused ? 0 : best.seconds;
    const cvl_problem *p = &step->problem;
    double picks = 0;
    if ((l->used & CVL_SPLITS) && p->operation == CONVOLO_FORWARD && cvl_reads_output(&p->epilogue))
        picks += (double)p->batch * (double)cvl_out_channels(p) * (double)cvl_outputs(p) * ADDING_PICKS;
    if (step->kind == CVL_STEP_SUMS && !constraints->weights_reused)
        picks += scattered_weights(p) * SCATTERED_WEIGHT_PICKS;
    *seconds += 1e-9 * picks * cvl_built_in_rates()->of[CVL_RATE_PICK];
    return CONVOLO_OK;
}

typedef struct request {
    const cvl_problem *problem;
    int64_t weight_offset;
    const convolo_options *options;
    const cvl_constraints *constraints;
} request;

/* The scratch comes off the limit. */
static cvl_constraints constraints_of_steps(const request *r, const cvl_lowering *l) {
    cvl_constraints c = *r->constraints;
    const size_t scratch = cvl_bytes((double)l->scratch_elements, cvl_element_bytes(r->problem->type));
    if (c.workspace_limit != SIZE_MAX)
        c.workspace_limit = c.workspace_limit > scratch ? c.workspace_limit - scratch : 0;
    return c;
}

/* Stops counting at `enough`. */
static convolo_status predict_steps(const request *r, const cvl_lowering *l, double enough, double *seconds) {
    cvl_constraints constraints = constraints_of_steps(r, l);
    const cvl_step *principal = &l->steps[l->principal];
    *seconds = INFINITY;
    if (r->options->effort == CONVOLO_STORED_ONLY && principal->kind == CVL_STEP_SUMS && !principal->idle &&
        constraints.workspace_limit == SIZE_MAX) {
        const cvl_request stored = cvl_request_of(&cvl_convolutions, &principal->problem, r->options, &constraints);
        convolo_status status = cvl_decide(&stored, &(cvl_policy){0});
        if (status != CONVOLO_OK)
            return status == CONVOLO_OUT_OF_MEMORY ? status : CONVOLO_OK;
    }
    if (r->options->algorithm && principal->kind != CVL_STEP_SUMS)
        return CONVOLO_OK;
    if (constraints.weights_reused && constraints.workspace_limit != SIZE_MAX) /* each step keeps its packed weights */
        constraints.workspace_limit /= (size_t)l->count;
    *seconds = 0;
    for (int i = 0; i < l->count && *seconds < enough; i++) {
        double each;
        CVL_TRY(predict_step(l, (l->principal + i) % l->count, *r->options, &constraints, &each));
        *seconds += each * (l->used & CVL_SPLITS ? SPLITTING_MARGIN : 1);
    }
    return CONVOLO_OK;
}

/* Whether it does what a later way would not. */
static bool is_distinct(const cvl_lowering *l) {
    const unsigned own = l->way == CVL_TRIMS ? l->way : l->way & ~(unsigned)CVL_TRIMS;
    return (l->used & own) == own;
}

/* *best is -1 if none is served. Trimming always gains, so the untrimmed steps count only where it is not served. */
static convolo_status find_fastest(const request *r, int *best) {
    double least = INFINITY;
    *best = -1;
    for (int i = 0; i < CVL_COUNT(ways); i++) {
        cvl_lowering l;
        double seconds = INFINITY;
        convolo_status status = cvl_lower(r->problem, r->weight_offset, ways[i], &l);
        if (status == CONVOLO_OK && is_distinct(&l))
            status = predict_steps(r, &l, least, &seconds);
        cvl_lowering_free(&l);
        if (status == CONVOLO_OUT_OF_MEMORY)
            return status;
        if (seconds < least) {
            least = seconds;
            *best = i;
        }
        if (ways[i] == CVL_TRIMS && isfinite(seconds))
            break;
    }
    return CONVOLO_OK;
}

static bool is_strided_adjoint(const cvl_problem *p) {
    const cvl_axis *a = p->axis;
    return p->operation == CONVOLO_INPUT_GRADIENT && (a[0].stride > 1 || a[1].stride > 1 || a[2].stride > 1);
}

convolo_status cvl_choose_lowering(const cvl_problem *problem, int64_t weight_offset, const convolo_options *options,
                                   const cvl_constraints *constraints, const cvl_hint *hint, cvl_lowering *lowering) {
    *lowering = (cvl_lowering){0};
    if (cvl_needs(problem) & CVL_NEEDS_STUFFING) {
        bool by_phases;
        CVL_TRY(choose_upsampling(problem, options, constraints, hint, &by_phases));
        return cvl_lower(problem, weight_offset, by_phases ? CVL_BY_PHASES : 0, lowering);
    }
    convolo_status status = cvl_lower(problem, weight_offset, CVL_TRIMS | CVL_SPLITS | CVL_EXTENDS, lowering);
    if (!lowering->used && (status != CONVOLO_OK || !is_strided_adjoint(problem)))
        return status;
    cvl_lowering_free(lowering);
    *lowering = (cvl_lowering){0};
    int best = -1;
    if (hint && !options->algorithm) {
        char name[NAME_BYTES];
        const convolo_options named = naming_hint(*options, hint, name);
        CVL_TRY(find_fastest(&(request){problem, weight_offset, &named, constraints}, &best));
    }
    if (best < 0)
        CVL_TRY(find_fastest(&(request){problem, weight_offset, options, constraints}, &best));
    return cvl_lower(problem, weight_offset, best < 0 ? 0 : ways[best], lowering);
}

/* ---- Listing ---- */

typedef struct names {
    int count;
    const char *name[MOST_ALGORITHMS];
} names;

/* Adds the algorithms of one way's principal step, until the list has that at `index`. */
static convolo_status list_algorithms(const request *r, unsigned way, int index, names *list) {
    cvl_lowering l;
    convolo_status status = cvl_lower(r->problem, 0, way, &l);
    const bool counts = status == CONVOLO_OK && (way <= CVL_BY_PHASES || is_distinct(&l));
    for (int i = 0; counts && status == CONVOLO_OK && list->count <= index && list->count < MOST_ALGORITHMS; i++) {
        const cvl_constraints constraints = constraints_of_steps(r, &l);
        const cvl_step *principal = &l.steps[l.principal];
        const char *name = NULL;
        if (way <= CVL_BY_PHASES || principal->kind == CVL_STEP_SUMS)
            status = cvl_applicable_algorithm(&principal->problem, r->options, &constraints, i, &name);
        if (!name)
            break;
        int known = 0;
        while (known < list->count && list->name[known] != name)
            known++;
        if (known < list->count)
            continue;
        double seconds = 0;
        if (way > CVL_BY_PHASES) { /* the other steps may have no algorithm */
            convolo_options named = *r->options;
            named.algorithm = name;
            named.effort = CONVOLO_ESTIMATE;
            status = predict_steps(&(request){r->problem, 0, &named, r->constraints}, &l, INFINITY, &seconds);
        }
        if (isinf(seconds))
            break;
        list->name[list->count++] = name;
    }
    cvl_lowering_free(&l);
    /* Some other way has served already. */
    return status == CONVOLO_UNSUPPORTED && list->count > 0 ? CONVOLO_OK : status;
}

convolo_status convolo_problem_algorithm(const convolo_problem *problem, const convolo_options *options, int index,
                                         const char **name) {
    CVL_REQUIRE(problem);
    CVL_REQUIRE(name);
    *name = NULL;
    convolo_options full;
    cvl_problem resolved;
    CVL_TRY(cvl_read_options(options, &full));
    CVL_TRY(cvl_resolve(problem, &resolved, &(int64_t){0}));
    const cvl_constraints constraints = cvl_constraints_of(&full, false);
    const request r = {&resolved, 0, &full, &constraints};
    names list = {0};
    for (int i = CVL_COUNT(ways) - 1; i >= 0 && list.count <= index; i--)
        CVL_TRY(list_algorithms(&r, ways[i], index, &list));
    if ((cvl_needs(&resolved) & CVL_NEEDS_STUFFING) && list.count <= index)
        CVL_TRY(list_algorithms(&r, CVL_BY_PHASES, index, &list));
    *name = index >= 0 && index < list.count ? list.name[index] : NULL;
    return CONVOLO_OK;
}
