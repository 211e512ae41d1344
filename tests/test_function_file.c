/* A function's ports, and its file. */
#include "api/function.h"
#include "core/file.h"
#include "core/memory.h"
#include "core/view.h"
#include "tests/support/random_problem.h"
#include "tests/support/shell.h"
#include "tests/support/stored.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Offsets that docs/function-file.md promises. */
enum { VERSION_AT = 8, SIZE_AT = 16, FIELDS_AT = 24, TAG_BYTES = 16, VALUE_AT = 24, FORMAT_1_TAPS_AT = 96 };

typedef struct image {
    uint8_t bytes[2048];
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

static size_t field_at(const image *saved, const char *tag) {
    const uint8_t *found = memmem(saved->bytes, saved->size, tag, strlen(tag) + 1);
    assert_non_null(found);
    return (size_t)(found - saved->bytes);
}

/* Puts a field of three bytes in front of the others. */
static image with_field(image saved, const char *tag) {
    uint8_t field[VALUE_AT + 8] = {[TAG_BYTES] = 3};
    memcpy(field, tag, strlen(tag) + 1);
    memmove(saved.bytes + FIELDS_AT + sizeof field, saved.bytes + FIELDS_AT, saved.size - FIELDS_AT);
    saved.size += sizeof field;
    saved = with_bytes(saved, SIZE_AT, (uint8_t[]){(uint8_t)saved.size, (uint8_t)(saved.size >> 8)}, 2);
    return with_bytes(saved, FIELDS_AT, field, sizeof field);
}

static image fixture(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("FIXTURES"), name);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    image saved;
    saved.size = fread(saved.bytes, 1, sizeof saved.bytes, file);
    fclose(file);
    return saved;
}

static convolo_function *loaded_from(image saved) {
    convolo_function *function;
    assert_ok(convolo_function_load_buffer(&function, saved.bytes, saved.size, NULL));
    return function;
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

typedef struct stored_array {
    char *memory, *data;
    size_t bytes;
} stored_array;

static stored_array random_stored(const convolo_problem *problem, convolo_array which, test_random *random) {
    cvl_view view;
    assert_ok(cvl_description_view(problem, which, &view));
    int64_t lowest, highest, size = cvl_stored_bytes(problem->type, problem->storage[which]);
    cvl_view_bounds(&view, &lowest, &highest);
    stored_array a = {.bytes = (size_t)((highest - lowest + 1) * size)};
    a.memory = cvl_allocate_zeroed(a.bytes);
    a.data = a.memory - lowest * size;
    for (int64_t i = lowest; i <= highest; i++)
        cvl_store_stored(problem->type, problem->storage[which], false, a.data, i, test_between(random, 1, 4));
    return a;
}

/* The weights are dense from the start, so both functions add in one order. */
static void check_same_bits(convolo_problem problem, test_random *random) {
    problem.has_weight_strides = false;
    stored_array a[5];
    for (convolo_array which = CONVOLO_ARRAY_X; which <= CONVOLO_ARRAY_RESIDUAL; which++)
        a[which] = random_stored(&problem, which, random);
    a[4] = random_stored(&problem, CONVOLO_ARRAY_Y, random);
    memcpy(a[4].memory, a[CONVOLO_ARRAY_Y].memory, a[4].bytes);
    test_array scale = test_array_create(problem.type, (cvl_view){{problem.out_channels, 1, 1, 1, 1}, {1}}, random);
    test_array_randomize(&scale, random);
    convolo_function *functions[2];
    assert_ok(convolo_function_create(&functions[0], &problem, a[CONVOLO_ARRAY_W].data, NULL, NULL));
    if (problem.flags & CONVOLO_SCALED)
        assert_ok(convolo_function_set_scale(functions[0], scale.data, NULL));
    functions[1] = saved_and_loaded(functions[0]);
    char settings[2][2048];
    for (int i = 0; i < 2; i++) {
        void *buffers[] = {a[CONVOLO_ARRAY_X].data, a[i ? 4 : CONVOLO_ARRAY_Y].data, a[CONVOLO_ARRAY_RESIDUAL].data};
        assert_ok(convolo_function_run_named(functions[i], convolo_function_port_count(functions[i]),
                                             (const char *[]){"x", "y", "residual"}, buffers, NULL));
        assert_ok(convolo_problem_describe(convolo_function_problem(functions[i]), settings[i], sizeof settings[i]));
        convolo_function_release(functions[i]);
    }
    assert_string_equal(settings[0], settings[1]);
    assert_memory_equal(a[4].memory, a[CONVOLO_ARRAY_Y].memory, a[4].bytes);
    for (int i = 0; i < CVL_COUNT(a); i++)
        cvl_free(a[i].memory);
    test_array_destroy(&scale);
}

TEST(every_setting_and_the_scale_survive_saving) {
    test_random random = test_seed(16);
    for (int i = 0; i < 200; i++) {
        convolo_problem problem = i % 5 == 4 ? test_random_high_rank(2e4, &random)
                                             : test_random_problem(i % TEST_FAMILIES, i % 7 == 0, 2e4, &random);
        test_add_needs(&problem, &random);
        check_same_bits(problem, &random);
    }
}

TEST(the_choice_is_a_hint_and_direct_only_is_binding) {
    convolo_function *function;
    image saved = small_image(&(convolo_options){.struct_size = sizeof(convolo_options), .algorithm = "fft"});
    assert_ok(convolo_function_load_buffer(&function, saved.bytes, saved.size, NULL));
    assert_non_null(strstr(convolo_function_algorithm(function), "fft"));
    check_small_result_and_release(function);

    saved = with_bytes(saved, field_at(&saved, "hint") + VALUE_AT + 80, "from_the_future", 16);
    assert_ok(convolo_function_load_buffer(&function, saved.bytes, saved.size, NULL));
    check_small_result_and_release(function);

    saved = small_image(&(convolo_options){.struct_size = sizeof(convolo_options), .direct_only = 1});
    assert_ok(convolo_function_load_buffer(&function, saved.bytes, saved.size, NULL));
    assert_true(function->program.constraints.direct_only);
    check_small_result_and_release(function);
}

TEST(every_cut_and_every_altered_byte_is_refused) {
    const image whole = small_image(NULL);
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
    size_t problem = field_at(&whole, "Problem"), axes = field_at(&whole, "Axes");
    assert_refused(with_bytes(whole, VERSION_AT, "\3", 1), "format version 3");
    assert_refused(with_bytes(whole, problem + VALUE_AT, "\4", 1), "byte 48 is out of range");
    assert_refused(with_bytes(whole, problem + VALUE_AT + 39, "\x80", 1), "batch");
    assert_refused(with_bytes(whole, problem + VALUE_AT + 16, "\2", 1),
                   "144 bytes in the field \"Axes\", which has 72");
    assert_refused(with_bytes(whole, axes + VALUE_AT + 12, "\1", 1), "in the field \"Weights\"");
    assert_refused(with_bytes(whole, axes + TAG_BYTES + 7, "\xFF", 1), "runs past its end");
    assert_refused(with_bytes(whole, axes, "a", 1), "lacks the field \"Axes\"");
    assert_refused(with_bytes(fixture("format1.cvl"), FORMAT_1_TAPS_AT + 4, "\1", 1), "its problem needs");
    assert_refused(with_bytes(fixture("format1.cvl"), FIELDS_AT + 16, "\4", 1), "beyond format 1");
}

TEST(an_unknown_field_is_refused_unless_it_is_optional) {
    const image whole = small_image(NULL);
    assert_refused(with_field(whole, "Zero point"), "the field \"Zero point\", which version");
    assert_refused(with_field(whole, "Bias"), "\"Bias\" twice");
    check_small_result_and_release(loaded_from(with_field(whole, "comment")));
    check_small_result_and_release(loaded_from(with_bytes(whole, field_at(&whole, "hint"), "t", 1)));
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
TEST(a_file_of_format_1_always_loads) { check_small_result_and_release(loaded_from(fixture("format1.cvl"))); }

/* Nor must this one. It has a box of two ones on its first axis, and the taps 1, 10 on its last. */
TEST(a_file_of_format_2_always_loads) {
    convolo_function *function = loaded_from(fixture("format2.cvl"));
    char settings[2048];
    assert_ok(convolo_problem_describe(convolo_function_problem(function), settings, sizeof settings));
    assert_string_equal(settings, "padding=valid,valid,valid,same mode=zeros,zeros,zeros,zeros stride=1,1,1,1 "
                                  "dilation=1,1,1,1 separable=box:2,none,none,taps:2 groups=1 fill=7 scaled residual "
                                  "x_storage=u8 y_storage=i16 residual_storage=i8 activation=leaky_relu:0.25");
    uint8_t x[2][3] = {{1, 2, 3}, {4, 5, 6}};
    int8_t residual[3] = {-128, 0, 127};
    int16_t y[3];
    assert_ok(convolo_function_run_named(function, 3, (const char *[]){"residual", "x", "y"},
                                         (void *[]){residual, x, y}, NULL));
    /* The sums are 75, 97 and 149; the scale is -2, and the bias 202. */
    assert_memory_equal(y, ((int16_t[]){-19, 8, 31}), sizeof y);
    convolo_function_release(function);
}

TEST(ports_tell_their_storage_and_all_of_their_dimensions) {
    convolo_function *function = loaded_from(fixture("format2.cvl"));
    convolo_port port = {.struct_size = sizeof port};
    assert_int_equal(convolo_function_port_count(function), 3);
    assert_ok(convolo_function_port(function, 1, &port));
    assert_string_equal(port.name, "residual");
    assert_true(port.direction == CONVOLO_PORT_INPUT && port.storage == CONVOLO_STORAGE_I8 && port.dimensions == 6);
    assert_memory_equal(port.full_shape, ((int64_t[]){1, 1, 1, 1, 1, 3}), 6 * sizeof(int64_t));
    assert_ok(convolo_function_port(function, 2, &port));
    assert_true(port.direction == CONVOLO_PORT_OUTPUT && port.storage == CONVOLO_STORAGE_I16);
    int16_t some[8] = {0};
    void *buffers[] = {some, some, some};
    const char *names[] = {"x", "y", "residual"};
    assert_fails(convolo_function_run_named(function, 2, names, buffers, NULL), CONVOLO_INVALID_ARGUMENT,
                 "\"residual\" is not bound");
    convolo_context context = {sizeof context, .residual = some};
    assert_fails(convolo_function_run_named(function, 3, names, buffers, &context), CONVOLO_INVALID_ARGUMENT, "twice");
    convolo_function_release(function);
}

TEST(a_port_of_the_first_size_is_filled_only_where_it_tells_the_truth) {
    convolo_port port = {.struct_size = offsetof(convolo_port, storage), .storage = CONVOLO_STORAGE_BF16};
    convolo_function *function = loaded_from(fixture("format1.cvl"));
    assert_ok(convolo_function_port(function, 0, &port));
    assert_true(port.shape[2] == 5 && port.storage == CONVOLO_STORAGE_BF16 && port.full_shape[2] == 0);
    convolo_function_release(function);
    function = loaded_from(fixture("format2.cvl"));
    assert_fails(convolo_function_port(function, 0, &port), CONVOLO_UNSUPPORTED, "has a storage type");
    convolo_function_release(function);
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
        cmocka_unit_test(a_file_of_format_2_always_loads),
        cmocka_unit_test(every_setting_and_the_scale_survive_saving),
        cmocka_unit_test(an_unknown_field_is_refused_unless_it_is_optional),
        cmocka_unit_test(ports_tell_their_storage_and_all_of_their_dimensions),
        cmocka_unit_test(a_port_of_the_first_size_is_filled_only_where_it_tells_the_truth),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
