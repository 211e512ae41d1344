/* The transform of one tile of up to three axes, as passes of line transforms.

   A transformed tile is a block of slots, each a vector of channels. Winograd's slots are all real points. A Fourier
   tile has just as many slots as samples: the last transformed axis holds half spectra, whose two real entries are
   transformed as real lines again along the next axis, and whose other entries pair up as complex lines. */
#ifndef CVL_CPU_DENSE_TILE_TRANSFORM_H
#define CVL_CPU_DENSE_TILE_TRANSFORM_H

#include "kernels/dense/lines.h"
#include "kernels/dense/weights.h"

#define CVL_MAX_TILE_PASSES 6

/* On each axis, `size` inputs and `taps` taps give size - taps + 1 outputs. An axis of size 1 is not transformed; at
   least one is. */
typedef struct cvl_tile_shape {
    bool fourier;
    int size[CVL_AXES], taps[CVL_AXES];
} cvl_tile_shape;

typedef struct cvl_tile_layout {
    int64_t stride[CVL_AXES], slots; /* in slots; padded so that a line's slots spread over the cache's sets */
    int64_t points, real_points;
    int64_t planes; /* real products: one for a real point, three for a complex one */
    int64_t reach;  /* the farthest that an imaginary part lies past its real part */
} cvl_tile_layout;

cvl_tile_layout cvl_tile_layout_of(const cvl_tile_shape *shape);
/* Writes layout.points of them, in rising order of their real parts. */
void cvl_list_tile_points(const cvl_tile_shape *shape, cvl_tile_point *points);

typedef enum cvl_tile_role { CVL_TILE_INPUT, CVL_TILE_WEIGHTS, CVL_TILE_OUTPUT } cvl_tile_role;

typedef struct cvl_tile_pass {
    cvl_line_transform transform;
    cvl_lines lines;
    int axis;
    int64_t offset; /* in bytes */
} cvl_tile_pass;

typedef struct cvl_tile_transform {
    int count;
    cvl_tile_pass pass[CVL_MAX_TILE_PASSES];
} cvl_tile_transform;

/* For slots that lie `slot_reals` reals apart. The Fourier inverse multiplies by the tile's volume. */
cvl_tile_transform cvl_plan_tile_transform(const cvl_tile_shape *shape, cvl_tile_role role, convolo_type type,
                                           int64_t slot_reals);

/* Makes an input transform read its samples, or an output transform write them, with these strides in reals. */
void cvl_set_sample_strides(cvl_tile_transform *transform, cvl_tile_role role, const int64_t stride[CVL_AXES]);

static inline void cvl_run_passes_in_place(const cvl_tile_pass *pass, const cvl_tile_pass *end, char *block) {
    for (; pass < end; pass++)
        pass->transform(&pass->lines, block + pass->offset, block + pass->offset);
}

/* Weights are transformed in place: the taps fill the block's corner, and a Fourier block is zero elsewhere. */
static inline void cvl_transform_tile(const cvl_tile_transform *t, const void *samples, void *block) {
    t->pass[0].transform(&t->pass[0].lines, samples, block);
    cvl_run_passes_in_place(t->pass + 1, t->pass + t->count, block);
}

/* Spoils the block. */
static inline void cvl_invert_tile(const cvl_tile_transform *t, void *block, void *samples) {
    const cvl_tile_pass *last = t->pass + t->count - 1;
    cvl_run_passes_in_place(t->pass, last, block);
    last->transform(&last->lines, block, samples);
}

#endif
