/* Plans and runs recipes, and has the simplest of them. */
#include "cpu/transform/recipe.h"

#include "core/memory.h"

#include <assert.h>
#include <math.h>

#define TILE_BYTES (12 << 10) /* of each private array */
#define COLUMN_TILE_BYTES (128 << 10)
#define COLUMN_ROW_BYTES 256
#define TWIST_WORK 0.75          /* for each vector of reals */
#define COPIED_ELEMENT_WORK 0.25 /* of one that is spaced, */
#define PASSED_LINE_WORK 0.6     /* and of each cache line that they lie in */
#define SHARED_TWIST_POINTS 8192 /* in a task, when threads share a step */

/* ---- Running ---- */

typedef struct job {
    const cvl_recipe *recipe;
    const cvl_recipe_step *step;
    cvl_dft_call call; /* of one tile */
} job;

static cvl_strand strand_of(const job *j, const cvl_runs *runs, int index, int64_t skipped) {
    const cvl_part part = runs->run[index].part;
    const cvl_place place = runs->place;
    if (part == CVL_NO_PART)
        return (cvl_strand){0};
    cvl_dft_side layout = j->recipe->layout[place][part != CVL_REAL];
    int64_t at = (runs->run[index].first + skipped * runs->run[index].step) * layout.stride;
    const char *array = j->call.workspace + (place == CVL_SECOND ? j->recipe->array_bytes : 0);
    if (place <= CVL_OUT) {
        array = place == CVL_IN ? j->call.in : j->call.out;
        layout.distance = j->call.distance[place];
    }
    if (part == CVL_IMAGINARY_PART)
        at += place <= CVL_OUT ? j->call.imaginary[place] : 1;
    return (cvl_strand){cvl_reals_on(j->recipe->dft.engine, array, at), runs->run[index].step * layout.stride,
                        layout.distance};
}

static void twist_points(const job *j, int64_t first, int64_t points) {
    const cvl_sweep_engine *e = j->recipe->dft.engine;
    const cvl_recipe_step *s = j->step;
    const cvl_weights weights = s->weights.part[0] ? cvl_weights_from(e, s->weights, first) : s->weights;
    e->twists->twist(&(cvl_twist){points,
                                  j->call.count,
                                  {strand_of(j, &s->from, 0, first), strand_of(j, &s->from, 1, first)},
                                  {strand_of(j, &s->to, 0, first), strand_of(j, &s->to, 1, first)},
                                  {weights.part[0], weights.part[1]},
                                  {s->scale[0], s->scale[1]}});
}

static void twist_share(const void *shared, int64_t task, int worker) {
    (void)worker;
    const job *j = shared;
    twist_points(j, task * SHARED_TWIST_POINTS,
                 cvl_min(SHARED_TWIST_POINTS, j->step->points - task * SHARED_TWIST_POINTS));
}

static void run(const cvl_dft *dft, const cvl_dft_call *call) {
    const cvl_recipe *r = (const cvl_recipe *)dft;
    char *first_array = call->workspace, *second_array = first_array + r->array_bytes;
    job j = {r, .call = *call};
    for (int64_t first = 0; first < call->count; first += r->tile) {
        j.call.count = cvl_min(r->tile, call->count - first);
        j.call.in = cvl_reals_on(dft->engine, call->in, first * call->distance[CVL_INPUT]);
        j.call.out = cvl_reals_on(dft->engine, call->out, first * call->distance[CVL_OUTPUT]);
        for (j.step = r->step; j.step < r->step + r->steps; j.step++)
            if (j.step->points == 0)
                r->inner->run(r->inner, &(cvl_dft_call){j.call.count,
                                                        first_array,
                                                        second_array,
                                                        {r->inner_distance[0], r->inner_distance[1]},
                                                        {1, 1},
                                                        second_array + r->array_bytes,
                                                        call->team});
            else if (dft->uses_team)
                cvl_parallel_for(call->team, cvl_ceil_div(j.step->points, SHARED_TWIST_POINTS), twist_share, &j);
            else
                twist_points(&j, 0, j.step->points);
    }
}

/* ---- Planning ---- */

/* The private arrays lie as the caller's do: as dense rows, or as columns with dense lanes. */
static bool keeps_columns(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    const cvl_dft_side *in = &r->side[CVL_INPUT], *out = &r->side[CVL_OUTPUT];
    return cvl_is_real_to_real(r->kind) && r->count >= e->pairs &&
           cvl_abs(in->distance) + cvl_abs(out->distance) < cvl_abs(in->stride) + cvl_abs(out->stride);
}

/* The reals that each private array holds for a transform. */
static int64_t room_of(const cvl_sweep_engine *e, cvl_recipe_shape shape) {
    return cvl_round_up(cvl_is_half_real(shape.inner_kind) ? shape.inner_n + 2 : 2 * shape.inner_n, e->lanes);
}

static cvl_dft_request inner_request(const cvl_sweep_engine *e, const cvl_dft_request *r, cvl_recipe_shape shape) {
    const int64_t room = room_of(e, shape), bytes = room * e->real_bytes;
    if (!keeps_columns(e, r)) {
        int64_t tile = TILE_BYTES / bytes;
        tile = tile < e->pairs / 2 ? cvl_max(tile, 1) : cvl_round_up(tile, e->pairs);
        cvl_dft_request inner = cvl_dense_rows(r, shape.inner_kind, shape.inner_n, cvl_min(tile, r->count), room);
        inner.scale = shape.only_copies ? r->scale : 1;
        return inner;
    }
    int64_t tile =
        cvl_clamp(COLUMN_TILE_BYTES / bytes / e->lanes * e->lanes, e->lanes, COLUMN_ROW_BYTES / e->real_bytes);
    cvl_dft_request inner = cvl_dense_rows(r, shape.inner_kind, shape.inner_n, cvl_min(tile, r->count), 0);
    for (cvl_side side = CVL_INPUT; side <= CVL_OUTPUT; side++) {
        int64_t parts = cvl_parts_of(shape.inner_kind, side);
        inner.side[side] = (cvl_dft_side){parts * inner.count, parts};
    }
    return inner;
}

static double spaced_real_work(const cvl_sweep_engine *e, const cvl_dft_request *r, cvl_recipe_shape shape,
                               cvl_side side) {
    if (!shape.only_copies || r->side[side].split)
        return 2 * CVL_SCALAR_WORK;
    double lines = fmin((double)(cvl_abs(r->side[side].stride) * e->real_bytes) / CVL_ALIGNMENT, 1);
    return (COPIED_ELEMENT_WORK + PASSED_LINE_WORK * lines) / (double)cvl_parts_of(r->kind, side);
}

double cvl_recipe_work(const cvl_sweep_engine *e, const cvl_dft_request *r, cvl_recipe_shape shape) {
    const cvl_dft_request inner = inner_request(e, r, shape);
    const double vector =
        TWIST_WORK / (double)e->lanes * cvl_crowding((double)(2 * room_of(e, shape) * inner.count * e->real_bytes));
    double twists = shape.inner_moves * vector;
    for (cvl_side side = CVL_INPUT; side <= CVL_OUTPUT; side++) {
        int64_t parts = r->side[side].split ? 1 : cvl_parts_of(r->kind, side);
        bool is_dense = (keeps_columns(e, r) ? r->side[side].distance : r->side[side].stride) == parts;
        bool is_long = keeps_columns(e, r) ? r->count >= e->lanes : r->n >= 2 * e->lanes;
        twists += (double)(r->n * (cvl_is_complex_side(r->kind, side) && !cvl_is_half_real(r->kind) ? 2 : 1)) *
                  (is_dense && is_long ? vector : spaced_real_work(e, r, shape, side));
    }
    return shape.transforms * cvl_dft_work(e, &inner) + twists / (twists > 4 * CVL_LOOP_WORK ? r->threads : 1) +
           8 * CVL_CALL_WORK / (double)inner.count;
}

cvl_recipe *cvl_recipe_create(cvl_sweep_engine *e, const cvl_dft_request *r, cvl_recipe_shape shape) {
    const cvl_dft_request inner = inner_request(e, r, shape);
    const int64_t room = room_of(e, shape), tile = inner.count;
    cvl_recipe *recipe = cvl_sweep_engine_take(e, 1, sizeof *recipe);
    if (!recipe)
        return NULL;
    *recipe = (cvl_recipe){{run, e, .grain = tile},
                           cvl_dft_create(e, &inner),
                           shape.only_copies ? 1 : r->scale,
                           tile,
                           .inner_distance = {inner.side[CVL_INPUT].distance, inner.side[CVL_OUTPUT].distance},
                           .array_bytes = cvl_bytes((double)(room * tile), (size_t)e->real_bytes)};
    if (!recipe->inner)
        return NULL;
    for (int64_t parts = 1; parts <= 2; parts++) {
        cvl_dft_side own = keeps_columns(e, r) ? (cvl_dft_side){parts * tile, parts} : (cvl_dft_side){parts, room};
        for (cvl_place place = CVL_IN; place <= CVL_SECOND; place++)
            recipe->layout[place][parts - 1] = place <= CVL_OUT ? r->side[place] : own;
    }
    recipe->dft.workspace_bytes = 2 * recipe->array_bytes + recipe->inner->workspace_bytes;
    recipe->dft.uses_team = recipe->inner->uses_team;
    return recipe;
}

void cvl_add_weighted_twist(cvl_recipe *recipe, int64_t points, cvl_runs from, cvl_weights weights, double real_scale,
                            double imaginary_scale, cvl_runs to) {
    assert(recipe->steps < CVL_MAX_RECIPE_STEPS);
    double scale = to.place == CVL_OUT ? recipe->scale : 1;
    if (points > 0)
        recipe->step[recipe->steps++] =
            (cvl_recipe_step){points, from, to, {scale * real_scale, scale * imaginary_scale}, weights};
}

cvl_weights cvl_take_weights(cvl_sweep_engine *engine, int64_t count) {
    int64_t padded = cvl_round_up(count, engine->lanes);
    void *table = cvl_take_complex(engine, padded);
    return (cvl_weights){{table, table ? cvl_reals_on(engine, table, padded) : NULL}};
}

/* ---- A dense copy ---- */

static cvl_recipe_shape copied_shape(const cvl_dft_request *r) {
    if (!cvl_has_dense_rows(r))
        return (cvl_recipe_shape){r->kind, r->n, 1, .only_copies = true};
    return (cvl_recipe_shape){r->kind == CONVOLO_FFT_R2C ? CONVOLO_FFT_FORWARD : CONVOLO_FFT_BACKWARD, r->n, 1,
                              (double)r->n};
}

static double copied_work(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    bool is_odd_real = cvl_is_half_real(r->kind) && r->n % 2 == 1;
    return cvl_has_dense_rows(r) && !is_odd_real ? INFINITY : cvl_recipe_work(e, r, copied_shape(r));
}

static const cvl_dft *create_copied(cvl_sweep_engine *e, const cvl_dft_request *request) {
    cvl_recipe_shape shape = copied_shape(request);
    cvl_recipe *r = cvl_recipe_create(e, request, shape);
    if (!r)
        return NULL;
    const convolo_fft_kind kind = request->kind;
    const int64_t n = request->n, spectrum = cvl_is_half_real(kind) ? n / 2 + 1 : n;
    const bool as_complex = shape.inner_kind != kind;
    if (kind == CONVOLO_FFT_R2C) {
        cvl_add_twist(r, n, cvl_real_at(CVL_IN, 0), 1, 1,
                      as_complex ? cvl_complex_at(CVL_FIRST, 0) : cvl_real_at(CVL_FIRST, 0));
    } else if (as_complex) { /* Twice the real part stands for the mirror image. */
        cvl_add_twist(r, 1, cvl_part_at(CVL_IN, CVL_REAL_PART, 0), 1, 1, cvl_complex_at(CVL_FIRST, 0));
        cvl_add_twist(r, n / 2, cvl_complex_at(CVL_IN, 1), 2, 2, cvl_complex_at(CVL_FIRST, 1));
        cvl_add_twist(r, n / 2, cvl_zeros(), 1, 1, cvl_complex_at(CVL_FIRST, spectrum));
    } else {
        cvl_add_twist(r, spectrum, cvl_complex_at(CVL_IN, 0), 1, 1, cvl_complex_at(CVL_FIRST, 0));
    }
    cvl_add_inner_transform(r);
    if (kind == CONVOLO_FFT_C2R)
        cvl_add_twist(r, n, cvl_part_at(CVL_SECOND, as_complex ? CVL_REAL_PART : CVL_REAL, 0), 1, 1,
                      cvl_real_at(CVL_OUT, 0));
    else
        cvl_add_twist(r, spectrum, cvl_complex_at(CVL_SECOND, 0), 1, 1, cvl_complex_at(CVL_OUT, 0));
    if (kind == CONVOLO_FFT_R2C && as_complex)
        cvl_add_twist(r, 1, cvl_zeros(), 1, 1, cvl_part_at(CVL_OUT, CVL_IMAGINARY_PART, 0));
    return &r->dft;
}

const cvl_dft_method cvl_dft_copied = {copied_work, create_copied};
