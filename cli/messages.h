/* How the convolo program reports failure. */
#ifndef CVL_CLI_MESSAGES_H
#define CVL_CLI_MESSAGES_H

#include "convolo.h"

#include <stdbool.h>

/* Exit statuses. */
enum { CLI_OK = 0, CLI_FAILED = 1, CLI_BAD_USAGE = 2 };

/* Prints "convolo: ", the text and a newline on the standard error. */
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A macro, so that analysers see that the result is false. */
#define cli_fail(...) (cli_say(__VA_ARGS__), false)

/* True for CONVOLO_OK; otherwise prints the library's message. */
static inline bool cli_check(convolo_status status) {
    return status == CONVOLO_OK || cli_fail("%s", convolo_last_error());
}

#endif
