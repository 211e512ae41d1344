/* FFTW's legacy Fortran subroutines, as FORTRAN_NAME and an underscore, after the C functions that they call. Every
   argument is a pointer, the result comes first, and except for the guru's the dimensions come in the other order. */
#include "fftw/functions.h"

#define SUBROUTINE(name, ...)                                 \
    CONVOLO_FFTW_API void FORTRAN_NAME(name##_)(__VA_ARGS__); \
    void FORTRAN_NAME(name##_)(__VA_ARGS__)

/* Room for the lists that are turned round or put together. Fortran's arrays have at most 15 dimensions. */
#define MOST_RANK CONVOLO_FFT_MAX_RANK
#define REVERSED(list) reversed(*rank, list, (int[MOST_RANK]){0})
#define IODIMS(rank, n, is, os) *(rank), iodims(*(rank), n, is, os, (fftw_iodim[MOST_RANK]){{0}})

/* NULL for too many, which the planners refuse. */
static const int *reversed(int rank, const int *list, int *room) {
    for (int d = 0; d < rank && rank <= MOST_RANK; d++)
        room[d] = list[rank - 1 - d];
    return rank <= MOST_RANK ? room : NULL;
}

static const fftw_iodim *iodims(int rank, const int *n, const int *is, const int *os, fftw_iodim *room) {
    for (int d = 0; d < rank && rank <= MOST_RANK; d++)
        room[d] = (fftw_iodim){n[d], is[d], os[d]};
    return rank <= MOST_RANK ? room : NULL;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameters
#define LIST(...) __VA_ARGS__
#define ARGUMENTS(...) __VA_ARGS__

#define GURU_SUBROUTINE(family, arguments, ...)                                                                   \
    SUBROUTINE(plan_guru_##family, plan *p, const int *rank, const int *n, const int *is, const int *os,          \
               const int *batch_rank, const int *counts, const int *batch_is, const int *batch_os, __VA_ARGS__) { \
        *p = NAME(plan_guru_##family)(IODIMS(rank, n, is, os), IODIMS(batch_rank, counts, batch_is, batch_os),    \
                                      ARGUMENTS arguments);                                                       \
    }

/* `rest` passes on the parameters that follow the arrays. */
#define SUBROUTINES_OF_ANY_RANK(family, from, to, rest, ...)                                                        \
    SUBROUTINE(plan_##family, plan *p, const int *rank, const int *n, from *in, to *out, __VA_ARGS__) {             \
        *p = NAME(plan_##family)(*rank, REVERSED(n), in, out, LIST rest);                                           \
    }                                                                                                               \
    SUBROUTINE(plan_many_##family, plan *p, const int *rank, const int *n, const int *count, from *in,              \
               const int *in_embed, const int *in_stride, const int *in_distance, to *out, const int *out_embed,    \
               const int *out_stride, const int *out_distance, __VA_ARGS__) {                                       \
        *p = NAME(plan_many_##family)(*rank, REVERSED(n), *count, in, REVERSED(in_embed), *in_stride, *in_distance, \
                                      out, REVERSED(out_embed), *out_stride, *out_distance, LIST rest);             \
    }                                                                                                               \
    SUBROUTINE(execute_##family, const plan *p, from *in, to *out) { NAME(execute_##family)(*p, in, out); }

#define FOURIER_SUBROUTINES(family, from, to, rest, ...)                                                    \
    SUBROUTINES_OF_ANY_RANK(family, from, to, rest, __VA_ARGS__)                                            \
    GURU_SUBROUTINE(family, (in, out, LIST rest), from *in, to *out, __VA_ARGS__)                           \
    SUBROUTINE(plan_##family##_1d, plan *p, const int *n0, from *in, to *out, __VA_ARGS__) {                \
        *p = NAME(plan_##family##_1d)(*n0, in, out, LIST rest);                                             \
    }                                                                                                       \
    SUBROUTINE(plan_##family##_2d, plan *p, const int *n0, const int *n1, from *in, to *out, __VA_ARGS__) { \
        *p = NAME(plan_##family##_2d)(*n1, *n0, in, out, LIST rest);                                        \
    }                                                                                                       \
    SUBROUTINE(plan_##family##_3d, plan *p, const int *n0, const int *n1, const int *n2, from *in, to *out, \
               __VA_ARGS__) {                                                                               \
        *p = NAME(plan_##family##_3d)(*n2, *n1, *n0, in, out, LIST rest);                                   \
    }

#define SPLIT_SUBROUTINES(family, arrays, ...)                                                 \
    GURU_SUBROUTINE(split_##family, (LIST arrays, *flags), __VA_ARGS__, const unsigned *flags) \
    SUBROUTINE(execute_split_##family, const plan *p, __VA_ARGS__) { NAME(execute_split_##family)(*p, LIST arrays); }
// NOLINTEND(bugprone-macro-parentheses)

FOURIER_SUBROUTINES(dft, pair, pair, (*sign, *flags), const int *sign, const unsigned *flags)
FOURIER_SUBROUTINES(dft_r2c, real, pair, (*flags), const unsigned *flags)
FOURIER_SUBROUTINES(dft_c2r, pair, real, (*flags), const unsigned *flags)
SUBROUTINES_OF_ANY_RANK(r2r, real, real, ((const fftw_r2r_kind *)REVERSED(kinds), *flags), const int *kinds,
                        const unsigned *flags)
/* FFTW turns the guru's kinds round too, though not its dimensions. */
GURU_SUBROUTINE(r2r, (in, out, (const fftw_r2r_kind *)REVERSED(kinds), *flags), real *in, real *out, const int *kinds,
                const unsigned *flags)
SPLIT_SUBROUTINES(dft, (ri, ii, ro, io), real *ri, real *ii, real *ro, real *io)
SPLIT_SUBROUTINES(dft_r2c, (in, ro, io), real *in, real *ro, real *io)
SPLIT_SUBROUTINES(dft_c2r, (ri, ii, out), real *ri, real *ii, real *out)

SUBROUTINE(plan_r2r_1d, plan *p, const int *n0, real *in, real *out, const int *kind0, const unsigned *flags) {
    *p = NAME(plan_r2r_1d)(*n0, in, out, *kind0, *flags);
}

SUBROUTINE(plan_r2r_2d, plan *p, const int *n0, const int *n1, real *in, real *out, const int *kind0, const int *kind1,
           const unsigned *flags) {
    *p = NAME(plan_r2r_2d)(*n1, *n0, in, out, *kind1, *kind0, *flags);
}

SUBROUTINE(plan_r2r_3d, plan *p, const int *n0, const int *n1, const int *n2, real *in, real *out, const int *kind0,
           const int *kind1, const int *kind2, const unsigned *flags) {
    *p = NAME(plan_r2r_3d)(*n2, *n1, *n0, in, out, *kind2, *kind1, *kind0, *flags);
}

SUBROUTINE(execute, const plan *p) { NAME(execute)(*p); }
SUBROUTINE(destroy_plan, const plan *p) { NAME(destroy_plan)(*p); }
SUBROUTINE(cost, double *cost, const plan *p) { *cost = NAME(cost)(*p); }
SUBROUTINE(estimate_cost, double *cost, const plan *p) { *cost = NAME(estimate_cost)(*p); }
SUBROUTINE(flops, const plan *p, double *additions, double *multiplications, double *fused) {
    NAME(flops)(*p, additions, multiplications, fused);
}

SUBROUTINE(print_plan, const plan *p) {
    NAME(print_plan)(*p);
    (void)fflush(stdout);
}

SUBROUTINE(cleanup, void) { NAME(cleanup)(); }
SUBROUTINE(cleanup_threads, void) { NAME(cleanup_threads)(); }
SUBROUTINE(set_timelimit, const double *seconds) { NAME(set_timelimit)(*seconds); }
SUBROUTINE(init_threads, int *succeeded) { *succeeded = NAME(init_threads)(); }
SUBROUTINE(plan_with_nthreads, const int *threads) { NAME(plan_with_nthreads)(*threads); }
SUBROUTINE(planner_nthreads, int *threads) { *threads = NAME(planner_nthreads)(); }
SUBROUTINE(forget_wisdom, void) { NAME(forget_wisdom)(); }
SUBROUTINE(import_system_wisdom, int *succeeded) { *succeeded = NAME(import_system_wisdom)(); }

typedef struct fortran_stream {
    void (*write)(char *c, void *data);
    void (*read)(int *c, void *data);
    void *data;
} fortran_stream;

static void write_fortran(char c, void *data) {
    const fortran_stream *stream = data;
    stream->write(&c, stream->data);
}

static int read_fortran(void *data) {
    const fortran_stream *stream = data;
    int c = EOF;
    stream->read(&c, stream->data);
    return c < 0 ? EOF : c;
}

SUBROUTINE(export_wisdom, void (*write)(char *c, void *data), void *data) {
    NAME(export_wisdom)(write_fortran, &(fortran_stream){.write = write, .data = data});
}

SUBROUTINE(import_wisdom, int *succeeded, void (*read)(int *c, void *data), void *data) {
    *succeeded = NAME(import_wisdom)(read_fortran, &(fortran_stream){.read = read, .data = data});
}
