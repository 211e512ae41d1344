# Finds the CUDA toolkit. Only its compiler and headers are needed: the library loads the rest at run time.
AC_DEFUN([CVL_CUDA], [
AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@], [build the GPU back end with the toolkit in DIR
             (default: if nvcc is found)])], [], [with_cuda=check])
AC_ARG_WITH([gpu-architectures], [AS_HELP_STRING([--with-gpu-architectures=LIST], [build machine code for these cards,
             such as 86,90 (default: those of 80,86,89,90,120 that nvcc knows)])], [], [with_gpu_architectures=yes])
AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [its extra flags])
cuda_lack=
GPU_MACHINE_CODE=
AS_CASE([$with_cuda],
        [no], [cuda_lack="not wanted"],
        [yes|check], [AC_PATH_PROG([NVCC], [nvcc], [], [$PATH$PATH_SEPARATOR/usr/local/cuda/bin])],
        [AC_PATH_PROG([NVCC], [nvcc], [], [$with_cuda/bin])])
AS_IF([test -z "$cuda_lack$NVCC"], [cuda_lack="install NVIDIA's CUDA toolkit, version 12 or later"])
AS_IF([test -z "$cuda_lack"], [
    cuda_root=$(dirname "$(dirname "$(readlink -f "$(command -v "$NVCC")")")")
    cuda_libdir=$cuda_root/lib
    AS_IF([test -d "$cuda_root/lib64"], [cuda_libdir=$cuda_root/lib64])
    AS_IF([test -f "$cuda_root/include/cuda.h" && test "$cuda_root" != /usr], [CUDA_CPPFLAGS="-isystem $cuda_root/include"])
    saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CUDA_CPPFLAGS $CPPFLAGS"
    AC_MSG_CHECKING([for the headers of CUDA 12 or later, cuBLAS and cuFFT])
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#include <cublas_v2.h>
#include <cuda.h>
#include <cufftXt.h>
#include <cufftw.h>]], [[CUlibrary library = 0; return library != 0;]])],
                      [AC_MSG_RESULT([yes])],
                      [AC_MSG_RESULT([no])
                       cuda_lack="the toolkit in $cuda_root is older than 12, or lacks cuBLAS or cuFFT"])
    CPPFLAGS=$saved_CPPFLAGS])
AS_IF([test -z "$cuda_lack"], [
    gpu_wanted=$with_gpu_architectures
    AS_IF([test "$gpu_wanted" = yes], [gpu_wanted=80,86,89,90,120])
    gpu_known=$("$NVCC" --list-gpu-code | grep -v '^sm_@<:@5-7@:>@.$')
    for gpu_architecture in $(echo "$gpu_wanted" | tr , ' '); do
        AS_IF([echo "$gpu_known" | grep -qx "sm_$gpu_architecture"],
              [GPU_MACHINE_CODE=${GPU_MACHINE_CODE:+$GPU_MACHINE_CODE,}sm_$gpu_architecture],
              [test "$with_gpu_architectures" != yes],
              [AC_MSG_ERROR([--with-gpu-architectures: '$gpu_architecture' is below 80, or unknown to $NVCC])])
    done
    AS_IF([test -z "$GPU_MACHINE_CODE"], [AC_MSG_ERROR([--with-gpu-architectures: the list is empty])])])
AS_IF([test -z "$cuda_lack"],
      [AC_DEFINE([CVL_HAVE_CUDA], [1], [Whether the GPU back end is built.])
       AC_DEFINE_UNQUOTED([CVL_CUDA_LIBDIR], ["$cuda_libdir"], [Where to look for CUDA's libraries last.])
       CVL_SUMMARY([CUDA], [yes ($cuda_root, $GPU_MACHINE_CODE)])],
      [AS_CASE([$with_cuda], [no|check], [], [AC_MSG_ERROR([--with-cuda: $cuda_lack])])
       CVL_SUMMARY([CUDA], [no ($cuda_lack)])])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([GPU_MACHINE_CODE])
AM_CONDITIONAL([HAVE_CUDA], [test -z "$cuda_lack"])
AM_CONDITIONAL([HAVE_GPU_EMULATOR], [test -z "$cuda_lack" && test "$enable_shared" = yes])])
