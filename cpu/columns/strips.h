/* Cuts a box of pixels into strips, each of which is one side of a matrix product. Small images share a strip. */
#ifndef CVL_CPU_COLUMNS_STRIPS_H
#define CVL_CPU_COLUMNS_STRIPS_H

#include "core/memory.h"
#include "cpu/cut.h"
#include "kernels/io/tile.h"

/* The items are the dimension CVL_AXES. */
typedef struct cvl_strips {
    int64_t n[CVL_AXES + 1], size[CVL_AXES + 1];
    int64_t pixels, count; /* in a whole strip; of strips */
} cvl_strips;

typedef struct cvl_strip {
    cvl_tile tile; /* of its first item; without channels or strides */
    int64_t items, pixels;
} cvl_strip;

static inline cvl_strips cvl_cut_strips(const int64_t n[CVL_AXES], int64_t items, int64_t most_pixels) {
    cvl_strips s = {{n[0], n[1], n[2], items}, .pixels = 1, .count = 1};
    static const int inner_first[] = {2, 1, 0, CVL_AXES};
    for (const int *d = inner_first; d <= inner_first + CVL_AXES; d++) {
        s.size[*d] = cvl_cut_up(s.n[*d], s.count > 1 ? 1 : most_pixels / s.pixels).size;
        s.pixels *= s.size[*d];
        s.count *= cvl_ceil_div(s.n[*d], s.size[*d]);
    }
    return s;
}

static inline cvl_strip cvl_strip_at(const cvl_strips *s, int64_t index) {
    cvl_strip strip = {.tile.step = {1, 1, 1}};
    cvl_tile *t = &strip.tile;
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        t->first[a] = cvl_next_digit(&index, cvl_ceil_div(s->n[a], s->size[a])) * s->size[a];
        t->count[a] = cvl_min(s->size[a], s->n[a] - t->first[a]);
    }
    t->item = index * s->size[CVL_AXES];
    strip.items = cvl_min(s->size[CVL_AXES], s->n[CVL_AXES] - t->item);
    strip.pixels = strip.items * t->count[0] * t->count[1] * t->count[2];
    return strip;
}

/* An odd number of cache lines, in elements, so that rows spread over the cache's sets. */
static inline int64_t cvl_odd_pitch(int64_t elements, convolo_type type) {
    return (int64_t)((cvl_bytes((double)elements, cvl_element_bytes(type)) | CVL_ALIGNMENT) / cvl_element_bytes(type));
}

/* A strip's pixels by channels, as a factor whose elements are broadcast. That may lie either way, so it follows the
   array and is not transposed. */
typedef struct cvl_strip_layout {
    int64_t pixel, channel; /* strides, in elements */
    int64_t elements;
} cvl_strip_layout;

static inline cvl_strip_layout cvl_lay_out_strip(convolo_type type, int64_t pixels, int64_t channels, bool by_pixels) {
    const int64_t pitch = by_pixels && channels < 16 ? channels : cvl_odd_pitch(by_pixels ? channels : pixels, type);
    return by_pixels ? (cvl_strip_layout){pitch, 1, pitch * pixels} : (cvl_strip_layout){1, pitch, pitch * channels};
}

static inline void cvl_gather_strip(const cvl_problem *p, cvl_strip strip, const cvl_strip_layout *layout,
                                    const void *x, void *buffer) {
    cvl_tile *t = &strip.tile;
    int64_t stride = layout->pixel;
    for (int a = CVL_AXES - 1; a >= 0; stride *= t->count[a--])
        t->stride[a] = stride;
    t->channel_stride = layout->channel;
    for (int64_t i = 0; i < strip.items; i++, t->item++)
        cvl_tile_kernels_for(p->type)->gather(p, t, x,
                                              cvl_at(buffer, i * stride * (int64_t)cvl_element_bytes(p->type)));
}

/* Lists first + the sum of index * step, for each index of a box in C order. */
static inline void cvl_list_offsets(int dims, const int64_t *count, const int64_t *step, int64_t first,
                                    int64_t *offsets) {
    int64_t listed = 1;
    offsets[0] = first;
    for (int d = dims - 1; d >= 0; listed *= count[d--])
        for (int64_t i = listed; i < listed * count[d]; i++)
            offsets[i] = offsets[i - listed] + step[d];
}

#endif
