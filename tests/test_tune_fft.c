/* convolo tune --fft, through the shell. */
#include "config.h"
#include "tests/support/shell.h"
#include "tests/support/test.h"

#define TUNE "convolo tune --fft "

TEST(the_comparison_is_printed_and_the_winner_is_stored) {
    shell_ok(TUNE "12:1:1 --batch 9:12:7 --kind r2c --type f64 --tuning a.json >out.txt");
    shell_ok("grep -q '^  [*] ' out.txt && grep -q 'cufft  *declined: ' out.txt && test $(grep -c e-1 out.txt) -ge 1");
    shell_expect(0, "fft r2c f64 dims=12:1:1 batch=9:12:7", "convolo tuning list --tuning a.json");
    shell_expect(0, "\"chosen\"",
                 TUNE "12:1:1 --batch 9:12:7 --kind r2c --type f64 --tuning a.json --effort stored --json");
    shell_expect(1, "stored", TUNE "12:1:1 --tuning a.json --effort stored");
    shell_ok(TUNE "8:8:8 8:1:1 --kind dst3 --orthogonal --tuning a.json >out.txt");
    shell_expect(0, "fft dst3,dst3 f32 orthogonal dims=8:8:8,8:1:1", "convolo tuning list --tuning a.json");
    shell_ok(TUNE "4:4:4 4:-1:1 --in-place --no-save --tuning b.json >out.txt && test ! -e b.json");
}

TEST(fftws_wisdom_is_stored_with_its_choice) {
#ifdef CVL_HAVE_FFTW
    shell_ok(TUNE "48:2:1 --algorithm fftw --tuning w.json >out.txt && grep -q fftwf_wisdom w.json");
#else
    shell_expect(1, "no FFTW", TUNE "48:2:1 --algorithm fftw --tuning w.json");
#endif
}

TEST(mistakes_are_named_and_a_damaged_file_is_kept) {
    shell_expect(2, "'64' is not a list of iodims", TUNE "64");
    shell_expect(2, "'8:1:1:1' is not a list of iodims", TUNE "64:1:1 --batch 8:1:1:1");
    shell_expect(1, "overlap itself", TUNE "64:1:0 --no-save");
    shell_expect(1, "c.json", "echo '{' >c.json; " TUNE "8:1:1 --tuning c.json");
    shell_ok("test $(cat c.json) = '{'");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_comparison_is_printed_and_the_winner_is_stored),
        cmocka_unit_test(fftws_wisdom_is_stored_with_its_choice),
        cmocka_unit_test(mistakes_are_named_and_a_damaged_file_is_kept),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
