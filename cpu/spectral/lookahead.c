/* Lists the cache lines of a block. */
#include "cpu/spectral/lookahead.h"

#include "core/memory.h"

enum {
    LINE_BYTES = 64,
    MAX_DENSITY = 32, /* more at once would stall the pass that asks for them */
    SLACK = 2 * MAX_DENSITY
};

convolo_status cvl_lookahead_create(cvl_lookahead *lookahead, const cvl_problem *problem, convolo_array array,
                                    const int64_t count[CVL_AXES], int64_t channels, int64_t steps) {
    *lookahead = (cvl_lookahead){.array = cvl_problem_view(problem, array),
                                 .element_bytes = (int64_t)cvl_element_bytes(problem->type)};
    const int64_t *stride = lookahead->array.stride + 2;
    int64_t runs[CVL_AXES], run = channels;
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        runs[a] = lookahead->count[a] = cvl_min(count[a], lookahead->array.n[a + 2]);
        if (stride[a] == run) {
            run *= runs[a];
            runs[a] = 1;
        }
    }
    int64_t run_bytes = run * lookahead->element_bytes;
    if (run_bytes < LINE_BYTES / 2)
        return CONVOLO_OK;
    /* A run that starts within a line reaches into one more. */
    int64_t run_lines = cvl_ceil_div(run_bytes, LINE_BYTES) + (run > channels);
    int64_t lines = runs[0] * runs[1] * runs[2] * run_lines;
    int32_t *next = lookahead->offsets = cvl_allocate_zeroed(cvl_bytes((double)lines + SLACK, sizeof *next));
    if (!next)
        return CONVOLO_OUT_OF_MEMORY;
    for (int64_t i = 0; i < runs[0]; i++)
        for (int64_t j = 0; j < runs[1]; j++)
            for (int64_t k = 0; k < runs[2]; k++) {
                int64_t start = (i * stride[0] + j * stride[1] + k * stride[2]) * lookahead->element_bytes;
                /* An offset that wraps only makes a hint useless. */
                for (int64_t line = 0; line < run_lines; line++)
                    *next++ = (int32_t)((start + cvl_min(line * LINE_BYTES, run_bytes - 1)) / CVL_PREFETCH_UNIT);
            }
    lookahead->lines = lines;
    lookahead->density = (int)cvl_clamp(cvl_ceil_div(16 * lines, steps), 1, MAX_DENSITY);
    return CONVOLO_OK;
}

cvl_prefetch cvl_lookahead_at(const cvl_lookahead *lookahead, const void *data, const cvl_tile *tile) {
    if (!lookahead->offsets)
        return (cvl_prefetch){0};
    const cvl_view *array = &lookahead->array;
    int64_t origin = tile->item * array->stride[0] + tile->first_channel * array->stride[1];
    for (int a = 0; a < CVL_AXES; a++)
        origin += cvl_clamp(tile->first[a], 0, array->n[a + 2] - lookahead->count[a]) * array->stride[a + 2];
    return (cvl_prefetch){(uintptr_t)data + (uintptr_t)(origin * lookahead->element_bytes), lookahead->offsets,
                          lookahead->offsets + lookahead->lines, lookahead->density};
}
