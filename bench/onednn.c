/* oneDNN's forward convolution, through the C interface of its versions 2 and 3. */
#include "bench/peers.h"
#include "config.h"

#include <math.h>

#ifdef CVL_HAVE_ONEDNN
#include <dnnl.h>
#include <omp.h>
#include <stdlib.h>

/* On one channel it has only a slow direct sum, which would take minutes with more taps. */
#define MOST_FILTER_TAPS 1024

enum { SOURCE, WEIGHTS, DESTINATION, OPERANDS };

typedef struct onednn {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_primitive_desc_t description;
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t arguments[OPERANDS];
    void *arrays[OPERANDS];
    bool failed;
} onednn;

typedef struct geometry {
    int rank[OPERANDS];
    dnnl_dims_t shape[OPERANDS], stride, gaps, before, after;
} geometry;

static geometry geometry_of(const bench_subject *s) {
    const workload *row = s->row;
    int dims = row->rank + 2, grouped = row->groups > 1;
    geometry g = {.rank = {dims, dims + grouped, dims}};
    g.shape[WEIGHTS][0] = row->groups;
    for (int d = 0; d < dims; d++) {
        g.shape[SOURCE][d] = s->x.shape[d];
        g.shape[WEIGHTS][d + grouped] = s->w.shape[d] / (d == 0 ? row->groups : 1);
        g.shape[DESTINATION][d] = s->y.shape[d];
    }
    for (int axis = 0; axis < row->rank; axis++) {
        g.stride[axis] = row->stride[axis];
        g.gaps[axis] = row->dilation[axis] - 1;
        g.before[axis] = s->before[axis];
        g.after[axis] = s->after[axis];
    }
    return g;
}

/* dnnl_success is 0. */
static bool describe(onednn *o, const geometry *g) {
    dnnl_memory_desc_t operand[OPERANDS] = {0};
    bool ok = true;
#if DNNL_VERSION_MAJOR >= 3
    for (int i = 0; i < OPERANDS; i++)
        ok = ok &&
             !dnnl_memory_desc_create_with_tag(&operand[i], g->rank[i], g->shape[i], dnnl_f32, dnnl_format_tag_any);
    ok = ok && !dnnl_convolution_forward_primitive_desc_create(
                   &o->description, o->engine, dnnl_forward_inference, dnnl_convolution_auto, operand[SOURCE],
                   operand[WEIGHTS], NULL, operand[DESTINATION], g->stride, g->gaps, g->before, g->after, NULL);
    for (int i = 0; i < OPERANDS; i++)
        dnnl_memory_desc_destroy(operand[i]);
    return ok;
#else
    dnnl_convolution_desc_t convolution;
    for (int i = 0; i < OPERANDS; i++)
        ok = ok && !dnnl_memory_desc_init_by_tag(&operand[i], g->rank[i], g->shape[i], dnnl_f32, dnnl_format_tag_any);
    return ok &&
           !dnnl_dilated_convolution_forward_desc_init(&convolution, dnnl_forward_inference, dnnl_convolution_auto,
                                                       &operand[SOURCE], &operand[WEIGHTS], NULL, &operand[DESTINATION],
                                                       g->stride, g->gaps, g->before, g->after) &&
           !dnnl_primitive_desc_create(&o->description, &convolution, NULL, o->engine, NULL);
#endif
}

static bool prepare(onednn *o, const geometry *g) {
    static const dnnl_query_t queries[OPERANDS] = {dnnl_query_src_md, dnnl_query_weights_md, dnnl_query_dst_md};
    static const int roles[OPERANDS] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};
    if (dnnl_engine_create(&o->engine, dnnl_cpu, 0) ||
        dnnl_stream_create(&o->stream, o->engine, dnnl_stream_default_flags) || !describe(o, g) ||
        dnnl_primitive_create(&o->primitive, o->description))
        return false;
    for (int i = 0; i < OPERANDS; i++) {
        const void *layout = dnnl_primitive_desc_query_md(o->description, queries[i], 0);
        o->arrays[i] = bench_random_array(CONVOLO_F32, (int64_t)(dnnl_memory_desc_get_size(layout) / sizeof(float)));
        o->arguments[i].arg = roles[i];
        if (dnnl_memory_create(&o->arguments[i].memory, layout, o->engine, o->arrays[i]))
            return false;
    }
    return true;
}

static void execute(void *argument) {
    onednn *o = argument;
    if (dnnl_primitive_execute(o->primitive, o->stream, OPERANDS, o->arguments) || dnnl_stream_wait(o->stream))
        o->failed = true;
}

double bench_onednn_seconds(const bench_subject *subject, int threads) {
    const workload *row = subject->row;
    if (row->type != CONVOLO_F32 ||
        (row->in_channels == row->groups && subject->w.elements > MOST_FILTER_TAPS * row->out_channels))
        return NAN;
    int usual_threads = omp_get_max_threads();
    omp_set_num_threads(threads);
    onednn o = {0};
    geometry g = geometry_of(subject);
    double seconds = prepare(&o, &g) ? bench_best_seconds(execute, &o) : NAN;
    for (int i = 0; i < OPERANDS; i++) {
        dnnl_memory_destroy(o.arguments[i].memory);
        free(o.arrays[i]);
    }
    dnnl_primitive_destroy(o.primitive);
    dnnl_primitive_desc_destroy(o.description);
    dnnl_stream_destroy(o.stream);
    dnnl_engine_destroy(o.engine);
    omp_set_num_threads(usual_threads);
    return o.failed ? NAN : seconds;
}

#else

double bench_onednn_seconds(const bench_subject *subject, int threads) {
    (void)subject, (void)threads;
    return NAN;
}

#endif
