/* Intel IPP's FIR and image filters, for the basic rows. */
#include "bench/ipp.h"

#include "bench/peers.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const int ipp_types[] = {
    [CONVOLO_F32] = IPP_32F, [CONVOLO_F64] = 19, [CONVOLO_C64] = IPP_32FC, [CONVOLO_C128] = 20};
static const char *const ipp_suffixes[] = {
    [CONVOLO_F32] = "32f", [CONVOLO_F64] = "64f", [CONVOLO_C64] = "32fc", [CONVOLO_C128] = "64fc"};

/* Above this many taps its direct filters lose to its transforms many times over, and take seconds. */
enum { MOST_DIRECT_TAPS = 1024 };

typedef int transform_size(ipp_size x, ipp_size kernel, int type, int channels, int algorithm, int *buffer_bytes);
typedef int transform_run(const void *x, int x_pitch, ipp_size x_size, const void *w, int w_pitch, ipp_size kernel,
                          void *y, int y_pitch, int algorithm, void *buffer);

static bool loaded;

void bench_load_ipp(void) {
    loaded = dlopen("libipps.so.12", RTLD_NOW | RTLD_GLOBAL) && dlopen("libippi.so.12", RTLD_NOW | RTLD_GLOBAL) &&
             dlopen("libippcv.so.12", RTLD_NOW | RTLD_GLOBAL);
}

/* One plane's filter stands for all of a row's planes: they differ only in their weights. */
typedef struct ipp_filter {
    const bench_subject *subject;
    convolo_type type;
    int element_bytes;
    ipp_size input, kernel, output; /* the input is padded for the transform, and as long as the output for FIRs */
    int64_t planes;
    void *x, *y, *spec, *buffer;
    void *run;
    bool failed;
} ipp_filter;

static void *find(const ipp_filter *f, const char *prefix, bool typed, const char *suffix) {
    char name[64];
    (void)snprintf(name, sizeof name, "%s%s%s", prefix, typed ? ipp_suffixes[f->type] : "", suffix);
    return dlsym(RTLD_DEFAULT, name);
}

static void *plane_of(const ipp_filter *f, void *planes, ipp_size size, int64_t plane) {
    return (char *)planes + plane * size.width * size.height * f->element_bytes;
}

static void run_fir(void *argument) {
    ipp_filter *f = argument;
    for (int64_t p = 0; p < f->planes; p++)
        f->failed |= ((fir_run *)f->run)(plane_of(f, f->x, f->input, p), plane_of(f, f->y, f->output, p),
                                         f->output.width, f->spec, NULL, NULL, f->buffer) < 0;
}

static void run_image(void *argument) {
    ipp_filter *f = argument;
    const double zero = 0;
    for (int64_t p = 0; p < f->planes; p++)
        f->failed |= ((image_run *)f->run)(plane_of(f, f->x, f->input, p), f->input.width * f->element_bytes,
                                           plane_of(f, f->y, f->output, p), f->output.width * f->element_bytes,
                                           f->output, IPP_BORDER_CONSTANT, &zero, f->spec, f->buffer) < 0;
}

static void run_transform(void *argument) {
    ipp_filter *f = argument;
    for (int64_t p = 0; p < f->planes; p++)
        f->failed |= ((transform_run *)f->run)(plane_of(f, f->x, f->input, p), f->input.width * f->element_bytes,
                                               f->input, f->subject->w.data, f->kernel.width * f->element_bytes,
                                               f->kernel, plane_of(f, f->y, f->output, p),
                                               f->output.width * f->element_bytes, IPP_FFT | IPP_VALID, f->buffer) < 0;
}

static void allocate(ipp_filter *f, int spec_bytes, int buffer_bytes) {
    f->x = bench_random_array(f->type, f->planes * f->input.width * f->input.height);
    f->y = bench_random_array(f->type, f->planes * f->output.width * f->output.height);
    f->spec = bench_random_array(CONVOLO_F32, spec_bytes / 4 + 1);
    f->buffer = bench_random_array(CONVOLO_F32, buffer_bytes / 4 + 1);
}

static double time_and_free(ipp_filter *f, int init_status, bench_call call) {
    double seconds = init_status >= 0 && f->run ? bench_best_seconds(call, f) : NAN;
    free(f->x);
    free(f->y);
    free(f->spec);
    free(f->buffer);
    return f->failed ? NAN : seconds;
}

static double time_fir(ipp_filter f, int algorithm) {
    fir_size *size = (fir_size *)find(&f, "ippsFIRSRGetSize", false, "");
    fir_init *init = (fir_init *)find(&f, "ippsFIRSRInit_", true, "");
    int spec_bytes, buffer_bytes;
    if (!size || !init || size(f.kernel.width, ipp_types[f.type], &spec_bytes, &buffer_bytes) < 0)
        return NAN;
    allocate(&f, spec_bytes, buffer_bytes);
    f.run = find(&f, "ippsFIRSR_", true, "");
    return time_and_free(&f, init(f.subject->w.data, f.kernel.width, algorithm, f.spec), run_fir);
}

static double time_decimator(ipp_filter f, int stride) {
    decimator_size *size = (decimator_size *)find(&f, "ippsFIRMRGetSize", false, "");
    decimator_init *init = (decimator_init *)find(&f, "ippsFIRMRInit_", true, "");
    int spec_bytes, buffer_bytes;
    if (!size || !init || size(f.kernel.width, 1, stride, ipp_types[f.type], &spec_bytes, &buffer_bytes) < 0)
        return NAN;
    f.input.width *= stride;
    allocate(&f, spec_bytes, buffer_bytes);
    f.run = find(&f, "ippsFIRMR_", true, "");
    return time_and_free(&f, init(f.subject->w.data, f.kernel.width, 1, 0, stride, 0, f.spec), run_fir);
}

static double time_image(ipp_filter f) {
    image_size *size = (image_size *)find(&f, "ippiFilterBorderGetSize", false, "");
    image_init *init = (image_init *)find(&f, "ippiFilterBorderInit_", true, "");
    int spec_bytes, buffer_bytes, type = ipp_types[f.type];
    if (!size || !init || size(f.kernel, f.output, type, type, 1, &spec_bytes, &buffer_bytes) < 0)
        return NAN;
    allocate(&f, spec_bytes, buffer_bytes);
    f.run = find(&f, "ippiFilterBorder_", true, "_C1R");
    return time_and_free(&f, init(f.subject->w.data, f.kernel, type, 1, IPP_ROUND_NEAR, f.spec), run_image);
}

static double time_transform(ipp_filter f) {
    transform_size *size = (transform_size *)find(&f, "ippiConvGetBufferSize", false, "");
    int buffer_bytes;
    f.input = (ipp_size){f.output.width + f.kernel.width - 1, f.output.height + f.kernel.height - 1};
    if (!size || size(f.input, f.kernel, ipp_types[f.type], 1, IPP_FFT | IPP_VALID, &buffer_bytes) < 0)
        return NAN;
    allocate(&f, 0, buffer_bytes);
    f.run = find(&f, "ippiConv_", true, "_C1R");
    return time_and_free(&f, 0, run_transform);
}

double bench_ipp_seconds(const bench_subject *s) {
    const workload *row = s->row;
    int last = row->rank - 1, element_bytes = bench_element_bytes(row->type);
    if (!loaded || row->rank > 2 || row->groups != row->in_channels || row->dilation[0] > 1 ||
        row->dilation[last] > 1 || (s->x.elements + s->y.elements + s->w.elements) * element_bytes > INT_MAX / 2)
        return NAN;
    ipp_size kernel = {(int)row->taps[last], last ? (int)row->taps[0] : 1};
    ipp_size output = {(int)s->y.shape[last + 2], last ? (int)s->y.shape[2] : 1};
    ipp_filter f = {s, row->type, element_bytes, output, kernel, output, row->batch * row->out_channels};
    bool few_taps = kernel.width * kernel.height <= MOST_DIRECT_TAPS;
    if (row->rank == 1 && row->stride[0] > 1)
        return row->stride[0] <= row->size[0] ? time_decimator(f, (int)row->stride[0]) : NAN;
    if (row->rank == 1)
        return fmin(few_taps ? time_fir(f, IPP_DIRECT) : NAN, time_fir(f, IPP_FFT));
    if (row->stride[0] > 1 || row->stride[1] > 1)
        return NAN;
    return fmin(few_taps ? time_image(f) : NAN, time_transform(f));
}
