/* Plans: the weights come with each call. */
#include "api/stand_in.h"
#include "core/memory.h"
#include "core/status.h"

struct convolo_plan {
    cvl_program program;
    cvl_stand_in *stand_in;
    size_t table_bytes;
};

convolo_status convolo_plan_create(convolo_plan **plan, const convolo_problem *problem,
                                   const convolo_options *options) {
    CVL_REQUIRE(plan);
    *plan = NULL;
    CVL_REQUIRE(problem);
    convolo_plan *created = cvl_allocate(sizeof *created);
    if (!created)
        return CONVOLO_OUT_OF_MEMORY;
    created->stand_in = NULL;
    int64_t before = cvl_tally_bytes(0);
    convolo_status status = cvl_program_create(&created->program, problem, options, false, NULL);
    if (status == CONVOLO_OK)
        status = cvl_stand_in_create(&created->stand_in, &created->program, problem, options);
    created->table_bytes = (size_t)cvl_max(cvl_tally_bytes(0) - before, 0);
    if (status == CONVOLO_OK)
        *plan = created;
    else
        convolo_plan_destroy(created);
    return status;
}

void convolo_plan_destroy(convolo_plan *plan) {
    if (!plan)
        return;
    cvl_stand_in_destroy(plan->stand_in);
    cvl_program_destroy(&plan->program);
    cvl_free(plan);
}

const char *convolo_plan_algorithm(const convolo_plan *plan) {
    return plan ? cvl_program_choice(&plan->program)->algorithm->name : NULL;
}

int convolo_plan_threads(const convolo_plan *plan) { return plan ? cvl_program_choice(&plan->program)->threads : 0; }

size_t convolo_plan_workspace_bytes(const convolo_plan *plan) {
    return plan ? cvl_program_workspace_bytes(&plan->program) : 0;
}

size_t convolo_plan_held_bytes(const convolo_plan *plan) {
    return plan ? plan->table_bytes + convolo_plan_workspace_bytes(plan) : 0;
}

static convolo_status run(const convolo_plan *plan, convolo_operation operation,
                          const void *const arrays[CVL_CALLER_OPERANDS], const convolo_context *context) {
    static const char *const suffixes[] = {"", "", "_input_gradient", "_weight_gradient"};
    CVL_REQUIRE(plan);
    convolo_operation planned = plan->program.operation;
    if (operation != (planned == CONVOLO_TRANSPOSED ? CONVOLO_FORWARD : planned))
        return cvl_invalid("plan is for another operation: call convolo_plan_run%s", suffixes[planned]);
    if (cvl_needs_stand_in(plan->stand_in, &plan->program))
        return cvl_stand_in_run(plan->stand_in, arrays, context);
    return cvl_program_execute(&plan->program, CVL_PACK | CVL_RUN, arrays, NULL, context);
}

convolo_status convolo_plan_run(const convolo_plan *plan, const void *x, const void *w, const void *bias, void *y,
                                const convolo_context *context) {
    return run(plan, CONVOLO_FORWARD, (const void *[CVL_CALLER_OPERANDS]){x, w, y, bias}, context);
}

convolo_status convolo_plan_run_input_gradient(const convolo_plan *plan, const void *dy, const void *w, void *dx,
                                               const convolo_context *context) {
    return run(plan, CONVOLO_INPUT_GRADIENT, (const void *[CVL_CALLER_OPERANDS]){dy, w, dx, NULL}, context);
}

convolo_status convolo_plan_run_weight_gradient(const convolo_plan *plan, const void *x, const void *dy, void *dw,
                                                void *dbias, const convolo_context *context) {
    return run(plan, CONVOLO_WEIGHT_GRADIENT, (const void *[CVL_CALLER_OPERANDS]){x, dy, dw, dbias}, context);
}
