/* How a layer's channels are shared among tasks and laid along vectors.

   A slice is a range of output channels with the input channels that feed it. Its outputs fill vectors, and a few
   vectors make a panel, the width of one register tile. Channels are counted in reals: a complex layer is a real one
   with twice the channels, whose weights are 2 x 2 blocks. */
#ifndef CVL_CPU_DENSE_SLICES_H
#define CVL_CPU_DENSE_SLICES_H

#include "kernels/dense/gemm.h"
#include "kernels/dense/weights.h"

typedef struct cvl_slicing {
    int64_t lanes, real_bytes;
    int64_t reals;           /* in an element */
    int64_t count, parts;    /* slices in all, and in each group */
    int64_t inputs, outputs; /* of a slice; a group's last may have fewer outputs */
    int64_t panels, panel_vectors;
    /* The size of the groups where several share each vector, else 0. A slice then holds many groups, and each panel
       is one vector that reads the matching vector of inputs. */
    int64_t bundled;
    int64_t depth; /* rows of weights that a panel has for each tap */
} cvl_slicing;

typedef struct cvl_slice {
    int64_t first_input, first_output, outputs;
    int64_t vectors, panels;
} cvl_slice;

bool cvl_can_bundle_groups(const cvl_problem *problem);
/* Cuts each group's outputs into about `parts` slices, unless groups are bundled. */
cvl_slicing cvl_slice_channels(const cvl_problem *problem, int64_t parts, bool bundle);
/* Makes the panels this wide instead. */
static inline void cvl_narrow_panels(cvl_slicing *s, int64_t vectors) {
    s->panel_vectors = vectors;
    s->panels = cvl_ceil_div(s->outputs, vectors * s->lanes);
}
cvl_slice cvl_slice_at(const cvl_problem *problem, const cvl_slicing *slicing, int64_t index);

static inline int64_t cvl_panel_width(const cvl_slicing *s) { return s->panel_vectors * s->lanes; }
static inline int64_t cvl_vectors_in_panel(const cvl_slicing *s, const cvl_slice *slice, int64_t panel) {
    return cvl_min(s->panel_vectors, slice->vectors - panel * s->panel_vectors);
}
static inline const cvl_gemm_family *cvl_gemm_family_for(const cvl_gemm_kernels *kernels, const cvl_slicing *s,
                                                         int64_t vectors) {
    return s->bundled ? &kernels->of_group[s->bundled] : &kernels->of_vectors[vectors];
}

/* Row `row` of a vector's weights is lanes(row % period) at (row / period) * w_in_stride elements. */
static inline int64_t cvl_weight_period(const cvl_slicing *s) { return s->bundled ? s->bundled : s->reals; }

/* The lanes of each vector in a panel of the index-th slice, and within it of each phase. Returns the vectors. */
#define CVL_MAX_PANEL_LANES 8
int64_t cvl_panel_weight_lanes(const cvl_problem *problem, const cvl_slicing *slicing, int64_t index, int64_t panel,
                               cvl_weight_lanes lanes[CVL_MAX_PANEL_LANES]);

#endif
