/* Kernels by name, such as gaussian:2.5 or box:9x3. Each sums to 1. */
#ifndef CVL_FORMATS_NAMED_KERNEL_H
#define CVL_FORMATS_NAMED_KERNEL_H

#include "formats/source.h"

/* Whether the text starts with a kernel's name, and is not a file's. */
bool named_kernel_is(const char *text);
/* Makes a loaded source. One size stands for `rank` axes; several set the rank. Messages quote the text. A Gaussian or
   a box whose rank is from 2 to `separable_rank` comes as factors. */
bool named_kernel_make(source *s, const char *text, int rank, int separable_rank);

#endif
