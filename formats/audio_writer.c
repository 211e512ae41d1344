/* Writes sounds, through libsndfile. Its bytes go through s->output, because sf_close ignores a failed last write. */
#include "config.h"
#include "formats/writers.h"

#ifdef CVL_HAVE_SNDFILE

#include "formats/speakers.h"

#include <sndfile.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { PIECE_SAMPLES = 8 * MAX_CHANNELS };

typedef struct encoder {
    SNDFILE *handle;
    int channels;
    channel_order order;
    int64_t room; /* in samples */
} encoder;

/* libsndfile's own list gives "wav" to three containers, and lacks some usual spellings. */
static const struct container {
    const char *extension;
    int format, default_encoding;
    bool suits_pipes; /* it is whole without a second visit to its header */
} containers[] = {
    {"wav", SF_FORMAT_WAV, SF_FORMAT_FLOAT},        {"rf64", SF_FORMAT_RF64, SF_FORMAT_FLOAT},
    {"w64", SF_FORMAT_W64, SF_FORMAT_FLOAT},        {"aiff", SF_FORMAT_AIFF, SF_FORMAT_FLOAT},
    {"aif", SF_FORMAT_AIFF, SF_FORMAT_FLOAT},       {"caf", SF_FORMAT_CAF, SF_FORMAT_FLOAT},
    {"au", SF_FORMAT_AU, SF_FORMAT_FLOAT, true},    {"flac", SF_FORMAT_FLAC, SF_FORMAT_PCM_24, true},
    {"ogg", SF_FORMAT_OGG, SF_FORMAT_VORBIS, true},
};

static sf_count_t file_length(void *out) { return ((output_file *)out)->size; }
static sf_count_t file_tell(void *out) { return ((output_file *)out)->position; }
static sf_count_t file_seek(sf_count_t offset, int whence, void *out) { return output_seek(out, offset, whence); }
static sf_count_t file_read(void *to, sf_count_t bytes, void *out) {
    return (sf_count_t)output_read(out, to, (size_t)bytes);
}
static sf_count_t file_write(const void *data, sf_count_t bytes, void *out) {
    return output_write(out, data, (size_t)bytes) ? bytes : 0;
}

static bool sndfile_failed(SNDFILE *handle) { return format_fail("libsndfile: %s", sf_strerror(handle)); }

static int encoding_for(int bits, const struct container *container) {
    switch (bits) {
    case 8:
        return container->format == SF_FORMAT_WAV ? SF_FORMAT_PCM_U8 : SF_FORMAT_PCM_S8;
    case 16:
        return SF_FORMAT_PCM_16;
    case 24:
        return SF_FORMAT_PCM_24;
    case 32:
        return SF_FORMAT_PCM_32;
    default:
        return container->default_encoding;
    }
}

/* A layout holds only while the channels are those that it describes. */
static uint32_t speakers_of(const sink *s, int channels) {
    uint32_t speakers = s->settings.metadata->speakers;
    return __builtin_popcount(speakers) == channels && !(channels < 3 && speakers == speakers_usual(channels))
               ? speakers
               : 0;
}

static bool state_speakers(const sink *s, const encoder *e, int format) {
    uint32_t speakers = speakers_of(s, e->channels);
    if (s->settings.metadata->ambisonic)
        sf_command(e->handle, SFC_WAVEX_SET_AMBISONIC, NULL, SF_AMBISONIC_B_FORMAT);
    bool has_maps =
        format == SF_FORMAT_WAVEX || format == SF_FORMAT_RF64 || format == SF_FORMAT_CAF || format == SF_FORMAT_AIFF;
    for (int says_front = 0; speakers && has_maps && says_front < 2; says_front++) {
        int map[SPEAKER_COUNT];
        speakers_to_map(speakers, says_front, map);
        if (sf_command(e->handle, SFC_SET_CHANNEL_MAP_INFO, map, e->channels * (int)sizeof *map))
            return true;
    }
    return speakers_are_usual(speakers, e->channels) ||
           format_fail("a .%s file would put its channels on other speakers than %s; write .wav or .rf64",
                       s->settings.extension, speakers_as_text(speakers).text);
}

static bool open_handle(sink *s, const struct container *container, SF_INFO *info) {
    static SF_VIRTUAL_IO file = {file_length, file_seek, file_read, file_write, file_tell};
    encoder *e = s->encoder;
    int descriptor = fileno(s->output.stream);
    bool is_live = container->suits_pipes && lseek(descriptor, 0, SEEK_CUR) < 0;
    if (!is_live && !output_spool(&s->output))
        return false;
    /* AU says that its length is unknown only if libsndfile sees the pipe. It holds nothing back for the close. */
    e->handle = is_live && container->format == SF_FORMAT_AU ? sf_open_fd(descriptor, SFM_WRITE, info, SF_FALSE)
                                                             : sf_open_virtual(&file, SFM_WRITE, info, &s->output);
    return e->handle || sndfile_failed(NULL);
}

bool audio_begin(sink *s) {
    const metadata *m = s->settings.metadata;
    const struct container *container = containers;
    while (strcasecmp(s->settings.extension, container->extension) != 0)
        container++;
    encoder *e = s->encoder = calloc(1, sizeof *e);
    if (!e)
        return format_fail("out of memory");
    e->channels = s->form.rank == 2 ? (int)s->form.shape[1] : 1;
    int encoding = encoding_for(s->settings.bits, container), format = container->format;
    if (encoding == SF_FORMAT_PCM_24)
        s->settings.bits = 24;
    if (format == SF_FORMAT_WAV && (speakers_of(s, e->channels) || m->ambisonic))
        format = SF_FORMAT_WAVEX;
    if (format == SF_FORMAT_OGG)
        e->order = speakers_vorbis_order(e->channels);
    SF_INFO info = {.samplerate = s->settings.rate, .channels = e->channels, .format = format | encoding};
    if (e->channels > MAX_CHANNELS || !sf_format_check(&info))
        return format_fail("a .%s file cannot hold %d channels of %s samples", container->extension, e->channels,
                           s->settings.bits ? "such integer" : "floating-point");
    bool has_32_bit_sizes = container->format == SF_FORMAT_WAV || format == SF_FORMAT_AIFF;
    e->room = has_32_bit_sizes ? (UINT32_MAX - (1 << 20)) / (s->settings.bits ? s->settings.bits / 8 : 4) : INT64_MAX;
    if (!open_handle(s, container, &info))
        return false;
    /* This chunk holds the time of day. Dropping it from an AIFF file would leave its bytes among the samples. */
    if (container->format == SF_FORMAT_WAV)
        sf_command(e->handle, SFC_SET_ADD_PEAK_CHUNK, NULL, SF_FALSE);
    for (int tag = 0; tag < SOUND_TAGS; tag++)
        if (m->tags[tag].data)
            sf_set_string(e->handle, tag, (const char *)m->tags[tag].data);
    return state_speakers(s, e, format);
}

static bool write_piece(sink *s, const array *run, int64_t start, int count) {
    const encoder *e = s->encoder;
    int bits = s->settings.bits;
    union {
        int integers[PIECE_SAMPLES];
        float reals[PIECE_SAMPLES];
    } piece;
    s->clipped.low = -1;
    s->clipped.high = 1;
    s->clipped.kept = !bits;
    for (int i = 0; i < count; i++) {
        int channel = e->order.count ? i % e->order.count : 0;
        double value = array_real(run, start + i - channel + e->order.place[channel]);
        if (bits)
            piece.integers[i] = pcm_sample(&s->clipped, value, bits) * (1 << (32 - bits));
        else
            clip(&s->clipped, piece.reals[i] = (float)value);
    }
    return (bits ? sf_write_int(e->handle, piece.integers, count) : sf_write_float(e->handle, piece.reals, count)) ==
           count;
}

bool audio_write(sink *s, const array *run) {
    encoder *e = s->encoder;
    int64_t total = array_elements(run), step = PIECE_SAMPLES - PIECE_SAMPLES % e->channels;
    e->room -= total;
    if (e->room < 0)
        return format_fail("this format ends at 4 GiB; use .w64, .rf64, .caf or .flac");
    for (int64_t done = 0; done < total; done += step)
        if (!write_piece(s, run, done, (int)(total - done < step ? total - done : step)) ||
            sf_error(e->handle) != SF_ERR_NO_ERROR)
            return sndfile_failed(e->handle);
    return true;
}

bool audio_end(sink *s, bool keep) {
    encoder *e = s->encoder;
    int error = e->handle ? sf_close(e->handle) : 0;
    free(e);
    s->encoder = NULL;
    return keep && (error == 0 || format_fail("libsndfile: %s", sf_error_number(error)));
}

#endif
