/* Packs and runs direct_channels and direct_groups, by the plan that direct_channels.c makes. */
#ifndef CVL_CPU_DENSE_DIRECT_CHANNELS_RUN_H
#define CVL_CPU_DENSE_DIRECT_CHANNELS_RUN_H

#include "cpu/dense/box.h"
#include "cpu/dense/slices.h"

typedef struct cvl_channels_geometry {
    cvl_slicing slicing;
    cvl_boxing boxing;
    int64_t items, item_stride; /* in a box; in its buffer */
    int64_t item_blocks;
    bool in_place; /* x needs no gather */
    bool bypass_cache, streams_weights;
    int64_t weight_rows;
    size_t sums_offset, worker_bytes, panel_bytes;
} cvl_channels_geometry;

typedef struct cvl_channels_plan {
    cvl_channels_geometry geometry;
    int64_t run_count;
    cvl_gemm_run runs[];
} cvl_channels_plan;

convolo_status cvl_pack_channels(const cvl_instance *instance, const cvl_call *call);
convolo_status cvl_run_channels(const cvl_instance *instance, const cvl_call *call);

#endif
