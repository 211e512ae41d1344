/* The four element types under one set of operations, and integer division. */
#ifndef CVL_GPU_KERNELS_NUMBERS_CUH
#define CVL_GPU_KERNELS_NUMBERS_CUH

#include "gpu/kernels/arguments.h"
#include "gpu/kernels/hardware.cuh"

/* Aligned like its parts, as the caller's arrays may be. */
template <typename R> struct Complex { R re, im; };
using c64 = Complex<float>;
using c128 = Complex<double>;

/* N elements, which one instruction moves if they are aligned. */
template <typename T, int N> struct alignas(N * sizeof(T)) Packet { T at[N]; };
template <typename T> constexpr int per_vector = CVL_GPU_VECTOR_BYTES / sizeof(T);
template <typename T> using Vector = Packet<T, per_vector<T>>;

template <typename T> DEVICE Vector<T> load_vector(const T *from) { return *reinterpret_cast<const Vector<T> *>(from); }
template <typename T> DEVICE void store_vector(T *to, Vector<T> vector) { *reinterpret_cast<Vector<T> *>(to) = vector; }

/* For the library's own memory, where complex numbers are aligned whole. */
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
template <typename T> constexpr bool is_float = sizeof(T) == sizeof(float);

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

/* A magnitude as a whole number in the same order: the leading bits of the larger part. Only 0 has level 0. */
DEVICE unsigned level(float a) { return __float_as_uint(a) & 0x7FFFFFFF; }
DEVICE unsigned level(double a) { return ((unsigned)__double2hiint(a) & 0x7FFFFFFF) | (__double2loint(a) != 0); }
template <typename R> DEVICE unsigned level(Complex<R> a) { return max(level(a.re), level(a.im)); }

template <typename R> constexpr int fraction_bits = is_float<R> ? 23 : 20;
template <typename R> constexpr unsigned infinite_level = 0x7FFFFFFFU >> fraction_bits<R> << fraction_bits<R>;

template <typename R> DEVICE R value_of(unsigned level) {
    if constexpr (is_float<R>)
        return __uint_as_float(level);
    else
        return __hiloint2double((int)level, 0);
}

/* The power of two at or below a finite level, but no subnormal one. */
template <typename R> DEVICE R power_below(unsigned level) {
    return value_of<R>(max(level >> fraction_bits<R>, 1U) << fraction_bits<R>);
}

template <typename To, typename From> DEVICE To convert(From a) {
    if constexpr (is_complex<From>)
        return {(Real<To>)a.re, (Real<To>)a.im};
    else if constexpr (is_complex<To>)
        return {(Real<To>)a, 0};
    else
        return (To)a;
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

/* Gives each of the first `lanes` threads the sum over all threads that equal it modulo `lanes`, in a fixed order. Both
   that and the block's size are powers of two. It takes an element of shared memory for each thread. */
template <typename T> DEVICE T add_across_block(T value, int lanes) {
    T *shared = shared_memory<T>();
    int thread = (int)threadIdx.x;
    NO_UNROLL
    for (int half = (int)blockDim.x / 2; half >= lanes; half /= 2) {
        if (thread >= half && thread < 2 * half)
            store_aligned(shared + thread, value);
        __syncthreads();
        if (thread < half)
            value = value + load_aligned(shared + thread + half);
    }
    __syncthreads();
    return value;
}

/* The f32 kernel has registers for `blocks` blocks. Left alone, the compiler spends them on its rare paths. */
#define CVL_REAL_KERNELS_FOR(blocks, name, Arguments, threads, body) \
    CVL_KERNEL(name##_f32, Arguments, threads, blocks, body<float>)  \
    CVL_KERNEL(name##_f64, Arguments, threads, 1, body<double>)

#define CVL_KERNELS_FOR(blocks, name, Arguments, threads, body)  \
    CVL_REAL_KERNELS_FOR(blocks, name, Arguments, threads, body) \
    CVL_KERNEL(name##_c64, Arguments, threads, 1, body<c64>)     \
    CVL_KERNEL(name##_c128, Arguments, threads, 1, body<c128>)

#define CVL_REAL_KERNELS(...) CVL_REAL_KERNELS_FOR(1, __VA_ARGS__)
#define CVL_KERNELS(...) CVL_KERNELS_FOR(1, __VA_ARGS__)

#endif
