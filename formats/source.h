/* An input of any of the formats, which its first bytes tell apart. Messages name the file. */
#ifndef CVL_FORMATS_SOURCE_H
#define CVL_FORMATS_SOURCE_H

#include "formats/source_types.h"

/* Reads the header, and refuses a file that it shows to be cut short. "-" is the standard input. `settings` may be
   NULL. A saved function is only recognised. The source must not move in memory. */
bool source_open(source *s, const char *path, const source_settings *settings);
/* The same for an input that is open, which the source takes over. */
bool source_adopt(source *s, const char *name, const input_file *file);
/* Also after a failed open; does nothing for a zeroed source. */
void source_close(source *s);

/* Whether the values are in the file, and source_read_box can fetch any of them. */
static inline bool source_has_boxes(const source *s) { return s->format == FORMAT_NPY && !s->values.data; }

/* Turns a loaded line of taps into the separable kernel that has it along each of these axes. */
bool source_repeat_line(source *s, int rank);
/* For a source whose factors are filled in: gives s->values this shape. */
void source_shape_factors(source *s, int rank, const int64_t *taps);

/* Gives s->values its data, unless it has them. An array's axes may have been rearranged since it was opened,
   and it may have been given a storage type. */
bool source_load(source *s);
/* Fills `to` with the box of s->values that starts at these indices. */
bool source_read_box(source *s, const int64_t *origin, const array *to);
/* Reads up to block->shape[0] frames of a sound into a dense (frames, channels) array of s->type, and sets that length
   to the number read: 0 at the end. Raw samples on a pipe come as soon as there is a frame. */
bool source_read(source *s, array *block);
/* The share of a sound that has been read, or -1 for a pipe. */
double source_progress(const source *s);

#endif
