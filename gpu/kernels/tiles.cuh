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

template <typename T> struct Sink {
    Tile tiles[tiles_in_load<T>];
    T *y[tiles_in_load<T>], bias;
    Real<T> scale;
    int channel;

    DEVICE Sink(const Problem &p, const Tiling &t, int load, int out_channel)
        : bias(read_bias<T>(p, out_channel)), scale((Real<T>)t.scale * p.gain[out_channel]), channel(out_channel) {
        UNROLL
        for (int i = 0; i < tiles_in_load<T>; i++) {
            tiles[i] = find_tile(t, load * tiles_in_load<T> + i);
            y[i] = output_channel<T>(p, tiles[i].item, channel);
        }
    }

    /* Finishes output `at` of each tile, given that point of the inverse transform. A sum that is not finite is done
       again directly, which confines a NaN or an Inf to the windows that hold it. */
    DEVICE void write(const Problem &p, Place at, Point<T> point) const {
        UNROLL
        for (int i = 0; i < tiles_in_load<T>; i++) {
            Place output = tiles[i].first + at;
            if (!tiles[i].exists || !is_output(p, output))
                continue;
            T sum;
            if constexpr (is_complex<T>)
                sum = point * scale;
            else
                sum = (i ? point.im : point.re) * scale;
            if (__builtin_expect(!is_finite(sum), 0))
                sum = plain_sum<T>(p, tiles[i].item, channel, output);
            finish(p, y[i] + output_offset(p, output), sum, bias);
        }
    }
};

/* The point of a tile that holds its output `at`. */
DEVICE int point_of_output(const Problem &p, const Tiling &t, Place at) {
    return (at.z * p.axis[0].stride * t.size[1].value + at.y * p.axis[1].stride) * t.size[2].value +
           at.x * p.axis[2].stride;
}

#endif
