/* A small residual network on images of changing size. Each layer packs its weights once for all sizes, all calls share
   one workspace, and the loop allocates nothing. */
#include <convolo.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { COLOURS = 3, WIDTH = 32, TAPS = 3, BLOCKS = 2, LAYERS = 1 + 2 * BLOCKS, SIZES = 3, MOST_PIXELS = 24 * 20 };

static const int64_t sizes[SIZES][2] = {{16, 16}, {24, 20}, {9, 13}};
static float weights[LAYERS][WIDTH * WIDTH * TAPS * TAPS], biases[LAYERS][WIDTH];
static convolo_function *layers[SIZES][LAYERS];

static void check(convolo_status status) {
    if (status != CONVOLO_OK) {
        fprintf(stderr, "%s\n", convolo_last_error());
        exit(1);
    }
}

static void fill(float *values, size_t count, float size) {
    static uint32_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        values[i] = size * ((float)(state >> 8) * 0x1p-23F - 1);
    }
}

/* Layer 0 is the stem. A block has two, and its second adds the block's input before the ReLU. */
static int inputs_of(int layer) { return layer == 0 ? COLOURS : WIDTH; }
static int ends_block(int layer) { return layer > 0 && layer % 2 == 0; }

static void make_layer(int layer) {
    convolo_problem *problem;
    check(convolo_problem_create(&problem, CONVOLO_F32, 2, sizes[0], (int64_t[]){TAPS, TAPS}));
    check(convolo_problem_set_channels(problem, inputs_of(layer), WIDTH, 1));
    check(convolo_problem_set_layout(problem, CONVOLO_CHANNELS_LAST));
    check(convolo_problem_set_padding(problem, 1, (convolo_padding[]){CONVOLO_PAD_SAME}));
    check(convolo_problem_set_flags(problem, ends_block(layer) ? CONVOLO_ADD_RESIDUAL : 0));
    check(convolo_problem_set_activation(problem, CONVOLO_ACTIVATION_RELU, 0));
    check(convolo_function_create(&layers[0][layer], problem, weights[layer], biases[layer], NULL));
    /* We still have the weights, should a size want another packing, so the library needs no plain copy. */
    convolo_function_drop_weights(layers[0][layer]);
    for (int size = 1; size < SIZES; size++) {
        check(convolo_problem_set_size(problem, 2, sizes[size]));
        check(convolo_function_reshape(&layers[size][layer], layers[0][layer], problem, weights[layer], NULL));
    }
    convolo_problem_destroy(problem);
}

/* The trunk is updated in place: the residual may be the output itself. */
static void infer(int size, const float *image, float *trunk, float *branch, convolo_context context) {
    check(convolo_function_run(layers[size][0], image, trunk, &context));
    for (int layer = 1; layer < LAYERS; layer += 2) {
        context.residual = NULL;
        check(convolo_function_run(layers[size][layer], trunk, branch, &context));
        context.residual = trunk;
        check(convolo_function_run(layers[size][layer + 1], branch, trunk, &context));
    }
}

/* The same layer by plain loops, to check the result. */
static void run_plainly(int layer, const int64_t size[2], const float *x, float *y) {
    const int inputs = inputs_of(layer);
    for (int64_t at = 0; at < size[0] * size[1] * WIDTH; at++) {
        double sum = biases[layer][at % WIDTH] + (ends_block(layer) ? y[at] : 0);
        for (int tap = 0; tap < TAPS * TAPS; tap++) {
            int64_t row = at / WIDTH / size[1] + tap / TAPS - 1, column = at / WIDTH % size[1] + tap % TAPS - 1;
            for (int c = 0; c < inputs && row >= 0 && row < size[0] && column >= 0 && column < size[1]; c++)
                sum += weights[layer][(at % WIDTH * inputs + c) * TAPS * TAPS + tap] *
                       x[(row * size[1] + column) * inputs + c];
        }
        y[at] = (float)fmax(sum, 0);
    }
}

static int count_wrong(int size, const float *image, const float *result) {
    static float trunk[MOST_PIXELS * WIDTH], branch[MOST_PIXELS * WIDTH];
    for (int layer = 0; layer < LAYERS; layer++)
        run_plainly(layer, sizes[size], layer == 0 ? image : layer % 2 ? trunk : branch, layer % 2 ? branch : trunk);
    int wrong = 0;
    for (int64_t i = 0; i < sizes[size][0] * sizes[size][1] * WIDTH; i++)
        wrong += !(fabsf(result[i] - trunk[i]) <= 1e-4F);
    return wrong;
}

int main(void) {
    convolo_context context = {.struct_size = sizeof context};
    size_t weight_bytes = 0;
    for (int layer = 0; layer < LAYERS; layer++) {
        fill(weights[layer], sizeof weights[layer] / sizeof(float), 0.1F);
        fill(biases[layer], WIDTH, 0.1F);
        make_layer(layer);
        weight_bytes += convolo_function_weight_bytes(layers[0][layer]);
        for (int size = 0; size < SIZES; size++)
            if (convolo_function_workspace_bytes(layers[size][layer]) > context.workspace_bytes)
                context.workspace_bytes = convolo_function_workspace_bytes(layers[size][layer]);
    }
    context.workspace = malloc(context.workspace_bytes + 1);
    if (!context.workspace)
        return 1;
    printf("%d sizes: %zu bytes of packed weights, %zu of workspace\n", SIZES, weight_bytes, context.workspace_bytes);

    static float image[MOST_PIXELS * COLOURS], trunk[MOST_PIXELS * WIDTH], branch[MOST_PIXELS * WIDTH];
    int wrong = 0;
    for (int frame = 0; frame < 2 * SIZES; frame++) {
        fill(image, sizeof image / sizeof *image, 1);
        infer(frame % SIZES, image, trunk, branch, context);
        wrong += count_wrong(frame % SIZES, image, trunk);
    }
    printf("%d wrong outputs\n", wrong);

    free(context.workspace);
    for (int i = 0; i < SIZES * LAYERS; i++)
        convolo_function_release(layers[i / LAYERS][i % LAYERS]);
    return wrong != 0;
}
