/* The two ends of overlap-save: where a load's samples come from, and where its outputs go, a vector at a time. */
#ifndef CVL_GPU_KERNELS_TILES_CUH
#define CVL_GPU_KERNELS_TILES_CUH

#include "gpu/kernels/finish.cuh"
#include "gpu/kernels/guard.cuh"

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

/* Likewise the start of a vector, in rows of that many. */
template <typename T> DEVICE Place line_in(const cvl_gpu_divisor &row, const cvl_gpu_divisor &rows, int index) {
    int x = take(index, row) * per_vector<T>, y = take(index, rows);
    return {index, y, x};
}

/* The same vector of each tile of a load. */
template <typename T> struct Lines {
    Vector<T> of[tiles_in_load<T>];

    DEVICE Point<T> point(int e) const {
        if constexpr (is_complex<T>)
            return of[0].at[e];
        else
            return {of[0].at[e], of[1].at[e]};
    }

    DEVICE void show(Scan &scan) const {
        UNROLL
        for (int i = 0; i < tiles_in_load<T> * per_vector<T>; i++)
            scan.see(of[i / per_vector<T>].at[i % per_vector<T>]);
    }
};

template <typename T> struct Source {
    int64_t base[tiles_in_load<T>];
    const T *corner[tiles_in_load<T>];
    Place origin[tiles_in_load<T>];
    bool exists[tiles_in_load<T>], interior[tiles_in_load<T>];
    bool is_in_place; /* the tiles are interior, with whole aligned rows and nothing to convert */

    DEVICE Source(const Problem &p, const Tiling &t, int load, int channel) : is_in_place(t.has_vector_rows) {
        Place size = {t.size[0].value, t.size[1].value, t.size_lines.value * per_vector<T>};
        UNROLL
        for (int i = 0; i < tiles_in_load<T>; i++) {
            Tile tile = find_tile(t, load * tiles_in_load<T> + i);
            base[i] = input_channel(p, tile.item, channel);
            origin[i] = window_start(p, tile.first) + Place{0, 0, -t.lead};
            exists[i] = tile.exists;
            interior[i] = is_interior(p, origin[i], size);
            corner[i] = static_cast<const T *>(p.x) + base[i] + (interior[i] ? interior_offset(p, origin[i]) : 0);
            is_in_place &= exists[i] && interior[i] && (uintptr_t)corner[i] % sizeof(Vector<T>) == 0;
        }
    }

    static DEVICE int interior_offset(const Problem &p, Place at) {
        return at.z * p.axis[0].x_stride + at.y * p.axis[1].x_stride + at.x * p.axis[2].x_stride;
    }

    DEVICE Lines<T> read_in_place(const Problem &p, Place at) const {
        Lines<T> lines;
        UNROLL
        for (int i = 0; i < tiles_in_load<T>; i++)
            lines.of[i] = load_vector(corner[i] + interior_offset(p, at));
        return lines;
    }

    DEVICE Lines<T> read(const Problem &p, Place at) const {
        Lines<T> lines = {};
        UNROLL
        for (int i = 0; i < tiles_in_load<T>; i++)
            if (exists[i])
                lines.of[i] = gather_line<T>(p, base[i], locate_line<T>(p, origin[i] + at, 1, interior[i]));
        return lines;
    }
};

/* One axis of the samples that all windows of a cell hold. There are none if the cell has no output to judge. */
struct Common {
    int first, count;
};

DEVICE Common common_samples(const Problem &p, const Tiling &t, int d, int tile_first, int cell) {
    const cvl_gpu_axis &axis = p.axis[d];
    const cvl_gpu_cells &c = t.cells[d];
    int first = tile_first + take(cell, c.phases);
    first += cell * c.members * c.period;
    int end = min(min(tile_first + t.step[d].value, c.end), first + c.members * c.period);
    auto periods = [&](int outputs) { return c.period == 1 ? outputs : (outputs + c.period - 1) / c.period; };
    first += first < c.first ? periods(c.first - first) * c.period : 0;
    if (first >= end)
        return {0, 0};
    Taps taps = live_taps(p, axis, first);
    taps.first = max(taps.first, (periods(end - first) - 1) * c.tap_period);
    /* Padding may leave them nothing in common; then any one sample of it makes the cell fail. */
    return {window_start(axis, first) + taps.first * axis.dilation, max(taps.end - taps.first, 1)};
}

/* Whether the windows of one cell of a load's tiles are found to reach a level. The probes spread evenly over what the
   windows have in common, and on most data the first one settles it. */
template <typename T>
DEVICE bool cell_reaches(const Problem &p, const Tiling &t, int load, int group, int cell, unsigned needed) {
    constexpr int most_probes = 64;
    constexpr unsigned turns[] = {0xBB67AE85, 0x3C6EF372, 0x6A09E667, 0x9E3779B9}; /* irrational parts of a circle */
    Place index = take_place(cell, t.cells[0].count, t.cells[1].count, t.cells[2].count);
    Tile tile = find_tile(t, load * tiles_in_load<T> + cell);
    Common z = common_samples(p, t, 0, tile.first.z, index.z), y = common_samples(p, t, 1, tile.first.y, index.y);
    Common x = common_samples(p, t, 2, tile.first.x, index.x);
    if (!tile.exists || z.count == 0 || y.count == 0 || x.count == 0)
        return true;
    NO_UNROLL
    for (unsigned probe = 1; probe <= most_probes; probe++) {
        auto pick = [&](int d, int count) { return (int)__umulhi(probe * turns[d], (unsigned)count); };
        Place at =
            Place{z.first, y.first, x.first} + dilated(p, {pick(1, z.count), pick(2, y.count), pick(3, x.count)});
        int64_t base = input_channel(p, tile.item, group * p.group_in + pick(0, p.group_in));
        Packet<T, 1> sample[1];
        gather(p, base, {locate(p, at)}, sample);
        if (level(sample[0].at[0]) >= needed)
            return true;
    }
    return false;
}

/* The point of a kernel's tile. Taps run backwards from point 0, so that the product of spectra correlates. */
template <typename T> DEVICE Point<T> kernel_point(const Problem &p, const Tiling &t, int out, int in, int point) {
    Place at = place_in(t.size, point);
    int tap[3] = {at.z, at.y, at.x};
    UNROLL
    for (int d = 0; d < 3; d++) {
        int position = (tap[d] ? t.size[d].value - tap[d] : 0) - (d == 2 ? t.lead : 0);
        tap[d] = position / p.axis[d].dilation;
        if (position < 0 || tap[d] * p.axis[d].dilation != position || tap[d] >= p.axis[d].taps.value)
            return {};
    }
    return convert<Point<T>>(read_weight<T>(p, out, in, {tap[0], tap[1], tap[2]}));
}

template <typename T> DEVICE T part_of(Point<T> point, int half) {
    if constexpr (is_complex<T>)
        return point;
    else
        return half ? point.im : point.re;
}

template <typename T> struct Sink {
    Tile tiles[tiles_in_load<T>];
    int64_t corner[tiles_in_load<T>];
    Place room[tiles_in_load<T>]; /* the outputs that each tile has */
    bool is_sure[tiles_in_load<T>], fails;
    Affine<T> affine;
    Verdict<Real<T>> verdict;
    int channel;

    DEVICE Sink(const Problem &p, const Tiling &t, int load, int out_channel, cvl_gpu_survey survey)
        : affine(p, out_channel), verdict(p, out_channel, survey.top, survey.has_negative), channel(out_channel) {
        fails = survey.fails || verdict.needed == unreachable_level;
        UNROLL
        for (int i = 0; i < tiles_in_load<T>; i++) {
            tiles[i] = find_tile(t, load * tiles_in_load<T> + i);
            Place first = tiles[i].first;
            corner[i] = output_at(p, tiles[i].item, channel, first);
            room[i] = {tiles[i].exists ? p.axis[0].out.value - first.z : 0, p.axis[1].out.value - first.y,
                       min(t.step[2].value, p.axis[2].out.value - first.x)};
            is_sure[i] =
                is_judged(t, first, {min(t.step[0].value, room[i].z), min(t.step[1].value, room[i].y), room[i].x});
        }
    }

    /* Whether the cells have vouched for a box of outputs. */
    DEVICE bool is_judged(const Tiling &t, Place first, Place size) const {
        const cvl_gpu_cells *c = t.cells;
        return !fails && first.z >= c[0].first && first.y >= c[1].first && first.x >= c[2].first &&
               first.z + size.z <= c[0].end && first.y + size.y <= c[1].end && first.x + size.x <= c[2].end;
    }

    /* Finishes a vector of each tile from output `at`, given the inverse transform's point(e) for each of them. */
    template <typename Read> DEVICE void write(const Problem &p, const Tiling &t, Place at, Read point) const {
        constexpr int V = per_vector<T>;
        Point<T> points[V] = {};
        UNROLL
        for (int e = 0; e < V; e++)
            if (e == 0 || at.x + e < t.step[2].value)
                points[e] = point(e) * (Real<T>)t.scale;
        int offset =
            advance(advance(advance(0, at.z, p.axis[0].y_stride), at.y, p.axis[1].y_stride), at.x, p.axis[2].y_stride);
        UNROLL
        for (int i = 0; i < tiles_in_load<T>; i++) {
            int count = min(V, room[i].x - at.x);
            if (count <= 0 || at.y >= room[i].y || at.z >= room[i].z)
                continue;
            Vector<T> sums;
            UNROLL
            for (int e = 0; e < V; e++)
                sums.at[e] = part_of<T>(points[e], i);
            verdict.lift(sums);
            if (!is_sure[i] && !is_judged(t, tiles[i].first + at, {1, 1, count}))
                sums = confirm(p, tiles[i].item, channel, tiles[i].first + at, 1, count, verdict.needed, sums);
            finish_line(p, corner[i] + offset, p.axis[2].y_stride, count, affine(sums));
        }
    }
};

/* The point of a tile that holds its output `at`. */
DEVICE int point_of_output(const Problem &p, const Tiling &t, Place at) {
    return (at.z * p.axis[0].stride * t.size[1].value + at.y * p.axis[1].stride) * t.size[2].value +
           at.x * p.axis[2].stride;
}

#endif
