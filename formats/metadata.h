/* What a file says about its samples, on its way from an input to an output. */
#ifndef CVL_FORMATS_METADATA_H
#define CVL_FORMATS_METADATA_H

#include "formats/samples.h"

typedef enum alpha_kind { ALPHA_NONE, ALPHA_STRAIGHT, ALPHA_PREMULTIPLIED } alpha_kind;

typedef struct blob {
    uint8_t *data; /* with a NUL after it */
    size_t size;
} blob;

bool blob_set(blob *b, const void *data, size_t size);

enum { MAX_PNG_CHUNKS = 8, SOUND_TAGS = 17 };

/* Zero says nothing. */
typedef struct metadata {
    array form;       /* the input's shape; no data */
    sample_code code; /* and what it held */

    uint32_t speakers; /* as WAV's channel mask; in memory, channels are always in the order of its bits */
    bool ambisonic;
    blob tags[SOUND_TAGS]; /* by libsndfile's numbers */

    alpha_kind alpha; /* of the last channel */
    int colours;      /* the channels that the profile and the chunks describe */
    blob profile;     /* ICC */
    struct {
        char name[5];
        blob contents;
    } png_chunks[MAX_PNG_CHUNKS];
    struct {
        bool is_special; /* the samples are neither brightness nor RGB */
        bool is_compressed, is_planar, has_mixed_pages;
        uint16_t photometric, orientation, unit;
        float resolution[2]; /* down and across */
        blob description;
    } tiff;

    blob fits_primary, fits_header; /* cards of 80 bytes; the first only if the image is in an extension */
} metadata;

void metadata_free(metadata *m);

/* Where the result's pixels lie in the input: along each of the last `rank` axes before the channels, its pixel i is
   at offset + i * step. A rank of 0 says that this is not known. */
typedef struct placement {
    int rank;
    double offset[CONVOLO_MAX_FORWARD_RANK], step[CONVOLO_MAX_FORWARD_RANK];
} placement;

/* Axes count from the last, which is 0. Those that were not filtered stay in place. */
static inline double placement_offset(const placement *p, int axis) {
    return axis < p->rank ? p->offset[p->rank - 1 - axis] : 0;
}
static inline double placement_step(const placement *p, int axis) {
    return axis < p->rank ? p->step[p->rank - 1 - axis] : 1;
}

#endif
