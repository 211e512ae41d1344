/* What all parts of the sweep FFT share: its kernels, the units of its counted work, and its tables. */
#ifndef CVL_CPU_TRANSFORM_ENGINE_H
#define CVL_CPU_TRANSFORM_ENGINE_H

#include "kernels/transform/moves.h"
#include "kernels/transform/passes.h"
#include "kernels/transform/short_rows.h"
#include "kernels/transform/turns.h"
#include "kernels/transform/twists.h"

/* What a candidate insists on, wherever it applies. */
typedef enum cvl_preference {
    CVL_LEAST_WORK,
    CVL_PREFER_ACROSS,
    CVL_PREFER_ROWS,
    CVL_PREFER_FOUR_STEP,
    CVL_PREFER_BLUESTEIN,
    CVL_PREFER_RADER
} cvl_preference;

typedef struct cvl_sweep_engine {
    cvl_preference preference;
    int64_t pairs, lanes; /* complex numbers and reals in a vector */
    int64_t real_bytes, vector_bytes;
    const cvl_pass_kernels *passes;
    const cvl_move_kernels *moves;
    const cvl_short_kernels *short_rows;
    const cvl_turn_kernels *turns;
    const cvl_twist_kernels *twists;
    void *tables; /* the newest, which leads to the others */
} cvl_sweep_engine;

cvl_sweep_engine cvl_sweep_engine_on(cvl_isa isa, convolo_type type, cvl_preference preference);
/* Aligned memory that lasts until cvl_sweep_engine_free. NULL if there is none. */
void *cvl_sweep_engine_take(cvl_sweep_engine *engine, double count, size_t size);
void cvl_sweep_engine_free(cvl_sweep_engine *engine);

static inline char *cvl_reals_on(const cvl_sweep_engine *engine, const void *data, int64_t reals) {
    return (char *)data + reals * engine->real_bytes;
}

/* ---- Counted work: the unit is one vector through one pass in the first cache, about a nanosecond ---- */

#define CVL_CALL_WORK 12.0   /* of entering a kernel */
#define CVL_LOOP_WORK 8000.0 /* of sharing a loop among threads, and of the data that then change cores */
#define CVL_SCALAR_WORK 0.45 /* of moving one real by itself */

/* How much slower passes get when they range over this many bytes. */
double cvl_crowding(double bytes);

/* ---- Roots of unity ---- */

/* Any n-th root from two tables of about sqrt(n) entries, which is what keeps planning cheap. The product is formed as
   a + a * (b - 1), with what a lost in rounding, so it is as accurate as a sine. */
typedef struct cvl_roots {
    int64_t n;
    int shift;
    double (*coarse)[4], (*fine_less_one)[2];
} cvl_roots;

/* Of exp(sign * 2 pi i / n). False if there is no memory. */
bool cvl_roots_create(cvl_roots *roots, cvl_sweep_engine *engine, int64_t n, int sign);

typedef struct cvl_complex {
    double re, im;
} cvl_complex;

static inline cvl_complex cvl_scaled(cvl_complex a, double factor) {
    return (cvl_complex){factor * a.re, factor * a.im};
}

/* Its k-th power, for k from 0 to n - 1. */
static inline cvl_complex cvl_root(const cvl_roots *roots, int64_t k) {
    const double *a = roots->coarse[k >> roots->shift],
                 *b = roots->fine_less_one[k & ((INT64_C(1) << roots->shift) - 1)];
    return (cvl_complex){a[0] + (a[2] + (a[0] * b[0] - a[1] * b[1])), a[1] + (a[3] + (a[0] * b[1] + a[1] * b[0]))};
}

static inline double cvl_get_real(const cvl_sweep_engine *engine, const void *table, int64_t index) {
    return engine->real_bytes == sizeof(double) ? ((const double *)table)[index] : ((const float *)table)[index];
}

static inline void cvl_put_real(const cvl_sweep_engine *engine, void *table, int64_t index, double value) {
    if (engine->real_bytes == sizeof(double))
        ((double *)table)[index] = value;
    else
        ((float *)table)[index] = (float)value;
}

static inline void cvl_put_complex(const cvl_sweep_engine *engine, void *table, int64_t index, cvl_complex value) {
    cvl_put_real(engine, table, 2 * index, value.re);
    cvl_put_real(engine, table, 2 * index + 1, value.im);
}

/* Bluestein's exp(-sign pi i j^2 / n), for j from 0 to n. The step counts reals. False if there is no memory. Moving j
   by n, or mirroring it about n / 2, changes the sign if n is odd. */
bool cvl_fill_chirp(cvl_sweep_engine *engine, int64_t n, int sign, void *real_parts, void *imaginary_parts,
                    int64_t step);

/* With the real of padding that the kernels' loads need. */
void *cvl_take_complex(cvl_sweep_engine *engine, int64_t count);

#endif
