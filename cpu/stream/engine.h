/* Makes, copies and destroys a stream's engine. */
#ifndef CVL_CPU_STREAM_ENGINE_H
#define CVL_CPU_STREAM_ENGINE_H

#include "cpu/stream/state.h"

size_t cvl_stream_engine_bytes(const cvl_stream_shape *shape, const cvl_partitioning *partitioning);
/* `h` is as convolo_stream_create takes it. */
convolo_status cvl_stream_engine_create(cvl_stream_engine **engine, const cvl_stream_shape *shape,
                                        const cvl_partitioning *partitioning, const void *h);
convolo_status cvl_stream_engine_copy(cvl_stream_engine **copy, const cvl_stream_engine *engine);
void cvl_stream_engine_destroy(cvl_stream_engine *engine);

#endif
