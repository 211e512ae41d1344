/* Prints messages, clear of the progress line. */
#include "cli/messages.h"

#include "cli/progress.h"

#include <stdarg.h>
#include <stdio.h>

void cli_say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    cli_progress_clear();
    fputs("convolo: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}
