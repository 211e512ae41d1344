/* An output file that replaces its predecessor only once it is complete. */
#ifndef CVL_FORMATS_OUTPUT_H
#define CVL_FORMATS_OUTPUT_H

#include "core/draft.h"
#include "formats/error.h"

#include <stdio.h>

typedef struct output_file {
    FILE *stream; /* text may be printed here; output_commit reports any error */
    const char *path;
    int64_t position, size; /* of the functions below */
    int error;              /* the first errno, which outlasts any encoder that ignores it */
    bool has_draft;         /* "-", pipes and devices have none */
    cvl_draft draft;
    FILE *destination;         /* of a spool, which is then the stream */
    struct output_file *older; /* the open drafts form a list */
} output_file;

/* False for "-", pipes and devices. */
bool output_can_seek(const char *path);

/* "-" is the standard output. A signal that ends the process removes the drafts of open files, which
   must not move in memory. */
bool output_open(output_file *file, const char *path);
/* Each closes the file. Discarding a closed or zeroed file does nothing. */
bool output_commit(output_file *file);
void output_discard(output_file *file);

/* A file that lasts while it is open: beside the draft if there is one, else in TMPDIR. `file` may be NULL. Gives -1,
   and a message, if it cannot be made. */
int output_scratch(const output_file *file);

/* The messages of these do not name the file. */

/* Before the first write, for a format that goes back to its header: a pipe then gets everything at the commit. */
bool output_spool(output_file *file);
/* What is written over earlier bytes of a pipe is dropped. */
bool output_write(output_file *file, const void *data, size_t size);
size_t output_read(output_file *file, void *data, size_t size);
/* As lseek. */
int64_t output_seek(output_file *file, int64_t offset, int whence);
/* False if any write so far has failed. */
bool output_flush(output_file *file);

#endif
