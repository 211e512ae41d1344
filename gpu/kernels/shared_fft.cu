/* Overlap-save as one kernel: a block gathers a load into shared memory, transforms it there along every axis,
   multiplies, transforms back and crops. The innermost butterflies and the product never leave registers. */
#include "gpu/kernels/butterflies.cuh"
#include "gpu/kernels/tiles.cuh"

namespace {

using SharedFft = cvl_gpu_shared_fft;

constexpr int most_threads = 512;

/* The largest radix fills 128 bytes: one row of banks. A gap after each row keeps its threads on different banks. */
template <typename R> constexpr int row_bits = sizeof(R) == sizeof(float) ? 4 : 3;
template <typename R> DEVICE int padded(int point) { return point + (point >> row_bits<R>); }

template <int BITS, bool INVERSE, typename R> DEVICE void run_pass(Complex<R> *tile, int points, cvl_gpu_pass pass) {
    int step = padded<R>(1 << pass.distance);
    R turn = (R)(INVERSE ? 2 : -2) / (R)(1 << (BITS + pass.distance - pass.inner));
    NO_UNROLL
    for (int i = (int)threadIdx.x; i < points >> BITS; i += (int)blockDim.x) {
        int low = i & ((1 << pass.distance) - 1);
        Complex<R> *first = tile + padded<R>(((i - low) << BITS) + low), v[1 << BITS];
        UNROLL
        for (int j = 0; j < 1 << BITS; j++)
            v[j] = load_aligned(first + j * step);
        if (!INVERSE)
            butterflies<BITS, false>(v);
        if (pass.distance > pass.inner)
            twiddle<BITS>(v, half_turns(turn * (R)(low >> pass.inner)));
        if (INVERSE)
            butterflies<BITS, true>(v);
        UNROLL
        for (int j = 0; j < 1 << BITS; j++)
            store_aligned(first + j * step, v[j]);
    }
}

template <bool INVERSE, typename R> DEVICE void run_outer_passes(const SharedFft &a, Complex<R> *tile) {
    NO_UNROLL
    for (int i = 0; i < a.passes; i++) {
        cvl_gpu_pass pass = a.pass[INVERSE ? a.passes - 1 - i : i];
        __syncthreads();
        if (pass.radix == 1)
            run_pass<1, INVERSE>(tile, a.tiling.points, pass);
        else if (pass.radix == 2)
            run_pass<2, INVERSE>(tile, a.tiling.points, pass);
        else if (pass.radix == 3 || row_bits<R> == 3)
            run_pass<3, INVERSE>(tile, a.tiling.points, pass);
        else
            run_pass<4, INVERSE>(tile, a.tiling.points, pass);
    }
    __syncthreads();
}

/* The kernel's spectrum is [place in the row][row], so that neighbouring threads meet neighbouring elements. */
template <bool PACKING, typename R> DEVICE void run_inner_pass(const SharedFft &a, Complex<R> *tile, int channel) {
    constexpr int bits = row_bits<R>;
    int rows = a.tiling.points >> bits;
    Complex<R> *spectrum = static_cast<Complex<R> *>(a.spectra) + (int64_t)channel * a.tiling.points;
    NO_UNROLL
    for (int i = (int)threadIdx.x; i < rows; i += (int)blockDim.x) {
        Complex<R> *row = tile + padded<R>(i << bits), v[1 << bits], kernel[1 << bits];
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

template <typename T> DEVICE void pack_shared_fft(const SharedFft &a) {
    Point<T> *tile = shared_memory<Point<T>>();
    for (int i = (int)threadIdx.x; i < a.tiling.points; i += (int)blockDim.x)
        store_aligned(tile + padded<Real<T>>(i), kernel_point<T>(a.problem, a.tiling, (int)blockIdx.x, 0, i));
    run_outer_passes<false>(a, tile);
    run_inner_pass<true>(a, tile, (int)blockIdx.x);
}

template <typename T> DEVICE void shared_fft(const SharedFft &a) {
    const Problem &p = a.problem;
    Point<T> *tile = shared_memory<Point<T>>();
    int channel = (int)blockIdx.x, load = take(channel, a.loads);
    Source<T> source(p, a.tiling, load, first_input(p, channel));
    NO_UNROLL
    for (int i = (int)threadIdx.x; i < a.tiling.points; i += (int)blockDim.x) {
        Place at = place_in(a.tiling.size, i);
        UNROLL
        for (int half = 0; half < tiles_in_load<T>; half++) {
            Sample sample = source.sample(p, half, at);
            stage_element(reinterpret_cast<T *>(tile + padded<Real<T>>(i)) + half, source.x[half] + sample.offset,
                          sample.present);
        }
    }
    commit_copies();
    wait_for_copies<0>();
    run_outer_passes<false>(a, tile);
    run_inner_pass<false>(a, tile, channel);
    run_outer_passes<true>(a, tile);
    crop<T>(p, a.tiling, load, channel, 0, a.tiling.outputs,
            [=](int point) { return load_aligned(tile + padded<Real<T>>(point)); });
}

} // namespace

CVL_KERNELS(cvl_pack_shared_fft, SharedFft, most_threads, pack_shared_fft)
CVL_KERNELS(cvl_shared_fft, SharedFft, most_threads, shared_fft)
