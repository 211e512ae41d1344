/* The bits of floats, and the 16-bit formats, as the kernels and cuBLAS's double need them. */
#ifndef CVL_TESTS_GPU_EMULATOR_FLOATS_H
#define CVL_TESTS_GPU_EMULATOR_FLOATS_H

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

using std::erfc, std::exp, std::fabs, std::fmax, std::fmin, std::isfinite, std::isnan;
using std::max, std::min, std::rint, std::sqrt, std::tanh, std::trunc;

template <typename To, typename From> To with_bits_of(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}
inline unsigned __float_as_uint(float value) { return with_bits_of<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return with_bits_of<float>(bits); }
inline int __double2hiint(double value) { return (int)(with_bits_of<uint64_t>(value) >> 32); }
inline int __double2loint(double value) { return (int)with_bits_of<uint64_t>(value); }
inline double __hiloint2double(int high, int low) { return with_bits_of<double>((uint64_t)high << 32 | (unsigned)low); }

inline float from_f16(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                                : std::ldexp((float)(fraction + (exponent ? 1024 : 0)), max(exponent, 1) - 25);
    return bits >> 15 ? -size : size;
}

inline uint16_t to_f16(float value) {
    int exponent = max(std::ilogb(value), -14), bits = isnan(value) ? 0x7FFF : 0x7C00;
    if (isfinite(value))
        bits = min((exponent + 14) * 1024 + (int)rint(std::ldexp(fabs(value), 10 - exponent)), bits);
    return (uint16_t)(bits | std::signbit(value) << 15);
}

inline uint16_t to_bf16(float value) {
    unsigned bits = __float_as_uint(value);
    return isnan(value) ? 0x7FFF : (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

#endif
