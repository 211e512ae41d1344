/* The columns' names, each with its synonyms. */
#include "formats/workload_columns.h"

#include "formats/workload_cell.h"

#include <stdio.h>
#include <string.h>

static const char *const column_words[COLUMN_COUNT + 1] = {
    "name",
    "class",
    "operation",
    "dtype|type",
    "batch|batch_size",
    "cin|c_in|in_channels",
    "cout|c_out|out_channels",
    "groups",
    "size",
    "kernel|kernel_size|taps",
    "stride",
    "dilation",
    "output_padding",
    "pad|padding",
    "mode|padding_mode",
    "flip",
    "conjugate",
    "layout",
    "x_strides",
    "y_strides",
    "w_strides",
    "alpha",
    "beta",
    "clamp_low",
    "clamp_high",
    "x_storage|x_dtype|in_dtype",
    "y_storage|y_dtype|out_dtype",
    "residual_storage",
    "up|upsampling",
    "separable",
    "fill",
    "activation",
    "scaled",
    "residual",
    "nan",
    "exact",
    "truncate",
    "in_order",
    "tf32",
    "threads",
    "device",
    "memory",
    "direct_only",
    "workspace_limit",
    "algorithm",
};

int workload_find_column(const char *title) { return cell_find_word(title, column_words); }

const char *workload_column_name(workload_column column) {
    static _Thread_local char name[CELL_ITEM_BYTES];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(column_words[column], "|"), column_words[column]);
    return name;
}
