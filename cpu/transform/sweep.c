/* Chooses the dimension that fills the lanes, and cuts a sweep into pieces. */
#include "cpu/transform/sweep.h"

/* A piece has about this many points: enough to hide its set-up, few enough to share among threads. */
#define PIECE_POINTS 2048

/* Relative time: dense lanes need no gather, and idle lanes are lost. */
static double lane_cost(convolo_iodim dim, int64_t pairs) {
    return (2.0 + (dim.is != 1) + (dim.os != 1)) * (double)cvl_round_up(dim.n, pairs) / (double)dim.n;
}

void cvl_sweep_along(cvl_sweep *sweep, const cvl_sweep_engine *engine, const cvl_transform_array *from,
                     const cvl_transform_array *to, int axis, cvl_dft_request *request) {
    const int64_t in = (int64_t)from->element_bytes / engine->real_bytes,
                  out = (int64_t)to->element_bytes / engine->real_bytes;
    convolo_iodim *outer = sweep->outer, lanes = {1, 0, 0};
    int rank = 0;
    for (int d = 0; d < from->rank; d++)
        if (d != axis)
            outer[rank++] = (convolo_iodim){from->n[d], from->stride[d], to->stride[d]};
    rank = cvl_merge_iodims(rank, outer);
    if (rank > 0) {
        int best = --rank;
        for (int d = rank - 1; d >= 0; d--)
            if (lane_cost(outer[d], engine->pairs) < lane_cost(outer[best], engine->pairs))
                best = d;
        lanes = outer[best];
        for (int d = best; d < rank; d++)
            outer[d] = outer[d + 1];
    }
    sweep->outer_rank = rank;
    sweep->lanes = (convolo_iodim){lanes.n, in * lanes.is, out * lanes.os};
    sweep->transforms = lanes.n;
    for (int d = 0; d < rank; d++) {
        outer[d].is *= in, outer[d].os *= out;
        sweep->transforms *= outer[d].n;
    }
    request->count = lanes.n;
    request->side[CVL_INPUT] = (cvl_dft_side){in * from->stride[axis], sweep->lanes.is, from->split};
    request->side[CVL_OUTPUT] = (cvl_dft_side){out * to->stride[axis], sweep->lanes.os, to->split};
}

/* The last piece also takes what is too little for a vector. */
void cvl_sweep_adopt(cvl_sweep *sweep, const cvl_dft *dft, int64_t n) {
    const int64_t count = sweep->lanes.n;
    sweep->dft = dft;
    sweep->chunk = cvl_round_up(cvl_ceil_div(PIECE_POINTS, n), dft->grain);
    sweep->chunks = cvl_ceil_div(count, sweep->chunk);
    sweep->chunks -=
        sweep->chunks > 1 && count - (sweep->chunks - 1) * sweep->chunk < cvl_min(dft->grain, dft->engine->pairs);
    sweep->pieces = sweep->transforms / count * sweep->chunks;
}

void cvl_sweep_run(const cvl_sweep *sweep, int64_t first_piece, int64_t end_piece, cvl_dft_call call) {
    const cvl_sweep_engine *engine = sweep->dft->engine;
    const char *from = call.in, *to = call.out;
    int64_t line = first_piece ? first_piece / sweep->chunks : 0, chunk = first_piece - line * sweep->chunks;
    call.distance[CVL_INPUT] = sweep->lanes.is;
    call.distance[CVL_OUTPUT] = sweep->lanes.os;
    for (int64_t piece = first_piece; piece < end_piece; line++, chunk = 0) {
        int64_t taken = cvl_min(sweep->chunks - chunk, end_piece - piece), first = chunk * sweep->chunk;
        int64_t in = first * sweep->lanes.is, out = first * sweep->lanes.os, rest = line;
        for (int d = sweep->outer_rank - 1; d >= 0; d--) {
            int64_t index = d == 0 ? rest : cvl_next_digit(&rest, sweep->outer[d].n);
            in += index * sweep->outer[d].is;
            out += index * sweep->outer[d].os;
        }
        call.count = chunk + taken == sweep->chunks ? sweep->lanes.n - first : taken * sweep->chunk;
        call.in = cvl_reals_on(engine, from, in);
        call.out = cvl_reals_on(engine, to, out);
        sweep->dft->run(sweep->dft, &call);
        piece += taken;
    }
}
