/* Reads sounds, through libsndfile. Full scale is 1.

   Where the samples are raw numbers in one run, libsndfile reads the header, and then just that run as a file without
   one. So neither a wrong length nor a pipe that cannot go back misleads it. Other sounds are spooled from a pipe. */
#include "config.h"
#include "formats/readers.h"

#ifdef CVL_HAVE_SNDFILE

#include "formats/audio_extent.h"
#include "formats/speakers.h"

#include <assert.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES_TO_RECOGNISE = 1 << 16 };
static const int64_t ENDLESS = (int64_t)1 << 60;

typedef struct decoder {
    SNDFILE *handle;
    SF_INFO info;
    audio_extent extent;
    channel_order order;
    int64_t frame_bytes; /* of a raw run; else 0 */
    int64_t frames;      /* so far */
    struct {
        int64_t start, length; /* what libsndfile takes for the file */
        int64_t readable;      /* how much of that it gets */
    } window;
} decoder;

/* ---- The file as libsndfile sees it ---- */

static decoder *decoder_of(void *client) { return ((source *)client)->decoder; }
static sf_count_t window_length(void *client) { return decoder_of(client)->window.length; }
static sf_count_t window_tell(void *client) { return ((source *)client)->position - decoder_of(client)->window.start; }

static sf_count_t window_seek(sf_count_t offset, int whence, void *client) {
    int64_t base = whence == SEEK_CUR ? window_tell(client) : whence == SEEK_END ? window_length(client) : 0;
    if (offset < -base || offset > 2 * ENDLESS - base)
        return -1;
    ((source *)client)->position = decoder_of(client)->window.start + base + offset;
    return base + offset;
}

static sf_count_t window_read(void *to, sf_count_t bytes, void *client) {
    source *s = client;
    int64_t room = decoder_of(s)->window.readable - window_tell(s);
    int64_t got = input_read(&s->file, s->position, to, bytes < room ? bytes : room);
    for (int64_t field = decoder_of(s)->extent.caf_length_at, at = field; field && at < field + 8; at++)
        if (at >= s->position && at < s->position + got) /* as if there were no samples */
            ((uint8_t *)to)[at - s->position] = at == field + 7 ? 4 : 0;
    s->position += got;
    return got;
}

static bool open_window(source *s, int64_t start, int64_t length, int64_t readable) {
    static SF_VIRTUAL_IO window = {window_length, window_seek, window_read, NULL, window_tell};
    decoder *d = s->decoder;
    if (d->handle)
        sf_close(d->handle);
    if (start == 0)
        d->info = (SF_INFO){0};
    d->window.start = s->position = start;
    d->window.length = length;
    d->window.readable = readable;
    d->handle = sf_open_virtual(&window, SFM_READ, &d->info, s);
    if (!d->handle && sf_error(NULL) == SF_ERR_UNRECOGNISED_FORMAT)
        return format_fail("it is not a .npy file, text, a sound, a PNG, TIFF or FITS image, or a saved function; "
                           "samples without a header need --raw");
    return d->handle || format_fail("libsndfile: %s", sf_strerror(NULL));
}

/* ---- The header ---- */

/* 0 for encodings whose samples depend on each other. */
static int sample_bytes(int format) {
    switch (format & SF_FORMAT_SUBMASK) {
    case SF_FORMAT_PCM_S8:
    case SF_FORMAT_PCM_U8:
    case SF_FORMAT_ULAW:
    case SF_FORMAT_ALAW:
        return 1;
    case SF_FORMAT_PCM_16:
        return 2;
    case SF_FORMAT_PCM_24:
        return 3;
    case SF_FORMAT_PCM_32:
    case SF_FORMAT_FLOAT:
        return 4;
    case SF_FORMAT_DOUBLE:
        return 8;
    default:
        return 0;
    }
}

static bool has_raw_run(const decoder *d) { return d->extent.offset > 0 && sample_bytes(d->info.format) > 0; }

static bool holds_its_samples(const decoder *d, int64_t end) {
    int64_t held = end > d->extent.offset ? end - d->extent.offset : 0;
    return held >= d->extent.bytes || format_fail("it is cut short: it declares %lld bytes of samples, and has %lld",
                                                  (long long)d->extent.bytes, (long long)held);
}

/* Without waiting for more than the header, if that is enough; and without spooling what is no sound. */
static bool open_header(source *s) {
    decoder *d = s->decoder;
    input_file *in = &s->file;
    if (in->is_pipe && d->extent.offset > 0) {
        int64_t length = d->extent.offset + (d->extent.bytes > 0 ? d->extent.bytes : BYTES_TO_RECOGNISE);
        if (open_window(s, 0, length, d->extent.offset) && has_raw_run(d))
            return true;
    } else if (in->is_pipe && !input_matches(in, 0, "ID3")) {
        int64_t length = input_reach(in, BYTES_TO_RECOGNISE);
        if (!open_window(s, 0, length, length) && sf_error(NULL) == SF_ERR_UNRECOGNISED_FORMAT)
            return false;
    }
    int64_t length = input_length(in);
    if (!holds_its_samples(d, length))
        return false;
    /* libsndfile refuses some lengths that were never filled in, but not if it cannot see beyond the header. */
    return open_window(s, 0, length, length) ||
           (d->extent.bytes == EXTENT_TO_THE_END && open_window(s, 0, ENDLESS, d->extent.offset) &&
            (has_raw_run(d) || format_fail("its header does not give the length of its samples")));
}

static bool read_metadata(source *s) {
    decoder *d = s->decoder;
    metadata *m = &s->metadata;
    int map[SPEAKER_COUNT], container = d->info.format & SF_FORMAT_TYPEMASK;
    m->ambisonic = sf_command(d->handle, SFC_WAVEX_GET_AMBISONIC, NULL, 0) == SF_AMBISONIC_B_FORMAT;
    if (d->extent.has_vorbis_order)
        d->order = speakers_vorbis_order(s->channels);
    if (__builtin_popcount(d->extent.speakers) == s->channels && d->extent.speakers >> SPEAKER_COUNT == 0)
        m->speakers = d->extent.speakers;
    else if (d->extent.has_vorbis_order || container == SF_FORMAT_FLAC)
        m->speakers = speakers_usual(s->channels);
    else if (s->channels <= SPEAKER_COUNT &&
             sf_command(d->handle, SFC_GET_CHANNEL_MAP_INFO, map, s->channels * (int)sizeof *map))
        m->speakers = speakers_from_map(map, s->channels, &d->order);
    for (int tag = SF_STR_FIRST; tag < SOUND_TAGS; tag++) {
        const char *text = tag == SF_STR_SOFTWARE ? NULL : sf_get_string(d->handle, tag);
        if (text && *text && !blob_set(&m->tags[tag], text, strlen(text)))
            return false;
    }
    return true;
}

static bool open_raw_run(source *s) {
    decoder *d = s->decoder;
    bool big_endian = HOST_IS_BIG_ENDIAN != (sf_command(d->handle, SFC_RAW_DATA_NEEDS_ENDSWAP, NULL, 0) == SF_TRUE);
    int64_t bytes = d->extent.bytes;
    if (bytes == EXTENT_TO_THE_END)
        bytes = s->file.ended ? s->file.size - d->extent.offset : ENDLESS;
    d->frame_bytes = s->channels * sample_bytes(d->info.format);
    assert(d->frame_bytes > 0);
    d->info.format =
        SF_FORMAT_RAW | (d->info.format & SF_FORMAT_SUBMASK) | (big_endian ? SF_ENDIAN_BIG : SF_ENDIAN_LITTLE);
    s->values.shape[0] = bytes == ENDLESS ? -1 : bytes / d->frame_bytes;
    input_forget(&s->file);
    return open_window(s, d->extent.offset, bytes, bytes);
}

/* At the end of a pipe, and at once for a file. */
static void look_beyond_samples(source *s) {
    const audio_extent *e = &((decoder *)s->decoder)->extent;
    if (e->is_chunked && e->bytes > 0 && audio_goes_on(&s->file, e->offset + e->bytes))
        snprintf(s->left_out, sizeof s->left_out, "data after the %lld bytes of samples that its header declares",
                 (long long)e->bytes);
}

bool audio_open(source *s) {
    decoder *d = s->decoder = calloc(1, sizeof *d);
    if (!d)
        return format_fail("out of memory");
    if (!audio_find_extent(&s->file, &d->extent) || !open_header(s))
        return false;
    if (d->extent.frames > d->info.frames)
        return format_fail("it is cut short: it declares %lld frames, and has %lld", (long long)d->extent.frames,
                           (long long)d->info.frames);
    int encoding = d->info.format & SF_FORMAT_SUBMASK;
    bool is_mpeg = encoding >= 0x80 && encoding <= 0x82; /* libsndfile before 1.1 has no names for these */
    bool is_counted = d->info.frames < ENDLESS && (!is_mpeg || d->extent.counts_frames);
    s->code =
        (sample_code){'f', encoding == SF_FORMAT_PCM_32 || encoding == SF_FORMAT_DOUBLE ? 8 : 4, HOST_IS_BIG_ENDIAN};
    s->channels = d->info.channels;
    s->rate = d->info.samplerate;
    s->values = (array){.rank = 2, .shape = {is_counted ? d->info.frames : -1, s->channels}};
    if (!s->file.is_pipe)
        look_beyond_samples(s);
    if (!read_metadata(s) || (has_raw_run(d) && !open_raw_run(s)))
        return false;
    bool lost_its_length = !d->frame_bytes && d->extent.bytes == EXTENT_TO_THE_END && d->info.frames == 0;
    d->info.frames = s->values.shape[0];
    return !lost_its_length || input_length(&s->file) <= d->extent.offset ||
           format_fail("its header declares 0 bytes of samples, though some follow");
}

/* ---- The samples ---- */

static bool ends_well(source *s) {
    decoder *d = s->decoder;
    if (!d->frame_bytes)
        return d->frames >= d->info.frames ||
               format_fail("it is cut short or damaged: %lld of its %lld frames are missing",
                           (long long)(d->info.frames - d->frames), (long long)d->info.frames);
    uint8_t rest[8 * MAX_CHANNELS];
    window_read(rest, sizeof rest, s);
    int64_t bytes = s->position - d->extent.offset, over = bytes % d->frame_bytes;
    if (!holds_its_samples(d, s->position))
        return false;
    if (s->file.is_pipe)
        look_beyond_samples(s);
    bool is_padding = over == 1 && bytes % 2 == 0;
    return over == 0 || is_padding || d->extent.bytes != EXTENT_TO_THE_END ||
           format_fail("it is cut short: it ends %lld bytes into a frame of %lld", (long long)over,
                       (long long)d->frame_bytes);
}

static void reorder(const array *block, const channel_order *order) {
    for (int64_t first = 0, end = block->shape[0] * order->count; first < end; first += order->count) {
        double frame[SPEAKER_COUNT];
        for (int i = 0; i < order->count; i++)
            frame[i] = array_real(block, first + i);
        for (int i = 0; i < order->count; i++)
            array_set_real(block, first + order->place[i], frame[i]);
    }
}

bool audio_read(source *s, array *block) {
    decoder *d = s->decoder;
    if (d->frames == 0 && (d->info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_OGG && !audio_check_ogg(&s->file))
        return false;
    block->shape[0] = type_is_double(s->type) ? sf_readf_double(d->handle, block->data, block->shape[0])
                                              : sf_readf_float(d->handle, block->data, block->shape[0]);
    if (sf_error(d->handle) != SF_ERR_NO_ERROR)
        return format_fail("it is cut short or damaged after %lld frames; libsndfile: %s", (long long)d->frames,
                           sf_strerror(d->handle));
    d->frames += block->shape[0];
    reorder(block, &d->order);
    return block->shape[0] > 0 || ends_well(s);
}

void audio_close(source *s) {
    decoder *d = s->decoder;
    if (d->handle)
        sf_close(d->handle);
    free(d);
}

#endif
