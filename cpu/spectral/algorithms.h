/* The algorithms that convolve by transforms. */
#ifndef CVL_CPU_SPECTRAL_ALGORITHMS_H
#define CVL_CPU_SPECTRAL_ALGORITHMS_H

#include "core/algorithm.h"

extern const cvl_algorithm cvl_fft_lanes, cvl_fft_channel_lanes, cvl_fftw_overlap_save, cvl_fftw_whole_array;

/* A descriptor over the `estimate`, `create`, `packed_layout` and `destroy` of the file that holds it. */
#define CVL_SPECTRAL_ALGORITHM(its_name, offer, its_pack, its_run)                                                  \
    {                                                                                                               \
        .name = (its_name), .revision = 1, .operation = CONVOLO_FORWARD, .spreads_round_off = true,                 \
        .parameter_names = {"depth", "height", "width"}, .candidates = (offer), .estimate = estimate,               \
        .create = create, .pack = (its_pack), .run = (its_run), .destroy = destroy, .packed_layout = packed_layout, \
        .packing_parameters = ~0U                                                                                   \
    }

#endif
