AC_DEFUN([CVL_CUDA], [
AC_ARG_WITH([cuda], [AS_HELP_STRING([--without-cuda], [build without the GPU back end])], [], [with_cuda=check])
CVL_SUMMARY([CUDA], [no])])
