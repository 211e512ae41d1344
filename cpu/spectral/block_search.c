/* Descends an algorithm's own estimate one axis at a time, and keeps the best block in each class of size: what the
   estimate knows least is how the caches will take a size. */
#include "cpu/spectral/block_search.h"

#include "cpu/spectral/block_grid.h"

#include <math.h>

enum { SIZE_CLASSES = 82, MAX_ROUNDS = 24, MAX_OFFERS = 6 };
/* A stored block that is this much longer than its axis needs is damaged. */
enum { LONGEST_RATIO = 8 };
/* Blocks estimated to be this much slower than the best are not worth the tuner's time. */
static const double PLAUSIBLE_RATIO = 1.3;
/* A function packs once, but a huge spectrum should still buy more than a sliver of speed. */
static const double REUSED_PACK_SHARE = 0.02;
/* Nanoseconds charged for a byte of memory, which the first call must fault in and later ones share the caches with. */
static const double BYTE_NS = 0.03;
/* Costs above this stand for sizes over the limit, and fall with the size, which leads the descent back under it. */
static const double OVER_LIMIT = 1e100;

typedef struct scored {
    double cost;
    cvl_parameters lengths;
} scored;

typedef struct search {
    const cvl_algorithm *algorithm;
    const cvl_problem *problem;
    const cvl_constraints *constraints;
    scored best, best_of_class[SIZE_CLASSES];
} search;

int64_t cvl_quick_length(int64_t at_least, int64_t unit) {
    static const int odd_parts[] = {1, 3, 5, 7, 9, 15, 25};
    int64_t shortest = INT64_MAX;
    for (int i = 0; i < CVL_COUNT(odd_parts); i++) {
        int64_t length = unit * odd_parts[i];
        while (length < at_least)
            length *= 2;
        shortest = cvl_min(shortest, length);
    }
    return shortest;
}

static double cost_on(const search *s, const cvl_parameters *lengths, int threads) {
    cvl_choice choice = {.algorithm = s->algorithm, .parameters = *lengths, .threads = threads};
    cvl_estimate estimate = {0};
    s->algorithm->estimate(s->problem, s->constraints, &choice, &estimate);
    if (estimate.tasks == 0)
        return INFINITY;
    if (!cvl_estimate_fits(&estimate, s->constraints))
        return OVER_LIMIT * (double)(estimate.workspace_bytes + estimate.packed_bytes);
    double work = cvl_estimated_ns(&estimate);
    return BYTE_NS *
               ((double)(estimate.workspace_bytes - estimate.guard_bytes) / threads + (double)estimate.packed_bytes) +
           work / (double)estimate.tasks * (double)cvl_ceil_div(estimate.tasks, threads) +
           cvl_rough_ns(&estimate.pack) * (s->constraints->weights_reused ? REUSED_PACK_SHARE : 1);
}

static void consider(search *s, cvl_parameters lengths) {
    scored tried = {cost_on(s, &lengths, s->constraints->threads), lengths};
    if (tried.cost >= OVER_LIMIT && s->constraints->threads > 1)
        tried.cost = cost_on(s, &lengths, 1);
    if (tried.cost < s->best.cost)
        s->best = tried;
    if (isinf(tried.cost))
        return;
    double size = (double)lengths.value[0] * lengths.value[1] * lengths.value[2];
    scored *of_class = &s->best_of_class[ilogb(size * size)];
    if (tried.cost < of_class->cost)
        *of_class = tried;
}

static void vary_axis(search *s, int a, int64_t unit) {
    const cvl_axis *axis = &s->problem->axis[a];
    cvl_parameters lengths = s->best.lengths;
    int64_t longest = cvl_min((int64_t)lengths.value[a] * (isinf(s->best.cost) ? 4 : 2), CVL_MAX_BLOCK_LENGTH);
    if (cvl_whole_length(axis) == 1 && unit == 1)
        return;
    for (int64_t length = cvl_quick_length(cvl_max(lengths.value[a] / 2, axis->taps), unit); length <= longest;
         length = cvl_quick_length(length + 1, unit)) {
        lengths.value[a] = (int32_t)length;
        consider(s, lengths);
    }
    if (cvl_wraps_circularly(axis) && axis->n % unit == 0 && axis->n <= CVL_MAX_BLOCK_LENGTH) {
        lengths.value[a] = (int32_t)axis->n;
        consider(s, lengths);
    }
}

static void offer_best(search *s, cvl_offers *list) {
    for (int offers = 0; offers < MAX_OFFERS; offers++) {
        scored *next = &s->best_of_class[0];
        for (int i = 1; i < SIZE_CLASSES; i++)
            if (s->best_of_class[i].cost < next->cost)
                next = &s->best_of_class[i];
        if (next->cost > PLAUSIBLE_RATIO * s->best.cost)
            return;
        cvl_offer(list, next->lengths);
        next->cost = INFINITY;
    }
}

static bool can_run(const search *s, const int64_t unit[CVL_AXES], const cvl_parameters *lengths) {
    for (int i = 0; i < CVL_MAX_PARAMETERS; i++) {
        int64_t length = lengths->value[i];
        int64_t longest =
            i < CVL_AXES ? LONGEST_RATIO * cvl_quick_length(cvl_whole_length(&s->problem->axis[i]), unit[i]) : 0;
        if (length < (i < CVL_AXES) || length > cvl_min(longest, CVL_MAX_BLOCK_LENGTH) ||
            (i < CVL_AXES && length % unit[i]))
            return false;
    }
    return !isinf(cost_on(s, lengths, 1));
}

const char *cvl_offer_blocks(const cvl_algorithm *algorithm, const cvl_problem *problem,
                             const cvl_constraints *constraints, const int64_t unit[CVL_AXES], cvl_offers *list) {
    search s = {algorithm, problem, constraints, .best = {.cost = INFINITY}};
    if (list->wanted && can_run(&s, unit, list->wanted)) {
        cvl_offer(list, *list->wanted);
        return NULL;
    }
    for (int i = 0; i < SIZE_CLASSES; i++)
        s.best_of_class[i].cost = INFINITY;
    for (int a = 0; a < CVL_AXES; a++) {
        const cvl_axis *axis = &problem->axis[a];
        int64_t length = cvl_quick_length(cvl_min(4 * axis->taps, cvl_whole_length(axis)), unit[a]);
        s.best.lengths.value[a] = (int32_t)cvl_min(length, CVL_MAX_BLOCK_LENGTH);
    }
    consider(&s, s.best.lengths);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        double before = s.best.cost;
        for (int a = CVL_AXES - 1; a >= 0; a--)
            vary_axis(&s, a, unit[a]);
        if (s.best.cost == before)
            break;
    }
    if (isinf(s.best.cost))
        return "the kernel is too large for a transform";
    offer_best(&s, list);
    return NULL;
}
