/* Prints the best seconds of one forward convolution on oneDNN at its best: in its own layouts, with packed weights.
   usage: onednn_peer BATCH CIN COUT GROUPS, then for each axis SIZE TAPS STRIDE DILATION BEFORE AFTER OUTPUTS */
#include <dnnl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* scripts/race builds it with the peers' oneDNN. The linter reads the system's, which may be older. */
#if DNNL_VERSION_MAJOR >= 3

#define SECONDS 0.25
enum { LEAST_RUNS = 3, MOST_AXES = 3 };
enum { BATCH, INPUTS, OUTPUTS, GROUPS, COUNTS };
enum { SIZE, TAPS, STRIDE, DILATION, BEFORE, AFTER, LENGTH, PER_AXIS };
enum { SOURCE, WEIGHTS, DESTINATION, OPERANDS };

static void require(dnnl_status_t status) {
    if (status == dnnl_success)
        return;
    (void)fprintf(stderr, "onednn_peer: oneDNN failed with the status %d\n", (int)status);
    exit(EXIT_FAILURE);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static dnnl_primitive_desc_t describe(dnnl_engine_t engine, int rank, const long *numbers) {
    int grouped = numbers[GROUPS] > 1;
    dnnl_dims_t stride, gaps, before, after;
    dnnl_dims_t shape[OPERANDS] = {
        {numbers[BATCH], numbers[INPUTS]}, {numbers[GROUPS]}, {numbers[BATCH], numbers[OUTPUTS]}};
    shape[WEIGHTS][grouped] = numbers[OUTPUTS] / numbers[GROUPS];
    shape[WEIGHTS][grouped + 1] = numbers[INPUTS] / numbers[GROUPS];
    const long *axis = numbers + COUNTS;
    for (int i = 0; i < rank; i++, axis += PER_AXIS) {
        shape[SOURCE][2 + i] = axis[SIZE];
        shape[WEIGHTS][2 + grouped + i] = axis[TAPS];
        shape[DESTINATION][2 + i] = axis[LENGTH];
        stride[i] = axis[STRIDE];
        gaps[i] = axis[DILATION] - 1;
        before[i] = axis[BEFORE];
        after[i] = axis[AFTER];
    }
    dnnl_memory_desc_t operand[OPERANDS];
    for (int i = 0; i < OPERANDS; i++)
        require(dnnl_memory_desc_create_with_tag(&operand[i], rank + 2 + (i == WEIGHTS && grouped), shape[i], dnnl_f32,
                                                 dnnl_format_tag_any));
    dnnl_primitive_desc_t description;
    require(dnnl_convolution_forward_primitive_desc_create(
        &description, engine, dnnl_forward_inference, dnnl_convolution_auto, operand[SOURCE], operand[WEIGHTS], NULL,
        operand[DESTINATION], stride, gaps, before, after, NULL));
    return description;
}

static dnnl_memory_t noise(dnnl_engine_t engine, dnnl_primitive_desc_t description, dnnl_query_t which) {
    const_dnnl_memory_desc_t layout = dnnl_primitive_desc_query_md(description, which, 0);
    dnnl_memory_t memory;
    void *data;
    require(dnnl_memory_create(&memory, layout, engine, DNNL_MEMORY_ALLOCATE));
    require(dnnl_memory_get_data_handle(memory, &data));
    for (size_t i = 0, count = dnnl_memory_desc_get_size(layout) / sizeof(float); i < count; i++)
        ((float *)data)[i] = (float)(drand48() - 0.5);
    return memory;
}

int main(int argc, char **argv) {
    int rank = (argc - 1 - COUNTS) / PER_AXIS;
    if (rank < 1 || rank > MOST_AXES || argc != 1 + COUNTS + rank * PER_AXIS)
        require(dnnl_invalid_arguments);
    long numbers[COUNTS + MOST_AXES * PER_AXIS] = {0};
    for (int i = 1; i < argc; i++)
        numbers[i - 1] = strtol(argv[i], NULL, 10);

    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_primitive_t convolution;
    require(dnnl_engine_create(&engine, dnnl_cpu, 0));
    require(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
    dnnl_primitive_desc_t description = describe(engine, rank, numbers);
    require(dnnl_primitive_create(&convolution, description));
    const dnnl_exec_arg_t arguments[OPERANDS] = {{DNNL_ARG_SRC, noise(engine, description, dnnl_query_src_md)},
                                                 {DNNL_ARG_WEIGHTS, noise(engine, description, dnnl_query_weights_md)},
                                                 {DNNL_ARG_DST, noise(engine, description, dnnl_query_dst_md)}};
    double best = INFINITY, end = now() + SECONDS;
    for (int run = 0; run < LEAST_RUNS || now() < end; run++) {
        double start = now();
        require(dnnl_primitive_execute(convolution, stream, OPERANDS, arguments));
        require(dnnl_stream_wait(stream));
        best = fmin(best, now() - start);
    }
    printf("%g\n", best);
    return EXIT_SUCCESS;
}

#endif
