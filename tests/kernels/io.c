/* Checks of kernels/io/. */
#include "core/border.h"
#include "kernels/io/convert.h"
#include "kernels/io/planes.h"
#include "kernels/io/rows.h"
#include "kernels/io/scan.h"
#include "tests/kernels/frame.h"

#include <string.h>

static convolo_storage unless_native(int64_t storage) {
    return storage == cvl_format(type, 0) ? CONVOLO_STORAGE_NATIVE : (convolo_storage)storage;
}

/* ---- Conversions ---- */

/* Of any size, with ties and numbers that are not finite. */
static buffer hard_numbers(convolo_storage storage, int64_t count) {
    const buffer b = stored_input(storage, count);
    FOR (i, timing ? 0 : count) {
        const double special[] = {NAN, INFINITY, -INFINITY, (double)between(-300, 300) / 2, (double)between(-9, 9) / 2};
        set(b, i, chance(30) ? special[between(0, 4)] : ldexp(uniform(), (int)between(-30, chance(30) ? 70 : 18)));
    }
    return b;
}

CHECK(convert, load, 120) {
    EACH(storage, 0, CONVOLO_STORAGE_F64, CONVOLO_STORAGE_U8, CONVOLO_STORAGE_I16, CONVOLO_STORAGE_F16);
    PICK(count, 0, 200, 4096);
    const buffer from = hard_numbers(unless_native(storage), count), to = output(count);
    KERNEL(kernels->load, from.storage, to.data, from.data, count);
    FOR (i, count)
        to.plain[i] = from.plain[i];
}

CHECK(convert, store, 240) {
    EACH(storage, 0, CONVOLO_STORAGE_F64, CONVOLO_STORAGE_U8, CONVOLO_STORAGE_I16, CONVOLO_STORAGE_F16);
    EACH(truncates, 0, cvl_is_integer((convolo_storage)storage), 0);
    PICK(count, 0, 200, 4096);
    const buffer from = hard_numbers(0, count), to = stored_output(unless_native(storage), count);
    KERNEL(kernels->store, to.storage, truncates, to.data, from.data, count);
    FOR (i, count)
        to.plain[i] = from.plain[i];
    truncate_results(truncates);
}

CHECK(convert, fill, 20) {
    PICK(count, 0, 3 * lanes, 4096);
    const double pair[2] = {uniform(), uniform()};
    const buffer to = output(count);
    KERNEL(kernels->fill, pair, to.data, count);
    PLAIN
    FOR (i, count)
        to.plain[i] = pair[i % 2];
}

CHECK(convert, copy_spaced, 40) {
    EACH(size, 1, 10, 1, 3);
    PICK(count, 1, 20, 1024);
    const int64_t n[CVL_ARRAY_DIMS] = {1, 1, count, 1, 1};
    const layout source = random_layout(n, false, SPACED | REVERSED), target = random_layout(n, false, SPACED);
    const buffer from = stored_input(CONVOLO_STORAGE_I8, source.span * size);
    const buffer to = stored_output(CONVOLO_STORAGE_I8, target.span * size);
    KERNEL(kernels->copy_spaced, to.data, target.stride[2] * size, at(from, source.origin * size),
           source.stride[2] * size, count, size);
    PLAIN
    FOR (i, count)
        FOR (byte, size)
            to.plain[i * target.stride[2] * size + byte] =
                from.plain[(source.origin + i * source.stride[2]) * size + byte];
}

/* ---- One of the caller's arrays, and a tile of it ---- */

typedef struct scene {
    cvl_problem p;
    cvl_tile tile;
    int64_t parts;
    layout layout;
    buffer array;
    void *data; /* the array's first element */
} scene;

typedef struct scene_rules {
    bool is_y, is_stored;
    int64_t most_channels; /* in the tile; 0 for a few vectors */
    unsigned epilogue;
} scene_rules;

/* x and y are alike, but the tile of x may overhang. */
static scene make_scene(scene_rules rules) {
    const int64_t most = rules.most_channels ? rules.most_channels : chance(50) ? 4 : 2 * lanes + 1;
    PICK(parts, 1, chance(50) ? 2 : 1, 1);
    PICK(channels_last, 0, 1, most > 1 && rules.most_channels, most > 1);
    PICK(channels, 1, most, rules.most_channels ? most : 16);
    PICK(rows, 1, 3, 8);
    PICK(columns, 1, channels > 4 ? lanes + 3 : chance(5) ? 300 : 3 * lanes, 64);
    PICK(storage, 0, rules.is_stored && chance(50) ? CONVOLO_STORAGE_F64 : 0, 0);
    scene s = {random_problem(parts == 2, rules.epilogue), {.count = {between(1, 2), rows, columns}}, parts};
    cvl_problem *p = &s.p;
    s.tile.channels = channels;
    s.tile.first_channel = chance(30) ? between(1, 2) : 0;
    s.tile.item = chance(20);
    int64_t n[CVL_ARRAY_DIMS] = {[CVL_CHANNELS] = p->groups = s.tile.first_channel + channels,
                                 p->batch = s.tile.item + 1};
    FOR (a, CVL_AXES) {
        s.tile.step[a] = chance(20) ? between(2, 3) : 1;
        s.tile.first[a] = chance(50) ? 0 : between(rules.is_y || timing ? 0 : -4, 2);
        n[a] = s.tile.first[a] + (s.tile.count[a] - 1) * s.tile.step[a] + 1;
        n[a] = cvl_max(1, n[a] + (chance(50) ? between(rules.is_y ? 0 : -5, 1) : 0));
        p->axis[a].mode =
            rules.is_y || chance(50) ? CONVOLO_MODE_ZEROS : (convolo_mode)between(0, CONVOLO_MODE_SYMMETRIC);
    }
    s.layout = random_layout(n, channels_last, GAPS | SPACED | REVERSED);
    FOR (a, CVL_AXES) {
        p->axis[a].n = p->axis[a].out = n[a];
        p->axis[a].x_stride = p->axis[a].y_stride = n[a] > 1 ? s.layout.stride[a] : a == CVL_AXES - 1;
    }
    p->x_channel_stride = p->y_channel_stride = s.layout.stride[CVL_CHANNELS];
    p->x_batch_stride = p->y_batch_stride = s.layout.stride[CVL_ITEMS];
    const convolo_storage stored = parts == 2 && storage < CONVOLO_STORAGE_F32 ? 0 : unless_native(storage);
    *(rules.is_y ? &p->y_storage : &p->x_storage) = stored;
    s.array =
        (!rules.is_y || cvl_reads_output(&p->epilogue) ? stored_input : stored_output)(stored, s.layout.span * parts);
    s.data = at(s.array, s.layout.origin * parts);
    return s;
}

/* Runs through the channels c and the places i of a tile. */
#define EACH_ELEMENT(tile, c, i) \
    FOR (c, (tile).channels)     \
        for (int64_t i[CVL_AXES] = {0}; (i)[0] < (tile).count[0]; next_place(i, (tile).count)) // NOLINT

static void next_place(int64_t i[CVL_AXES], const int64_t count[CVL_AXES]) {
    for (int a = CVL_AXES - 1; ++i[a] == count[a] && a > 0; a--)
        i[a] = 0;
}

/* The twin of an element of the tile, or the fill. */
static double *element(scene *s, int64_t c, const int64_t i[CVL_AXES]) {
    const int64_t *stride = s->layout.stride;
    int64_t place =
        s->layout.origin + s->tile.item * stride[CVL_ITEMS] + (s->tile.first_channel + c) * stride[CVL_CHANNELS];
    FOR (a, CVL_AXES) {
        const int64_t index =
            cvl_border_index(s->p.axis[a].mode, s->tile.first[a] + i[a] * s->tile.step[a], s->p.axis[a].n);
        if (index == CVL_OUTSIDE)
            return s->p.fill;
        place += index * stride[a];
    }
    return s->array.plain + place * s->parts;
}

static int64_t buffered(const cvl_tile *t, int64_t c, const int64_t i[CVL_AXES]) {
    return c * t->channel_stride + i[0] * t->stride[0] + i[1] * t->stride[1] + i[2] * t->stride[2];
}

/* Gives the tile a layout in a buffer, and returns that buffer's size. */
static int64_t lay_out_tile(scene *s) {
    cvl_tile *t = &s->tile;
    PICK(buffer_channels_last, 0, 1, 0, 0, 1);
    const layout l = random_layout((int64_t[]){t->count[0], t->count[1], t->count[2], t->channels, 1},
                                   buffer_channels_last, GAPS | SPACED);
    memcpy(t->stride, l.stride, sizeof t->stride);
    t->channel_stride = l.stride[CVL_CHANNELS];
    return l.span * s->parts;
}

static buffer maybe_bias(const scene *s) { return chance(50) ? input(s->p.groups * s->parts) : (buffer){0}; }

static const double *of_channel(const scene *s, buffer b, int64_t c) {
    return b.data ? b.plain + (s->tile.first_channel + c) * s->parts : NULL;
}

/* ---- Tiles ---- */

CHECK(tile, gather, 600) {
    scene s = make_scene((scene_rules){.is_stored = true});
    FOR (part, chance(30) ? s.parts : 0)
        s.p.fill[part] = uniform();
    const buffer to = output(lay_out_tile(&s));
    const void *x = chance(5) ? NULL : s.data;
    KERNEL(kernels->gather, &s.p, &s.tile, x, to.data);
    PLAIN
    EACH_ELEMENT (s.tile, c, i)
        FOR (part, s.parts)
            to.plain[buffered(&s.tile, c, i) * s.parts + part] = (x ? element(&s, c, i) : s.p.fill)[part];
}

CHECK(tile, finish, 400) {
    scene s = make_scene((scene_rules){.is_y = true, .epilogue = BASIC_EPILOGUE});
    const buffer sums = input(lay_out_tile(&s)), bias = maybe_bias(&s);
    KERNEL(kernels->finish, &s.p, &s.tile, sums.data, bias.data, s.data);
    PLAIN
    EACH_ELEMENT (s.tile, c, i)
        plain_epilogue(&s.p, sums.plain + buffered(&s.tile, c, i) * s.parts, of_channel(&s, bias, c),
                       element(&s, c, i));
    allow(4);
}

CHECK(tile, finish_stored, 400) {
    scene s = make_scene((scene_rules){.is_y = true, .is_stored = true, .epilogue = ~0U});
    cvl_epilogue *e = &s.p.epilogue;
    const buffer sums = input(lay_out_tile(&s)), bias = maybe_bias(&s), scale = input(s.p.groups * s.parts);
    e->residual_storage = chance(50) ? s.p.y_storage : CONVOLO_STORAGE_NATIVE;
    e->extras |= cvl_is_integer(s.p.y_storage) && chance(40) ? CVL_TRUNCATES : 0;
    const bool adds = e->extras & CVL_ADDS_RESIDUAL, scales = e->extras & CVL_SCALES_CHANNELS;
    const buffer residual = stored_input(e->residual_storage, adds ? s.array.count : 0);
    const cvl_destination to = {s.data, bias.data, scales ? scale.data : NULL,
                                adds ? at(residual, s.layout.origin * s.parts) : NULL};
    KERNEL(kernels->finish_stored, &s.p, &s.tile, sums.data, &to);
    PLAIN
    EACH_ELEMENT (s.tile, c, i) {
        double *y = element(&s, c, i), sum[2] = {0}, factor[2] = {1}, offset[2] = {0};
        FOR (part, s.parts) {
            sum[part] = sums.plain[buffered(&s.tile, c, i) * s.parts + part];
            factor[part] = scales ? of_channel(&s, scale, c)[part] : factor[part];
            offset[part] =
                (bias.data ? of_channel(&s, bias, c)[part] : 0) + (adds ? residual.plain[y - s.array.plain + part] : 0);
        }
        plain_epilogue(&s.p,
                       (double[]){sum[0] * factor[0] - sum[1] * factor[1], sum[0] * factor[1] + sum[1] * factor[0]},
                       offset, y);
    }
    spoil(sums, 0, sums.count);
    truncate_results(e->extras & CVL_TRUNCATES);
    allow(cvl_is_integer(s.p.y_storage) ? 400 : 8);
}

/* ---- Planes ---- */

/* `width` reals make an element of the planes. */
static cvl_planes make_planes(scene *s, int64_t width, buffer (*make)(int64_t), buffer plane[2]) {
    const int64_t spacing = s->p.axis[2].mode == CONVOLO_MODE_ZEROS && make == input && chance(20) ? 2 : 1;
    cvl_planes planes = {0};
    int64_t size = 1;
    for (int a = CVL_AXES - 1; a >= 0; size *= planes.length[a--]) {
        planes.length[a] =
            cvl_round_up(s->tile.count[a] * spacing + between(0, 1), a == CVL_AXES - 1 ? lanes / width : 1);
        s->tile.stride[a] = size * spacing;
    }
    FOR (part, s->parts) {
        plane[part] = make(size * width + lanes);
        *(part ? &planes.im : &planes.re) = plane[part].data;
    }
    return planes;
}

static void check_load(cvl_load_planes *load, int64_t width) {
    scene s = make_scene((scene_rules){.most_channels = width});
    buffer plane[2];
    const cvl_planes planes = make_planes(&s, width, output, plane);
    const buffer tops = stored_output(CONVOLO_STORAGE_F64, width);
    FOR (lane, width)
        set(tops, lane, fabs(uniform()));
    KERNEL(load, &s.p, &s.tile, s.data, &planes, tops.data);
    PLAIN
    FOR (part, s.parts) {
        memset(plane[part].plain, 0, (size_t)plane[part].count * sizeof(double));
        spoil(plane[part], plane[part].count - lanes, lanes);
        EACH_ELEMENT (s.tile, c, i) {
            const double value = plane[part].plain[buffered(&s.tile, 0, i) * width + c] = element(&s, c, i)[part];
            tops.plain[c] = fabs(value) > tops.plain[c] ? fabs(value) : tops.plain[c];
        }
    }
    accept_tops(tops);
}

static void check_store(cvl_store_planes *store, int64_t width) {
    scene s = make_scene((scene_rules){.is_y = true, .most_channels = width, .epilogue = BASIC_EPILOGUE});
    const bool is_bare = width > 1 && s.p.y_channel_stride != 1;
    s.p.epilogue = is_bare ? CVL_IDENTITY_EPILOGUE : s.p.epilogue;
    buffer plane[2];
    const cvl_planes planes = make_planes(&s, width, input, plane);
    const buffer bias = is_bare ? (buffer){0} : maybe_bias(&s);
    KERNEL(store, &s.p, &s.tile, &planes, bias.data, s.data);
    PLAIN
    EACH_ELEMENT (s.tile, c, i) {
        double sum[2];
        FOR (part, s.parts)
            sum[part] = plane[part].plain[buffered(&s.tile, 0, i) * width + c];
        plain_epilogue(&s.p, sum, of_channel(&s, bias, c), element(&s, c, i));
    }
    allow(4);
}

CHECK(planes, load_rows, 200) { check_load(kernels->load_rows, 1); }
CHECK(planes, store_rows, 200) { check_store(kernels->store_rows, 1); }
CHECK(planes, load_channels, 150) { check_load(kernels->load_channels, lanes); }
CHECK(planes, store_channels, 150) { check_store(kernels->store_channels, lanes); }

CHECK(planes, zip, 30) {
    PICK(count, 0, 3 * lanes, 1024);
    const buffer re = input(count), im = input(count), pairs = output(2 * count);
    KERNEL(kernels->zip, re.data, im.data, count, pairs.data);
    PLAIN
    FOR (i, count)
        pairs.plain[2 * i] = re.plain[i], pairs.plain[2 * i + 1] = im.plain[i];
}

CHECK(planes, unzip, 30) {
    PICK(count, 0, 3 * lanes, 1024);
    const buffer pairs = input(2 * count), re = output(count), im = output(count);
    KERNEL(kernels->unzip, pairs.data, count, re.data, im.data);
    PLAIN
    FOR (i, count)
        re.plain[i] = pairs.plain[2 * i], im.plain[i] = pairs.plain[2 * i + 1];
}

/* ---- Rows ---- */

static void check_rows(const cvl_row_kernels *kernels, bool single) {
    scene s = make_scene((scene_rules){.most_channels = single ? 1 : 0});
    cvl_tile *t = &s.tile;
    if (single) {
        t->count[0] = t->count[1] = t->step[2] = 1;
        t->first[0] = t->first[1] = 0;
    }
    const int64_t reals = t->count[2] * s.parts, end = reals + between(0, lanes), slack = lanes - 1;
    t->stride[2] = 1;
    t->stride[1] = cvl_ceil_div(end + slack, s.parts);
    t->stride[0] = t->count[1] * t->stride[1];
    t->channel_stride = t->count[0] * t->stride[0];
    const buffer to = output(slack + (t->channels * t->channel_stride - t->stride[1]) * s.parts + end + slack);
    cvl_row_map map;
    bool mapped = t->step[2] == 1 && CALL(kernels->map_row)(&s.p, t->first[2], t->count[2], end, &map);
    const int64_t inside = cvl_min(t->first[2] + t->count[2], s.p.axis[2].n) - cvl_max(t->first[2], 0);
    EXPECT(mapped == (t->step[2] == 1 && s.p.axis[2].x_stride == 1 && inside > 0));
    if (single && mapped) {
        const cvl_array x = cvl_array_x(&s.p, s.data);
        KERNEL(kernels->gather_row, &map, cvl_array_at(&x, t->item, t->first_channel, CVL_ORIGIN), at(to, slack));
    } else if (!single) {
        bool gathered = false;
        KERNEL_GIVES(gathered, kernels->gather_rows, &s.p, t, s.data, at(to, slack), end);
        EXPECT(gathered == mapped);
    }
    if (!mapped)
        return;
    FOR (i, to.count) /* only zeros may land beside the rows */
        if (got(to, i) == 0)
            to.plain[i] = 0;
    PLAIN
    EACH_ELEMENT (*t, c, i) {
        double *place = to.plain + slack + buffered(t, c, i) * s.parts;
        FOR (part, s.parts)
            place[part] = element(&s, c, i)[part];
        FOR (zero, i[2] == 0 ? end - reals : 0)
            place[reals + zero] = 0;
    }
}

CHECK(row, gather_row, 150) { check_rows(kernels, true); }
CHECK(row, gather_rows, 150) { check_rows(kernels, false); }

CHECK(row, gather_two_phases, 200) {
    scene s = make_scene((scene_rules){0});
    cvl_tile *t = &s.tile;
    if (s.parts == 2)
        return;
    const int64_t count = t->count[2] = cvl_ceil_div(t->count[2], 2), end = count + between(0, lanes), slack = lanes;
    const int64_t phase_pitch = end + slack;
    t->step[2] = 2;
    t->stride[1] = 2 * phase_pitch;
    t->stride[0] = t->count[1] * t->stride[1];
    t->channel_stride = t->count[0] * t->stride[0];
    const buffer to = output(slack + t->channels * t->channel_stride);
    bool gathered = false;
    KERNEL_GIVES(gathered, kernels->gather_two_phases, &s.p, t, s.data, at(to, slack), phase_pitch, end);
    EXPECT(gathered ==
           (s.p.axis[2].x_stride == 1 && cvl_min(t->first[2] + 2 * count, s.p.axis[2].n) > cvl_max(t->first[2], 0)));
    FOR (i, to.count) /* only zeros may land beside the rows */
        if (got(to, i) == 0)
            to.plain[i] = 0;
    t->step[2] = 1, t->stride[2] = 0, t->count[2] = 2 * end;
    PLAIN
    EACH_ELEMENT (*t, c, i)
        if (gathered)
            to.plain[slack + buffered(t, c, i) + i[2] % 2 * phase_pitch + i[2] / 2] =
                i[2] < 2 * count ? *element(&s, c, i) : 0;
}

CHECK(row, offset_lines, 40) {
    const scene s = make_scene((scene_rules){.most_channels = 1});
    const int axis = (int)(CVL_AXES - 1 - between(0, 2));
    const cvl_axis *a = &s.p.axis[axis];
    const int64_t first = s.tile.first[axis], step = s.tile.step[axis], count = s.tile.count[axis];
    const buffer offsets = stored_output(CONVOLO_STORAGE_I64, count);
    KERNEL(kernels->offset_lines, &s.p, axis, first, step, count, offsets.data);
    PLAIN
    FOR (i, count) {
        const int64_t index = cvl_border_index(a->mode, first + i * step, a->n);
        offsets.plain[i] =
            (double)(index == CVL_OUTSIDE ? CVL_ZERO_LINE : index * a->x_stride * (int64_t)cvl_element_bytes(s.p.type));
    }
}

CHECK(row, point_lines, 30) {
    PICK(count, 0, 20, 64);
    int64_t *offsets = SCRATCH(int64_t, count);
    const char *base = SCRATCH(char, 200) + 100, zeros = 0;
    const void **lines = SCRATCH(const void *, count);
    FOR (i, count)
        offsets[i] = chance(30) ? CVL_ZERO_LINE : between(-100, 99);
    KERNEL(kernels->point_lines, lines, count, base, offsets, &zeros);
    CALL(kernels->fence)(); /* which one thread cannot observe */
    FOR (i, count)
        EXPECT(lines[i] == (offsets[i] == CVL_ZERO_LINE ? &zeros : base + offsets[i]));
}

/* ---- Scans ---- */

static void make_groups(scene *s) {
    const int64_t group = cvl_gcd(s->tile.channels, s->tile.first_channel);
    s->p.group_in = chance(50) ? cvl_gcd(group, between(1, 8)) : 1;
    s->p.groups /= s->p.group_in;
}

/* With a step and a border, a scan may take in a whole axis. */
static bool is_scanned_exactly(const scene *s) {
    bool exactly = true;
    FOR (a, CVL_AXES)
        exactly &= s->p.axis[a].mode == CONVOLO_MODE_ZEROS || s->tile.step[a] == 1;
    return exactly;
}

CHECK(scan, tile_tops, 300) {
    scene s = make_scene((scene_rules){0});
    make_groups(&s);
    const buffer tops = stored_output(CONVOLO_STORAGE_F64, s.tile.channels / s.p.group_in);
    KERNEL(kernels->tile_tops, &s.p, &s.tile, s.data, tops.data);
    memset(tops.plain, 0, (size_t)tops.count * sizeof(double));
    PLAIN
    EACH_ELEMENT (s.tile, c, i)
        FOR (part, s.parts)
            tops.plain[c / s.p.group_in] = fmax(tops.plain[c / s.p.group_in], fabs(element(&s, c, i)[part]));
    FOR (g, is_scanned_exactly(&s) ? 0 : tops.count)
        tops.plain[g] = fmax(tops.plain[g], fmin(got(tops, g), 1));
    accept_tops(tops);
}

CHECK(scan, tile_has_negative, 200) {
    scene s = make_scene((scene_rules){0});
    FOR (i, s.array.count)
        set(s.array, i, fabs(s.array.plain[i]));
    FOR (negatives, between(0, 2))
        set(s.array, between(0, s.array.count - 1), -1);
    bool found = false, exists = false;
    KERNEL_GIVES(found, kernels->tile_has_negative, &s.p, &s.tile, s.data);
    PLAIN
    EACH_ELEMENT (s.tile, c, i)
        FOR (part, s.parts)
            exists |= element(&s, c, i)[part] < 0;
    EXPECT(found == exists || (found && !is_scanned_exactly(&s)));
}

CHECK(scan, buffer_top, 100) {
    PICK(count, 1, 5 * lanes, 4096);
    const buffer values = input(count), top = stored_output(CONVOLO_STORAGE_F64, 1);
    double found = 0;
    if (chance(30)) {
        set(values, between(0, count - 1), chance(50) ? NAN : -INFINITY);
        EXPECT(!isfinite(kernels->buffer_top(values.data, count)));
        return;
    }
    KERNEL_GIVES(found, kernels->buffer_top, values.data, count);
    set(top, 0, found);
    top.plain[0] = 0;
    PLAIN
    FOR (i, count)
        top.plain[0] = fabs(values.plain[i]) > top.plain[0] ? fabs(values.plain[i]) : top.plain[0];
    accept_tops(top);
}

/* Whether the window of an output holds a magnitude of this level. */
static bool window_is_loud(scene *s, const cvl_tile *outputs, const int64_t output[CVL_AXES], int64_t group,
                           double level) {
    s->tile.first_channel = outputs->first_channel + group * s->p.group_in;
    s->tile.channels = s->p.group_in;
    FOR (a, CVL_AXES) {
        const cvl_axis *axis = &s->p.axis[a];
        s->tile.first[a] = (outputs->first[a] + output[a] * outputs->step[a]) * axis->stride - axis->before;
        s->tile.step[a] = axis->dilation;
        s->tile.count[a] = axis->taps;
    }
    EACH_ELEMENT (s->tile, c, tap)
        FOR (part, s->parts)
            if (fabs(element(s, c, tap)[part]) >= level)
                return true;
    return false;
}

CHECK(scan, windows_reach, 400) {
    scene s = make_scene((scene_rules){.most_channels = chance(70) || timing ? 2 : 0});
    make_groups(&s);
    PICK(taps, 1, 9, 7);
    PICK(quiet_percent, 0, chance(25) ? 0 : 90, 0);
    cvl_tile outputs = s.tile;
    outputs.channels /= s.p.group_in;
    FOR (a, CVL_AXES) {
        cvl_axis *axis = &s.p.axis[a];
        axis->taps = a == CVL_AXES - 1 ? taps : between(1, 3);
        axis->dilation = axis->taps > 1 && chance(50) ? outputs.step[a] : 1;
        axis->before = between(0, axis->taps - 1) - outputs.first[a];
        axis->mode = chance(50) ? CONVOLO_MODE_REFLECT : axis->mode;
        outputs.first[a] = 0;
    }
    FOR (i, s.array.count)
        set(s.array, i, chance((int)quiet_percent) ? 0.25 : chance(50) ? -0.5 : 1);
    double *tops = SCRATCH(double, outputs.channels);
    FOR (g, outputs.channels)
        tops[g] = 1;
    bool reach = false, all_loud = true, has_zeros = false;
    KERNEL_GIVES(reach, kernels->windows_reach, &s.p, &outputs, s.data, outputs.first_channel / s.p.group_in,
                 outputs.channels, tops, 0.5);
    PLAIN
    EACH_ELEMENT (outputs, g, i)
        all_loud &= window_is_loud(&s, &outputs, i, g, 0.5);
    FOR (a, CVL_AXES)
        has_zeros |= s.p.axis[a].mode == CONVOLO_MODE_ZEROS;
    EXPECT(reach ? all_loud : quiet_percent > 0 || has_zeros);
}
