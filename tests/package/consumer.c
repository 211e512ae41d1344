/* A C99 user of the installed library. */
#include <convolo.h>

int main(void) {
    const double x[3] = {1, 2, 3}, w[2] = {1, 10};
    double y[2];
    if (convolo_dconv1d(CONVOLO_PAD_VALID, CONVOLO_MODE_ZEROS, 0, 3, 2, 1, x, 1, w, 1, 0, y, 1) != CONVOLO_OK)
        return 1;
    return (int)(y[0] + 0.5) == 21 && (int)(y[1] + 0.5) == 32 ? 0 : 1;
}
