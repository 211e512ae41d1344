/* The OpenBLAS adapter. OpenBLAS retries for ever when it cannot map a buffer, and raises a signal when it cannot start
   a thread, so both are made sure of first. */
#include "cpu/blas.h"

#include "config.h"
#include "core/arithmetic.h"
#include "core/library.h"
#include "core/status.h"
#include "core/system.h"

#ifdef CVL_HAVE_OPENBLAS

#include <cblas.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

/* The address space that it takes: for its code, and for each caller or thread of its own. */
#define CODE_BYTES ((size_t)64 << 20)
#define BUFFER_BYTES ((size_t)144 << 20)

#define FUNCTIONS(X)            \
    X(cblas_sgemm)              \
    X(cblas_dgemm)              \
    X(cblas_cgemm)              \
    X(cblas_zgemm)              \
    X(openblas_get_parallel)    \
    X(openblas_get_num_threads) \
    X(openblas_set_num_threads)

static struct { FUNCTIONS(CVL_TABLE_FIELD) } blas;
static const char *const names[] = {FUNCTIONS(CVL_TABLE_NAME) NULL};
static cvl_library library = {CVL_OPENBLAS_FILE, names, &blas, CVL_OPENBLAS_LIBDIR};

static const char no_room[] = "OpenBLAS's buffers do not fit under the limit on memory";

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t vacancy = PTHREAD_COND_INITIALIZER;
static int inside;        /* the callers that have entered */
static int hosts_threads; /* OpenBLAS's count while it is lowered to 1; else 0 */
static _Atomic bool lacked_threads;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

/* The count stays lowered until the child's first run ends, since raising it here would start threads. */
static void forget_callers(void) {
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    vacancy = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    inside = 0;
}

__attribute__((constructor)) static void survive_forks(void) { pthread_atfork(NULL, NULL, forget_callers); }

/* It starts them as it is loaded. */
static int own_threads(void) {
    const char *text = getenv("OPENBLAS_NUM_THREADS");
    long named = text ? strtol(text, NULL, 10) : 0;
    return (int)cvl_min(named > 0 ? named : INT32_MAX, cvl_max(cvl_affine_cores(), omp_get_num_procs())) - 1;
}

/* A buffer that it holds cannot be told from one that it will need, so a plan must leave room for both. */
const char *cvl_blas_objection(int threads) {
    if (library.tried && library.failure[0])
        return library.failure;
    if (lacked_threads)
        return "OpenBLAS could not start its threads";
    size_t bytes = (size_t)cvl_min(threads, CVL_BLAS_MOST_CALLERS) * 2 * BUFFER_BYTES;
    if (!library.tried && cvl_is_address_space_limited())
        bytes += CODE_BYTES + (size_t)own_threads() * BUFFER_BYTES;
    return cvl_has_address_space(bytes) ? NULL : no_room;
}

convolo_status cvl_blas_load(void) {
    int threads = library.tried ? 0 : 2 * own_threads(); /* The system is slow to count the trial ones as gone. */
    if (cvl_startable_threads(threads, 0) < threads)
        lacked_threads = true;
    const char *reason = cvl_blas_objection(1);
    if (!reason)
        reason = cvl_library_load(&library);
    return reason ? cvl_fail(CONVOLO_UNSUPPORTED, "%s", reason) : CONVOLO_OK;
}

/* The variant with a pool of its own has one count for the process, and no other way to keep a product on its
   caller. */
static void lower_thread_count(void) {
    int threads = blas.openblas_get_parallel() == OPENBLAS_THREAD ? blas.openblas_get_num_threads() : 1;
    if (threads > 1) {
        hosts_threads = threads;
        blas.openblas_set_num_threads(1);
    }
}

convolo_status cvl_blas_enter(int *callers) {
    /* The serial variant gives wrong results when two threads are inside it. */
    int most = blas.openblas_get_parallel() == OPENBLAS_SEQUENTIAL ? 1 : CVL_BLAS_MOST_CALLERS;
    lock();
    for (;; pthread_cond_wait(&vacancy, &mutex)) {
        int count = (int)cvl_min(*callers, most - inside);
        while (count > 0 && !cvl_has_address_space((size_t)(inside + count) * BUFFER_BYTES))
            count /= 2;
        if (count > 0 || inside == 0) {
            *callers = count;
            break;
        }
    }
    inside += *callers;
    if (*callers > 0)
        lower_thread_count();
    unlock();
    return *callers > 0 ? CONVOLO_OK : cvl_fail(CONVOLO_OUT_OF_MEMORY, "out of memory: %s", no_room);
}

void cvl_blas_leave(int callers) {
    lock();
    inside -= callers;
    if (inside == 0 && hosts_threads > 0) {
        if (blas.openblas_get_num_threads() == 1) /* or else the host has set another meanwhile */
            blas.openblas_set_num_threads(hosts_threads);
        hosts_threads = 0;
    }
    pthread_cond_broadcast(&vacancy);
    unlock();
}

static void multiply(convolo_type type, int m, int n, int k, cvl_matrix a, cvl_matrix b, void *c) {
    enum CBLAS_TRANSPOSE ta = a.transposed ? CblasTrans : CblasNoTrans, tb = b.transposed ? CblasTrans : CblasNoTrans;
    int lda = (int)a.stride, ldb = (int)b.stride;
    switch (type) {
    case CONVOLO_F32:
        blas.cblas_sgemm(CblasRowMajor, ta, tb, m, n, k, 1, a.data, lda, b.data, ldb, 0, c, n);
        break;
    case CONVOLO_F64:
        blas.cblas_dgemm(CblasRowMajor, ta, tb, m, n, k, 1, a.data, lda, b.data, ldb, 0, c, n);
        break;
    case CONVOLO_C64:
        blas.cblas_cgemm(CblasRowMajor, ta, tb, m, n, k, (float[]){1, 0}, a.data, lda, b.data, ldb, (float[]){0, 0}, c,
                         n);
        break;
    default:
        blas.cblas_zgemm(CblasRowMajor, ta, tb, m, n, k, (double[]){1, 0}, a.data, lda, b.data, ldb, (double[]){0, 0},
                         c, n);
    }
}

void cvl_blas_multiply(convolo_type type, int64_t rows, int64_t columns, int64_t depth, cvl_matrix a, cvl_matrix b,
                       void *product) {
    /* The OpenMP variant follows a setting that belongs to the calling thread. */
    int usual = blas.openblas_get_parallel() == OPENBLAS_OPENMP ? omp_get_max_threads() : 1;
    if (usual > 1)
        omp_set_num_threads(1);
    multiply(type, (int)rows, (int)columns, (int)depth, a, b, product);
    if (usual > 1)
        omp_set_num_threads(usual);
}

#endif
