/* Runs a stream. */
#ifndef CVL_CPU_STREAM_PROCESS_H
#define CVL_CPU_STREAM_PROCESS_H

#include "cpu/stream/state.h"

int64_t cvl_stream_engine_outputs(const cvl_stream_engine *engine, int64_t frames);
int64_t cvl_stream_engine_tail_outputs(const cvl_stream_engine *engine);
/* A NULL `x` is silence, and a NULL `y` drops the outputs. Flushes subnormals to zero while it runs. */
void cvl_stream_engine_process(cvl_stream_engine *engine, const void *x, int64_t frames, void *y);
void cvl_stream_engine_flush(cvl_stream_engine *engine, void *y);

/* As the public function of this name. */
void cvl_stream_engine_resume(cvl_stream_engine *engine, const void *x, int64_t frames, int64_t position);

#endif
