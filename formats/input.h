/* The bytes of an input, at any offset, whether it is a file, a pipe or a socket. Messages do not name the file. */
#ifndef CVL_FORMATS_INPUT_H
#define CVL_FORMATS_INPUT_H

#include "formats/error.h"

#include <stddef.h>
#include <stdint.h>

/* What a pipe has delivered is kept: in memory up to a limit, and from then on in a temporary file. */
typedef struct input_file {
    int descriptor;
    int64_t start; /* a redirected standard input need not be at its beginning */
    bool is_open, is_pipe, ended, forgets, has_spool;
    bool failed;
    char failure[256];
    int64_t size; /* of a pipe: what is kept so far */
    int64_t taken;
    uint8_t *kept;
    int spool;
} input_file;

/* Takes over the descriptor. */
bool input_open(input_file *in, int descriptor);
/* "-" is the standard input. */
bool input_open_path(input_file *in, const char *path);
/* A copy of these bytes, as if a pipe had delivered them. */
bool input_open_memory(input_file *in, const void *data, size_t size);
/* Does nothing for a zeroed input. */
void input_close(input_file *in);

/* The lesser of `end` and the input's length. A pipe is read no further than that. */
int64_t input_reach(input_file *in, int64_t end);
static inline int64_t input_length(input_file *in) { return input_reach(in, INT64_MAX); }
/* Returns fewer bytes only at the end, or after a failure, which sets in->failed and in->failure for good. */
int64_t input_read(input_file *in, int64_t offset, void *to, int64_t bytes);
bool input_read_exactly(input_file *in, int64_t offset, void *to, int64_t bytes, const char *part);
bool input_matches(input_file *in, int64_t offset, const char *text);

/* From now on a pipe's bytes are read once, in order, and are not kept. */
static inline void input_forget(input_file *in) { in->forgets = true; }
/* As read(2): whatever has arrived, or 0. For a reader that needs nothing else. */
int64_t input_take(input_file *in, void *to, int64_t bytes);
/* For a library that opens files itself: a descriptor that holds just the whole input, with zeros after it up to a
   multiple of this many bytes; or -1. */
int input_as_file(input_file *in, int64_t multiple);

#endif
