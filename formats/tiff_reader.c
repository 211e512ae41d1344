/* Reads a TIFF image, or a stack of them, through libtiff. Samples keep their stored values. */
#include "config.h"
#include "formats/readers.h"

#ifdef CVL_HAVE_TIFF

#include "formats/tiff_file.h"

#include <stdlib.h>
#include <string.h>

/* All pages of a stack must agree in these. */
typedef struct page_form {
    uint32_t height, width;
    uint16_t samples, bits, format, photometric;
} page_form;

typedef struct decoder {
    TIFF *tiff;
    page_form form;
    bool expands_palette;
    bool ran_out; /* libtiff has asked for bytes beyond the end */
} decoder;

/* ---- The file's bytes ---- */

static tmsize_t read_bytes(thandle_t client, void *to, tmsize_t size) {
    source *s = client;
    int64_t got = input_read(&s->file, s->position, to, size);
    ((decoder *)s->decoder)->ran_out |= got < size;
    s->position += got;
    return got;
}

static toff_t count_bytes(thandle_t client) { return (toff_t)input_length(&((source *)client)->file); }

static toff_t seek_bytes(thandle_t client, toff_t offset, int whence) {
    source *s = client;
    offset += whence == SEEK_CUR ? (toff_t)s->position : whence == SEEK_END ? count_bytes(s) : 0;
    s->position = (int64_t)offset;
    return offset;
}

static bool failed(const decoder *d) { return d->ran_out ? format_fail("it is cut short") : tiff_failed(); }

/* ---- Pages ---- */

static page_form form_of_page(TIFF *tiff) {
    page_form f = {.photometric = PHOTOMETRIC_MINISBLACK};
    uint16_t compression;
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &f.height);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &f.width);
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &f.photometric);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &f.samples);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_BITSPERSAMPLE, &f.bits);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &f.format);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_COMPRESSION, &compression);
    if (f.photometric == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG &&
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB))
        f.photometric = PHOTOMETRIC_RGB;
    return f;
}

static bool is_thumbnail(TIFF *tiff) {
    uint32_t kind = 0;
    TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &kind);
    return kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK);
}

/* Calls `visit` with each page as libtiff's current one. */
static bool visit_pages(source *s, bool (*visit)(source *s, int64_t page), int64_t *pages) {
    decoder *d = s->decoder;
    *pages = 0;
    for (int found = TIFFSetDirectory(d->tiff, 0); found && !d->ran_out; found = TIFFReadDirectory(d->tiff)) {
        if (!is_thumbnail(d->tiff) && !visit(s, (*pages)++))
            return false;
        if (TIFFLastDirectory(d->tiff))
            return *pages > 0 || format_fail("it holds only thumbnails");
    }
    return failed(d);
}

/* ---- The header ---- */

static const char *description_of(const source *s) {
    const uint8_t *text = s->metadata.tiff.description.data;
    return text ? (const char *)text : "";
}

static bool is_from_imagej(const source *s) { return strncmp(description_of(s), "ImageJ=", 7) == 0; }

static long number_after(const source *s, const char *label) {
    const char *found = strstr(description_of(s), label);
    return found ? strtol(found + strlen(label), NULL, 10) : 0;
}

static bool read_metadata(source *s, TIFF *tiff, const page_form *f) {
    metadata *m = &s->metadata;
    uint16_t compression, planes, extras = 0, *kinds = NULL;
    uint32_t size;
    const char *text;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_COMPRESSION, &compression);
    TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    TIFFGetField(tiff, TIFFTAG_ORIENTATION, &m->tiff.orientation);
    TIFFGetField(tiff, TIFFTAG_RESOLUTIONUNIT, &m->tiff.unit);
    TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &m->tiff.resolution[0]);
    TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &m->tiff.resolution[1]);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_PLANARCONFIG, &planes);
    m->tiff.is_planar = planes == PLANARCONFIG_SEPARATE;
    m->tiff.is_compressed = compression != COMPRESSION_NONE;
    m->tiff.photometric = f->photometric;
    m->tiff.is_special = f->photometric != PHOTOMETRIC_MINISBLACK && f->photometric != PHOTOMETRIC_RGB &&
                         f->photometric != PHOTOMETRIC_PALETTE;
    m->colours = extras < f->samples ? f->samples - extras : 1;
    if (extras && f->samples > 1 && kinds[extras - 1] != EXTRASAMPLE_UNSPECIFIED)
        m->alpha = kinds[extras - 1] == EXTRASAMPLE_ASSOCALPHA ? ALPHA_PREMULTIPLIED : ALPHA_STRAIGHT;
    return (!TIFFGetField(tiff, TIFFTAG_ICCPROFILE, &size, &text) || blob_set(&m->profile, text, size)) &&
           (!TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &text) || blob_set(&m->tiff.description, text, strlen(text)));
}

static bool describe_samples(source *s, decoder *d) {
    const page_form *f = &d->form;
    char kind = f->format == SAMPLEFORMAT_IEEEFP ? 'f' : f->format == SAMPLEFORMAT_INT ? 'i' : 'u';
    s->code = (sample_code){kind, (f->bits + 7) / 8, HOST_IS_BIG_ENDIAN};
    if (f->format > SAMPLEFORMAT_VOID || !sample_code_is_known(s->code) ||
        (f->bits % 8 && (kind != 'u' || f->bits > 16)))
        return format_fail("its samples have %d bits and format %d; convolo reads real integers and floats of 8, 16, "
                           "32 and 64 bits, and unsigned ones of under 16",
                           f->bits, f->format);
    if (f->photometric == PHOTOMETRIC_YCBCR)
        return format_fail("it is YCbCr without JPEG compression; save it as RGB");
    if ((uint64_t)f->height * f->width > IMAGE_MAX_PIXELS || f->samples > MAX_CHANNELS)
        return format_fail("it has %u x %u pixels of %d samples, and the limits are %d and %d", f->width, f->height,
                           f->samples, IMAGE_MAX_PIXELS, MAX_CHANNELS);
    /* ImageJ's palettes only tint measurements. */
    d->expands_palette = f->photometric == PHOTOMETRIC_PALETTE && !is_from_imagej(s);
    if (d->expands_palette && (f->samples != 1 || kind != 'u' || f->bits > 8))
        return format_fail("its palette has more than 256 colours, or other samples beside it; save it as RGB");
    if (d->expands_palette)
        s->metadata.colours = 3;
    s->channels = d->expands_palette ? 3 : f->samples;
    return true;
}

static uint32_t count_chunks(TIFF *tiff) {
    return TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
}

static bool check_page(source *s, int64_t page) {
    decoder *d = s->decoder;
    page_form f = form_of_page(d->tiff);
    uint32_t depth = 1;
    TIFFGetField(d->tiff, TIFFTAG_IMAGEDEPTH, &depth);
    if (depth > 1)
        return format_fail("it has a volume in one page; save it with a page for each plane");
    if (page == 0) {
        d->form = f;
        if (!read_metadata(s, d->tiff, &f) || !describe_samples(s, d))
            return false;
    }
    if (memcmp(&f, &d->form, sizeof f) != 0)
        return format_fail("it is not a stack: page %lld has %u x %u pixels of %d x %d bits, and page 1 has %u x %u "
                           "of %d x %d, or another kind",
                           (long long)page + 1, f.width, f.height, f.samples, f.bits, d->form.width, d->form.height,
                           d->form.samples, d->form.bits);
    uint64_t length = count_bytes(s);
    for (uint32_t i = 0, count = count_chunks(d->tiff); i < count; i++) {
        uint64_t offset = TIFFGetStrileOffset(d->tiff, i), bytes = TIFFGetStrileByteCount(d->tiff, i);
        if (offset > length || bytes > length - offset)
            return format_fail("it is cut short in page %lld", (long long)page + 1);
        if (bytes == 0)
            return format_fail("page %lld lacks some of its pixels", (long long)page + 1);
    }
    return true;
}

/* ImageJ and OME say in the description how the pages run through channels, depth and time. */
static bool check_stack(source *s, int64_t pages) {
    static const char *const lengths[] = {
        "\nchannels=", "\nslices=", "\nframes=", " SizeC=\"", " SizeZ=\"", " SizeT=\""};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        long length = number_after(s, lengths[i]);
        s->metadata.tiff.has_mixed_pages |= length > 1 && length < pages && length != s->channels;
    }
    long images = is_from_imagej(s) ? number_after(s, "\nimages=") : 0;
    return images <= pages * s->channels ||
           format_fail("it declares %ld images, and has pages for %lld. It is cut short, or ImageJ wrote it past "
                       "4 GiB; export it as BigTIFF",
                       images, (long long)pages);
}

bool tiff_open(source *s) {
    decoder *d = s->decoder = calloc(1, sizeof *d);
    if (!d)
        return format_fail("out of memory");
    d->tiff = tiff_open_client("rm", s, read_bytes, read_bytes, seek_bytes, count_bytes);
    int64_t pages;
    if (!d->tiff)
        return failed(d);
    if (!visit_pages(s, check_page, &pages) || !check_stack(s, pages))
        return false;
    const int64_t shape[] = {pages, d->form.height, d->form.width, s->channels};
    s->values = array_dense(sample_code_type(s->code), 3 + (pages > 1), shape + (pages == 1));
    return true;
}

/* ---- Pixels ---- */

/* A strip or a tile: all samples of its pixels, or one of them. */
typedef struct chunk {
    uint32_t height, width;
    int samples;
    int64_t row_bytes;
    uint8_t *stored;
    array row;
} chunk;

static void decode_row(const source *s, const chunk *c, const uint8_t *stored) {
    int bits = ((const decoder *)s->decoder)->form.bits;
    if (bits % 8 == 0) {
        samples_decode(&c->row, stored, s->code, 1);
        return;
    }
    for (int64_t i = 0, count = array_elements(&c->row); i < count; i++) {
        unsigned value = 0;
        for (int64_t bit = i * bits; bit < (i + 1) * bits; bit++)
            value = value << 1 | (stored[bit / 8] >> (7 - bit % 8) & 1);
        array_set_real(&c->row, i, value);
    }
}

/* `area` is the chunk's part of the page, as (height, width, samples). */
static bool read_chunk(source *s, const chunk *c, uint32_t index, const array *area) {
    decoder *d = s->decoder;
    tmsize_t wanted = area->shape[0] * c->row_bytes;
    if ((TIFFIsTiled(d->tiff) ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(d->tiff, index, c->stored, wanted) !=
        wanted)
        return failed(d);
    array shown = array_slice(&c->row, 1, 0, area->shape[1]);
    for (int64_t y = 0; y < area->shape[0]; y++) {
        array line = array_slice(area, 0, y, 1);
        decode_row(s, c, c->stored + y * c->row_bytes);
        array_copy(&line, &shown);
    }
    return true;
}

static bool read_chunks(source *s, const chunk *c, const array *page) {
    const page_form *f = &((decoder *)s->decoder)->form;
    uint32_t index = 0;
    for (int sample = 0; sample < f->samples; sample += c->samples)
        for (int64_t y = 0; y < f->height; y += c->height)
            for (int64_t x = 0; x < f->width; x += c->width) {
                array area = array_slice(page, 0, y, f->height - y < c->height ? f->height - y : c->height);
                area = array_slice(&area, 1, x, f->width - x < c->width ? f->width - x : c->width);
                area = array_slice(&area, 2, sample, c->samples);
                if (!read_chunk(s, c, index++, &area))
                    return false;
            }
    return true;
}

/* The indices are in the first channel. */
static bool expand_palette(TIFF *tiff, const array *page) {
    uint16_t *map[3];
    if (!TIFFGetField(tiff, TIFFTAG_COLORMAP, &map[0], &map[1], &map[2]))
        return format_fail("it lacks its palette");
    for (int64_t i = 0, count = array_elements(page); i < count; i += 3)
        for (int colour = 2; colour >= 0; colour--)
            array_set_real(page, i + colour, map[colour][(int)array_real(page, i)] >> 8);
    return true;
}

static bool read_page(source *s, int64_t index) {
    decoder *d = s->decoder;
    page_form f = form_of_page(d->tiff);
    array page = s->values;
    if (page.rank == 4) {
        page = array_slice(&page, 0, index, 1);
        array_remove_axis(&page, 0);
    }
    chunk c = {.height = f.height, .width = f.width};
    uint16_t planes;
    TIFFGetFieldDefaulted(d->tiff, TIFFTAG_PLANARCONFIG, &planes);
    TIFFGetField(d->tiff, TIFFIsTiled(d->tiff) ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, &c.height);
    TIFFGetField(d->tiff, TIFFTAG_TILEWIDTH, &c.width);
    if (c.height == 0 || c.width == 0 || (c.width > f.width && c.width > (1 << 16)))
        return format_fail("its tiles have %u x %u pixels", c.width, c.height);
    c.samples = planes == PLANARCONFIG_SEPARATE ? 1 : f.samples;
    c.row_bytes = ((int64_t)c.width * c.samples * f.bits + 7) / 8;
    c.stored = calloc(c.height < f.height ? c.height : f.height, (size_t)c.row_bytes);
    bool done = (c.stored || format_fail("out of memory for its pixels")) &&
                array_create(&c.row, page.type, 3, (int64_t[]){1, c.width, c.samples}, NULL) &&
                read_chunks(s, &c, &page) && (!d->expands_palette || expand_palette(d->tiff, &page));
    array_free(&c.row);
    free(c.stored);
    return done;
}

bool tiff_load(source *s) { return array_allocate(&s->values) && visit_pages(s, read_page, &(int64_t){0}); }

void tiff_close(source *s) {
    decoder *d = s->decoder;
    if (d->tiff)
        TIFFClose(d->tiff);
    free(d);
}

#endif
