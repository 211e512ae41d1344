/* The choice of how many threads to use: backing off, on a simulated scheduler, and reading a container's quota. */
#include "core/backoff.h"
#include "core/system.h"
#include "tests/support/process.h"
#include "tests/support/shell.h"

#include <limits.h>

typedef struct machine {
    cvl_backoff backoff;
    double now;
    int cores, free_cores;
    double stall;    /* of a loop that has more workers than there are free cores, */
    int stall_every; /* once in this many */
    int overfull_loops, last_workers;
} machine;

static bool crowded;
static bool is_crowded(void) { return crowded; }

/* Runs loops of that much work for a while, and returns their time over one thread's. */
static double simulate(machine *m, double work, double seconds) {
    double start = m->now, serial = 0;
    while (m->now < start + seconds) {
        int workers = m->last_workers = cvl_backoff_workers(&m->backoff, m->cores, m->now);
        cvl_timed_loop loop = {workers, m->now, m->now + work / workers, cvl_backoff_watches(&m->backoff, m->now),
                               work};
        if (workers > 1 && workers > m->free_cores && m->overfull_loops++ % m->stall_every == 0)
            loop.end += m->stall;
        if (workers > 1)
            cvl_backoff_note(&m->backoff, &loop, is_crowded);
        m->now = loop.end;
        serial += work;
    }
    return (m->now - start) / serial;
}

TEST(on_busy_cores_loops_take_about_one_threads_time_and_then_recover) {
    for (int round = 0; round < 16; round++) {
        double work = round & 1 ? 220e-6 : 20e-6;
        machine m = {.now = 100, .cores = round & 2 ? 64 : 2, .stall = 8e-3, .stall_every = round & 4 ? 1 : 20};
        crowded = round & 8;
        assert_true(simulate(&m, work, 3) < 1.5);
        m.free_cores = m.cores;
        simulate(&m, work, 1.5);
        assert_near(simulate(&m, work, 0.1), 1.0 / m.cores, 1e-6);
    }
}

TEST(with_some_cores_busy_the_free_ones_are_used) {
    machine m = {.now = 100, .cores = 32, .free_cores = 20, .stall = 8e-3, .stall_every = 1};
    crowded = true;
    assert_true(simulate(&m, 1e-3, 3) < 1.1 / 16);
}

TEST(a_worker_that_is_slow_to_find_an_idle_core_is_waited_for) {
    machine m = {.now = 100, .cores = 2, .stall = 4e-3, .stall_every = 1};
    crowded = false;
    simulate(&m, 220e-6, 0.03);
    m.free_cores = 2;
    assert_near(simulate(&m, 220e-6, 0.01), 0.5, 1e-6);
}

TEST(long_loops_keep_their_threads_on_busy_cores) {
    machine m = {.now = 100, .cores = 2, .stall = 0.11, .stall_every = 1};
    crowded = true;
    simulate(&m, 0.2, 5);
    assert_int_equal(m.backoff.held_workers, 0);
}

TEST(short_loops_on_idle_cores_are_not_watched) {
    machine m = {.now = 100, .cores = 2, .free_cores = 2, .stall_every = 1};
    simulate(&m, 0.1, 0.1);
    assert_true(cvl_backoff_watches(&m.backoff, m.now));
    simulate(&m, 20e-6, 0.05);
    assert_false(cvl_backoff_watches(&m.backoff, m.now));
}

TEST(the_tightest_quota_of_our_groups_counts) {
#ifndef __linux__
    skip();
#endif
    assert_int_equal(cvl_quota_cores("."), INT_MAX);
    shell_ok("mkdir -p proc/self sys/fs/cgroup/pod/box && echo 0::/pod/box >proc/self/cgroup && "
             "echo max 100000 >sys/fs/cgroup/pod/box/cpu.max");
    assert_int_equal(cvl_quota_cores("."), INT_MAX);
    shell_ok("echo 800000 100000 >sys/fs/cgroup/pod/box/cpu.max && echo 250000 100000 >sys/fs/cgroup/pod/cpu.max");
    assert_int_equal(cvl_quota_cores("."), 3);

    /* Version 1, in a container that sees only its own group, at the top. */
    shell_ok(
        "printf '5:cpuset:/a\\n4:cpu,cpuacct:/docker/abc\\n' >proc/self/cgroup && mkdir sys/fs/cgroup/cpu,cpuacct && "
        "cd sys/fs/cgroup/cpu,cpuacct && echo -1 >cpu.cfs_quota_us && echo 50000 >cpu.cfs_period_us");
    assert_int_equal(cvl_quota_cores("."), INT_MAX);
    shell_ok("echo 100000 >sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us");
    assert_int_equal(cvl_quota_cores("."), 2);
}

static size_t mapped_bytes(void) {
    char text[64] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    assert_true(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    return strtoul(text, NULL, 10) * (size_t)getpagesize();
}

/* OpenMP's runtime needs that room next, for stacks that may be a little larger. */
TEST(trying_threads_gives_their_stacks_back) {
    if (TEST_IS_SANITIZED)
        skip();
    const size_t stack_bytes = 12 << 20, before = mapped_bytes();
    assert_int_equal(cvl_startable_threads(2, stack_bytes), 2);
    assert_true(mapped_bytes() < before + stack_bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_busy_cores_loops_take_about_one_threads_time_and_then_recover),
        cmocka_unit_test(with_some_cores_busy_the_free_ones_are_used),
        cmocka_unit_test(a_worker_that_is_slow_to_find_an_idle_core_is_waited_for),
        cmocka_unit_test(long_loops_keep_their_threads_on_busy_cores),
        cmocka_unit_test(short_loops_on_idle_cores_are_not_watched),
        cmocka_unit_test(the_tightest_quota_of_our_groups_counts),
        cmocka_unit_test(trying_threads_gives_their_stacks_back),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
