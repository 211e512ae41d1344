/* Counts the work of FFTW's transforms, for the cost model. */
#include "cpu/transform/fftw_work.h"

#include "cpu/transform/factors.h"

#include <math.h>

/* FFTW has straight-line code up to about this length, and loops over that beyond it. */
#define LONGEST_CODELET 64
#define HALVING_BUTTERFLIES 0.22 /* for each complex point in single precision */

static double slowness_of(convolo_fft_kind kind) {
    return kind == CONVOLO_FFT_DCT1 || kind == CONVOLO_FFT_DST1 ? 6 : cvl_is_real_to_real(kind) ? 3 : 1;
}

void cvl_count_fftw_work(const cvl_transform *t, cvl_work *work) {
    const double points = (double)cvl_transform_points(t) * (double)cvl_transform_count(t);
    const double bytes = cvl_transform_bytes(t), width = cvl_is_double(t->type) ? 1.5 : 1;
    for (int d = 0; d < t->rank; d++) {
        const int64_t n = t->dim[d].n, rough = cvl_rough_part(n);
        const convolo_fft_kind kind = cvl_is_real_to_real(t->kind) ? t->axis_kind[d] : t->kind;
        const double halvings = HALVING_BUTTERFLIES * points * log2((double)n), lines = points / (double)n;
        const bool in_rows = cvl_abs(t->dim[d].is) == 1 && cvl_abs(t->dim[d].os) == 1;
        /* Only its complex code has vectors. */
        const bool is_complex = kind <= CONVOLO_FFT_BACKWARD || (cvl_transform_is_real(t) && d < t->rank - 1);
        work->of[is_complex ? CVL_NARROW_BUTTERFLIES : CVL_PICKS] +=
            halvings * (is_complex ? width : 2 * slowness_of(kind));
        work->of[CVL_LOOP_STEPS] += 2 * points * log2((double)rough);
        work->of[CVL_CALL_STEPS] += lines * (cvl_is_real_to_real(kind) ? 200 : n > LONGEST_CODELET ? 60 : 2);
        work->of[CVL_COPIES] += n > LONGEST_CODELET ? halvings / 2 : 0;
        cvl_add_traffic(work, in_rows ? CVL_STREAMED_BYTES : CVL_AWAITED_BYTES, bytes * (in_rows ? 1 : 4), bytes);
        cvl_add_traffic(work, CVL_REREAD_BYTES, bytes * log2((double)n) / 2, bytes / lines * (in_rows ? 1 : 8));
    }
}
