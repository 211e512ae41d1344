/* The `run` of Winograd and Fourier tiles. */
#ifndef CVL_CPU_DENSE_TILE_RUN_H
#define CVL_CPU_DENSE_TILE_RUN_H

#include "core/algorithm.h"

convolo_status cvl_run_tiles(const cvl_instance *instance, const cvl_call *call);

#endif
