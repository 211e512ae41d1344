/* A function: pack a layer's weights once, save it, and run the loaded copy through its named ports. */
#include <convolo.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LENGTH = 6 };

static void check(convolo_status status) {
    if (status != CONVOLO_OK) {
        fprintf(stderr, "%s\n", convolo_last_error());
        exit(1);
    }
}

/* Two filters, for rises and for falls, each less a threshold and through a ReLU. */
static void save_layer(const char *path) {
    const float weights[2][1][2] = {{{-1, 1}}, {{1, -1}}}, bias[2] = {-0.5F, -0.5F};
    convolo_problem *problem;
    convolo_function *layer;
    check(convolo_problem_create(&problem, CONVOLO_F32, 1, (int64_t[]){LENGTH}, (int64_t[]){2}));
    check(convolo_problem_set_channels(problem, 1, 2, 1));
    check(convolo_problem_set_padding(problem, 1, (convolo_padding[]){CONVOLO_PAD_CAUSAL}));
    check(convolo_problem_set_clamp(problem, 0, INFINITY));
    check(convolo_function_create(&layer, problem, weights, bias, NULL));
    check(convolo_function_save(layer, path));
    convolo_function_release(layer);
    convolo_problem_destroy(problem);
}

int main(void) {
    const char *path = "example-layer.cvl";
    convolo_function *layer;
    save_layer(path);
    check(convolo_function_load(&layer, path, NULL));
    remove(path);

    for (int i = 0; i < convolo_function_port_count(layer); i++) {
        convolo_port port = {.struct_size = sizeof port};
        check(convolo_function_port(layer, i, &port));
        printf("%s: %d channels of %d samples\n", port.name, (int)port.shape[1], (int)port.shape[2]);
    }

    float x[LENGTH] = {0, 2, 2, 5, 1, 1}, y[2][LENGTH];
    check(convolo_function_run_named(layer, 2, (const char *[]){"x", "y"}, (void *[]){x, y}, NULL));
    convolo_function_release(layer);

    const float expected[2][LENGTH] = {{0, 1.5F, 0, 2.5F, 0, 0}, {0, 0, 0, 0, 3.5F, 0}};
    int wrong = 0;
    for (int channel = 0; channel < 2; channel++)
        for (int i = 0; i < LENGTH; i++)
            wrong += fabsf(y[channel][i] - expected[channel][i]) > 1e-5F;
    printf("%d wrong samples\n", wrong);
    return wrong != 0;
}
