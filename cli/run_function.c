/* convolo run with a saved function as the kernel. */
#include "cli/run.h"

#include <math.h>
#include <string.h>

static bool leaves_problem_alone(const run_job *job) {
    const cli_flag *geometry = cli_first_given(job->geometry.flags);
    const char *name = geometry                             ? geometry->name
                       : job->type != NOT_GIVEN             ? "type"
                       : job->scale != 1 || job->scale_path ? "scale"
                       : job->bias_text                     ? "bias"
                       : run_has_clamp(job)                 ? "clamp"
                       : job->function_path                 ? "save-function"
                                                            : NULL;
    return !name || cli_fail("%s is a saved function, so --%s does not apply", job->kernel.name, name);
}

/* Whether the input's first axis counts planes, and is the function's batch. */
static bool takes_stack(const run_job *job, const convolo_port *port) {
    return job->layout == LAYOUT_PLAIN && port->dimensions == 4 && port->full_shape[0] > 1 &&
           run_rank_of(&job->input) == 3;
}

/* Brings the input's axes into the port's order, and sets *added to the number of leading axes that the file lacks. */
static bool match_port(run_job *job, const convolo_port *port, bool is_stack, int *added) {
    array *x = &job->input.values;
    if (job->input.channels)
        array_move_axis(x, x->rank - 1, is_stack);
    else if (is_stack)
        array_insert_axis(x, 1, 1);
    else if (job->layout == LAYOUT_CHANNELS_LAST && x->rank > 2)
        array_move_axis(x, x->rank - 1, 1);
    shape_text given = shape_as_text(x->rank, x->shape);
    for (*added = 0; x->rank < port->dimensions && *added < 2; ++*added)
        array_insert_axis(x, 0, 1);
    if (!array_has_shape(x, port->dimensions, port->full_shape))
        return cli_fail("%s has shape %s, but %s takes %s as (batch, channels, axes...)", job->input.name, given.text,
                        job->kernel.name, shape_as_text(port->dimensions, port->full_shape).text);
    return !type_is_complex(x->type) || type_is_complex(port->type) ||
           cli_fail("%s is complex, but %s takes %s", job->input.name, job->kernel.name, cli_type_names[port->type]);
}

static bool create_for_port(array *a, const convolo_port *port) {
    *a = array_dense(port->type, port->dimensions, port->full_shape);
    memcpy(a->stride, port->full_strides, sizeof a->stride);
    a->storage = port->storage == array_storage(a) ? CONVOLO_STORAGE_NATIVE : port->storage;
    return run_check(array_allocate_strided(a));
}

/* An array of integers must hold the file's numbers as they are. */
static bool holds_values(const run_job *job, const array *view) {
    const array *x = &job->input.values;
    for (int64_t i = 0, count = array_reals(x); storage_is_integer(view->storage) && i < count; i++) {
        double value = array_real(x, i);
        if (value != rint(value) || value < storage_lowest(view->storage) || value > storage_highest(view->storage))
            return cli_fail("%s holds %g, but %s takes %s", job->input.name, value, job->kernel.name,
                            cli_storage_names[view->storage]);
    }
    return true;
}

/* A function may read a broadcast or sliding view, whose elements share memory: not every array fits into one. */
static bool fill_port(run_job *job, const array *view) {
    array *x = &job->input.values, back = *view;
    back.owned = NULL;
    if (!run_check(array_pack(x, x->type)) || !holds_values(job, view))
        return false;
    array_copy(view, x);
    bool fits =
        run_check(array_pack_as(x, view->type, view->storage) && array_pack_as(&back, view->type, view->storage)) &&
        (memcmp(x->data, back.data, (size_t)array_elements(x) * array_element_bytes(x)) == 0 ||
         cli_fail("%s reads a view that overlaps itself, which cannot hold %s", job->kernel.name, job->input.name));
    array_free(&back);
    return fits;
}

static array as_in_file(const run_job *job, array result, bool is_stack, int added) {
    if (job->input.channels || is_stack) {
        run_to_file_axes(
            job, &(run_shapes){.rank = result.rank - 2, .stack_rank = is_stack, .stack = {result.shape[0]}}, &result);
        return result;
    }
    if (job->layout == LAYOUT_CHANNELS_LAST)
        array_move_axis(&result, 1, result.rank - 1);
    for (; added > 0 && result.shape[0] == 1; added--)
        array_remove_axis(&result, 0);
    return result;
}

/* A function does not tell its pads. One that keeps the lengths is taken to keep the pixels in place. */
static void describe_result(run_job *job, const array *x, const array *y, bool is_stack) {
    if (memcmp(x->shape + 2, y->shape + 2, (size_t)(x->rank - 2) * sizeof *x->shape) == 0)
        for (placement *p = &job->output.placement; p->rank < x->rank - 2; p->rank++)
            p->step[p->rank] = 1;
    if (job->input.channels || is_stack)
        job->output.axes = y->shape[1] > 1 ? AXES_CHANNELS : AXES_PLANES;
}

static bool read_residual(run_job *job, const convolo_function *function, bool is_stack, int added, array *residual) {
    convolo_port port = {.struct_size = sizeof port};
    bool is_wanted = convolo_function_find_port(function, "residual", &port) == CONVOLO_OK;
    if (is_wanted != (job->residual_path != NULL))
        return cli_fail(is_wanted ? "%s adds a residual; give --residual" : "%s takes no --residual", job->kernel.name);
    if (!is_wanted || !create_for_port(residual, &port))
        return !is_wanted;
    array shown = as_in_file(job, *residual, is_stack, added);
    return run_fill_residual(job, &shown);
}

static bool apply(run_job *job, const convolo_function *function) {
    convolo_port input = {.struct_size = sizeof input}, output = {.struct_size = sizeof output};
    if (!cli_check(convolo_function_port(function, 0, &input)) ||
        !cli_check(convolo_function_port(function, convolo_function_port_count(function) - 1, &output)))
        return false;
    array x = {0}, y = {0}, residual = {0}, shown;
    int added;
    bool is_stack = takes_stack(job, &input);
    bool done = match_port(job, &input, is_stack, &added) && create_for_port(&x, &input) &&
                create_for_port(&y, &output) && fill_port(job, &x) &&
                read_residual(job, function, is_stack, added, &residual);
    if (done) {
        shown = as_in_file(job, y, is_stack, added);
        describe_result(job, &x, &y, is_stack);
        const convolo_context context = {sizeof context, .residual = residual.data};
        done = run_open_output(job, &shown) && cli_check(convolo_function_run(function, x.data, y.data, &context));
    }
    if (done) {
        run_finish_alpha(job, &shown);
        done = run_check(sink_write(&job->sink, &shown));
    }
    array_free(&x);
    array_free(&y);
    array_free(&residual);
    return done;
}

bool run_function(run_job *job) {
    convolo_function *function = NULL;
    if (job->input.channels && job->layout != LAYOUT_PLAIN)
        return cli_fail("--layout is for arrays, and %s is not one", job->input.name);
    bool done = leaves_problem_alone(job) &&
                cli_check(convolo_function_load(&function, job->kernel.name, &job->planning.options)) &&
                apply(job, function);
    if (done)
        run_tell_choice(job, convolo_function_algorithm(function), convolo_function_threads(function));
    convolo_function_release(function);
    return done;
}
