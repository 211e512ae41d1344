/* The one way into x: its border map, fill value, storage type and missing values. `base` is a channel's offset. */
#ifndef CVL_GPU_KERNELS_GATHER_CUH
#define CVL_GPU_KERNELS_GATHER_CUH

#include "gpu/kernels/problem.cuh"
#include "gpu/kernels/storage.cuh"

OUTLINED int fold_far(convolo_mode mode, int i, int n) { return (int)cvl_border_index(mode, i, n); }

DEVICE int fold(const cvl_gpu_axis &a, int i) {
    if (within(i, a.n))
        return i;
    return a.mode == CONVOLO_MODE_ZEROS ? CVL_OUTSIDE : fold_far(a.mode, i, a.n);
}

/* Offsets of absent samples may wrap, and are never used. */
DEVICE int advance(int offset, int count, int stride) { return (int)((unsigned)offset + (unsigned)count * stride); }

/* The first sample of a row of the extension. */
DEVICE Sample locate_row(const Problem &p, int z, int y) {
    // NOLINTNEXTLINE(clang-diagnostic-bitwise-instead-of-logical): no branches
    bool present = within(z, p.axis[0].n) & within(y, p.axis[1].n);
    if (p.folds && !present) {
        z = fold(p.axis[0], z);
        y = fold(p.axis[1], y);
        present = (z | y) >= 0;
    }
    return {advance(advance(0, z, p.axis[0].x_stride), y, p.axis[1].x_stride), present};
}

/* N samples of a row, `step` apart from x on, of which only the first `count` are wanted. */
template <int N> DEVICE void locate_in_row(const Problem &p, Sample row, int x, int step, int count, Sample (&at)[N]) {
    const cvl_gpu_axis &axis = p.axis[2];
    int first = advance(row.offset, x, axis.x_stride), stride = advance(0, step, axis.x_stride);
    unsigned present = row.present ? (1U << count) - 1 : 0; /* one word, since flags that cross a branch cost more */
    UNROLL
    for (int i = 0; i < N; i++)
        at[i].offset = advance(first, i, stride);
    if (axis.mode == CONVOLO_MODE_ZEROS && step == 1) {
        present &= ~0U << min(max(-x, 0), N) & ~(~0U << min(max(axis.n - x, 0), N));
    } else if (x < 0 || x + (int64_t)(count - 1) * step >= axis.n) {
        UNROLL
        for (int i = 0; i < N; i++) {
            int index = present >> i & 1 ? fold(axis, x + i * step) : 0;
            at[i].offset = advance(row.offset, index, axis.x_stride);
            present &= index < 0 ? ~(1U << i) : ~0U;
        }
    }
    UNROLL
    for (int i = 0; i < N; i++)
        at[i].present = present >> i & 1;
}

DEVICE Sample locate(const Problem &p, Place at) {
    Sample row = locate_row(p, at.z, at.y);
    int x = fold(p.axis[2], at.x);
    return {advance(row.offset, x, p.axis[2].x_stride), row.present && x >= 0};
}

/* Whether a box of positions lies inside x, so that it needs no border map. */
DEVICE bool is_interior(const Problem &p, Place first, Place size) {
    return (first.z | first.y | first.x) >= 0 && first.z + size.z <= p.axis[0].n && first.y + size.y <= p.axis[1].n &&
           first.x + size.x <= p.axis[2].n;
}

/* As load_stored. Absent samples give the fill value. */
template <typename T, int W, int N>
DEVICE void gather(const Problem &p, int64_t base, const Sample (&at)[N], Packet<T, W> (&to)[N]) {
    load_stored(p.x, p.x_storage, base, at, to);
    if (!p.edits)
        return;
    UNROLL
    for (int i = 0; i < N * W; i++) {
        T &value = to[i / W].at[i % W];
        value = at[i / W].present ? value : scalar<T>(p, CVL_GPU_FILL);
        if constexpr (!is_complex<T>)
            if (p.reading != CVL_GPU_AS_IT_IS)
                value = isnan(value) ? 0 : p.reading == CVL_GPU_ONE_IF_VALID ? 1 : value;
    }
}

template <typename T> OUTLINED T gather_one(const Problem &p, int64_t base, Sample at) {
    Packet<T, 1> value[1];
    gather(p, base, {at}, value);
    return value[0].at[0];
}

template <typename T> DEVICE bool is_aligned(const Problem &p, int64_t offset) {
    unsigned element_bytes = (unsigned)(p.line_mask + 1) / per_vector<T>;
    return p.line_mask >= 0 && (((unsigned)(uintptr_t)p.x + (unsigned)offset * element_bytes) & p.line_mask) == 0;
}

/* A vector's worth of samples along a row. */
struct Line {
    Sample row;
    int x, step;
    Sample first;
    bool is_whole; /* they are adjacent, or all absent */
};

template <typename T> DEVICE Line locate_line(const Problem &p, Place at, int step, bool interior) {
    const cvl_gpu_axis &axis = p.axis[2];
    Line line = {{advance(advance(0, at.z, p.axis[0].x_stride), at.y, p.axis[1].x_stride), true}, at.x, step};
    line.is_whole = step == 1 && axis.x_stride == 1;
    line.first.present = true;
    if (!interior) {
        int last = at.x + (per_vector<T> - 1) * step;
        line.row = locate_row(p, at.z, at.y);
        line.first.present = line.row.present && !(axis.mode == CONVOLO_MODE_ZEROS && (last < 0 || at.x >= axis.n));
        line.is_whole = !line.first.present || (line.is_whole && at.x >= 0 && last < axis.n);
    }
    line.first.offset = advance(line.row.offset, at.x, 1);
    return line;
}

/* One load if the samples are whole and aligned; else locate_each(samples) says where each of them is. */
template <typename T, typename Locate>
DEVICE Vector<T> gather_vector(const Problem &p, int64_t base, Sample first, bool is_whole, Locate locate_each) {
    constexpr int V = per_vector<T>;
    Vector<T> vector[1];
    if (V > 1 && is_whole && is_aligned<T>(p, base + first.offset)) {
        gather(p, base, {first}, vector);
        return vector[0];
    }
    Sample at[V];
    Packet<T, 1> values[V];
    locate_each(at);
    gather(p, base, at, values);
    UNROLL
    for (int i = 0; i < V; i++)
        vector[0].at[i] = values[i].at[0];
    return vector[0];
}

template <typename T> DEVICE Vector<T> gather_line(const Problem &p, int64_t base, const Line &line) {
    return gather_vector<T>(p, base, line.first, line.is_whole,
                            [&](auto &at) { locate_in_row(p, line.row, line.x, line.step, per_vector<T>, at); });
}

/* One position in up to a vector's worth of channels, which are the array's innermost dimension. */
template <typename T> DEVICE Vector<T> gather_channels(const Problem &p, int64_t base, Sample sample, int count) {
    return gather_vector<T>(p, base, sample, p.x_channel_stride == 1 && count == per_vector<T>, [&](auto &at) {
        UNROLL
        for (int i = 0; i < per_vector<T>; i++)
            at[i] = {advance(sample.offset, i, (int)p.x_channel_stride), sample.present && i < count};
    });
}

/* The functions below start copies to shared memory, which is how a problem that `copies` gets its samples there. */

template <typename T> DEVICE void copy_sample(T *to, const T *from, bool present) {
    copy_async<sizeof(Real<T>)>(to, from, present);
    if constexpr (is_complex<T>)
        copy_async<sizeof(Real<T>)>(&to->im, reinterpret_cast<const Real<T> *>(from) + 1, present);
}

/* Copies a vector of adjacent samples, or zeros. False if it is not aligned. */
template <typename T> DEVICE bool copy_vector(T *to, const T *from, bool present) {
    if ((uintptr_t)from % sizeof(Vector<T>) != 0)
        return false;
    copy_async<sizeof(Vector<T>)>(to, from, present);
    return true;
}

template <typename T> DEVICE void copy_line(const Problem &p, T *to, int64_t base, const Line &line) {
    const T *x = static_cast<const T *>(p.x) + base;
    if (line.is_whole && copy_vector(to, x + line.first.offset, line.first.present))
        return;
    Sample at[per_vector<T>];
    locate_in_row(p, line.row, line.x, line.step, per_vector<T>, at);
    UNROLL
    for (int i = 0; i < per_vector<T>; i++)
        copy_sample(to + i, x + at[i].offset, at[i].present);
}

#endif
