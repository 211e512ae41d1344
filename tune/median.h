/* Medians. Both functions sort the values, of which there is at least one. */
#ifndef CVL_TUNE_MEDIAN_H
#define CVL_TUNE_MEDIAN_H

/* The two values around the middle: the same one, if their count is odd. */
typedef struct cvl_middle {
    double lower, upper;
} cvl_middle;

cvl_middle cvl_middle_of(double *values, int count);

static inline double cvl_median(double *values, int count) {
    const cvl_middle middle = cvl_middle_of(values, count);
    return (middle.lower + middle.upper) / 2;
}

#endif
