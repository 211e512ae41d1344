/* A discrete Fourier transform over iodims, and the table behind which each provider of one stands. */
#ifndef CVL_CORE_TRANSFORM_H
#define CVL_CORE_TRANSFORM_H

#include "core/parallel.h"
#include "core/problem.h"
#include "core/work.h"

/* As in FFTW's guru interface: not normalised; strides count each array's own elements, real or complex; for R2C and
   C2R the last of `dim` has the real array's length, and the complex array has n / 2 + 1 there. */
typedef struct cvl_transform {
    convolo_fft_kind kind; /* real to real: the first axis's */
    convolo_type type;     /* the spectrum's: CONVOLO_C64 or CONVOLO_C128 */
    bool in_place;
    bool may_destroy_input; /* out of place */
    bool aligned;           /* both arrays will always be aligned to CVL_ALIGNMENT */
    int rank, batch_rank;   /* at least 1, and at least 0. Every n is at least 1. */
    convolo_iodim dim[CONVOLO_FFT_MAX_RANK], batch[CONVOLO_FFT_MAX_RANK];
    convolo_fft_kind axis_kind[CONVOLO_FFT_MAX_RANK]; /* real to real only */
    bool split, orthogonal;                           /* as the public flags */
    double scale;                                     /* 0: none */
} cvl_transform;

typedef enum cvl_side { CVL_INPUT, CVL_OUTPUT } cvl_side;

/* One side's array: the batch's dimensions, then the transform's, with that side's true lengths. */
typedef struct cvl_transform_array {
    int rank;
    size_t element_bytes;
    int64_t n[2 * CONVOLO_FFT_MAX_RANK], stride[2 * CONVOLO_FFT_MAX_RANK];
    int64_t elements;
    int64_t lowest, highest; /* offsets, in elements */
    bool split;              /* it holds the real parts alone, and their imaginary ones lie in a second such array... */
    int64_t imaginary;       /* ...this many bytes on, which is for each call to set */
} cvl_transform_array;

cvl_transform_array cvl_transform_side(const cvl_transform *transform, cvl_side side);

/* The same lengths without gaps, in C order, and not split. */
cvl_transform_array cvl_transform_array_dense(const cvl_transform_array *array);
/* Its reals, in as few dimensions as they need, which may be one more than its rank. Returns their number. */
int cvl_transform_array_reals(const cvl_transform_array *array, convolo_type type, convolo_iodim *dims);
/* In host memory. The lengths are `to`'s. */
void cvl_transform_array_copy(const cvl_transform_array *to, void *to_data, const cvl_transform_array *from,
                              const void *from_data);

static inline size_t cvl_transform_span_bytes(const cvl_transform_array *array) {
    return (size_t)(array->highest - array->lowest + 1) * array->element_bytes;
}
static inline bool cvl_is_real_to_real(convolo_fft_kind kind) { return kind > CONVOLO_FFT_C2R; }
static inline bool cvl_is_complex_side(convolo_fft_kind kind, cvl_side side) {
    return !cvl_is_real_to_real(kind) && kind != (side == CVL_INPUT ? CONVOLO_FFT_R2C : CONVOLO_FFT_C2R);
}
/* Real on one side alone. */
static inline bool cvl_transform_is_real(const cvl_transform *transform) {
    return transform->kind == CONVOLO_FFT_R2C || transform->kind == CONVOLO_FFT_C2R;
}

/* The products of the transform's lengths, and of the batch's. */
int64_t cvl_transform_points(const cvl_transform *transform);
int64_t cvl_transform_count(const cvl_transform *transform);

/* Of the input and the output together, or of one of them in place. */
double cvl_transform_bytes(const cvl_transform *transform);

/* `count` transforms of these lengths over dense arrays in C order, the batch outermost: out of place, aligned, and
   free to destroy the input. There is always one batch dimension. */
cvl_transform cvl_dense_transform(convolo_fft_kind kind, convolo_type type, int rank, const int64_t *n, int64_t count);
/* That, with another transform's type, lengths, count, axes' kinds and weights. */
cvl_transform cvl_transform_repacked(const cvl_transform *transform, convolo_fft_kind kind);

/* Drops dimensions of length 1 (but keeps the rank at 1 or more, a real transform's last, and all of a real-to-real
   one's), sorts the batch by
   falling output stride, and merges batch dimensions that continue each other. */
void cvl_transform_normalize(cvl_transform *transform);
/* Does that to any list of independent dimensions, and returns how many are left. */
int cvl_merge_iodims(int rank, convolo_iodim *dims);

/* Whether, in place, each transform's output lies over its own input, row by row, and over no other's. */
bool cvl_transform_stays_put(const cvl_transform *transform);

/* Where a transform's two arrays go in one block of memory, with their first elements aligned. */
typedef struct cvl_transform_block {
    size_t bytes, in, out;
    int64_t imaginary; /* of split arrays */
} cvl_transform_block;

cvl_transform_block cvl_transform_block_of(const cvl_transform *transform);

typedef struct cvl_transform_call {
    const void *in; /* in the provider's memory, as is `out` */
    void *out;
    void *workspace; /* likewise; aligned to CVL_ALIGNMENT */
    void *gpu_stream;
    cvl_team team;        /* as in planning; zeroed means the calling thread alone */
    int64_t imaginary[2]; /* by side, for split arrays: bytes from the real parts to the imaginary ones */
} cvl_transform_call;

/* Applies the transform's scale to a call's output in host memory. */
void cvl_scale_output(const cvl_transform *transform, const cvl_transform_call *call);

typedef struct cvl_transform_provider {
    convolo_device device;
    convolo_memory memory; /* of the arrays and the workspace */
    bool scales;           /* if not, it ignores the scale, which is left to its caller */

    /* Why it cannot run here, or NULL. May be slow at first. A provider that always can leaves this NULL. */
    const char *(*unavailable)(void);
    /* Why it cannot be trusted with this layout (a constant string), or NULL. Quick, and needs no device. */
    const char *(*decline)(const cvl_transform *transform);
    /* Adds the work of one that it does not decline, and returns how many pieces those threads can share. */
    int64_t (*count)(const cvl_transform *transform, int threads, cvl_work *work);
    /* Only for a transform that it does not decline. A NULL team means one thread. Leaves nothing after a failure. */
    convolo_status (*plan)(const cvl_transform *transform, const cvl_team *team, void **plan);
    size_t (*workspace_bytes)(const void *plan);
    /* On any arrays of the planned layout. Threads may call it at once on one plan, each with its own workspace. */
    convolo_status (*execute)(void *plan, const cvl_transform_call *call);
    void (*destroy)(void *plan); /* does nothing for NULL */
    /* How many of the team's threads find work in the plan. NULL: all. */
    int (*busy_threads)(const void *plan);
} cvl_transform_provider;

#endif
