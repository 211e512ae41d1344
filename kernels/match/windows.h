/* Template matching's passes over a block of doubles, before it is correlated. */
#ifndef CVL_KERNELS_MATCH_WINDOWS_H
#define CVL_KERNELS_MATCH_WINDOWS_H

#include "kernels/dispatch.h"

/* A cache line of doubles. The rows of every plane, and the count of a plane of windows' rows, are multiples of it. */
enum { CVL_MATCH_STRIP = 8 };

/* Planes of samples and planes of windows have the same pitch. */
typedef struct cvl_window_grid {
    int64_t rows, columns; /* of windows */
    int64_t taps[2];       /* a window's rows and columns */
    int64_t pitch;
} cvl_window_grid;

static inline bool cvl_is_window_grid(const cvl_window_grid *g) {
    return g->taps[0] > 0 && g->taps[1] > 0 && g->pitch % CVL_MATCH_STRIP == 0 &&
           g->pitch >= g->columns + g->taps[1] - 1;
}

/* The doubles of scratch that `moments` needs. */
static inline double cvl_moments_scratch(const cvl_window_grid *g) {
    int64_t rows = cvl_round_up(g->rows, CVL_MATCH_STRIP);
    return 2 * ((double)rows * (double)g->pitch + (double)(cvl_max(rows, g->pitch) * CVL_MATCH_STRIP));
}

/* Only the tables of CONVOLO_F64 are filled. Counts are multiples of CVL_MATCH_STRIP. */
typedef struct cvl_window_kernels {
    /* The least and the greatest sample, NaN aside. */
    void (*range)(const double *samples, int64_t count, double range[2]);
    /* to = samples - centre, in this type. */
    void (*shift)(convolo_type type, void *to, const double *samples, double centre, int64_t count);
    void (*square)(double *values, int64_t count);
    /* Each window's mean less `centre`, and its spread: the sum of its squared distances from that mean, which `adds`
       to what is there. Both depend on the window's own samples alone, and a spread is 0 just if they are all equal. */
    void (*moments)(const cvl_window_grid *grid, const double *samples, double centre, double *means, double *spreads,
                    bool adds, double *scratch);
    /* How many windows have a spread above 0 and below `level`. Each row ends in zeros, as `moments` leaves it. */
    int64_t (*count_faint)(const cvl_window_grid *grid, const double *spreads, double level);
} cvl_window_kernels;

CVL_DECLARE_KERNELS(cvl_window_kernels)

#endif
