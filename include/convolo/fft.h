/* ---- Transforms --------------------------------------------------------------------------------------------- */

#define CONVOLO_FFT_MAX_RANK 16 /* of the transform, and of the batch */

/* None is normalised: a transform and its inverse multiply by the number of points. */
typedef enum convolo_fft_kind {
    CONVOLO_FFT_FORWARD = 0,  /* complex to complex, with exp(-2 pi i jk / n) */
    CONVOLO_FFT_BACKWARD = 1, /* complex to complex, with exp(+2 pi i jk / n) */
    CONVOLO_FFT_R2C = 2,      /* forward; the last iodim's n reals give n / 2 + 1 complex numbers */
    CONVOLO_FFT_C2R = 3       /* backward, from those n / 2 + 1 */
} convolo_fft_kind;

enum { CONVOLO_FFT_IN_PLACE = 1 /* `in` and `out` will be the same pointer */ };

/* Threads may share one. Planning never touches the caller's arrays, and out-of-place transforms keep their input. */
typedef struct convolo_fft convolo_fft;

/* As FFTW's guru interface. `type` gives the precision alone: CONVOLO_F32 and CONVOLO_C64 mean the same. Strides count
   each array's own elements, real or complex, and may be negative. `batch_dims` may be NULL if `batch_rank` is 0. */
CONVOLO_API convolo_status convolo_fft_create(convolo_fft **fft, convolo_fft_kind kind, convolo_type type, int rank,
                                              const convolo_iodim *dims, int batch_rank,
                                              const convolo_iodim *batch_dims, unsigned flags,
                                              const convolo_options *options);
CONVOLO_API void convolo_fft_destroy(convolo_fft *fft);
/* Pointers address the element whose indices are all 0. */
CONVOLO_API convolo_status convolo_fft_run(const convolo_fft *fft, const void *in, void *out,
                                           const convolo_context *context);

CONVOLO_API const char *convolo_fft_algorithm(const convolo_fft *fft);
CONVOLO_API int convolo_fft_threads(const convolo_fft *fft);
CONVOLO_API size_t convolo_fft_workspace_bytes(const convolo_fft *fft);

/* The comparison behind a plan, which owns it: the chosen candidate first, and NULL past the last. */
CONVOLO_API const struct convolo_candidate *convolo_fft_candidate(const convolo_fft *fft, int index);
