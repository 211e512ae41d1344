/* The register-tile product that all many-channel algorithms share. */
#ifndef CVL_KERNELS_DENSE_GEMM_H
#define CVL_KERNELS_DENSE_GEMM_H

#include "kernels/dispatch.h"
#include "kernels/io/prefetch.h"

#define CVL_GEMM_MAX_ROWS 8
#define CVL_GEMM_MAX_VECTORS 4
#define CVL_GEMM_MAX_GROUP 8

/* A stretch of the reduction: `depth` terms (at least 1), which start at these offsets into a and b. */
typedef struct cvl_gemm_run {
    int64_t a, b, depth;
} cvl_gemm_run;

/* Makes the product's store the problem's epilogue. */
typedef struct cvl_gemm_finish {
    const cvl_problem *problem;
    const void *bias; /* of the first column, or of the first row; or NULL */
    bool bias_by_row;
    unsigned parts;    /* of the epilogue, but for a beta of 1 */
    bool adds_output;  /* that beta, which is how a residual is added in place */
    bool bypass_cache; /* only where each row of a register tile is whole cache lines */
    int64_t columns;   /* reals to store in each row: the last vector may be partial */
} cvl_gemm_finish;

/* For row r and vector v of one panel, with all strides in reals:

       c[r * c_row + v * c_vector] = addend[r * addend_row + v * addend_vector]
           + sum over runs, and k < depth, of a[run.a + r * a_row + k * a_step] * b[run.b + k * b_step + v * LANES]

   a's elements are broadcast. b, addend and c are whole vectors, at any alignment. The sum is sequential: split long
   ones, and join the parts through the addend. */
typedef struct cvl_gemm {
    const void *a, *b;
    const void *addend; /* NULL, or c itself, or apart from c */
    void *c;
    int64_t a_row, a_step, b_step, c_row, c_vector, addend_row, addend_vector;
    const cvl_gemm_run *runs;
    int64_t run_count;
    const cvl_gemm_finish *finish; /* or NULL */

    /* Prefetching, in bytes; zeros turn it off. Each run asks for the line a_ahead past its start in each row, and
       each register tile for the lines c_ahead past its results. Row r asks for the stream that starts at
       stream + r * stream_row, and advances by stream_step with each term. */
    int64_t a_ahead, c_ahead;
    const void *stream;
    int64_t stream_row, stream_step;
    cvl_prefetch_list *fetches; /* or NULL */

    /* For a short product of whole vectors: it is repeated on this many more panels, which follow in b and in c. */
    int64_t more_panels;
} cvl_gemm;

/* Few terms, finished into dense rows. A tile's set-up would take a quarter of the time, so these have their own loop.
 */
#define CVL_GEMM_SHORT_TERMS 48
static inline bool cvl_gemm_is_short(const cvl_gemm *g, int64_t lanes) {
    return g->finish && g->run_count * g->runs->depth <= CVL_GEMM_SHORT_TERMS && !g->addend && !g->fetches &&
           g->c_vector == lanes && cvl_only_activates(g->finish->parts);
}

/* Computes `tiles` register tiles, one below the other. */
typedef void (*cvl_gemm_tile)(const cvl_gemm *gemm, int64_t first_row, int64_t tiles);

typedef struct cvl_gemm_family {
    int max_rows;
    cvl_gemm_tile of_rows[CVL_GEMM_MAX_ROWS + 1];
} cvl_gemm_family;

typedef struct cvl_gemm_kernels {
    int max_vectors;
    cvl_gemm_family of_vectors[CVL_GEMM_MAX_VECTORS + 1];
    /* For groups of G = 2, 4 or 8 channels in and out, side by side in one vector; max_rows is 0 for other sizes.
       Each run is one vector of a, at a[run.a + r * a_row], and G vectors of b: lane i of vector j is the weight from
       input lane i to output lane i ^ j. */
    cvl_gemm_family of_group[CVL_GEMM_MAX_GROUP + 1];
    /* sum = first + second, for `count` vectors that lie `stride` reals apart in all three. */
    void (*add)(const void *first, const void *second, void *sum, int64_t count, int64_t stride);
} cvl_gemm_kernels;

CVL_DECLARE_KERNELS(cvl_gemm_kernels)

/* Rows shared among register tiles whose heights differ by at most one, so that none is too small to fill the
   pipelines. It costs divisions: make it outside the hot loop. */
typedef struct cvl_row_split {
    int64_t height, tall_tiles, low_tiles; /* the low ones have one row less */
} cvl_row_split;

static inline cvl_row_split cvl_split_rows(int64_t rows, int64_t max_rows) {
    int64_t tiles = cvl_ceil_div(rows, max_rows), height = cvl_ceil_div(rows, tiles), low_tiles = tiles * height - rows;
    return (cvl_row_split){height, tiles - low_tiles, low_tiles};
}

typedef struct cvl_gemm_split {
    cvl_gemm_tile tall, low;
    int64_t tall_tiles, low_tiles, tall_rows;
} cvl_gemm_split;

static inline cvl_gemm_split cvl_gemm_split_rows(const cvl_gemm_family *family, int64_t rows) {
    cvl_row_split split = cvl_split_rows(rows, family->max_rows);
    return (cvl_gemm_split){.tall = family->of_rows[split.height],
                            .low = family->of_rows[split.height - 1],
                            .tall_tiles = split.tall_tiles,
                            .low_tiles = split.low_tiles,
                            .tall_rows = split.tall_tiles * split.height};
}

static inline void cvl_gemm_multiply(const cvl_gemm *gemm, const cvl_gemm_split *split) {
    split->tall(gemm, 0, split->tall_tiles);
    if (split->low_tiles)
        split->low(gemm, split->tall_rows, split->low_tiles);
}

static inline cvl_gemm_finish cvl_gemm_finish_of(const cvl_problem *problem) {
    const cvl_epilogue *e = &problem->epilogue;
    const bool adds = e->beta[0] == 1 && e->beta[1] == 0;
    return (cvl_gemm_finish){
        .problem = problem, .parts = cvl_epilogue_parts(e) & ~(adds ? CVL_READS_OUTPUT : 0U), .adds_output = adds};
}

#endif
