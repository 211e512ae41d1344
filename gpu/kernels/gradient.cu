/* The weight gradient's direct sums, and the end of every algorithm's. A tree adds up a block's threads, and a second
   kernel the blocks. The order is fixed, so the bits are too. */
#include "gpu/kernels/gather.cuh"

namespace {

using Gradient = cvl_gpu_gradient;

constexpr int run = CVL_GPU_RUN;

/* How many of first, first + step, ... are below the end, up to a run's. */
DEVICE int count_of(int first, int step, int end) {
    return first >= end ? 0 : step == 1 ? min(run, end - first) : min(run, (end - first + step - 1) / step);
}

/* Output r and tap k of a run meet sample r + k of its window. The last sum is the bias's. */
template <typename T>
DEVICE void add_run(const Gradient &a, T (&sums)[run + 1], int item, int out, int in, Place tap, int taps) {
    const Problem &p = a.problem;
    Place output;
    output.y = take(item, p.axis[1].out);
    output.x = take(item, a.phases);
    output.x += take(item, a.runs) * run * a.period;
    output.z = take(item, p.axis[0].out);
    int outputs = count_of(output.x, a.period, p.axis[2].out.value);
    if (outputs == 0)
        return;
    Sample where[run], at[2 * run - 1];
    Packet<T, 1> dy[run], x[2 * run - 1];
    UNROLL
    for (int r = 0; r < run; r++)
        where[r] = {advance(output_offset(p, output), r, advance(0, a.period, p.axis[2].y_stride)), r < outputs};
    load_packets(static_cast<const T *>(p.y) + output_channel(p, item, out), where, dy);
    if (taps > 0) {
        Place start = window_start(p, output) + tap;
        locate_in_row(p, locate_row(p, start.z, start.y), start.x, advance(0, a.period, p.axis[2].stride),
                      outputs + taps - 1, at);
        load_packets(static_cast<const T *>(p.x) + input_channel(p, item, in), at, x);
        UNROLL
        for (int k = 0; k < run; k++) {
            if (k >= taps)
                break;
            UNROLL
            for (int r = 0; r < run; r++)
                if (r < outputs) /* or an Inf beside the window would make a NaN */
                    sums[k] = multiply_add(dy[r].at[0], conjugate(x[r + k].at[0]), sums[k]);
        }
    }
    UNROLL
    for (int r = 0; r < run; r++)
        sums[run] = sums[run] + dy[r].at[0];
}

template <typename T> DEVICE void sum_gradient(const Gradient &a) {
    const Problem &p = a.problem;
    int lanes = 1 << a.lane_bits, thread = (int)threadIdx.x;
    int split = (int)blockIdx.x, chunk = take(split, a.chunks), row = take(split, a.tap_rows);
    int in = take(split, a.pair_blocks) * lanes + (thread & (lanes - 1));
    bool exists = in < a.pairs, sums_bias = chunk == 0 && row == 0;
    int out = take(in, a.channels), rest = row * p.axis[2].taps.value;
    Place tap = take_tap(rest, p);
    tap.x = take(chunk, a.tap_phases);
    tap.x += chunk * run * a.tap_period;
    int taps = a.sums ? count_of(tap.x, a.tap_period, p.axis[2].taps.value) : 0;

    T sums[run + 1] = {};
    int begin = split * a.split_runs, count = exists ? min(a.split_runs, a.all_runs - begin) : 0;
    NO_UNROLL
    for (int i = thread >> a.lane_bits; i < count; i += (int)blockDim.x >> a.lane_bits)
        add_run(a, sums, begin + i, out, first_input(p, out) + in, dilated(p, tap), taps);

    int64_t result = (int64_t)split * a.channels.value + out;
    bool writes = exists && thread < lanes;
    UNROLL
    for (int k = 0; k < run; k++) {
        if (k >= taps)
            break;
        T sum = add_across_block(sums[k], lanes);
        if (writes)
            static_cast<T *>(
                a.sums)[(result * p.group_in + in) * p.taps + row * p.axis[2].taps.value + tap.x + k * a.tap_period] =
                sum;
    }
    if (!sums_bias)
        return;
    T sum = add_across_block(sums[run], lanes);
    if (writes && in == 0)
        static_cast<T *>(a.bias_sums)[result] = sum;
}

template <typename T> DEVICE void finish_gradient(const cvl_gpu_gradient_sums &a) {
    const Problem &p = a.problem;
    int lanes = 1 << a.lane_bits, weights = out_channels(p) * a.terms.value;
    int64_t result = (int64_t)blockIdx.x * lanes + ((int)threadIdx.x & (lanes - 1));
    bool is_bias = result >= weights, exists = !is_bias || (a.dbias && result - weights < out_channels(p));
    int out = exists ? (int)(result - is_bias * weights) : 0, term = is_bias ? 0 : take(out, a.terms);
    int64_t pitch = is_bias ? 1 : a.pitch;
    const T *from = static_cast<const T *>(is_bias ? a.bias_sums : a.sums) + out * pitch + term;
    int splits = !exists ? 0 : is_bias ? a.bias_splits : a.splits;
    Wide<T> total = {};
    for (int split = (int)threadIdx.x >> a.lane_bits; split < splits; split += (int)blockDim.x >> a.lane_bits)
        total = total + convert<Wide<T>>(load_aligned(from + (int64_t)split * out_channels(p) * pitch));
    T sum = convert<T>(add_across_block(total, lanes));
    if (!exists || (int)threadIdx.x >= lanes)
        return;
    int in = a.by_pixel ? take(term, a.group_in) : 0;
    Place tap = take_tap(term, p);
    T *to = is_bias ? static_cast<T *>(a.dbias) + out : static_cast<T *>(a.dw) + weight_offset(p, out, in + term, tap);
    sum = scalar<T>(p, CVL_GPU_ALPHA) * (p.conjugate && !is_bias ? conjugate(sum) : sum);
    *to = p.reads_output ? multiply_add(scalar<T>(p, CVL_GPU_BETA), *to, sum) : sum;
}

} // namespace

CVL_KERNELS_FOR(2, cvl_sum_gradient, Gradient, CVL_GPU_THREADS, sum_gradient)
CVL_KERNELS(cvl_finish_gradient, cvl_gpu_gradient_sums, CVL_GPU_THREADS, finish_gradient)
