/* One row of a workloads table, and the meaning of its cells. */
#ifndef CVL_FORMATS_WORKLOAD_ROW_H
#define CVL_FORMATS_WORKLOAD_ROW_H

#include "convolo.h"
#include "formats/error.h"
#include "formats/workload_columns.h"

#define WORKLOAD_AXES CONVOLO_MAX_FORWARD_RANK

typedef struct workload {
    char *name, *class_name, *algorithm; /* the last is what options.algorithm points to, if the row names one */
    int line;
    convolo_problem *problem;
    convolo_options options;

    /* What the problem was built from, with a value for each axis. `before` and `after` are for explicit padding. */
    convolo_operation operation;
    convolo_type type;
    int rank;
    int64_t batch, in_channels, out_channels, groups;
    int64_t size[WORKLOAD_AXES], taps[WORKLOAD_AXES], stride[WORKLOAD_AXES], dilation[WORKLOAD_AXES], up[WORKLOAD_AXES];
    int64_t before[WORKLOAD_AXES], after[WORKLOAD_AXES];
    convolo_padding padding[WORKLOAD_AXES];
    convolo_mode mode[WORKLOAD_AXES];
    bool separable;
    convolo_factor factor[WORKLOAD_AXES];
    double fill[2];
    convolo_activation activation;
    double slope;
    bool states_layout;
    convolo_layout layout;
} workload;

/* A name, or leaky_relu:SLOPE. The command line shares this spelling. */
bool workload_read_activation(const char *text, convolo_activation *activation, double *slope);

/* Fills a row that is zeroed but for its line and options. A cell that is empty or absent is NULL. After a failure,
 *culprit is the column at fault, and the row must still be freed. */
bool workload_build(workload *row, int index, const char *const cells[COLUMN_COUNT], workload_column *culprit);
void workload_free(workload *row);

#endif
