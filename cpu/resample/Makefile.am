library_sources += cpu/resample/polyphase.c cpu/resample/polyphase.h cpu/resample/tiling.c
kernel_sources += kernels/resample/polyphase.c kernels/resample/polyphase.h
unit_tests += tests/test_resample
