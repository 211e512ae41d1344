/* Transforms that are made of another: twists from the input into private arrays, an inner transform between those, and
   twists from there to the output. A recipe takes a tile of transforms at a time, so that they stay in the cache. */
#ifndef CVL_CPU_TRANSFORM_RECIPE_H
#define CVL_CPU_TRANSFORM_RECIPE_H

#include "cpu/transform/dft.h"

#define CVL_MAX_RECIPE_STEPS 10

/* The inner transform reads FIRST and writes SECOND. Steps may see either as real or as complex. */
typedef enum cvl_place { CVL_IN = CVL_INPUT, CVL_OUT = CVL_OUTPUT, CVL_FIRST, CVL_SECOND } cvl_place;
typedef enum cvl_part { CVL_NO_PART, CVL_REAL, CVL_REAL_PART, CVL_IMAGINARY_PART } cvl_part;

/* Two runs of elements of one array, which a twist takes as real and imaginary parts. */
typedef struct cvl_runs {
    cvl_place place;
    struct {
        cvl_part part;
        int64_t first, step;
    } run[2];
} cvl_runs;

static inline cvl_runs cvl_complex_at(cvl_place place, int64_t first) {
    return (cvl_runs){place, {{CVL_REAL_PART, first, 1}, {CVL_IMAGINARY_PART, first, 1}}};
}
static inline cvl_runs cvl_part_at(cvl_place place, cvl_part part, int64_t first) {
    return (cvl_runs){place, {{part, first, 1}}};
}
static inline cvl_runs cvl_real_at(cvl_place place, int64_t first) { return cvl_part_at(place, CVL_REAL, first); }
static inline cvl_runs cvl_reals_at(cvl_place place, int64_t first, int64_t step, int64_t other, int64_t other_step) {
    return (cvl_runs){place, {{CVL_REAL, first, step}, {CVL_REAL, other, other_step}}};
}
static inline cvl_runs cvl_zeros(void) { return (cvl_runs){CVL_IN}; }

typedef struct cvl_weights {
    void *part[2];
} cvl_weights;

typedef struct cvl_recipe_step {
    int64_t points; /* 0: the inner transform */
    cvl_runs from, to;
    double scale[2];
    cvl_weights weights;
} cvl_recipe_step;

typedef struct cvl_recipe {
    cvl_dft dft;
    const cvl_dft *inner;
    double scale; /* of whatever is written to the output */
    int64_t tile;
    cvl_dft_side layout[CVL_SECOND + 1][2]; /* by place, as reals and as complex numbers */
    int64_t inner_distance[2];
    size_t array_bytes;
    int steps;
    cvl_recipe_step step[CVL_MAX_RECIPE_STEPS];
} cvl_recipe;

typedef struct cvl_recipe_shape {
    convolo_fft_kind inner_kind;
    int64_t inner_n;
    int transforms;     /* how often the inner one runs */
    double inner_moves; /* reals that are twisted, beyond the input's and the output's */
    bool only_copies;   /* whole elements, in and out; the inner transform then takes the scale */
} cvl_recipe_shape;

double cvl_recipe_work(const cvl_sweep_engine *engine, const cvl_dft_request *request, cvl_recipe_shape shape);
/* Without steps. NULL if there is no memory. */
cvl_recipe *cvl_recipe_create(cvl_sweep_engine *engine, const cvl_dft_request *request, cvl_recipe_shape shape);

/* Adds a step, unless it has no points. */
void cvl_add_weighted_twist(cvl_recipe *recipe, int64_t points, cvl_runs from, cvl_weights weights, double real_scale,
                            double imaginary_scale, cvl_runs to);
static inline void cvl_add_twist(cvl_recipe *recipe, int64_t points, cvl_runs from, double real_scale,
                                 double imaginary_scale, cvl_runs to) {
    cvl_add_weighted_twist(recipe, points, from, (cvl_weights){0}, real_scale, imaginary_scale, to);
}
static inline void cvl_add_inner_transform(cvl_recipe *recipe) { recipe->step[recipe->steps++] = (cvl_recipe_step){0}; }

/* The parts are NULL if there is no memory. */
cvl_weights cvl_take_weights(cvl_sweep_engine *engine, int64_t count);
static inline void cvl_put_weight(const cvl_sweep_engine *engine, cvl_weights weights, int64_t index,
                                  cvl_complex value) {
    cvl_put_real(engine, weights.part[0], index, value.re);
    cvl_put_real(engine, weights.part[1], index, value.im);
}
static inline cvl_weights cvl_weights_from(const cvl_sweep_engine *engine, cvl_weights weights, int64_t first) {
    return (cvl_weights){{cvl_reals_on(engine, weights.part[0], first), cvl_reals_on(engine, weights.part[1], first)}};
}

#endif
