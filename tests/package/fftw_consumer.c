/* A program written for FFTW, built against an installed convolo-fftw. */
#include <fftw3.h>
#include <string.h>

int main(void) {
    double in[4] = {1, 2, 3, 4};
    fftw_complex out[3];
    fftw_plan plan = fftw_plan_dft_r2c_1d(4, in, out, FFTW_ESTIMATE);
    if (!plan)
        return 1;
    fftw_execute(plan);
    fftw_destroy_plan(plan);
    return out[1][0] == -2 && out[1][1] == 2 && strstr(fftw_version, "convolo") ? 0 : 1;
}
