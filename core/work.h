/* Counted work: what a candidate does, in kinds that mean the same for every algorithm. Rates turn it into time. */
#ifndef CVL_CORE_WORK_H
#define CVL_CORE_WORK_H

#include "core/rates.h"

typedef enum cvl_work_kind {
    /* Bytes to or from the caches that their footprint fits, or memory. */
    CVL_STREAMED_BYTES, /* of x and y, asked for ahead of their use */
    CVL_AWAITED_BYTES,  /* of x and y, not asked for */
    CVL_WEIGHT_BYTES,   /* on their first use in a call */
    CVL_REREAD_BYTES,   /* of anything, on later uses */
    CVL_BYPASSED_BYTES, /* written past the caches, whatever their footprint */
    CVL_TRAFFIC_KINDS,

    CVL_MULTIPLY_ADDS = CVL_TRAFFIC_KINDS, /* of vectors, and the slots for them that stay empty */
    CVL_BUTTERFLIES,                       /* a vector through one pass of a transform */
    CVL_NARROW_BUTTERFLIES,                /* the same for one of at most 32 bytes */
    CVL_LOADS,                             /* of vectors at any alignment, where those bind */
    CVL_COPIES,                            /* a vector loaded and stored */
    CVL_SHUFFLES,                          /* a vector loaded, transposed and stored */
    CVL_PICKS,                             /* a real moved by itself */
    CVL_LOOP_STEPS,                        /* about a cycle each: around register tiles and rows */
    CVL_CALL_STEPS,                        /* likewise, to set up tasks and gathers */
    CVL_RELOADS,                           /* 64 bytes that miss the first cache */
    CVL_DEVICE_NS,                         /* a GPU's time, which its back end prices itself */
    CVL_WORK_KINDS
} cvl_work_kind;

typedef struct cvl_work {
    double of[CVL_WORK_KINDS];
    double footprint[CVL_TRAFFIC_KINDS]; /* the bytes that are touched between two uses of the same ones */
} cvl_work;

static inline void cvl_add_traffic(cvl_work *work, cvl_work_kind kind, double bytes, double footprint) {
    const double total = work->of[kind] + bytes;
    if (total > 0)
        work->footprint[kind] += (footprint - work->footprint[kind]) * bytes / total;
    work->of[kind] = total;
}

void cvl_add_work(cvl_work *work, const cvl_work *more, double times);

/* The nanoseconds of each kind, if it ran alone. */
void cvl_price_work(const cvl_work *work, const cvl_rates *rates, double ns[CVL_WORK_KINDS]);
/* Of all together, without the tuner's fitted factors. */
double cvl_work_ns(const cvl_work *work, const cvl_rates *rates);
/* That at the built-in rates. Algorithms pick their offers by it, which therefore no calibration changes. */
static inline double cvl_rough_ns(const cvl_work *work) { return cvl_work_ns(work, cvl_built_in_rates()); }

#endif
