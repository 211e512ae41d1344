/* The compiled kernels: one fat binary for each .cu file. */
#ifndef CVL_GPU_IMAGES_H
#define CVL_GPU_IMAGES_H

#define CVL_GPU_IMAGES 9

extern const void *const cvl_gpu_images[CVL_GPU_IMAGES];

#endif
