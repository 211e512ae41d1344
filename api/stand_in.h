/* Runs a program on the CPU when the GPU that the tuner chose for it is out of reach: in a forked child, or while
   another CUDA context is current. A caller that never asked for the GPU should not have to know of it. */
#ifndef CVL_API_STAND_IN_H
#define CVL_API_STAND_IN_H

#include "api/program.h"

typedef struct cvl_stand_in cvl_stand_in;

/* For a program that was made of `stated` and `given`. It is NULL unless that took the GPU for host arrays, unasked. */
convolo_status cvl_stand_in_create(cvl_stand_in **stand_in, const cvl_program *program, const convolo_problem *stated,
                                   const convolo_options *given);
void cvl_stand_in_destroy(cvl_stand_in *stand_in);

static inline bool cvl_needs_stand_in(const cvl_stand_in *stand_in, const cvl_program *program) {
    return stand_in && cvl_gpu_resume(&program->pools[CONVOLO_MEMORY_GPU].context) != CONVOLO_OK;
}

/* As a plan, so the arrays include the weights. */
convolo_status cvl_stand_in_run(cvl_stand_in *stand_in, const void *const arrays[CVL_CALLER_OPERANDS],
                                const convolo_context *context);

#endif
