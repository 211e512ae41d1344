/* Runs the lane FFT along one axis. */
#include "cpu/transform/line.h"

#include "core/memory.h"

/* Rows take each step this many bytes at a time, so that no step waits for the stores of the one before. */
#define ROW_GROUP_BYTES 8192
#define LONGEST_FETCHED_ROW_BYTES 8192 /* longer ones would push each other out of the first cache */

/* An array of points for the passes; the stride counts reals. */
typedef struct points {
    void *data;
    int64_t stride;
} points;

/* The passes work in the buffer. The first reads `from`, and the last sorts into `to` unless that is the buffer. */
CVL_INLINE void run_passes(const cvl_line *line, int64_t width, points from, points buffer, points to,
                           const char *ahead) {
    if (line->passes == 0)
        return;
    const cvl_pass *last = &line->pass[line->passes - 1];
    for (int p = 0; p < line->passes - 1; p++, from = buffer)
        line->run_pass[p](&line->pass[p], &(cvl_pass_sides){from.stride, buffer.stride, width}, from.data, buffer.data);
    int64_t from_block = last->radix * from.stride;
    cvl_pass_sides sides = {from.stride, last->blocks * to.stride, width, line->order, from_block, to.stride, ahead};
    if (to.data == buffer.data)
        sides =
            (cvl_pass_sides){from.stride, to.stride, width, line->in_order, from_block, last->radix * to.stride, ahead};
    line->run_pass[line->passes - 1](last, &sides, from.data, to.data);
}

/* Reals in an element of the input, and of the output. */
static int64_t in_parts(const cvl_line *line) { return line->kind == CONVOLO_FFT_R2C ? 1 : 2; }
static int64_t out_parts(const cvl_line *line) { return line->kind == CONVOLO_FFT_C2R ? 1 : 2; }
static bool is_real(const cvl_line *line) { return in_parts(line) != out_parts(line); }

/* ---- Along rows ---- */

static int64_t row_bytes(const cvl_line *line) { return 2 * line->points * line->real_bytes; }
static int64_t rows_in_group(const cvl_line *line) {
    return cvl_clamp(ROW_GROUP_BYTES / row_bytes(line), 1, CVL_LINE_MAX_GROUP);
}

/* Dense rows; the distance between them counts reals. */
typedef struct rows {
    char *data;
    int64_t distance;
} rows;

static rows rows_from(const cvl_line *line, rows all, int64_t first) {
    return (rows){all.data + first * all.distance * line->real_bytes, all.distance};
}

/* Where the last step will write, and what the next group will read, are fetched meanwhile. */
static void transform_rows(const cvl_line *line, int64_t count, rows in, rows out, char *columns,
                           const char *ahead[2]) {
    if (line->whole_rows) {
        line->whole_rows(&line->join, count, in.data, in.distance, out.data, out.distance);
        return;
    }
    int64_t stride = 2 * (int64_t)line->join.radix, width = line->join.radix / line->pairs;
    if (line->passes == 1) {
        cvl_pass pass = line->pass[0];
        pass.blocks = count;
        cvl_pass_sides sides = {stride, stride, width, line->in_order, in.distance, 2 * line->points, ahead[0]};
        line->run_pass[0](&pass, &sides, in.data, columns);
    }
    for (int64_t row = 0; row < count && line->passes > 1; row++) {
        points buffer = {columns + row * row_bytes(line), stride};
        run_passes(line, width, (points){rows_from(line, in, row).data, stride}, buffer, buffer,
                   ahead[0] + row * row_bytes(line));
    }
    cvl_pass join = line->join;
    join.blocks = count;
    line->kernels->join[join.radix](&join, columns, line->slot, out.data, out.distance, ahead[1]);
}

static void untangle_rows(const cvl_line *line, int64_t count, rows in, rows out) {
    for (int64_t row = 0; row < count; row++)
        line->moves->untangle_row(line->sign, line->points, line->untangling, rows_from(line, in, row).data,
                                  rows_from(line, out, row).data);
}

static void run_rows(const cvl_line *line, int64_t count, rows in, rows out, char *workspace) {
    int64_t group = line->whole_rows && !is_real(line) ? count : rows_in_group(line);
    rows paired = {workspace + rows_in_group(line) * row_bytes(line), 2 * line->points};
    for (int64_t first = 0; first < count; first += group) {
        int64_t taken = cvl_min(group, count - first);
        rows from = rows_from(line, in, first), to = rows_from(line, out, first);
        const char *ahead[] = {to.data, rows_from(line, from, taken).data};
        if (row_bytes(line) > LONGEST_FETCHED_ROW_BYTES)
            ahead[0] = ahead[1] = workspace;
        if (line->kind == CONVOLO_FFT_C2R)
            untangle_rows(line, taken, from, paired);
        transform_rows(line, taken, line->kind == CONVOLO_FFT_C2R ? paired : from,
                       line->kind == CONVOLO_FFT_R2C ? paired : to, workspace, ahead);
        if (line->kind == CONVOLO_FFT_R2C)
            untangle_rows(line, taken, paired, to);
    }
}

/* ---- Across transforms ---- */

static cvl_lane_view view_of(const cvl_line *line, int64_t parts, int64_t stride, int64_t distance) {
    if (parts == 2)
        return (cvl_lane_view){is_real(line) ? line->n / 2 + 1 : line->n, 2 * stride, 2 * distance, 1};
    if (line->untangling)
        return (cvl_lane_view){line->points, 2 * stride, distance, stride};
    return (cvl_lane_view){line->n, stride, distance, .only_real = true};
}

/* Takes `count` transforms through the passes together. Dense lanes of complex data need no gather or scatter. */
static void run_group(const cvl_line *line, const cvl_lane_view *in_view, const cvl_lane_view *out_view, int64_t count,
                      const char *in, char *out, char *workspace) {
    const cvl_move_kernels *moves = line->moves;
    int64_t width = cvl_ceil_div(count, line->pairs), stride = 2 * line->pairs * width;
    bool plain = !is_real(line) && line->passes > 0 && count == width * line->pairs;
    bool reads_in_place = plain && in_view->lane_stride == 2, writes_in_place = plain && out_view->lane_stride == 2;

    for (int64_t first = 0; first < count && !reads_in_place; first += line->pairs) {
        cvl_lane_buffer column = {workspace + 2 * first * line->real_bytes, stride, line->in_order};
        moves->gather(in_view, in + first * in_view->lane_stride * line->real_bytes,
                      cvl_min(line->pairs, count - first), &column);
        if (line->kind == CONVOLO_FFT_C2R && line->untangling)
            moves->untangle(1, line->points, line->untangling, &column);
        else if (line->kind == CONVOLO_FFT_C2R)
            moves->mirror(line->n, &column);
    }
    points buffer = {workspace, stride};
    run_passes(line, width, reads_in_place ? (points){(void *)in, in_view->point_stride} : buffer, buffer,
               writes_in_place ? (points){out, out_view->point_stride} : buffer, workspace);
    for (int64_t first = 0; first < count && !writes_in_place; first += line->pairs) {
        cvl_lane_buffer column = {workspace + 2 * first * line->real_bytes, stride, line->slot};
        if (line->kind == CONVOLO_FFT_R2C && line->untangling)
            moves->untangle(-1, line->points, line->untangling, &column);
        moves->scatter(out_view, out + first * out_view->lane_stride * line->real_bytes,
                       cvl_min(line->pairs, count - first), &column);
    }
}

static void run_across(const cvl_line *line, const cvl_line_layout *layout, int64_t count, const char *in, char *out,
                       char *workspace) {
    cvl_lane_view in_view = view_of(line, in_parts(line), layout->in_stride, layout->in_distance);
    cvl_lane_view out_view = view_of(line, out_parts(line), layout->out_stride, layout->out_distance);
    int64_t whole = count - count % line->pairs, done = 0;
    if (line->short_rows && layout->in_stride == 1 && layout->out_stride == 1) {
        line->short_rows(line->sign, whole / line->pairs, in, in_view.lane_stride, out, out_view.lane_stride);
        done = whole;
    }
    while (done < count) {
        int64_t group = done < whole ? cvl_min(whole - done, layout->width * line->pairs) : count - done;
        run_group(line, &in_view, &out_view, group, in + done * in_view.lane_stride * line->real_bytes,
                  out + done * out_view.lane_stride * line->real_bytes, workspace);
        done += group;
    }
}

size_t cvl_line_workspace_bytes(const cvl_line *line, int64_t width) {
    if (line->join.radix)
        return cvl_bytes((double)((is_real(line) ? 2 : 1) * rows_in_group(line)), (size_t)row_bytes(line));
    return cvl_bytes((double)((line->points + 1) * width * 2 * line->pairs), (size_t)line->real_bytes);
}

void cvl_line_run(const cvl_line *line, const cvl_line_layout *layout, int64_t count, const void *in, void *out,
                  void *workspace) {
    if (line->join.radix)
        run_rows(line, count, (rows){(char *)in, layout->in_distance * in_parts(line)},
                 (rows){out, layout->out_distance * out_parts(line)}, workspace);
    else
        run_across(line, layout, count, in, out, workspace);
}
