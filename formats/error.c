/* How the readers and writers fail: they return false, and leave a message. */
#include "formats/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[FORMAT_MESSAGE_BYTES];

const char *format_error(void) { return message; }

void format_set_error(const char *format, ...) {
    char next[sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next, sizeof next, format, arguments);
    va_end(arguments);
    memcpy(message, next, strlen(next) + 1);
}
