/* Lists and prices a stream's partitionings. */
#include "cpu/stream/partition.h"

#include "kernels/dispatch.h"

#include <math.h>

#define SMALLEST_PARTITION 64 /* fills the widest vectors' lane FFT */
#define LARGEST_PARTITION 65536
/* A transform cannot be spread over calls, and nor can any of the first level's work. These bound both sizes, in
   usual blocks, so that no call takes much longer than the others; small sizes are always allowed. */
#define BLOCKS_IN_FIRST_PARTITION 2
#define BLOCKS_IN_ANY_PARTITION 128
#define HARMLESS_PARTITION 2048

/* For each vector of work. */
#define HEAD_SLOTS 1.6            /* for multiply-adds, that one tap takes */
#define TRANSFORM_BUTTERFLIES 0.8 /* for each doubling of the size, with the copies around it */
#define PRODUCT_LOADS 3.          /* of one complex product */
#define TRANSFORM_STEPS 140.      /* for each transform, whatever its size */
#define WALK_STEPS 7.             /* for each output of a walk, whatever its taps */
#define COPY_STEPS 40.            /* for each input and output of a chunk */

cvl_stream_shape cvl_stream_shape_of(const convolo_stream_config *config) {
    cvl_stream_shape shape = {.config = *config, .parts = cvl_is_complex(config->type) ? 2 : 1};
    shape.tap_parts = config->real_taps ? 1 : shape.parts;
    shape.up = cvl_max(config->upsampling, 1);
    shape.step = shape.up > 1 ? 1 : config->decimation;
    shape.phases = cvl_min(shape.step, config->taps);
    shape.rows = cvl_min(shape.up, config->taps);
    shape.inputs = config->in_channels * shape.parts * shape.phases;
    shape.outputs = config->out_channels * shape.parts;
    int64_t sources = config->in_channels / config->groups * shape.phases;
    shape.routes = sources * shape.tap_parts;
    shape.filters = config->out_channels * sources * (shape.tap_parts == 2 ? 3 : 1);
    shape.taps = cvl_ceil_div(config->taps, shape.step * shape.up);
    return shape;
}

static double vectors(convolo_type type, int64_t reals) { return (double)reals / (double)cvl_lanes(type); }

static void count_transforms(cvl_work *work, convolo_type type, int64_t size, double count) {
    work->of[CVL_CALL_STEPS] += count * TRANSFORM_STEPS;
    work->of[CVL_BUTTERFLIES] += count * TRANSFORM_BUTTERFLIES * vectors(type, size) * log2((double)size);
}

double cvl_partition_transform_cost(convolo_type type, int64_t size) {
    cvl_work work = {0};
    count_transforms(&work, type, size, 1);
    return cvl_rough_ns(&work);
}

double cvl_partition_product_cost(convolo_type type, int64_t frequencies) {
    return cvl_rough_ns(&(cvl_work){.of = {[CVL_LOADS] = 1.5 * PRODUCT_LOADS * vectors(type, frequencies)}});
}

cvl_work cvl_partitioning_work(const cvl_stream_shape *shape, const cvl_partitioning *p) {
    const convolo_stream_config *c = &shape->config;
    const double routes = (double)shape->routes * (double)shape->outputs,
                 ports = (double)(shape->inputs + shape->outputs);
    const double frames = (double)c->block * (double)shape->up / (double)c->decimation;
    cvl_work work = {
        .of = {[CVL_CALL_STEPS] = COPY_STEPS * ports,
               [CVL_PICKS] = frames * (double)shape->outputs + (double)(c->block * c->in_channels * shape->parts)}};
    if (shape->up > 1) {
        work.of[CVL_LOOP_STEPS] = frames * WALK_STEPS * (double)shape->outputs;
        work.of[CVL_MULTIPLY_ADDS] = frames * 2 * HEAD_SLOTS * routes * ceil(vectors(c->type, p->head));
        return work;
    }
    work.of[CVL_MULTIPLY_ADDS] = HEAD_SLOTS * routes * (double)p->head * ceil(frames / (double)cvl_lanes(c->type));
    const double spectrum_bytes = 2 * (double)cvl_real_bytes(c->type);
    const double held = spectrum_bytes * (double)(shape->filters + shape->inputs) * (double)(shape->taps - p->head);
    for (int l = 0; l < p->levels; l++) {
        const double frequencies = frames * routes * (double)p->count[l];
        count_transforms(&work, c->type, p->size[l], frames * ports / (double)p->size[l]);
        work.of[CVL_LOADS] += PRODUCT_LOADS * frequencies / (double)cvl_lanes(c->type);
        cvl_add_traffic(&work, CVL_REREAD_BYTES, 2 * frequencies * spectrum_bytes, held);
    }
    return work;
}

/* A last partition that ran past the filter's end would hold on to old samples, and their round-off, for that much
   longer. So the last level moves: a little earlier if it can spare the time, else later, which may leave it
   nothing. */
static void end_with_filter(cvl_partitioning *p, int64_t taps) {
    for (int l = p->levels - 1; l >= 0; p->levels = l--) {
        int64_t size = p->size[l], earliest = l == 0 ? size : size + size / 2;
        p->count[l] = cvl_min(cvl_ceil_div(taps - p->start[l], size), (taps - earliest) / size);
        p->start[l] = taps - p->count[l] * size;
        if (l == 0)
            p->head = p->start[l];
        else
            p->count[l - 1] = cvl_ceil_div(p->start[l] - p->start[l - 1], p->size[l - 1]);
        if (p->count[l] > 0)
            return;
        p->size[l] = 0;
    }
}

bool cvl_partitioning_of(const cvl_stream_shape *shape, const cvl_parameters *sizes, cvl_partitioning *p) {
    int64_t block = cvl_ceil_div(shape->config.block, shape->config.decimation);
    *p = (cvl_partitioning){.head = sizes->value[0] ? sizes->value[0] : shape->taps};
    for (int l = 0; l < CVL_MAX_LEVELS && sizes->value[l]; l++) {
        int64_t size = sizes->value[l], least = l == 0 ? SMALLEST_PARTITION : 2 * p->size[l - 1];
        int64_t most = l == 0 ? cvl_max(SMALLEST_PARTITION, BLOCKS_IN_FIRST_PARTITION * block)
                              : cvl_max(HARMLESS_PARTITION, BLOCKS_IN_ANY_PARTITION * block);
        int64_t start = l == 0 ? size : 2 * size;
        if (size < least || size > cvl_min(most, LARGEST_PARTITION) || (size & (size - 1)) || start >= shape->taps ||
            shape->up > 1)
            return false;
        if (l > 0)
            p->count[l - 1] = (start - p->start[l - 1]) / p->size[l - 1];
        p->size[l] = size;
        p->start[l] = start;
        p->levels++;
    }
    end_with_filter(p, shape->taps);
    const cvl_work work = cvl_partitioning_work(shape, p);
    p->nanoseconds = cvl_rough_ns(&work);
    return true;
}

int cvl_best_partitionings(const cvl_stream_shape *shape, cvl_partitioning_filter fits, const void *data,
                           cvl_partitioning best[CVL_MAX_PARTITIONINGS]) {
    int count = 0;
    /* Each bit of `set` is a size. */
    for (int32_t set = 0; set < 2 * LARGEST_PARTITION; set += SMALLEST_PARTITION) {
        if (__builtin_popcount((unsigned)set) > CVL_MAX_LEVELS)
            continue;
        cvl_parameters sizes = {0};
        for (int32_t rest = set, l = 0; rest; rest &= rest - 1)
            sizes.value[l++] = rest & -rest;
        cvl_partitioning p;
        if (!cvl_partitioning_of(shape, &sizes, &p) || p.levels < __builtin_popcount((unsigned)set) ||
            (count == CVL_MAX_PARTITIONINGS && p.nanoseconds >= best[count - 1].nanoseconds) || !fits(data, &p))
            continue;
        count += count < CVL_MAX_PARTITIONINGS;
        int at = count - 1;
        for (; at > 0 && best[at - 1].nanoseconds > p.nanoseconds; at--)
            best[at] = best[at - 1];
        best[at] = p;
    }
    return count;
}
