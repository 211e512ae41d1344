/* The products of transformed tiles with few channels, where a call for each point would cost as much as its work. */
#ifndef CVL_KERNELS_DENSE_NARROW_H
#define CVL_KERNELS_DENSE_NARROW_H

#include "kernels/dense/gemm.h"
#include "kernels/dense/weights.h"

#define CVL_NARROW_VECTORS 2

/* Tiles are [tile][vector][slot][lane], and weights [plane][panel][row][lane], with one plane for each real point and
   three for each complex one, as cvl_weight_kernels.spread makes them. Strides are in reals. */
typedef struct cvl_narrow_product {
    const void *inputs, *weights;
    void *results;
    const cvl_tile_point *points; /* all real, or all complex */
    int64_t count;
    int64_t depth, panels; /* whole panels, as wide as the kernel */
    int64_t tile_stride, vector_stride, plane_stride;
    cvl_prefetch_list *fetches; /* or NULL */
    bool prefetches;
    int64_t stream_step; /* bytes of the coming weights that each tile asks for with each term */
} cvl_narrow_product;

typedef void (*cvl_narrow_tile)(const cvl_narrow_product *product, int64_t first_row, int64_t tiles);

typedef struct cvl_narrow_family {
    int max_rows; /* 0 where the registers are too few */
    cvl_narrow_tile of_rows[CVL_GEMM_MAX_ROWS + 1];
} cvl_narrow_family;

typedef struct cvl_narrow_kernels {
    cvl_narrow_family of_points[2][CVL_NARROW_VECTORS + 1]; /* real or complex; by vectors in a panel */
    /* For real points of bundled groups, as in cvl_gemm_kernels.of_group: `depth` is their size, and each panel is one
       vector, with one of inputs. */
    void (*groups)(const cvl_narrow_product *product, int64_t tiles);
} cvl_narrow_kernels;

CVL_DECLARE_KERNELS(cvl_narrow_kernels)

#endif
