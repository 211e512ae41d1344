# Finds dependencies, and names the Debian package of each one that is missing or too old.

# CVL_SUMMARY(label, text): one line of configure's summary.
AC_DEFUN([CVL_SUMMARY], [cvl_summary="$cvl_summary
$(printf '  %-28s %s' "$1:" "$2")"])

# CVL_MODULE(PREFIX, pkg-config module, least version): sets found=yes, or else $lack to what is wrong.
AC_DEFUN([CVL_MODULE], [
PKG_CHECK_MODULES([$1], [$2 >= $3], [found=yes], [
    found=no
    AS_IF([version=$($PKG_CONFIG --modversion $2 2>/dev/null) && ! $PKG_CONFIG --atleast-version=$3 $2],
          [lack="$2 $version is too old; $3 or later is needed"])])])

# CVL_REQUIRED(PREFIX, pkg-config module, least version, package)
AC_DEFUN([CVL_REQUIRED], [
lack="$2 is missing: install the package $4"
CVL_MODULE([$1], [$2], [$3])
AS_IF([test $found = no], [AC_MSG_ERROR([$lack])])])

# CVL_OPTIONAL(option, PREFIX, package, label, check that sets found=yes): defines CVL_HAVE_PREFIX and HAVE_PREFIX.
AC_DEFUN([CVL_OPTIONAL], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [build without $4])], [], [with_$1=check])
found=no
lack="install the package $3"
AS_IF([test "$with_$1" != no], [$5])
AS_CASE([$found,$with_$1],
        [yes,*], [AC_DEFINE([CVL_HAVE_$2], [1], [Whether $4 can be used.]) CVL_SUMMARY([$4], [yes])],
        [no,no], [CVL_SUMMARY([$4], [no])],
        [no,yes], [AC_MSG_ERROR([--with-$1: $lack])],
        [CVL_SUMMARY([$4], [no ($lack)])])
AM_CONDITIONAL([HAVE_$2], [test "$found" = yes])])

# CVL_OPTIONAL_MODULE(option, PREFIX, pkg-config module, least version, package, label)
AC_DEFUN([CVL_OPTIONAL_MODULE], [CVL_OPTIONAL([$1], [$2], [$5], [$6], [CVL_MODULE([$2], [$3], [$4])])])

# CVL_OPTIONAL_LIBRARY(option, PREFIX, header, library, package, label). The header may be C++.
AC_DEFUN([CVL_OPTIONAL_LIBRARY], [
AC_LANG_PUSH([C++])
CVL_OPTIONAL([$1], [$2], [$5], [$6], [AC_CHECK_HEADER([$3], [found=yes; $2_LIBS=-l$4])])
AC_LANG_POP([C++])
AC_SUBST([$2_LIBS])])

# Apple's Clang takes its flags and its runtime separately, so OPENMP_CFLAGS may be given.
AC_DEFUN([CVL_OPENMP], [
AC_ARG_VAR([OPENMP_CFLAGS], [the flags that turn OpenMP on, if -fopenmp does not])
given_openmp=$OPENMP_CFLAGS
AC_OPENMP
OPENMP_CFLAGS=${given_openmp:-$OPENMP_CFLAGS}
AC_MSG_CHECKING([for OpenMP 4.0 or later])
saved_CFLAGS=$CFLAGS
CFLAGS="$CFLAGS $OPENMP_CFLAGS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <omp.h>]], [[return _OPENMP + omp_get_proc_bind();]])], [AC_MSG_RESULT([yes])],
               [AC_MSG_ERROR([OpenMP is missing or older than 4.0: use GCC, or install the package libomp-dev for Clang])])
CFLAGS=$saved_CFLAGS])

# Only its header is built in: the library is loaded when gemm_im2col is first tried.
AC_DEFUN([CVL_OPENBLAS], [
CVL_OPTIONAL_MODULE([openblas], [OPENBLAS], [openblas], [0.3.7], [libopenblas-dev], [OpenBLAS])
AC_ARG_VAR([OPENBLAS_FILE], [the name by which OpenBLAS is loaded])
AC_ARG_VAR([OPENBLAS_LIBDIR], [where to look for it last])
AS_IF([test $is_elf = yes], [: "${OPENBLAS_FILE:=libopenblas.so.0}"], [: "${OPENBLAS_FILE:=libopenblas.0.dylib}"])
: "${OPENBLAS_LIBDIR:=$($PKG_CONFIG --variable=libdir openblas 2>/dev/null)}"
AC_DEFINE_UNQUOTED([CVL_OPENBLAS_FILE], ["$OPENBLAS_FILE"], [The name by which OpenBLAS is loaded.])
AC_DEFINE_UNQUOTED([CVL_OPENBLAS_LIBDIR], ["$OPENBLAS_LIBDIR"], [Where to look for it last.])])

# CVL_LINKS_FFTW(archives, function without its prefix, if so, if not)
AC_DEFUN([CVL_LINKS_FFTW], [
saved_LIBS=$LIBS
LIBS="$1 -pthread -lm $LIBS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[void fftw_$2(void), fftwf_$2(void);]], [[fftw_$2(); fftwf_$2();]])], [$3], [$4])
LIBS=$saved_LIBS])

# The libraries embed FFTW's archives, so that they share nothing with a host's FFTW, MKL or cuFFTW.
AC_DEFUN([CVL_EMBED_FFTW], [
CVL_REQUIRED([FFTWF], [fftw3f], [3.3.8], [libfftw3-dev (or pass --without-fftw)])
CVL_REQUIRED([FFTW], [fftw3], [3.3.8], [libfftw3-dev (or pass --without-fftw)])
AC_DEFINE([CVL_HAVE_FFTW], [1], [Whether FFTW is embedded.])
FFTW_LIBS="$FFTW_LIBS $FFTWF_LIBS"
AS_IF([test $is_elf = yes],
      [fftw_folders=$($PKG_CONFIG --libs-only-L fftw3 fftw3f) archive=-l:lib],
      [fftw_folders= archive=$($PKG_CONFIG --variable=libdir fftw3)/lib])
FFTW_ARCHIVES="$fftw_folders ${archive}fftw3.a ${archive}fftw3f.a"
AC_MSG_CHECKING([for FFTW's static archives])
CVL_LINKS_FFTW([$FFTW_ARCHIVES], [cleanup], [AC_MSG_RESULT([yes])],
               [AC_MSG_ERROR([libfftw3.a or libfftw3f.a is missing: install the package libfftw3-dev])])
threaded="${archive}fftw3_threads.a ${archive}fftw3f_threads.a $FFTW_ARCHIVES"
CVL_LINKS_FFTW([$threaded], [threads_set_callback],
               [FFTW_ARCHIVES=$threaded
                AC_DEFINE([CVL_HAVE_FFTW_THREADS], [1], [Whether FFTW can run on the library's threads.])
                CVL_SUMMARY([threads for FFTW], [yes])],
               [CVL_SUMMARY([threads for FFTW], [no (they need FFTW 3.3.9 or later, built with threads)])])
AS_IF([test $is_elf = yes],
      [AC_CHECK_TOOL([OBJCOPY], [objcopy])
       AS_IF([test -z "$OBJCOPY"], [AC_MSG_ERROR([objcopy is missing: install the package binutils])])
       AC_SUBST([FFTW_PREFIX], [cvl_own_])
       AC_DEFINE_UNQUOTED([CVL_FFTW_PREFIX], ["$FFTW_PREFIX"], [What the names in the embedded FFTW start with.])],
      [AC_SUBST([FFTW_PRIVATE_LIBS], [$FFTW_ARCHIVES])])
AC_SUBST([FFTW_ARCHIVES])])

# FFTW decides the licence of the binaries, so it is never left out or taken in merely because of what is installed.
AC_DEFUN([CVL_FFTW], [
AC_ARG_WITH([fftw], [AS_HELP_STRING([--without-fftw], [build without FFTW, and so without code under the GPL])],
            [], [with_fftw=yes])
AS_IF([test "$with_fftw" = no], [CVL_SUMMARY([FFTW], [no])],
      [CVL_SUMMARY([FFTW], [yes (the GPL governs the binaries)])
       CVL_EMBED_FFTW])
AM_CONDITIONAL([HAVE_FFTW], [test "$with_fftw" != no])
AM_CONDITIONAL([RENAMES_FFTW], [test "$with_fftw" != no && test $is_elf = yes])])
