/* PNG images, through libpng. Samples keep their stored values: no gamma or scaling is applied. */
#ifndef CVL_FORMATS_IMAGE_H
#define CVL_FORMATS_IMAGE_H

#include "formats/samples.h"

#include <stdio.h>

#define IMAGE_FIRST_BYTE 0x89
#define IMAGE_MAX_PIXELS (1 << 30)

/* Gives (height, width, channels). Palettes and depths under 8 bits are expanded. Messages do not name the file. */
bool image_read(FILE *file, array *a, sample_code *code);

/* From a dense, real (height, width) or (height, width, channels) array. `bits` is 8 or 16. */
bool image_write(FILE *file, const array *a, int bits, clipping *clipped);

#endif
