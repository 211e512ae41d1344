/* Private arrays for timing and checking a transform's candidates. Gaps in a layout are never touched on the host. */
#include "api/fft_trial.h"

#include "core/memory.h"
#include "core/status.h"
#include "cpu/transform/fftw.h"
#include "cpu/transform/sweeps.h"

#include <math.h>
#include <string.h>

static size_t dense_bytes(const cvl_fft_trial *trial, cvl_side side) {
    return (size_t)trial->dense[side].elements * trial->dense[side].element_bytes;
}

static double real_at(const cvl_fft_trial *trial, const void *data, size_t index) {
    return cvl_is_double(trial->transform->type) ? ((const double *)data)[index] : ((const float *)data)[index];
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
static convolo_status find_right_result(const cvl_fft_trial *trial) {
    const cvl_transform *t = trial->transform;
    void *input = trial->right[CVL_INPUT], *laid_out = trial->host + trial->block.in;
    if (t->kind == CONVOLO_FFT_C2R) {
        fill_randomly(t->type, trial->found, dense_bytes(trial, CVL_OUTPUT));
        CVL_TRY(transform_densely(t, CONVOLO_FFT_R2C, trial->found, input));
    } else {
        fill_randomly(t->type, input, dense_bytes(trial, CVL_INPUT));
    }
    cvl_transform_array_copy(&trial->side[CVL_INPUT], laid_out, &trial->dense[CVL_INPUT], input);
    cvl_transform_array_copy(&trial->dense[CVL_INPUT], input, &trial->side[CVL_INPUT], laid_out);
    memcpy(trial->found, input, dense_bytes(trial, CVL_INPUT));
    return transform_densely(t, t->kind, trial->found, trial->right[CVL_OUTPUT]);
}

convolo_status cvl_fft_trial_create(cvl_fft_trial *trial, const cvl_transform *transform, const cvl_backend *owner) {
    *trial = (cvl_fft_trial){.transform = transform, .owner = owner, .block = cvl_transform_block_of(transform)};
    for (cvl_side side = CVL_INPUT; side <= CVL_OUTPUT; side++) {
        trial->side[side] = cvl_transform_side(transform, side);
        trial->side[side].imaginary = trial->block.imaginary;
        trial->dense[side] = cvl_transform_array_dense(&trial->side[side]);
        trial->right[side] = cvl_allocate(dense_bytes(trial, side));
    }
    trial->found = cvl_allocate(dense_bytes(trial, transform->kind == CONVOLO_FFT_C2R ? CVL_INPUT : CVL_OUTPUT));
    trial->host = cvl_allocate(trial->block.bytes);
    trial->arrays = owner->memory == CONVOLO_MEMORY_HOST ? trial->host : owner->allocate(trial->block.bytes);
    if (!trial->right[CVL_INPUT] || !trial->right[CVL_OUTPUT] || !trial->found || !trial->host || !trial->arrays)
        return CONVOLO_OUT_OF_MEMORY;
    return find_right_result(trial);
}

void cvl_fft_trial_destroy(const cvl_fft_trial *trial) {
    if (trial->arrays && trial->arrays != trial->host)
        trial->owner->free(trial->arrays);
    cvl_free(trial->host);
    cvl_free(trial->found);
    cvl_free(trial->right[CVL_INPUT]);
    cvl_free(trial->right[CVL_OUTPUT]);
}

convolo_status cvl_fft_trial_reset(const cvl_fft_trial *trial) {
    memset(trial->found, 0xff, dense_bytes(trial, CVL_OUTPUT));
    cvl_transform_array_copy(&trial->side[CVL_OUTPUT], trial->host + trial->block.out, &trial->dense[CVL_OUTPUT],
                             trial->found);
    cvl_transform_array_copy(&trial->side[CVL_INPUT], trial->host + trial->block.in, &trial->dense[CVL_INPUT],
                             trial->right[CVL_INPUT]);
    if (trial->arrays != trial->host)
        CVL_TRY(trial->owner->copy(trial->arrays, trial->host, trial->block.bytes, NULL));
    return CONVOLO_OK;
}

convolo_status cvl_fft_trial_check(const cvl_fft_trial *trial, double *error) {
    const cvl_transform *t = trial->transform;
    if (trial->arrays != trial->host)
        CVL_TRY(trial->owner->copy(trial->host, trial->arrays, trial->block.bytes, NULL));
    cvl_transform_array_copy(&trial->dense[CVL_OUTPUT], trial->found, &trial->side[CVL_OUTPUT],
                             trial->host + trial->block.out);
    double difference = 0, norm = 0;
    for (size_t i = 0; i < dense_bytes(trial, CVL_OUTPUT) / cvl_real_bytes(t->type); i++) {
        double right = real_at(trial, trial->right[CVL_OUTPUT], i), off = real_at(trial, trial->found, i) - right;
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
    cvl_transform_array_copy(&trial->dense[CVL_INPUT], trial->found, &trial->side[CVL_INPUT],
                             trial->host + trial->block.in);
    if (memcmp(trial->found, trial->right[CVL_INPUT], dense_bytes(trial, CVL_INPUT)) != 0)
        return cvl_fail(CONVOLO_UNSUPPORTED, "it changed its input");
    return CONVOLO_OK;
}
