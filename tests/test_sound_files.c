/* Sound files as recorders, pipes and accidents leave them. */
#include "config.h"
#include "formats/sink.h"
#include "tests/support/files.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#ifdef CVL_HAVE_SNDFILE
#include <sndfile.h>
#endif

#define COPY "box:1 --direct-only -o "

static const char *const containers[] = {"wav", "rf64", "w64", "aiff", "caf", "au", "flac", "ogg"};

static void put(FILE *file, uint32_t value, int bytes) {
    for (int i = 0; i < bytes; i++)
        fputc((int)(value >> 8 * i & 255), file);
}

typedef struct wav {
    int channels, bits;
    uint32_t speakers, tag_bytes, declared;
    const void *samples;
    size_t bytes;
} wav;

/* In the extensible form, with 64 bits for floating point. */
static void save_wav(const char *path, wav w) {
    FILE *file = fopen(path, "wb");
    uint32_t frame = (uint32_t)(w.channels * w.bits / 8);
    const uint32_t fields[][2] = {
        {40, 4},         {0xFFFE, 2},    {w.channels, 2}, {8000, 4},       {8000 * frame, 4},         {frame, 2},
        {w.bits, 2},     {22, 2},        {w.bits, 2},     {w.speakers, 4}, {w.bits == 64 ? 3 : 1, 4}, {0x100000, 4},
        {0xAA000080, 4}, {0x719B3800, 4}};
    fputs("RIFF", file);
    put(file, 60 + w.tag_bytes + w.declared, 4);
    fputs("WAVEfmt ", file);
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        put(file, fields[i][0], (int)fields[i][1]);
    for (uint32_t i = 0; i < w.tag_bytes; i += 40) /* many, as they fill libsndfile's log */
        fprintf(file, "note%c%c%c%c%32s", 32, 0, 0, 0, "");
    fputs("data", file);
    put(file, w.declared, 4);
    fwrite(w.samples, 1, w.bytes, file);
    assert_int_equal(fclose(file), 0);
}

static void save_noise_as(const char *container) {
    save_noise("x.npy", CONVOLO_F32, SHAPE(20001, 2));
    array a = load_array("x.npy");
    sink s;
    const sink_settings settings = {"x", container, 8000, strcmp(container, "ogg") ? 24 : 0, .peak = 0.2};
    assert_true(sink_open(&s, &settings, &a) && sink_write(&s, &a) && sink_commit(&s));
    sink_discard(&s);
    array_free(&a);
}

TEST(a_pipe_brings_and_takes_what_a_file_does) {
    skip_without(FORMAT_AUDIO);
    for (size_t i = 0; i < sizeof containers / sizeof *containers; i++) {
        save_noise_as(containers[i]);
        shell_ok("cat x | convolo run - " COPY "- --format %s | cat >piped", containers[i]);
        if (strcmp(containers[i], "ogg") == 0) /* lossy, in a way that depends on the blocks */
            shell_ok("convolo run x " COPY "x --format ogg --block 1024");
        assert_same_arrays("piped", "x");
    }
}

TEST(a_cut_sound_is_refused_in_every_container) {
    skip_without(FORMAT_AUDIO);
    for (size_t i = 0; i < sizeof containers / sizeof *containers; i++) {
        size_t size;
        save_noise_as(containers[i]);
        uint8_t *whole = read_file("x", &size);
        const size_t cuts[] = {size / 5, size / 2, size / 2 + 1, size - 6, size - 2};
        for (size_t j = 0; j < sizeof cuts / sizeof *cuts; j++)
            if (load_bytes(whole, cuts[j], &(array){0}) || !strstr(format_error(), "cut short"))
                fail_with("%zu of %zu bytes of %s: %s", cuts[j], size, containers[i], format_error());
        shell_write_file("cut", whole, size / 2);
        shell_expect(1, "cut short", "convolo run cut " COPY "no.wav");
        free(whole);
    }
    save_wav("tagged.wav", (wav){1, 16, .tag_bytes = 4000, .declared = 800, (int16_t[200]){0}, 400});
    shell_expect(1, "declares 800 bytes of samples, and has 400", "convolo run tagged.wav " COPY "no.wav");
    shell_expect(1, "declares 800 bytes of samples, and has 400", "cat tagged.wav | convolo run - " COPY "no.wav");
    shell_ok("test ! -e no.wav");
}

TEST(an_ogg_file_must_be_one_whole_stream) {
    skip_without(FORMAT_AUDIO);
    size_t size;
    save_noise_as("ogg");
    uint8_t *whole = read_file("x", &size), *last_page = whole + size - 4;
    while (memcmp(last_page, "OggS", 4) != 0)
        last_page--;
    assert_false(load_bytes(whole, (size_t)(last_page - whole), &(array){0}));
    assert_non_null(strstr(format_error(), "last page is missing"));
    last_page[-1] ^= 1;
    assert_false(load_bytes(whole, size, &(array){0}));
    assert_non_null(strstr(format_error(), "fails its checksum"));
    free(whole);
    shell_expect(1, "several Ogg streams", "cat x x | convolo info -");
}

TEST(samples_after_a_length_that_was_never_filled_in_are_read) {
    static const uint32_t placeholders[] = {0, 0x7FFFF000, 0x80000000, 0xFFFFFFFF};
    skip_without(FORMAT_AUDIO);
    for (size_t i = 0; i < sizeof placeholders / sizeof *placeholders; i++) {
        save_wav("x.wav", (wav){2, 16, .declared = placeholders[i], (int16_t[]){16384, -8192, 0, 4096}, 8});
        assert_array("x.wav", CONVOLO_F32, SHAPE(2, 2), VALUES(0.5, -0.25, 0, 0.125));
        shell_ok("cat x.wav | convolo run - " COPY "y.npy");
        assert_same_arrays("y.npy", "x.wav");
    }
    shell_expect(1, "2 bytes into a frame", "head -c -2 x.wav | convolo run - " COPY "y.npy");
    int16_t loud[300];
    memset(loud, 0xC0, sizeof loud);
    save_wav("x.wav", (wav){1, 16, .declared = 20, loud, sizeof loud});
    shell_expect(0, "without data after the 20 bytes", "convolo run x.wav " COPY "y.npy");
    shell_expect(1, "would overwrite the input, and lose data", "convolo run x.wav " COPY "x.wav");
}

TEST(a_piped_sound_goes_on_past_its_placeholder) {
    skip_without(FORMAT_AUDIO);
    save_wav("x.wav", (wav){8, 64, .declared = 0x7FFFF000, "", 0});
    shell_expect(0, "(33570816, 8)", "(cat x.wav; dd if=/dev/zero bs=1M count=2049 2>/dev/null) | convolo info -");
}

TEST(a_socket_brings_a_sound) {
    skip_without(FORMAT_AUDIO);
    int ends[2];
    size_t size;
    save_wav("x.wav", (wav){1, 16, .declared = 4, (int16_t[]){16384, -8192}, 4});
    uint8_t *bytes = read_file("x.wav", &size);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_int_equal(write(ends[0], bytes, size), size);
    close(ends[0]);
    shell_ok("bash -c 'convolo run - " COPY "y.npy <&%d'", ends[1]);
    assert_array("y.npy", CONVOLO_F32, SHAPE(2), VALUES(0.5, -0.25));
    close(ends[1]);
    free(bytes);
}

#ifdef CVL_HAVE_SNDFILE
/* By libsndfile alone, which gives the channels as the file has them. */
static int loudest_channel(const char *path) {
    SF_INFO info = {0};
    SNDFILE *file = sf_open(path, SFM_READ, &info);
    double peaks[8];
    assert_non_null(file);
    sf_command(file, SFC_CALC_NORM_MAX_ALL_CHANNELS, peaks, info.channels * (int)sizeof *peaks);
    sf_close(file);
    int loudest = 0;
    for (int i = 1; i < info.channels; i++)
        loudest = peaks[i] > peaks[loudest] ? i : loudest;
    return loudest;
}

TEST(each_channel_stays_with_its_speaker) {
    enum { FRAMES = 2000, CENTRE = 2, CENTRE_IN_VORBIS = 1 };
    static int16_t samples[FRAMES][6];
    for (int t = 0; t < FRAMES; t++)
        samples[t][CENTRE] = (int16_t)(9000 * sin(t / 5.0));
    save_wav("x.wav", (wav){6, 16, 0x60F, .declared = sizeof samples, samples, sizeof samples});
    shell_ok("convolo run x.wav " COPY "y.ogg && convolo run y.ogg " COPY "back.wav && convolo run x.wav " COPY
             "y.wav");
    assert_int_equal(loudest_channel("y.ogg"), CENTRE_IN_VORBIS);
    assert_int_equal(loudest_channel("back.wav"), CENTRE);
    shell_expect(0, "FL FR FC LFE BL BR", "convolo info back.wav");
    shell_expect(0, "FL FR FC LFE SL SR", "convolo info y.wav");
    save_wav("x.wav", (wav){3, 16, 0xB, .declared = sizeof samples, samples, sizeof samples});
    shell_expect(1, "other speakers than FL FR LFE", "convolo run x.wav " COPY "y.flac");
    shell_expect(0, "FL FR LFE", "convolo run x.wav " COPY "y.caf && convolo info y.caf");
}
#else
TEST(each_channel_stays_with_its_speaker) { skip(); }
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pipe_brings_and_takes_what_a_file_does),
        cmocka_unit_test(a_cut_sound_is_refused_in_every_container),
        cmocka_unit_test(an_ogg_file_must_be_one_whole_stream),
        cmocka_unit_test(samples_after_a_length_that_was_never_filled_in_are_read),
        cmocka_unit_test(a_piped_sound_goes_on_past_its_placeholder),
        cmocka_unit_test(a_socket_brings_a_sound),
        cmocka_unit_test(each_channel_stays_with_its_speaker),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
