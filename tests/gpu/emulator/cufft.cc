/* Doubles of cuFFT and cuFFTW, with the habits that the providers must allow for. */
#include "tests/gpu/emulator/emulator.h"

#include <cassert>
#include <complex>
#include <cstring>
#include <cufftXt.h>
#include <cufftw.h>
#include <map>
#include <vector>

using namespace emulator;

namespace {

using Number = std::complex<double>;

struct Plan {
    std::vector<fftw_iodim64> dims;
    fftw_iodim64 batch;
    bool wide, real_in, real_out;
    int sign;
    void *work_area;

    size_t real_bytes() const { return wide ? 8 : 4; }
    size_t points() const {
        size_t product = 1;
        for (const fftw_iodim64 &dim : dims)
            product *= dim.n;
        return product;
    }
    size_t work_bytes() const { return points() * batch.n * 2 * real_bytes() * work_area_factor; }
};

std::map<cufftHandle, Plan> plans;
cufftHandle last_handle;

/* Cooley-Tukey by the smallest prime factor. roots[k * step] is the k-th power of the n-th root of unity. */
void transform_line(const Number *in, size_t stride, Number *out, size_t n, const Number *roots, size_t step,
                    Number *terms) {
    if (n == 1) {
        *out = *in;
        return;
    }
    size_t radix = 2;
    while (n % radix)
        radix++;
    size_t rest = n / radix;
    for (size_t j = 0; j < radix; j++)
        transform_line(in + j * stride, stride * radix, out + j * rest, rest, roots, step * radix, terms);
    for (size_t k = 0; k < rest; k++) {
        for (size_t j = 0; j < radix; j++)
            terms[j] = out[j * rest + k];
        for (size_t f = k; f < n; f += rest) {
            out[f] = terms[0];
            for (size_t j = 1, power = f; j < radix; j++, power += power + f < n ? f : f - n)
                out[f] += terms[j] * roots[power * step];
        }
    }
}

/* Along one axis of a dense array, whose neighbours on it lie `inner` apart. */
void transform_axis(std::vector<Number> &data, size_t n, size_t inner, int sign) {
    assert(n > 0 && inner > 0);
    std::vector<Number> roots(n), line(n), terms(n);
    for (size_t k = 0; k < n; k++)
        roots[k] = std::polar(1.0, sign * 2 * M_PI * (double)k / (double)n);
    for (size_t i = 0; i < data.size() / n; i++) {
        Number *first = &data[i / inner * n * inner + i % inner];
        transform_line(first, inner, line.data(), n, roots.data(), 1, terms.data());
        for (size_t k = 0; k < n; k++)
            first[k * inner] = line[k];
    }
}

/* Calls visit(dense index, offset) for each element that one side stores. */
template <typename Visit> void for_each_element(const Plan &plan, bool output, Visit visit) {
    bool halved = output ? plan.real_in : plan.real_out;
    size_t last = plan.dims.back().n, rows = plan.points() / last * plan.batch.n;
    auto stride = [=](const fftw_iodim64 &dim) { return output ? dim.os : dim.is; };
    for (size_t row = 0; row < rows; row++) {
        size_t rest = row, offset = 0;
        for (size_t d = plan.dims.size() - 1; d-- > 0; rest /= plan.dims[d].n)
            offset += rest % plan.dims[d].n * stride(plan.dims[d]);
        for (size_t k = 0; k < (halved ? last / 2 + 1 : last); k++)
            visit(row * last + k, offset + rest * stride(plan.batch) + k * stride(plan.dims.back()));
    }
}

template <typename R> void transform(const Plan &plan, R *in, R *out, int sign, bool spoils_input) {
    std::vector<Number> data(plan.points() * plan.batch.n);
    size_t last = plan.dims.back().n, inner = plan.points();
    for_each_element(plan, false, [&](size_t i, size_t at) {
        data[i] = plan.real_in ? Number(in[at]) : Number(in[2 * at], in[2 * at + 1]);
        if (spoils_input)
            in[2 * at] = NAN;
    });
    for (const fftw_iodim64 &dim : plan.dims) {
        for (size_t i = 0; plan.real_out && &dim == &plan.dims.back() && i < data.size(); i++)
            if (i % last > last / 2)
                data[i] = std::conj(data[i - i % last + last - i % last]);
        transform_axis(data, dim.n, inner /= dim.n, sign);
    }
    for_each_element(plan, true, [&](size_t i, size_t at) {
        out[plan.real_out ? at : 2 * at] = (R)data[i].real();
        if (!plan.real_out)
            out[2 * at + 1] = (R)data[i].imag();
    });
}

void execute(const Plan &plan, void *in, void *out, int sign) {
    bool spoils_input = plan.real_out && on_device(in);
    plan.wide ? transform(plan, (double *)in, (double *)out, sign, spoils_input)
              : transform(plan, (float *)in, (float *)out, sign, spoils_input);
}

void *plan_like_fftw(int rank, const fftw_iodim64 *dims, int batch_rank, const fftw_iodim64 *batch, Plan plan) {
    std::lock_guard guard(lock);
    EXPECT(batch && batch_rank == 1);
    if (rank < 1 || rank > 3 || must_fail())
        return nullptr;
    plan.dims.assign(dims, dims + rank);
    plan.batch = *batch;
    /* The real one copies whole spans, so there must be no gaps. */
    for (bool output : {false, true}) {
        size_t count = 0, span = 0;
        for_each_element(plan, output, [&](size_t, size_t at) { count++, span = std::max(span, at + 1); });
        EXPECT(count == span);
    }
    resources++;
    return new Plan(plan);
}

void execute_like_fftw(void *plan, void *in, void *out) {
    if (!must_fail())
        execute(*(Plan *)plan, in, out, ((Plan *)plan)->sign);
}

void destroy_like_fftw(void *plan) {
    std::lock_guard guard(lock);
    resources--;
    delete (Plan *)plan;
}

} // namespace

#define ENTER                    \
    std::lock_guard guard(lock); \
    if (must_fail())             \
    return CUFFT_INTERNAL_ERROR

#define LIKE_FFTW(prefix, Real, wide)                                                                                 \
    void *prefix##_plan_guru64_dft(int rank, const fftw_iodim64 *dims, int batch_rank, const fftw_iodim64 *batch,     \
                                   prefix##_complex *, prefix##_complex *, int sign, unsigned) {                      \
        return plan_like_fftw(rank, dims, batch_rank, batch, {{}, {}, wide, false, false, sign, nullptr});            \
    }                                                                                                                 \
    void *prefix##_plan_guru64_dft_r2c(int rank, const fftw_iodim64 *dims, int batch_rank, const fftw_iodim64 *batch, \
                                       Real *, prefix##_complex *, unsigned) {                                        \
        return plan_like_fftw(rank, dims, batch_rank, batch, {{}, {}, wide, true, false, -1, nullptr});               \
    }                                                                                                                 \
    void *prefix##_plan_guru64_dft_c2r(int rank, const fftw_iodim64 *dims, int batch_rank, const fftw_iodim64 *batch, \
                                       prefix##_complex *, Real *, unsigned) {                                        \
        return plan_like_fftw(rank, dims, batch_rank, batch, {{}, {}, wide, false, true, 1, nullptr});                \
    }                                                                                                                 \
    void prefix##_execute_dft(void *plan, prefix##_complex *in, prefix##_complex *out) {                              \
        execute_like_fftw(plan, in, out);                                                                             \
    }                                                                                                                 \
    void prefix##_execute_dft_r2c(void *plan, Real *in, prefix##_complex *out) { execute_like_fftw(plan, in, out); }  \
    void prefix##_execute_dft_c2r(void *plan, prefix##_complex *in, Real *out) { execute_like_fftw(plan, in, out); }  \
    void prefix##_destroy_plan(void *plan) { destroy_like_fftw(plan); }

extern "C" {

LIKE_FFTW(fftw, double, true)
LIKE_FFTW(fftwf, float, false)

cufftResult cufftCreate(cufftHandle *handle) {
    ENTER;
    plans[ *handle = ++last_handle] = {};
    resources++;
    return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle, int) { return must_fail() ? CUFFT_INTERNAL_ERROR : CUFFT_SUCCESS; }
cufftResult cufftSetStream(cufftHandle handle, cudaStream_t) { return cufftSetAutoAllocation(handle, 0); }

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long *n, long long *in_embed, long long in_stride,
                                long long in_distance, long long *out_embed, long long out_stride,
                                long long out_distance, cufftType type, long long count, size_t *work_bytes) {
    ENTER;
    EXPECT(rank >= 1 && rank <= 3 && in_stride > 0 && out_stride > 0 && in_distance > 0 && out_distance > 0);
    Plan &plan = plans.at(handle);
    plan.batch = {count, in_distance, out_distance};
    plan.wide = type == CUFFT_Z2Z || type == CUFFT_D2Z || type == CUFFT_Z2D;
    plan.real_in = type == CUFFT_R2C || type == CUFFT_D2Z;
    plan.real_out = type == CUFFT_C2R || type == CUFFT_Z2D;
    for (int d = rank - 1; d >= 0; in_stride *= in_embed[d], out_stride *= out_embed[d], d--)
        plan.dims.insert(plan.dims.begin(), {n[d], in_stride, out_stride});
    *work_bytes = plan.work_bytes();
    return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle handle, void *area) {
    ENTER;
    plans.at(handle).work_area = area;
    return CUFFT_SUCCESS;
}

cufftResult cufftXtExec(cufftHandle handle, void *in, void *out, int direction) {
    ENTER;
    const Plan &plan = plans.at(handle);
    EXPECT(on_device(in) && on_device(out) && on_device(plan.work_area, plan.work_bytes()));
    if (((uintptr_t)in | (uintptr_t)out) % (2 * plan.real_bytes()))
        return CUFFT_INVALID_VALUE;
    std::memset(plan.work_area, 0xff, plan.work_bytes());
    if (!watcher)
        execute(plan, in, out, direction);
    return CUFFT_SUCCESS;
}

cufftResult cufftDestroy(cufftHandle handle) {
    std::lock_guard guard(lock);
    EXPECT(plans.erase(handle) == 1);
    resources--;
    return CUFFT_SUCCESS;
}

} // extern "C"
