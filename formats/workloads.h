/* Tables of problems, as docs/workloads-table.md describes them. */
#ifndef CVL_FORMATS_WORKLOADS_H
#define CVL_FORMATS_WORKLOADS_H

#include "convolo.h"
#include "formats/error.h"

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
    int64_t size[CONVOLO_MAX_RANK], taps[CONVOLO_MAX_RANK], stride[CONVOLO_MAX_RANK], dilation[CONVOLO_MAX_RANK];
    int64_t before[CONVOLO_MAX_RANK], after[CONVOLO_MAX_RANK];
    convolo_padding padding[CONVOLO_MAX_RANK];
    convolo_mode mode[CONVOLO_MAX_RANK];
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
