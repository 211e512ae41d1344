/* convolo: convolution and FFT kernels with autotuning. docs/c-interface.md is the manual for this header. */
#ifndef CONVOLO_H
#define CONVOLO_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define CONVOLO_API __attribute__((visibility("default")))
#else
#define CONVOLO_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Status ------------------------------------------------------------------------------------------------- */

typedef enum convolo_status {
    CONVOLO_OK = 0,
    CONVOLO_INVALID_ARGUMENT = 1,
    CONVOLO_UNSUPPORTED = 2, /* no algorithm serves the problem under the options */
    CONVOLO_OUT_OF_MEMORY = 3,
    CONVOLO_IO_ERROR = 4,
    CONVOLO_BAD_FILE = 5,  /* cut, altered, or of a newer format */
    CONVOLO_NOT_FOUND = 6, /* no stored choice; no port of that name */
    CONVOLO_DEVICE_ERROR = 7,
    CONVOLO_CANCELLED = 8
} convolo_status;

/* Why the calling thread's last failing call failed. Valid until its next call into the library. */
CONVOLO_API const char *convolo_last_error(void);

/* ---- The library and the machine ---------------------------------------------------------------------------- */

CONVOLO_API const char *convolo_version(void);
/* "avx512", "avx2", "neon" or "generic". The environment variable CONVOLO_ISA caps it. */
CONVOLO_API const char *convolo_instruction_set(void);
CONVOLO_API const char *convolo_processor_name(void);
/* The thread count that options.threads = 0 stands for. */
CONVOLO_API int convolo_default_threads(void);
/* The GPU's name, or CONVOLO_DEVICE_ERROR with the reason why there is none. */
CONVOLO_API convolo_status convolo_gpu_name(const char **name);
/* Every algorithm in this build, by index; NULL past the last. */
CONVOLO_API const char *convolo_algorithm_name(int index);

/* ---- Problems ----------------------------------------------------------------------------------------------- */

#define CONVOLO_MAX_RANK 3

/* Complex elements are (real, imaginary) pairs. */
typedef enum convolo_type { CONVOLO_F32 = 0, CONVOLO_F64 = 1, CONVOLO_C64 = 2, CONVOLO_C128 = 3 } convolo_type;

/* What lies outside the input, shown for 1234 extended by two. */
typedef enum convolo_mode {
    CONVOLO_MODE_ZEROS = 0,     /* 00 1234 00 */
    CONVOLO_MODE_REFLECT = 1,   /* 32 1234 32 */
    CONVOLO_MODE_REPLICATE = 2, /* 11 1234 44 */
    CONVOLO_MODE_CIRCULAR = 3,  /* 34 1234 12 */
    CONVOLO_MODE_SYMMETRIC = 4  /* 21 1234 43 */
} convolo_mode;

/* How much of it there is. */
typedef enum convolo_padding {
    CONVOLO_PAD_VALID = 0,
    CONVOLO_PAD_SAME = 1,       /* an odd sample goes after, as in PyTorch */
    CONVOLO_PAD_SAME_LOWER = 2, /* an odd sample goes before, as in SciPy and OpenCV */
    CONVOLO_PAD_CAUSAL = 3,
    CONVOLO_PAD_FULL = 4,
    CONVOLO_PAD_EXPLICIT = 5 /* as given to convolo_problem_set_pads */
} convolo_padding;

typedef enum convolo_operation {
    CONVOLO_FORWARD = 0,
    CONVOLO_TRANSPOSED = 1,     /* the weights are (in channels, out channels / groups, taps...) */
    CONVOLO_INPUT_GRADIENT = 2, /* of the forward convolution that the problem describes */
    CONVOLO_WEIGHT_GRADIENT = 3 /* likewise, with the bias's */
} convolo_operation;

typedef enum convolo_layout { CONVOLO_CHANNELS_FIRST = 0, CONVOLO_CHANNELS_LAST = 1 } convolo_layout;

typedef enum convolo_array { CONVOLO_ARRAY_X = 0, CONVOLO_ARRAY_W = 1, CONVOLO_ARRAY_Y = 2 } convolo_array;

enum {
    CONVOLO_FLIP = 1,     /* reverse the kernel: true convolution instead of correlation */
    CONVOLO_CONJUGATE = 2 /* conjugate a complex kernel */
};

/* As in FFTW: a length, and the input's and the output's strides along it, in elements. */
typedef struct convolo_iodim {
    int64_t n, is, os;
} convolo_iodim;

/* y[n,o,p] = clamp(alpha * sum of w[o,c,k] * x[n, c, p * stride + k * dilation - before] + bias[o] + beta * y[n,o,p])
 */
typedef struct convolo_problem convolo_problem;

/* Starts as a forward correlation of one dense channel: valid padding, zeros, stride and dilation 1. */
CONVOLO_API convolo_status convolo_problem_create(convolo_problem **problem, convolo_type type, int rank,
                                                  const int64_t *size, const int64_t *taps);
CONVOLO_API void convolo_problem_destroy(convolo_problem *problem);

CONVOLO_API convolo_status convolo_problem_set_operation(convolo_problem *problem, convolo_operation operation);
CONVOLO_API convolo_status convolo_problem_set_batch(convolo_problem *problem, int64_t batch);
CONVOLO_API convolo_status convolo_problem_set_channels(convolo_problem *problem, int64_t in_channels,
                                                        int64_t out_channels, int64_t groups);
CONVOLO_API convolo_status convolo_problem_set_flags(convolo_problem *problem, unsigned flags);

/* `count` is 1, for one value on every axis, or the rank. */
CONVOLO_API convolo_status convolo_problem_set_stride(convolo_problem *problem, int count, const int64_t *stride);
CONVOLO_API convolo_status convolo_problem_set_dilation(convolo_problem *problem, int count, const int64_t *dilation);
CONVOLO_API convolo_status convolo_problem_set_mode(convolo_problem *problem, int count, const convolo_mode *mode);
CONVOLO_API convolo_status convolo_problem_set_padding(convolo_problem *problem, int count,
                                                       const convolo_padding *padding);
/* Also makes every axis's padding explicit. */
CONVOLO_API convolo_status convolo_problem_set_pads(convolo_problem *problem, int count, const int64_t *before,
                                                    const int64_t *after);
CONVOLO_API convolo_status convolo_problem_set_output_padding(convolo_problem *problem, int count,
                                                              const int64_t *output_padding);

/* alpha and beta scale any operation's result and old contents; the imaginary parts are 0 for real types. */
CONVOLO_API convolo_status convolo_problem_set_alpha(convolo_problem *problem, double real, double imaginary);
CONVOLO_API convolo_status convolo_problem_set_beta(convolo_problem *problem, double real, double imaginary);
/* For real types, forward or transposed. Either bound may be infinite. */
CONVOLO_API convolo_status convolo_problem_set_clamp(convolo_problem *problem, double low, double high);

/* Dense x and y in this order; replaces any iodims. */
CONVOLO_API convolo_status convolo_problem_set_layout(convolo_problem *problem, convolo_layout layout);
/* Any layout: rank + 2 iodims for the batch, the channels and each axis. `n` is x's length, and replaces the
   problem's; `is` is x's stride and `os` is y's. Pointers address the element whose indices are all 0. */
CONVOLO_API convolo_status convolo_problem_set_iodims(convolo_problem *problem, int count, const convolo_iodim *dims);
/* rank + 2 strides, in the order of the weights' axes. The default is dense. */
CONVOLO_API convolo_status convolo_problem_set_weight_strides(convolo_problem *problem, int count,
                                                              const int64_t *strides);

CONVOLO_API int convolo_problem_rank(const convolo_problem *problem);
CONVOLO_API convolo_type convolo_problem_type(const convolo_problem *problem);
CONVOLO_API convolo_operation convolo_problem_operation(const convolo_problem *problem);
/* Whether beta is not 0, so that the output must hold values before a call. */
CONVOLO_API int convolo_problem_reads_output(const convolo_problem *problem);
/* Checks the geometry, then writes the array's rank + 2 lengths and strides. Either may be NULL. */
CONVOLO_API convolo_status convolo_problem_shape(const convolo_problem *problem, convolo_array array, int64_t *shape,
                                                 int64_t *strides);

/* ---- Options ------------------------------------------------------------------------------------------------ */

typedef enum convolo_effort {
    CONVOLO_ESTIMATE = 0, /* a stored choice, else the cost model's; runs nothing */
    CONVOLO_MEASURE = 1,  /* a stored choice, else times the plausible candidates */
    CONVOLO_EXHAUSTIVE = 2,
    CONVOLO_STORED_ONLY = 3 /* a stored choice, else CONVOLO_NOT_FOUND with the reason */
} convolo_effort;

/* Where the work may run. With host arrays, ANY takes the GPU only when it was measured to be faster. */
typedef enum convolo_device { CONVOLO_DEVICE_ANY = 0, CONVOLO_DEVICE_CPU = 1, CONVOLO_DEVICE_GPU = 2 } convolo_device;

/* Where all of the caller's arrays are. */
typedef enum convolo_memory { CONVOLO_MEMORY_HOST = 0, CONVOLO_MEMORY_GPU = 1 } convolo_memory;

typedef struct convolo_tuning convolo_tuning;

/* Calls work(argument, i) once for each i in [0, workers), on any threads, and returns when all have returned. */
typedef void (*convolo_executor)(void *data, int workers, void (*work)(void *argument, int worker), void *argument);

/* Zero is every field's default, and NULL stands for all defaults. Later versions only append fields. */
typedef struct convolo_options {
    size_t struct_size; /* sizeof(convolo_options) */
    convolo_effort effort;
    int threads; /* at most this many */
    convolo_device device;
    convolo_memory memory;
    int direct_only;           /* excludes algorithms that spread round-off across a tile */
    int reserved;              /* must be 0 */
    size_t workspace_limit;    /* bytes of workspace and packed weights together; 0: no limit */
    double time_limit;         /* seconds of measuring; 0: the effort's own */
    const char *algorithm;     /* only this algorithm, or this family ("direct", "gemm", "fft", "winograd") */
    convolo_tuning *tuning;    /* where choices are looked up and kept; NULL: the process's own */
    convolo_executor executor; /* runs the threads instead of OpenMP */
    void *executor_data;
    int (*cancelled)(void *data); /* polled while measuring; non-zero ends planning with CONVOLO_CANCELLED */
    void *cancelled_data;
} convolo_options;

/* What may differ from one call to the next. NULL stands for all defaults. Later versions only append fields. */
typedef struct convolo_context {
    size_t struct_size; /* sizeof(convolo_context) */
    void *workspace;    /* in the arrays' memory, at any alignment; NULL: the library's own */
    size_t workspace_bytes;
    void *gpu_stream; /* a CUstream. With arrays on the GPU, a call returns once its work is queued there. */
} convolo_context;

/* The index-th algorithm that serves the problem under the options on this machine; NULL past the last. */
CONVOLO_API convolo_status convolo_problem_algorithm(const convolo_problem *problem, const convolo_options *options,
                                                     int index, const char **name);

/* ---- Plans: the weights come with each call ----------------------------------------------------------------- */

/* Threads may share one. Planning never touches the caller's arrays. */
typedef struct convolo_plan convolo_plan;

CONVOLO_API convolo_status convolo_plan_create(convolo_plan **plan, const convolo_problem *problem,
                                               const convolo_options *options);
CONVOLO_API void convolo_plan_destroy(convolo_plan *plan);
CONVOLO_API const char *convolo_plan_algorithm(const convolo_plan *plan);
CONVOLO_API int convolo_plan_threads(const convolo_plan *plan);
CONVOLO_API size_t convolo_plan_workspace_bytes(const convolo_plan *plan);

/* Forward and transposed plans. `bias` holds one element per output channel, or is NULL. */
CONVOLO_API convolo_status convolo_plan_run(const convolo_plan *plan, const void *x, const void *w, const void *bias,
                                            void *y, const convolo_context *context);
/* dx has x's layout, and dy has y's. */
CONVOLO_API convolo_status convolo_plan_run_input_gradient(const convolo_plan *plan, const void *dy, const void *w,
                                                           void *dx, const convolo_context *context);
/* dw has w's layout; `dbias` may be NULL. */
CONVOLO_API convolo_status convolo_plan_run_weight_gradient(const convolo_plan *plan, const void *x, const void *dy,
                                                            void *dw, void *dbias, const convolo_context *context);

/* ---- Functions: the weights are packed once ----------------------------------------------------------------- */

/* Threads may share one. It keeps its own copy of the weights and the bias. */
typedef struct convolo_function convolo_function;

/* For any operation but the weight gradient. The new function has one reference. */
CONVOLO_API convolo_status convolo_function_create(convolo_function **function, const convolo_problem *problem,
                                                   const void *w, const void *bias, const convolo_options *options);
/* Reads x and writes y; an input gradient reads dy and writes dx. */
CONVOLO_API convolo_status convolo_function_run(const convolo_function *function, const void *input, void *output,
                                                const convolo_context *context);
/* Packs new weights without planning again. No other call may be using the function. */
CONVOLO_API convolo_status convolo_function_set_weights(convolo_function *function, const void *w, const void *bias,
                                                        const convolo_context *context);

/* Both are safe across threads, and do nothing for NULL. */
CONVOLO_API void convolo_function_retain(convolo_function *function);
CONVOLO_API void convolo_function_release(convolo_function *function);
/* deallocator(data) runs once, when the last reference goes. A function takes one. */
CONVOLO_API convolo_status convolo_function_set_deallocator(convolo_function *function, void (*deallocator)(void *data),
                                                            void *data);

/* Owned by the function. */
CONVOLO_API const convolo_problem *convolo_function_problem(const convolo_function *function);
CONVOLO_API const char *convolo_function_algorithm(const convolo_function *function);
CONVOLO_API int convolo_function_threads(const convolo_function *function);
CONVOLO_API size_t convolo_function_workspace_bytes(const convolo_function *function);
CONVOLO_API size_t convolo_function_packed_bytes(const convolo_function *function);

#include "convolo/fft.h"
#include "convolo/function_file.h"
#include "convolo/one_shot.h"
#include "convolo/stream.h"
#include "convolo/tuner.h"

#ifdef __cplusplus
}
#endif

#endif
