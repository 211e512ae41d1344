/* Wisdom is the text of a tuning file. */
#include "fftw/planner.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define MOST_BYTES (64 << 20) /* as for a tuning file */

convolo_tuning *cvl_wisdom_of(cvl_planner *planner) {
    convolo_tuning *made = NULL;
    if (!planner->wisdom && convolo_tuning_create(&made) == CONVOLO_OK &&
        !atomic_compare_exchange_strong(&planner->wisdom, &(convolo_tuning *){NULL}, made))
        convolo_tuning_destroy(made);
    return planner->wisdom;
}

void cvl_forget_wisdom(cvl_planner *planner) { convolo_tuning_destroy(atomic_exchange(&planner->wisdom, NULL)); }

static void keep_copy(void *copy, const char *text, size_t size) { *(char **)copy = strndup(text, size); }

char *cvl_export_wisdom(cvl_planner *planner) {
    convolo_tuning *wisdom = cvl_wisdom_of(planner);
    char *text = NULL;
    if (wisdom)
        (void)convolo_tuning_export(wisdom, keep_copy, &text);
    return text;
}

/* A file may hold several exports, one for each precision, so this stops at the bracket that closes the first: a brace
   of ours, or a parenthesis of FFTW's. False unless it is ours, and whole. */
static bool copy_export(int (*read)(void *data), void *data, FILE *copy) {
    int c = read(data);
    while (c != EOF && isspace((unsigned char)c))
        c = read(data);
    const int opening = c, closing = c == '{' ? '}' : ')';
    if (opening != '{' && opening != '(')
        return false;
    bool in_string = false, escaped = false;
    for (int depth = 0, size = 0; c != EOF && size < MOST_BYTES && fputc(c, copy) != EOF; c = read(data), size++) {
        depth += in_string ? 0 : (c == opening) - (c == closing);
        if (depth == 0)
            return opening == '{';
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
    }
    return false;
}

bool cvl_import_wisdom(cvl_planner *planner, int (*read)(void *data), void *data) {
    convolo_tuning *wisdom = cvl_wisdom_of(planner);
    char *text = NULL;
    size_t size = 0;
    FILE *copy = wisdom ? open_memstream(&text, &size) : NULL;
    if (!copy)
        return false;
    bool is_ours = copy_export(read, data, copy);
    bool imported = fclose(copy) == 0 && is_ours && convolo_tuning_import(wisdom, text, size) == CONVOLO_OK;
    free(text);
    return imported;
}
