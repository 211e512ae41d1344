/* The gather and the epilogue of a tile. Both move planes of channels by positions along the last axis. */
#include "kernels/io/tile.h"

#include "core/border.h"
#include "core/memory.h"
#include "kernels/io/stored.h"
#include "kernels/io/tile_checks.h"

typedef enum move {
    ROWS,
    CHANNELS,
    TRANSPOSED,
    SCATTERED,
    EVEN_ROWS,
    EVEN_TRANSPOSED,
    INTERLEAVED,
    SEPARATED,
    MIRRORED
} move;

/* `copies` says that there is no epilogue, which the moves from EVEN_ROWS on cannot apply. Dense pixels on both sides
   become one row, unless there is a bias. */
CVL_INLINE move choose_move(plane *p, bool copies, bool has_bias) {
    int64_t width = p->width, pixel = p->channels * width;
    bool to_rows = p->to_step == width, from_rows = p->from_step == width;
    bool to_channels = p->to_channel == width, from_channels = p->from_channel == width;
    if (to_channels && from_channels && p->channels > 1) {
        if (has_bias || p->to_step != pixel || p->from_step != pixel)
            return CHANNELS;
        p->count *= p->channels;
        p->channels = 1;
        return ROWS;
    }
    if (to_rows && from_rows)
        return ROWS;
    if (width != 1)
        return SCATTERED;
    bool few_channels = pixel == 3 || (pixel < LANES && (pixel == 2 || pixel == 4 || pixel == 8));
    if (copies && few_channels && to_channels && from_rows && p->to_step == pixel)
        return INTERLEAVED;
    if (copies && few_channels && from_channels && to_rows && p->from_step == pixel)
        return SEPARATED;
    /* A transpose costs as much as moving a quarter of its block one by one, or as starting half its rows. */
    bool fills_block = 2 * pixel >= LANES || pixel * cvl_min(p->count, LANES) * 4 >= (int64_t)LANES * LANES;
    if (fills_block && (from_channels ? to_rows : to_channels && from_rows))
        return TRANSPOSED;
    if (copies && to_rows && p->from_step == -1 && 2 * p->count >= LANES)
        return MIRRORED;
    if (copies && p->from_step == 2 && (to_rows || (to_channels && fills_block)))
        return to_rows ? EVEN_ROWS : EVEN_TRANSPOSED;
    return SCATTERED;
}

CVL_INLINE void move_few_channels(const plane *p, real *to, const real *from, bool into_pixels) {
    if (p->channels == 3)
        move_regrouped(p, to, from, 3, into_pixels);
    else if (p->channels == 2 && LANES > 2)
        move_regrouped(p, to, from, 2, into_pixels);
    else if (p->channels == 4 && LANES > 4)
        move_regrouped(p, to, from, 4, into_pixels);
    else if (LANES > 8)
        move_regrouped(p, to, from, 8, into_pixels);
}

CVL_INLINE void move_planes(const epilogue *e, plane p, real *to, const real *from, const real *bias) {
    move how = choose_move(&p, !e, bias != NULL);
    if (how == ROWS)
        for (int64_t row = 0; row < p.rows; row++, to += p.to_row, from += p.from_row)
            move_rows(e, &p, to, from, bias, 1);
    else if (how == CHANNELS)
        for (int64_t row = 0; row < p.rows; row++, to += p.to_row, from += p.from_row)
            move_channels(e, &p, to, from, bias);
    else if (how == TRANSPOSED)
        for (int64_t row = 0; row < p.rows; row++, to += p.to_row, from += p.from_row)
            move_transposed(e, &p, to, from, bias, 1);
    else if (e || how == SCATTERED)
        for (int64_t row = 0; row < p.rows; row++, to += p.to_row, from += p.from_row)
            move_scattered(e, &p, to, from, bias);
    else if (how == EVEN_ROWS)
        for (int64_t row = 0; row < p.rows; row++, to += p.to_row, from += p.from_row)
            move_rows(NULL, &p, to, from, NULL, 2);
    else if (how == EVEN_TRANSPOSED)
        for (int64_t row = 0; row < p.rows; row++, to += p.to_row, from += p.from_row)
            move_transposed(NULL, &p, to, from, NULL, 2);
    else if (how == MIRRORED)
        for (int64_t row = 0; row < p.rows; row++, to += p.to_row, from += p.from_row)
            move_mirrored(&p, to, from);
    else if (how == INTERLEAVED)
        move_few_channels(&p, to, from, true);
    else
        move_few_channels(&p, to, from, false);
}

__attribute__((noinline)) void copy_planes(const plane *p, real *to, const real *from) {
    move_planes(NULL, *p, to, from, NULL);
}

static void fill_planes(const plane *p, real *to, const double fill[2]) {
    const vec value = vec_splat_pair((real)fill[0], (real)fill[p->width - 1]);
    int64_t reals = p->width, count[2] = {p->channels, p->count}, stride[2] = {p->to_channel, p->to_step};
    for (int i = 0; i < 3; i++)
        if (stride[i % 2] == reals) {
            reals *= count[i % 2];
            count[i % 2] = 1;
        }
    int64_t whole = reals / LANES * LANES, rows = p->rows, to_row = p->to_row;
    for (int64_t c = 0; c < count[0]; c++)
        for (int64_t i = 0; i < count[1]; i++) {
            real *target = to + c * stride[0] + i * stride[1];
            for (int64_t row = 0; row < rows && whole > 0; row++)
                for (int64_t at = 0; at < whole; at += LANES)
                    vec_store(target + row * to_row + at, value);
            for (int64_t row = 0; row < rows && whole < reals; row++)
                vec_store_first(target + row * to_row + whole, value, reals - whole);
        }
}

/* Fills the planes `p` of one depth. `from` is in the input's row 0, or NULL outside the input. */
static void gather_rows(const cvl_problem *problem, const cvl_array *x, const cvl_tile *tile, plane p, real *to,
                        const char *from) {
    const cvl_axis *a = &problem->axis[1];
    for (int64_t done = 0; done < tile->count[1]; done += p.rows) {
        cvl_border_run run = {CVL_OUTSIDE, 0, tile->count[1]};
        if (from)
            run = cvl_border_run_from(a->mode, a->n, tile->first[1] + done * tile->step[1], tile->step[1],
                                      tile->count[1] - done);
        p.rows = run.count;
        p.from_row = run.count > 1 ? cvl_array_reals(x, 1, run.step) : 0;
        plane joined = join_rows(p);
        if (run.index == CVL_OUTSIDE)
            fill_planes(&p, to + done * p.to_row, problem->fill);
        else if (x->storage)
            load_planes(x->storage, &joined, to + done * p.to_row, from + cvl_array_bytes(x, 1, run.index));
        else
            copy_planes(&joined, to + done * p.to_row, (const real *)from + cvl_array_reals(x, 1, run.index));
    }
}

/* Gathers the tile's columns from `first` up to `end`. Those that repeat the columns known[0] up to known[1], which lie
   inside the input and are gathered already, are copied within the buffer. */
static void gather_columns(const cvl_problem *problem, const cvl_tile *tile, const cvl_array *x, real *buffer,
                           int64_t first, int64_t end, const int64_t known[2]) {
    const cvl_axis *a = problem->axis;
    int64_t width = cvl_is_complex(problem->type) ? 2 : 1;
    plane p = {.channels = tile->channels,
               .width = width,
               .to_channel = tile->channel_stride * width,
               .to_step = tile->stride[2] * width,
               .rows = tile->count[1],
               .to_row = tile->stride[1] * width,
               .from_row = tile->stride[1] * width};
    for (; first < end; first += p.count) {
        cvl_border_run run =
            cvl_border_run_from(a[2].mode, a[2].n, tile->first[2] + first * tile->step[2], tile->step[2], end - first);
        int64_t source = run.index - tile->first[2], last_source = source + (run.count - 1) * run.step;
        bool repeats = run.index != CVL_OUTSIDE && cvl_min(source, last_source) >= known[0] &&
                       cvl_max(source, last_source) < known[1];
        p.count = run.count;
        p.from_channel = repeats ? p.to_channel : cvl_array_reals(x, CVL_CHANNELS, 1);
        p.from_step = run.count == 1 ? width : run.step * (repeats ? p.to_step : cvl_array_reals(x, 2, 1));
        for (int64_t i = 0; i < tile->count[0]; i++) {
            int64_t depth = cvl_border_index(a[0].mode, tile->first[0] + i * tile->step[0], a[0].n);
            real *layer = buffer + i * tile->stride[0] * width;
            bool outside = !x->data || depth == CVL_OUTSIDE || run.index == CVL_OUTSIDE;
            if (repeats)
                copy_planes(&p, layer + first * p.to_step, layer + source * p.to_step);
            else
                gather_rows(problem, x, tile, p, layer + first * p.to_step,
                            outside
                                ? NULL
                                : cvl_array_at(x, tile->item, tile->first_channel, (int64_t[]){depth, 0, run.index}));
        }
    }
}

static void gather(const cvl_problem *problem, const cvl_tile *tile, const void *x, void *buffer) {
    ASSERT_IN_CHECKED_BUILDS(is_tile(tile));
    int64_t count = tile->count[2], none[2] = {0, 0}, inside[2] = {0, 0};
    const cvl_array array = cvl_array_x(problem, x);
    /* A narrow border costs a whole transpose, so it is better copied from columns that are transposed already. */
    if (tile->step[2] == 1 && tile->channels > 1 && tile->channel_stride == 1 && problem->x_channel_stride != 1) {
        inside[0] = cvl_clamp(-tile->first[2], 0, count);
        inside[1] = cvl_clamp(problem->axis[2].n - tile->first[2], inside[0], count);
        gather_columns(problem, tile, &array, buffer, inside[0], inside[1], none);
        gather_columns(problem, tile, &array, buffer, 0, inside[0], inside);
    }
    gather_columns(problem, tile, &array, buffer, inside[1], count, inside);
}

static void finish(const cvl_problem *problem, const cvl_tile *tile, const void *sums, const void *bias, void *y) {
    ASSERT_IN_CHECKED_BUILDS(is_tile_of_y(tile) && !problem->y_storage && !problem->epilogue.extras);
    const cvl_array array = cvl_array_y(problem, y);
    const epilogue e = epilogue_of(problem);
    const plane p = planes_of_outputs(&array, tile);
    for (int64_t i = 0; i < tile->count[0]; i++) {
        real *to = cvl_at(cvl_array_at(&array, tile->item, tile->first_channel, tile->first),
                          cvl_array_bytes(&array, 0, i * tile->step[0]));
        const real *from = (const real *)sums + i * tile->stride[0] * p.width;
        if (!e.parts && !bias)
            copy_planes(&p, to, from);
        else
            move_planes(&e, p, to, from, bias ? (const real *)bias + tile->first_channel * p.width : NULL);
    }
}

const cvl_tile_kernels CVL_VARIANT(cvl_tile_kernels) = {gather, finish, finish_stored};
