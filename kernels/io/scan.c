/* Finds the tops of tiles, and probes windows for a sample that is large enough. */
#include "kernels/io/scan.h"

#include "core/border.h"
#include "kernels/io/magnitude.h"
#include "kernels/io/tile_checks.h"

enum {
    LAST = CVL_AXES - 1,
    DIMS = CVL_AXES + 1, /* with the channels */
    MOST_RUNS = 3,
    /* How often the probe halves a cell before it gives up. More passes more blocks, but is slower on those that
       fail. */
    MOST_HALVINGS = 2
};

/* ---- Tops ---- */

/* `keep` clears the sign, or leaves it to put negative numbers above all others. */
CVL_INLINE vec_bits scan_run(const real *from, int64_t reals, lane_bits keep, vec_bits top) {
    vec_bits other = top;
    for (; reals >= 2 * LANES; reals -= 2 * LANES, from += 2 * LANES) {
        top = vec_larger_words(top, (vec_bits)vec_load(from) & keep);
        other = vec_larger_words(other, (vec_bits)vec_load(from + LANES) & keep);
    }
    if (reals >= LANES) {
        other = vec_larger_words(other, (vec_bits)vec_load(from) & keep);
        reals -= LANES, from += LANES;
    }
    if (reals > 0)
        top = vec_larger_words(top, (vec_bits)vec_load_first(from, reals) & keep);
    return vec_larger_words(top, other);
}

CVL_INLINE vec_bits scan_runs(const real *from, int64_t count, int64_t step, int64_t reals, lane_bits keep,
                              vec_bits top) {
    for (int64_t i = 0; i < count && reals <= LANES; i++)
        top = vec_larger_words(top, (vec_bits)vec_load_first(from + i * step, reals) & keep);
    for (int64_t i = 0; i < count && reals > LANES; i++)
        top = scan_run(from + i * step, reals, keep, top);
    return top;
}

static double buffer_top(const void *values, int64_t reals) {
    return top_of_lanes(scan_run(values, reals, LANE_BITS_MAX, (vec_bits){0}));
}

/* Steps are in reals. With `by_channel`, lane i has seen the i-th of at most a vector of adjacent channels. */
static vec_bits scan_box(const real *from, int64_t reals, int64_t count[DIMS], const int64_t step[DIMS],
                         bool by_channel, lane_bits keep, vec_bits top) {
    static const int inner_first[] = {CVL_CHANNELS, LAST, 1, 0, CVL_CHANNELS};
    for (int i = 0; i < (by_channel ? 1 : CVL_COUNT(inner_first)); i++)
        if (step[inner_first[i]] == reals) {
            reals *= count[inner_first[i]];
            count[inner_first[i]] = 1;
        }
    /* The loops that are left go innermost. */
    int64_t n[DIMS] = {1, 1, 1, 1}, s[DIMS] = {0};
    for (int i = 1, loop = DIMS - 1; i <= DIMS; i++)
        if (count[inner_first[i]] > 1) {
            n[loop] = count[inner_first[i]];
            s[loop--] = step[inner_first[i]];
        }
    for (int64_t i = 0; i < n[0]; i++)
        for (int64_t j = 0; j < n[1]; j++)
            for (int64_t k = 0; k < n[2]; k++)
                top = scan_runs(from + i * s[0] + j * s[1] + k * s[2], n[3], s[3], reals, keep, top);
    return top;
}

/* Rising runs of indices that hold all the samples of a tile's axis. Returns how many. */
static int cover_axis(const cvl_axis *axis, const cvl_tile *tile, int a, cvl_border_run runs[MOST_RUNS]) {
    int count = 0;
    for (int64_t done = 0, step = tile->step[a]; done < tile->count[a];) {
        cvl_border_run run =
            cvl_border_run_from(axis->mode, axis->n, tile->first[a] + done * step, step, tile->count[a] - done);
        done += run.count;
        if (run.index == CVL_OUTSIDE)
            continue;
        run = (cvl_border_run){cvl_min(run.index, run.index + (run.count - 1) * run.step), step,
                               run.step ? run.count : 1};
        cvl_border_run *last = &runs[cvl_max(count - 1, 0)];
        if (count > 0 && step == 1 && run.index <= last->index + last->count && last->index <= run.index + run.count) {
            int64_t first = cvl_min(run.index, last->index);
            *last = (cvl_border_run){first, 1, cvl_max(run.index + run.count, last->index + last->count) - first};
        } else if (count < MOST_RUNS) {
            runs[count++] = run;
        } else {
            runs[0] = (cvl_border_run){0, 1, axis->n};
            return 1;
        }
    }
    return count;
}

typedef struct cover {
    cvl_array x;
    int64_t item;
    int count[CVL_AXES];
    cvl_border_run runs[CVL_AXES][MOST_RUNS];
} cover;

static void cover_tile(cover *c, const cvl_problem *problem, const cvl_tile *tile, const void *x) {
    c->x = cvl_array_x(problem, x);
    c->item = tile->item;
    for (int a = 0; a < CVL_AXES; a++)
        c->count[a] = cover_axis(&problem->axis[a], tile, a, c->runs[a]);
}

static vec_bits scan_channels(const cover *c, int64_t first, int64_t channels, bool by_channel, lane_bits keep) {
    vec_bits top = {0};
    for (const cvl_border_run *i = c->runs[0]; i < c->runs[0] + c->count[0]; i++)
        for (const cvl_border_run *j = c->runs[1]; j < c->runs[1] + c->count[1]; j++)
            for (const cvl_border_run *k = c->runs[LAST]; k < c->runs[LAST] + c->count[LAST]; k++) {
                const int64_t step[DIMS] = {cvl_array_reals(&c->x, 0, i->step), cvl_array_reals(&c->x, 1, j->step),
                                            cvl_array_reals(&c->x, LAST, k->step),
                                            cvl_array_reals(&c->x, CVL_CHANNELS, 1)};
                top =
                    scan_box(cvl_array_at(&c->x, c->item, first, (int64_t[]){i->index, j->index, k->index}), c->x.parts,
                             (int64_t[]){i->count, j->count, k->count, channels}, step, by_channel, keep, top);
            }
    return top;
}

static void tile_tops(const cvl_problem *problem, const cvl_tile *tile, const void *x, double *tops) {
    ASSERT_IN_CHECKED_BUILDS(is_tile(tile) && !problem->x_storage && tile->channels % problem->group_in == 0);
    cover c;
    cover_tile(&c, problem, tile, x);
    int64_t group = problem->group_in, end = tile->first_channel + tile->channels;
    bool share_vectors = tile->channels > group && problem->x_channel_stride == 1 && !cvl_is_complex(problem->type) &&
                         LANES % group == 0;
    for (int64_t first = tile->first_channel; first < end && !share_vectors; first += group)
        *tops++ = top_of_lanes(scan_channels(&c, first, group, false, LANE_BITS_MAX));
    for (int64_t first = tile->first_channel; first < end && share_vectors; first += LANES) {
        int64_t channels = cvl_min(LANES, end - first);
        vec_bits top = scan_channels(&c, first, channels, true, LANE_BITS_MAX);
        for (int64_t lanes = group; lanes > 1; lanes /= 2, channels /= 2)
            top = vec_larger_words((vec_bits)vec_evens((vec)top, (vec)top), (vec_bits)vec_odds((vec)top, (vec)top));
        for (int64_t lane = 0; lane < channels; lane++)
            *tops++ = ((vec)top)[lane];
    }
}

static bool tile_has_negative(const cvl_problem *problem, const cvl_tile *tile, const void *x) {
    ASSERT_IN_CHECKED_BUILDS(is_tile(tile) && !problem->x_storage);
    cover c;
    cover_tile(&c, problem, tile, x);
    return __builtin_signbit(top_of_lanes(scan_channels(&c, tile->first_channel, tile->channels, false, -1)));
}

/* ---- Probes ----

   A sample is loud if its magnitude reaches the probe's level, and a probe shows that every window holds one.
   Neighbouring windows overlap: a cell is as many of them as still have a sample in common. If that one is loud, it
   serves them all. If not, the cell is halved, since each half has more samples in common. */

typedef struct probe {
    const cvl_axis *axis;
    const real *x; /* the group's first channel */
    int64_t parts, channels, channel_step, step[CVL_AXES];
    int64_t first[CVL_AXES], advance[CVL_AXES], span[CVL_AXES]; /* the first window's start; to the next; to its end */
    real level;
} probe;

CVL_INLINE bool run_is_loud(const real *from, int64_t reals, real level) {
    const vec_bits quiet = (vec_bits)vec_splat(level) - 1;
    for (; reals > LANES; reals -= LANES, from += LANES)
        if (vec_less_mask(quiet, magnitude_of(vec_load(from))))
            return true;
    return vec_less_mask(quiet, magnitude_of(vec_load_first(from, reals))) != 0;
}

CVL_INLINE bool is_loud(real sample, real level) { return (real)__builtin_fabs(sample) >= level; }

CVL_INLINE bool pixel_is_loud(const probe *p, const real *pixel) {
    if (p->channels == 1)
        return is_loud(pixel[0], p->level) || is_loud(pixel[p->parts - 1], p->level);
    if (p->channel_step == p->parts)
        return run_is_loud(pixel, p->channels * p->parts, p->level);
    /* Two at a time, to spare a branch that is hard to predict. */
    for (int64_t c = 0; c < p->channels; c += 2)
        if ((int)is_loud(pixel[c * p->channel_step], p->level) |
            (int)is_loud(pixel[cvl_min(c + 1, p->channels - 1) * p->channel_step], p->level))
            return true;
    return false;
}

static bool row_is_loud(const probe *p, const real *row, int64_t first, int64_t count) {
    const cvl_axis *a = &p->axis[LAST];
    for (cvl_border_run run; count > 0; first += run.count * a->dilation, count -= run.count) {
        run = cvl_border_run_from(a->mode, a->n, first, a->dilation, count);
        if (run.index == CVL_OUTSIDE)
            continue;
        const real *from = row + run.index * p->step[LAST];
        bool dense = run.step * p->step[LAST] == p->parts;
        for (int64_t c = 0; dense && c < p->channels; c++)
            if (run_is_loud(from + c * p->channel_step, run.count * p->parts, p->level))
                return true;
        for (int64_t i = 0; !dense && i < run.count; i++)
            if (pixel_is_loud(p, from + i * run.step * p->step[LAST]))
                return true;
    }
    return false;
}

/* Whether a loud sample is common to the windows of all outputs from low[a] to high[a] on each axis. */
static bool common_part_is_loud(const probe *p, const int64_t low[CVL_AXES], const int64_t high[CVL_AXES]) {
    int64_t first[CVL_AXES], last[CVL_AXES];
    for (int a = 0; a < CVL_AXES; a++) {
        first[a] = p->first[a] + high[a] * p->advance[a];
        last[a] = p->first[a] + low[a] * p->advance[a] + p->span[a];
    }
    const cvl_axis *a = p->axis;
    int64_t count =
        a[LAST].dilation == 1 ? last[LAST] - first[LAST] + 1 : (last[LAST] - first[LAST]) / a[LAST].dilation + 1;
    for (int64_t z = first[0]; z <= last[0]; z += a[0].dilation)
        for (int64_t y = first[1]; y <= last[1]; y += a[1].dilation) {
            int64_t plane = cvl_border_index(a[0].mode, z, a[0].n), row = cvl_border_index(a[1].mode, y, a[1].n);
            if (plane != CVL_OUTSIDE && row != CVL_OUTSIDE &&
                row_is_loud(p, p->x + plane * p->step[0] + row * p->step[1], first[LAST], count))
                return true;
        }
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool cell_is_loud(const probe *p, const int64_t low[CVL_AXES], const int64_t high[CVL_AXES], int halvings) {
    if (common_part_is_loud(p, low, high))
        return true;
    int divisible = 0;
    for (int a = 0; a < CVL_AXES; a++)
        divisible |= (low[a] < high[a]) << a;
    if (!divisible || halvings == MOST_HALVINGS)
        return false;
    for (int upper = 0; upper <= divisible; upper++) {
        if (upper & ~divisible)
            continue;
        int64_t half_low[CVL_AXES], half_high[CVL_AXES];
        for (int a = 0; a < CVL_AXES; a++) {
            int64_t middle = (low[a] + high[a]) / 2;
            half_low[a] = upper >> a & 1 ? middle + 1 : low[a];
            half_high[a] = upper >> a & 1 ? high[a] : middle;
        }
        if (!cell_is_loud(p, half_low, half_high, halvings + 1))
            return false;
    }
    return true;
}

/* An end of the common part that lies inside x, or a negative number. */
CVL_INLINE int64_t common_sample(const probe *p, int a, int64_t low, int64_t high) {
    int64_t last = p->first[a] + low * p->advance[a] + p->span[a], first = p->first[a] + high * p->advance[a];
    return last < p->axis[a].n ? last : first < p->axis[a].n ? first : CVL_OUTSIDE;
}

/* The first output from `k` on whose cell does not end in a loud sample inside x. This loop takes nearly all cells. */
CVL_INLINE int64_t skip_loud_cells(const probe *p, const real *row, int64_t k, int64_t count, int64_t cell) {
    const int64_t n = p->axis[LAST].n, advance = cell * p->advance[LAST], step = p->step[LAST];
    int64_t column = p->first[LAST] + k * p->advance[LAST] + p->span[LAST];
    if (p->channels == 1) {
        for (; k < count && (uint64_t)column < (uint64_t)n && is_loud(row[column * step], p->level); column += advance)
            k += cell;
        return k;
    }
    for (; k < count && (uint64_t)column < (uint64_t)n && pixel_is_loud(p, row + column * step); column += advance)
        k += cell;
    return k;
}

CVL_INLINE bool cells_are_loud(const probe *p, const int64_t count[CVL_AXES], const int64_t cell[CVL_AXES]) {
    for (int64_t i = 0; i < count[0]; i += cell[0])
        for (int64_t j = 0; j < count[1]; j += cell[1]) {
            int64_t last_i = cvl_min(i + cell[0], count[0]) - 1, last_j = cvl_min(j + cell[1], count[1]) - 1;
            int64_t plane = common_sample(p, 0, i, last_i), row = common_sample(p, 1, j, last_j);
            const real *from = (plane | row) < 0 ? NULL : p->x + plane * p->step[0] + row * p->step[1];
            for (int64_t k = 0;; k += cell[LAST]) {
                k = from ? skip_loud_cells(p, from, k, count[LAST], cell[LAST]) : k;
                if (k >= count[LAST])
                    break;
                int64_t last_k = cvl_min(k + cell[LAST], count[LAST]) - 1, column = common_sample(p, LAST, k, last_k);
                if (!(from && column >= 0 && pixel_is_loud(p, from + column * p->step[LAST])) &&
                    !cell_is_loud(p, (int64_t[]){i, j, k}, (int64_t[]){last_i, last_j, last_k}, 0))
                    return false;
            }
        }
    return true;
}

CVL_INLINE bool windows_share_samples(const cvl_problem *problem, const cvl_tile *outputs) {
    for (int a = 0; a < CVL_AXES; a++)
        if (outputs->count[a] > 1 && outputs->step[a] * problem->axis[a].stride % problem->axis[a].dilation != 0)
            return false;
    return true;
}

static bool windows_reach(const cvl_problem *problem, const cvl_tile *outputs, const void *x, int64_t first_group,
                          int64_t groups, const double *tops, double share) {
    ASSERT_IN_CHECKED_BUILDS(!problem->x_storage && windows_share_samples(problem, outputs));
    const cvl_array array = cvl_array_x(problem, x);
    probe p; /* without an initializer, which would first clear it, slowly */
    p.axis = problem->axis;
    p.parts = array.parts;
    p.channels = problem->group_in;
    p.channel_step = cvl_array_reals(&array, CVL_CHANNELS, 1);
    int64_t cell[CVL_AXES];
    UNROLL
    for (int a = 0; a < CVL_AXES; a++) {
        const cvl_axis *axis = &problem->axis[a];
        p.step[a] = cvl_array_reals(&array, a, 1);
        p.first[a] = outputs->first[a] * axis->stride - axis->before;
        p.advance[a] = outputs->step[a] * axis->stride;
        p.span[a] = (axis->taps - 1) * axis->dilation;
        cell[a] = p.advance[a] == axis->dilation || axis->taps == 1 ? axis->taps : p.span[a] / p.advance[a] + 1;
    }
    for (int64_t g = 0; g < groups; g++) {
        p.x = cvl_array_at(&array, outputs->item, (first_group + g) * p.channels, CVL_ORIGIN);
        p.level = (real)(tops[g] * share);
        if (tops[g] > 0 && !cells_are_loud(&p, outputs->count, cell))
            return false;
    }
    return true;
}

const cvl_scan_kernels CVL_VARIANT(cvl_scan_kernels) = {tile_tops, tile_has_negative, buffer_top, windows_reach};
