/* The frame of tests/test_kernels, which checks every kernel against a plain loop, and times both.

   A check is one trial: it draws a shape, takes buffers, runs the kernel on their `data`, and a plain loop on their
   `plain` twins. The frame then compares every buffer with its twin. It repeats this in both precisions, on each
   instruction set. */
#ifndef CVL_TESTS_KERNELS_FRAME_H
#define CVL_TESTS_KERNELS_FRAME_H

#include "core/array.h"
#include "kernels/dispatch.h"

#include <math.h>

/* The trial at hand. Its number lets a check go through a table's variants in turn; it is negative while timing. */
extern convolo_type type; /* CONVOLO_F32 or CONVOLO_F64 */
extern int64_t lanes, trial;
extern bool timing;

/* Defines the check `table.name`, whose body sees cvl_table_kernels as `kernels`. */
#define CHECK(table, name, trials)                                                                            \
    static void table##_##name(const cvl_##table##_kernels *kernels);                                         \
    static void run_##table##_##name(const void *kernels) { table##_##name(kernels); }                        \
    static const void *table_of_##table##_##name(cvl_isa isa, convolo_type of) {                              \
        return cvl_##table##_kernels_on(isa, of);                                                             \
    }                                                                                                         \
    __attribute__((constructor)) static void add_##table##_##name(void) {                                     \
        static check c = {#table "." #name,          "cvl_" #table "_kernels", sizeof(cvl_##table##_kernels), \
                          table_of_##table##_##name, run_##table##_##name,     trials};                       \
        add_check(&c);                                                                                        \
    }                                                                                                         \
    static void table##_##name(const cvl_##table##_kernels *kernels)

/* ---- Shapes ---- */

/* Declares a random size, which failures report. The last arguments are its values in the timed cases, of which there
   are as many as in a check's longest list; a shorter list repeats its last value. */
#define PICK(name, least, most, ...) \
    const int64_t name =             \
        pick(#name, least, most, (const int64_t[]){__VA_ARGS__}, CVL_COUNT(((const int64_t[]){__VA_ARGS__})))
/* Likewise, but the trials take the values in turn, so that none is left out. */
#define EACH(name, least, most, ...)                     \
    const int64_t name##_in_turn = in_turn(least, most); \
    PICK(name, name##_in_turn, name##_in_turn, __VA_ARGS__)
int64_t pick(const char *name, int64_t least, int64_t most, const int64_t *timed, int cases);
int64_t in_turn(int64_t least, int64_t most);
int64_t between(int64_t least, int64_t most); /* `least` while timing */
bool chance(int percent);                     /* false while timing */
double uniform(void);                         /* in (-1, 1), and exact in the type */

/* ---- Buffers, which last for the trial. One end of each touches a guard page, and the other has guard bytes. ---- */

typedef struct buffer {
    void *data; /* aligned to a vector if its size is whole vectors */
    double *plain;
    int64_t count;
    convolo_storage storage;
} buffer;

buffer input(int64_t count);  /* random */
buffer output(int64_t count); /* NaN, which must keep its bits wherever the plain loop writes nothing */
buffer stored_input(convolo_storage storage, int64_t count);
/* The plain loop leaves the rounding and the saturation to the frame. */
buffer stored_output(convolo_storage storage, int64_t count);
/* An input that is padded to whole vectors with NaN, which a kernel may overwrite. */
buffer padded_input(int64_t count);
void *scratch(int64_t count, size_t size); /* zeros, which are not compared */
#define SCRATCH(of, count) ((of *)scratch(count, sizeof(of)))

void *at(buffer b, int64_t i);
double got(buffer b, int64_t i);
void set(buffer b, int64_t i, double value); /* and its twin */
/* Makes NaN of what a kernel may read, but must not use. */
void hide(buffer b, int64_t first, int64_t count);
/* A kernel may leave anything there, unless the plain loop writes there later. */
void spoil(buffer b, int64_t first, int64_t count);

/* Results are exact, unless this allows an error of so many epsilons of the type, times 1 + |result|. */
void allow(double epsilons);
void truncate_results(bool truncates);
double epsilon(void);

/* ---- Running ---- */

/* The call that is timed. Kernels that it depends on are called as CALL(function)(arguments). */
#define KERNEL(function, ...) REPEAT(0, CALL(function))(function)(__VA_ARGS__)
#define KERNEL_GIVES(result, function, ...) REPEAT(0, CALL(function))(result) = (function)(__VA_ARGS__)
#define CALL(function) (count_as_checked((uintptr_t)(function)), (function))
/* Goes before the plain loop. */
#define PLAIN REPEAT(1, 0)
#define REPEAT(side, first) \
    for (int64_t left_ = ((void)(first), start_clock()); left_ > 0 || (left_ = lap(side)); left_--)
int64_t start_clock(void);
int64_t lap(int side);
void count_as_checked(uintptr_t function);
/* The useful work of one call, for its share of the processor's peak. */
void multiply_adds(int64_t count);

#define EXPECT(condition) ((condition) ? (void)0 : fail_trial("%s:%d: not %s", __FILE__, __LINE__, #condition))
__attribute__((noreturn, format(printf, 1, 2))) void fail_trial(const char *format, ...);

#define FOR(i, count) for (int64_t i = 0; (i) < (count); (i)++) // NOLINT(bugprone-macro-parentheses)

/* ---- Problems (problems.c) ---- */

#define BASIC_EPILOGUE (CVL_SCALES_SUM | CVL_READS_OUTPUT | CVL_CLAMPS)
/* Of the trial's precision, with one of everything, and with some of these parts of the epilogue. */
cvl_problem random_problem(bool is_complex, unsigned parts);
/* The epilogue of one element of y, which may be complex. `bias` may be NULL. */
void plain_epilogue(const cvl_problem *p, const double *sum, const double *bias, double *y);

/* A top of doubles may be a millionth too high, and NaN for Inf: this takes such tops into the twin. */
void accept_tops(buffer tops);

/* Strides of an array, in elements; `origin` is its first element's place among the `span` that it covers. */
typedef struct layout {
    int64_t stride[CVL_ARRAY_DIMS], origin, span;
} layout;
enum { GAPS = 1, SPACED = 2, REVERSED = 4 }; /* what may happen: padded rows, no unit stride, negative strides */
layout random_layout(const int64_t n[CVL_ARRAY_DIMS], bool channels_last, unsigned liberties);

/* ---- Within the frame ---- */

typedef struct check {
    const char *name, *table;
    size_t table_bytes;
    const void *(*table_on)(cvl_isa isa, convolo_type type);
    void (*run)(const void *kernels);
    int trials;
    struct check *next;
} check;

void add_check(check *c);
void *shared_memory(size_t bytes); /* zeros, which the children share with the parent */
void start_coverage(void);
bool table_is_covered(const check *c, cvl_isa isa);
int unknown_tables(const check *checks);
void compare_and_release_buffers(bool compares);
uint64_t random_bits(void);
double measure_peak(double span_ns); /* vector multiply-adds in a nanosecond */
double now_ns(void);

#endif
