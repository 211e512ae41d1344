/* convolo run on a sound, block by block in constant memory.

   A stream gives every stride-th sample of the full convolution, starting with the first. Silence fed before the input
   moves that grid onto the wanted outputs, the ones before them are dropped, and silence after it is the other pad. */
#include "cli/progress.h"
#include "cli/run.h"

#include <inttypes.h>
#include <string.h>

/* Longer blocks make the filter cheaper, but only if they really arrive: a pipe delivers little at a time. */
enum { FILE_BLOCK = 16384, PIPE_BLOCK = 1024, MAX_STREAMED_PAD = 1 << 24, MAX_STREAMED_UPSAMPLING = 1024 };

typedef struct streamer {
    run_job *job;
    run_shapes shapes;
    convolo_stream *stream;
    array read, x, y; /* (block, channels): in the file's type, and in the stream's */
    int64_t to_drop, frames_read;
    int64_t to_keep; /* once the end is known */
} streamer;

const char *run_stream_obstacle(const run_job *job) {
    const cli_geometry *g = &job->geometry;
    const convolo_options *options = &job->planning.options;
    convolo_padding padding = g->padding.kind[0];
    file_format format;
    format_of_extension(job->output.extension, &format);
    if (job->no_stream)
        return "--no-stream is given";
    if (!source_is_sound(&job->input) || job->layout != LAYOUT_PLAIN || g->operation != CONVOLO_FORWARD)
        return "this is not a forward convolution of a sound";
    if (g->padding.count + g->mode.count + g->stride.count + g->dilation.count + g->output_padding.count > 5 ||
        g->stride.value[0] < 1 || g->stride.value[0] > MAX_STREAMED_PAD || g->dilation.value[0] != 1 ||
        g->output_padding.value[0] != 0 || g->padding.before[0] > MAX_STREAMED_PAD ||
        g->padding.after[0] > MAX_STREAMED_PAD)
        return "a stream has no dilation, and no stride or pad above 2^24";
    if (g->mode.value[0] != CONVOLO_MODE_ZEROS && padding != CONVOLO_PAD_VALID)
        return "a stream has only zeros outside";
    if (cli_pads_depend_on_length(g, 0) || job->input.values.data)
        return "with a stride, these pads depend on the input's length";
    if (job->bias_text || run_has_clamp(job) || job->function_path)
        return "a stream has no --bias, --clamp or --save-function";
    if (run_epilogue_flag(job))
        return "a stream has no fill, missing values, exact sums, storage type or epilogue";
    if (g->upsampling.count > 1 || g->upsampling.value[0] < 1 || g->upsampling.value[0] > MAX_STREAMED_UPSAMPLING ||
        (g->upsampling.value[0] > 1 && padding != CONVOLO_PAD_FULL))
        return "a stream upsamples only with full padding, and by at most 1024";
    if (options->algorithm || options->device == CONVOLO_DEVICE_GPU)
        return "a stream has its own algorithm, on the CPU";
    if (!format_is_sound(format) && (format != FORMAT_NPY || !output_can_seek(job->output.path)))
        return "an image, or a .npy file on a pipe, must start with its length";
    return NULL;
}

/* The kernel as a dense (out, in / groups, taps) impulse response, with the flip, the conjugation and the scale in
   it. */
static bool prepare_taps(run_job *job, const run_shapes *shapes, convolo_type type) {
    array *h = &job->kernel.values;
    if (!run_to_library_axes(job, shapes))
        return false;
    if (!job->geometry.flip)
        array_reverse_axis(h, 2);
    int parts = type_is_complex(h->type) ? 2 : 1;
    if (!run_check(array_pack(h, type_with(parts == 2, type_is_double(type)))))
        return false;
    for (int64_t i = 0, reals = array_elements(h) * parts; i < reals; i++)
        array_set_real(h, i, array_real(h, i) * (job->geometry.conjugate && i % parts ? -job->scale : job->scale));
    return true;
}

/* Some frames of y, with the axes that the file has. */
static array shown_frames(const streamer *s, int64_t first, int64_t count) {
    array view = array_slice(&s->y, 0, first, count);
    if (view.shape[1] == 1)
        array_remove_axis(&view, 1);
    return view;
}

static bool start(streamer *s) {
    run_job *job = s->job;
    convolo_type type;
    if (!run_choose_type(job, &type) || !run_match_shapes(job, &s->shapes) || !prepare_taps(job, &s->shapes, type))
        return false;
    const array *h = &job->kernel.values;
    const convolo_stream_config config = {
        .struct_size = sizeof config,
        .type = type,
        .real_taps = type_is_complex(type) && !type_is_complex(h->type),
        .taps = h->shape[2],
        .in_channels = job->input.channels,
        .out_channels = h->shape[0],
        .groups = job->geometry.groups,
        .decimation = job->geometry.stride.value[0],
        .block = job->block                ? job->block
                 : job->input.file.is_pipe ? PIPE_BLOCK
                                           : FILE_BLOCK,
        .upsampling = job->geometry.upsampling.value[0],
    };
    int64_t most_outputs = config.block * config.upsampling / config.decimation + config.upsampling;
    const int64_t in_shape[] = {config.block, config.in_channels}, out_shape[] = {most_outputs, config.out_channels};
    if (!cli_check(convolo_stream_create(&s->stream, &config, h->data, &job->planning.options)) ||
        !run_check(array_create(&s->read, job->input.type, 2, in_shape, NULL) &&
                   array_create(&s->x, type, 2, in_shape, NULL) && array_create(&s->y, type, 2, out_shape, NULL)))
        return false;
    if (job->verbose)
        cli_say("streaming through %s", convolo_stream_algorithm(s->stream));
    array form = shown_frames(s, 0, 0);
    return run_open_output(job, &form);
}

static bool filter_block(streamer *s, const void *x, int64_t frames) {
    int64_t written;
    if (!cli_check(convolo_stream_process(s->stream, x, frames, s->y.data, &written)))
        return false;
    int64_t dropped = written < s->to_drop ? written : s->to_drop;
    s->to_drop -= dropped;
    array kept = shown_frames(s, dropped, written - dropped < s->to_keep ? written - dropped : s->to_keep);
    s->to_keep -= kept.shape[0];
    return run_check(sink_write(&s->job->sink, &kept));
}

static bool filter_silence(streamer *s, int64_t frames) {
    memset(s->x.data, 0, (size_t)array_elements(&s->x) * type_bytes(s->x.type));
    for (int64_t block = s->x.shape[0]; frames > 0; frames -= block)
        if (!filter_block(s, s->x.data, frames < block ? frames : block))
            return false;
    return true;
}

static void report_progress(const streamer *s) {
    char seconds[32] = "", percent[32] = "";
    double share = source_progress(&s->job->input);
    if (s->job->output.rate)
        snprintf(seconds, sizeof seconds, ", %.1f s", (double)s->frames_read / s->job->output.rate);
    if (share >= 0)
        snprintf(percent, sizeof percent, ", %.0f%%", 100 * share);
    cli_progress_show("%" PRId64 " frames%s%s", s->frames_read, seconds, percent);
}

static bool filter_input(streamer *s) {
    for (;;) {
        array block = s->read, converted = s->x;
        if (!run_check(source_read(&s->job->input, &block)))
            return false;
        if (block.shape[0] == 0)
            return true;
        converted.shape[0] = block.shape[0];
        if (block.type != converted.type)
            array_copy(&converted, &block);
        if (!filter_block(s, block.type == converted.type ? block.data : converted.data, block.shape[0]))
            return false;
        s->frames_read += block.shape[0];
        if (cli_progress_is_due())
            report_progress(s);
    }
}

static bool filter_all(streamer *s) {
    const run_job *job = s->job;
    int64_t reach = job->kernel.values.shape[2] - 1, stride = job->geometry.stride.value[0], before, after;
    cli_find_pads(&job->geometry, 0, 0, reach + 1, &before, &after);
    int64_t first = reach - before; /* the first wanted output, in the full convolution */
    int64_t lead = first < 0 ? -first : (stride - first % stride) % stride;
    s->to_drop = (first + lead) / stride;
    bool done = filter_silence(s, lead) && filter_input(s);
    cli_progress_clear();
    if (done && s->frames_read == 0)
        return cli_fail("%s is empty", job->input.name);
    if (done && s->frames_read + before + after <= reach)
        return cli_fail("the kernel does not fit: it has %" PRId64 " taps, and the padded input %" PRId64 " samples",
                        reach + 1, s->frames_read + before + after);
    int64_t up = job->geometry.upsampling.value[0];
    if (up > 1) /* the last frame of silence reaches past the end */
        s->to_keep = convolo_stream_tail_frames(s->stream);
    return done && filter_silence(s, (after + up - 1) / up);
}

bool run_stream(run_job *job) {
    streamer s = {.job = job, .to_keep = INT64_MAX};
    bool done = start(&s) && filter_all(&s);
    convolo_stream_destroy(s.stream);
    array_free(&s.read);
    array_free(&s.x);
    array_free(&s.y);
    return done;
}
