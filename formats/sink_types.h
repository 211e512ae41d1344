/* What a sink and its format's writer share. */
#ifndef CVL_FORMATS_SINK_TYPES_H
#define CVL_FORMATS_SINK_TYPES_H

#include "formats/format.h"
#include "formats/input.h"
#include "formats/metadata.h"
#include "formats/output.h"

/* What the axes of an image's array are. Where they are unstated, a third axis of up to 4 counts as channels. */
typedef enum image_axes { AXES_UNSTATED, AXES_PLANES, AXES_CHANNELS } image_axes;

typedef struct sink_settings {
    const char *path;
    const char *extension; /* that format_of_extension knows */
    int rate;              /* for audio */
    int bits;              /* of integer samples; 0: floating point where the format has it */
    bool is_signed;        /* a TIFF image's integers */
    double peak;           /* the largest magnitude, to which everything is scaled; 0: none */
    image_axes axes;
    const metadata *metadata; /* or NULL */
    placement placement;
} sink_settings;

typedef struct sink {
    sink_settings settings;
    file_format format;
    output_file output;
    array form; /* the type and the shape; no data */
    struct {
        int64_t pages, height, width, channels;
    } image;
    int64_t elements; /* that have been given so far */
    clipping clipped;
    double largest; /* the greatest magnitude, if there is a peak to scale to */

    input_file stage; /* the elements wait here if they need a second pass, or come out of order */
    void *encoder;
} sink;

#endif
