# Chooses the instruction sets that kernels are compiled for. The generic kernels are always built.

# CVL_INSTRUCTION_SET(name, NAME, pattern of host_cpu)
AC_DEFUN([CVL_INSTRUCTION_SET], [
wanted=no
AS_CASE([$host_cpu], [$3], [AS_CASE([,$with_isa,], [,all,|*,$1,*], [wanted=yes])])
AS_IF([test $wanted = yes], [AC_DEFINE([CVL_HAVE_$2], [1], [Whether $1 kernels are built.]) built="$1 $built"])
AM_CONDITIONAL([HAVE_$2], [test $wanted = yes])])

AC_DEFUN([CVL_INSTRUCTION_SETS], [
AC_ARG_WITH([isa], [AS_HELP_STRING([--with-isa=LIST], [build only these kernels: avx512, avx2, neon, generic])],
            [], [with_isa=all])
built=generic
CVL_INSTRUCTION_SET([neon], [NEON], [aarch64|arm64])
CVL_INSTRUCTION_SET([avx2], [AVX2], [x86_64])
CVL_INSTRUCTION_SET([avx512], [AVX512], [x86_64])
CVL_SUMMARY([kernels], [$built])])
