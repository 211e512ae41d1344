/* Tables of problems, as docs/workloads-table.md describes them. */
#ifndef CVL_FORMATS_WORKLOADS_H
#define CVL_FORMATS_WORKLOADS_H

#include "formats/workload_row.h"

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
