/* Runs every candidate of every GPU algorithm on the rows of a workloads table, at their real sizes: forward and for
   the weight gradient, in both layouts, with TF32 off and on. A wrong or failing one is reported, and the rest go on.

       check_candidates TABLE PART PARTS [ROW or CLASS ...]

   The plain algorithm comes first and is held to the wide reference at some outputs; the others to all of its result.
 */
#include "core/description.h"
#include "core/reference.h"
#include "core/view.h"
#include "formats/workloads.h"
#include "gpu/backend.h"
#include "gpu/driver.h"
#include "tests/gpu/device.h"

#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REFERENCE_TERMS 1e7 /* of all probes together */
#define FEWEST_PROBES 4
#define MOST_PROBES 256

/* x, w and y, each dense, on the host and on the GPU. */
typedef struct bench {
    cvl_problem problem;
    int written;
    size_t bytes[3];
    void *host[3], *device[3], *trusted;
    bool has_trusted;
} bench;

static int64_t reals_of(const bench *b, int array) {
    return (int64_t)(b->bytes[array] / cvl_real_bytes(b->problem.type));
}

static double real_at(const bench *b, const void *array, int64_t i) {
    return cvl_is_double(b->problem.type) ? ((const double *)array)[i] : ((const float *)array)[i];
}

static convolo_status fill(bench *b, test_random *random) {
    for (int i = 0; i < 3; i++) {
        const cvl_view view = cvl_problem_view(&b->problem, (convolo_array)i);
        b->bytes[i] = (size_t)cvl_view_elements(&view) * cvl_element_bytes(b->problem.type);
        if (!(b->host[i] = malloc(b->bytes[i])) || !(b->device[i] = cvl_gpu_allocate(b->bytes[i])))
            return CONVOLO_OUT_OF_MEMORY;
        for (int64_t k = 0; k < reals_of(b, i); k++)
            cvl_store_wide(cvl_gpu_real_type(b->problem.type), b->host[i], k, test_uniform(random));
        CVL_TRY(cvl_gpu_copy(b->device[i], b->host[i], b->bytes[i], NULL));
    }
    return (b->trusted = malloc(b->bytes[b->written])) ? CONVOLO_OK : CONVOLO_OUT_OF_MEMORY;
}

static double error_at_probes(const bench *b, test_random *random) {
    const cvl_problem *p = &b->problem;
    const cvl_view view = cvl_problem_view(p, (convolo_array)b->written);
    int64_t count = cvl_view_elements(&view), index[CVL_MOST_VIEW_DIMS];
    int64_t probes =
        cvl_clamp((int64_t)(REFERENCE_TERMS * (double)count / cvl_multiply_adds(p)), FEWEST_PROBES, MOST_PROBES);
    double squares = 0, norm = 0;
    for (int64_t probe = 0; probe < probes; probe++) {
        int64_t offset =
            test_offset(&view, probe < 2 ? probe * (count - 1) : test_between(random, 0, count - 1), index);
        cvl_wide wanted =
            p->operation == CONVOLO_FORWARD
                ? cvl_reference_sum(p, b->host[CONVOLO_ARRAY_X], b->host[CONVOLO_ARRAY_W], index)
                : cvl_reference_weight_gradient(p, b->host[CONVOLO_ARRAY_X], b->host[CONVOLO_ARRAY_Y], index);
        squares += pow((double)cabsl(cvl_load_wide(p->type, b->host[b->written], offset) - wanted), 2);
        norm += pow((double)cabsl(wanted), 2);
    }
    return sqrt(squares / norm);
}

static double error_beside_trusted(const bench *b) {
    double squares = 0, norm = 0;
    for (int64_t i = 0, count = reals_of(b, b->written); i < count; i++) {
        double wanted = real_at(b, b->trusted, i), miss = real_at(b, b->host[b->written], i) - wanted;
        squares += miss * miss;
        norm += wanted * wanted;
    }
    return sqrt(squares / norm);
}

/* The result starts as NaN, so that an output that is never written shows. */
static convolo_status run(const bench *b, const cvl_instance *instance, void *packed, void *workspace) {
    void *const *d = b->device, *result = b->host[b->written];
    cvl_call call = {.x = d[0], .w = d[1], .y = d[2], .dy = d[2], .dw = d[1], .packed = packed, .workspace = workspace};
    if (!packed || !workspace)
        return CONVOLO_OUT_OF_MEMORY;
    memset(result, 0xFF, b->bytes[b->written]);
    CVL_TRY(cvl_gpu_copy(d[b->written], result, b->bytes[b->written], NULL));
    if (instance->code->pack)
        CVL_TRY(instance->code->pack(instance, &call));
    CVL_TRY(instance->code->run(instance, &call));
    return cvl_gpu_copy(result, d[b->written], b->bytes[b->written], NULL);
}

static convolo_status check(bench *b, const cvl_constraints *constraints, const cvl_choice *choice,
                            test_random *random) {
    cvl_instance *instance;
    CVL_TRY(cvl_instance_create(&instance, &b->problem, constraints, choice));
    void *packed = cvl_gpu_allocate(instance->estimate.packed_bytes);
    void *workspace = cvl_gpu_allocate(instance->estimate.workspace_bytes);
    convolo_status status = run(b, instance, packed, workspace);
    cvl_gpu_free(packed);
    cvl_gpu_free(workspace);
    cvl_instance_destroy(instance);
    CVL_TRY(status);
    double error = b->has_trusted ? error_beside_trusted(b) : error_at_probes(b, random);
    if (!(error <= cvl_problem_tolerance(&b->problem)))
        return cvl_fail(CONVOLO_DEVICE_ERROR, "its relative error is %.2g", error);
    if (!b->has_trusted)
        memcpy(b->trusted, b->host[b->written], b->bytes[b->written]);
    b->has_trusted = true;
    return CONVOLO_OK;
}

/* Returns how many were wrong. */
static int check_all(bench *b, const char *title, test_random *random) {
    const cvl_constraints constraints = {1, CONVOLO_DEVICE_GPU, CONVOLO_MEMORY_GPU, .workspace_limit = (size_t)2 << 30};
    const cvl_algorithm *algorithm;
    int checked = 0, wrong = 0;
    for (int tf32 = 0; tf32 <= (b->problem.type == CONVOLO_F32); tf32++) {
        b->problem.allows_tf32 = tf32;
        for (int i = 0; (algorithm = cvl_gpu_backend.algorithm(i)); i++) {
            cvl_offers list = {0};
            if (!tf32 || strstr(algorithm->name, "gemm_cublas") || strstr(algorithm->name, "gemm_gradient"))
                (void)cvl_list_offers(&cvl_gpu_backend, algorithm, &b->problem, &constraints, &list);
            for (int k = 0; k < list.count; k++, checked++) {
                const int32_t *v = list.parameters[k].value;
                if (check(b, &constraints, &(cvl_choice){&cvl_gpu_backend, algorithm, list.parameters[k], 1}, random) ==
                    CONVOLO_OK)
                    continue;
                printf("WRONG: %s: %s (%d %d %d %d %d)%s: %s\n", title, algorithm->name, v[0], v[1], v[2], v[3], v[4],
                       tf32 ? " with TF32" : "", convolo_last_error());
                wrong++;
            }
        }
    }
    printf("%s: %d of %d candidates are right\n", title, checked - wrong, checked);
    return wrong + (checked == 0);
}

static int check_case(const workload *row, convolo_operation operation, convolo_layout layout) {
    test_random random = {(uint64_t)row->line};
    convolo_problem stated = *row->problem;
    bench b = {.written = operation == CONVOLO_FORWARD ? CONVOLO_ARRAY_Y : CONVOLO_ARRAY_W};
    char title[160];
    (void)snprintf(title, sizeof title, "%s, %s, channels %s", row->name,
                   operation == CONVOLO_FORWARD ? "forward" : "weight gradient", layout ? "last" : "first");
    stated.operation = operation;
    stated.layout = layout;
    int wrong = 1;
    if (cvl_resolve(&stated, &b.problem, &(int64_t){0}) == CONVOLO_OK && fill(&b, &random) == CONVOLO_OK)
        wrong = check_all(&b, title, &random);
    else
        printf("FAILED: %s: %s\n", title, convolo_last_error());
    for (int i = 0; i < 3; i++) {
        free(b.host[i]);
        cvl_gpu_free(b.device[i]);
    }
    free(b.trusted);
    return wrong;
}

/* Rows with further settings are left to the random tests. */
static bool is_wanted(const workload *row, char **names, int count) {
    const convolo_problem *s = row->problem;
    cvl_problem p;
    bool is_named = count == 0;
    for (int i = 0; i < count; i++)
        is_named |= strcmp(names[i], row->name) == 0 || (row->class_name && strcmp(names[i], row->class_name) == 0);
    return is_named && !s->flags && !s->has_iodims && !s->has_weight_strides &&
           cvl_resolve(s, &p, &(int64_t){0}) == CONVOLO_OK && p.operation == CONVOLO_FORWARD && !cvl_needs(&p) &&
           cvl_adds_only_bias(&p.epilogue);
}

int main(int argc, char **argv) {
    workloads table;
    long part = argc < 4 ? 0 : strtol(argv[2], NULL, 10), parts = argc < 4 ? 0 : strtol(argv[3], NULL, 10);
    if (part < 0 || part >= parts) {
        (void)fputs("usage: check_candidates TABLE PART PARTS [ROW or CLASS ...], with 0 <= PART < PARTS\n", stderr);
        return 2;
    }
    if (!workloads_read(&table, argv[1], NULL)) {
        (void)fprintf(stderr, "%s\n", format_error());
        return 2;
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    test_require_gpu();
    int wrong = 0, cases = 0;
    for (const workload *row = table.rows; row < table.rows + table.count; row++) {
        int layouts = row->problem->in_channels * row->problem->out_channels > 1 ? 2 : 1;
        for (int i = 0; i < 2 * layouts && is_wanted(row, argv + 4, argc - 4); i++)
            if (cases++ % parts == part)
                wrong += check_case(row, i < layouts ? CONVOLO_FORWARD : CONVOLO_WEIGHT_GRADIENT,
                                    (convolo_layout)(i % layouts));
    }
    workloads_free(&table);
    if (cases == 0)
        puts("FAILED: no row was chosen");
    return wrong || cases == 0;
}
