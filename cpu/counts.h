/* Counts of the work that many of the CPU's algorithms do alike. */
#ifndef CVL_CPU_COUNTS_H
#define CVL_CPU_COUNTS_H

#include "core/algorithm.h"

#define CVL_GATHER_STEPS 140. /* to set up a gather, a finish or a panel */

void cvl_count_epilogue(cvl_work *work, const cvl_problem *problem);

typedef enum cvl_array_traffic { CVL_ARRAYS_AWAITED, CVL_ARRAYS_STREAMED, CVL_Y_BYPASSED } cvl_array_traffic;
/* One pass over x and y, with the epilogue. The estimate has its packed bytes already. */
void cvl_count_arrays(cvl_estimate *estimate, const cvl_problem *problem, cvl_array_traffic traffic);

/* How a gather or a finish moves its data. */
typedef enum cvl_move { CVL_MOVE_AS_IT_LIES, CVL_MOVE_TRANSPOSED, CVL_MOVE_IN_PIECES, CVL_MOVE_SINGLY } cvl_move;

static inline cvl_move cvl_vector_move(bool as_it_lies, bool in_pieces) {
    return in_pieces ? CVL_MOVE_IN_PIECES : as_it_lies ? CVL_MOVE_AS_IT_LIES : CVL_MOVE_TRANSPOSED;
}

static inline cvl_move cvl_real_move(bool as_it_lies, bool transposes) {
    return as_it_lies ? CVL_MOVE_AS_IT_LIES : transposes ? CVL_MOVE_TRANSPOSED : CVL_MOVE_SINGLY;
}

void cvl_count_moved_vectors(cvl_work *work, convolo_type type, double vectors, cvl_move move);
void cvl_count_moved_reals(cvl_work *work, convolo_type type, double reals, cvl_move move);

/* For `results` vectors of `terms` terms each, in products of `rows` rows by a panel of `vectors`. */
void cvl_count_products(cvl_work *work, convolo_type type, double results, int64_t rows, int64_t vectors,
                        int64_t terms);

/* Each of the weights' `slices` is read `passes` times, while `other_bytes` compete for the cache. */
void cvl_count_weights(cvl_work *work, const cvl_problem *problem, double bytes, int64_t slices, double passes,
                       double other_bytes);
/* Packing that fetches this many weights one by one. The estimate has its packed bytes already. */
void cvl_count_packing(cvl_estimate *estimate, const cvl_problem *problem, double picks);

#endif
