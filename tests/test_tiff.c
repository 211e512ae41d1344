/* TIFF files. The inputs are written here by libtiff, in forms that convolo does not write. */
#include "config.h"
#include "tests/support/files.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"

#ifdef CVL_HAVE_TIFF

#include <string.h>
#include <tiffio.h>

enum { HEIGHT = 19, WIDTH = 21, TILE = 16 };

typedef struct tiff_form {
    sample_code code;
    int pages, channels;
    bool tiled, planar;
    const char *mode, *description;
} tiff_form;

static double value_at(const tiff_form *f, int page, int y, int x, int channel) {
    return (page * 31 + y * 7 + x * 3 + channel * 11) % 100 * (f->code.bytes > 1 ? 300 : 1) - (f->code.kind != 'u') * 9;
}

/* A tile, or a strip of one row. */
static void write_chunk(TIFF *tiff, const tiff_form *f, int page, int top, int left, int plane) {
    int rows = f->tiled ? TILE : 1, columns = f->tiled ? TILE : WIDTH, channels = f->planar ? 1 : f->channels;
    double values[TILE * TILE * 3], stored[TILE * TILE * 3];
    array a = array_dense(CONVOLO_F64, SHAPE(rows * columns * channels));
    a.data = values;
    for (int i = 0; i < a.shape[0]; i++)
        values[i] =
            value_at(f, page, top + i / channels / columns, left + i / channels % columns, plane + i % channels);
    samples_encode(stored, &a, (sample_code){f->code.kind, f->code.bytes, HOST_IS_BIG_ENDIAN}, &(clipping){0});
    assert_true(f->tiled ? TIFFWriteTile(tiff, stored, left, top, 0, plane) > 0
                         : TIFFWriteScanline(tiff, stored, top, plane) > 0);
}

static void save_tiff(const char *path, const tiff_form *f) {
    TIFF *tiff = TIFFOpen(path, f->mode);
    for (int page = 0; page < f->pages; page++) {
        const uint32_t tags[][2] = {{TIFFTAG_IMAGELENGTH, HEIGHT},
                                    {TIFFTAG_IMAGEWIDTH, WIDTH},
                                    {TIFFTAG_SAMPLESPERPIXEL, f->channels},
                                    {TIFFTAG_BITSPERSAMPLE, 8 * f->code.bytes},
                                    {TIFFTAG_SAMPLEFORMAT, f->code.kind == 'f'   ? SAMPLEFORMAT_IEEEFP
                                                           : f->code.kind == 'i' ? SAMPLEFORMAT_INT
                                                                                 : SAMPLEFORMAT_UINT},
                                    {TIFFTAG_PHOTOMETRIC, f->channels == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK},
                                    {TIFFTAG_PLANARCONFIG, f->planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG},
                                    {TIFFTAG_COMPRESSION, f->tiled ? COMPRESSION_LZW : COMPRESSION_NONE},
                                    {f->tiled ? TIFFTAG_TILEWIDTH : TIFFTAG_ROWSPERSTRIP, TILE},
                                    {f->tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, TILE}};
        for (size_t i = 0; i < sizeof tags / sizeof *tags; i++)
            TIFFSetField(tiff, tags[i][0], tags[i][1]);
        TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 8.0);
        TIFFSetField(tiff, TIFFTAG_YRESOLUTION, 8.0);
        if (f->description)
            TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, f->description);
        for (int plane = 0; plane < (f->planar ? f->channels : 1); plane++)
            for (int y = 0; y < HEIGHT; y += f->tiled ? TILE : 1)
                for (int x = 0; x < WIDTH; x += f->tiled ? TILE : WIDTH)
                    write_chunk(tiff, f, page, y, x, plane);
        TIFFWriteDirectory(tiff);
    }
    TIFFClose(tiff);
}

static const tiff_form forms[] = {
    {{'u', 1}, 1, 3, .mode = "w"},
    {{'u', 2}, 3, 1, .mode = "wb"},
    {{'i', 2}, 1, 1, .tiled = true, .mode = "w8"},
    {{'u', 4}, 2, 3, .tiled = true, .planar = true, .mode = "w"},
    {{'f', 4}, 2, 1, .tiled = true, .mode = "wb"},
    {{'f', 8}, 1, 3, .planar = true, .mode = "w"},
};

TEST(each_page_is_filtered_and_keeps_its_type) {
    shell_write_text("shift.txt", "0 0\n0 1\n");
    for (const tiff_form *f = forms; f < forms + sizeof forms / sizeof *forms; f++) {
        save_tiff("x.tif", f);
        shell_ok("cat x.tif | convolo run - shift.txt --direct-only -o - | cat >y.tif");
        source y;
        assert_true(source_open(&y, "y.tif", NULL) && source_load(&y));
        assert_string_equal(sample_code_name(y.code).text, sample_code_name(f->code).text);
        const int64_t shape[] = {f->pages, HEIGHT - 1, WIDTH - 1, f->channels};
        assert_true(array_has_shape(&y.values, 3 + (f->pages > 1), shape + (f->pages == 1)));
        for (int i = 0; i < array_elements(&y.values); i++) {
            int pixel = i / f->channels, row = pixel / (WIDTH - 1);
            assert_near(
                array_real(&y.values, i),
                value_at(f, row / (HEIGHT - 1), row % (HEIGHT - 1) + 1, pixel % (WIDTH - 1) + 1, i % f->channels), 0);
        }
        source_close(&y);
    }
}

TEST(a_cut_stack_is_refused) {
    size_t size;
    save_tiff("x.tif", &forms[1]);
    uint8_t *whole = read_file("x.tif", &size);
    for (size_t cut = 8; cut < size; cut += 7)
        if (load_bytes(whole, cut, &(array){0}) || !strstr(format_error(), "cut short"))
            fail_with("%zu of %zu bytes: %s", cut, size, format_error());
    free(whole);
}

TEST(pages_that_are_no_volume_are_not_taken_for_one) {
    save_tiff(
        "x.tif",
        &(tiff_form){{'u', 1}, 4, 1, .mode = "w", .description = "ImageJ=1.54\nimages=4\nchannels=2\nslices=2\n"});
    shell_expect(1, "a 3-D kernel would mix", "convolo run x.tif box:2x2x2 -o y.tif");
    save_tiff("x.tif", &(tiff_form){{'u', 1}, 1, 1, .mode = "w", .description = "ImageJ=1.54\nimages=4\n"});
    shell_expect(1, "declares 4 images", "convolo info x.tif");
    save_tiff("x.tif", &forms[0]);
    save_tiff("x.tif", &(tiff_form){{'u', 2}, 1, 1, .mode = "a"});
    shell_expect(1, "it is not a stack: page 2", "convolo info x.tif");
}

TEST(a_volume_keeps_its_calibration) {
    const tiff_form f = {{'u', 1}, 2, 1, .mode = "w", .description = "ImageJ=1.54\nimages=2\nslices=2\nunit=um\n"};
    save_tiff("x.tif", &f);
    shell_ok("convolo run x.tif box:1 --stride 1,4 -o y.tif");
    source y;
    assert_true(source_open(&y, "y.tif", NULL));
    assert_string_equal((char *)y.metadata.tiff.description.data, f.description);
    assert_true(y.metadata.tiff.resolution[0] == 8 && y.metadata.tiff.resolution[1] == 2);
    source_close(&y);
    shell_ok("convolo run x.tif box:2x1x1 --stride 99 --type f32 -o y.tif");
    assert_array("y.tif", CONVOLO_F32, SHAPE(1, 1, 1), VALUES(15.5));
}

TEST(alpha_is_coverage_here_too) {
    save_array("x.npy", CONVOLO_F32, SHAPE(1, 2, 2), VALUES(8, 0.75, 4, 0.25));
    shell_ok("convolo run x.npy box:1 -o x.tif && convolo run x.tif box:1x2 -o y.tif");
    assert_array("y.tif", CONVOLO_F32, SHAPE(1, 1, 2), VALUES(7, 0.5));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_page_is_filtered_and_keeps_its_type),
        cmocka_unit_test(a_cut_stack_is_refused),
        cmocka_unit_test(pages_that_are_no_volume_are_not_taken_for_one),
        cmocka_unit_test(a_volume_keeps_its_calibration),
        cmocka_unit_test(alpha_is_coverage_here_too),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}

#else

int main(void) { return 77; /* skipped */ }

#endif
