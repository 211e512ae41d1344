/* Builds a problem and its options from one row's cells. */
#include "formats/workload_row.h"

#include "formats/workload_cell.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In the order of the public enumerations. */
static const char *const operation_words[] = {"forward", "transposed", "input_gradient", "weight_gradient", NULL};
#define NARROW_WORDS                                                                                         \
    "u8|uint8", "i8|int8", "u16|uint16", "i16|int16", "u32|uint32", "i32|int32", "i64|int64", "f16|float16", \
        "bf16|bfloat16"
static const char *const type_words[] = {"f32|float32",     "f64|float64", "c64|complex64",
                                         "c128|complex128", NARROW_WORDS,  NULL};
static const char *const storage_words[] = {"native", NARROW_WORDS, "f32|float32", "f64|float64", NULL};
static const char *const factor_words[] = {"none|no|n|false|0", "taps|yes|y|true|1", "box", NULL};
static const char *const activation_words[] = {
    "none", "relu", "leaky_relu|leakyrelu", "gelu", "silu|swish", "hardswish", "sigmoid", "tanh", NULL};
static const char *const nan_words[] = {"propagate", "interpolate", NULL};
static const char *const padding_words[] = {"valid", "same", "same_lower", "causal", "full", NULL};
static const char *const mode_words[] = {"zeros", "reflect", "replicate", "circular", "symmetric", NULL};
static const char *const layout_words[] = {"channels_first|first|nchw", "channels_last|last|nhwc", NULL};
static const char *const device_words[] = {"any", "cpu", "gpu", NULL};
static const char *const memory_words[] = {"host", "gpu", NULL};

/* ---- Cells by column. An empty one leaves the value as it is. ---- */

typedef struct reader {
    workload *row;
    const char *const *cells;
    workload_column column;  /* the last one read, which a failure is blamed on */
    convolo_storage storage; /* of x and y, if the dtype names one */
} reader;

static const char *cell(reader *r, workload_column column) {
    r->column = column;
    return r->cells[column];
}

static bool accepted(convolo_status status) { return status == CONVOLO_OK || format_fail("%s", convolo_last_error()); }

static bool read_integer(reader *r, workload_column column, int64_t least, int64_t *value) {
    return !cell(r, column) || cell_integer(cell(r, column), least, value);
}

static bool read_word(reader *r, workload_column column, const char *const *words, int *index) {
    return !cell(r, column) || cell_word(cell(r, column), words, index);
}

static bool read_truth(reader *r, workload_column column, bool *value) {
    return !cell(r, column) || cell_truth(cell(r, column), value);
}

/* Gives an item for each axis. */
static bool split_axes(reader *r, workload_column column, const char *usual, cell_items *items) {
    int rank = r->row->rank;
    if (!cell_split(cell(r, column) ? cell(r, column) : usual, items))
        return false;
    if (items->count != 1 && items->count != rank)
        return format_fail("it has %d values, but the size has %d", items->count, rank);
    for (; items->count < rank; items->count++)
        memcpy(items->item[items->count], items->item[0], CELL_ITEM_BYTES);
    return true;
}

static bool read_integers(const cell_items *items, int64_t least, int64_t *values) {
    for (int i = 0; i < items->count; i++)
        if (!cell_integer(items->item[i], least, &values[i]))
            return false;
    return true;
}

/* The least value is the default too. */
static bool read_axes(reader *r, workload_column column, int64_t least, int64_t *values) {
    cell_items items;
    return split_axes(r, column, least ? "1" : "0", &items) && read_integers(&items, least, values);
}

/* ---- The problem ---- */

static bool create_problem(reader *r) {
    workload *row = r->row;
    int type = CONVOLO_F32, operation = CONVOLO_FORWARD;
    cell_items size;
    if (!read_word(r, COLUMN_DTYPE, type_words, &type) || !read_word(r, COLUMN_OPERATION, operation_words, &operation))
        return false;
    if (type > CONVOLO_C128) {
        r->storage = (convolo_storage)(type - CONVOLO_C128);
        type = r->storage >= CONVOLO_STORAGE_U32 && r->storage <= CONVOLO_STORAGE_I64 ? CONVOLO_F64 : CONVOLO_F32;
    }
    row->type = (convolo_type)type;
    row->operation = (convolo_operation)operation;
    if (!cell(r, COLUMN_SIZE) || !cell(r, COLUMN_KERNEL))
        return format_fail("it needs a value; a row that is only a note must start with \"# \"");
    if (!cell_split(cell(r, COLUMN_SIZE), &size))
        return false;
    if (size.count > WORKLOAD_AXES)
        return format_fail("it has more than %d axes", WORKLOAD_AXES);
    row->rank = size.count;
    if (!read_integers(&size, 1, row->size) || !read_axes(r, COLUMN_KERNEL, 1, row->taps))
        return false;
    convolo_status status = convolo_problem_create(&row->problem, row->type, row->rank, row->size, row->taps);
    if (status != CONVOLO_OK && strstr(convolo_last_error(), "size"))
        r->column = COLUMN_SIZE;
    return accepted(status) && accepted(convolo_problem_set_operation(row->problem, row->operation));
}

static bool read_channels(reader *r) {
    workload *row = r->row;
    row->batch = row->in_channels = row->groups = 1;
    if (!read_integer(r, COLUMN_BATCH, 0, &row->batch) ||
        !accepted(convolo_problem_set_batch(row->problem, row->batch)) ||
        !read_integer(r, COLUMN_CIN, 1, &row->in_channels))
        return false;
    row->out_channels = row->in_channels;
    return read_integer(r, COLUMN_COUT, 1, &row->out_channels) && read_integer(r, COLUMN_GROUPS, 1, &row->groups) &&
           accepted(convolo_problem_set_channels(row->problem, row->in_channels, row->out_channels, row->groups));
}

static bool read_axis_padding(workload *row, int axis, char *text) {
    int named = cell_find_word(text, padding_words);
    row->padding[axis] = named < 0 ? CONVOLO_PAD_EXPLICIT : (convolo_padding)named;
    char *colon = strchr(text, ':');
    if (colon)
        *colon = '\0';
    return named >= 0 ||
           (cell_integer(text, 0, &row->before[axis]) &&
            cell_integer(colon ? colon + 1 : text, 0, &row->after[axis])) ||
           format_fail("expected N or BEFORE:AFTER (each 0 or more), valid, same, same_lower, causal or full");
}

static bool read_borders(reader *r) {
    workload *row = r->row;
    cell_items items;
    bool good = split_axes(r, COLUMN_PAD, "valid", &items);
    for (int i = 0; good && i < row->rank; i++)
        good = read_axis_padding(row, i, items.item[i]);
    good = good && accepted(convolo_problem_set_pads(row->problem, row->rank, row->before, row->after)) &&
           accepted(convolo_problem_set_padding(row->problem, row->rank, row->padding)) &&
           split_axes(r, COLUMN_MODE, "zeros", &items);
    for (int i = 0, mode = 0; good && i < row->rank; i++) {
        good = cell_word(items.item[i], mode_words, &mode);
        row->mode[i] = (convolo_mode)mode;
    }
    return good && accepted(convolo_problem_set_mode(row->problem, row->rank, row->mode));
}

/* Checks the whole problem so far, and blames any fault on that column. */
static bool is_consistent(reader *r, workload_column column) {
    r->column = column;
    return accepted(convolo_problem_shape(r->row->problem, CONVOLO_ARRAY_Y, NULL, NULL));
}

static bool read_factors(reader *r) {
    workload *row = r->row;
    cell_items items;
    if (!split_axes(r, COLUMN_SEPARABLE, "none", &items))
        return false;
    for (int i = 0, factor = 0; i < row->rank; i++) {
        if (!cell_word(items.item[i], factor_words, &factor))
            return false;
        row->factor[i] = (convolo_factor)factor;
        row->separable |= factor != CONVOLO_FACTOR_NONE;
    }
    return !row->separable || accepted(convolo_problem_set_separable(row->problem, row->rank, row->factor));
}

/* The geometry is checked as a whole, and the message tells which column is at fault. */
static workload_column column_at_fault(void) {
    static const struct {
        const char *word;
        workload_column column;
    } clues[] = {{"output_padding", COLUMN_OUTPUT_PADDING}, {"groups", COLUMN_GROUPS},    {"upsampling", COLUMN_UP},
                 {"separable", COLUMN_SEPARABLE},           {"factor", COLUMN_SEPARABLE}, {"kernel", COLUMN_KERNEL}};
    for (size_t i = 0; i < sizeof clues / sizeof *clues; i++)
        if (strstr(format_error(), clues[i].word))
            return clues[i].column;
    return COLUMN_SIZE;
}

static bool read_geometry(reader *r) {
    workload *row = r->row;
    int64_t output_padding[WORKLOAD_AXES];
    bool flip = false, conjugate = false;
    if (!read_axes(r, COLUMN_STRIDE, 1, row->stride) ||
        !accepted(convolo_problem_set_stride(row->problem, row->rank, row->stride)) ||
        !read_axes(r, COLUMN_DILATION, 1, row->dilation) ||
        !accepted(convolo_problem_set_dilation(row->problem, row->rank, row->dilation)) ||
        !read_axes(r, COLUMN_UP, 1, row->up) ||
        !accepted(convolo_problem_set_upsampling(row->problem, row->rank, row->up)) || !read_factors(r) ||
        !read_borders(r) || !read_axes(r, COLUMN_OUTPUT_PADDING, 0, output_padding) ||
        !accepted(convolo_problem_set_output_padding(row->problem, row->rank, output_padding)) ||
        !read_truth(r, COLUMN_FLIP, &flip) || !read_truth(r, COLUMN_CONJUGATE, &conjugate) ||
        !accepted(
            convolo_problem_set_flags(row->problem, (flip ? CONVOLO_FLIP : 0) | (conjugate ? CONVOLO_CONJUGATE : 0))))
        return false;
    if (is_consistent(r, COLUMN_KERNEL))
        return true;
    r->column = column_at_fault();
    return false;
}

static bool read_strides(reader *r, workload_column column, int64_t strides[CELL_MAX_ITEMS]) {
    cell_items items;
    if (!cell(r, column))
        return true;
    if (!cell_split(cell(r, column), &items))
        return false;
    if (items.count != r->row->rank + 2)
        return format_fail("it has %d values, but the array has %d axes", items.count, r->row->rank + 2);
    return read_integers(&items, INT64_MIN, strides);
}

/* Explicit strides replace the layout's. Asking for an algorithm finds outputs that overlap themselves. */
static bool read_layout(reader *r) {
    convolo_problem *problem = r->row->problem;
    int layout = CONVOLO_CHANNELS_FIRST, count = r->row->rank + 2;
    int64_t shape[CELL_MAX_ITEMS], x[CELL_MAX_ITEMS], y[CELL_MAX_ITEMS], w[CELL_MAX_ITEMS];
    if (!read_word(r, COLUMN_LAYOUT, layout_words, &layout) ||
        !accepted(convolo_problem_set_layout(problem, (convolo_layout)layout)) ||
        !accepted(convolo_problem_shape(problem, CONVOLO_ARRAY_X, shape, x)) ||
        !accepted(convolo_problem_shape(problem, CONVOLO_ARRAY_Y, NULL, y)))
        return false;
    r->row->layout = (convolo_layout)layout;
    r->row->states_layout = r->cells[COLUMN_LAYOUT] != NULL;
    for (workload_column column = COLUMN_X_STRIDES; column <= COLUMN_W_STRIDES; column++) {
        if (!cell(r, column))
            continue;
        if (!read_strides(r, column, column == COLUMN_X_STRIDES ? x : column == COLUMN_Y_STRIDES ? y : w))
            return false;
        convolo_iodim dims[CELL_MAX_ITEMS];
        for (int i = 0; i < count; i++)
            dims[i] = (convolo_iodim){shape[i], x[i], y[i]};
        const char *name = NULL;
        convolo_options on_cpu = {.struct_size = sizeof on_cpu, .device = CONVOLO_DEVICE_CPU};
        if (!accepted(column == COLUMN_W_STRIDES ? convolo_problem_set_weight_strides(problem, count, w)
                                                 : convolo_problem_set_iodims(problem, count, dims)) ||
            !accepted(convolo_problem_algorithm(problem, &on_cpu, 0, &name)))
            return false;
    }
    return true;
}

static bool read_scalar(reader *r, workload_column column, convolo_status (*set)(convolo_problem *, double, double),
                        double value[2]) {
    return !cell(r, column) || (cell_complex(cell(r, column), value) &&
                                accepted(set(r->row->problem, value[0], value[1])) && is_consistent(r, column));
}

static bool read_storage(reader *r, workload_column column, convolo_array array) {
    int storage = (int)r->storage;
    return read_word(r, column, storage_words, &storage) &&
           (!storage || (accepted(convolo_problem_set_storage(r->row->problem, array, (convolo_storage)storage)) &&
                         is_consistent(r, cell(r, column) ? column : COLUMN_DTYPE)));
}

static bool read_flags(reader *r) {
    convolo_problem *problem = r->row->problem;
    for (workload_column column = COLUMN_SCALED; column <= COLUMN_TF32; column++) {
        int index = 0;
        bool is_set = false;
        if (!(column == COLUMN_NAN ? read_word(r, column, nan_words, &index) : read_truth(r, column, &is_set)))
            return false;
        unsigned flags = convolo_problem_flags(problem) | (unsigned)CONVOLO_SCALED << (column - COLUMN_SCALED);
        if ((is_set || index) && !(accepted(convolo_problem_set_flags(problem, flags)) && is_consistent(r, column)))
            return false;
    }
    return true;
}

static bool read_numbers(reader *r) {
    return read_storage(r, COLUMN_X_STORAGE, CONVOLO_ARRAY_X) && read_storage(r, COLUMN_Y_STORAGE, CONVOLO_ARRAY_Y) &&
           read_storage(r, COLUMN_RESIDUAL_STORAGE, CONVOLO_ARRAY_RESIDUAL) &&
           read_scalar(r, COLUMN_FILL, convolo_problem_set_fill, r->row->fill) && read_flags(r);
}

bool workload_read_activation(const char *text, convolo_activation *activation, double *slope) {
    static const double USUAL_SLOPE = 0.01; /* PyTorch's */
    char name[CELL_ITEM_BYTES];
    int length = (int)strcspn(text, ":"), index = 0;
    (void)snprintf(name, sizeof name, "%.*s", length, text);
    if (!cell_word(name, activation_words, &index))
        return false;
    *activation = (convolo_activation)index;
    *slope = *activation == CONVOLO_ACTIVATION_LEAKY_RELU ? USUAL_SLOPE : 0;
    return !text[length] ||
           ((*slope != 0 || format_fail("only leaky_relu has a slope")) && cell_real(text + length + 1, slope));
}

static bool read_activation(reader *r) {
    workload *row = r->row;
    const char *text = cell(r, COLUMN_ACTIVATION);
    return !text || (workload_read_activation(text, &row->activation, &row->slope) &&
                     accepted(convolo_problem_set_activation(row->problem, row->activation, row->slope)) &&
                     is_consistent(r, COLUMN_ACTIVATION));
}

static bool read_epilogue(reader *r) {
    double bound[2] = {-INFINITY, INFINITY}, scalar[2];
    if (!read_scalar(r, COLUMN_ALPHA, convolo_problem_set_alpha, scalar) ||
        !read_scalar(r, COLUMN_BETA, convolo_problem_set_beta, scalar) || !read_activation(r))
        return false;
    for (workload_column column = COLUMN_CLAMP_LOW; column <= COLUMN_CLAMP_HIGH; column++)
        if (cell(r, column) &&
            (!cell_real(cell(r, column), &bound[column - COLUMN_CLAMP_LOW]) ||
             !accepted(convolo_problem_set_clamp(r->row->problem, bound[0], bound[1])) || !is_consistent(r, column)))
            return false;
    return true;
}

/* ---- The options ---- */

static bool read_algorithm(reader *r) {
    const char *name = cell(r, COLUMN_ALGORITHM);
    if (!name)
        return true;
    for (int i = 0; convolo_algorithm_name(i); i++) {
        const char *match = strcasestr(convolo_algorithm_name(i), name);
        if (match) {
            r->row->options.algorithm = r->row->algorithm = strndup(match, strlen(name));
            return r->row->algorithm || format_fail("out of memory");
        }
    }
    return format_fail("no algorithm's name contains it");
}

static bool read_options(reader *r) {
    convolo_options *options = &r->row->options;
    int64_t threads = options->threads;
    int device = (int)options->device, memory = (int)options->memory;
    bool direct_only = options->direct_only;
    if (!read_integer(r, COLUMN_THREADS, 0, &threads) || (threads > INT_MAX && !format_fail("it is too large")) ||
        !read_word(r, COLUMN_DEVICE, device_words, &device) || !read_word(r, COLUMN_MEMORY, memory_words, &memory))
        return false;
    if (device == CONVOLO_DEVICE_CPU && memory == CONVOLO_MEMORY_GPU)
        return format_fail("arrays on the GPU cannot be worked on by the CPU");
    if (!read_truth(r, COLUMN_DIRECT_ONLY, &direct_only) ||
        (cell(r, COLUMN_WORKSPACE_LIMIT) && !cell_bytes(cell(r, COLUMN_WORKSPACE_LIMIT), &options->workspace_limit)))
        return false;
    options->threads = (int)threads;
    options->device = (convolo_device)device;
    options->memory = (convolo_memory)memory;
    options->direct_only = direct_only;
    return read_algorithm(r);
}

static bool read_names(reader *r, int index) {
    char numbered[CELL_ITEM_BYTES];
    (void)snprintf(numbered, sizeof numbered, "row_%d", index + 1);
    return cell_text(cell(r, COLUMN_NAME) ? cell(r, COLUMN_NAME) : numbered, &r->row->name) &&
           cell_text(cell(r, COLUMN_CLASS) ? cell(r, COLUMN_CLASS) : "", &r->row->class_name);
}

bool workload_build(workload *row, int index, const char *const cells[COLUMN_COUNT], workload_column *culprit) {
    reader r = {.row = row, .cells = cells};
    bool built = read_names(&r, index) && create_problem(&r) && read_channels(&r) && read_geometry(&r) &&
                 read_layout(&r) && read_numbers(&r) && read_epilogue(&r) && read_options(&r);
    *culprit = r.column;
    return built;
}

void workload_free(workload *row) {
    free(row->name);
    free(row->class_name);
    free(row->algorithm);
    convolo_problem_destroy(row->problem);
}
