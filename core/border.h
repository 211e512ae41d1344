/* The border index map: which sample of an axis stands at any position of its extension. CUDA code includes it too. */
#ifndef CVL_CORE_BORDER_H
#define CVL_CORE_BORDER_H

#include "convolo.h"

#ifdef __CUDACC__
#define CVL_PORTABLE static inline __host__ __device__
#else
#define CVL_PORTABLE static inline
#endif

#define CVL_OUTSIDE (-1)

/* Most positions lie within one period of the input, and are spared the division. */
CVL_PORTABLE int64_t cvl_wrap(int64_t i, int64_t period) {
    if (i < -period || i >= 2 * period)
        i %= period;
    return i < 0 ? i + period : i >= period ? i - period : i;
}

/* An index in [0, n), or CVL_OUTSIDE where the extension holds a zero. */
CVL_PORTABLE int64_t cvl_border_index(convolo_mode mode, int64_t i, int64_t n) {
    if (i >= 0 && i < n)
        return i;
    switch (mode) {
    case CONVOLO_MODE_REFLECT:
        if (n == 1)
            return 0;
        i = cvl_wrap(i, 2 * n - 2);
        return i < n ? i : 2 * n - 2 - i;
    case CONVOLO_MODE_REPLICATE:
        return i < 0 ? 0 : n - 1;
    case CONVOLO_MODE_CIRCULAR:
        return cvl_wrap(i, n);
    case CONVOLO_MODE_SYMMETRIC:
        i = cvl_wrap(i, 2 * n);
        return i < n ? i : 2 * n - 1 - i;
    default:
        return CVL_OUTSIDE;
    }
}

/* Positions whose indices are index, index + step, ...; or all outside. */
typedef struct cvl_border_run {
    int64_t index, step, count;
} cvl_border_run;

/* The longest run that starts the positions first, first + step, ..., of which there are `count`. */
CVL_PORTABLE cvl_border_run cvl_border_run_from(convolo_mode mode, int64_t n, int64_t first, int64_t step,
                                                int64_t count) {
    cvl_border_run run = {cvl_border_index(mode, first, n), step, count};
    int64_t room = n - run.index;
    if (first < 0 || first >= n) {
        int64_t slope = cvl_border_index(mode, first + 1, n) - run.index;
        if (mode == CONVOLO_MODE_ZEROS || mode == CONVOLO_MODE_REPLICATE || n == 1) {
            run.step = 0;
            room = first < 0 ? -first : count * step;
        } else if (slope == -1 && mode != CONVOLO_MODE_CIRCULAR) {
            run.step = -step;
            room = run.index + 1;
        } else if (slope != 1) {
            room = 1;
        }
    }
    if (room <= (count - 1) * step)
        run.count = step == 1 ? room : (room + step - 1) / step;
    return run;
}

#endif
