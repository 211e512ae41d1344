/* What a source and its format's reader share. */
#ifndef CVL_FORMATS_SOURCE_TYPES_H
#define CVL_FORMATS_SOURCE_TYPES_H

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

static inline bool source_is_sound(const source *s) { return format_is_sound(s->format); }

#endif
