/* Works out what template matching needs of the template and its mask: their sums, and the correlations' weights. */
#include "api/match.h"
#include "core/memory.h"
#include "core/status.h"
#include "kernels/io/tile.h"

#include <math.h>

void cvl_match_gather(const convolo_match *m, convolo_storage storage, const void *array, const int64_t size[2],
                      const int64_t strides[3], const int64_t first[2], const int64_t count[2], double *planes) {
    cvl_problem p = {.type = CONVOLO_F64,
                     .rank = 2,
                     .x_channel_stride = strides[2],
                     .x_storage = storage == CONVOLO_STORAGE_F64 ? CONVOLO_STORAGE_NATIVE : storage};
    for (int i = 0; i < CVL_AXES; i++)
        p.axis[i] =
            (cvl_axis){.n = i ? size[i - 1] : 1, .x_stride = i ? strides[i - 1] : 0, .mode = CONVOLO_MODE_REPLICATE};
    const cvl_tile tile = {.channels = m->config.channels,
                           .first = {0, first[0], first[1]},
                           .step = {1, 1, 1},
                           .count = {1, count[0], count[1]},
                           .channel_stride = count[0] * count[1],
                           .stride = {0, count[1], 1}};
    cvl_tile_kernels_for(CONVOLO_F64)->gather(&p, &tile, array, planes);
}

/* One channel's planes. `mask` may be NULL. */
typedef struct planes {
    const double *mask;
    double *terms, *weights[CVL_MATCH_SUMS];
    int64_t taps;
} planes;

static double mask_at(const planes *p, int64_t i) { return p->mask ? p->mask[i] : 1; }

/* Samples that the mask hides may be anything, and become the pivot. */
static convolo_status weigh_channel(const convolo_match *m, const planes *p, cvl_template_channel *own,
                                    cvl_prepared_template *t) {
    int64_t pivot = 0;
    for (int64_t i = 0; i < p->taps; i++) {
        const double mask = mask_at(p, i);
        if (!(mask >= 0 && isfinite(mask)))
            return cvl_invalid("the mask holds %g, but must be finite and not negative", mask);
        if (mask > 0 && !isfinite(p->terms[i]))
            return cvl_invalid("the template holds %g, but must be finite", p->terms[i]);
        pivot = mask > mask_at(p, pivot) ? i : pivot;
        own->mask_sum += mask;
        own->weight += mask * mask;
        if (mask > 0 && mask * mask < t->least_weight)
            t->least_weight = mask * mask;
    }
    own->pivot_at = pivot / m->grid.taps[1] * m->grid.pitch + pivot % m->grid.taps[1];
    own->pivot = own->weight > 0 ? p->terms[pivot] : 0;
    for (int64_t i = 0; p->mask && i < p->taps; i++) {
        p->terms[i] = p->mask[i] > 0 ? p->terms[i] : own->pivot;
        t->facts.has_offsets |= p->mask[i] > 0 && p->mask[i] != p->mask[pivot] && cvl_centres_windows(t->facts.method);
    }
    t->weight += own->weight;
    return CONVOLO_OK;
}

/* Turns the samples into terms. */
static void centre_channel(const planes *p, cvl_template_channel *own, cvl_template *t) {
    const bool centres = cvl_centres_windows(t->method);
    const double mask_sum = own->weight > 0 ? own->mask_sum : 1, weight = own->weight > 0 ? own->weight : 1;
    double by_mask = 0, by_square = 0;
    for (int64_t i = 0; i < p->taps; i++) {
        by_mask += mask_at(p, i) * (p->terms[i] - own->pivot);
        by_square += mask_at(p, i) * mask_at(p, i) * (p->terms[i] - own->pivot);
    }
    by_mask /= mask_sum;
    own->mean = by_square / weight;
    own->offset = own->mean - by_mask;
    for (int64_t i = 0; i < p->taps; i++) {
        const double mask = mask_at(p, i), distance = p->terms[i] - own->pivot - own->mean;
        p->weights[CVL_DOUBLE_PRODUCT][i] = mask * mask * distance;
        t->spread += mask * mask * distance * distance;
        p->terms[i] = centres ? p->terms[i] - own->pivot - by_mask : p->terms[i];
        t->energy += mask * mask * p->terms[i] * p->terms[i];
        if (!p->mask)
            continue;
        p->weights[CVL_MASKED_SQUARE][i] = mask * mask;
        p->weights[CVL_MASKED_MEANS][i] = mask * mask / weight;
        if (centres)
            p->weights[CVL_MASKED_OFFSETS][i] = mask * mask / weight - mask / mask_sum;
    }
}

convolo_status cvl_prepare_template(const convolo_match *m, const void *templ, const float *mask, char *workspace,
                                    cvl_prepared_template *t) {
    const convolo_match_config *c = &m->config;
    const int64_t *size = m->grid.taps, taps = size[0] * size[1], origin[2] = {0, 0};
    double *terms = (double *)(workspace + m->shared.terms), *masks = (double *)(workspace + m->shared.mask);
    *t = (cvl_prepared_template){
        .facts = {.method = c->method, .channels = c->channels, .mask = mask ? masks : NULL, .terms = terms},
        .least_weight = INFINITY};
    cvl_match_gather(m, c->storage, templ, size, (int64_t[]){size[1] * c->channels, c->channels, 1}, origin, size,
                     terms);
    if (mask)
        cvl_match_gather(m, CONVOLO_STORAGE_F32, mask, size,
                         (int64_t[]){size[1] * c->mask_channels, c->mask_channels, c->mask_channels > 1}, origin, size,
                         masks);
    for (int64_t channel = 0; channel < c->channels; channel++) {
        planes p = {.mask = mask ? masks + channel * taps : NULL, .terms = terms + channel * taps, .taps = taps};
        for (cvl_match_sum sum = CVL_DOUBLE_PRODUCT; sum < CVL_MATCH_SUMS; sum++)
            p.weights[sum] = (double *)(workspace + m->shared.weights[sum]) + channel * taps;
        CVL_TRY(weigh_channel(m, &p, &t->facts.channel[channel], t));
        centre_channel(&p, &t->facts.channel[channel], &t->facts);
    }
    /* At this scale the weights are within the range of floats, whatever the template's own. */
    const double scale = t->facts.spread > 0 ? 1 / sqrt(t->facts.spread) : 0;
    double *weights = (double *)(workspace + m->shared.weights[CVL_DOUBLE_PRODUCT]);
    for (int64_t i = 0; i < c->channels * taps; i++) {
        weights[i] *= scale;
        t->gain += fabs(weights[i]);
        if (!mask)
            ((float *)(workspace + m->shared.weights[CVL_SINGLE_PRODUCT]))[i] = (float)weights[i];
    }
    return CONVOLO_OK;
}
