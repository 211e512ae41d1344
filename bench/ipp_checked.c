/* Intel IPP on rows with storage types, interleaved channels, factors, a fill value or resampling. Each function that
   might serve a row runs on the subject's data, and counts only if its result is the row's. */
#include "bench/ipp.h"
#include "bench/peers.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Wide enough for weights that were rounded to integers, and far below what another border or kernel gives. */
static const double INTEGER_TOLERANCE = 5e-3, FLOAT_TOLERANCE = 1e-4;

typedef struct trial {
    const bench_subject *subject;
    int type, channels, border;
    const char *type_name;
    array x, y;            /* what IPP sees: (planes, ...) */
    ipp_size size, kernel; /* of an image; a signal has its count of steps as the width */
    double fill[4];        /* holds a pixel of any type */
    void *run, *spec, *buffer;
    bench_call call;
    bool failed;
} trial;

static void *find(const char *name) { return dlsym(RTLD_DEFAULT, name); }

static void *find_typed(const trial *t, const char *prefix) {
    char name[64];
    (void)snprintf(name, sizeof name, t->subject->row->rank == 1 ? "%s_%s" : "%s_%s_C%dR", prefix, t->type_name,
                   t->channels);
    return find(name);
}

static void *plane_of(const array *a, int64_t plane) { return array_slice(a, 0, plane, 1).data; }

static void allocate(trial *t, int spec_bytes, int buffer_bytes) {
    t->spec = bench_random_array(CONVOLO_F32, spec_bytes / 4 + 1);
    t->buffer = bench_random_array(CONVOLO_F32, buffer_bytes / 4 + 1);
}

static void clear(const array *a) {
    array zero = *a;
    zero.data = (double[2]){0};
    for (int d = 0; d < zero.rank; d++)
        zero.stride[d] = 0;
    array_copy(a, &zero);
}

/* A signal's result goes back into the subject's layout. */
static bool gives_the_result(trial *t) {
    array y = bench_view(t->subject, &t->subject->y);
    clear(&t->y);
    t->call(t);
    array_remove_axis(&y, 0);
    if (t->y.owned)
        array_copy(&y, &t->y);
    double tolerance = storage_is_integer(t->y.storage) ? INTEGER_TOLERANCE : FLOAT_TOLERANCE;
    return !t->failed && bench_sampled_error(t->subject) <= tolerance;
}

static double time_and_free(trial *t, int init_status) {
    double seconds = init_status >= 0 && t->run && gives_the_result(t) ? bench_best_seconds(t->call, t) : NAN;
    if (getenv("IPPDEBUG"))
        fprintf(stderr, "init %d run %p failed %d error %g: %g us\n", init_status, t->run, t->failed,
                bench_sampled_error(t->subject), seconds * 1e6);
    free(t->spec);
    free(t->buffer);
    return seconds;
}

/* ---- Images ---- */

static int pitch_of(const trial *t) { return t->size.width * t->channels * (int)array_element_bytes(&t->x); }

static void run_image(void *argument) {
    trial *t = argument;
    for (int64_t p = 0; p < t->x.shape[0]; p++)
        t->failed |= ((image_run *)t->run)(plane_of(&t->x, p), pitch_of(t), plane_of(&t->y, p), pitch_of(t), t->size,
                                           t->border, t->fill, t->spec, t->buffer) < 0;
}

static void run_separable_planes(void *argument) {
    trial *t = argument;
    double fill = t->subject->row->fill[0];
    for (int64_t p = 0; p < t->x.shape[0]; p++) {
        void *x = plane_of(&t->x, p), *y = plane_of(&t->y, p);
        t->failed |= (t->type == IPP_32F ? ((float_plane_run *)t->run)(x, pitch_of(t), y, pitch_of(t), t->size,
                                                                       t->border, (float)fill, t->spec, t->buffer)
                                         : ((integer_plane_run *)t->run)(x, pitch_of(t), y, pitch_of(t), t->size,
                                                                         t->border, (int)fill, t->spec, t->buffer)) < 0;
    }
}

static void run_box(void *argument) {
    trial *t = argument;
    for (int64_t p = 0; p < t->x.shape[0]; p++)
        t->failed |= ((box_run *)t->run)(plane_of(&t->x, p), pitch_of(t), plane_of(&t->y, p), pitch_of(t), t->size,
                                         t->kernel, t->border, t->fill, t->buffer) < 0;
}

/* Some of the weights, for free: floats, or integers over 2^bits. Their rounding errors are carried on, which keeps
   the sum. */
static void *weights_for(const trial *t, int first, int count, int bits) {
    const float *w = (const float *)t->subject->w.data + first;
    void *copy = bench_random_array(CONVOLO_F32, count);
    double carried = 0;
    for (int k = 0; k < count; k++) {
        double exact = ldexp(w[k], bits) + carried;
        storage_store(bits ? CONVOLO_STORAGE_I16 : CONVOLO_STORAGE_F32, copy, k, exact);
        carried = bits ? exact - rint(exact) : 0;
    }
    return copy;
}

static double time_dense(trial t, int bits) {
    int spec_bytes, buffer_bytes;
    if (((image_size *)find("ippiFilterBorderGetSize"))(t.kernel, t.size, t.type, bits ? IPP_16S : IPP_32F, t.channels,
                                                        &spec_bytes, &buffer_bytes) < 0)
        return NAN;
    allocate(&t, spec_bytes, buffer_bytes);
    t.run = find_typed(&t, "ippiFilterBorder");
    t.call = run_image;
    void *w = weights_for(&t, 0, t.kernel.width * t.kernel.height, bits);
    int status = bits ? ((integer_image_init *)find("ippiFilterBorderInit_16s"))(w, t.kernel, 1 << bits, t.type,
                                                                                 t.channels, IPP_ROUND_NEAR, t.spec)
                      : ((image_init *)find("ippiFilterBorderInit_32f"))(w, t.kernel, t.type, t.channels,
                                                                         IPP_ROUND_NEAR, t.spec);
    free(w);
    return time_and_free(&t, status);
}

static double time_separable(trial t, int bits) {
    int kernel_type = bits ? IPP_16S : IPP_32F, spec_bytes, buffer_bytes;
    if (((separable_spec_size *)find("ippiFilterSeparableGetSpecSize"))(t.kernel, kernel_type, t.channels,
                                                                        &spec_bytes) < 0 ||
        ((separable_buffer_size *)find("ippiFilterSeparableGetBufferSize"))(t.size, t.kernel, t.type, kernel_type,
                                                                            t.channels, &buffer_bytes) < 0)
        return NAN;
    allocate(&t, spec_bytes, buffer_bytes);
    t.run = find_typed(&t, "ippiFilterSeparable");
    t.call = t.channels == 1 ? run_separable_planes : run_image;
    void *column = weights_for(&t, 0, t.kernel.height, bits),
         *row = weights_for(&t, t.kernel.height, t.kernel.width, bits);
    int status = bits ? ((integer_separable_init *)find("ippiFilterSeparableInit_16s"))(
                            row, column, t.kernel, 1 << bits, 0, t.type, t.channels, t.spec)
                      : ((separable_init *)find("ippiFilterSeparableInit_32f"))(row, column, t.kernel, t.type,
                                                                                t.channels, t.spec);
    free(row);
    free(column);
    return time_and_free(&t, status);
}

static double time_gaussian(trial t) {
    int spec_bytes, buffer_bytes;
    unsigned taps = (unsigned)t.kernel.width;
    if (((gaussian_size *)find("ippiFilterGaussianGetBufferSize"))(t.size, taps, t.type, t.channels, &spec_bytes,
                                                                   &buffer_bytes) < 0)
        return NAN;
    allocate(&t, spec_bytes, buffer_bytes);
    t.run = find_typed(&t, "ippiFilterGaussian");
    t.call = run_image;
    return time_and_free(&t, ((gaussian_init *)find("ippiFilterGaussianInit"))(t.size, taps, (float)bench_sigma(taps),
                                                                               t.border, t.type, t.channels, t.spec,
                                                                               t.buffer));
}

static double time_box(trial t) {
    int buffer_bytes;
    if (((box_size *)find("ippiFilterBoxBorderGetBufferSize"))(t.size, t.kernel, t.type, t.channels, &buffer_bytes) < 0)
        return NAN;
    allocate(&t, 0, buffer_bytes);
    t.run = find_typed(&t, "ippiFilterBoxBorder");
    t.call = run_box;
    return time_and_free(&t, 0);
}

/* Its integer kernels may be faster when their weights are small, so several sizes are tried. */
static double time_filters(trial t) {
    static const int weight_bits[] = {0, 6, 8, 14};
    const workload *row = t.subject->row;
    if (row->separable && (row->factor[0] != CONVOLO_FACTOR_TAPS || row->factor[1] != CONVOLO_FACTOR_TAPS))
        return time_box(t);
    double best = row->separable ? time_gaussian(t) : NAN;
    for (size_t i = 0; i < (t.type == IPP_32F ? 1 : sizeof weight_bits / sizeof *weight_bits); i++)
        best = fmin(best, row->separable ? time_separable(t, weight_bits[i]) : time_dense(t, weight_bits[i]));
    return best;
}

static double time_image(trial t) {
    static const int borders[] = {IPP_BORDER_CONSTANT, IPP_BORDER_MIRROR, IPP_BORDER_REPLICATE, IPP_BORDER_WRAP,
                                  IPP_BORDER_SYMMETRIC};
    const workload *row = t.subject->row;
    bool is_interleaved = t.x.stride[0] == 1;
    t.channels = is_interleaved ? (int)row->in_channels : 1;
    t.size = (ipp_size){(int)row->size[1], (int)row->size[0]};
    t.kernel = (ipp_size){(int)row->taps[1], (int)row->taps[0]};
    t.border = borders[row->mode[0]];
    if (t.channels > 4 || bench_is_complex(row->type) || !array_has_shape(&t.x, t.y.rank, t.y.shape))
        return NAN;
    for (int c = 0; c < t.channels; c++)
        storage_store(t.x.storage, t.fill, c, row->fill[0]);
    if (is_interleaved) {
        array_insert_axis(&t.x, 0, 1);
        array_insert_axis(&t.y, 0, 1);
    }
    return time_filters(t);
}

/* ---- Signals ---- */

static void run_fir(void *argument) {
    trial *t = argument;
    for (int64_t p = 0; p < t->x.shape[0]; p++)
        t->failed |= ((fir_run *)t->run)(plane_of(&t->x, p), plane_of(&t->y, p), t->size.width, t->spec, NULL, NULL,
                                         t->buffer) < 0;
}

/* An algorithm of 0 is the resampler. */
static double time_fir(trial t, const array *response, int algorithm) {
    const workload *row = t.subject->row;
    bool is_complex = bench_is_complex(row->type);
    int taps = (int)row->taps[0], up = (int)row->up[0], down = (int)row->stride[0], spec_bytes, buffer_bytes;
    int type = is_complex ? IPP_32FC : IPP_32F;
    if ((algorithm
             ? ((fir_size *)find("ippsFIRSRGetSize"))(taps, type, &spec_bytes, &buffer_bytes)
             : ((decimator_size *)find("ippsFIRMRGetSize"))(taps, up, down, type, &spec_bytes, &buffer_bytes)) < 0)
        return NAN;
    allocate(&t, spec_bytes, buffer_bytes);
    t.run = find_typed(&t, algorithm ? "ippsFIRSR" : "ippsFIRMR");
    t.call = run_fir;
    t.size.width = (int)row->size[0] / down;
    void *init = algorithm ? find(is_complex ? "ippsFIRSRInit_32fc" : "ippsFIRSRInit_32f")
                           : find(is_complex ? "ippsFIRMRInit_32fc" : "ippsFIRMRInit_32f");
    return time_and_free(&t, algorithm ? ((fir_init *)init)(response->data, taps, algorithm, t.spec)
                                       : ((decimator_init *)init)(response->data, taps, up, 0, down, 0, t.spec));
}

/* It has no filter for interleaved signals, so it gets the channels apart, at no cost. */
static double time_signal(trial t) {
    const workload *row = t.subject->row;
    if (row->padding[0] != CONVOLO_PAD_CAUSAL || row->size[0] % row->stride[0] != 0 || row->separable)
        return NAN;
    array response = bench_view(t.subject, &t.subject->w);
    response.shape[0] = 1;
    array_reverse_axis(&response, 2);
    double best = NAN;
    if (array_pack(&response, row->type) && array_pack_as(&t.x, row->type, t.x.storage) && array_allocate(&t.y))
        best = row->up[0] > 1 || row->stride[0] > 1
                   ? time_fir(t, &response, 0)
                   : fmin(time_fir(t, &response, IPP_DIRECT), time_fir(t, &response, IPP_FFT));
    array_free(&response);
    array_free(&t.x);
    array_free(&t.y);
    return best;
}

double bench_checked_ipp_seconds(const bench_subject *s) {
    static const struct {
        int type;
        const char *names[2];
    } types[CONVOLO_STORAGE_F64 + 1] = {[CONVOLO_STORAGE_U8] = {IPP_8U, {"8u", "8uc"}},
                                        [CONVOLO_STORAGE_U16] = {IPP_16U, {"16u", "16uc"}},
                                        [CONVOLO_STORAGE_I16] = {IPP_16S, {"16s", "16sc"}},
                                        [CONVOLO_STORAGE_F32] = {IPP_32F, {"32f", "32fc"}}};
    const workload *row = s->row;
    trial t = {s, types[s->x.storage].type, .type_name = types[s->x.storage].names[bench_is_complex(row->type)],
               .x = bench_view(s, &s->x), .y = bench_view(s, &s->y)};
    if (!find("ippiFilterSeparableInit_32f") || !t.type || s->y.storage != s->x.storage || bench_is_double(row->type) ||
        row->rank > 2 || row->batch != 1 || row->groups != row->in_channels || row->groups != row->out_channels ||
        s->x.elements + s->y.elements + s->w.elements > INT_MAX / 16)
        return NAN;
    array_remove_axis(&t.x, 0);
    array_remove_axis(&t.y, 0);
    return row->rank == 1 ? time_signal(t) : time_image(t);
}
