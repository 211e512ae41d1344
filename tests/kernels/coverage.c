/* Finds the tables and the functions that no check calls. */
#include "tests/kernels/frame.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ADVICE "    Add a CHECK for it to its folder's file in tests/kernels/; frame.h there says how.\n"

enum { MOST_FUNCTIONS = 1 << 14 };
static uintptr_t *called; /* a hash table, which the children fill */

void start_coverage(void) { called = shared_memory(MOST_FUNCTIONS * sizeof *called); }

static uintptr_t *place_of(uintptr_t function) {
    uintptr_t i = function / 16 % MOST_FUNCTIONS;
    while (called[i] && called[i] != function)
        i = (i + 1) % MOST_FUNCTIONS;
    return &called[i];
}

void count_as_checked(uintptr_t function) { *place_of(function) = function; }

/* A table's functions are those of its words that point near this code. Its other members are small numbers. */
bool table_is_covered(const check *c, cvl_isa isa) {
    FOR (is_double, 2)
        for (size_t offset = 0; offset < c->table_bytes; offset += sizeof(uintptr_t)) {
            uintptr_t word;
            memcpy(&word, (const char *)c->table_on(isa, is_double ? CONVOLO_F64 : CONVOLO_F32) + offset, sizeof word);
            if (word > UINT16_MAX && cvl_abs((int64_t)(word - (uintptr_t)place_of)) < 1 << 30 && !*place_of(word)) {
                printf("FAILED: on %s, no check calls the function at byte %zu of %s.\n" ADVICE, cvl_isa_name(isa),
                       offset, c->table);
                count_as_checked(word);
                return false;
            }
        }
    return true;
}

static int unknown_tables_in(const char *path, const check *checks) {
    int count = 0;
    char line[256], table[64];
    FILE *header = fopen(path, "r");
    while (header && fgets(line, sizeof line, header)) {
        if (sscanf(line, "CVL_DECLARE_KERNELS(%63[^)]", table) != 1)
            continue;
        const check *c = checks;
        while (c && strcmp(c->table, table) != 0)
            c = c->next;
        if (!c)
            printf("FAILED: nothing checks %s, of %s.\n" ADVICE, table, path);
        count += !c;
    }
    return !header || fclose(header) != 0 ? 1 : count;
}

int unknown_tables(const check *checks) {
    /* `make check` says where the sources are. By hand, the program runs among them, or in a build folder below. */
    const char *given = getenv("srcdir"), *roots[] = {given ? given : ".", "..", "../.."};
    glob_t headers = {0};
    for (int root = 0; root < CVL_COUNT(roots) && headers.gl_pathc == 0; root++)
        FOR (deep, 2) {
            char pattern[4096];
            (void)snprintf(pattern, sizeof pattern, "%s/kernels/%s*.h", roots[root], deep ? "*/" : "");
            (void)glob(pattern, headers.gl_pathc ? GLOB_APPEND : 0, NULL, &headers);
        }
    int count = headers.gl_pathc == 0;
    if (count)
        printf("FAILED: the kernels' headers are not here: set srcdir to the project's root.\n");
    for (size_t i = 0; i < headers.gl_pathc; i++)
        count += unknown_tables_in(headers.gl_pathv[i], checks);
    globfree(&headers);
    return count;
}
