/* FITS files. The inputs are written here from the standard, without CFITSIO. */
#include "tests/support/files.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { BLOCK = 2880 };

/* `cards` are KEY=VALUE, with | between. */
static void append_unit(const char *path, const char *cards, const void *data, size_t size) {
    FILE *file = fopen(path, "ab");
    for (const char *card = cards; *card; card += strspn(card, "|")) {
        int key = (int)strcspn(card, "="), value = (int)strcspn(card, "|") - key - 1;
        fprintf(file, card[key + 1] == '\'' ? "%-8.*s= %-20.*s%50s" : "%-8.*s= %20.*s%50s", key, card, value,
                card + key + 1, "");
        card += key + 1 + value;
    }
    fputs("END", file);
    while (ftell(file) % BLOCK)
        fputc(' ', file);
    fwrite(data, 1, size, file);
    while (ftell(file) % BLOCK)
        fputc(0, file);
    fclose(file);
}

/* NaN if no header has it. */
static double number_in(const char *path, const char *key) {
    char label[16];
    size_t size;
    uint8_t *bytes = read_file(path, &size);
    const char *card = memmem(bytes, size, label, (size_t)snprintf(label, sizeof label, "%-8s=", key));
    double value = card ? strtod(card + 10, NULL) : NAN;
    assert_int_equal(size % BLOCK, 0);
    free(bytes);
    return value;
}

#define SHORTS "SIMPLE=T|BITPIX=16|NAXIS=2|NAXIS1=3|NAXIS2=1|"

TEST(values_are_scaled_and_blanks_are_nan) {
    skip_without(FORMAT_FITS);
    append_unit("a.fits", SHORTS "BSCALE=0.5|BZERO=10|BLANK=-1|OBJECT='M 31'|EXPTIME=300|DATAMAX=12",
                "\0\2\xFF\xFF\0\4", 6);
    shell_ok("cat a.fits | convolo run - box:1 --scale 2 -o - >y.fits");
    array y = load_array("y.fits");
    assert_true(array_has_shape(&y, SHAPE(1, 3)));
    assert_true(array_real(&y, 0) == 22 && isnan(array_real(&y, 1)) && array_real(&y, 2) == 24);
    array_free(&y);
    assert_near(number_in("y.fits", "EXPTIME"), 300, 0);
    assert_near(number_in("y.fits", "BITPIX"), -32, 0);
    shell_ok("grep -q \"OBJECT  = 'M 31'\" y.fits && ! grep -q 'BZERO\\|BSCALE\\|BLANK\\|DATAMAX' y.fits");
}

TEST(world_coordinates_follow_the_pixels) {
    skip_without(FORMAT_FITS);
    append_unit("w.fits",
                "SIMPLE=T|BITPIX=8|NAXIS=2|NAXIS1=9|NAXIS2=7|CRPIX1=5|CRPIX2=4|CD1_1=0.5|CD2_1=0.25|CD2_2=1|CRPIX1A=5|"
                "CDELT1A=3",
                (uint8_t[63]){0}, 63);
    shell_ok("convolo run w.fits box:3x5 --stride 1,2 -o y.fits");
    static const struct {
        const char *key;
        double value;
    } moved[] = {{"CRPIX1", 2}, {"CRPIX2", 3},  {"CD1_1", 1},   {"CD2_1", 0.5},
                 {"CD2_2", 1},  {"CRPIX1A", 2}, {"CDELT1A", 6}, {"NAXIS1", 3}};
    for (size_t i = 0; i < sizeof moved / sizeof *moved; i++)
        assert_near(number_in("y.fits", moved[i].key), moved[i].value, 0);
    shell_ok("convolo run w.fits box:4 --padding same -o y.fits");
    assert_near(number_in("y.fits", "CRPIX1"), 5, 0);
}

TEST(an_extension_keeps_both_headers_and_a_cube_its_planes) {
    skip_without(FORMAT_FITS);
    append_unit("m.fits", "SIMPLE=T|BITPIX=8|NAXIS=0|EXTEND=T|EXPTIME=7", "", 0);
    append_unit("m.fits", "XTENSION='IMAGE'|BITPIX=8|NAXIS=3|NAXIS1=2|NAXIS2=1|NAXIS3=2|PCOUNT=0|GCOUNT=1|GAIN=2",
                "\1\3\5\11", 4);
    append_unit("m.fits", "XTENSION='IMAGE'|BITPIX=8|NAXIS=1|NAXIS1=2|PCOUNT=0|GCOUNT=1|EXTNAME='ERR'", "\2\4", 2);
    shell_expect(0, "without 1 more HDU", "convolo run m.fits box:1x2 -o y.fits");
    assert_array("y.fits", CONVOLO_F32, SHAPE(2, 1, 1), VALUES(2, 7));
    assert_near(number_in("y.fits", "EXPTIME") + number_in("y.fits", "GAIN"), 9, 0);
    shell_ok("convolo run m.fits box:2 --hdu err -o y.fits");
    assert_array("y.fits", CONVOLO_F32, SHAPE(1), VALUES(3));
    shell_expect(1, "no image with the number or name 3", "convolo info m.fits --hdu 3");
    shell_expect(1, "and lose 1 more HDU", "convolo run m.fits box:1 -o m.fits");
}

TEST(missing_pixels_are_an_error_but_missing_padding_is_not) {
    skip_without(FORMAT_FITS);
    append_unit("p.fits", SHORTS "BZERO=32768", "\x80\1\x80\2\x7F\xFF", 6);
    shell_ok("gzip <p.fits >p.fits.gz && truncate -s 2886 p.fits");
    assert_array("p.fits", CONVOLO_F32, SHAPE(1, 3), VALUES(1, 2, 65535));
    assert_same_arrays("p.fits.gz", "p.fits");
    shell_expect(1, "needs 2886 bytes, and has 2885", "head -c 2885 p.fits | convolo info -");
    shell_expect(1, "cut short", "head -c 300 p.fits | convolo info -");
    append_unit("huge.fits", "SIMPLE=T|BITPIX=-64|NAXIS=2|NAXIS1=100000000|NAXIS2=100000000", "", 0);
    shell_expect(1, "cut short", "convolo run huge.fits box:1 -o y.fits");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_scaled_and_blanks_are_nan),
        cmocka_unit_test(world_coordinates_follow_the_pixels),
        cmocka_unit_test(an_extension_keeps_both_headers_and_a_cube_its_planes),
        cmocka_unit_test(missing_pixels_are_an_error_but_missing_padding_is_not),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
