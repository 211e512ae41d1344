/* How alike two problems are, judged by their keys, so that entries of any age count. */
#ifndef CVL_TUNE_KINSHIP_H
#define CVL_TUNE_KINSHIP_H

#include <stdbool.h>
#include <stdint.h>

#define CVL_OUTLINE_LENGTHS 12

typedef struct cvl_outline {
    uint64_t lineage;     /* a digest of all but the batch, the lengths and the minor parts */
    uint64_t shape;       /* of all but the minor parts */
    unsigned minor_parts; /* of the epilogue: alpha and the clamp, which only rule some candidates out */
    float doublings[CVL_OUTLINE_LENGTHS];
} cvl_outline;

cvl_outline cvl_outline_of(const char *problem);

typedef struct cvl_kinship {
    bool is_twin;                /* it differs in its minor parts at most */
    int more_parts, fewer_parts; /* minor ones, in the other */
    double distance;             /* in doublings of the batch and the lengths */
} cvl_kinship;

/* For two of one lineage. */
cvl_kinship cvl_kinship_of(const cvl_outline *own, const cvl_outline *other);
/* Negative if the first is nearer. */
int cvl_compare_kinships(const cvl_kinship *a, const cvl_kinship *b);

#endif
