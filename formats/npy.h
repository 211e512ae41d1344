/* NumPy's .npy files. */
#ifndef CVL_FORMATS_NPY_H
#define CVL_FORMATS_NPY_H

#include "formats/samples.h"

#include <stdio.h>

#define NPY_FIRST_BYTE 0x93
#define NPY_MAX_HEADER_BYTES 65536

/* Versions 1 to 3, in either byte order, in C or Fortran order. *code says what the file held. Messages do not name
   the file. */
bool npy_read(FILE *file, array *a, sample_code *code);

/* For dense data in C order and the host's byte order. Headers of one rank are equally long, so one can be rewritten
   when the length is known. */
void npy_write_header(FILE *file, convolo_type type, int rank, const int64_t *shape);

#endif
