/* Runs the lane FFT along one axis. */
#include "cpu/transform/line.h"

#include "core/memory.h"

/* Real rows go through each step this many bytes at a time: a step that follows its input's stores too closely, at
   another alignment, waits for them. */
#define ROW_GROUP_BYTES 4096

/* An array of points for the passes; the stride counts reals. */
typedef struct points {
    void *data;
    int64_t stride;
} points;

/* The passes work in the buffer. The first reads `from`, and the last sorts into `to` unless that is the buffer. */
CVL_INLINE void run_passes(const cvl_line *line, int64_t width, points from, points buffer, points to) {
    for (int p = 0; p < line->passes; p++, from = buffer) {
        bool sorts = p == line->passes - 1 && to.data != buffer.data;
        points target = sorts ? to : buffer;
        cvl_pass_sides sides = {from.stride, target.stride, width, sorts ? line->order : NULL};
        line->run_pass[p](&line->pass[p], &sides, from.data, target.data);
    }
}

/* Reals in an element of the input, and of the output. */
static int64_t in_parts(const cvl_line *line) { return line->kind == CONVOLO_FFT_R2C ? 1 : 2; }
static int64_t out_parts(const cvl_line *line) { return line->kind == CONVOLO_FFT_C2R ? 1 : 2; }
static bool is_real(const cvl_line *line) { return in_parts(line) != out_parts(line); }

/* ---- Along rows ---- */

static int64_t row_bytes(const cvl_line *line) { return 2 * line->points * line->real_bytes; }
static int64_t rows_in_group(const cvl_line *line) { return cvl_ceil_div(ROW_GROUP_BYTES, row_bytes(line)); }

static void transform_rows(const cvl_line *line, int64_t count, const char *in, int64_t in_bytes, char *out,
                           int64_t out_bytes, void *columns) {
    int64_t radix = line->split.radix, width = radix / line->pairs;
    cvl_split_kernel split = line->kernels->split[radix];
    points buffer = {columns, 2 * radix};
    for (int64_t row = 0; row < count; row++) {
        split(&line->split, in + row * in_bytes, columns);
        run_passes(line, width, buffer, buffer, (points){out + row * out_bytes, 2 * radix});
    }
}

static void run_rows(const cvl_line *line, const cvl_line_layout *layout, int64_t count, const char *in, char *out,
                     char *workspace) {
    int64_t in_bytes = layout->in_distance * in_parts(line) * line->real_bytes;
    int64_t out_bytes = layout->out_distance * out_parts(line) * line->real_bytes;
    if (!is_real(line)) {
        transform_rows(line, count, in, in_bytes, out, out_bytes, workspace);
        return;
    }
    int64_t bytes = row_bytes(line), group = rows_in_group(line);
    char *paired = workspace + bytes;
    for (int64_t first = 0; first < count; first += group) {
        int64_t rows = cvl_min(group, count - first);
        const char *from = in + first * in_bytes;
        char *to = out + first * out_bytes;
        if (line->kind == CONVOLO_FFT_R2C) {
            transform_rows(line, rows, from, in_bytes, paired, bytes, workspace);
            for (int64_t row = 0; row < rows; row++)
                line->moves->untangle_row(-1, line->points, line->untangling, paired + row * bytes,
                                          to + row * out_bytes);
        } else {
            for (int64_t row = 0; row < rows; row++)
                line->moves->untangle_row(1, line->points, line->untangling, from + row * in_bytes,
                                          paired + row * bytes);
            transform_rows(line, rows, paired, bytes, to, out_bytes, workspace);
        }
    }
}

/* ---- Across transforms ---- */

static cvl_lane_view view_of(const cvl_line *line, int64_t parts, int64_t stride, int64_t distance) {
    if (parts == 2)
        return (cvl_lane_view){is_real(line) ? line->n / 2 + 1 : line->n, 2 * stride, 2 * distance, 1};
    if (line->untangling)
        return (cvl_lane_view){line->points, 2 * stride, distance, stride};
    return (cvl_lane_view){line->n, stride, distance, 0};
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
               writes_in_place ? (points){out, out_view->point_stride} : buffer);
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
    bool dense_rows = !is_real(line) && layout->in_stride == 1 && layout->out_stride == 1;
    if (dense_rows && line->n <= CVL_MAX_RADIX && line->kernels->short_rows[line->n]) {
        line->kernels->short_rows[line->n](line->sign, whole / line->pairs, in, in_view.lane_stride, out,
                                           out_view.lane_stride);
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
    if (line->split.radix)
        return cvl_bytes((double)(1 + (is_real(line) ? rows_in_group(line) : 0)), (size_t)row_bytes(line));
    return cvl_bytes((double)((line->points + 1) * width * 2 * line->pairs), (size_t)line->real_bytes);
}

void cvl_line_run(const cvl_line *line, const cvl_line_layout *layout, int64_t count, const void *in, void *out,
                  void *workspace) {
    if (line->split.radix)
        run_rows(line, layout, count, in, out, workspace);
    else
        run_across(line, layout, count, in, out, workspace);
}
