library_sources += gpu/backend.h gpu/context.h gpu/transform.h

gpu_kernel_headers = gpu/kernels/arguments.h gpu/kernels/bands.cuh gpu/kernels/butterflies.cuh gpu/kernels/finish.cuh \
    gpu/kernels/gather.cuh gpu/kernels/guard.cuh gpu/kernels/hardware.cuh gpu/kernels/numbers.cuh \
    gpu/kernels/problem.cuh gpu/kernels/storage.cuh gpu/kernels/tiles.cuh
gpu_kernels = gpu/kernels/shared_fft.cu gpu/kernels/channels.cu gpu/kernels/direct.cu gpu/kernels/gemm.cu \
    gpu/kernels/gradient.cu gpu/kernels/matrices.cu gpu/kernels/plain.cu gpu/kernels/spectral.cu gpu/kernels/winograd.cu
gpu_images = $(gpu_kernels:.cu=.fatbin)
gpu_scripts = tests/gpu/emulated.sh tests/gpu/no_spills.sh bench/gpu_instructions.py bench/gpu_race.py \
    bench/gpu_sass.py bench/gpu_transforms.py
EXTRA_DIST += $(gpu_kernel_headers) $(gpu_kernels) $(gpu_scripts)
.PHONY: gpu-images

if HAVE_CUDA
extra_cppflags += $(CUDA_CPPFLAGS)
library_sources += gpu/algorithm.h gpu/algorithms.h gpu/backend.c gpu/blas.c gpu/blas.h gpu/channels.c gpu/cost.c gpu/cost.h \
    gpu/cufft.c gpu/cufftw.c gpu/describe.c gpu/describe.h gpu/direct.c gpu/driver.c gpu/driver.h gpu/fft_gradient.c \
    gpu/gemm_gradient.c gpu/gradient.c gpu/gradient.h gpu/im2col.c gpu/images.c gpu/images.h gpu/implicit_gemm.c \
    gpu/library.h gpu/library_fft.c gpu/matrices.c gpu/matrices.h gpu/plain.c gpu/shared_fft.c gpu/shortlist.c \
    gpu/shortlist.h gpu/spectral.c gpu/spectral.h gpu/staging.c gpu/staging.h gpu/tiling.c gpu/tiling.h gpu/winograd.c \
    gpu/wrapper.c gpu/wrapper.h

# Machine code for the configured architectures, and PTX for the others. The compiler's report is kept for no_spills.sh.
gpu_targets = -gencode 'arch=compute_80,code=[$(GPU_MACHINE_CODE),compute_80]'
.cu.fatbin:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -std=c++17 -I$(srcdir) -I$(srcdir)/include $(gpu_targets) -Xptxas -v \
	    $(NVCCFLAGS) -fatbin -o $@ $< 2>$(@:.fatbin=.report) || { cat $(@:.fatbin=.report) >&2; exit 1; }
$(gpu_images): $(gpu_kernel_headers) core/border.h core/round_off.h
# Through a variable, or Automake would drop its own rule for the object.
gpu_embedding = gpu/libinternal_la-images.lo
$(gpu_embedding): $(gpu_images)
gpu-images: $(gpu_images)
CLEANFILES += $(gpu_images) $(gpu_kernels:.cu=.report)

# These skip themselves without a GPU; emulated.sh runs them on the emulator.
unit_tests += tests/gpu/test_algorithms tests/gpu/test_failures tests/gpu/test_host_process tests/gpu/test_meaning \
    tests/gpu/test_providers tests/gpu/test_resident tests/gpu/test_real_libraries
test_support_sources += tests/gpu/device.c tests/gpu/device.h
TESTS += tests/gpu/no_spills.sh
if BUILD_TOOLS
check_PROGRAMS += tests/gpu/check_candidates
endif
else
library_sources += gpu/absent/backend.c gpu/absent/context.c gpu/absent/reason.h gpu/absent/transform.c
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
