/* Implicit GEMM: rows are output channels, columns are pixels, and the terms of the sum run over taps, then channels.
   A block makes ROWS x COLUMNS sums, and a thread M x N of them. Each loading thread follows one pixel, so it applies
   the border map only when its tap changes. With the channels first, neighbouring threads load neighbouring pixels,
   and a stage is [term][pixel]. With them LAST, they load neighbouring vectors of one pixel's channels, and it is
   [vector of terms][pixel][term]. */
#include "gpu/kernels/finish.cuh"
#include "gpu/kernels/gather.cuh"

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
    int slot = rest % step_terms<T>, share = step_terms<T> / a.ranges;
    rest /= step_terms<T>;
    int step = rest % a.steps;
    rest /= a.steps;
    int term = ((take(rest, a.splits) * a.ranges + slot / share) * a.steps + step) * share + slot % share;
    int out = take(rest, a.row_tiles) * a.rows + row, in = take(term, a.channels);
    bool wanted = out < p.group_out.value && term < p.taps;
    static_cast<T *>(a.weights)[global_thread()] =
        wanted ? read_weight<T>(p, rest * p.group_out.value + out, in, take_tap(term, p)) : T{};
}

/* Up to a stage's share of one position's channels, `pitch` apart in shared memory. */
template <typename T>
OUTLINED void convert_channels(const Problem &p, T *to, int pitch, int64_t from, int count, bool present) {
    NO_UNROLL
    for (int c = 0; c < count; c += per_vector<T>) {
        Packet<T, 1> samples[per_vector<T>][1];
        UNROLL
        for (int i = 0; i < per_vector<T>; i++)
            gather(p, from + (c + i) * p.x_channel_stride, {Sample{0, present && c + i < count}}, samples[i]);
        UNROLL
        for (int i = 0; i < per_vector<T>; i++)
            if (c + i < count)
                store_aligned(to + (c + i) * pitch, samples[i][0].at[0]);
    }
}

template <typename T> OUTLINED void convert_vector(const Problem &p, T *to, int64_t from, bool present) {
    store_vector(to, gather_channels<T>(p, from, {0, present}, per_vector<T>));
}

/* One pixel's samples, term after term. Terms past the last are zeros, whatever the border holds. */
template <typename T, bool CONVERTS> struct Cursor {
    int64_t base, from;
    Place start;
    int tap, channel;
    bool present;

    DEVICE void seek(const Problem &p) {
        int rest = tap;
        Sample sample = locate(p, start + dilated(p, take_tap(rest, p)));
        present = sample.present && tap < p.taps;
        from = base + channel * p.x_channel_stride + sample.offset;
    }

    DEVICE void wrap(const Problem &p) {
        if (channel < p.group_in)
            return;
        do
            channel -= p.group_in, tap++;
        while (channel >= p.group_in);
        seek(p);
    }

    DEVICE bool converts(const Problem &p) const { return CONVERTS && !p.copies && tap < p.taps; }

    template <int COUNT, int PITCH> DEVICE void stage_adjacent(const Problem &p, T *to) {
        const T *x = static_cast<const T *>(p.x) + from;
        if (converts(p)) {
            convert_channels(p, to, PITCH, from, COUNT, present);
        } else {
            UNROLL
            for (int i = 0; i < COUNT; i++, x += p.x_channel_stride)
                copy_sample(to + i * PITCH, x, present);
        }
        from += COUNT * p.x_channel_stride;
        channel += COUNT;
    }

    template <int COUNT, int PITCH> DEVICE void stage_samples(const Problem &p, T *to) {
        wrap(p);
        if (channel + COUNT <= p.group_in)
            return stage_adjacent<COUNT, PITCH>(p, to);
        NO_UNROLL
        for (int i = 0; i < COUNT; i++) {
            wrap(p);
            stage_adjacent<1, PITCH>(p, to + i * PITCH);
        }
    }

    /* The channels are adjacent, and whole vectors. It takes the first vector of every SKIP channels. */
    template <int COUNT, int PITCH, int SKIP> DEVICE void stage_vectors(const Problem &p, T *to) {
        NO_UNROLL
        for (int i = 0; i < COUNT; i++, to += PITCH, from += SKIP, channel += SKIP) {
            wrap(p);
            const T *x = static_cast<const T *>(p.x) + from;
            if (converts(p)) {
                convert_vector(p, to, from, present);
            } else if (!copy_vector(to, x, present)) {
                UNROLL
                for (int e = 0; e < per_vector<T>; e++)
                    copy_sample(to + e, x + e, present);
            }
        }
    }
};

/* A thread's COUNT elements of a line of LENGTH lie in vectors spread evenly along it. */
template <int LENGTH, typename T, int COUNT> DEVICE void load_fragment(T (&to)[COUNT], const T *from) {
    constexpr int V = per_vector<T>;
    UNROLL
    for (int i = 0; i < COUNT; i += V) {
        Vector<T> vector = load_vector(from + i * (LENGTH / COUNT));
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

/* Here a thread's pixels are spread evenly one by one, and each load gives one of them a vector of terms. */
template <int ROWS, int COLUMNS, typename T, int M, int N>
DEVICE void add_step_of_vectors(T (&sums)[M][N], const T *w, const T *x) {
    constexpr int V = per_vector<T>;
    UNROLL
    for (int k = 0; k < step_terms<T>; k += V) {
        T left[V][M];
        UNROLL
        for (int e = 0; e < V; e++)
            load_fragment<ROWS>(left[e], w + (k + e) * ROWS);
        UNROLL
        for (int j = 0; j < N; j++) {
            Vector<T> right = load_vector(x + k * COLUMNS + j * (COLUMNS / N) * V);
            UNROLL
            for (int i = 0; i < V * M; i++)
                sums[i % M][j] = multiply_add(left[i / M][i % M], right.at[i / M], sums[i % M][j]);
        }
    }
}

/* A block's share of the product: its first row in the group, and its first pixel. */
struct Share {
    int row, pixel, split, group;
};

template <int ROWS, int COLUMNS> DEVICE Share share_of(const Gemm &a, int block) {
    int row = take(block, a.row_tiles) * ROWS, pixel = take(block, a.column_tiles) * COLUMNS;
    int split = take(block, a.splits);
    return {row, pixel, split, block};
}

/* Finishes, or stores, a band of sums that lies in shared memory as y does: by channel, or with padding by pixel. */
template <typename T, int BAND, int COLUMNS, int THREADS> DEVICE void write_band(const cvl_gpu_sums &a, Share at) {
    constexpr int V = per_vector<T>;
    const Problem &p = a.problem;
    int thread = (int)threadIdx.x, first_channel = at.group * p.group_out.value + at.row;
    int rows = min(BAND, p.group_out.value - at.row), pixels = min(COLUMNS, a.count - at.pixel);
    const T *band = shared_memory<T>();
    T *stored = static_cast<T *>(a.sums) + (a.splits > 1 ? at.split * a.split_stride + at.group * a.group_stride : 0);
    if (int row = thread % (BAND / V) * V; a.by_pixel && row < rows) {
        Channels<T> channels(p, first_channel + row, rows - row);
        NO_UNROLL
        for (int pixel = thread / (BAND / V); pixel < pixels; pixel += THREADS / (BAND / V)) {
            Vector<T> sums = load_vector(band + pixel * (BAND + V) + row);
            if (a.splits > 1)
                store_vector(stored + (at.pixel + pixel) * a.pitch + at.row + row, sums);
            else
                channels.finish(p, at.pixel + pixel, sums);
        }
    }
    if (int pixel = thread % (COLUMNS / V) * V; !a.by_pixel && pixel < pixels) {
        Pixels<T> line(p, at.pixel + pixel, pixels - pixel);
        NO_UNROLL
        for (int row = thread / (COLUMNS / V); row < rows; row += THREADS / (COLUMNS / V)) {
            Vector<T> sums = load_vector(band + row * COLUMNS + pixel);
            if (a.splits > 1)
                store_vector(stored + (at.row + row) * a.pitch + at.pixel + pixel, sums);
            else
                line.finish(p, first_channel + row, sums);
        }
    }
}

/* Puts a thread's first vector of rows into the band. */
template <int BAND, int COLUMNS, bool LAST, typename T, int M, int N>
DEVICE void fill_band(const T (&sums)[M][N], bool by_pixel) {
    constexpr int V = per_vector<T>;
    int row = (int)threadIdx.x / (COLUMNS / N) * V, lane = (int)threadIdx.x % (COLUMNS / N);
    auto column = [&](int j) { return LAST ? lane + j * (COLUMNS / N) : (lane + j / V * (COLUMNS / N)) * V + j % V; };
    T *band = shared_memory<T>();
    if (by_pixel) {
        UNROLL
        for (int j = 0; j < N; j++) {
            Vector<T> vector;
            UNROLL
            for (int r = 0; r < V; r++)
                vector.at[r] = sums[r][j];
            store_vector(band + column(j) * (BAND + V) + row, vector);
        }
        return;
    }
    constexpr int W = LAST ? 1 : V;
    UNROLL
    for (int i = 0; i < V * N; i += W) {
        Packet<T, W> packet;
        UNROLL
        for (int e = 0; e < W; e++)
            packet.at[e] = sums[i / N][i % N + e];
        *reinterpret_cast<Packet<T, W> *>(band + (row + i / N) * COLUMNS + column(i % N)) = packet;
    }
}

/* Only the tiles of 64 columns have the registers to convert samples. */
template <typename T, int ROWS, int COLUMNS, int M, int N, bool LAST = false> DEVICE void gemm(const Gemm &a) {
    constexpr int V = per_vector<T>, K = step_terms<T>, threads = ROWS / M * (COLUMNS / N), loaders = threads / COLUMNS;
    constexpr int share = K / loaders, stage_size = K * (ROWS + COLUMNS), band = ROWS / M * V;
    static_assert((band + V) * COLUMNS <= stages * stage_size, "a band of sums must fit in the stages' memory");
    const Problem &p = a.sums.problem;
    int thread = (int)threadIdx.x, row = thread / (COLUMNS / N) * V, column = thread % (COLUMNS / N) * V;
    int pixel = LAST ? thread / loaders : thread % COLUMNS, loader = LAST ? thread % loaders : thread / COLUMNS;
    Share at = share_of<ROWS, COLUMNS>(a, (int)blockIdx.x);

    Cursor<T, COLUMNS == 64> cursor;
    int item = at.pixel + min(pixel, a.sums.count - 1 - at.pixel);
    cursor.start = window_start(p, take_output(item, p));
    cursor.base = input_channel(p, item, at.group * p.group_in);
    cursor.tap = at.split * a.steps * K + loader * (LAST ? V : a.steps * share);
    cursor.channel = take(cursor.tap, a.channels);
    cursor.seek(p);
    const T *w = static_cast<const T *>(a.weights) + thread * V +
                 ((at.group * a.row_tiles.value * ROWS + at.row) * a.splits.value + at.split * ROWS) * a.steps * K;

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
                    copy_async<sizeof(Vector<T>)>(shared + filling + i + thread * V, w + i, true);
            w += K * ROWS;
            T *samples = shared + filling + K * ROWS;
            if constexpr (LAST)
                cursor.template stage_vectors<share / V, loaders * COLUMNS * V, loaders * V>(
                    p, samples + (loader * COLUMNS + pixel) * V);
            else
                cursor.template stage_samples<share, COLUMNS>(p, samples + loader * share * COLUMNS + pixel);
        }
        commit_copies();
        filling = filling == (stages - 1) * stage_size ? 0 : filling + stage_size;
        if (step < 0)
            continue;
        if constexpr (LAST)
            add_step_of_vectors<ROWS, COLUMNS>(sums, shared + filling + row, shared + filling + K * ROWS + column);
        else
            add_step<ROWS, COLUMNS>(sums, shared + filling + row, shared + filling + K * ROWS + column);
    }

    /* Found again, behind a 0 that the compiler cannot see: held through the loop, it spills on sm_120. */
    at = share_of<ROWS, COLUMNS>(a, (int)blockIdx.x + min(filling, 0));
    NO_UNROLL
    for (int i = 0; i < M; i += V, at.row += band) {
        __syncthreads();
        fill_band<band, COLUMNS, LAST>(sums, a.sums.by_pixel);
        __syncthreads();
        write_band<T, band, COLUMNS, threads>(a.sums, at);
        UNROLL
        for (int k = 0; k < M * N; k++)
            sums[k / N][k % N] = k / N + V < M ? sums[(k / N + V) % M][k % N] : T{};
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
CVL_KERNEL(cvl_gemm_last_128x64_f32, Gemm, 128, 3, gemm<float, 128, 64, 8, 8, true>)
CVL_KERNEL(cvl_gemm_last_64x64_f32, Gemm, 128, 4, gemm<float, 64, 64, 8, 4, true>)
CVL_KERNEL(cvl_gemm_last_32x64_f32, Gemm, 128, 4, gemm<float, 32, 64, 4, 4, true>)
