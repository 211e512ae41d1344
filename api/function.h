/* What a function holds. */
#ifndef CVL_API_FUNCTION_H
#define CVL_API_FUNCTION_H

#include "api/stand_in.h"
#include "core/description.h"
#include "core/view.h"

struct convolo_function {
    cvl_program program; /* its steps hold their packed weights */
    cvl_stand_in *stand_in;
    convolo_problem stated;
    cvl_packings *packings; /* for every shape, in common with the functions that have these weights */
    cvl_packing *plain;     /* the caller's weights without their gaps, unless they were dropped; likewise in common */
    void *bias, *scale;     /* its own, in the arrays' memory; a scale only if the problem has one */
    bool has_bias;
    atomic_size_t references;
    void (*_Atomic deallocator)(void *data);
    void *deallocator_data;
};

static inline const cvl_backend *cvl_array_backend(const convolo_function *f) {
    return cvl_backend_of(f->program.constraints.memory);
}

/* In bytes, without gaps. */
static inline size_t cvl_array_size(const convolo_function *f, cvl_operand operand) {
    return cvl_view_elements(&f->program.arrays[operand].view) * cvl_element_bytes(f->program.type);
}

/* As convolo_function_create. The hint may be NULL. */
convolo_status cvl_function_create(convolo_function **function, const convolo_problem *problem, const void *w,
                                   const void *bias, const convolo_options *options, const cvl_hint *hint);

cvl_hint cvl_function_hint(const convolo_function *function);

/* Whether some of its sums borrow no packing. */
bool cvl_needs_weights(const cvl_program *program);
/* Packs what a reshaped function does not borrow: from its plain weights, or else from `w`. */
convolo_status cvl_function_pack_rest(convolo_function *function, const void *w);
/* Adds the plain weights to the arrays, and runs the program's stand-in. */
convolo_status cvl_function_run_stand_in(const convolo_function *function, const void *arrays[CVL_CALLER_OPERANDS],
                                         const convolo_context *context);

typedef enum cvl_kept_array { CVL_KEPT_WEIGHTS, CVL_KEPT_BIAS, CVL_KEPT_SCALE, CVL_KEPT_ARRAYS } cvl_kept_array;
/* Copies an array that the function has to host memory: the caller's original values, dense in C order. */
convolo_status cvl_function_read(const convolo_function *function, cvl_kept_array array, void *to);

#endif
