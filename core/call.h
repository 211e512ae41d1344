/* What one call gives an algorithm. */
#ifndef CVL_CORE_CALL_H
#define CVL_CORE_CALL_H

#include "core/parallel.h"

/* The arrays are in the memory that the constraints name, and may have any alignment that their elements allow.
   `packed` and `workspace` are in the back end's memory, aligned to CVL_ALIGNMENT, and hold rubbish at first. */
typedef struct cvl_call {
    const void *x;
    const void *w;    /* valid while packing only: `run` finds all that it needs in `packed` */
    const void *bias; /* dense, or NULL */
    void *y;
    const void *scale, *residual; /* where the epilogue has them, and not while packing */
    const void *dy;               /* a weight gradient reads x and dy, and writes dw and, unless it is NULL, dbias */
    void *dw, *dbias;
    void *packed;    /* `run` only reads it */
    void *workspace; /* `pack` may use it too */
    void *gpu_stream;
    cvl_team team; /* has the choice's thread count */
} cvl_call;

#endif
