/* FFTW 3's interface in double and single precision, for programs that link libconvolo_fftw where FFTW's own header is
   not installed. Either header works. docs/fftw-programs.md says what differs from FFTW's manual. */
#ifndef FFTW3_H
#define FFTW3_H

#include <stddef.h>
#include <stdio.h>

#if defined(__GNUC__)
#define CONVOLO_FFTW_API extern __attribute__((visibility("default")))
#else
#define CONVOLO_FFTW_API extern
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define FFTW_FORWARD (-1)
#define FFTW_BACKWARD (+1)
#define FFTW_NO_TIMELIMIT (-1.0)

#define FFTW_MEASURE 0x0U
#define FFTW_DESTROY_INPUT 0x1U
#define FFTW_UNALIGNED 0x2U
#define FFTW_CONSERVE_MEMORY 0x4U
#define FFTW_EXHAUSTIVE 0x8U
#define FFTW_PRESERVE_INPUT 0x10U
#define FFTW_PATIENT 0x20U
#define FFTW_ESTIMATE 0x40U
#define FFTW_WISDOM_ONLY 0x200000U

typedef enum {
    FFTW_R2HC,
    FFTW_HC2R,
    FFTW_DHT,
    FFTW_REDFT00,
    FFTW_REDFT01,
    FFTW_REDFT10,
    FFTW_REDFT11,
    FFTW_RODFT00,
    FFTW_RODFT01,
    FFTW_RODFT10,
    FFTW_RODFT11
} fftw_r2r_kind,
    fftwf_r2r_kind;

typedef struct {
    int n, is, os;
} fftw_iodim, fftwf_iodim;

typedef struct {
    ptrdiff_t n, is, os;
} fftw_iodim64, fftwf_iodim64;

/* C's own complex types, for a program that has included <complex.h>. */
#if !defined(FFTW_NO_Complex) && defined(_Complex_I) && defined(complex) && defined(I)
typedef double _Complex fftw_complex;
typedef float _Complex fftwf_complex;
#else
typedef double fftw_complex[2];
typedef float fftwf_complex[2];
#endif

typedef struct fftw_plan_s *fftw_plan;
typedef struct fftwf_plan_s *fftwf_plan;
typedef void (*fftw_write_char_func)(char c, void *data), (*fftwf_write_char_func)(char c, void *data);
typedef int (*fftw_read_char_func)(void *data), (*fftwf_read_char_func)(void *data);

#define FFTW_MANGLE_DOUBLE(name) fftw_##name
#define FFTW_MANGLE_FLOAT(name) fftwf_##name

#define CVL_NAME(name) fftw_##name
#define CVL_REAL double
#include "fftw3_functions.h"
#define CVL_NAME(name) fftwf_##name
#define CVL_REAL float
#include "fftw3_functions.h"

#ifdef __cplusplus
}
#endif

#endif
