/* The commands of the convolo program, and how they report failure. */
#ifndef CVL_CLI_CLI_H
#define CVL_CLI_CLI_H

#include "convolo.h"

#include <stdbool.h>

enum { CLI_OK = 0, CLI_FAILED = 1, CLI_BAD_USAGE = 2 };

/* argv[0] is the command's name. Each returns the exit status. */
int cli_run(int argc, char **argv);
int cli_info(int argc, char **argv);
int cli_tune(int argc, char **argv);
int cli_explain(int argc, char **argv);
int cli_tuning(int argc, char **argv);

/* Prints "convolo: ", the text and a newline on the standard error. */
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A macro, so that analysers see that the result is false. */
#define cli_fail(...) (cli_say(__VA_ARGS__), false)

/* True for CONVOLO_OK; otherwise prints the library's message. */
static inline bool cli_check(convolo_status status) {
    return status == CONVOLO_OK || cli_fail("%s", convolo_last_error());
}

#endif
