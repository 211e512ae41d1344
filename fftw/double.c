/* FFTW's functions in double precision. */
#define NAME(name) fftw_##name
#define FORTRAN_NAME(name) dfftw_##name
#define PRECISION CONVOLO_F64
typedef double real;

#include "fftw/fortran.h"
