/* Embeds the fat binaries from the build directory. */
#include "gpu/images.h"

#define EMBED(name)                                                           \
    __asm__(".pushsection .rodata\n.balign 64\n.hidden cvl_image_" #name "\n" \
            ".globl cvl_image_" #name "\ncvl_image_" #name ":\n"              \
            ".incbin \"gpu/kernels/" #name ".fatbin\"\n.popsection");         \
    extern const unsigned char cvl_image_##name[] __attribute__((visibility("hidden")))

EMBED(plain);
EMBED(direct);
EMBED(channels);
EMBED(gemm);
EMBED(winograd);
EMBED(spectral);
EMBED(shared_fft);
EMBED(gradient);
EMBED(matrices);

const void *const cvl_gpu_images[CVL_GPU_IMAGES] = {cvl_image_plain,      cvl_image_direct,   cvl_image_channels,
                                                    cvl_image_gemm,       cvl_image_winograd, cvl_image_spectral,
                                                    cvl_image_shared_fft, cvl_image_gradient, cvl_image_matrices};
