library_sources += core/transform.c core/transform.h cpu/transform/fftw.c cpu/transform/fftw.h
