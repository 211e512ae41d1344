/* Turns a stated problem into the resolved one. */
#include "core/description.h"
#include "core/status.h"
#include "core/view.h"

#include <math.h>

static convolo_array written_array(convolo_operation operation) {
    if (operation == CONVOLO_INPUT_GRADIENT)
        return CONVOLO_ARRAY_X;
    return operation == CONVOLO_WEIGHT_GRADIENT ? CONVOLO_ARRAY_W : CONVOLO_ARRAY_Y;
}

static convolo_storage storage_of(const convolo_problem *s, convolo_array array) {
    return s->storage[array] == cvl_format(s->type, CONVOLO_STORAGE_NATIVE) ? CONVOLO_STORAGE_NATIVE
                                                                            : s->storage[array];
}

static cvl_epilogue resolve_epilogue(const convolo_problem *s) {
    cvl_epilogue e = s->epilogue;
    if (e.activation == CONVOLO_ACTIVATION_RELU) {
        e.activation = CONVOLO_ACTIVATION_NONE;
        e.low = fmin(fmax(e.low, 0), e.high);
    }
    bool truncates = (s->flags & CONVOLO_TRUNCATE) && cvl_is_integer(s->storage[written_array(s->operation)]);
    e.extras = (s->flags & CONVOLO_SCALED ? CVL_SCALES_CHANNELS : 0) |
               (s->flags & CONVOLO_ADD_RESIDUAL ? CVL_ADDS_RESIDUAL : 0) | (e.activation ? CVL_ACTIVATES : 0) |
               (truncates ? CVL_TRUNCATES : 0);
    if (e.extras & CVL_ADDS_RESIDUAL)
        e.residual_storage = storage_of(s, CONVOLO_ARRAY_RESIDUAL);
    return e;
}

/* The problem's axis for the caller's i-th, until they are put in order. */
static cvl_axis *axis_for(cvl_problem *p, int i) { return i < CVL_AXES ? &p->axis[i] : &p->outer[i - CVL_AXES]; }

/* A lone factor of taps is a dense kernel already, unless it is to be summed in a factor's order. */
static void place_factors(const convolo_problem *s, const cvl_view *w, cvl_problem *p) {
    int64_t stride = w->stride[s->rank + 1], first = 0;
    int factors = p->in_order;
    for (int i = 0; i < s->rank; i++)
        factors += s->axis[i].factor == CONVOLO_FACTOR_BOX ? 2 : s->axis[i].factor == CONVOLO_FACTOR_TAPS;
    for (int i = 0; i < s->rank; i++) {
        cvl_axis *a = axis_for(p, i);
        a->w_stride = s->axis[i].factor != CONVOLO_FACTOR_TAPS ? 0 : factors > 1 ? 1 : stride;
        a->factor = factors > 1 ? s->axis[i].factor : CONVOLO_FACTOR_NONE;
        a->w_first = a->factor ? first : 0;
        first += cvl_factor_length(a->factor, a->taps);
    }
    p->factor_weights = first;
    p->factor_stride = factors > 1 ? stride : 0;
}

/* Returns where dense weights then start. */
static int64_t flip(cvl_problem *p) {
    int64_t offset = 0;
    for (int i = 0; i < cvl_axis_count(p); i++) {
        cvl_axis *a = cvl_edit_axis(p, i);
        *(a->factor ? &a->w_first : &offset) += (a->taps - 1) * a->w_stride;
        a->w_stride = -a->w_stride;
    }
    return offset;
}

convolo_status cvl_resolve(const convolo_problem *s, cvl_problem *p, int64_t *weight_offset) {
    cvl_view views[3];
    CVL_TRY(cvl_description_views(s, views));
    convolo_array written = written_array(s->operation);
    if (cvl_view_overlaps_itself(&views[written]))
        return cvl_invalid("the output overlaps itself: the strides of %c put two elements in one place",
                           "xwy"[written]);

    bool transposed = s->operation == CONVOLO_TRANSPOSED;
    convolo_array as_x = transposed ? CONVOLO_ARRAY_Y : CONVOLO_ARRAY_X;
    convolo_array as_y = transposed ? CONVOLO_ARRAY_X : CONVOLO_ARRAY_Y;
    const cvl_view *x = &views[as_x], *y = &views[as_y];
    /* An input gradient conjugates the weights, which a transposed convolution must undo. */
    *p = (cvl_problem){.type = s->type,
                       .operation = transposed ? CONVOLO_INPUT_GRADIENT : s->operation,
                       .conjugate = cvl_is_complex(s->type) && ((s->flags & CONVOLO_CONJUGATE) != 0) != transposed,
                       .batch = s->batch,
                       .groups = s->groups,
                       .group_in = x->n[1] / s->groups,
                       .group_out = y->n[1] / s->groups,
                       .epilogue = resolve_epilogue(s),
                       .x_storage = storage_of(s, as_x),
                       .y_storage = storage_of(s, as_y),
                       .skips_nan = (s->flags & CONVOLO_SKIP_NAN) &&
                                    (!cvl_is_integer(s->storage[CONVOLO_ARRAY_X]) || isnan(s->fill[0])),
                       .exact = s->flags & CONVOLO_EXACT,
                       .in_order = s->flags & CONVOLO_IN_ORDER,
                       .allows_tf32 = (s->flags & CONVOLO_ALLOW_TF32) && s->type == CONVOLO_F32,
                       .fill = {s->fill[0], s->fill[1]},
                       .outer_rank = x->extra_dims};
    for (int i = 0; i < cvl_axis_count(p); i++) {
        cvl_axis *a = axis_for(p, i);
        *a = (cvl_axis){.n = x->n[2 + i], .out = y->n[2 + i], .taps = 1, .stride = 1, .dilation = 1};
        if (i < s->rank) {
            a->taps = s->axis[i].taps;
            a->stride = s->axis[i].stride;
            a->dilation = s->axis[i].dilation;
            a->before = cvl_description_before(s, i);
            a->mode = s->axis[i].mode;
            a->stuffing = s->axis[i].stuffing;
        }
    }
    cvl_problem_set_view(p, CONVOLO_ARRAY_X, x);
    cvl_problem_set_view(p, CONVOLO_ARRAY_W, &views[CONVOLO_ARRAY_W]);
    cvl_problem_set_view(p, CONVOLO_ARRAY_Y, y);
    if (s->separable)
        place_factors(s, &views[CONVOLO_ARRAY_W], p);
    *weight_offset = s->flags & CONVOLO_FLIP ? flip(p) : 0;
    cvl_problem_normalize(p);
    return CONVOLO_OK;
}
