/* Decides whether 16-bit lanes can hold a set's sums, by following their range and their worst error through the
   passes. Each pass drops as many bits of the fraction as its gain needs. Both bounds are in units of the last bit. */
#include "core/memory.h"
#include "cpu/lines/pack.h"
#include "kernels/lines/fixed.h"

#include <math.h>
#include <string.h>

enum { WEIGHT_BITS = 15, LARGEST = INT16_MAX - (1 << CVL_BYTE_FRACTION_BITS) };

typedef struct bounds {
    double size, error;
    int fraction_bits, zero_bits; /* the lowest so many are 0 in every value */
} bounds;

typedef struct pass {
    const cvl_line_layout *layout;
    const cvl_line_terms *terms;
    void *weights;
    int64_t room, lanes; /* the terms that a phase has room for; and the lanes of single precision */
    int64_t channels;
    double factor;
} pass;

static double weight_of(const pass *p, int64_t term, int64_t channel) {
    return ((const float *)p->weights)[(channel / p->lanes * p->room + term) * p->lanes + channel % p->lanes] *
           p->factor;
}

/* Adds one channel's bounds to `after`. False if a weight is no fraction. */
static bool follow_channel(const pass *p, int64_t channel, int dropped, const bounds *before, bounds *after) {
    double size = 0, error = 0;
    for (int64_t term = 0; term < p->terms->singles + p->terms->pairs; term++) {
        double weight = ldexp(weight_of(p, term, channel), WEIGHT_BITS - dropped), rounded = rint(weight);
        if (!(fabs(rounded) <= INT16_MAX))
            return false;
        double lines = ldexp(term < p->terms->singles ? 1 : 2, -WEIGHT_BITS);
        int zero_bits =
            rounded == 0 ? WEIGHT_BITS : __builtin_ctz((unsigned)fabs(rounded)) + before->zero_bits - WEIGHT_BITS;
        double rounding = zero_bits < 0 ? 0.5 : 0;
        size += lines * fabs(rounded) * before->size + rounding;
        error += lines * (fabs(weight) * before->error + fabs(weight - rounded) * before->size) + rounding;
        after->zero_bits = (int)cvl_clamp(zero_bits, 0, after->zero_bits);
    }
    after->size = fmax(after->size, size);
    after->error = fmax(after->error, error);
    return true;
}

/* Returns the bits that the pass drops, or -1. A later pass may add two of its sums. */
static int follow_pass(const pass *p, bool is_last, bounds *b) {
    for (int dropped = 0; dropped < b->fraction_bits; dropped++) {
        bounds after = {0, 0, b->fraction_bits - dropped, WEIGHT_BITS};
        bool fits = true;
        for (int64_t channel = 0; channel < p->channels && fits; channel++)
            fits = follow_channel(p, channel, dropped, b, &after);
        if (fits && after.size * (is_last ? 1 : 2) <= (is_last ? LARGEST : INT16_MAX)) {
            *b = after;
            return dropped;
        }
    }
    return -1;
}

static void follow_window(int64_t taps, bounds *b) {
    b->size *= (double)taps * cvl_box_scale(taps);
    b->zero_bits -= cvl_box_scale_bits(taps);
    if (b->zero_bits < 0)
        *b = (bounds){b->size + 1, 1, b->fraction_bits, 0};
}

/* False if a level could not add two samples. */
static bool follow_levels(int levels, bounds *b) {
    for (int level = 0; level < levels; level++) {
        b->zero_bits -= 2;
        if (b->zero_bits < 0)
            *b = (bounds){b->size + 1, b->error + 1, b->fraction_bits, 0};
    }
    return 2 * b->size <= INT16_MAX;
}

static void round_weights(const pass *p, int dropped) {
    const int64_t lanes = 2 * p->lanes;
    for (int64_t term = 0; term < p->terms->singles + p->terms->pairs; term++) {
        int16_t rounded[CVL_LARGEST_PIXEL_LANES];
        for (int64_t channel = 0; channel < p->channels; channel++)
            rounded[channel] = (int16_t)rint(ldexp(weight_of(p, term, channel), WEIGHT_BITS - dropped));
        for (int64_t phase = 0; phase < p->layout->phases[1]; phase++) {
            int16_t vector[32];
            for (int64_t i = 0; i < lanes; i++)
                vector[i] = rounded[p->channels > 1 ? (phase * lanes + i) % p->channels : 0];
            memcpy((int16_t *)p->weights + (phase * p->room + term) * lanes, vector, (size_t)lanes * sizeof *vector);
        }
    }
}

void cvl_try_fixed_point(const cvl_problem *problem, const cvl_line_layout *l, cvl_line_set *set) {
    bounds b = {(problem->x_storage == CONVOLO_STORAGE_I8 ? -INT8_MIN : UINT8_MAX) << CVL_BYTE_FRACTION_BITS, 0,
                CVL_BYTE_FRACTION_BITS, CVL_BYTE_FRACTION_BITS};
    pass passes[CONVOLO_MAX_FORWARD_RANK];
    int dropped[CONVOLO_MAX_FORWARD_RANK], count = 0;
    if (l->axis[l->ring_axis].pass == CVL_SUMS_WINDOWS)
        follow_window(cvl_axis_at(problem, l->ring_axis)->taps, &b);
    for (int i = l->ring_axis; i <= l->last_axis; i++)
        if (l->axis[i].terms > 0)
            passes[count++] = (pass){l,
                                     &set->terms[i],
                                     cvl_at(set, (int64_t)l->axis[i].weights_at),
                                     l->axis[i].terms,
                                     cvl_lanes(CONVOLO_F32),
                                     problem->w_out_stride ? l->channels.size : 1,
                                     1};
    for (int i = 0; i < count; i++) {
        passes[i].factor = i == count - 1 ? problem->epilogue.alpha[0] : 1;
        if (i == count - 1 && !follow_levels(l->levels.count, &b))
            return;
        if ((dropped[i] = follow_pass(&passes[i], i == count - 1, &b)) < 0)
            return;
    }
    if (!(b.error < ldexp(0.5, b.fraction_bits)))
        return;
    for (int i = 0; i < count; i++)
        round_weights(&passes[i], dropped[i]);
    set->is_fixed = true;
    set->store =
        (cvl_fixed_store){problem->y_storage, (int16_t)b.fraction_bits, b.error == 0 && b.zero_bits < b.fraction_bits};
}
