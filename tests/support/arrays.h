/* Seeded random numbers, and arrays that end against guard pages. */
#ifndef CVL_TESTS_SUPPORT_ARRAYS_H
#define CVL_TESTS_SUPPORT_ARRAYS_H

#include "core/reference.h"

typedef struct test_random {
    uint64_t state;
} test_random;

/* Prints its seed: CONVOLO_TEST_SEED, else the one given. */
test_random test_seed(uint64_t seed);
int64_t test_between(test_random *random, int64_t least, int64_t most);
bool test_chance(test_random *random, int percent);
double test_uniform(test_random *random); /* in (-1, 1) */

typedef struct test_array {
    convolo_type type;
    cvl_view view;
    void *data; /* the element whose indices are 0 */
    char *mapping;
    size_t mapping_bytes;
} test_array;

/* One end, chosen at random, touches an inaccessible page. Elements and gaps all start as NaN. */
test_array test_array_create(convolo_type type, cvl_view view, test_random *random);
void test_array_destroy(test_array *array);
void test_array_randomize(const test_array *array, test_random *random);
/* Whether everything outside the view still holds its first bits. */
bool test_array_gaps_untouched(const test_array *array);

/* The indices of the view's i-th element in C order, and its offset. */
int64_t test_offset(const cvl_view *view, int64_t i, int64_t *index);
cvl_wide test_get(const test_array *array, int64_t i);
void test_set(const test_array *array, int64_t i, cvl_wide value);

/* `bytes` of NaN, aligned to CVL_ALIGNMENT, that end against a guard page. */
test_array test_buffer_create(size_t bytes);

#endif
