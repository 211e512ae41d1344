/* Random problems with a different value on each axis. */
#include "tests/support/random_problem.h"

#include "core/view.h"
#include "tests/support/test.h"

#include <math.h>
#include <string.h>

/* Small values are as likely as large ones, by order of magnitude. */
static int64_t spread(test_random *random, int64_t least, int64_t most) {
    return (int64_t)((double)least * pow((double)(most + 1) / (double)least, (test_uniform(random) + 1) / 2));
}

static void draw_channels(convolo_problem *s, test_family family, test_random *random) {
    int64_t group_in = 1, group_out = 1;
    s->batch = test_chance(random, 60) ? 1 : test_between(random, 2, 3);
    if (family == TEST_ANYTHING) {
        s->groups = spread(random, 1, 4);
        group_in = spread(random, 1, 5);
        group_out = spread(random, 1, 5);
    } else if (family == TEST_DEPTHWISE) {
        s->groups = spread(random, 2, 70);
        group_out = test_chance(random, 80) ? 1 : test_between(random, 2, 3);
    } else if (family == TEST_LAYER) {
        s->groups = test_chance(random, 75) ? 1 : test_between(random, 2, 6);
        group_in = test_chance(random, 25) ? (int64_t)4 << test_between(random, 0, 4) : spread(random, 2, 80);
        group_out = test_chance(random, 25) ? group_in : spread(random, 2, 80);
    }
    s->in_channels = s->groups * group_in;
    s->out_channels = s->groups * group_out;
}

static void draw_axes(convolo_problem *s, test_family family, test_random *random) {
    static const int64_t longest[][4] = {{40, 12, 7, 4}, {40000, 300, 40, 12}, {600, 40, 14, 8}, {200, 30, 12, 6}};
    static const int64_t widest[][4] = {{9, 5, 4, 2}, {600, 24, 7, 3}, {70, 13, 5, 3}, {13, 7, 5, 3}};
    const int64_t kind = cvl_min(s->rank, 4) - 1;
    bool wild = family == TEST_ANYTHING, usual_kernel = !wild && test_chance(random, 40);
    int64_t usual_taps = test_chance(random, 60) ? 3 : 2 * test_between(random, 0, 3) + 1;
    bool strided = test_chance(random, wild ? 70 : 25), dilated = test_chance(random, wild ? 70 : 15);
    bool periodic = !wild && test_chance(random, 8);
    for (cvl_stated_axis *a = s->axis; a < s->axis + s->rank; a++) {
        a->n = spread(random, wild ? 1 : 4, longest[family][kind]);
        a->taps = usual_kernel ? usual_taps : spread(random, 1, widest[family][kind]);
        a->stride = strided ? spread(random, 1, family == TEST_FILTER && s->rank == 1 ? 9 : 3) : 1;
        a->dilation = dilated ? spread(random, 1, 4) : 1;
        a->mode = (convolo_mode)test_between(random, 0, CONVOLO_MODE_SYMMETRIC);
        a->padding = (convolo_padding)test_between(random, 0, CONVOLO_PAD_EXPLICIT);
        a->before = test_between(random, 0, wild && kind < 3 ? 11 : a->taps);
        a->after = test_between(random, 0, wild && kind < 3 ? 11 : a->taps);
        if (periodic) {
            a->n = cvl_round_up(a->n, 16);
            a->mode = CONVOLO_MODE_CIRCULAR;
            a->padding = CONVOLO_PAD_SAME;
        }
        bool same = a->padding == CONVOLO_PAD_SAME || a->padding == CONVOLO_PAD_SAME_LOWER;
        if (s->operation == CONVOLO_TRANSPOSED && !same)
            a->output_padding = test_between(random, 0, cvl_max(a->stride, a->dilation) - 1);
    }
}

static void draw_epilogue(convolo_problem *s, test_random *random) {
    cvl_epilogue *e = &s->epilogue;
    for (int part = 0; part <= cvl_is_complex(s->type); part++) {
        if (test_chance(random, 20))
            e->alpha[part] = (double)test_between(random, -12, 12) / 8;
        if (test_chance(random, 20))
            e->beta[part] = (double)test_between(random, -8, 8) / 8;
    }
    if (!cvl_is_complex(s->type) && s->operation <= CONVOLO_TRANSPOSED && test_chance(random, 20)) {
        e->low = test_chance(random, 70) ? 0 : -1.5;
        e->high = test_chance(random, 70) ? INFINITY : 6;
    }
}

typedef enum arrangement { FIRST, LAST, SHUFFLED } arrangement;

static void draw_strides(cvl_view *view, int dims, arrangement kind, bool ragged, bool may_broadcast,
                         test_random *random) {
    int order[CVL_MOST_VIEW_DIMS] = {0};
    for (int i = 0; i < dims; i++) {
        order[i] = kind == LAST && i > 0 ? i % (dims - 1) + 1 : i;
        int other = kind == SHUFFLED ? (int)test_between(random, 0, i) : i, moved = order[other];
        order[other] = order[i];
        order[i] = moved;
    }
    int64_t stride = ragged && test_chance(random, 25) ? test_between(random, 2, 3) : 1;
    for (int i = dims - 1; i >= 0; i--) {
        view->stride[order[i]] = ragged && test_chance(random, 15) ? -stride : stride;
        if (ragged && may_broadcast && test_chance(random, 6))
            view->stride[order[i]] = 0;
        stride = stride * view->n[order[i]] + (ragged ? test_between(random, 0, 3) : 0);
    }
}

static void draw_layout(convolo_problem *s, cvl_view views[3], test_random *random) {
    static const convolo_array written[] = {CONVOLO_ARRAY_Y, CONVOLO_ARRAY_Y, CONVOLO_ARRAY_X, CONVOLO_ARRAY_W};
    bool odd = test_chance(random, 40);
    arrangement shared = (arrangement)test_between(random, FIRST, LAST);
    for (int array = 0; array < 3; array++) {
        arrangement kind = odd && test_chance(random, 40) ? (arrangement)test_between(random, FIRST, SHUFFLED) : shared;
        draw_strides(&views[array], s->rank + 2, kind, odd && test_chance(random, 70),
                     array != (int)written[s->operation], random);
        memcpy(s->strides[array], views[array].stride, sizeof views[array].stride);
    }
    s->has_iodims = s->has_weight_strides = true;
}

static convolo_problem draw_problem(test_family family, convolo_operation operation, int least_rank, int most_rank,
                                    double most_work, test_random *random) {
    static const int64_t ones[CONVOLO_MAX_FORWARD_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    for (;;) {
        convolo_problem s;
        convolo_type type = test_chance(random, 30) ? CONVOLO_F32 : (convolo_type)test_between(random, 0, CONVOLO_C128);
        cvl_description_init(&s, type, (int)test_between(random, least_rank, most_rank), ones, ones);
        s.operation = operation;
        s.flags = (unsigned)test_between(random, 0, CONVOLO_FLIP | CONVOLO_CONJUGATE);
        draw_channels(&s, family, random);
        draw_axes(&s, family, random);
        draw_epilogue(&s, random);
        cvl_view views[3];
        if (cvl_description_check(&s) != CONVOLO_OK)
            continue;
        for (int array = 0; array < 3; array++)
            assert_ok(cvl_description_view(&s, (convolo_array)array, &views[array]));
        const cvl_view *y = &views[CONVOLO_ARRAY_Y];
        double work =
            (double)cvl_view_elements(y) / (double)y->n[1] * (double)cvl_view_elements(&views[CONVOLO_ARRAY_W]);
        /* Each element costs the checks as much as some multiply-adds do. */
        if (work + 20 * (double)(cvl_view_elements(y) + cvl_view_elements(&views[CONVOLO_ARRAY_X])) > most_work)
            continue;
        draw_layout(&s, views, random);
        return s;
    }
}

convolo_problem test_random_problem(test_family family, convolo_operation operation, double most_work,
                                    test_random *random) {
    return draw_problem(family, operation, 1, CONVOLO_MAX_RANK, most_work, random);
}

convolo_problem test_random_high_rank(double most_work, test_random *random) {
    test_family family = (test_family)test_between(random, TEST_ANYTHING, TEST_LAYER);
    return draw_problem(family, CONVOLO_FORWARD, CONVOLO_MAX_RANK + 1, CONVOLO_MAX_FORWARD_RANK, most_work, random);
}

void test_add_factors(convolo_problem *s, test_random *random) {
    s->separable = true;
    s->has_weight_strides = false;
    for (cvl_stated_axis *a = s->axis; a < s->axis + s->rank; a++)
        a->factor = a->taps == 1 && a > s->axis && test_chance(random, 70) ? CONVOLO_FACTOR_NONE
                    : test_chance(random, 30)                              ? CONVOLO_FACTOR_BOX
                                                                           : CONVOLO_FACTOR_TAPS;
}

cvl_problem test_random_resolved(test_family family, double most_work, test_random *random) {
    convolo_problem stated = test_random_problem(family, CONVOLO_FORWARD, most_work, random);
    cvl_problem problem;
    int64_t weight_offset;
    assert_ok(cvl_resolve(&stated, &problem, &weight_offset));
    if (test_chance(random, 15)) {
        for (int i = CVL_AXES - problem.rank; i < CVL_AXES; i++)
            problem.axis[i].before += test_between(random, -4, 2);
        cvl_problem_normalize(&problem);
    }
    return problem;
}
