library_sources += cpu/guard/direct.c cpu/guard/guard.c cpu/guard/guard.h cpu/guard/peel.c cpu/guard/peel.h cpu/guard/plan.c \
    cpu/guard/weights.c
kernel_sources += kernels/guard/bands.c kernels/guard/bands.h
test_support_sources += tests/support/hard_data.c tests/support/hard_data.h
unit_tests += tests/test_hard_data
