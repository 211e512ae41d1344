/* Every method of transform, on random layouts, against the definition. */
#include "api/fft_method.h"
#include "core/memory.h"
#include "cpu/transform/fftw.h"
#include "cpu/transform/sweeps.h"
#include "tests/support/arrays.h"
#include "tests/support/test.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { CPU_METHODS = 10 };

/* ---- The definition ---- */

static int64_t offset_of(const cvl_transform_array *array, int64_t index) {
    int64_t offset = 0;
    for (int d = array->rank - 1; d >= 0; index /= array->n[d--])
        offset += index % array->n[d] * array->stride[d];
    return offset;
}

static double complex element_of(const cvl_transform *t, const cvl_transform_array *array, const void *data,
                                 int64_t index) {
    convolo_type real = cvl_is_double(t->type) ? CONVOLO_F64 : CONVOLO_F32;
    int64_t at = offset_of(array, index);
    double complex value =
        (double complex)cvl_load_wide(array->element_bytes == cvl_element_bytes(t->type) ? t->type : real, data, at);
    return array->split ? value + I * (double complex)cvl_load_wide(real, cvl_at(data, array->imaginary), at) : value;
}

static double cos_pi(int64_t k, int64_t n) { return cos(M_PI * (double)(k % (2 * n)) / (double)n); }
static double sin_pi(int64_t k, int64_t n) { return sin(M_PI * (double)(k % (2 * n)) / (double)n); }

/* What input j adds to output k. */
static double real_weight(convolo_fft_kind kind, bool orthogonal, int64_t n, int64_t j, int64_t k) {
    double end = orthogonal ? M_SQRT2 : 1;
    switch (kind) {
    case CONVOLO_FFT_DCT1:
        return (j == 0 || j == n - 1 ? end : 2) * cos_pi(j * k, n - 1) / (k == 0 || k == n - 1 ? end : 1);
    case CONVOLO_FFT_DCT2:
        return 2 * cos_pi((2 * j + 1) * k, 2 * n) / (k == 0 ? end : 1);
    case CONVOLO_FFT_DCT3:
        return j == 0 ? end : 2 * cos_pi(j * (2 * k + 1), 2 * n);
    case CONVOLO_FFT_DCT4:
        return 2 * cos_pi((2 * j + 1) * (2 * k + 1), 4 * n);
    case CONVOLO_FFT_DST1:
        return 2 * sin_pi((j + 1) * (k + 1), n + 1);
    case CONVOLO_FFT_DST2:
        return 2 * sin_pi((2 * j + 1) * (k + 1), 2 * n) / (k == n - 1 ? end : 1);
    case CONVOLO_FFT_DST3:
        return j == n - 1 ? end * (k % 2 ? -1 : 1) : 2 * sin_pi((j + 1) * (2 * k + 1), 2 * n);
    case CONVOLO_FFT_DST4:
        return 2 * sin_pi((2 * j + 1) * (2 * k + 1), 4 * n);
    case CONVOLO_FFT_R2HC:
        return k <= n / 2 ? cos_pi(2 * j * k, n) : -sin_pi(2 * j * (n - k), n);
    case CONVOLO_FFT_HC2R:
        return j > n / 2 ? -2 * sin_pi(2 * (n - j) * k, n) : (j == 0 || 2 * j == n ? 1 : 2) * cos_pi(2 * j * k, n);
    default:
        return cos_pi(2 * j * k, n) + sin_pi(2 * j * k, n);
    }
}

/* [outer][from][inner] becomes [outer][to][inner]. A half spectrum stands for its mirror image too. */
static double complex *sum_along(const cvl_transform *t, int axis, double complex *x, int64_t outer, int64_t from,
                                 int64_t to, int64_t inner) {
    const int64_t n = t->dim[axis].n;
    const int sign = t->kind == CONVOLO_FFT_FORWARD || t->kind == CONVOLO_FFT_R2C ? -1 : 1;
    double complex *y = calloc(outer * to * inner, sizeof *y), *roots = calloc(n, sizeof *roots);
    for (int64_t k = 0; k < n; k++)
        roots[k] = cexp(sign * 2 * M_PI * I * (double)k / (double)n);
    for (int64_t k = 0; k < to; k++)
        for (int64_t j = 0, turn = 0; j < from; j++, turn += turn + k < n ? k : k - n) {
            double complex weight = cvl_is_real_to_real(t->kind)
                                        ? real_weight(t->axis_kind[axis], t->orthogonal, n, j, k)
                                        : roots[turn] * (from < n && j > 0 && 2 * j < n ? 2 : 1);
            for (int64_t row = 0; row < outer; row++)
                for (int64_t i = 0; i < inner; i++)
                    y[(row * to + k) * inner + i] += weight * x[(row * from + j) * inner + i];
        }
    free(roots);
    free(x);
    return y;
}

/* Without the scale. */
static double complex *expected_output(const cvl_transform *t, const void *data, int64_t imaginary) {
    cvl_transform_array in = cvl_transform_side(t, CVL_INPUT), out = cvl_transform_side(t, CVL_OUTPUT);
    double complex *x = calloc(in.elements, sizeof *x);
    in.imaginary = imaginary;
    for (int64_t i = 0; i < in.elements; i++)
        x[i] = element_of(t, &in, data, i);
    int64_t outer = cvl_transform_count(t), inner = in.elements / outer;
    for (int d = t->batch_rank; d < in.rank; outer *= out.n[d++]) {
        inner /= in.n[d];
        x = sum_along(t, d - t->batch_rank, x, outer, in.n[d], out.n[d], inner);
    }
    for (int64_t i = 0; i < out.elements && t->kind == CONVOLO_FFT_C2R; i++)
        x[i] = creal(x[i]);
    return x;
}

/* ---- One transform ---- */

static void print_transform(const cvl_transform *t, const char *method) {
    print_error("%s: kind %d, type %d, in place %d, split %d, scale %g:", method, t->kind, t->type, t->in_place,
                t->split, t->scale);
    for (int d = 0; d < t->rank + t->batch_rank; d++) {
        convolo_iodim dim = d < t->rank ? t->dim[d] : t->batch[d - t->rank];
        print_error("%s %" PRId64 ":%" PRId64 ":%" PRId64, d == t->rank ? " batch" : "", dim.n, dim.is, dim.os);
    }
    print_error("\n");
}

/* Memory against a guard page, full of random reals, for the arrays of the sides from `first` to `last`. */
typedef struct region {
    test_array memory;
    char *origin, *before;
    size_t bytes;
    int64_t imaginary;
} region;

static region region_create(const cvl_transform *t, cvl_side first, cvl_side last, test_random *random) {
    int64_t real = (int64_t)cvl_real_bytes(t->type), lowest = 0, end = 0;
    for (cvl_side side = first; side <= last; side++) {
        cvl_transform_array array = cvl_transform_side(t, side);
        lowest = cvl_min(lowest, array.lowest * (int64_t)array.element_bytes);
        end = cvl_max(end, (array.highest + 1) * (int64_t)array.element_bytes);
    }
    int64_t imaginary = t->split ? end - lowest : 0;
    end += imaginary;
    cvl_view view = {{1, 1, 1, 1, (end - lowest) / real}, {0, 0, 0, 0, 1}};
    region r = {.memory = test_array_create(real == 8 ? CONVOLO_F64 : CONVOLO_F32, view, random),
                .bytes = end - lowest,
                .imaginary = imaginary};
    for (int64_t i = 0; i < view.n[4]; i++)
        cvl_store_wide(r.memory.type, r.memory.data, i, test_uniform(random));
    r.origin = (char *)r.memory.data - lowest;
    r.before = memcpy(malloc(r.bytes), r.memory.data, r.bytes);
    return r;
}

static void region_destroy(region *r) {
    test_array_destroy(&r->memory);
    free(r->before);
}

static void restore(const cvl_transform *t, cvl_side side, const region *r) {
    cvl_transform_array array = cvl_transform_side(t, side);
    array.imaginary = r->imaginary;
    cvl_transform_array_copy(&array, r->origin, &array, r->before + (r->origin - (char *)r->memory.data));
}

static double error_of(const cvl_transform *t, const region *r, const double complex *expected) {
    cvl_transform_array out = cvl_transform_side(t, CVL_OUTPUT);
    out.imaginary = r->imaginary;
    double difference = 0, norm = 0.01 * (double)out.elements;
    for (int64_t i = 0; i < out.elements; i++) {
        double complex off = element_of(t, &out, r->origin, i) / (t->scale ? t->scale : 1) - expected[i];
        difference += creal(off * conj(off));
        norm += creal(expected[i] * conj(expected[i]));
    }
    return sqrt(difference / norm);
}

static int times_checked[CPU_METHODS];

static void check_every_method(const cvl_transform *t, test_random *random) {
    region in = region_create(t, CVL_INPUT, t->in_place ? CVL_OUTPUT : CVL_INPUT, random);
    region out = t->in_place ? in : region_create(t, CVL_OUTPUT, CVL_OUTPUT, random);
    double complex *expected = expected_output(t, in.origin, in.imaginary);
    for (int m = 0; m < CPU_METHODS; m++) {
        convolo_options options = {sizeof options, .threads = (int)test_between(random, 1, 3),
                                   .algorithm = cvl_fft_methods[m].algorithm.name};
        cvl_transform normal = *t;
        cvl_transform_normalize(&normal);
        cvl_fft_runner runner;
        if (cvl_fft_objection(&normal, &options, &cvl_fft_methods[m]))
            continue;
        assert_ok(cvl_fft_runner_create(&runner, &normal, &options, &cvl_fft_methods[m], options.threads));
        test_array workspace = test_buffer_create(runner.workspace_bytes);
        cvl_transform_call call = {in.origin, out.origin, workspace.data, .imaginary = {in.imaginary, out.imaginary}};
        assert_ok(cvl_fft_runner_run(&runner, &call));
        double error = error_of(t, &out, expected);
        if (t->kind == CONVOLO_FFT_R2C && t->rank == 1 && !t->split)
            assert_true(cimagl(cvl_load_wide(t->type, out.origin, 0)) == 0);
        restore(t, CVL_OUTPUT, &out);
        if (t->in_place || t->may_destroy_input)
            restore(t, CVL_INPUT, &in);
        bool kept = !memcmp(in.before, in.memory.data, in.bytes) && !memcmp(out.before, out.memory.data, out.bytes);
        if (!(error <= cvl_tolerance(t->type) / 10) || !kept) {
            print_transform(t, options.algorithm);
            fail_with("the error is %g, and the input and the gaps were %s", error, kept ? "kept" : "changed");
        }
        test_array_destroy(&workspace);
        cvl_fft_runner_destroy(&runner);
        times_checked[m]++;
    }
    free(expected);
    region_destroy(&in);
    if (!t->in_place)
        region_destroy(&out);
}

/* ---- Layouts ---- */

static convolo_iodim *dim_at(cvl_transform *t, int d) {
    return d < t->batch_rank ? &t->batch[d] : &t->dim[d - t->batch_rank];
}

/* Dense, or with its dimensions permuted, spread out and reversed. */
static void lay_out(cvl_transform *t, cvl_side side, test_random *random) {
    cvl_transform_array array = cvl_transform_side(t, side);
    int order[2 * CONVOLO_FFT_MAX_RANK] = {0};
    bool permuted = test_chance(random, 40), odd = test_chance(random, 35);
    for (int d = 0; d < array.rank; d++) {
        int64_t at = permuted ? test_between(random, 0, d) : d;
        order[d] = order[at];
        order[at] = d;
    }
    int64_t step = odd ? test_between(random, 1, 2) : 1;
    for (int i = array.rank - 1; i >= 0; i--) {
        convolo_iodim *dim = dim_at(t, order[i]);
        *(side == CVL_INPUT ? &dim->is : &dim->os) = odd && test_chance(random, 25) ? -step : step;
        step = step * array.n[order[i]] + (odd ? test_between(random, 0, 2) : 0);
    }
}

/* The input under the output; real rows are padded to their spectra, as in FFTW. */
static void lay_out_in_place(cvl_transform *t) {
    int last = t->batch_rank + t->rank - 1;
    int64_t step = t->dim[t->rank - 1].n / 2 + 1;
    for (int d = last; d >= 0; d--) {
        convolo_iodim *dim = dim_at(t, d);
        if (!cvl_transform_is_real(t)) {
            dim->is = dim->os;
        } else if (d == last) {
            dim->is = dim->os = 1;
        } else {
            dim->is = t->kind == CONVOLO_FFT_R2C ? 2 * step : step;
            dim->os = t->kind == CONVOLO_FFT_R2C ? step : 2 * step;
            step *= dim->n;
        }
    }
}

static cvl_transform random_transform(test_random *random) {
    static const int64_t lengths[] = {1,  2,  3,  4,  6,  8,   9,   12,  13,  16,  17,  22, 32,
                                      35, 48, 64, 96, 97, 120, 128, 256, 257, 263, 323, 526};
    cvl_transform t;
    do {
        t = (cvl_transform){.kind = (convolo_fft_kind)test_between(random, 0, 4),
                            .type = test_chance(random, 50) ? CONVOLO_C64 : CONVOLO_C128,
                            .in_place = test_chance(random, 30),
                            .rank = (int)test_between(random, 1, 4),
                            .batch_rank = (int)test_between(random, 0, 3)};
        for (int d = 0; d < t.rank; d++)
            t.dim[d].n = lengths[test_between(random, 0, CVL_COUNT(lengths) - 1)];
        for (int d = 0; d < t.batch_rank; d++)
            t.batch[d].n = test_between(random, 1, test_chance(random, 50) ? 4 : 70);
    } while (cvl_transform_points(&t) * cvl_transform_count(&t) > 9000);
    t.scale = test_chance(random, 30) ? -0.3 : 0;
    if (cvl_is_real_to_real(t.kind)) {
        t.orthogonal = test_chance(random, 30);
        for (int d = t.rank - 1; d >= 0; d--)
            t.kind = t.axis_kind[d] = (convolo_fft_kind)test_between(random, CONVOLO_FFT_DCT1 + (t.dim[d].n == 1),
                                                                     t.orthogonal ? CONVOLO_FFT_DST4 : CONVOLO_FFT_DHT);
    } else {
        t.split = test_chance(random, 25);
    }
    lay_out(&t, CVL_INPUT, random);
    lay_out(&t, CVL_OUTPUT, random);
    if (t.in_place && !(t.split && cvl_transform_is_real(&t)) && test_chance(random, 70))
        lay_out_in_place(&t);
    else if (!t.in_place && test_chance(random, 20))
        dim_at(&t, (int)test_between(random, 0, t.rank + t.batch_rank - 1))->is = 0;
    else
        t.may_destroy_input = !t.in_place && t.kind == CONVOLO_FFT_C2R && test_chance(random, 50);
    return t;
}

static cvl_transform dense(int kind, int precision, int rank, const int64_t *n, int64_t count) {
    cvl_transform t =
        cvl_dense_transform((convolo_fft_kind)kind, precision ? CONVOLO_F64 : CONVOLO_F32, rank, n, count);
    t.aligned = t.may_destroy_input = false;
    return t;
}

/* ---- Tests ---- */

TEST(every_method_matches_the_definition_on_random_layouts) {
    test_random random = test_seed(5);
    for (int round = 0; round < test_rounds(400); round++) {
        cvl_transform t = random_transform(&random);
        check_every_method(&t, &random);
    }
    for (int m = 0; m < CPU_METHODS; m++) {
        const cvl_transform_provider *provider = cvl_fft_methods[m].provider;
        if (provider != &cvl_narrow_lanes_provider && (provider != &cvl_fftw_provider || CVL_HAS_FFTW))
            assert_true(times_checked[m] >= test_rounds(400) / 200);
    }
}

TEST(batches_of_every_short_length_are_right) {
    test_random random = test_seed(6);
    for (int64_t n = 1; n <= 260; n++)
        for (int kind = 0; kind < 4; kind++)
            if (n <= 40 || n % 16 == 0 || kind == n % 4 || kind == n / 4 % 4) {
                cvl_transform t = dense(kind, test_chance(&random, 50), 1, &n, n <= 40 ? 19 : 2);
                check_every_method(&t, &random);
            }
}

TEST(every_real_to_real_kind_is_right_along_rows_and_down_columns) {
    static const int64_t lengths[] = {2, 3, 8, 23, 25, 32, 34, 51, 100, 257};
    test_random random = test_seed(9);
    for (int kind = CONVOLO_FFT_DCT1; kind <= CONVOLO_FFT_DHT; kind++)
        for (int i = 0; i < 2 * CVL_COUNT(lengths); i++) {
            int64_t count = test_chance(&random, 30) ? 1 : 21;
            cvl_transform t = dense(kind, test_chance(&random, 50), 1, &lengths[i / 2], count);
            t.orthogonal = kind <= CONVOLO_FFT_DST4 && test_chance(&random, 50);
            if (i % 2)
                t.dim[0].is = t.dim[0].os = count, t.batch[0].is = t.batch[0].os = 1;
            check_every_method(&t, &random);
        }
}

/* Smooth, odd, prime, and with a large prime among their factors. */
TEST(rows_of_several_passes_are_right) {
    static const int64_t lengths[] = {512,  1000, 1024, 1936,    2304,    1155, 1083,
                                      1009, 1019, 2018, 16 * 67, 9 * 263, 4079};
    test_random random = test_seed(7);
    for (int i = 0; i < CVL_COUNT(lengths); i++)
        for (int kind = 0; kind < 4; kind++) {
            cvl_transform t = dense(kind, (i + kind) % 2, 1, &lengths[i], 1 + (i / 2 + kind / 2) % 2);
            t.scale = i % 3;
            check_every_method(&t, &random);
        }
}

TEST(batches_of_small_arrays_are_right_in_every_slab_and_tile) {
    test_random random = test_seed(8);
    for (int kind = 0; kind < 4; kind++) {
        cvl_transform t = dense(kind, kind % 2, 2, (int64_t[]){6, 10}, 331);
        check_every_method(&t, &random);
        t = dense(kind, 1 - kind % 2, 2, (int64_t[]){16, 64}, 23);
        check_every_method(&t, &random);
        t = dense(kind, kind % 2, 3, (int64_t[]){23, 16, 34}, 1);
        check_every_method(&t, &random);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_method_matches_the_definition_on_random_layouts),
        cmocka_unit_test(batches_of_every_short_length_are_right),
        cmocka_unit_test(every_real_to_real_kind_is_right_along_rows_and_down_columns),
        cmocka_unit_test(rows_of_several_passes_are_right),
        cmocka_unit_test(batches_of_small_arrays_are_right_in_every_slab_and_tile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
