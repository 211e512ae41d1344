/* convolo run on sounds, images and raw samples. */
#include "tests/support/files.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

TEST(sound_channels_are_filtered_one_by_one) {
    skip_without(FORMAT_AUDIO);
    save_array("x.npy", CONVOLO_F32, SHAPE(3, 2), VALUES(0.5, -1, 0.25, 0, 0, 0.125));
    save_array("pair.npy", CONVOLO_F32, SHAPE(1, 2), VALUES(1, -0.5));
    save_array("mono.npy", CONVOLO_F32, SHAPE(2, 1), VALUES(0.5, 0.25));
    save_array("w.npy", CONVOLO_F32, SHAPE(2), VALUES(1, 0.5));
    convert("x.npy", "x.wav --rate 8000 --bits 16");
    convert("pair.npy", "pair.aiff --rate 8000");
    convert("mono.npy", "mono.flac --rate 8000");
    for (int whole = 0; whole < 2; whole++) {
        const char *way = whole ? "--no-stream" : "";
        shell_ok("convolo run x.wav w.npy --flip --padding causal -o y.wav %s", way);
        assert_array("y.wav", CONVOLO_F32, SHAPE(3, 2), VALUES(0.5, -1, 0.5, -0.5, 0.125, 0.125));
        shell_ok("cat x.wav | convolo run - pair.npy -o y.npy %s", way);
        assert_array("y.npy", CONVOLO_F32, SHAPE(3, 2), VALUES(0.5, 0.5, 0.25, 0, 0, -0.0625));
        shell_ok("convolo run mono.flac pair.aiff -o y.npy %s", way);
        assert_array("y.npy", CONVOLO_F32, SHAPE(2, 2), VALUES(0.5, -0.25, 0.25, -0.125));
        shell_ok("convolo run mono.flac mono.flac --flip --padding full -o y.npy %s", way);
        assert_array("y.npy", CONVOLO_F32, SHAPE(3), VALUES(0.25, 0.25, 0.0625));
    }
    shell_expect(0, "8000 Hz", "convolo info y.wav");
}

TEST(sounds_that_do_not_go_together_are_refused) {
    skip_without(FORMAT_AUDIO);
    save_noise("x.npy", CONVOLO_F32, SHAPE(1000, 2));
    save_noise("three.npy", CONVOLO_F32, SHAPE(4, 3));
    convert("x.npy", "x.wav --rate 8000");
    convert("x.npy", "fast.wav --rate 16000");
    convert("three.npy", "three.wav --rate 8000");
    shell_expect(1, "x.wav is 8000 Hz, and fast.wav is 16000 Hz", "convolo run x.wav fast.wav -o no.wav");
    shell_expect(1, "channels cannot be paired", "convolo run x.wav three.wav -o no.wav");
    shell_expect(1, "does not fit", "convolo run three.wav three.wav --dilation 2 -o no.wav");
    shell_expect(1, "cut short", "head -c 5000 x.wav >cut.wav && convolo run cut.wav x.wav -o no.wav");
    shell_expect(1, "--rate", "convolo run x.npy one.npy -o no.wav");
    shell_ok("test ! -e no.wav");
}

TEST(clipped_sound_is_reported) {
    skip_without(FORMAT_AUDIO);
    save_array("x.npy", CONVOLO_F32, SHAPE(3), VALUES(0.5, 2, -3));
    save_array("w.npy", CONVOLO_F32, SHAPE(1), VALUES(1));
    shell_expect(0, "2 of 3 samples in y.wav were clipped", "convolo run x.npy w.npy -o y.wav --rate 8000 --bits 16");
    assert_array("y.wav", CONVOLO_F32, SHAPE(3, 1), VALUES(0.5, 32767.0 / 32768, -1));
    shell_expect(0, "they reach -3", "convolo run x.npy w.npy -o y.wav --rate 8000");
    assert_array("y.wav", CONVOLO_F32, SHAPE(3, 1), VALUES(0.5, 2, -3));
}

TEST(images_keep_their_values_channels_and_depth) {
    skip_without(FORMAT_PNG);
    save_array("x.npy", CONVOLO_F32, SHAPE(1, 2, 3), VALUES(10, 20, 30, 50, 100, 40000));
    save_array("one3.npy", CONVOLO_F32, SHAPE(1, 1, 1), VALUES(1));
    save_array("w.npy", CONVOLO_F32, SHAPE(1, 2), VALUES(0.5, 0.5));
    shell_ok("convolo run x.npy one3.npy --direct-only -o deep.png --bits 16");
    shell_ok("convolo run deep.png w.npy --direct-only --padding same --mode replicate -o y.png");
    assert_array("y.png", CONVOLO_F32, SHAPE(1, 2, 3), VALUES(30, 60, 20015, 50, 100, 40000));
    shell_expect(0, "1 of 6 samples in y.png were clipped to [0, 255]", "convolo run x.npy one3.npy -o y.png");
    assert_array("y.png", CONVOLO_F32, SHAPE(1, 2, 3), VALUES(10, 20, 30, 50, 100, 255));
    convert("w.npy", "grey.png --scale 8");
    shell_ok("convolo run grey.png w.npy -o y.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(1, 1), VALUES(4));
    shell_expect(1, "cut short", "head -c 50 deep.png >cut.png && convolo run cut.png w.npy -o y.npy");
}

TEST(a_stream_equals_the_whole_array_in_every_geometry) {
    static const char *const geometries[] = {
        "",
        "--padding full --flip",
        "--padding same --scale 3",
        "--padding same_lower --block 7",
        "--padding causal --stride 3",
        "--padding valid --stride 4 --block 1",
        "--padding 3:200 --stride 5",
        "--padding 200:3 --stride 2 --block 64",
    };
    save_noise("x.npy", CONVOLO_F64, SHAPE(3001, 2));
    save_noise("w.npy", CONVOLO_F32, SHAPE(100));
    save_noise("z.npy", CONVOLO_C64, SHAPE(100));
    convert("x.npy", "x.raw");
    for (size_t i = 0; i < sizeof geometries / sizeof *geometries; i++) {
        const char *files = i % 4 == 2   ? "z.npy --raw f64 --conjugate"
                            : i % 4 == 3 ? "w.npy --raw c128"
                                         : "w.npy --raw f64 --channels 2";
        shell_expect(0, "streaming", "cat x.raw | convolo run - %s -o y.npy -v %s", files, geometries[i]);
        shell_ok("convolo run x.raw %s -o whole.npy --no-stream %s", files, geometries[i]);
        assert_same_arrays("y.npy", "whole.npy");
    }
}

TEST(raw_output_has_the_type_of_raw_input) {
    save_array("w.npy", CONVOLO_F64, SHAPE(2), VALUES(1, 1));
    shell_write_file("x.raw", (int16_t[]){100, 200, -500}, 6);
    shell_write_file("expected", (int16_t[]){300, -300}, 4);
    shell_ok("convolo run - w.npy --raw s16 -o - <x.raw | cmp - expected");
    shell_expect(1, "ends 2 bytes into a frame of 4", "convolo run x.raw w.npy --raw f32 -o no.raw");
    shell_expect(1, "does not fit", "convolo run x.raw w.npy --raw s16 --channels 3 -o no.raw");
    shell_expect(1, "--raw", "cat x.raw | convolo run - w.npy -o no.raw");
    shell_write_file("x.raw", (float[]){1, 2, 4}, 12);
    shell_write_file("expected", (float[]){3, 6}, 8);
    shell_ok("convolo run - w.npy --raw f32 -o - <x.raw | cmp - expected");
}

TEST(a_stream_answers_before_its_input_ends) {
    save_array("w.npy", CONVOLO_F32, SHAPE(2), VALUES(1, 1));
    /* The writer keeps its end open until the reader has seen output. */
    shell_ok("mkfifo seen && (head -c 40 /dev/zero; cat seen) | timeout 20 convolo run - w.npy --raw f32 -o - | "
             "(head -c 36 >early; : >seen) && test $(wc -c <early) = 36");
}

TEST(progress_appears_on_a_terminal) {
    save_array("w.npy", CONVOLO_F32, SHAPE(2), VALUES(1, 1));
    shell_expect(0, "1000 frames, 0.1 s, 25%",
                 "head -c 16000 /dev/zero >x.raw && script -qec "
                 "'convolo run x.raw w.npy --raw f32 --rate 10000 --block 1000 -o y.raw' /dev/null");
}

TEST(a_four_channel_response_mixes_a_stereo_sound) {
    shell_write_file("x.raw", (float[]){1, 0, 0, 1, 1, 1}, 24);
    shell_write_text("h.txt", "# LL LR RL RR\n1 2 3 4\n0 0 0 10\n");
    for (int whole = 0; whole < 2; whole++) {
        shell_ok("convolo run x.raw h.txt --raw f32 --channels 2 --flip --padding causal -o y.npy %s",
                 whole ? "--no-stream" : "");
        assert_array("y.npy", CONVOLO_F32, SHAPE(3, 2), VALUES(1, 2, 3, 4, 4, 16));
    }
    shell_ok("convolo run x.raw h.txt --raw f32 --channels 2 --flip --padding causal --normalize -o y.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(3, 2), VALUES(0.1, 0.2, 0.3, 0.4, 0.4, 1.6));
}

TEST(the_advice_on_clipping_works) {
    skip_without(FORMAT_AUDIO);
    save_array("x.npy", CONVOLO_F32, SHAPE(3, 1), VALUES(1, -10, 5));
    convert("x.npy", "x.raw");
    shell_expect(0, "Give --peak -1 ", "convolo run x.raw box:1 --raw f32 --rate 8000 -o y.wav --bits 24");
    shell_ok("convolo run x.raw box:1 --raw f32 --rate 8000 -o y.wav --bits 24 --peak -1 --block 1");
    assert_array("y.wav", CONVOLO_F32, SHAPE(3, 1), VALUES(0.08912509, -0.8912509, 0.44562547));
    shell_ok("convolo run x.npy box:1 --peak -20dBFS -o - >y.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(3, 1), VALUES(0.01, -0.1, 0.05));
    shell_ok("convolo run x.npy box:1 --peak 0 --scale 0 -o y.npy");
    assert_array("y.npy", CONVOLO_F32, SHAPE(3, 1), VALUES(0, 0, 0));
    shell_expect(2, "dBFS", "convolo run x.npy box:1 --peak 0.9 -o y.npy");
    skip_without(FORMAT_PNG);
    shell_expect(0, "Give --scale 51,", "convolo run x.npy box:1x1 --scale 100 --stride 2 -o y.png");
    shell_ok("convolo run x.npy box:1x1 --scale 51 --stride 2 -o y.png");
}

static double tone_at(double seconds) {
    return 0.5 * sin(2 * M_PI * 500 * seconds) * exp(-pow(40 * (seconds - 0.1), 2));
}

TEST(a_resampled_response_keeps_its_gain_and_its_timing) {
    enum { RATE = 8000, FRAMES = 1600 };
    static const int response_rates[] = {22050, 6000};
    skip_without(FORMAT_AUDIO);
    if (!strstr(formats_in_build, "resampling"))
        skip();
    double x[FRAMES], expected[FRAMES];
    char flags[64];
    save_array("h.npy", CONVOLO_F32, SHAPE(6, 1), VALUES(1, 0, 0, 0, 0, 0.5));
    for (int i = 0; i < 2; i++) {
        for (int t = 0; t < FRAMES; t++) {
            x[t] = tone_at((double)t / RATE);
            expected[t] = x[t] + 0.5 * tone_at((double)t / RATE - 5.0 / response_rates[i]);
        }
        save_array("x.npy", CONVOLO_F32, SHAPE(FRAMES, 1), FRAMES, x);
        convert("x.npy", "x.wav --rate 8000");
        snprintf(flags, sizeof flags, "h.wav --rate %d", response_rates[i]);
        convert("h.npy", flags);
        shell_expect(1, "give --resample", "convolo run x.wav h.wav -o y.npy");
        shell_ok("convolo run x.wav h.wav --resample --flip --padding causal -o y.npy %s", i ? "--no-stream" : "");
        assert_array("y.npy", CONVOLO_F32, SHAPE(FRAMES), FRAMES, expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_channels_are_filtered_one_by_one),
        cmocka_unit_test(sounds_that_do_not_go_together_are_refused),
        cmocka_unit_test(clipped_sound_is_reported),
        cmocka_unit_test(images_keep_their_values_channels_and_depth),
        cmocka_unit_test(a_stream_equals_the_whole_array_in_every_geometry),
        cmocka_unit_test(raw_output_has_the_type_of_raw_input),
        cmocka_unit_test(a_stream_answers_before_its_input_ends),
        cmocka_unit_test(progress_appears_on_a_terminal),
        cmocka_unit_test(a_four_channel_response_mixes_a_stereo_sound),
        cmocka_unit_test(the_advice_on_clipping_works),
        cmocka_unit_test(a_resampled_response_keeps_its_gain_and_its_timing),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
