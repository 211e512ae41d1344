/* A tile in shared memory, and the guard's way with one that fails: it finds the largest sample of each output's
   window, and then works down from the top. Each turn convolves the samples up to some level, and finishes the outputs
   whose windows come close to that. */
#ifndef CVL_GPU_KERNELS_BANDS_CUH
#define CVL_GPU_KERNELS_BANDS_CUH

#include "gpu/kernels/tiles.cuh"

using SharedFft = cvl_gpu_shared_fft;

/* The largest radix fills 128 bytes: one row of banks. A gap after each row keeps its threads on different banks. */
template <typename R> constexpr int row_bits = sizeof(R) == sizeof(float) ? 4 : 3;
template <typename R> DEVICE int padded(int point) { return point + (point >> row_bits<R>); }

/* What this block holds. */
template <typename R> struct Piece {
    Complex<R> *shared, *buffer; /* `buffer` is the whole tile's */
    int points, base, channel, load;

    DEVICE Piece(const SharedFft &a) : shared(shared_memory<Complex<R>>()), points(a.tiling.points >> a.fixed_bits) {
        channel = (int)blockIdx.x >> a.fixed_bits;
        base = ((int)blockIdx.x - (channel << a.fixed_bits)) << a.low_bits;
        buffer = static_cast<Complex<R> *>(a.buffer) + (a.buffer ? (int64_t)channel * a.tiling.points : 0);
        load = a.first + take(channel, a.loads);
    }

    DEVICE Complex<R> *at(int i) const { return shared + padded<R>(i); }

    /* Point i's index in the tile. */
    DEVICE int in_tile(const SharedFft &a, int i) const {
        int low = i & ((1 << a.low_bits) - 1);
        return ((i - low) << a.fixed_bits) + base + low;
    }
};

/* The tile's lengths are powers of two. */
DEVICE Place place_of(const Tiling &t, int point) {
    int row = point >> t.size[2].shift;
    return {row >> t.size[1].shift, row & (t.size[1].value - 1), point & (t.size[2].value - 1)};
}

/* A thread's own, in local memory, which a tile that passes never touches. Its j-th output is the tile's
   threadIdx.x + j * blockDim.x. */
template <typename T> struct Bands {
    unsigned levels[tiles_in_load<T>]
                   [CVL_GPU_MOST_THREAD_POINTS]; /* of its outputs' windows; 0 once they are finished */
    unsigned tops[tiles_in_load<T>];             /* of the present band */
    bool has_negative;
};

DEVICE int own_outputs(const Tiling &t) {
    return (t.outputs - (int)threadIdx.x + (int)blockDim.x - 1) / (int)blockDim.x;
}
DEVICE Place own_output(const Tiling &t, int j) { return place_in(t.step, (int)threadIdx.x + j * (int)blockDim.x); }

/* Turns each point's level into that of the window that starts there, by doubling the taps covered. Windows wrap as
   the convolution does. It goes to and fro between two arrays, and returns the last. */
DEVICE const unsigned *widen_levels(const Problem &p, const Tiling &t, unsigned *from, unsigned *to) {
    NO_UNROLL
    for (int d = 2, inner = 0; d >= 0; inner += t.size[d--].shift) {
        int mask = (t.size[d].value - 1) << inner, taps = p.axis[d].taps.value;
        for (int covered = 1; covered < taps; covered *= 2) {
            int distance = min(covered, taps - covered) * p.axis[d].dilation << inner;
            __syncthreads();
            for (int i = (int)threadIdx.x; i < t.points; i += (int)blockDim.x)
                to[i] = max(from[i], from[(i & ~mask) | ((i + distance) & mask)]);
            unsigned *spare = from;
            from = to;
            to = spare;
        }
    }
    __syncthreads();
    return from;
}

/* Also finishes the outputs that need no transform: those of windows that are all zeros, or not finite. */
template <typename T> OUTLINED void sort_into_bands(const SharedFft &a, Bands<T> &bands) {
    constexpr int V = per_vector<T>;
    const Problem &p = a.problem;
    const Tiling &t = a.tiling;
    Piece<Real<T>> piece(a);
    unsigned *words = shared_memory<unsigned>();
    NO_UNROLL
    for (int half = 0; half < tiles_in_load<T>; half++) {
        Tile tile = find_tile(t, piece.load * tiles_in_load<T> + half);
        Place origin = window_start(p, tile.first);
        int64_t base = input_channel(p, tile.item, first_input(p, piece.channel));
        __syncthreads();
        NO_UNROLL
        for (int i = (int)threadIdx.x * V; i < t.points; i += (int)blockDim.x * V) {
            Vector<T> line = gather_line<T>(p, base, locate_line<T>(p, origin + place_of(t, i), 1, false));
            UNROLL
            for (int e = 0; e < V; e++)
                words[i + e] = level(line.at[e]);
        }
        const unsigned *windows = widen_levels(p, t, words, words + t.points);
        NO_UNROLL
        for (int j = 0; j < own_outputs(t); j++) {
            Place output = tile.first + own_output(t, j);
            bool exists = tile.exists && is_output(p, output);
            unsigned top = exists ? windows[point_of_output(p, t, own_output(t, j))] : 0;
            constexpr unsigned infinite = infinite_level<Real<T>>;
            bands.levels[half][j] = top < infinite ? top : 0;
            if (exists && top == infinite)
                finish_one(p, tile.item, piece.channel, output, plain_sum<T>(p, tile.item, piece.channel, output));
            else if (exists && bands.levels[half][j] == 0)
                finish_one(p, tile.item, piece.channel, output, convert<T>(Real<T>{1}) * (Real<T>)(top ? NAN : 0));
        }
    }
}

/* Fills the piece with the next band of each tile, scaled to a top between 1 and 2. False if none is left. */
template <typename T> OUTLINED bool gather_band(const SharedFft &a, Bands<T> &bands) {
    using R = Real<T>;
    constexpr int V = per_vector<T>, halves = tiles_in_load<T>;
    Piece<R> piece(a);
    unsigned any = 0;
    R scales[halves];
    UNROLL
    for (int half = 0; half < halves; half++) {
        unsigned top = 0;
        for (int j = 0; j < own_outputs(a.tiling); j++)
            top = max(top, bands.levels[half][j]);
        any |= bands.tops[half] = largest_in_block(top);
        scales[half] = 1 / power_below<R>(bands.tops[half]);
    }
    if (!any)
        return false;
    Source<T> source(a.problem, a.tiling, piece.load, first_input(a.problem, piece.channel));
    Scan scan;
    NO_UNROLL
    for (int i = (int)threadIdx.x * V; i < piece.points; i += (int)blockDim.x * V) {
        Lines<T> lines = source.read(a.problem, place_of(a.tiling, i));
        UNROLL
        for (int k = 0; k < halves * V; k++) {
            T &sample = lines.of[k / V].at[k % V];
            sample = level(sample) <= bands.tops[k / V] ? sample * scales[k / V] : T{};
        }
        lines.show(scan);
        UNROLL
        for (int e = 0; e < V; e++)
            store_aligned(piece.at(i) + e, lines.point(e));
    }
    bands.has_negative = __syncthreads_or(scan.has_negative);
    return true;
}

template <typename T> OUTLINED void finish_band(const SharedFft &a, Bands<T> &bands) {
    using R = Real<T>;
    const Problem &p = a.problem;
    const Tiling &t = a.tiling;
    Piece<R> piece(a);
    Verdict<R> verdict(p, piece.channel, level((R)2), bands.has_negative);
    bool is_sound = verdict.needed != unreachable_level;
    NO_UNROLL
    for (int half = 0; half < tiles_in_load<T>; half++) {
        Tile tile = find_tile(t, piece.load * tiles_in_load<T> + half);
        R unit = power_below<R>(bands.tops[half]);
        unsigned needed = is_sound ? max(min(level(value_of<R>(verdict.needed) * unit), bands.tops[half]), 1U) : 1;
        NO_UNROLL
        for (int j = 0; j < own_outputs(t); j++) {
            if (bands.levels[half][j] < needed)
                continue;
            bands.levels[half][j] = 0;
            Place at = own_output(t, j), output = tile.first + at;
            Packet<T, 1> sum = {{part_of<T>(load_aligned(piece.at(point_of_output(p, t, at))), half) * (R)t.scale}};
            verdict.lift(sum);
            finish_one(p, tile.item, piece.channel, output,
                       is_sound ? sum.at[0] * unit : plain_sum<T>(p, tile.item, piece.channel, output));
        }
    }
}

#endif
