/* Ordinary shapes of every class, which each take about 0.05 to 1 ms. Every algorithm is a contender in several. */
#include "api/calibration_probes.h"

#include "api/fft_kind.h"
#include "core/description.h"
#include "core/machine.h"
#include "tune/convolution.h"

#include <math.h>

typedef struct shape {
    int rank, size, taps, in, out, groups, stride, batch;
    convolo_operation operation;
} shape;

#define GRADIENT CONVOLO_WEIGHT_GRADIENT

/* Each is taken in both layouts. With one channel those are the same, and the second is in double precision. */
static const shape shapes[] = {
    {2, 30, 3, 64, 64, 1, 1, 1},
    {1, 150000, 9, 1, 1, 1, 1, 1},
    {2, 30, 3, 96, 96, 96, 1, 2},
    {2, 400, 5, 1, 1, 1, 1, 1},
    {2, 24, 3, 48, 48, 1, 1, 2, GRADIENT},
    {2, 40, 1, 96, 48, 1, 1, 1},
    {1, 120000, 70, 1, 1, 1, 1, 1},
    {2, 36, 7, 64, 64, 64, 1, 1},
    {2, 22, 5, 48, 64, 1, 1, 1},
    {2, 300, 11, 1, 1, 1, 1, 1},
    {2, 110, 3, 3, 32, 1, 1, 1},
    {1, 1500, 7, 48, 48, 1, 1, 1},
    {2, 30, 3, 64, 64, 64, 1, 4, GRADIENT},
    {2, 26, 3, 96, 96, 12, 1, 1},
    {1, 900, 31, 96, 96, 96, 1, 1},
    {2, 12, 3, 160, 160, 1, 1, 1},
    {1, 60000, 700, 1, 1, 1, 2, 1},
    {2, 260, 5, 3, 3, 3, 1, 1},
    {2, 44, 3, 32, 64, 1, 2, 1},
    {3, 12, 3, 32, 32, 1, 1, 1},
    {2, 50, 5, 48, 48, 48, 2, 2},
    {1, 800, 9, 32, 48, 1, 1, 2, GRADIENT},
    {3, 44, 5, 1, 1, 1, 1, 1},
    {2, 60, 7, 16, 3, 1, 1, 1},
    {2, 28, 13, 48, 48, 48, 1, 2},
    {2, 34, 7, 24, 24, 1, 1, 1},
    {1, 9000, 33, 1, 1, 1, 1, 12},
    {2, 6, 3, 192, 192, 1, 2, 2},
    {1, 2000, 25, 32, 32, 32, 1, 2, GRADIENT},
    {2, 700, 3, 1, 1, 1, 1, 1},
    {2, 48, 3, 16, 16, 1, 1, 2},
    {2, 18, 5, 32, 64, 1, 2, 4, GRADIENT},
};

static const struct {
    convolo_fft_kind kind;
    int rank, n, count;
} transforms[] = {{CONVOLO_FFT_FORWARD, 1, 64, 1},   {CONVOLO_FFT_R2C, 1, 400, 40},   {CONVOLO_FFT_FORWARD, 1, 4096, 1},
                  {CONVOLO_FFT_FORWARD, 1, 24, 200}, {CONVOLO_FFT_FORWARD, 2, 48, 1}, {CONVOLO_FFT_R2C, 1, 128, 1},
                  {CONVOLO_FFT_FORWARD, 1, 240, 1},  {CONVOLO_FFT_FORWARD, 1, 32, 16}};

enum { CONVOLUTIONS = 2 * CVL_COUNT(shapes), PROBES = CONVOLUTIONS + CVL_COUNT(transforms) };
/* A stride through the probes. It shares no factor with their count, so it visits them all. */
#define SCATTERING 25

int cvl_probe_count(void) { return PROBES; }

static convolo_status make_convolution(const shape *s, bool second, cvl_probe *probe) {
    const bool is_double = second && s->in == 1 && s->out == 1;
    convolo_problem stated;
    cvl_description_init(&stated, is_double ? CONVOLO_F64 : CONVOLO_F32, s->rank,
                         (const int64_t[]){s->size, s->size, s->size}, (const int64_t[]){s->taps, s->taps, s->taps});
    stated.operation = s->operation;
    stated.batch = s->batch;
    stated.in_channels = s->in;
    stated.out_channels = s->out;
    stated.groups = s->groups;
    stated.layout = second ? CONVOLO_CHANNELS_LAST : CONVOLO_CHANNELS_FIRST;
    for (int a = 0; a < s->rank; a++) {
        stated.axis[a].stride = s->stride;
        stated.axis[a].padding = CONVOLO_PAD_SAME;
    }
    probe->kind = &cvl_convolutions;
    return cvl_resolve(&stated, &probe->problem.convolution, &(int64_t){0});
}

convolo_status cvl_make_probe(int index, cvl_probe *probe) {
    _Static_assert(PROBES % 5 != 0, "the probes need another scattering");
    index = index * SCATTERING % PROBES;
    if (index < CONVOLUTIONS)
        return make_convolution(&shapes[index / 2], index % 2, probe);
    index -= CONVOLUTIONS;
    const int64_t n = transforms[index].n;
    probe->kind = &cvl_transforms;
    probe->problem.transform = cvl_dense_transform(transforms[index].kind, CONVOLO_F32, transforms[index].rank,
                                                   (const int64_t[]){n, n}, transforms[index].count);
    cvl_transform_normalize(&probe->problem.transform);
    return CONVOLO_OK;
}

convolo_status cvl_make_bypass_probe(cvl_probe *probe) {
    const int side = 64 * (int)ceil(sqrt(1.5 * (double)cvl_this_machine()->l3_bytes / 8) / 64);
    return make_convolution(&(shape){2, side, 3, 1, 1, 1, 1, 1}, false, probe);
}
