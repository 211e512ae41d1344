/* For tests of what the library does to its process. It uses none of the library, so that a test may load that itself.
 */
#ifndef CVL_TESTS_SUPPORT_PROCESS_H
#define CVL_TESTS_SUPPORT_PROCESS_H

#include "tests/support/test.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* The sanitizers reserve terabytes of addresses, and their allocators can stay locked in a child. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define TEST_IS_SANITIZED 1
#elif defined(__has_feature)
#define TEST_IS_SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define TEST_IS_SANITIZED 0
#endif

#define TEST_HANG_SECONDS 60

/* cmocka's assertions serve neither children nor other threads. */
#define insist(condition)                                                             \
    do {                                                                              \
        if (!(condition)) {                                                           \
            (void)fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
            _exit(1);                                                                 \
        }                                                                             \
    } while (0)

/* The child's wait status: 0 unless it fails, crashes or hangs. */
static inline int test_in_child(void (*body)(void)) {
    int status = -1;
    (void)fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        (void)signal(SIGSEGV, SIG_DFL);
        alarm(TEST_HANG_SECONDS);
        body();
        _exit(0);
    }
    return waitpid(child, &status, 0) == child ? status : -1;
}

static inline int test_count_threads(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/task");
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    if (folder)
        closedir(folder);
    return count;
}

#endif
