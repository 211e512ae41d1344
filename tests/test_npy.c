/* The .npy reader. */
#include "tests/support/files.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <string.h>

TEST(every_number_type_is_converted_in_either_byte_order) {
    static const struct {
        const char *descr, *bytes;
        convolo_type type;
        double value;
    } cases[] = {
        {"|b1", "\1", CONVOLO_F32, 1},
        {"|i1", "\xFE", CONVOLO_F32, -2},
        {"|u1", "\xFE", CONVOLO_F32, 254},
        {"<i2", "\x00\x80", CONVOLO_F32, -32768},
        {">u2", "\x01\x02", CONVOLO_F32, 258},
        {">i4", "\xFF\xFF\xFF\xFD", CONVOLO_F64, -3},
        {"<u4", "\x01\x00\x00\x80", CONVOLO_F64, 2147483649.0},
        {"<i8", "\0\0\0\0\0\0\0\x80", CONVOLO_F64, -0x1p63},
        {"<u8", "\0\0\0\0\0\0\0\x80", CONVOLO_F64, 0x1p63},
        {"<f2", "\x00\xBE", CONVOLO_F32, -1.5},
        {">f2", "\x00\x01", CONVOLO_F32, 0x1p-24},
        {">f4", "\x3F\xC0\0\0", CONVOLO_F32, 1.5},
        {">f8", "\xC0\x04\0\0\0\0\0\0", CONVOLO_F64, -2.5},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char header[128];
        snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': False, 'shape': (1,), }", cases[i].descr);
        save_npy_text("a.npy", header, cases[i].bytes, (size_t)(cases[i].descr[2] - '0'));
        assert_array("a.npy", cases[i].type, SHAPE(1), 1, &cases[i].value);
    }
    save_npy_text("a.npy", "{'descr': '>c8', 'fortran_order': False, 'shape': (1,)}", "\x3F\xC0\0\0\xC0\0\0\0", 8);
    assert_array("a.npy", CONVOLO_C64, SHAPE(1), VALUES(1.5, -2));
}

TEST(fortran_order_and_other_writers_spellings_are_read) {
    save_npy_text("a.npy", "{\"shape\":(2L,3L),\"fortran_order\":True,\"descr\":\"u1\"}", "\1\4\2\5\3\6", 6);
    assert_array("a.npy", CONVOLO_F32, SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6));
}

TEST(versions_2_and_3_have_a_longer_length_field) {
    char file[] = "\x93NUMPY?\0\x32\0\0\0{'descr':'u1','fortran_order':False,'shape':(2,)}\n\7\5";
    for (file[6] = 2; file[6] <= 3; file[6]++) {
        shell_write_file("a.npy", file, sizeof file - 1);
        assert_array("a.npy", CONVOLO_F32, SHAPE(2), VALUES(7, 5));
    }
    shell_write_file("a.npy", file, sizeof file - 1);
    shell_expect(1, "version 4.0", "convolo info a.npy");
}

TEST(a_bad_header_is_refused_with_its_cause) {
    static const char *const cases[][2] = {
        {"{'descr': '|O', 'fortran_order': False, 'shape': (1,)}", "dtype is '|O'"},
        {"{'descr': '<f16', 'fortran_order': False, 'shape': (1,)}", "dtype is '<f16'"},
        {"{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,)}", "records"},
        {"{'descr': '<f4', 'fortran_order': 0, 'shape': (1,)}", "neither True nor False"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", "not a tuple of lengths"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)}", "more than 10 axes"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (99999999999999999999,)}", "exceeds 64 bits"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (4294967296, 4294967296)}", "cut short"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (3,)}", "needs 12 bytes of data, and it has 8"},
        {"{'descr': '<f4', 'shape': (1,)}", "lacks 'fortran_order'"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (1,)", "not a Python dictionary"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        save_npy_text("a.npy", cases[i][0], "12345678", 8);
        shell_expect(1, cases[i][1], "convolo info a.npy");
    }
}

TEST(every_cut_of_a_file_is_refused) {
    size_t size;
    save_noise("a.npy", CONVOLO_F32, SHAPE(2, 3));
    uint8_t *whole = read_file("a.npy", &size);
    while (--size > 0) {
        assert_false(load_bytes(whole, size, &(array){0}));
        assert_non_null(strstr(format_error(), "cut short"));
    }
    free(whole);
}

TEST(types_may_be_spelled_as_numpy_dtype_allows) {
    static const char *const spellings[][2] = {{"<d", "float64"},   {"|?", "bool"},     {"float64", "float64"},
                                               {"b", "int8"},       {">H", "uint16"},   {"=f", "float32"},
                                               {"D", "complex128"}, {"uint8", "uint8"}, {"<q", "int64"}};
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        char header[128];
        snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': False, 'shape': (1,)}", spellings[i][0]);
        save_npy_text("a.npy", header, (double[2]){0}, 16);
        source s;
        assert_true(source_open(&s, "a.npy", NULL));
        assert_string_equal(sample_code_name(s.code).text, spellings[i][1]);
        source_close(&s);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_number_type_is_converted_in_either_byte_order),
        cmocka_unit_test(fortran_order_and_other_writers_spellings_are_read),
        cmocka_unit_test(versions_2_and_3_have_a_longer_length_field),
        cmocka_unit_test(a_bad_header_is_refused_with_its_cause),
        cmocka_unit_test(every_cut_of_a_file_is_refused),
        cmocka_unit_test(types_may_be_spelled_as_numpy_dtype_allows),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
