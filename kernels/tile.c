/* The gather and the epilogue of a tile. Both move planes of channels by positions along the last axis. */
#include "kernels/tile.h"

#include "core/border.h"
#include "kernels/epilogue.h"

/* Strides are in reals, and `width` is the reals in an element. */
typedef struct plane {
    int64_t channels, count, width;
    int64_t to_channel, to_step, from_channel, from_step;
} plane;

/* A gather passes a constant NULL epilogue, and so compiles to plain copies. */
CVL_INLINE void put(const epilogue *e, vec value, vec bias, real *to, int64_t count) {
    if (e)
        value = epilogue_value(e, value, bias, to, count);
    if (count == LANES)
        vec_store(to, value);
    else
        vec_store_first(to, value, count);
}

CVL_INLINE vec splat_element(const real *element, int64_t width) {
    if (!element)
        return vec_zero();
    return width == 1 ? vec_splat(*element) : vec_splat_pair(element[0], element[1]);
}

CVL_INLINE void move_rows(const epilogue *e, const plane *p, real *to, const real *from, const real *bias) {
    int64_t reals = p->count * p->width;
    for (int64_t c = 0; c < p->channels; c++) {
        const real *source = from + c * p->from_channel;
        real *target = to + c * p->to_channel;
        vec row_bias = splat_element(bias ? bias + c * p->width : NULL, p->width);
        int64_t i = 0;
        for (; i + LANES <= reals; i += LANES)
            put(e, vec_load(source + i), row_bias, target + i, LANES);
        if (i < reals)
            put(e, vec_load_first(source + i, reals - i), row_bias, target + i, reals - i);
    }
}

CVL_INLINE void move_channels(const epilogue *e, const plane *p, real *to, const real *from, const real *bias) {
    int64_t reals = p->channels * p->width, whole = reals / LANES * LANES, rest = reals - whole;
    for (int64_t i = 0; i < p->count; i++) {
        const real *source = from + i * p->from_step;
        real *target = to + i * p->to_step;
        for (int64_t c = 0; c < whole; c += LANES)
            put(e, vec_load(source + c), bias ? vec_load(bias + c) : vec_zero(), target + c, LANES);
        if (rest > 0)
            put(e, vec_load_first(source + whole, rest), bias ? vec_load_first(bias + whole, rest) : vec_zero(),
                target + whole, rest);
    }
}

/* block[j][i] = from[i * stride + j], for i < rows and j < columns. */
CVL_INLINE void load_transposed(vec block[LANES], const real *from, int64_t stride, int64_t rows, int64_t columns) {
    if (rows == LANES && columns == LANES) {
        UNROLL
        for (int i = 0; i < LANES; i++)
            block[i] = vec_load(from + i * stride);
    } else {
        UNROLL
        for (int i = 0; i < LANES; i++)
            block[i] = i < rows ? vec_load_first(from + i * stride, columns) : vec_zero();
    }
    vec_transpose(block);
}

/* For real elements, where one side is contiguous along positions and the other along channels. */
CVL_INLINE void move_transposed(const epilogue *e, const plane *p, real *to, const real *from, const real *bias) {
    bool to_rows = p->from_channel == 1;
    int64_t to_stride = to_rows ? p->to_channel : p->to_step, from_stride = to_rows ? p->from_step : p->from_channel;
    for (int64_t c = 0; c < p->channels; c += LANES)
        for (int64_t i = 0; i < p->count; i += LANES) {
            int64_t channels = cvl_min(LANES, p->channels - c), count = cvl_min(LANES, p->count - i);
            int64_t rows = to_rows ? channels : count, columns = to_rows ? count : channels;
            vec block[LANES];
            load_transposed(block, from + c * p->from_channel + i * p->from_step, from_stride, columns, rows);
            real *target = to + c * p->to_channel + i * p->to_step;
            if (!bias && (!e || e->only_bias) && rows == LANES && columns == LANES) {
                UNROLL
                for (int row = 0; row < LANES; row++)
                    vec_store(target + row * to_stride, block[row]);
                continue;
            }
            vec stored[LANES], across = bias && !to_rows ? vec_load_first(bias + c, channels) : vec_zero();
            UNROLL
            for (int row = 0; row < LANES; row++)
                stored[row] = block[row];
            for (int64_t row = 0; row < rows; row++)
                put(e, stored[row], bias && to_rows ? vec_splat(bias[c + row]) : across, target + row * to_stride,
                    columns);
        }
}

/* Any strides: elements go through a vector one at a time, so that they meet the same epilogue. */
static void finish_scattered_row(const epilogue *e, const plane *p, real *to, const real *from, vec bias) {
    int64_t width = p->width, each = LANES / width;
    for (int64_t first = 0; first < p->count; first += each) {
        int64_t count = cvl_min(each, p->count - first);
        real sums[LANES] = {0}, values[LANES] = {0};
        for (int64_t i = 0; i < count; i++)
            for (int64_t part = 0; part < width; part++) {
                sums[i * width + part] = from[(first + i) * p->from_step + part];
                values[i * width + part] = e->reads_output ? to[(first + i) * p->to_step + part] : 0;
            }
        epilogue_store(e, vec_load(sums), bias, values);
        for (int64_t i = 0; i < count; i++)
            for (int64_t part = 0; part < width; part++)
                to[(first + i) * p->to_step + part] = values[i * width + part];
    }
}

CVL_INLINE void move_scattered(const epilogue *e, const plane *p, real *to, const real *from, const real *bias) {
    for (int64_t c = 0; c < p->channels; c++) {
        const real *source = from + c * p->from_channel;
        real *target = to + c * p->to_channel;
        if (e && !e->only_bias) {
            finish_scattered_row(e, p, target, source, splat_element(bias ? bias + c * p->width : NULL, p->width));
            continue;
        }
        for (int64_t part = 0; part < p->width; part++) {
            real offset = bias ? bias[c * p->width + part] : 0;
            for (int64_t i = 0; i < p->count; i++) {
                real value = source[i * p->from_step + part];
                target[i * p->to_step + part] = e ? value + offset : value;
            }
        }
    }
}

CVL_INLINE void move_plane(const epilogue *e, const plane *p, real *to, const real *from, const real *bias) {
    int64_t width = p->width;
    bool to_rows = p->to_step == width, from_rows = p->from_step == width;
    bool to_channels = p->to_channel == width, from_channels = p->from_channel == width;
    /* A transpose costs as much as moving a quarter of its block one by one. */
    bool fills_block =
        width == 1 && cvl_min(p->channels, LANES) * cvl_min(p->count, LANES) * 4 >= (int64_t)LANES * LANES;
    if (to_channels && from_channels && p->channels > 1)
        move_channels(e, p, to, from, bias);
    else if (to_rows && from_rows)
        move_rows(e, p, to, from, bias);
    else if (fills_block && (from_channels ? to_rows : to_channels && from_rows))
        move_transposed(e, p, to, from, bias);
    else
        move_scattered(e, p, to, from, bias);
}

static void clear_reals(real *to, int64_t reals) {
    for (int64_t i = 0; i < reals; i += LANES)
        put(NULL, vec_zero(), vec_zero(), to + i, cvl_min(LANES, reals - i));
}

static void clear_plane(const plane *p, real *to) {
    if (p->to_channel == p->width && p->channels > 1) {
        for (int64_t i = 0; i < p->count; i++)
            clear_reals(to + i * p->to_step, p->channels * p->width);
        return;
    }
    int64_t run = p->to_step == p->width ? p->count : 1;
    for (int64_t c = 0; c < p->channels; c++)
        for (int64_t i = 0; i < p->count; i += run)
            clear_reals(to + c * p->to_channel + i * p->to_step, run * p->width);
}

static void gather(const cvl_problem *problem, const cvl_tile *tile, const void *x, void *buffer) {
    const cvl_axis *a = problem->axis;
    int64_t width = cvl_is_complex(problem->type) ? 2 : 1;
    const real *item = (const real *)x +
                       (tile->item * problem->x_batch_stride + tile->first_channel * problem->x_channel_stride) * width;
    for (int64_t done = 0; done < tile->count[2];) {
        cvl_border_run run = cvl_border_run_from(a[2].mode, a[2].n, tile->first[2] + done * tile->step[2],
                                                 tile->step[2], tile->count[2] - done);
        const plane p = {tile->channels,
                         run.count,
                         width,
                         tile->channel_stride * width,
                         tile->stride[2] * width,
                         problem->x_channel_stride * width,
                         (run.count > 1 ? run.step * a[2].x_stride : 1) * width};
        for (int64_t i = 0; i < tile->count[0]; i++) {
            int64_t depth = cvl_border_index(a[0].mode, tile->first[0] + i * tile->step[0], a[0].n);
            for (int64_t j = 0; j < tile->count[1]; j++) {
                int64_t row = cvl_border_index(a[1].mode, tile->first[1] + j * tile->step[1], a[1].n);
                real *to =
                    (real *)buffer + (i * tile->stride[0] + j * tile->stride[1] + done * tile->stride[2]) * width;
                if (depth == CVL_OUTSIDE || row == CVL_OUTSIDE || run.index == CVL_OUTSIDE)
                    clear_plane(&p, to);
                else
                    move_plane(NULL, &p, to,
                               item + (depth * a[0].x_stride + row * a[1].x_stride + run.index * a[2].x_stride) * width,
                               NULL);
            }
        }
        done += run.count;
    }
}

static void finish(const cvl_problem *problem, const cvl_tile *tile, const void *sums, const void *bias, void *y) {
    const cvl_axis *a = problem->axis;
    const epilogue e = epilogue_of(problem);
    int64_t width = e.is_complex ? 2 : 1, rows = tile->count[1];
    int64_t offset = tile->item * problem->y_batch_stride + tile->first_channel * problem->y_channel_stride,
            step[CVL_AXES];
    for (int i = 0; i < CVL_AXES; i++) {
        offset += tile->first[i] * a[i].y_stride;
        step[i] = tile->count[i] > 1 ? tile->step[i] * a[i].y_stride : 1;
    }
    plane p = {tile->channels,
               tile->count[2],
               width,
               problem->y_channel_stride * width,
               step[2] * width,
               tile->channel_stride * width,
               tile->stride[2] * width};
    if (step[1] == p.count * step[2] && tile->stride[1] == p.count * tile->stride[2]) {
        p.count *= rows;
        rows = 1;
    }
    const real *first_bias = bias ? (const real *)bias + tile->first_channel * width : NULL;
    for (int64_t i = 0; i < tile->count[0]; i++)
        for (int64_t j = 0; j < rows; j++)
            move_plane(&e, &p, (real *)y + (offset + i * step[0] + j * step[1]) * width,
                       (const real *)sums + (i * tile->stride[0] + j * tile->stride[1]) * width, first_bias);
}

static bool all_finite(const void *values, int64_t reals) {
    enum { CHAINS = 8 };
    const real *from = values;
    vec probes[CHAINS] = {0};
    int64_t i = 0;
    for (; i + (int64_t)CHAINS * LANES <= reals; i += (int64_t)CHAINS * LANES) {
        UNROLL
        for (int64_t chain = 0; chain < CHAINS; chain++)
            probes[chain] = vec_probe(probes[chain], vec_load(from + i + chain * LANES));
    }
    for (; i < reals; i += LANES)
        probes[0] = vec_probe(probes[0], vec_load_first(from + i, cvl_min(LANES, reals - i)));
    UNROLL
    for (int chain = 1; chain < CHAINS; chain++)
        probes[0] += probes[chain];
    return vec_probe_is_finite(probes[0]);
}

const cvl_tile_kernels CVL_VARIANT(cvl_tile_kernels) = {gather, finish, all_finite};
