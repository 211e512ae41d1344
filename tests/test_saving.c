/* A file that is being replaced stays whole when the process dies or the disk fills. A limit on file sizes stands in
   for the full disk: a write stops part of the way, and the next one fails. */
#include "core/draft.h"
#include "core/file.h"
#include "core/memory.h"
#include "formats/sink.h"
#include "tests/support/files.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TAPS = 20000, ROOM = 100 };

#define NO_DRAFTS "! ls -A | grep convolo"

static bool drafts_are_nameless(void) {
    cvl_draft draft;
    assert_true(cvl_draft_open(&draft, "probe"));
    cvl_draft_discard(&draft);
    return !draft.name[0];
}

static convolo_function *function_of(float weight) {
    static float weights[TAPS];
    for (int i = 0; i < TAPS; i++)
        weights[i] = weight;
    convolo_problem *problem;
    convolo_function *function;
    assert_ok(convolo_problem_create(&problem, CONVOLO_F32, 1, (int64_t[]){TAPS}, (int64_t[]){TAPS}));
    const convolo_options options = {.struct_size = sizeof options, .threads = 1, .direct_only = 1};
    assert_ok(convolo_function_create(&function, problem, weights, NULL, &options));
    convolo_problem_destroy(problem);
    return function;
}

static convolo_tuning *tuning_of(int64_t length) {
    convolo_tuning *tuning;
    convolo_problem *problem;
    convolo_plan *plan;
    assert_ok(convolo_tuning_create(&tuning));
    assert_ok(convolo_problem_create(&problem, CONVOLO_F32, 1, &length, (int64_t[]){2}));
    const convolo_options options = {
        .struct_size = sizeof options, .effort = CONVOLO_MEASURE, .threads = 1, .time_limit = 0.02, .tuning = tuning};
    assert_ok(convolo_plan_create(&plan, problem, &options));
    convolo_plan_destroy(plan);
    convolo_problem_destroy(problem);
    return tuning;
}

typedef convolo_status saver(void *thing, const char *path);
static convolo_status save_function(void *function, const char *path) { return convolo_function_save(function, path); }
static convolo_status save_tuning(void *tuning, const char *path) { return convolo_tuning_save(tuning, path); }

static void die(int number) {
    (void)number;
    raise(SIGKILL);
}

/* Saves in a child that has ROOM bytes, and meets their end with this handler. Returns how the child ended. */
static int save_without_room(saver *save, void *thing, const char *path, void (*handler)(int)) {
    pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, handler);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){ROOM, ROOM});
        convolo_status status = save(thing, path);
        _exit(strstr(convolo_last_error(), path) ? (int)status : 0);
    }
    int ending;
    assert_int_equal(waitpid(child, &ending, 0), child);
    return ending;
}

static void check_interrupted_saves(saver *save, void *older, void *newer, const char *path) {
    assert_ok(save(older, path));
    shell_ok("cp %s old", path);
    int ending = save_without_room(save, newer, path, SIG_IGN);
    assert_true(WIFEXITED(ending) && WEXITSTATUS(ending) == CONVOLO_IO_ERROR);
    shell_ok("cmp %s old && ! ls -A | grep convolo", path);

    ending = save_without_room(save, newer, path, die);
    assert_true(WIFSIGNALED(ending) && WTERMSIG(ending) == SIGKILL);
    shell_ok("cmp %s old", path);
    assert_ok(save(newer, path));
    shell_ok("! cmp -s %s old && %s", path, drafts_are_nameless() ? NO_DRAFTS : "rm .convolo-*");
}

TEST(a_function_file_survives_a_full_disk_and_a_kill) {
    convolo_function *older = function_of(1), *newer = function_of(2);
    check_interrupted_saves(save_function, older, newer, "f.cvl");
    convolo_function_release(older);
    convolo_function_release(newer);
}

TEST(a_tuning_file_survives_a_full_disk_and_a_kill) {
    convolo_tuning *older = tuning_of(10), *newer = tuning_of(11);
    check_interrupted_saves(save_tuning, older, newer, "t.json");
    convolo_tuning_destroy(older);
    convolo_tuning_destroy(newer);
}

TEST(a_kill_at_any_moment_leaves_one_version_whole) {
    convolo_function *versions[] = {function_of(1), function_of(2)};
    assert_ok(convolo_function_save(versions[0], "first"));
    assert_ok(convolo_function_save(versions[1], "second"));
    shell_ok("cp first f.cvl");
    for (int round = 0; round < 20; round++) {
        pid_t child = fork();
        if (child == 0) {
            for (int i = 0; i < 100000; i++)
                convolo_function_save(versions[i % 2], "f.cvl");
            _exit(1);
        }
        assert_true(child > 0);
        usleep(500 + 700 * (unsigned)round);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        shell_ok("rm -f .convolo-*; cmp -s f.cvl first || cmp f.cvl second");
    }
    convolo_function_release(versions[0]);
    convolo_function_release(versions[1]);
}

TEST(the_programs_output_survives_a_full_disk_and_an_interruption) {
    save_noise("x.npy", CONVOLO_F32, SHAPE(10000));
    save_noise("w.npy", CONVOLO_F32, SHAPE(3));
    shell_ok("echo contents >y.npy && cp y.npy old");
    shell_expect(1, "cannot write y.npy: File too large", "ulimit -f 4; convolo run x.npy w.npy -o y.npy");
    shell_expect(1, "No space left", "convolo run x.npy w.npy -o /dev/full --format npy");
    /* The pipe holds less than is sent, so the program is writing by the time that all has gone. */
    shell_expect(0, "",
                 "mkfifo pipe; convolo run pipe w.npy --raw f32 -o y.npy & exec 3>pipe; "
                 "head -c 2000000 /dev/zero >&3; kill -%s $!; wait $!; test $? -gt 128",
                 drafts_are_nameless() ? "KILL" : "TERM");
    shell_ok("cmp y.npy old && " NO_DRAFTS);
}

TEST(an_output_never_overwrites_a_file_that_has_another_role) {
    static const char *const mistakes[][2] = {
        {"run x.npy w.npy -o w.npy", "--output w.npy would overwrite the kernel"},
        {"run x.npy w.npy -o alias.npy", "would overwrite the kernel"},
        {"run x.npy - -o ./w.npy <w.npy", "would overwrite the kernel"},
        {"run x.npy w.npy -o y.npy --save-function x.npy", "would overwrite the input"},
        {"run x.npy w.npy -o new.npy --save-function ./new.npy", "are the same file"},
        {"run x.npy x.npy -o w.npy --bias w.npy", "would overwrite the bias"},
        {"run x.npy w.npy -o - >>x.npy", "would overwrite the input"},
        {"run x.npy w.npy -o y.npy --operation weight_gradient --taps 1 --bias-gradient x.npy", "the input"},
        {"run x.npy w.npy -o t.csv --format npy --tuning t.csv", "would overwrite the tuning file"},
        {"tune t.csv --tuning new.json --csv new.json", "are the same file"},
        {"tune t.csv --csv t.csv", "--csv t.csv would overwrite the table"},
        {"explain - --report t.csv <t.csv", "would overwrite the table"},
        {"explain t.csv --report new.html --csv new.html", "are the same file"},
    };
    save_noise("x.npy", CONVOLO_F32, SHAPE(3));
    save_noise("w.npy", CONVOLO_F32, SHAPE(3));
    shell_ok("printf 'size,kernel\\n9,3\\n' >t.csv; ln -s w.npy alias.npy; cat x.npy w.npy t.csv >old");
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++)
        shell_expect(2, mistakes[i][1], "convolo %s", mistakes[i][0]);
    shell_ok("cat x.npy w.npy t.csv | cmp - old && ! ls | grep new");
}

TEST(replacing_keeps_links_and_permissions) {
    save_noise("w.npy", CONVOLO_F32, SHAPE(3));
    shell_ok("echo old >real.npy && chmod 640 real.npy && ln -s real.npy link.npy");
    assert_ok(cvl_file_replace("link.npy", "new", 3));
    shell_expect(0, "640 3", "test -L link.npy && stat -c '%%a %%s' real.npy");
    shell_expect(0, "640 132", "convolo run w.npy w.npy -o link.npy && test -L link.npy && stat -c '%%a %%s' real.npy");
    shell_ok("mkdir folder && ln -s later.npy folder/link.npy && convolo run w.npy w.npy -o folder/link.npy");
    shell_ok("test -L folder/link.npy && cmp folder/later.npy real.npy");
}

TEST(reads_are_bounded_and_name_the_file) {
    char *data;
    size_t size;
    shell_write_file("five", "12345", 5);
    assert_fails(cvl_file_read("five", 4, &data, &size), CONVOLO_BAD_FILE, "five has 5 bytes");
    assert_fails(cvl_file_read("absent", 4, &data, &size), CONVOLO_NOT_FOUND, "absent");
    assert_fails(cvl_file_read(".", 4, &data, &size), CONVOLO_IO_ERROR, "not a regular file");
    assert_ok(cvl_file_read("five", 5, &data, &size));
    assert_string_equal(data, "12345");
    cvl_free(data);
}

TEST(the_checksum_is_crc32) {
    assert_int_equal(cvl_checksum(0, "123456789", 9), 0xCBF43926);
    assert_int_equal(cvl_checksum(cvl_checksum(0, "1234", 4), "56789", 5), 0xCBF43926);
}

/* Returns the old limit. */
static rlim_t limit_files_to(rlim_t bytes) {
    struct rlimit old;
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &old);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, old.rlim_max});
    return old.rlim_cur;
}

static bool write_within(rlim_t room, const sink_settings *settings, const array *a, bool in_boxes) {
    sink s;
    rlim_t usual = limit_files_to(room);
    bool done = sink_open(&s, settings, a) && (in_boxes ? sink_write_box(&s, 0, a->stride, a) : sink_write(&s, a)) &&
                sink_commit(&s);
    sink_discard(&s);
    limit_files_to(usual);
    return done;
}

static rlim_t size_of(const char *path) {
    struct stat about;
    assert_int_equal(stat(path, &about), 0);
    return (rlim_t)about.st_size;
}

TEST(a_full_disk_fails_every_format_at_any_offset) {
    static const char *const extensions[] = {"npy", "raw",  "png", "tif", "fits", "wav", "rf64",
                                             "w64", "aiff", "caf", "au",  "flac", "ogg"};
    enum { STEPS = 12 };
    save_noise("x.npy", CONVOLO_F32, SHAPE(5001, 1));
    array a = load_array("x.npy");
    for (size_t i = 0; i < sizeof extensions / sizeof *extensions; i++) {
        file_format format;
        assert_true(format_of_extension(extensions[i], &format));
        if (!format_is_built(format))
            continue;
        const sink_settings settings = {"out", extensions[i], .rate = 44100, .bits = format == FORMAT_PNG ? 8 : 0};
        assert_true(write_within(1 << 20, &settings, &a, false));
        rlim_t size = size_of("out");
        shell_write_text("out", "old");
        for (rlim_t step = 0; step < 2 * STEPS; step++) { /* evenly spread, then the last bytes */
            rlim_t room = step < STEPS ? size * step / STEPS : size - (2 * STEPS - step);
            if (write_within(room, &settings, &a, step % 4 == 2) || !strstr(format_error(), "out: File too large"))
                fail_with("%s in %d of %d bytes: %s", extensions[i], (int)room, (int)size, format_error());
            assert_int_equal(size_of("out"), 3);
        }
        assert_true(write_within(size, &settings, &a, false));
    }
    array_free(&a);
    shell_ok(NO_DRAFTS);
}

TEST(a_sound_survives_a_full_disk_in_the_last_block_of_its_replacement) {
    skip_without(FORMAT_AUDIO);
    save_noise("x.npy", CONVOLO_F32, SHAPE(9000));
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "in.ogg" : "in.flac", *extension = name + 3;
        shell_ok("convolo run x.npy box:1 --scale 0.3 --rate 8000 -o %s && cp %s old", name, name);
        shell_ok("convolo run %s box:3 -o new --format %s", name, extension);
        rlim_t usual = limit_files_to(size_of("new") - 1);
        shell_expect(1, "File too large", "convolo run %s box:3 -o %s", name, name);
        limit_files_to(usual);
        shell_expect(1, "No space left", "convolo run %s box:3 -o /dev/full --format %s", name, extension);
        shell_expect(1, "another kind of file", "convolo run %s box:3 -o %s --format npy", name, name);
        shell_ok("cmp %s old", name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_function_file_survives_a_full_disk_and_a_kill),
        cmocka_unit_test(a_tuning_file_survives_a_full_disk_and_a_kill),
        cmocka_unit_test(a_kill_at_any_moment_leaves_one_version_whole),
        cmocka_unit_test(the_programs_output_survives_a_full_disk_and_an_interruption),
        cmocka_unit_test(an_output_never_overwrites_a_file_that_has_another_role),
        cmocka_unit_test(replacing_keeps_links_and_permissions),
        cmocka_unit_test(reads_are_bounded_and_name_the_file),
        cmocka_unit_test(the_checksum_is_crc32),
        cmocka_unit_test(a_full_disk_fails_every_format_at_any_offset),
        cmocka_unit_test(a_sound_survives_a_full_disk_in_the_last_block_of_its_replacement),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
