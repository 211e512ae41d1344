/* Tests that drive the built program through the shell, in a scratch directory. */
#ifndef CVL_TESTS_SUPPORT_SHELL_H
#define CVL_TESTS_SUPPORT_SHELL_H

#include <stddef.h>

/* A cmocka group's set-up and tear-down. The program is on the PATH, and $FIXTURES is tests/fixtures. */
int shell_enter_scratch(void **state);
int shell_leave_scratch(void **state);

/* Runs the command, and fails the test unless it ends with this status and its output, the standard error included,
   contains `words`. With NULL for them, it must print nothing. */
void shell_expect(int status, const char *words, const char *format, ...) __attribute__((format(printf, 3, 4)));
#define shell_ok(...) shell_expect(0, NULL, __VA_ARGS__)

void shell_write_file(const char *path, const void *data, size_t size);
void shell_write_text(const char *path, const char *text);

#endif
