/* A function's ports, and its file. */
#include "api/function.h"
#include "core/file.h"
#include "core/memory.h"
#include "core/view.h"
#include "tests/support/random_problem.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Offsets that docs/function-file.md promises. */
enum { VERSION_AT = 8, TYPE_AT = 24, BATCH_AT = 56, TAPS_AT = 96, ALGORITHM_AT = 544, WEIGHTS_AT = 592 };

typedef struct image {
    uint8_t bytes[1024];
    size_t size;
} image;

/* On X5 it gives 21.5, 32.5, 43.5, 54.5, 45.5. */
static convolo_function *small_function(convolo_operation operation, const convolo_options *options) {
    convolo_problem *problem;
    convolo_function *function;
    assert_ok(convolo_problem_create(&problem, CONVOLO_F32, 1, (int64_t[]){5}, (int64_t[]){2}));
    assert_ok(convolo_problem_set_operation(problem, operation));
    assert_ok(convolo_problem_set_padding(problem, 1, (convolo_padding[]){CONVOLO_PAD_SAME}));
    assert_ok(convolo_problem_set_mode(problem, 1, (convolo_mode[]){CONVOLO_MODE_REFLECT}));
    const float bias = 0.5F;
    assert_ok(convolo_function_create(&function, problem, (float[]){1, 10}, operation == CONVOLO_FORWARD ? &bias : NULL,
                                      options));
    convolo_problem_destroy(problem);
    return function;
}

static void check_small_result_and_release(convolo_function *function) {
    float x[5] = {1, 2, 3, 4, 5}, y[5];
    assert_ok(convolo_function_run_named(function, 2, (const char *[]){"y", "x"}, (void *[]){y, x}, NULL));
    const float expected[5] = {21.5F, 32.5F, 43.5F, 54.5F, 45.5F};
    for (int i = 0; i < 5; i++)
        assert_true(fabsf(y[i] - expected[i]) < 1e-4F);
    convolo_function_release(function);
}

static image small_image(const convolo_options *options) {
    image saved;
    convolo_function *function = small_function(CONVOLO_FORWARD, options);
    assert_ok(convolo_function_save_buffer(function, saved.bytes, sizeof saved.bytes, &saved.size));
    convolo_function_release(function);
    return saved;
}

/* As a foreign writer would: the checksum is right. */
static image with_bytes(image saved, size_t at, const void *bytes, size_t count) {
    memcpy(saved.bytes + at, bytes, count);
    uint32_t checksum = cvl_checksum(0, saved.bytes, saved.size - 4);
    for (size_t i = 0; i < 4; i++)
        saved.bytes[saved.size - 4 + i] = (uint8_t)(checksum >> 8 * i);
    return saved;
}

static void assert_refused(image saved, const char *words) {
    convolo_function *function;
    assert_fails(convolo_function_load_buffer(&function, saved.bytes, saved.size, NULL), CONVOLO_BAD_FILE, words);
    assert_null(function);
}

TEST(ports_are_listed_and_found_by_name) {
    convolo_function *function = small_function(CONVOLO_INPUT_GRADIENT, NULL);
    convolo_port port = {.struct_size = sizeof port};
    assert_int_equal(convolo_function_port_count(function), 2);
    assert_ok(convolo_function_port(function, 0, &port));
    assert_string_equal(port.name, "dy");
    assert_ok(convolo_function_find_port(function, "dx", &port));
    assert_true(port.direction == CONVOLO_PORT_OUTPUT && port.type == CONVOLO_F32 && port.dimensions == 3);
    assert_true(port.shape[0] == 1 && port.shape[1] == 1 && port.shape[2] == 5 && port.strides[2] == 1);
    assert_fails(convolo_function_find_port(function, "x", &port), CONVOLO_NOT_FOUND, "\"dy\" and \"dx\"");
    assert_fails(convolo_function_port(function, 2, &port), CONVOLO_INVALID_ARGUMENT, "index is 2");
    assert_fails(convolo_function_port(function, 0, &(convolo_port){0}), CONVOLO_INVALID_ARGUMENT, "struct_size");
    convolo_function_release(function);
}

TEST(every_port_is_bound_exactly_once) {
    convolo_function *function = small_function(CONVOLO_FORWARD, NULL);
    float x[5] = {0}, y[5];
    void *buffers[] = {x, y};
    assert_fails(convolo_function_run_named(function, 1, (const char *[]){"x"}, buffers, NULL),
                 CONVOLO_INVALID_ARGUMENT, "\"y\" is not bound");
    assert_fails(convolo_function_run_named(function, 2, (const char *[]){"x", "x"}, buffers, NULL),
                 CONVOLO_INVALID_ARGUMENT, "twice");
    assert_fails(convolo_function_run_named(function, 2, (const char *[]){"x", "z"}, buffers, NULL), CONVOLO_NOT_FOUND,
                 "\"z\"");
    check_small_result_and_release(function);
}

static test_array random_array(const convolo_problem *problem, convolo_array which, test_random *random) {
    cvl_view view;
    assert_ok(cvl_description_view(problem, which, &view));
    test_array a = test_array_create(problem->type, view, random);
    test_array_randomize(&a, random);
    return a;
}

/* Saved to an odd address, as a buffer inside another file may have. */
static convolo_function *saved_and_loaded(const convolo_function *function) {
    size_t size;
    convolo_function *loaded;
    assert_ok(convolo_function_save_buffer(function, NULL, 0, &size));
    char *buffer = cvl_allocate(size + 1);
    assert_fails(convolo_function_save_buffer(function, buffer, size - 1, &size), CONVOLO_INVALID_ARGUMENT, "capacity");
    assert_ok(convolo_function_save_buffer(function, buffer + 1, size, &size));
    assert_ok(convolo_function_load_buffer(&loaded, buffer + 1, size, NULL));
    cvl_free(buffer);
    return loaded;
}

static void check_round_trip(const convolo_problem *problem, test_random *random) {
    bool backward = problem->operation == CONVOLO_INPUT_GRADIENT;
    test_array w = random_array(problem, CONVOLO_ARRAY_W, random);
    test_array input = random_array(problem, backward ? CONVOLO_ARRAY_Y : CONVOLO_ARRAY_X, random);
    test_array outputs[2];
    test_array bias = test_array_create(problem->type, (cvl_view){{problem->out_channels, 1, 1, 1, 1}, {1}}, random);
    test_array_randomize(&bias, random);
    convolo_function *functions[2];
    bool has_bias = !backward && test_chance(random, 50);
    assert_ok(convolo_function_create(&functions[0], problem, w.data, has_bias ? bias.data : NULL, NULL));
    functions[1] = saved_and_loaded(functions[0]);
    for (int i = 0; i < 2; i++) {
        test_random same = *random;
        outputs[i] = random_array(problem, backward ? CONVOLO_ARRAY_X : CONVOLO_ARRAY_Y, &same);
        assert_ok(convolo_function_run(functions[i], input.data, outputs[i].data, NULL));
    }
    assert_string_equal(convolo_function_algorithm(functions[0]), convolo_function_algorithm(functions[1]));
    for (int64_t i = 0; i < cvl_view_elements(&outputs[0].view); i++) {
        cvl_wide before = test_get(&outputs[0], i), after = test_get(&outputs[1], i);
        assert_true(cabsl(before - after) < 1e3 * cvl_tolerance(problem->type));
    }
    test_array *arrays[] = {&w, &input, &bias, &outputs[0], &outputs[1]};
    for (int i = 0; i < CVL_COUNT(arrays); i++)
        test_array_destroy(arrays[i]);
    convolo_function_release(functions[0]);
    convolo_function_release(functions[1]);
}

TEST(a_loaded_function_computes_what_the_saved_one_did) {
    test_random random = test_seed(8);
    for (int i = 0; i < 90; i++) {
        convolo_problem problem = test_random_problem(i % TEST_FAMILIES, i % 3, 2e4, &random);
        check_round_trip(&problem, &random);
    }
}

TEST(the_choice_is_a_hint_and_direct_only_is_binding) {
    convolo_function *function;
    image saved = small_image(&(convolo_options){.struct_size = sizeof(convolo_options), .algorithm = "fft"});
    assert_ok(convolo_function_load_buffer(&function, saved.bytes, saved.size, NULL));
    assert_non_null(strstr(convolo_function_algorithm(function), "fft"));
    check_small_result_and_release(function);

    saved = with_bytes(saved, ALGORITHM_AT, "from_the_future", 16);
    assert_ok(convolo_function_load_buffer(&function, saved.bytes, saved.size, NULL));
    check_small_result_and_release(function);

    saved = small_image(&(convolo_options){.struct_size = sizeof(convolo_options), .direct_only = 1});
    assert_ok(convolo_function_load_buffer(&function, saved.bytes, saved.size, NULL));
    assert_true(cvl_function_constraints(function)->direct_only);
    check_small_result_and_release(function);
}

TEST(every_cut_and_every_altered_byte_is_refused) {
    const image whole = small_image(NULL);
    assert_int_equal(whole.size, WEIGHTS_AT + 3 * sizeof(float) + 4);
    for (size_t at = 0; at < whole.size; at++) {
        image damaged = whole;
        damaged.size = at;
        assert_refused(damaged, "cut short");
        damaged.size = whole.size;
        damaged.bytes[at] ^= (uint8_t)(1 << at % 8);
        assert_refused(damaged, at < 8 ? "not a saved function" : at >= 16 && at < 24 ? "header says" : "checksum");
    }
}

TEST(fields_are_checked_even_under_a_right_checksum) {
    const image whole = small_image(NULL);
    assert_refused(with_bytes(whole, VERSION_AT, "\2", 1), "format version 2");
    assert_refused(with_bytes(whole, TYPE_AT, "\4", 1), "byte 24 is out of range");
    assert_refused(with_bytes(whole, BATCH_AT + 7, "\x80", 1), "batch");
    assert_refused(with_bytes(whole, TAPS_AT + 4, "\1", 1), "its problem needs");
}

TEST(errors_name_the_file) {
    convolo_function *function = small_function(CONVOLO_FORWARD, NULL);
    assert_fails(convolo_function_save(function, "nowhere/f.cvl"), CONVOLO_IO_ERROR, "nowhere/f.cvl");
    convolo_function_release(function);
    assert_fails(convolo_function_load(&function, "absent.cvl", NULL), CONVOLO_IO_ERROR, "absent.cvl");
    shell_write_file("text.cvl", "some text", 9);
    assert_fails(convolo_function_load(&function, "text.cvl", NULL), CONVOLO_BAD_FILE, "text.cvl: it is not");
}

/* The fixture was saved on an AVX-512 machine by version 0.1.0. It must never be regenerated. */
TEST(a_file_of_format_1_always_loads) {
    char path[4096];
    snprintf(path, sizeof path, "%s/format1.cvl", getenv("FIXTURES"));
    convolo_function *function;
    assert_ok(convolo_function_load(&function, path, NULL));
    check_small_result_and_release(function);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ports_are_listed_and_found_by_name),
        cmocka_unit_test(every_port_is_bound_exactly_once),
        cmocka_unit_test(a_loaded_function_computes_what_the_saved_one_did),
        cmocka_unit_test(the_choice_is_a_hint_and_direct_only_is_binding),
        cmocka_unit_test(every_cut_and_every_altered_byte_is_refused),
        cmocka_unit_test(fields_are_checked_even_under_a_right_checksum),
        cmocka_unit_test(errors_name_the_file),
        cmocka_unit_test(a_file_of_format_1_always_loads),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
