/* cmocka, with the headers that it needs first. */
#ifndef CVL_TESTS_SUPPORT_TEST_H
#define CVL_TESTS_SUPPORT_TEST_H

#include "convolo.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* cmocka's failure does not return, but does not say so to analysers. */
#define fail_with(...)         \
    do {                       \
        fail_msg(__VA_ARGS__); \
        abort();               \
    } while (0)

#define assert_ok(call)                                              \
    do {                                                             \
        if ((call) != CONVOLO_OK)                                    \
            fail_with("%s failed: %s", #call, convolo_last_error()); \
    } while (0)

/* cmocka's assert_float_equal lets a NaN pass. */
#define assert_near(got, want, tolerance)                           \
    do {                                                            \
        double got_ = (got), want_ = (want);                        \
        if (!(__builtin_fabs(got_ - want_) <= (tolerance)))         \
            fail_with("%s is %.17g, not %.17g", #got, got_, want_); \
    } while (0)

/* How many random problems to try: `usual` times CONVOLO_TEST_ROUNDS, which slow builds lower. */
static inline int test_rounds(int usual) {
    const char *factor = getenv("CONVOLO_TEST_ROUNDS");
    return factor ? 1 + (int)(usual * strtod(factor, NULL)) : usual;
}

#define assert_fails(call, status, words) check_failure(call, status, words, #call)
void check_failure(convolo_status got, convolo_status status, const char *words, const char *call);

#endif
