/* Moves a plane of channels by positions between two layouts, through the epilogue if there is one. */
#ifndef CVL_KERNELS_IO_MOVES_H
#define CVL_KERNELS_IO_MOVES_H

#include "kernels/io/epilogue.h"

/* `rows` planes. Strides are in reals, and `width` is the reals in an element. */
typedef struct plane {
    int64_t channels, count, width;
    int64_t to_channel, to_step, from_channel, from_step;
    int64_t rows, to_row, from_row;
} plane;

/* Copies without an epilogue, between any layouts. */
#define copy_planes CVL_VARIANT(cvl_copy_planes)
void copy_planes(const plane *p, real *to, const real *from);

CVL_INLINE plane join_rows(plane p) {
    if (p.to_row == p.count * p.to_step && p.from_row == p.count * p.from_step) {
        p.count *= p.rows;
        p.rows = 1;
    }
    return p;
}

/* A gather passes a constant NULL epilogue, and so compiles to mere copies. */
CVL_INLINE void put(const epilogue *e, vec value, vec bias, real *to, int64_t count) {
    if (e)
        value = epilogue_value(e, value, bias, to, count);
    if (count == LANES)
        vec_store(to, value);
    else
        vec_store_first(to, value, count);
}

/* `count` reals, `step` (1 or 2) apart. Nothing past the last is read. */
CVL_INLINE vec load_spaced(const real *from, int64_t step, int64_t count) {
    if (step == 1)
        return count == LANES ? vec_load(from) : vec_load_first(from, count);
    int64_t span = 2 * count - 1;
    if (span <= LANES)
        return vec_evens(vec_load_first(from, span), vec_zero());
    return vec_evens(vec_load(from), vec_load_first(from + LANES, span - LANES));
}

CVL_INLINE void move_rows(const epilogue *e, const plane *p, real *to, const real *from, const real *bias,
                          int64_t step) {
    int64_t reals = p->count * p->width;
    for (int64_t c = 0; c < p->channels; c++) {
        const real *source = from + c * p->from_channel;
        real *target = to + c * p->to_channel;
        vec row_bias = splat_bias(bias ? bias + c * p->width : NULL, p->width == 2);
        int64_t i = 0;
        for (; i + LANES <= reals; i += LANES)
            put(e, load_spaced(source + i * step, step, LANES), row_bias, target + i, LANES);
        if (i < reals)
            put(e, load_spaced(source + i * step, step, reals - i), row_bias, target + i, reals - i);
    }
}

/* Real rows that are read backwards, as a reflected border is. A last, partial vector overlaps the one before it; a
   row shorter than a vector takes two halves likewise. */
CVL_INLINE void move_mirrored(const plane *p, real *to, const real *from) {
    enum { HALF = LANES / 2 };
    typedef real half_vec __attribute__((vector_size(VECTOR_BYTES / 2)));
    for (int64_t c = 0; c < p->channels; c++, to += p->to_channel, from += p->from_channel) {
        for (int64_t i = 0; i < p->count && p->count >= LANES; i += LANES) {
            const int64_t at = cvl_min(i, p->count - LANES);
            vec_store(to + at, vec_reverse(vec_load(from - at - (LANES - 1))));
        }
        for (int64_t i = 0; i < 2 && p->count < LANES; i++) {
            const int64_t at = i * (p->count - HALF);
            half_vec half;
            __builtin_memcpy(&half, from - at - (HALF - 1), VECTOR_BYTES / 2);
            half_vec mirrored;
            UNROLL
            for (int lane = 0; lane < HALF; lane++)
                mirrored[lane] = half[HALF - 1 - lane];
            __builtin_memcpy(to + at, &mirrored, VECTOR_BYTES / 2);
        }
    }
}

CVL_INLINE void move_channels(const epilogue *e, const plane *p, real *to, const real *from, const real *bias) {
    int64_t reals = p->channels * p->width, whole = reals / LANES * LANES, rest = reals - whole;
    if (reals == LANES) {
        vec lane_bias = bias ? vec_load(bias) : vec_zero();
        for (int64_t i = 0; i < p->count; i++)
            put(e, vec_load(from + i * p->from_step), lane_bias, to + i * p->to_step, LANES);
        return;
    }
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

/* block[i] = `columns` reals from from[i * stride] on, `step` apart, for i < rows. */
CVL_INLINE void load_block(vec block[LANES], const real *from, int64_t stride, int64_t step, int64_t rows,
                           int64_t columns) {
    if (rows == LANES && columns == LANES) {
        UNROLL
        for (int i = 0; i < LANES; i++, from += stride)
            block[i] = load_spaced(from, step, LANES);
    } else {
        UNROLL
        for (int i = 0; i < LANES; i++)
            block[i] = i < rows ? load_spaced(from + i * stride, step, columns) : vec_zero();
    }
}

CVL_INLINE void store_block(const vec block[LANES], real *to, int64_t stride, int64_t rows, int64_t columns) {
    if (rows == LANES && columns == LANES) {
        UNROLL
        for (int i = 0; i < LANES; i++)
            vec_store(to + i * stride, block[i]);
    } else {
        UNROLL
        for (int i = 0; i < LANES; i++)
            if (i < rows)
                vec_store_first(to + i * stride, block[i], columns);
    }
}

/* For real elements, where one side runs along positions (`step` apart, if it is the source) and the other along
   channels. */
CVL_INLINE void move_transposed(const epilogue *e, const plane *p, real *to, const real *from, const real *bias,
                                int64_t step) {
    bool to_rows = step == 1 && p->from_channel == 1 && p->to_step == 1;
    int64_t to_stride = to_rows ? p->to_channel : p->to_step, from_stride = to_rows ? p->from_step : p->from_channel;
    for (int64_t c = 0; c < p->channels; c += LANES)
        for (int64_t i = 0; i < p->count; i += LANES) {
            int64_t channels = cvl_min(LANES, p->channels - c), count = cvl_min(LANES, p->count - i);
            int64_t rows = to_rows ? channels : count, columns = to_rows ? count : channels;
            vec block[LANES], across = bias ? vec_load_first(bias + c, channels) : vec_zero();
            load_block(block, from + c * p->from_channel + i * p->from_step, from_stride, step, columns, rows);
            /* Unless it reads y, the epilogue can come first, while the lanes are channels. */
            bool finished = !e || (to_rows && !(e->parts & CVL_READS_OUTPUT));
            if (e && finished) {
                UNROLL
                for (int row = 0; row < LANES; row++)
                    block[row] = epilogue_value(e, block[row], across, to, 0);
            }
            vec_transpose(block);
            real *target = to + c * p->to_channel + i * p->to_step;
            if (finished) {
                store_block(block, target, to_stride, rows, columns);
                continue;
            }
            vec stored[LANES];
            UNROLL
            for (int row = 0; row < LANES; row++)
                stored[row] = block[row];
            for (int64_t row = 0; row < rows; row++)
                put(e, stored[row], bias && to_rows ? vec_splat(bias[c + row]) : across, target + row * to_stride,
                    columns);
        }
}

/* Three vectors of pixels hold each channel once at each lane, so blends sort the channels, and one permutation each
   puts them in order. Channel c is in this vector at lane i: */
#define VECTOR_OF_CHANNEL(i, c) (((c) + 3 * LANES - (i)) * (LANES % 3) % 3)
#define LANE_OF_CHANNEL_IS_SECOND(i, c) ((i) + LANES * (VECTOR_OF_CHANNEL(i, c) == 1))
#define LANE_OF_CHANNEL_IS_THIRD(i, c) ((i) + LANES * (VECTOR_OF_CHANNEL(i, c) == 2))
#define LANE_OF_PIXEL(i, c) ((3 * (i) + (c)) % LANES)
#define PIXEL_OF_LANE(i, c) ((VECTOR_OF_CHANNEL(i, c) * LANES + (i)) / 3)
#define LANE_OF_VECTOR_IS_SECOND(i, v) ((i) + LANES * (((v)*LANES + (i)) % 3 == 1))
#define LANE_OF_VECTOR_IS_THIRD(i, v) ((i) + LANES * (((v)*LANES + (i)) % 3 == 2))
#define BLEND_THREE(v, which, n) \
    VEC_SHUFFLE(VEC_SHUFFLE((v)[0], (v)[1], which##_IS_SECOND, n), (v)[2], which##_IS_THIRD, n)
#define PERMUTE(value, source, n) VEC_SHUFFLE(value, vec_zero(), source, n)

/* Between a vector for each of 2, 3, 4 or 8 channels and as many vectors of pixels: the first rounds of a transpose. */
CVL_INLINE void regroup(vec v[8], int channels, bool into_pixels) {
    vec moved[8];
    if (channels == 3 && into_pixels) {
        moved[0] = PERMUTE(v[0], PIXEL_OF_LANE, 0);
        moved[1] = PERMUTE(v[1], PIXEL_OF_LANE, 1);
        moved[2] = PERMUTE(v[2], PIXEL_OF_LANE, 2);
        v[0] = BLEND_THREE(moved, LANE_OF_VECTOR, 0);
        v[1] = BLEND_THREE(moved, LANE_OF_VECTOR, 1);
        v[2] = BLEND_THREE(moved, LANE_OF_VECTOR, 2);
        return;
    }
    if (channels == 3) {
        moved[0] = BLEND_THREE(v, LANE_OF_CHANNEL, 0);
        moved[1] = BLEND_THREE(v, LANE_OF_CHANNEL, 1);
        moved[2] = BLEND_THREE(v, LANE_OF_CHANNEL, 2);
        v[0] = PERMUTE(moved[0], LANE_OF_PIXEL, 0);
        v[1] = PERMUTE(moved[1], LANE_OF_PIXEL, 1);
        v[2] = PERMUTE(moved[2], LANE_OF_PIXEL, 2);
        return;
    }
    UNROLL
    for (int round = 1; round < channels; round *= 2) {
        UNROLL
        for (int c = 0; c < channels / 2; c++) {
            int half = c + channels / 2;
            moved[into_pixels ? 2 * c : c] =
                into_pixels ? vec_zip_low(v[c], v[half]) : vec_evens(v[2 * c], v[2 * c + 1]);
            moved[into_pixels ? 2 * c + 1 : half] =
                into_pixels ? vec_zip_high(v[c], v[half]) : vec_odds(v[2 * c], v[2 * c + 1]);
        }
        UNROLL
        for (int c = 0; c < channels; c++)
            v[c] = moved[c];
    }
}

/* `count` pixels from the i-th on, between rows of real channels and dense pixels. */
CVL_INLINE void regroup_pixels(const plane *p, real *to, const real *from, int channels, bool into_pixels, int64_t i,
                               int64_t count) {
    vec v[8];
    UNROLL
    for (int64_t c = 0; c < channels; c++)
        v[c] = into_pixels
                   ? load_spaced(from + c * p->from_channel + i, 1, count)
                   : load_spaced(from + i * channels + c * LANES, 1, cvl_clamp(count * channels - c * LANES, 0, LANES));
    regroup(v, channels, into_pixels);
    UNROLL
    for (int64_t c = 0; c < channels; c++)
        if (!into_pixels)
            put(NULL, v[c], vec_zero(), to + c * p->to_channel + i, count);
        else if (c * LANES < count * channels)
            put(NULL, v[c], vec_zero(), to + i * channels + c * LANES, cvl_min(LANES, count * channels - c * LANES));
}

CVL_INLINE void move_regrouped(const plane *p, real *to, const real *from, int channels, bool into_pixels) {
    for (int64_t row = 0; row < p->rows; row++, to += p->to_row, from += p->from_row) {
        int64_t i = 0;
        for (; i + LANES <= p->count; i += LANES)
            regroup_pixels(p, to, from, channels, into_pixels, i, LANES);
        if (i < p->count)
            regroup_pixels(p, to, from, channels, into_pixels, i, p->count - i);
    }
}

/* Any strides: elements go through a vector one at a time, so that they meet the same epilogue. */
static inline void finish_scattered_row(const epilogue *e, const plane *p, real *to, const real *from, vec bias) {
    int64_t width = p->width, each = LANES / width;
    for (int64_t first = 0; first < p->count; first += each) {
        int64_t count = cvl_min(each, p->count - first);
        real sums[LANES] = {0}, values[LANES] = {0};
        for (int64_t i = 0; i < count; i++)
            for (int64_t part = 0; part < width; part++) {
                sums[i * width + part] = from[(first + i) * p->from_step + part];
                values[i * width + part] = e->parts & CVL_READS_OUTPUT ? to[(first + i) * p->to_step + part] : 0;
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
        if (e && e->parts) {
            finish_scattered_row(e, p, target, source, splat_bias(bias ? bias + c * p->width : NULL, p->width == 2));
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

#endif
