/* An output file that replaces its predecessor only once it is complete. */
#ifndef CVL_FORMATS_OUTPUT_H
#define CVL_FORMATS_OUTPUT_H

#include "formats/error.h"

#include <limits.h>
#include <stdio.h>

typedef struct output_file {
    FILE *stream; /* write here; output_commit reports any error */
    const char *path;
    struct output_file *older;                  /* the open drafts form a list */
    char target[PATH_MAX], temporary[PATH_MAX]; /* empty for "-", pipes and devices, which are written in place */
} output_file;

/* False for "-", pipes and devices. */
bool output_can_seek(const char *path);

/* "-" is the standard output. A signal that ends the process removes the drafts of open files, which
   must not move in memory. */
bool output_open(output_file *file, const char *path);
/* Each closes the file. Discarding a closed or zeroed file does nothing. */
bool output_commit(output_file *file);
void output_discard(output_file *file);

#endif
