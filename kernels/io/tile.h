/* Moves tiles between the caller's arrays and private buffers: the one gather and the one epilogue. */
#ifndef CVL_KERNELS_IO_TILE_H
#define CVL_KERNELS_IO_TILE_H

#include "core/call.h"
#include "kernels/dispatch.h"
#include "kernels/io/tile_types.h"

/* Any strides work. Vector loops serve when each side has a unit stride along either the last axis or the channels;
   where the two differ, they transpose. Complex elements stay interleaved. */
typedef struct cvl_tile_kernels {
    /* buffer = x's extension, in any storage type; or, if x is NULL, the fill */
    void (*gather)(const cvl_problem *problem, const cvl_tile *tile, const void *x, void *buffer);
    /* y = clamp(alpha * sums + bias + beta * y); `bias` is the whole array, or NULL */
    void (*finish)(const cvl_problem *problem, const cvl_tile *tile, const void *sums, const void *bias, void *y);
    /* The whole epilogue, for problems with CVL_NEEDS_FINISH too. It spoils the sums. */
    void (*finish_stored)(const cvl_problem *problem, const cvl_tile *tile, void *sums, const cvl_destination *to);
} cvl_tile_kernels;

CVL_DECLARE_KERNELS(cvl_tile_kernels)

/* A call's arrays, from this many elements into y on. */
static inline cvl_destination cvl_destination_at(const cvl_problem *p, const cvl_call *call, int64_t offset) {
    int64_t residual_bytes = cvl_stored_bytes(p->type, p->epilogue.residual_storage);
    return (cvl_destination){
        (char *)call->y + offset * cvl_stored_bytes(p->type, p->y_storage), call->bias, call->scale,
        p->epilogue.extras & CVL_ADDS_RESIDUAL ? (const char *)call->residual + offset * residual_bytes : NULL};
}

/* For any problem. It may spoil the sums. */
static inline void cvl_finish_tile(const cvl_problem *p, const cvl_tile *tile, void *sums, const cvl_destination *to) {
    const cvl_tile_kernels *kernels = cvl_tile_kernels_for(p->type);
    /* The basic finish interleaves a few channels quickly only when it has nothing to add. */
    bool interleaves = tile->channels > 1 && p->y_channel_stride == 1 && (to->bias || cvl_epilogue_parts(&p->epilogue));
    if (p->y_storage || p->epilogue.extras || interleaves)
        kernels->finish_stored(p, tile, sums, to);
    else
        kernels->finish(p, tile, sums, to->bias, to->y);
}

#endif
