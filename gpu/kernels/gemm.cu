/* Implicit GEMM: rows are output channels, columns are pixels, and the terms of the sum run over taps, then channels.
   A block makes ROWS x COLUMNS sums, and a thread M x N of them, in pieces of one vector. Each loading thread walks
   a contiguous range of terms for one pixel, so it applies the border map only when its tap changes. */
#include "gpu/kernels/problem.cuh"

namespace {

using Gemm = cvl_gpu_gemm;

constexpr int stages = CVL_GPU_GEMM_STAGES;
template <typename T> constexpr int step_terms = CVL_GPU_GEMM_STEP_BYTES / sizeof(T);

template <typename T> DEVICE void pack_gemm(const Gemm &a) {
    const Problem &p = a.sums.problem;
    if (global_thread() >= (int64_t)p.groups * a.row_tiles.value * a.splits.value * a.steps * step_terms<T> * a.rows)
        return;
    int rest = (int)global_thread(), row = rest % a.rows;
    rest /= a.rows;
    int slot = rest % step_terms<T>, share = step_terms<T> / a.loaders;
    rest /= step_terms<T>;
    int step = rest % a.steps;
    rest /= a.steps;
    int term = ((take(rest, a.splits) * a.loaders + slot / share) * a.steps + step) * share + slot % share;
    int out = take(rest, a.row_tiles) * a.rows + row, in = take(term, a.channels);
    bool wanted = out < p.group_out.value && term < p.taps;
    static_cast<T *>(a.weights)[global_thread()] =
        wanted ? read_weight<T>(p, rest * p.group_out.value + out, in, take_tap(term, p)) : T{};
}

/* One pixel's samples, term after term. */
template <typename T> struct Cursor {
    const T *x, *from;
    Place start;
    int tap, channel;
    bool present;

    DEVICE void seek(const Problem &p) {
        int rest = tap;
        Sample sample = locate(p, start + dilated(p, take_tap(rest, p)));
        present = sample.present && tap < p.taps;
        from = x + channel * p.x_channel_stride + sample.offset;
    }

    DEVICE void wrap(const Problem &p) {
        if (channel == p.group_in) {
            channel = 0;
            tap++;
            seek(p);
        }
    }

    template <int COUNT, int PITCH> DEVICE void stage(const Problem &p, T *to) {
        wrap(p);
        if (channel + COUNT <= p.group_in) {
            UNROLL
            for (int i = 0; i < COUNT; i++, from += p.x_channel_stride)
                stage_element(to + i * PITCH, from, present);
            channel += COUNT;
            return;
        }
        NO_UNROLL
        for (int i = 0; i < COUNT; i++, from += p.x_channel_stride, channel++) {
            wrap(p);
            stage_element(to + i * PITCH, from, present);
        }
    }
};

/* A thread's COUNT elements of a line of LENGTH lie in vectors spread evenly along it. */
template <int LENGTH, typename T, int COUNT> DEVICE void load_fragment(T (&to)[COUNT], const T *from) {
    constexpr int V = per_vector<T>;
    UNROLL
    for (int i = 0; i < COUNT; i += V) {
        Vector<T> vector = *reinterpret_cast<const Vector<T> *>(from + i * (LENGTH / COUNT));
        UNROLL
        for (int j = 0; j < V; j++)
            to[i + j] = vector.at[j];
    }
}

template <int ROWS, int COLUMNS, typename T, int M, int N>
DEVICE void add_step(T (&sums)[M][N], const T *w, const T *x) {
    UNROLL
    for (int k = 0; k < step_terms<T>; k++) {
        T left[M], right[N];
        load_fragment<ROWS>(left, w + k * ROWS);
        load_fragment<COLUMNS>(right, x + k * COLUMNS);
        UNROLL
        for (int i = 0; i < M; i++) {
            UNROLL
            for (int j = 0; j < N; j++)
                sums[i][j] = multiply_add(left[i], right[j], sums[i][j]);
        }
    }
}

/* Writes one pixel's sums for every loaders-th row in [first, end) of the group; `line` holds them from `first` on. */
template <int COLUMNS, int LOADERS, typename T>
DEVICE void write_rows(const Gemm &a, const T *line, int group, int split, int pixel, int first, int end) {
    const Problem &p = a.sums.problem;
    int channel = group * p.group_out.value + first, item = pixel;
    if (a.splits.value > 1) {
        T *sums = static_cast<T *>(a.sums.sums) + ((int64_t)split * out_channels(p) + channel) * a.sums.count.value;
        for (int r = (int)threadIdx.x / COLUMNS; r < end - first; r += LOADERS)
            store_aligned(sums + (int64_t)r * a.sums.count.value + pixel, load_aligned(line + r * COLUMNS));
        return;
    }
    int offset = output_offset(p, take_output(item, p));
    T *y = output_channel<T>(p, item, channel) + offset;
    for (int r = (int)threadIdx.x / COLUMNS; r < end - first; r += LOADERS)
        finish(p, y + r * p.y_channel_stride, load_aligned(line + r * COLUMNS), read_bias<T>(p, channel + r));
}

/* A block's share of the product, and one thread's pixel. */
struct Share {
    int row_tile, pixel, split, group;
};

template <int COLUMNS> DEVICE Share share_of(const Gemm &a, int block) {
    int row_tile = take(block, a.row_tiles), pixel = take(block, a.column_tiles) * COLUMNS + (int)threadIdx.x % COLUMNS;
    int split = take(block, a.splits);
    return {row_tile, pixel, split, block};
}

template <typename T, int ROWS, int COLUMNS, int M, int N> DEVICE void gemm(const Gemm &a) {
    constexpr int V = per_vector<T>, K = step_terms<T>, threads = ROWS / M * (COLUMNS / N), loaders = threads / COLUMNS;
    constexpr int share = K / loaders, stage_size = K * (ROWS + COLUMNS), band = ROWS / M * V;
    static_assert(band * COLUMNS <= stages * stage_size, "a band of sums must fit in the stages' memory");
    const Problem &p = a.sums.problem;
    int thread = (int)threadIdx.x;
    auto [row_tile, pixel, split, group] = share_of<COLUMNS>(a, (int)blockIdx.x);
    int row = thread / (COLUMNS / N) * V, column = thread % (COLUMNS / N) * V;

    Cursor<T> cursor;
    int item = min(pixel, a.sums.count.value - 1);
    cursor.start = window_start(p, take_output(item, p));
    cursor.x = input_channel<T>(p, item, group * p.group_in);
    cursor.tap = (split * loaders + thread / COLUMNS) * a.steps * share;
    cursor.channel = take(cursor.tap, a.channels);
    cursor.seek(p);
    const T *w = static_cast<const T *>(a.weights) + thread * V +
                 ((group * a.row_tiles.value + row_tile) * a.splits.value + split) * a.steps * K * ROWS;

    T *shared = shared_memory<T>(), sums[M][N] = {};
    int filling = 0;
    NO_UNROLL
    for (int step = 1 - stages; step < a.steps; step++) {
        wait_for_copies<stages - 2>();
        __syncthreads();
        if (step + stages - 1 < a.steps) {
            UNROLL
            for (int i = 0; i < K * ROWS; i += threads * V)
                if (K * ROWS % (threads * V) == 0 || i + thread * V < K * ROWS)
                    copy_async<16>(shared + filling + i + thread * V, w + i, true);
            w += K * ROWS;
            cursor.template stage<share, COLUMNS>(p, shared + filling + K * ROWS + thread / COLUMNS * share * COLUMNS +
                                                         thread % COLUMNS);
        }
        commit_copies();
        filling = filling == (stages - 1) * stage_size ? 0 : filling + stage_size;
        if (step >= 0)
            add_step<ROWS, COLUMNS>(sums, shared + filling + row, shared + filling + K * ROWS + column);
    }

    /* Found again, behind a 0 that the compiler cannot see: held through the loop, it spills on sm_120. */
    Share own = share_of<COLUMNS>(a, (int)blockIdx.x + min(filling, 0));
    /* Band by band through shared memory, so that neighbouring threads write neighbouring pixels. */
    UNROLL
    for (int i = 0; i < M; i += V) {
        __syncthreads();
        UNROLL
        for (int r = 0; r < V; r++) {
            UNROLL
            for (int j = 0; j < N; j += V) {
                Vector<T> vector;
                UNROLL
                for (int e = 0; e < V; e++)
                    vector.at[e] = sums[i + r][j + e];
                *reinterpret_cast<Vector<T> *>(shared + (row + r) * COLUMNS + column + j * (COLUMNS / N)) = vector;
            }
        }
        __syncthreads();
        int first = own.row_tile * ROWS + i / V * band;
        if (own.pixel < a.sums.count.value && first < p.group_out.value)
            write_rows<COLUMNS, loaders>(a, shared + thread % COLUMNS, own.group, own.split, own.pixel, first,
                                         min(first + band, p.group_out.value));
    }
}

} // namespace

CVL_KERNELS(cvl_pack_gemm, Gemm, CVL_GPU_THREADS, pack_gemm)
CVL_KERNEL(cvl_gemm_128x128_f32, Gemm, 256, 2, gemm<float, 128, 128, 8, 8>)
CVL_KERNEL(cvl_gemm_64x128_f32, Gemm, 128, 3, gemm<float, 64, 128, 8, 8>)
CVL_KERNEL(cvl_gemm_32x128_f32, Gemm, 128, 4, gemm<float, 32, 128, 8, 4>)
CVL_KERNEL(cvl_gemm_64x64_f32, Gemm, 128, 4, gemm<float, 64, 64, 8, 4>)
CVL_KERNEL(cvl_gemm_32x64_f32, Gemm, 128, 4, gemm<float, 32, 64, 4, 4>)
CVL_KERNEL(cvl_gemm_32x64_f64, Gemm, 128, 3, gemm<double, 32, 64, 4, 4>)
CVL_KERNEL(cvl_gemm_32x64_c64, Gemm, 128, 3, gemm<c64, 32, 64, 4, 4>)
CVL_KERNEL(cvl_gemm_32x64_c128, Gemm, 128, 2, gemm<c128, 32, 64, 4, 4>)
