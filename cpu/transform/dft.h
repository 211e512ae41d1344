/* One-dimensional transforms of any kind, length and strides. Each method counts its work, and the least is taken.
   Running one never allocates or locks. Strides count reals. */
#ifndef CVL_CPU_TRANSFORM_DFT_H
#define CVL_CPU_TRANSFORM_DFT_H

#include "core/transform.h"
#include "cpu/transform/columns.h"

typedef struct cvl_dft_side {
    int64_t stride, distance; /* between points, and between transforms */
    bool split;
} cvl_dft_side;

typedef struct cvl_dft_request {
    convolo_fft_kind kind;
    int64_t n;
    int64_t count; /* of transforms in a usual call */
    cvl_dft_side side[2];
    double scale;
    int threads; /* that may share each transform */
    bool orthogonal;
    bool far; /* the arrays are too large for the second cache */
} cvl_dft_request;

/* Input and output may be the same, transform for transform. The count and the distances may differ from the request's,
   at a cost in speed alone. */
typedef struct cvl_dft_call {
    int64_t count;
    const char *in;
    char *out;
    int64_t distance[2], imaginary[2]; /* by side; the second from a real part to its other, so 1 unless it is split */
    char *workspace;                   /* aligned */
    const cvl_team *team;
} cvl_dft_call;

/* Each method's plan starts with this. */
typedef struct cvl_dft {
    void (*run)(const struct cvl_dft *dft, const cvl_dft_call *call);
    const cvl_sweep_engine *engine;
    size_t workspace_bytes;
    int64_t grain; /* it is quickest on a multiple of this many transforms */
    bool uses_team;
} cvl_dft;

typedef struct cvl_dft_method {
    /* For each transform; infinite where it does not apply. */
    double (*work)(const cvl_sweep_engine *engine, const cvl_dft_request *request);
    /* The engine owns the plan. NULL if there is no memory. */
    const cvl_dft *(*create)(cvl_sweep_engine *engine, const cvl_dft_request *request);
} cvl_dft_method;

extern const cvl_dft_method cvl_dft_across;    /* each pair of lanes has a transform of its own */
extern const cvl_dft_method cvl_dft_joined;    /* the lanes share a dense row that fits the caches */
extern const cvl_dft_method cvl_dft_halved;    /* a dense row of reals, as half as many complex numbers */
extern const cvl_dft_method cvl_dft_four_step; /* a dense row as a matrix */
extern const cvl_dft_method cvl_dft_bluestein;
extern const cvl_dft_method cvl_dft_long_prime; /* the same, within two four-step transforms */
extern const cvl_dft_method cvl_dft_rader;
extern const cvl_dft_method cvl_dft_copied;       /* any row through a dense copy, and odd reals as complex numbers */
extern const cvl_dft_method cvl_dft_real_to_real; /* through a Fourier transform */
extern const cvl_dft_method cvl_dft_matrix;       /* the same kinds, by their definition */

/* The same for the best method. Some method always applies. */
double cvl_dft_work(const cvl_sweep_engine *engine, const cvl_dft_request *request);
const cvl_dft *cvl_dft_create(cvl_sweep_engine *engine, const cvl_dft_request *request);

/* ---- For the methods ---- */

static inline int cvl_sign_of(convolo_fft_kind kind) {
    return kind == CONVOLO_FFT_FORWARD || kind == CONVOLO_FFT_R2C ? -1 : 1;
}
static inline bool cvl_is_half_real(convolo_fft_kind kind) {
    return kind == CONVOLO_FFT_R2C || kind == CONVOLO_FFT_C2R;
}
/* Reals in an element. */
static inline int64_t cvl_parts_of(convolo_fft_kind kind, cvl_side side) {
    return cvl_is_complex_side(kind, side) ? 2 : 1;
}
/* Whether it is a Fourier transform of dense rows. */
bool cvl_has_dense_rows(const cvl_dft_request *request);
/* A Fourier transform of one dense row after another, with the outer request's threads. */
cvl_dft_request cvl_dense_rows(const cvl_dft_request *outer, convolo_fft_kind kind, int64_t n, int64_t count,
                               int64_t distance);
/* For the moves' `untangle`, from the n-th roots. NULL if there is no memory. */
const void *cvl_untangling_create(cvl_sweep_engine *engine, int sign, const cvl_roots *roots);

#endif
