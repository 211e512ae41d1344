/* This folder's algorithms. */
#include "cpu/backend.h"
#include "cpu/spectral/algorithms.h"

static const cvl_algorithm fft_planes = {"fft_planes", .revision = 1, .spreads_round_off = true,
                                         .adapts = &cvl_fft_lanes, .priced_as = &cvl_fft_lanes};

const cvl_algorithm *const cvl_spectral_algorithms[] = {&cvl_fft_lanes,         &cvl_fft_channel_lanes, &fft_planes,
                                                        &cvl_fftw_overlap_save, &cvl_fftw_whole_array,  NULL};
