/* The library's private FFTW: its provider, and its wisdom. */
#ifndef CVL_CPU_TRANSFORM_FFTW_H
#define CVL_CPU_TRANSFORM_FFTW_H

#include "config.h"
#include "core/transform.h"

#ifdef CVL_HAVE_FFTW
#define CVL_HAS_FFTW true
#else /* The provider then stands in with the sweep FFT, for the convolutions that are built on it. */
#define CVL_HAS_FFTW false
#endif

/* Needs no workspace. Plans follow the wisdom at hand, else FFTW's estimate, unless the thread is learning. */
extern const cvl_transform_provider cvl_fftw_provider;

typedef enum cvl_rigour { CVL_RIGOUR_MEASURE, CVL_RIGOUR_PATIENT } cvl_rigour;

/* Until cvl_fftw_end_learning, plans made on this thread are measured, on scratch arrays, for about `seconds` in
   all. */
void cvl_fftw_begin_learning(cvl_rigour rigour, double seconds);
/* Once it has begun: when `cancelled`, which may be NULL, returns non-zero, planning fails with CONVOLO_CANCELLED. */
void cvl_fftw_cancel_learning_by(int (*cancelled)(void *data), void *data);
/* The wisdom of just those plans, as text for cvl_free; NULL if there were none, or no memory for it. */
char *cvl_fftw_end_learning(void);

/* Takes that text. False if this FFTW refuses it, which only costs speed. */
bool cvl_fftw_import_wisdom(const char *text);

#endif
