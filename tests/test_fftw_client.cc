/* zita-convolver, a library that was linked to FFTW, in a program that puts libconvolo_fftw before it. */
#include "fftw/include/fftw3.h"

#include <zita-convolver.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace {
constexpr int BLOCK = 256, TAPS = 1500, SAMPLES = 16 * BLOCK;

double worst_error(Convproc &processor, const std::vector<float> &taps) {
    std::vector<float> x(SAMPLES);
    for (int t = 0; t < SAMPLES; t++)
        x[t] = static_cast<float>(std::sin(1.0 * t * t));
    double worst = 0;
    for (int first = 0; first < SAMPLES; first += BLOCK) {
        std::copy_n(&x[first], BLOCK, processor.inpdata(0));
        processor.process(true);
        for (int t = first; t < first + BLOCK; t++) {
            double error = processor.outdata(0)[t - first];
            for (int k = 0; k <= std::min(t, TAPS - 1); k++)
                error -= static_cast<double>(taps[k]) * x[t - k];
            worst = std::abs(error) <= worst ? worst : std::abs(error) + (std::isnan(worst) ? worst : 0);
        }
    }
    return worst;
}
} // namespace

int main() {
    std::vector<float> taps(TAPS);
    for (int k = 0; k < TAPS; k++)
        taps[k] = static_cast<float>(std::cos(0.3 * k * k) * std::exp(-k / 400.0));
    Convproc processor;
    fftwf_set_timelimit(0.05);
    processor.set_options(Convproc::OPT_FFTW_MEASURE);
    if (processor.configure(1, 1, TAPS, BLOCK, BLOCK, BLOCK, 0) ||
        processor.impdata_create(0, 0, 1, taps.data(), 0, TAPS) || processor.start_process(0, SCHED_OTHER))
        return 1;
    const double error = worst_error(processor, taps);
    char *wisdom = fftwf_export_wisdom_to_string(); /* which shows whose planner it called */
    const bool was_served = wisdom && std::strstr(wisdom, "fft r2c f32 dims=512:1:1");
    std::free(wisdom);
    std::printf("The worst error is %g, and convolo %s the transforms.\n", error,
                was_served ? "planned" : "did not plan");
    return error < 1e-4 && was_served ? 0 : 1;
}
