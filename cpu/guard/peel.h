/* Peeling: the way of a block that fails the guard, which takes it apart into bands of magnitude. */
#ifndef CVL_CPU_GUARD_PEEL_H
#define CVL_CPU_GUARD_PEEL_H

#include "cpu/guard/guard.h"

/* A guard, with the memory that peeling such blocks takes. */
cvl_guard cvl_guard_of(const cvl_problem *problem, const cvl_guard_shape *shape);

/* One band of a block, as a problem of its own with a dense kernel, no border and no epilogue. Its x and y may share
   their memory, so all of x must be read before y is written. The rows of y may have room to spare. The packed weights
   are the real call's. */
typedef struct cvl_band_job {
    cvl_problem problem;
    cvl_call call;
    cvl_block block;
    const cvl_block *original;
} cvl_band_job;

/* An algorithm without its guard. Bands are loaded into slots, multiplied together, and delivered. With one slot,
   `deliver` may do it all. */
typedef struct cvl_band_engine {
    void (*load)(const void *state, int64_t slot, const cvl_band_job *band);
    void (*multiply)(const void *state, int64_t slots);
    void (*deliver)(const void *state, int64_t slot, const cvl_band_job *band);
    const void *state;
} cvl_band_engine;

/* Computes and finishes blocks that did not pass, at most one for each slot, in worker_bytes of `memory`. Each
   has shape.groups of the `tops`, which may be too high, or NaN where they are not known. */
void cvl_peel(const cvl_guard *guard, const cvl_problem *problem, const cvl_call *call, const cvl_band_engine *engine,
              const cvl_block *blocks, const double *tops, int64_t count, void *memory);

#endif
