/* Overlap-save over the lane FFT, with the lanes along the last axis or across the channels of a depthwise layer.

   A real block is twice as long as its transform on the outermost axis: its halves are the two planes. */
#ifndef CVL_CPU_SPECTRAL_LANES_H
#define CVL_CPU_SPECTRAL_LANES_H

#include "cpu/spectral/block_grid.h"
#include "cpu/spectral/lane_plan.h"
#include "kernels/spectral/outer_pass.h"

typedef struct cvl_lanes_layout {
    cvl_block_grid grid;
    cvl_lane_shape shape;
    int64_t channels;     /* groups in one transform: 1, or the lanes */
    int64_t bundles;      /* of that many groups */
    int64_t side_by_side; /* bundles that take turns at each block */
    bool mixes;           /* several inputs or outputs in a group, whose spectra wait in the workspace */
    size_t plane_bytes;   /* with the gap */
    size_t spectrum_bytes;
    size_t guard_at, worker_bytes;
    cvl_guard guard;
} cvl_lanes_layout;

typedef struct cvl_lanes_state {
    cvl_lanes_layout layout;
    cvl_lane_fft *fft;
    cvl_box_lines x_lines, y_lines;
    const cvl_lane_kernels *lanes;
    const cvl_block_kernels *blocks;
    const cvl_planes_kernels *planes;
    const cvl_outer_kernels *outer;
    bool fuses_outer_passes; /* for blocks of whole vectors */
} cvl_lanes_state;

convolo_status cvl_lanes_pack(const cvl_instance *instance, const cvl_call *call);
convolo_status cvl_lanes_run(const cvl_instance *instance, const cvl_call *call);

#endif
