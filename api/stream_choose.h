/* Chooses a stream's partitions: from the tuning, by measuring, or by their predicted cost, as the effort says. */
#ifndef CVL_API_STREAM_CHOOSE_H
#define CVL_API_STREAM_CHOOSE_H

#include "cpu/stream/partition.h"

/* `options` come from cvl_read_options. */
convolo_status cvl_stream_choose(const cvl_stream_shape *shape, const void *h, const convolo_options *options,
                                 cvl_partitioning *chosen);

#endif
