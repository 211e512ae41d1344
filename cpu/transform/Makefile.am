library_sources += core/transform.c core/transform.h \
    cpu/transform/fftw.c cpu/transform/fftw.h cpu/transform/lanes.c cpu/transform/lanes.h \
    cpu/transform/line.c cpu/transform/line.h cpu/transform/line_plan.c \
    cpu/transform/repack.c cpu/transform/repack.h cpu/transform/sweep.c cpu/transform/sweep.h
kernel_sources += kernels/transform/moves.c kernels/transform/moves.h kernels/transform/pairs.h \
    kernels/transform/passes.c kernels/transform/passes.h kernels/transform/small_dft.h

library_sources += cpu/stream/engine.c cpu/stream/engine.h cpu/stream/level.c cpu/stream/partition.c \
    cpu/stream/partition.h cpu/stream/process.c cpu/stream/subnormals.h \
    api/stream.c api/stream_choose.c api/stream_choose.h
kernel_sources += kernels/stream/filter.c kernels/stream/filter.h
unit_tests += tests/test_stream
