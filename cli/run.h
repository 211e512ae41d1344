/* What the ways of running share: whole arrays, tiles of a large one, a stream, and a saved function. */
#ifndef CVL_CLI_RUN_H
#define CVL_CLI_RUN_H

#include "cli/geometry.h"
#include "formats/sink.h"
#include "formats/source.h"

/* What a .npy file's axes are: all convolved, or with a batch and channels. */
typedef enum run_layout { LAYOUT_PLAIN, LAYOUT_CHANNELS_FIRST, LAYOUT_CHANNELS_LAST } run_layout;

enum { NOT_GIVEN = -1 };

/* What becomes of an image's alpha. */
typedef struct run_alpha {
    enum { ALPHA_IS_CHANNEL, ALPHA_IS_KEPT, ALPHA_IS_WEIGHT } role;
    bool is_premultiplied;
    double opaque;          /* in the input */
    double gain;            /* as a weight: the kernel's sum, times the scale */
    double lowest, highest; /* as a weight: the range of the colours, which no average leaves */
    array plane;            /* if it is kept: the input's */
} run_alpha;

typedef struct run_job {
    const char *input_path, *kernel_path, *hdu;
    int raw, bits; /* indices among the flags' choices, or NOT_GIVEN */
    int channels;
    cli_geometry geometry;
    cli_planning planning;
    run_layout layout;
    int type; /* a convolo_type, or NOT_GIVEN */
    double scale, clamp[2];
    cli_axes size, taps; /* of a gradient; their counts are 0 if not given */
    const char *scale_path, *residual_path, *bias_text, *bias_gradient_path, *function_path;
    int block;
    size_t memory;     /* for the tiles of a large array; 0 if not given */
    int filters_alpha; /* as one more channel */
    bool no_stream, normalize, resample, verbose;

    source input, kernel, bias, scales, residual;
    double given_scale; /* before --normalize */
    run_alpha alpha;
    sink_settings output;
    sink sink;
} run_job;

static inline bool run_has_clamp(const run_job *job) {
    return job->clamp[0] > -__builtin_inf() || job->clamp[1] < __builtin_inf();
}

/* The first flag that is given among those which act on the sum and which a stream cannot follow, or NULL. */
static inline const char *run_epilogue_flag(const run_job *job) {
    return job->scale_path             ? "--scale with a file"
           : job->residual_path        ? "--residual"
           : job->geometry.activation  ? "--activation"
           : job->geometry.skips_nan   ? "--nan interpolate"
           : job->geometry.fill != 0   ? "--fill"
           : job->geometry.exact       ? "--exact"
           : job->geometry.out_storage ? "--out-type"
                                       : NULL;
}

/* True if `done`; otherwise prints the message of formats/. */
static inline bool run_check(bool done) { return done || cli_fail("%s", format_error()); }

/* ---- run_inputs.c ---- */

extern const char *const run_raw_names[];
/* Loads the kernel and the epilogue's arrays, and reads the input's header. */
bool run_open_inputs(run_job *job);

/* ---- run_gain.c ---- */

/* Of a real kernel's weights, and of their magnitudes. */
bool run_sum_kernel(run_job *job, double *sum, double *magnitude);
/* Divides job->scale by the kernel's sum. */
bool run_normalize(run_job *job);

/* ---- run_output.c ---- */

/* Settles the output's format and samples. */
bool run_choose_output(run_job *job);
/* Opens the sink for a result of this type and shape. */
bool run_open_output(run_job *job, const array *form);
/* Says what was clipped or left out. */
void run_report(const run_job *job);

/* ---- run_shapes.c: between the files' axes and the library's ---- */

typedef struct run_shapes {
    int rank;
    /* With the plain layout: */
    int64_t input_channels, kernel_channels;
    bool keeps_channel_axis; /* even if it has length 1 */
    bool is_true_stereo;
    int stack_rank; /* the leading axes that count planes; they are the batch */
    int64_t stack[ARRAY_MAX_DIMS];
} run_shapes;

/* The axes of a file that a kernel may run along: all but its channels. */
int run_rank_of(const source *s);
/* NumPy's promotion of the inputs, or --type. */
bool run_choose_type(const run_job *job, convolo_type *type);
/* Checks that the files go together. */
bool run_match_shapes(const run_job *job, run_shapes *shapes);
/* Turns the views of the files into (batch, channels, axes...) and the weights' order, and sets the groups. */
bool run_to_library_axes(run_job *job, const run_shapes *shapes);
void run_to_file_axes(const run_job *job, const run_shapes *shapes, array *result);

/* ---- run_alpha.c. Arrays are in the files' axes, and may have any strides. ---- */

/* Decides what becomes of a loaded input's alpha, and weights the colours by it if need be. */
bool run_prepare_alpha(run_job *job);
/* For the result, once the sink is open. */
void run_finish_alpha(const run_job *job, const array *result);
/* Takes the alpha out of an image that serves as the kernel. */
void run_flatten_kernel_alpha(run_job *job);

/* ---- run_problem.c ---- */

/* Which of the problem's arrays the input, the kernel and the result are, by operation. */
typedef struct run_roles {
    convolo_array input, kernel, result;
} run_roles;
extern const run_roles run_roles_of[];

/* The job's problem on an input of this type and shape, and its function. */
bool run_state_problem(const run_job *job, const cli_geometry *geometry, const array *input, convolo_problem **problem);
bool run_create_function(run_job *job, const convolo_problem *problem, const convolo_options *options,
                         convolo_function **function);

/* ---- The ways of running. Each writes to job->sink, and leaves it to be committed. ---- */

bool run_arrays(run_job *job);
bool run_function(run_job *job);
bool run_stream(run_job *job);
/* Why the job cannot be streamed, or NULL. */
const char *run_stream_obstacle(const run_job *job);

/* For run_arrays, with the files in the library's axes. `result` is a form, with no data. */
bool run_needs_tiles(const run_job *job, const array *result);
bool run_tiles(run_job *job, const array *result);

/* Copies --residual into a view that has the result's shape, in the files' axes. */
bool run_fill_residual(run_job *job, const array *view);

/* For --verbose. */
void run_tell_choice(const run_job *job, const char *algorithm, int threads);

#endif
