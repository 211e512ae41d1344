library_sources += cpu/lines/fixed_point.c cpu/lines/layout.c cpu/lines/layout.h cpu/lines/lines.c cpu/lines/lines.h \
    cpu/lines/pack.c cpu/lines/pack.h cpu/lines/run.c kernels/io/line.c kernels/io/line.h
kernel_sources += kernels/io/shorts.h kernels/lines/boxes.c kernels/lines/boxes.h kernels/lines/fixed.c \
    kernels/lines/fixed.h kernels/lines/sums.c kernels/lines/sums.h
unit_tests += tests/test_lines
