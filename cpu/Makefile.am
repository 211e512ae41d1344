library_sources += cpu/backend.c cpu/backend.h cpu/blas.c cpu/blas.h cpu/boxes.h cpu/counts.c cpu/counts.h cpu/cut.h cpu/fill.c cpu/im2col.c \
    cpu/plain.c cpu/plain.h cpu/rates.c cpu/rates.h

include cpu/adapter/Makefile.am
include cpu/columns/Makefile.am
include cpu/dense/Makefile.am
include cpu/filter/Makefile.am
include cpu/gradient/Makefile.am
include cpu/guard/Makefile.am
include cpu/resample/Makefile.am
include cpu/lines/Makefile.am
include cpu/spectral/Makefile.am
include cpu/transform/Makefile.am
