/* What the algorithms over a provider's transforms share. Two real tiles share one complex transform, so one kind of
   plan serves every type. A round gathers some loads of x, and has as many on the side of y. */
#ifndef CVL_GPU_SPECTRAL_H
#define CVL_GPU_SPECTRAL_H

#include "gpu/shortlist.h"
#include "gpu/tiling.h"
#include "gpu/transform.h"

enum { CVL_GPU_LOADS = CVL_AXES }; /* the parameter after the tile's lengths */
enum { CVL_GPU_OF_X, CVL_GPU_OF_Y, CVL_GPU_OF_W, CVL_GPU_PLANS };

typedef struct cvl_gpu_rounds {
    cvl_gpu_tiling tiling;
    bool in_place;                /* a convolution whose groups have one channel in and one out */
    int64_t count[CVL_GPU_PLANS]; /* transforms in one call */
    size_t tile_bytes, spectra_bytes;
    size_t in, out, own, scratch, bytes;
} cvl_gpu_rounds;

/* The algorithm's own region has `own_bytes`. */
cvl_gpu_rounds cvl_gpu_lay_out_rounds(const cvl_problem *problem, const int32_t *parameters, size_t own_bytes);
const char *cvl_gpu_offer_rounds(cvl_gpu_shortlist *shortlist, const cvl_transform_provider *provider, int most,
                                 cvl_offers *list);
/* One round's kernel over the tiles of x or of y, which takes that many instructions for each vector. */
void cvl_gpu_add_tiles(cvl_estimate *cost, const cvl_problem *problem, const cvl_gpu_rounds *at, int side,
                       double instructions);
void cvl_gpu_add_transforms(cvl_estimate *cost, const cvl_gpu_rounds *at, int plan);

/* A convolution transforms y's tiles backward, and a weight gradient w's. */
convolo_status cvl_gpu_create_plans(const cvl_transform_provider *provider, const cvl_problem *problem,
                                    const cvl_gpu_rounds *at, void **state);
size_t cvl_gpu_plans_more_scratch(const void *state, size_t room);
void cvl_gpu_destroy_plans(void *state);

/* For the first round. */
cvl_gpu_spectral cvl_gpu_start_rounds(const cvl_gpu_job *job, const cvl_gpu_rounds *at);
/* Runs a kernel over the round's tiles of x or of y, and then or before that their transforms. */
convolo_status cvl_gpu_launch_tiles(const cvl_gpu_job *job, cvl_gpu_kernel *kernel, cvl_gpu_spectral arguments,
                                    int side);
convolo_status cvl_gpu_transform_tiles(const cvl_gpu_job *job, const cvl_gpu_rounds *at, int side);
/* Gathers the round's tiles of x, and transforms them. */
convolo_status cvl_gpu_transform_input(const cvl_gpu_job *job, const cvl_gpu_rounds *at,
                                       const cvl_gpu_spectral *arguments);
/* Transforms the tile of each pair of channels. */
convolo_status cvl_gpu_transform_spectra(const cvl_gpu_job *job, const cvl_gpu_rounds *at, void *spectra);

#endif
