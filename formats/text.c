/* What the readers of text share: loading it, its lines, and libcsv's settings. */
#include "formats/text.h"

#include <stdlib.h>
#include <string.h>

char *text_load(input_file *in, int most_mebibytes) {
    int64_t limit = (int64_t)most_mebibytes << 20, length = input_reach(in, limit + 1);
    char *text = length <= limit ? calloc((size_t)length + 1, 1) : NULL;
    if (length > limit)
        format_set_error("it is larger than the limit of %d MiB for text", most_mebibytes);
    else if (!text)
        format_set_error("out of memory");
    else if (input_read_exactly(in, 0, text, length, "text") && !in->failed &&
             ((int64_t)strlen(text) == length || format_fail("it is not UTF-8 text; save it as CSV UTF-8")))
        return text;
    free(text);
    return NULL;
}

size_t text_mark_length(const char *text) { return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; }

size_t text_line_length(const char *text) {
    size_t length = strcspn(text, "\r\n");
    return length + (text[length] == '\r' && text[length + 1] == '\n' ? 2 : text[length] != '\0');
}

/* libcsv would trim tabs, which may be the separator. */
static int is_space(unsigned char c) { return c == ' '; }

void text_start_csv(struct csv_parser *csv, char separator) {
    csv_init(csv, CSV_REPALL_NL);
    csv_set_delim(csv, (unsigned char)separator);
    csv_set_space_func(csv, is_space);
}
