kernel_sources += kernels/butterflies.h kernels/dispatch.h kernels/plain.c kernels/plain.h kernels/preconditions.h \
    kernels/rates.c kernels/rates.h kernels/vector.h kernels/vector_128.h kernels/vector_avx2.h \
    kernels/vector_avx512.h
kernel_sources += kernels/adapter/buffers.c kernels/adapter/buffers.h
kernel_sources += kernels/columns/runs.c kernels/columns/runs.h
kernel_sources += kernels/dense/fourier.c kernels/dense/gemm.c kernels/dense/gemm.h kernels/dense/line_loop.h \
    kernels/dense/lines.h kernels/dense/narrow.c kernels/dense/narrow.h kernels/dense/register_tile.h \
    kernels/dense/weights.c kernels/dense/weights.h kernels/dense/winograd.c
kernel_sources += kernels/filter/common.h kernels/filter/fir.c kernels/filter/fir.h kernels/filter/job.h \
    kernels/filter/short_fir.c kernels/filter/slide.c kernels/filter/slide.h kernels/filter/staging.c \
    kernels/filter/staging.h kernels/filter/stencil.c kernels/filter/strips.c kernels/filter/strips.h
kernel_sources += kernels/gradient/dots.c kernels/gradient/dots.h
kernel_sources += kernels/guard/bands.c kernels/guard/bands.h
kernel_sources += kernels/io/activations.h kernels/io/convert.c kernels/io/convert.h kernels/io/epilogue.h \
    kernels/io/magnitude.h kernels/io/moves.h kernels/io/planes.c kernels/io/planes.h kernels/io/rows.c \
    kernels/io/rows.h kernels/io/scan.c kernels/io/scan.h kernels/io/shorts.h kernels/io/stored.c kernels/io/stored.h \
    kernels/io/tile.c kernels/io/tile.h kernels/io/tile_checks.h kernels/io/tile_types.h kernels/io/words.h
kernel_sources += kernels/lines/boxes.c kernels/lines/boxes.h kernels/lines/fixed.c kernels/lines/fixed.h \
    kernels/lines/sums.c kernels/lines/sums.h
kernel_sources += kernels/match/doubles.h kernels/match/scores.c kernels/match/scores.h kernels/match/windows.c \
    kernels/match/windows.h
kernel_sources += kernels/resample/polyphase.c kernels/resample/polyphase.h
kernel_sources += kernels/spectral/blocks.c kernels/spectral/blocks.h kernels/spectral/lane_fft.c \
    kernels/spectral/lane_fft.h kernels/spectral/outer_pass.c kernels/spectral/outer_pass.h kernels/spectral/passes.h \
    kernels/spectral/within_lanes.h
kernel_sources += kernels/stream/filter.c kernels/stream/filter.h
kernel_sources += kernels/transform/moves.c kernels/transform/moves.h kernels/transform/pairs.h \
    kernels/transform/passes.c kernels/transform/passes.h kernels/transform/points.h kernels/transform/short_rows.c \
    kernels/transform/short_rows.h kernels/transform/small_dft.h kernels/transform/turns.c kernels/transform/turns.h \
    kernels/transform/twists.c kernels/transform/twists.h

# These have no vector code, and are compiled once.
library_sources += kernels/io/line.c kernels/io/line.h kernels/io/prefetch.c kernels/io/prefetch.h

# The same sources, once for each instruction set and precision.
generic_flags = $(AM_CFLAGS) $(KERNEL_DEBUG_CFLAGS)
neon_flags = $(generic_flags) -DCVL_FOR_NEON
avx2_flags = $(generic_flags) -DCVL_FOR_AVX2 -mavx2 -mfma -mf16c
avx512_flags = $(generic_flags) -DCVL_FOR_AVX512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma

kernel_libraries = libgeneric_f32.la libgeneric_f64.la
if HAVE_NEON
kernel_libraries += libneon_f32.la libneon_f64.la
endif
if HAVE_AVX2
kernel_libraries += libavx2_f32.la libavx2_f64.la
endif
if HAVE_AVX512
kernel_libraries += libavx512_f32.la libavx512_f64.la
endif

libgeneric_f32_la_SOURCES = $(kernel_sources)
libgeneric_f64_la_SOURCES = $(kernel_sources)
libneon_f32_la_SOURCES = $(kernel_sources)
libneon_f64_la_SOURCES = $(kernel_sources)
libavx2_f32_la_SOURCES = $(kernel_sources)
libavx2_f64_la_SOURCES = $(kernel_sources)
libavx512_f32_la_SOURCES = $(kernel_sources)
libavx512_f64_la_SOURCES = $(kernel_sources)
libgeneric_f32_la_CFLAGS = $(generic_flags)
libgeneric_f64_la_CFLAGS = $(generic_flags) -DCVL_FOR_F64
libneon_f32_la_CFLAGS = $(neon_flags)
libneon_f64_la_CFLAGS = $(neon_flags) -DCVL_FOR_F64
libavx2_f32_la_CFLAGS = $(avx2_flags)
libavx2_f64_la_CFLAGS = $(avx2_flags) -DCVL_FOR_F64
libavx512_f32_la_CFLAGS = $(avx512_flags)
libavx512_f64_la_CFLAGS = $(avx512_flags) -DCVL_FOR_F64
libgeneric_f32_la_LIBTOOLFLAGS = $(compile_once)
libgeneric_f64_la_LIBTOOLFLAGS = $(compile_once)
libneon_f32_la_LIBTOOLFLAGS = $(compile_once)
libneon_f64_la_LIBTOOLFLAGS = $(compile_once)
libavx2_f32_la_LIBTOOLFLAGS = $(compile_once)
libavx2_f64_la_LIBTOOLFLAGS = $(compile_once)
libavx512_f32_la_LIBTOOLFLAGS = $(compile_once)
libavx512_f64_la_LIBTOOLFLAGS = $(compile_once)
