/* The storage types one number at a time, by their definitions. */
#include "core/reference.h"

#include <complex.h>
#include <math.h>
#include <string.h>

static void store_real(convolo_type type, void *array, int64_t index, long double value) {
    if (cvl_is_double(type))
        ((double *)array)[index] = (double)value;
    else
        ((float *)array)[index] = (float)value;
}

void cvl_store_wide(convolo_type type, void *array, int64_t offset, cvl_wide value) {
    store_real(type, array, cvl_is_complex(type) ? 2 * offset : offset, creall(value));
    if (cvl_is_complex(type))
        store_real(type, array, 2 * offset + 1, cimagl(value));
}

static bool is_short_float(convolo_storage format) {
    return format == CONVOLO_STORAGE_F16 || format == CONVOLO_STORAGE_BF16;
}

static int fraction_bits(convolo_storage format) { return (const int[]){10, 7, 23, 52}[format - CONVOLO_STORAGE_F16]; }

static int exponent_bias(convolo_storage format) {
    return (const int[]){15, 127, 127, 1023}[format - CONVOLO_STORAGE_F16];
}

static int exponent_of(convolo_storage format, long double value) {
    return (int)cvl_max(value == 0 ? INT32_MIN : ilogbl(value), 1 - exponent_bias(format));
}

long double cvl_storage_step(convolo_storage format, long double value) {
    return cvl_is_integer(format) ? 1 : ldexpl(1, exponent_of(format, value) - fraction_bits(format));
}

static long double decode_short_float(convolo_storage format, unsigned bits) {
    int size = fraction_bits(format), bias = exponent_bias(format);
    int exponent = (int)(bits & 0x7FFF) >> size, fraction = (int)bits & ((1 << size) - 1);
    long double value = ldexpl(fraction + (exponent ? 1 << size : 0), (int)cvl_max(exponent, 1) - bias - size);
    if (exponent == 2 * bias + 1)
        value = fraction ? NAN : INFINITY;
    return bits >> 15 ? -value : value;
}

static uint16_t encode_short_float(convolo_storage format, long double value) {
    int size = fraction_bits(format), bias = exponent_bias(format);
    int64_t infinity = (int64_t)(2 * bias + 1) << size, bits = isnan(value) ? infinity + (1 << (size - 1)) : infinity;
    if (isfinite(value)) {
        int64_t steps = (int64_t)rintl(fabsl(value) / cvl_storage_step(format, value));
        bits = cvl_min(((int64_t)(exponent_of(format, value) + bias - 1) << size) + steps, infinity);
    }
    return (uint16_t)(bits | (signbit(value) ? 0x8000 : 0));
}

static long double load_number(convolo_storage format, const void *array, int64_t i) {
    switch (format) {
    case CONVOLO_STORAGE_U8:
        return ((const uint8_t *)array)[i];
    case CONVOLO_STORAGE_I8:
        return ((const int8_t *)array)[i];
    case CONVOLO_STORAGE_U16:
        return ((const uint16_t *)array)[i];
    case CONVOLO_STORAGE_I16:
        return ((const int16_t *)array)[i];
    case CONVOLO_STORAGE_U32:
        return ((const uint32_t *)array)[i];
    case CONVOLO_STORAGE_I32:
        return ((const int32_t *)array)[i];
    case CONVOLO_STORAGE_I64:
        return (long double)((const int64_t *)array)[i];
    case CONVOLO_STORAGE_F32:
        return ((const float *)array)[i];
    case CONVOLO_STORAGE_F64:
        return ((const double *)array)[i];
    default:
        return decode_short_float(format, ((const uint16_t *)array)[i]);
    }
}

static int64_t saturated(convolo_storage format, long double whole) {
    bool is_unsigned = format == CONVOLO_STORAGE_U8 || format == CONVOLO_STORAGE_U16 || format == CONVOLO_STORAGE_U32;
    int64_t top = INT64_MAX >> (64 - 8 * cvl_number_bytes(CONVOLO_F32, format) - is_unsigned);
    int64_t bottom = is_unsigned ? 0 : -top - 1;
    return isnan(whole) ? 0 : whole >= (long double)top ? top : whole <= (long double)bottom ? bottom : (int64_t)whole;
}

static void store_number(convolo_storage format, bool truncates, void *array, int64_t i, long double value) {
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow integer is the first bytes of a wide one");
    int64_t bytes = cvl_number_bytes(CONVOLO_F32, format);
    if (cvl_is_integer(format))
        memcpy((char *)array + i * bytes, &(int64_t){saturated(format, truncates ? truncl(value) : rintl(value))},
               (size_t)bytes);
    else if (is_short_float(format))
        ((uint16_t *)array)[i] = encode_short_float(format, value);
    else
        cvl_store_wide(format == CONVOLO_STORAGE_F64 ? CONVOLO_F64 : CONVOLO_F32, array, i, value);
}

cvl_wide cvl_load_stored(convolo_type type, convolo_storage storage, const void *array, int64_t offset) {
    convolo_storage format = cvl_format(type, storage);
    if (!cvl_is_complex(type))
        return load_number(format, array, offset);
    return __builtin_complex(load_number(format, array, 2 * offset), load_number(format, array, 2 * offset + 1));
}

void cvl_store_stored(convolo_type type, convolo_storage storage, bool truncates, void *array, int64_t offset,
                      cvl_wide value) {
    convolo_storage format = cvl_format(type, storage);
    store_number(format, truncates, array, cvl_is_complex(type) ? 2 * offset : offset, creall(value));
    if (cvl_is_complex(type))
        store_number(format, truncates, array, 2 * offset + 1, cimagl(value));
}
