/* The four-step method's plan, for the method that chains two of them. */
#ifndef CVL_CPU_TRANSFORM_FOUR_STEP_H
#define CVL_CPU_TRANSFORM_FOUR_STEP_H

#include "cpu/transform/dft.h"

/* One set of columns, in panels. */
typedef struct cvl_column_step {
    const cvl_columns *columns;
    int64_t reals, vectors; /* in one of the matrix's lines */
    int64_t width, panels, tasks;
} cvl_column_step;

typedef struct cvl_four_step {
    cvl_dft dft;
    convolo_fft_kind kind;
    double scale;
    bool far;
    cvl_four_step_turn turn;
    cvl_column_step step[2];
    size_t panels_bytes, buffer_bytes; /* the workspace: the first step's results, then each thread's buffer */
} cvl_four_step;

/* On one thread, with the best n1 for which both factors are multiples of `unit`. Infinite if there is none. */
double cvl_four_step_work(const cvl_sweep_engine *engine, const cvl_dft_request *request, int64_t unit, int64_t *n1);
/* That work if the request's threads share it, in this many loops. */
static inline double cvl_shared_work(const cvl_dft_request *request, double work, int loops) {
    return work / request->threads + loops * CVL_LOOP_WORK;
}
const cvl_four_step *cvl_four_step_create(cvl_sweep_engine *engine, const cvl_dft_request *request, int64_t n1,
                                          int threads);

/* A panel's part of a matrix that lies as a row. */
static inline cvl_points cvl_panel_in_row(const cvl_sweep_engine *engine, const cvl_column_step *step, const void *row,
                                          int64_t panel) {
    int64_t first = panel * step->width * engine->lanes;
    return (cvl_points){cvl_reals_on(engine, row, first), step->reals, step->reals - first - engine->lanes};
}

/* Where the first step puts a panel. */
static inline cvl_points cvl_panel_of(const cvl_four_step *plan, void *panels, int64_t panel) {
    const cvl_sweep_engine *engine = plan->dft.engine;
    return cvl_buffer_points(engine, cvl_reals_on(engine, panels, panel * plan->turn.panel_stride), plan->turn.width);
}

/* What lies this many vectors along these points, if the row is far enough away to be worth fetching. */
static inline cvl_ahead cvl_ahead_of(const cvl_four_step *plan, cvl_points points, int64_t vectors) {
    const cvl_sweep_engine *engine = plan->dft.engine;
    return (cvl_ahead){plan->far ? (char *)points.data + vectors * engine->vector_bytes : NULL,
                       points.stride * engine->real_bytes};
}

/* From the buffer to the buffer. */
static inline cvl_columns_call cvl_panel_call(const cvl_sweep_engine *engine, const cvl_column_step *step,
                                              int64_t panel, void *buffer) {
    int64_t width = cvl_min(step->width, step->vectors - panel * step->width);
    return (cvl_columns_call){width, cvl_buffer_points(engine, buffer, width), .buffer = buffer, .scale = 1};
}

#endif
