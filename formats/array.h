/* Arrays in memory, as the tools read and write them. */
#ifndef CVL_FORMATS_ARRAY_H
#define CVL_FORMATS_ARRAY_H

#include "convolo.h"
#include "formats/error.h"

#define ARRAY_MAX_DIMS (CONVOLO_MAX_FORWARD_RANK + 2)

typedef struct array {
    convolo_type type;
    int rank;
    int64_t shape[ARRAY_MAX_DIMS], stride[ARRAY_MAX_DIMS]; /* strides are in elements */
    void *data;                                            /* the element whose indices are all 0 */
    void *owned;                                           /* what array_free releases */
    convolo_storage storage; /* of its numbers; arrays are made native unless a function says otherwise */
} array;

static inline bool type_is_complex(convolo_type type) { return type == CONVOLO_C64 || type == CONVOLO_C128; }
static inline bool type_is_double(convolo_type type) { return type == CONVOLO_F64 || type == CONVOLO_C128; }
static inline size_t type_bytes(convolo_type type) {
    return (size_t)4 << type_is_double(type) << type_is_complex(type);
}
static inline convolo_type type_with(bool is_complex, bool is_double) {
    return is_complex ? (is_double ? CONVOLO_C128 : CONVOLO_C64) : (is_double ? CONVOLO_F64 : CONVOLO_F32);
}

static inline bool storage_is_integer(convolo_storage storage) {
    return storage >= CONVOLO_STORAGE_U8 && storage <= CONVOLO_STORAGE_I64;
}
/* Of the numbers that an integer type holds. */
double storage_lowest(convolo_storage storage);
double storage_highest(convolo_storage storage);
/* Never CONVOLO_STORAGE_NATIVE, but what that stands for. */
static inline convolo_storage array_storage(const array *a) {
    return a->storage ? a->storage : type_is_double(a->type) ? CONVOLO_STORAGE_F64 : CONVOLO_STORAGE_F32;
}
static inline size_t array_element_bytes(const array *a) {
    static const uint8_t bytes[] = {0, 1, 1, 2, 2, 4, 4, 8, 2, 2, 4, 8};
    return (size_t)bytes[array_storage(a)] << type_is_complex(a->type);
}

/* Zero-filled; dense in C order if `stride` is NULL. Refuses an array that is larger than the machine's memory. */
bool array_create(array *a, convolo_type type, int rank, const int64_t *shape, const int64_t *stride);
/* A form: an array that has no data yet. */
array array_dense(convolo_type type, int rank, const int64_t *shape);
/* Makes an array of this one's type, storage and shape in its place, as array_create does. */
bool array_allocate(array *form);
/* The same with the form's own strides. */
bool array_allocate_strided(array *form);
/* Does nothing for a zeroed array. */
void array_free(array *a);

int64_t array_elements(const array *a);
/* The same in floating point, for a shape that has not been checked. */
double array_count(const array *a);
static inline int64_t array_reals(const array *a) { return array_elements(a) << type_is_complex(a->type); }
bool array_has_shape(const array *a, int rank, const int64_t *shape);

/* These change the view, not the data. An inserted axis repeats the array; a removed one has length 1. */
void array_insert_axis(array *a, int axis, int64_t length);
void array_remove_axis(array *a, int axis);
void array_move_axis(array *a, int from, int to);
void array_reverse_axis(array *a, int axis);
/* Views that own nothing: a part of an axis; and a dense array with one axis. */
array array_slice(const array *a, int axis, int64_t start, int64_t length);
array array_flattened(const array *a);

/* Between arrays of one shape, and of any types, storage and strides. A real array takes only the real parts. */
void array_copy(const array *to, const array *from);
/* Makes the array dense in C order and of this type, by a copy unless it is already. */
bool array_pack_as(array *a, convolo_type type, convolo_storage storage);
static inline bool array_pack(array *a, convolo_type type) { return array_pack_as(a, type, CONVOLO_STORAGE_NATIVE); }
/* Extends the last axis to this length with zeros, by a copy unless it has that length. */
bool array_widen(array *a, int64_t length);

/* The index-th number of any storage but the native one. Integers are rounded and saturated, and NaN gives 0. */
double storage_load(convolo_storage storage, const void *data, int64_t index);
void storage_store(convolo_storage storage, void *data, int64_t index, double value);

/* The index-th real of a dense array; a complex element is two. */
static inline double array_real(const array *a, int64_t index) {
    if (a->storage)
        return storage_load(a->storage, a->data, index);
    return type_is_double(a->type) ? ((const double *)a->data)[index] : ((const float *)a->data)[index];
}
static inline void array_set_real(const array *a, int64_t index, double value) {
    if (a->storage)
        storage_store(a->storage, a->data, index, value);
    else if (type_is_double(a->type))
        ((double *)a->data)[index] = value;
    else
        ((float *)a->data)[index] = (float)value;
}

/* As Python writes a tuple: "(3,)" or "(2, 3)". */
typedef struct shape_text {
    char text[ARRAY_MAX_DIMS * 22 + 4];
} shape_text;
shape_text shape_as_text(int rank, const int64_t *shape);

#endif
