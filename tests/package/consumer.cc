// A C++11 user of the installed library.
#include <convolo.h>

#include <complex>

int main() {
    using complex = std::complex<double>;
    const complex x[2] = {{1, 2}, {3, 4}}, w(0, 1), one = 1, zero = 0;
    complex y[2];
    if (convolo_zconv1d(CONVOLO_PAD_VALID, CONVOLO_MODE_ZEROS, 0, 2, 1, &one, x, 1, &w, 1, &zero, y, 1) != CONVOLO_OK)
        return 1;
    return std::abs(y[0] - x[0] * w) + std::abs(y[1] - x[1] * w) < 1e-12 ? 0 : 1;
}
