/* About how much memory a plan keeps once it has run: its tables and one workspace. For sizing a cache. */
#ifndef CVL_API_HELD_BYTES_H
#define CVL_API_HELD_BYTES_H

#include "convolo.h"

CONVOLO_API size_t convolo_plan_held_bytes(const convolo_plan *plan);
CONVOLO_API size_t convolo_fft_held_bytes(const convolo_fft *fft);

#endif
