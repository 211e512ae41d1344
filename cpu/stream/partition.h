/* What a stream computes, and the ways to cut its filter into a direct head and levels of equal partitions. */
#ifndef CVL_CPU_STREAM_PARTITION_H
#define CVL_CPU_STREAM_PARTITION_H

#include "core/algorithm.h"

#define CVL_MAX_LEVELS 4
#define CVL_MAX_PARTITIONINGS 8

/* Every stream is run as a matrix of real filters at the output's rate. The parts of a complex sample are channels of
   their own, and so is each phase of a decimated input: phase q holds x[t * decimation - q]. An upsampled
   input is not split, and its filters have no partitions: each output walks to its own row of taps. */
typedef struct cvl_stream_shape {
    convolo_stream_config config; /* with its defaults filled in */
    int64_t parts, tap_parts;     /* reals in a sample, and in a tap */
    int64_t up;
    int64_t step, phases; /* input frames for each unit of the filters' time, and those of them that meet a tap */
    int64_t rows;         /* of taps in each filter */
    int64_t inputs, outputs, filters;
    int64_t routes; /* into each output */
    int64_t taps;   /* of each row */
} cvl_stream_shape;

cvl_stream_shape cvl_stream_shape_of(const convolo_stream_config *config);

/* The partitions' sizes are rising powers of two, and the head is as long as the first. Each later level starts at
   twice its own size, which leaves it a whole period for its work. The last level is moved to end with the filter. */
typedef struct cvl_partitioning {
    int levels;
    int64_t head;
    int64_t size[CVL_MAX_LEVELS], start[CVL_MAX_LEVELS], count[CVL_MAX_LEVELS];
    double nanoseconds; /* rough, for one usual block */
} cvl_partitioning;

/* The sizes end at the first 0; without any, the head is the whole filter. False if they do not suit the stream. */
bool cvl_partitioning_of(const cvl_stream_shape *shape, const cvl_parameters *sizes, cvl_partitioning *partitioning);

/* For one usual block. */
cvl_work cvl_partitioning_work(const cvl_stream_shape *shape, const cvl_partitioning *partitioning);

/* The best by prediction among those that `fits` accepts, best first. Returns how many. */
typedef bool (*cvl_partitioning_filter)(const void *data, const cvl_partitioning *partitioning);
int cvl_best_partitionings(const cvl_stream_shape *shape, cvl_partitioning_filter fits, const void *data,
                           cvl_partitioning best[CVL_MAX_PARTITIONINGS]);

/* Rough nanoseconds for one transform of a partition, and for one partition's product over that many frequencies. */
double cvl_partition_transform_cost(convolo_type type, int64_t size);
double cvl_partition_product_cost(convolo_type type, int64_t frequencies);

#endif
