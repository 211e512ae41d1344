/* Runs each check in a process of its own for each instruction set, since the library chooses its set only once, and
   since a kernel that meets a guard page or fails an assertion takes its process with it. */
#include "tests/kernels/frame.h"
#include "tests/support/arrays.h"
#include "tests/support/process.h"

#include <string.h>
#include <sys/mman.h>

#define USAGE "usage: test_kernels [--time] [PART-OF-A-NAME] [SIZE=VALUE...]\n"

/* A time is the best batch of calls within a span, which is longer where only some checks are asked for. A plain loop
   gets a short span, since it is only a yardstick. */
enum { BATCH_NS = 20000, PLAIN_SPAN_NS = 1000000, SPAN_NS = 5000000, LONG_SPAN_NS = 50000000 };
static double span_ns;

convolo_type type;
int64_t lanes, trial;
bool timing;

static check *checks, *current;

/* What the children leave for the parent, and for each other. */
static struct {
    char trial[512], complaint[512];
    double peak[CVL_ISA_COUNT];
} * shared;

static cvl_isa isa;
static test_random generator;
static char **arguments;
static int64_t turn, timed_cases;

void add_check(check *c) {
    check **place = &checks;
    while (*place && strcmp((*place)->name, c->name) < 0)
        place = &(*place)->next;
    c->next = *place;
    *place = c;
}

void *shared_memory(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    insist(memory != MAP_FAILED);
    return memory;
}

void fail_trial(const char *format, ...) {
    va_list values;
    va_start(values, format);
    (void)vsnprintf(shared->complaint, sizeof shared->complaint, format, values);
    va_end(values);
    _exit(1);
}

/* ---- Shapes ---- */

uint64_t random_bits(void) { return (uint64_t)test_between(&generator, 0, UINT32_MAX); }
int64_t between(int64_t least, int64_t most) { return timing ? least : test_between(&generator, least, most); }
bool chance(int percent) { return !timing && test_chance(&generator, percent); }
double uniform(void) { return type == CONVOLO_F64 ? test_uniform(&generator) : (float)test_uniform(&generator); }
int64_t in_turn(int64_t least, int64_t most) { return least + cvl_next_digit(&turn, cvl_max(most - least + 1, 1)); }

int64_t pick(const char *name, int64_t least, int64_t most, const int64_t *timed, int cases) {
    int64_t value = timing ? timed[cvl_min(-1 - trial, cases - 1)] : between(least, most);
    const size_t length = strlen(name), used = strlen(shared->trial);
    for (char **argument = arguments; *argument; argument++)
        if (strncmp(*argument, name, length) == 0 && (*argument)[length] == '=') {
            value = strtoll(*argument + length + 1, NULL, 10);
            cases = 1;
        }
    timed_cases = cvl_max(timed_cases, cases);
    (void)snprintf(shared->trial + used, sizeof shared->trial - used, " %s=%lld", name, (long long)value);
    return value;
}

/* ---- Timing ---- */

static struct stopwatch {
    bool runs;
    int64_t calls, batches, multiply_adds;
    double first_start, start, best[2]; /* of the kernel, and of the plain loop */
} watch;

void multiply_adds(int64_t count) { watch.multiply_adds = count; }

int64_t start_clock(void) {
    watch.batches = 0;
    watch.first_start = watch.start = watch.runs ? now_ns() : 0;
    return watch.calls = 1;
}

int64_t lap(int side) {
    if (!watch.runs)
        return 0;
    const double now = now_ns(), each = (now - watch.start) / (double)watch.calls;
    if (now - watch.start < BATCH_NS)
        watch.calls *= 2;
    else if (watch.batches++ == 0 || each < watch.best[side])
        watch.best[side] = each;
    watch.start = now_ns();
    return watch.batches > 1 && now - watch.first_start > (side ? PLAIN_SPAN_NS : span_ns) ? 0 : watch.calls;
}

static void print_times(void) {
    if (watch.best[0] == 0) /* this instruction set has no such kernel */
        return;
    char speed_up[16] = "-", share[16] = "-";
    if (watch.best[1] > 0)
        (void)snprintf(speed_up, sizeof speed_up, "%.1f", watch.best[1] / watch.best[0]);
    if (watch.multiply_adds > 0)
        (void)snprintf(share, sizeof share, "%.0f%%",
                       100 * (double)watch.multiply_adds / (double)lanes / watch.best[0] / shared->peak[isa]);
    printf("%-26s %-7s %-4s %10.1f %8s %5s %s\n", current->name, cvl_isa_name(isa), type == CONVOLO_F64 ? "f64" : "f32",
           watch.best[0], speed_up, share, strchr(shared->trial, ':') + 1);
}

/* ---- Trials ---- */

static void run_trial(bool on_the_clock) {
    (void)snprintf(shared->trial, sizeof shared->trial, "%s, trial %lld:", type == CONVOLO_F64 ? "f64" : "f32",
                   (long long)trial);
    turn = cvl_max(trial, 0);
    watch = (struct stopwatch){.runs = on_the_clock};
    current->run(current->table_on(isa, type));
    compare_and_release_buffers(!on_the_clock);
}

static void run_check(void) {
    setenv("CONVOLO_ISA", cvl_isa_name(isa), 1);
    EXPECT(cvl_this_machine()->isa == isa);
    if (timing)
        shared->peak[isa] = fmax(shared->peak[isa], measure_peak(span_ns));
    FOR (is_double, 2) {
        type = is_double ? CONVOLO_F64 : CONVOLO_F32;
        lanes = cvl_lanes(type);
        for (trial = 0; !timing && trial < cvl_max(current->trials, test_rounds(current->trials)); trial++)
            run_trial(false);
        for (timed_cases = 1, trial = -1; timing && -trial <= timed_cases; trial--) {
            run_trial(false);
            run_trial(true);
            print_times();
        }
    }
    (void)fflush(stdout);
}

static bool check_passes(void) {
    shared->complaint[0] = 0;
    const int status = test_in_child(run_check);
    if (status != 0)
        printf("FAILED %s on %s in %s\n    %s\n", current->name, cvl_isa_name(isa), shared->trial,
               WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : shared->complaint);
    return status == 0;
}

static bool is_wanted(void) {
    const char *only = getenv("CONVOLO_ISA");
    return cvl_isa_runs_here(isa) && (!only || strcasecmp(only, cvl_isa_name(isa)) == 0);
}

int main(__attribute__((unused)) int count, char **words) {
    const char *pattern = "";
    bool whole = true;
    for (char **word = arguments = words + 1; *word; word++, whole = false) {
        if (strcmp(*word, "--time") == 0)
            timing = true;
        else if (**word == '-' || (*pattern && !strchr(*word, '=')))
            return (void)fputs(USAGE, stderr), 2;
        else if (!strchr(*word, '='))
            pattern = *word;
    }
    span_ns = *pattern ? LONG_SPAN_NS : SPAN_NS;
    shared = shared_memory(sizeof *shared);
    start_coverage();
    generator = test_seed(1800);
    if (timing)
        printf("%-26s %-7s %-4s %10s %8s %5s  %s\n", "kernel", "set", "type", "ns", "speed-up", "peak", "shape");
    int runs = 0, failures = 0;
    for (current = checks; current; current = current->next)
        for (isa = 0; isa < CVL_ISA_COUNT; isa++)
            if (is_wanted() && strstr(current->name, pattern)) {
                runs++;
                failures += !check_passes();
            }
    whole &= failures == 0;
    failures += whole ? unknown_tables(checks) : 0;
    for (isa = 0; isa < CVL_ISA_COUNT; isa++) {
        for (current = checks; current && whole && is_wanted(); current = current->next)
            failures += !table_is_covered(current, isa);
        if (shared->peak[isa] > 0)
            printf("peak of %s: %.2f vector multiply-adds a nanosecond\n", cvl_isa_name(isa), shared->peak[isa]);
    }
    printf("%d checks, %d failures\n", runs, failures);
    return runs == 0 || failures > 0;
}
