/* What each kind of work takes on one core of a machine. All that the library assumes of a processor's speed is
   here. */
#ifndef CVL_CORE_RATES_H
#define CVL_CORE_RATES_H

typedef enum cvl_rate {
    /* Nanoseconds, on data in the first cache. kernels/rates.h has the loops that define them. */
    CVL_RATE_MULTIPLY_ADD,
    CVL_RATE_BUTTERFLY,
    CVL_RATE_NARROW_BUTTERFLY, /* in vectors of at most 32 bytes */
    CVL_RATE_LOAD,
    CVL_RATE_COPY,
    CVL_RATE_SHUFFLE,
    CVL_RATE_PICK,
    CVL_RATE_STEP,
    /* Nanoseconds for 64 bytes, read or written in order. */
    CVL_RATE_SECOND_CACHE,
    CVL_RATE_LAST_CACHE,
    CVL_RATE_MEMORY,
    CVL_RATE_BYPASS,  /* written past the caches */
    CVL_RATE_SHARING, /* nanoseconds for an empty loop on several threads */
    /* The mebibytes of which half are still found in the last cache, which other cores and machines may share. */
    CVL_RATE_LAST_CACHE_SIZE,
    CVL_RATES
} cvl_rate;

typedef struct cvl_rates {
    double of[CVL_RATES];
} cvl_rates;

/* For this processor's family and the instruction set in use. */
const cvl_rates *cvl_built_in_rates(void);
/* Whom those are for, such as "AMD Zen 5". */
const char *cvl_built_in_family(void);

/* As tuning files and `convolo info` name them. */
extern const char *const cvl_rate_names[CVL_RATES];

#endif
