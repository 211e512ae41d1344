/* Takes the batch and the lengths out of a key's words. */
#include "tune/kinship.h"

#include "core/algorithm.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum role { KEPT = 'k', LENGTH = 'l', FOLLOWS_LENGTHS = 'f', STRIDE = 's' } role;

/* The roles of a word's numbers, which repeat. A transform's own lengths are kept: their factors decide its method. */
static const struct {
    const char *label, *roles;
} words[] = {{"batch=", "lss"}, {"size=", "l"},      {"taps=", "l"},     {"dims=", "kss"},
             {"output=", "f"},  {"x_strides=", "s"}, {"y_strides=", "s"}};
static const char *const minor_words[] = {"alpha", "clamps"};

static uint64_t extend(uint64_t digest, const char *text, size_t size) {
    return CVL_DIGEST(digest, cvl_digest(text, size));
}

/* Of a stride, only whether it is 1 stays the same from shape to shape. */
static void add_numbers(cvl_outline *outline, int *lengths, const char *text, const char *end, const char *roles) {
    for (size_t i = 0; text < end; i++) {
        char *after = NULL;
        const long long number = strtoll(text, &after, 10);
        const role its = (role)roles[i % strlen(roles)];
        if (its == LENGTH && *lengths < CVL_OUTLINE_LENGTHS)
            outline->doublings[(*lengths)++] = log2f(fmaxf((float)number, 1));
        outline->lineage = CVL_DIGEST(outline->lineage, its == KEPT ? (uint64_t)number : its == STRIDE && number == 1);
        text = after + 1;
    }
}

static unsigned minor_part(const char *word, size_t size) {
    for (int i = 0; i < CVL_COUNT(minor_words); i++)
        if (strlen(minor_words[i]) == size && memcmp(minor_words[i], word, size) == 0)
            return 1U << i;
    return 0;
}

cvl_outline cvl_outline_of(const char *problem) {
    cvl_outline outline = {0};
    int lengths = 0;
    for (const char *word = problem; *word; word += strspn(word, " ")) {
        const char *start = word;
        const size_t size = strcspn(word, " ");
        word += size;
        outline.minor_parts |= minor_part(start, size);
        if (minor_part(start, size))
            continue;
        outline.shape = extend(outline.shape, start, size);
        int i = 0;
        while (i < CVL_COUNT(words) && strncmp(start, words[i].label, strlen(words[i].label)) != 0)
            i++;
        if (i < CVL_COUNT(words))
            add_numbers(&outline, &lengths, start + strlen(words[i].label), word, words[i].roles);
        else if (strncmp(start, "before=", strlen("before=")) != 0) /* "same" pads follow a strided length */
            outline.lineage = extend(outline.lineage, start, size);
    }
    return outline;
}

cvl_kinship cvl_kinship_of(const cvl_outline *own, const cvl_outline *other) {
    cvl_kinship kinship = {.is_twin = own->shape == other->shape,
                           .more_parts = __builtin_popcount(other->minor_parts & ~own->minor_parts),
                           .fewer_parts = __builtin_popcount(own->minor_parts & ~other->minor_parts)};
    for (int i = 0; i < CVL_OUTLINE_LENGTHS; i++)
        kinship.distance += fabsf(own->doublings[i] - other->doublings[i]);
    return kinship;
}

int cvl_compare_kinships(const cvl_kinship *a, const cvl_kinship *b) {
    if (a->is_twin != b->is_twin)
        return a->is_twin ? -1 : 1;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return a->more_parts != b->more_parts ? a->more_parts - b->more_parts : a->fewer_parts - b->fewer_parts;
}
