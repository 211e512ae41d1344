/* PNG images, through libpng. */
#include "formats/image.h"

#include "config.h"

#ifdef CVL_HAVE_PNG

#include <math.h>
#include <png.h>
#include <stdlib.h>

static void on_error(png_structp png, png_const_charp message) {
    format_set_error("libpng: %s", message);
    png_longjmp(png, 1);
}

/* Warnings are about profiles and text, which are not used. */
static void on_warning(png_structp png, png_const_charp message) {
    (void)png;
    (void)message;
}

/* What must be released after libpng jumps out of a failure. */
typedef struct codec {
    png_structp png;
    png_infop info;
    uint8_t *pixels;
} codec;

static bool decode(codec *c, FILE *file, array *a, sample_code *code) {
    png_init_io(c->png, file);
    png_set_user_limits(c->png, IMAGE_MAX_PIXELS, IMAGE_MAX_PIXELS);
    png_read_info(c->png, c->info);
    int64_t height = png_get_image_height(c->png, c->info), width = png_get_image_width(c->png, c->info);
    if (height * width > IMAGE_MAX_PIXELS)
        return format_fail("it has %lld x %lld pixels, and the limit is %d", (long long)width, (long long)height,
                           IMAGE_MAX_PIXELS);
    png_set_expand(c->png);
    int passes = png_set_interlace_handling(c->png);
    png_read_update_info(c->png, c->info);
    *code = (sample_code){'u', png_get_bit_depth(c->png, c->info) / 8, true};
    size_t row_bytes = png_get_rowbytes(c->png, c->info);
    c->pixels = calloc((size_t)height, row_bytes);
    if (!c->pixels)
        return format_fail("out of memory for its pixels");
    for (int pass = 0; pass < passes; pass++)
        for (int64_t row = 0; row < height; row++)
            png_read_row(c->png, c->pixels + (size_t)row * row_bytes, NULL);
    png_read_end(c->png, NULL);
    if (!array_create(a, CONVOLO_F32, 3, (int64_t[]){height, width, png_get_channels(c->png, c->info)}, NULL))
        return false;
    samples_decode(a, c->pixels, *code, 1);
    return true;
}

static bool try_decode(codec *c, FILE *file, array *a, sample_code *code) {
    if (setjmp(png_jmpbuf(c->png)))
        return feof(file) ? format_fail("it is cut short") : false;
    return decode(c, file, a, code);
}

bool image_read(FILE *file, array *a, sample_code *code) {
    codec c = {.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning)};
    c.info = png_create_info_struct(c.png);
    bool done = c.info ? try_decode(&c, file, a, code) : format_fail("out of memory");
    png_destroy_read_struct(&c.png, &c.info, NULL);
    free(c.pixels);
    return done;
}

static bool encode(codec *c, FILE *file, const array *a, int bits, clipping *clipped) {
    static const int colours[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
    int64_t channels = a->rank == 3 ? a->shape[2] : 1, row_samples = a->shape[1] * channels;
    png_init_io(c->png, file);
    png_set_user_limits(c->png, IMAGE_MAX_PIXELS, IMAGE_MAX_PIXELS);
    png_set_IHDR(c->png, c->info, (png_uint_32)a->shape[1], (png_uint_32)a->shape[0], bits, colours[channels - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(c->png, c->info);
    c->pixels = calloc((size_t)row_samples, (size_t)bits / 8);
    if (!c->pixels)
        return format_fail("out of memory");
    clipped->high = (1 << bits) - 1;
    for (int64_t row = 0; row < a->shape[0]; row++) {
        uint8_t *next = c->pixels;
        for (int64_t i = 0; i < row_samples; i++) {
            unsigned value = (unsigned)clip(clipped, rint(array_real(a, row * row_samples + i)));
            if (bits == 16)
                *next++ = (uint8_t)(value >> 8);
            *next++ = (uint8_t)value;
        }
        png_write_row(c->png, c->pixels);
    }
    png_write_end(c->png, NULL);
    return true;
}

static bool try_encode(codec *c, FILE *file, const array *a, int bits, clipping *clipped) {
    if (setjmp(png_jmpbuf(c->png)))
        return false;
    return encode(c, file, a, bits, clipped);
}

bool image_write(FILE *file, const array *a, int bits, clipping *clipped) {
    codec c = {.png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning)};
    c.info = png_create_info_struct(c.png);
    bool done = c.info ? try_encode(&c, file, a, bits, clipped) : format_fail("out of memory");
    png_destroy_write_struct(&c.png, &c.info);
    free(c.pixels);
    return done;
}

#else

static bool missing(void) { return format_fail("this build lacks PNG support; install libpng-dev and build again"); }

bool image_read(FILE *file, array *a, sample_code *code) {
    (void)file, (void)a, (void)code;
    return missing();
}

bool image_write(FILE *file, const array *a, int bits, clipping *clipped) {
    (void)file, (void)a, (void)bits, (void)clipped;
    return missing();
}

#endif
