/* The three transforms of Winograd's method on 6x6 tiles. A thread holds one tile of one channel. A dilated axis is
   served phase by phase: a tile's points and outputs lie `dilation` apart. Neighbouring threads hold
   neighbouring tiles, or with the channels last neighbouring channels. */
#include "gpu/kernels/finish.cuh"
#include "gpu/kernels/guard.cuh"

namespace {

using Winograd = cvl_gpu_winograd;

constexpr int side = CVL_GPU_WINOGRAD_POINTS;

/* The guard's words for a tile, each the largest over a group's channels. On each axis, the windows of outputs 0 and 1
   all hold points 1 and 2, and those of outputs 2 and 3 points 3 and 4; so four cells of 2x2 points stand for them. */
enum { TOP, HAS_NEGATIVE, FIRST_CELL };
static_assert(FIRST_CELL + 4 == CVL_GPU_WINOGRAD_SURVEY, "the host reserves their memory");

template <typename R> DEVICE void transform_line(const Winograd &a, int axis, R *line, int step) {
    R result[side] = {};
    UNROLL
    for (int i = 0; i < side; i++) {
        UNROLL
        for (int j = 0; j < side; j++)
            result[i] +=
                (sizeof(R) == sizeof(float) ? (R)a.single_matrix[axis][i][j] : (R)a.double_matrix[axis][i][j]) *
                line[j * step];
    }
    UNROLL
    for (int i = 0; i < side; i++)
        line[i * step] = result[i];
}

template <typename R> DEVICE void transform(const Winograd &a, R (&tile)[side * side]) {
    UNROLL
    for (int i = 0; i < side; i++)
        transform_line(a, 1, tile + i * side, 1);
    UNROLL
    for (int i = 0; i < side; i++)
        transform_line(a, 0, tile + i, side);
}

template <typename R> DEVICE void store_planes(const Winograd &a, const R (&tile)[side * side], int64_t plane) {
    UNROLL
    for (int i = 0; i < side * side; i++)
        static_cast<R *>(a.planes)[i * plane + global_thread()] = tile[i];
}

/* Turns a tile's number into its batch item, and returns its first output. */
DEVICE Place take_tile(int &index, const Winograd &a) {
    Place tile = take_place(index, a.problem.axis[0].out, a.tiles[0], a.tiles[1]);
    int phase_y = take(tile.y, a.dilation[0]), phase_x = take(tile.x, a.dilation[1]);
    return {tile.z, tile.y * a.outputs[0] * a.dilation[0].value + phase_y,
            tile.x * a.outputs[1] * a.dilation[1].value + phase_x};
}

template <typename R> DEVICE void transform_weights(const Winograd &a) {
    const Problem &p = a.problem;
    int64_t plane = (int64_t)out_channels(p) * p.group_in * p.axis[0].taps.value;
    if (global_thread() >= plane)
        return;
    int rest = (int)global_thread(), depth = take(rest, p.axis[0].taps);
    R tile[side * side];
    UNROLL
    for (int i = 0; i < side * side; i++) {
        bool wanted = i / side < p.axis[1].taps.value && i % side < p.axis[2].taps.value;
        tile[i] = wanted ? read_weight<R>(p, rest / p.group_in, rest % p.group_in, {depth, i / side, i % side}) : 0;
    }
    transform(a, tile);
    store_planes(a, tile, plane);
}

/* A thread's place in a plane. */
struct Share {
    int group, channel, tile;
    unsigned *survey;
};

DEVICE Share find_share(const Winograd &a) {
    int group = (int)global_thread(), inner = take(group, a.by_tile ? a.channels : a.count);
    int outer = take(group, a.by_tile ? a.count : a.channels), tile = a.by_tile ? outer : inner;
    return {group, a.by_tile ? inner : outer, tile, a.surveys + group * a.count.value + tile};
}

template <typename R> DEVICE void survey_tile(const R (&tile)[side * side], unsigned *survey, int words_apart) {
    Scan scan;
    UNROLL
    for (int i = 0; i < side * side; i++)
        scan.see(tile[i]);
    scan.report(survey + TOP * words_apart, survey + HAS_NEGATIVE * words_apart);
    UNROLL
    for (int cell = 0; cell < 4; cell++) {
        const R *first = tile + (1 + cell / 2 * 2) * side + 1 + cell % 2 * 2;
        raise_word(survey + (FIRST_CELL + cell) * words_apart,
                   max(max(level(first[0]), level(first[1])), max(level(first[side]), level(first[side + 1]))));
    }
}

template <typename R> DEVICE void transform_input(const Winograd &a) {
    const Problem &p = a.problem;
    int64_t plane = (int64_t)p.groups * a.channels.value * a.count.value;
    if (global_thread() >= plane)
        return;
    Share share = find_share(a);
    int item = min(a.first + share.tile, a.total - 1), depth = take(share.channel, p.axis[0].taps);
    Place start = window_start(p, take_tile(item, a));
    int64_t base = input_channel(p, item, share.group * p.group_in + share.channel);
    Sample columns[side];
    locate_in_row(p, {0, true}, start.x, p.axis[2].dilation, side, columns);
    R tile[side * side];
    UNROLL
    for (int i = 0; i < side; i++) {
        Sample row = locate_row(p, start.z + depth * p.axis[0].dilation, start.y + i * p.axis[1].dilation), at[side];
        Packet<R, 1> samples[side];
        UNROLL
        for (int j = 0; j < side; j++)
            at[j] = {advance(row.offset, columns[j].offset, 1), row.present && columns[j].present};
        gather(p, base, at, samples);
        UNROLL
        for (int j = 0; j < side; j++)
            tile[i * side + j] = samples[j].at[0];
    }
    survey_tile(tile, share.survey, p.groups * a.count.value);
    transform(a, tile);
    store_planes(a, tile, plane);
}

template <typename R> DEVICE void transform_output(const Winograd &a) {
    constexpr int most = side - 2; /* outputs on an axis */
    const Problem &p = a.problem;
    int64_t plane = (int64_t)out_channels(p) * a.count.value;
    if (global_thread() >= plane)
        return;
    Share share = find_share(a);
    int item = a.first + share.tile, channel = share.group * p.group_out.value + share.channel;
    if (item >= a.total)
        return;
    R tile[side * side];
    unsigned survey[CVL_GPU_WINOGRAD_SURVEY];
    UNROLL
    for (int i = 0; i < side * side; i++)
        tile[i] = static_cast<const R *>(a.planes)[i * plane + global_thread()];
    UNROLL
    for (int i = 0; i < CVL_GPU_WINOGRAD_SURVEY; i++)
        survey[i] = share.survey[i * p.groups * a.count.value];
    transform(a, tile);

    Place first = take_tile(item, a);
    Verdict<R> verdict(p, channel, survey[TOP], survey[HAS_NEGATIVE]);
    Affine<R> affine(p, channel);
    int step = p.axis[2].dilation, left = p.axis[2].out.value - first.x;
    int count = left > 0 ? min(a.outputs[1], quotient(left + step - 1, a.dilation[1])) : 0;
    UNROLL
    for (int i = 0; i < most; i++, first.y += p.axis[1].dilation) {
        if (count == 0 || i >= a.outputs[0] || first.y >= p.axis[1].out.value)
            break;
        Packet<R, most> sums;
        UNROLL
        for (int j = 0; j < most; j++)
            sums.at[j] = tile[i * side + j];
        verdict.lift(sums);
        const unsigned *cells = survey + FIRST_CELL + i / 2 * 2;
        if (cells[0] < verdict.needed || (count > 2 && cells[1] < verdict.needed))
            sums = confirm(p, item, channel, first, step, count, verdict.needed, sums);
        finish_line(p, output_at(p, item, channel, first), advance(0, step, p.axis[2].y_stride), count, affine(sums));
    }
}

} // namespace

CVL_REAL_KERNELS(cvl_winograd_weights, Winograd, CVL_GPU_THREADS, transform_weights)
CVL_REAL_KERNELS_FOR(3, cvl_winograd_input, Winograd, CVL_GPU_THREADS, transform_input)
CVL_REAL_KERNELS_FOR(2, cvl_winograd_output, Winograd, CVL_GPU_THREADS, transform_output)
