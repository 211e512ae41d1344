/* The problems that tune, explain and tuning check work on: a table, one problem by flags, or the built-in set. */
#ifndef CVL_CLI_PROBLEMS_H
#define CVL_CLI_PROBLEMS_H

#include "cli/geometry.h"
#include "formats/workloads.h"

typedef struct cli_problems {
    workloads table;
    cli_planning planning;

    cli_geometry geometry;
    cli_axes size, kernel;
    convolo_type type;
    convolo_storage in_storage;
    convolo_layout layout;
    int batch, in_channels, out_channels;
    const char *rows;
    cli_flag flags[21];
} cli_problems;

/* Parses "[TABLE]", the command's own flags and those of problems and planning. Exits after a mistake. Returns the
   table's path, or NULL. */
const char *cli_problems_parse(cli_problems *problems, int argc, char **argv, const char *summary, const cli_flag *own,
                               convolo_effort effort);
/* Fills the table, whose rows start from planning.options as they are now. */
bool cli_problems_load(cli_problems *problems, const char *path);
void cli_problems_free(cli_problems *problems);

#endif
