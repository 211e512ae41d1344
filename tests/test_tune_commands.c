/* convolo tune, explain and tuning, through the shell. */
#include "tests/support/shell.h"
#include "tests/support/test.h"

#include <jansson.h>

#define TUNE "convolo tune --time-limit 0.01 "
#define SMALL "--size 300 --kernel 9 "

static void assert_row(const char *path, size_t index, const char *field, const char *expected) {
    json_t *document = json_load_file(path, 0, NULL);
    const char *value =
        json_string_value(json_object_get(json_array_get(json_object_get(document, "rows"), index), field));
    assert_string_equal(value ? value : "(absent)", expected);
    json_decref(document);
}

TEST(tuning_covers_a_table_and_skips_it_the_next_time) {
    shell_write_text("a.csv", "name,size,kernel,cin,operation,stride,pad,mode,workspace_limit\nfir,300,9\n"
                              "up,9x9,3,4,transposed,2,1,,1M\nback,9x9,3,4,input_gradient,1,1,reflect\n");
    shell_expect(2, "a.json", "convolo tuning check a.csv --tuning a.json");
    shell_ok(TUNE "a.csv --rows fir --tuning a.json --json >out.json");
    assert_row("out.json", 0, "status", "measured");
    shell_expect(1, "up    missing: nothing is stored", "convolo tuning check a.csv --tuning a.json");
    shell_ok(TUNE "a.csv --tuning a.json --json >out.json");
    assert_row("out.json", 0, "status", "stored");
    assert_row("out.json", 2, "name", "back");
    shell_expect(0, "3 of 3", "convolo tuning check a.csv --tuning a.json");
    shell_expect(0, "3 of 3", "CONVOLO_TUNING=a.json convolo tuning check a.csv");
    shell_expect(1, "other constraints", "convolo tuning check a.csv --tuning a.json --direct-only");
    shell_expect(0, "fir  measured", TUNE "a.csv --rows fir --tuning a.json --force");
}

TEST(the_users_cache_is_the_default_and_only_tune_writes_it) {
    shell_ok("export XDG_CACHE_HOME=$PWD/cache; (convolo explain " SMALL "--time-limit 0.01 && " TUNE SMALL
             "--no-save) >out.txt && test ! -e cache");
    shell_expect(0, "cache/convolo/tuning.json", "XDG_CACHE_HOME=$PWD/cache " TUNE SMALL);
    shell_expect(0, "problem  stored", "XDG_CACHE_HOME=$PWD/cache convolo explain --effort estimate " SMALL);
    shell_expect(0, "home/.cache/convolo/tuning.json", "XDG_CACHE_HOME= HOME=$PWD/home " TUNE SMALL);
}

TEST(calibrated_rates_are_stored_and_info_says_which_are_in_use) {
    shell_expect(0, "built in, for", "CONVOLO_TUNING=k.json convolo info");
    shell_expect(0, "multiply_add", TUNE "--calibrate --tuning k.json --no-save");
    shell_ok("test ! -e k.json && " TUNE SMALL "--tuning k.json >out.txt");
    shell_expect(0, "The rates are in k.json", TUNE "--calibrate --tuning k.json");
    shell_expect(0, "calibrated", "CONVOLO_TUNING=k.json convolo info");
    shell_ok("sed -i 's/\"memory\": [0-9]*/\"memory\": -5/' k.json");
    shell_expect(0, "\"memory\" is absurd", "CONVOLO_TUNING=k.json convolo info");
    shell_expect(0, "1 of 1", "convolo tuning check " SMALL "--tuning k.json");
    shell_expect(2, "--size", TUNE "--calibrate " SMALL);
}

TEST(a_recorded_problem_is_a_hit_once_tuned) {
    const char *program = "convolo explain --size 12x9 --kernel 3 --cin 3 --layout channels_last --padding 0:2,same "
                          "--mode reflect,zeros --threads 1 --workspace-limit 100K --algorithm direct";
    shell_ok("for i in 1 2; do CONVOLO_RECORD=r.tsv %s --effort estimate >out.txt; done; test $(wc -l <r.tsv) = 2",
             program);
    shell_expect(0, "measured", TUNE "r.tsv --tuning r.json");
    shell_expect(0, "problem  stored", "CONVOLO_TUNING=r.json %s --effort stored", program);
    shell_ok("echo mine >notes; CONVOLO_RECORD=notes %s --effort estimate >out.txt; test $(wc -l <notes) = 1", program);
}

TEST(a_bad_cell_or_file_stops_the_command_before_any_tuning) {
    shell_write_text("bad.csv", "size,kernel\n300,9\n300,x\n");
    shell_expect(1, "bad.csv: line 3, column 2 (kernel)", TUNE "bad.csv --tuning b.json");
    shell_ok("test ! -e b.json; echo '{' >b.json");
    shell_expect(1, "b.json is damaged", TUNE SMALL "--tuning b.json");
    shell_expect(0, "b.json is damaged", "CONVOLO_TUNING=b.json convolo explain --effort estimate " SMALL);
    shell_ok("test $(cat b.json) = '{'");
    shell_expect(2, "needs both --size and --kernel", TUNE "--size 9");
    shell_expect(2, "a table has columns for that", TUNE "bad.csv --stride 2");
    shell_expect(1, "no row or class is called 'z'", TUNE "--no-save --rows z");
}

TEST(a_row_that_fails_does_not_stop_the_others) {
    shell_write_text("c.csv", "name,size,kernel,workspace_limit\ncramped,300,9,1\nfine,300,9\n");
    shell_expect(1, "cramped: ", TUNE "c.csv --tuning c.json --json >out.json");
    assert_row("out.json", 0, "status", "failed");
    assert_row("out.json", 1, "status", "measured");
}

TEST(an_interrupt_keeps_finished_rows) {
    shell_expect(130, "interrupted after",
                 "(echo size,kernel; seq -f %%g,9 100 9000) >long.csv; " TUNE
                 "long.csv --tuning i.json --json >out.json & "
                 "while kill -0 $! && test ! -s i.json; do sleep 0.01; done; kill -INT $!; wait $!");
    assert_row("out.json", 0, "status", "measured");
    shell_expect(0, "1 of 1", "convolo tuning check long.csv --rows row_1 --tuning i.json");
}

TEST(explain_gives_a_reason_for_every_loser) {
    shell_expect(0, "declined: spreads round-off", "convolo explain " SMALL "--direct-only --time-limit 0.01");
    shell_expect(0, "predicted to be slower", "convolo explain " SMALL "--effort estimate");
    shell_expect(0, "% slower", "convolo explain " SMALL "--effort exhaustive --time-limit 1");
}

TEST(files_are_listed_merged_and_pruned) {
    shell_expect(0, "m1.json", TUNE SMALL "--tuning m1.json");
    shell_expect(0, "m2.json", TUNE SMALL "--dtype f64 --tuning m2.json");
    shell_ok("convolo tuning merge m1.json m2.json m1.json -o m.json");
    shell_expect(0, "2 entries", "convolo tuning list m.json");
    shell_expect(0, "forward f64", "convolo tuning list m.json --json");
    shell_expect(0, "Removed 0 entries", "convolo tuning prune m.json --other-machines");
    shell_expect(1, "absent.json", "convolo tuning merge m1.json absent.json -o m3.json");
    shell_expect(2, "no action 'polish'", "convolo tuning polish");
}

TEST(row_names_stay_text_in_the_page_and_the_csv) {
    shell_write_text("n.csv", "name,size,kernel\n<script>&,300,9\n\"=SUM(\"\"a\"\")\",300,3\n");
    shell_expect(0, "<script>&", TUNE "n.csv --no-save --report page.html --csv out.csv");
    shell_ok("! grep -e '<script' -e http page.html && grep -q '&#60;script&#62;&#38;' page.html");
    shell_ok("test $(grep -c '<polyline points=\"[0-9]' page.html) = 4");
    shell_expect(0, "\n\"'=SUM(\"\"a\"\")\",", "cat out.csv");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tuning_covers_a_table_and_skips_it_the_next_time),
        cmocka_unit_test(the_users_cache_is_the_default_and_only_tune_writes_it),
        cmocka_unit_test(calibrated_rates_are_stored_and_info_says_which_are_in_use),
        cmocka_unit_test(a_recorded_problem_is_a_hit_once_tuned),
        cmocka_unit_test(a_bad_cell_or_file_stops_the_command_before_any_tuning),
        cmocka_unit_test(a_row_that_fails_does_not_stop_the_others),
        cmocka_unit_test(an_interrupt_keeps_finished_rows),
        cmocka_unit_test(explain_gives_a_reason_for_every_loser),
        cmocka_unit_test(files_are_listed_merged_and_pruned),
        cmocka_unit_test(row_names_stay_text_in_the_page_and_the_csv),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
