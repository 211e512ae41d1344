/* The OpenBLAS adapter. */
#include "cpu/blas.h"

#include "core/parallel.h"

#include <cblas.h>
#include <omp.h>
#include <pthread.h>

/* OpenBLAS's serial variant gives wrong results when two threads are inside it. */
static pthread_mutex_t serial_variant = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&serial_variant); }
static void unlock(void) { pthread_mutex_unlock(&serial_variant); }
__attribute__((constructor)) static void survive_forks(void) { pthread_atfork(lock, unlock, unlock); }

int cvl_blas_threads(void) { return openblas_get_num_threads(); }

static void multiply(convolo_type type, int m, int n, int k, cvl_matrix a, cvl_matrix b, void *c) {
    enum CBLAS_TRANSPOSE ta = a.transposed ? CblasTrans : CblasNoTrans, tb = b.transposed ? CblasTrans : CblasNoTrans;
    int lda = (int)a.stride, ldb = (int)b.stride;
    switch (type) {
    case CONVOLO_F32:
        cblas_sgemm(CblasRowMajor, ta, tb, m, n, k, 1, a.data, lda, b.data, ldb, 0, c, n);
        break;
    case CONVOLO_F64:
        cblas_dgemm(CblasRowMajor, ta, tb, m, n, k, 1, a.data, lda, b.data, ldb, 0, c, n);
        break;
    case CONVOLO_C64:
        cblas_cgemm(CblasRowMajor, ta, tb, m, n, k, (float[]){1, 0}, a.data, lda, b.data, ldb, (float[]){0, 0}, c, n);
        break;
    default:
        cblas_zgemm(CblasRowMajor, ta, tb, m, n, k, (double[]){1, 0}, a.data, lda, b.data, ldb, (double[]){0, 0}, c, n);
    }
}

void cvl_blas_multiply(convolo_type type, int64_t rows, int64_t columns, int64_t depth, cvl_matrix a, cvl_matrix b,
                       void *product) {
    int variant = openblas_get_parallel(), host_threads = omp_get_max_threads();
    /* The OpenMP variant would hang in a forked child, and follows the calling thread's OpenMP setting. */
    bool would_hang = variant == OPENBLAS_OPENMP && cvl_is_forked_child();
    if (would_hang)
        omp_set_num_threads(1);
    if (variant == OPENBLAS_SEQUENTIAL)
        lock();
    multiply(type, (int)rows, (int)columns, (int)depth, a, b, product);
    if (variant == OPENBLAS_SEQUENTIAL)
        unlock();
    if (would_hang)
        omp_set_num_threads(host_threads);
}
