library_sources += gpu/backend.h gpu/context.h gpu/transform.h

gpu_kernel_headers = gpu/kernels/arguments.h gpu/kernels/bands.cuh gpu/kernels/butterflies.cuh gpu/kernels/finish.cuh \
    gpu/kernels/gather.cuh gpu/kernels/guard.cuh gpu/kernels/hardware.cuh gpu/kernels/numbers.cuh \
    gpu/kernels/problem.cuh gpu/kernels/storage.cuh gpu/kernels/tiles.cuh
gpu_kernels = gpu/kernels/shared_fft.cu gpu/kernels/channels.cu gpu/kernels/direct.cu gpu/kernels/gemm.cu \
    gpu/kernels/gradient.cu gpu/kernels/matrices.cu gpu/kernels/plain.cu gpu/kernels/spectral.cu gpu/kernels/winograd.cu
gpu_images = $(gpu_kernels:.cu=.fatbin)
EXTRA_DIST += $(gpu_kernel_headers) $(gpu_kernels)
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
else
library_sources += gpu/absent/backend.c gpu/absent/context.c gpu/absent/reason.h gpu/absent/transform.c
endif
