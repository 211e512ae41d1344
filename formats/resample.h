/* Brings an impulse response to another sample rate, through soxr. */
#ifndef CVL_FORMATS_RESAMPLE_H
#define CVL_FORMATS_RESAMPLE_H

#include "formats/array.h"

/* Replaces a real (taps,) or (taps, channels) array by one with the same frequency response. Each tap rings before and
   after its own time, so the new array has *margin more taps at either end than its duration calls for. */
bool resample_response(array *response, int from_rate, int to_rate, int64_t *margin);

#endif
