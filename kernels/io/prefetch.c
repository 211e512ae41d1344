/* Works out what to prefetch. */
#include "kernels/io/prefetch.h"

#include "core/memory.h"

#include <assert.h>

enum {
    LAST = CVL_AXES - 1,
    MAX_PACE = 32, /* more at once would stall the pass that asks for them */
    SLACK = MAX_PACE * CVL_MOST_STEPS_AT_ONCE / 16
};

static cvl_prefetch_range range_after(const cvl_array *array, uintptr_t last, int64_t elements, int64_t bursts) {
    int64_t size = array->bytes, bytes = elements * size;
    return (cvl_prefetch_range){last + (uintptr_t)size, last + (uintptr_t)(size + bytes),
                                cvl_ceil_div(bytes, cvl_max(bursts, 1) * CVL_CACHE_LINE) * CVL_CACHE_LINE};
}

void cvl_aim_past_tile(const cvl_problem *problem, const void *x, const void *y, int64_t item, int64_t group,
                       const int64_t last[CVL_AXES], int64_t outputs, int64_t bursts, cvl_prefetch_range ahead[2]) {
    const cvl_array in = cvl_array_x(problem, x), out = cvl_array_y(problem, y);
    int64_t inputs = outputs, last_input[CVL_AXES];
    for (int a = 0; a < CVL_AXES; a++) {
        const cvl_axis *axis = &problem->axis[a];
        last_input[a] = cvl_clamp(cvl_reach(axis, last[a] + 1) - 1 - axis->before, 0, axis->n - 1);
        inputs *= a > 0 ? cvl_min(axis->stride, axis->taps) : 1;
    }
    ahead[0] = range_after(&in, cvl_array_address(&in, item, group, last_input), inputs, bursts);
    ahead[1] = range_after(&out, cvl_array_address(&out, item, (group + 1) * problem->group_out - 1, last),
                           outputs * problem->group_out, bursts);
}

/* A box as runs of memory. The dimensions are the axes and the channels; steps are in bytes. */
typedef struct runs {
    uintptr_t start;
    int64_t bytes, count[CVL_AXES + 1], step[CVL_AXES + 1];
} runs;

static runs runs_of(const cvl_array *array, const cvl_tile *tile) {
    runs r = {.bytes = array->bytes,
              .count[CVL_CHANNELS] = tile->channels,
              .step[CVL_CHANNELS] = cvl_array_bytes(array, CVL_CHANNELS, 1)};
    int64_t first[CVL_AXES];
    for (int a = 0; a < CVL_AXES; a++) {
        int64_t step = tile->step[a], last = cvl_min(tile->first[a] + (tile->count[a] - 1) * step, array->n[a] - 1);
        first[a] = tile->first[a] < 0 ? cvl_modulo(tile->first[a], step) : tile->first[a];
        r.count[a] = last < first[a] ? 0 : (last - first[a]) / step + 1;
        r.step[a] = cvl_array_bytes(array, a, step);
    }
    r.start = cvl_array_address(array, tile->item, tile->first_channel, first);
    static const int inner_first[] = {CVL_CHANNELS, LAST, 1, 0, CVL_CHANNELS};
    for (const int *d = inner_first; d < inner_first + CVL_COUNT(inner_first); d++)
        if (r.step[*d] == r.bytes && r.count[*d] > 0) {
            r.bytes *= r.count[*d];
            r.count[*d] = 1;
        }
    if (r.bytes < CVL_CACHE_LINE / 4)
        r.count[0] = 0;
    return r;
}

static int64_t run_count(const runs *r) { return r->count[0] * r->count[1] * r->count[LAST] * r->count[CVL_CHANNELS]; }

/* A run may start up to `lead` bytes further into its line than its address shows. */
static void list_runs(cvl_prefetch_list *list, const uintptr_t *limit, const runs *r, int64_t spacing, int64_t lead) {
    uintptr_t *to = list->end;
    const int64_t inside = cvl_ceil_div(r->bytes, spacing), most = inside + 1;
    for (int64_t i = 0; i < r->count[0]; i++)
        for (int64_t j = 0; j < r->count[1]; j++)
            for (int64_t k = 0; k < r->count[LAST]; k++) {
                uintptr_t start = r->start + (uintptr_t)(i * r->step[0] + j * r->step[1] + k * r->step[LAST]);
                for (int64_t c = 0; c < r->count[CVL_CHANNELS] && most <= limit - to; c++) {
                    const uintptr_t last = start + (uintptr_t)(r->bytes - 1);
#pragma GCC unroll 4
                    for (int64_t n = 0; n < inside; n++)
                        to[n] = start + (uintptr_t)(n * spacing);
                    to += inside;
                    if (inside * spacing < r->bytes + cvl_max(lead, start % CVL_CACHE_LINE))
                        *to++ = last;
                    start += (uintptr_t)r->step[CVL_CHANNELS];
                }
            }
    list->end = to;
}

void cvl_list_tile(cvl_prefetch_list *list, const uintptr_t *limit, const cvl_array *array, const cvl_tile *tile,
                   int64_t spacing) {
    assert(spacing > 0 && list->end <= limit);
    runs r = runs_of(array, tile);
    list_runs(list, limit, &r, spacing, 0);
}

convolo_status cvl_list_box_lines(cvl_box_lines *lines, cvl_array array, const int64_t count[CVL_AXES],
                                  int64_t channels, int64_t steps) {
    assert(channels > 0 && steps > 0);
    cvl_tile box = {.channels = channels, .step = {1, 1, 1}};
    for (int a = 0; a < CVL_AXES; a++)
        box.count[a] = lines->count[a] = cvl_min(count[a], array.n[a]);
    runs r = runs_of(&array, &box);
    r.start = 0;
    if (r.bytes < CVL_CACHE_LINE / 2)
        return CONVOLO_OK;
    int64_t most = run_count(&r) * (r.bytes / CVL_CACHE_LINE + 3);
    cvl_prefetch_list *list = &lines->list;
    list->next = list->end = cvl_allocate_zeroed(cvl_bytes((double)most + SLACK, sizeof *list->next));
    if (!list->next)
        return CONVOLO_OUT_OF_MEMORY;
    /* Single vectors of channels are taken to be aligned. */
    bool single = r.bytes == channels * array.bytes;
    list_runs(list, list->next + most, &r, CVL_CACHE_LINE, single ? 0 : CVL_CACHE_LINE - 1);
    list->pace = cvl_clamp(cvl_ceil_div(16 * (list->end - list->next), steps), 1, MAX_PACE);
    return CONVOLO_OK;
}
