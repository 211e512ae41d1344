/* libconvolo_fftw, as a program that was written for FFTW's manual uses it. */
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "fftw/include/fftw3.h"

enum { ROOM = 1 << 17 };
static double x[ROOM], y[ROOM], z[ROOM];
static fftw_complex *const cx = (fftw_complex *)x, *const cy = (fftw_complex *)y;

static void fill(void) {
    for (int i = 0; i < ROOM; i++)
        x[i] = z[i] = (double)((int64_t)i * i % 1009) / 1009 - 0.5;
}

static void run_once(fftw_plan plan) {
    assert_non_null(plan);
    fill();
    fftw_execute(plan);
    fftw_destroy_plan(plan);
}

/* Of rows x columns numbers in z. Strides count reals, and real data have 0 for `imaginary`. */
static double complex frequency(int sign, int k0, int k1, int rows, int columns, int first, int row_stride, int stride,
                                int imaginary) {
    double complex sum = 0;
    for (int j0 = 0; j0 < rows; j0++)
        for (int j1 = 0; j1 < columns; j1++) {
            const double *at = z + first + j0 * row_stride + j1 * stride;
            sum += (at[0] + (imaginary ? I * at[imaginary] : 0)) *
                   cexp(sign * 2 * M_PI * I * ((double)(j0 * k0) / rows + (double)(j1 * k1) / columns));
        }
    return sum;
}

static void assert_same(double complex got, double complex want) { assert_near(cabs(got - want), 0, 1e-11); }

TEST(the_version_fits_where_a_program_keeps_fftws_own) {
    assert_non_null(strstr(fftw_version, "convolo"));
    assert_true(strlen(fftw_version) <= strlen("fftw-3.3.10-sse2-avx"));
}

TEST(basic_plans_take_both_signs_and_keep_their_input) {
    for (int sign = FFTW_FORWARD; sign <= FFTW_BACKWARD; sign += 2) {
        run_once(fftw_plan_dft_2d(5, 34, cx, cy, sign, FFTW_ESTIMATE));
        assert_same(cy[2 * 34 + 7], frequency(sign, 2, 7, 5, 34, 0, 68, 2, 1));
        assert_memory_equal(x, z, sizeof x);
    }
    float in[6] = {0, 1};
    fftwf_complex out[4];
    fftwf_plan single = fftwf_plan_dft_r2c_1d(6, in, out, FFTW_ESTIMATE | FFTW_UNALIGNED);
    fftwf_execute(single);
    fftwf_destroy_plan(single);
    assert_near(cabs(out[1] - cexp(-M_PI * I / 3)), 0, 1e-6);
}

TEST(real_rows_are_padded_in_place_and_only_there) {
    for (int n = 9; n <= 10; n++) {
        const int half = n / 2 + 1;
        run_once(fftw_plan_dft_r2c_2d(6, n, x, cy, FFTW_ESTIMATE));
        assert_same(cy[4 * half + 3], frequency(-1, 4, 3, 6, n, 0, n, 1, 0));
        run_once(fftw_plan_dft_r2c_2d(6, n, x, cx, FFTW_ESTIMATE));
        assert_same(cx[4 * half + 3], frequency(-1, 4, 3, 6, n, 0, 2 * half, 1, 0));
        fftw_plan back = fftw_plan_dft_c2r_2d(6, n, cx, x, FFTW_ESTIMATE);
        fftw_execute(back);
        fftw_destroy_plan(back);
        assert_near(x[10 * half + 2], 6 * n * z[10 * half + 2], 1e-11);
    }
}

TEST(advanced_plans_follow_embeddings_strides_and_distances) {
    const int n[] = {4, 6}, in_embed[] = {9, 7}, out_embed[] = {4, 8};
    run_once(fftw_plan_many_dft(2, n, 3, cx, in_embed, 3, 1, cy, out_embed, 1, 40, FFTW_FORWARD, FFTW_ESTIMATE));
    assert_same(cy[2 * 40 + 3 * 8 + 5], frequency(-1, 3, 5, 4, 6, 4, 42, 6, 1));
    run_once(fftw_plan_many_dft_r2c(2, n, 3, x, NULL, 1, 24, cy, NULL, 3, 1, FFTW_ESTIMATE));
    assert_same(cy[(3 * 4 + 2) * 3 + 1], frequency(-1, 3, 2, 4, 6, 24, 6, 1, 0));
}

TEST(guru_plans_take_split_arrays_and_a_rank_of_zero) {
    const fftw_iodim row = {12, 1, 1}, transposed[] = {{3, 5, 1}, {5, 1, 3}};
    const fftw_iodim64 column = {12, 3, 1}, columns = {3, 1, 7};
    run_once(fftw_plan_guru_split_dft(1, &row, 0, NULL, x, x + 50, y, y + 70, FFTW_ESTIMATE));
    assert_same(y[5] + I * y[75], frequency(-1, 0, 5, 1, 12, 0, 0, 1, 50));
    run_once(fftw_plan_guru_split_dft(1, &row, 0, NULL, x + 50, x, x + 50, x, FFTW_ESTIMATE)); /* swapped: backward */
    assert_same(x[5] + I * x[55], frequency(1, 0, 5, 1, 12, 0, 0, 1, 50));

    run_once(fftw_plan_guru64_split_dft_r2c(1, &column, 1, &columns, x, y, y + 70, FFTW_ESTIMATE));
    assert_same(y[18] + I * y[88], frequency(-1, 0, 4, 1, 12, 2, 0, 3, 0));
    fftw_plan back = fftw_plan_guru_split_dft_c2r(1, &row, 0, NULL, y, y + 70, x, FFTW_ESTIMATE);
    fftw_execute_split_dft_c2r(back, y + 14, y + 84, x + 100);
    fftw_destroy_plan(back);
    assert_near(x[107], 12 * z[2 + 3 * 7], 1e-12);

    run_once(fftw_plan_guru_r2r(0, NULL, 2, transposed, x, x, NULL, FFTW_ESTIMATE));
    assert_true(x[4 * 3 + 1] == z[1 * 5 + 4]);
}

/* What the manual's formulas give for input 1 and output 2 of 5 points, and for a single point. */
TEST(every_r2r_kind_has_its_meaning) {
    const double step = M_PI / 5;
    const double want[][2] = {[FFTW_R2HC] = {cos(4 * step), 1},
                              [FFTW_HC2R] = {2 * cos(4 * step), 1},
                              [FFTW_DHT] = {cos(4 * step) + sin(4 * step), 1},
                              [FFTW_REDFT00] = {2 * cos(M_PI / 2), NAN},
                              [FFTW_REDFT10] = {2 * cos(3 * step), 2},
                              [FFTW_REDFT01] = {2 * cos(2.5 * step), 1},
                              [FFTW_REDFT11] = {2 * cos(3.75 * step), M_SQRT2},
                              [FFTW_RODFT00] = {2 * sin(M_PI), 2},
                              [FFTW_RODFT10] = {2 * sin(4.5 * step), 2},
                              [FFTW_RODFT01] = {2 * sin(5 * step), 1},
                              [FFTW_RODFT11] = {2 * sin(3.75 * step), M_SQRT2}};
    /* Output 0 tells apart the kinds for which that is 0. */
    const double first[] = {1,
                            2,
                            1,
                            2,
                            2 * cos(step / 2),
                            2,
                            2 * cos(0.75 * step),
                            2 * sin(M_PI / 3),
                            2 * sin(step),
                            2 * sin(1.5 * step),
                            2 * sin(0.75 * step)};
    for (fftw_r2r_kind kind = FFTW_R2HC; kind <= FFTW_RODFT11; kind++) {
        double in[5] = {0, 1}, out[5];
        fftw_plan plan = fftw_plan_r2r_1d(5, in, out, kind, FFTW_ESTIMATE);
        fftw_execute(plan);
        fftw_destroy_plan(plan);
        assert_near(out[2], want[kind][0], 1e-14);
        assert_near(out[0], first[kind], 1e-14);
        plan = fftw_plan_r2r_2d(1, 5, in, out, kind, FFTW_DHT, FFTW_ESTIMATE);
        assert_true(!plan == (kind == FFTW_REDFT00));
        if (plan) {
            fftw_execute_r2r(plan, in, out);
            assert_near(out[0], want[kind][1], 1e-14);
        }
        fftw_destroy_plan(plan);
    }
}

TEST(plans_are_null_where_the_manual_says) {
    assert_null(fftw_plan_dft_1d(0, cx, cy, FFTW_FORWARD, FFTW_ESTIMATE));
    assert_null(fftw_plan_dft(-1, NULL, cx, cy, FFTW_FORWARD, FFTW_ESTIMATE));
    assert_null(fftw_plan_many_dft_r2c(1, (int[]){4}, -1, x, NULL, 1, 4, cy, NULL, 1, 3, FFTW_ESTIMATE));
    assert_null(fftw_plan_dft_c2r_2d(4, 4, cx, y, FFTW_ESTIMATE | FFTW_PRESERVE_INPUT));
    assert_null(fftw_plan_dft_1d(11, cx, cy, FFTW_FORWARD, FFTW_WISDOM_ONLY));
    run_once(fftw_plan_dft_c2r_1d(600, cx, y, FFTW_ESTIMATE | FFTW_PRESERVE_INPUT));
    assert_memory_equal(x, z, sizeof x);
    run_once(fftw_plan_many_dft_r2c(1, (int[]){4}, 0, x, NULL, 1, 4, cx, NULL, 1, 3, FFTW_ESTIMATE));
    assert_memory_equal(x, z, sizeof x);
}

static void *run_on_own_arrays(void *plan) {
    fftw_complex *in = fftw_alloc_complex(1000), *out = fftw_alloc_complex(1000);
    bool right = fftw_alignment_of((double *)in) == 0;
    for (int round = 0; round < 200; round++) {
        memset(in, 0, 1000 * sizeof *in);
        in[round] = 1;
        fftw_execute_dft(plan, in, round % 2 ? in : out);
        right &= cabs((round % 2 ? in : out)[1] - cexp(-2 * M_PI * I * round / 1000)) < 1e-14;
    }
    fftw_free(in);
    fftw_free(out);
    return right ? NULL : plan;
}

TEST(threads_share_a_plan_on_new_arrays_in_place_or_not) {
    fftw_plan plan = fftw_plan_dft_1d(1000, NULL, NULL, FFTW_FORWARD, FFTW_ESTIMATE), copy = fftw_copy_plan(plan);
    fftw_destroy_plan(plan);
    pthread_t thread;
    void *failed = NULL;
    assert_int_equal(pthread_create(&thread, NULL, run_on_own_arrays, copy), 0);
    assert_null(run_on_own_arrays(copy));
    assert_int_equal(pthread_join(thread, &failed), 0);
    assert_null(failed);
    fftw_destroy_plan(copy);
}

static void count_jobs(void *(*work)(char *), char *jobs, size_t job_bytes, int count, void *total) {
    *(int *)total += count;
    for (int i = 0; i < count; i++)
        work(jobs + i * job_bytes);
}

TEST(plans_use_one_thread_unless_told_and_the_programs_loop_if_it_has_one) {
    int jobs = 0;
    assert_true(fftw_init_threads());
    fftw_threads_set_callback(count_jobs, &jobs);
    for (int threads = 1; threads <= 2; threads++) {
        assert_int_equal(fftw_planner_nthreads(), threads);
        run_once(fftw_plan_dft_2d(256, 256, cx, cy, FFTW_FORWARD, FFTW_ESTIMATE));
        assert_near(cabs(cy[256 + 2] - frequency(-1, 1, 2, 256, 256, 0, 512, 2, 1)), 0, 1e-9);
        assert_int_equal(jobs > 0, threads > 1);
        fftw_plan_with_nthreads(2);
    }
    fftw_threads_set_callback(NULL, NULL);
    fftw_cleanup_threads();
    assert_int_equal(fftw_planner_nthreads(), 1);
}

static bool is_wise(void) {
    fftw_plan plan = fftw_plan_dft_1d(48, cx, cy, FFTW_FORWARD, FFTW_WISDOM_ONLY);
    fftw_destroy_plan(plan);
    return plan;
}

TEST(wisdom_keeps_measured_choices_and_declines_fftws_own) {
    static const char fftws[] = "(fftw-3.3.10 fftw_wisdom #x458a31c8 #x92381c4c #x4f974889 #xcd46f97e\n"
                                "  (fftw_codelet_n1fv_8_avx 0 #x31bff #x31bff #x0 #x1 #x2 #x3 #x4)\n)\n";
    fftw_set_timelimit(0.05);
    fftw_plan plan = fftw_plan_dft_1d(48, cx, cy, FFTW_FORWARD, FFTW_MEASURE);
    char *wisdom = fftw_export_wisdom_to_string(), *described = fftw_sprint_plan(plan);
    assert_true(is_wise() && fftw_cost(plan) > 0 && strstr(described, "48"));
    FILE *file = tmpfile();
    assert_true(fputs(fftws, file) >= 0);
    fftwf_export_wisdom_to_file(file);
    fftw_export_wisdom_to_file(file);
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);

    fftw_forget_wisdom();
    assert_false(is_wise());
    assert_false(fftw_import_wisdom_from_file(file));
    assert_true(fftwf_import_wisdom_from_file(file) && !is_wise());
    assert_true(fftw_import_wisdom_from_file(file) && is_wise());
    assert_false(fftw_import_wisdom_from_string(fftws) || fftw_import_wisdom_from_string("") || !is_wise());
    fftw_cleanup();
    assert_true(!is_wise() && fftw_import_wisdom_from_string(wisdom) && is_wise());
    fftw_cleanup();
    wisdom[strlen(wisdom) - 3] = '\0';
    assert_false(fftw_import_wisdom_from_string(wisdom) || is_wise());
    assert_false(fftw_import_wisdom_from_filename("no such file") || fftw_export_wisdom_to_filename("no such/folder"));

    assert_int_equal(fclose(file), 0);
    free(wisdom);
    free(described);
    fftw_destroy_plan(plan);
    fftw_cleanup();
    fftwf_cleanup();
}

void dfftw_plan_dft_r2c_(fftw_plan *plan, const int *rank, const int *n, double *in, fftw_complex *out,
                         const int *flags);
void dfftw_execute_(const fftw_plan *plan);
void dfftw_destroy_plan_(const fftw_plan *plan);

TEST(fortran_gives_its_dimensions_in_the_other_order) {
    fftw_plan plan = NULL;
    dfftw_plan_dft_r2c_(&plan, &(int){2}, (int[]){10, 6}, x, cy, &(int){FFTW_ESTIMATE});
    fill();
    dfftw_execute_(&plan);
    dfftw_destroy_plan_(&plan);
    assert_same(cy[4 * 6 + 3], frequency(-1, 4, 3, 6, 10, 0, 10, 1, 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_version_fits_where_a_program_keeps_fftws_own),
        cmocka_unit_test(basic_plans_take_both_signs_and_keep_their_input),
        cmocka_unit_test(real_rows_are_padded_in_place_and_only_there),
        cmocka_unit_test(advanced_plans_follow_embeddings_strides_and_distances),
        cmocka_unit_test(guru_plans_take_split_arrays_and_a_rank_of_zero),
        cmocka_unit_test(every_r2r_kind_has_its_meaning),
        cmocka_unit_test(plans_are_null_where_the_manual_says),
        cmocka_unit_test(threads_share_a_plan_on_new_arrays_in_place_or_not),
        cmocka_unit_test(plans_use_one_thread_unless_told_and_the_programs_loop_if_it_has_one),
        cmocka_unit_test(wisdom_keeps_measured_choices_and_declines_fftws_own),
        cmocka_unit_test(fortran_gives_its_dimensions_in_the_other_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
