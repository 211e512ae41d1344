/* Checks of kernels/columns/. */
#include "kernels/columns/runs.h"
#include "tests/kernels/frame.h"

enum { SLACK = 16 };

/* Windows and their runs overlap in the image, whose length is returned. */
static int64_t draw_columns(cvl_window_matrix *c) {
    PICK(pixels, 1, 6, 96);
    PICK(runs, 1, 5, 96, 7, 3);
    PICK(length, 1, 2 * lanes + 3, 3, 21, 96);
    int64_t *pixel_at = SCRATCH(int64_t, pixels), *run_at = SCRATCH(int64_t, runs);
    const int64_t step = timing ? 2 * length / 3 : between(1, length + 1), row = pixels * step + between(0, length);
    FOR (i, pixels)
        pixel_at[i] = i * step;
    FOR (j, runs)
        run_at[j] = j * row;
    *c = (cvl_window_matrix){pixels, runs, length, runs * length + between(0, 3), pixel_at, run_at};
    return pixel_at[pixels - 1] + run_at[runs - 1] + length;
}

CHECK(column, collect, 60) {
    cvl_window_matrix c;
    const buffer image = input(draw_columns(&c) + SLACK), matrix = output(c.pixels * c.pitch + SLACK);
    KERNEL(kernels->collect, &c, image.data, matrix.data);
    spoil(matrix, 0, matrix.count);
    PLAIN
    FOR (i, c.pixels)
        FOR (j, c.runs)
            FOR (k, c.length)
                matrix.plain[i * c.pitch + j * c.length + k] = image.plain[c.pixel_at[i] + c.run_at[j] + k];
}

CHECK(column, scatter, 60) {
    cvl_window_matrix c;
    const buffer image = input(draw_columns(&c) + SLACK), matrix = input(c.pixels * c.pitch + SLACK);
    FOR (i, c.pixels)
        hide(matrix, i * c.pitch + c.runs * c.length, c.pitch - c.runs * c.length + (i == c.pixels - 1) * SLACK);
    KERNEL(kernels->scatter, &c, matrix.data, image.data);
    PLAIN
    FOR (i, c.pixels)
        FOR (j, c.runs)
            FOR (k, c.length)
                image.plain[c.pixel_at[i] + c.run_at[j] + k] += matrix.plain[i * c.pitch + j * c.length + k];
    allow(32);
}
