kernel_sources += kernels/butterflies.h kernels/dispatch.h kernels/plain.c kernels/plain.h kernels/preconditions.h \
    kernels/rates.c kernels/rates.h kernels/vector.h kernels/vector_128.h kernels/vector_avx2.h kernels/vector_avx512.h
kernel_sources += kernels/io/epilogue.h kernels/io/moves.h kernels/io/planes.c kernels/io/planes.h kernels/io/rows.c \
    kernels/io/rows.h kernels/io/magnitude.h kernels/io/scan.c kernels/io/scan.h kernels/io/tile.c kernels/io/tile.h
kernel_sources += kernels/io/activations.h kernels/io/convert.c kernels/io/convert.h kernels/io/stored.c \
    kernels/io/stored.h kernels/io/tile_checks.h kernels/io/words.h
library_sources += kernels/io/prefetch.c kernels/io/prefetch.h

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
