/* The stand-in is planned at its first use, without a lock that a fork could find held. */
#include "api/stand_in.h"

#include "api/options.h"
#include "core/description.h"
#include "core/memory.h"
#include "core/status.h"

#include <string.h>

struct cvl_stand_in {
    convolo_problem stated;
    convolo_options options;
    cvl_program *_Atomic program;
};

convolo_status cvl_stand_in_create(cvl_stand_in **stand_in, const cvl_program *program, const convolo_problem *stated,
                                   const convolo_options *given) {
    *stand_in = NULL;
    if (program->pools[CONVOLO_MEMORY_GPU].bytes == 0 || program->constraints.device == CONVOLO_DEVICE_GPU)
        return CONVOLO_OK;
    convolo_options options;
    CVL_TRY(cvl_read_options(given, &options));
    if (options.algorithm && strstr(options.algorithm, "gpu"))
        return CONVOLO_OK;
    *stand_in = cvl_allocate(sizeof **stand_in);
    if (!*stand_in)
        return CONVOLO_OUT_OF_MEMORY;
    **stand_in = (cvl_stand_in){*stated,
                                {.struct_size = sizeof options,
                                 .threads = program->team.by_default ? 0 : options.threads,
                                 .device = CONVOLO_DEVICE_CPU,
                                 .direct_only = options.direct_only,
                                 .workspace_limit = options.workspace_limit,
                                 .executor = options.executor,
                                 .executor_data = options.executor_data}};
    return CONVOLO_OK;
}

static void discard(cvl_program *program) {
    if (program)
        cvl_program_destroy(program);
    cvl_free(program);
}

void cvl_stand_in_destroy(cvl_stand_in *stand_in) {
    if (stand_in)
        discard(stand_in->program);
    cvl_free(stand_in);
}

static convolo_status make_ready(cvl_stand_in *stand_in) {
    cvl_program *made = cvl_allocate(sizeof *made), *none = NULL;
    if (!made)
        return CONVOLO_OUT_OF_MEMORY;
    convolo_status status = cvl_program_create(made, &stand_in->stated, &stand_in->options, false, NULL);
    if (status != CONVOLO_OK || !atomic_compare_exchange_strong(&stand_in->program, &none, made))
        discard(made);
    return status;
}

convolo_status cvl_stand_in_run(cvl_stand_in *stand_in, const void *const arrays[CVL_CALLER_OPERANDS],
                                const convolo_context *context) {
    convolo_context own;
    CVL_TRY(cvl_read_sized("context", context, &own, sizeof own));
    own.workspace = NULL; /* the caller's has the size for the GPU's program */
    if (!stand_in->program)
        CVL_TRY(make_ready(stand_in));
    return cvl_program_execute(stand_in->program, CVL_PACK | CVL_RUN, arrays, NULL, &own);
}
