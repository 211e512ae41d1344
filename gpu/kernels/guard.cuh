/* Keeps each output of a transform accurate beside its own window. A transform's round-off follows the top, the largest
   magnitude, of all that it reads. So its sum stands only if the window holds a sample of some share of the top, and is
   otherwise done again. docs/gpu.md has the method. */
#ifndef CVL_GPU_KERNELS_GUARD_CUH
#define CVL_GPU_KERNELS_GUARD_CUH

#include "gpu/kernels/gather.cuh"

/* Of one output channel's weights. */
template <typename R> struct Facts {
    R total, sum;      /* with their signs, and of their magnitudes */
    R share;           /* of the top that a window must reach */
    R floor;           /* the round-off as a share of the top, if no weight is negative; else 0 */
    R lowest, highest; /* tops with which a transform neither underflows nor overflows */
};
static_assert(sizeof(Facts<float>) == CVL_GPU_FACTS * sizeof(float), "the host reserves their memory");

/* It allows an error of 52 round-offs in single precision, and of 70 in double, of the top times the sum of the
   weights' magnitudes. */
template <typename R> constexpr R fourier_share = is_float<R> ? (R)1 / 32 : (R)1 / 128;

constexpr unsigned unreachable_level = ~0U;

/* What one output channel asks of the sums that it got from samples with that top. */
template <typename R> struct Verdict {
    unsigned needed; /* the level that a window must reach */
    R floor;

    DEVICE Verdict(const Problem &p, int channel, unsigned top_level, bool has_negative) {
        const Facts<R> &facts = static_cast<const Facts<R> *>(p.facts)[channel];
        R top = value_of<R>(top_level);
        bool in_range = top_level == 0 || (top >= facts.lowest && top <= facts.highest);
        needed = in_range ? level(top * facts.share) : unreachable_level;
        floor = facts.floor == 0 || has_negative ? facts.floor * top : (R)INFINITY;
    }

    /* Round-off must not make a sum of non-negative terms negative. */
    template <typename T, int N> DEVICE void lift(Packet<T, N> &sums) const {
        if constexpr (!is_complex<T>) {
            if (!(floor > 0))
                return;
            UNROLL
            for (int e = 0; e < N; e++)
                sums.at[e] = sums.at[e] < 0 && sums.at[e] >= -floor ? 0 : sums.at[e];
        }
    }
};

/* The top of the samples that a thread has seen, and whether any was negative. */
struct Scan {
    unsigned top = 0;
    bool has_negative = false;

    template <typename T> DEVICE void see(T sample) {
        top = max(top, level(sample));
        if constexpr (!is_complex<T>)
            has_negative |= sample < 0;
    }

    DEVICE void report(unsigned *top_word, unsigned *negative_word) const {
        raise_word(top_word, top);
        if (has_negative)
            *negative_word = 1;
    }
};

struct Taps {
    int first, end;
};

/* Those of an output's taps that can meet anything but the border's zeros. */
DEVICE Taps live_taps(const Problem &p, const cvl_gpu_axis &a, int output) {
    int start = window_start(a, output), taps = a.taps.value;
    if (a.mode != CONVOLO_MODE_ZEROS || p.edits || (start >= 0 && start + (taps - 1) * a.dilation < a.n))
        return {0, taps};
    return {start < 0 ? (a.dilation - 1 - start) / a.dilation : 0,
            start < a.n ? min(taps, (a.n - 1 - start) / a.dilation + 1) : 0};
}

/* One output's sum over the plain weights, or else `known` as soon as a sample reaches the level `enough`. It adds in
   double precision, since the chain may be of any length. */
template <typename T>
OUTLINED T plain_sum(const Problem &p, int item, int channel, Place output, unsigned enough = unreachable_level,
                     T known = {}) {
    constexpr int batch = 4;
    Taps zs = live_taps(p, p.axis[0], output.z), ys = live_taps(p, p.axis[1], output.y);
    Taps xs = live_taps(p, p.axis[2], output.x);
    Place start = window_start(p, output);
    int64_t base = input_channel(p, item, first_input(p, channel));
    const T *weights = static_cast<const T *>(p.plain) + channel * p.group_in * p.taps;
    Wide<T> sum = {};
    for (int z = zs.first; z < zs.end; z++)
        for (int y = ys.first; y < ys.end; y++) {
            Sample row = locate_row(p, start.z + z * p.axis[0].dilation, start.y + y * p.axis[1].dilation), at[batch];
            NO_UNROLL
            for (int x = xs.first; x < xs.end; x += batch) {
                int count = min(batch, xs.end - x);
                locate_in_row(p, row, start.x + x * p.axis[2].dilation, p.axis[2].dilation, count, at);
                const T *w = weights + (z * p.axis[1].taps.value + y) * p.axis[2].taps.value + x;
                NO_UNROLL
                for (int c = 0; c < p.group_in; c++) {
                    Packet<T, 1> samples[batch];
                    gather(p, base + c * p.x_channel_stride, at, samples);
                    T part = {};
                    unsigned top = 0;
                    UNROLL
                    for (int i = 0; i < batch; i++) {
                        if (i < count) {
                            part = multiply_add(load_aligned(w + c * p.taps + i), samples[i].at[0], part);
                            top = max(top, level(samples[i].at[0]));
                        }
                    }
                    if (top >= enough)
                        return known;
                    sum = sum + convert<Wide<T>>(part);
                }
            }
        }
    return convert<T>(sum);
}

/* Replaces those sums of a line, `step` outputs apart, whose windows do not reach the level. */
template <typename T, int N>
OUTLINED Packet<T, N> confirm(const Problem &p, int item, int channel, Place first, int step, int count,
                              unsigned needed, Packet<T, N> sums) {
    UNROLL
    for (int e = 0; e < N; e++)
        if (e < count)
            sums.at[e] = plain_sum<T>(p, item, channel, first + Place{0, 0, e * step}, needed, sums.at[e]);
    return sums;
}

#endif
