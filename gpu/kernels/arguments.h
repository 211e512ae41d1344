/* What the host passes to the kernels. Each kernel takes one of these structs, by value. */
#ifndef CVL_GPU_KERNELS_ARGUMENTS_H
#define CVL_GPU_KERNELS_ARGUMENTS_H

#include "core/border.h"

/* Division of any n below 2^31 by a multiplication. */
typedef struct cvl_gpu_divisor {
    int value, shift;
    unsigned multiplier;
} cvl_gpu_divisor;

/* As cvl_axis. The wrapper keeps lengths, and offsets within one channel, to 32 bits. */
typedef struct cvl_gpu_axis {
    int n, stride, dilation, before, x_stride, y_stride;
    cvl_gpu_divisor out, taps;
    convolo_mode mode;
    int64_t w_stride;
} cvl_gpu_axis;

enum {
    CVL_GPU_ALPHA = 0,
    CVL_GPU_BETA = 2,
    CVL_GPU_FILL = 4,
    CVL_GPU_LOW = 6,
    CVL_GPU_HIGH = 7,
    CVL_GPU_SLOPE = 8,
    CVL_GPU_SCALARS = 9
};

/* What the gather makes of a sample. Skipping NaN takes a run with each of the last two. */
typedef enum cvl_gpu_reading { CVL_GPU_AS_IT_IS, CVL_GPU_ZERO_FOR_NAN, CVL_GPU_ONE_IF_VALID } cvl_gpu_reading;

/* As cvl_problem, with the arrays of one call. */
typedef struct cvl_gpu_problem {
    cvl_gpu_axis axis[3];
    int batch, groups, group_in, taps;
    cvl_gpu_divisor group_out, outputs;
    int folds; /* some axis has a mode other than zeros */
    int conjugate;

    convolo_storage x_storage;
    cvl_gpu_reading reading;
    int edits;     /* there is a fill value, or the reading changes samples */
    int copies;    /* samples need neither that nor a conversion */
    int line_mask; /* the address bits that are 0 where a vector of x can be loaded whole; all, if none can */

    convolo_storage y_storage, residual_storage;
    convolo_activation activation;
    int reads_output, clamps, truncates;
    int only_clamps;        /* after the bias, and y is native or a 16-bit float beside single precision */
    int has_vector_outputs; /* likewise, and y is native with adjacent outputs */
    int joins_outputs;      /* the outputs of a channel lie evenly spaced from row to row */

    int64_t x_batch_stride, x_channel_stride, y_batch_stride, y_channel_stride, w_out_stride, w_in_stride;
    float single_scalars[CVL_GPU_SCALARS];
    double double_scalars[CVL_GPU_SCALARS];
    const void *x, *w, *bias, *scale, *residual;
    void *y;
    void *plain; /* dense (out, in, taps...) weights, already conjugated */
    void *facts; /* of each output channel's weights: see guard.cuh */
} cvl_gpu_problem;

#define CVL_GPU_THREADS 256             /* in a block, unless the kernel says otherwise */
#define CVL_GPU_VECTOR_BYTES 16         /* the most that a thread moves with one instruction */
#define CVL_GPU_STATIC_SHARED_BYTES 256 /* that any kernel may take beside what its launch gives */
#define CVL_GPU_FACTS 6                 /* reals for each output channel */

typedef struct cvl_gpu_plain_weights {
    cvl_gpu_problem problem;
    double magnification; /* of round-off by Winograd's tiles; else 0 */
} cvl_gpu_plain_weights;

/* The sums of the valid samples, and of the weights that met them, lie alike. */
typedef struct cvl_gpu_missing {
    cvl_gpu_problem problem, validity; /* the second one's y holds the weights' sums */
    const void *sums;
    int by_pixel, spreads_round_off;
    cvl_gpu_divisor channels, pixels;
} cvl_gpu_missing;

/* Sums for some pixels from `first`, in rows of whole vectors. A pixel is one position of one batch item. A row holds
   one channel's pixels, or `by_pixel` one pixel's channels of a group. */
typedef struct cvl_gpu_sums {
    cvl_gpu_problem problem;
    void *sums;
    const float *units; /* of each output channel's sums; NULL: 1 */
    int splits, first, count, by_pixel;
    cvl_gpu_divisor lines, groups; /* vectors in a row */
    int64_t split_stride, group_stride, pitch;
} cvl_gpu_sums;

/* The samples of some pixels from `first` as matrices, one for each slice of the pixels and group. A row holds one
   (channel, tap)'s pixels, or `by_pixel` one pixel's (tap, channel)s. Pixels past the last give zeros. */
typedef struct cvl_gpu_columns {
    cvl_gpu_problem problem;
    void *columns;
    convolo_storage format; /* native, or x's 16-bit float */
    int first, count, by_pixel, conjugates;
    cvl_gpu_divisor lines, slice, groups; /* vectors of all the pixels, or of a group's channels; pixels of a slice */
    cvl_gpu_divisor group_in;
    int64_t slice_stride, group_stride, pitch;
} cvl_gpu_columns;

/* The weights as a matrix for each group, whose terms are in the order of the columns'. In a 16-bit format each output
   channel may have a second row, for what the first one rounded away. */
typedef struct cvl_gpu_weight_rows {
    cvl_gpu_problem problem;
    void *rows;
    float *units;
    convolo_storage format;
    int by_pixel, pieces, piece_rows;
    int64_t pitch;
} cvl_gpu_weight_rows;

/* The direct kernels slide down an image's axis 1, with their lanes along axis 2. A signal is cut into rows of one
   vector, and so slid along too. Lengths in shared memory count elements. */
typedef struct cvl_gpu_direct {
    cvl_gpu_problem problem;
    void *weights;                /* [block of outputs][tap on axis 0][channel][run][tap across][run_pitch] */
    int is_signal, height;        /* the threads are `width` across and `height` deep */
    cvl_gpu_divisor width, lines; /* the latter in vectors */
    cvl_gpu_divisor across, down, out_blocks; /* tiles on axes 2 and 1; blocks of outputs in a group */
    cvl_gpu_divisor groups, phases, runs;     /* a run is a series of taps that meet consecutive rows of a phase */
    int slide_taps, slide_dilation, across_taps, across_dilation, across_stride;
    int lead;                    /* samples before the first window, from where a row's vectors are aligned */
    int rows, columns, vectors;  /* of the input that a tile stages */
    cvl_gpu_divisor row_vectors; /* for a signal, its phases */
    int phase_length, pitch;     /* the tile is [vector of columns][phase][row][column of the vector] */
    int copied_rows; /* that the threads copy at once from an interior tile; 0 if its rows are not whole vectors */
    int block_outputs, run_pitch;
    int stage_channels, tile_size, weight_size; /* the sizes are one channel's */
} cvl_gpu_direct;

#define CVL_GPU_RUN 8 /* outputs, and taps, that a thread of the next kernel and of the gradient's takes at once */
#define CVL_GPU_CHANNEL_THREADS 128

typedef struct cvl_gpu_channels {
    cvl_gpu_problem problem;
    void *weights;                       /* [tap][channel] */
    cvl_gpu_divisor lines, runs, stride; /* threads across the channels; the other two are axis 2's */
    int threads;
} cvl_gpu_channels;

#define CVL_GPU_GEMM_STAGES 3
#define CVL_GPU_GEMM_STEP_BYTES 64 /* of the reduction, in one stage */

typedef struct cvl_gpu_gemm {
    cvl_gpu_sums sums; /* stored only if there is more than one split */
    void *weights;     /* [group][row tile][split][step][term of the step][row] */
    cvl_gpu_divisor row_tiles, column_tiles, splits, channels;
    int rows, ranges, steps; /* each step takes terms from `ranges` parts of a split, one for each loading thread */
} cvl_gpu_gemm;

#define CVL_GPU_WINOGRAD_POINTS 6
#define CVL_GPU_WINOGRAD_SURVEY 6 /* words for each tile and group */

/* Winograd tiles over axes 1 and 2. Taps on axis 0 join the channels. */
typedef struct cvl_gpu_winograd {
    cvl_gpu_problem problem;
    void *planes;      /* [point][group][channel][count], or `by_tile` [count][channel]; weights have [out][channel] */
    unsigned *surveys; /* [word][group][count] */
    int first, total, by_tile, outputs[2];
    cvl_gpu_divisor count, channels, tiles[2], dilation[2];
    float single_matrix[2][CVL_GPU_WINOGRAD_POINTS][CVL_GPU_WINOGRAD_POINTS];
    double double_matrix[2][CVL_GPU_WINOGRAD_POINTS][CVL_GPU_WINOGRAD_POINTS];
} cvl_gpu_winograd;

/* Along one axis: outputs `period` apart meet the same samples, `tap_period` taps earlier. So the windows of a cell of
   `members` such outputs have about half of their samples in common. Outputs outside [first, end) meet too few samples
   to be judged that way. */
typedef struct cvl_gpu_cells {
    int period, tap_period, members, first, end;
    cvl_gpu_divisor phases, count; /* in a tile */
} cvl_gpu_cells;

/* Overlap-save tiles. A load is what one complex transform carries: a complex tile, or two real ones. */
typedef struct cvl_gpu_tiling {
    cvl_gpu_divisor size[3], step[3], count[3]; /* points and outputs of a tile; tiles of a batch item */
    cvl_gpu_divisor size_lines, step_lines;     /* those of a row in vectors, rounded up */
    int lead;                                   /* as the direct kernels' */
    int has_vector_rows;                        /* of whole vectors, which x holds as they are */
    int points, outputs, tiles, loads;          /* products over the axes; the last two are for the whole batch */
    int point_lines, output_lines, cell_count;
    cvl_gpu_cells cells[3];
    double scale; /* 1 / points */
} cvl_gpu_tiling;

/* What the guard has found in one group of a load. It starts as zeros. */
typedef struct cvl_gpu_survey {
    unsigned top, has_negative, fails;
} cvl_gpu_survey;

typedef struct cvl_gpu_judge {
    cvl_gpu_problem problem;
    cvl_gpu_tiling tiling;
    cvl_gpu_survey *surveys; /* [load][group] */
    int first;
    cvl_gpu_divisor groups, spans;
} cvl_gpu_judge;

#define CVL_GPU_SPAN_LINES 4 /* vectors that one thread gathers or crops */
#define CVL_GPU_SPAN 1024    /* points that one block multiplies */

typedef struct cvl_gpu_spectral {
    cvl_gpu_problem problem;
    cvl_gpu_tiling tiling;
    void *in, *out, *spectra; /* [load][channel][point]; `spectra` is [out channel][channel of the group][point] */
    cvl_gpu_survey *surveys;  /* NULL for a weight gradient */
    void *sums;               /* a weight gradient's, [out channel][channel of the group][tap] */
    int first, count;         /* loads */
    int lane_bits;            /* of the channels that neighbouring threads take */
    cvl_gpu_divisor spans, channels, group_in;
} cvl_gpu_spectral;

#define CVL_GPU_MAX_PASSES 6
#define CVL_GPU_MOST_THREAD_POINTS 32

/* Butterflies of 2^radix points that lie 2^distance apart, on an axis whose neighbours lie 2^inner apart. */
typedef struct cvl_gpu_pass {
    int radix, distance, inner;
} cvl_gpu_pass;

/* A block holds a piece of a tile: the points whose indices agree in `fixed_bits` bits from bit `low_bits` up. */
typedef struct cvl_gpu_shared_fft {
    cvl_gpu_problem problem;
    cvl_gpu_tiling tiling;
    void *spectra, *buffer; /* `buffer` is [channel][load][point], between the kernels of a long transform */
    cvl_gpu_survey *surveys;
    cvl_gpu_divisor loads; /* from `first` */
    int first, low_bits, fixed_bits;
    int passes; /* before the innermost, which always has the largest radix and adjacent points */
    cvl_gpu_pass pass[CVL_GPU_MAX_PASSES];
} cvl_gpu_shared_fft;

/* A thread sums runs of outputs `period` apart on axis 2, for a chunk of taps `tap_period` apart, of one pair of an
   output channel and a channel of its group. */
typedef struct cvl_gpu_gradient {
    cvl_gpu_problem problem; /* its y is dy */
    void *sums, *bias_sums;  /* [split][out channel][channel of the group][tap], or NULL; [split][out channel] */
    int period, tap_period, pairs, lane_bits, split_runs, all_runs;
    cvl_gpu_divisor channels, pair_blocks, chunks, tap_rows, tap_phases, runs, phases;
} cvl_gpu_gradient;

/* A weight gradient's partial sums. A row holds an output channel's (channel, tap)s, or `by_pixel` (tap, channel)s. */
typedef struct cvl_gpu_gradient_sums {
    cvl_gpu_problem problem;
    const void *sums, *bias_sums;
    void *dw, *dbias;
    int splits, bias_splits, by_pixel, lane_bits; /* a block finishes 2^lane_bits results */
    cvl_gpu_divisor terms, group_in;
    int64_t pitch;
} cvl_gpu_gradient_sums;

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
