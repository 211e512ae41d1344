/* Text built in pieces, and the words for the public enumerations. */
#include "tune/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *const cvl_type_words[4] = {"f32", "f64", "c64", "c128"};
const char *const cvl_mode_words[5] = {"zeros", "reflect", "replicate", "circular", "symmetric"};
const char *const cvl_operation_words[4] = {"forward", "transposed", "input_gradient", "weight_gradient"};
const char *const cvl_device_words[3] = {"any", "cpu", "gpu"};
const char *const cvl_memory_words[2] = {"host", "gpu"};
const char *const cvl_storage_words[12] = {"",    "u8",  "i8",  "u16",  "i16", "u32",
                                           "i32", "i64", "f16", "bf16", "f32", "f64"};
const char *const cvl_activation_words[8] = {"", "relu", "leaky_relu", "gelu", "silu", "hardswish", "sigmoid", "tanh"};
const char *const cvl_factor_words[3] = {"none", "taps", "box"};

void cvl_append(char *text, size_t size, const char *format, ...) {
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}

void cvl_append_list(char *text, size_t size, const char *label, int count, const int64_t *values) {
    for (int i = 0; i < count; i++)
        cvl_append(text, size, "%s%" PRId64, i ? "x" : label, values[i]);
}

void cvl_make_printable(char *text) {
    for (; *text; text++)
        if (*text < ' ' || *text > '~')
            *text = '?';
}
