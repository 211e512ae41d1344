/* Richardson-Lucy deconvolution of a volume with mirrored borders. Each step needs the blur's exact adjoint, which the
   input gradient gives; a flipped kernel would be wrong near the borders. */
#include <convolo.h>

#include <math.h>
#include <stdio.h>

enum { DEPTH = 16, SIDE = 32, VOXELS = DEPTH * SIDE * SIDE, TAPS = 7, STEPS = 40 };

static float truth[VOXELS], observed[VOXELS], estimate[VOXELS], blurred[VOXELS], correction[VOXELS], coverage[VOXELS];
static float psf[TAPS][TAPS][TAPS];

/* Bright beads on a dim background, some on the borders; and a tilted, off-centre point spread function. */
static void make_scene(void) {
    for (int i = 0; i < VOXELS; i++)
        truth[i] = i % 397 == 0 ? 50 : 1;
    for (int z = 0; z < TAPS; z++)
        for (int y = 0; y < TAPS; y++)
            for (int x = 0; x < TAPS; x++) {
                double depth = z - 3.0, row = y - 2.7, column = x - 3.0 - 0.3 * depth;
                psf[z][y][x] = (float)(exp(-depth * depth / 4 - (row * row + column * column) / 2) / 22);
            }
}

static double distance_from_truth(void) {
    double sum = 0;
    for (int i = 0; i < VOXELS; i++)
        sum += (estimate[i] - truth[i]) * (estimate[i] - truth[i]);
    return sqrt(sum / VOXELS);
}

static convolo_status make_blur(convolo_function **function, convolo_operation operation) {
    convolo_problem *problem;
    convolo_status status =
        convolo_problem_create(&problem, CONVOLO_F32, 3, (int64_t[]){DEPTH, SIDE, SIDE}, (int64_t[]){TAPS, TAPS, TAPS});
    if (status)
        return status;
    convolo_problem_set_operation(problem, operation);
    convolo_problem_set_padding(problem, 1, &(convolo_padding){CONVOLO_PAD_SAME});
    convolo_problem_set_mode(problem, 1, &(convolo_mode){CONVOLO_MODE_REFLECT});
    convolo_problem_set_flags(problem, CONVOLO_FLIP);
    status = convolo_function_create(function, problem, psf, NULL, NULL);
    convolo_problem_destroy(problem);
    return status;
}

static const char *deconvolve(const convolo_function *blur, const convolo_function *adjoint) {
    for (int i = 0; i < VOXELS; i++)
        estimate[i] = 1;
    if (convolo_function_run(blur, truth, observed, NULL) || convolo_function_run(adjoint, estimate, coverage, NULL))
        return convolo_last_error();
    double first = distance_from_truth(), error = first;
    for (int step = 1; step <= STEPS; step++) {
        if (convolo_function_run(blur, estimate, blurred, NULL))
            return convolo_last_error();
        for (int i = 0; i < VOXELS; i++)
            blurred[i] = observed[i] / blurred[i];
        if (convolo_function_run(adjoint, blurred, correction, NULL))
            return convolo_last_error();
        for (int i = 0; i < VOXELS; i++)
            estimate[i] *= correction[i] / coverage[i];
        double previous = error;
        error = distance_from_truth();
        if (!(error < previous))
            return "the error did not fall";
        if (step % 10 == 0)
            printf("step %d: error %.3f, from %.3f\n", step, error, first);
    }
    return NULL;
}

int main(void) {
    make_scene();
    convolo_function *blur = NULL, *adjoint = NULL;
    const char *failure = make_blur(&blur, CONVOLO_FORWARD) || make_blur(&adjoint, CONVOLO_INPUT_GRADIENT)
                              ? convolo_last_error()
                              : deconvolve(blur, adjoint);
    if (failure)
        fprintf(stderr, "%s\n", failure);
    convolo_function_release(blur);
    convolo_function_release(adjoint);
    return failure != NULL;
}
