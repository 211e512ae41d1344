/* A window's variance comes from two passes down lines, each of which transposes its result. A pass cuts the lines into
   runs as long as the window, so each window is the tail of one run and the head of the next. Nothing is ever
   subtracted from a sum; and distances are taken from the first run's last line, which the window holds, so nothing
   cancels. */
#include "kernels/match/windows.h"

#include "kernels/match/doubles.h"
#include "kernels/preconditions.h"

#include <math.h>

#ifdef CVL_FOR_F64

enum { STRIP = CVL_MATCH_STRIP, VECTORS = STRIP / LANES };

static void range(const double *samples, int64_t count, double found[2]) {
    assert(count % STRIP == 0);
    vec low[VECTORS], high[VECTORS];
    for (int v = 0; v < VECTORS; v++)
        high[v] = -(low[v] = vec_splat(INFINITY));
    for (int64_t i = 0; i < count; i += STRIP) {
        UNROLL
        for (int v = 0; v < VECTORS; v++) {
            low[v] = vec_min(vec_load(samples + i + v * LANES), low[v]);
            high[v] = vec_max(vec_load(samples + i + v * LANES), high[v]);
        }
    }
    found[0] = INFINITY, found[1] = -INFINITY;
    for (int i = 0; i < STRIP; i++) {
        found[0] = fmin(found[0], low[i / LANES][i % LANES]);
        found[1] = fmax(found[1], high[i / LANES][i % LANES]);
    }
}

static void shift(convolo_type type, void *to, const double *samples, double centre, int64_t count) {
    assert(count % STRIP == 0 && !cvl_is_complex(type));
    for (int64_t i = 0; i < count && type == CONVOLO_F32; i += LANES)
        vec_store_floats((float *)to + i, vec_load(samples + i) - centre);
    for (int64_t i = 0; i < count && type == CONVOLO_F64; i += LANES)
        vec_store((double *)to + i, vec_load(samples + i) - centre);
}

static void square(double *values, int64_t count) {
    assert(count % STRIP == 0);
    for (int64_t i = 0; i < count; i += LANES)
        vec_store(values + i, vec_load(values + i) * vec_load(values + i));
}

/* Lines of STRIP means, with their variances. Single samples have none. */
typedef struct lines {
    double *means, *variances;
    int64_t stride;
} lines;

typedef struct running_sums {
    vec pivot[VECTORS], distances[VECTORS], squares[VECTORS];
} running_sums;

CVL_INLINE void start_at(running_sums *s, lines from, int64_t line) {
    UNROLL
    for (int v = 0; v < VECTORS; v++) {
        s->pivot[v] = vec_load(from.means + line * from.stride + v * LANES);
        s->distances[v] = s->squares[v] = vec_zero();
    }
}

CVL_INLINE void add_line(running_sums *s, lines from, bool has_variances, int64_t line) {
    UNROLL
    for (int v = 0; v < VECTORS; v++) {
        int64_t at = line * from.stride + v * LANES;
        vec distance = vec_load(from.means + at) - s->pivot[v];
        s->distances[v] += distance;
        s->squares[v] +=
            has_variances ? vec_fma(distance, distance, vec_load(from.variances + at)) : distance * distance;
    }
}

/* `to` has a stride of STRIP. Its means are less `centre`, and its variances times `weight`. */
CVL_INLINE void slide(lines from, bool has_variances, int64_t windows, int64_t taps, double centre, double weight,
                      lines to) {
    const double share = 1 / (double)taps;
    running_sums s;
    for (int64_t first = 0; first < windows; first += taps) {
        const int64_t last = first + taps - 1, end = cvl_min(last + 1, windows);
        start_at(&s, from, last);
        for (int64_t i = last; i >= end; i--)
            add_line(&s, from, has_variances, i);
        for (int64_t i = end - 1; i >= first; i--) {
            add_line(&s, from, has_variances, i);
            UNROLL
            for (int v = 0; v < VECTORS; v++) {
                vec_store(to.means + i * STRIP + v * LANES, s.distances[v]);
                vec_store(to.variances + i * STRIP + v * LANES, s.squares[v]);
            }
        }
        start_at(&s, from, last);
        for (int64_t i = first; i < end; i++) {
            if (i > first)
                add_line(&s, from, has_variances, i + taps - 1);
            UNROLL
            for (int v = 0; v < VECTORS; v++) {
                double *mean = to.means + i * STRIP + v * LANES, *variance = to.variances + i * STRIP + v * LANES;
                vec distance = (vec_load(mean) + s.distances[v]) * share;
                vec_store(mean, s.pivot[v] - centre + distance);
                vec_store(variance, vec_fnma(distance, distance, (vec_load(variance) + s.squares[v]) * share) * weight);
            }
        }
    }
    for (int64_t i = windows * STRIP; i % (STRIP * STRIP) != 0; i++)
        to.means[i] = to.variances[i] = 0;
}

/* Of STRIP dense lines. */
CVL_INLINE void transpose_square(double *to, int64_t stride, const double *from, bool adds) {
    UNROLL
    for (int part = 0; part < VECTORS * VECTORS; part++) {
        const int64_t column = part / VECTORS * LANES, line = part % VECTORS * LANES;
        vec rows[LANES];
        UNROLL
        for (int i = 0; i < LANES; i++)
            rows[i] = vec_load(from + (line + i) * STRIP + column);
        vec_transpose(rows);
        UNROLL
        for (int i = 0; i < LANES; i++) {
            double *at = to + (column + i) * stride + line;
            vec_store(at, adds ? vec_load(at) + rows[i] : rows[i]);
        }
    }
}

static void moments(const cvl_window_grid *g, const double *samples, double centre, double *means, double *spreads,
                    bool adds, double *scratch) {
    assert(cvl_is_window_grid(g));
    const int64_t pitch = g->pitch, rows = cvl_round_up(g->rows, STRIP), plane = rows * pitch;
    /* Between the passes, each STRIP rows of windows lie column by column. */
    const lines columns = {scratch, scratch + plane},
                strip = {scratch + 2 * plane, scratch + 2 * plane + cvl_max(rows, pitch) * STRIP};
    for (int64_t column = 0; column < g->columns + g->taps[1] - 1; column += STRIP) {
        slide((lines){(double *)samples + column, NULL, pitch}, false, g->rows, g->taps[0], centre, 1, strip);
        for (int64_t row = 0; row < rows; row += STRIP) {
            const int64_t at = row * pitch + column * STRIP;
            transpose_square(columns.means + at, STRIP, strip.means + row * STRIP, false);
            transpose_square(columns.variances + at, STRIP, strip.variances + row * STRIP, false);
        }
    }
    for (int64_t at = 0; at < plane; at += STRIP * pitch) {
        slide((lines){columns.means + at, columns.variances + at, STRIP}, true, g->columns, g->taps[1], 0,
              (double)(g->taps[0] * g->taps[1]), strip);
        for (int64_t column = 0; column < g->columns; column += STRIP) {
            transpose_square(means + at + column, pitch, strip.means + column * STRIP, false);
            transpose_square(spreads + at + column, pitch, strip.variances + column * STRIP, adds);
        }
    }
}

/* `moments` left zeros after each row's last window. */
static int64_t count_faint(const cvl_window_grid *g, const double *spreads, double level) {
    assert(cvl_is_window_grid(g));
    vec_bits count = {0};
    for (int64_t row = 0; row < g->rows; row++, spreads += g->pitch)
        for (int64_t i = 0; i < g->columns; i += LANES)
            count -= (vec_load(spreads + i) > 0) & (vec_load(spreads + i) < level);
    return (int64_t)vec_sum(__builtin_convertvector(count, vec));
}

const cvl_window_kernels CVL_VARIANT(cvl_window_kernels) = {range, shift, square, moments, count_faint};
#else
const cvl_window_kernels CVL_VARIANT(cvl_window_kernels) = {NULL};
#endif
