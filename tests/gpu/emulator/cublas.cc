/* cuBLAS's double. */
#include "tests/gpu/emulator/emulator.h"

#include <complex>
#include <cublas_v2.h>

using namespace emulator;

/* Column-major and dense. */
template <typename T> static void multiply(size_t m, size_t n, size_t k, size_t count, const T *a, const T *b, T *c) {
    EXPECT(on_device(a, count * m * k * sizeof(T)) && on_device(b, count * k * n * sizeof(T)));
    EXPECT(on_device(c, count * m * n * sizeof(T)));
    for (size_t column = 0; column < count * n; column++) {
        std::fill_n(c + column * m, m, T{});
        for (size_t term = 0; term < k; term++)
            for (size_t row = 0; row < m; row++)
                c[column * m + row] += a[(column / n * k + term) * m + row] * b[column * k + term];
    }
}

static cublasStatus_t outcome() { return must_fail() ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS; }

extern "C" {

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
                                          int k, const void *alpha, const void *a, cudaDataType type, int lda,
                                          long long a_stride, const void *b, cudaDataType, int ldb, long long b_stride,
                                          const void *beta, void *c, cudaDataType, int ldc, long long c_stride,
                                          int count, cublasComputeType_t precision, cublasGemmAlgo_t) {
    EXPECT(op_a == CUBLAS_OP_N && op_b == CUBLAS_OP_N && lda == m && ldb == k && ldc == m);
    EXPECT(a_stride == (long long)m * k && b_stride == (long long)k * n && c_stride == (long long)m * n);
    auto run = [&](auto one) {
        using T = decltype(one);
        EXPECT(*(const T *)alpha == one && *(const T *)beta == T{});
        EXPECT(precision == (sizeof std::abs(one) == sizeof(float) ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F));
        multiply(m, n, k, count, (const T *)a, (const T *)b, (T *)c);
    };
    if (type == CUDA_R_32F || type == CUDA_R_64F)
        type == CUDA_R_32F ? run(1.0F) : run(1.0);
    else
        type == CUDA_C_32F ? run(std::complex<float>(1)) : run(std::complex<double>(1));
    return outcome();
}

} // extern "C"
