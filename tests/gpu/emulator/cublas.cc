/* cuBLAS's double. */
#include "tests/gpu/emulator/emulator.h"
#include "tests/gpu/emulator/floats.h"

#include <complex>
#include <cublas_v2.h>
#include <vector>

using namespace emulator;

namespace {

/* A batch of column-major matrices, and whether the product takes their transposes. */
struct Matrices {
    const void *data;
    cudaDataType type;
    size_t pitch, stride;
    bool transposed;
};

long tensor_products;

/* The i-th as it is multiplied, column by column. TF32 keeps 10 bits of the fraction. */
template <typename T> std::vector<T> read(const Matrices &m, size_t i, size_t rows, size_t columns, bool tf32) {
    bool is_short = m.type == CUDA_R_16F || m.type == CUDA_R_16BF;
    size_t bytes = is_short ? 2 : sizeof(T), inner = m.transposed ? columns : rows,
           outer = m.transposed ? rows : columns;
    const char *first = static_cast<const char *>(m.data) + i * m.stride * bytes;
    EXPECT(m.pitch >= inner && (uintptr_t)first % bytes == 0 &&
           on_device(first, ((outer - 1) * m.pitch + inner) * bytes));
    std::vector<T> dense(rows * columns);
    for (size_t k = 0; k < dense.size(); k++) {
        size_t at = m.transposed ? k % rows * m.pitch + k / rows : k / rows * m.pitch + k % rows;
        if (is_short) {
            uint16_t bits = reinterpret_cast<const uint16_t *>(first)[at];
            dense[k] = m.type == CUDA_R_16F ? from_f16(bits) : __uint_as_float((unsigned)bits << 16);
        } else if (tf32) {
            dense[k] = __uint_as_float(reinterpret_cast<const unsigned *>(first)[at] & ~0x1FFFU);
        } else {
            dense[k] = reinterpret_cast<const T *>(first)[at];
        }
    }
    return dense;
}

template <typename T>
void multiply(size_t m, size_t n, size_t k, size_t i, const Matrices &a, const Matrices &b, const Matrices &c,
              bool adds, bool tf32) {
    std::vector<T> left = read<T>(a, i, m, k, tf32), right = read<T>(b, i, k, n, tf32), sums(m);
    T *to = static_cast<T *>(const_cast<void *>(c.data)) + i * c.stride;
    EXPECT(c.pitch >= m && on_device(to, ((n - 1) * c.pitch + m) * sizeof(T)));
    for (size_t column = 0; column < n; column++, to += c.pitch) {
        std::fill(sums.begin(), sums.end(), T{});
        for (size_t term = 0; term < k; term++)
            for (size_t row = 0; row < m; row++)
                sums[row] += left[term * m + row] * right[column * k + term];
        for (size_t row = 0; row < m; row++)
            to[row] = adds ? to[row] + sums[row] : sums[row];
    }
}

} // namespace

static cublasStatus_t outcome() { return must_fail() ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS; }

extern "C" {

/* How many products have been of a kind that runs on tensor cores. */
long emulator_tensor_products() { return tensor_products; }

const char *cublasGetStatusString(cublasStatus_t) { return "emulated failure"; }
cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t) { return outcome(); }

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    *handle = (cublasHandle_t)&resources;
    return outcome();
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t, void *workspace, size_t bytes) {
    EXPECT((uintptr_t)workspace % 256 == 0 && on_device(workspace, bytes));
    blas_workspace_bytes = bytes;
    return outcome();
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n,
                                          int k, const void *alpha, const void *a, cudaDataType factors, int lda,
                                          long long a_stride, const void *b, cudaDataType b_type, int ldb,
                                          long long b_stride, const void *beta, void *c, cudaDataType type, int ldc,
                                          long long c_stride, int count, cublasComputeType_t precision,
                                          cublasGemmAlgo_t) {
    std::lock_guard guard(lock);
    bool is_short = factors == CUDA_R_16F || factors == CUDA_R_16BF, tf32 = precision == CUBLAS_COMPUTE_32F_FAST_TF32;
    EXPECT(b_type == factors && (is_short ? type == CUDA_R_32F : type == factors) && (!tf32 || factors == CUDA_R_32F));
    tensor_products += is_short || tf32;
    auto run = [&](auto one) {
        using T = decltype(one);
        bool adds = *(const T *)beta == one;
        EXPECT(*(const T *)alpha == one && (adds || *(const T *)beta == T{}));
        EXPECT(tf32 || precision == (sizeof std::abs(one) == sizeof(float) ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F));
        for (int i = 0; i < count && !watcher; i++)
            multiply<T>(m, n, k, i, {a, factors, (size_t)lda, (size_t)a_stride, op_a == CUBLAS_OP_T},
                        {b, factors, (size_t)ldb, (size_t)b_stride, op_b == CUBLAS_OP_T},
                        {c, type, (size_t)ldc, (size_t)c_stride, false}, adds, tf32);
    };
    if (type == CUDA_R_32F || type == CUDA_R_64F)
        type == CUDA_R_32F ? run(1.0F) : run(1.0);
    else
        type == CUDA_C_32F ? run(std::complex<float>(1)) : run(std::complex<double>(1));
    return outcome();
}

} // extern "C"
