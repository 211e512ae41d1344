/* A problem's steps with an instance for each: what plans and functions both run. */
#ifndef CVL_API_PROGRAM_H
#define CVL_API_PROGRAM_H

#include "api/backends.h"
#include "api/choose.h"
#include "api/packing.h"
#include "api/workspace.h"
#include "core/lowering.h"

/* The operands up to CVL_RESIDUAL are the caller's. */
#define CVL_CALLER_OPERANDS (CVL_RESIDUAL + 1)

typedef struct cvl_caller_array {
    const char *name;
    cvl_view view;
    int64_t number_bytes, element_bytes;
    int64_t first_byte, end_byte; /* from its pointer; equal if it is empty */
} cvl_caller_array;

typedef struct cvl_ready_step {
    cvl_instance *instance;
    cvl_packing *packing; /* a function's, which the program releases */
    bool borrows;         /* that packing was filled for another shape */
    size_t packed_offset; /* otherwise, in the packed weights that come with a call */
} cvl_ready_step;

/* Everything by memory is indexed by convolo_memory. A workspace holds the scratch, if it is in the arrays' memory;
   then a step's own workspace; then, in a plan, that step's packed weights. */
typedef struct cvl_program {
    convolo_type type;
    convolo_operation operation; /* as the caller stated it */
    unsigned flags;              /* likewise */
    cvl_constraints constraints;
    cvl_team team;
    cvl_caller_array arrays[CVL_CALLER_OPERANDS];
    cvl_lowering lowering;
    cvl_ready_step *ready;
    size_t scratch_bytes;
    size_t packed_bytes[CVL_MEMORIES]; /* a function's */
    cvl_workspace_pool *pools;         /* by memory */
    void *one;
} cvl_program;

/* Destroy the program after a failure too. The hint, which may be NULL, is for the principal step. */
convolo_status cvl_program_create(cvl_program *program, const convolo_problem *stated, const convolo_options *given,
                                  bool weights_reused, const cvl_hint *hint);
/* Likewise, for a function that shares another's weights. */
convolo_status cvl_program_create_sharing(cvl_program *program, const convolo_problem *stated,
                                          const convolo_options *given, const cvl_sharing *sharing);
void cvl_program_destroy(cvl_program *program);

static inline const cvl_choice *cvl_program_choice(const cvl_program *program) {
    return &program->ready[program->lowering.principal].instance->choice;
}

/* What a caller's workspace must hold. */
size_t cvl_program_workspace_bytes(const cvl_program *program);

/* A plan does both actions at once, and passes no packed weights. CVL_PACK_ONES packs only the steps that move. */
typedef enum cvl_action { CVL_PACK = 1, CVL_RUN = 2, CVL_PACK_ONES = 4 } cvl_action;

/* Checks the arrays that the actions use, and executes them. The context's scale and residual replace the arrays'. */
convolo_status cvl_program_execute(const cvl_program *program, unsigned actions,
                                   const void *const arrays[CVL_CALLER_OPERANDS], void *const packed[CVL_MEMORIES],
                                   const convolo_context *context);

#endif
