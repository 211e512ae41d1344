/* The work of one level of partitions. */
#ifndef CVL_CPU_STREAM_LEVEL_H
#define CVL_CPU_STREAM_LEVEL_H

#include "cpu/stream/state.h"

/* Transforms the two planes at the start of the scratch, and files the slices as that partition of `spectra`. */
void cvl_level_transform(const cvl_stream_engine *engine, const cvl_level *level, void *spectra, int64_t channel,
                         int64_t partition);
/* Does the work that is due at this tick. */
void cvl_level_tick(cvl_stream_engine *engine, cvl_level *level);

#endif
