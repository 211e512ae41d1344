/* Numbers as files store them, to and from the library's types. */
#include "formats/samples.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

bool sample_code_is_known(sample_code code) {
    int n = code.bytes;
    switch (code.kind) {
    case 'b':
        return n == 1;
    case 'i':
    case 'u':
        return n == 1 || n == 2 || n == 4 || n == 8;
    case 'f':
        return n == 2 || n == 4 || n == 8;
    default:
        return code.kind == 'c' && (n == 8 || n == 16);
    }
}

convolo_type sample_code_type(sample_code code) {
    int widest_single = sample_code_is_integer(code) ? 2 : code.kind == 'f' ? 4 : 8;
    return type_with(code.kind == 'c', code.bytes > widest_single);
}

sample_name sample_code_name(sample_code code) {
    sample_name name = {"bool"};
    const char *stem = code.kind == 'i' ? "int" : code.kind == 'u' ? "uint" : code.kind == 'f' ? "float" : "complex";
    if (code.kind != 'b')
        snprintf(name.text, sizeof name.text, "%s%d", stem, 8 * code.bytes);
    return name;
}

static double half_value(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double magnitude = exponent == 0 ? ldexp(fraction, -24) : ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31)
        magnitude = fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

static double value_of(uint64_t bits, char kind, int bytes) {
    union {
        uint32_t bits;
        float value;
    } single = {(uint32_t)bits};
    union {
        uint64_t bits;
        double value;
    } wide = {bits};
    uint64_t sign = (uint64_t)1 << (8 * bytes - 1);
    switch (kind) {
    case 'b':
        return bits != 0;
    case 'u':
        return (double)bits;
    case 'i':
        return (double)(int64_t)((bits ^ sign) - sign);
    default:
        return bytes == 2 ? half_value(bits) : bytes == 4 ? single.value : wide.value;
    }
}

void samples_decode(const array *to, const void *stored, sample_code code, double scale) {
    int parts = code.kind == 'c' ? 2 : 1, bytes = code.bytes / parts;
    int64_t reals = array_elements(to) * parts;
    if (!sample_code_is_integer(code) && bytes >= 4 && code.big_endian == HOST_IS_BIG_ENDIAN && scale == 1) {
        memcpy(to->data, stored, (size_t)(reals * bytes));
        return;
    }
    const uint8_t *next = stored;
    for (int64_t i = 0; i < reals; i++, next += bytes) {
        uint64_t bits = 0;
        for (int b = 0; b < bytes; b++)
            bits = bits << 8 | next[code.big_endian ? b : bytes - 1 - b];
        array_set_real(to, i, value_of(bits, code.kind, bytes) * scale);
    }
}

double clip(clipping *record, double value) {
    record->total++;
    if (value >= record->low && value <= record->high)
        return value;
    record->count++;
    record->lowest = fmin(record->lowest, value);
    record->highest = fmax(record->highest, value);
    return isnan(value) ? 0 : value < record->low ? record->low : record->high;
}

int32_t pcm_sample(clipping *record, double value, int bits) {
    double full_scale = (double)((int64_t)1 << (bits - 1));
    record->low = -1;
    record->high = 1;
    return (int32_t)fmin(clip(record, rint(value * full_scale) / full_scale) * full_scale, full_scale - 1);
}
