/* Checks of kernels/dense/. */
#include "core/winograd_matrices.h"
#include "kernels/dense/lines.h"
#include "kernels/dense/narrow.h"
#include "tests/kernels/frame.h"

static cvl_prefetch_list *some_prefetches(void) {
    if (!chance(30))
        return NULL;
    cvl_prefetch_list *list = SCRATCH(cvl_prefetch_list, 1);
    uintptr_t *addresses = SCRATCH(uintptr_t, 5);
    *list = (cvl_prefetch_list){0, addresses, addresses + 5, 2};
    return list;
}

/* ---- Products ---- */

static double plain_product(const cvl_gemm *g, int64_t group, const double *a, const double *b, int64_t column) {
    double sum = 0;
    for (const cvl_gemm_run *run = g->runs; run < g->runs + g->run_count; run++) {
        FOR (k, group ? 0 : run->depth)
            sum += a[run->a + k * g->a_step] * b[run->b + k * g->b_step + column];
        FOR (j, group)
            sum += a[run->a + (column ^ j)] * b[run->b + j * lanes + (column ^ j)];
    }
    return sum;
}

/* `group` is 0 for a dense product. */
static void check_gemm(cvl_gemm_tile tile, int64_t height, int64_t vectors, int64_t group) {
    PICK(tiles, 1, 3, 4);
    PICK(run_count, 1, 3, group ? 9 : 1);
    PICK(depth, 1, 9, 128);
    const int64_t first = between(0, 2), rows = first + tiles * height, width = vectors * lanes;
    const bool a_by_columns = !group && chance(30), by_row = chance(50), finishes = chance(60);
    cvl_gemm_run *runs = SCRATCH(cvl_gemm_run, run_count);
    cvl_gemm g = {.a_step = a_by_columns ? rows : 1,
                  .a_row = a_by_columns ? 1 : (group ? lanes : depth) + between(0, 2),
                  .b_step = width + between(0, 2),
                  .c_vector = lanes + between(0, 1),
                  .runs = runs,
                  .run_count = run_count,
                  .a_ahead = 64 * between(0, 1),
                  .c_ahead = 64 * between(0, 1),
                  .stream_step = between(0, 8),
                  .fetches = some_prefetches()};
    int64_t a_end = 0, b_end = 0, terms = 0;
    FOR (i, run_count) {
        runs[i] = (cvl_gemm_run){between(0, 5), b_end, group ? 1 : depth - between(0, depth - 1)};
        a_end = cvl_max(a_end, runs[i].a + (group ? lanes : (runs[i].depth - 1) * g.a_step + 1));
        b_end += group ? group * lanes : (runs[i].depth - 1) * g.b_step + width;
        terms += group ? group : runs[i].depth;
    }
    const cvl_problem p = random_problem(false, finishes ? CVL_SCALES_SUM | CVL_READS_OUTPUT | CVL_CLAMPS : 0);
    cvl_gemm_finish finish = cvl_gemm_finish_of(&p);
    finish.columns = width - (finishes && chance(50) ? between(0, lanes - 1) : 0);
    const buffer bias = finishes && chance(60) ? input(by_row ? rows : finish.columns) : (buffer){0};
    finish.bias = bias.data, finish.bias_by_row = by_row;
    g.c_row = vectors * g.c_vector + between(0, 2);
    if (finish.columns == width && chance(20)) {
        finish.bypass_cache = true;
        g.c_vector = lanes, g.c_row = width;
    }
    const bool in_place = finish.columns == width && chance(30);
    const buffer a = input((rows - 1) * g.a_row + a_end), b = input(b_end);
    const buffer c = (in_place || cvl_reads_output(&p.epilogue) ? input : output)(
        (rows - 1) * g.c_row + (vectors - 1) * (g.c_vector - lanes) + finish.columns);
    const buffer addend = in_place ? c : chance(40) ? input(rows * width) : (buffer){0};
    g.a = a.data, g.b = b.data, g.c = c.data, g.addend = addend.data, g.finish = finishes ? &finish : NULL;
    g.addend_row = in_place ? g.c_row : width, g.addend_vector = in_place ? g.c_vector : lanes;
    KERNEL(tile, &g, first, tiles);
    PLAIN
    for (int64_t r = first; r < rows; r++)
        FOR (column, finish.columns) {
            const int64_t v = column / lanes, lane = column % lanes;
            double sum = plain_product(&g, group, a.plain + r * g.a_row, b.plain, column);
            sum += addend.data ? addend.plain[r * g.addend_row + v * g.addend_vector + lane] : 0;
            plain_epilogue(&p, &sum, bias.data ? &bias.plain[by_row ? r : column] : NULL,
                           &c.plain[r * g.c_row + v * g.c_vector + lane]);
        }
    allow(4 + (double)terms);
    multiply_adds(tiles * height * width * terms);
}

CHECK(gemm, short_panels, 100) {
    EACH(vectors, 1, kernels->max_vectors, kernels->max_vectors);
    const cvl_gemm_family *family = &kernels->of_vectors[vectors];
    EACH(height, 1, family->max_rows, family->max_rows);
    PICK(panels, 1, 3, 8);
    PICK(depth, 1, 9, 16);
    const int64_t rows = 2 * height, width = panels * vectors * lanes;
    const cvl_problem p = random_problem(false, CVL_CLAMPS);
    const buffer a = input(rows * depth), b = input(depth * width), bias = chance(60) ? input(rows) : (buffer){0},
                 c = output(rows * width);
    cvl_gemm_finish finish = cvl_gemm_finish_of(&p);
    finish.bias = bias.data, finish.bias_by_row = true, finish.columns = width;
    const cvl_gemm_run run = {0, 0, depth};
    const cvl_gemm g = {a.data,
                        b.data,
                        NULL,
                        c.data,
                        depth,
                        1,
                        width,
                        width,
                        lanes,
                        .runs = &run,
                        .run_count = 1,
                        .finish = &finish,
                        .more_panels = panels - 1};
    KERNEL(family->of_rows[height], &g, 0, 2);
    PLAIN
    FOR (i, rows * width) {
        const double sum = plain_product(&g, 0, a.plain + i / width * depth, b.plain, i % width);
        plain_epilogue(&p, &sum, bias.data ? &bias.plain[i / width] : NULL, &c.plain[i]);
    }
    allow(4 + (double)depth);
    multiply_adds(rows * width * depth);
}

CHECK(gemm, of_vectors, 400) {
    EACH(vectors, 1, kernels->max_vectors, 1, 2, 3, kernels->max_vectors);
    const cvl_gemm_family *family = &kernels->of_vectors[vectors];
    EACH(height, 1, family->max_rows, family->max_rows);
    check_gemm(family->of_rows[height], height, vectors, 0);
}

CHECK(gemm, of_group, 200) {
    EACH(group_bits, 1, 3, 1, 2, 3);
    const cvl_gemm_family *family = &kernels->of_group[1 << group_bits];
    FOR (height, family->max_rows ? 0 : CVL_GEMM_MAX_ROWS + 1) /* never offered */
        count_as_checked((uintptr_t)family->of_rows[height]);
    EACH(height, 1, family->max_rows, family->max_rows);
    if (family->max_rows)
        check_gemm(family->of_rows[height], height, 1, 1 << group_bits);
}

CHECK(gemm, add, 10) {
    PICK(count, 1, 5, 128);
    const int64_t stride = lanes + between(0, 2), span = (count - 1) * stride + lanes;
    const buffer first = input(span), second = input(span), sum = chance(50) ? first : output(span);
    KERNEL(kernels->add, first.data, second.data, sum.data, count, stride);
    PLAIN
    FOR (v, count)
        for (int64_t i = v * stride; i < v * stride + lanes; i++)
            sum.plain[i] = first.plain[i] + second.plain[i];
    allow(1);
}

/* Points whose parts take the slots of a tile, from the last down. */
static cvl_tile_point *make_points(int64_t count, int64_t parts) {
    cvl_tile_point *points = SCRATCH(cvl_tile_point, count);
    const bool adjacent = !chance(50);
    FOR (i, count) {
        points[i].real_part = (int32_t)((count - 1 - i) * (adjacent ? parts : 1));
        points[i].imaginary_part = parts == 1 ? 0 : points[i].real_part + (int32_t)(adjacent ? 1 : count);
    }
    return points;
}

typedef struct narrow_case {
    cvl_narrow_product p;
    buffer inputs, weights, results;
} narrow_case;

static narrow_case make_narrow(int64_t parts, int64_t rows, int64_t depth, int64_t vectors, bool grouped) {
    PICK(count, 1, 4, 16);
    PICK(panels, 1, 2, 1);
    const int64_t in = grouped ? panels : cvl_ceil_div(depth, lanes), out = panels * vectors;
    cvl_narrow_product p = {.points = make_points(count, parts),
                            .count = count,
                            .depth = depth,
                            .panels = panels,
                            .vector_stride = (count * parts + between(0, 1)) * lanes,
                            .plane_stride = (out * depth + between(0, 1)) * lanes,
                            .fetches = some_prefetches(),
                            .prefetches = chance(50),
                            .stream_step = between(0, 8)};
    p.tile_stride = cvl_max(in, out) * p.vector_stride + lanes;
    const int64_t last = (rows - 1) * p.tile_stride - p.vector_stride + count * parts * lanes;
    narrow_case c = {p, input(last + in * p.vector_stride),
                     input((count * (2 * parts - 1) - 1) * p.plane_stride + out * depth * lanes),
                     output(last + out * p.vector_stride)};
    c.p.inputs = c.inputs.data, c.p.weights = c.weights.data, c.p.results = c.results.data;
    allow(8 + 2 * (double)depth);
    multiply_adds(rows * count * (2 * parts - 1) * depth * out * lanes);
    return c;
}

CHECK(narrow, of_points, 200) {
    EACH(parts, 1, 2, 1, 1, 2, 2);
    EACH(vectors, 1, CVL_NARROW_VECTORS, 1, 2, 1, 2);
    const cvl_narrow_family *family = &kernels->of_points[parts - 1][vectors];
    if (!family->max_rows)
        return;
    EACH(height, 1, family->max_rows, family->max_rows);
    PICK(depth, 1, 2 * lanes + 1, 32);
    PICK(tiles, 1, 2, 2);
    const int64_t first = between(0, 2), width = vectors * lanes;
    const narrow_case c = make_narrow(parts, first + tiles * height, depth, vectors, false);
    const cvl_narrow_product *p = &c.p;
    KERNEL(family->of_rows[height], p, first, tiles);
    PLAIN
    FOR (i, p->count)
        for (int64_t row = first; row < first + tiles * height; row++)
            FOR (column, p->panels * width) {
                const int64_t re = row * p->tile_stride + p->points[i].real_part * lanes;
                const int64_t im = row * p->tile_stride + p->points[i].imaginary_part * lanes;
                const double *w = c.weights.plain + i * (2 * parts - 1) * p->plane_stride +
                                  column / width * depth * width + column % width;
                double sum[2] = {0, 0};
                for (int64_t k = 0, term = 0; k < depth;
                     w += width, term += ++k & (lanes - 1) ? 1 : p->vector_stride - lanes + 1) {
                    const double a = c.inputs.plain[re + term], b = parts == 2 ? c.inputs.plain[im + term] : 0;
                    sum[0] += (a + b) * w[0] + (parts == 2 ? b * w[p->plane_stride] : 0);
                    sum[1] += parts == 2 ? (a + b) * w[0] + a * w[2 * p->plane_stride] : 0;
                }
                double *result = c.results.plain + column / lanes * p->vector_stride + column % lanes;
                result[re] = sum[0];
                if (parts == 2)
                    result[im] = sum[1];
            }
}

CHECK(narrow, groups, 40) {
    EACH(group_bits, 1, 3, 1, 2, 3);
    PICK(tiles, 1, 5, 16);
    const int64_t group = 1 << group_bits;
    if (group > lanes)
        return;
    const narrow_case c = make_narrow(1, tiles, group, 1, true);
    const cvl_narrow_product *p = &c.p;
    KERNEL(kernels->groups, p, tiles);
    PLAIN
    FOR (i, p->count)
        FOR (tile, tiles)
            FOR (panel, p->panels) {
                const int64_t place = tile * p->tile_stride + panel * p->vector_stride + p->points[i].real_part * lanes;
                const double *w = c.weights.plain + i * p->plane_stride + panel * group * lanes;
                FOR (lane, lanes) {
                    double sum = 0;
                    FOR (j, group)
                        sum += c.inputs.plain[place + (lane ^ j)] * w[j * lanes + (lane ^ j)];
                    c.results.plain[place + lane] = sum;
                }
            }
}

/* ---- Weights ---- */

static void check_pick(void (*kernel)(const cvl_weight_lanes *, const cvl_weight_loops *, const void *, void *),
                       convolo_storage storage) {
    PICK(channels, 1, 5, 16);
    PICK(taps, 1, lanes + 2, 9);
    const int64_t n[CVL_ARRAY_DIMS] = {between(1, 2), between(1, 3), taps, channels, lanes};
    const layout from = random_layout(n, chance(30), GAPS | SPACED | REVERSED);
    const layout to = random_layout((int64_t[]){n[0], n[1], n[2], n[3], 1}, chance(50), GAPS);
    const bool flipped = chance(30);
    cvl_weight_loops loops;
    cvl_weight_lanes picked = {0};
    int64_t origin = from.origin;
    FOR (loop, 4) {
        const int64_t d = (loop + CVL_CHANNELS) % 4, flips = flipped && d != CVL_CHANNELS;
        origin += flips * (n[d] - 1) * from.stride[d];
        loops.count[loop] = n[d];
        loops.from_step[loop] = flips ? -from.stride[d] : from.stride[d];
        loops.to_step[loop] = to.stride[d] * lanes;
    }
    FOR (lane, lanes) {
        picked.offset[lane] = (chance(20) ? between(0, lanes - 1) : lane) * from.stride[CVL_ITEMS];
        picked.sign[lane] = (double)-between(-1, 1);
    }
    const buffer w = input(from.span), packed = stored_output(storage, to.span * lanes);
    KERNEL(kernel, &picked, &loops, at(w, origin), packed.data);
    PLAIN
    FOR (vector, n[0] * n[1] * n[2] * n[3]) {
        int64_t rest = vector, source = origin, target = 0;
        FOR (loop, 4) {
            const int64_t i = cvl_next_digit(&rest, loops.count[loop]);
            source += i * loops.from_step[loop];
            target += i * loops.to_step[loop];
        }
        FOR (lane, lanes)
            packed.plain[target + lane] = picked.sign[lane] * w.plain[source + picked.offset[lane]];
    }
}

CHECK(weight, pick, 60) { check_pick(kernels->pick, CONVOLO_STORAGE_NATIVE); }
CHECK(weight, pick_wide, 30) { check_pick(kernels->pick_wide, CONVOLO_STORAGE_F64); }

CHECK(weight, spread, 20) {
    PICK(parts, 1, 2, 2);
    PICK(count, 1, 5, 32);
    const cvl_tile_point *points = make_points(count, parts);
    const int64_t stride = lanes * between(1, 2), each = 2 * parts - 1;
    const buffer tile = stored_input(CONVOLO_STORAGE_F64, count * parts * lanes);
    const buffer planes = output((count * each - 1) * stride + lanes);
    const double scale = uniform();
    KERNEL(kernels->spread, tile.data, points, count, scale, planes.data, stride);
    PLAIN
    FOR (i, count)
        FOR (lane, lanes) {
            const double c = scale * tile.plain[points[i].real_part * lanes + lane];
            const double d = -scale * tile.plain[points[i].imaginary_part * lanes + lane];
            FOR (plane, each)
                planes.plain[(i * each + plane) * stride + lane] = plane == 0 ? c : plane == 1 ? -(c + d) : d - c;
        }
    allow(1);
}

/* ---- Line transforms, each against its matrix ---- */

typedef double matrix[CVL_MAX_FOURIER_LINE][CVL_MAX_FOURIER_LINE];

/* Numbers 2 i and 2 i + 1 of a complex line are the parts of its element i. */
static void check_lines(cvl_line_transform transform, matrix m, int64_t rows, int64_t columns, int64_t parts, int kept,
                        bool makes_results) {
    PICK(count, 1, 3, 8);
    const bool finishes = makes_results && chance(50), in_place = !finishes && chance(40);
    cvl_problem p = random_problem(false, finishes ? CVL_CLAMPS : 0);
    p.epilogue.beta[0] = finishes && chance(30);
    cvl_gemm_finish finish = cvl_gemm_finish_of(&p);
    const buffer bias = finishes && chance(60) ? input(lanes) : (buffer){0};
    finish.bias = bias.data;
    const int64_t outer = between(1, 2), from_n = (in_place ? cvl_max(rows, columns) : columns) / parts;
    const layout from = random_layout((int64_t[]){1, outer, count, from_n, 1}, chance(50), GAPS);
    const layout to = in_place ? from : random_layout((int64_t[]){1, outer, count, rows / parts, 1}, chance(50), GAPS);
    const int64_t vector = parts * lanes;
    const cvl_lines l = {{outer, count},
                         {from.stride[1] * vector, from.stride[2] * vector},
                         {to.stride[1] * vector, to.stride[2] * vector},
                         from.stride[CVL_CHANNELS] * vector,
                         to.stride[CVL_CHANNELS] * vector,
                         lanes,
                         kept,
                         finishes ? &finish : NULL};
    const buffer x = input(from.span * vector),
                 y = in_place ? x : (finish.adds_output ? input : output)(to.span * vector);
    KERNEL(transform, &l, x.data, y.data);
    PLAIN
    FOR (line, outer * count)
        FOR (lane, lanes) {
            const double *source = x.plain + line / count * l.from_step[0] + line % count * l.from_step[1] + lane;
            double *target = y.plain + line / count * l.to_step[0] + line % count * l.to_step[1] + lane;
            double values[CVL_MAX_FOURIER_LINE];
            FOR (j, columns)
                values[j] = source[j / parts * l.from_stride + j % parts * l.imaginary];
            FOR (i, rows) {
                double sum = 0;
                FOR (j, columns)
                    sum += m[i][j] * values[j];
                plain_epilogue(&p, &sum, bias.data ? &bias.plain[lane] : NULL,
                               &target[i / parts * l.to_stride + i % parts * l.imaginary]);
            }
        }
    double largest = 1;
    FOR (i, rows * columns)
        largest = fmax(largest, fabs(m[i / columns][i % columns]));
    allow(2 * largest * (double)columns);
}

static void check_winograd(cvl_line_transform transform, cvl_winograd_operand operand, int64_t n, int64_t taps) {
    const cvl_winograd_matrix shared = cvl_winograd_matrix_of(operand, (int)n, (int)taps);
    const bool is_output = operand == CVL_WINOGRAD_OUTPUT;
    const int64_t rows = is_output ? n + 1 - taps : n, columns = operand == CVL_WINOGRAD_WEIGHTS ? taps : n;
    matrix m = {0};
    FOR (i, n * n)
        m[i / n][i % n] = shared.at[i / n][i % n];
    check_lines(transform, m, rows, columns, 1, (int)(is_output ? rows : columns), is_output);
}

CHECK(winograd, input, 32) {
    EACH(n, CVL_MIN_WINOGRAD_LINE, CVL_MAX_WINOGRAD_LINE, 4, 6, 8);
    check_winograd(kernels->input[n], CVL_WINOGRAD_INPUT, n, 1);
}

CHECK(winograd, weights, 80) {
    EACH(n, CVL_MIN_WINOGRAD_LINE, CVL_MAX_WINOGRAD_LINE, 4, 6, 8);
    EACH(taps, 1, n - 1, 3);
    check_winograd(kernels->weights[n], CVL_WINOGRAD_WEIGHTS, n, taps);
}

CHECK(winograd, output, 80) {
    EACH(n, CVL_MIN_WINOGRAD_LINE, CVL_MAX_WINOGRAD_LINE, 4, 6, 8);
    EACH(outputs, 1, n - 1, n - 2);
    check_winograd(kernels->output[n], CVL_WINOGRAD_OUTPUT, n, n + 1 - outputs);
}

/* The real or the imaginary part of exp(-2 pi i k / n). */
static double root(int64_t k, int64_t n, bool imaginary) {
    const double angle = -2 * M_PI * remainder((double)k, (double)n) / (double)n;
    return imaginary ? sin(angle) : cos(angle);
}

/* What sample j gives to number i of a real line's spectrum. */
static double real_root(int64_t n, int64_t i, int64_t j) {
    return root((i == 1 ? n / 2 : i / 2) * j, n, i > 1 && i % 2);
}

CHECK(fourier, real_forward, 3 * CVL_MAX_FOURIER_LINE) {
    EACH(n, 1, CVL_MAX_FOURIER_LINE, 8, 16, 32);
    if (!kernels->real_forward[n])
        return;
    matrix m = {0};
    FOR (i, n * n)
        m[i / n][i % n] = real_root(n, i / n, i % n);
    check_lines(kernels->real_forward[n], m, n, n, 1, (int)n, false);
}

CHECK(fourier, real_inverse, 4 * CVL_MAX_FOURIER_LINE) {
    EACH(n, 1, CVL_MAX_FOURIER_LINE, 8, 16, 32);
    if (!kernels->real_inverse[n])
        return;
    PICK(outputs, 1, n - 1, n - 2);
    matrix m = {0};
    FOR (i, n * n)
        m[i / n][i % n] = real_root(n, i % n, i / n) * (i % n < 2 ? 1 : 2);
    check_lines(kernels->real_inverse[n], m, outputs, n, 1, (int)outputs, true);
}

CHECK(fourier, complex_forward, 3 * CVL_MAX_COMPLEX_LINE) {
    EACH(n, 1, CVL_MAX_COMPLEX_LINE, 8, 16, 32);
    if (!kernels->complex_forward[n])
        return;
    matrix m = {0};
    FOR (i, 2 * n)
        FOR (j, 2 * n)
            m[i][j] = root(i / 2 * (j / 2), n, (i + j) % 2) * (i % 2 < j % 2 ? -1 : 1);
    check_lines(kernels->complex_forward[n], m, 2 * n, 2 * n, 2, (int)n, false);
}
