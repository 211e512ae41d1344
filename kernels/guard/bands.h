/* The guard's loops: they take a block apart by magnitude, and put the parts' results together. */
#ifndef CVL_KERNELS_GUARD_BANDS_H
#define CVL_KERNELS_GUARD_BANDS_H

#include "kernels/dispatch.h"

/* Channels that are each one flat run of whole vectors. A mask has a bit for each real of one channel. */
typedef struct cvl_slab {
    void *data;
    int64_t channels, stride, reals;
} cvl_slab;

static inline int64_t cvl_mask_words(int64_t reals) { return cvl_ceil_div(reals, 64); }
/* Zero words that must follow a mask that is widened. */
#define CVL_MASK_SLACK 16

typedef enum cvl_band_kind { CVL_FINITE, CVL_NAN, CVL_PLUS_INFINITY, CVL_MINUS_INFINITY } cvl_band_kind;

/* A band's members are the samples of one kind; if finite, those with low < magnitude <= high. */
typedef struct cvl_band {
    cvl_band_kind kind;
    double low, high;
} cvl_band;

/* A kernel's plain weights, with the strides that apply them to slabs. An output lies where its window starts, and
   strides are in reals: the last is 1, or 2 for complex data, where `last_output` is the place of a real part. */
typedef struct cvl_stamp {
    const void *weights;
    int64_t taps[CVL_AXES], stride[CVL_AXES];
    int64_t last_output;
} cvl_stamp;

typedef struct cvl_weight_sizes {
    double sum, norm;   /* of the magnitudes */
    double merged_norm; /* of the sum over the channels */
    double least;       /* with its sign */
} cvl_weight_sizes;

typedef struct cvl_band_kernels {
    /* Of at least one weight. */
    cvl_weight_sizes (*weigh)(const void *weights, int64_t channels, int64_t channel_reals);
    /* Marks where any channel has a member, and returns how many there are. *below is the top of the lower bands, in
       the order NaN, infinities, finite ones. */
    int64_t (*find)(const cvl_slab *x, const cvl_band *band, uint64_t *members, double *below);
    /* Sets bit i wherever any of the `count` bits i, i + step, ... is set. */
    void (*widen)(uint64_t *mask, int64_t words, int64_t count, int64_t step);
    int64_t (*count_bits)(const uint64_t *mask, int64_t words);
    /* to = scale * the members, and zeros between them. */
    void (*extract)(const cvl_slab *x, const cvl_band *band, double scale, void *to);
    /* Adds the members' products to the sums one by one, and takes them out of x. */
    void (*scatter)(const cvl_slab *x, const cvl_band *band, const uint64_t *members, const cvl_stamp *stamp,
                    const cvl_slab *sums);
    /* Takes them out only. */
    void (*erase)(const cvl_slab *x, const cvl_band *band, const uint64_t *members);
    /* Where the mask is set, adds the whole sum over that output's window. */
    void (*sum_windows)(const cvl_slab *x, const uint64_t *mask, const cvl_stamp *stamp, const cvl_slab *sums);
    /* Where the mask is set, sums += scale * results. A result of channel c between -top * floors[c] and 0 counts as 0.
     */
    void (*merge)(const cvl_slab *sums, const void *results, const uint64_t *mask, double scale, const double *floors,
                  double top);
    /* The same for sums that are still 0, whose memory holds the results. */
    void (*keep)(const cvl_slab *sums, const uint64_t *mask, double scale, const double *floors, double top);
    /* Where the mask is set, sums += value. */
    void (*mark)(const cvl_slab *sums, const uint64_t *mask, double value);
    /* Zeroes the sums between -floor and 0, in a box of vectors; `floor` is a vector too. Strides are in reals. */
    void (*lift)(void *sums, const int64_t count[CVL_AXES], const int64_t stride[CVL_AXES], const void *floor);
} cvl_band_kernels;

CVL_DECLARE_KERNELS(cvl_band_kernels)

#endif
