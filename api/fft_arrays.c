/* Private arrays for timing and checking a transform's candidates. Gaps in a layout are never touched on the host. */
#include "api/fft_arrays.h"

#include "core/memory.h"
#include "core/status.h"
#include "cpu/transform/fftw.h"
#include "cpu/transform/sweeps.h"

#include <math.h>
#include <string.h>

static size_t dense_bytes(const cvl_fft_arrays *arrays, cvl_side side) {
    return (size_t)arrays->dense[side].elements * arrays->dense[side].element_bytes;
}

static double real_at(const cvl_fft_arrays *arrays, const void *data, size_t index) {
    return cvl_is_double(arrays->transform->type) ? ((const double *)data)[index] : ((const float *)data)[index];
}

static void fill_randomly(convolo_type type, void *data, size_t bytes) {
    uint64_t state = 1;
    for (size_t i = 0; i < bytes / cvl_real_bytes(type); i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        double value = (double)(state >> 11) * 0x1p-52 - 1;
        if (cvl_is_double(type))
            ((double *)data)[i] = value;
        else
            ((float *)data)[i] = (float)value;
    }
}

/* By FFTW, where it can. May overwrite `in`. */
static convolo_status transform_densely(const cvl_transform *t, convolo_fft_kind kind, void *in, void *out) {
    cvl_transform dense = cvl_transform_repacked(t, kind);
    const cvl_transform_provider *provider =
        CVL_HAS_FFTW && !cvl_fftw_provider.decline(&dense) ? &cvl_fftw_provider : &cvl_sweeps_provider;
    void *plan = NULL;
    CVL_TRY(provider->plan(&dense, NULL, &plan));
    cvl_transform_call call = {in, out, cvl_allocate(provider->workspace_bytes(plan))};
    convolo_status status = call.workspace ? provider->execute(plan, &call) : CONVOLO_OUT_OF_MEMORY;
    if (status == CONVOLO_OK && dense.scale != 0 && !provider->scales)
        cvl_scale_output(&dense, &call);
    cvl_free(call.workspace);
    provider->destroy(plan);
    return status;
}

/* Libraries differ on a spectrum that no real array has, so a c2r gets a true one. The input is read back from the
   caller's layout, whose elements may coincide. */
static convolo_status find_right_result(const cvl_fft_arrays *arrays) {
    const cvl_transform *t = arrays->transform;
    void *input = arrays->right[CVL_INPUT], *laid_out = arrays->host + arrays->block.in;
    if (t->kind == CONVOLO_FFT_C2R) {
        fill_randomly(t->type, arrays->found, dense_bytes(arrays, CVL_OUTPUT));
        CVL_TRY(transform_densely(t, CONVOLO_FFT_R2C, arrays->found, input));
    } else {
        fill_randomly(t->type, input, dense_bytes(arrays, CVL_INPUT));
    }
    cvl_transform_array_copy(&arrays->side[CVL_INPUT], laid_out, &arrays->dense[CVL_INPUT], input);
    cvl_transform_array_copy(&arrays->dense[CVL_INPUT], input, &arrays->side[CVL_INPUT], laid_out);
    memcpy(arrays->found, input, dense_bytes(arrays, CVL_INPUT));
    return transform_densely(t, t->kind, arrays->found, arrays->right[CVL_OUTPUT]);
}

convolo_status cvl_fft_arrays_create(cvl_fft_arrays *arrays, const cvl_transform *transform, const cvl_backend *owner) {
    *arrays = (cvl_fft_arrays){.transform = transform, .owner = owner, .block = cvl_transform_block_of(transform)};
    for (cvl_side side = CVL_INPUT; side <= CVL_OUTPUT; side++) {
        arrays->side[side] = cvl_transform_side(transform, side);
        arrays->side[side].imaginary = arrays->block.imaginary;
        arrays->dense[side] = cvl_transform_array_dense(&arrays->side[side]);
        arrays->right[side] = cvl_allocate(dense_bytes(arrays, side));
    }
    arrays->found = cvl_allocate(dense_bytes(arrays, transform->kind == CONVOLO_FFT_C2R ? CVL_INPUT : CVL_OUTPUT));
    arrays->host = cvl_allocate(arrays->block.bytes);
    arrays->laid_out = owner->memory == CONVOLO_MEMORY_HOST ? arrays->host : owner->allocate(arrays->block.bytes);
    if (!arrays->right[CVL_INPUT] || !arrays->right[CVL_OUTPUT] || !arrays->found || !arrays->host || !arrays->laid_out)
        return CONVOLO_OUT_OF_MEMORY;
    return find_right_result(arrays);
}

void cvl_fft_arrays_destroy(const cvl_fft_arrays *arrays) {
    if (arrays->laid_out && arrays->laid_out != arrays->host)
        arrays->owner->free(arrays->laid_out);
    cvl_free(arrays->host);
    cvl_free(arrays->found);
    cvl_free(arrays->right[CVL_INPUT]);
    cvl_free(arrays->right[CVL_OUTPUT]);
}

convolo_status cvl_fft_arrays_reset(const cvl_fft_arrays *arrays) {
    memset(arrays->found, 0xff, dense_bytes(arrays, CVL_OUTPUT));
    cvl_transform_array_copy(&arrays->side[CVL_OUTPUT], arrays->host + arrays->block.out, &arrays->dense[CVL_OUTPUT],
                             arrays->found);
    cvl_transform_array_copy(&arrays->side[CVL_INPUT], arrays->host + arrays->block.in, &arrays->dense[CVL_INPUT],
                             arrays->right[CVL_INPUT]);
    if (arrays->laid_out != arrays->host)
        CVL_TRY(arrays->owner->copy(arrays->laid_out, arrays->host, arrays->block.bytes, NULL));
    return CONVOLO_OK;
}

convolo_status cvl_fft_arrays_check(const cvl_fft_arrays *arrays, double *error) {
    const cvl_transform *t = arrays->transform;
    if (arrays->laid_out != arrays->host)
        CVL_TRY(arrays->owner->copy(arrays->host, arrays->laid_out, arrays->block.bytes, NULL));
    cvl_transform_array_copy(&arrays->dense[CVL_OUTPUT], arrays->found, &arrays->side[CVL_OUTPUT],
                             arrays->host + arrays->block.out);
    double difference = 0, norm = 0;
    for (size_t i = 0; i < dense_bytes(arrays, CVL_OUTPUT) / cvl_real_bytes(t->type); i++) {
        double right = real_at(arrays, arrays->right[CVL_OUTPUT], i), off = real_at(arrays, arrays->found, i) - right;
        difference += off * off;
        norm += right * right;
    }
    if (!isfinite(difference))
        return cvl_fail(CONVOLO_UNSUPPORTED, "its result is not finite, or was not written");
    *error = sqrt(difference / norm);
    if (*error > cvl_tolerance(t->type))
        return cvl_fail(CONVOLO_UNSUPPORTED, "its error of %.1e exceeds %.0e", *error, cvl_tolerance(t->type));
    if (t->in_place || t->may_destroy_input)
        return CONVOLO_OK;
    cvl_transform_array_copy(&arrays->dense[CVL_INPUT], arrays->found, &arrays->side[CVL_INPUT],
                             arrays->host + arrays->block.in);
    if (memcmp(arrays->found, arrays->right[CVL_INPUT], dense_bytes(arrays, CVL_INPUT)) != 0)
        return cvl_fail(CONVOLO_UNSUPPORTED, "it changed its input");
    return CONVOLO_OK;
}
