/* ---- Streams ------------------------------------------------------------------------------------------------ */

/* A causal filter, fed in chunks of any size: y[t, o] = sum of h[o, i, k] * x[t * decimation - k, i].
   One thread at a time may use a stream. */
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
} convolo_stream_config;

/* `h` is dense (out channels, in channels / groups, taps), and is copied. Of the options, the effort, the time limit,
   direct_only, the workspace limit, the tuning and the cancellation apply. A stream runs on the calling thread. */
CONVOLO_API convolo_status convolo_stream_create(convolo_stream **stream, const convolo_stream_config *config,
                                                 const void *h, const convolo_options *options);
CONVOLO_API void convolo_stream_destroy(convolo_stream *stream);

/* A frame is one sample of each channel, interleaved. Reads `frames` frames, writes the outputs that they complete,
   and sets *written, unless it is NULL, to their number: at most frames / decimation, rounded up. `y` may be `x` if
   there are no more output channels than input channels. Never allocates, locks or plans. */
CONVOLO_API convolo_status convolo_stream_process(convolo_stream *stream, const void *x, int64_t frames, void *y,
                                                  int64_t *written);
/* Writes the tail, as for taps - 1 frames of silence, and resets the stream. A stream that got no input has no tail. */
CONVOLO_API convolo_status convolo_stream_flush(convolo_stream *stream, void *y, int64_t *written);
/* Forgets all input. */
CONVOLO_API void convolo_stream_reset(convolo_stream *stream);

/* How many frames the next call will write: process with this many frames, and flush. */
CONVOLO_API int64_t convolo_stream_output_frames(const convolo_stream *stream, int64_t frames);
CONVOLO_API int64_t convolo_stream_tail_frames(const convolo_stream *stream);
/* The frames of delay that the stream adds to the filter's own: 0. */
CONVOLO_API int64_t convolo_stream_latency(const convolo_stream *stream);
/* The chosen head and partitions, for people to read, such as "direct 64 + 15x64 + 14x512". */
CONVOLO_API const char *convolo_stream_algorithm(const convolo_stream *stream);
