/* What the three ways of running share: whole arrays, a stream, and a saved function. */
#ifndef CVL_CLI_RUN_H
#define CVL_CLI_RUN_H

#include "cli/geometry.h"
#include "formats/sink.h"

/* What a .npy file's axes are: all convolved, or with a batch and channels. */
typedef enum run_layout { LAYOUT_PLAIN, LAYOUT_CHANNELS_FIRST, LAYOUT_CHANNELS_LAST } run_layout;

enum { NOT_GIVEN = -1 };

typedef struct run_job {
    cli_geometry geometry;
    cli_planning planning;
    run_layout layout;
    int type; /* a convolo_type, or NOT_GIVEN */
    double scale, clamp[2];
    cli_axes size, taps; /* of a gradient; their counts are 0 if not given */
    const char *bias_text, *bias_gradient_path, *function_path;
    int block;
    bool verbose;

    source input, kernel, bias;
    sink_settings output;
    sink sink;
} run_job;

static inline bool run_has_clamp(const run_job *job) {
    return job->clamp[0] > -__builtin_inf() || job->clamp[1] < __builtin_inf();
}

/* True if `done`; otherwise prints the message of formats/. */
static inline bool run_check(bool done) { return done || cli_fail("%s", format_error()); }

/* ---- run_shapes.c: between the files' axes and the library's ---- */

typedef struct run_shapes {
    int rank;
    int64_t input_channels, kernel_channels; /* with the plain layout */
    bool keeps_channel_axis;                 /* even if it has length 1 */
} run_shapes;

/* NumPy's promotion of the inputs, or --type. */
bool run_choose_type(const run_job *job, convolo_type *type);
/* Checks that the files go together. */
bool run_match_shapes(const run_job *job, run_shapes *shapes);
/* Turns the views of the files into (batch, channels, axes...) and the weights' order, and sets the groups. */
void run_to_library_axes(run_job *job, const run_shapes *shapes);
void run_to_file_axes(const run_job *job, const run_shapes *shapes, array *result);

/* ---- The ways of running. Each writes to job->sink, and leaves it to be committed. ---- */

bool run_arrays(run_job *job);
bool run_function(run_job *job);
bool run_stream(run_job *job);
/* Why the job cannot be streamed, or NULL. */
const char *run_stream_obstacle(const run_job *job);

/* Opens the sink for a result of this type and shape. */
bool run_open_output(run_job *job, const array *form);
/* For --verbose. */
void run_tell_choice(const run_job *job, const char *algorithm, int threads);

#endif
