/* The forms that a cell of a workloads table takes. Each reader's message says what was expected. */
#ifndef CVL_FORMATS_WORKLOAD_CELL_H
#define CVL_FORMATS_WORKLOAD_CELL_H

#include "convolo.h"
#include "formats/error.h"

#define CELL_MAX_ITEMS (CONVOLO_MAX_FORWARD_RANK + 2)
#define CELL_ITEM_BYTES 64

typedef struct cell_items {
    int count;
    char item[CELL_MAX_ITEMS][CELL_ITEM_BYTES];
} cell_items;

/* Splits "3x3" at x, X, * or the multiplication sign. The x of the word "box" does not split. */
bool cell_split(const char *text, cell_items *items);

/* `words` ends with NULL, and each may have synonyms after a '|'. Case is ignored; a space or '-' stands for '_'. */
int cell_find_word(const char *text, const char *const *words); /* -1 if absent; sets no message */
bool cell_word(const char *text, const char *const *words, int *index);

bool cell_integer(const char *text, int64_t least, int64_t *value);
bool cell_bytes(const char *text, size_t *bytes);
bool cell_real(const char *text, double *value);
bool cell_complex(const char *text, double value[2]); /* NaN too */
bool cell_truth(const char *text, bool *value);
bool cell_text(const char *text, char **copy);

#endif
