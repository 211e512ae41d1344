# Finds dependencies, and names the Debian package of each one that is missing.

# CVL_SUMMARY(label, text): one line of configure's summary.
AC_DEFUN([CVL_SUMMARY], [cvl_summary="$cvl_summary
$(printf '  %-28s %s' "$1:" "$2")"])

# CVL_REQUIRED(PREFIX, pkg-config module, package)
AC_DEFUN([CVL_REQUIRED], [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 is missing: install the package $3])])])

# CVL_OPTIONAL(option, PREFIX, package, label, check that sets found=yes): defines CVL_HAVE_PREFIX and HAVE_PREFIX.
AC_DEFUN([CVL_OPTIONAL], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [build without $4])], [], [with_$1=check])
found=no
AS_IF([test "$with_$1" != no], [$5])
AS_CASE([$found,$with_$1],
        [yes,*], [AC_DEFINE([CVL_HAVE_$2], [1], [Whether $4 can be used.]) CVL_SUMMARY([$4], [yes])],
        [no,no], [CVL_SUMMARY([$4], [no])],
        [no,yes], [AC_MSG_ERROR([--with-$1 needs the package $3])],
        [CVL_SUMMARY([$4], [no (install the package $3)])])
AM_CONDITIONAL([HAVE_$2], [test "$found" = yes])])

# CVL_OPTIONAL_MODULE(option, PREFIX, pkg-config module, package, label)
AC_DEFUN([CVL_OPTIONAL_MODULE],
[CVL_OPTIONAL([$1], [$2], [$4], [$5], [PKG_CHECK_MODULES([$2], [$3], [found=yes], [found=no])])])

# CVL_OPTIONAL_LIBRARY(option, PREFIX, header, library, package, label). The header may be C++.
AC_DEFUN([CVL_OPTIONAL_LIBRARY], [
AC_LANG_PUSH([C++])
CVL_OPTIONAL([$1], [$2], [$5], [$6], [AC_CHECK_HEADER([$3], [found=yes; $2_LIBS=-l$4])])
AC_LANG_POP([C++])
AC_SUBST([$2_LIBS])])

# The shared library embeds FFTW's archives, so that a host's MKL or cuFFTW cannot capture its calls.
AC_DEFUN([CVL_STATIC_FFTW], [
CVL_REQUIRED([FFTW], [fftw3 fftw3f], [libfftw3-dev])
FFTW_ARCHIVES="$($PKG_CONFIG --libs-only-L fftw3 fftw3f) -l:libfftw3_threads.a -l:libfftw3f_threads.a"
FFTW_ARCHIVES="$FFTW_ARCHIVES -l:libfftw3.a -l:libfftw3f.a"
AC_MSG_CHECKING([for FFTW's static archives])
saved_LIBS=$LIBS
LIBS="$FFTW_ARCHIVES -lm $LIBS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[void fftw_cleanup(void), fftwf_cleanup(void);]], [[fftw_cleanup(); fftwf_cleanup();]])],
               [AC_MSG_RESULT([yes])],
               [AC_MSG_ERROR([libfftw3.a or libfftw3f.a is missing: install the package libfftw3-dev])])
LIBS=$saved_LIBS
AC_SUBST([FFTW_ARCHIVES])])
