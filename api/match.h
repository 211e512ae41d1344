/* What the files of template matching share. The image is cut into overlapping blocks, which the threads take. */
#ifndef CVL_API_MATCH_H
#define CVL_API_MATCH_H

#include "api/program.h"
#include "kernels/match/scores.h"

/* The correlations of a block: its channels added up, in single and in double precision; and each channel apart. */
typedef enum cvl_match_program {
    CVL_MATCH_SINGLE,
    CVL_MATCH_DOUBLE,
    CVL_MATCH_APART,
    CVL_MATCH_PROGRAMS
} cvl_match_program;

/* What they find, each with weights of its own. The last three are for masks. */
typedef enum cvl_match_sum {
    CVL_SINGLE_PRODUCT,
    CVL_DOUBLE_PRODUCT,
    CVL_MASKED_SQUARE,
    CVL_MASKED_MEANS,
    CVL_MASKED_OFFSETS,
    CVL_MATCH_SUMS
} cvl_match_sum;

static inline cvl_match_program cvl_program_of_sum(cvl_match_sum sum) {
    return sum == CVL_SINGLE_PRODUCT ? CVL_MATCH_SINGLE : sum <= CVL_MASKED_SQUARE ? CVL_MATCH_DOUBLE : CVL_MATCH_APART;
}

struct convolo_match {
    convolo_match_config config;
    cvl_window_grid grid; /* of a whole block */
    int64_t sample_plane, window_plane;
    int64_t blocks[2];
    cvl_team team;
    cvl_program programs[CVL_MATCH_PROGRAMS];
    cvl_workspace_pool *pool;
    /* Offsets in bytes. A workspace holds what follows from the template, and then each worker's part. */
    struct {
        size_t mask, terms, weights[CVL_MATCH_SUMS], bytes;
    } shared;
    struct {
        size_t samples, shifted, box_means, box_spread, scratch, sums[CVL_MATCH_SUMS], packed[CVL_MATCH_SUMS], bytes;
    } worker;
    size_t scratch_bytes;
};

/* The start of a worker's part. It packs each set of weights when it first needs it. */
typedef struct cvl_match_worker {
    bool has_packed[CVL_MATCH_SUMS];
    convolo_status status;
} cvl_match_worker;

/* What follows from the template, beside the scores' own facts. */
typedef struct cvl_prepared_template {
    cvl_template facts;
    double gain;         /* the sum of the sizes of the product's weights */
    double weight;       /* of the mask, over all channels */
    double least_weight; /* of a sample that counts */
} cvl_prepared_template;

/* Copies `count` rows and columns from `first` on, of an array of `size`, into planes of doubles whose rows are dense.
   The array's edge is repeated. */
void cvl_match_gather(const convolo_match *match, convolo_storage storage, const void *array, const int64_t size[2],
                      const int64_t strides[3], const int64_t first[2], const int64_t count[2], double *planes);

/* Also fills the workspace's shared part. */
convolo_status cvl_prepare_template(const convolo_match *match, const void *templ, const float *mask, char *workspace,
                                    cvl_prepared_template *t);

#endif
