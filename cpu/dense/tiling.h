/* The plan that Winograd and Fourier tiles share: a transform along each axis, a product for each point, an inverse.

   Polyphase splitting makes every axis dense. With g the common factor of stride and dilation, outputs dilation / g
   apart and taps stride / g apart meet inputs at one constant step. A tile takes such outputs. The taps fall into
   folds of at most the tile's own tap count (single taps, on an axis that is not transformed), and each fold is a
   further set of input channels to the product. */
#ifndef CVL_CPU_DENSE_TILING_H
#define CVL_CPU_DENSE_TILING_H

#include "cpu/dense/slices.h"
#include "cpu/dense/tile_transform.h"
#include "cpu/guard/guard.h"
#include "kernels/dense/narrow.h"
#include "kernels/io/tile.h"

/* A candidate's parameters: the shape's sizes and taps, the most tiles in a batch, and the slices of each group. */
enum { CVL_TILE_SIZE = 0, CVL_TILE_TAPS = CVL_AXES, CVL_TILE_BATCH = 2 * CVL_AXES, CVL_TILE_PARTS };
#define CVL_TILE_PARAMETER_NAMES \
    { "depth", "height", "width", "depth_taps", "height_taps", "width_taps", "tiles", "slices" }

typedef struct cvl_tiled_axis {
    int64_t size, taps, outputs; /* of a tile */
    int64_t output_step, tap_step, input_step;
    int64_t folds;
    int64_t tiles; /* `output_step` neighbours interleave, as one bunch */
} cvl_tiled_axis;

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

cvl_tiled_axis cvl_tile_axis(const cvl_axis *axis, int64_t size, int64_t taps);
/* A tile's first output. */
static inline int64_t cvl_tile_origin(const cvl_tiled_axis *a, int64_t tile) {
    return a->output_step == 1 ? tile * a->outputs
                               : tile / a->output_step * a->output_step * a->outputs + tile % a->output_step;
}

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
convolo_status cvl_pack_tile_weights(const cvl_instance *instance, const cvl_call *call);
convolo_status cvl_run_tiles(const cvl_instance *instance, const cvl_call *call);

/* One task: consecutive tiles, through one slice. */
typedef struct cvl_tile_batch {
    const cvl_problem *problem;
    const cvl_call *call;
    const cvl_tile_plan *plan;
    cvl_slice slice;
    int64_t first_tile, tiles;
    char *blocks, *staging;
    uintptr_t *fetches;
    const char *planes; /* the slice's */
    double *floor_tops; /* [tile][group], with the factor of the floors; NULL where no sums are lifted */
} cvl_tile_batch;

/* From a tile's first input to its last, over all folds. */
static inline int64_t cvl_tile_span(const cvl_tile_plan *plan, const cvl_problem *problem, int axis) {
    const cvl_layer_tiling *t = &plan->tiling;
    return plan->first_tap[t->folds - 1][axis] * problem->axis[axis].dilation +
           (t->axis[axis].size - 1) * t->axis[axis].input_step;
}

cvl_prefetch_list cvl_list_fetches(const cvl_tile_batch *batch);
void cvl_transform_batch(const cvl_tile_batch *batch);
void cvl_multiply_batch(const cvl_tile_batch *batch);
void cvl_finish_batch(const cvl_tile_batch *batch);

/* All steps of a batch under the guard, in its worker's memory. */
void cvl_run_guarded_batch(const cvl_tile_batch *given);
/* Lifts one vector of channels of a tile's results. Strides are in reals. */
void cvl_lift_results(const cvl_tile_batch *batch, int64_t tile, int64_t vector, void *sums,
                      const int64_t count[CVL_AXES], const int64_t stride[CVL_AXES]);

/* All three steps, where batches are whole images; and the staging that they need. */
void cvl_run_small_image(const cvl_tile_batch *batch);
int64_t cvl_small_image_vectors(const cvl_layer_tiling *tiling);

#endif
