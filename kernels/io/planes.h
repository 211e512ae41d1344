/* Moves blocks between the caller's arrays and the planes of a transform, or lets its passes reach them in place. */
#ifndef CVL_KERNELS_IO_PLANES_H
#define CVL_KERNELS_IO_PLANES_H

#include "kernels/io/tile.h"

/* Dense arrays of these lengths, with a vector of slack after each. A real problem has only `re`. Either the
   last length is a multiple of the lanes, or each element is an aligned vector of channels. */
typedef struct cvl_planes {
    void *re, *im;
    int64_t length[CVL_AXES];
} cvl_planes;

/* The tile's strides count the planes' elements. Loads fill the rest of the planes with zeros, and raise `tops` to
   what they load: one top, or one for each lane of channels. */
typedef void cvl_load_planes(const cvl_problem *problem, const cvl_tile *tile, const void *x, const cvl_planes *planes,
                             double *tops);
/* Applies the epilogue. */
typedef void cvl_store_planes(const cvl_problem *problem, const cvl_tile *tile, const cvl_planes *planes,
                              const void *bias, void *y);

typedef struct cvl_planes_kernels {
    /* One channel, of any layout. */
    cvl_load_planes *load_rows;
    cvl_store_planes *store_rows;
    /* Up to a vector of channels. Unless they are adjacent, this is slower and takes no epilogue or bias. */
    cvl_load_planes *load_channels;
    cvl_store_planes *store_channels;

    /* For interleaved complex arrays, in counts of complex numbers. */
    void (*zip)(const void *re, const void *im, int64_t count, void *pairs);
    void (*unzip)(const void *pairs, int64_t count, void *re, void *im);
} cvl_planes_kernels;

CVL_DECLARE_KERNELS(cvl_planes_kernels)

/* A tile as an array of whole vectors. Places from `low` to `high` are in memory; the rest are zeros, or outputs that
   nobody wants. */
typedef struct cvl_vector_box {
    int64_t low[CVL_AXES], high[CVL_AXES];
    uintptr_t origin;         /* where place 0 would be */
    int64_t stride[CVL_AXES]; /* in bytes */
} cvl_vector_box;

/* False if the tile needs more than whole vectors and zeros. The vectors hold `lanes` neighbours on the last axis, or
   adjacent channels if that is 1. Where x goes on, the box of an input takes a last vector whole. */
CVL_INLINE bool cvl_vector_box_of(const cvl_problem *problem, cvl_array array, const cvl_tile *tile, int64_t lanes,
                                  bool is_input, cvl_vector_box *box) {
    for (int a = 0; a < CVL_AXES; a++) {
        int64_t first = tile->first[a], count = tile->count[a], n = array.n[a], width = a == CVL_AXES - 1 ? lanes : 1;
        if (tile->step[a] > 1 || (problem->axis[a].mode != CONVOLO_MODE_ZEROS && (first < 0 || first + count > n)))
            return false;
        int64_t low = cvl_clamp(-first, 0, count), high = cvl_clamp(n - first, low, count);
        if (is_input && first + ((high + width - 1) & -width) <= n)
            high = (high + width - 1) & -width;
        if ((width > 1 && array.stride[a] != 1) || (low | high) & (width - 1))
            return false;
        box->low[a] = low >> __builtin_ctzll((uint64_t)width);
        box->high[a] = high >> __builtin_ctzll((uint64_t)width);
        box->stride[a] = cvl_array_bytes(&array, a, width);
    }
    box->origin = cvl_array_address(&array, tile->item, tile->first_channel, tile->first);
    return true;
}

#endif
