/* The plan that Winograd and Fourier tiles share: a transform along each axis, a product for each point, an inverse. */
#ifndef CVL_CPU_DENSE_TILING_H
#define CVL_CPU_DENSE_TILING_H

#include "cpu/dense/slices.h"
#include "cpu/dense/tile_axis.h"
#include "cpu/dense/tile_transform.h"
#include "cpu/guard/guard.h"
#include "kernels/dense/narrow.h"
#include "kernels/io/tile.h"

typedef struct cvl_layer_tiling {
    cvl_tile_shape shape;
    cvl_tile_layout layout;
    cvl_tiled_axis axis[CVL_AXES];
    cvl_slicing slicing;
    int64_t folds;
    int64_t depth, input_vectors; /* the product's input channels, over all folds */
    int64_t output_vectors;
    bool narrow;        /* the products are cvl_narrow_kernels' */
    bool whole_images;  /* a batch is one small image */
    bool whole_bunches; /* batches never cut a bunch of the last axis */
    int64_t tiles, batch_tiles, batches;

    /* A batch is [tile][vector][slot]. Inputs lie `shift` slots into their block and results at its start, so that
       each point's results replace inputs that are already spent. The block's last slot is spare. */
    int64_t shift, block_slots, tile_vectors;
    int64_t staging_vectors, most_fetches;
    /* A worker has a batch, its staging, its fetch list, and what the guard needs. */
    size_t batch_bytes, fetches_offset, tops_offset, verdicts_offset, blocks_offset, guard_offset, worker_bytes;
    cvl_guard guard;

    /* Packed weights are the guard's, then [slice][plane][panel][row][lane]. */
    int64_t weight_rows;
    size_t planes_offset, plane_bytes, packed_bytes;
    size_t packing_bytes; /* of workspace, for each worker */
} cvl_layer_tiling;

/* An instance's state. The tables follow it in the same allocation. */
typedef struct cvl_tile_plan {
    cvl_layer_tiling tiling;
    cvl_tile_transform input, weights, output;
    const cvl_tile_point *points;
    const int64_t (*first_tap)[CVL_AXES]; /* of each fold */
    const cvl_gemm_run *runs;
    int64_t run_count, sum_terms;
} cvl_tile_plan;

/* Cuts the box at the end of y. False if nothing is left. */
static inline bool cvl_clip_to_output(const cvl_problem *p, cvl_tile *box) {
    for (int a = 0; a < CVL_AXES; a++) {
        int64_t left = p->axis[a].out - box->first[a];
        if (left <= 0)
            return false;
        if ((box->count[a] - 1) * box->step[a] >= left)
            box->count[a] = cvl_ceil_div(left, box->step[a]);
    }
    return true;
}

/* `threads` changes only how the tiles are shared among batches. */
cvl_layer_tiling cvl_layer_tiling_of(const cvl_problem *problem, bool fourier, const cvl_parameters *parameters,
                                     int threads);

convolo_status cvl_create_tile_plan(cvl_instance *instance, bool fourier);

/* From a tile's first input to its last, over all folds. */
static inline int64_t cvl_tile_span(const cvl_tile_plan *plan, const cvl_problem *problem, int axis) {
    const cvl_layer_tiling *t = &plan->tiling;
    return plan->first_tap[t->folds - 1][axis] * problem->axis[axis].dilation +
           (t->axis[axis].size - 1) * t->axis[axis].input_step;
}

static inline int64_t cvl_inputs_along(const cvl_tiled_axis *a) { return a->tiles * a->outputs + a->taps - 1; }

/* Between the staged rows of a whole image, in reals. The last vector of a tile's channels may reach past its pixel. */
static inline int64_t cvl_small_image_pitch(const cvl_layer_tiling *t) {
    return cvl_round_up(cvl_inputs_along(&t->axis[CVL_AXES - 1]) * t->slicing.inputs, t->slicing.lanes);
}

#endif
