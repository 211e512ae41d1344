/* What the host passes to the kernels. Each kernel takes one of these structs, by value. */
#ifndef CVL_GPU_KERNELS_ARGUMENTS_H
#define CVL_GPU_KERNELS_ARGUMENTS_H

#include "core/border.h"

/* Division of any n below 2^31 by a multiplication. */
typedef struct cvl_gpu_divisor {
    int value, shift;
    unsigned multiplier;
} cvl_gpu_divisor;

/* As cvl_axis. cvl_gpu_refusal keeps lengths, and offsets within one channel, to 32 bits. */
typedef struct cvl_gpu_axis {
    int n, stride, dilation, before, x_stride, y_stride;
    cvl_gpu_divisor out, taps;
    convolo_mode mode;
    int64_t w_stride;
} cvl_gpu_axis;

enum { CVL_GPU_ALPHA = 0, CVL_GPU_BETA = 2, CVL_GPU_LOW = 4, CVL_GPU_HIGH = 5, CVL_GPU_SCALARS = 6 };

/* As cvl_problem, with the arrays of one call. */
typedef struct cvl_gpu_problem {
    cvl_gpu_axis axis[3];
    int batch, groups, group_in, taps;
    cvl_gpu_divisor group_out, outputs;
    int folds; /* some axis has a mode other than zeros */
    int conjugate, reads_output, clamps;
    int64_t x_batch_stride, x_channel_stride, y_batch_stride, y_channel_stride, w_out_stride, w_in_stride;
    float single_scalars[CVL_GPU_SCALARS];
    double double_scalars[CVL_GPU_SCALARS];
    const void *x, *w, *bias;
    void *y;
    void *plain; /* dense (out, in, taps...) weights, already conjugated */
    float *gain; /* for each output channel 1, or NaN where its weights are too small to survive a transform */
} cvl_gpu_problem;

#define CVL_GPU_THREADS 256 /* in a block, unless the kernel says otherwise */

/* Sums [split][channel][pixel] for `count` pixels from `first`. A pixel is one position of one batch item. */
typedef struct cvl_gpu_sums {
    cvl_gpu_problem problem;
    void *sums;
    int splits, first;
    cvl_gpu_divisor count;
} cvl_gpu_sums;

/* The direct kernels slide along axis 1 and spread their lanes along axis 2. */
typedef struct cvl_gpu_direct {
    cvl_gpu_problem problem;
    void *weights;         /* [block of outputs][tap on axis 0][channel][run][tap on axis 2][run_pitch] */
    cvl_gpu_divisor width; /* threads across; they are `height` deep */
    cvl_gpu_divisor across, down, out_blocks;   /* tiles on axes 2 and 1; blocks of outputs in a group */
    cvl_gpu_divisor groups, columns, phases;    /* columns of the input tile; the stride on axis 1 */
    int height, rows, phase_length, pitch;      /* the input tile is [column][phase][phase_length] */
    int block_outputs, runs, run_pitch;         /* a run is a series of taps that meet consecutive samples of a phase */
    int stage_channels, tile_size, weight_size; /* the sizes are one channel's */
} cvl_gpu_direct;

#define CVL_GPU_CHANNEL_RUN 8

typedef struct cvl_gpu_channels {
    cvl_gpu_problem problem;
    void *weights;                          /* [tap][channel] */
    cvl_gpu_divisor channels, runs, stride; /* the last two are axis 2's */
    int threads;
} cvl_gpu_channels;

#define CVL_GPU_GEMM_STAGES 3
#define CVL_GPU_GEMM_STEP_BYTES 64 /* of the reduction, in one stage */

typedef struct cvl_gpu_gemm {
    cvl_gpu_sums sums; /* used if there is more than one split */
    void *weights;     /* [group][row tile][split][step][term of the step][row] */
    cvl_gpu_divisor row_tiles, column_tiles, splits, channels;
    int rows, loaders, steps; /* `loaders` threads share the loading of each pixel */
} cvl_gpu_gemm;

#define CVL_GPU_WINOGRAD_POINTS 6

/* Winograd tiles over axes 1 and 2. Taps on axis 0 join the channels. */
typedef struct cvl_gpu_winograd {
    cvl_gpu_problem problem;
    void *planes; /* [point][channel][count], or for weights [point][out channel][channel of the group] */
    int first, total, outputs[2];
    cvl_gpu_divisor count, tiles[2], dilation[2];
    float single_matrix[2][CVL_GPU_WINOGRAD_POINTS][CVL_GPU_WINOGRAD_POINTS];
    double double_matrix[2][CVL_GPU_WINOGRAD_POINTS][CVL_GPU_WINOGRAD_POINTS];
} cvl_gpu_winograd;

/* Overlap-save tiles. A load is what one complex transform carries: a complex tile, or two real ones. */
typedef struct cvl_gpu_tiling {
    cvl_gpu_divisor size[3], step[3], count[3]; /* points and outputs of a tile; tiles of a batch item */
    int points, outputs, tiles, loads;          /* products over the axes; the last two are for the whole batch */
    double scale;                               /* 1 / points */
} cvl_gpu_tiling;

#define CVL_GPU_SPAN 1024 /* points or outputs that one block gathers or crops */

typedef struct cvl_gpu_spectral {
    cvl_gpu_problem problem;
    cvl_gpu_tiling tiling;
    void *in, *out, *spectra; /* [load][channel][point]; `spectra` is [out channel][channel of the group][point] */
    int first, count;         /* loads */
    cvl_gpu_divisor spans, channels;
} cvl_gpu_spectral;

#define CVL_GPU_MAX_PASSES 6

/* Butterflies of 2^radix points that lie 2^distance apart, on an axis whose neighbours lie 2^inner apart. */
typedef struct cvl_gpu_pass {
    int radix, distance, inner;
} cvl_gpu_pass;

/* A block holds a piece of a tile: the points whose indices agree in `fixed_bits` bits from bit `low_bits` up. */
typedef struct cvl_gpu_shared_fft {
    cvl_gpu_problem problem;
    cvl_gpu_tiling tiling;
    void *spectra, *buffer; /* `buffer` is [channel][load][point], between the kernels of a long transform */
    cvl_gpu_divisor loads;  /* from `first` */
    int first, low_bits, fixed_bits;
    int passes; /* before the innermost, which always has the largest radix and adjacent points */
    cvl_gpu_pass pass[CVL_GPU_MAX_PASSES];
} cvl_gpu_shared_fft;

#define CVL_GPU_GRADIENT_COLUMNS 4

/* A column is a (channel of the group, tap) pair; one more stands for the bias. */
typedef struct cvl_gpu_gradient {
    cvl_gpu_problem problem; /* its y is dy */
    void *sums, *dw, *dbias; /* sums are [split][out channel][column] */
    int columns, splits, split_pixels;
    cvl_gpu_divisor column_blocks, out_blocks, groups;
} cvl_gpu_gradient;

#define CVL_GPU_COPY_RANK 33 /* a transform's dimensions, its batch's, and the parts of a complex number */

/* A strided copy of reals. */
typedef struct cvl_gpu_strided_copy {
    const void *from;
    void *to;
    int rank, count;
    cvl_gpu_divisor n[CVL_GPU_COPY_RANK];
    int64_t from_stride[CVL_GPU_COPY_RANK], to_stride[CVL_GPU_COPY_RANK];
} cvl_gpu_strided_copy;

#endif
