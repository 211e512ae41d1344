/* FFTW's C functions, for the precision that NAME, PRECISION and `real` give. */
#include "fftw/planner.h"

#include <stdlib.h>
#include <string.h>

#define ALIGNMENT 64
#define FFTWS_ALIGNMENT 16

typedef NAME(complex) pair;
typedef NAME(plan) plan;

static cvl_planner planner = {PRECISION, 1, FFTW_NO_TIMELIMIT};

/* A program that was linked with FFTW has room for only as much of each text as FFTW's own takes. */
const char NAME(version)[] = "fftw-3.3.10-convolo", NAME(cc)[] = "cc " __VERSION__, NAME(codelet_optim)[] = "";

/* ---- Planners ---- */

static cvl_problem_kind c2c(int sign) {
    return (cvl_problem_kind){sign == FFTW_FORWARD ? CONVOLO_FFT_FORWARD : CONVOLO_FFT_BACKWARD};
}
static cvl_problem_kind r2r(const fftw_r2r_kind *kinds) { return (cvl_problem_kind){CONVOLO_FFT_R2HC, kinds}; }
static cvl_problem_kind split(convolo_fft_kind kind) { return (cvl_problem_kind){kind, .split = true}; }
static const cvl_problem_kind r2c = {CONVOLO_FFT_R2C}, c2r = {CONVOLO_FFT_C2R};

static plan basic(cvl_problem_kind kind, int rank, const int *n, void *in, void *out, unsigned flags) {
    const cvl_embedding dense = {NULL, 1, 1};
    return (plan)cvl_plan_many(&planner, kind, rank, n, 1, dense, dense, (cvl_arrays){in, out}, flags);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameters
#define GURU_PLANNERS(family, kind, arrays, ...)                                                                   \
    plan NAME(plan_guru_##family)(int rank, const fftw_iodim *dims, int batch_rank, const fftw_iodim *batch,       \
                                  __VA_ARGS__) {                                                                   \
        return (plan)cvl_plan_guru(&planner, kind, false, rank, dims, batch_rank, batch, arrays, flags);           \
    }                                                                                                              \
    plan NAME(plan_guru64_##family)(int rank, const fftw_iodim64 *dims, int batch_rank, const fftw_iodim64 *batch, \
                                    __VA_ARGS__) {                                                                 \
        return (plan)cvl_plan_guru(&planner, kind, true, rank, dims, batch_rank, batch, arrays, flags);            \
    }

/* The last arguments are the parameters that follow the arrays. */
#define PLANNERS_OF_ANY_RANK(family, kind, from, to, ...)                                                             \
    plan NAME(plan_##family)(int rank, const int *n, from *in, to *out, __VA_ARGS__) {                                \
        return basic(kind, rank, n, in, out, flags);                                                                  \
    }                                                                                                                 \
    plan NAME(plan_many_##family)(int rank, const int *n, int count, from *in, const int *in_embed, int in_stride,    \
                                  int in_distance, to *out, const int *out_embed, int out_stride, int out_distance,   \
                                  __VA_ARGS__) {                                                                      \
        return (plan)cvl_plan_many(&planner, kind, rank, n, count, (cvl_embedding){in_embed, in_stride, in_distance}, \
                                   (cvl_embedding){out_embed, out_stride, out_distance}, (cvl_arrays){in, out},       \
                                   flags);                                                                            \
    }                                                                                                                 \
    GURU_PLANNERS(family, kind, ((cvl_arrays){in, out}), from *in, to *out, __VA_ARGS__)                              \
    void NAME(execute_##family)(plan p, from * in, to * out) { cvl_execute((cvl_plan *)p, &(cvl_arrays){in, out}); }

#define FOURIER_PLANNERS(family, kind, from, to, ...)                                       \
    PLANNERS_OF_ANY_RANK(family, kind, from, to, __VA_ARGS__)                               \
    plan NAME(plan_##family##_1d)(int n0, from *in, to *out, __VA_ARGS__) {                 \
        return basic(kind, 1, &n0, in, out, flags);                                         \
    }                                                                                       \
    plan NAME(plan_##family##_2d)(int n0, int n1, from *in, to *out, __VA_ARGS__) {         \
        return basic(kind, 2, (int[]){n0, n1}, in, out, flags);                             \
    }                                                                                       \
    plan NAME(plan_##family##_3d)(int n0, int n1, int n2, from *in, to *out, __VA_ARGS__) { \
        return basic(kind, 3, (int[]){n0, n1, n2}, in, out, flags);                         \
    }

#define SPLIT_PLANNERS(family, kind, arrays, ...)                                   \
    GURU_PLANNERS(split_##family, split(kind), arrays, __VA_ARGS__, unsigned flags) \
    void NAME(execute_split_##family)(plan p, __VA_ARGS__) { cvl_execute((cvl_plan *)p, &arrays); }
// NOLINTEND(bugprone-macro-parentheses)

FOURIER_PLANNERS(dft, c2c(sign), pair, pair, int sign, unsigned flags)
FOURIER_PLANNERS(dft_r2c, r2c, real, pair, unsigned flags)
FOURIER_PLANNERS(dft_c2r, c2r, pair, real, unsigned flags)
PLANNERS_OF_ANY_RANK(r2r, r2r(kinds), real, real, const fftw_r2r_kind *kinds, unsigned flags)
SPLIT_PLANNERS(dft, CONVOLO_FFT_FORWARD, ((cvl_arrays){in_real, out_real, in_imaginary, out_imaginary}), real *in_real,
               real *in_imaginary, real *out_real, real *out_imaginary)
SPLIT_PLANNERS(dft_r2c, CONVOLO_FFT_R2C, ((cvl_arrays){in, out_real, NULL, out_imaginary}), real *in, real *out_real,
               real *out_imaginary)
SPLIT_PLANNERS(dft_c2r, CONVOLO_FFT_C2R, ((cvl_arrays){in_real, out, in_imaginary}), real *in_real, real *in_imaginary,
               real *out)

plan NAME(plan_r2r_1d)(int n0, real *in, real *out, fftw_r2r_kind kind0, unsigned flags) {
    return basic(r2r(&kind0), 1, &n0, in, out, flags);
}

plan NAME(plan_r2r_2d)(int n0, int n1, real *in, real *out, fftw_r2r_kind kind0, fftw_r2r_kind kind1, unsigned flags) {
    return basic(r2r((fftw_r2r_kind[]){kind0, kind1}), 2, (int[]){n0, n1}, in, out, flags);
}

plan NAME(plan_r2r_3d)(int n0, int n1, int n2, real *in, real *out, fftw_r2r_kind kind0, fftw_r2r_kind kind1,
                       fftw_r2r_kind kind2, unsigned flags) {
    return basic(r2r((fftw_r2r_kind[]){kind0, kind1, kind2}), 3, (int[]){n0, n1, n2}, in, out, flags);
}

/* ---- Plans ---- */

void NAME(execute)(plan p) { cvl_execute((cvl_plan *)p, NULL); }
plan NAME(copy_plan)(plan p) { return (plan)cvl_share_plan((cvl_plan *)p); }
void NAME(destroy_plan)(plan p) { cvl_release_plan((cvl_plan *)p); }
char *NAME(sprint_plan)(plan p) { return cvl_describe_plan((cvl_plan *)p); }
void NAME(print_plan)(plan p) { NAME(fprint_plan)(p, stdout); }
double NAME(cost)(plan p) { return cvl_measured_nanoseconds((cvl_plan *)p); }
double NAME(estimate_cost)(plan p) { return cvl_nominal_flops((cvl_plan *)p); }

/* Frees the text, which may be NULL. */
static bool print(char *text, FILE *file) {
    bool printed = text && fputs(text, file) != EOF;
    free(text);
    return printed;
}

void NAME(fprint_plan)(plan p, FILE *file) { print(cvl_describe_plan((cvl_plan *)p), file); }

/* In the proportions of radix 2. */
void NAME(flops)(plan p, double *additions, double *multiplications, double *fused) {
    *additions = 0.6 * cvl_nominal_flops((cvl_plan *)p);
    *multiplications = 0.4 * cvl_nominal_flops((cvl_plan *)p);
    *fused = 0;
}

/* ---- The planner, which is always safe for threads ---- */

void NAME(set_timelimit)(double seconds) { planner.time_limit = seconds; }
int NAME(init_threads)(void) { return 1; }
void NAME(make_planner_thread_safe)(void) {}
void NAME(plan_with_nthreads)(int threads) { planner.threads = threads < 1 ? 1 : threads; }
int NAME(planner_nthreads)(void) { return planner.threads; }
void NAME(cleanup_threads)(void) { NAME(cleanup)(); }

void NAME(cleanup)(void) {
    cvl_forget_wisdom(&planner);
    planner.threads = 1;
    planner.time_limit = FFTW_NO_TIMELIMIT;
}

void NAME(threads_set_callback)(cvl_job_loop loop, void *data) {
    planner.loop = loop;
    planner.loop_data = data;
}

/* ---- Wisdom ---- */

static int read_file(void *file) { return getc(file); }

static int read_string(void *rest) {
    const char **text = rest;
    return **text ? (unsigned char)*(*text)++ : EOF;
}

void NAME(forget_wisdom)(void) { cvl_forget_wisdom(&planner); }
char *NAME(export_wisdom_to_string)(void) { return cvl_export_wisdom(&planner); }
void NAME(export_wisdom_to_file)(FILE *file) { print(cvl_export_wisdom(&planner), file); }
int NAME(import_wisdom)(fftw_read_char_func read, void *data) { return cvl_import_wisdom(&planner, read, data); }
int NAME(import_wisdom_from_file)(FILE *file) { return cvl_import_wisdom(&planner, read_file, file); }
int NAME(import_wisdom_from_string)(const char *text) { return cvl_import_wisdom(&planner, read_string, &text); }

void NAME(export_wisdom)(fftw_write_char_func write, void *data) {
    char *text = cvl_export_wisdom(&planner);
    for (const char *c = text; c && *c; c++)
        write(*c, data);
    free(text);
}

int NAME(export_wisdom_to_filename)(const char *path) {
    char *text = cvl_export_wisdom(&planner);
    FILE *file = text ? fopen(path, "we") : NULL;
    if (!file) {
        free(text);
        return 0;
    }
    bool printed = print(text, file);
    return fclose(file) == 0 && printed;
}

int NAME(import_wisdom_from_filename)(const char *path) {
    FILE *file = path ? fopen(path, "re") : NULL;
    int imported = file && NAME(import_wisdom_from_file)(file);
    if (file)
        (void)fclose(file);
    return imported;
}

int NAME(import_system_wisdom)(void) { return NAME(import_wisdom_from_filename)(convolo_tuning_default_path()); }

/* ---- Memory ---- */

static void *allocate(size_t count, size_t size) {
    void *memory = NULL;
    size_t bytes = 0;
    return __builtin_mul_overflow(count, size, &bytes) || posix_memalign(&memory, ALIGNMENT, bytes + !bytes) ? NULL
                                                                                                             : memory;
}

void *NAME(malloc)(size_t bytes) { return allocate(bytes, 1); }
real *NAME(alloc_real)(size_t count) { return allocate(count, sizeof(real)); }
pair *NAME(alloc_complex)(size_t count) { return allocate(count, sizeof(pair)); }
void NAME(free)(void *memory) { free(memory); }
int NAME(alignment_of)(real *array) { return (int)((uintptr_t)array % FFTWS_ALIGNMENT); }
