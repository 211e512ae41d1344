/* A line on a terminal that says how far a long job is. */
#include "cli/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static const double SECONDS_BETWEEN_REPORTS = 0.2;
static double shown_at; /* 0 while there is no line */

static double now(void) {
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    return (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
}

bool cli_progress_is_due(void) {
    static int on_terminal = -1;
    if (on_terminal < 0)
        on_terminal = isatty(STDERR_FILENO);
    return on_terminal && (shown_at == 0 || now() - shown_at >= SECONDS_BETWEEN_REPORTS);
}

void cli_progress_show(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputs("\033[K\r", stderr);
    shown_at = now();
}

void cli_progress_clear(void) {
    if (shown_at > 0)
        fputs("\033[K", stderr);
    shown_at = 0;
}
