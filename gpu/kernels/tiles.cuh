/* The two ends of overlap-save: where a load's samples come from, and where its outputs go. */
#ifndef CVL_GPU_KERNELS_TILES_CUH
#define CVL_GPU_KERNELS_TILES_CUH

#include "gpu/kernels/problem.cuh"

using Tiling = cvl_gpu_tiling;

template <typename T> constexpr int tiles_in_load = is_complex<T> ? 1 : 2;

struct Tile {
    int item;
    Place first; /* output */
    bool exists;
};

DEVICE Tile find_tile(const Tiling &t, int index) {
    Tile tile;
    tile.exists = index < t.tiles;
    tile.item = tile.exists ? index : 0;
    Place place = take_place(tile.item, t.count[0], t.count[1], t.count[2]);
    tile.first = {place.z * t.step[0].value, place.y * t.step[1].value, place.x * t.step[2].value};
    return tile;
}

/* The point's index must be in range, so axis 0 needs no division. */
DEVICE Place place_in(const cvl_gpu_divisor (&lengths)[3], int index) {
    int x = take(index, lengths[2]), y = take(index, lengths[1]);
    return {index, y, x};
}

DEVICE int point_at(const Tiling &t, Place at) { return (at.z * t.size[1].value + at.y) * t.size[2].value + at.x; }

template <typename T> struct Source {
    const T *x[tiles_in_load<T>];
    Place origin[tiles_in_load<T>];
    bool exists[tiles_in_load<T>];

    DEVICE Source(const Problem &p, const Tiling &t, int load, int channel) {
        UNROLL
        for (int i = 0; i < tiles_in_load<T>; i++) {
            Tile tile = find_tile(t, load * tiles_in_load<T> + i);
            x[i] = input_channel<T>(p, tile.item, channel);
            origin[i] = window_start(p, tile.first);
            exists[i] = tile.exists;
        }
    }

    DEVICE Sample sample(const Problem &p, int i, Place at) const {
        Sample found = locate(p, origin[i] + at);
        return {found.offset, found.present && exists[i]};
    }
};

/* The point of a kernel's tile. Taps run backwards from point 0, so that the product of spectra correlates. */
template <typename T> DEVICE Point<T> kernel_point(const Problem &p, const Tiling &t, int out, int in, int point) {
    Place at = place_in(t.size, point);
    int tap[3] = {at.z, at.y, at.x};
    UNROLL
    for (int d = 0; d < 3; d++) {
        int position = tap[d] ? t.size[d].value - tap[d] : 0;
        tap[d] = position / p.axis[d].dilation;
        if (tap[d] * p.axis[d].dilation != position || tap[d] >= p.axis[d].taps.value)
            return {};
    }
    return convert<Point<T>>(read_weight<T>(p, out, in, {tap[0], tap[1], tap[2]}));
}

/* Finishes outputs [begin, end) of a load, with all threads of the block. read(point) gives the inverse transform.
   A sum that is not finite is done again directly, which confines a NaN or an Inf to the windows that hold it. */
template <typename T, typename Read>
DEVICE void crop(const Problem &p, const Tiling &t, int load, int channel, int begin, int end, Read read) {
    Real<T> scale = (Real<T>)t.scale * p.gain[channel];
    T bias = read_bias<T>(p, channel);
    NO_UNROLL
    for (int half = 0; half < tiles_in_load<T>; half++) {
        Tile tile = find_tile(t, load * tiles_in_load<T> + half);
        if (!tile.exists)
            return;
        T *y = output_channel<T>(p, tile.item, channel);
        NO_UNROLL
        for (int i = begin + (int)threadIdx.x; i < end; i += (int)blockDim.x) {
            Place at = place_in(t.step, i), output = tile.first + at;
            if (!is_output(p, output))
                continue;
            Point<T> point =
                read(point_at(t, {at.z * p.axis[0].stride, at.y * p.axis[1].stride, at.x * p.axis[2].stride}));
            T sum;
            if constexpr (is_complex<T>)
                sum = point * scale;
            else
                sum = (half ? point.im : point.re) * scale;
            if (!is_finite(sum))
                sum = plain_sum<T>(p, tile.item, channel, output);
            finish(p, y + output_offset(p, output), sum, bias);
        }
    }
}

#endif
