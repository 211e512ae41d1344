/* Tiles are as large as the ring allows, and keep whole rows longest, since those stream best. */
#include "cpu/lines/layout.h"

#include "core/memory.h"

#include <math.h>

#define LARGEST_RING_BYTES 32e6 /* beyond it, a larger halo is the lesser evil */
enum {
    SHORTEST_ROW_LANES = 256,
    NARROWEST_BOX = 10, /* a narrower one is quicker as taps */
    LONGEST_RUN = 2048, /* of additions, which holds the bound on the error in single precision */
    LONGEST_TOP_RUN = 256,
    TASKS_A_THREAD = 4,
    HALOS = 4 /* a piece's length over its halo's */
};

static int64_t halo_of(const cvl_axis *a) { return (cvl_reach(a, 1) - 1) / a->stride; }

static bool is_wide_box(const cvl_problem *p, int i) {
    const cvl_axis *a = cvl_axis_at(p, i);
    return a->factor == CONVOLO_FACTOR_BOX && a->taps >= NARROWEST_BOX && a->stride == 1 && a->dilation == 1 &&
           !p->in_order && (a->taps <= LONGEST_RUN || i == cvl_axis_count(p) - 1);
}

static void cut_channels(const cvl_problem *p, cvl_line_layout *l) {
    const cvl_axis *row = &p->axis[CVL_AXES - 1];
    bool shares_weights = p->w_out_stride == 0;
    bool has_pixels = p->group_out == 1 && p->x_channel_stride == 1 && (cvl_abs(row->x_stride) > 1 || row->n == 1) &&
                      (shares_weights || !p->in_order);
    int64_t parts = 1 + cvl_is_complex(p->type), lanes = cvl_lanes(p->type);
    l->channels = cvl_cut_up(cvl_out_channels(p), has_pixels ? CVL_LARGEST_PIXEL_LANES / parts : 1);
    l->pixel_lanes = l->channels.size * parts;
    l->sets = shares_weights ? 1 : l->channels.pieces;
    for (int fixed = 0; fixed < 2; fixed++)
        l->phases[fixed] = shares_weights ? 1 : l->pixel_lanes / cvl_gcd(l->pixel_lanes, lanes << fixed);
}

static void plan_box_levels(const cvl_problem *p, cvl_line_layout *l) {
    cvl_box_levels *levels = &l->levels;
    int64_t spacing = l->pixel_lanes, terms = 0;
    levels->top_taps = p->axis[CVL_AXES - 1].taps;
    for (; levels->top_taps > 4; levels->count++) {
        if (!l->may_be_fixed && spacing % (2 * cvl_lanes(p->type)) == 0 && levels->top_taps <= LONGEST_TOP_RUN)
            break;
        terms += levels->top_taps % 4;
        levels->top_taps /= 4;
        spacing *= 4;
    }
    levels->top_runs = levels->top_taps > 4;
    l->axis[l->last_axis].terms = terms + (levels->top_runs ? 1 : levels->top_taps);
}

static void plan_passes(const cvl_problem *p, cvl_line_layout *l) {
    l->last_axis = cvl_axis_count(p) - 1;
    while (l->ring_axis < l->last_axis - 1 && cvl_axis_at(p, l->ring_axis)->taps == 1 &&
           !cvl_axis_at(p, l->ring_axis)->factor)
        l->ring_axis++;
    cvl_line_axis *ring = &l->axis[l->ring_axis];
    if (!cvl_is_separable(p)) {
        *ring = (cvl_line_axis){.pass = CVL_SUMS_TAPS, .terms = 1};
        for (int i = l->ring_axis; i <= l->last_axis; i++)
            ring->terms *= cvl_axis_at(p, i)->taps;
        return;
    }
    for (int i = l->ring_axis; i <= l->last_axis; i++) {
        const cvl_axis *a = cvl_axis_at(p, i);
        /* The last axis always has a pass, which applies the boxes' weights and stores. */
        l->axis[i].pass = is_wide_box(p, i)                ? CVL_SUMS_WINDOWS
                          : a->factor || i == l->last_axis ? CVL_SUMS_TAPS
                                                           : CVL_NO_PASS;
        l->axis[i].terms = l->axis[i].pass == CVL_SUMS_TAPS ? a->taps : 0;
    }
}

static bool may_be_fixed(const cvl_problem *p, const cvl_line_layout *l) {
    for (int i = 0; i < l->last_axis; i++)
        if (l->axis[i].pass == CVL_SUMS_WINDOWS &&
            (i != l->ring_axis || cvl_axis_at(p, i)->taps > CVL_WIDEST_FIXED_WINDOW))
            return false;
    int64_t lowest = p->x_storage == CONVOLO_STORAGE_I8 ? INT8_MIN : 0;
    return p->type == CONVOLO_F32 && cvl_number_bytes(p->type, p->x_storage) == 1 && cvl_is_integer(p->y_storage) &&
           p->y_storage <= CONVOLO_STORAGE_I16 && (cvl_epilogue_parts(&p->epilogue) & ~(unsigned)CVL_SCALES_SUM) == 0 &&
           p->fill[0] == fmin(fmax(rint(p->fill[0]), (double)lowest), (double)lowest + UINT8_MAX);
}

static int64_t taps_a_vector(const cvl_problem *p, const cvl_line_layout *l) {
    const cvl_axis *row = &p->axis[CVL_AXES - 1];
    const int64_t lanes = cvl_lanes(p->type), taps = lanes / l->pixel_lanes / row->dilation;
    bool is_real_sum = l->axis[l->last_axis].pass == CVL_SUMS_TAPS && !cvl_is_complex(p->type) && !p->in_order &&
                       !l->may_be_fixed && row->taps <= CVL_TERMS_A_SUM;
    return is_real_sum && taps * l->pixel_lanes * row->dilation == lanes && row->taps > taps ? taps : 0;
}

/* Sets the slabs' sizes, and returns the ring's. Rows are whole periods of the weights, and an odd number of them,
   which spreads them over the cache's sets. */
static double measure_ring(const cvl_problem *p, cvl_line_layout *l) {
    const int64_t period = (l->phases[l->may_be_fixed] * cvl_lanes(p->type)) << l->may_be_fixed;
    double row = (double)cvl_reach(&p->axis[CVL_AXES - 1], l->axis[l->last_axis].cut.size) * (double)l->pixel_lanes;
    double lanes = (2 * floor(ceil(row / (double)period) / 2) + 1) * (double)period;
    l->axis[l->last_axis].slab_lanes = l->pixel_lanes;
    for (int i = l->last_axis - 1; i >= l->ring_axis; i--) {
        l->axis[i].slab_lanes = (int64_t)fmin(lanes, (double)CVL_TOO_MANY_BYTES);
        lanes *= (double)(i > l->ring_axis ? cvl_reach(cvl_axis_at(p, i), l->axis[i].cut.size) : l->ring_slabs);
    }
    l->row_lanes = l->axis[l->last_axis - 1].slab_lanes;
    return (lanes + 2 * (double)l->axis[l->ring_axis].slab_lanes) *
           (l->may_be_fixed ? 2 : (double)cvl_real_bytes(p->type));
}

/* Halves the axis whose pieces are longest beside their halo. */
static bool halve_somewhere(const cvl_problem *p, cvl_line_layout *l, int64_t halos) {
    int best = -1;
    double most = 0;
    for (int i = l->ring_axis + 1; i <= l->last_axis; i++) {
        int64_t least = cvl_max(halo_of(cvl_axis_at(p, i)) * halos,
                                i == l->last_axis && halos ? SHORTEST_ROW_LANES / l->pixel_lanes : 1);
        double room = (double)l->axis[i].cut.size / (double)cvl_max(least, 1);
        if (room >= 2 && room > most) {
            best = i;
            most = room;
        }
    }
    return best >= 0 && cvl_halve(&l->axis[best].cut, 1);
}

static void cut_axes(const cvl_problem *p, int64_t ring_bytes, int threads, cvl_line_layout *l) {
    const cvl_axis *ring = cvl_axis_at(p, l->ring_axis);
    l->ring_slabs = cvl_reach(ring, 1) + (ring->taps > 1);
    for (int i = 0; i <= l->last_axis; i++)
        l->axis[i].cut = cvl_cut_up(cvl_axis_at(p, i)->out, i < l->ring_axis ? 1 : INT32_MAX);
    /* A wide box takes as long for its halo as for the rest. */
    int64_t halos = l->axis[l->last_axis].pass == CVL_SUMS_WINDOWS ? 4 * HALOS : HALOS;
    double wanted = (double)ring_bytes;
    for (; halos >= 0; halos = halos ? halos / 2 : -1) {
        while (measure_ring(p, l) > wanted && halve_somewhere(p, l, halos)) {
        }
        wanted = LARGEST_RING_BYTES;
    }
    l->tasks = p->batch * l->channels.pieces;
    for (int i = 0; i <= l->last_axis; i++)
        l->tasks *= l->axis[i].cut.pieces;
    cvl_cut *cut = &l->axis[l->ring_axis].cut;
    int64_t others = l->tasks / cut->pieces;
    while (threads > 1 && others * cut->pieces < (int64_t)TASKS_A_THREAD * threads &&
           cvl_halve(cut, halo_of(ring) * (others * cut->pieces < threads ? 1 : HALOS))) {
    }
    l->tasks = others * cut->pieces;
}

static void place_weights(const cvl_problem *p, cvl_line_layout *l) {
    l->term_bytes = (int64_t)cvl_this_machine()->vector_bytes << cvl_is_complex(p->type);
    l->set_bytes = cvl_bytes(1, sizeof(cvl_line_set));
    for (cvl_line_axis *a = l->axis; a <= &l->axis[l->last_axis]; a++) {
        a->lines_at = cvl_reserve(&l->set_bytes, (double)a->terms, sizeof(cvl_line_place));
        a->weights_at = cvl_reserve(&l->set_bytes, (double)a->terms * (double)l->phases[0], (size_t)l->term_bytes);
    }
}

static void place_buffers(const cvl_problem *p, cvl_line_layout *l) {
    const size_t real = cvl_real_bytes(p->type);
    const double slack = (double)(CVL_LINE_SLACK_PERIODS * l->phases[0] * 2 * cvl_lanes(p->type));
    const double row = (double)l->row_lanes + slack;
    /* Running sums overshoot by less than a box. */
    const double overshoot = l->levels.top_runs ? (double)(l->pixel_lanes << 2 * l->levels.count) : 0;
    int64_t most_terms = 0, most_taps = 0;
    size_t *end = &l->worker_bytes;
    l->ring_at = cvl_reserve(end, (double)l->ring_slabs * (double)l->axis[l->ring_axis].slab_lanes + slack, real);
    for (int i = l->ring_axis; i <= l->last_axis; i++) {
        cvl_line_axis *a = &l->axis[i];
        double lanes = i == l->last_axis ? row : a->pass && cvl_is_separable(p) ? (double)a->slab_lanes + slack : 0;
        for (int which = 0; which < 2; which++)
            a->sums_at[which] = cvl_reserve(end, lanes, real);
        most_terms = cvl_max(most_terms, a->terms);
        most_taps = cvl_max(most_taps, a->pass == CVL_SUMS_TAPS ? cvl_axis_at(p, i)->taps : 1);
    }
    l->levels.bytes = cvl_bytes(row + overshoot, real);
    l->levels.first_at = cvl_reserve(end, l->levels.count, l->levels.bytes);
    /* Packing borrows the table, which is larger than the lines of two sums. */
    l->table_at = cvl_reserve(end, (double)most_terms, sizeof(cvl_line_place));
    l->slabs_at = cvl_reserve(end, (double)cvl_max(most_taps, CVL_MOST_BOX_LEVELS) + 1, sizeof(void *));
}

void cvl_lay_out_lines(const cvl_problem *p, int64_t ring_bytes, int threads, cvl_line_layout *l) {
    *l = (cvl_line_layout){0};
    cut_channels(p, l);
    plan_passes(p, l);
    l->may_be_fixed = may_be_fixed(p, l);
    if (l->axis[l->last_axis].pass == CVL_SUMS_WINDOWS)
        plan_box_levels(p, l);
    l->taps_a_vector = taps_a_vector(p, l);
    cut_axes(p, ring_bytes, threads, l);
    place_weights(p, l);
    place_buffers(p, l);
}
