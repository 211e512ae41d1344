/* FFTW's functions in single precision. */
#define NAME(name) fftwf_##name
#define FORTRAN_NAME(name) sfftw_##name
#define PRECISION CONVOLO_F32
typedef float real;

#include "fftw/fortran.h"
