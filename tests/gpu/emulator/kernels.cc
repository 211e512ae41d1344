/* The kernels' own source, compiled for the host. */
#include "tests/gpu/emulator/shim.h"

#include "core/round_off.h"
#include "gpu/kernels/bands.cuh"
#include "gpu/kernels/butterflies.cuh"

namespace channels_file {
#include "gpu/kernels/channels.cu"
}
namespace direct_file {
#include "gpu/kernels/direct.cu"
}
namespace gemm_file {
#include "gpu/kernels/gemm.cu"
}
namespace gradient_file {
#include "gpu/kernels/gradient.cu"
}
namespace matrices_file {
#include "gpu/kernels/matrices.cu"
}
namespace plain_file {
#include "gpu/kernels/plain.cu"
}
namespace shared_fft_file {
#include "gpu/kernels/shared_fft.cu"
}
namespace spectral_file {
#include "gpu/kernels/spectral.cu"
}
namespace winograd_file {
#include "gpu/kernels/winograd.cu"
}
