/* Columns by passes of butterflies. */
#include "cpu/transform/columns.h"

#include "core/memory.h"

/* Blocks of up to this size take each pass together. Larger ones are finished a part at a time, in the first cache. */
#define BREADTH_FIRST_BYTES (24 << 10)
#define CACHE_WAY_BYTES 4096
/* From this length, avoiding colliding legs is worth one more pass. */
#define SHORTEST_SPARED_POINTS 256

/* Runs one pass over these blocks of the buffer, from point `first` on. */
CVL_INLINE void run_pass(const cvl_columns *c, const cvl_columns_call *call, int p, int64_t first, int64_t blocks) {
    const cvl_radix_pass *pass = &c->pass[p];
    cvl_points buffer = cvl_buffer_points(c->engine, call->buffer, call->width);
    buffer.data = cvl_reals_on(c->engine, buffer.data, first * buffer.stride);
    const int64_t block = pass->radix * pass->span * buffer.stride;
    const bool is_last = p == c->passes - 1, sorts = is_last && call->to.data;
    const cvl_points from = p == 0 ? call->from : buffer, to = sorts ? call->to : buffer;
    cvl_pass_call k = {from.data, to.data, from.stride, to.stride, blocks,     call->width,
                       {0},       block,   block,       NULL,      call->scale};
    if (p == 0) {
        k.from_block = call->distance;
        k.ahead = call->ahead[0];
    }
    if (is_last) {
        k.ahead = call->ahead[1];
        k.ahead.data = k.ahead.data ? k.ahead.data + first * k.ahead.stride : NULL;
    }
    if (sorts) {
        k.order = c->order + (first ? first / pass->radix : 0);
        k.to_block = to.stride;
        k.to_stride *= c->n / pass->radix;
    }
    const int64_t last = (call->width - 1) * c->engine->lanes;
    const bool has_moved_vector = from.last < last || to.last < last;
    k.width -= has_moved_vector;
    if (k.width > 0)
        c->kernel[p](pass, &k);
    if (has_moved_vector) {
        k.from = cvl_reals_on(c->engine, from.data, cvl_min(from.last, last));
        k.to = cvl_reals_on(c->engine, to.data, cvl_min(to.last, last));
        k.width = 1;
        k.ahead.data = k.ahead.data ? cvl_reals_on(c->engine, k.ahead.data, last) : NULL;
        c->kernel[p](pass, &k);
    }
}

/* The block of `points` from `first` on has had the passes before p. */
static void run_block(const cvl_columns *c, const cvl_columns_call *call, int p, int64_t first, int64_t points) {
    if (call->more == 0 && p + 2 < c->passes && points * call->width * c->engine->vector_bytes > BREADTH_FIRST_BYTES) {
        run_pass(c, call, p, first, 1);
        for (int64_t part = 0; part < c->pass[p].radix; part++)
            run_block(c, call, p + 1, first + part * c->pass[p].span, c->pass[p].span);
        return;
    }
    for (int64_t blocks = 1 + call->more; p < c->passes; blocks *= c->pass[p++].radix)
        run_pass(c, call, p, first, blocks);
}

static void run(const cvl_columns *c, const cvl_columns_call *call) {
    if (c->passes > 0)
        run_block(c, call, 0, 0, c->n);
    else
        c->engine->moves->weigh(1, call->width, call->from, NULL, NULL, call->scale,
                                call->to.data ? call->to : cvl_buffer_points(c->engine, call->buffer, call->width));
}

bool cvl_add_twiddles(cvl_sweep_engine *engine, cvl_radix_pass *pass, int64_t lanes, double scale,
                      const cvl_roots *roots) {
    void *table = cvl_take_complex(engine, cvl_round_up(pass->span, lanes) * (pass->radix - 1));
    const int64_t step = roots->n / (pass->radix * pass->span);
    int64_t index = 0;
    for (int64_t next = 0; table && next < pass->span; next += lanes)
        for (int64_t k = 1; k < pass->radix; k++)
            for (int64_t j = cvl_min(next, pass->span - lanes), end = j + lanes; j < end; j++)
                cvl_put_complex(engine, table, index++, cvl_scaled(cvl_root(roots, j * k * step), scale));
    pass->twiddles = table;
    return table;
}

static bool add_prime_roots(cvl_sweep_engine *engine, cvl_radix_pass *pass, const cvl_roots *roots) {
    enum { AT_ONCE = CVL_PRIME_OUTPUTS_AT_ONCE };
    const int64_t prime = pass->radix, half = prime / 2;
    void *table = cvl_take_complex(engine, cvl_round_up(half, AT_ONCE) * half);
    cvl_complex root[CVL_MAX_PRIME_RADIX];
    for (int64_t k = 0; k < prime; k++) {
        root[k] = cvl_root(roots, k * (roots->n / prime));
        root[k].im *= pass->sign;
    }
    for (int64_t k = 0; table && k < cvl_round_up(half, AT_ONCE); k++)
        for (int64_t j = 0, power = 0; j < half; j++) {
            power += k + 1 - (power + k + 1 >= prime ? prime : 0);
            cvl_put_complex(engine, table, (k / AT_ONCE * half + j) * AT_ONCE + k % AT_ONCE, root[power]);
        }
    pass->roots = table;
    return table;
}

/* The passes leave the frequencies with their digits reversed. */
static void fill_orders(cvl_columns *c) {
    int64_t known = 1;
    c->slot[0] = 0;
    for (const cvl_radix_pass *pass = c->pass; pass < c->pass + c->passes; known *= pass++->radix) {
        for (int32_t k = 0; pass->span == 1 && k < known; k++)
            c->order[c->slot[k] / pass->radix] = k;
        for (int64_t digit = 1; digit < pass->radix; digit++)
            for (int64_t k = 0; k < known; k++)
                c->slot[digit * known + k] = c->slot[k] + (int32_t)(digit * pass->span);
    }
    c->slot[c->n] = (int32_t)c->n;
}

bool cvl_legs_collide(int64_t extent_bytes) {
    return extent_bytes != 0 && extent_bytes % (CVL_MAX_RADIX * CACHE_WAY_BYTES) == 0;
}

const cvl_columns *cvl_passes_create(cvl_sweep_engine *engine, int64_t n, int sign, const cvl_roots *roots,
                                     int64_t extent_bytes) {
    const bool collides =
        n >= SHORTEST_SPARED_POINTS && (cvl_legs_collide(extent_bytes) || cvl_legs_collide(n * CVL_ALIGNMENT));
    int radix[CVL_MAX_PASSES], passes = cvl_choose_radices(n, collides ? CVL_MAX_RADIX - 1 : CVL_MAX_RADIX, radix);
    size_t bytes = sizeof(cvl_columns) + (size_t)passes * (sizeof(cvl_radix_pass) + sizeof(cvl_pass_kernel));
    cvl_columns *c = cvl_sweep_engine_take(engine, 1, bytes + (size_t)(n + 1 + n / 2) * sizeof(int32_t));
    if (!c)
        return NULL;
    *c = (cvl_columns){run, engine, n, n + 1, .passes = passes, .pass = (cvl_radix_pass *)(c + 1)};
    c->kernel = (cvl_pass_kernel *)(c->pass + passes);
    c->slot = (int32_t *)(c->kernel + passes);
    c->order = c->slot + n + 1;
    int64_t span = n;
    for (int p = 0; p < passes; p++) {
        bool is_quadratic = radix[p] > CVL_MAX_RADIX;
        span /= radix[p];
        c->pass[p] = (cvl_radix_pass){.radix = radix[p], .sign = sign, .span = span};
        c->kernel[p] =
            is_quadratic ? engine->passes->prime : (span == 1 ? engine->passes->last : engine->passes->pass)[radix[p]];
        if ((span > 1 && !cvl_add_twiddles(engine, &c->pass[p], 1, 1, roots)) ||
            (is_quadratic && !add_prime_roots(engine, &c->pass[p], roots)))
            return NULL;
    }
    fill_orders(c);
    return c;
}
