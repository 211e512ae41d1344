/* Kernels as text, and by name. */
#include "formats/named_kernel.h"
#include "tests/support/files.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"

#include <math.h>
#include <string.h>

TEST(a_table_reads_the_same_however_it_was_saved) {
    static const char *const texts[] = {
        "2.500000000000000000e-01 -5.000000000000000000e-01\n1.000000000000000000e+00 2.000000000000000000e+00\n",
        "# a header\n0.25,-0.5\n1,2\n# a footer",
        "* Filter\r\n* saved today, 12:00\r\n0.25 -0.5\r\n1 2\r\n\r\n",
        "\357\273\2770,25;-0,5\r\n1;2\r\n;\r\n",
        "sep=;\nleft;right\n0.25;-0.5\n1;2\n",
        "0,25\t-0,5\r1\t2\r",
        "0,25  -0,5\n1  2\n",
        "\"0,25\",\"-0,5\"\n\"1\",\"2\"\n",
        "Kernel 2 x 2,,,\n,,,\n,0.25,-0.5,\n,1,2,\n",
        "[[1/4, \xe2\x88\x92.5],  # typed\n [+1,\xc2\xa0 2]]",
        "% MATLAB\n   2.5E-1\t  -0.5 // taps\n   1 2\n",
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        shell_write_text("k.txt", texts[i]);
        assert_array("k.txt", CONVOLO_F64, SHAPE(2, 2), VALUES(0.25, -0.5, 1, 2));
    }
    shell_write_text("k.txt", "0,05\n1\n-0,5\n");
    assert_array("k.txt", CONVOLO_F64, SHAPE(3, 1), VALUES(0.05, 1, -0.5));
    shell_write_text("k.txt", "1,2,1\n");
    assert_array("k.txt", CONVOLO_F64, SHAPE(1, 3), VALUES(1, 2, 1));
    shell_write_text("k.txt", " (1.0e+00+2.0e+00j)  (3.0e+00-4.0e+00j)\n");
    assert_array("k.txt", CONVOLO_C128, SHAPE(1, 2), VALUES(1, 2, 3, -4));
}

TEST(text_that_could_be_misread_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {"0,25\n0,5\n0,25\n", "comma in line 1 may be a decimal comma"},
        {"0,25,0,5,0,25\n", "may be a decimal comma"},
        {"1,5, 2,5\n", "may be a decimal comma"},
        {"1,234\t2,345\n", "one for thousands"},
        {"1;2,5\n1.5;2\n", "decimal points throughout"},
        {"1 2 3\n\n4 5\n", "line 3 has 2 numbers, and line 1 has 3"},
        {"1,,3\n1,2,3\n", "line 1, column 2 is empty"},
        {"l,2,3\n1,2,3\n", "column 1 is \"l\""},
        {"0.5\n#DIV/0!\n", "line 2, column 1 is \"#DIV/0!\""},
        {"0.5\n(0.25)\n", "\"(0.25)\", which is not a number"},
        {"0,1,2\n0.5,0.2,0.1\n", "seems to number the columns"},
        {",0,1\n0,0.5,0.2\n", "index=False"},
        {"0 5\n1 3\n2 0\n3 1\n4 1\n5 0\n6 2\n7 0\n", "as a time or an index does"},
        {"# nothing\n", "no row of numbers"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (load_bytes(cases[i][0], strlen(cases[i][0]), &(array){0}) || !strstr(format_error(), cases[i][1]))
            fail_with("%s should give \"%s\", not: %s", cases[i][0], cases[i][1], format_error());
    assert_false(load_bytes("\xff\xfe"
                            "1\0\n\0",
                            6, &(array){0}));
    assert_non_null(strstr(format_error(), "save it as CSV UTF-8"));
}

TEST(a_measurements_header_gives_its_rate_and_no_taps) {
    shell_write_text("h.txt",
                     "* Impulse Response data\r\n0.01 // Peak value before normalisation\r\n1 // Peak index\r\n"
                     "2.0833333333333333E-5 // Sample interval (seconds)\r\n* Data start\r\n0.5\r\n-1.0E-3\r\n");
    assert_array("h.txt", CONVOLO_F64, SHAPE(2, 1), VALUES(0.5, -0.001));
    shell_expect(0, "48000 Hz", "convolo info h.txt");
}

TEST(a_row_or_a_column_takes_the_inputs_rank_and_precision) {
    shell_write_text("row.txt", "1 10\n");
    shell_write_text("column.txt", "1\n10\n");
    save_array("x.npy", CONVOLO_F32, SHAPE(3), VALUES(1, 2, 3));
    save_array("x2.npy", CONVOLO_F64, SHAPE(2, 2), VALUES(1, 2, 3, 4));
    shell_ok("convolo run x.npy row.txt -o y.npy && convolo run x.npy column.txt -o - | cmp - y.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(2), VALUES(21, 32));
    shell_ok("convolo run x2.npy row.txt -o y.npy");
    assert_array("y.npy", CONVOLO_F64, SHAPE(2, 1), VALUES(21, 43));
    shell_ok("convolo run x2.npy column.txt -o y.npy");
    assert_array("y.npy", CONVOLO_F64, SHAPE(1, 2), VALUES(31, 42));
}

TEST(named_kernels_sum_to_one_in_the_inputs_rank) {
    save_array("x.npy", CONVOLO_F32, SHAPE(1), VALUES(1));
    save_array("x2.npy", CONVOLO_F32, SHAPE(1, 1), VALUES(30));
    double near = exp(-2), far = exp(-8), sum = 1 + 2 * near + 2 * far;
    shell_ok("convolo run x.npy gaussian:0.5 --padding full -o y.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(5), VALUES(far / sum, near / sum, 1 / sum, near / sum, far / sum));
    shell_ok("convolo run x2.npy box:2x3 --padding full -o y.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(2, 3), VALUES(5, 5, 5, 5, 5, 5));
    shell_ok("convolo run x2.npy disc:1 --padding full -o y.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(3, 3), VALUES(0, 6, 0, 6, 6, 6, 0, 6, 0));
    shell_expect(0, "(1, 21)", "convolo info gaussian:0x2.5");
    shell_expect(1, "a decimal comma must be a point", "convolo run x2.npy gaussian:2,5 -o y.npy");
    static const char *const mistakes[] = {
        "box", "box:", "box:2.5", "box:0", "box:-3", "box:1x1x1x1x1x1x1x1x1", "disc:3x", "gaussian:1e9"};
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        assert_false(named_kernel_make(&(source){0}, mistakes[i], 2, 0));
        assert_non_null(strstr(format_error(), "is no kernel"));
    }
    shell_write_text("box:3", "7\n");
    shell_ok("convolo run x.npy box:3 -o y.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(1), VALUES(7));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_reads_the_same_however_it_was_saved),
        cmocka_unit_test(text_that_could_be_misread_is_refused_with_its_cause),
        cmocka_unit_test(a_measurements_header_gives_its_rate_and_no_taps),
        cmocka_unit_test(a_row_or_a_column_takes_the_inputs_rank_and_precision),
        cmocka_unit_test(named_kernels_sum_to_one_in_the_inputs_rank),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
