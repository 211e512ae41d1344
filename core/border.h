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

#endif
