/* convolo run on arrays. The expected values were worked out from the definition. */
#include "tests/support/files.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"

#define RUN "convolo run -o y.npy "

static void save_small_files(void) {
    save_array("x.npy", CONVOLO_F32, SHAPE(5), VALUES(1, 2, 3, 4, 5));
    save_array("w.npy", CONVOLO_F32, SHAPE(2), VALUES(1, 10));
    save_array("x2.npy", CONVOLO_F32, SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6));
    save_array("w2.npy", CONVOLO_F32, SHAPE(2, 2), VALUES(1, 2, 3, 4));
}

TEST(each_geometry_flag_has_its_effect) {
    save_small_files();
    shell_ok(RUN "x.npy w.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(4), VALUES(21, 32, 43, 54));
    shell_ok(RUN "x.npy w.npy --padding same --mode circular");
    assert_array("y.npy", CONVOLO_F32, SHAPE(5), VALUES(21, 32, 43, 54, 15));
    shell_ok(RUN "x.npy w.npy --padding full --flip --stride 2");
    assert_array("y.npy", CONVOLO_F32, SHAPE(3), VALUES(1, 23, 45));
    shell_ok(RUN "x.npy w.npy --padding 1:2 --dilation 3 --algorithm direct --threads 1");
    assert_array("y.npy", CONVOLO_F32, SHAPE(5), VALUES(30, 41, 52, 3, 4));
    shell_ok(RUN "x.npy w.npy --scale -1 --bias 50 --clamp 0:20");
    assert_array("y.npy", CONVOLO_F32, SHAPE(4), VALUES(20, 18, 7, 0));
    shell_ok(RUN "x.npy w.npy --normalize --scale 22");
    assert_array("y.npy", CONVOLO_F32, SHAPE(4), VALUES(42, 64, 86, 108));
    shell_ok(RUN "x2.npy w2.npy --padding valid,1 --mode zeros,circular");
    assert_array("y.npy", CONVOLO_F32, SHAPE(1, 4), VALUES(39, 37, 47, 39));
}

TEST(fills_missing_values_upsampling_and_the_epilogue_have_their_effects) {
    save_small_files();
    shell_ok(RUN "x.npy w.npy --padding 1 --fill 7");
    assert_array("y.npy", CONVOLO_F32, SHAPE(6), VALUES(17, 21, 32, 43, 54, 75));
    shell_ok(RUN "x.npy w.npy --padding 1 --fill nan --nan interpolate");
    assert_array("y.npy", CONVOLO_F32, SHAPE(6), VALUES(11, 21, 32, 43, 54, 55));
    shell_ok(RUN "x.npy w.npy --upsample 2 --stride 3 --padding full --flip");
    assert_array("y.npy", CONVOLO_F32, SHAPE(4), VALUES(1, 20, 4, 50));
    save_array("r.npy", CONVOLO_F32, SHAPE(4), VALUES(-100, 0, -100, 1));
    shell_ok("echo 2 >s.txt && " RUN "x.npy w.npy --scale s.txt --residual r.npy --activation leaky_relu:0.5");
    assert_array("y.npy", CONVOLO_F32, SHAPE(4), VALUES(-29, 64, -7, 109));
    shell_expect(1, "but the result has (4,)", RUN "x.npy w.npy --residual x.npy");
    shell_expect(2, "--activation is 'soft'", RUN "x.npy w.npy --activation soft");
    shell_expect(1, "a fill value cannot be combined", RUN "x.npy w.npy --fill 1 --operation transposed");
}

TEST(integers_are_read_as_stored_and_written_rounded_and_saturated) {
    save_npy_text("x.npy", "{'descr': 'u1', 'fortran_order': False, 'shape': (4,)}", "\1\3\5\377", 4);
    save_array("w.npy", CONVOLO_F32, SHAPE(2), VALUES(1, 0.5));
    shell_ok(RUN "x.npy w.npy --out-type i8 --save-function f.cvl");
    shell_expect(0, "int8", "convolo info y.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(3), VALUES(2, 6, 127));
    shell_expect(0, "x: u8 (1, 1, 4)", "convolo info f.cvl");
    shell_ok("convolo run x.npy f.cvl -o again.npy && cmp y.npy again.npy");
    save_array("wide.npy", CONVOLO_F32, SHAPE(4), VALUES(1, 2, 300, 4));
    shell_expect(1, "holds 300, but f.cvl takes u8", RUN "wide.npy f.cvl");
    shell_expect(1, "--out-type is for a .npy result", "convolo run x.npy w.npy -o y.raw --out-type u8");
    shell_expect(1, "NumPy has no type", RUN "x.npy w.npy --out-type bf16");

    save_array("big.npy", CONVOLO_F64, SHAPE(2), VALUES(0x1p31 + 1, 0x1p31 + 3));
    shell_ok(RUN "big.npy big.npy --padding 1:0 --stride 2 --exact --out-type i64 && tail -c 8 y.npy | od -An -td8 | "
                 "grep -q 4611686027017322499");
}

TEST(a_line_of_taps_or_a_name_filters_every_axis_of_any_rank) {
    save_small_files();
    shell_ok(RUN "x2.npy w.npy --separable");
    assert_array("y.npy", CONVOLO_F32, SHAPE(1, 2), VALUES(561, 682));
    shell_ok(RUN "x2.npy w.npy --separable --normalize --scale 121");
    assert_array("y.npy", CONVOLO_F32, SHAPE(1, 2), VALUES(561, 682));
    shell_expect(1, "one line of taps", RUN "x2.npy w2.npy --separable");
    save_noise("x4.npy", CONVOLO_F32, SHAPE(3, 4, 5, 6));
    save_array("w4.npy", CONVOLO_F32, SHAPE(2, 2, 2, 2), VALUES(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1));
    shell_ok("convolo run x4.npy w4.npy -o dense.npy --normalize --padding same --mode circular");
    shell_ok(RUN "x4.npy box:2 --padding same --mode circular");
    assert_same_arrays("y.npy", "dense.npy");
}

TEST(tiles_follow_fills_upsampling_and_storage_types) {
    static const char *const flags[] = {"--fill 3 --padding same", "--upsample 1,2 --stride 1,3 --padding full",
                                        "--scale 40 --out-type i16 --activation relu"};
    save_noise("x.npy", CONVOLO_F64, SHAPE(90, 70));
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        shell_ok("convolo run x.npy gaussian:0.8 -o whole.npy %s", flags[i]);
        shell_expect(0, "tiles of", RUN "x.npy gaussian:0.8 --memory 100K -v %s", flags[i]);
        assert_same_arrays("y.npy", "whole.npy");
    }
}

TEST(a_normalized_sum_of_fill_values_does_not_overflow) {
    save_array("x.npy", CONVOLO_F32, SHAPE(3), VALUES(-3e38, -3e38, 0));
    save_array("w.npy", CONVOLO_F32, SHAPE(2), VALUES(500, 1500));
    shell_ok(RUN "x.npy w.npy --normalize");
    assert_array("y.npy", CONVOLO_F32, SHAPE(2), VALUES(-3e38, -7.5e37));
}

TEST(an_upsampled_sound_streams_and_gets_its_new_rate) {
    skip_without(FORMAT_AUDIO);
    save_noise("x.npy", CONVOLO_F32, SHAPE(5000, 2));
    save_noise("w.npy", CONVOLO_F32, SHAPE(333));
    convert("x.npy", "x.wav --rate 44100 --scale 0.5");
    const char *run = "convolo run x.wav w.npy --upsample 160 --stride 147 --padding full --flip --scale 0.1";
    shell_expect(0, "streaming through 160 phases", "%s -o y.wav -v", run);
    shell_expect(0, "48000", "convolo info y.wav");
    shell_ok("%s -o whole.wav --no-stream", run);
    assert_same_arrays("y.wav", "whole.wav");
    shell_expect(1, "which no file can state", "convolo run x.wav w.npy --upsample 2 --stride 11 -o y.wav");
}

TEST(mixed_types_are_promoted_as_numpy_does) {
    save_small_files();
    save_array("z.npy", CONVOLO_C64, SHAPE(1), VALUES(0, 1));
    save_array("d.npy", CONVOLO_F64, SHAPE(1), VALUES(2));
    save_npy_text("i.npy", "{'descr': '<i2', 'fortran_order': False, 'shape': (1,)}", "\xFF\x7F", 2);
    shell_ok(RUN "d.npy z.npy --conjugate");
    assert_array("y.npy", CONVOLO_C128, SHAPE(1), VALUES(0, -2));
    shell_ok(RUN "w.npy i.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(2), VALUES(32767, 327670));
    shell_ok(RUN "i.npy i.npy");
    assert_array("y.npy", CONVOLO_F64, SHAPE(1), VALUES(32767.0 * 32767));
    shell_ok(RUN "w.npy d.npy --type f32");
    assert_array("y.npy", CONVOLO_F32, SHAPE(2), VALUES(2, 20));
}

TEST(layout_makes_axes_the_batch_and_the_channels) {
    save_array("x.npy", CONVOLO_F32, SHAPE(1, 2, 2), VALUES(1, 2, 3, 4));
    save_array("w.npy", CONVOLO_F32, SHAPE(2, 1, 1), VALUES(1, 10));
    save_array("b.npy", CONVOLO_F32, SHAPE(2), VALUES(0.5, 100));
    shell_ok(RUN "x.npy w.npy --layout channels_first --groups 2 --bias b.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(1, 2, 2), VALUES(1.5, 2.5, 130, 140));
    shell_ok(RUN "x.npy w.npy --layout channels_last --groups 2 --bias b.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(1, 2, 2), VALUES(1.5, 120, 3.5, 140));
    save_array("x.npy", CONVOLO_F32, SHAPE(0, 2, 2), 0, NULL);
    shell_ok(RUN "x.npy w.npy --layout channels_first --groups 2");
    assert_array("y.npy", CONVOLO_F32, SHAPE(0, 2, 2), 0, NULL);
}

TEST(the_transposed_convolution_and_the_gradients_are_operations) {
    save_array("x.npy", CONVOLO_F64, SHAPE(3), VALUES(1, 2, 3));
    save_array("w.npy", CONVOLO_F64, SHAPE(3), VALUES(1, 10, 100));
    save_array("dy.npy", CONVOLO_F64, SHAPE(5), VALUES(1, 2, 3, 4, 5));
    shell_ok(RUN "x.npy w.npy --operation transposed --stride 2 --padding 1 --output-padding 1 --bias 0.5");
    assert_array("y.npy", CONVOLO_F64, SHAPE(6), VALUES(10.5, 102.5, 20.5, 203.5, 30.5, 300.5));
    shell_ok(RUN "dy.npy w.npy --operation input_gradient --size 3 --padding 2 --mode reflect");
    assert_array("y.npy", CONVOLO_F64, SHAPE(3), VALUES(623, 696, 346));
    shell_ok(RUN "x.npy dy.npy --operation weight_gradient --taps 3 --padding 2 --mode reflect --bias-gradient b.npy");
    assert_array("y.npy", CONVOLO_F64, SHAPE(3), VALUES(33, 32, 27));
    assert_array("b.npy", CONVOLO_F64, SHAPE(1), VALUES(15));
}

TEST(a_saved_function_is_a_kernel) {
    save_small_files();
    shell_ok(RUN "x2.npy w2.npy --padding same --mode reflect --bias 1 --save-function f.cvl && mv y.npy first.npy");
    shell_ok(RUN "x2.npy f.cvl");
    assert_same_arrays("y.npy", "first.npy");
    shell_expect(0, "x: f32 (1, 1, 2, 3)", "convolo info f.cvl");
    shell_expect(0, "padding=same,same mode=reflect,reflect", "convolo info f.cvl");
    shell_expect(1, "takes (1, 1, 2, 3)", RUN "x.npy f.cvl");
    shell_expect(1, "--flip does not apply", RUN "x2.npy f.cvl --flip");
    shell_expect(1, "cut.cvl: it is cut short", "head -c 100 f.cvl >cut.cvl && " RUN "x2.npy cut.cvl");
}

static void save_identity_over(const char *path, int64_t input_stride) {
    convolo_problem *problem;
    convolo_function *function;
    assert_ok(convolo_problem_create(&problem, CONVOLO_F32, 1, (int64_t[]){5}, (int64_t[]){1}));
    assert_ok(convolo_problem_set_iodims(problem, 3, (convolo_iodim[]){{1, 0, 0}, {1, 0, 0}, {5, input_stride, -3}}));
    assert_ok(convolo_function_create(&function, problem, (float[]){1}, NULL, NULL));
    assert_ok(convolo_function_save(function, path));
    convolo_function_release(function);
    convolo_problem_destroy(problem);
}

TEST(a_function_may_have_any_layout_that_can_hold_the_input) {
    save_small_files();
    save_identity_over("reversed.cvl", -2);
    shell_ok(RUN "x.npy reversed.cvl");
    assert_same_arrays("y.npy", "x.npy");
    save_identity_over("broadcast.cvl", 0);
    shell_expect(1, "overlaps itself", RUN "x.npy broadcast.cvl");
}

TEST(arrays_pass_through_pipes_and_may_replace_their_input) {
    save_small_files();
    shell_ok("cat x.npy | convolo run - w.npy -o - >piped.npy && convolo run x.npy w.npy -o x.npy");
    assert_array("piped.npy", CONVOLO_F32, SHAPE(4), VALUES(21, 32, 43, 54));
    assert_same_arrays("x.npy", "piped.npy");
}

TEST(measured_choices_are_kept_in_the_tuning_file) {
    save_small_files();
    shell_expect(1, "t.json", RUN "x.npy w.npy --tuning t.json");
    shell_ok(RUN "x.npy w.npy --tuning t.json --effort measure --time-limit 0.05");
    shell_ok(RUN "x.npy w.npy --tuning t.json --effort stored");
}

TEST(a_mistake_is_named_and_leaves_the_output_alone) {
    static const struct {
        int status;
        const char *arguments, *words;
    } mistakes[] = {
        {2, "x.npy", "needs INPUT KERNEL"},
        {2, "x.npy w.npy extra", "'extra'"},
        {2, "x.npy w.npy --bogus", "--bogus"},
        {2, "x.npy w.npy --mode mirror", "zeros, reflect"},
        {2, "x.npy w.npy --stride 1.5", "--stride is '1.5'"},
        {2, "x.npy w.npy --padding -1", "--padding is '-1'"},
        {2, "x.npy w.npy --threads 0", "--threads is '0'"},
        {2, "x.npy w.npy --workspace-limit 3X", "64K"},
        {2, "x.npy w.npy --clamp 2:1", "rising order"},
        {2, "x.npy w.npy --groups 2", "--layout"},
        {2, "x.npy w.npy --operation input_gradient", "--size"},
        {2, "x.npy w.npy --block 2000000000", "the limit is"},
        {1, "x.npy edge.npy --normalize", "sums to 0"},
        {1, "x.npy w.npy --stride 1,2", "--stride has 2 values"},
        {1, "x.npy w.npy --algorithm magic", "magic"},
        {1, "x.npy w.npy --bias x.npy", "has 1 channels"},
        {1, "x.npy w.npy -o y.txt", "'txt' is not a known format"},
        {1, "x.npy w.npy -o nowhere/y.npy", "nowhere/y.npy"},
        {1, "w.npy x.npy", "does not fit"},
        {1, "x.npy w2.npy", "same rank"},
        {1, "absent.npy w.npy", "absent.npy: No such file"},
        {1, "x.npy /dev/null", "empty"},
        {1, "y.npy w.npy", "it is not a .npy file"},
    };
    save_small_files();
    save_array("edge.npy", CONVOLO_F32, SHAPE(2), VALUES(1, -1));
    shell_ok("echo 'these are the old contents' >y.npy && cp y.npy old");
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++)
        shell_expect(mistakes[i].status, mistakes[i].words, RUN "%s", mistakes[i].arguments);
    shell_ok("cmp y.npy old && ! ls -A | grep convolo");
}

TEST(help_and_info_describe_the_program) {
    shell_expect(2, "no command 'walk'", "convolo walk");
    shell_expect(0, convolo_version(), "convolo --version");
    shell_expect(0, "--output-padding", "convolo run --help");
    shell_expect(0, convolo_algorithm_name(0), "convolo info");
    shell_expect(0, "instruction set  generic", "CONVOLO_ISA=generic convolo info");
}

TEST(a_2d_kernel_filters_each_plane_of_a_stack) {
    save_array("w.npy", CONVOLO_F32, SHAPE(1, 4), VALUES(1, 0, 0, 10));
    save_npy_text("x.npy", "{'descr': 'u1', 'fortran_order': True, 'shape': (2, 2, 1, 5)}",
                  "\1\3\2\4"
                  "\5\7\6\10"
                  "\0\0\0\0"
                  "\1\1\1\1"
                  "\2\2\2\2",
                  20);
    shell_ok(RUN "x.npy w.npy --type f32");
    assert_array("y.npy", CONVOLO_F32, SHAPE(2, 2, 1, 2), VALUES(11, 25, 12, 26, 13, 27, 14, 28));
    save_noise("x.npy", CONVOLO_F32, SHAPE(3, 2, 6));
    shell_ok("convolo run x.npy w.npy -o first.npy --save-function f.cvl && " RUN "x.npy f.cvl");
    assert_same_arrays("y.npy", "first.npy");
    save_noise("x.npy", CONVOLO_F32, SHAPE(8, 8, 4));
    shell_expect(1, "if the last axis is colour", RUN "x.npy w.npy");
}

TEST(tiles_give_what_the_whole_array_gives) {
    static const char *const cases[] = {
        "line.npy w1.npy --padding same --mode circular --stride 3",
        "line.npy w1.npy --padding 900:1700 --mode reflect --flip --peak -6",
        "plane.npy w2.npy --padding full,same_lower --mode symmetric,replicate --dilation 2,1 --bias 1",
        "plane.npy w2.npy --padding 30,causal --stride 1,2 --clamp 0:",
        "fortran.npy w2.npy --padding same --mode reflect",
        "volume.npy w2.npy --padding same --mode circular",
        "volume.npy w3.npy --padding same --mode replicate",
        "volume.npy w3.npy --layout channels_first --groups 4 --padding 2",
        "volume.npy w3.npy --layout channels_last --groups 4 --mode reflect --padding same",
        "volume.npy w2.npy --operation transposed --stride 2",
    };
    uint8_t bytes[900];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i * i % 251);
    save_npy_text("fortran.npy", "{'descr': '>i2', 'fortran_order': True, 'shape': (25, 18)}", bytes, sizeof bytes);
    save_noise("line.npy", CONVOLO_C64, SHAPE(701));
    save_noise("plane.npy", CONVOLO_F64, SHAPE(23, 37));
    save_noise("volume.npy", CONVOLO_F32, SHAPE(11, 8, 8));
    save_noise("w1.npy", CONVOLO_F32, SHAPE(6));
    save_noise("w2.npy", CONVOLO_F32, SHAPE(3, 4));
    save_noise("w3.npy", CONVOLO_F32, SHAPE(4, 2, 3));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        shell_ok("convolo run %s -o whole.npy", cases[i]);
        shell_expect(0, "tiles of", "convolo run %s --memory 3K -v -o %s", cases[i], i % 3 ? "y.npy" : "- >y.npy");
        assert_same_arrays("y.npy", "whole.npy");
    }
    shell_expect(0, "tile 1 of", "script -qec '" RUN "plane.npy w2.npy --memory 3K' /dev/null");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_geometry_flag_has_its_effect),
        cmocka_unit_test(fills_missing_values_upsampling_and_the_epilogue_have_their_effects),
        cmocka_unit_test(integers_are_read_as_stored_and_written_rounded_and_saturated),
        cmocka_unit_test(a_line_of_taps_or_a_name_filters_every_axis_of_any_rank),
        cmocka_unit_test(tiles_follow_fills_upsampling_and_storage_types),
        cmocka_unit_test(a_normalized_sum_of_fill_values_does_not_overflow),
        cmocka_unit_test(an_upsampled_sound_streams_and_gets_its_new_rate),
        cmocka_unit_test(mixed_types_are_promoted_as_numpy_does),
        cmocka_unit_test(layout_makes_axes_the_batch_and_the_channels),
        cmocka_unit_test(the_transposed_convolution_and_the_gradients_are_operations),
        cmocka_unit_test(a_saved_function_is_a_kernel),
        cmocka_unit_test(a_function_may_have_any_layout_that_can_hold_the_input),
        cmocka_unit_test(arrays_pass_through_pipes_and_may_replace_their_input),
        cmocka_unit_test(measured_choices_are_kept_in_the_tuning_file),
        cmocka_unit_test(a_mistake_is_named_and_leaves_the_output_alone),
        cmocka_unit_test(help_and_info_describe_the_program),
        cmocka_unit_test(a_2d_kernel_filters_each_plane_of_a_stack),
        cmocka_unit_test(tiles_give_what_the_whole_array_gives),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
