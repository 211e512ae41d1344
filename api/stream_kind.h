/* Streams as a kind of problem for the tuner, which chooses their partitions. */
#ifndef CVL_API_STREAM_KIND_H
#define CVL_API_STREAM_KIND_H

#include "cpu/stream/partition.h"
#include "tune/kind.h"

/* A request's problem. */
typedef struct cvl_stream_problem {
    cvl_stream_shape shape;
    const void *h;
} cvl_stream_problem;

extern const cvl_kind cvl_streams;

/* The options come from cvl_read_options. */
convolo_status cvl_stream_choose(const cvl_stream_shape *shape, const void *h, const convolo_options *given,
                                 cvl_partitioning *chosen);
/* Rough nanoseconds for one usual block, with the best partitions; infinite if none fits. */
double cvl_stream_rough_ns(const cvl_stream_shape *shape, const convolo_options *options);

#endif
