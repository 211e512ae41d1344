/* Input past a limit is refused within a cap on memory and processor time, and streams need no more than the cap. */
#include "core/file.h"
#include "tests/support/files.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"

#include <string.h>

/* The sanitizers reserve terabytes of addresses, and OpenBLAS 128 MiB for each of its threads. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define CAPPED "ulimit -t 20; "
#else
#define CAPPED "export OPENBLAS_NUM_THREADS=1; ulimit -t 10; ulimit -v 400000; "
#endif

TEST(sizes_in_an_array_file_are_not_trusted) {
    save_npy_text("a.npy", "{'descr': '<f8', 'fortran_order': False, 'shape': (1000000000000000,)}", "", 0);
    shell_expect(1, "cut short", CAPPED "convolo info a.npy");
    shell_expect(1, "GiB", CAPPED "cat a.npy | convolo info -");
    save_npy_text("a.npy", "{'descr': '<f8', 'fortran_order': True, 'shape': (9999999999, 9999999999, 0)}", "", 0);
    shell_expect(1, "GiB", CAPPED "convolo info a.npy");
    shell_write_file("a.npy", "\x93NUMPY\2\0\xFF\xFF\xFF\xFF", 12);
    shell_expect(1, "the limit is 65536", CAPPED "convolo info a.npy");
}

TEST(an_image_with_too_many_pixels_is_refused) {
    skip_without(FORMAT_PNG);
    uint8_t png[] = "\x89PNG\r\n\x1A\n\0\0\0\x0DIHDR\0\1\0\0\0\1\0\0\x08\0\0\0\0....\0\0\0\1IDAT";
    uint32_t checksum = cvl_checksum(0, png + 12, 17);
    for (int i = 0; i < 4; i++)
        png[29 + i] = (uint8_t)(checksum >> (24 - 8 * i));
    shell_write_file("huge.png", png, sizeof png);
    shell_expect(1, "65536 x 65536 pixels", CAPPED "convolo info huge.png");
}

TEST(oversized_files_are_refused_unread) {
    shell_expect(1, "the limit is 4294967296",
                 "cp \"$FIXTURES/format1.cvl\" f.cvl && chmod u+w f.cvl && truncate -s 5G f.cvl; " CAPPED
                 "convolo info f.cvl");
    save_array("x.npy", CONVOLO_F32, SHAPE(1), VALUES(1));
    shell_expect(1, "the limit is",
                 "truncate -s 5G t.json; " CAPPED "convolo run x.npy x.npy -o y.npy --tuning t.json");
}

TEST(results_too_large_for_the_machine_are_refused) {
    save_array("x.npy", CONVOLO_F32, SHAPE(1, 1), VALUES(1));
    shell_expect(1, "GiB, and the disk has", CAPPED "convolo run x.npy x.npy -o y.npy --padding 8000000");
    shell_expect(1, "GiB, and this machine has",
                 CAPPED "convolo run x.npy x.npy -o y.npy --padding 4000000 --save-function f");
    if (strstr(CAPPED, "ulimit -v"))
        shell_expect(1, "out of memory", CAPPED "convolo run x.npy x.npy -o y.npy --padding 6000 --save-function f");
    shell_expect(1, "the limit is 16777216", CAPPED "convolo run x.npy gaussian:100000 -o y.npy");
    shell_expect(1, "limit of 64 MiB", CAPPED "yes 1 | convolo run x.npy - -o y.npy");
    shell_expect(1, "cannot read /dev/zero", CAPPED "convolo run /dev/zero x.npy -o y.npy");
    shell_expect(1, "9223372036854775807", CAPPED "convolo run x.npy x.npy -o y.npy --padding 9223372036854775807");
    shell_expect(1, "the limit is 1024", CAPPED "convolo run /dev/zero x.npy -o y.npy --raw f32 --channels 2000000000");
}

TEST(a_stream_longer_than_the_cap_fits_under_it) {
    save_array("w.npy", CONVOLO_F64, SHAPE(2), VALUES(1, 1));
    shell_expect(0, "419999992",
                 CAPPED "head -c 420000000 /dev/zero | convolo run - w.npy --raw f64 --block 16384 -o - | wc -c");
}

TEST(an_array_larger_than_the_cap_is_described_and_filtered_under_it) {
    save_npy_text("a.npy", "{'descr': '<f8', 'fortran_order': False, 'shape': (8000, 8000)}", "", 0);
    shell_expect(0, "(8000, 8000)", "truncate -s +512000000 a.npy; " CAPPED "convolo info a.npy");
    shell_ok(CAPPED "convolo run a.npy box:1 --stride 8 --threads 1 -o y.npy");
    shell_expect(0, "(1000, 1000)", "convolo info y.npy");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_in_an_array_file_are_not_trusted),
        cmocka_unit_test(an_image_with_too_many_pixels_is_refused),
        cmocka_unit_test(oversized_files_are_refused_unread),
        cmocka_unit_test(results_too_large_for_the_machine_are_refused),
        cmocka_unit_test(a_stream_longer_than_the_cap_fits_under_it),
        cmocka_unit_test(an_array_larger_than_the_cap_is_described_and_filtered_under_it),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
