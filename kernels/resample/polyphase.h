/* The loops of direct_polyphase. A row holds one sample, or one output, of many windows that meet the same taps; so a
   weight is the same in all lanes, and no lane is ever multiplied by a padding zero. All data is real. */
#ifndef CVL_KERNELS_RESAMPLE_POLYPHASE_H
#define CVL_KERNELS_RESAMPLE_POLYPHASE_H

#include "kernels/io/prefetch.h"

/* The register tile is two outputs by this many vectors. */
#define CVL_POLYPHASE_VECTORS 6

/* An output's terms: `count` entries of the row table from `first` on, and as many weights from `weight` on. Neither
   `first` nor `first + count` falls from one output to the next. */
typedef struct cvl_output_terms {
    int32_t first, count, weight;
} cvl_output_terms;

/* Distances count reals. */
typedef struct cvl_polyphase_rows {
    const cvl_output_terms *terms;
    const int32_t *row_at;
    int64_t outputs; /* even */
    int64_t vectors; /* in a row */
    int64_t weight_step, sum_stride;
    cvl_prefetch_range *ahead; /* two, which get a burst for each register tile */
} cvl_polyphase_rows;

typedef enum cvl_accumulation { CVL_STORE, CVL_ADD, CVL_SUBTRACT } cvl_accumulation;

typedef struct cvl_polyphase_kernels {
    void (*filter)(const cvl_polyphase_rows *rows, const void *x, const void *w, cvl_accumulation how, void *sums);
    /* Between `count` rows, `stride` apart, and the pieces of a line that start `step` apart. There are at least a
       vector's lanes of rows, and a piece for each lane of `vectors`. */
    void (*transpose)(bool into_rows, void *rows, int64_t count, int64_t stride, int64_t vectors, void *line,
                      int64_t step);
} cvl_polyphase_kernels;

CVL_DECLARE_KERNELS(cvl_polyphase_kernels)

#endif
