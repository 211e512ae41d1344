/* Single numbers of the storage types. */
#include "formats/array.h"

#include <math.h>

static int integer_bits(convolo_storage storage) { return 8 << (storage - CONVOLO_STORAGE_U8) / 2; }

static bool is_signed(convolo_storage storage) {
    return storage != CONVOLO_STORAGE_U8 && storage != CONVOLO_STORAGE_U16 && storage != CONVOLO_STORAGE_U32;
}

double storage_lowest(convolo_storage storage) {
    return is_signed(storage) ? -(double)((uint64_t)1 << (integer_bits(storage) - 1)) : 0;
}

double storage_highest(convolo_storage storage) {
    return (double)(((uint64_t)1 << (integer_bits(storage) - is_signed(storage))) - 1);
}

/* Both floats of 16 bits are a sign, an exponent and a fraction. */
static int fraction_bits(convolo_storage storage) { return storage == CONVOLO_STORAGE_F16 ? 10 : 7; }

static double half_value(uint16_t bits, int fraction_bits) {
    int one = 1 << fraction_bits, top = 0x7FFF >> fraction_bits;
    int exponent = bits >> fraction_bits & top, fraction = bits & (one - 1);
    double magnitude = ldexp(exponent ? one + fraction : 2 * fraction, exponent - top / 2 - fraction_bits);
    if (exponent == top)
        magnitude = fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

/* A fraction that rounds up to the next power of two carries into the exponent. */
static uint16_t half_bits(double value, int fraction_bits) {
    int top = 0x7FFF >> fraction_bits, bias = top / 2, infinity = top << fraction_bits;
    if (isnan(value))
        return (uint16_t)(infinity | 1 << (fraction_bits - 1));
    double magnitude = fmin(fabs(value), ldexp(1, bias + 1));
    int exponent = ilogb(fmax(magnitude, ldexp(1, 1 - bias)));
    int steps = (int)rint(ldexp(magnitude, fraction_bits - exponent));
    return (uint16_t)((signbit(value) ? 0x8000 : 0) | (((exponent + bias - 1) << fraction_bits) + steps));
}

double storage_load(convolo_storage storage, const void *data, int64_t index) {
    switch (storage) {
    case CONVOLO_STORAGE_U8:
        return ((const uint8_t *)data)[index];
    case CONVOLO_STORAGE_I8:
        return ((const int8_t *)data)[index];
    case CONVOLO_STORAGE_U16:
        return ((const uint16_t *)data)[index];
    case CONVOLO_STORAGE_I16:
        return ((const int16_t *)data)[index];
    case CONVOLO_STORAGE_U32:
        return ((const uint32_t *)data)[index];
    case CONVOLO_STORAGE_I32:
        return ((const int32_t *)data)[index];
    case CONVOLO_STORAGE_I64:
        return (double)((const int64_t *)data)[index];
    case CONVOLO_STORAGE_F32:
        return ((const float *)data)[index];
    case CONVOLO_STORAGE_F64:
        return ((const double *)data)[index];
    default:
        return half_value(((const uint16_t *)data)[index], fraction_bits(storage));
    }
}

static void store_integer(convolo_storage storage, void *data, int64_t index, double value) {
    double limited = isnan(value) ? 0 : fmin(fmax(rint(value), storage_lowest(storage)), storage_highest(storage));
    int64_t whole = limited >= 0x1p63 ? INT64_MAX : (int64_t)limited;
    int bits = integer_bits(storage);
    if (bits == 8)
        ((uint8_t *)data)[index] = (uint8_t)whole;
    else if (bits == 16)
        ((uint16_t *)data)[index] = (uint16_t)whole;
    else if (bits == 32)
        ((uint32_t *)data)[index] = (uint32_t)whole;
    else
        ((int64_t *)data)[index] = whole;
}

void storage_store(convolo_storage storage, void *data, int64_t index, double value) {
    if (storage_is_integer(storage))
        store_integer(storage, data, index, value);
    else if (storage == CONVOLO_STORAGE_F32)
        ((float *)data)[index] = (float)value;
    else if (storage == CONVOLO_STORAGE_F64)
        ((double *)data)[index] = value;
    else
        ((uint16_t *)data)[index] = half_bits(value, fraction_bits(storage));
}
