/* An output file of any of the formats, written in blocks. Messages name the file. */
#ifndef CVL_FORMATS_SINK_H
#define CVL_FORMATS_SINK_H

#include "formats/sink_types.h"

/* Checks that the format can hold an array of form's type and shape. With a first length of 0, a sound, raw samples
   and a .npy file that is not on a pipe are as long as what is written. The sink must not move in memory.
   Only a .npy file keeps the form's storage type. */
bool sink_open(sink *s, const sink_settings *settings, const array *form);
/* The next block along the first axis; for a PNG image, all of it. It may have any strides and type. */
bool sink_write(sink *s, const array *block);
/* Instead of that: checks that the disk has room for the whole. Then boxes may come in any order, and overlap. A box's
   first element is the `first` in C order, and its axes have these strides in that order. */
bool sink_expect_boxes(sink *s);
bool sink_write_box(sink *s, int64_t first, const int64_t *stride, const array *box);
/* Until then an existing file stays as it was. */
bool sink_commit(sink *s);
/* Frees the sink, whether it was committed or not. Does nothing for a zeroed one. */
void sink_discard(sink *s);

/* The value of an image's sample that is white, or opaque. */
double sink_full_scale(const sink *s);

#endif
