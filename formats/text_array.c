/* Reads an array from text: rows of numbers, perhaps under titles. It has two axes, as the text has. */
#include "formats/readers.h"
#include "formats/text.h"
#include "formats/text_dialect.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_MEBIBYTES = 64, MOST_TITLE_LINES = 100, LONGEST_CELL = 127 };

typedef char cell_text[LONGEST_CELL + 1];

typedef struct place {
    int line;
    int64_t column;
    cell_text text;
} place;

typedef struct row {
    int64_t cells, leading_blanks, blanks; /* the last are those since the last number */
    bool is_title, has_numbers;
    place fault; /* the first cell that is no number */
} row;

typedef struct parser {
    text_dialect dialect;
    int line;
    row row, first_row, title; /* the last of the titles */
    int first_line;
    int64_t rows;
    double *numbers; /* complex */
    int64_t count, capacity;
    bool is_complex, out_of_memory;
    place point, comma, grouping; /* the first numbers with a point, with a sure decimal comma, and like 1,234 */
} parser;

bool text_array_recognises(input_file *in) {
    /* A sound shows a control byte within its header, so a live one is not kept waiting. */
    for (int64_t at = 0; at < 1024; at += 8) {
        uint8_t piece[8];
        int64_t got = input_read(in, at, piece, sizeof piece);
        if (at == 0 && got >= 4 &&
            (piece[0] == 0xFF ? piece[1] == 0xFE && !piece[3] : piece[0] == 0xFE && piece[1] == 0xFF))
            return true; /* UTF-16, which is refused by name */
        for (int64_t i = 0; i < got; i++)
            if (piece[i] < ' ' && !isspace(piece[i]) && piece[i] != 0x1A)
                return false;
    }
    return true;
}

/* ---- Cells ---- */

/* A real number, a fraction, or a complex number as NumPy or MATLAB writes one. */
static bool read_number(const char *text, double value[2], bool *is_complex) {
    bool in_brackets = *text == '(';
    char *end;
    value[0] = strtod(text += in_brackets, &end);
    value[1] = 0;
    if (end == text)
        return false;
    if (*end == '/' && isdigit((unsigned char)end[1])) {
        value[0] /= strtod(end + 1, &end);
    } else if (*end == '+' || *end == '-') {
        value[1] = strtod(text = end, &end);
        if (end == text || (*end != 'j' && *end != 'i'))
            return false;
        end++;
        *is_complex = true;
    }
    return strcmp(end, in_brackets && *is_complex ? ")" : "") == 0 && (*is_complex || !in_brackets);
}

static void note(place *first, const parser *p, const char *text) {
    if (first->line)
        return;
    *first = (place){p->line, p->row.leading_blanks + p->row.cells + 1};
    for (int i = 0; text[i]; i++)
        first->text[i] = iscntrl((unsigned char)text[i]) ? '?' : text[i];
}

static bool may_be_thousands(const char *text) {
    text += strspn(text, "+-");
    size_t digits = strspn(text, "0123456789");
    return *text != '0' && digits >= 1 && digits <= 3 && strspn(text + digits + 1, "0123456789") == 3 &&
           !text[digits + 4];
}

static void append(parser *p, const double value[2]) {
    if (p->count == p->capacity) {
        double *larger = realloc(p->numbers, (size_t)(2 * p->capacity + 64) * 2 * sizeof *larger);
        p->out_of_memory = !larger;
        if (!larger)
            return;
        p->numbers = larger;
        p->capacity = 2 * p->capacity + 64;
    }
    memcpy(p->numbers + 2 * p->count++, value, 2 * sizeof *value);
}

static void take_number(parser *p, const char *text, bool is_whole) {
    row *r = &p->row;
    cell_text copy;
    memcpy(copy, text, sizeof copy);
    char *comma = strchr(copy, ',');
    if (comma)
        *comma = '.';
    double value[2];
    bool is_complex = false, is_number = is_whole && read_number(copy, value, &is_complex);
    r->is_title |= r->cells == 0 && p->rows == 0 && !is_number;
    r->has_numbers |= is_number || text_starts_as_number(text);
    if (!is_number)
        note(&r->fault, p, text);
    if (is_number && !r->is_title) {
        if (comma || strchr(text, '.'))
            note(!comma                                                  ? &p->point
                 : p->dialect.separator != ';' && may_be_thousands(text) ? &p->grouping
                                                                         : &p->comma,
                 p, text);
        p->is_complex |= is_complex;
        append(p, value);
    }
    r->cells++;
}

static void take_cell(void *data, size_t length, void *client) {
    parser *p = client;
    const char *start = data;
    for (; length > 0 && *start == ' '; length--)
        start++;
    while (length > 0 && start[length - 1] == ' ')
        length--;
    if (length == 0) {
        *(p->row.cells ? &p->row.blanks : &p->row.leading_blanks) += p->dialect.separator != ' ';
        return;
    }
    if (p->row.blanks)
        note(&p->row.fault, p, "");
    cell_text text = "";
    memcpy(text, start, length < LONGEST_CELL ? length : LONGEST_CELL);
    take_number(p, text, length <= LONGEST_CELL);
}

/* ---- Rows ---- */

static bool refuse_cell(const place *at) {
    if (!at->text[0])
        return format_fail("line %d, column %lld is empty", at->line, (long long)at->column);
    return format_fail("line %d, column %lld is \"%.40s\", which is not a number", at->line, (long long)at->column,
                       at->text);
}

static bool end_row(parser *p) {
    const row *r = &p->row, *first = &p->first_row;
    if (p->out_of_memory)
        return format_fail("out of memory");
    if (r->cells == 0)
        return true;
    if (r->is_title) {
        p->title = *r;
        return ++p->first_line <= MOST_TITLE_LINES ||
               format_fail("it is text, but its first %d lines have no row of numbers", MOST_TITLE_LINES);
    }
    if (r->fault.line)
        return refuse_cell(&r->fault);
    if (p->rows++ == 0) {
        p->first_row = *r;
        p->first_line = p->line;
        /* Not a title, then, but a row with a slip in it. */
        return !p->title.has_numbers || p->title.cells != r->cells || refuse_cell(&p->title.fault);
    }
    if (r->leading_blanks != first->leading_blanks)
        return format_fail("line %d starts in column %lld, and line %d in column %lld: a cell is empty, or the rows "
                           "have labels, which pandas leaves out with index=False and header=False",
                           p->line, (long long)r->leading_blanks + 1, p->first_line,
                           (long long)first->leading_blanks + 1);
    return r->cells == first->cells || format_fail("line %d has %lld numbers, and line %d has %lld", p->line,
                                                   (long long)r->cells, p->first_line, (long long)first->cells);
}

static bool read_rows(parser *p, const char *text) {
    struct csv_parser csv;
    text_start_csv(&csv, p->dialect.separator);
    bool good = true;
    for (p->line = 1; good && *text; text += text_line_length(text), p->line++) {
        size_t length = strcspn(text, "\r\n");
        p->row = (row){0};
        p->out_of_memory = csv_parse(&csv, text, length, take_cell, NULL, p) != length || p->out_of_memory;
        csv_fini(&csv, take_cell, NULL, p);
        good = end_row(p);
    }
    csv_free(&csv);
    return good;
}

/* ---- What could be read in two ways ---- */

static double number_at(const parser *p, int64_t y, int64_t x) { return p->numbers[2 * (y * p->first_row.cells + x)]; }

/* As in 0,25,0,5,0,25. */
static bool may_be_split_fractions(const parser *p) {
    bool all_zeros = p->dialect.separator == ',' && !p->point.line && !p->comma.line && p->first_row.cells % 2 == 0 &&
                     p->first_row.cells > 2;
    for (int64_t i = 0; all_zeros && i < p->count; i += 2)
        all_zeros = number_at(p, 0, i) == 0 && number_at(p, 0, i + 1) > 0;
    return all_zeros;
}

static bool commas_are_clear(const parser *p) {
    const place *comma = p->comma.line ? &p->comma : &p->grouping;
    if (p->dialect.doubt || may_be_split_fractions(p))
        return format_fail("the comma in line %d may be a decimal comma, or part two numbers; write decimal points, "
                           "or part the numbers with spaces or semicolons",
                           p->dialect.doubt ? p->dialect.doubt : p->first_line);
    if (comma->line && p->point.line)
        return format_fail("line %d has a comma in \"%s\", and line %d a decimal point in \"%s\"; write decimal points "
                           "throughout",
                           comma->line, comma->text, p->point.line, p->point.text);
    return p->comma.line || !p->grouping.line ||
           format_fail("\"%s\" in line %d may have a decimal comma, or one for thousands; write a point, or neither",
                       comma->text, comma->line);
}

/* pandas writes 0, 1, 2... above the columns, and by default beside the rows; a plot's data starts with the time. */
static bool is_free_of_labels(const parser *p) {
    int64_t columns = p->first_row.cells;
    bool counts_across = columns >= 2 && p->rows >= 2 && p->point.line + p->comma.line > p->first_line;
    for (int64_t x = 0; counts_across && x < columns; x++)
        counts_across = number_at(p, 0, x) == (double)x;
    if (counts_across)
        return format_fail("line %d seems to number the columns; remove it, or write its numbers with decimals",
                           p->first_line);
    double step =
        columns >= 2 && p->rows >= 8 ? (number_at(p, p->rows - 1, 0) - number_at(p, 0, 0)) / (double)(p->rows - 1) : 0;
    bool counts_down = step > 0 && p->rows > 2 * columns;
    for (int64_t y = 1; counts_down && y < p->rows; y++)
        counts_down = fabs(number_at(p, y, 0) - number_at(p, y - 1, 0) - step) < 0.1 * step;
    return !counts_down || format_fail("its first column rises evenly, as a time or an index does; remove that column, "
                                       "or if it holds values, save the array as .npy");
}

static bool make_array(source *s, const parser *p) {
    if (p->rows == 0 && p->title.has_numbers && p->first_line == 1)
        return refuse_cell(&p->title.fault);
    if (p->rows == 0)
        return format_fail("it is not a .npy file, a sound or an image, and as text it has no row of numbers");
    array all = array_dense(CONVOLO_C128, 2, (int64_t[]){p->rows, p->first_row.cells});
    all.data = p->numbers;
    if (!commas_are_clear(p) || !is_free_of_labels(p) ||
        !array_create(&s->values, type_with(p->is_complex, true), 2, all.shape, NULL))
        return false;
    array_copy(&s->values, &all);
    /* As a Python number does in NumPy, text takes the precision of the array that it meets. */
    s->code = sample_code_of(type_with(p->is_complex, false));
    s->rate = p->dialect.rate;
    return true;
}

bool text_array_open(source *s) {
    char *text = text_load(&s->file, MOST_MEBIBYTES);
    if (!text)
        return false;
    parser p = {.dialect = text_dialect_of(text)};
    bool done = read_rows(&p, text) && make_array(s, &p);
    free(p.numbers);
    free(text);
    return done;
}
