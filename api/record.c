/* Appends each problem that is planned to the workloads table that CONVOLO_RECORD names. Recording is an aid, so
   its failures never fail a plan. */
#include "api/choose.h"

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

#define ROW_BYTES 2048
#define REMEMBERED 1024 /* rows known to be in the file, so that planning again does not read it */

static const char header[] = "name\toperation\tdtype\tbatch\tcin\tcout\tgroups\tsize\tkernel\tstride\tdilation\t"
                             "output_padding\tpad\tmode\tflip\tconjugate\tlayout\tx_strides\ty_strides\tw_strides\t"
                             "alpha\tbeta\tclamp_low\tclamp_high\tthreads\tdevice\tmemory\tdirect_only\t"
                             "workspace_limit\talgorithm\n";

#define APPEND(row, ...) cvl_append(row, ROW_BYTES, __VA_ARGS__)

static void append_axes(char *row, const convolo_problem *p, size_t field) {
    int64_t values[CONVOLO_MAX_RANK];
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
    APPEND(row, "\t%d\t%s\t%s\t%s\t%zu\t%s\n", options->threads, cvl_device_words[options->device],
           cvl_memory_words[options->memory], options->direct_only ? "yes" : "no", options->workspace_limit,
           options->algorithm ? options->algorithm : "");
}

/* A plan with any other name fails, and so must not reach the table. */
static bool names_an_algorithm(const char *name) {
    for (int i = 0; name && convolo_algorithm_name(i); i++)
        if (strstr(convolo_algorithm_name(i), name))
            return true;
    return !name;
}

/* Leaves alone a file that recording did not start. Rows are compared without their names, which users may edit. */
static void append_if_new(FILE *file, const char *row, uint32_t hash) {
    char line[2 * ROW_BYTES];
    bool is_empty = !fgets(line, sizeof line, file);
    if (!is_empty && strncmp(line, header, sizeof header - 2) != 0)
        return;
    while (!is_empty && fgets(line, sizeof line, file))
        if (strcmp(line + strcspn(line, "\t"), row) == 0)
            return;
    const char *prefix = is_empty ? header : strchr(line, '\n') ? "" : "\n";
    if (fseek(file, 0, SEEK_END) == 0)
        (void)fprintf(file, "%srecorded_%08" PRIx32 "%s", prefix, hash, row);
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
