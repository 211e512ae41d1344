/* Turns a block's sums into template matching's scores. */
#ifndef CVL_KERNELS_MATCH_SCORES_H
#define CVL_KERNELS_MATCH_SCORES_H

#include "kernels/match/windows.h"

enum { CVL_MATCH_CHANNELS = 4 };

/* What a score may be off by, as a share of its scale. */
#define CVL_MATCH_TOLERANCE 1e-4

/* One channel of the template. Means, and the spreads around them, weigh each sample by the square of its mask. The
   methods that give a correlation coefficient centre the data on another mean, weighed by the mask itself. `offset` is
   the first mean less the second. */
typedef struct cvl_template_channel {
    double weight, mask_sum; /* the sums of the mask's squares and of the mask */
    int64_t pivot_at;        /* a place where the mask is largest, in a block's pitch */
    double pivot, mean;      /* the sample there, and the mean less it */
    double offset;
} cvl_template_channel;

typedef struct cvl_template {
    convolo_match_method method;
    int64_t channels;
    cvl_template_channel channel[CVL_MATCH_CHANNELS];
    const double *mask;  /* dense planes; NULL: none */
    const double *terms; /* likewise: the samples, centred for the coefficients */
    double energy;       /* the sum of the squares of the terms times the mask */
    double spread;
    bool has_offsets;
} cvl_template;

/* Planes of windows; those in the plural have one for each channel. */
typedef struct cvl_match_sums {
    cvl_window_grid grid;
    int64_t sample_plane, window_plane; /* doubles from one channel to the next */
    const double *samples;
    double centre[CVL_MATCH_CHANNELS]; /* which the means and the squares leave out */
    const double *box_means, *box_spread;
    const double *means, *square, *offsets; /* under the mask */
    const void *product;                    /* with the template less its mean, over the root of its spread */
    convolo_type product_type;
    /* A window is summed directly if its spread is below `doubt` times the square of its largest sample. No sample
       is larger than `top`. */
    double doubt, top;
    double least_spread; /* that a window can have, unless it is flat */
} cvl_match_sums;

static inline bool cvl_centres_windows(convolo_match_method method) { return method >= CONVOLO_MATCH_CCOEFF; }

/* Only the tables of CONVOLO_F64 are filled. */
typedef struct cvl_score_kernels {
    void (*score)(const cvl_template *t, const cvl_match_sums *sums, float *scores, int64_t stride);
} cvl_score_kernels;

CVL_DECLARE_KERNELS(cvl_score_kernels)

#endif
