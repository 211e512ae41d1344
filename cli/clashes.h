/* Keeps a command's outputs off its other files. */
#ifndef CVL_CLI_CLASHES_H
#define CVL_CLI_CLASHES_H

#include "cli/messages.h"

typedef struct cli_file {
    const char *role; /* for messages; NULL ends a list */
    const char *path; /* NULL if not given; "-" is the standard input or output */
    bool is_output;
} cli_file;

/* Whether the two are one file, under whatever names. */
bool cli_overwrites(const char *output_path, const char *input_path);
/* False, after saying so, if an output is any other file of the list. */
bool cli_files_are_distinct(const cli_file *files);

#endif
