/* Chooses the method of a one-dimensional transform. */
#include "cpu/transform/dft.h"

#include <math.h>

static const cvl_dft_method *choose(const cvl_sweep_engine *engine, const cvl_dft_request *request, double *least) {
    static const cvl_dft_method *const fourier[] = {&cvl_dft_across, &cvl_dft_joined,    &cvl_dft_four_step,
                                                    &cvl_dft_halved, &cvl_dft_bluestein, &cvl_dft_long_prime,
                                                    &cvl_dft_rader,  &cvl_dft_copied,    NULL};
    static const cvl_dft_method *const real_to_real[] = {&cvl_dft_real_to_real, &cvl_dft_matrix, NULL};
    static const cvl_dft_method *const preferred[CVL_PREFER_RADER + 1] = {[CVL_PREFER_ACROSS] = &cvl_dft_across,
                                                                          [CVL_PREFER_ROWS] = &cvl_dft_joined,
                                                                          [CVL_PREFER_FOUR_STEP] = &cvl_dft_four_step};
    const cvl_dft_method *const *methods = cvl_is_real_to_real(request->kind) ? real_to_real : fourier,
                                *best = *methods;
    *least = INFINITY;
    for (; *methods; methods++) {
        double work = (*methods)->work(engine, request);
        bool is_preferred = *methods == preferred[engine->preference] && isfinite(work);
        if (work < *least || is_preferred)
            *least = work, best = *methods;
        if (is_preferred)
            break;
    }
    return best;
}

double cvl_dft_work(const cvl_sweep_engine *engine, const cvl_dft_request *request) {
    double work = 0;
    choose(engine, request, &work);
    return work;
}

const cvl_dft *cvl_dft_create(cvl_sweep_engine *engine, const cvl_dft_request *request) {
    return choose(engine, request, &(double){0})->create(engine, request);
}

bool cvl_has_dense_rows(const cvl_dft_request *request) {
    for (cvl_side side = CVL_INPUT; side <= CVL_OUTPUT; side++)
        if (request->side[side].split || request->side[side].stride != cvl_parts_of(request->kind, side))
            return false;
    return !cvl_is_real_to_real(request->kind);
}

cvl_dft_request cvl_dense_rows(const cvl_dft_request *outer, convolo_fft_kind kind, int64_t n, int64_t count,
                               int64_t distance) {
    return (cvl_dft_request){
        kind,       n,
        count,      {{cvl_parts_of(kind, CVL_INPUT), distance}, {cvl_parts_of(kind, CVL_OUTPUT), distance}},
        .scale = 1, .threads = outer->threads};
}

const void *cvl_untangling_create(cvl_sweep_engine *engine, int sign, const cvl_roots *roots) {
    void *table = cvl_take_complex(engine, roots->n / 4 + 1);
    const double factor = sign < 0 ? -0.5 : 1;
    for (int64_t k = 0; table && k <= roots->n / 4; k++) {
        cvl_complex root = 4 * k == roots->n ? (cvl_complex){0, sign} : cvl_root(roots, k);
        cvl_put_complex(engine, table, k, (cvl_complex){-factor * root.im, factor * root.re});
    }
    return table;
}
