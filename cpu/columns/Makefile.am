library_sources += cpu/columns/columns.h cpu/columns/forward.c cpu/columns/gradient.c cpu/columns/scatter.c \
    cpu/columns/strips.h cpu/columns/weight_blocks.c cpu/columns/weight_blocks.h cpu/columns/windows.c \
    cpu/columns/windows.h
kernel_sources += kernels/columns/runs.c kernels/columns/runs.h
unit_tests += tests/test_ways
tests_test_ways_LDFLAGS = -Wl,--wrap=cvl_choose_lowering
