/* Lists the lines of each axis, and ranks the shapes that they make. */
#include "cpu/dense/tile_search.h"

#include "core/winograd_error.h"
#include "kernels/dense/lines.h"

#include <assert.h>
#include <math.h>

#define MOST_LINES 12 /* of one axis */
/* Limits on a tile's samples and on an axis's steps, past which tiles cannot pay. */
#define MOST_TILE_SAMPLES 4096
#define MOST_STEP (1 << 20)

typedef struct axis_lines {
    int count;
    int size[MOST_LINES], taps[MOST_LINES];
    double magnification[MOST_LINES];
} axis_lines;

static bool has_line(const cvl_tile_search *s, const cvl_axis *a, int size) {
    if (a->stride > MOST_STEP || a->dilation > MOST_STEP || size < CVL_MIN_WINOGRAD_LINE)
        return false;
    if (!s->fourier)
        return size <= CVL_MAX_WINOGRAD_LINE;
    return size <= CVL_MAX_FOURIER_LINE && cvl_fourier_kernels_for(s->problem->type)->real_forward[size];
}

static double magnification_of(const cvl_tile_search *s, int size, int taps) {
    return s->fourier ? 1 : cvl_winograd_magnification(size, s->rules->dy_is_kernel ? size - taps + 1 : taps);
}

/* No transform, and then each length of line that needs about the fewest products so far. */
static axis_lines list_lines(const cvl_tile_search *s, const cvl_axis *a) {
    axis_lines lines = {1, {1}, {1}, {1}};
    if (cvl_taps_in_phase(a) == 1)
        return lines;
    double fewest = INFINITY;
    for (int size = CVL_MIN_WINOGRAD_LINE; size <= CVL_MAX_FOURIER_LINE && lines.count < MOST_LINES; size++) {
        if (!has_line(s, a, size))
            continue;
        const cvl_tile_line line = s->rules->best_line(s, a, size);
        if (line.products < fewest * s->rules->leeway) {
            lines.size[lines.count] = size;
            lines.taps[lines.count] = line.taps;
            lines.magnification[lines.count++] = magnification_of(s, size, line.taps);
        }
        fewest = fmin(fewest, line.products);
    }
    return lines;
}

/* Only the last axis that a Fourier tile transforms has real lines, and complex ones are shorter. */
static bool is_within_limits(const cvl_tile_search *s, const int32_t *value, double magnification) {
    const cvl_problem *p = s->problem;
    int64_t samples = 1;
    double channels = (double)p->group_in;
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        const int size = value[CVL_TILE_SIZE + a];
        if (s->fourier && samples > 1 && size > CVL_MAX_COMPLEX_LINE)
            return false;
        samples *= size;
        channels *= (double)p->axis[a].taps / value[CVL_TILE_TAPS + a];
    }
    return samples > 1 && samples <= MOST_TILE_SAMPLES && channels <= s->rules->most_channels &&
           cvl_winograd_sum_terms(p->type, magnification, 1);
}

void cvl_rank_tiling(cvl_tile_ranking *r, const cvl_parameters *parameters, double time) {
    assert(r->room > 0 && r->room <= CVL_MOST_RANKED_TILINGS);
    if (!isfinite(time))
        return;
    cvl_ranked_tiling in_hand = {*parameters, time};
    for (cvl_ranked_tiling *place = r->best; place < r->best + r->count; place++)
        if (in_hand.time < place->time) {
            const cvl_ranked_tiling displaced = *place;
            *place = in_hand;
            in_hand = displaced;
        }
    if (r->count < r->room)
        r->best[r->count++] = in_hand;
}

cvl_tile_ranking cvl_search_tiles(const cvl_tile_search *s, int room) {
    cvl_tile_ranking ranking = {room};
    axis_lines lines[CVL_AXES];
    for (int a = 0; a < CVL_AXES; a++)
        lines[a] = list_lines(s, &s->problem->axis[a]);
    for (int index = 1; index < lines[0].count * lines[1].count * lines[2].count; index++) {
        cvl_parameters parameters = {0};
        double magnification = 1;
        int64_t rest = index;
        for (int i = 0; i < CVL_AXES; i++) {
            const int a = s->rules->ties_go_outward ? i : CVL_AXES - 1 - i;
            const int64_t line = cvl_next_digit(&rest, lines[a].count);
            parameters.value[CVL_TILE_SIZE + a] = lines[a].size[line];
            parameters.value[CVL_TILE_TAPS + a] = lines[a].taps[line];
            magnification *= lines[a].magnification[line];
        }
        if (!is_within_limits(s, parameters.value, magnification))
            continue;
        const double time = s->rules->complete(s, magnification, &parameters);
        cvl_rank_tiling(&ranking, &parameters, time);
    }
    return ranking;
}

double cvl_check_tile_shape(const cvl_tile_search *s, const cvl_parameters *parameters) {
    double magnification = 1;
    for (int a = 0; a < CVL_AXES; a++) {
        const cvl_axis *axis = &s->problem->axis[a];
        const int32_t size = parameters->value[CVL_TILE_SIZE + a], taps = parameters->value[CVL_TILE_TAPS + a];
        const bool is_line = has_line(s, axis, size) && taps >= 2 && taps < size && taps <= cvl_taps_in_phase(axis);
        if (!is_line && (size != 1 || taps != 1))
            return 0;
        magnification *= magnification_of(s, size, taps);
    }
    return is_within_limits(s, parameters->value, magnification) ? magnification : 0;
}
