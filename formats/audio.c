/* Audio files, through libsndfile. */
#include "formats/audio.h"

#include "config.h"

#ifdef CVL_HAVE_SNDFILE

#include <sndfile.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_CHANNELS = 1024, WRITE_SAMPLES = 8 * MAX_CHANNELS };

static bool sndfile_failed(SNDFILE *handle) { return format_fail("libsndfile: %s", sf_strerror(handle)); }

/* libsndfile reads a cut WAV or AIFF file as a shorter one, and says so only in its log. Programs that write to a
   pipe declare about 2 or 4 GiB because they cannot know the length, which is no damage. */
static bool is_whole(SNDFILE *handle) {
    enum { UNKNOWN_LENGTH = 0x7F000000 };
    char log[4096];
    sf_command(handle, SFC_GET_LOG_INFO, log, sizeof log);
    char *line = strstr(log, "\ndata : ");
    if (!line && !(line = strstr(log, " SSND : ")))
        return true;
    long long declared = strtoll(strchr(line, ':') + 1, &line, 10);
    static const char complaint[] = " (should be ";
    if (strncmp(line, complaint, strlen(complaint)) != 0 || declared >= UNKNOWN_LENGTH)
        return true;
    long long held = strtoll(line + strlen(complaint), NULL, 10);
    return held >= declared ||
           format_fail("it is cut short: it declares %lld bytes of samples, and has %lld", declared, held);
}

bool audio_open_reader(audio_file *file, int descriptor) {
    SF_INFO info = {0};
    *file = (audio_file){.handle = sf_open_fd(descriptor, SFM_READ, &info, SF_FALSE)};
    if (!file->handle && sf_error(NULL) == SF_ERR_UNRECOGNISED_FORMAT)
        return format_fail("it is not a .npy file, a PNG image, a sound or a saved function");
    if (!file->handle)
        return sndfile_failed(NULL);
    int encoding = info.format & SF_FORMAT_SUBMASK;
    file->channels = info.channels;
    file->rate = info.samplerate;
    file->type = encoding == SF_FORMAT_PCM_32 || encoding == SF_FORMAT_DOUBLE ? CONVOLO_F64 : CONVOLO_F32;
    if ((info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC && info.frames != SF_COUNT_MAX)
        file->remaining = info.frames;
    return is_whole(file->handle);
}

bool audio_read(audio_file *file, array *block) {
    block->shape[0] = type_is_double(file->type) ? sf_readf_double(file->handle, block->data, block->shape[0])
                                                 : sf_readf_float(file->handle, block->data, block->shape[0]);
    file->remaining -= block->shape[0];
    if (sf_error(file->handle) != SF_ERR_NO_ERROR)
        return sndfile_failed(file->handle);
    return block->shape[0] > 0 || file->remaining <= 0 ||
           format_fail("it is cut short: %lld frames are missing", (long long)file->remaining);
}

/* libsndfile's own list gives "wav" to three containers, and lacks some usual spellings. */
static const struct container {
    const char *extension;
    int format, default_encoding;
} containers[] = {
    {"wav", SF_FORMAT_WAV, SF_FORMAT_FLOAT},  {"rf64", SF_FORMAT_RF64, SF_FORMAT_FLOAT},
    {"w64", SF_FORMAT_W64, SF_FORMAT_FLOAT},  {"aiff", SF_FORMAT_AIFF, SF_FORMAT_FLOAT},
    {"aif", SF_FORMAT_AIFF, SF_FORMAT_FLOAT}, {"caf", SF_FORMAT_CAF, SF_FORMAT_FLOAT},
    {"au", SF_FORMAT_AU, SF_FORMAT_FLOAT},    {"flac", SF_FORMAT_FLAC, SF_FORMAT_PCM_24},
    {"ogg", SF_FORMAT_OGG, SF_FORMAT_VORBIS},
};

static const struct container *container_for(const char *extension) {
    for (size_t i = 0; i < sizeof containers / sizeof *containers; i++)
        if (strcasecmp(extension, containers[i].extension) == 0)
            return &containers[i];
    return NULL;
}

bool audio_knows_extension(const char *extension) { return container_for(extension) != NULL; }

static int encoding_for(const audio_file *file, const struct container *container) {
    switch (file->bits) {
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

bool audio_open_writer(audio_file *file, int descriptor, const char *extension) {
    const struct container *container = container_for(extension);
    int encoding = encoding_for(file, container);
    if (encoding == SF_FORMAT_PCM_24)
        file->bits = 24;
    SF_INFO info = {.samplerate = file->rate, .channels = file->channels, .format = container->format | encoding};
    if (file->channels > MAX_CHANNELS || !sf_format_check(&info))
        return format_fail("a .%s file cannot hold %d channels of %s samples", extension, file->channels,
                           file->bits ? "such integer" : "floating-point");
    bool has_32_bit_sizes = container->format == SF_FORMAT_WAV || container->format == SF_FORMAT_AIFF;
    int64_t frame_bytes = file->channels * (file->bits ? file->bits / 8 : 4);
    file->remaining = has_32_bit_sizes ? (UINT32_MAX - 4096) / frame_bytes : INT64_MAX;
    file->handle = sf_open_fd(descriptor, SFM_WRITE, &info, SF_FALSE);
    if (!file->handle)
        return sndfile_failed(NULL);
    /* This chunk holds the time of day. Dropping it from an AIFF file would leave its bytes among the samples. */
    if (container->format == SF_FORMAT_WAV)
        sf_command(file->handle, SFC_SET_ADD_PEAK_CHUNK, NULL, SF_FALSE);
    return true;
}

static bool write_piece(audio_file *file, const array *block, int64_t start, int64_t count, clipping *clipped) {
    if (file->bits) {
        int integers[WRITE_SAMPLES];
        for (int64_t i = 0; i < count; i++)
            integers[i] = pcm_sample(clipped, array_real(block, start + i), file->bits) * (1 << (32 - file->bits));
        return sf_write_int(file->handle, integers, count) == count;
    }
    float reals[WRITE_SAMPLES];
    clipped->low = -1;
    clipped->high = 1;
    clipped->kept = true;
    for (int64_t i = 0; i < count; i++) {
        reals[i] = (float)array_real(block, start + i);
        clip(clipped, reals[i]);
    }
    return sf_write_float(file->handle, reals, count) == count;
}

bool audio_write(audio_file *file, const array *block, clipping *clipped) {
    file->remaining -= block->shape[0];
    if (file->remaining < 0)
        return format_fail("this format ends at 4 GiB; use .w64, .rf64, .caf or .flac");
    int64_t total = array_elements(block), step = WRITE_SAMPLES - WRITE_SAMPLES % file->channels;
    for (int64_t done = 0; done < total; done += step)
        if (!write_piece(file, block, done, total - done < step ? total - done : step, clipped) ||
            sf_error(file->handle) != SF_ERR_NO_ERROR)
            return sndfile_failed(file->handle);
    return true;
}

bool audio_close(audio_file *file) {
    int error = file->handle ? sf_close(file->handle) : 0;
    file->handle = NULL;
    return error == 0 || format_fail("libsndfile: %s", sf_error_number(error));
}

#else

static bool missing(void) {
    return format_fail("this build lacks audio support; install libsndfile1-dev and build again");
}

bool audio_open_reader(audio_file *file, int descriptor) {
    (void)file, (void)descriptor;
    missing();
    return format_fail("it is not a .npy file, a PNG image or a saved function, and %s", format_error());
}

bool audio_read(audio_file *file, array *block) {
    (void)file, (void)block;
    return missing();
}

/* So that opening the writer can name the package. */
bool audio_knows_extension(const char *extension) { return *extension; }

bool audio_open_writer(audio_file *file, int descriptor, const char *extension) {
    (void)file, (void)descriptor, (void)extension;
    return missing();
}

bool audio_write(audio_file *file, const array *block, clipping *clipped) {
    (void)file, (void)block, (void)clipped;
    return missing();
}

bool audio_close(audio_file *file) { return !file->handle; }

#endif
