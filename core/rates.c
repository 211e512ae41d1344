/* The built-in rates. `convolo tune --calibrate` prints a machine's own, from which a family's rows are taken. */
#include "core/rates.h"

#include "core/machine.h"

#include <math.h>
#include <pthread.h>

const char *const cvl_rate_names[CVL_RATES] = {
    "multiply_add", "butterfly",    "narrow_butterfly", "load",   "copy",   "shuffle", "pick",
    "step",         "second_cache", "last_cache",       "memory", "bypass", "sharing", "last_cache_size"};

/* The first row that fits is taken. Streaming stores gain little where they are good, and are four times as slow where
   they are bad, so they are dear wherever they were not measured. */
static const struct {
    cvl_family family;
    cvl_isa isa;
    cvl_rates rates;
} table[] = {
    {CVL_FAMILY_ZEN_5,
     CVL_ISA_AVX512,
     {{0.165, 0.73, 0.7, 0.33, 0.56, 1.04, 0.2, 0.245, 0.44, 0.92, 1.7, 1.7, 850, 16}}},
    {CVL_FAMILY_ZEN_5, CVL_ISA_AVX2, {{0.165, 0.7, 0.7, 0.24, 0.39, 0.33, 0.2, 0.24, 0.4, 0.92, 1.7, 1.7, 850, 16}}},
    {CVL_FAMILY_ZEN_4, CVL_ISA_AVX512, {{0.28, 1.25, 0.65, 0.5, 0.8, 1.8, 0.2, 0.26, 0.75, 1.1, 2.5, 10, 1000, 16}}},
    {CVL_FAMILY_XEON, CVL_ISA_AVX512, {{0.18, 0.95, 0.8, 0.38, 0.58, 1.4, 0.28, 0.3, 1.1, 3.4, 5.3, 16, 1500, 16}}},
    {CVL_FAMILY_XEON, CVL_ISA_AVX2, {{0.17, 0.8, 0.8, 0.23, 0.36, 0.7, 0.28, 0.3, 1.2, 3.4, 5.3, 16, 1500, 16}}},
    {CVL_FAMILY_OTHER, CVL_ISA_AVX512, {{0.2, 1.0, 0.7, 0.4, 0.6, 1.4, 0.22, 0.27, 0.8, 1.6, 3.2, 12, 1000, 16}}},
    {CVL_FAMILY_OTHER, CVL_ISA_AVX2, {{0.155, 0.67, 0.67, 0.24, 0.37, 0.45, 0.22, 0.27, 0.8, 1.3, 3, 12, 1000, 16}}},
    {CVL_FAMILY_OTHER, CVL_ISA_NEON, {{0.15, 0.75, 0.75, 0.17, 0.25, 0.4, 0.22, 0.27, 1, 1.8, 3.2, 12, 1000, 16}}},
    {CVL_FAMILY_OTHER, CVL_ISA_GENERIC, {{0.22, 0.9, 0.6, 0.21, 0.3, 0.4, 0.22, 0.27, 0.9, 1.6, 3.2, 12, 1000, 16}}},
};

/* Times the size that the system reports. */
#define LARGEST_LAST_CACHE 0.75

static cvl_rates built_in;
static cvl_family family;

static void choose_row(void) {
    const cvl_machine *machine = cvl_this_machine();
    int row = 0;
    while (table[row].isa != machine->isa ||
           (table[row].family != machine->family && table[row].family != CVL_FAMILY_OTHER))
        row++;
    family = table[row].family;
    built_in = table[row].rates;
    double *size = &built_in.of[CVL_RATE_LAST_CACHE_SIZE];
    *size = fmin(*size, LARGEST_LAST_CACHE * (double)machine->l3_bytes / (1 << 20));
}

const cvl_rates *cvl_built_in_rates(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_row);
    return &built_in;
}

const char *cvl_built_in_family(void) {
    static const char *const names[] = {"any processor", "AMD Zen 4", "AMD Zen 5", "Intel Xeon"};
    cvl_built_in_rates();
    return names[family];
}
