/* Slices of channels, and where their weights lie. */
#include "cpu/dense/slices.h"

/* Vectors in a slice of bundled groups, for channels last: more make longer runs of x and y, fewer make more tasks. */
#define BUNDLED_VECTORS 4

bool cvl_can_bundle_groups(const cvl_problem *p) {
    return !cvl_is_complex(p->type) && p->group_in == p->group_out && p->group_in <= CVL_GEMM_MAX_GROUP &&
           cvl_gemm_kernels_for(p->type)->of_group[p->group_in].max_rows > 0 &&
           cvl_in_channels(p) % cvl_lanes(p->type) == 0;
}

cvl_slicing cvl_slice_channels(const cvl_problem *p, int64_t parts, bool bundle) {
    cvl_slicing s = {.lanes = cvl_lanes(p->type),
                     .real_bytes = (int64_t)cvl_real_bytes(p->type),
                     .reals = cvl_is_complex(p->type) ? 2 : 1};
    if (bundle) {
        int64_t vectors = cvl_in_channels(p) / s.lanes;
        for (s.panels = p->x_channel_stride == 1 ? BUNDLED_VECTORS : 1; vectors % s.panels;)
            s.panels--;
        s.count = vectors / s.panels;
        s.parts = s.panel_vectors = 1;
        s.inputs = s.outputs = s.panels * s.lanes;
        s.bundled = s.depth = p->group_in;
        return s;
    }
    int64_t outputs = p->group_out * s.reals;
    int64_t vectors = cvl_ceil_div(cvl_ceil_div(outputs, s.lanes), parts);
    s.outputs = cvl_min(outputs, vectors * s.lanes);
    s.parts = cvl_ceil_div(outputs, s.outputs);
    s.count = p->groups * s.parts;
    s.inputs = s.depth = p->group_in * s.reals;
    s.panels = cvl_ceil_div(vectors, cvl_gemm_kernels_for(p->type)->max_vectors);
    s.panel_vectors = cvl_ceil_div(vectors, s.panels);
    return s;
}

cvl_slice cvl_slice_at(const cvl_problem *p, const cvl_slicing *s, int64_t index) {
    int64_t group = index / s->parts, skipped = index % s->parts * s->outputs;
    int64_t group_outputs = s->bundled ? s->outputs : p->group_out * s->reals;
    cvl_slice slice = {.first_input = group * s->inputs,
                       .first_output = group * group_outputs + skipped,
                       .outputs = cvl_min(s->outputs, group_outputs - skipped)};
    slice.vectors = cvl_ceil_div(slice.outputs, s->lanes);
    slice.panels = cvl_ceil_div(slice.vectors, s->panel_vectors);
    return slice;
}

static cvl_weight_lanes weight_lanes(const cvl_problem *p, const cvl_slicing *s, const cvl_slice *slice, int64_t vector,
                                     int64_t phase) {
    cvl_weight_lanes lanes = {0};
    int64_t first = slice->first_output + vector * s->lanes;
    int64_t count = cvl_min(s->lanes, slice->outputs - vector * s->lanes);
    for (int64_t lane = 0; lane < count; lane++) {
        lanes.sign[lane] = 1;
        if (s->bundled) {
            lanes.offset[lane] = (first + (lane ^ phase)) * p->w_out_stride + lane % s->bundled * p->w_in_stride;
        } else if (s->reals == 1) {
            lanes.offset[lane] = (first + lane) * p->w_out_stride;
        } else {
            /* An input's real part meets (re w, im w), and its imaginary part (-im w, re w). */
            int64_t imaginary = (lane ^ phase) % 2;
            lanes.offset[lane] = (first + lane) / 2 * p->w_out_stride * 2 + imaginary;
            if (imaginary && p->conjugate != (phase == 1))
                lanes.sign[lane] = -1;
        }
    }
    for (int64_t lane = count; lane < s->lanes; lane++)
        lanes.offset[lane] = lanes.offset[0];
    return lanes;
}

int64_t cvl_panel_weight_lanes(const cvl_problem *p, const cvl_slicing *s, int64_t index, int64_t panel,
                               cvl_weight_lanes lanes[CVL_MAX_PANEL_LANES]) {
    cvl_slice slice = cvl_slice_at(p, s, index);
    int64_t vectors = cvl_vectors_in_panel(s, &slice, panel), period = cvl_weight_period(s);
    for (int64_t i = 0; i < vectors * period; i++)
        lanes[i] = weight_lanes(p, s, &slice, panel * s->panel_vectors + i / period, i % period);
    return vectors;
}
