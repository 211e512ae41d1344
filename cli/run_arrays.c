/* convolo run on whole arrays. */
#include "cli/run.h"

#include <inttypes.h>
#include <math.h>

static bool fits_role(const convolo_problem *problem, convolo_array role, const source *s) {
    int64_t shape[ARRAY_MAX_DIMS];
    const array *a = &s->values;
    if (!cli_check(convolo_problem_shape(problem, role, shape, NULL)))
        return false;
    if (!array_has_shape(a, a->rank, shape))
        return cli_fail("%s has shape %s as %s, but the other file and the flags call for %s", s->name,
                        shape_as_text(a->rank, a->shape).text,
                        role == CONVOLO_ARRAY_W ? "weights" : "(batch, channels, axes...)",
                        shape_as_text(a->rank, shape).text);
    return true;
}

static bool pack_input(source *s, convolo_type type, convolo_storage storage) {
    s->type = type; /* so that an array's file is converted as it is read */
    if (source_has_boxes(s))
        s->values.storage = storage;
    return run_check(source_load(s) && array_pack_as(&s->values, type, storage));
}

/* Each output channel gets the factors. */
static bool pack_kernel(source *kernel, convolo_type type) {
    if (!kernel->factors.data)
        return pack_input(kernel, type, CONVOLO_STORAGE_NATIVE);
    array_insert_axis(&kernel->factors, 0, kernel->values.shape[0]);
    return run_check(array_pack(&kernel->factors, type));
}

static bool pack_channel_values(const run_job *job, const char *flag, source *s, const array *result) {
    array *values = &s->values;
    int64_t channels = result->shape[1];
    if (values->rank == 0)
        array_insert_axis(values, 0, channels);
    int64_t colours = channels - (job->alpha.role != ALPHA_IS_CHANNEL);
    if (!array_has_shape(values, 1, &channels) && !array_has_shape(values, 1, &colours))
        return cli_fail("--%s %s has shape %s, but the result has %" PRId64 " channels", flag, s->name,
                        shape_as_text(values->rank, values->shape).text, channels);
    return run_check(array_widen(values, channels) && array_pack(values, result->type));
}

static bool pack_residual(run_job *job, const run_shapes *shapes, const array *result, array *residual) {
    if (!run_check(array_create(residual, result->type, result->rank, result->shape, NULL)))
        return false;
    array shown = *residual;
    run_to_file_axes(job, shapes, &shown);
    return run_fill_residual(job, &shown);
}

static bool apply_kernel(run_job *job, const run_shapes *shapes, const convolo_problem *problem, const array *result) {
    convolo_function *function = NULL;
    array residual = {0};
    bool done =
        (!job->residual_path || pack_residual(job, shapes, result, &residual)) &&
        run_create_function(job, problem, &job->planning.options, &function) &&
        cli_check(convolo_function_run(function, job->input.values.data, result->data,
                                       &(convolo_context){sizeof(convolo_context), .residual = residual.data})) &&
        (!job->function_path || cli_check(convolo_function_save(function, job->function_path)));
    if (done)
        run_tell_choice(job, convolo_function_algorithm(function), convolo_function_threads(function));
    convolo_function_release(function);
    array_free(&residual);
    return done;
}

/* An array of integers or halves is filtered as it is stored. A function that is saved, and a tuning's key, keep to
   the type of the sums unless --out-type shows that storage types are meant. */
static convolo_storage input_storage(const run_job *job, convolo_type type) {
    const cli_planning *planning = &job->planning;
    bool is_kept = job->function_path || planning->tuning_path || planning->options.effort != CONVOLO_ESTIMATE;
    if (!source_has_boxes(&job->input) || type_is_complex(type) || job->geometry.operation != CONVOLO_FORWARD ||
        planning->options.device == CONVOLO_DEVICE_GPU || (is_kept && !job->geometry.out_storage))
        return CONVOLO_STORAGE_NATIVE;
    return sample_code_storage(job->input.code);
}

static bool write_bias_gradient(const char *path, const array *dbias) {
    sink s;
    bool done = sink_open(&s, &(sink_settings){path, "npy"}, dbias) && sink_write(&s, dbias) && sink_commit(&s);
    sink_discard(&s);
    return run_check(done);
}

static bool find_weight_gradient(const run_job *job, const convolo_problem *problem, const array *dw) {
    convolo_plan *plan = NULL;
    array dbias;
    bool done = run_check(array_create(&dbias, dw->type, 1, dw->shape, NULL)) &&
                cli_check(convolo_plan_create(&plan, problem, &job->planning.options)) &&
                cli_check(convolo_plan_run_weight_gradient(plan, job->input.values.data, job->kernel.values.data,
                                                           dw->data, dbias.data, NULL)) &&
                (!job->bias_gradient_path || write_bias_gradient(job->bias_gradient_path, &dbias));
    if (done)
        run_tell_choice(job, convolo_plan_algorithm(plan), convolo_plan_threads(plan));
    convolo_plan_destroy(plan);
    array_free(&dbias);
    return done;
}

/* A result's pixel lies at the centre of its window. `same` padding makes that the input's pixel even if the kernel's
   length is even. */
static placement find_placement(const run_job *job, const array *result) {
    const cli_geometry *g = &job->geometry;
    bool is_forward = g->operation == CONVOLO_FORWARD;
    placement p = {g->operation == CONVOLO_WEIGHT_GRADIENT ? 0 : result->rank - 2};
    for (int axis = 0; axis < p.rank; axis++) {
        int64_t taps = job->kernel.values.shape[axis + 2], before, after;
        cli_find_pads(g, axis, (is_forward ? &job->input.values : result)->shape[axis + 2], taps, &before, &after);
        double stride = (double)cli_along(&g->stride, axis), up = (double)cli_along(&g->upsampling, axis),
               centre = (double)((taps - 1) * cli_along(&g->dilation, axis)) / 2;
        convolo_padding padding = cli_padding_along(g, axis);
        centre = padding == CONVOLO_PAD_SAME         ? floor(centre)
                 : padding == CONVOLO_PAD_SAME_LOWER ? ceil(centre)
                                                     : centre;
        p.offset[axis] = is_forward ? (centre - (double)before) / up : ((double)before - centre) / stride;
        p.step[axis] = is_forward ? stride / up : 1 / stride;
    }
    return p;
}

/* The output is opened first, so that a long computation does not end in a refusal. */
static bool open_output(run_job *job, const run_shapes *shapes, array result) {
    job->output.placement = find_placement(job, &result);
    if (job->input.channels || shapes->stack_rank || job->input.format == FORMAT_FITS)
        job->output.axes = result.shape[1] > 1 && job->layout == LAYOUT_PLAIN ? AXES_CHANNELS : AXES_PLANES;
    run_to_file_axes(job, shapes, &result);
    return run_open_output(job, &result);
}

static bool solve_whole(run_job *job, const run_shapes *shapes, const convolo_problem *problem, array result) {
    bool of_weights = job->geometry.operation == CONVOLO_WEIGHT_GRADIENT;
    bool done =
        run_check(array_allocate(&result)) && open_output(job, shapes, result) &&
        pack_input(&job->input, result.type, input_storage(job, result.type)) &&
        (of_weights ? find_weight_gradient(job, problem, &result) : apply_kernel(job, shapes, problem, &result));
    array_free(&job->input.values); /* makes room for a copy in the file's order */
    if (done) {
        run_to_file_axes(job, shapes, &result);
        run_finish_alpha(job, &result);
        done = run_check(sink_write(&job->sink, &result));
    }
    array_free(&result);
    return done;
}

static bool solve(run_job *job, const run_shapes *shapes, const convolo_problem *problem) {
    const run_roles *roles = &run_roles_of[job->geometry.operation];
    int64_t shape[ARRAY_MAX_DIMS];
    if (!fits_role(problem, roles->input, &job->input) ||
        (!job->kernel.factors.data && !fits_role(problem, roles->kernel, &job->kernel)) ||
        !cli_check(convolo_problem_shape(problem, roles->result, shape, NULL)))
        return false;
    array result = array_dense(convolo_problem_type(problem), shapes->rank + 2, shape);
    result.storage = job->geometry.out_storage;
    if (!pack_kernel(&job->kernel, result.type) ||
        (job->bias_text && !pack_channel_values(job, "bias", &job->bias, &result)) ||
        (job->scale_path && !pack_channel_values(job, "scale", &job->scales, &result)))
        return false;
    if (run_needs_tiles(job, &result))
        return open_output(job, shapes, result) && run_tiles(job, &result);
    return solve_whole(job, shapes, problem, result);
}

bool run_arrays(run_job *job) {
    convolo_type type;
    run_shapes shapes;
    if (!run_choose_type(job, &type) || !run_match_shapes(job, &shapes))
        return false;
    if (job->layout == LAYOUT_PLAIN && array_elements(&job->input.values) == 0)
        return cli_fail("%s is empty", job->input.name);
    if (!run_to_library_axes(job, &shapes))
        return false;
    array form = array_dense(type, job->input.values.rank, job->input.values.shape);
    form.storage = input_storage(job, type);
    convolo_problem *problem = NULL;
    bool done = run_state_problem(job, &job->geometry, &form, &problem) && solve(job, &shapes, problem);
    convolo_problem_destroy(problem);
    return done;
}
