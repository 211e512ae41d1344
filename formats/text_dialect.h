/* The rules of an array as text: which lines are comments, and what parts its numbers. */
#ifndef CVL_FORMATS_TEXT_DIALECT_H
#define CVL_FORMATS_TEXT_DIALECT_H

#include "formats/error.h"

typedef struct text_dialect {
    char separator; /* a space stands for any run of them */
    int rate;       /* if a header states it */
    int doubt;      /* the first line whose comma may part two numbers or be a decimal one, if nothing tells; else 0 */
} text_dialect;

/* Turns comments, brackets and typographic characters into spaces or ASCII ones. Every line stays where it is. */
text_dialect text_dialect_of(char *text);

/* Whether the text begins with a digit, after any sign, point, quote or space. */
bool text_starts_as_number(const char *text);

#endif
