/* The arithmetic of lengths. Planning asks for the work of many, so that is kept quick. */
#include "cpu/transform/factors.h"

#include <math.h>

/* A quadratic pass: its fixed part, and the multiply-adds, which are half the prime. */
#define PRIME_PASS_WORK 0.9
#define PRIME_POINT_WORK 0.08
/* Under these, a quadratic pass is about as quick as a correlation, and much more accurate. */
#define SHORT_POINTS 72
#define SHORT_POINTS_OF_SMALL_PRIMES 256
#define SMALL_PRIME 48

/* By radix. Small ones spend their time on loads and stores, and primes on arithmetic. */
static const double pass_work[CVL_MAX_RADIX + 1] = {0,    0,   0.6, 0.65, 0.65, 0.8, 0.8,  0.95, 0.85,
                                                    1.05, 1.0, 1.3, 1.0,  1.45, 1.2, 1.25, 1.1};

#define EACH_RADIX_FALLING(f) f(16) f(15) f(14) f(13) f(12) f(11) f(10) f(9) f(8) f(7) f(6) f(5) f(4) f(3) f(2)

/* Takes the largest radices out first, which nearly always gives the fewest passes. Constant divisors are cheap. */
static uint64_t without_butterflies(uint64_t n, double *work) {
#define TAKE_OUT(radix)                    \
    for (; n % (radix) == 0; n /= (radix)) \
        *work += pass_work[radix];
    EACH_RADIX_FALLING(TAKE_OUT)
#undef TAKE_OUT
    return n;
}

int64_t cvl_rough_part(int64_t n) { return (int64_t)without_butterflies((uint64_t)n, &(double){0}); }

/* Of a rough number; or the number itself, if it has no factor up to `limit`. */
static int64_t smallest_prime(int64_t rough, int64_t limit) {
    for (int64_t prime = 17; prime <= limit && prime * prime <= rough; prime += 2)
        if (rough % prime == 0)
            return prime;
    return rough;
}

double cvl_passes_work(int64_t n) {
    double work = 0;
    for (int64_t rough = (int64_t)without_butterflies((uint64_t)n, &work); rough > 1;) {
        int64_t prime = smallest_prime(rough, CVL_MAX_PRIME_RADIX);
        if (prime > CVL_MAX_PRIME_RADIX)
            return INFINITY;
        work += PRIME_PASS_WORK + PRIME_POINT_WORK * (double)prime;
        rough /= prime;
    }
    return work;
}

static bool reaches(int64_t radix, int count, int64_t n) {
    int64_t product = 1;
    while (count-- > 0 && product < n)
        product *= radix;
    return product >= n;
}

/* Finds radices of at most `limit`, in falling order and as even as can be, for exactly `count` passes. */
static bool factor_evenly(int64_t n, int count, int limit, int *radix) {
    if (count == 0)
        return n == 1;
    for (*radix = 2; *radix <= limit; ++*radix)
        if (reaches(*radix, count, n) && n % *radix == 0 && factor_evenly(n / *radix, count - 1, *radix, radix + 1))
            return true;
    return false;
}

int cvl_choose_radices(int64_t n, int largest, int radix[CVL_MAX_PASSES]) {
    int64_t rough = cvl_rough_part(n);
    int count = 0;
    while (!factor_evenly(n / rough, count, largest, radix))
        count++;
    for (; rough > 1; rough /= radix[count++])
        radix[count] = (int)smallest_prime(rough, CVL_MAX_PRIME_RADIX);
    return count;
}

int64_t cvl_correlation_length(int64_t least) {
    static const int64_t odd_parts[] = {1, 3, 5, 7, 9, 15, 21, 25, 27, 35, 45, 63, 75};
    int64_t best = 0;
    double lowest = INFINITY;
    for (int i = 0; i < CVL_COUNT(odd_parts); i++) {
        int64_t n = odd_parts[i] * (least < 256 ? 1 : 16);
        while (n < least)
            n *= 2;
        double work = (double)n * (1 + cvl_passes_work(n));
        if (work < lowest)
            lowest = work, best = n;
    }
    return best;
}

bool cvl_may_correlate(const cvl_sweep_engine *engine, int64_t n) {
    bool is_requested = engine->preference == CVL_PREFER_BLUESTEIN || engine->preference == CVL_PREFER_RADER;
    int64_t rough = cvl_rough_part(n);
    bool is_short = n < SHORT_POINTS || (n < SHORT_POINTS_OF_SMALL_PRIMES && rough < SMALL_PRIME);
    return rough > 1 && (!is_short || is_requested);
}

bool cvl_may_use_bluestein(const cvl_sweep_engine *engine, int64_t n) {
    return cvl_may_correlate(engine, n) && !(engine->preference == CVL_PREFER_RADER && cvl_suits_rader(n));
}

bool cvl_suits_rader(int64_t n) {
    return n > 1 && n <= INT32_MAX && cvl_rough_part(n) == n && isfinite(cvl_passes_work(n - 1)) &&
           smallest_prime(n, n) == n;
}

/* A number that is no generator comes back to 1 early. */
void cvl_list_powers(int64_t n, int32_t *powers) {
    for (int64_t base = 2, count = 0; count < n - 1; base++) {
        int64_t power = 1;
        for (count = 0; count == 0 || power != 1; power = power * base % n)
            powers[count++] = (int32_t)power;
    }
    powers[n - 1] = 0;
}
