/* FFTW's header, for the library's own copy. The build prefixes every name in that copy, so that a host's FFTW shares
   nothing with it even in a static link. A function that is not listed here fails to link. */
#ifndef CVL_CPU_TRANSFORM_OWN_FFTW_H
#define CVL_CPU_TRANSFORM_OWN_FFTW_H

#include "config.h"

#include <fftw3.h>

#ifdef CVL_FFTW_PREFIX
#define CVL_RENAME(function) extern __typeof__(function)(function) __asm__(CVL_FFTW_PREFIX #function);
#define CVL_OWN(name) CVL_RENAME(fftw_##name) CVL_RENAME(fftwf_##name)
CVL_OWN(alignment_of)
CVL_OWN(destroy_plan)
CVL_OWN(execute_dft)
CVL_OWN(execute_dft_c2r)
CVL_OWN(execute_dft_r2c)
CVL_OWN(execute_r2r)
CVL_OWN(export_wisdom_to_string)
CVL_OWN(forget_wisdom)
CVL_OWN(import_wisdom_from_string)
CVL_OWN(plan_guru64_dft)
CVL_OWN(plan_guru64_dft_c2r)
CVL_OWN(plan_guru64_dft_r2c)
CVL_OWN(plan_guru64_r2r)
CVL_OWN(set_timelimit)
#ifdef CVL_HAVE_FFTW_THREADS
CVL_OWN(init_threads)
CVL_OWN(plan_with_nthreads)
CVL_OWN(threads_set_callback)
#endif
#endif

#endif
