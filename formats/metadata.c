/* What a file says about its samples, on its way from an input to an output. */
#include "formats/metadata.h"

#include <stdlib.h>
#include <string.h>

bool blob_set(blob *b, const void *data, size_t size) {
    uint8_t *copy = calloc(size + 1, 1);
    if (!copy)
        return format_fail("out of memory");
    if (size > 0)
        memcpy(copy, data, size);
    free(b->data);
    *b = (blob){copy, size};
    return true;
}

void metadata_free(metadata *m) {
    for (int i = 0; i < SOUND_TAGS; i++)
        free(m->tags[i].data);
    for (int i = 0; i < MAX_PNG_CHUNKS; i++)
        free(m->png_chunks[i].contents.data);
    free(m->profile.data);
    free(m->tiff.description.data);
    free(m->fits_primary.data);
    free(m->fits_header.data);
    *m = (metadata){0};
}
