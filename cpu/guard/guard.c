/* The guard's work on blocks that pass. */
#include "cpu/guard/guard.h"

bool cvl_guard_passes(const cvl_guard *guard, const cvl_problem *problem, const cvl_call *call, const cvl_block *block,
                      const double *tops) {
    const cvl_guard_weights *weights = cvl_guard_weights_of(call);
    int64_t first = block->input.first_channel, groups = block->input.channels;
    if (problem->group_in > 1) {
        first /= problem->group_in;
        groups /= problem->group_in;
    }
    for (int64_t g = 0; g < groups; g++)
        if (tops[g] != 0 && !(tops[g] >= weights->lowest && tops[g] <= weights->highest))
            return false;
    return guard->scans->windows_reach(problem, &block->output, call->x, first, groups, tops, weights->share);
}

double cvl_floor_factor(const cvl_guard *guard, const cvl_problem *problem, const cvl_call *call,
                        const cvl_tile *input) {
    double mixed = cvl_guard_weights_of(call)->mixed_floor;
    return mixed < 1 && guard->scans->tile_has_negative(problem, input, call->x) ? mixed : 1;
}

cvl_vector cvl_floor_vector(const cvl_problem *problem, const cvl_call *call, int64_t first, int64_t channels,
                            int64_t skipped, const double *tops, double factor) {
    const double *floors = cvl_guard_weights_of(call)->floors + first;
    cvl_vector vector;
    double floor = 0;
    for (int64_t lane = 0, lanes = cvl_lanes(problem->type); lane < lanes; lane++, skipped++) {
        if (lane < channels) {
            for (; skipped >= problem->group_out; skipped -= problem->group_out)
                tops++;
            floor = floors[lane] * *tops * factor;
        }
        if (cvl_is_double(problem->type))
            vector.f64[lane] = floor;
        else
            vector.f32[lane] = (float)floor;
    }
    return vector;
}
