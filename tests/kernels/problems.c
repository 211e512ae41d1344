/* Random epilogues and layouts, for the kernels that meet the caller's arrays. */
#include "core/reference.h"
#include "tests/kernels/frame.h"

cvl_problem random_problem(bool is_complex, unsigned parts) {
    const cvl_axis trivial = {.n = 1, .out = 1, .taps = 1, .stride = 1, .dilation = 1};
    cvl_problem p = {.type = !is_complex           ? type
                             : type == CONVOLO_F64 ? CONVOLO_C128
                                                   : CONVOLO_C64,
                     .rank = CVL_AXES,
                     .batch = 1,
                     .groups = 1,
                     .group_in = 1,
                     .group_out = 1,
                     .axis = {trivial, trivial, trivial},
                     .epilogue = CVL_IDENTITY_EPILOGUE};
    cvl_epilogue *e = &p.epilogue;
    parts &= chance(60) ? (unsigned)random_bits() : 0;
    FOR (part, 1 + (is_complex && chance(70))) {
        e->alpha[part] = parts & CVL_SCALES_SUM ? uniform() : e->alpha[part];
        e->beta[part] = parts & CVL_READS_OUTPUT ? uniform() : 0;
    }
    if (parts & CVL_READS_OUTPUT && chance(40)) /* a residual, which has paths of its own */
        e->beta[0] = 1, e->beta[1] = 0;
    if (parts & CVL_CLAMPS && !is_complex) {
        e->low = -fabs(uniform());
        e->high = chance(50) ? fabs(uniform()) : INFINITY;
    }
    e->extras = parts & (CVL_SCALES_CHANNELS | CVL_ADDS_RESIDUAL | (is_complex ? 0 : CVL_ACTIVATES));
    if (e->extras & CVL_ACTIVATES) {
        e->activation = (convolo_activation)between(CONVOLO_ACTIVATION_LEAKY_RELU, CONVOLO_ACTIVATION_TANH);
        e->slope = uniform();
    }
    return p;
}

void plain_epilogue(const cvl_problem *p, const double *sum, const double *bias, double *y) {
    if (cvl_adds_only_bias(&p->epilogue)) {
        FOR (part, 1 + cvl_is_complex(p->type))
            y[part] = sum[part] + (bias ? bias[part] : 0);
        return;
    }
    const convolo_type twin = cvl_is_complex(p->type) ? CONVOLO_C128 : CONVOLO_F64;
    cvl_store_wide(twin, y, 0,
                   cvl_reference_epilogue(&p->epilogue, cvl_load_wide(twin, sum, 0),
                                          bias ? cvl_load_wide(twin, bias, 0) : 0, cvl_load_wide(twin, y, 0)));
}

void accept_tops(buffer tops) {
    FOR (i, type == CONVOLO_F64 ? tops.count : 0) {
        const double top = got(tops, i), least = tops.plain[i];
        if (isinf(least) ? !isfinite(top) : top > least && top <= least * (1 + 1e-6))
            tops.plain[i] = top;
    }
}

layout random_layout(const int64_t n[CVL_ARRAY_DIMS], bool channels_last, unsigned liberties) {
    static const int inner_first[2][CVL_ARRAY_DIMS] = {{2, 1, 0, CVL_CHANNELS, CVL_ITEMS},
                                                       {CVL_CHANNELS, 2, 1, 0, CVL_ITEMS}};
    layout l = {.span = 1};
    liberties &= chance(50) ? ~0U : 0;
    int64_t stride = liberties & SPACED && chance(30) ? between(2, 3) : 1;
    FOR (i, CVL_ARRAY_DIMS) {
        const int d = inner_first[channels_last][i];
        const bool reversed = liberties & REVERSED && chance(15);
        l.stride[d] = reversed ? -stride : stride;
        l.origin += reversed ? (n[d] - 1) * stride : 0;
        l.span += (n[d] - 1) * stride;
        stride = stride * n[d] + (liberties & GAPS && chance(40) ? between(1, 3) : 0);
    }
    return l;
}
