/* An input file of any of the formats, which its first byte tells apart. */
#include "formats/source.h"

#include "config.h"
#include "formats/image.h"
#include "formats/npy.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FUNCTION_FIRST_BYTE = 0x8A, MAX_RAW_CHANNELS = 1024, RAW_BUFFER_BYTES = 1 << 18 };

const char source_formats[] = "npy, raw"
#ifdef CVL_HAVE_PNG
                              ", PNG"
#endif
#ifdef CVL_HAVE_SNDFILE
                              ", audio"
#endif
    ;

static bool system_failed(void) { return format_fail("%s", strerror(errno)); }
static bool named(const source *s, bool done) {
    return done || format_fail("cannot read %s: %s", s->name, format_error());
}

static bool open_raw(source *s, const raw_layout *raw) {
    if (raw->channels > MAX_RAW_CHANNELS)
        return format_fail("it has %d channels, and the limit is %d", raw->channels, MAX_RAW_CHANNELS);
    s->format = FORMAT_RAW;
    s->code = raw->code;
    s->channels = raw->channels;
    s->rate = raw->rate;
    s->pending = malloc(RAW_BUFFER_BYTES);
    return s->pending || system_failed();
}

static bool open_audio(source *s) {
    bool can_seek = lseek(fileno(s->file), 0, SEEK_SET) == 0;
    if (!audio_open_reader(&s->audio, fileno(s->file)))
        return can_seek ? false : format_fail("%s; samples without a header need --raw", format_error());
    s->format = FORMAT_AUDIO;
    s->code = (sample_code){'f', (int)type_bytes(s->audio.type), HOST_IS_BIG_ENDIAN};
    s->channels = s->audio.channels;
    s->rate = s->audio.rate;
    return true;
}

/* libsndfile reads the descriptor, so a pipe's first byte must stay in the pipe: tee(2) copies without taking. */
static int peek(FILE *file) {
    int copy[2];
    uint8_t byte;
    bool copied = false;
    if (pipe(copy) == 0) {
        copied = tee(fileno(file), copy[1], 1, 0) == 1 && read(copy[0], &byte, 1) == 1;
        close(copy[0]);
        close(copy[1]);
    }
    return copied ? byte : ungetc(getc(file), file);
}

static bool open_by_content(source *s) {
    switch (peek(s->file)) {
    case EOF:
        return ferror(s->file) ? system_failed() : format_fail("it is empty");
    case NPY_FIRST_BYTE:
        s->format = FORMAT_NPY;
        return npy_read(s->file, &s->values, &s->code);
    case IMAGE_FIRST_BYTE:
        s->format = FORMAT_PNG;
        if (!image_read(s->file, &s->values, &s->code))
            return false;
        s->channels = (int)s->values.shape[2];
        return true;
    case FUNCTION_FIRST_BYTE:
        s->format = FORMAT_FUNCTION;
        return true;
    default:
        return open_audio(s);
    }
}

bool source_open(source *s, const char *path, const raw_layout *raw) {
    bool standard = strcmp(path, "-") == 0;
    *s = (source){.name = standard ? "the standard input" : path, .file = standard ? stdin : fopen(path, "rb")};
    struct stat about;
    if (!s->file || fstat(fileno(s->file), &about) != 0)
        return named(s, system_failed());
    s->bytes = S_ISREG(about.st_mode) ? about.st_size : 0;
    bool opened = raw ? open_raw(s, raw) : open_by_content(s);
    s->type = sample_code_type(s->code);
    return named(s, opened);
}

void source_close(source *s) {
    audio_close(&s->audio);
    if (s->file && s->file != stdin)
        fclose(s->file);
    array_free(&s->values);
    free(s->pending);
    *s = (source){0};
}

/* read(2), because fread would wait for a full block while a live source has already delivered part of one. */
static bool read_raw(source *s, array *block) {
    size_t frame_bytes = (size_t)s->channels * (size_t)s->code.bytes;
    size_t wanted = (size_t)fmin((double)block->shape[0] * (double)frame_bytes, RAW_BUFFER_BYTES);
    while (s->pending_bytes < frame_bytes) {
        ssize_t got = read(fileno(s->file), s->pending + s->pending_bytes, wanted - s->pending_bytes);
        if (got < 0 && errno != EINTR)
            return system_failed();
        if (got == 0 && s->pending_bytes > 0)
            return format_fail("it ends %zu bytes into a frame of %zu", s->pending_bytes, frame_bytes);
        if (got == 0)
            break;
        s->pending_bytes += got > 0 ? (size_t)got : 0;
    }
    size_t frames = s->pending_bytes / frame_bytes;
    block->shape[0] = (int64_t)frames;
    samples_decode(block, s->pending, s->code, s->code.kind == 'i' ? ldexp(1, 1 - 8 * s->code.bytes) : 1);
    s->pending_bytes %= frame_bytes;
    memmove(s->pending, s->pending + frames * frame_bytes, s->pending_bytes);
    return true;
}

bool source_read(source *s, array *block) {
    return named(s, s->format == FORMAT_RAW ? read_raw(s, block) : audio_read(&s->audio, block));
}

/* The array grows with what arrives, so a header's frame count is never trusted. */
static bool make_room(source *s, int64_t frames) {
    array larger;
    if (!array_create(&larger, s->type, 2, (int64_t[]){2 * frames + 4096, s->channels}, NULL))
        return named(s, false);
    if (frames > 0)
        memcpy(larger.data, s->values.data, (size_t)(frames * s->channels) * type_bytes(s->type));
    array_free(&s->values);
    s->values = larger;
    return true;
}

bool source_read_rest(source *s) {
    if (!source_is_sound(s))
        return true;
    for (int64_t frames = 0;;) {
        if (frames == s->values.shape[0] && !make_room(s, frames))
            return false;
        array block = s->values;
        block.shape[0] -= frames;
        block.data = (char *)block.data + (size_t)(frames * s->channels) * type_bytes(s->type);
        if (!source_read(s, &block))
            return false;
        if (block.shape[0] == 0) {
            s->values.shape[0] = frames;
            return true;
        }
        frames += block.shape[0];
    }
}

double source_progress(const source *s) {
    return s->bytes > 0 ? (double)lseek(fileno(s->file), 0, SEEK_CUR) / (double)s->bytes : -1;
}
