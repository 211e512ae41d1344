/* Chooses a stream's partitions: from the tuning, by measuring, or by their predicted cost, as the effort says. */
#ifndef CVL_API_STREAM_CHOOSE_H
#define CVL_API_STREAM_CHOOSE_H

#include "cpu/stream/partition.h"
#include "tune/store.h"

/* `options` come from cvl_read_options. */
convolo_status cvl_stream_choose(const cvl_stream_shape *shape, const void *h, const convolo_options *options,
                                 cvl_partitioning *chosen);
/* The nanoseconds for each output frame of the partitions that are predicted to be best; infinite if none fits. */
double cvl_stream_predict(const cvl_stream_shape *shape, const convolo_options *options);

/* Whether stored partitions mean in this build what they meant when they were measured. */
bool cvl_stream_winner_is_current(const cvl_winner *winner);

#endif
