library_sources += core/transform.c core/transform.h \
    cpu/transform/fftw.c cpu/transform/fftw.h cpu/transform/lanes.c cpu/transform/lanes.h \
    cpu/transform/line.c cpu/transform/line.h cpu/transform/line_plan.c \
    cpu/transform/repack.c cpu/transform/repack.h cpu/transform/sweep.c cpu/transform/sweep.h \
    api/fft.c api/fft_choose.c api/fft_choose.h api/fft_layout.c api/fft_layout.h api/fft_measure.c \
    api/fft_method.c api/fft_method.h api/fft_trial.c api/fft_trial.h
kernel_sources += kernels/transform/moves.c kernels/transform/moves.h kernels/transform/pairs.h \
    kernels/transform/passes.c kernels/transform/passes.h kernels/transform/short_rows.c \
    kernels/transform/short_rows.h kernels/transform/small_dft.h
unit_tests += tests/test_fft tests/test_fft_plans
cli_sources += cli/tune_fft.c cli/tune_fft.h
if BUILD_TOOLS
unit_tests += tests/test_tune_fft
endif

library_sources += cpu/stream/engine.c cpu/stream/engine.h cpu/stream/level.c cpu/stream/partition.c \
    cpu/stream/partition.h cpu/stream/process.c cpu/stream/subnormals.h \
    api/stream.c api/stream_choose.c api/stream_choose.h
kernel_sources += kernels/stream/filter.c kernels/stream/filter.h
unit_tests += tests/test_stream
tests_test_stream_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=memalign,--wrap=posix_memalign \
    -Wl,--wrap=pthread_mutex_lock
bench_sources += bench/fft.c bench/stream.c bench/zita.cc bench/zita.h
