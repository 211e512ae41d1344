/* Factors a length into passes, and fills their tables. */
#include "cpu/transform/line.h"

#include "core/memory.h"

#include <math.h>

typedef struct factors {
    int count;
    int radix[CVL_LINE_MAX_PASSES];
} factors;

static bool pairs_reals(convolo_fft_kind kind, int64_t n) {
    return (kind == CONVOLO_FFT_R2C || kind == CONVOLO_FFT_C2R) && n % 2 == 0;
}

/* Finds radices of at most `limit`, in falling order and as even as can be, for exactly `count` passes. */
static bool factor_evenly(const cvl_pass_kernels *kernels, int64_t n, int count, int limit, int *radix) {
    if (count == 0)
        return n == 1;
    for (*radix = 2; *radix <= limit; ++*radix)
        if (kernels->pass[*radix] && n % *radix == 0 && pow(*radix, count) >= (double)n &&
            factor_evenly(kernels, n / *radix, count - 1, *radix, radix + 1))
            return true;
    return false;
}

/* Into the fewest passes. False if a prime is too large. */
static bool factor(const cvl_pass_kernels *kernels, int64_t n, factors *result) {
    int64_t rough = n;
    for (int prime = 2; prime <= 7; prime++)
        while (rough % prime == 0)
            rough /= prime;
    int64_t smooth = n / rough;
    result->count = 0;
    while (!factor_evenly(kernels, smooth, result->count, CVL_MAX_RADIX, result->radix))
        result->count++;
    for (int prime = 11; prime <= CVL_MAX_PRIME_RADIX && rough > 1; prime += 2)
        for (; rough % prime == 0; rough /= prime)
            result->radix[result->count++] = prime;
    return rough == 1;
}

/* The radix that leaves the fewest passes, then the fewest idle lanes, then the most even radices; 0 if none fills the
 * lanes. */
static int join_radix(const cvl_pass_kernels *kernels, int64_t points) {
    int64_t pairs = kernels->pairs;
    int best = 0;
    double least = INFINITY;
    for (int radix = 4; radix <= CVL_MAX_RADIX; radix += 4) {
        int64_t span = points / radix;
        factors rest;
        if (!kernels->join[radix] || points % radix != 0 || span < cvl_max(pairs, 2) || !factor(kernels, span, &rest))
            continue;
        double cost = rest.count + (double)cvl_round_up(span, pairs) / (double)span;
        if (cost < least || (cost == least && radix * pow(radix, rest.count) <= (double)points))
            least = cost, best = radix;
    }
    return best;
}

const char *cvl_line_decline(const cvl_line_request *request) {
    convolo_fft_kind kind = request->kind;
    int64_t n = request->n;
    const cvl_pass_kernels *kernels = cvl_pass_kernels_on(request->isa, request->type);
    int64_t points = pairs_reals(kind, n) ? n / 2 : n;
    factors unused;
    if (points > CVL_LINE_MAX_POINTS)
        return "a length is over 4194304";
    if (!factor(kernels, points, &unused))
        return "a length has a prime factor over 251";
    bool odd_reals = (kind == CONVOLO_FFT_R2C || kind == CONVOLO_FFT_C2R) && n % 2 != 0;
    if (request->method == CVL_ALONG_ROWS && (odd_reals || !join_radix(kernels, points)))
        return "the rows' length does not divide into whole vectors";
    return NULL;
}

cvl_short_kernel cvl_line_short_rows(const cvl_line_request *request) {
    const cvl_short_kernels *kernels = cvl_short_kernels_on(request->isa, request->type);
    if (request->n > CVL_MAX_SHORT_ROW)
        return NULL;
    if (request->kind == CONVOLO_FFT_R2C)
        return kernels->r2c[request->n];
    return request->kind == CONVOLO_FFT_C2R ? kernels->c2r[request->n] : kernels->c2c[request->n];
}

/* ---- Tables ---- */

/* Hands out the space after the line. Without a base it only measures, and nothing is filled. */
typedef struct table_space {
    char *base;
    size_t bytes;
} table_space;

static void *take(table_space *space, int64_t count, size_t size) {
    size_t offset = cvl_reserve(&space->bytes, (double)count, size);
    return space->base ? space->base + offset : NULL;
}

static void *take_complex(table_space *space, const cvl_line *line, int64_t count) {
    return take(space, 2 * count + 1, (size_t)line->real_bytes);
}

/* Sets table[index] to scale * exp(2 pi i k / n). Whole quarter turns are exact. */
static void set_root(const cvl_line *line, const void *table, int64_t index, int64_t k, int64_t n, double scale) {
    int64_t quarters = 4 * cvl_modulo(k, n);
    double angle = M_PI_2 * (double)(quarters % n) / (double)n, c = scale * cos(angle), s = scale * sin(angle);
    double turns[4][2] = {{c, s}, {-s, c}, {-c, -s}, {s, -c}};
    for (int part = 0; part < 2; part++)
        if (line->real_bytes == sizeof(double))
            ((double *)table)[2 * index + part] = turns[quarters / n][part];
        else
            ((float *)table)[2 * index + part] = (float)turns[quarters / n][part];
}

/* With one lane, for a pass; with a vector's, for a join. */
static void add_twiddles(cvl_line *line, cvl_pass *pass, int64_t lanes, table_space *space) {
    int64_t index = 0;
    pass->twiddles = take_complex(space, line, cvl_round_up(pass->span, lanes) * (pass->radix - 1));
    for (int64_t next = 0; space->base && next < pass->span; next += lanes)
        for (int64_t k = 1; k < pass->radix; k++)
            for (int64_t lane = 0; lane < lanes; lane++) {
                int64_t j = cvl_min(next, pass->span - lanes) + lane;
                set_root(line, pass->twiddles, index++, line->sign * j * k, pass->radix * pass->span, 1);
            }
}

static void add_prime_roots(cvl_line *line, cvl_pass *pass, table_space *space) {
    int64_t half = pass->radix / 2, index = 0;
    pass->roots = take_complex(space, line, cvl_round_up(half, CVL_PRIME_OUTPUTS_AT_ONCE) * half);
    for (int64_t start = 1; space->base && start <= half; start += CVL_PRIME_OUTPUTS_AT_ONCE)
        for (int64_t j = 1; j <= half; j++)
            for (int64_t k = start; k < start + CVL_PRIME_OUTPUTS_AT_ONCE; k++)
                set_root(line, pass->roots, index++, j * k, pass->radix, 1);
}

/* The passes leave the frequencies with their digits reversed. */
static void add_orders(cvl_line *line, int64_t length, table_space *space) {
    int64_t last_radix = line->passes > 0 ? line->pass[line->passes - 1].radix : 1;
    line->order = take(space, length / last_radix, sizeof(int32_t));
    line->slot = take(space, length + 1, sizeof(int32_t));
    int64_t counted = cvl_max(length + 1, CVL_LINE_MAX_GROUP);
    line->in_order = take(space, counted, sizeof(int32_t));
    if (!space->base)
        return;
    for (int32_t i = 0; i < counted; i++)
        line->in_order[i] = i;
    for (int32_t k = 0; k < length; k++) {
        int64_t slot = 0, digits = k;
        for (int p = 0; p < line->passes; digits /= line->pass[p++].radix)
            slot += digits % line->pass[p].radix * line->pass[p].span;
        line->slot[k] = (int32_t)slot;
        if (slot % last_radix == 0)
            line->order[slot / last_radix] = k;
    }
    line->slot[length] = (int32_t)length;
}

static void add_tables(cvl_line *line, table_space *space) {
    if (line->join.radix)
        add_twiddles(line, &line->join, line->pairs, space);
    for (int p = 0; p < line->passes; p++) {
        add_twiddles(line, &line->pass[p], 1, space);
        if (line->run_pass[p] == line->kernels->prime)
            add_prime_roots(line, &line->pass[p], space);
    }
    add_orders(line, line->join.radix ? line->join.span : line->points, space);
    if (line->points == line->n)
        return;
    line->untangling = take_complex(space, line, line->points / 2 + 1);
    for (int64_t k = 0; space->base && k <= line->points / 2; k++)
        set_root(line, line->untangling, k, line->sign * (4 * k + line->n), 4 * line->n, line->sign < 0 ? 0.5 : 1);
}

cvl_line *cvl_line_create(const cvl_line_request *request) {
    convolo_fft_kind kind = request->kind;
    int64_t n = request->n;
    const cvl_pass_kernels *kernels = cvl_pass_kernels_on(request->isa, request->type);
    cvl_line line = {.kind = kind,
                     .sign = kind == CONVOLO_FFT_FORWARD || kind == CONVOLO_FFT_R2C ? -1 : 1,
                     .n = n,
                     .points = pairs_reals(kind, n) ? n / 2 : n,
                     .pairs = kernels->pairs,
                     .real_bytes = kernels->real_bytes,
                     .kernels = kernels,
                     .short_rows = cvl_line_short_rows(request),
                     .moves = cvl_move_kernels_on(request->isa, request->type)};
    int64_t span = line.points, blocks = 1;
    int first = request->method == CVL_ALONG_ROWS ? join_radix(kernels, span) : 0;
    if (first) {
        span /= first;
        line.join = (cvl_pass){.radix = first, .sign = line.sign, .blocks = 1, .span = span};
        if (span <= CVL_MAX_RADIX && span % 4 == 0)
            line.whole_rows = kernels->whole_rows[span / 4][first / 4];
    }
    factors rest;
    factor(line.kernels, span, &rest);
    for (; line.passes < rest.count; line.passes++) {
        int radix = rest.radix[line.passes];
        bool unrolled = radix <= CVL_MAX_RADIX && line.kernels->pass[radix];
        span /= radix;
        line.pass[line.passes] = (cvl_pass){.radix = radix, .sign = line.sign, .blocks = blocks, .span = span};
        line.run_pass[line.passes] =
            unrolled ? (span == 1 ? line.kernels->last : line.kernels->pass)[radix] : line.kernels->prime;
        blocks *= radix;
    }

    table_space measured = {NULL, cvl_bytes(1, sizeof line)};
    add_tables(&line, &measured);
    cvl_line *result = cvl_allocate_zeroed(measured.bytes);
    if (!result)
        return NULL;
    *result = line;
    add_tables(result, &(table_space){(char *)result, cvl_bytes(1, sizeof line)});
    return result;
}
