/* Seeded random numbers, and arrays that end against guard pages. */
#include "tests/support/arrays.h"

#include "core/memory.h"
#include "core/view.h"
#include "tests/support/test.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* In every byte, this makes a NaN of either precision. */
#define POISON 0xff

test_random test_seed(uint64_t seed) {
    const char *given = getenv("CONVOLO_TEST_SEED");
    if (given)
        seed = strtoull(given, NULL, 10);
    printf("seed %" PRIu64 "\n", seed);
    return (test_random){seed};
}

static uint64_t next(test_random *random) {
    random->state = random->state * 6364136223846793005U + 1442695040888963407U;
    return (random->state ^ random->state >> 29) * 0xd6e8feb86659fd93U >> 11;
}

int64_t test_between(test_random *random, int64_t least, int64_t most) {
    return least + (int64_t)((next(random) >> 8) % (uint64_t)(most - least + 1));
}

bool test_chance(test_random *random, int percent) { return test_between(random, 0, 99) < percent; }

double test_uniform(test_random *random) { return ((double)next(random) + 0.5) * 0x1p-52 - 1; }

static size_t page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static test_array map_guarded(size_t bytes, bool at_start) {
    size_t page = page_bytes(), usable = cvl_round_up((int64_t)bytes, (int64_t)page);
    test_array array = {.mapping_bytes = usable + 2 * page};
    array.mapping = mmap(NULL, array.mapping_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (array.mapping == MAP_FAILED || (usable && mprotect(array.mapping + page, usable, PROT_READ | PROT_WRITE) != 0))
        fail_with("cannot map %zu bytes", bytes);
    memset(array.mapping + page, POISON, usable);
    array.data = array.mapping + page + (at_start ? 0 : usable - bytes);
    return array;
}

test_array test_buffer_create(size_t bytes) { return map_guarded(cvl_bytes((double)bytes, 1), false); }

test_array test_array_create(convolo_type type, cvl_view view, test_random *random) {
    int64_t lowest, highest, size = (int64_t)cvl_element_bytes(type);
    cvl_view_bounds(&view, &lowest, &highest);
    test_array array = map_guarded((highest - lowest + 1) * size, test_chance(random, 30));
    array.type = type;
    array.view = view;
    array.data = cvl_at(array.data, -lowest * size);
    return array;
}

void test_array_destroy(test_array *array) { munmap(array->mapping, array->mapping_bytes); }

int64_t test_offset(const cvl_view *view, int64_t i, int64_t *index) {
    int64_t offset = 0;
    for (int d = cvl_view_dims(view) - 1; d >= 0; d--) {
        index[d] = view->n[d] > 1 ? cvl_next_digit(&i, view->n[d]) : 0;
        offset += index[d] * view->stride[d];
    }
    return offset;
}

cvl_wide test_get(const test_array *array, int64_t i) {
    int64_t index[CVL_VIEW_DIMS];
    return cvl_load_wide(array->type, array->data, test_offset(&array->view, i, index));
}

void test_set(const test_array *array, int64_t i, cvl_wide value) {
    int64_t index[CVL_VIEW_DIMS];
    cvl_store_wide(array->type, array->data, test_offset(&array->view, i, index), value);
}

void test_array_randomize(const test_array *array, test_random *random) {
    for (int64_t i = 0, count = cvl_view_elements(&array->view); i < count; i++) {
        long double real = test_uniform(random), imaginary = test_uniform(random);
        test_set(array, i, __builtin_complex(real, imaginary));
    }
}

bool test_array_gaps_untouched(const test_array *array) {
    size_t page = page_bytes(), bytes = array->mapping_bytes - 2 * page;
    char *copy = malloc(bytes + 1), poison[16];
    assert_non_null(copy);
    memcpy(copy, array->mapping + page, bytes);
    memset(poison, POISON, sizeof poison);
    cvl_view_copy(&array->view, copy + ((char *)array->data - (array->mapping + page)), &(cvl_view){0}, poison,
                  cvl_element_bytes(array->type));
    bool untouched = bytes == 0 || (copy[0] == poison[0] && memcmp(copy, copy + 1, bytes - 1) == 0);
    free(copy);
    return untouched;
}
