/* An input of any of the formats, which its first bytes tell apart. */
#include "formats/source.h"

#include "config.h"
#include "formats/readers.h"
#include "formats/stored.h"

#include <stdlib.h>
#include <string.h>

static bool load_boxes(source *s);
static bool load_frames(source *s);

static const struct reader {
    bool (*open)(source *s), (*load)(source *s), (*read)(source *s, array *block);
    void (*close)(source *s);
} readers[FORMAT_NAMED + 1] = {
    [FORMAT_NPY] = {npy_open, load_boxes},
    [FORMAT_RAW] = {NULL, load_frames, raw_read},
    [FORMAT_TEXT] = {text_array_open},
#ifdef CVL_HAVE_PNG
    [FORMAT_PNG] = {png_file_open, png_file_load},
#endif
#ifdef CVL_HAVE_SNDFILE
    [FORMAT_AUDIO] = {audio_open, load_frames, audio_read, audio_close},
#endif
#ifdef CVL_HAVE_CFITSIO
    [FORMAT_FITS] = {fits_open, fits_load, NULL, fits_close},
#endif
#ifdef CVL_HAVE_TIFF
    [FORMAT_TIFF] = {tiff_open, tiff_load, NULL, tiff_close},
#endif
};

/* A decoder may take a failed read for the end, or blame the contents. */
static bool named(const source *s, bool done) {
    if (s->file.failed)
        return format_fail("cannot read %s: %s", s->name, s->file.failure);
    return done || format_fail("cannot read %s: %s", s->name, format_error());
}

static file_format recognise(input_file *in) {
    static const struct {
        const char *start;
        file_format format;
    } signatures[] = {
        {"\x93", FORMAT_NPY},      {"\x89", FORMAT_PNG}, {"\x8A", FORMAT_FUNCTION}, {"SIMPLE  =", FORMAT_FITS},
        {"\x1F\x8B", FORMAT_FITS}, {"II*", FORMAT_TIFF}, {"II+", FORMAT_TIFF},      {"NIST_1A", FORMAT_AUDIO},
    };
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++)
        if (input_matches(in, 0, signatures[i].start))
            return signatures[i].format;
    if (input_matches(in, 0, "MM") && (input_matches(in, 3, "*") || input_matches(in, 3, "+")))
        return FORMAT_TIFF;
    return text_array_recognises(in) ? FORMAT_TEXT : FORMAT_AUDIO;
}

static bool open_by_content(source *s) {
    if (input_reach(&s->file, 1) == 0)
        return format_fail("it is empty");
    if (input_matches(&s->file, 0, "PK\3\4"))
        return format_fail("it is a zip archive; save one array with numpy.save, or a sheet as CSV");
    s->format = recognise(&s->file);
    if (!format_is_built(s->format))
        return s->format == FORMAT_AUDIO &&
               format_fail("it may be a sound, but %s. Samples without a header need --raw", format_error());
    return !readers[s->format].open || readers[s->format].open(s);
}

static bool read_header(source *s, const source_settings *settings) {
    s->format = FORMAT_RAW;
    s->hdu = settings ? settings->hdu : NULL;
    bool opened =
        (settings && settings->raw.bytes ? raw_open(s, settings) : open_by_content(s)) &&
        (!s->hdu || s->format == FORMAT_FITS || format_fail("it is not a FITS file, so --hdu does not apply"));
    s->type = sample_code_type(s->code);
    s->metadata.code = s->code;
    s->metadata.form = array_dense(s->type, opened && !source_is_sound(s) ? s->values.rank : 0, s->values.shape);
    return named(s, opened);
}

bool source_open(source *s, const char *path, const source_settings *settings) {
    *s = (source){.name = strcmp(path, "-") == 0 ? "the standard input" : path};
    return input_open_path(&s->file, path) ? read_header(s, settings) : named(s, false);
}

bool source_adopt(source *s, const char *name, const input_file *file) {
    *s = (source){.name = name, .file = *file};
    return read_header(s, NULL);
}

void source_close(source *s) {
    if (s->decoder && readers[s->format].close)
        readers[s->format].close(s);
    else
        free(s->decoder);
    input_close(&s->file);
    array_free(&s->values);
    array_free(&s->factors);
    metadata_free(&s->metadata);
    *s = (source){0};
}

void source_shape_factors(source *s, int rank, const int64_t *taps) {
    array_free(&s->values);
    s->values = (array){s->factors.type, .data = s->factors.data};
    s->channels = 0;
    for (int d = 0; d < rank; d++)
        array_insert_axis(&s->values, d, taps[d]);
}

bool source_repeat_line(source *s, int rank) {
    int64_t taps[ARRAY_MAX_DIMS];
    for (int d = 0; d < rank; d++) {
        taps[d] = array_elements(&s->values);
        s->factor[d] = CONVOLO_FACTOR_TAPS;
    }
    if (!array_pack(&s->values, s->values.type))
        return false;
    array lines = array_flattened(&s->values);
    array_insert_axis(&lines, 0, rank);
    if (!array_pack(&lines, lines.type))
        return false;
    s->factors = array_flattened(&lines);
    s->factors.owned = lines.owned;
    source_shape_factors(s, rank, taps);
    return true;
}

static bool read_box(source *s, const int64_t *origin, const array *to) {
    stored_box box = {s->position, s->values.stride, s->code};
    for (int d = 0; d < to->rank; d++)
        box.offset += origin[d] * box.stride[d] * s->code.bytes;
    return stored_read(&s->file, box, to);
}

bool source_read_box(source *s, const int64_t *origin, const array *to) { return named(s, read_box(s, origin, to)); }

static bool load_boxes(source *s) {
    array whole = s->values;
    whole.type = s->type;
    bool done = array_allocate(&whole) && read_box(s, (int64_t[ARRAY_MAX_DIMS]){0}, &whole);
    s->values = whole;
    return done;
}

/* The array grows with what arrives, so a header's frame count is never trusted. */
static bool make_room(source *s, int64_t frames) {
    array larger;
    if (!array_create(&larger, s->type, 2, (int64_t[]){2 * frames + 4096, s->channels}, NULL))
        return false;
    if (s->values.data)
        memcpy(larger.data, s->values.data, (size_t)(frames * s->channels) * type_bytes(s->type));
    array_free(&s->values);
    s->values = larger;
    return true;
}

static bool load_frames(source *s) {
    for (int64_t frames = 0;;) {
        if ((!s->values.data || frames == s->values.shape[0]) && !make_room(s, frames))
            return false;
        array block = array_slice(&s->values, 0, frames, s->values.shape[0] - frames);
        if (!readers[s->format].read(s, &block))
            return false;
        if (block.shape[0] == 0) {
            s->values.shape[0] = frames;
            return true;
        }
        frames += block.shape[0];
    }
}

bool source_load(source *s) {
    return s->values.data || !readers[s->format].load || named(s, readers[s->format].load(s));
}

bool source_read(source *s, array *block) { return named(s, readers[s->format].read(s, block)); }

double source_progress(const source *s) {
    return s->file.is_pipe || s->file.size == 0 ? -1 : (double)s->position / (double)s->file.size;
}
