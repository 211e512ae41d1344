/* Chooses the dimension that fills the lanes, and cuts a sweep into pieces. */
#include "cpu/transform/sweep.h"

#include "core/memory.h"

/* A piece has about this many points: enough to hide its set-up, few enough to share among threads. */
#define PIECE_POINTS 8192
/* Dense lanes go through the passes several vectors at a time: as many as keep the buffer within the first bound... */
#define NARROW_BUFFER_BYTES (16 << 10)
/* ...but, within the second, enough to take this much from each far-flung row, whose page is dear to reach. */
#define WIDE_BUFFER_BYTES (256 << 10)
#define WIDE_ROW_BYTES 256
#define MAX_ROW_BYTES 512

static double fraction_used(int64_t count, int64_t pairs) { return (double)count / (double)cvl_round_up(count, pairs); }

/* Relative time: dense lanes need no gather, and idle lanes are lost. */
static double lane_cost(convolo_iodim dim, int64_t pairs) {
    return (2.0 + (dim.is != 1) + (dim.os != 1)) / fraction_used(dim.n, pairs);
}

static int64_t width_for(int64_t n, int64_t vector, const cvl_line_layout *layout) {
    if (layout->in_distance != 1 && layout->out_distance != 1)
        return 1;
    int64_t wide = cvl_min(WIDE_ROW_BYTES / vector, WIDE_BUFFER_BYTES / (n * vector));
    return cvl_clamp(cvl_max(wide, NARROW_BUFFER_BYTES / (n * vector)), 1, MAX_ROW_BYTES / vector);
}

cvl_sweep cvl_sweep_along(const cvl_transform_array *from, const cvl_transform_array *to, int axis,
                          const cvl_line_request *line) {
    cvl_sweep sweep = {.in_element_bytes = (int64_t)from->element_bytes,
                       .out_element_bytes = (int64_t)to->element_bytes};
    int rank = 0;
    for (int d = 0; d < from->rank; d++)
        if (d != axis)
            sweep.outer[rank++] = (convolo_iodim){from->n[d], from->stride[d], to->stride[d]};
    rank = cvl_merge_iodims(rank, sweep.outer);

    const cvl_pass_kernels *kernels = cvl_pass_kernels_on(line->isa, line->type);
    int64_t pairs = line->method == CVL_ALONG_ROWS ? 1 : kernels->pairs, n = line->n;
    convolo_iodim lanes = {1, 0, 0};
    if (rank > 0) {
        int best = --rank;
        for (int d = rank - 1; d >= 0; d--)
            if (lane_cost(sweep.outer[d], pairs) < lane_cost(sweep.outer[best], pairs))
                best = d;
        lanes = sweep.outer[best];
        for (int d = best; d < rank; d++)
            sweep.outer[d] = sweep.outer[d + 1];
    }
    sweep.outer_rank = rank;
    sweep.layout = (cvl_line_layout){from->stride[axis], to->stride[axis], lanes.is, lanes.os, 1};
    if (line->method == CVL_ACROSS_TRANSFORMS)
        sweep.layout.width =
            cvl_min(width_for(n, 2 * pairs * kernels->real_bytes, &sweep.layout), cvl_ceil_div(lanes.n, pairs));
    sweep.count = lanes.n;
    sweep.chunk = cvl_round_up(cvl_ceil_div(PIECE_POINTS, n), pairs * sweep.layout.width);
    sweep.lanes_used = fraction_used(lanes.n, pairs);
    sweep.pieces = cvl_ceil_div(sweep.count, sweep.chunk);
    for (int d = 0; d < rank; d++)
        sweep.pieces *= sweep.outer[d].n;
    return sweep;
}

void cvl_sweep_run(const cvl_sweep *sweep, int64_t first_piece, int64_t end_piece, const void *from, void *to,
                   void *workspace) {
    int64_t chunks = cvl_ceil_div(sweep->count, sweep->chunk);
    for (int64_t piece = first_piece; piece < end_piece;) {
        int64_t chunk = piece % chunks, taken = cvl_min(chunks - chunk, end_piece - piece),
                first = chunk * sweep->chunk;
        int64_t in = first * sweep->layout.in_distance, out = first * sweep->layout.out_distance, rest = piece / chunks;
        for (int d = sweep->outer_rank - 1; d >= 0; rest /= sweep->outer[d--].n) {
            in += rest % sweep->outer[d].n * sweep->outer[d].is;
            out += rest % sweep->outer[d].n * sweep->outer[d].os;
        }
        cvl_line_run(sweep->line, &sweep->layout, cvl_min(taken * sweep->chunk, sweep->count - first),
                     cvl_at(from, in * sweep->in_element_bytes), cvl_at(to, out * sweep->out_element_bytes), workspace);
        piece += taken;
    }
}
