/* Planes go to and from a stored array in chunks that fit the first-level cache. A chunk lies in that array's order, so
   that it is converted as one run; and each part of the epilogue is one loop over it. */
#include "kernels/io/stored.h"

#include "kernels/io/activations.h"
#include "kernels/io/convert.h"
#include "kernels/io/tile_checks.h"

#define CONVERT CVL_VARIANT(cvl_convert_kernels)

enum {
    CHUNK_REALS = 1536,
    LONG_RUN = 64,    /* reals that repay a call of their own */
    CHUNK_LINES = 16, /* that a transpose wants */
};

/* Channels or positions. Strides are in numbers. */
typedef struct dimension {
    int64_t n, stored, buffered;
} dimension;

/* `outer.n` lines of `inner.n` elements. */
typedef struct chunk {
    dimension inner, outer;
    int64_t width;
    bool channels_are_inner;
} chunk;

static chunk in_stored_order(dimension channels, dimension positions, int64_t width) {
    bool inner = channels.n > 1 && (positions.n == 1 || cvl_abs(channels.stored) < cvl_abs(positions.stored));
    chunk whole = {inner ? channels : positions, inner ? positions : channels, width, inner};
    if (whole.inner.n == 1)
        whole.inner.stored = whole.inner.buffered = width;
    return whole;
}

static int64_t reals_of(const chunk *c) { return c->inner.n * c->outer.n * c->width; }

static bool is_stored_densely(const chunk *c) {
    return c->inner.stored == c->width && (c->outer.n == 1 || c->outer.stored == c->inner.n * c->width);
}

static bool is_buffered_densely(const chunk *c) {
    return c->inner.buffered == c->width && (c->outer.n == 1 || c->outer.buffered == c->inner.n * c->width);
}

/* Long lines that need no transpose go one by one. */
static chunk largest_chunk(chunk c) {
    int64_t most = CHUNK_REALS / c.width;
    bool by_lines = c.inner.buffered == c.width && c.inner.n * c.width >= LONG_RUN && !is_buffered_densely(&c);
    bool transposes = c.inner.buffered != c.width;
    c.inner.n = cvl_min(c.inner.n, transposes ? most / cvl_min(c.outer.n, CHUNK_LINES) : most);
    c.outer.n = by_lines ? 1 : cvl_min(c.outer.n, most / c.inner.n);
    return c;
}

static chunk chunk_at(const chunk *whole, chunk largest, int64_t line, int64_t element) {
    largest.outer.n = cvl_min(largest.outer.n, whole->outer.n - line);
    largest.inner.n = cvl_min(largest.inner.n, whole->inner.n - element);
    return largest;
}

/* Between the buffer and a dense chunk. */
static void rearrange(const chunk *c, real *to, const real *from, bool into_buffer) {
    const int64_t strides[2][2] = {{c->width, c->inner.n * c->width}, {c->inner.buffered, c->outer.buffered}};
    const int channel = !c->channels_are_inner, step = c->channels_are_inner;
    const int64_t n[2] = {c->inner.n, c->outer.n}, *target = strides[into_buffer], *source = strides[!into_buffer];
    copy_planes(
        &(plane){n[channel], n[step], c->width, target[channel], target[step], source[channel], source[step], 1}, to,
        from);
}

/* Between the stored array and a dense chunk of its numbers. */
static void copy_unconverted(const chunk *c, int64_t bytes, char *to, const char *from, bool into_array) {
    const int64_t size = c->width * bytes, line = c->inner.n * size;
    const int64_t steps[2][2] = {{size, line}, {c->inner.stored * bytes, c->outer.stored * bytes}};
    const int64_t *target = steps[into_array], *source = steps[!into_array];
    if (c->inner.stored == c->width)
        CONVERT.copy_spaced(to, target[1], from, source[1], c->outer.n, line);
    else
        for (int64_t i = 0; i < c->outer.n; i++)
            CONVERT.copy_spaced(to + i * target[1], target[0], from + i * source[1], source[0], c->inner.n, size);
}

static int64_t number_bytes(convolo_storage storage) {
    return cvl_number_bytes(REAL_BYTES == 8 ? CONVOLO_F64 : CONVOLO_F32, storage);
}

static void read_chunk(const chunk *c, convolo_storage storage, real *to, const char *from) {
    int64_t dense[CHUNK_REALS];
    if (!is_stored_densely(c)) {
        copy_unconverted(c, number_bytes(storage), (char *)dense, from, false);
        from = (const char *)dense;
    }
    CONVERT.load(storage, to, from, reals_of(c));
}

static void write_chunk(const chunk *c, convolo_storage storage, bool truncates, char *to, const real *from) {
    int64_t dense[CHUNK_REALS];
    CONVERT.store(storage, truncates, is_stored_densely(c) ? to : (char *)dense, from, reals_of(c));
    if (!is_stored_densely(c))
        copy_unconverted(c, number_bytes(storage), to, (const char *)dense, true);
}

void load_planes(convolo_storage storage, const plane *p, real *to, const char *from) {
    const chunk whole = in_stored_order((dimension){p->channels, p->from_channel, p->to_channel},
                                        (dimension){p->count, p->from_step, p->to_step}, p->width);
    const chunk largest = is_stored_densely(&whole) && is_buffered_densely(&whole) ? whole : largest_chunk(whole);
    const int64_t bytes = number_bytes(storage);
    _Alignas(VECTOR_BYTES) real converted[CHUNK_REALS];
    for (int64_t row = 0; row < p->rows; row++)
        for (int64_t line = 0; line < whole.outer.n; line += largest.outer.n)
            for (int64_t i = 0; i < whole.inner.n; i += largest.inner.n) {
                const chunk c = chunk_at(&whole, largest, line, i);
                real *target = to + row * p->to_row + line * c.outer.buffered + i * c.inner.buffered;
                read_chunk(&c, storage, is_buffered_densely(&c) ? target : converted,
                           from + (row * p->from_row + line * c.outer.stored + i * c.inner.stored) * bytes);
                if (!is_buffered_densely(&c))
                    rearrange(&c, target, converted, true);
            }
}

/* ---- The epilogue ---- */

typedef struct finisher {
    const cvl_problem *problem;
    const cvl_destination *to;
    epilogue e;
    /* scale * alpha and the bias, for `period` reals and a vector more. The second factor is for swapped pairs. */
    int64_t first_channel, period;
    real factor[2][CHUNK_REALS + LANES], offset[CHUNK_REALS + LANES];
} finisher;

static void tabulate_channels(finisher *f, int64_t first, int64_t channels, int64_t width) {
    if (f->first_channel == first && f->period == channels * width)
        return;
    const real *scale = f->e.parts & CVL_SCALES_CHANNELS ? f->to->scale : NULL, *bias = f->to->bias,
               *alpha = f->e.alpha;
    f->first_channel = first;
    f->period = channels * width;
    for (int64_t i = 0, at = first * width; i < f->period; i += width, at += width) {
        real own[2] = {scale ? scale[at] : 1, scale && width == 2 ? scale[at + 1] : 0};
        for (int64_t part = 0; part < width; part++) {
            f->factor[0][i + part] = own[0] * alpha[0] - own[1] * alpha[1];
            f->factor[1][i + part] = (own[0] * alpha[1] + own[1] * alpha[0]) * (part ? 1 : -1);
            f->offset[i + part] = bias ? bias[at + part] : 0;
        }
    }
    for (int64_t i = 0; i < LANES; i++) {
        f->factor[0][f->period + i] = f->factor[0][i];
        f->factor[1][f->period + i] = f->factor[1][i];
        f->offset[f->period + i] = f->offset[i];
    }
}

/* Runs the statement on each vector of `count` reals, which are `lanes` reals from the i-th on. */
#define EACH_VECTOR(count, statement)                                       \
    do {                                                                    \
        int64_t i = 0;                                                      \
        for (const int64_t lanes = LANES; i + LANES <= (count); i += LANES) \
            (statement);                                                    \
        const int64_t lanes = (count)-i;                                    \
        if (lanes > 0)                                                      \
            (statement);                                                    \
    } while (0)

CVL_INLINE int64_t scale_vector(const finisher *f, bool turns, int64_t phase, int64_t advance, real *at,
                                int64_t lanes) {
    vec sum = load_spaced(at, 1, lanes),
        value = vec_fma(sum, vec_load(f->factor[0] + phase), vec_load(f->offset + phase));
    if (turns)
        value = vec_fma(vec_swap_pairs(sum), vec_load(f->factor[1] + phase), value);
    put(NULL, value, value, at, lanes);
    return phase + advance >= f->period ? phase + advance - f->period : phase + advance;
}

static void scale_and_offset(finisher *f, const chunk *c, int64_t first_channel, real *values) {
    const bool turns = f->e.is_complex && (f->e.alpha[1] != 0 || (f->e.parts & CVL_SCALES_CHANNELS));
    const int64_t runs = c->channels_are_inner ? 1 : c->outer.n, count = reals_of(c) / runs;
    for (int64_t run = 0; run < runs; run++, values += count) {
        tabulate_channels(f, first_channel + run, c->channels_are_inner ? c->inner.n : 1, c->width);
        int64_t phase = 0, advance = LANES % f->period;
        EACH_VECTOR(count, phase = scale_vector(f, turns, phase, advance, values + i, lanes));
    }
}

static void add_array(const chunk *c, const real factor[2], convolo_storage storage, const char *from, real *values) {
    _Alignas(VECTOR_BYTES) real converted[CHUNK_REALS];
    const real *other = (const real *)from;
    if (storage || !is_stored_densely(c)) {
        read_chunk(c, storage, converted, from);
        other = converted;
    }
    const int64_t count = reals_of(c);
    EACH_VECTOR(count,
                put(NULL, scale_and_add(factor, load_spaced(other + i, 1, lanes), load_spaced(values + i, 1, lanes)),
                    vec_zero(), values + i, lanes));
}

CVL_INLINE void activate_as(convolo_activation activation, const epilogue e, real slope, real *values, int64_t count) {
    EACH_VECTOR(count, put(NULL, epilogue_activate(&e, activate(activation, slope, load_spaced(values + i, 1, lanes))),
                           vec_zero(), values + i, lanes));
}

static void activate_and_clamp(const finisher *f, real *values, int64_t count) {
#define CASE(name) \
    case name:     \
        return activate_as(name, f->e, (real)f->problem->epilogue.slope, values, count)
    switch (f->problem->epilogue.activation) {
        CASE(CONVOLO_ACTIVATION_LEAKY_RELU);
        CASE(CONVOLO_ACTIVATION_GELU);
        CASE(CONVOLO_ACTIVATION_SILU);
        CASE(CONVOLO_ACTIVATION_HARDSWISH);
        CASE(CONVOLO_ACTIVATION_SIGMOID);
        CASE(CONVOLO_ACTIVATION_TANH);
    default:
        activate_as(CONVOLO_ACTIVATION_NONE, f->e, 0, values, count);
    }
#undef CASE
}

/* `at` is the chunk's offset in y, in numbers. */
static void finish_chunk(finisher *f, const chunk *c, int64_t first_channel, real *sums, int64_t at) {
    const unsigned parts = f->e.parts;
    const convolo_storage storage = f->problem->y_storage, residual = f->problem->epilogue.residual_storage;
    char *y = (char *)f->to->y + at * number_bytes(storage);
    _Alignas(VECTOR_BYTES) real rearranged[CHUNK_REALS];
    real *values = is_buffered_densely(c) ? sums : rearranged;
    if (values != sums)
        rearrange(c, values, sums, false);
    if (f->to->bias || (parts & (CVL_SCALES_SUM | CVL_SCALES_CHANNELS)))
        scale_and_offset(f, c, first_channel, values);
    if (parts & CVL_READS_OUTPUT)
        add_array(c, f->e.beta, storage, y, values);
    if (parts & CVL_ADDS_RESIDUAL)
        add_array(c, (const real[]){1, 0}, residual, (const char *)f->to->residual + at * number_bytes(residual),
                  values);
    if (parts & (CVL_ACTIVATES | CVL_CLAMPS))
        activate_and_clamp(f, values, reals_of(c));
    write_chunk(c, storage, parts & CVL_TRUNCATES, y, values);
}

void finish_stored(const cvl_problem *problem, const cvl_tile *tile, void *sums, const cvl_destination *to) {
    ASSERT_IN_CHECKED_BUILDS(is_tile_of_y(tile) && (to->residual || !(problem->epilogue.extras & CVL_ADDS_RESIDUAL)));
    const cvl_array y = cvl_array_y(problem, NULL);
    const plane p = planes_of_outputs(&y, tile);
    const chunk whole = in_stored_order((dimension){p.channels, p.to_channel, p.from_channel},
                                        (dimension){p.count, p.to_step, p.from_step}, p.width);
    const chunk largest = largest_chunk(whole);
    const int64_t origin = cvl_array_offset(&y, tile->item, tile->first_channel, tile->first) / number_bytes(y.storage);
    finisher f;
    f.problem = problem;
    f.to = to;
    f.e = epilogue_of(problem);
    f.first_channel = f.period = 0;
    for (int64_t z = 0; z < tile->count[0]; z++)
        for (int64_t row = 0; row < p.rows; row++)
            for (int64_t line = 0; line < whole.outer.n; line += largest.outer.n)
                for (int64_t i = 0; i < whole.inner.n; i += largest.inner.n) {
                    const chunk c = chunk_at(&whole, largest, line, i);
                    finish_chunk(&f, &c, tile->first_channel + (c.channels_are_inner ? i : line),
                                 (real *)sums + z * tile->stride[0] * p.width + row * p.from_row +
                                     line * c.outer.buffered + i * c.inner.buffered,
                                 origin + cvl_array_reals(&y, 0, z * tile->step[0]) + row * p.to_row +
                                     line * c.outer.stored + i * c.inner.stored);
                }
}
