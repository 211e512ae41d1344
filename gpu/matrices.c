/* The two ends of a matrix product. */
#include "gpu/matrices.h"

#include "gpu/cost.h"

static int64_t padded(int64_t length) { return cvl_round_up(length, CVL_GPU_PITCH_UNIT); }

cvl_gpu_columns cvl_gpu_lay_out_columns(const cvl_problem *p, int64_t slices, int64_t pixels, convolo_storage format) {
    int64_t terms = p->group_in * cvl_taps(p);
    bool by_pixel = cvl_gpu_channels_last(p, CONVOLO_ARRAY_X);
    cvl_gpu_columns c = {
        .format = format,
        .count = (int)(slices * pixels),
        .by_pixel = by_pixel,
        .lines = cvl_gpu_divide_by(cvl_ceil_div(by_pixel ? p->group_in : slices * pixels, cvl_gpu_vector(p))),
        .slice = cvl_gpu_divide_by(pixels),
        .groups = cvl_gpu_divide_by(p->groups),
        .group_in = cvl_gpu_divide_by(p->group_in),
        .pitch = by_pixel ? padded(terms) : pixels};
    c.group_stride = c.pitch * (by_pixel ? pixels : terms);
    c.slice_stride = p->groups * c.group_stride;
    return c;
}

size_t cvl_gpu_columns_bytes(const cvl_problem *p, const cvl_gpu_columns *c) {
    int slices = c->count / c->slice.value;
    return cvl_bytes((double)c->slice_stride * slices, (size_t)cvl_stored_bytes(p->type, c->format));
}

cvl_gpu_matrix cvl_gpu_columns_matrix(const cvl_gpu_columns *c) {
    return (cvl_gpu_matrix){c->columns, c->pitch, c->group_stride, c->by_pixel};
}

static cvl_gpu_grid columns_grid(const cvl_gpu_columns *c) {
    return cvl_gpu_flat_grid((c->by_pixel ? c->count : c->group_in.value) * c->groups.value * c->lines.value);
}

void cvl_gpu_add_columns(cvl_estimate *estimate, const cvl_problem *p, const cvl_gpu_columns *c) {
    double bytes = (double)cvl_gpu_columns_bytes(p, c), taps = (double)cvl_taps(p);
    cvl_gpu_add_kernel(estimate, columns_grid(c),
                       150 + (c->by_pixel || p->axis[2].out % cvl_gpu_vector(p) == 0 ? 105 : 190) * taps,
                       bytes + bytes / taps);
}

convolo_status cvl_gpu_make_columns(const cvl_gpu_job *job, const cvl_gpu_columns *c) {
    static cvl_gpu_kernel kernel = {.name = "cvl_im2col"};
    return cvl_gpu_launch(&kernel, job->problem->type, columns_grid(c), c, job->stream);
}

cvl_gpu_sums cvl_gpu_lay_out_sums(const cvl_problem *p, int64_t splits, int64_t pixels, bool stacked) {
    cvl_gpu_sums s = {.splits = (int)splits,
                      .count = (int)pixels,
                      .by_pixel = cvl_gpu_channels_last(p, CONVOLO_ARRAY_Y),
                      .groups = cvl_gpu_divide_by(p->groups)};
    int64_t rows = padded(p->group_out), stack = stacked ? splits : 1;
    s.pitch = s.by_pixel ? stack * rows : padded(pixels);
    s.group_stride = s.pitch * (s.by_pixel ? pixels : stack * rows);
    s.split_stride = !stacked ? p->groups * s.group_stride : s.by_pixel ? rows : rows * s.pitch;
    return s;
}

size_t cvl_gpu_sums_bytes(const cvl_problem *p, const cvl_gpu_sums *s) {
    return cvl_bytes((double)cvl_max(p->groups * s->group_stride, s->splits * s->split_stride),
                     cvl_element_bytes(p->type));
}

cvl_gpu_matrix cvl_gpu_sums_matrix(const cvl_gpu_sums *s) {
    return (cvl_gpu_matrix){s->sums, s->pitch, s->group_stride, s->by_pixel};
}

static int64_t lines_of(const cvl_problem *p, const cvl_gpu_sums *s) {
    return cvl_ceil_div(s->by_pixel ? p->group_out : s->count, cvl_gpu_vector(p));
}

static cvl_gpu_grid finish_grid(const cvl_problem *p, const cvl_gpu_sums *s) {
    return cvl_gpu_flat_grid((s->by_pixel ? s->count : p->group_out) * p->groups * lines_of(p, s));
}

void cvl_gpu_add_finish(cvl_estimate *estimate, const cvl_problem *p, const cvl_gpu_sums *s) {
    cvl_gpu_add_kernel(estimate, finish_grid(p, s), 150 + 10.0 * s->splits,
                       (double)cvl_gpu_sums_bytes(p, s) * (1 + 1.0 / s->splits));
}

convolo_status cvl_gpu_finish_sums(const cvl_gpu_job *job, cvl_gpu_sums sums, int64_t pixels) {
    static cvl_gpu_kernel kernel = {.name = "cvl_finish_sums"};
    sums.count = (int)pixels;
    sums.lines = cvl_gpu_divide_by(lines_of(job->problem, &sums));
    return cvl_gpu_launch(&kernel, job->problem->type, finish_grid(job->problem, &sums), &sums, job->stream);
}
