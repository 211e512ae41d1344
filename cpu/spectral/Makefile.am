library_sources += cpu/spectral/lane_plan.c cpu/spectral/lane_plan.h cpu/spectral/list.c
kernel_sources += kernels/spectral/butterflies.h kernels/spectral/lane_fft.c kernels/spectral/lane_fft.h
