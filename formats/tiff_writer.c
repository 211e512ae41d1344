/* Writes a TIFF image, or a stack of them, through libtiff. */
#include "config.h"
#include "formats/writers.h"

#ifdef CVL_HAVE_TIFF

#include "formats/tiff_file.h"

#include <stdlib.h>
#include <string.h>

enum { STRIP_BYTES = 1 << 18, PAGE_OVERHEAD_BYTES = 1024, FASTEST_DEFLATE = 1 };
static const double MAX_CLASSIC_BYTES = 4e9; /* beyond it, BigTIFF */

typedef struct encoder {
    TIFF *tiff;
    sample_code code;
    int64_t rows; /* so far, in all pages */
    int64_t strip_rows;
    int planes;      /* a strip holds all channels, or with several of these just one */
    array row;       /* of one plane */
    uint8_t *strips; /* one for each plane */
} encoder;

static tmsize_t read_bytes(thandle_t out, void *to, tmsize_t size) {
    return (tmsize_t)output_read(out, to, (size_t)size);
}
static tmsize_t write_bytes(thandle_t out, void *data, tmsize_t size) {
    return output_write(out, data, (size_t)size) ? size : -1;
}
static toff_t seek_bytes(thandle_t out, toff_t offset, int whence) {
    return (toff_t)output_seek(out, (int64_t)offset, whence);
}
static toff_t count_bytes(thandle_t out) { return (toff_t)((output_file *)out)->size; }

/* ImageJ's describes the pages. Others may state the shape and the type too. */
static const char *description_if_true(const sink *s, sample_code code) {
    const metadata *m = s->settings.metadata;
    const char *text = (const char *)m->tiff.description.data;
    if (!text || !keeps_channels(s) || s->image.pages != (m->form.rank == 4 ? m->form.shape[0] : 1))
        return NULL;
    if (strncmp(text, "ImageJ=", 7) == 0)
        return placement_step(&s->settings.placement, 2) == 1 ? text : NULL;
    const int64_t *plane = m->form.shape + m->form.rank - 3;
    bool alike = plane[0] == s->image.height && plane[1] == s->image.width && code.kind == m->code.kind &&
                 code.bytes == m->code.bytes;
    return alike || (text[0] != '{' && text[0] != '<') ? text : NULL;
}

static void set_colours(const sink *s, TIFF *tiff) {
    const metadata *m = s->settings.metadata;
    int channels = (int)s->image.channels;
    bool kept = keeps_channels(s);
    int colours = kept ? m->colours : channels == 3 || channels == 4 ? 3 : 1;
    alpha_kind alpha = kept ? m->alpha : channels == 2 || channels == 4 ? ALPHA_STRAIGHT : ALPHA_NONE;
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC,
                 kept && m->tiff.is_special ? m->tiff.photometric
                 : colours == 3             ? PHOTOMETRIC_RGB
                                            : PHOTOMETRIC_MINISBLACK);
    uint16_t extras[MAX_CHANNELS] = {EXTRASAMPLE_UNSPECIFIED};
    if (alpha)
        extras[channels - colours - 1] = alpha == ALPHA_STRAIGHT ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_ASSOCALPHA;
    if (channels > colours)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, channels - colours, extras);
    if (m->profile.data && keeps_colours(s))
        TIFFSetField(tiff, TIFFTAG_ICCPROFILE, (uint32_t)m->profile.size, m->profile.data);
}

static void set_geometry(const sink *s, TIFF *tiff) {
    const metadata *m = s->settings.metadata;
    const placement *p = &s->settings.placement;
    if (m->tiff.orientation)
        TIFFSetField(tiff, TIFFTAG_ORIENTATION, m->tiff.orientation);
    if (m->tiff.unit)
        TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, m->tiff.unit);
    if (m->tiff.resolution[0] > 0 && p->rank > 0) {
        TIFFSetField(tiff, TIFFTAG_YRESOLUTION, m->tiff.resolution[0] / placement_step(p, 1));
        TIFFSetField(tiff, TIFFTAG_XRESOLUTION, m->tiff.resolution[1] / placement_step(p, 0));
    }
}

static void start_page(const sink *s, const encoder *e) {
    TIFF *tiff = e->tiff;
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)s->image.width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)s->image.height);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, (int)s->image.channels);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 8 * e->code.bytes);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                 e->code.kind == 'f'   ? SAMPLEFORMAT_IEEEFP
                 : e->code.kind == 'i' ? SAMPLEFORMAT_INT
                                       : SAMPLEFORMAT_UINT);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, e->planes > 1 ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, (uint32_t)e->strip_rows);
    set_colours(s, tiff);
    set_geometry(s, tiff);
    const char *description = description_if_true(s, e->code);
    if (description && e->rows == 0)
        TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, description);
    /* ImageJ takes a described stack without compression to lie in one piece, and libtiff puts tags between pages. */
    if (s->settings.metadata->tiff.is_compressed || (description && s->image.pages > 1 && description[0] == 'I')) {
        TIFFSetField(tiff, TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
        TIFFSetField(tiff, TIFFTAG_ZIPQUALITY, FASTEST_DEFLATE);
    }
}

bool tiff_begin(sink *s) {
    const sink_settings *settings = &s->settings;
    sample_code code = settings->bits
                           ? (sample_code){settings->is_signed ? 'i' : 'u', settings->bits / 8, HOST_IS_BIG_ENDIAN}
                           : sample_code_of(s->form.type);
    if (s->image.channels > MAX_CHANNELS)
        return format_fail("the result has %lld channels, and the limit is %d", (long long)s->image.channels,
                           MAX_CHANNELS);
    if (!output_spool(&s->output))
        return false;
    encoder *e = s->encoder = calloc(1, sizeof *e);
    if (!e)
        return format_fail("out of memory");
    int64_t samples = s->image.width * s->image.channels;
    e->planes = settings->metadata->tiff.is_planar ? (int)s->image.channels : 1;
    e->strip_rows = STRIP_BYTES / (samples * code.bytes) + 1;
    e->strips = calloc((size_t)(e->strip_rows * samples), (size_t)code.bytes);
    if (!e->strips || !array_create(&e->row, s->form.type, 1, (int64_t[]){samples / e->planes}, NULL))
        return format_fail("out of memory");
    double bytes = (double)array_elements(&s->form) * code.bytes +
                   (double)s->image.pages * (double)(PAGE_OVERHEAD_BYTES + settings->metadata->profile.size);
    e->code = code;
    e->tiff = tiff_open_client(bytes > MAX_CLASSIC_BYTES ? "w8m" : "wm", &s->output, read_bytes, write_bytes,
                               seek_bytes, count_bytes);
    return e->tiff || tiff_failed();
}

static bool write_row(sink *s, array pixels) {
    encoder *e = s->encoder;
    int64_t y = e->rows++ % s->image.height, within = y % e->strip_rows, row_bytes = e->row.shape[0] * e->code.bytes;
    bool ends_page = y + 1 == s->image.height, ends_strip = ends_page || within + 1 == e->strip_rows;
    for (int plane = 0; plane < e->planes; plane++) {
        uint8_t *strip = e->strips + plane * e->strip_rows * row_bytes;
        array samples = array_slice(&pixels, 0, plane, e->row.shape[0]);
        samples.stride[0] = e->planes;
        array_copy(&e->row, &samples);
        samples_encode(strip + within * row_bytes, &e->row, e->code, &s->clipped);
        int64_t index = plane * ((s->image.height - 1) / e->strip_rows + 1) + y / e->strip_rows;
        if (ends_strip && TIFFWriteEncodedStrip(e->tiff, (uint32_t)index, strip, (within + 1) * row_bytes) < 0)
            return false;
    }
    return !ends_page || TIFFWriteDirectory(e->tiff);
}

bool tiff_write(sink *s, const array *run) {
    const encoder *e = s->encoder;
    array all = array_flattened(run);
    for (int64_t first = 0, samples = s->image.width * s->image.channels; first < all.shape[0]; first += samples) {
        if (e->rows % s->image.height == 0)
            start_page(s, e);
        if (!write_row(s, array_slice(&all, 0, first, samples)))
            return tiff_failed();
    }
    return true;
}

bool tiff_end(sink *s, bool keep) {
    encoder *e = s->encoder;
    if (e->tiff)
        TIFFClose(e->tiff);
    array_free(&e->row);
    free(e->strips);
    free(e);
    s->encoder = NULL;
    return keep;
}

#endif
