/* The flags that describe a convolution, apart from its arrays: chiefly its geometry. */
#ifndef CVL_CLI_GEOMETRY_H
#define CVL_CLI_GEOMETRY_H

#include "cli/flags.h"

/* One value, or one for each axis. */
typedef struct cli_axes {
    int count;
    int64_t value[CONVOLO_MAX_FORWARD_RANK];
} cli_axes;

typedef struct cli_padding {
    int count;
    convolo_padding kind[CONVOLO_MAX_FORWARD_RANK];
    int64_t before[CONVOLO_MAX_FORWARD_RANK], after[CONVOLO_MAX_FORWARD_RANK];
} cli_padding;

typedef struct cli_geometry {
    convolo_operation operation;
    cli_padding padding;
    cli_axes mode, stride, dilation, upsampling, output_padding;
    int groups;
    double fill;
    int skips_nan; /* the index of --nan's value */
    convolo_activation activation;
    double slope;
    convolo_storage out_storage;
    bool flip, conjugate, exact, separable;
    cli_flag flags[17];
} cli_geometry;

/* The names of the enums' values, in order; NULL ends each. */
extern const char *const cli_type_names[], *const cli_operation_names[];
extern const char *const cli_storage_names[];

/* Target: cli_axes. Whole numbers with commas or x between them, as in 224x224. */
cli_parser cli_per_axis;

/* Sets the defaults too. */
const cli_flag *cli_geometry_flags(cli_geometry *geometry);

static inline int64_t cli_along(const cli_axes *axes, int axis) { return axes->value[axes->count == 1 ? 0 : axis]; }
static inline convolo_padding cli_padding_along(const cli_geometry *g, int axis) {
    return g->padding.kind[g->padding.count == 1 ? 0 : axis];
}
/* The pads of a forward convolution of this length, as docs/semantics.md defines them. The stride is at least 1.
   They count upsampled positions. */
void cli_find_pads(const cli_geometry *geometry, int axis, int64_t length, int64_t taps, int64_t *before,
                   int64_t *after);
bool cli_pads_depend_on_length(const cli_geometry *geometry, int axis);

/* Gives the problem these channels and all of the above but its factors, or says why it cannot. */
bool cli_geometry_apply(const cli_geometry *geometry, convolo_problem *problem, int64_t in_channels,
                        int64_t out_channels);

#endif
