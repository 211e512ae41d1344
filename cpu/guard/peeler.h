/* What the parts of peeling share.

   A block is gathered into a slab, one flat run for each channel. Its sums lie in a slab of the same shape, each where
   its window starts; so one mask serves both, and a window is a fixed set of offsets. */
#ifndef CVL_CPU_GUARD_PEELER_H
#define CVL_CPU_GUARD_PEELER_H

#include "core/memory.h"
#include "cpu/guard/guard.h"
#include "cpu/plain.h"

#include <string.h>

/* Bands that are planned before any is run. More take further rounds. */
#define CVL_MOST_BANDS 8

/* One group of one block. */
typedef struct cvl_peeled_group {
    cvl_slab x, sums;
    int64_t first_output;
    uint64_t *pending; /* outputs that no band serves yet; each planned band's mask follows */
    double top;        /* of the samples that they may still hold; 0 once all are served */
    int bands;
    double band_tops[CVL_MOST_BANDS];
    bool has_run, knows_zeros;
    bool has_sums;   /* until then, their memory holds rubbish */
    bool holds_more; /* x has samples above the first band */
} cvl_peeled_group;

typedef struct cvl_peeled_block {
    const cvl_block *block;
    cvl_tile inputs, outputs;  /* with the slabs' strides */
    int64_t advance[CVL_AXES]; /* positions between outputs */
    int64_t first_sum;         /* in reals, like the stamp */
    cvl_stamp stamp;
    int64_t words, groups;
    double floor_factor;
    bool is_finished;
    cvl_peeled_group *group;
} cvl_peeled_block;

typedef struct cvl_peel_layout {
    int64_t channel_stride; /* in reals */
    int64_t words;          /* in a mask */
    size_t direct_bytes;    /* 0 if the direct kernels do not apply */
    size_t band_at, members_at, direct_at, blocks_at, slotted_at, slots_at, bytes;
    size_t groups_at, x_at, sums_at, masks_at, slot_bytes; /* in a slot */
} cvl_peel_layout;

typedef struct cvl_peeler {
    const cvl_guard *guard;
    const cvl_problem *problem;
    const cvl_call *call;
    cvl_peel_layout layout;
    char *memory;
} cvl_peeler;

/* Takes the non-finite samples out of the way, and leaves a finite top. */
void cvl_peel_non_finite(const cvl_peeler *peeler, const cvl_peeled_block *block, cvl_peeled_group *group);
/* Plans the next bands, or sums directly where that is cheaper. */
void cvl_plan_bands(const cvl_peeler *peeler, const cvl_peeled_block *block, cvl_peeled_group *group);

/* The direct kernels: their scratch, their rough time, and the sums of the pending outputs. */
size_t cvl_direct_bytes(const cvl_problem *problem, const cvl_guard_shape *shape);
double cvl_direct_ns(const cvl_peeler *peeler, const cvl_peeled_block *block, const cvl_peeled_group *group);
void cvl_sum_directly(const cvl_peeler *peeler, const cvl_peeled_block *block, cvl_peeled_group *group,
                      const cvl_stamp *stamp);

/* The sums, ready to be added to. */
static inline const cvl_slab *cvl_sums_of(const cvl_peeler *peeler, cvl_peeled_group *group) {
    if (!group->has_sums)
        memset(group->sums.data, 0,
               (size_t)(group->sums.channels * group->sums.stride) * cvl_real_bytes(peeler->problem->type));
    group->has_sums = true;
    return &group->sums;
}

static inline uint64_t *cvl_band_mask(const cvl_peeled_block *block, const cvl_peeled_group *group, int band) {
    return group->pending + (band + 1) * block->words;
}

#endif
