/* The four element types under one set of operations, and integer division. */
#ifndef CVL_GPU_KERNELS_NUMBERS_CUH
#define CVL_GPU_KERNELS_NUMBERS_CUH

#include "gpu/kernels/arguments.h"
#include "gpu/kernels/hardware.cuh"

/* Aligned like its parts, as the caller's arrays may be. */
template <typename R> struct Complex { R re, im; };
using c64 = Complex<float>;
using c128 = Complex<double>;

/* N elements of the library's own memory, moved by one instruction. */
template <typename T, int N> struct alignas(N * sizeof(T)) Packet { T at[N]; };
template <typename T> constexpr int per_vector = 16 / sizeof(T);
template <typename T> using Vector = Packet<T, per_vector<T>>;

template <typename T> DEVICE T load_aligned(const T *from) {
    Packet<T, 1> packet = *reinterpret_cast<const Packet<T, 1> *>(from);
    return packet.at[0];
}
template <typename T> DEVICE void store_aligned(T *to, T value) {
    *reinterpret_cast<Packet<T, 1> *>(to) = Packet<T, 1>{{value}};
}

template <typename T> struct Traits {
    using Real = T;
    using Wide = double;
};
template <typename R> struct Traits<Complex<R>> {
    using Real = R;
    using Wide = c128;
};
template <typename T> using Real = typename Traits<T>::Real;
template <typename T> using Wide = typename Traits<T>::Wide;
template <typename T> using Point = Complex<Real<T>>;
template <typename T> constexpr bool is_complex = sizeof(T) != sizeof(Real<T>);

template <typename R> DEVICE Complex<R> operator+(Complex<R> a, Complex<R> b) { return {a.re + b.re, a.im + b.im}; }
template <typename R> DEVICE Complex<R> operator-(Complex<R> a, Complex<R> b) { return {a.re - b.re, a.im - b.im}; }
template <typename R> DEVICE Complex<R> operator*(Complex<R> a, R b) { return {a.re * b, a.im * b}; }
template <typename R> DEVICE Complex<R> operator*(Complex<R> a, Complex<R> b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* nvcc fuses each product with the sum after it. */
template <typename T> DEVICE T multiply_add(T a, T b, T c) {
    if constexpr (is_complex<T>)
        return {c.re + a.re * b.re - a.im * b.im, c.im + a.re * b.im + a.im * b.re};
    else
        return a * b + c;
}

template <typename T> DEVICE T conjugate(T a) {
    if constexpr (is_complex<T>)
        a.im = -a.im;
    return a;
}

template <typename T> DEVICE bool is_finite(T a) {
    if constexpr (is_complex<T>)
        return isfinite(a.re) && isfinite(a.im);
    else
        return isfinite(a);
}

/* The larger magnitude of the parts. */
template <typename T> DEVICE Real<T> magnitude(T a) {
    if constexpr (is_complex<T>)
        return fmax(fabs(a.re), fabs(a.im));
    else
        return fabs(a);
}

template <typename To, typename From> DEVICE To convert(From a) {
    if constexpr (is_complex<From>)
        return {(Real<To>)a.re, (Real<To>)a.im};
    else if constexpr (is_complex<To>)
        return {(Real<To>)a, 0};
    else
        return (To)a;
}

/* Copies one element of the caller's, or a zero, to shared memory. */
template <typename T> DEVICE void stage_element(T *to, const T *from, bool wanted) {
    copy_async<sizeof(Real<T>)>(to, from, wanted);
    if constexpr (is_complex<T>)
        copy_async<sizeof(Real<T>)>(&to->im, reinterpret_cast<const Real<T> *>(from) + 1, wanted);
}

DEVICE int quotient(int n, const cvl_gpu_divisor &by) {
    return (int)((__umulhi((unsigned)n, by.multiplier) + (unsigned)n) >> by.shift);
}

/* Takes the lowest digit, in base `by`, off an index. */
DEVICE int take(int &index, const cvl_gpu_divisor &by) {
    int rest = quotient(index, by), digit = index - rest * by.value;
    index = rest;
    return digit;
}

DEVICE int64_t global_thread() { return (int64_t)blockIdx.x * blockDim.x + threadIdx.x; }

#define CVL_REAL_KERNELS(name, Arguments, threads, body)       \
    CVL_KERNEL(name##_f32, Arguments, threads, 1, body<float>) \
    CVL_KERNEL(name##_f64, Arguments, threads, 1, body<double>)

#define CVL_KERNELS(name, Arguments, threads, body)          \
    CVL_REAL_KERNELS(name, Arguments, threads, body)         \
    CVL_KERNEL(name##_c64, Arguments, threads, 1, body<c64>) \
    CVL_KERNEL(name##_c128, Arguments, threads, 1, body<c128>)

#endif
