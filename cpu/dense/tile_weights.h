/* The `pack` of Winograd and Fourier tiles. */
#ifndef CVL_CPU_DENSE_TILE_WEIGHTS_H
#define CVL_CPU_DENSE_TILE_WEIGHTS_H

#include "core/algorithm.h"

convolo_status cvl_pack_tile_weights(const cvl_instance *instance, const cvl_call *call);

#endif
