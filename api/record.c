/* Appends each problem that is planned to the workloads table that CONVOLO_RECORD names. Recording is an aid, so
   its failures never fail a plan. */
#include "api/record.h"

#include "core/description.h"
#include "core/file.h"
#include "core/system.h"
#include "tune/text.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#define ROW_BYTES 4096
#define REMEMBERED 1024 /* rows known to be in the file, so that planning again does not read it */

/* A row ends after these unless its problem has more to say, and a file that starts with them is the recorder's. */
#define BASIC_COLUMNS                                                                                                 \
    "name\toperation\tdtype\tbatch\tcin\tcout\tgroups\tsize\tkernel\tstride\tdilation\toutput_padding\tpad\tmode\t"   \
    "flip\tconjugate\tlayout\tx_strides\ty_strides\tw_strides\talpha\tbeta\tclamp_low\tclamp_high\tthreads\tdevice\t" \
    "memory\tdirect_only\tworkspace_limit\talgorithm"

static const char header[] = BASIC_COLUMNS "\tx_storage\ty_storage\tresidual_storage\tup\tseparable\tfill\tactivation\t"
                                           "scaled\tresidual\tnan\texact\ttruncate\tin_order\ttf32\n";

#define APPEND(row, ...) cvl_append(row, ROW_BYTES, __VA_ARGS__)

static void append_axes(char *row, const convolo_problem *p, size_t field) {
    int64_t values[CONVOLO_MAX_FORWARD_RANK];
    for (int i = 0; i < p->rank; i++)
        memcpy(&values[i], (const char *)&p->axis[i] + field, sizeof values[i]);
    cvl_append_list(row, ROW_BYTES, "\t", p->rank, values);
}

static void append_geometry(char *row, const convolo_problem *p) {
    static const char *const padding_words[] = {"valid", "same", "same_lower", "causal", "full"};
    APPEND(row, "\t%s\t%s\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%" PRId64, cvl_operation_words[p->operation],
           cvl_type_words[p->type], p->batch, p->in_channels, p->out_channels, p->groups);
    append_axes(row, p, offsetof(cvl_stated_axis, n));
    append_axes(row, p, offsetof(cvl_stated_axis, taps));
    append_axes(row, p, offsetof(cvl_stated_axis, stride));
    append_axes(row, p, offsetof(cvl_stated_axis, dilation));
    append_axes(row, p, offsetof(cvl_stated_axis, output_padding));
    for (int i = 0; i < p->rank; i++) {
        const cvl_stated_axis *a = &p->axis[i];
        APPEND(row, i ? "x" : "\t");
        if (a->padding != CONVOLO_PAD_EXPLICIT)
            APPEND(row, "%s", padding_words[a->padding]);
        else if (a->before == a->after)
            APPEND(row, "%" PRId64, a->before);
        else
            APPEND(row, "%" PRId64 ":%" PRId64, a->before, a->after);
    }
    for (int i = 0; i < p->rank; i++)
        APPEND(row, "%s%s", i ? "x" : "\t", cvl_mode_words[p->axis[i].mode]);
    APPEND(row, "\t%s\t%s", p->flags & CONVOLO_FLIP ? "yes" : "no", p->flags & CONVOLO_CONJUGATE ? "yes" : "no");
}

static void append_strides(char *row, const convolo_problem *p, convolo_array array, bool stated) {
    APPEND(row, "\t");
    if (stated)
        cvl_append_list(row, ROW_BYTES, "", p->rank + 2, p->strides[array]);
}

static void append_scalar(char *row, const double value[2]) {
    APPEND(row, "\t%.17g", value[0]);
    if (value[1] != 0)
        APPEND(row, "%+.17gi", value[1]);
}

static void append_upsampling(char *row, const convolo_problem *p) {
    int64_t factors[CONVOLO_MAX_FORWARD_RANK];
    bool upsamples = false;
    for (int i = 0; i < p->rank; i++) {
        factors[i] = p->axis[i].stuffing + 1;
        upsamples |= factors[i] > 1;
    }
    APPEND(row, "\t");
    if (upsamples)
        cvl_append_list(row, ROW_BYTES, "", p->rank, factors);
}

/* The cells after the basic ones. A default is empty, and those at the end are left out. */
static void append_extras(char *row, const convolo_problem *p) {
    size_t basic_length = strlen(row);
    APPEND(row, "\t%s\t%s\t%s", cvl_storage_words[p->storage[CONVOLO_ARRAY_X]],
           cvl_storage_words[p->storage[CONVOLO_ARRAY_Y]], cvl_storage_words[p->storage[CONVOLO_ARRAY_RESIDUAL]]);
    append_upsampling(row, p);
    APPEND(row, "\t");
    for (int i = 0; p->separable && i < p->rank; i++)
        APPEND(row, "%s%s", i ? " x " : "", cvl_factor_words[p->axis[i].factor]);
    if (p->fill[0] != 0 || p->fill[1] != 0)
        append_scalar(row, p->fill);
    else
        APPEND(row, "\t");
    APPEND(row, "\t%s", cvl_activation_words[p->epilogue.activation]);
    if (p->epilogue.activation == CONVOLO_ACTIVATION_LEAKY_RELU)
        APPEND(row, ":%.17g", p->epilogue.slope);
    for (unsigned flag = CONVOLO_SCALED; flag <= CONVOLO_ALLOW_TF32; flag <<= 1)
        APPEND(row, "\t%s", !(p->flags & flag) ? "" : flag == CONVOLO_SKIP_NAN ? "interpolate" : "yes");
    for (size_t length = strlen(row); length > basic_length && row[length - 1] == '\t';)
        row[--length] = '\0';
}

/* All but the name. */
static void describe(char *row, const convolo_problem *p, const convolo_options *options) {
    append_geometry(row, p);
    APPEND(row, "\t%s", p->has_iodims ? "" : p->layout == CONVOLO_CHANNELS_LAST ? "channels_last" : "channels_first");
    append_strides(row, p, CONVOLO_ARRAY_X, p->has_iodims);
    append_strides(row, p, CONVOLO_ARRAY_Y, p->has_iodims);
    append_strides(row, p, CONVOLO_ARRAY_W, p->has_weight_strides);
    append_scalar(row, p->epilogue.alpha);
    append_scalar(row, p->epilogue.beta);
    if (cvl_clamps(&p->epilogue))
        APPEND(row, "\t%.17g\t%.17g", p->epilogue.low, p->epilogue.high);
    else
        APPEND(row, "\t\t");
    APPEND(row, "\t%d\t%s\t%s\t%s\t%zu\t%s", options->threads, cvl_device_words[options->device],
           cvl_memory_words[options->memory], options->direct_only ? "yes" : "no", options->workspace_limit,
           options->algorithm ? options->algorithm : "");
    append_extras(row, p);
    APPEND(row, "\n");
}

/* A plan with any other name fails, and so must not reach the table. */
static bool names_an_algorithm(const char *name) {
    for (int i = 0; name && convolo_algorithm_name(i); i++)
        if (strstr(convolo_algorithm_name(i), name))
            return true;
    return !name;
}

static bool starts_with(const char *line, const char *text, size_t length) { return strncmp(line, text, length) == 0; }

/* Leaves alone a file that recording did not start. Rows are compared without their names, which users may edit. A file
   whose last header has fewer columns gets a new one, as when tables are joined. */
static void append_if_new(FILE *file, const char *row, uint32_t hash) {
    char line[2 * ROW_BYTES] = "\n";
    bool has_header = false;
    for (bool is_first = true; fgets(line, sizeof line, file); is_first = false) {
        if (starts_with(line, BASIC_COLUMNS, sizeof BASIC_COLUMNS - 1))
            has_header = starts_with(line, header, sizeof header - 2);
        else if (is_first || strcmp(line + strcspn(line, "\t"), row) == 0)
            return;
    }
    if (fseek(file, 0, SEEK_END) == 0)
        (void)fprintf(file, "%s%srecorded_%08" PRIx32 "%s", strchr(line, '\n') ? "" : "\n", has_header ? "" : header,
                      hash, row);
    (void)fflush(file);
}

void cvl_record(const convolo_problem *stated, const convolo_options *options) {
    static _Atomic uint64_t remembered[REMEMBERED];
    const char *path = cvl_trusted_variable("CONVOLO_RECORD");
    if (!path || !*path || !names_an_algorithm(options->algorithm))
        return;
    char row[ROW_BYTES] = "";
    describe(row, stated, options);
    uint32_t hash = cvl_checksum(0, row, strlen(row));
    uint64_t mark = (uint64_t)cvl_checksum(0, path, strlen(path)) << 32 | hash;
    if (atomic_exchange(&remembered[mark % REMEMBERED], mark) == mark)
        return;
    FILE *file = fopen(path, "a+e");
    if (!file)
        return;
    if (flock(fileno(file), LOCK_EX) == 0 && fseek(file, 0, SEEK_SET) == 0)
        append_if_new(file, row, hash);
    flock(fileno(file), LOCK_UN);
    (void)fclose(file);
}
