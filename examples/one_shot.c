/* One-shot calls: smooth a signal and find the edges of an image, with no set-up. */
#include <convolo.h>

#include <math.h>
#include <stdio.h>

enum { ROWS = 6, COLUMNS = 8, EDGE = 4 };

static int fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    return 1;
}

int main(void) {
    /* A moving average of a ramp is the ramp, but for the ends, where the signal is mirrored. */
    const double ramp[5] = {1, 2, 3, 4, 5}, average[3] = {0.25, 0.5, 0.25}, expected[5] = {1.5, 2, 3, 4, 4.5};
    double smooth[5];
    if (convolo_dconv1d(CONVOLO_PAD_SAME, CONVOLO_MODE_REFLECT, 0, 5, 3, 1, ramp, 1, average, 1, 0, smooth, 1))
        return fail(convolo_last_error());
    for (int i = 0; i < 5; i++)
        if (fabs(smooth[i] - expected[i]) > 1e-12)
            return fail("the average is wrong");

    /* Sobel's filter, scaled by alpha, on an image that steps from 0 to 1. Replicated borders add no false edge. */
    const float sobel[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
    float image[ROWS][COLUMNS], edges[ROWS][COLUMNS];
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            image[row][column] = column >= EDGE;
    if (convolo_sconv2d(CONVOLO_PAD_SAME, CONVOLO_MODE_REPLICATE, 0, ROWS, COLUMNS, 3, 3, 0.25F, image[0], COLUMNS,
                        sobel[0], 3, 0, edges[0], COLUMNS))
        return fail(convolo_last_error());
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            if (fabsf(edges[row][column] - (column == EDGE - 1 || column == EDGE)) > 1e-5F)
                return fail("the edges are wrong");
            putchar(edges[row][column] > 0.5F ? '#' : '.');
        }
        putchar('\n');
    }
    return 0;
}
