library_sources += cpu/filter/algorithms.h cpu/filter/cost.c cpu/filter/cost.h cpu/filter/depthwise.c \
    cpu/filter/list.c cpu/filter/passes.c cpu/filter/passes.h cpu/filter/planar.c cpu/filter/planar.h \
    cpu/filter/planar_layout.c cpu/filter/rows.c cpu/filter/factor.c cpu/filter/separable.c cpu/filter/separable.h \
    cpu/filter/short_signal.c cpu/filter/small_planes.c
kernel_sources += kernels/filter/common.h kernels/filter/fir.c kernels/filter/fir.h kernels/filter/job.h \
    kernels/filter/slide.c kernels/filter/slide.h kernels/filter/staging.c kernels/filter/staging.h \
    kernels/filter/short_fir.c kernels/filter/stencil.c kernels/filter/strips.c kernels/filter/strips.h
unit_tests += tests/test_filter tests/test_separable
EXTRA_DIST += scripts/test-neon tests/test_instruction_sets.sh
if HAVE_CMOCKA
TESTS += tests/test_instruction_sets.sh
endif
