/* Measures this machine's rates. */
#ifndef CVL_CPU_RATES_H
#define CVL_CPU_RATES_H

#include "core/parallel.h"
#include "core/rates.h"

/* Sets all but that of bypassing the caches, which depends on how a kernel does it, and that of sharing if the team has
   one thread. Each is the best of rounds that are spread over `seconds`. */
convolo_status cvl_measure_rates(const cvl_team *team, double seconds, cvl_rates *rates);

#endif
