/* The direct sum over shared-memory tiles. A thread holds one column of ROWS outputs for OUTS channels. The tile is
   stored in panels one vector wide, with the rows split by the stride's phases: so it is filled by whole vectors, and a
   thread's window lies at constant offsets. Odd pitches and odd ROWS keep the lanes on different banks. */
#include "gpu/kernels/finish.cuh"
#include "gpu/kernels/gather.cuh"

namespace {

using Direct = cvl_gpu_direct;

constexpr int longest_chunk = 8;

template <typename T> DEVICE void pack_direct(const Direct &a) {
    const Problem &p = a.problem;
    if (global_thread() >= (int64_t)p.groups * a.out_blocks.value * p.axis[0].taps.value * p.group_in * a.weight_size)
        return;
    int rest = (int)global_thread(), slot = rest % a.run_pitch;
    rest /= a.run_pitch;
    int across = rest % a.across_taps;
    rest /= a.across_taps;
    /* Run r holds taps r, r + runs, r + 2 * runs... */
    int along = take(rest, a.runs) + slot / a.block_outputs * a.runs.value, in = rest % p.group_in;
    rest /= p.group_in;
    Place tap = {take(rest, p.axis[0].taps), a.is_signal ? 0 : along, a.is_signal ? along : across};
    int out = take(rest, a.out_blocks) * a.block_outputs + slot % a.block_outputs;
    bool wanted = along < a.slide_taps && out < p.group_out.value;
    static_cast<T *>(a.weights)[global_thread()] =
        wanted ? read_weight<T>(p, rest * p.group_out.value + out, in, tap) : T{};
}

template <typename T> DEVICE int column_offset(int column, int pitch) {
    return (int)((unsigned)column / per_vector<T> * pitch + (unsigned)column % per_vector<T>);
}

/* TAPS consecutive taps of a run, for every tap across. */
template <int TAPS, typename T, int OUTS, int ROWS>
DEVICE void add_chunk(const Direct &a, T (&sums)[OUTS][ROWS], const T *x, int column, const T *w) {
    NO_UNROLL
    for (int tap = 0; tap < a.across_taps; tap++, column += a.across_dilation, w += a.run_pitch) {
        const T *top = x + column_offset<T>(column, a.pitch);
        T window[ROWS + TAPS - 1];
        UNROLL
        for (int i = 0; i < ROWS + TAPS - 1; i++)
            window[i] = load_aligned(top + i * per_vector<T>);
        Vector<T> weights = {};
        UNROLL
        for (int i = 0; i < TAPS * OUTS; i++) {
            if (i % per_vector<T> == 0)
                weights = load_vector(w + i);
            UNROLL
            for (int r = 0; r < ROWS; r++)
                sums[i % OUTS][r] =
                    multiply_add(weights.at[i % per_vector<T>], window[r + i / OUTS], sums[i % OUTS][r]);
        }
    }
}

/* The last chunk has its exact length: a padding tap of 0 would turn an Inf beside the window into a NaN. */
template <int TAPS, typename T, int OUTS, int ROWS>
DEVICE void add_up_to(int taps, const Direct &a, T (&sums)[OUTS][ROWS], const T *x, int column, const T *w) {
    if (taps >= TAPS)
        add_chunk<TAPS>(a, sums, x, column, w);
    else if constexpr (TAPS > 1)
        add_up_to<TAPS - 1>(taps, a, sums, x, column, w);
}

template <typename T, int OUTS, int ROWS>
DEVICE void add_channel(const Direct &a, T (&sums)[OUTS][ROWS], const T *x, int column, const T *w) {
    constexpr int V = per_vector<T>;
    NO_UNROLL
    for (int run = 0; run < a.runs.value; run++, w += a.across_taps * a.run_pitch) {
        int start = run * a.slide_dilation, phase = take(start, a.phases);
        int length = quotient(a.slide_taps - run + a.runs.value - 1, a.runs);
        const T *first = x + phase * a.phase_length + start * (a.is_signal ? 1 : V);
        NO_UNROLL
        for (int k = 0; k < length; k += longest_chunk)
            add_up_to<longest_chunk>(length - k, a, sums, first + k * V, column, w + k * OUTS);
    }
}

/* Whether each vector of a tile's rows lies wholly inside x, or wholly in a border of zeros. */
template <typename T> DEVICE bool has_whole_vectors(const Direct &a, int first) {
    const cvl_gpu_axis &axis = a.problem.axis[2];
    return (first >= 0 && first + a.columns <= axis.n) ||
           (!a.is_signal && axis.mode == CONVOLO_MODE_ZEROS && axis.n % per_vector<T> == 0);
}

/* The usual tile: whole aligned vectors, with nothing to convert. A thread keeps to one panel. */
template <typename T>
DEVICE bool copy_rows(const Direct &a, T *tile, int64_t base, Place origin, int channels, bool interior) {
    constexpr int V = per_vector<T>, batch = 4;
    const Problem &p = a.problem;
    const T *from = static_cast<const T *>(p.x) + base + origin.x;
    if (a.copied_rows == 0 || (uintptr_t)from % sizeof(Vector<T>) != 0 || !has_whole_vectors<T>(a, origin.x))
        return false;
    int first = (int)threadIdx.x, panel = take(first, a.row_vectors), step = a.copied_rows;
    int end = first >= step ? 0 : a.is_signal ? a.vectors : a.rows;
    bool inside = within(origin.x + panel * V, p.axis[2].n);
    from += panel * V;
    tile += panel * a.pitch;
    NO_UNROLL
    for (int c = 0; c < channels; c++, from += p.x_channel_stride, tile += a.tile_size) {
        if (interior) {
            int row_stride = a.is_signal ? V : p.axis[1].x_stride;
            const T *corner = from + (origin.z * p.axis[0].x_stride + origin.y * p.axis[1].x_stride);
            NO_UNROLL
            for (int row = first; row < end; row += batch * step) {
                UNROLL
                for (int i = 0; i < batch; i++)
                    if (int at = row + i * step; at < end)
                        copy_async<sizeof(Vector<T>)>(tile + at * V, corner + at * row_stride, true);
            }
            continue;
        }
        NO_UNROLL
        for (int row = first; row < end; row += step) {
            Sample start = locate_row(p, origin.z, origin.y + row);
            copy_async<sizeof(Vector<T>)>(tile + row * V, from + start.offset, start.present && inside);
        }
    }
    return true;
}

/* Any other tile: calls put(to, base, line) for each vector of each channel. */
template <typename T, typename Put>
DEVICE void stage_lines(const Direct &a, T *tile, int64_t base, Place origin, int channels, bool interior, Put put) {
    constexpr int V = per_vector<T>;
    const Problem &p = a.problem;
    NO_UNROLL
    for (int i = (int)threadIdx.x; i < a.vectors; i += (int)blockDim.x) {
        int row = i, inner = take(row, a.row_vectors);
        Place at = a.is_signal ? Place{0, 0, inner + row * V * a.phases.value} : Place{0, row, inner * V};
        Line line = locate_line<T>(p, origin + at, a.is_signal ? a.phases.value : 1, interior);
        T *to = tile + (a.is_signal ? inner * a.phase_length : inner * a.pitch + take(row, a.phases) * a.phase_length);
        NO_UNROLL
        for (int c = 0; c < channels; c++)
            put(to + c * a.tile_size + row * V, base + c * p.x_channel_stride, line);
    }
}

template <typename T> DEVICE void stage_tiles(const Direct &a, T *tile, int64_t base, Place origin, int channels) {
    const Problem &p = a.problem;
    bool interior = is_interior(p, origin, {1, a.rows, a.columns});
    if (!p.copies)
        stage_lines(a, tile, base, origin, channels, interior,
                    [&](T *to, int64_t from, const Line &line) { store_vector(to, gather_line<T>(p, from, line)); });
    else if (!copy_rows(a, tile, base, origin, channels, interior))
        stage_lines(a, tile, base, origin, channels, interior,
                    [&](T *to, int64_t from, const Line &line) { copy_line(p, to, from, line); });
}

/* Starts to copy the weights, then the tiles, of some channels. */
template <typename T>
DEVICE void stage(const Direct &a, T *buffer, int64_t base, const T *w, Place origin, int channels) {
    NO_UNROLL
    for (int i = (int)threadIdx.x * per_vector<T>; i < channels * a.weight_size; i += (int)blockDim.x * per_vector<T>)
        copy_async<sizeof(Vector<T>)>(buffer + i, w + i, true);
    stage_tiles(a, buffer + a.stage_channels * a.weight_size, base, origin, channels);
    commit_copies();
}

/* Finishes a tile of sums, which lies in shared memory in panels of that pitch, a vector at a time. */
template <typename T, int ROWS>
DEVICE void finish_tile(const Direct &a, int pitch, int item, int channel, Place first) {
    constexpr int V = per_vector<T>;
    const Problem &p = a.problem;
    int row = (int)threadIdx.x, panel = take(row, a.lines);
    int left = p.axis[2].out.value - first.x - panel * V;
    if (left <= 0)
        return;
    first.x += panel * V;
    int rows = min(a.height * ROWS, a.is_signal ? (left + V - 1) / V : p.axis[1].out.value - first.y);
    int shrink = a.is_signal ? V : 0, row_stride = a.is_signal ? advance(0, V, p.axis[2].y_stride) : p.axis[1].y_stride;
    int64_t offset = output_at(p, item, channel, first);
    const T *sums = shared_memory<T>() + panel * pitch;
    Affine<T> affine(p, channel);
    if (T *y = vector_outputs<T>(p, offset); y && row_stride % V == 0 && left >= (a.is_signal ? rows * V : V)) {
        UNROLL
        for (int i = 0; i < ROWS; i += V)
            if (int at = row + i * a.height; at < rows)
                finish_vector(p, y + at * row_stride, affine(load_vector(sums + at * V)));
        return;
    }
    NO_UNROLL
    for (; row < rows; row += V * a.height)
        finish_line(p, offset + row * row_stride, p.axis[2].y_stride, min(V, left - row * shrink),
                    affine(load_vector(sums + row * V)));
}

template <typename T, int ROWS, int OUTS> DEVICE void direct(const Direct &a) {
    constexpr int V = per_vector<T>;
    const Problem &p = a.problem;
    int item = (int)blockIdx.x, out_block = take(item, a.out_blocks), tile_rows = a.height * ROWS;
    Place first = take_place(item, p.axis[0].out, a.down, a.across);
    first.y *= tile_rows;
    first.x *= a.is_signal ? tile_rows * V : a.width.value;
    int group = take(item, a.groups), row = (int)threadIdx.x, column = take(row, a.width);
    row *= ROWS;

    const T *w = static_cast<const T *>(a.weights) +
                 (group * a.out_blocks.value + out_block) * p.axis[0].taps.value * p.group_in * a.weight_size;
    Place origin = window_start(p, first) + Place{0, 0, -a.lead};
    int stage_size = a.stage_channels * (a.weight_size + a.tile_size);
    int window = a.stage_channels * a.weight_size + row * V;
    T sums[OUTS][ROWS] = {};
    /* Each turn starts to load one stage and adds up the one before it, in the other buffer. */
    int depth = 0, channel = 0, ready = 0, buffer = 0;
    do {
        int loading = depth < p.axis[0].taps.value ? min(a.stage_channels, p.group_in - channel) : 0;
        if (loading)
            stage(a, shared_memory<T>() + buffer, input_channel(p, item, group * p.group_in + channel), w,
                  origin + Place{depth * p.axis[0].dilation, 0, 0}, loading);
        w += loading * a.weight_size;
        if ((channel += loading) == p.group_in)
            channel = 0, depth++;
        buffer = stage_size - buffer;
        NO_UNROLL
        for (int c = 0; c < ready; c++)
            add_channel(a, sums, shared_memory<T>() + buffer + window + c * a.tile_size,
                        column * a.across_stride + a.lead, shared_memory<T>() + buffer + c * a.weight_size);
        ready = loading;
        wait_for_copies<0>();
        __syncthreads();
    } while (ready);

    int pitch = (tile_rows | 1) * V, outs = OUTS == 1 ? 1 : min(OUTS, p.group_out.value - out_block * OUTS);
    T *own = shared_memory<T>() + column_offset<T>(column, pitch) + row * V;
    NO_UNROLL
    for (int o = 0; o < outs; o++) {
        if (o > 0)
            __syncthreads();
        UNROLL
        for (int i = 0; i < OUTS * ROWS; i++)
            if (i / ROWS == o)
                store_aligned(own + i % ROWS * V, sums[i / ROWS][i % ROWS]);
        __syncthreads();
        finish_tile<T, ROWS>(a, pitch, item, group * p.group_out.value + out_block * OUTS + o, first);
    }
}

} // namespace

CVL_KERNELS(cvl_pack_direct, Direct, CVL_GPU_THREADS, pack_direct)
CVL_KERNEL(cvl_direct_7x1_f32, Direct, CVL_GPU_THREADS, 3, direct<float, 7, 1>)
CVL_KERNEL(cvl_direct_7x1_f64, Direct, CVL_GPU_THREADS, 2, direct<double, 7, 1>)
CVL_KERNEL(cvl_direct_7x1_c64, Direct, CVL_GPU_THREADS, 2, direct<c64, 7, 1>)
CVL_KERNEL(cvl_direct_7x1_c128, Direct, CVL_GPU_THREADS, 1, direct<c128, 7, 1>)
CVL_KERNEL(cvl_direct_15x1_f32, Direct, CVL_GPU_THREADS, 2, direct<float, 15, 1>)
CVL_KERNEL(cvl_direct_3x4_f32, Direct, CVL_GPU_THREADS, 2, direct<float, 3, 4>)
CVL_KERNEL(cvl_direct_7x8_f32, Direct, CVL_GPU_THREADS, 2, direct<float, 7, 8>)
