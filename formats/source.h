/* An input file of any of the formats, which its first byte tells apart. Messages name the file. */
#ifndef CVL_FORMATS_SOURCE_H
#define CVL_FORMATS_SOURCE_H

#include "formats/audio.h"

#include <stdio.h>

typedef enum file_format { FORMAT_NPY, FORMAT_PNG, FORMAT_AUDIO, FORMAT_RAW, FORMAT_FUNCTION } file_format;

/* Interleaved samples without a header, in the host's byte order. Integers are signed, with a full scale of 1. */
typedef struct raw_layout {
    sample_code code;
    int channels, rate;
} raw_layout;

typedef struct source {
    const char *name;
    file_format format;
    sample_code code; /* what the file holds; floating point for audio */
    convolo_type type;
    int channels; /* the length of the last axis; 0 for .npy, which has no such axis */
    int rate;     /* 0 if unknown */
    array values; /* .npy and PNG files are read when they are opened; sounds by source_read_rest */

    FILE *file;
    int64_t bytes; /* the file's size, or 0 for a pipe */
    audio_file audio;
    uint8_t *pending; /* raw bytes that have arrived */
    size_t pending_bytes;
} source;

/* The formats in this build, for people to read. */
extern const char source_formats[];

static inline bool source_is_sound(const source *s) { return s->format == FORMAT_AUDIO || s->format == FORMAT_RAW; }

/* "-" is the standard input. `raw` is NULL for a file with a header. A saved function is only recognised. */
bool source_open(source *s, const char *path, const raw_layout *raw);
/* Also after a failed open; does nothing for a zeroed source. */
void source_close(source *s);

/* Reads up to block->shape[0] frames of a sound into a dense (frames, channels) array of s->type, and sets that length
   to the number read: 0 at the end. From a pipe, it returns as soon as there is a frame. */
bool source_read(source *s, array *block);
/* Reads all of a sound into s->values. Does nothing for other formats. */
bool source_read_rest(source *s);
/* The share of the file that has been read, or -1 for a pipe. */
double source_progress(const source *s);

#endif
