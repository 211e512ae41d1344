/* The direct sum over shared-memory tiles. A thread holds ROWS consecutive outputs along axis 1 for OUTS channels.
   The tile is stored with axis 1 innermost and split by the stride's phases, so that a thread's window is always
   contiguous; odd pitches and odd ROWS keep the lanes on different banks. */
#include "gpu/kernels/problem.cuh"

namespace {

using Direct = cvl_gpu_direct;

constexpr int longest_chunk = 8;

/* Run r holds taps r, r + runs, r + 2 * runs... */
DEVICE int run_length(const Direct &a, int run) {
    int taps = a.problem.axis[1].taps.value;
    return a.runs == taps ? 1 : quotient(taps - run + a.phases.value - 1, a.phases);
}

template <typename T> DEVICE void pack_direct(const Direct &a) {
    const Problem &p = a.problem;
    if (global_thread() >= (int64_t)p.groups * a.out_blocks.value * p.axis[0].taps.value * p.group_in * a.weight_size)
        return;
    int rest = (int)global_thread(), slot = rest % a.run_pitch;
    rest /= a.run_pitch;
    Place tap;
    tap.x = take(rest, p.axis[2].taps);
    tap.y = rest % a.runs + slot / a.block_outputs * a.runs;
    rest /= a.runs;
    int in = rest % p.group_in;
    rest /= p.group_in;
    tap.z = take(rest, p.axis[0].taps);
    int out = take(rest, a.out_blocks) * a.block_outputs + slot % a.block_outputs;
    bool wanted = tap.y < p.axis[1].taps.value && out < p.group_out.value;
    static_cast<T *>(a.weights)[global_thread()] =
        wanted ? read_weight<T>(p, rest * p.group_out.value + out, in, tap) : T{};
}

/* TAPS consecutive taps of a run, for every tap on axis 2. */
template <int TAPS, typename T, int OUTS, int ROWS>
DEVICE void add_chunk(const Direct &a, T (&sums)[OUTS][ROWS], const T *x, const T *w) {
    const cvl_gpu_axis &across = a.problem.axis[2];
    NO_UNROLL
    for (int column = 0; column < across.taps.value; column++, x += across.dilation * a.pitch, w += a.run_pitch) {
        T window[ROWS + TAPS - 1];
        UNROLL
        for (int i = 0; i < ROWS + TAPS - 1; i++)
            window[i] = load_aligned(x + i);
        Vector<T> weights = {};
        UNROLL
        for (int i = 0; i < TAPS * OUTS; i++) {
            if (i % per_vector<T> == 0)
                weights = *reinterpret_cast<const Vector<T> *>(w + i);
            UNROLL
            for (int r = 0; r < ROWS; r++)
                sums[i % OUTS][r] =
                    multiply_add(weights.at[i % per_vector<T>], window[r + i / OUTS], sums[i % OUTS][r]);
        }
    }
}

/* The last chunk has its exact length: a padding tap of 0 would turn an Inf beside the window into a NaN. */
template <int TAPS, typename T, int OUTS, int ROWS>
DEVICE void add_up_to(int taps, const Direct &a, T (&sums)[OUTS][ROWS], const T *x, const T *w) {
    if (taps >= TAPS)
        add_chunk<TAPS>(a, sums, x, w);
    else if constexpr (TAPS > 1)
        add_up_to<TAPS - 1>(taps, a, sums, x, w);
}

template <typename T, int OUTS, int ROWS>
DEVICE void add_channel(const Direct &a, T (&sums)[OUTS][ROWS], const T *x, const T *w) {
    NO_UNROLL
    for (int run = 0; run < a.runs; run++, w += a.problem.axis[2].taps.value * a.run_pitch) {
        int start = run * a.problem.axis[1].dilation, phase = take(start, a.phases), length = run_length(a, run);
        NO_UNROLL
        for (int k = 0; k < length; k += longest_chunk)
            add_up_to<longest_chunk>(length - k, a, sums, x + phase * a.phase_length + start + k, w + k * OUTS);
    }
}

/* Starts to copy the weights, then the tiles, of some channels. */
template <typename T>
DEVICE void stage(const Direct &a, T *buffer, const T *x, const T *w, Place origin, int channels) {
    const Problem &p = a.problem;
    for (int i = (int)threadIdx.x * per_vector<T>; i < channels * a.weight_size; i += (int)blockDim.x * per_vector<T>)
        copy_async<16>(buffer + i, w + i, true);
    T *tile = buffer + a.stage_channels * a.weight_size;
    NO_UNROLL
    for (int i = (int)threadIdx.x; i < a.rows * a.columns.value; i += (int)blockDim.x) {
        int row = i, column = take(row, a.columns);
        Sample sample = locate(p, origin + Place{0, row, column});
        int phase = take(row, a.phases);
        T *to = tile + column * a.pitch + phase * a.phase_length + row;
        const T *from = x + sample.offset;
        stage_element(to, from, sample.present);
        NO_UNROLL
        for (int c = 1; c < channels; c++)
            stage_element(to += a.tile_size, from += p.x_channel_stride, sample.present);
    }
    commit_copies();
}

/* A tile one lane wide passes through shared memory, so that neighbouring threads write neighbouring outputs. */
template <typename T, int ROWS>
DEVICE void write_outputs(const Direct &a, T (&sums)[ROWS], int item, int channel, Place first, int row) {
    const Problem &p = a.problem;
    int step = 1;
    if (a.width.value == 1) {
        T *line = shared_memory<T>();
        __syncthreads();
        UNROLL
        for (int r = 0; r < ROWS; r++)
            store_aligned(line + row + r, sums[r]);
        __syncthreads();
        row = (int)threadIdx.x;
        step = a.height;
        UNROLL
        for (int r = 0; r < ROWS; r++)
            sums[r] = load_aligned(line + row + r * step);
    }
    first.y += row;
    if (!is_output(p, first))
        return;
    T *y = output_channel<T>(p, item, channel) + output_offset(p, first), bias = read_bias<T>(p, channel);
    UNROLL
    for (int r = 0; r < ROWS; r++)
        if (first.y + r * step < p.axis[1].out.value)
            finish(p, y + r * step * p.axis[1].y_stride, sums[r], bias);
}

template <typename T, int ROWS, int OUTS> DEVICE void direct(const Direct &a) {
    const Problem &p = a.problem;
    int item = (int)blockIdx.x, out_block = take(item, a.out_blocks);
    Place first = take_place(item, p.axis[0].out, a.down, a.across);
    first.y *= a.height * ROWS;
    first.x *= a.width.value;
    int group = take(item, a.groups), row = (int)threadIdx.x, column = take(row, a.width);
    row *= ROWS;

    const T *x = input_channel<T>(p, item, group * p.group_in);
    const T *w = static_cast<const T *>(a.weights) +
                 (group * a.out_blocks.value + out_block) * p.axis[0].taps.value * p.group_in * a.weight_size;
    Place origin = window_start(p, first);
    int stage_size = a.stage_channels * (a.weight_size + a.tile_size);
    int window = a.stage_channels * a.weight_size + column * p.axis[2].stride * a.pitch + row;
    T sums[OUTS][ROWS] = {};
    /* Each turn starts to load one stage and adds up the one before it, in the other buffer. */
    int depth = 0, channel = 0, ready = 0, buffer = 0;
    do {
        int loading = depth < p.axis[0].taps.value ? min(a.stage_channels, p.group_in - channel) : 0;
        if (loading)
            stage(a, shared_memory<T>() + buffer, x + channel * p.x_channel_stride, w,
                  origin + Place{depth * p.axis[0].dilation, 0, 0}, loading);
        w += loading * a.weight_size;
        if ((channel += loading) == p.group_in)
            channel = 0, depth++;
        buffer = stage_size - buffer;
        NO_UNROLL
        for (int c = 0; c < ready; c++)
            add_channel(a, sums, shared_memory<T>() + buffer + window + c * a.tile_size,
                        shared_memory<T>() + buffer + c * a.weight_size);
        ready = loading;
        if (ready) {
            wait_for_copies<0>();
            __syncthreads();
        }
    } while (ready);

    first.x += column;
    UNROLL
    for (int o = 0; o < OUTS; o++)
        if (out_block * OUTS + o < p.group_out.value)
            write_outputs(a, sums[o], item, group * p.group_out.value + out_block * OUTS + o, first, row);
}

} // namespace

CVL_KERNELS(cvl_pack_direct, Direct, CVL_GPU_THREADS, pack_direct)
CVL_KERNEL(cvl_direct_7x1_f32, Direct, CVL_GPU_THREADS, 5, direct<float, 7, 1>)
CVL_KERNEL(cvl_direct_7x1_f64, Direct, CVL_GPU_THREADS, 2, direct<double, 7, 1>)
CVL_KERNEL(cvl_direct_7x1_c64, Direct, CVL_GPU_THREADS, 2, direct<c64, 7, 1>)
CVL_KERNEL(cvl_direct_7x1_c128, Direct, CVL_GPU_THREADS, 1, direct<c128, 7, 1>)
CVL_KERNEL(cvl_direct_15x1_f32, Direct, CVL_GPU_THREADS, 3, direct<float, 15, 1>)
CVL_KERNEL(cvl_direct_3x4_f32, Direct, CVL_GPU_THREADS, 2, direct<float, 3, 4>)
CVL_KERNEL(cvl_direct_7x8_f32, Direct, CVL_GPU_THREADS, 2, direct<float, 7, 8>)
