/* Reads single cells. A spelling that spreadsheets produce is accepted where it has only one meaning. */
#include "formats/workload_cell.h"

#include <ctype.h>
#include <iconv.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LARGEST_INTEGER 0x1p53
#define LONGEST_TEXT 1000

static size_t separator_length(const char *text) {
    return *text == 'x' || *text == 'X' || *text == '*' ? 1 : strncmp(text, "\xc3\x97", 2) == 0 ? 2 : 0;
}

bool cell_split(const char *text, cell_items *items) {
    for (items->count = 0; items->count < CELL_MAX_ITEMS; text += separator_length(text)) {
        text += strspn(text, " ");
        int length = strncasecmp(text, "box", 3) == 0 ? 3 : 0, kept = length;
        for (; text[length] && !separator_length(text + length); length++)
            kept = text[length] == ' ' ? kept : length + 1;
        if (kept == 0 || kept >= CELL_ITEM_BYTES)
            return format_fail("expected one value, or one for each axis as in 3x5");
        (void)snprintf(items->item[items->count++], CELL_ITEM_BYTES, "%.*s", kept, text);
        text += length;
        if (!*text)
            return true;
    }
    return format_fail("it has too many values");
}

static bool is_spelling(const char *text, const char *word, size_t length) {
    size_t i = 0;
    while (i < length && (text[i] == ' ' || text[i] == '-' ? '_' : tolower((unsigned char)text[i])) == word[i])
        i++;
    return i == length && text[i] == '\0';
}

int cell_find_word(const char *text, const char *const *words) {
    for (int i = 0; words[i]; i++)
        for (const char *word = words[i]; *word; word += *word == '|') {
            size_t length = strcspn(word, "|");
            if (is_spelling(text, word, length))
                return i;
            word += length;
        }
    return -1;
}

bool cell_word(const char *text, const char *const *words, int *index) {
    *index = cell_find_word(text, words);
    if (*index >= 0)
        return true;
    format_set_error("expected one of");
    for (int i = 0; words[i]; i++)
        format_set_error("%s%s %.*s", format_error(), i ? "," : "", (int)strcspn(words[i], "|"), words[i]);
    return false;
}

/* Reads the number that the text starts with, under either decimal mark, and returns what follows it; or NULL. */
static const char *read_number(const char *text, double *value) {
    char copy[CELL_ITEM_BYTES], *end = NULL;
    if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy || strpbrk(copy, "xX"))
        return NULL;
    for (char *comma = strchr(copy, ','); comma; comma = strchr(comma, ','))
        *comma = '.';
    *value = strtod(copy, &end);
    return end == copy ? NULL : text + (end - copy);
}

/* 1.000 and 1,000 may be one or a thousand, and 3,0 may be two axes. */
static bool is_ambiguous(const char *text) {
    const char *mark = strpbrk(text, ".,");
    return mark && !strpbrk(text, "eE") && (*mark == ',' || strspn(mark + 1, "0123456789") == 3);
}

bool cell_integer(const char *text, int64_t least, int64_t *value) {
    double number = 0;
    const char *rest = read_number(text, &number);
    if (rest && (is_ambiguous(text) || strpbrk(rest, ".,' ")))
        return format_fail("write whole numbers without separators, and put x between axes, as in 1000x24");
    if (!rest || *rest || number != floor(number))
        return format_fail("expected a whole number");
    if (fabs(number) >= LARGEST_INTEGER)
        return format_fail("it is too large");
    *value = (int64_t)number;
    return *value >= least || format_fail("it must be at least %" PRId64, least);
}

bool cell_bytes(const char *text, size_t *bytes) {
    static const char *const units[] = {"b", "k|kb|kib", "m|mb|mib", "g|gb|gib", NULL};
    double number = 0;
    const char *rest = is_ambiguous(text) ? NULL : read_number(text, &number);
    int unit = !rest ? -1 : *rest ? cell_find_word(rest + strspn(rest, " "), units) : 0;
    number = ldexp(number, 10 * unit);
    if (unit < 0 || !(number >= 1 || number == 0))
        return format_fail("expected bytes, as in 65536 or 64K");
    *bytes = number < (double)SIZE_MAX ? (size_t)number : SIZE_MAX;
    return true;
}

bool cell_real(const char *text, double *value) {
    const char *rest = read_number(text, value);
    return (rest && !*rest && !isnan(*value)) || format_fail("expected a number");
}

bool cell_complex(const char *text, double value[2]) {
    const char *rest = read_number(text, &value[0]);
    value[1] = 0;
    if (rest && (*rest == '+' || *rest == '-')) {
        rest = read_number(rest, &value[1]);
        rest = rest && (*rest == 'i' || *rest == 'j') ? rest + 1 : NULL;
    }
    return (rest && !*rest) || format_fail("expected a number, such as 0.5 or 1-2i");
}

bool cell_truth(const char *text, bool *value) {
    static const char *const words[] = {"no|n|false|0", "yes|y|true|1", NULL};
    int index = 0;
    bool known = cell_word(text, words, &index);
    *value = index == 1;
    return known;
}

bool cell_text(const char *text, char **copy) {
    size_t left = strlen(text), room = left;
    if (left > LONGEST_TEXT)
        return format_fail("it is longer than %d bytes", LONGEST_TEXT);
    *copy = calloc(left + 1, 1);
    iconv_t checker = iconv_open("UTF-8", "UTF-8");
    if ((intptr_t)checker == -1)
        return format_fail("out of memory");
    char *from = (char *)text, *to = *copy;
    bool valid = *copy && iconv(checker, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(checker);
    return valid || format_fail("%s", *copy ? "it is not UTF-8; save the table as UTF-8" : "out of memory");
}
