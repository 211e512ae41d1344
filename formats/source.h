/* An input of any of the formats, which its first bytes tell apart. Messages name the file. */
#ifndef CVL_FORMATS_SOURCE_H
#define CVL_FORMATS_SOURCE_H

#include "formats/format.h"
#include "formats/input.h"
#include "formats/metadata.h"

/* What the user says about a file. */
typedef struct source_settings {
    /* If it has any bytes: interleaved samples without a header. Integers are signed, with a full scale of 1. */
    sample_code raw;
    int channels, rate;
    const char *hdu; /* the number or name of a FITS file's image; NULL for the first */
} source_settings;

typedef struct source {
    const char *name;
    file_format format;
    sample_code code;  /* what the file holds; floating point for audio */
    convolo_type type; /* what it counts as among the types of a computation */
    int channels;      /* the length of the last axis of a sound or an image; 0 for arrays, which have no such axis */
    int rate;          /* 0 if unknown */
    array values;      /* has no data before source_load; a sound's length is negative while it is not known */
    /* A separable kernel: the weights of its factors, end to end. `values` then has only the shape of their product. */
    array factors;
    convolo_factor factor[ARRAY_MAX_DIMS];
    metadata metadata;
    char left_out[192]; /* what the file holds beside the values, in words; usually empty */

    /* The readers' own. */
    const char *hdu;
    input_file file;
    int64_t position; /* in the file: of an array's elements, or of a sound's next ones */
    void *decoder;
} source;

/* Reads the header, and refuses a file that it shows to be cut short. "-" is the standard input. `settings` may be
   NULL. A saved function is only recognised. The source must not move in memory. */
bool source_open(source *s, const char *path, const source_settings *settings);
/* The same for an input that is open, which the source takes over. */
bool source_adopt(source *s, const char *name, const input_file *file);
/* Also after a failed open; does nothing for a zeroed source. */
void source_close(source *s);

static inline bool source_is_sound(const source *s) { return format_is_sound(s->format); }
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
