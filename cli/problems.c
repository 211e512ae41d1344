/* Gathers the problems from a table, from flags, or from the built-in set. */
#include "cli/problems.h"

#include "cli/tuning_file.h"
#include "formats/workload_row.h"

#include <stdlib.h>
#include <string.h>

static const char built_in[] = "name,cin,cout,groups,size,kernel,pad,mode\n"
                               "short_filter,1,1,1,200000,15,same,zeros\n"
                               "long_filter,1,1,1,200000,1023,same,reflect\n"
                               "image_blur,1,1,1,512x512,15x15,same,reflect\n"
                               "dense_layer,64,64,1,28x28,3x3,1,zeros\n"
                               "depthwise_layer,96,96,96,28x28,7x7,same,zeros\n";

static const char *const layout_names[] = {"channels_first", "channels_last", NULL};

static int add_flags(cli_flag *to, int count, const cli_flag *from) {
    for (; from->name; from++)
        to[count++] = *from;
    return count;
}

const char *cli_problems_parse(cli_problems *p, int argc, char **argv, const char *summary, const cli_flag *own,
                               convolo_effort effort) {
    *p = (cli_problems){.batch = 1, .in_channels = 1};
    const cli_flag selection[] = {
        {"rows", "NAMES", "only the rows with these names or classes, with commas between", cli_text, &p->rows}, {0}};
    const cli_flag shape[] = {
        {"size", "N", "instead of a table, one problem of this size, as in 512x512", cli_per_axis, &p->size},
        {"kernel", "N", "its taps", cli_per_axis, &p->kernel},
        {"dtype", "TYPE", "its sums", cli_choice, &p->type, cli_type_names},
        {"in-type", "TYPE", "how its input is stored, if otherwise", cli_choice, &p->in_storage, cli_storage_names},
        {"batch", "N", "its batch", cli_count, &p->batch},
        {"cin", "N", "its input channels", cli_count, &p->in_channels},
        {"cout", "N", "its output channels, if they differ", cli_count, &p->out_channels},
        {"layout", "LAYOUT", "its arrays' order", cli_choice, &p->layout, layout_names},
        {0}};
    int first_of_shape = add_flags(p->flags, add_flags(p->flags, 0, own), selection);
    add_flags(p->flags, first_of_shape, shape);
    cli_syntax syntax = {
        "[TABLE]", summary, 0, 1, p->flags, cli_geometry_flags(&p->geometry), cli_planning_flags(&p->planning, effort)};
    int first = cli_parse(argc, argv, &syntax);
    const char *path = first < argc ? argv[first] : NULL;

    const cli_flag *given = cli_first_given(p->flags + first_of_shape);
    given = given ? given : cli_first_given(p->geometry.flags);
    if (given && path)
        cli_say("--%s describes one problem; a table has columns for that", given->name);
    else if (given && (!p->size.count || !p->kernel.count))
        cli_say("--%s describes one problem, which needs both --size and --kernel", given->name);
    else if (p->kernel.count > 1 && p->kernel.count != p->size.count)
        cli_say("--kernel has %d values, but --size has %d", p->kernel.count, p->size.count);
    else
        return path;
    exit(CLI_BAD_USAGE);
}

static bool build_from_flags(cli_problems *p) {
    workload *row = calloc(1, sizeof *row);
    if (!row)
        return cli_fail("out of memory");
    p->table = (workloads){.rows = row, .count = 1};
    *row = (workload){.name = strdup("problem"), .class_name = strdup(""), .options = p->planning.options};
    for (int i = 0; i < p->size.count; i++)
        row->taps[i] = p->kernel.value[p->kernel.count > 1 ? i : 0];
    convolo_array input = p->geometry.operation == CONVOLO_INPUT_GRADIENT ? CONVOLO_ARRAY_Y : CONVOLO_ARRAY_X;
    return ((row->name && row->class_name) || cli_fail("out of memory")) &&
           cli_check(convolo_problem_create(&row->problem, p->type, p->size.count, p->size.value, row->taps)) &&
           cli_check(convolo_problem_set_batch(row->problem, p->batch)) &&
           cli_check(convolo_problem_set_layout(row->problem, p->layout)) &&
           cli_check(convolo_problem_set_storage(row->problem, input, p->in_storage)) &&
           (!p->geometry.separable ||
            cli_check(convolo_problem_set_separable(row->problem, 1, &(convolo_factor){CONVOLO_FACTOR_TAPS}))) &&
           cli_geometry_apply(&p->geometry, row->problem, p->in_channels,
                              p->out_channels ? p->out_channels : p->in_channels) &&
           cli_check(convolo_problem_shape(row->problem, CONVOLO_ARRAY_Y, NULL, NULL));
}

static bool is_called(const workload *row, const char *name, size_t length) {
    return (strlen(row->name) == length && strncmp(row->name, name, length) == 0) ||
           (length > 0 && strlen(row->class_name) == length && strncmp(row->class_name, name, length) == 0);
}

static const char *next_name(const char *names) {
    names += strcspn(names, ",");
    return names + strspn(names, ", ");
}

static bool select_rows(workloads *table, const char *names) {
    for (const char *name = names; *name; name = next_name(name)) {
        int row = 0;
        while (row < table->count && !is_called(&table->rows[row], name, strcspn(name, ",")))
            row++;
        if (row == table->count)
            return cli_fail("--rows: no row or class is called '%.*s'", (int)strcspn(name, ","), name);
    }
    int kept = 0;
    for (int row = 0; row < table->count; row++) {
        const char *name = names;
        while (*name && !is_called(&table->rows[row], name, strcspn(name, ",")))
            name = next_name(name);
        if (*name)
            table->rows[kept++] = table->rows[row];
        else
            workload_free(&table->rows[row]);
    }
    table->count = kept;
    return kept > 0 || cli_fail("--rows names no row");
}

bool cli_problems_load(cli_problems *p, const char *path) {
    const convolo_options *options = &p->planning.options;
    if (p->size.count)
        return build_from_flags(p);
    if (!(path ? workloads_read(&p->table, path, options) : workloads_parse(&p->table, "built in", built_in, options)))
        return cli_fail("%s", format_error());
    if (p->table.ignored[0])
        cli_say("%s: ignoring the columns %s", path, p->table.ignored);
    return !p->rows || select_rows(&p->table, p->rows);
}

void cli_problems_free(cli_problems *p) {
    workloads_free(&p->table);
    cli_tuning_close(&p->planning);
}
