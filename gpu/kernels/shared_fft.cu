/* Overlap-save on transforms in shared memory. A transform over all of a tile's axes is a series of passes over the
   bits of the points' flat index, from the top. Where the tile fits, one kernel gathers it, transforms, multiplies,
   transforms back and crops. A longer one takes three: the top bits with the gather, the low bits with the product,
   and the top bits again with the crop. The innermost butterflies and the product never leave registers. */
#include "gpu/kernels/bands.cuh"
#include "gpu/kernels/butterflies.cuh"

namespace {

constexpr int most_threads = 512;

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

/* Gives what the whole block has seen. */
template <typename T> DEVICE Scan gather_input(const SharedFft &a, const Piece<Real<T>> &piece) {
    constexpr int V = per_vector<T>;
    Source<T> source(a.problem, a.tiling, piece.load, first_input(a.problem, piece.channel));
    Scan scan;
    auto put = [&](int i, const Lines<T> &lines) {
        UNROLL
        for (int e = 0; e < V; e++)
            store_aligned(piece.at(i) + e, lines.point(e));
        lines.show(scan);
    };
    if (source.is_in_place) {
#pragma unroll 2
        for (int i = (int)threadIdx.x * V; i < piece.points; i += (int)blockDim.x * V)
            put(i, source.read_in_place(a.problem, place_of(a.tiling, piece.in_tile(a, i))));
    } else {
        NO_UNROLL
        for (int i = (int)threadIdx.x * V; i < piece.points; i += (int)blockDim.x * V)
            put(i, source.read(a.problem, place_of(a.tiling, piece.in_tile(a, i))));
    }
    return {largest_in_block(scan.top), __syncthreads_or(scan.has_negative) != 0};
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

template <typename T> DEVICE void crop_whole(const SharedFft &a, const Piece<Real<T>> &piece, Scan scan) {
    const Problem &p = a.problem;
    Sink<T> sink(p, a.tiling, piece.load, piece.channel, {scan.top, scan.has_negative, false});
    NO_UNROLL
    for (int i = (int)threadIdx.x; i < a.tiling.output_lines; i += (int)blockDim.x) {
        Place at = line_in<T>(a.tiling.step_lines, a.tiling.step[1], i);
        int point = point_of_output(p, a.tiling, at);
        sink.write(p, a.tiling, at, [&](int e) { return load_aligned(piece.at(point + e * p.axis[2].stride)); });
    }
}

/* A load that the guard does not pass is convolved once for each band of magnitude. */
template <typename T> DEVICE void convolve_whole(const SharedFft &a) {
    const Problem &p = a.problem;
    Piece<Real<T>> piece(a);
    Scan scan = gather_input<T>(a, piece);
    unsigned needed = Verdict<Real<T>>(p, piece.channel, scan.top, scan.has_negative).needed;
    bool passes = needed != unreachable_level;
    NO_UNROLL
    for (int i = (int)threadIdx.x; passes && needed && i < tiles_in_load<T> * a.tiling.cell_count; i += (int)blockDim.x)
        passes = cell_reaches<T>(p, a.tiling, piece.load, quotient(piece.channel, p.group_out), i, needed);
    passes = !__syncthreads_or(!passes);
    Bands<T> bands;
    if (!passes)
        sort_into_bands(a, bands);
    while (passes || gather_band(a, bands)) {
        convolve_piece(a, piece);
        if (passes)
            return crop_whole<T>(a, piece, scan);
        finish_band(a, bands);
    }
}

DEVICE cvl_gpu_survey &survey_of(const SharedFft &a, int load, int channel) {
    return a.surveys[(load - a.first) * a.problem.groups + quotient(channel, a.problem.group_out)];
}

/* While packing, the buffer is the spectra. */
template <typename T> DEVICE void forward_top(const SharedFft &a) {
    Piece<Real<T>> piece(a);
    if (a.buffer == a.spectra) {
        gather_kernel<T>(a, piece);
    } else {
        Scan scan = gather_input<T>(a, piece);
        cvl_gpu_survey &survey = survey_of(a, piece.load, piece.channel);
        if (threadIdx.x == 0)
            scan.report(&survey.top, &survey.has_negative);
    }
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
    Sink<T> sink(a.problem, t, piece.load, piece.channel, survey_of(a, piece.load, piece.channel));
    NO_UNROLL
    for (int i = (int)threadIdx.x * per_vector<T>; i < piece.points; i += (int)blockDim.x * per_vector<T>) {
        Place at = place_of(t, piece.in_tile(a, i));
        if (at.z < t.step[0].value && at.y < t.step[1].value && at.x < t.step[2].value)
            sink.write(a.problem, t, at, [&](int e) { return load_aligned(piece.at(i) + e); });
    }
}

} // namespace

CVL_KERNELS(cvl_pack_whole, SharedFft, most_threads, pack_whole)
CVL_KERNELS(cvl_convolve_whole, SharedFft, most_threads, convolve_whole)
CVL_KERNELS(cvl_forward_top, SharedFft, most_threads, forward_top)
CVL_REAL_KERNELS(cvl_pack_bottom, SharedFft, most_threads, pack_bottom)
CVL_REAL_KERNELS(cvl_convolve_bottom, SharedFft, most_threads, convolve_bottom)
CVL_KERNELS(cvl_inverse_top, SharedFft, most_threads, inverse_top)
