/* This folder's algorithms. */
#include "cpu/backend.h"
#include "cpu/spectral/algorithms.h"

const cvl_algorithm *const cvl_spectral_algorithms[] = {&cvl_fft_lanes, &cvl_fft_channel_lanes, &cvl_fftw_overlap_save,
                                                        &cvl_fftw_whole_array, NULL};
