/* convolo run on an array that stays in its file: one tile of the result at a time, in bounded memory.

   All tiles have one shape, so one function serves them; the last along an axis overlaps the one before it. Along an
   axis that is split, a tile's input is gathered with its border, and the function has no padding there. */
#include "cli/progress.h"
#include "cli/run.h"
#include "core/border.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The share of --memory for a tile's input and output. The rest is the algorithm's. */
static const double ARRAYS_SHARE = 0.25;
/* A system call costs about as much as moving and filtering this many elements. */
static const double ELEMENTS_PER_CALL = 200;

enum { DEFAULT_MEMORY = 224 << 20 };
enum { BATCH_AXIS, CHANNEL_AXIS, FIRST_SPATIAL_AXIS };

/* Every array here is (batch, channels, axes...). */
typedef struct tiling {
    run_job *job;
    array input, result; /* forms with the files' strides */
    array x, y;          /* a tile's */
    /* Output i reads the inputs from i * step - before, up to `reach` further. */
    int64_t step[ARRAY_MAX_DIMS], before[ARRAY_MAX_DIMS], reach[ARRAY_MAX_DIMS];
} tiling;

static double bytes_of(const array *a, convolo_type type) { return array_count(a) * (double)type_bytes(type); }

static double memory_of(const run_job *job) { return job->memory ? (double)job->memory : DEFAULT_MEMORY; }

bool run_needs_tiles(const run_job *job, const array *result) {
    const array *x = &job->input.values;
    convolo_operation operation = job->geometry.operation;
    bool splits = operation == CONVOLO_FORWARD || (operation != CONVOLO_WEIGHT_GRADIENT && x->shape[BATCH_AXIS] > 1);
    /* A saved function, and a stored choice that must be found, are for the whole shape. */
    bool wants_whole = job->function_path || job->residual_path ||
                       (job->planning.options.effort == CONVOLO_STORED_ONLY && !job->memory);
    return source_has_boxes(&job->input) && splits && !wants_whole && array_count(result) > 0 &&
           bytes_of(x, result->type) + bytes_of(result, result->type) > memory_of(job) / 2;
}

/* ---- The tiles' shape ---- */

static bool is_split(const tiling *t, int axis) { return t->y.shape[axis] < t->result.shape[axis]; }

static int64_t tiles_along(const tiling *t, int axis) { return (t->result.shape[axis] - 1) / t->y.shape[axis] + 1; }

static void set_length(tiling *t, int axis, int64_t length) {
    t->y.shape[axis] = length;
    t->x.shape[axis] = (length - 1) * t->step[axis] + t->reach[axis] + 1;
}

/* Its elements, and the calls for its runs in the file. */
static double cost_of_moving(const array *box, const array *file) {
    double run = 1;
    for (bool grew = true; grew;) {
        grew = false;
        for (int d = 0; d < box->rank && !grew; d++)
            if (box->shape[d] > 1 && (double)file->stride[d] == run) {
                run *= (double)box->shape[d];
                grew = box->shape[d] == file->shape[d];
                if (!grew)
                    break;
            }
    }
    return array_count(box) * (1 + ELEMENTS_PER_CALL / run);
}

/* Splits the axis along which that costs least. A tile that is shorter than the kernel would be mostly border. */
static bool shrink(tiling *t) {
    tiling best = *t;
    double least = INFINITY;
    for (int axis = 0; axis < t->y.rank; axis++) {
        tiling trial = *t;
        int64_t length = (t->y.shape[axis] + 1) / 2;
        if (t->step[axis] == 0 || t->y.shape[axis] == 1 || length * t->step[axis] < t->reach[axis])
            continue;
        set_length(&trial, axis, length);
        double cost =
            (cost_of_moving(&trial.x, &t->input) + cost_of_moving(&trial.y, &t->result)) / array_count(&trial.y);
        if (cost < least) {
            least = cost;
            best = trial;
        }
    }
    *t = best;
    return isfinite(least);
}

static double tile_bytes(const tiling *t) { return bytes_of(&t->x, t->y.type) + bytes_of(&t->y, t->y.type); }

static tiling choose_tiles(run_job *job, const array *result) {
    tiling t = {job, job->input.values, *result, job->input.values, *result, .step = {[BATCH_AXIS] = 1}};
    int last = result->rank - 1;
    t.x.type = result->type;
    if (job->layout != LAYOUT_CHANNELS_FIRST)
        array_move_axis(&t.result, CHANNEL_AXIS, last);
    t.result = array_dense(result->type, result->rank, t.result.shape);
    if (job->layout != LAYOUT_CHANNELS_FIRST)
        array_move_axis(&t.result, last, CHANNEL_AXIS);
    for (int d = FIRST_SPATIAL_AXIS; d <= last && job->geometry.operation == CONVOLO_FORWARD; d++) {
        int axis = d - FIRST_SPATIAL_AXIS;
        int64_t taps = job->kernel.values.shape[d], after;
        if (cli_along(&job->geometry.upsampling, axis) > 1)
            continue;
        t.step[d] = cli_along(&job->geometry.stride, axis);
        t.reach[d] = (taps - 1) * cli_along(&job->geometry.dilation, axis);
        cli_find_pads(&job->geometry, axis, t.input.shape[d], taps, &t.before[d], &after);
    }
    while (tile_bytes(&t) > ARRAYS_SHARE * memory_of(job) && shrink(&t))
        ;
    return t;
}

static bool create_function(tiling *t, convolo_function **function) {
    cli_geometry geometry = t->job->geometry;
    cli_padding *padding = &geometry.padding;
    for (int axis = t->y.rank - FIRST_SPATIAL_AXIS - 1; axis >= 0; axis--) {
        int given = padding->count == 1 ? 0 : axis;
        bool has_border = is_split(t, axis + FIRST_SPATIAL_AXIS);
        padding->kind[axis] = has_border ? CONVOLO_PAD_VALID : padding->kind[given];
        padding->before[axis] = has_border ? 0 : padding->before[given];
        padding->after[axis] = has_border ? 0 : padding->after[given];
    }
    padding->count = t->y.rank - FIRST_SPATIAL_AXIS;
    convolo_options options = t->job->planning.options;
    if (!options.workspace_limit && !options.algorithm)
        options.workspace_limit = (size_t)((1 - ARRAYS_SHARE) * fmax(memory_of(t->job), tile_bytes(t) / ARRAYS_SHARE));
    convolo_problem *problem = NULL;
    bool done = run_state_problem(t->job, &geometry, &t->x, &problem) &&
                run_create_function(t->job, problem, &options, function);
    convolo_problem_destroy(problem);
    return done;
}

/* ---- One tile ---- */

static void fill(const array *part, double value) {
    array constant = *part;
    constant.data = (double[2]){0};
    array_set_real(&constant, 0, value);
    memset(constant.stride, 0, sizeof constant.stride);
    array_copy(part, &constant);
}

/* Fills `part` from this axis on. `origin` is where it starts in the file along the axes before. */
static bool gather(const tiling *t, const int64_t *first_output, int axis, int64_t *origin, const array *part) {
    if (axis == part->rank)
        return run_check(source_read_box(&t->job->input, origin, part));
    convolo_mode mode = axis < FIRST_SPATIAL_AXIS
                            ? CONVOLO_MODE_ZEROS
                            : (convolo_mode)cli_along(&t->job->geometry.mode, axis - FIRST_SPATIAL_AXIS);
    int64_t first = is_split(t, axis) ? first_output[axis] * t->step[axis] - t->before[axis] : 0;
    cvl_border_run run;
    for (int64_t done = 0; done < part->shape[axis]; done += run.count) {
        run = cvl_border_run_from(mode, t->input.shape[axis], first + done, 1, part->shape[axis] - done);
        array piece = array_slice(part, axis, done, run.count), read = piece;
        if (run.index == CVL_OUTSIDE) {
            fill(&piece, t->job->geometry.fill);
            continue;
        }
        origin[axis] = run.step < 0 ? run.index - run.count + 1 : run.index;
        if (run.step < 0)
            array_reverse_axis(&read, axis);
        else if (run.step == 0)
            read.shape[axis] = 1;
        if (!gather(t, first_output, axis + 1, origin, &read))
            return false;
        if (run.step == 0) {
            piece = array_slice(&piece, axis, 1, run.count - 1);
            read.stride[axis] = 0;
            array_copy(&piece, &read);
        }
    }
    return true;
}

static bool run_tile(const tiling *t, const convolo_function *function, int64_t index) {
    int64_t first_output[ARRAY_MAX_DIMS] = {0}, origin[ARRAY_MAX_DIMS] = {0}, first_element = 0;
    for (int d = t->y.rank - 1; d >= 0; index /= tiles_along(t, d--)) {
        int64_t start = index % tiles_along(t, d) * t->y.shape[d], latest = t->result.shape[d] - t->y.shape[d];
        first_output[d] = start < latest ? start : latest;
        first_element += first_output[d] * t->result.stride[d];
    }
    return gather(t, first_output, 0, origin, &t->x) &&
           cli_check(convolo_function_run(function, t->x.data, t->y.data, NULL)) &&
           run_check(sink_write_box(&t->job->sink, first_element, t->result.stride, &t->y));
}

bool run_tiles(run_job *job, const array *result) {
    tiling t = choose_tiles(job, result);
    int64_t count = 1;
    for (int d = 0; d < result->rank; d++)
        count *= tiles_along(&t, d);
    convolo_function *function = NULL;
    bool done = run_check(sink_expect_boxes(&job->sink) && array_allocate(&t.x) && array_allocate(&t.y)) &&
                create_function(&t, &function);
    if (done && job->verbose)
        cli_say("%" PRId64 " tiles of %s", count, shape_as_text(t.y.rank, t.y.shape).text);
    for (int64_t index = 0; done && index < count; index++) {
        if (cli_progress_is_due())
            cli_progress_show("tile %" PRId64 " of %" PRId64 ", %.0f%%", index + 1, count,
                              100 * (double)index / (double)count);
        done = run_tile(&t, function, index);
    }
    cli_progress_clear();
    if (done)
        run_tell_choice(job, convolo_function_algorithm(function), convolo_function_threads(function));
    convolo_function_release(function);
    array_free(&t.x);
    array_free(&t.y);
    return done;
}
