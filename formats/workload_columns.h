/* The columns of a workloads table. */
#ifndef CVL_FORMATS_WORKLOAD_COLUMNS_H
#define CVL_FORMATS_WORKLOAD_COLUMNS_H

typedef enum workload_column {
    COLUMN_NAME,
    COLUMN_CLASS,
    COLUMN_OPERATION,
    COLUMN_DTYPE,
    COLUMN_BATCH,
    COLUMN_CIN,
    COLUMN_COUT,
    COLUMN_GROUPS,
    COLUMN_SIZE,
    COLUMN_KERNEL,
    COLUMN_STRIDE,
    COLUMN_DILATION,
    COLUMN_OUTPUT_PADDING,
    COLUMN_PAD,
    COLUMN_MODE,
    COLUMN_FLIP,
    COLUMN_CONJUGATE,
    COLUMN_LAYOUT,
    COLUMN_X_STRIDES,
    COLUMN_Y_STRIDES,
    COLUMN_W_STRIDES,
    COLUMN_ALPHA,
    COLUMN_BETA,
    COLUMN_CLAMP_LOW,
    COLUMN_CLAMP_HIGH,
    COLUMN_X_STORAGE,
    COLUMN_Y_STORAGE,
    COLUMN_RESIDUAL_STORAGE,
    COLUMN_UP,
    COLUMN_SEPARABLE,
    COLUMN_FILL,
    COLUMN_ACTIVATION,
    COLUMN_SCALED, /* these seven are in the order of their flags */
    COLUMN_RESIDUAL,
    COLUMN_NAN,
    COLUMN_EXACT,
    COLUMN_TRUNCATE,
    COLUMN_IN_ORDER,
    COLUMN_TF32,
    COLUMN_THREADS,
    COLUMN_DEVICE,
    COLUMN_MEMORY,
    COLUMN_DIRECT_ONLY,
    COLUMN_WORKSPACE_LIMIT,
    COLUMN_ALGORITHM,
    COLUMN_COUNT
} workload_column;

/* The column that a header cell names, or -1. */
int workload_find_column(const char *title);
const char *workload_column_name(workload_column column);

#endif
