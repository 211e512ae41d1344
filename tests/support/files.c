/* Small array files for the command line's tests. */
#include "tests/support/files.h"

#include "formats/sink.h"
#include "tests/support/arrays.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"

#include <math.h>
#include <string.h>

static void require(bool done) {
    if (!done)
        fail_with("%s", format_error());
}

void skip_without(file_format format) {
    if (!format_is_built(format))
        skip();
}

static void save_and_free(const char *path, array *a) {
    sink s;
    require(sink_open(&s, &(sink_settings){path, "npy"}, a) && sink_write(&s, a) && sink_commit(&s));
    sink_discard(&s);
    array_free(a);
}

static array array_of(convolo_type type, int rank, const int64_t *shape, int count, const double *values) {
    array a;
    require(array_create(&a, type, rank, shape, NULL));
    assert_int_equal(count, array_reals(&a));
    for (int i = 0; i < count; i++)
        array_set_real(&a, i, values[i]);
    return a;
}

void save_array(const char *path, convolo_type type, int rank, const int64_t *shape, int count, const double *values) {
    array a = array_of(type, rank, shape, count, values);
    save_and_free(path, &a);
}

void save_noise(const char *path, convolo_type type, int rank, const int64_t *shape) {
    static test_random random = {1};
    array a;
    require(array_create(&a, type, rank, shape, NULL));
    for (int64_t i = 0; i < array_reals(&a); i++)
        array_set_real(&a, i, test_uniform(&random));
    save_and_free(path, &a);
}

void save_npy_text(const char *path, const char *dictionary, const void *data, size_t size) {
    char bytes[1024] = "\x93NUMPY\1";
    size_t length = (size_t)snprintf(bytes + 10, 256, "%s\n", dictionary);
    bytes[8] = (char)length;
    memcpy(bytes + 10 + length, data, size);
    shell_write_file(path, bytes, 10 + length + size);
}

void convert(const char *from, const char *to_and_flags) {
    save_array("one.npy", CONVOLO_F32, SHAPE(1, 1), VALUES(1));
    shell_ok("convolo run %s one.npy --direct-only -o %s", from, to_and_flags);
}

static bool take_values(source *s, bool opened, array *values) {
    bool done = opened && source_load(s) && array_pack(&s->values, s->values.type);
    if (done) {
        *values = s->values;
        s->values = (array){0};
    }
    source_close(s);
    return done;
}

bool load_bytes(const void *bytes, size_t size, array *values) {
    input_file file;
    source s;
    require(input_open_memory(&file, bytes, size));
    return take_values(&s, source_adopt(&s, "the bytes", &file), values);
}

uint8_t *read_file(const char *path, size_t *size) {
    input_file file;
    require(input_open_path(&file, path));
    *size = (size_t)file.size;
    uint8_t *bytes = calloc(*size + 1, 1);
    require(bytes && input_read_exactly(&file, 0, bytes, file.size, "contents"));
    input_close(&file);
    return bytes;
}

array load_array(const char *path) {
    source s;
    array a;
    require(take_values(&s, source_open(&s, path, NULL), &a));
    return a;
}

static void compare_and_free(const char *path, array *expected) {
    array got = load_array(path);
    assert_int_equal(got.type, expected->type);
    assert_string_equal(shape_as_text(got.rank, got.shape).text, shape_as_text(expected->rank, expected->shape).text);
    double error = 0, norm = 0;
    for (int64_t i = 0; i < array_reals(&got); i++) {
        error += pow(array_real(&got, i) - array_real(expected, i), 2);
        norm += pow(array_real(expected, i), 2);
    }
    if (!(sqrt(error) <= cvl_tolerance(got.type) * sqrt(norm)))
        fail_with("%s is off by %g, relatively", path, sqrt(error / norm));
    array_free(&got);
    array_free(expected);
}

void assert_array(const char *path, convolo_type type, int rank, const int64_t *shape, int count,
                  const double *values) {
    array expected = array_of(type, rank, shape, count, values);
    compare_and_free(path, &expected);
}

void assert_same_arrays(const char *path, const char *expected_path) {
    array expected = load_array(expected_path);
    compare_and_free(path, &expected);
}
