/* Tables of problems, as docs/workloads-table.md describes them. */
#ifndef CVL_FORMATS_WORKLOADS_H
#define CVL_FORMATS_WORKLOADS_H

#include "convolo.h"
#include "formats/error.h"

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

typedef struct workloads {
    workload *rows;
    int count;
    char ignored[256]; /* the names of columns that mean nothing here, for a warning; else empty */
} workloads;

/* Checks every row. A row's options are `defaults`, which may be NULL, with its own cells over them. The path "-" is
   the standard input. After a failure there is nothing to free. */
bool workloads_read(workloads *table, const char *path, const convolo_options *defaults);
/* The same for a table in memory; `source` stands for it in messages. */
bool workloads_parse(workloads *table, const char *source, const char *text, const convolo_options *defaults);
void workloads_free(workloads *table);

#endif
