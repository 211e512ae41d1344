/* Overlap-save on transforms in shared memory. A transform over all of a tile's axes is a series of passes over the
   bits of the points' flat index, from the top. Where the tile fits, one kernel gathers it, transforms, multiplies,
   transforms back and crops. A longer one takes three: the top bits with the gather, the low bits with the product,
   and the top bits again with the crop. The innermost butterflies and the product never leave registers. */
#include "gpu/kernels/butterflies.cuh"
#include "gpu/kernels/tiles.cuh"

namespace {

using SharedFft = cvl_gpu_shared_fft;

constexpr int most_threads = 512;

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

template <int BITS, bool INVERSE, typename R>
DEVICE void run_pass(const SharedFft &a, const Piece<R> &piece, cvl_gpu_pass pass) {
    int distance = pass.distance >= a.low_bits ? pass.distance - a.fixed_bits : pass.distance;
    int step = padded<R>(1 << distance);
    R turn = (R)(INVERSE ? 2 : -2) / (R)(1 << (BITS + pass.distance - pass.inner));
    NO_UNROLL
    for (int i = (int)threadIdx.x; i < piece.points >> BITS; i += (int)blockDim.x) {
        int low = i & ((1 << distance) - 1);
        Complex<R> *first = piece.at(((i - low) << BITS) + low), v[1 << BITS];
        UNROLL
        for (int j = 0; j < 1 << BITS; j++)
            v[j] = load_aligned(first + j * step);
        if (!INVERSE)
            butterflies<BITS, false>(v);
        if (pass.distance > pass.inner)
            twiddle<BITS>(v,
                          half_turns(turn * (R)((piece.in_tile(a, low) & ((1 << pass.distance) - 1)) >> pass.inner)));
        if (INVERSE)
            butterflies<BITS, true>(v);
        UNROLL
        for (int j = 0; j < 1 << BITS; j++)
            store_aligned(first + j * step, v[j]);
    }
}

template <bool INVERSE, typename R> DEVICE void run_passes(const SharedFft &a, const Piece<R> &piece) {
    NO_UNROLL
    for (int i = 0; i < a.passes; i++) {
        cvl_gpu_pass pass = a.pass[INVERSE ? a.passes - 1 - i : i];
        __syncthreads();
        if (pass.radix == 1)
            run_pass<1, INVERSE>(a, piece, pass);
        else if (pass.radix == 2)
            run_pass<2, INVERSE>(a, piece, pass);
        else if (pass.radix == 3 || row_bits<R> == 3)
            run_pass<3, INVERSE>(a, piece, pass);
        else
            run_pass<4, INVERSE>(a, piece, pass);
    }
    __syncthreads();
}

/* A piece of the kernel's spectrum is [place in the row][row], so that neighbouring threads meet neighbours there. */
template <bool PACKING, typename R> DEVICE void run_inner_pass(const SharedFft &a, const Piece<R> &piece) {
    constexpr int bits = row_bits<R>;
    int rows = piece.points >> bits;
    Complex<R> *spectrum = static_cast<Complex<R> *>(a.spectra) + (int64_t)piece.channel * a.tiling.points + piece.base;
    NO_UNROLL
    for (int i = (int)threadIdx.x; i < rows; i += (int)blockDim.x) {
        Complex<R> *row = piece.at(i << bits), v[1 << bits], kernel[1 << bits];
        UNROLL
        for (int j = 0; j < 1 << bits; j++) {
            if (!PACKING)
                kernel[j] = load_aligned(spectrum + j * rows + i);
            v[j] = load_aligned(row + j);
        }
        butterflies<bits, false>(v);
        UNROLL
        for (int j = 0; j < 1 << bits; j++) {
            if (PACKING)
                store_aligned(spectrum + j * rows + i, v[j]);
            else
                v[j] = v[j] * kernel[j];
        }
        if (PACKING)
            continue;
        butterflies<bits, true>(v);
        UNROLL
        for (int j = 0; j < 1 << bits; j++)
            store_aligned(row + j, v[j]);
    }
}

template <typename R> DEVICE void convolve_piece(const SharedFft &a, const Piece<R> &piece) {
    run_passes<false>(a, piece);
    run_inner_pass<false>(a, piece);
    run_passes<true>(a, piece);
}

template <typename T> DEVICE void gather_kernel(const SharedFft &a, const Piece<Real<T>> &piece) {
    for (int i = (int)threadIdx.x; i < piece.points; i += (int)blockDim.x)
        store_aligned(piece.at(i), kernel_point<T>(a.problem, a.tiling, piece.channel, 0, piece.in_tile(a, i)));
}

/* The tile's lengths are powers of two. */
DEVICE Place place_of(const Tiling &t, int point) {
    int row = point >> t.size[2].shift;
    return {row >> t.size[1].shift, row & (t.size[1].value - 1), point & (t.size[2].value - 1)};
}

template <typename T> DEVICE void gather_input(const SharedFft &a, const Piece<Real<T>> &piece) {
    Source<T> source(a.problem, a.tiling, piece.load, first_input(a.problem, piece.channel));
#pragma unroll 2
    for (int i = (int)threadIdx.x; i < piece.points; i += (int)blockDim.x) {
        Place at = place_of(a.tiling, piece.in_tile(a, i));
        UNROLL
        for (int half = 0; half < tiles_in_load<T>; half++) {
            Sample sample = source.sample(a.problem, half, at);
            stage_element(reinterpret_cast<T *>(piece.at(i)) + half, source.x[half] + sample.offset, sample.present);
        }
    }
    commit_copies();
    wait_for_copies<0>();
}

template <typename R> DEVICE void read_buffer(const SharedFft &a, const Piece<R> &piece) {
#pragma unroll 4
    for (int i = (int)threadIdx.x; i < piece.points; i += (int)blockDim.x)
        copy_async<sizeof(Complex<R>)>(piece.at(i), piece.buffer + piece.in_tile(a, i), true);
    commit_copies();
    wait_for_copies<0>();
}

template <typename R> DEVICE void write_buffer(const SharedFft &a, const Piece<R> &piece) {
#pragma unroll 4
    for (int i = (int)threadIdx.x; i < piece.points; i += (int)blockDim.x)
        store_aligned(piece.buffer + piece.in_tile(a, i), load_aligned(piece.at(i)));
}

template <typename T> DEVICE void pack_whole(const SharedFft &a) {
    Piece<Real<T>> piece(a);
    gather_kernel<T>(a, piece);
    run_passes<false>(a, piece);
    run_inner_pass<true>(a, piece);
}

template <typename T> DEVICE void convolve_whole(const SharedFft &a) {
    Piece<Real<T>> piece(a);
    gather_input<T>(a, piece);
    convolve_piece(a, piece);
    Sink<T> sink(a.problem, a.tiling, piece.load, piece.channel);
    NO_UNROLL
    for (int i = (int)threadIdx.x; i < a.tiling.outputs; i += (int)blockDim.x) {
        Place at = place_in(a.tiling.step, i);
        sink.write(a.problem, at, load_aligned(piece.at(point_of_output(a.problem, a.tiling, at))));
    }
}

/* While packing, the buffer is the spectra. */
template <typename T> DEVICE void forward_top(const SharedFft &a) {
    Piece<Real<T>> piece(a);
    if (a.buffer == a.spectra)
        gather_kernel<T>(a, piece);
    else
        gather_input<T>(a, piece);
    run_passes<false>(a, piece);
    write_buffer(a, piece);
}

template <typename R> DEVICE void pack_bottom(const SharedFft &a) {
    Piece<R> piece(a);
    read_buffer(a, piece);
    run_passes<false>(a, piece);
    run_inner_pass<true>(a, piece);
}

template <typename R> DEVICE void convolve_bottom(const SharedFft &a) {
    Piece<R> piece(a);
    read_buffer(a, piece);
    convolve_piece(a, piece);
    write_buffer(a, piece);
}

/* Only for stride 1. */
template <typename T> DEVICE void inverse_top(const SharedFft &a) {
    const Tiling &t = a.tiling;
    Piece<Real<T>> piece(a);
    read_buffer(a, piece);
    run_passes<true>(a, piece);
    Sink<T> sink(a.problem, t, piece.load, piece.channel);
    NO_UNROLL
    for (int i = (int)threadIdx.x; i < piece.points; i += (int)blockDim.x) {
        Place at = place_of(t, piece.in_tile(a, i));
        if (at.z < t.step[0].value && at.y < t.step[1].value && at.x < t.step[2].value)
            sink.write(a.problem, at, load_aligned(piece.at(i)));
    }
}

} // namespace

CVL_KERNELS(cvl_pack_whole, SharedFft, most_threads, pack_whole)
CVL_KERNELS(cvl_convolve_whole, SharedFft, most_threads, convolve_whole)
CVL_KERNELS(cvl_forward_top, SharedFft, most_threads, forward_top)
CVL_REAL_KERNELS(cvl_pack_bottom, SharedFft, most_threads, pack_bottom)
CVL_REAL_KERNELS(cvl_convolve_bottom, SharedFft, most_threads, convolve_bottom)
CVL_KERNELS(cvl_inverse_top, SharedFft, most_threads, inverse_top)
