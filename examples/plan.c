/* A plan over iodims: blur a window of an interleaved RGB image, without a copy, into separate colour planes. */
#include <convolo.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { HEIGHT = 48, WIDTH = 64, COLOURS = 3, TOP = 8, LEFT = 16, ROWS = 20, COLUMNS = 30 };

static void check(convolo_status status) {
    if (status != CONVOLO_OK) {
        fprintf(stderr, "%s\n", convolo_last_error());
        exit(1);
    }
}

static convolo_plan *plan_blur(void) {
    convolo_problem *problem;
    check(convolo_problem_create(&problem, CONVOLO_F32, 2, (int64_t[]){ROWS, COLUMNS}, (int64_t[]){3, 3}));
    check(convolo_problem_set_channels(problem, COLOURS, COLOURS, COLOURS)); /* one group for each colour */
    check(convolo_problem_set_padding(problem, 1, (convolo_padding[]){CONVOLO_PAD_SAME}));
    check(convolo_problem_set_mode(problem, 1, (convolo_mode[]){CONVOLO_MODE_REFLECT}));

    /* Batch, channels, rows and columns: a length, the input's stride and the output's. */
    const convolo_iodim dims[] = {
        {1, 0, 0}, {COLOURS, 1, ROWS * COLUMNS}, {ROWS, WIDTH * COLOURS, COLUMNS}, {COLUMNS, COLOURS, 1}};
    check(convolo_problem_set_iodims(problem, 4, dims));
    check(convolo_problem_set_weight_strides(problem, 4, (int64_t[]){0, 0, 3, 1})); /* the colours share a kernel */

    const convolo_options options = {.struct_size = sizeof options, .effort = CONVOLO_MEASURE, .time_limit = 0.2};
    convolo_plan *plan;
    check(convolo_plan_create(&plan, problem, &options));
    convolo_problem_destroy(problem);
    return plan;
}

int main(void) {
    static float image[HEIGHT][WIDTH][COLOURS], planes[COLOURS][ROWS][COLUMNS];
    const float blur[9] = {1, 2, 1, 2, 4, 2, 1, 2, 1};

    /* Each colour is flat inside the window. The blur never sees the rest of the image, so it stays flat. */
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            for (int colour = 0; colour < COLOURS; colour++)
                image[TOP + row][LEFT + column][colour] = (float)(colour + 1);

    convolo_plan *plan = plan_blur();
    check(convolo_plan_run(plan, image[TOP][LEFT], blur, NULL, planes, NULL));
    printf("ran %s\n", convolo_plan_algorithm(plan));
    convolo_plan_destroy(plan);

    int wrong = 0;
    for (int colour = 0; colour < COLOURS; colour++)
        for (int row = 0; row < ROWS; row++)
            for (int column = 0; column < COLUMNS; column++)
                wrong += fabsf(planes[colour][row][column] / 16 - (float)(colour + 1)) > 1e-4F;
    printf("%d wrong samples\n", wrong);
    return wrong != 0;
}
