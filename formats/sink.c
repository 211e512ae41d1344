/* An output file of any of the formats, written in blocks. */
#include "formats/sink.h"

#include "config.h"
#include "formats/stored.h"
#include "formats/writers.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/statvfs.h>

enum { ELEMENTS_PER_RUN = 1 << 18 };

static const struct writer {
    bool (*begin)(sink *s), (*write)(sink *s, const array *run), (*end)(sink *s, bool keep);
} writers[FORMAT_NAMED + 1] = {
    [FORMAT_NPY] = {npy_begin, raw_write, npy_end},
    [FORMAT_RAW] = {NULL, raw_write},
#ifdef CVL_HAVE_PNG
    [FORMAT_PNG] = {NULL, png_file_write},
#endif
#ifdef CVL_HAVE_SNDFILE
    [FORMAT_AUDIO] = {audio_begin, audio_write, audio_end},
#endif
#ifdef CVL_HAVE_CFITSIO
    [FORMAT_FITS] = {fits_begin, fits_write, fits_end},
#endif
#ifdef CVL_HAVE_TIFF
    [FORMAT_TIFF] = {tiff_begin, tiff_write, tiff_end},
#endif
};

/* An encoder may miss a failed write, or blame something else. Flushing also gives a pipe each block at once. */
static bool named(sink *s, bool done) {
    if (s->output.stream && !output_flush(&s->output))
        done = false;
    return done || format_fail("cannot write %s: %s", s->output.path, format_error());
}

/* ---- What a format can hold ---- */

static bool find_image(sink *s) {
    const array *a = &s->form;
    shape_text shape = shape_as_text(a->rank, a->shape);
    bool is_png = s->format == FORMAT_PNG;
    bool has_channels = s->settings.axes == AXES_CHANNELS ||
                        (s->settings.axes == AXES_UNSTATED && a->rank > 2 && a->shape[a->rank - 1] <= 4);
    int rank = a->rank - has_channels;
    if (rank >= 2 && array_count(a) > 0 && array_count(a) < 0x1p62) {
        s->image.channels = has_channels ? a->shape[rank] : 1;
        s->image.height = a->shape[rank - 2];
        s->image.width = a->shape[rank - 1];
        s->image.pages = array_elements(a) / (s->image.height * s->image.width * s->image.channels);
    }
    if (s->image.pages == 0 || (is_png && (s->image.pages > 1 || s->image.channels > 4)))
        return format_fail("the result has shape %s, and an image is (height, width) or (height, width, 1 to 4)%s",
                           shape.text, s->image.pages > 1 ? "; a .tif file holds a stack" : "");
    if (s->image.height * s->image.width > IMAGE_MAX_PIXELS)
        return format_fail("the result has shape %s, and the limit is %d pixels", shape.text, IMAGE_MAX_PIXELS);
    return true;
}

static bool can_hold(sink *s) {
    const array *a = &s->form;
    int bits = s->settings.bits;
    if (type_is_complex(a->type) && (bits || (s->format != FORMAT_NPY && s->format != FORMAT_RAW)))
        return format_fail("the result is complex; write a .npy file");
    if (sample_code_of_array(a).bytes == 0)
        return format_fail("NumPy has no type for the result's elements");
    switch (s->format) {
    case FORMAT_PNG:
        if (s->settings.metadata->tiff.is_special)
            return format_fail("the input's samples are neither brightness nor RGB; write a .tif file");
        return find_image(s) && (bits == 8 || bits == 16 || format_fail("PNG samples have 8 or 16 bits, not %d", bits));
    case FORMAT_TIFF:
        return find_image(s) && (bits != 24 || format_fail("TIFF integers have 8, 16 or 32 bits, not %d", bits));
    case FORMAT_AUDIO:
        if (a->rank > 2 || (a->rank == 2 && (a->shape[1] < 1 || a->shape[1] > INT_MAX)))
            return format_fail("the result has shape %s, and a sound is (frames,) or (frames, channels)",
                               shape_as_text(a->rank, a->shape).text);
        return s->settings.rate > 0 || format_fail("no input has a sample rate; give --rate");
    case FORMAT_RAW:
        return bits % 16 == 0 || format_fail("raw integers have 16 or 32 bits, not %d", bits);
    default:
        return bits == 0 ||
               format_fail("a .%s result is floating point, so --bits does not apply", s->settings.extension);
    }
}

double sink_full_scale(const sink *s) {
    return s->settings.bits ? ldexp(1, s->settings.bits - s->settings.is_signed) - 1 : 1;
}

/* ---- The stage ---- */

/* Where boxes go: straight into a .npy file, or else onto the stage. -1 after a failure. */
static int place_for_boxes(sink *s) {
    if (s->format == FORMAT_NPY && s->output.has_draft && !s->settings.peak)
        return fileno(s->output.stream);
    int descriptor = s->stage.is_open ? s->stage.descriptor : output_scratch(&s->output);
    return s->stage.is_open || (descriptor >= 0 && input_open(&s->stage, descriptor)) ? descriptor : -1;
}

static bool has_room(int descriptor, double bytes) {
    struct statvfs disk;
    if (fstatvfs(descriptor, &disk) != 0 || disk.f_blocks == 0)
        return true;
    double free_bytes = (double)disk.f_bfree * (double)disk.f_frsize;
    return bytes <= free_bytes ||
           format_fail("it needs %.4g GiB, and the disk has %.4g free", ldexp(bytes, -30), ldexp(free_bytes, -30));
}

static bool measure(sink *s, const array *block) {
    array dense = *block;
    dense.owned = NULL;
    if (!array_pack(&dense, s->form.type))
        return false;
    bool is_complex = type_is_complex(dense.type);
    for (int64_t i = 0, count = array_elements(&dense); i < count; i++) {
        double size =
            is_complex ? hypot(array_real(&dense, 2 * i), array_real(&dense, 2 * i + 1)) : fabs(array_real(&dense, i));
        if (size > s->largest && isfinite(size))
            s->largest = size;
    }
    array_free(&dense);
    return true;
}

static bool store_box(sink *s, int64_t first, const int64_t *stride, const array *box) {
    int descriptor = place_for_boxes(s);
    stored_box place = {s->stage.is_open ? 0 : s->output.size, stride, sample_code_of_array(&s->form)};
    place.offset += first * place.code.bytes;
    s->elements += array_elements(box);
    return descriptor >= 0 && (!s->settings.peak || measure(s, box)) && stored_write(descriptor, place, box);
}

/* The most that a writer can be given at a time without a large buffer. */
static int64_t run_length(const sink *s) {
    int64_t unit = s->format == FORMAT_PNG                          ? array_elements(&s->form)
                   : s->format == FORMAT_TIFF                       ? s->image.width * s->image.channels
                   : s->format == FORMAT_AUDIO && s->form.rank == 2 ? s->form.shape[1]
                                                                    : 1;
    return unit > ELEMENTS_PER_RUN ? unit : ELEMENTS_PER_RUN - ELEMENTS_PER_RUN % unit;
}

static bool drain_stage(sink *s) {
    sample_code code = sample_code_of_array(&s->form);
    int64_t total = array_elements(&s->form), length = run_length(s);
    s->stage.size = total * code.bytes;
    array buffer = {s->form.type, 1, {length}, .storage = s->form.storage};
    bool done = array_allocate(&buffer);
    for (int64_t first = 0; done && first < total; first += length) {
        array run = array_slice(&buffer, 0, 0, total - first < length ? total - first : length);
        done = input_read_exactly(&s->stage, first * code.bytes, run.data, run.shape[0] * code.bytes, "stage");
        for (int64_t i = 0; s->largest > 0 && i < array_reals(&run); i++)
            array_set_real(&run, i, array_real(&run, i) / s->largest * s->settings.peak);
        done = done && writers[s->format].write(s, &run);
    }
    array_free(&buffer);
    return done;
}

/* ---- The interface ---- */

bool sink_open(sink *s, const sink_settings *settings, const array *form) {
    static const metadata none;
    *s = (sink){.settings = *settings, .form = array_dense(form->type, form->rank, form->shape)};
    s->output.path = settings->path;
    if (!settings->metadata)
        s->settings.metadata = &none;
    format_of_extension(settings->extension, &s->format);
    if (s->format == FORMAT_NPY && !settings->peak)
        s->form.storage = form->storage;
    if (!named(s, format_is_built(s->format) && can_hold(s)) || !output_open(&s->output, settings->path))
        return false;
    return named(s, !writers[s->format].begin || writers[s->format].begin(s));
}

bool sink_write(sink *s, const array *block) {
    array dense = *block;
    dense.owned = NULL;
    bool written = array_pack_as(&dense, s->form.type, s->form.storage);
    if (written && s->settings.peak) {
        written = store_box(s, s->elements, dense.stride, &dense);
    } else if (written) {
        written = writers[s->format].write(s, &dense);
        s->elements += array_elements(block);
    }
    array_free(&dense);
    return named(s, written);
}

bool sink_expect_boxes(sink *s) {
    int descriptor = place_for_boxes(s);
    return named(s, descriptor >= 0 &&
                        has_room(descriptor, array_count(&s->form) * (double)array_element_bytes(&s->form)));
}

bool sink_write_box(sink *s, int64_t first, const int64_t *stride, const array *box) {
    return named(s, store_box(s, first, stride, box));
}

static bool end_encoder(sink *s, bool keep) { return !writers[s->format].end || writers[s->format].end(s, keep); }

bool sink_commit(sink *s) {
    if (s->form.shape[0] == 0 && s->elements > 0)
        s->form.shape[0] = s->elements / s->form.stride[0];
    return named(s, (!s->stage.is_open || drain_stage(s)) && end_encoder(s, true)) && output_commit(&s->output);
}

void sink_discard(sink *s) {
    char message[FORMAT_MESSAGE_BYTES]; /* the encoder's last complaints are not the cause */
    snprintf(message, sizeof message, "%s", format_error());
    if (s->output.stream && !s->output.error)
        s->output.error = ECANCELED; /* a pipe must not get the ending that says that all is there */
    if (s->encoder)
        end_encoder(s, false);
    input_close(&s->stage);
    output_discard(&s->output);
    format_set_error("%s", message);
}
