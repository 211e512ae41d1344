EXTRA_DIST += tests/gpu/emulated.sh tests/gpu/no_spills.sh

if HAVE_CUDA
# These skip themselves without a GPU; emulated.sh runs them on the emulator.
unit_tests += tests/gpu/test_algorithms tests/gpu/test_failures tests/gpu/test_host_process tests/gpu/test_meaning \
    tests/gpu/test_providers tests/gpu/test_resident tests/gpu/test_real_libraries
test_support_sources += tests/gpu/device.c tests/gpu/device.h
TESTS += tests/gpu/no_spills.sh
if BUILD_TOOLS
check_PROGRAMS += tests/gpu/check_candidates
endif
endif
tests_gpu_check_candidates_LDADD = libformats.la $(LDADD)

if HAVE_GPU_EMULATOR
check_LTLIBRARIES += tests/gpu/emulator/libemulator.la
TESTS += tests/gpu/emulated.sh
endif
tests_gpu_emulator_libemulator_la_SOURCES = tests/gpu/emulator/cublas.cc tests/gpu/emulator/cufft.cc \
    tests/gpu/emulator/driver.cc tests/gpu/emulator/emulator.h tests/gpu/emulator/floats.h \
    tests/gpu/emulator/kernels.cc tests/gpu/emulator/shim.h tests/gpu/emulator/threads.cc
tests_gpu_emulator_libemulator_la_CXXFLAGS = -std=c++17 -fno-strict-aliasing -Wall -Wextra -Wno-unknown-pragmas \
    -Wno-missing-field-initializers -Wno-psabi
tests_gpu_emulator_libemulator_la_LDFLAGS = -module -shared -avoid-version -rpath /nowhere -Wl,-Bsymbolic
tests_gpu_emulator_libemulator_la_LIBADD = -ldl
