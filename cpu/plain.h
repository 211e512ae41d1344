/* The direct sum for any problem, over plain weights: the last resort of the tuner, and for weights that no transform
   can hold. */
#ifndef CVL_CPU_PLAIN_H
#define CVL_CPU_PLAIN_H

#include "core/algorithm.h"
#include "kernels/io/tile.h"

/* Plain weights are dense (out, in, taps...) in the problem's order of axes, and already conjugated. */
size_t cvl_plain_weight_bytes(const cvl_problem *problem);
void cvl_pack_plain_weights(const cvl_problem *problem, const void *w, void *plain);
/* The `pack` of an algorithm that needs nothing else. */
convolo_status cvl_pack_plainly(const cvl_instance *instance, const cvl_call *call);

/* Computes and finishes a tile of call->y, whose buffer strides are ignored. Needs no workspace. */
void cvl_direct_tile(const cvl_problem *problem, const cvl_tile *outputs, const void *plain, const cvl_call *call);

extern const cvl_algorithm cvl_direct_plain;

#endif
