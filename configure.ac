AC_PREREQ([2.69])
AC_INIT([convolo], [0.2.0])
AC_CONFIG_SRCDIR([include/convolo.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

# Kernels get line numbers only: tracking variables through their unrolled loops takes a large part of the build.
AS_IF([test -z "${CFLAGS+set}"], [CFLAGS=-O2 DEBUG_CFLAGS=-g KERNEL_DEBUG_CFLAGS=-g1])
AC_SUBST([DEBUG_CFLAGS])
AC_SUBST([KERNEL_DEBUG_CFLAGS])
: "${CXXFLAGS=-O2 -g1}"
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
AM_PROG_AR
dnl Only on ELF does the static library get an FFTW of its own, so elsewhere it is built only on request.
AC_CANONICAL_HOST
AS_CASE([$host_os], [linux*], [is_elf=yes], [darwin*], [is_elf=no enable_static=${enable_static-no}],
        [AC_MSG_ERROR([convolo supports Linux and macOS, not $host_os: core/system.c is the file to port])])
LT_INIT
# Cached plans and FFTW's planner last as long as the process, so dlclose must leave them.
AS_IF([test $is_elf = yes], [AC_SUBST([RESIDENT_LDFLAGS], [-Wl,-z,nodelete])])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing: install the package pkg-config])])

CVL_OPENMP
CVL_FFTW
CVL_REQUIRED([JANSSON], [jansson], [2.10], [libjansson-dev])
CVL_OPENBLAS

AC_ARG_ENABLE([tools], [AS_HELP_STRING([--disable-tools], [build the library without the command line])],
              [], [enable_tools=yes])
AM_CONDITIONAL([BUILD_TOOLS], [test "$enable_tools" = yes])
AS_IF([test "$enable_tools" = yes],
      [AC_CHECK_LIB([csv], [csv_init], [AC_SUBST([CSV_LIBS], [-lcsv])],
                    [AC_MSG_ERROR([libcsv is missing: install the package libcsv-dev, or pass --disable-tools])])])

CVL_OPTIONAL_MODULE([sndfile], [SNDFILE], [sndfile], [1.0.28], [libsndfile1-dev], [audio files])
CVL_OPTIONAL_MODULE([png], [PNG], [libpng], [1.6], [libpng-dev], [PNG files])
CVL_OPTIONAL_MODULE([cfitsio], [CFITSIO], [cfitsio], [3.40], [libcfitsio-dev], [FITS files])
CVL_OPTIONAL_MODULE([tiff], [TIFF], [libtiff-4], [4.0], [libtiff-dev], [TIFF files])
CVL_OPTIONAL_MODULE([soxr], [SOXR], [soxr], [0.1.2], [libsoxr-dev], [resampled responses])
CVL_OPTIONAL_MODULE([cmocka], [CMOCKA], [cmocka], [1.1.5], [libcmocka-dev], [tests])
CVL_OPTIONAL_MODULE([benchmark], [BENCHMARK], [benchmark], [1.6], [libbenchmark-dev], [Google Benchmark])
CVL_OPTIONAL_LIBRARY([onednn], [ONEDNN], [dnnl.h], [dnnl], [libdnnl-dev], [oneDNN (benchmark)])
CVL_OPTIONAL_LIBRARY([zita], [ZITA], [zita-convolver.h], [zita-convolver], [libzita-convolver-dev],
                     [zita-convolver (benchmark)])
CVL_CUDA
CVL_INSTRUCTION_SETS

AC_CONFIG_FILES([Makefile convolo.pc convolo-fftw.pc:fftw/convolo-fftw.pc.in])
AC_OUTPUT

AS_IF([test "$silent" != yes], [AS_ECHO(["
convolo $PACKAGE_VERSION$cvl_summary
"])])
