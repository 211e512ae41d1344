/* A transform in each pair of lanes. Dense lanes of complex numbers are read and written where they lie, and any others
   are gathered and scattered. An even number of reals goes as half as many complex numbers, and an odd one as many. */
#include "core/memory.h"
#include "cpu/transform/dft.h"

#include <math.h>

/* Of moving one vector: from dense lanes, by transposing dense rows, and lane by lane. */
#define DENSE_MOVE_WORK 0.45
#define TRANSPOSING_WORK 0.75
#define UNTANGLING_WORK 0.55
#define SHORT_ROW_WORK 1.7 /* for all of a short row's way */
/* Short rows have no register to spare for a scale, and get it this many at a time, in the first cache. */
#define SCALED_SHORT_ROWS 32

typedef struct across {
    cvl_dft dft;
    convolo_fft_kind kind;
    int64_t n, width, stride[2];
    double scale;
    bool far;
    const cvl_columns *columns;
    const void *untangling;
    cvl_short_kernel short_rows; /* may be NULL */
} across;

static int64_t points_of(const cvl_dft_request *r) {
    return cvl_is_half_real(r->kind) && r->n % 2 == 0 ? r->n / 2 : r->n;
}

static cvl_short_kernel short_kernel(const cvl_sweep_engine *engine, const cvl_dft_request *r) {
    if (r->n > CVL_MAX_SHORT_ROW || !cvl_has_dense_rows(r))
        return NULL;
    const cvl_short_kernels *kernels = engine->short_rows;
    return (r->kind == CONVOLO_FFT_R2C ? kernels->r2c : r->kind == CONVOLO_FFT_C2R ? kernels->c2r : kernels->c2c)[r->n];
}

static bool has_dense_lanes(const cvl_dft_request *r, cvl_side side) {
    return r->side[side].distance == (r->side[side].split ? 1 : cvl_parts_of(r->kind, side));
}

static int64_t width_of(const cvl_sweep_engine *engine, const cvl_dft_request *r) {
    if (!has_dense_lanes(r, CVL_INPUT) && !has_dense_lanes(r, CVL_OUTPUT))
        return 1;
    return cvl_columns_width(engine, points_of(r), cvl_ceil_div(r->count, engine->pairs));
}

static double move_work(const cvl_sweep_engine *engine, const cvl_dft_request *r, cvl_side side) {
    if (has_dense_lanes(r, side))
        return cvl_is_half_real(r->kind) || r->side[side].split || r->count < engine->pairs ? DENSE_MOVE_WORK : 0;
    if (r->side[side].stride == cvl_parts_of(r->kind, side) && !r->side[side].split)
        return TRANSPOSING_WORK;
    return DENSE_MOVE_WORK + CVL_SCALAR_WORK * (double)engine->pairs;
}

static double work(const cvl_sweep_engine *engine, const cvl_dft_request *r) {
    int64_t points = points_of(r), vectors = cvl_ceil_div(r->count, engine->pairs), width = width_of(engine, r);
    double moves = move_work(engine, r, CVL_INPUT) + move_work(engine, r, CVL_OUTPUT) +
                   (cvl_is_half_real(r->kind) ? UNTANGLING_WORK : 0);
    double vector = cvl_columns_work(engine, points, width) + (moves > 0 ? 3 * CVL_CALL_WORK : 0) +
                    moves * (double)points * cvl_crowding((double)(points * width * engine->vector_bytes));
    int64_t short_vectors = short_kernel(engine, r) ? r->count / engine->pairs : 0;
    return (vector * (double)(vectors - short_vectors) + SHORT_ROW_WORK * (double)(points * short_vectors)) /
           (double)r->count;
}

/* ---- Running ---- */

static cvl_lane_view view_of(const across *a, const cvl_dft_call *call, cvl_side side) {
    int64_t stride = a->stride[side], distance = call->distance[side];
    if (cvl_is_complex_side(a->kind, side))
        return (cvl_lane_view){cvl_is_half_real(a->kind) ? a->n / 2 + 1 : a->n, stride, distance,
                               call->imaginary[side]};
    if (a->untangling)
        return (cvl_lane_view){a->n / 2, 2 * stride, distance, stride};
    return (cvl_lane_view){a->n, stride, distance, .only_real = true};
}

static bool lies_ready(const across *a, const cvl_lane_view *view, int64_t count) {
    return !cvl_is_half_real(a->kind) && view->lane_stride == 2 && view->imaginary == 1 &&
           count >= a->dft.engine->pairs;
}

/* Takes `count` transforms through the passes together. A last partial vector is moved back to end with them. */
static void run_group(const across *a, const cvl_lane_view view[2], int64_t count, const char *in, char *out,
                      char *workspace) {
    const cvl_sweep_engine *e = a->dft.engine;
    const int64_t width = cvl_ceil_div(count, e->pairs), lanes = cvl_min(count, e->pairs), last = count - lanes;
    const cvl_points buffer = cvl_buffer_points(e, workspace, width);
    cvl_columns_call columns = {width, buffer, .buffer = workspace, .scale = a->scale};
    /* A lone pass would read the lanes that two vectors share after it has written them. */
    bool reads_twice = a->columns->passes < 2 && in == out && count != width * e->pairs;

    if (lies_ready(a, &view[CVL_INPUT], count)) {
        columns.from = (cvl_points){(void *)in, view[CVL_INPUT].point_stride, 2 * last};
        if (a->far)
            columns.ahead[1] = (cvl_ahead){cvl_reals_on(e, in, 2 * count), columns.from.stride * e->real_bytes};
    }
    if (lies_ready(a, &view[CVL_OUTPUT], count) && !reads_twice)
        columns.to = (cvl_points){out, view[CVL_OUTPUT].point_stride, 2 * last};
    for (int64_t v = 0; v < width && columns.from.data == workspace; v++) {
        cvl_lane_buffer column = {workspace + v * e->vector_bytes, buffer.stride};
        e->moves->gather(&view[CVL_INPUT],
                         cvl_reals_on(e, in, cvl_min(v * e->pairs, last) * view[CVL_INPUT].lane_stride), lanes,
                         &column);
        if (a->kind == CONVOLO_FFT_C2R && a->untangling)
            e->moves->untangle(1, a->n / 2, a->untangling, &column);
        else if (a->kind == CONVOLO_FFT_C2R)
            e->moves->mirror(a->n, &column);
    }
    a->columns->run(a->columns, &columns);
    for (int64_t v = 0; v < width && !columns.to.data; v++) {
        cvl_lane_buffer column = {workspace + v * e->vector_bytes, buffer.stride, a->columns->slot};
        if (a->kind == CONVOLO_FFT_R2C && a->untangling)
            e->moves->untangle(-1, a->n / 2, a->untangling, &column);
        else if (a->kind == CONVOLO_FFT_R2C &&
                 a->columns->chirp) /* which leaves round-off in the sum's imaginary part */
            e->moves->mirror(1, &column);
        e->moves->scatter(&view[CVL_OUTPUT],
                          cvl_reals_on(e, out, cvl_min(v * e->pairs, last) * view[CVL_OUTPUT].lane_stride), lanes,
                          &column);
    }
}

static void run(const cvl_dft *dft, const cvl_dft_call *call) {
    const across *a = (const across *)dft;
    const cvl_sweep_engine *e = dft->engine;
    const cvl_lane_view view[2] = {view_of(a, call, CVL_INPUT), view_of(a, call, CVL_OUTPUT)};
    int64_t done = 0;
    while (a->short_rows && call->count - done >= e->pairs) {
        int64_t left = call->count - done, rows = (a->scale == 1 ? left : cvl_min(left, SCALED_SHORT_ROWS)) & -e->pairs;
        int64_t reals = a->kind == CONVOLO_FFT_R2C ? a->n + 2 : cvl_parts_of(a->kind, CVL_OUTPUT) * a->n;
        char *out = cvl_reals_on(e, call->out, done * call->distance[CVL_OUTPUT]);
        a->short_rows(cvl_sign_of(a->kind), rows / e->pairs,
                      cvl_reals_on(e, call->in, done * call->distance[CVL_INPUT]), call->distance[CVL_INPUT], out,
                      call->distance[CVL_OUTPUT]);
        if (a->scale != 1 && call->distance[CVL_OUTPUT] == reals)
            e->moves->scale(1, rows * reals, 0, a->scale, out);
        else if (a->scale != 1)
            e->moves->scale(rows, reals, call->distance[CVL_OUTPUT], a->scale, out);
        done += rows;
    }
    while (done < call->count) {
        int64_t left = call->count - done, group = left < dft->grain + e->pairs ? left : dft->grain;
        run_group(a, view, group, cvl_reals_on(e, call->in, done * call->distance[CVL_INPUT]),
                  cvl_reals_on(e, call->out, done * call->distance[CVL_OUTPUT]), call->workspace);
        done += group;
    }
}

static int64_t extent_bytes(const cvl_sweep_engine *engine, const cvl_dft_request *r) {
    int64_t found = 0;
    for (cvl_side side = CVL_INPUT; side <= CVL_OUTPUT && !cvl_legs_collide(found); side++)
        found = move_work(engine, r, side) == 0 ? r->n * r->side[side].stride * engine->real_bytes : 0;
    return found;
}

static const cvl_dft *create(cvl_sweep_engine *engine, const cvl_dft_request *r) {
    const int sign = cvl_sign_of(r->kind);
    across *a = cvl_sweep_engine_take(engine, 1, sizeof *a);
    cvl_roots roots;
    if (!a || !cvl_roots_create(&roots, engine, r->n, sign))
        return NULL;
    *a = (across){{run, engine},
                  r->kind,
                  r->n,
                  width_of(engine, r),
                  {r->side[CVL_INPUT].stride, r->side[CVL_OUTPUT].stride},
                  r->scale,
                  r->far,
                  cvl_columns_create(engine, points_of(r), sign, &roots, extent_bytes(engine, r)),
                  .short_rows = short_kernel(engine, r)};
    if (!a->columns || (points_of(r) < r->n && !(a->untangling = cvl_untangling_create(engine, sign, &roots))))
        return NULL;
    a->dft.grain = a->width * engine->pairs;
    a->dft.workspace_bytes = cvl_bytes((double)(a->columns->room * (a->width + 1)), (size_t)engine->vector_bytes);
    return &a->dft;
}

const cvl_dft_method cvl_dft_across = {work, create};
