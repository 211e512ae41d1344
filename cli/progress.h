/* A line on a terminal that says how far a long job is. */
#ifndef CVL_CLI_PROGRESS_H
#define CVL_CLI_PROGRESS_H

#include <stdbool.h>

/* Whether the standard error is a terminal, and the line has not been shown just now. */
bool cli_progress_is_due(void);
void cli_progress_show(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Erases the line, if there is one. */
void cli_progress_clear(void);

#endif
