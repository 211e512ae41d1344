/* Loads and stores of the caller's arrays, in every storage type. Beside single precision, 16-bit floats and bytes are
   converted inline; all else takes a call for each number. */
#ifndef CVL_GPU_KERNELS_STORAGE_CUH
#define CVL_GPU_KERNELS_STORAGE_CUH

#include "gpu/kernels/numbers.cuh"

/* Where an element lies from some base. One that is not `present` is never read, and gives 0. */
struct Sample {
    int offset;
    bool present;
};

DEVICE bool is_short_float(convolo_storage s) { return s == CONVOLO_STORAGE_F16 || s == CONVOLO_STORAGE_BF16; }

DEVICE float widen(uint16_t bits, convolo_storage s) {
    return s == CONVOLO_STORAGE_F16 ? from_f16(bits) : __uint_as_float((unsigned)bits << 16);
}

DEVICE uint16_t narrow(float value, convolo_storage s) {
    return s == CONVOLO_STORAGE_F16 ? to_f16(value) : to_bf16(value);
}

/* Rounding to odd on the way keeps the second rounding from going wrong. */
DEVICE uint16_t narrow(double value, convolo_storage s) {
    float near = (float)value;
    unsigned bits = __float_as_uint(near);
    if (isfinite(near) && (double)near != value)
        bits = (bits - (fabs((double)near) > fabs(value))) | 1;
    return narrow(__uint_as_float(bits), s);
}

template <typename S, typename R> DEVICE S saturate(R value, bool truncates) {
    constexpr bool is_signed = (S)-1 < 0;
    constexpr S most = (S)(~(uint64_t)0 >> (64 - 8 * sizeof(S) + is_signed)), least = is_signed ? (S)(-most - 1) : 0;
    value = truncates ? trunc(value) : rint(value);
    return value >= (R)most ? most : value > (R)least ? (S)value : isnan(value) ? 0 : least;
}

template <typename R> OUTLINED R load_number(const void *array, int64_t i, convolo_storage s) {
    switch (s) {
    case CONVOLO_STORAGE_U8:
        return static_cast<const uint8_t *>(array)[i];
    case CONVOLO_STORAGE_I8:
        return static_cast<const int8_t *>(array)[i];
    case CONVOLO_STORAGE_U16:
        return static_cast<const uint16_t *>(array)[i];
    case CONVOLO_STORAGE_I16:
        return static_cast<const int16_t *>(array)[i];
    case CONVOLO_STORAGE_U32:
        return (R) static_cast<const uint32_t *>(array)[i];
    case CONVOLO_STORAGE_I32:
        return (R) static_cast<const int32_t *>(array)[i];
    case CONVOLO_STORAGE_I64:
        return (R) static_cast<const int64_t *>(array)[i];
    case CONVOLO_STORAGE_F32:
        return static_cast<const float *>(array)[i];
    case CONVOLO_STORAGE_F64:
        return (R) static_cast<const double *>(array)[i];
    default:
        return widen(static_cast<const uint16_t *>(array)[i], s);
    }
}

template <typename R> OUTLINED void store_number(void *array, int64_t i, convolo_storage s, bool truncates, R value) {
    auto put = [&](auto stored) { static_cast<decltype(stored) *>(array)[i] = stored; };
    switch (s) {
    case CONVOLO_STORAGE_U8:
        return put(saturate<uint8_t>(value, truncates));
    case CONVOLO_STORAGE_I8:
        return put(saturate<int8_t>(value, truncates));
    case CONVOLO_STORAGE_U16:
        return put(saturate<uint16_t>(value, truncates));
    case CONVOLO_STORAGE_I16:
        return put(saturate<int16_t>(value, truncates));
    case CONVOLO_STORAGE_U32:
        return put(saturate<uint32_t>(value, truncates));
    case CONVOLO_STORAGE_I32:
        return put(saturate<int32_t>(value, truncates));
    case CONVOLO_STORAGE_I64:
        return put(saturate<int64_t>(value, truncates));
    case CONVOLO_STORAGE_F32:
        return put((float)value);
    case CONVOLO_STORAGE_F64:
        return put((double)value);
    default:
        return put(narrow(value, s));
    }
}

/* N packets, all in flight before the first is used. Those of more than one element must be aligned. */
template <typename S, int W, int N>
DEVICE void load_packets(const S *base, const Sample (&at)[N], Packet<S, W> (&to)[N]) {
    base = as_base(base);
    UNROLL
    for (int i = 0; i < N; i++) {
        to[i] = {};
        if (at[i].present) {
            if constexpr (W == 1)
                to[i].at[0] = base[at[i].offset];
            else
                to[i] = *reinterpret_cast<const Packet<S, W> *>(base + at[i].offset);
        }
    }
}

template <typename S, int W, int N, typename Convert>
DEVICE void load_converted(const void *array, int64_t base, const Sample (&at)[N], Packet<float, W> (&to)[N],
                           Convert convert) {
    Packet<S, W> stored[N];
    load_packets(static_cast<const S *>(array) + base, at, stored);
    UNROLL
    for (int i = 0; i < N * W; i++)
        to[i / W].at[i % W] = convert(stored[i / W].at[i % W]);
}

/* As load_packets. Wider packets are only for the types that are converted inline. */
template <typename T, int W, int N>
DEVICE void load_stored(const void *array, convolo_storage s, int64_t base, const Sample (&at)[N],
                        Packet<T, W> (&to)[N]) {
    if (!s || (W > 1 && !is_float<T>))
        return load_packets(static_cast<const T *>(array) + base, at, to);
    if constexpr (is_float<T>) {
        if (is_short_float(s))
            return load_converted<uint16_t>(array, base, at, to, [&](uint16_t bits) { return widen(bits, s); });
        if (W > 1 || s == CONVOLO_STORAGE_U8)
            return load_converted<uint8_t>(array, base, at, to, [](uint8_t byte) { return (float)byte; });
    }
    if constexpr (W == 1) {
        UNROLL
        for (int i = 0; i < N; i++) {
            int64_t offset = base + at[i].offset;
            to[i] = {};
            if (!at[i].present)
                continue;
            if constexpr (is_complex<T>)
                to[i].at[0] = {load_number<Real<T>>(array, 2 * offset, s),
                               load_number<Real<T>>(array, 2 * offset + 1, s)};
            else
                to[i].at[0] = load_number<T>(array, offset, s);
        }
    }
}

/* The first `count` elements, `stride` apart: as one vector, if they lie so. */
template <typename S, int N> DEVICE void store_line(S *to, int stride, int count, Packet<S, N> line) {
    if (N > 1 && count == N && stride == 1 && (uintptr_t)to % sizeof line == 0) {
        *reinterpret_cast<Packet<S, N> *>(to) = line;
        return;
    }
    UNROLL
    for (int e = 0; e < N; e++)
        if (e < count)
            to[(int64_t)e * stride] = line.at[e];
}

/* For a native array, or one of 16-bit floats beside single precision. */
template <typename T, int N>
DEVICE void store_floats(void *array, convolo_storage s, int64_t offset, int stride, int count, Packet<T, N> line) {
    if constexpr (is_float<T>) {
        if (s) {
            Packet<uint16_t, N> stored;
            UNROLL
            for (int e = 0; e < N; e++)
                stored.at[e] = narrow(line.at[e], s);
            return store_line(static_cast<uint16_t *>(array) + offset, stride, count, stored);
        }
    }
    store_line(static_cast<T *>(array) + offset, stride, count, line);
}

template <typename T, int N>
DEVICE void store_stored(void *array, convolo_storage s, bool truncates, int64_t offset, int stride, int count,
                         Packet<T, N> line) {
    if (!s || (is_float<T> && is_short_float(s)))
        return store_floats(array, s, offset, stride, count, line);
    if constexpr (is_float<T>) {
        if (s == CONVOLO_STORAGE_U8) {
            Packet<uint8_t, N> bytes;
            UNROLL
            for (int e = 0; e < N; e++)
                bytes.at[e] = saturate<uint8_t>(line.at[e], truncates);
            return store_line(static_cast<uint8_t *>(array) + offset, stride, count, bytes);
        }
    }
    UNROLL
    for (int e = 0; e < N; e++, offset += stride) {
        if (e >= count)
            break;
        if constexpr (is_complex<T>) {
            store_number(array, 2 * offset, s, truncates, line.at[e].re);
            store_number(array, 2 * offset + 1, s, truncates, line.at[e].im);
        } else {
            store_number(array, offset, s, truncates, line.at[e]);
        }
    }
}

#endif
