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

/* In the order of convolo_storage; bfloat16 has no code. */
static const sample_code storage_codes[] = {{0},      {'u', 1}, {'i', 1}, {'u', 2}, {'i', 2},
                                            {'u', 4}, {'i', 4}, {'i', 8}, {'f', 2}, {0}};

convolo_storage sample_code_storage(sample_code code) {
    for (convolo_storage storage = CONVOLO_STORAGE_U8; storage <= CONVOLO_STORAGE_F16; storage++)
        if (code.kind == storage_codes[storage].kind && code.bytes == storage_codes[storage].bytes &&
            (code.big_endian == HOST_IS_BIG_ENDIAN || code.bytes == 1))
            return storage;
    return CONVOLO_STORAGE_NATIVE;
}

sample_code sample_code_of_array(const array *a) {
    convolo_storage storage = array_storage(a);
    if (storage >= CONVOLO_STORAGE_F32)
        return sample_code_of(type_with(type_is_complex(a->type), storage == CONVOLO_STORAGE_F64));
    sample_code code = storage_codes[type_is_complex(a->type) ? 0 : storage];
    code.big_endian = HOST_IS_BIG_ENDIAN;
    return code;
}

sample_name sample_code_name(sample_code code) {
    sample_name name = {"bool"};
    const char *stem = code.kind == 'i' ? "int" : code.kind == 'u' ? "uint" : code.kind == 'f' ? "float" : "complex";
    if (code.kind != 'b')
        snprintf(name.text, sizeof name.text, "%s%d", stem, 8 * code.bytes);
    return name;
}

typedef union single_bits {
    uint32_t bits;
    float value;
} single_bits;

typedef union double_bits {
    uint64_t bits;
    double value;
} double_bits;

static double value_of(uint64_t bits, char kind, int bytes) {
    uint64_t sign = (uint64_t)1 << (8 * bytes - 1);
    switch (kind) {
    case 'b':
        return bits != 0;
    case 'u':
        return (double)bits;
    case 'i':
        return (double)(int64_t)((bits ^ sign) - sign);
    default:
        return bytes == 2   ? storage_load(CONVOLO_STORAGE_F16, &(uint16_t){(uint16_t)bits}, 0)
               : bytes == 4 ? (single_bits){(uint32_t)bits}.value
                            : (double_bits){bits}.value;
    }
}

void samples_decode(const array *to, const void *stored, sample_code code, double scale) {
    int parts = code.kind == 'c' ? 2 : 1, bytes = code.bytes / parts;
    int64_t reals = array_elements(to) * parts;
    if (sample_code_is_native(code) && scale == 1) {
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

static uint64_t bits_of(double value, sample_code code, clipping *record) {
    if (sample_code_is_integer(code))
        return (uint64_t)(int64_t)clip(record, rint(value));
    return code.bytes == 4 ? (single_bits){.value = (float)value}.bits : (double_bits){.value = value}.bits;
}

void samples_encode(void *stored, const array *from, sample_code code, clipping *record) {
    if (sample_code_is_integer(code)) {
        record->low = code.kind == 'i' ? -ldexp(1, 8 * code.bytes - 1) : 0;
        record->high = record->low + ldexp(1, 8 * code.bytes) - 1;
    }
    uint8_t *next = stored;
    for (int64_t i = 0, count = array_elements(from); i < count; i++, next += code.bytes) {
        uint64_t bits = bits_of(array_real(from, i), code, record);
        for (int b = 0; b < code.bytes; b++, bits >>= 8)
            next[code.big_endian ? code.bytes - 1 - b : b] = (uint8_t)bits;
    }
}

int32_t pcm_sample(clipping *record, double value, int bits) {
    double full_scale = (double)((int64_t)1 << (bits - 1));
    record->low = -1;
    record->high = 1;
    return (int32_t)fmin(clip(record, rint(value * full_scale) / full_scale) * full_scale, full_scale - 1);
}
