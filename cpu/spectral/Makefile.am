library_sources += cpu/spectral/algorithms.h cpu/spectral/block_search.c cpu/spectral/block_search.h \
    cpu/spectral/lane_plan.c cpu/spectral/lane_plan.h cpu/spectral/lanes.c cpu/spectral/lanes.h \
    cpu/spectral/lanes_run.c cpu/spectral/list.c \
    cpu/spectral/over_fftw.c cpu/spectral/tiling.c \
    cpu/spectral/tiling.h
kernel_sources += kernels/spectral/blocks.c kernels/spectral/blocks.h \
    kernels/spectral/lane_fft.c kernels/spectral/lane_fft.h kernels/spectral/outer_pass.c \
    kernels/spectral/outer_pass.h kernels/spectral/passes.h
unit_tests += tests/test_spectral
