/* Plans template matching: its blocks, their correlations and their memory. */
#include "api/match.h"

#include "api/options.h"
#include "core/description.h"
#include "core/memory.h"
#include "core/status.h"
#include "cpu/backend.h"

#include <math.h>

/* A block's side. Longer ones overlap less, and shorter ones stay nearer to the core. */
enum { USUAL_SIDE = 256, LEAST_SIDE = 16 };
/* A second thread repays its start from this many samples on. */
#define SAMPLES_FOR_THREADS 50000

static convolo_status read_config(const convolo_match_config *given, convolo_match_config *c) {
    CVL_TRY(cvl_read_sized("config", given, c, sizeof *c));
    if ((unsigned)c->method > CONVOLO_MATCH_CCOEFF_NORMED)
        return cvl_invalid("method is %d, which is no convolo_match_method", (int)c->method);
    if ((unsigned)c->storage > CONVOLO_STORAGE_F64)
        return cvl_invalid("storage is %d, which is no convolo_storage", (int)c->storage);
    c->storage = cvl_format(CONVOLO_F32, c->storage);
    c->channels += c->channels == 0;
    if (c->channels < 1 || c->channels > CVL_MATCH_CHANNELS)
        return cvl_invalid("channels is %lld, but must be 1 to %d", (long long)c->channels, CVL_MATCH_CHANNELS);
    if (c->mask_channels != 0 && c->mask_channels != 1 && c->mask_channels != c->channels)
        return cvl_invalid("mask_channels is %lld, but must be 0, 1 or the image's %lld", (long long)c->mask_channels,
                           (long long)c->channels);
    if (c->template_rows < 1 || c->template_columns < 1 || c->template_rows > c->rows ||
        c->template_columns > c->columns)
        return cvl_invalid("the template is %lld by %lld, but must have a pixel and fit in the image of %lld by %lld",
                           (long long)c->template_rows, (long long)c->template_columns, (long long)c->rows,
                           (long long)c->columns);
    if ((double)c->rows * (double)c->columns > (double)CVL_MAX_LENGTH)
        return cvl_invalid("the image is %lld by %lld, but may have at most 2^40 pixels", (long long)c->rows,
                           (long long)c->columns);
    return CONVOLO_OK;
}

/* The samples of a block along one axis: all of them, or a length that transforms quickly. */
static int64_t choose_side(int64_t n, int64_t taps, int64_t usual, int64_t least_blocks) {
    const int64_t windows = n - taps + 1, longest = cvl_max(2 * usual, taps * 5 / 4 + taps * usual / 64);
    int64_t best = n;
    double least_cost = INFINITY;
    for (int64_t unit = LEAST_SIDE / 4; unit < n; unit *= 2)
        for (int64_t side = 4 * unit; side < 8 * unit && side <= longest; side += unit) {
            const int64_t samples = cvl_min(side, n), blocks = cvl_ceil_div(windows, cvl_max(samples - taps + 1, 1));
            const double doublings = log2((double)samples / (double)usual);
            const double cost = (double)blocks * (double)side * (1 + 0.1 * doublings * doublings);
            if (samples >= taps && blocks >= cvl_min(least_blocks, windows / taps) && cost < least_cost)
                best = samples, least_cost = cost;
        }
    return best;
}

static void cut_blocks(convolo_match *m, int64_t usual_side, int threads) {
    const convolo_match_config *c = &m->config;
    if (c->rows * c->columns * c->channels < SAMPLES_FOR_THREADS)
        threads = 1;
    const int64_t columns = choose_side(c->columns, c->template_columns, usual_side, 1);
    m->grid = (cvl_window_grid){.columns = columns - c->template_columns + 1,
                                .taps = {c->template_rows, c->template_columns},
                                .pitch = cvl_round_up(columns, CVL_MATCH_STRIP)};
    /* Columns are walked, and with an odd pitch their lines fall in all of the cache's sets. */
    m->grid.pitch |= CVL_MATCH_STRIP;
    m->blocks[1] = cvl_ceil_div(c->columns - c->template_columns + 1, m->grid.columns);
    const int64_t rows = choose_side(c->rows, c->template_rows, usual_side, cvl_ceil_div(threads, m->blocks[1]));
    m->grid.rows = rows - c->template_rows + 1;
    m->blocks[0] = cvl_ceil_div(c->rows - c->template_rows + 1, m->grid.rows);
    m->sample_plane = rows * m->grid.pitch;
    m->window_plane = cvl_round_up(m->grid.rows, CVL_MATCH_STRIP) * m->grid.pitch;
    m->team.threads = (int)cvl_min(threads, m->blocks[0] * m->blocks[1]);
}

static bool needs(const convolo_match_config *c, cvl_match_sum sum) {
    if (c->mask_channels == 0)
        return sum <= CVL_DOUBLE_PRODUCT;
    return sum != CVL_SINGLE_PRODUCT && (sum != CVL_MASKED_OFFSETS || cvl_centres_windows(c->method));
}

/* Returns the workspace's size. Programs that are not made yet take nothing. */
static size_t lay_out(convolo_match *m) {
    const convolo_match_config *c = &m->config;
    const double channels = (double)c->channels, taps = channels * (double)(c->template_rows * c->template_columns);
    const double windows = (double)m->window_plane;
    size_t shared = 0, own = cvl_bytes(1, sizeof(cvl_match_worker));
    m->shared.mask = cvl_reserve(&shared, c->mask_channels ? taps : 0, sizeof(double));
    m->shared.terms = cvl_reserve(&shared, taps, sizeof(double));
    m->worker.samples = cvl_reserve(&own, channels * (double)m->sample_plane, sizeof(double));
    m->worker.shifted = cvl_reserve(&own, channels * (double)m->sample_plane, sizeof(double));
    m->worker.box_means = cvl_reserve(&own, channels * windows, sizeof(double));
    m->worker.box_spread = cvl_reserve(&own, windows, sizeof(double));
    m->scratch_bytes = cvl_bytes(cvl_moments_scratch(&m->grid), sizeof(double));
    for (cvl_match_sum sum = 0; sum < CVL_MATCH_SUMS; sum++) {
        if (!needs(c, sum))
            continue;
        const cvl_program *program = &m->programs[cvl_program_of_sum(sum)];
        const size_t size = sum == CVL_SINGLE_PRODUCT ? sizeof(float) : sizeof(double);
        m->shared.weights[sum] = cvl_reserve(&shared, taps, size);
        m->worker.sums[sum] = cvl_reserve(&own, windows * (sum >= CVL_MASKED_MEANS ? channels : 1), size);
        m->worker.packed[sum] = cvl_reserve(&own, (double)program->packed_bytes[CONVOLO_MEMORY_HOST], 1);
        if (program->pools && cvl_program_workspace_bytes(program) > m->scratch_bytes)
            m->scratch_bytes = cvl_program_workspace_bytes(program);
    }
    m->worker.scratch = cvl_reserve(&own, (double)m->scratch_bytes, 1);
    m->shared.bytes = shared;
    m->worker.bytes = own;
    return cvl_bytes((double)shared + (double)own * m->team.threads, 1);
}

static convolo_status plan_correlation(convolo_match *m, cvl_match_program which, const convolo_options *options) {
    const cvl_window_grid *g = &m->grid;
    const int64_t channels = m->config.channels, made = which == CVL_MATCH_APART ? channels : 1;
    const int64_t size[2] = {g->rows + g->taps[0] - 1, g->columns + g->taps[1] - 1};
    const convolo_iodim dims[] = {
        {1, 0, 0}, {channels, m->sample_plane, m->window_plane}, {size[0], g->pitch, g->pitch}, {size[1], 1, 1}};
    convolo_problem problem;
    cvl_description_init(&problem, which == CVL_MATCH_SINGLE ? CONVOLO_F32 : CONVOLO_F64, 2, size, g->taps);
    CVL_TRY(convolo_problem_set_channels(&problem, channels, made, made));
    CVL_TRY(convolo_problem_set_iodims(&problem, CVL_COUNT(dims), dims));
    return cvl_program_create(&m->programs[which], &problem, options, true, NULL);
}

static convolo_status plan(convolo_match *m, const convolo_options *given) {
    convolo_options options;
    CVL_TRY(cvl_read_options(given, &options));
    if (options.device == CONVOLO_DEVICE_GPU)
        return cvl_fail(CONVOLO_UNSUPPORTED, "device is the GPU, but template matching runs on the CPU alone");
    m->team = (cvl_team){1, options.executor, options.executor_data, cvl_names_no_threads(given)};
    /* Under a limit, half is for the blocks and half for their correlations. */
    const size_t limit = options.workspace_limit ? options.workspace_limit : SIZE_MAX;
    int64_t side = USUAL_SIDE;
    do
        cut_blocks(m, side, options.threads);
    while (lay_out(m) > limit / 2 && (side /= 2) >= LEAST_SIDE);
    if (lay_out(m) > limit / 2)
        return cvl_fail(CONVOLO_UNSUPPORTED, "workspace_limit is %zu, but this template needs %zu bytes", limit,
                        2 * lay_out(m));
    if (options.workspace_limit)
        options.workspace_limit = limit / 2 / (size_t)m->team.threads / CVL_MATCH_SUMS;
    options.threads = 1;
    options.device = CONVOLO_DEVICE_CPU;
    options.time_limit /= 2;
    CVL_TRY(plan_correlation(m, CVL_MATCH_DOUBLE, &options));
    CVL_TRY(plan_correlation(m, m->config.mask_channels ? CVL_MATCH_APART : CVL_MATCH_SINGLE, &options));
    m->pool = cvl_allocate_zeroed(sizeof *m->pool);
    if (!m->pool)
        return CONVOLO_OUT_OF_MEMORY;
    m->pool->backend = &cvl_cpu_backend;
    m->pool->bytes = lay_out(m);
    return CONVOLO_OK;
}

convolo_status convolo_match_create(convolo_match **match, const convolo_match_config *config,
                                    const convolo_options *options) {
    CVL_REQUIRE(match);
    *match = NULL;
    CVL_REQUIRE(config);
    convolo_match *created = cvl_allocate_zeroed(sizeof *created);
    if (!created)
        return CONVOLO_OUT_OF_MEMORY;
    convolo_status status = read_config(config, &created->config);
    if (status == CONVOLO_OK)
        status = plan(created, options);
    if (status == CONVOLO_OK)
        *match = created;
    else
        convolo_match_destroy(created);
    return status;
}

void convolo_match_destroy(convolo_match *match) {
    if (!match)
        return;
    for (int i = 0; i < CVL_MATCH_PROGRAMS; i++)
        cvl_program_destroy(&match->programs[i]);
    if (match->pool)
        cvl_workspace_pool_clear(match->pool);
    cvl_free(match->pool);
    cvl_free(match);
}

size_t convolo_match_workspace_bytes(const convolo_match *match) {
    return match ? match->pool->bytes + CVL_ALIGNMENT - 1 : 0;
}
