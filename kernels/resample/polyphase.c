/* The loops of direct_polyphase. */
#include "kernels/resample/polyphase.h"

#include "kernels/filter/common.h"
#include "kernels/io/moves.h"
#include "kernels/preconditions.h"

/* Round-off grows with a sum's length. */
#define TERMS_PER_SUM 512

typedef struct sum {
    vec part[CVL_POLYPHASE_VECTORS];
    const real *weight; /* the next */
} sum;

/* Adds these rows to one sum, or to two that share them. */
CVL_INLINE void add_rows(int vectors, const real *x, const int32_t *row, const int32_t *end, int64_t weight_step,
                         int sharers, sum *sums) {
    for (; row < end; row++) {
        const real *samples = x + *row;
        vec weight[2];
        UNROLL
        for (int i = 0; i < 2; i++)
            if (i < sharers) {
                weight[i] = vec_splat(*sums[i].weight);
                sums[i].weight += weight_step;
            }
        UNROLL
        for (int64_t v = 0; v < CVL_POLYPHASE_VECTORS; v++)
            if (v < vectors) {
                vec sample = load_once(samples + v * LANES);
                sums[0].part[v] = vec_fma(sample, weight[0], sums[0].part[v]);
                if (sharers == 2)
                    sums[1].part[v] = vec_fma(sample, weight[1], sums[1].part[v]);
            }
    }
}

CVL_INLINE void put_sum(int vectors, const sum *s, cvl_accumulation how, real *to) {
    const vec sign = vec_splat(how == CVL_SUBTRACT ? -1 : 1);
    if (how == CVL_STORE) {
        UNROLL
        for (int64_t v = 0; v < CVL_POLYPHASE_VECTORS; v++)
            if (v < vectors)
                vec_store(to + v * LANES, s->part[v]);
    } else {
        UNROLL
        for (int64_t v = 0; v < CVL_POLYPHASE_VECTORS; v++)
            if (v < vectors)
                vec_store(to + v * LANES, vec_fma(s->part[v], sign, vec_load(to + v * LANES)));
    }
}

/* Neighbouring outputs load the rows that they share once. Each still adds its terms in their order. */
CVL_INLINE void filter_strip(int vectors, const cvl_polyphase_rows rows, const real *x, const real *w,
                             cvl_accumulation how, real *to) {
    const int64_t step = rows.weight_step;
    for (const cvl_output_terms *pair = rows.terms; pair < rows.terms + rows.outputs; pair += 2) {
        cvl_prefetch_burst(&rows.ahead[0]);
        cvl_prefetch_burst(&rows.ahead[1]);
        int64_t done = 0;
        do {
            const int32_t *first[2], *end[2];
            sum sums[2];
            UNROLL
            for (int i = 0; i < 2; i++) {
                first[i] = rows.row_at + pair[i].first + cvl_min(done, pair[i].count);
                end[i] = rows.row_at + pair[i].first + cvl_min(done + TERMS_PER_SUM, pair[i].count);
                sums[i] = (sum){.weight = w + (pair[i].weight + done) * step};
            }
            add_rows(vectors, x, first[0], first[1] < end[0] ? first[1] : end[0], step, 1, sums);
            add_rows(vectors, x, first[1], end[0], step, 2, sums);
            add_rows(vectors, x, first[1] < end[0] ? end[0] : first[1], end[1], step, 1, sums + 1);
            cvl_accumulation now = done > 0 && how == CVL_STORE ? CVL_ADD : how;
            put_sum(vectors, &sums[0], now, to);
            put_sum(vectors, &sums[1], now, to + rows.sum_stride);
            done += TERMS_PER_SUM;
        } while (done < pair[0].count || done < pair[1].count);
        to += 2 * rows.sum_stride;
    }
}

CVL_INLINE bool terms_never_fall(const cvl_polyphase_rows *rows) {
    for (const cvl_output_terms *t = rows->terms; t + 1 < rows->terms + rows->outputs; t++)
        if (t[1].first < t[0].first || t[1].first + t[1].count < t[0].first + t[0].count)
            return false;
    return true;
}

static void filter(const cvl_polyphase_rows *rows, const void *x, const void *w, cvl_accumulation how, void *sums) {
    assert(rows->outputs % 2 == 0 && rows->ahead);
    ASSERT_IN_CHECKED_BUILDS(terms_never_fall(rows));
    for (int64_t v = 0, width; v < rows->vectors; v += width) {
        const real *from = (const real *)x + v * LANES;
        real *to = (real *)sums + v * LANES;
        width = rows->vectors - v;
        if (width >= CVL_POLYPHASE_VECTORS)
            filter_strip(width = CVL_POLYPHASE_VECTORS, *rows, from, w, how, to);
        else if (width >= 4)
            filter_strip(width = 4, *rows, from, w, how, to);
        else if (width >= 2)
            filter_strip(width = 2, *rows, from, w, how, to);
        else
            filter_strip(1, *rows, from, w, how, to);
    }
}

/* The last block is moved back to end with the rows, since partial vectors are slow to store. */
CVL_INLINE void move_blocks(bool into_rows, real *rows, int64_t count, int64_t stride, int64_t vectors, real *line,
                            int64_t step) {
    for (int64_t v = 0; v < vectors; v++, rows += LANES, line += LANES * step)
        for (int64_t next = 0; next < count; next += LANES) {
            int64_t row = cvl_min(next, count - LANES);
            vec block[LANES];
            load_block(block, into_rows ? line + row : rows + row * stride, into_rows ? step : stride, 1, LANES, LANES);
            vec_transpose(block);
            store_block(block, into_rows ? rows + row * stride : line + row, into_rows ? stride : step, LANES, LANES);
        }
}

static void transpose(bool into_rows, void *rows, int64_t count, int64_t stride, int64_t vectors, void *line,
                      int64_t step) {
    assert(count >= LANES && stride >= vectors * LANES);
    if (into_rows)
        move_blocks(true, rows, count, stride, vectors, line, step);
    else
        move_blocks(false, rows, count, stride, vectors, line, step);
}

const cvl_polyphase_kernels CVL_VARIANT(cvl_polyphase_kernels) = {filter, transpose};
