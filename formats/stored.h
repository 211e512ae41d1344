/* Arrays that lie in a file, and are read and written a box at a time. Messages do not name the file. */
#ifndef CVL_FORMATS_STORED_H
#define CVL_FORMATS_STORED_H

#include "formats/input.h"
#include "formats/samples.h"

/* A box of an array in a file. Its lengths are those of the array in memory that it goes with. */
typedef struct stored_box {
    int64_t offset;        /* in bytes, of its first element */
    const int64_t *stride; /* in elements; none is negative */
    sample_code code;
} stored_box;

/* The arrays in memory may have any type and strides. */
bool stored_read(input_file *in, stored_box box, const array *to);
/* The file's elements are of one of the library's types. */
bool stored_write(int descriptor, stored_box box, const array *from);

#endif
