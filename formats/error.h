/* How the readers and writers fail: they return false, and leave a message. */
#ifndef CVL_FORMATS_ERROR_H
#define CVL_FORMATS_ERROR_H

#include <stdbool.h>

enum { FORMAT_MESSAGE_BYTES = 2048 };

/* The calling thread's last message. */
const char *format_error(void);

/* Arguments may include format_error(), to add context to an earlier message. */
void format_set_error(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* A macro, so that analysers see that the result is false. */
#define format_fail(...) (format_set_error(__VA_ARGS__), false)

#endif
