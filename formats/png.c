/* PNG images, through libpng. Samples keep their stored values: no gamma or scaling is applied. Palettes and depths
   under 8 bits are expanded. */
#include "config.h"
#include "formats/readers.h"
#include "formats/writers.h"

#ifdef CVL_HAVE_PNG

#include <png.h>
#include <stdlib.h>
#include <string.h>

/* These pass through unread, as libpng would correct or drop some. The last marks an animation. */
static const png_byte CARRIED_CHUNKS[] = "gAMA\0cHRM\0sRGB\0iCCP\0cICP\0pHYs\0acTL";
enum { CARRIED_COUNT = sizeof CARRIED_CHUNKS / 5 };

/* What must be released after libpng jumps out of a failure. */
typedef struct codec {
    png_structp png;
    png_infop info;
    uint8_t *pixels;
    source *source;
    sink *sink;
    const array *values; /* to write */
} codec;

static void on_error(png_structp png, png_const_charp message) {
    format_set_error("libpng: %s", message);
    png_longjmp(png, 1);
}

/* Warnings are about profiles and text, not about pixels. */
static void on_warning(png_structp png, png_const_charp message) {
    (void)png;
    (void)message;
}

static bool attempt(codec *c, bool (*work)(codec *c)) {
    c->info = png_create_info_struct(c->png);
    if (!c->info)
        return format_fail("out of memory");
    if (setjmp(png_jmpbuf(c->png)))
        return false;
    png_set_user_limits(c->png, IMAGE_MAX_PIXELS, IMAGE_MAX_PIXELS);
    png_set_benign_errors(c->png, 1);
    return work(c);
}

/* ---- Reading ---- */

static void read_bytes(png_structp png, png_bytep to, size_t size) {
    source *s = png_get_io_ptr(png);
    if (!input_read_exactly(&s->file, s->position, to, (int64_t)size, "chunks"))
        png_longjmp(png, 1);
    s->position += (int64_t)size;
}

static bool read_header(codec *c) {
    source *s = c->source;
    s->position = 0;
    png_set_read_fn(c->png, s, read_bytes);
    png_read_info(c->png, c->info);
    int64_t height = png_get_image_height(c->png, c->info), width = png_get_image_width(c->png, c->info);
    if (height * width > IMAGE_MAX_PIXELS)
        return format_fail("it has %lld x %lld pixels, and the limit is %d", (long long)width, (long long)height,
                           IMAGE_MAX_PIXELS);
    int type = png_get_color_type(c->png, c->info);
    bool has_alpha = type & PNG_COLOR_MASK_ALPHA || png_get_valid(c->png, c->info, PNG_INFO_tRNS);
    s->metadata.colours = type & PNG_COLOR_MASK_COLOR ? 3 : 1;
    s->metadata.alpha = has_alpha ? ALPHA_STRAIGHT : ALPHA_NONE;
    s->channels = s->metadata.colours + has_alpha;
    s->code = (sample_code){'u', png_get_bit_depth(c->png, c->info) == 16 ? 2 : 1, true};
    s->values = array_dense(CONVOLO_F32, 3, (int64_t[]){height, width, s->channels});
    return true;
}

/* The profile itself is for other formats. */
static bool read_header_and_profile(codec *c) {
    png_charp name;
    png_bytep profile;
    png_uint_32 size;
    int compression;
    return read_header(c) && (!png_get_iCCP(c->png, c->info, &name, &compression, &profile, &size) ||
                              blob_set(&c->source->metadata.profile, profile, size));
}

static bool keep_chunks(codec *c) {
    source *s = c->source;
    png_unknown_chunkp chunks;
    for (int i = 0, kept = 0, count = png_get_unknown_chunks(c->png, c->info, &chunks); i < count; i++) {
        if (memcmp(chunks[i].name, "acTL", 4) == 0) {
            snprintf(s->left_out, sizeof s->left_out, "the other frames of an animation");
        } else if (kept < MAX_PNG_CHUNKS) {
            memcpy(s->metadata.png_chunks[kept].name, chunks[i].name, 4);
            if (!blob_set(&s->metadata.png_chunks[kept++].contents, chunks[i].data, chunks[i].size))
                return false;
        }
    }
    return true;
}

static bool read_pixels(codec *c) {
    array *a = &c->source->values;
    png_set_keep_unknown_chunks(c->png, PNG_HANDLE_CHUNK_ALWAYS, CARRIED_CHUNKS, CARRIED_COUNT);
    if (!read_header(c) || !keep_chunks(c))
        return false;
    png_set_expand(c->png);
    int passes = png_set_interlace_handling(c->png);
    png_read_update_info(c->png, c->info);
    size_t row_bytes = png_get_rowbytes(c->png, c->info);
    if (png_get_channels(c->png, c->info) != c->source->channels)
        return format_fail("its tRNS chunk is damaged");
    c->pixels = calloc((size_t)a->shape[0], row_bytes);
    if (!c->pixels)
        return format_fail("out of memory for its pixels");
    for (int pass = 0; pass < passes; pass++)
        for (int64_t row = 0; row < a->shape[0]; row++)
            png_read_row(c->png, c->pixels + (size_t)row * row_bytes, NULL);
    png_read_end(c->png, NULL);
    if (!array_allocate(a))
        return false;
    samples_decode(a, c->pixels, c->source->code, 1);
    return true;
}

static bool decode(source *s, bool (*work)(codec *c)) {
    codec c = {.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning), .source = s};
    bool done = attempt(&c, work);
    png_destroy_read_struct(&c.png, &c.info, NULL);
    free(c.pixels);
    return done;
}

bool png_file_open(source *s) { return decode(s, read_header_and_profile); }
bool png_file_load(source *s) { return decode(s, read_pixels); }

/* ---- Writing ---- */

static void write_bytes(png_structp png, png_bytep data, size_t size) {
    if (!output_write(png_get_io_ptr(png), data, size))
        png_longjmp(png, 1);
}

static void flush_bytes(png_structp png) { output_flush(png_get_io_ptr(png)); }

static bool still_holds(const sink *s, const char *chunk) {
    const placement *p = &s->settings.placement;
    if (strcmp(chunk, "pHYs") == 0)
        return placement_step(p, 0) == 1 && placement_step(p, 1) == 1;
    return strcmp(chunk, "iCCP") != 0 || keeps_colours(s);
}

static void write_header(codec *c) {
    static const int types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
    const sink *s = c->sink;
    const metadata *m = s->settings.metadata;
    png_set_IHDR(c->png, c->info, (png_uint_32)s->image.width, (png_uint_32)s->image.height, s->settings.bits,
                 types[s->image.channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    if (m->profile.data && !m->png_chunks[0].name[0] && keeps_colours(s))
        png_set_iCCP(c->png, c->info, "ICC profile", PNG_COMPRESSION_TYPE_BASE, m->profile.data,
                     (png_uint_32)m->profile.size);
    png_write_info(c->png, c->info);
    for (int i = 0; i < MAX_PNG_CHUNKS && m->png_chunks[i].name[0]; i++)
        if (still_holds(s, m->png_chunks[i].name))
            png_write_chunk(c->png, (png_const_bytep)m->png_chunks[i].name, m->png_chunks[i].contents.data,
                            m->png_chunks[i].contents.size);
}

static bool write_pixels(codec *c) {
    sink *s = c->sink;
    array all = array_flattened(c->values);
    int64_t row_samples = s->image.width * s->image.channels;
    sample_code code = {'u', s->settings.bits / 8, true};
    png_set_write_fn(c->png, &s->output, write_bytes, flush_bytes);
    write_header(c);
    c->pixels = calloc((size_t)row_samples, (size_t)code.bytes);
    if (!c->pixels)
        return format_fail("out of memory");
    for (int64_t y = 0; y < s->image.height; y++) {
        array row = array_slice(&all, 0, y * row_samples, row_samples);
        samples_encode(c->pixels, &row, code, &s->clipped);
        png_write_row(c->png, c->pixels);
    }
    png_write_end(c->png, NULL);
    return true;
}

bool png_file_write(sink *s, const array *run) {
    codec c = {png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning), .sink = s, .values = run};
    bool done = attempt(&c, write_pixels);
    png_destroy_write_struct(&c.png, &c.info);
    free(c.pixels);
    return done;
}

#endif
