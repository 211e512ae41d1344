/* Calibration has three stages: simple loops give the rates; a real filter gives that of streaming stores; and real
   candidates show what the rates leave unexplained of each algorithm. */
#include "api/calibration_probes.h"
#include "api/options.h"
#include "api/tuning.h"
#include "core/disturbance.h"
#include "core/float_mode.h"
#include "core/machine.h"
#include "core/memory.h"
#include "core/status.h"
#include "cpu/rates.h"
#include "tune/text.h"
#include "tune/turns.h"

#include <math.h>

#define USUAL_SECONDS 7.5
#define LOOPS_SHARE 0.2
#define BYPASS_SHARE 0.06
#define BYPASS_CAUTION 1.15 /* the next reader of a result that bypassed the caches finds it in memory */
/* Each algorithm starts as if it had been as predicted on this many probes. More trusts the fit, and less the
   probes. */
#define PRIOR_PROBES 3.
#define LARGEST_SURPRISE 0.4 /* of one timing, as a logarithm: more is an accident of the shape or of the moment */
enum { MOST_PROBES = 96, MOST_SAMPLES = 1024, FITTING_ROUNDS = 30 };

_Static_assert(CVL_MOST_FITTED <= MOST_PROBES, "each cause has room for MOST_PROBES parts");

/* What a surprise is put down to: the machine as a whole, the probe with any slow spell in it, and the algorithm. */
typedef enum cause { MACHINE, PROBE, ALGORITHM, CAUSES } cause;

typedef struct sample {
    int index[CAUSES]; /* 0, its probe, and its algorithm's fitted row */
    double surprise;   /* the logarithm of measured over predicted */
} sample;

typedef struct study {
    convolo_options options; /* with a private tuning, which holds the rates so far */
    cvl_constraints constraints;
    cvl_calibration calibration;
    int count;
    sample samples[MOST_SAMPLES];
} study;

static double within(double value, double centre, double leeway) {
    return fmin(fmax(value, centre / leeway), centre * leeway);
}

static convolo_status use_rates(study *s) {
    for (int i = 0; i < CVL_RATES; i++)
        s->calibration.rates.of[i] = within(s->calibration.rates.of[i], cvl_built_in_rates()->of[i], CVL_RATE_LEEWAY);
    return cvl_tuning_keep_calibration(s->options.tuning, &s->calibration);
}

/* ---- Streaming stores ---- */

static int best_that_bypasses(const cvl_field *field) {
    int best = -1;
    for (int i = 0; i < field->count; i++)
        if (field->candidates[i].estimate.run.of[CVL_BYPASSED_BYTES] > 0 &&
            (best < 0 || field->candidates[i].run_seconds < field->candidates[best].run_seconds))
            best = i;
    return best;
}

/* The rate at which the model ranks the two as they were timed. */
static double rate_of_bypassing(cvl_field *field, const cvl_turn turns[2]) {
    const cvl_candidate *cached = &field->candidates[turns[0].candidate],
                        *past = &field->candidates[turns[1].candidate];
    const double wanted = cached->run_seconds * turns[1].seconds / turns[0].seconds;
    double *rate = &field->model.calibration.rates.of[CVL_RATE_BYPASS];
    *rate = cvl_built_in_rates()->of[CVL_RATE_BYPASS];
    double factor = CVL_RATE_LEEWAY;
    for (int halving = 0; halving < 12; halving++) {
        double seconds, pack_seconds;
        cvl_predict(&field->model, &past->choice, &past->estimate, &seconds, &pack_seconds);
        factor = sqrt(factor);
        *rate *= seconds < wanted ? factor : 1 / factor;
    }
    return fmax(*rate * BYPASS_CAUTION, field->model.calibration.rates.of[CVL_RATE_MEMORY] / 2);
}

static convolo_status time_bypassing(study *s, double seconds) {
    cvl_probe probe;
    cvl_field field;
    s->calibration.rates.of[CVL_RATE_BYPASS] = INFINITY; /* so that the favourite does not */
    CVL_TRY(use_rates(s));
    CVL_TRY(cvl_make_bypass_probe(&probe));
    const cvl_request request = cvl_request_of(probe.kind, &probe.problem, &s->options, &s->constraints);
    CVL_TRY(cvl_field_create(&field, &request, false));
    cvl_turn turns[] = {{cvl_field_favourite(&field, CVL_USE_FUNCTION)}, {best_that_bypasses(&field)}};
    const bool has_both = turns[1].candidate >= 0 && turns[1].candidate != turns[0].candidate;
    const convolo_status status = has_both ? cvl_take_turns(&request, &field, seconds, turns, 2) : CONVOLO_OK;
    s->calibration.rates.of[CVL_RATE_BYPASS] = turns[0].seconds > 0 && turns[1].seconds > 0
                                                   ? rate_of_bypassing(&field, turns)
                                                   : cvl_built_in_rates()->of[CVL_RATE_BYPASS];
    cvl_free(field.candidates);
    return status == CONVOLO_OK ? use_rates(s) : status;
}

/* ---- Algorithms ---- */

static convolo_status time_probe(study *s, int index, double seconds) {
    cvl_probe probe;
    cvl_field field;
    cvl_turn turns[CVL_MOST_TURNS];
    CVL_TRY(cvl_make_probe(index, &probe));
    const cvl_request request = cvl_request_of(probe.kind, &probe.problem, &s->options, &s->constraints);
    CVL_TRY(cvl_field_create(&field, &request, false));
    const int count = cvl_pick_turns(&field, CVL_USE_FUNCTION, (cvl_plausibility){1, 2, 2.5, 1.3}, turns);
    const convolo_status status = cvl_take_turns(&request, &field, seconds, turns, count);
    for (int i = 0; i < count && status == CONVOLO_OK && s->count < MOST_SAMPLES; i++) {
        const cvl_candidate *c = &field.candidates[turns[i].candidate];
        const int row = cvl_fitted_row(c->choice.algorithm);
        if (row >= 0 && turns[i].seconds > 0)
            s->samples[s->count++] = (sample){{0, index, row}, log(turns[i].seconds / c->run_seconds)};
    }
    cvl_free(field.candidates);
    return status;
}

/* Moves one cause's parts to what the others leave unexplained. The prior counts as so many samples without a
   surprise. */
static void refit(const study *s, double parts[CAUSES][MOST_PROBES], cause refitted, double prior) {
    double pull[MOST_PROBES] = {0}, weight[MOST_PROBES] = {0};
    for (const sample *m = s->samples; m < s->samples + s->count; m++) {
        double left = m->surprise;
        for (cause c = 0; c < CAUSES; c++)
            left -= parts[c][m->index[c]];
        pull[m->index[refitted]] += fmin(fmax(left, -LARGEST_SURPRISE), LARGEST_SURPRISE);
        weight[m->index[refitted]]++;
    }
    for (int i = 0; i < MOST_PROBES; i++)
        if (weight[i] > 0)
            parts[refitted][i] += (pull[i] - prior * parts[refitted][i]) / (weight[i] + prior);
}

/* Each surprise is the sum of one part of each cause. The causes are fitted in turn, until they have settled. */
static void fit_slowness(study *s) {
    double parts[CAUSES][MOST_PROBES] = {{0}};
    for (int round = 0; round < FITTING_ROUNDS; round++) {
        refit(s, parts, MACHINE, 0);
        refit(s, parts, PROBE, 1);
        refit(s, parts, ALGORITHM, 2 * PRIOR_PROBES);
    }
    for (int row = 0; row < CVL_MOST_FITTED; row++)
        s->calibration.slowness[row] =
            (float)log(within(exp(parts[MACHINE][0] + parts[ALGORITHM][row]), 1, CVL_SLOWNESS_LEEWAY));
}

/* ---- The public functions ---- */

static convolo_status calibrate(study *s, const cvl_team *team, double seconds) {
    const double deadline = cvl_now() + seconds;
    CVL_TRY(cvl_measure_rates(team, LOOPS_SHARE * seconds, &s->calibration.rates));
    CVL_TRY(cvl_poll_cancellation(s->options.cancelled, s->options.cancelled_data, "calibrating"));
    CVL_TRY(time_bypassing(s, BYPASS_SHARE * seconds));
    const int probes = (int)cvl_min(cvl_probe_count(), MOST_PROBES);
    for (int i = 0; i < probes && cvl_now() < deadline; i++) {
        CVL_TRY(cvl_poll_cancellation(s->options.cancelled, s->options.cancelled_data, "calibrating"));
        CVL_TRY(time_probe(s, i, (deadline - cvl_now()) / (probes - i + 1)));
    }
    fit_slowness(s);
    return CONVOLO_OK;
}

convolo_status convolo_tuning_calibrate(convolo_tuning *tuning, const convolo_options *given) {
    CVL_USE_FLOAT_MODE(CVL_DEFAULT_FLOAT_MODE);
    convolo_options options;
    CVL_TRY(cvl_read_options(given, &options));
    study *s = cvl_allocate(sizeof *s);
    if (!s)
        return CONVOLO_OUT_OF_MEMORY;
    *s = (study){{sizeof s->options, .threads = 1, .device = CONVOLO_DEVICE_CPU, .cancelled = options.cancelled,
                  .cancelled_data = options.cancelled_data},
                 .calibration = {*cvl_built_in_rates()}};
    s->constraints = cvl_constraints_of(&s->options, true);
    /* One thread's clock leaves other work out, but a team's cannot. Sharing then keeps its built-in rate. */
    cvl_team team = cvl_trial_team(&options, options.executor || cvl_openmp_works() ? options.threads : 1);
    team.threads = team.threads > 1 && cvl_lacks_cores(&team) ? 1 : team.threads;
    convolo_status status = convolo_tuning_create(&s->options.tuning);
    if (status == CONVOLO_OK)
        status = calibrate(s, &team, options.time_limit > 0 ? options.time_limit : USUAL_SECONDS);
    if (status == CONVOLO_OK)
        status = cvl_tuning_keep_calibration(cvl_tuning_or_default(tuning), &s->calibration);
    convolo_tuning_destroy(s->options.tuning);
    cvl_free(s);
    return status;
}

const char *convolo_tuning_rates(convolo_tuning *tuning, void (*visit)(void *data, const char *name, double value),
                                 void *data) {
    static _Thread_local char origin[CVL_TROUBLE_BYTES + 64];
    char trouble[CVL_TROUBLE_BYTES];
    cvl_calibration c;
    tuning = cvl_tuning_or_default(tuning);
    const bool calibrated = cvl_tuning_calibration(tuning, &c);
    cvl_tuning_trouble(tuning, trouble);
    for (int i = 0; visit && i < CVL_RATES; i++)
        visit(data, cvl_rate_names[i], c.rates.of[i]);
    for (int row = 0; visit && calibrated && cvl_fitted_name(row); row++)
        visit(data, cvl_fitted_name(row), exp((double)c.slowness[row]));
    origin[0] = '\0';
    if (calibrated)
        cvl_append(origin, sizeof origin, "calibrated");
    else
        cvl_append(origin, sizeof origin, "built in, for %s with %s%s", cvl_built_in_family(),
                   cvl_isa_name(cvl_this_machine()->isa), trouble);
    return origin;
}
