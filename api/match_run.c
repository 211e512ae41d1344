/* Runs template matching, block by block. A block's spreads come first, and tell what precision its product needs. */
#include "api/match.h"
#include "api/options.h"
#include "core/description.h"
#include "core/memory.h"
#include "core/status.h"
#include "core/view.h"

#include <math.h>

/* A correlation's error in single precision, over sum |w| times the block's largest sample: the guard's own model. */
#define SINGLE_ERROR 0x1p-20
#define MEAN_ERROR 0x1p-48 /* of a window's mean, over that sample */
/* Floats hold samples, and their sums, between this size and its inverse. */
#define SINGLE_RANGE 1e20
/* Going from single to double precision costs a sample about as much as this many taps of a direct sum. */
enum { TAPS_FOR_DOUBLE = 4 };

typedef struct job {
    const convolo_match *match;
    cvl_prepared_template t;
    const void *image;
    float *scores;
    int64_t image_stride, score_stride;
    char *workspace;
} job;

static char *part_of(const job *j, int worker) {
    return j->workspace + j->match->shared.bytes + (size_t)worker * j->match->worker.bytes;
}

/* Of the shifted samples. Returns where the sums are. */
static const void *correlate(const job *j, char *own, cvl_match_sum sum) {
    const convolo_match *m = j->match;
    cvl_match_worker *worker = (cvl_match_worker *)own;
    const void *arrays[CVL_CALLER_OPERANDS] = {own + m->worker.shifted, j->workspace + m->shared.weights[sum],
                                               own + m->worker.sums[sum]};
    const convolo_context context = {sizeof context, own + m->worker.scratch, m->scratch_bytes};
    if (worker->status == CONVOLO_OK)
        worker->status = cvl_program_execute(&m->programs[cvl_program_of_sum(sum)],
                                             worker->has_packed[sum] ? CVL_RUN : CVL_PACK | CVL_RUN, arrays,
                                             (void *[CVL_MEMORIES]){own + m->worker.packed[sum]}, &context);
    worker->has_packed[sum] = true;
    return arrays[CVL_RESULT];
}

/* What can be taken from every sample of this range without rounding. */
static double exact_centre(const double range[2]) {
    if (!isfinite(range[0] + range[1]))
        return 0;
    return range[0] > 0 && range[1] / 2 <= range[0]   ? range[0]
           : range[1] < 0 && range[0] / 2 >= range[1] ? range[1]
                                                      : 0;
}

/* The spread beside which the errors of the product and the means are just tolerable, for samples of size 1. */
static double product_doubt(const job *j, double error) {
    return pow((j->t.gain * error + sqrt(j->t.weight) * MEAN_ERROR) / CVL_MATCH_TOLERANCE, 2);
}

static bool suits_single_precision(const job *j, const cvl_match_sums *s, double top) {
    const convolo_match *m = j->match;
    if (j->t.facts.mask || !(top < SINGLE_RANGE) || (top > 0 && top < 1 / SINGLE_RANGE))
        return false;
    const int64_t faint = cvl_window_kernels_for(CONVOLO_F64)
                              ->count_faint(&s->grid, s->box_spread, product_doubt(j, SINGLE_ERROR) * top * top);
    return (double)faint * (double)(m->grid.taps[0] * m->grid.taps[1]) <= TAPS_FOR_DOUBLE * (double)m->sample_plane;
}

static void sum_under_mask(const job *j, char *own, cvl_match_sums *s) {
    const convolo_match *m = j->match;
    s->means = correlate(j, own, CVL_MASKED_MEANS);
    s->offsets = j->t.facts.has_offsets ? correlate(j, own, CVL_MASKED_OFFSETS) : NULL;
    cvl_window_kernels_for(CONVOLO_F64)
        ->square((double *)(own + m->worker.shifted), m->config.channels * m->sample_plane);
    s->square = correlate(j, own, CVL_MASKED_SQUARE);
    /* The spread is a sum of squares less a squared mean. The first errs by one tolerance, and the second by two. */
    s->doubt = 3 * cvl_window_tolerance(CONVOLO_F64) * j->t.weight / CVL_MATCH_TOLERANCE;
    s->least_spread = cvl_is_integer(m->config.storage) ? j->t.least_weight / 2 : 0;
}

static void match_block(const void *shared, int64_t task, int worker) {
    const job *j = shared;
    const convolo_match *m = j->match;
    const convolo_match_config *c = &m->config;
    const cvl_window_kernels *kernels = cvl_window_kernels_for(CONVOLO_F64);
    const int64_t first[2] = {task / m->blocks[1] * m->grid.rows, task % m->blocks[1] * m->grid.columns};
    char *own = part_of(j, worker);
    double *samples = (double *)(own + m->worker.samples), *means = (double *)(own + m->worker.box_means),
           *spread = (double *)(own + m->worker.box_spread);
    cvl_match_sums s = {m->grid, m->sample_plane, m->window_plane, samples, .box_means = means, .box_spread = spread};
    s.grid.rows = cvl_min(s.grid.rows, c->rows - c->template_rows + 1 - first[0]);
    s.grid.columns = cvl_min(s.grid.columns, c->columns - c->template_columns + 1 - first[1]);
    cvl_match_gather(m, c->storage, j->image, (int64_t[]){c->rows, c->columns},
                     (int64_t[]){j->image_stride, c->channels, 1}, first,
                     (int64_t[]){m->sample_plane / m->grid.pitch, m->grid.pitch}, samples);

    /* The product's weights add up to 0, so any number may be taken from a channel first. */
    double middle[CVL_MATCH_CHANNELS], from_middle = 0, from_centre = 0;
    for (int64_t i = 0; i < c->channels; i++) {
        double range[2];
        kernels->range(samples + i * m->sample_plane, m->sample_plane, range);
        s.centre[i] = exact_centre(range);
        middle[i] = range[0] / 2 + range[1] / 2;
        from_middle = fmax(from_middle, fabs(range[1] / 2 - range[0] / 2));
        from_centre = fmax(from_centre, fmax(range[1] - s.centre[i], s.centre[i] - range[0]));
        kernels->moments(&s.grid, samples + i * m->sample_plane, s.centre[i], means + i * m->window_plane, spread,
                         i > 0, (double *)(own + m->worker.scratch));
    }
    const bool single = suits_single_precision(j, &s, from_middle);
    s.product_type = single ? CONVOLO_F32 : CONVOLO_F64;
    s.top = single ? from_middle : from_centre;
    s.doubt = product_doubt(j, single ? SINGLE_ERROR : cvl_window_tolerance(CONVOLO_F64));
    for (int64_t i = 0; i < c->channels; i++)
        kernels->shift(s.product_type, own + m->worker.shifted + i * m->sample_plane * cvl_real_bytes(s.product_type),
                       samples + i * m->sample_plane, single ? middle[i] : s.centre[i], m->sample_plane);
    s.product = correlate(j, own, single ? CVL_SINGLE_PRODUCT : CVL_DOUBLE_PRODUCT);
    if (j->t.facts.mask)
        sum_under_mask(j, own, &s);
    if (((cvl_match_worker *)own)->status == CONVOLO_OK)
        cvl_score_kernels_for(CONVOLO_F64)
            ->score(&j->t.facts, &s, j->scores + first[0] * j->score_stride + first[1], j->score_stride);
}

static convolo_status check_aligned(const char *name, const void *array, int64_t bytes) {
    if ((uintptr_t)array % (uintptr_t)bytes != 0)
        return cvl_invalid("%s (%p) is not aligned to %d bytes", name, array, (int)bytes);
    return CONVOLO_OK;
}

static convolo_status check_arrays(const job *j, const void *templ, const float *mask) {
    const convolo_match_config *c = &j->match->config;
    const int64_t bytes = cvl_number_bytes(CONVOLO_F32, c->storage), most = CVL_MAX_ELEMENTS / c->rows;
    if ((mask != NULL) != (c->mask_channels > 0))
        return cvl_invalid("mask is %p, but mask_channels is %d", (const void *)mask, (int)c->mask_channels);
    CVL_TRY(check_aligned("image", j->image, bytes));
    CVL_TRY(check_aligned("templ", templ, bytes));
    CVL_TRY(check_aligned("mask", mask, sizeof *mask));
    CVL_TRY(check_aligned("scores", j->scores, sizeof *j->scores));
    if (j->image_stride < -most || j->image_stride > most || j->score_stride < -most || j->score_stride > most)
        return cvl_invalid("image_stride is %lld and score_stride %lld, but no array may span more than 2^48 numbers",
                           (long long)j->image_stride, (long long)j->score_stride);
    const cvl_view image = {{1, 1, 1, c->rows, c->columns * c->channels}, {0, 0, 0, j->image_stride, 1}};
    const cvl_view scores = {{1, 1, 1, c->rows - c->template_rows + 1, c->columns - c->template_columns + 1},
                             {0, 0, 0, j->score_stride, 1}};
    if (cvl_view_overlaps_itself(&scores))
        return cvl_invalid("score_stride is %lld, so the rows of scores overlap", (long long)j->score_stride);
    if (cvl_views_overlap(&scores, j->scores, sizeof *j->scores, &image, j->image, bytes))
        return cvl_invalid("the output scores (%p) overlaps image (%p)", (void *)j->scores, j->image);
    return CONVOLO_OK;
}

static convolo_status run(job *j, const void *templ, const float *mask) {
    const convolo_match *m = j->match;
    CVL_TRY(cvl_prepare_template(m, templ, mask, j->workspace, &j->t));
    for (int worker = 0; worker < m->team.threads; worker++)
        *(cvl_match_worker *)part_of(j, worker) = (cvl_match_worker){.status = CONVOLO_OK};
    cvl_parallel_for(&m->team, m->blocks[0] * m->blocks[1], match_block, j);
    for (int worker = 0; worker < m->team.threads; worker++) {
        const convolo_status status = ((cvl_match_worker *)part_of(j, worker))->status;
        if (status != CONVOLO_OK) /* its message is on that worker's thread */
            return cvl_fail(status, "a block of the image could not be correlated");
    }
    return CONVOLO_OK;
}

convolo_status convolo_match_run(const convolo_match *match, const void *image, int64_t image_stride, const void *templ,
                                 const float *mask, float *scores, int64_t score_stride,
                                 const convolo_context *context) {
    CVL_REQUIRE(match);
    CVL_REQUIRE(image);
    CVL_REQUIRE(templ);
    CVL_REQUIRE(scores);
    job j = {match, .image = image, .scores = scores, .image_stride = image_stride, .score_stride = score_stride};
    convolo_context full;
    CVL_TRY(cvl_read_sized("context", context, &full, sizeof full));
    CVL_TRY(check_arrays(&j, templ, mask));
    if (full.scale || full.residual)
        return cvl_invalid("the context has a %s, but template matching takes none", full.scale ? "scale" : "residual");
    if (full.workspace && full.workspace_bytes < convolo_match_workspace_bytes(match))
        return cvl_invalid("workspace_bytes is %zu, but this call needs %zu", full.workspace_bytes,
                           convolo_match_workspace_bytes(match));
    cvl_workspace *taken = NULL;
    if (!full.workspace)
        CVL_TRY(cvl_workspace_take(match->pool, NULL, &taken));
    j.workspace = taken ? taken->data : (char *)full.workspace + -(uintptr_t)full.workspace % CVL_ALIGNMENT;
    convolo_status status = run(&j, templ, mask);
    if (taken)
        cvl_workspace_give_back(match->pool, taken);
    return status;
}
