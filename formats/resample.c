/* Brings an impulse response to another sample rate, through soxr. */
#include "formats/resample.h"

#include "config.h"

#ifdef CVL_HAVE_SOXR

#include <math.h>
#include <soxr.h>

enum { MAX_RATIO = 256 };
/* In samples of the lower rate: beyond it, the ringing of soxr's best filter is lost in a float's round-off. */
enum { RINGING = 160 };

static int64_t greatest_divisor(int64_t a, int64_t b) { return b ? greatest_divisor(b, a % b) : a; }

static bool convert(const array *to, int to_rate, const array *from, int from_rate) {
    soxr_io_spec_t types = soxr_io_spec(SOXR_FLOAT64_I, SOXR_FLOAT64_I);
    soxr_quality_spec_t quality = soxr_quality_spec(SOXR_VHQ, SOXR_ROLLOFF_NONE);
    types.scale = (double)from_rate / to_rate; /* more taps to a second must not make the filter louder */
    soxr_error_t error =
        soxr_oneshot(from_rate, to_rate, from->rank == 2 ? (unsigned)from->shape[1] : 1, from->data,
                     (size_t)from->shape[0], NULL, to->data, (size_t)to->shape[0], NULL, &types, &quality, NULL);
    return !error || format_fail("soxr: %s", error);
}

bool resample_response(array *response, int from_rate, int to_rate, int64_t *margin) {
    double ratio = (double)to_rate / from_rate;
    if (ratio > MAX_RATIO || ratio * MAX_RATIO < 1)
        return format_fail("the rates are more than %d times apart", MAX_RATIO);
    *margin = (int64_t)ceil(RINGING * fmax(ratio, 1));
    /* The silence around the response lasts a whole number of samples at both rates, so no delay comes in. */
    int64_t divisor = greatest_divisor(from_rate, to_rate), periods = *margin / (to_rate / divisor) + 2;
    int64_t from_silence = periods * (from_rate / divisor), to_silence = periods * (to_rate / divisor);
    int64_t from_taps = response->shape[0], to_taps = (int64_t)fmax(1, round((double)from_taps * ratio));
    array from = {0}, to = {0};
    bool done =
        array_create(&from, CONVOLO_F64, response->rank, (int64_t[]){from_taps + 2 * from_silence, response->shape[1]},
                     NULL) &&
        array_create(&to, CONVOLO_F64, response->rank, (int64_t[]){to_taps + 2 * to_silence, response->shape[1]}, NULL);
    if (done) {
        array middle = array_slice(&from, 0, from_silence, from_taps);
        array_copy(&middle, response);
        done = convert(&to, to_rate, &from, from_rate);
    }
    array_free(&from);
    if (!done) {
        array_free(&to);
        return false;
    }
    array_free(response);
    *response = array_slice(&to, 0, to_silence - *margin, to_taps + 2 * *margin);
    response->owned = to.owned;
    return true;
}

#else

bool resample_response(array *response, int from_rate, int to_rate, int64_t *margin) {
    (void)response, (void)from_rate, (void)to_rate, (void)margin;
    return format_fail("this build cannot resample; install libsoxr-dev and build again");
}

#endif
