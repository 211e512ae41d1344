/* The one way out to y: the epilogue, the conversion and the store. */
#ifndef CVL_GPU_KERNELS_FINISH_CUH
#define CVL_GPU_KERNELS_FINISH_CUH

#include "gpu/kernels/problem.cuh"
#include "gpu/kernels/storage.cuh"

/* The part of the epilogue that depends on the channel, which comes first. */
template <typename T> struct Affine {
    T factor, bias;

    Affine() = default;
    DEVICE Affine(const Problem &p, int channel)
        : factor(scalar<T>(p, CVL_GPU_ALPHA)), bias(p.bias ? static_cast<const T *>(p.bias)[channel] : T{}) {
        if (p.scale)
            factor = factor * static_cast<const T *>(p.scale)[channel];
    }

    DEVICE T operator()(T sum) const { return multiply_add(factor, sum, bias); }

    template <int N> DEVICE Packet<T, N> operator()(Packet<T, N> sums) const {
        UNROLL
        for (int e = 0; e < N; e++)
            sums.at[e] = (*this)(sums.at[e]);
        return sums;
    }
};

/* A ReLU is a clamp, and never comes here. */
template <typename R> OUTLINED R activate(convolo_activation activation, R slope, R x) {
    switch (activation) {
    case CONVOLO_ACTIVATION_LEAKY_RELU:
        return x < 0 ? x * slope : x;
    case CONVOLO_ACTIVATION_GELU:
        return x * (erfc(x * (R)-0.70710678118654752440) / 2);
    case CONVOLO_ACTIVATION_HARDSWISH:
        return x * (fmin(fmax(x + 3, (R)0), (R)6) * (R)(1. / 6));
    case CONVOLO_ACTIVATION_TANH:
        return tanh(x);
    default:
        return (activation == CONVOLO_ACTIVATION_SILU ? x : 1) / (1 + exp(-x));
    }
}

/* The comparisons are false for a NaN, which stays. */
template <typename T, int N> DEVICE void clamp(const Problem &p, Packet<T, N> &line) {
    if constexpr (!is_complex<T>) {
        if (!p.clamps)
            return;
        T low = scalar<T>(p, CVL_GPU_LOW), high = scalar<T>(p, CVL_GPU_HIGH);
        UNROLL
        for (int e = 0; e < N; e++)
            line.at[e] = line.at[e] < low ? low : line.at[e] > high ? high : line.at[e];
    }
}

template <typename T, int N>
OUTLINED void finish_fully(const Problem &p, int64_t offset, int stride, int count, Packet<T, N> line) {
    Sample at[N];
    UNROLL
    for (int e = 0; e < N; e++)
        at[e] = {e < count ? e * stride : 0, e < count};
    NO_UNROLL
    for (int is_residual = !p.reads_output; is_residual <= (p.residual != nullptr); is_residual++) {
        Packet<T, 1> added[N];
        load_stored(is_residual ? p.residual : p.y, is_residual ? p.residual_storage : p.y_storage, offset, at, added);
        UNROLL
        for (int e = 0; e < N; e++)
            line.at[e] = is_residual ? line.at[e] + added[e].at[0]
                                     : multiply_add(scalar<T>(p, CVL_GPU_BETA), added[e].at[0], line.at[e]);
    }
    if constexpr (!is_complex<T>) {
        if (p.activation) {
            UNROLL
            for (int e = 0; e < N; e++)
                line.at[e] = activate(p.activation, scalar<T>(p, CVL_GPU_SLOPE), line.at[e]);
        }
    }
    clamp(p, line);
    store_stored(p.y, p.y_storage, p.truncates, offset, stride, count, line);
}

/* Takes the first `count` values of a line, after their Affine, to outputs that lie `stride` apart. */
template <typename T, int N>
DEVICE void finish_line(const Problem &p, int64_t offset, int stride, int count, Packet<T, N> line) {
    if (!p.only_clamps)
        return finish_fully(p, offset, stride, count, line);
    clamp(p, line);
    store_floats(p.y, p.y_storage, offset, stride, count, line);
}

/* For loops of whole vectors: y at that offset, if its rows take them as they are and it is aligned; else null. */
template <typename T> DEVICE T *vector_outputs(const Problem &p, int64_t offset) {
    T *y = static_cast<T *>(p.y) + offset;
    return p.has_vector_outputs && (uintptr_t)y % sizeof(Vector<T>) == 0 ? y : nullptr;
}

template <typename T> DEVICE void finish_vector(const Problem &p, T *y, Vector<T> line) {
    clamp(p, line);
    store_vector(y, line);
}

DEVICE int64_t output_at(const Problem &p, int item, int channel, Place at) {
    return output_channel(p, item, channel) + output_offset(p, at);
}

template <typename T> OUTLINED void finish_one(const Problem &p, int item, int channel, Place at, T sum) {
    Vector<T> line = {};
    line.at[0] = Affine<T>(p, channel)(sum);
    finish_line(p, output_at(p, item, channel, at), 1, 1, line);
}

/* A matrix product's sums, a vector at a time: consecutive pixels of one channel, or channels of one pixel. */
template <typename T> struct Pixels {
    int64_t offset; /* in the first channel */
    int first, count;
    bool is_line;

    DEVICE Pixels(const Problem &p, int pixel, int most) : first(pixel), count(min(most, per_vector<T>)) {
        int item = pixel;
        Place at = take_output(item, p);
        offset = output_at(p, item, 0, at);
        is_line = p.joins_outputs ? pixel - item * p.outputs.value <= p.outputs.value - count
                                  : at.x + count <= p.axis[2].out.value;
    }

    DEVICE void finish(const Problem &p, int channel, Vector<T> sums) const {
        if (is_line)
            return finish_line(p, offset + channel * p.y_channel_stride, p.axis[2].y_stride, count,
                               Affine<T>(p, channel)(sums));
        UNROLL
        for (int e = 0; e < per_vector<T>; e++) {
            int item = first + e;
            Place at = take_output(item, p);
            if (e < count)
                finish_one(p, item, channel, at, sums.at[e]);
        }
    }
};

template <typename T, int N = per_vector<T>> struct Channels {
    Affine<T> affine[N];
    int first, count;

    DEVICE Channels(const Problem &p, int channel, int most) : first(channel), count(min(most, N)) {
        UNROLL
        for (int e = 0; e < N; e++)
            affine[e] = Affine<T>(p, channel + min(e, count - 1));
    }

    DEVICE void finish(const Problem &p, int item, Place at, Packet<T, N> sums) const {
        UNROLL
        for (int e = 0; e < N; e++)
            sums.at[e] = affine[e](sums.at[e]);
        finish_line(p, output_at(p, item, first, at), (int)p.y_channel_stride, count, sums);
    }

    DEVICE void finish(const Problem &p, int pixel, Packet<T, N> sums) const {
        Place at = take_output(pixel, p);
        finish(p, pixel, at, sums);
    }
};

#endif
