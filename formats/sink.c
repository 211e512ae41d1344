/* An output file of any of the formats, written in blocks along its first axis. */
#include "formats/sink.h"

#include "formats/image.h"
#include "formats/npy.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

bool sink_format_of(const char *extension, file_format *format) {
    *format = !strcasecmp(extension, "npy")   ? FORMAT_NPY
              : !strcasecmp(extension, "png") ? FORMAT_PNG
              : !strcasecmp(extension, "raw") ? FORMAT_RAW
                                              : FORMAT_AUDIO;
    return *format != FORMAT_AUDIO || audio_knows_extension(extension);
}

static bool named(const sink *s, bool done) {
    return done || format_fail("cannot write %s: %s", s->output.path, format_error());
}

static bool can_hold(const sink *s) {
    const array *a = &s->form;
    int bits = s->settings.bits;
    shape_text shape = shape_as_text(a->rank, a->shape);
    if (type_is_complex(a->type) && (bits || s->format == FORMAT_AUDIO))
        return format_fail("the result is complex; write a .npy file");
    switch (s->format) {
    case FORMAT_PNG:
        if (a->rank < 2 || a->rank > 3 || (a->rank == 3 && a->shape[2] > 4) || array_elements(a) == 0)
            return format_fail("the result has shape %s, and an image is (height, width) or (height, width, 1 to 4)",
                               shape.text);
        if (a->shape[0] * a->shape[1] > IMAGE_MAX_PIXELS)
            return format_fail("the result has shape %s, and the limit is %d pixels", shape.text, IMAGE_MAX_PIXELS);
        return bits == 8 || bits == 16 || format_fail("PNG samples have 8 or 16 bits, not %d", bits);
    case FORMAT_AUDIO:
        if (a->rank > 2 || (a->rank == 2 && (a->shape[1] < 1 || a->shape[1] > INT_MAX)))
            return format_fail("the result has shape %s, and a sound is (frames,) or (frames, channels)", shape.text);
        return s->settings.rate > 0 || format_fail("no input has a sample rate; give --rate");
    case FORMAT_RAW:
        return bits % 16 == 0 || format_fail("raw integers have 16 or 32 bits, not %d", bits);
    default:
        return bits == 0 || format_fail("a .npy result is floating point, so --bits does not apply");
    }
}

bool sink_open(sink *s, const sink_settings *settings, const array *form) {
    *s = (sink){.settings = *settings, .form = *form, .stated = form->shape[0], .output.path = settings->path};
    sink_format_of(settings->extension, &s->format);
    if (!named(s, can_hold(s)) || !output_open(&s->output, settings->path))
        return false;
    s->form.shape[0] = 0;
    if (s->format == FORMAT_NPY)
        npy_write_header(s->output.stream, form->type, form->rank, form->shape);
    if (s->format != FORMAT_AUDIO)
        return true;
    s->audio = (audio_file){
        .channels = form->rank == 2 ? (int)form->shape[1] : 1, .rate = settings->rate, .bits = settings->bits};
    return named(s, audio_open_writer(&s->audio, fileno(s->output.stream), settings->extension));
}

static void write_integers(sink *s, const array *block) {
    enum { STEP = 4096 };
    union {
        int16_t narrow[STEP];
        int32_t wide[STEP];
    } piece;
    int bits = s->settings.bits;
    for (int64_t done = 0, total = array_elements(block); done < total; done += STEP) {
        int count = total - done < STEP ? (int)(total - done) : STEP;
        for (int i = 0; i < count; i++) {
            int32_t sample = pcm_sample(&s->clipped, array_real(block, done + i), bits);
            if (bits == 16)
                piece.narrow[i] = (int16_t)sample;
            else
                piece.wide[i] = sample;
        }
        fwrite(&piece, (size_t)bits / 8, (size_t)count, s->output.stream);
    }
}

static bool write_dense(sink *s, const array *block) {
    FILE *file = s->output.stream;
    bool encoded = true;
    if (s->format == FORMAT_AUDIO)
        return audio_write(&s->audio, block, &s->clipped);
    if (s->format == FORMAT_PNG)
        encoded = image_write(file, block, s->settings.bits, &s->clipped);
    else if (s->settings.bits)
        write_integers(s, block);
    else
        fwrite(block->data, type_bytes(block->type), (size_t)array_elements(block), file);
    /* A reader at the end of a pipe gets each block at once. */
    if (ferror(file) || fflush(file) != 0)
        return format_fail("%s", strerror(errno));
    return encoded;
}

bool sink_write(sink *s, const array *block) {
    array dense = *block;
    dense.owned = NULL;
    bool written = array_pack(&dense, s->form.type) && write_dense(s, &dense);
    array_free(&dense);
    s->form.shape[0] += block->shape[0];
    return named(s, written);
}

bool sink_commit(sink *s) {
    if (s->format == FORMAT_NPY && s->form.shape[0] != s->stated) {
        if (fseeko(s->output.stream, 0, SEEK_SET) != 0)
            return named(s, format_fail("%s", strerror(errno)));
        npy_write_header(s->output.stream, s->form.type, s->form.rank, s->form.shape);
    }
    return named(s, audio_close(&s->audio)) && output_commit(&s->output);
}

void sink_discard(sink *s) {
    audio_close(&s->audio);
    output_discard(&s->output);
}
