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

#define CONVOLO_MAX_RANK 3         /* of every operation */
#define CONVOLO_MAX_FORWARD_RANK 8 /* of CONVOLO_FORWARD */

/* The type of the sums, and so of the weights, the bias and the scale. Complex elements are (real, imaginary) pairs. */
typedef enum convolo_type { CONVOLO_F32 = 0, CONVOLO_F64 = 1, CONVOLO_C64 = 2, CONVOLO_C128 = 3 } convolo_type;

/* How an array holds its numbers; an element of a complex problem is two of them. Integers are written rounded to
   nearest even and saturated, and NaN as 0. */
typedef enum convolo_storage {
    CONVOLO_STORAGE_NATIVE = 0, /* as the problem's type */
    CONVOLO_STORAGE_U8 = 1,
    CONVOLO_STORAGE_I8 = 2,
    CONVOLO_STORAGE_U16 = 3,
    CONVOLO_STORAGE_I16 = 4,
    CONVOLO_STORAGE_U32 = 5,
    CONVOLO_STORAGE_I32 = 6,
    CONVOLO_STORAGE_I64 = 7,
    CONVOLO_STORAGE_F16 = 8,
    CONVOLO_STORAGE_BF16 = 9,
    CONVOLO_STORAGE_F32 = 10,
    CONVOLO_STORAGE_F64 = 11
} convolo_storage;

/* What lies outside the input, shown for 1234 extended by two. */
typedef enum convolo_mode {
    CONVOLO_MODE_ZEROS = 0,     /* 00 1234 00, or the value of convolo_problem_set_fill */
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

typedef enum convolo_array {
    CONVOLO_ARRAY_X = 0,
    CONVOLO_ARRAY_W = 1,
    CONVOLO_ARRAY_Y = 2,
    CONVOLO_ARRAY_RESIDUAL = 3 /* has y's lengths and strides */
} convolo_array;

enum {
    CONVOLO_FLIP = 1,         /* reverse the kernel: true convolution instead of correlation */
    CONVOLO_CONJUGATE = 2,    /* conjugate a complex kernel */
    CONVOLO_SCALED = 4,       /* multiply each output channel's sums by its scale */
    CONVOLO_ADD_RESIDUAL = 8, /* add the context's residual */
    CONVOLO_SKIP_NAN = 16,    /* leave NaN out of each window, and scale the other weights up to the kernel's sum */
    CONVOLO_EXACT = 32,       /* sum whole numbers exactly, on every algorithm; needs CONVOLO_F64 */
    CONVOLO_TRUNCATE = 64,    /* write integers rounded toward zero */
    /* Give SciPy's bits, in double precision with one channel in each group. Each product is rounded, and added as by
       ndimage.correlate (which leaves out weights up to 2^-52); for factors, as by correlate1d along each axis in turn;
       for a dense complex kernel, as by signal.upfirdn. */
    CONVOLO_IN_ORDER = 128,
    /* A GPU may round the factors of single-precision products to 11 bits, or to x's 16-bit type, for its tensor cores.
       The sums stay in single precision. */
    CONVOLO_ALLOW_TF32 = 256
};

typedef enum convolo_activation {
    CONVOLO_ACTIVATION_NONE = 0,
    CONVOLO_ACTIVATION_RELU = 1,
    CONVOLO_ACTIVATION_LEAKY_RELU = 2,
    CONVOLO_ACTIVATION_GELU = 3, /* the exact one, by the error function */
    CONVOLO_ACTIVATION_SILU = 4,
    CONVOLO_ACTIVATION_HARDSWISH = 5,
    CONVOLO_ACTIVATION_SIGMOID = 6,
    CONVOLO_ACTIVATION_TANH = 7
} convolo_activation;

/* What one axis adds to a separable kernel. */
typedef enum convolo_factor {
    CONVOLO_FACTOR_NONE = 0, /* no weights: the axis has one tap, which is 1 */
    CONVOLO_FACTOR_TAPS = 1, /* a weight for each tap */
    CONVOLO_FACTOR_BOX = 2   /* one weight, which all of its taps share */
} convolo_factor;

/* As in FFTW: a length, and the input's and the output's strides along it, in elements. */
typedef struct convolo_iodim {
    int64_t n, is, os;
} convolo_iodim;

/* sum[n,o,p] = the sum over c and k of w[o,c,k] * x[n, c, p * stride + k * dilation - before]
   y = clamp(activation(scale[o] * alpha * sum + bias[o] + beta * y + residual)) */
typedef struct convolo_problem convolo_problem;

/* Starts as a forward correlation of one dense channel: valid padding, zeros, stride and dilation 1. */
CONVOLO_API convolo_status convolo_problem_create(convolo_problem **problem, convolo_type type, int rank,
                                                  const int64_t *size, const int64_t *taps);
CONVOLO_API convolo_status convolo_problem_copy(convolo_problem **copy, const convolo_problem *problem);
CONVOLO_API void convolo_problem_destroy(convolo_problem *problem);

CONVOLO_API convolo_status convolo_problem_set_operation(convolo_problem *problem, convolo_operation operation);
CONVOLO_API convolo_status convolo_problem_set_batch(convolo_problem *problem, int64_t batch);
CONVOLO_API convolo_status convolo_problem_set_channels(convolo_problem *problem, int64_t in_channels,
                                                        int64_t out_channels, int64_t groups);
CONVOLO_API convolo_status convolo_problem_set_flags(convolo_problem *problem, unsigned flags);

/* `count` is 1, for one value on every axis, or the rank. */
CONVOLO_API convolo_status convolo_problem_set_size(convolo_problem *problem, int count, const int64_t *size);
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
/* Forward problems: puts factor - 1 zeros between the samples of x's extension. Pads, strides and dilations then count
   positions at that higher rate. Only the kept outputs are computed. */
CONVOLO_API convolo_status convolo_problem_set_upsampling(convolo_problem *problem, int count, const int64_t *factor);
/* Forward problems: the kernel is the outer product of a factor on each axis. The weights are then (out channels, in
   channels / groups, 1..., count), with the factors end to end in the order of the axes. */
CONVOLO_API convolo_status convolo_problem_set_separable(convolo_problem *problem, int count,
                                                         const convolo_factor *factor);
/* Forward problems: the value outside x on the axes whose mode is CONVOLO_MODE_ZEROS. */
CONVOLO_API convolo_status convolo_problem_set_fill(convolo_problem *problem, double real, double imaginary);
/* Of x, y or the residual, for any operation but the weight gradient. Strides count that array's own elements. */
CONVOLO_API convolo_status convolo_problem_set_storage(convolo_problem *problem, convolo_array array,
                                                       convolo_storage storage);

/* alpha and beta scale any operation's result and old contents; the imaginary parts are 0 for real types. */
CONVOLO_API convolo_status convolo_problem_set_alpha(convolo_problem *problem, double real, double imaginary);
CONVOLO_API convolo_status convolo_problem_set_beta(convolo_problem *problem, double real, double imaginary);
/* For real types, forward or transposed. Either bound may be infinite. */
CONVOLO_API convolo_status convolo_problem_set_clamp(convolo_problem *problem, double low, double high);
/* Likewise. `slope` is the leaky ReLU's below zero, and 0 for the others. */
CONVOLO_API convolo_status convolo_problem_set_activation(convolo_problem *problem, convolo_activation activation,
                                                          double slope);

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
CONVOLO_API unsigned convolo_problem_flags(const convolo_problem *problem);
/* Never CONVOLO_STORAGE_NATIVE, but the format that it stands for. */
CONVOLO_API convolo_storage convolo_problem_storage(const convolo_problem *problem, convolo_array array);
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
    int direct_only;           /* excludes transforms, so an output's bits depend on its window alone */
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
    /* With CONVOLO_SCALED: one element per output channel. A function needs none, since it has its own. */
    const void *scale;
    const void *residual; /* with CONVOLO_ADD_RESIDUAL; it may be y itself */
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
/* About how much memory it keeps once it has run: its tables and one workspace. */
CONVOLO_API size_t convolo_plan_held_bytes(const convolo_plan *plan);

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
/* A new function with the same weights, bias and scale, which shares the packed weights unless another packing is
   clearly faster. The problem must state the same operation and weights, strides included; the rest may differ. Without
   options it keeps the function's threads and limits. `w` is read only if the plain weights were dropped: it is the
   same weights again, or NULL. CONVOLO_UNSUPPORTED: it is NULL then, and no packing serves. Safe across threads. */
CONVOLO_API convolo_status convolo_function_reshape(convolo_function **reshaped, const convolo_function *function,
                                                    const convolo_problem *problem, const void *w,
                                                    const convolo_options *options);
/* Gives up the plain copy of the weights, which only saving and reshaping need. No other call may be using the
   function. */
CONVOLO_API void convolo_function_drop_weights(convolo_function *function);
/* Reads x and writes y; an input gradient reads dy and writes dx. */
CONVOLO_API convolo_status convolo_function_run(const convolo_function *function, const void *input, void *output,
                                                const convolo_context *context);
/* Packs new weights without planning again; functions that shared the old ones keep them. No other call may be using
   the function. */
CONVOLO_API convolo_status convolo_function_set_weights(convolo_function *function, const void *w, const void *bias,
                                                        const convolo_context *context);

/* With CONVOLO_SCALED: copies one element per output channel, in place of the ones that the function starts with. No
   other call may be using the function. */
CONVOLO_API convolo_status convolo_function_set_scale(convolo_function *function, const void *scale,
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
/* All the weights that it keeps alive, shared or not: the plain copy, and the packings for every shape so far. */
CONVOLO_API size_t convolo_function_weight_bytes(const convolo_function *function);

/* ---- A function's ports ------------------------------------------------------------------------------------- */

typedef enum convolo_direction { CONVOLO_PORT_INPUT = 0, CONVOLO_PORT_OUTPUT = 1 } convolo_direction;

/* An array that a function reads or writes: "x", any "residual", and "y"; or for an input gradient "dy" and "dx".
   Later versions only append fields. */
typedef struct convolo_port {
    size_t struct_size; /* the caller sets it to sizeof(convolo_port) */
    const char *name;   /* static */
    convolo_direction direction;
    convolo_type type;
    int dimensions; /* the rank + 2: the batch, the channels and each axis */
    int reserved;
    int64_t shape[CONVOLO_MAX_RANK + 2], strides[CONVOLO_MAX_RANK + 2]; /* of the first five dimensions */
    convolo_storage storage;                                            /* as convolo_problem_storage gives it */
    int64_t full_shape[CONVOLO_MAX_FORWARD_RANK + 2], full_strides[CONVOLO_MAX_FORWARD_RANK + 2]; /* in elements */
} convolo_port;

CONVOLO_API int convolo_function_port_count(const convolo_function *function);
/* Inputs come first. */
CONVOLO_API convolo_status convolo_function_port(const convolo_function *function, int index, convolo_port *port);
/* CONVOLO_NOT_FOUND if there is none of that name. */
CONVOLO_API convolo_status convolo_function_find_port(const convolo_function *function, const char *name,
                                                      convolo_port *port);
/* Binds buffers[i] to the port called names[i]. Every port is bound once, in any order; inputs are only read. */
CONVOLO_API convolo_status convolo_function_run_named(const convolo_function *function, int count,
                                                      const char *const *names, void *const *buffers,
                                                      const convolo_context *context);

/* Writes the settings that shapes do not show, for people to read: "padding=same mode=reflect stride=1 ...". 2048 bytes
   are always enough, and 512 for a problem that version 0.1.0 could state. */
CONVOLO_API convolo_status convolo_problem_describe(const convolo_problem *problem, char *text, size_t capacity);

/* ---- Saved functions: docs/function-file.md gives the format ------------------------------------------------ */

/* Atomic: if saving fails, or the process dies, an existing file stays as it was. */
CONVOLO_API convolo_status convolo_function_save(const convolo_function *function, const char *path);
/* Sets *size to the bytes needed, and writes them unless `buffer` is NULL. */
CONVOLO_API convolo_status convolo_function_save_buffer(const convolo_function *function, void *buffer, size_t capacity,
                                                        size_t *size);

/* The new function has one reference. The saved tuning choice is used if it can run here under the options;
   otherwise they choose. A function saved as direct_only stays so. */
CONVOLO_API convolo_status convolo_function_load(convolo_function **function, const char *path,
                                                 const convolo_options *options);
CONVOLO_API convolo_status convolo_function_load_buffer(convolo_function **function, const void *buffer, size_t size,
                                                        const convolo_options *options);

/* ---- One-shot calls ----------------------------------------------------------------------------------------- */

/* y = alpha * (x correlated with w) + beta * y, on one channel in host memory. As in BLAS, s, d, c and z are the four
   types, and complex scalars go by pointer. Arrays are row-major: inc, ld and plane are the distances in elements
   between samples, rows and planes. A bounded cache keeps the plans. */
CONVOLO_API convolo_status convolo_sconv1d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t n,
                                           int64_t taps, float alpha, const float *x, int64_t incx, const float *w,
                                           int64_t incw, float beta, float *y, int64_t incy);
CONVOLO_API convolo_status convolo_dconv1d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t n,
                                           int64_t taps, double alpha, const double *x, int64_t incx, const double *w,
                                           int64_t incw, double beta, double *y, int64_t incy);
CONVOLO_API convolo_status convolo_cconv1d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t n,
                                           int64_t taps, const void *alpha, const void *x, int64_t incx, const void *w,
                                           int64_t incw, const void *beta, void *y, int64_t incy);
CONVOLO_API convolo_status convolo_zconv1d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t n,
                                           int64_t taps, const void *alpha, const void *x, int64_t incx, const void *w,
                                           int64_t incw, const void *beta, void *y, int64_t incy);

CONVOLO_API convolo_status convolo_sconv2d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t rows,
                                           int64_t columns, int64_t kernel_rows, int64_t kernel_columns, float alpha,
                                           const float *x, int64_t ldx, const float *w, int64_t ldw, float beta,
                                           float *y, int64_t ldy);
CONVOLO_API convolo_status convolo_dconv2d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t rows,
                                           int64_t columns, int64_t kernel_rows, int64_t kernel_columns, double alpha,
                                           const double *x, int64_t ldx, const double *w, int64_t ldw, double beta,
                                           double *y, int64_t ldy);
CONVOLO_API convolo_status convolo_cconv2d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t rows,
                                           int64_t columns, int64_t kernel_rows, int64_t kernel_columns,
                                           const void *alpha, const void *x, int64_t ldx, const void *w, int64_t ldw,
                                           const void *beta, void *y, int64_t ldy);
CONVOLO_API convolo_status convolo_zconv2d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t rows,
                                           int64_t columns, int64_t kernel_rows, int64_t kernel_columns,
                                           const void *alpha, const void *x, int64_t ldx, const void *w, int64_t ldw,
                                           const void *beta, void *y, int64_t ldy);

CONVOLO_API convolo_status convolo_sconv3d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t planes,
                                           int64_t rows, int64_t columns, int64_t kernel_planes, int64_t kernel_rows,
                                           int64_t kernel_columns, float alpha, const float *x, int64_t ldx,
                                           int64_t planex, const float *w, int64_t ldw, int64_t planew, float beta,
                                           float *y, int64_t ldy, int64_t planey);
CONVOLO_API convolo_status convolo_dconv3d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t planes,
                                           int64_t rows, int64_t columns, int64_t kernel_planes, int64_t kernel_rows,
                                           int64_t kernel_columns, double alpha, const double *x, int64_t ldx,
                                           int64_t planex, const double *w, int64_t ldw, int64_t planew, double beta,
                                           double *y, int64_t ldy, int64_t planey);
CONVOLO_API convolo_status convolo_cconv3d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t planes,
                                           int64_t rows, int64_t columns, int64_t kernel_planes, int64_t kernel_rows,
                                           int64_t kernel_columns, const void *alpha, const void *x, int64_t ldx,
                                           int64_t planex, const void *w, int64_t ldw, int64_t planew, const void *beta,
                                           void *y, int64_t ldy, int64_t planey);
CONVOLO_API convolo_status convolo_zconv3d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t planes,
                                           int64_t rows, int64_t columns, int64_t kernel_planes, int64_t kernel_rows,
                                           int64_t kernel_columns, const void *alpha, const void *x, int64_t ldx,
                                           int64_t planex, const void *w, int64_t ldw, int64_t planew, const void *beta,
                                           void *y, int64_t ldy, int64_t planey);

/* y's length along an axis of a one-shot call; 0 if the kernel does not fit or an argument is invalid. */
CONVOLO_API int64_t convolo_output_length(convolo_padding padding, int64_t n, int64_t taps);
/* Frees the cached plans and their workspaces. */
CONVOLO_API void convolo_clear_plan_cache(void);

/* ---- Streams ------------------------------------------------------------------------------------------------ */

/* A causal filter, fed in chunks of any size: y[t, o] = sum of h[o, i, k] * x[t * decimation - k, i], where x has
   upsampling - 1 zeros after each frame. One thread at a time may use a stream. */
typedef struct convolo_stream convolo_stream;

/* Zero is the default of every field after `taps`. Later versions only append fields. */
typedef struct convolo_stream_config {
    size_t struct_size; /* sizeof(convolo_stream_config) */
    convolo_type type;  /* of the samples, in and out */
    int real_taps;      /* complex samples meet real taps of the same precision */
    int64_t taps;
    int64_t in_channels, out_channels; /* 0: 1 */
    int64_t groups;                    /* channels are mixed within groups; 0: 1, a full matrix */
    int64_t decimation;                /* keeps outputs 0, decimation, 2 * decimation...; 0: 1 */
    int64_t block;                     /* the usual number of frames in a chunk, to choose the partitions for; 0: 256 */
    int64_t upsampling;                /* 0: 1 */
} convolo_stream_config;

/* `h` is dense (out channels, in channels / groups, taps), and is copied. Of the options, the effort, the time limit,
   direct_only, the workspace limit, the tuning and the cancellation apply. A stream runs on the calling thread. */
CONVOLO_API convolo_status convolo_stream_create(convolo_stream **stream, const convolo_stream_config *config,
                                                 const void *h, const convolo_options *options);
/* An independent stream with the same filter and the same past. */
CONVOLO_API convolo_status convolo_stream_copy(convolo_stream **copy, const convolo_stream *stream);
CONVOLO_API void convolo_stream_destroy(convolo_stream *stream);

/* A frame is one sample of each channel, interleaved. Reads `frames` frames, writes the outputs that they complete,
   and sets *written, unless it is NULL, to their number: as convolo_stream_output_frames foretells. `y` may be `x` if
   the stream does not upsample, and has no more output channels than input ones. Never allocates, locks or plans. */
CONVOLO_API convolo_status convolo_stream_process(convolo_stream *stream, const void *x, int64_t frames, void *y,
                                                  int64_t *written);
/* Writes the outputs that the input still reaches, and resets the stream. A stream that got no input has no tail. */
CONVOLO_API convolo_status convolo_stream_flush(convolo_stream *stream, void *y, int64_t *written);
/* Forgets all input. */
CONVOLO_API void convolo_stream_reset(convolo_stream *stream);

/* A stream's state, in a form that any machine can take up: the frames that it has read since its last reset, and the
   last of those. convolo_stream_history returns how many it keeps, and writes them unless `x` is NULL. */
CONVOLO_API int64_t convolo_stream_position(const convolo_stream *stream);
CONVOLO_API int64_t convolo_stream_history(const convolo_stream *stream, void *x);
/* Makes the stream one that has read `position` frames, of which these are the last and the others were silence. */
CONVOLO_API convolo_status convolo_stream_resume(convolo_stream *stream, const void *x, int64_t frames,
                                                 int64_t position);

/* How many frames the next call will write: process with this many frames, and flush. */
CONVOLO_API int64_t convolo_stream_output_frames(const convolo_stream *stream, int64_t frames);
CONVOLO_API int64_t convolo_stream_tail_frames(const convolo_stream *stream);
/* The frames of delay that the stream adds to the filter's own: 0. */
CONVOLO_API int64_t convolo_stream_latency(const convolo_stream *stream);
/* The chosen head and partitions, for people to read, such as "direct 64 + 15x64 + 14x512". */
CONVOLO_API const char *convolo_stream_algorithm(const convolo_stream *stream);

/* ---- Template matching: docs/template-matching.md defines the scores ---------------------------------------- */

/* Numbered as in OpenCV. */
typedef enum convolo_match_method {
    CONVOLO_MATCH_SQDIFF = 0, /* the sum of squared differences */
    CONVOLO_MATCH_SQDIFF_NORMED = 1,
    CONVOLO_MATCH_CCORR = 2, /* the sum of products */
    CONVOLO_MATCH_CCORR_NORMED = 3,
    CONVOLO_MATCH_CCOEFF = 4, /* the same, once each channel's mean is taken out */
    CONVOLO_MATCH_CCOEFF_NORMED = 5
} convolo_match_method;

/* Scores a template at every place where it fits in an image. Threads may share one. */
typedef struct convolo_match convolo_match;

/* Zero is the default of every field after `template_columns`. Later versions only append fields. */
typedef struct convolo_match_config {
    size_t struct_size; /* sizeof(convolo_match_config) */
    convolo_match_method method;
    convolo_storage storage; /* of the image and the template; CONVOLO_STORAGE_NATIVE is f32 */
    int64_t rows, columns;
    int64_t template_rows, template_columns;
    int64_t channels;      /* interleaved, up to 4; 0: 1 */
    int64_t mask_channels; /* 1, or `channels`; 0: there is no mask */
} convolo_match_config;

/* It runs on the CPU. The options choose its correlations as they do a function. */
CONVOLO_API convolo_status convolo_match_create(convolo_match **match, const convolo_match_config *config,
                                                const convolo_options *options);
CONVOLO_API void convolo_match_destroy(convolo_match *match);
CONVOLO_API size_t convolo_match_workspace_bytes(const convolo_match *match);

/* The strides are between rows, in numbers; the template and the mask are dense. `mask` is NULL if there is none.
   Writes rows - template_rows + 1 rows of columns - template_columns + 1 scores. */
CONVOLO_API convolo_status convolo_match_run(const convolo_match *match, const void *image, int64_t image_stride,
                                             const void *templ, const float *mask, float *scores, int64_t score_stride,
                                             const convolo_context *context);

/* ---- Tunings: measured choices, and their files ------------------------------------------------------------- */

/* Threads may share a tuning. Wherever one is expected, NULL is the process's own: it starts from the file that
   convolo_tuning_default_path names and from the site's, and nothing is written until it is saved. */
CONVOLO_API convolo_status convolo_tuning_create(convolo_tuning **tuning);
CONVOLO_API void convolo_tuning_destroy(convolo_tuning *tuning);

/* CONVOLO_TUNING, else convolo/tuning.json in the user's XDG cache; NULL for a user without a home. */
CONVOLO_API const char *convolo_tuning_default_path(void);
/* Adds a file's entries; of two with one key, the later measurement stays. CONVOLO_NOT_FOUND: there is no such file. */
CONVOLO_API convolo_status convolo_tuning_load(convolo_tuning *tuning, const char *path);
/* Merges into the file, atomically and under a lock; a damaged or newer one is left alone. NULL: the default path. */
CONVOLO_API convolo_status convolo_tuning_save(convolo_tuning *tuning, const char *path);
/* The same for the text of a file, wherever the caller keeps it. `write` is called once, with all of it. */
CONVOLO_API convolo_status convolo_tuning_import(convolo_tuning *tuning, const char *text, size_t size);
CONVOLO_API convolo_status convolo_tuning_export(convolo_tuning *tuning,
                                                 void (*write)(void *data, const char *text, size_t size), void *data);

enum {
    CONVOLO_ENTRY_STALE = 1,  /* this build lacks its algorithm, or has another revision of it */
    CONVOLO_ENTRY_FOREIGN = 2 /* measured on another machine or instruction set */
};

/* Removes from a file the entries that have any of these flags. `removed` may be NULL. */
CONVOLO_API convolo_status convolo_tuning_prune(const char *path, unsigned flags, int *removed);

/* The library owns this struct and those of reports. Later versions only append fields. */
typedef struct convolo_tuning_entry {
    const char *problem, *constraints, *machine; /* the key */
    const char *function_algorithm, *plan_algorithm;
    double function_seconds, plan_seconds; /* a plan's call includes packing the weights */
    int64_t measured_at;                   /* seconds since 1970 */
    convolo_effort effort;
    unsigned flags;
} convolo_tuning_entry;

/* Calls visit(data, entry) for each entry in the order of their keys. An entry is valid during its call. */
CONVOLO_API convolo_status convolo_tuning_list(convolo_tuning *tuning,
                                               void (*visit)(void *data, const convolo_tuning_entry *entry),
                                               void *data);

/* Measures this machine's rates, from which choices without a stored entry are predicted, and keeps them in the tuning.
   It takes under ten seconds. Of the options, which may be NULL, it reads the threads, the executor, the time limit and
   `cancelled`. */
CONVOLO_API convolo_status convolo_tuning_calibrate(convolo_tuning *tuning, const convolo_options *options);
/* Says where the rates in use come from, and why any stored ones were ignored, in text that lasts until this thread's
   next call. Unless `visit` is NULL, it is called for each rate, and after a calibration for each algorithm's
   slowness. docs/tuning.md gives their units. */
CONVOLO_API const char *convolo_tuning_rates(convolo_tuning *tuning,
                                             void (*visit)(void *data, const char *name, double value), void *data);

/* ---- Reports: how a choice was made ------------------------------------------------------------------------- */

typedef enum convolo_verdict {
    CONVOLO_VERDICT_CHOSEN = 0,
    CONVOLO_VERDICT_SLOWER = 1,
    CONVOLO_VERDICT_NOT_TIMED = 2,
    CONVOLO_VERDICT_FAILED = 3,  /* it could not run, or its result was wrong */
    CONVOLO_VERDICT_DECLINED = 4 /* the algorithm does not serve this problem under these options */
} convolo_verdict;

/* An algorithm with its parameters and thread count. Times are of one call, and 0 where nothing was measured. */
typedef struct convolo_candidate {
    const char *algorithm;
    const char *parameters; /* such as "rows=4 tile=256" */
    const char *reason;     /* why it was not chosen */
    convolo_verdict verdict;
    int threads;
    int samples;       /* how often it was timed */
    int feature_count; /* of `features` */
    double seconds;    /* the best sample; without packing, unless the report is of a plan */
    double spread;     /* the median sample over the best, less 1 */
    double pack_seconds;
    double predicted_seconds;
    double error; /* relative L2, at sampled outputs; negative if not checked */
    size_t workspace_bytes, packed_bytes;
    const double *features; /* the cost model's inputs, for fitting it; their meaning may change between versions */
    int disturbed;          /* it was chosen on busy cores, with its threads' gain only predicted */
} convolo_candidate;

typedef enum convolo_source {
    CONVOLO_SOURCE_ESTIMATED = 0,
    CONVOLO_SOURCE_MEASURED = 1,
    CONVOLO_SOURCE_STORED = 2
} convolo_source;

/* One choice. A forward problem needs one; others may be computed in several parts, and an empty batch in none. */
typedef struct convolo_decision {
    const char *problem; /* as the tuning file's keys give it */
    const char *miss;    /* why no stored choice served; empty if one did */
    convolo_source source;
    int candidate_count;
    double seconds; /* spent on choosing */
} convolo_decision;

typedef struct convolo_report convolo_report;

enum {
    CONVOLO_REPORT_PLAN = 1, /* choose for a plan, which packs on every call, instead of for a function */
    CONVOLO_REPORT_FRESH = 2 /* ignore stored choices */
};

/* Chooses as planning does, so what it measures is kept in the options' tuning. It needs no arrays. */
CONVOLO_API convolo_status convolo_report_create(convolo_report **report, const convolo_problem *problem,
                                                 const convolo_options *options, unsigned flags);
CONVOLO_API void convolo_report_destroy(convolo_report *report);
/* Both give NULL past the last. Candidates are in the order of their verdicts and times: the chosen one is first. */
CONVOLO_API const convolo_decision *convolo_report_decision(const convolo_report *report, int decision);
CONVOLO_API const convolo_candidate *convolo_report_candidate(const convolo_report *report, int decision, int index);

/* ---- Transforms --------------------------------------------------------------------------------------------- */

#define CONVOLO_FFT_MAX_RANK 16 /* of the transform, and of the batch */

/* None is normalised: a Fourier transform and its inverse multiply by the number of points. */
typedef enum convolo_fft_kind {
    CONVOLO_FFT_FORWARD = 0,  /* complex to complex, with exp(-2 pi i jk / n) */
    CONVOLO_FFT_BACKWARD = 1, /* complex to complex, with exp(+2 pi i jk / n) */
    CONVOLO_FFT_R2C = 2,      /* forward; the last iodim's n reals give n / 2 + 1 complex numbers */
    CONVOLO_FFT_C2R = 3,      /* backward, from those n / 2 + 1 */
    /* Real to real, as FFTW and SciPy define them. docs/fft.md has the formulas. */
    CONVOLO_FFT_DCT1 = 4,
    CONVOLO_FFT_DCT2 = 5,
    CONVOLO_FFT_DCT3 = 6,
    CONVOLO_FFT_DCT4 = 7,
    CONVOLO_FFT_DST1 = 8,
    CONVOLO_FFT_DST2 = 9,
    CONVOLO_FFT_DST3 = 10,
    CONVOLO_FFT_DST4 = 11,
    CONVOLO_FFT_R2HC = 12, /* R2C, stored as the real parts, then the imaginary parts backwards */
    CONVOLO_FFT_HC2R = 13, /* C2R, from that order */
    CONVOLO_FFT_DHT = 14   /* Hartley's */
} convolo_fft_kind;

enum {
    CONVOLO_FFT_IN_PLACE = 1,      /* `in` and `out` will be the same pointer */
    CONVOLO_FFT_SPLIT = 2,         /* a complex array is two real ones, and its strides count reals */
    CONVOLO_FFT_DESTROY_INPUT = 4, /* the input may be overwritten, which spares a c2r of several axes its workspace */
    CONVOLO_FFT_ORTHOGONAL = 8 /* weighs the ends of a DCT or DST so that it is a multiple of an orthogonal matrix */
};

/* Threads may share one. Planning never touches the caller's arrays, and out-of-place transforms keep their input. */
typedef struct convolo_fft convolo_fft;

/* As FFTW's guru interface. `type` gives the precision alone: CONVOLO_F32 and CONVOLO_C64 mean the same. Strides count
   each array's own elements, real or complex, and may be negative. `batch_dims` may be NULL if `batch_rank` is 0. */
CONVOLO_API convolo_status convolo_fft_create(convolo_fft **fft, convolo_fft_kind kind, convolo_type type, int rank,
                                              const convolo_iodim *dims, int batch_rank,
                                              const convolo_iodim *batch_dims, unsigned flags,
                                              const convolo_options *options);

/* Those arguments, and more. Zero is the default of every field after `dims`. Later versions only append fields. */
typedef struct convolo_fft_config {
    size_t struct_size; /* sizeof(convolo_fft_config) */
    convolo_fft_kind kind;
    convolo_type type;
    int rank, batch_rank;
    const convolo_iodim *dims, *batch_dims;
    const convolo_fft_kind *axis_kinds; /* a real-to-real kind for each of `dims`, in place of `kind` */
    double scale;                       /* multiplies the output; 0: 1 */
    unsigned flags;
    int reserved; /* must be 0 */
} convolo_fft_config;

CONVOLO_API convolo_status convolo_fft_create_from(convolo_fft **fft, const convolo_fft_config *config,
                                                   const convolo_options *options);
CONVOLO_API void convolo_fft_destroy(convolo_fft *fft);
/* Pointers address the element whose indices are all 0. */
CONVOLO_API convolo_status convolo_fft_run(const convolo_fft *fft, const void *in, void *out,
                                           const convolo_context *context);
/* For a plan with CONVOLO_FFT_SPLIT. The imaginary pointer of a real array is NULL. */
CONVOLO_API convolo_status convolo_fft_run_split(const convolo_fft *fft, const void *in_real, const void *in_imaginary,
                                                 void *out_real, void *out_imaginary, const convolo_context *context);

CONVOLO_API const char *convolo_fft_algorithm(const convolo_fft *fft);
CONVOLO_API int convolo_fft_threads(const convolo_fft *fft);
CONVOLO_API size_t convolo_fft_workspace_bytes(const convolo_fft *fft);
CONVOLO_API size_t convolo_fft_held_bytes(const convolo_fft *fft);

/* The comparison behind a plan, which owns it: the chosen candidate first, and NULL past the last. */
CONVOLO_API const convolo_candidate *convolo_fft_candidate(const convolo_fft *fft, int index);

#ifdef __cplusplus
}
#endif

#endif
