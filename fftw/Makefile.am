lib_LTLIBRARIES += libconvolo_fftw.la
libconvolo_fftw_la_SOURCES = fftw/double.c fftw/fortran.h fftw/functions.h fftw/plan.c fftw/planner.h fftw/single.c \
    fftw/wisdom.c
libconvolo_fftw_la_LIBADD = libconvolo.la -lm
libconvolo_fftw_la_LDFLAGS = -version-info 0:0:0 -no-undefined -export-symbols-regex '^[ds]?fftwf?_'

fftwincludedir = $(includedir)/convolo-fftw
fftwinclude_HEADERS = fftw/include/fftw3.h fftw/include/fftw3_functions.h
pkgconfig_DATA += convolo-fftw.pc
