/* Chooses a transform's method: from the tuning, by measuring, or by rule, as the effort says. */
#ifndef CVL_API_FFT_CHOOSE_H
#define CVL_API_FFT_CHOOSE_H

#include "api/fft_method.h"
#include "tune/store.h"

typedef struct cvl_fft_entry {
    convolo_candidate shown; /* its reason is set once the entries have stopped moving */
    const cvl_fft_method *method;
    char reason[CVL_REASON_BYTES];
} cvl_fft_entry;

/* Each method, on one thread and on all. */
typedef struct cvl_fft_comparison {
    int count;
    cvl_fft_entry entries[2 * CVL_FFT_METHODS];
} cvl_fft_comparison;

/* The comparison starts zeroed, and ends with the chosen entry first. Destroy the runner after a failure too. */
convolo_status cvl_fft_choose(const cvl_fft_request *request, cvl_fft_comparison *comparison, cvl_fft_runner *runner);

/* Whether this build has a stored method, in that revision. */
bool cvl_fft_winner_is_current(const cvl_winner *winner);

/* Times the entries that are not declined. Gives the winner, and its FFTW wisdom (for cvl_free) or NULL. */
convolo_status cvl_fft_measure(const cvl_fft_request *request, cvl_fft_comparison *comparison, cvl_fft_runner *winner,
                               char **wisdom);

#endif
