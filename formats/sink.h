/* An output file of any of the formats, written in blocks along its first axis. Messages name the file. */
#ifndef CVL_FORMATS_SINK_H
#define CVL_FORMATS_SINK_H

#include "formats/output.h"
#include "formats/source.h"

typedef struct sink_settings {
    const char *path;
    const char *extension; /* "npy", "png", "raw" or an audio container's */
    int rate;              /* for audio */
    int bits;              /* of integer samples; 0: floating point where the format has it */
} sink_settings;

typedef struct sink {
    sink_settings settings;
    file_format format;
    output_file output;
    audio_file audio;
    array form;     /* the type and the shape so far; no data */
    int64_t stated; /* the length in the .npy header */
    clipping clipped;
} sink;

/* False if no format has this extension, in either case. */
bool sink_format_of(const char *extension, file_format *format);

/* Checks that the format can hold an array of form's type and shape. The first length may change later, except in a
   PNG image or a .npy file on a pipe. */
bool sink_open(sink *s, const sink_settings *settings, const array *form);
/* The block may have any strides and type. */
bool sink_write(sink *s, const array *block);
/* Until then an existing file stays as it was. */
bool sink_commit(sink *s);
/* Does nothing for a committed or zeroed sink. */
void sink_discard(sink *s);

#endif
