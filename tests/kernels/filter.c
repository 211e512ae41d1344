/* Checks of kernels/filter/. */
#include "kernels/filter/fir.h"
#include "kernels/filter/slide.h"
#include "kernels/filter/staging.h"
#include "kernels/filter/strips.h"
#include "kernels/io/rows.h"
#include "tests/kernels/frame.h"

/* A job of any of the four filters. Each tap lies `spacing` reals further along its line or, where that is 0, on the
   next line. Each pass of each repeat has `table_lines` entries of the table to itself. */
typedef struct filter_case {
    cvl_problem problem;
    int64_t passes, taps, spacing, width, outputs, table_lines;
    int64_t slack; /* reals that may be read past the width */
    bool uneven, skips, per_lane, ends_at_width;

    cvl_slide_job job;
    const double **twin_lines;
    buffer weights, bias, y; /* where lanes have their own weights, these are [tap][position] */
} filter_case;

static void make_lines(filter_case *c, cvl_filter_pass *passes) {
    cvl_filter_job *f = &c->job.filter;
    int64_t reach = 0;
    FOR (i, c->passes) {
        const int64_t taps = c->uneven ? between(1, c->taps) : c->taps;
        passes[i] = (cvl_filter_pass){(int32_t)(i * c->table_lines), (int32_t)taps, c->spacing ? between(0, 3) : i};
        reach = cvl_max(reach, f->origin + passes[i].offset + (taps - 1) * c->spacing + c->width);
    }
    const int64_t pitch = reach + c->slack, first_rows = c->spacing ? c->passes : 1;
    const int64_t rows = f->repeats + first_rows + c->table_lines - 2;
    const buffer x = input(rows * pitch);
    FOR (row, rows)
        hide(x, row * pitch + reach, c->slack);
    const void **lines = SCRATCH(const void *, f->repeats * f->repeat_lines);
    c->twin_lines = SCRATCH(const double *, f->repeats * f->repeat_lines);
    FOR (block, f->repeats * c->passes) {
        const bool skipped = c->skips && chance(20);
        FOR (i, skipped ? 0 : c->table_lines) {
            const int64_t row = block / c->passes + block % first_rows + i;
            lines[block * c->table_lines + i] = at(x, row * pitch);
            c->twin_lines[block * c->table_lines + i] = x.plain + row * pitch;
        }
    }
    f->passes = passes;
    f->lines = lines;
}

static void make_weights(filter_case *c, int64_t taps) {
    c->weights = input(c->per_lane ? taps * c->width : taps);
    c->job.filter.weights = c->weights.data;
    if (!c->per_lane)
        return;
    const int64_t vectors = cvl_ceil_div(c->width, lanes);
    const buffer packed = input(vectors * taps * lanes);
    FOR (v, vectors)
        FOR (i, taps * lanes) {
            const int64_t p = (c->ends_at_width ? cvl_min(v * lanes, c->width - lanes) : v * lanes) + i % lanes;
            if (p >= 0 && p < c->width)
                set(packed, v * taps * lanes + i, c->weights.plain[i / lanes * c->width + p]);
        }
    c->job.filter.weights = packed.data;
    c->job.lane_weights = taps * lanes;
    c->job.ends_at_width = c->ends_at_width;
}

static void make_job(filter_case *c) {
    cvl_filter_job *f = &c->job.filter;
    const int64_t parts = 1 + cvl_is_complex(c->problem.type);
    *f = (cvl_filter_job){.pass_count = c->passes,
                          .passes_per_sum = chance(30) ? between(1, c->passes) : c->passes,
                          .origin = between(0, 2) + (c->ends_at_width ? cvl_max(lanes - c->width, 0) : 0),
                          .width = c->width,
                          .repeats = c->per_lane || c->spacing ? between(1, 3) : 1,
                          .repeat_lines = c->passes * c->table_lines,
                          .problem = &c->problem,
                          .bypass_cache = chance(30),
                          .ahead = chance(30) ? SCRATCH(cvl_prefetch_range, 2) : NULL};
    make_lines(c, SCRATCH(cvl_filter_pass, c->passes));
    int64_t taps = 0;
    FOR (i, c->passes)
        taps += f->passes[i].taps;
    make_weights(c, taps);
    if (chance(60))
        c->bias = input(c->per_lane ? c->width : parts);
    c->job.outputs = c->outputs;
    c->job.y_pitch = chance(50) ? cvl_round_up(c->width, lanes) : c->width + between(0, 2) * parts;
    f->repeat_y = c->outputs * c->job.y_pitch;
    c->y =
        (cvl_reads_output(&c->problem.epilogue) ? input : output)(f->repeats * f->repeat_y - c->job.y_pitch + c->width);
    f->bias = c->bias.data;
    f->y = c->y.data;
    FOR (i, f->ahead ? 2 : 0)
        f->ahead[i] = (cvl_prefetch_range){(uintptr_t)f->y, (uintptr_t)f->y + 1024, CVL_CACHE_LINE};
    if (parts == 1 && cvl_adds_only_bias(&c->problem.epilogue) && chance(50))
        f->problem = NULL;
    allow(4 + (double)taps);
    multiply_adds(f->repeats * c->outputs * c->width * taps);
}

static double plain_sum(const filter_case *c, const double *const *lines, int64_t position) {
    const cvl_filter_job *f = &c->job.filter;
    double sum = 0;
    int64_t tap = 0;
    for (const cvl_filter_pass *pass = f->passes; pass < f->passes + f->pass_count; tap += pass++->taps)
        FOR (k, lines[pass->line] ? pass->taps : 0)
            sum += c->weights.plain[c->per_lane ? (tap + k) * c->width + position : tap + k] *
                   lines[pass->line + (c->spacing ? 0 : k)][f->origin + pass->offset + position + k * c->spacing];
    return sum;
}

static void plain_filter(const filter_case *c) {
    const cvl_filter_job *f = &c->job.filter;
    const int64_t parts = 1 + cvl_is_complex(c->problem.type);
    PLAIN
    FOR (repeat, f->repeats)
        FOR (line, c->outputs)
            for (int64_t p = 0; p < c->width; p += parts) {
                double sum[2];
                FOR (part, parts)
                    sum[part] = plain_sum(c, c->twin_lines + repeat * f->repeat_lines + line, p + part);
                plain_epilogue(&c->problem, sum, f->bias ? c->bias.plain + (c->per_lane ? p : 0) : NULL,
                               c->y.plain + repeat * f->repeat_y + line * c->job.y_pitch + p);
            }
}

static int64_t to_whole_vectors(int64_t width) { return cvl_round_up(width, lanes) - width; }

CHECK(fir, filter, 200) {
    PICK(parts, 1, 2, 1);
    PICK(passes, 1, 4, 1);
    PICK(taps, 1, chance(5) ? CVL_FIR_TAPS : chance(50) ? 3 * lanes : 13, 16, 32, 128);
    PICK(spacing, 1, 4, 1);
    PICK(outputs, 1, 10 * lanes / parts, 2048);
    filter_case c = {random_problem(parts == 2, BASIC_EPILOGUE),
                     passes,
                     taps,
                     spacing,
                     outputs * parts,
                     1,
                     1,
                     .slack = to_whole_vectors(outputs * parts) + lanes,
                     .uneven = chance(70)};
    make_job(&c);
    KERNEL(kernels->filter, &c.job.filter, spacing);
    plain_filter(&c);
}

CHECK(short_fir, filter, 200) {
    EACH(taps, 1, CVL_SHORT_FIR_TAPS(cvl_this_machine()->vector_registers), 3, 5, 9);
    PICK(outputs, 1, 10 * lanes, 2048);
    filter_case c = {random_problem(false, 0), 1, taps, 1, outputs, 1, 1, .slack = to_whole_vectors(outputs) + lanes};
    make_job(&c);
    KERNEL(kernels->filter, &c.job.filter);
    plain_filter(&c);
}

static int random_height(void) {
    return cvl_slide_height((int)between(0, CVL_SLIDE_HEIGHTS - 1), cvl_this_machine()->vector_registers);
}

CHECK(slide, slide, 300) {
    const int height = random_height();
    PICK(parts, 1, 2, 1);
    PICK(per_lane, 0, 1, 0, 0, 1);
    PICK(passes, 1, 4, 5, 7, 7);
    PICK(taps, 1, CVL_SLIDE_TAPS, 5, 7, 7);
    PICK(columns, 1, 9 * lanes / parts, 256, 256, 64);
    PICK(outputs, 1, 2 * height + 1, 12);
    const bool ends_at_width = per_lane && chance(50);
    filter_case c = {
        random_problem(parts == 2, BASIC_EPILOGUE),
        passes,
        taps,
        0,
        columns * parts,
        outputs,
        .table_lines = cvl_slide_cover(outputs, height) + taps - 1,
        .slack = ends_at_width || (!per_lane && columns * parts > lanes) ? 0 : to_whole_vectors(columns * parts),
        .uneven = chance(70),
        .skips = per_lane,
        .per_lane = per_lane,
        .ends_at_width = ends_at_width,
        .job.height = height};
    make_job(&c);
    KERNEL(kernels->slide, &c.job);
    plain_filter(&c);
}

CHECK(stencil, slide, 200) {
    PICK(side, 3, 5, 3, 5);
    if (!cvl_stencil_has_side(side, cvl_this_machine()->vector_registers))
        return;
    PICK(parts, 1, 2, 1);
    PICK(columns, lanes / parts, 3 * lanes / parts, 64);
    PICK(outputs, side - 1, 40, 16);
    filter_case c = {random_problem(parts == 2, CVL_CLAMPS),
                     side,
                     side,
                     0,
                     columns * parts,
                     outputs,
                     .table_lines = outputs + side - 1,
                     .per_lane = true,
                     .ends_at_width = true,
                     .job = {.height = random_height(), .long_sweep = chance(50)}};
    make_job(&c);
    KERNEL(kernels->slide, &c.job);
    plain_filter(&c);
}

/* The sample that stands `i` past a strip's first centre. */
static double strip_sample(const cvl_filter_strip *strip, int64_t loaded, const double *row, int64_t i) {
    const int64_t index = i < 0                ? strip->left[-i - 1]
                          : i >= loaded        ? strip->right[i - loaded]
                          : i < strip->samples ? strip->centre + i
                                               : -1;
    return index < 0 ? 0 : row[index];
}

CHECK(strip, filter, 320) {
    EACH(variant, 0, 3, 0, 1, 2, 3);
    EACH(vectors, 1, cvl_strip_vectors(cvl_this_machine()->vector_registers),
         cvl_strip_vectors(cvl_this_machine()->vector_registers));
    PICK(outputs, 1, 6, 32);
    PICK(planes, 1, 2, 2);
    const int64_t side = 3 + variant % 2 * 2, stride = 1 + variant / 2, loaded = vectors * stride * lanes;
    cvl_filter_strip strip = {.outputs = vectors * lanes - (chance(50) ? between(0, lanes - 1) : 0),
                              .centre = between(0, 2)};
    strip.samples = timing ? loaded : between((strip.outputs - 1) * stride + 1, loaded);
    const int64_t n = strip.centre + strip.samples, count = outputs * stride + side - 1,
                  pitch = strip.outputs + between(0, 1);
    FOR (i, CVL_STRIP_HALO)
        strip.left[i] = between(-1, n - 1), strip.right[i] = between(-1, n - 1);
    int64_t *rows = SCRATCH(int64_t, count);
    FOR (i, count)
        rows[i] = chance(15) ? CVL_ZERO_LINE : i * n * (int64_t)cvl_real_bytes(type);
    const cvl_problem p = random_problem(false, CVL_CLAMPS);
    const buffer x = input(planes * count * n), w = input(planes * side * side),
                 bias = chance(60) ? input(planes) : (buffer){0};
    const buffer y = output((planes * outputs - 1) * pitch + strip.outputs);
    const cvl_strips_job job = {(int)side, (int)stride, &strip, 1,      rows,   outputs,   pitch,           x.data,
                                w.data,    bias.data,   &p,     y.data, planes, count * n, outputs * pitch, 1};
    KERNEL(kernels->filter, &job);
    PLAIN
    FOR (line, planes * outputs)
        FOR (column, strip.outputs) {
            const int64_t plane = line / outputs, first = line % outputs * stride;
            double sum = 0;
            FOR (k, side * side)
                if (rows[first + k / side] != CVL_ZERO_LINE)
                    sum += w.plain[plane * side * side + k] *
                           strip_sample(&strip, loaded, x.plain + (plane * count + first + k / side) * n,
                                        column * stride + k % side - side / 2);
            plain_epilogue(&p, &sum, bias.data ? &bias.plain[plane] : NULL, &y.plain[line * pitch + column]);
        }
    allow(4 + (double)(side * side));
    multiply_adds(planes * outputs * strip.outputs * side * side);
}

CHECK(staging, deinterleave, 100) {
    EACH(phases, 2, 21, 2, 3, 5);
    PICK(count, 1, 3 * lanes, 512);
    const int64_t whole = cvl_round_up(count, lanes), stride = whole + between(0, 2);
    const buffer from = input(whole * phases + lanes), to = output((phases - 1) * stride + whole);
    KERNEL(kernels->deinterleave, from.data, phases, count, to.data, stride);
    PLAIN
    FOR (phase, phases)
        FOR (i, whole)
            to.plain[phase * stride + i] = from.plain[i * phases + phase];
}

CHECK(staging, permute_lines, 10) {
    PICK(count, 0, 5, 128);
    const int64_t reals = CVL_CACHE_LINE / (int64_t)cvl_real_bytes(type);
    int32_t *source = SCRATCH(int32_t, reals);
    FOR (i, reals)
        source[i] = (int32_t)(random_bits() % (uint64_t)reals);
    const buffer lines = input(count * reals);
    KERNEL(kernels->permute_lines, lines.data, count, source);
    PLAIN
    FOR (line, count) {
        double old[CVL_CACHE_LINE] = {0}, *values = lines.plain + line * reals;
        FOR (i, reals)
            old[i] = values[i];
        FOR (i, reals)
            values[i] = old[source[i]];
    }
}

CHECK(staging, times_i, 10) {
    PICK(count, 1, 4 * lanes, 2048);
    const buffer from = input(cvl_round_up(count, lanes)), to = output(from.count);
    KERNEL(kernels->times_i, from.data, count, to.data);
    PLAIN
    FOR (i, to.count)
        to.plain[i] = i % 2 ? from.plain[i - 1] : -from.plain[i + 1];
}

CHECK(staging, clear_ends, 20) {
    PICK(rows, 1, 4, 16);
    PICK(end, 1, 4 * lanes, 64);
    PICK(first, 0, end - 1, 50);
    const int64_t whole = cvl_round_up(end, lanes), pitch = whole + between(0, 2);
    const buffer to = output((rows - 1) * pitch + whole);
    KERNEL(kernels->clear_ends, to.data, rows, pitch, first, end);
    PLAIN
    FOR (row, rows)
        for (int64_t i = first / lanes * lanes; i < whole; i++)
            to.plain[row * pitch + i] = 0;
}
