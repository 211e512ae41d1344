/* The rules of an array as text: which lines are comments, and what parts its numbers. */
#include "formats/text_dialect.h"

#include "formats/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static size_t content_length(const char *line) { return strcspn(line, "\r\n"); }

bool text_starts_as_number(const char *text) { return is_digit(text[strspn(text, "+-.,;(\" \t")]); }

/* ---- Comments ---- */

/* A spreadsheet writes these where a formula failed. */
static bool is_error_cell(const char *text) {
    static const char *const errors[] = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (strncmp(text, errors[i], strlen(errors[i])) == 0)
            return true;
    return false;
}

static void blank_comment(char *line) {
    char *end = line + content_length(line), *at = line + strspn(line, " \t\"");
    bool is_comment = *at == '*' || *at == '%' || *at == '`' || (*at == '#' && !is_error_cell(at)) ||
                      (*at == ';' && isalpha((unsigned char)at[1 + strspn(at + 1, " ")]));
    if (is_comment)
        at = line;
    while (!is_comment && at < end && !(*at == '#' && !is_error_cell(at)) && strncmp(at, "//", 2) != 0)
        at++;
    memset(at, ' ', (size_t)(end - at));
}

/* Room EQ Wizard puts numbers with labels, such as the peak's index, above the line that starts the taps. */
static int blank_measurement_header(char *text) {
    char *start = strstr(text, "* Data start");
    int rate = 0;
    for (char *line = text; start && line < start; line += text_line_length(line)) {
        size_t length = content_length(line);
        char *comma = memchr(line, ',', length);
        if (comma)
            *comma = '.';
        double interval = memmem(line, length, "// Sample interval", 18) ? strtod(line, NULL) : 0;
        if (interval > 1e-9 && interval <= 1)
            rate = (int)lround(1 / interval);
        memset(line, ' ', length);
    }
    return rate;
}

static void simplify_characters(char *text) {
    static const char *const swaps[][2] = {{"\xef\xbb\xbf", ""},  {"\xc2\xa0", " "}, {"\xe2\x80\xaf", " "},
                                           {"\xe2\x88\x92", "-"}, {"[", " "},        {"]", " "},
                                           {"\x1a", ""}};
    char *to = text;
    for (const char *from = text; *from;) {
        size_t i = is_digit(*from) ? sizeof swaps / sizeof *swaps : 0;
        while (i < sizeof swaps / sizeof *swaps && strncmp(from, swaps[i][0], strlen(swaps[i][0])) != 0)
            i++;
        if (i == sizeof swaps / sizeof *swaps) {
            *to++ = *from++;
            continue;
        }
        from += strlen(swaps[i][0]);
        if (swaps[i][1][0])
            *to++ = swaps[i][1][0];
    }
    *to = '\0';
}

/* ---- Separators ---- */

/* What the rows show, outside quotes. */
typedef struct evidence {
    int rows, rows_with_tabs, first_comma_line;
    bool semicolons, spaces; /* between two numbers */
    bool bare_spaces;        /* and with no tab among them */
    bool comma_separates, comma_is_decimal;
    bool points, tight_commas, spaced_commas;
} evidence;

/* A word lies between spaces, tabs or semicolons. */
static void weigh_word(evidence *e, const char *word, size_t length) {
    const char *comma = memchr(word, ',', length), *end = word + length;
    if (!comma)
        return;
    for (const char *at = comma; at < end; at++)
        if (*at == ',' && at > word && is_digit(at[-1]) && is_digit(at[1]))
            e->tight_commas = true;
    if (comma == word || !is_digit(comma[-1]) || !is_digit(comma[1]) ||
        memchr(comma + 1, ',', (size_t)(end - comma - 1)))
        e->comma_separates = true;
    /* No whole number is written as 05, 5E-3 or -0. */
    else if ((comma[1] == '0' && is_digit(comma[2])) || strncmp(word, "-0,", 3) == 0 ||
             (comma[1 + strspn(comma + 1, "0123456789")] | 0x20) == 'e')
        e->comma_is_decimal = true;
}

static void weigh_row(evidence *e, const char *line, int number) {
    const char *end = line + content_length(line), *at = line + strspn(line, " \t");
    bool has_tab = memchr(line, '\t', (size_t)(end - line)), has_comma = memchr(line, ',', (size_t)(end - line));
    e->rows++;
    e->rows_with_tabs += has_tab;
    e->comma_is_decimal |= !has_comma; /* the rows would differ in length otherwise */
    while (at < end) {
        const char *quote = *at == '"' ? memchr(at + 1, '"', (size_t)(end - at - 1)) : NULL;
        size_t length = quote ? (size_t)(quote + 1 - at) : 1 + strcspn(at + 1, " \t;\"\r\n");
        e->semicolons |= *at == ';';
        if (!quote) {
            weigh_word(e, at, length);
            if (memchr(at, ',', length) && !e->first_comma_line)
                e->first_comma_line = number;
            e->points |= memchr(at, '.', length) != NULL;
            e->comma_separates |= has_comma && memchr(at, '.', length);
        }
        size_t gap = strspn(at + length, " \t");
        at += length + gap;
        if (gap == 0 || at == end)
            continue;
        char before = *(at - gap - 1);
        e->spaced_commas |= before == ',' || *at == ',';
        if (!strchr(",;", before) && !strchr(",;", *at)) {
            e->spaces = true;
            e->bare_spaces |= !memchr(at - gap, '\t', gap);
        }
    }
}

text_dialect text_dialect_of(char *text) {
    simplify_characters(text);
    text_dialect dialect = {' ', blank_measurement_header(text)};
    evidence e = {0};
    const char *heading = "";
    int number = 1;
    for (char *line = text; *line; line += text_line_length(line), number++) {
        blank_comment(line);
        if (text_starts_as_number(line))
            weigh_row(&e, line, number);
        else if (!e.rows && strspn(line, " \t") < content_length(line))
            heading = line;
    }
    const char *comma = memchr(heading, ',', content_length(heading));
    e.comma_separates |= comma && comma[1] != ' ' && !e.comma_is_decimal;
    if (e.semicolons)
        dialect.separator = ';';
    else if (e.first_comma_line && !e.spaces && (e.comma_separates || !e.comma_is_decimal))
        dialect.separator = ',';
    else if (e.rows > 0 && e.rows_with_tabs == e.rows && !e.bare_spaces)
        dialect.separator = '\t';
    bool has_two_kinds = e.tight_commas && e.spaced_commas && !e.points; /* as in 1,5, 2,5 */
    if (dialect.separator == ',' && (!e.comma_separates || has_two_kinds))
        dialect.doubt = e.first_comma_line;
    for (char *tab = text; dialect.separator != '\t' && (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return dialect;
}
