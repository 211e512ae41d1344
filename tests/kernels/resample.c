/* Checks of kernels/resample/. */
#include "kernels/resample/polyphase.h"
#include "tests/kernels/frame.h"

CHECK(polyphase, filter, 90) {
    EACH(how, CVL_STORE, CVL_SUBTRACT, CVL_STORE);
    PICK(pairs, 1, 3, 8);
    PICK(taps, 0, chance(25) ? 1100 : 9, 32);
    PICK(vectors, 1, taps > 9 ? 2 : 2 * CVL_POLYPHASE_VECTORS + 1, CVL_POLYPHASE_VECTORS);
    const int64_t outputs = 2 * pairs, width = vectors * lanes, pitch = width + between(0, 2);
    cvl_output_terms *terms = SCRATCH(cvl_output_terms, outputs);
    int64_t first = 0, end = 0, weights = 0;
    FOR (i, outputs) {
        first += i == 0 ? 0 : timing ? 1 : between(0, chance(20) ? taps + 2 : 2);
        end = cvl_max(end, first + taps - between(0, cvl_min(taps, 2)));
        terms[i] = (cvl_output_terms){(int32_t)first, (int32_t)(end - first), (int32_t)weights};
        weights += end - first;
    }
    int32_t *row_at = SCRATCH(int32_t, end);
    const int64_t rows_of_x = cvl_min(end, 48);
    FOR (i, end)
        row_at[i] = (int32_t)((chance(50) ? between(0, rows_of_x - 1) : i % rows_of_x) * pitch);
    const cvl_polyphase_rows rows = {
        terms, row_at, outputs, vectors, between(1, 2), pitch, SCRATCH(cvl_prefetch_range, 2)};
    const buffer x = input(cvl_max(rows_of_x - 1, 0) * pitch + width),
                 w = input(cvl_max(weights - 1, 0) * rows.weight_step + 1);
    const buffer sums = (how == CVL_STORE ? output : input)((outputs - 1) * pitch + width);
    KERNEL(kernels->filter, &rows, x.data, w.data, (cvl_accumulation)how, sums.data);
    PLAIN
    FOR (i, outputs)
        FOR (lane, width) {
            double sum = 0, *to = &sums.plain[i * pitch + lane];
            FOR (k, terms[i].count)
                sum += w.plain[(terms[i].weight + k) * rows.weight_step] * x.plain[row_at[terms[i].first + k] + lane];
            *to = how == CVL_STORE ? sum : how == CVL_ADD ? *to + sum : *to - sum;
        }
    allow(4 + (double)taps);
    multiply_adds(weights * width);
}

CHECK(polyphase, transpose, 30) {
    EACH(into_rows, 0, 1, 0, 1);
    PICK(count, lanes, 3 * lanes, 64);
    PICK(vectors, 1, 3, 2);
    const int64_t width = vectors * lanes, stride = width + between(0, 2);
    const int64_t step = into_rows && chance(50) ? between(1, count) : count + between(0, 2);
    const buffer rows = input((count - 1) * stride + width), line = input((width - 1) * step + count);
    KERNEL(kernels->transpose, into_rows, rows.data, count, stride, vectors, line.data, step);
    PLAIN
    FOR (row, count)
        FOR (piece, width) {
            double *in_rows = &rows.plain[row * stride + piece], *in_line = &line.plain[piece * step + row];
            *(into_rows ? in_rows : in_line) = *(into_rows ? in_line : in_rows);
        }
}
