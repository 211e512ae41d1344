/* Tuning files: what survives, what is refused, and writers that meet or die. */
#include "core/file.h"
#include "core/memory.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"
#include "tune/file.h"
#include "tune/text.h"

#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST 512

/* Plans [1, 10] over 1, 2, 3, ..., and fails unless its result is right. */
static convolo_status filter(int64_t length, convolo_options options) {
    convolo_problem *problem = NULL;
    convolo_plan *plan = NULL;
    float x[LONGEST], y[LONGEST];
    for (int i = 0; i < length; i++)
        x[i] = (float)i + 1;
    options.struct_size = sizeof options;
    options.threads = 1;
    options.time_limit = 0.005;
    options.device = CONVOLO_DEVICE_CPU;
    convolo_status status = convolo_problem_create(&problem, CONVOLO_F32, 1, &length, &(int64_t){2});
    status = status ? status : convolo_plan_create(&plan, problem, &options);
    status = status ? status : convolo_plan_run(plan, x, (const float[]){1, 10}, NULL, y, NULL);
    for (int i = 0; i < length - 1 && status == CONVOLO_OK; i++)
        status = fabsf(y[i] - (float)(11 * i + 21)) < 0.01F ? CONVOLO_OK : CONVOLO_DEVICE_ERROR;
    convolo_plan_destroy(plan);
    convolo_problem_destroy(problem);
    return status;
}

static convolo_status tune_into(const char *path, int64_t length) {
    convolo_tuning *tuning = NULL;
    convolo_status status = convolo_tuning_create(&tuning);
    status = status ? status : filter(length, (convolo_options){.effort = CONVOLO_MEASURE, .tuning = tuning});
    status = status ? status : convolo_tuning_save(tuning, path);
    convolo_tuning_destroy(tuning);
    return status;
}

/* Whatever the file holds, estimating must give the right result. */
static convolo_status look_up(const char *path, int64_t length) {
    convolo_tuning *tuning = NULL;
    assert_ok(convolo_tuning_create(&tuning));
    convolo_tuning_load(tuning, path);
    assert_ok(filter(length, (convolo_options){.tuning = tuning}));
    convolo_status status = filter(length, (convolo_options){.effort = CONVOLO_STORED_ONLY, .tuning = tuning});
    convolo_tuning_destroy(tuning);
    return status;
}

static void count_entry(void *count, const convolo_tuning_entry *entry) { *(int *)count += entry != NULL; }

static int count_entries(const char *path) {
    convolo_tuning *tuning = NULL;
    int count = 0;
    assert_ok(convolo_tuning_create(&tuning));
    assert_ok(convolo_tuning_load(tuning, path));
    assert_ok(convolo_tuning_list(tuning, count_entry, &count));
    convolo_tuning_destroy(tuning);
    return count;
}

/* Writes a well-formed file whose one entry has been altered. */
static void forge(const char *path, void (*alter)(cvl_item *item)) {
    convolo_tuning *honest = NULL, *forged = NULL;
    cvl_item *items = NULL;
    int count = 0;
    assert_ok(convolo_tuning_create(&honest));
    assert_ok(convolo_tuning_create(&forged));
    assert_ok(filter(20, (convolo_options){.effort = CONVOLO_MEASURE, .tuning = honest}));
    assert_ok(cvl_tuning_items(honest, &items, &count));
    alter(&items[0]);
    assert_ok(cvl_tuning_add(forged, &items[0]));
    assert_ok(convolo_tuning_save(forged, path));
    cvl_free(items);
    convolo_tuning_destroy(honest);
    convolo_tuning_destroy(forged);
}

static void move_machine(cvl_item *item) { item->key.machine = "Another CPU; neon"; }
static void rename_algorithm(cvl_item *item) { memcpy(item->result.winner[CVL_USE_PLAN].algorithm, "magic", 6); }
static void revise(cvl_item *item) { item->result.winner[CVL_USE_PLAN].revision++; }
static void spoil_parameters(cvl_item *item) { item->result.winner[CVL_USE_PLAN].parameters.value[0] = INT32_MIN; }
static void add_threads(cvl_item *item) { item->result.winner[CVL_USE_PLAN].threads = 1000; }
static void postdate_and_revise(cvl_item *item) {
    item->result.measured_at *= 2;
    revise(item);
}

TEST(a_saved_choice_is_found_again_and_others_miss_with_a_reason) {
    assert_ok(tune_into("new/folders/t.json", 20));
    assert_ok(look_up("new/folders/t.json", 20));
    assert_fails(look_up("new/folders/t.json", 21), CONVOLO_NOT_FOUND, "nothing is stored");
    shell_ok("test \"$(ls -A new/folders)\" = t.json");
}

/* The fixture's checksum was computed with Python's json and zlib, from the format's description. */
TEST(a_file_of_the_first_format_is_read_and_written_back_the_same) {
    convolo_tuning *tuning = NULL;
    shell_ok("cat \"$FIXTURES/tuning1.json\" >first.json");
    assert_ok(convolo_tuning_create(&tuning));
    assert_ok(convolo_tuning_load(tuning, "first.json"));
    assert_ok(convolo_tuning_save(tuning, "again.json"));
    shell_ok("test \"$(grep checksum first.json)\" = \"$(grep checksum again.json)\"");
    assert_int_equal(count_entries("again.json"), 1);
    convolo_tuning_destroy(tuning);
}

/* The fixture was saved by version 0.2.0, with the optional fields that it added. It must never be regenerated. */
TEST(rates_lags_and_storage_types_are_read_and_written_back) {
    convolo_tuning *tuning = NULL;
    shell_ok("cat \"$FIXTURES/tuning1_rates.json\" >rates.json");
    assert_ok(convolo_tuning_create(&tuning));
    assert_ok(convolo_tuning_load(tuning, "rates.json"));
    assert_ok(convolo_tuning_save(tuning, "rewritten.json"));
    /* All but what follows from the library's own factors. */
    shell_ok("kept() { sed '/\"slowness\"/,$d' $1 | grep -v '\"fit\"\\|^   \"checksum\"'; }; "
             "test \"$(kept rates.json)\" = \"$(kept rewritten.json)\"");
    assert_int_equal(count_entries("rewritten.json"), 3);
    convolo_tuning_destroy(tuning);
}

TEST(a_file_survives_other_indentation_line_ends_and_a_byte_order_mark) {
    assert_ok(tune_into("clean.json", 20));
    shell_ok("(printf '\\357\\273\\277'; sed 's/^ */\\t/; s/$/\\r/' clean.json) >edited.json");
    assert_ok(look_up("edited.json", 20));
}

TEST(a_damaged_or_newer_file_is_reported_by_name_and_never_overwritten) {
    static const char *const damage[][2] = {
        {"head -c 200", "bad.json is damaged: line"},
        {"sed 's/size=20/size=21/'", "bad.json is damaged: its contents do not match its checksum"},
        {"sed 's/\"version\": 1/\"version\": 2/'", "bad.json is of version 2"},
        {"sed 's/\"entries\"/\"entrees\"/'", "bad.json is damaged: it lacks"},
        {"echo '[1]' #", "bad.json is damaged, or no tuning file"},
    };
    assert_ok(tune_into("good.json", 20));
    for (int i = 0; i < CVL_COUNT(damage); i++) {
        shell_ok("<good.json >bad.json %s\n cp bad.json before.json", damage[i][0]);
        assert_fails(look_up("bad.json", 20), CONVOLO_NOT_FOUND, damage[i][1]);
        assert_fails(tune_into("bad.json", 21), CONVOLO_BAD_FILE, damage[i][1]);
        assert_fails(convolo_tuning_prune("bad.json", CONVOLO_ENTRY_STALE, NULL), CONVOLO_BAD_FILE, damage[i][1]);
        shell_ok("cmp bad.json before.json");
    }
}

TEST(every_changed_digit_is_noticed) {
    char *text = NULL;
    size_t size = 0;
    convolo_tuning *tuning = NULL;
    assert_ok(tune_into("digits.json", 20));
    assert_ok(cvl_file_read("digits.json", 1 << 20, &text, &size));
    assert_ok(convolo_tuning_create(&tuning));
    for (char *digit = strpbrk(text, "0123456789"); digit; digit = strpbrk(digit + 1, "0123456789")) {
        *digit ^= 1;
        shell_write_file("changed.json", text, size);
        assert_fails(convolo_tuning_load(tuning, "changed.json"), CONVOLO_BAD_FILE, "changed.json");
        *digit ^= 1;
    }
    assert_true(cvl_tuning_is_empty(tuning));
    convolo_tuning_destroy(tuning);
    cvl_free(text);
}

TEST(an_entry_is_only_a_hint) {
    static const struct {
        void (*alter)(cvl_item *item);
        const char *reason;
    } forgeries[] = {{move_machine, "another machine (Another CPU; neon)"},
                     {rename_algorithm, "\"magic\" is unknown"},
                     {revise, "for revision"},
                     {postdate_and_revise, "for revision"},
                     {spoil_parameters, "not among the problem's candidates"},
                     {add_threads, "thread count"}};
    for (int i = 0; i < CVL_COUNT(forgeries); i++) {
        convolo_tuning *tuning = NULL;
        unlink("forged.json");
        forge("forged.json", forgeries[i].alter);
        assert_fails(look_up("forged.json", 20), CONVOLO_NOT_FOUND, forgeries[i].reason);
        assert_ok(convolo_tuning_create(&tuning));
        assert_ok(convolo_tuning_load(tuning, "forged.json"));
        assert_ok(filter(20, (convolo_options){.effort = CONVOLO_MEASURE, .tuning = tuning}));
        assert_ok(convolo_tuning_save(tuning, "forged.json"));
        convolo_tuning_destroy(tuning);
        assert_ok(look_up("forged.json", 20));
    }
}

TEST(pruning_removes_only_what_is_asked) {
    int removed = 0;
    forge("mixed.json", move_machine);
    forge("mixed.json", revise);
    assert_ok(tune_into("mixed.json", 21));
    assert_ok(convolo_tuning_prune("mixed.json", CONVOLO_ENTRY_STALE, &removed));
    assert_int_equal(removed, 1);
    assert_int_equal(count_entries("mixed.json"), 2);
    assert_ok(convolo_tuning_prune("mixed.json", CONVOLO_ENTRY_FOREIGN, &removed));
    assert_int_equal(count_entries("mixed.json"), 1);
    assert_ok(look_up("mixed.json", 21));
}

TEST(pruning_knows_stale_transforms_and_streams) {
    static const struct {
        const char *problem, *algorithm;
        int revision;
    } entries[] = {{"fft forward f32 dims=8:1:1", "fftw", 1},     {"fft forward f32 dims=9:1:1", "fftw", 0},
                   {"fft forward f32 dims=7:1:1", "magic", 1},    {"stream f32 taps=8", "stream_partitions", 1},
                   {"stream f32 taps=9", "stream_partitions", 0}, {"wavelet f32 size=8", "magic", 1}};
    convolo_tuning *tuning = NULL;
    int removed = 0;
    assert_ok(convolo_tuning_create(&tuning));
    for (int i = 0; i < CVL_COUNT(entries); i++) {
        cvl_winner winner = {.revision = entries[i].revision, .threads = 1, .nanoseconds = 1};
        cvl_append(winner.algorithm, sizeof winner.algorithm, "%s", entries[i].algorithm);
        assert_ok(cvl_tuning_keep(tuning, &(cvl_key){entries[i].problem, "threads=1", cvl_machine_key()},
                                  &(cvl_result){.winner = {winner, winner}, .effort = CONVOLO_MEASURE}));
    }
    assert_ok(convolo_tuning_save(tuning, "kinds.json"));
    convolo_tuning_destroy(tuning);
    assert_ok(convolo_tuning_prune("kinds.json", CONVOLO_ENTRY_STALE, &removed));
    assert_int_equal(removed, 3);
    shell_ok("grep -q dims=8 kinds.json && grep -q taps=8 kinds.json && grep -q wavelet kinds.json");
}

TEST(saving_keeps_links_and_refuses_what_is_no_file) {
    shell_ok("touch real.json; ln -s real.json link.json; mkfifo pipe");
    assert_ok(tune_into("link.json", 20));
    shell_ok("test -L link.json");
    assert_ok(look_up("real.json", 20));
    assert_fails(tune_into("pipe", 20), CONVOLO_IO_ERROR, "not a regular file");
    assert_fails(tune_into("real.json/t.json", 20), CONVOLO_IO_ERROR, "real.json/t.json");
}

static pid_t start_writer(const char *path, int first, int count, int progress) {
    pid_t child = fork();
    assert_true(child >= 0);
    if (child > 0)
        return child;
    for (int i = 0; i < count; i++)
        if (tune_into(path, first + i) != CONVOLO_OK || (progress >= 0 && write(progress, "", 1) != 1))
            _exit(1);
    _exit(0);
}

TEST(concurrent_writers_lose_nothing) {
    enum { WRITERS = 4, EACH = 8 };
    for (int i = 0; i < WRITERS; i++)
        start_writer("shared.json", 10 + EACH * i, EACH, -1);
    for (int i = 0, ending = -1; i < WRITERS; i++) {
        wait(&ending);
        assert_int_equal(ending, 0);
    }
    assert_int_equal(count_entries("shared.json"), WRITERS * EACH);
}

TEST(a_killed_writer_leaves_all_that_it_had_saved) {
    int saved = 0;
    for (int round = 0; round < 16; round++) {
        int progress[2];
        char bytes[32];
        assert_int_equal(pipe(progress), 0);
        pid_t writer = start_writer("killed.json", 10 + 30 * round, 30, progress[1]);
        close(progress[1]);
        assert_int_equal(read(progress[0], bytes, 1), 1);
        usleep(450 * (unsigned)round);
        kill(writer, SIGKILL);
        waitpid(writer, NULL, 0);
        saved += 1 + (int)read(progress[0], bytes, sizeof bytes);
        close(progress[0]);
        assert_true(count_entries("killed.json") >= saved);
    }
}

static void *plan_many(void *failures) {
    for (int length = 17; length <= 48; length++)
        *(int *)failures += filter(length, (convolo_options){.effort = length % 2 ? CONVOLO_MEASURE : CONVOLO_ESTIMATE,
                                                             .algorithm = length % 3 ? NULL : "fftw"}) != CONVOLO_OK;
    return NULL;
}

TEST(four_threads_plan_and_measure_at_once) {
    pthread_t threads[4];
    int failures[4] = {0};
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, plan_many, &failures[i]), 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(failures[0] + failures[1] + failures[2] + failures[3], 0);
    assert_ok(filter(17, (convolo_options){.effort = CONVOLO_STORED_ONLY}));
}

TEST(memory_returns_after_planning_many_lengths) {
#ifdef __GLIBC__
    convolo_options options = {.workspace_limit = 65536};
    assert_ok(filter(10, options));
    size_t before = mallinfo2().uordblks;
    assert_ok(convolo_tuning_create(&options.tuning));
    for (int length = 10; length <= 500; length++) {
        options.effort = length % 7 ? CONVOLO_ESTIMATE : CONVOLO_MEASURE;
        assert_ok(filter(length, options));
    }
    convolo_tuning_destroy(options.tuning);
    assert_in_range(mallinfo2().uordblks, 0, before + (256 << 10)); /* FFTW remembers its plans' signatures. */
#else
    skip();
#endif
}

static char imported[512];

static bool import(const char *text) {
    cvl_append(imported, sizeof imported, "%s|", text);
    return true;
}

TEST(wisdom_from_two_writers_is_merged_and_given_once) {
    const char *const exports[] = {"(fftw-3 f\n  (a 1)\n  (b 2)\n)\n(fftw-3 d\n  (z 9)\n)\n",
                                   "(fftw-3 f\n  (b 2)\n  (c 3)\n)\n"};
    convolo_tuning *tuning = NULL;
    for (int i = 0; i < CVL_COUNT(exports); i++) {
        assert_ok(convolo_tuning_create(&tuning));
        assert_ok(cvl_tuning_keep_wisdom(tuning, exports[i]));
        assert_ok(convolo_tuning_save(tuning, "wise.json"));
        convolo_tuning_destroy(tuning);
    }
    assert_ok(convolo_tuning_create(&tuning));
    assert_ok(convolo_tuning_load(tuning, "wise.json"));
    assert_ok(cvl_tuning_give_wisdom(tuning, import));
    assert_ok(cvl_tuning_give_wisdom(tuning, import));
    assert_string_equal(imported, "(fftw-3 d\n(z 9))|(fftw-3 f\n(a 1)\n(b 2)\n(c 3))|");
    convolo_tuning_destroy(tuning);
}

TEST(the_sites_entries_yield_to_the_users_and_are_not_copied) {
    convolo_tuning *tuning = NULL;
    assert_ok(tune_into("user.json", 20));
    forge("site.json", postdate_and_revise);
    assert_ok(tune_into("site.json", 21));
    assert_ok(convolo_tuning_create(&tuning));
    assert_ok(cvl_tuning_read(tuning, "user.json", false));
    assert_ok(cvl_tuning_read(tuning, "site.json", true));
    for (int length = 20; length <= 21; length++)
        assert_ok(filter(length, (convolo_options){.effort = CONVOLO_STORED_ONLY, .tuning = tuning}));
    assert_ok(convolo_tuning_save(tuning, "user.json"));
    assert_int_equal(count_entries("user.json"), 1);
    convolo_tuning_destroy(tuning);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_saved_choice_is_found_again_and_others_miss_with_a_reason),
        cmocka_unit_test(a_file_of_the_first_format_is_read_and_written_back_the_same),
        cmocka_unit_test(rates_lags_and_storage_types_are_read_and_written_back),
        cmocka_unit_test(a_file_survives_other_indentation_line_ends_and_a_byte_order_mark),
        cmocka_unit_test(a_damaged_or_newer_file_is_reported_by_name_and_never_overwritten),
        cmocka_unit_test(every_changed_digit_is_noticed),
        cmocka_unit_test(an_entry_is_only_a_hint),
        cmocka_unit_test(pruning_removes_only_what_is_asked),
        cmocka_unit_test(pruning_knows_stale_transforms_and_streams),
        cmocka_unit_test(saving_keeps_links_and_refuses_what_is_no_file),
        cmocka_unit_test(concurrent_writers_lose_nothing),
        cmocka_unit_test(a_killed_writer_leaves_all_that_it_had_saved),
        cmocka_unit_test(four_threads_plan_and_measure_at_once),
        cmocka_unit_test(memory_returns_after_planning_many_lengths),
        cmocka_unit_test(wisdom_from_two_writers_is_merged_and_given_once),
        cmocka_unit_test(the_sites_entries_yield_to_the_users_and_are_not_copied),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
