/* Samples without a header. */
#include "formats/readers.h"
#include "formats/writers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BUFFER_BYTES = 1 << 18 };

typedef struct arrived {
    size_t bytes;
    uint8_t data[BUFFER_BYTES];
} arrived;

bool raw_open(source *s, const source_settings *settings) {
    if (settings->channels > MAX_CHANNELS)
        return format_fail("it has %d channels, and the limit is %d", settings->channels, MAX_CHANNELS);
    s->code = settings->raw;
    s->channels = settings->channels;
    s->rate = settings->rate;
    s->values = (array){.rank = 2, .shape = {-1, s->channels}};
    s->decoder = calloc(1, sizeof(arrived));
    return s->decoder || format_fail("out of memory");
}

/* Does not wait for a full block while a live source has already delivered part of one. */
bool raw_read(source *s, array *block) {
    arrived *a = s->decoder;
    size_t frame_bytes = (size_t)s->channels * (size_t)s->code.bytes;
    size_t wanted = (size_t)fmin((double)block->shape[0] * (double)frame_bytes, BUFFER_BYTES);
    while (a->bytes < frame_bytes) {
        int64_t got = input_take(&s->file, a->data + a->bytes, (int64_t)(wanted - a->bytes));
        if (got == 0 && a->bytes > 0)
            return format_fail("it ends %zu bytes into a frame of %zu", a->bytes, frame_bytes);
        if (got == 0)
            break;
        a->bytes += (size_t)got;
        s->position += got;
    }
    size_t frames = a->bytes / frame_bytes;
    block->shape[0] = (int64_t)frames;
    samples_decode(block, a->data, s->code, s->code.kind == 'i' ? ldexp(1, 1 - 8 * s->code.bytes) : 1);
    a->bytes %= frame_bytes;
    memmove(a->data, a->data + frames * frame_bytes, a->bytes);
    return true;
}

bool raw_write(sink *s, const array *run) {
    enum { STEP = 4096 };
    union {
        int16_t narrow[STEP];
        int32_t wide[STEP];
    } piece;
    int bits = s->settings.bits;
    int64_t total = array_elements(run);
    if (!bits)
        return output_write(&s->output, run->data, (size_t)total * array_element_bytes(run));
    for (int64_t done = 0; done < total; done += STEP) {
        int count = total - done < STEP ? (int)(total - done) : STEP;
        for (int i = 0; i < count; i++) {
            int32_t sample = pcm_sample(&s->clipped, array_real(run, done + i), bits);
            if (bits == 16)
                piece.narrow[i] = (int16_t)sample;
            else
                piece.wide[i] = sample;
        }
        if (!output_write(&s->output, &piece, (size_t)bits / 8 * (size_t)count))
            return false;
    }
    return true;
}
