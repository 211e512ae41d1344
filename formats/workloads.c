/* Finds a table's header and separator, and has libcsv split its rows. */
#include "formats/workloads.h"

#include "formats/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_MEBIBYTES 16
#define MOST_ROWS 100000
#define MOST_COLUMNS 256
#define MOST_TITLE_LINES 100

typedef struct record {
    char *cells[MOST_COLUMNS]; /* NULL where empty */
    int count;
    bool overflows, out_of_memory;
} record;

typedef struct parser {
    workloads *table;
    const convolo_options *defaults;
    record record;
    int line, first_line;       /* the one being split, and the one on which the record began */
    int position[COLUMN_COUNT]; /* in the header; -1 if absent */
    int width, capacity;
    bool failed;
} parser;

/* ---- Records ---- */

static void clear_record(record *r) {
    for (int i = 0; i < r->count; i++)
        free(r->cells[i]);
    r->count = 0;
    r->overflows = false;
}

/* The length of the space, ordinary or no-break, at that end of the text. */
static size_t space_at(const char *text, size_t length, bool at_end) {
    if (length >= 1 && strchr(" \t\r\n", text[at_end ? length - 1 : 0]))
        return 1;
    return length >= 2 && memcmp(text + (at_end ? length - 2 : 0), "\xc2\xa0", 2) == 0 ? 2 : 0;
}

static void add_cell(record *r, const char *text, size_t length) {
    for (size_t space; (space = space_at(text, length, false)); length -= space)
        text += space;
    while (space_at(text, length, true))
        length -= space_at(text, length, true);
    if (r->count == MOST_COLUMNS) {
        r->overflows |= length > 0;
        return;
    }
    r->cells[r->count] = length ? strndup(text, length) : NULL;
    r->out_of_memory |= length && !r->cells[r->count];
    r->count++;
}

static bool names_column(const record *r, workload_column column) {
    for (int i = 0; i < r->count; i++)
        if (r->cells[i] && workload_find_column(r->cells[i]) == (int)column)
            return true;
    return false;
}

static bool is_header(const record *r) { return names_column(r, COLUMN_SIZE) && names_column(r, COLUMN_KERNEL); }

static bool is_blank_or_comment(const record *r) {
    const char *first = r->count ? r->cells[0] : NULL;
    int filled = 0;
    for (int i = 0; i < r->count; i++)
        filled += r->cells[i] != NULL;
    return filled == 0 || (first && first[0] == '#' && (first[1] == ' ' || filled == 1));
}

/* ---- The header ---- */

static void take_header_cell(void *text, size_t length, void *data) { add_cell(data, text, length); }

/* The separator under which the line is a header, or 0. Notes a line that would be one but for a column. */
static char try_as_header(const char *line, const char **missing) {
    for (const char *separator = "\t,;"; *separator; separator++) {
        record r = {0};
        struct csv_parser csv;
        text_start_csv(&csv, *separator);
        csv_parse(&csv, line, strcspn(line, "\r\n"), take_header_cell, NULL, &r);
        csv_fini(&csv, take_header_cell, NULL, &r);
        csv_free(&csv);
        bool has_size = names_column(&r, COLUMN_SIZE), has_kernel = names_column(&r, COLUMN_KERNEL);
        bool is_comment = is_blank_or_comment(&r);
        clear_record(&r);
        if (has_size && has_kernel && !is_comment)
            return *separator;
        if (has_size != has_kernel)
            *missing = has_size ? "kernel" : "size";
    }
    return 0;
}

static bool read_header(parser *p) {
    const record *r = &p->record;
    char *ignored = p->table->ignored;
    for (int column = 0; column < COLUMN_COUNT; column++)
        p->position[column] = -1;
    for (int i = 0; i < r->count; i++) {
        int column = r->cells[i] ? workload_find_column(r->cells[i]) : -1;
        if (column >= 0 && p->position[column] >= 0)
            return format_fail("line %d, column %d: there is a %s column already", p->first_line, i + 1,
                               workload_column_name((workload_column)column));
        size_t used = strlen(ignored);
        if (column >= 0)
            p->position[column] = i;
        else if (r->cells[i])
            (void)snprintf(ignored + used, sizeof p->table->ignored - used, "%s%s", used ? ", " : "", r->cells[i]);
        if (r->cells[i])
            p->width = i + 1;
    }
    return true;
}

/* ---- Rows ---- */

static workload *append_row(parser *p) {
    workloads *table = p->table;
    if (table->count == p->capacity) {
        workload *rows = realloc(table->rows, (size_t)(2 * p->capacity + 16) * sizeof *rows);
        if (!rows)
            return NULL;
        table->rows = rows;
        p->capacity = 2 * p->capacity + 16;
    }
    workload *row = &table->rows[table->count++];
    *row = (workload){.line = p->first_line, .options = {.struct_size = sizeof row->options}};
    if (p->defaults)
        row->options = *p->defaults;
    return row;
}

static bool read_row(parser *p) {
    const record *r = &p->record;
    for (int i = p->width; i < r->count; i++)
        if (r->cells[i])
            return format_fail("line %d, column %d: \"%.60s\" lies beyond the header's %d columns", p->first_line,
                               i + 1, r->cells[i], p->width);
    if (p->table->count == MOST_ROWS)
        return format_fail("line %d: a table may have at most %d rows", p->first_line, MOST_ROWS);
    const char *cells[COLUMN_COUNT];
    for (int column = 0; column < COLUMN_COUNT; column++)
        cells[column] =
            p->position[column] >= 0 && p->position[column] < r->count ? r->cells[p->position[column]] : NULL;
    workload *row = append_row(p);
    if (!row)
        return format_fail("out of memory");
    workload_column culprit = COLUMN_NAME;
    if (workload_build(row, p->table->count - 1, cells, &culprit))
        return true;
    if (p->position[culprit] < 0)
        return format_fail("line %d: %s", p->first_line, format_error());
    return format_fail("line %d, column %d (%s) is \"%.60s\": %s", p->first_line, p->position[culprit] + 1,
                       workload_column_name(culprit), cells[culprit] ? cells[culprit] : "", format_error());
}

static bool read_record(parser *p) {
    if (p->record.out_of_memory)
        return format_fail("out of memory");
    if (p->record.overflows)
        return format_fail("line %d has more than %d columns", p->first_line, MOST_COLUMNS);
    if (is_blank_or_comment(&p->record))
        return true;
    return is_header(&p->record) ? read_header(p) : read_row(p); /* Tables may have been joined, headers and all. */
}

static void take_cell(void *text, size_t length, void *data) { add_cell(&((parser *)data)->record, text, length); }

static void take_record(int end, void *data) {
    (void)end;
    parser *p = data;
    p->failed = p->failed || !read_record(p);
    clear_record(&p->record);
    p->first_line = p->line + 1;
}

/* Feeds libcsv a line at a time, so that messages can give line numbers. */
static bool read_records(parser *p, const char *text, char separator) {
    struct csv_parser csv;
    text_start_csv(&csv, separator);
    p->first_line = p->line;
    for (size_t length; !p->failed && (length = text_line_length(text)); text += length, p->line++)
        if (csv_parse(&csv, text, length, take_cell, take_record, p) != length)
            p->failed = !format_fail("line %d: %s", p->line, csv_strerror(csv_error(&csv)));
    csv_set_opts(&csv, CSV_STRICT | CSV_STRICT_FINI);
    if (!p->failed && csv_fini(&csv, take_cell, take_record, p) != 0)
        p->failed = !format_fail("line %d, column %d: its quote is never closed", p->first_line, p->record.count + 1);
    csv_free(&csv);
    clear_record(&p->record);
    return !p->failed;
}

static bool read_table(parser *p, const char *text) {
    const char *missing = NULL;
    text += text_mark_length(text);
    for (p->line = 1; *text && p->line <= MOST_TITLE_LINES; p->line++, text += text_line_length(text)) {
        char separator = try_as_header(text, &missing);
        if (separator)
            return read_records(p, text, separator) && (p->table->count > 0 || format_fail("it has no rows"));
    }
    if (missing)
        return format_fail("its header has no %s column", missing);
    return format_fail(
        "it has no header: no line names the columns size and kernel, between tabs, commas or semicolons");
}

bool workloads_parse(workloads *table, const char *source, const char *text, const convolo_options *defaults) {
    *table = (workloads){0};
    if (read_table(&(parser){.table = table, .defaults = defaults}, text))
        return true;
    workloads_free(table);
    return format_fail("%s: %s", source, format_error());
}

bool workloads_read(workloads *table, const char *path, const convolo_options *defaults) {
    *table = (workloads){0};
    input_file file;
    char *text = input_open_path(&file, path) ? text_load(&file, MOST_MEBIBYTES) : NULL;
    bool good =
        text ? workloads_parse(table, path, text, defaults) : format_fail("cannot read %s: %s", path, format_error());
    free(text);
    input_close(&file);
    return good;
}

void workloads_free(workloads *table) {
    for (int i = 0; i < table->count; i++)
        workload_free(&table->rows[i]);
    free(table->rows);
    *table = (workloads){0};
}
