/* What the readers of text share: loading it, its lines, and libcsv's settings. */
#ifndef CVL_FORMATS_TEXT_H
#define CVL_FORMATS_TEXT_H

#include "formats/input.h"

#include <csv.h>

/* The whole input with a NUL after it, for free; or NULL, with a message that does not name the file. */
char *text_load(input_file *in, int most_mebibytes);
/* The length of the byte order mark at its start, or 0. */
size_t text_mark_length(const char *text);
/* With its end: LF, CRLF or CR. */
size_t text_line_length(const char *text);
void text_start_csv(struct csv_parser *csv, char separator);

#endif
