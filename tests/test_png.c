/* What a PNG image says beside its colours: alpha, and the colour chunks. */
#include "core/file.h"
#include "tests/support/files.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <string.h>

static void save_picture(int rank, const int64_t *shape, int count, const double *values) {
    skip_without(FORMAT_PNG);
    save_array("x.npy", CONVOLO_F32, rank, shape, count, values);
    shell_ok("convolo run x.npy box:1 -o x.png");
}

TEST(an_average_weights_colours_by_alpha) {
    save_picture(SHAPE(1, 4, 4), VALUES(200, 0, 0, 150, 0, 100, 0, 50, 9, 9, 255, 0, 9, 9, 255, 0));
    shell_ok("convolo run x.png box:1x2 -o y.png");
    assert_array("y.png", CONVOLO_F32, SHAPE(1, 3, 4), VALUES(150, 25, 0, 100, 0, 100, 0, 25, 0, 0, 0, 0));
    shell_write_text("k.txt", "3 3\n");
    shell_ok("convolo run x.png k.txt --normalize --scale 2 --bias 1 --clamp :250 -o y.png");
    assert_array("y.png", CONVOLO_F32, SHAPE(1, 3, 4), VALUES(250, 51, 1, 100, 1, 201, 1, 25, 1, 1, 1, 0));
    shell_ok("convolo run x.png box:1x2 --alpha channel -o y.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(1, 3, 4), VALUES(100, 50, 0, 100, 4.5, 54.5, 127.5, 25, 9, 9, 255, 0));
}

TEST(any_other_kernel_leaves_alpha_as_it_is) {
    save_picture(SHAPE(1, 4, 2), VALUES(10, 255, 20, 128, 50, 64, 90, 0));
    shell_write_text("edge.txt", "-1 0 1\n");
    shell_ok("convolo run x.png edge.txt -o y.png");
    assert_array("y.png", CONVOLO_F32, SHAPE(1, 2, 2), VALUES(40, 128, 70, 64));
    shell_ok("convolo run x.png edge.txt --padding same --mode replicate --bits 16 -o y.png --save-function f.cvl");
    assert_array("y.png", CONVOLO_F32, SHAPE(1, 4, 2), VALUES(10, 65535, 40, 128 * 257, 70, 64 * 257, 40, 0));
    shell_ok("convolo run x.png f.cvl --bits 16 -o again.png");
    assert_same_arrays("again.png", "y.png");
}

TEST(an_opaque_picture_stays_opaque) {
    save_picture(SHAPE(1, 2, 4), VALUES(30, 60, 90, 255, 60, 90, 120, 255));
    shell_write_text("edge.txt", "-1 1\n");
    shell_ok("convolo run x.png edge.txt -o y.png");
    assert_array("y.png", CONVOLO_F32, SHAPE(1, 1, 4), VALUES(30, 30, 30, 255));
    shell_ok("convolo run x.png box:1x3 --padding same -o y.png");
    assert_array("y.png", CONVOLO_F32, SHAPE(1, 2, 4), VALUES(30, 50, 70, 255, 30, 50, 70, 255));
    save_array("tint.npy", CONVOLO_F32, SHAPE(1, 1, 3), VALUES(1, 2, 0));
    shell_ok("convolo run x.png tint.npy -o y.png");
    assert_array("y.png", CONVOLO_F32, SHAPE(1, 2, 4), VALUES(30, 120, 0, 255, 60, 180, 0, 255));
}

TEST(a_kernels_alpha_is_part_of_its_weights) {
    save_picture(SHAPE(1, 2, 2), VALUES(10, 255, 100, 51));
    save_array("x.npy", CONVOLO_F32, SHAPE(1, 2), VALUES(1, 2));
    shell_ok("convolo run x.npy x.png -o y.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(1, 1), VALUES(50));
}

/* `contents` starts with its name. */
static size_t append_chunk(uint8_t *to, const char *contents, uint32_t size) {
    const uint32_t length = size - 4, checksum = cvl_checksum(0, contents, size);
    memcpy(to + 4, contents, size);
    for (int i = 0; i < 4; i++) {
        to[i] = (uint8_t)(length >> (24 - 8 * i));
        to[4 + size + i] = (uint8_t)(checksum >> (24 - 8 * i));
    }
    return size + 8;
}

TEST(colour_chunks_are_kept_to_the_byte) {
    enum { HEADER_BYTES = 33 };
    save_picture(SHAPE(1, 1, 3), VALUES(1, 2, 3));
    uint8_t chunks[256];
    size_t size, used = append_chunk(chunks, "gAMA\0\0\xB1\x8F", 8);
    used += append_chunk(chunks + used, "cHRM\0\0z&\0\0\x80\x84\0\0\xFA\0\0\0\x80\xE8\0\0u0\0\0\xEA`\0\0:\x98\0\0\x17p",
                         36);
    used += append_chunk(chunks + used, "iCCPmine\0\0\x78\x9C\3\0\0\0\0\1", 18);
    used += append_chunk(chunks + used, "sRGB\1", 5);
    uint8_t *plain = read_file("x.png", &size);
    FILE *file = fopen("tagged.png", "wb");
    fwrite(plain, 1, HEADER_BYTES, file);
    fwrite(chunks, 1, used, file);
    fwrite(plain + HEADER_BYTES, 1, size - HEADER_BYTES, file);
    fclose(file);
    free(plain);
    shell_ok("cat tagged.png | convolo run - box:1 -o - | cmp - tagged.png");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_average_weights_colours_by_alpha), cmocka_unit_test(any_other_kernel_leaves_alpha_as_it_is),
        cmocka_unit_test(an_opaque_picture_stays_opaque),      cmocka_unit_test(a_kernels_alpha_is_part_of_its_weights),
        cmocka_unit_test(colour_chunks_are_kept_to_the_byte),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
