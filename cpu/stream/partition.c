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

/* Nanoseconds for each vector of work, measured on a Zen 4. Only their ratios matter. */
#define HEAD_COST 0.45      /* one tap */
#define TRANSFORM_COST 0.9  /* for each doubling of the size, with the copies around it */
#define PRODUCT_COST 1.9    /* one complex product, from the second cache */
#define LEVEL_CALL_COST 40. /* for each transform, whatever its size */
#define WALK_COST 2.        /* for each output of a walk, whatever its taps */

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

double cvl_partition_transform_cost(convolo_type type, int64_t size) {
    return LEVEL_CALL_COST + TRANSFORM_COST * vectors(type, size) * log2((double)size);
}

double cvl_partition_product_cost(convolo_type type, int64_t frequencies) {
    return PRODUCT_COST * vectors(type, frequencies);
}

static double predict(const cvl_stream_shape *shape, const cvl_partitioning *p, int64_t block) {
    convolo_type type = shape->config.type;
    double routes = (double)shape->routes * (double)shape->outputs;
    if (shape->up > 1)
        return WALK_COST * (double)shape->outputs + 2 * HEAD_COST * routes * ceil(vectors(type, p->head));
    double idle_lanes = (double)cvl_round_up(block, cvl_lanes(type)) / (double)block;
    double cost = HEAD_COST * routes * vectors(type, p->head) * idle_lanes;
    for (int l = 0; l < p->levels; l++)
        cost += ((double)(shape->inputs + shape->outputs) * cvl_partition_transform_cost(type, p->size[l]) +
                 routes * (double)p->count[l] * cvl_partition_product_cost(type, p->size[l])) /
                (double)p->size[l];
    return cost;
}

/* A last partition that ran past the filter's end would hold on to old samples, and their round-off, for that much
   longer. So the last level moves: a little earlier if it can spare the time, else later, which may leave it nothing.
 */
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
    p->nanoseconds = predict(shape, p, block);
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
