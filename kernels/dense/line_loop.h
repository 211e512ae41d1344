/* The loop that all line transforms share. */
#ifndef CVL_KERNELS_DENSE_LINE_LOOP_H
#define CVL_KERNELS_DENSE_LINE_LOOP_H

#include "kernels/dense/lines.h"
#include "kernels/vector.h"

/* These hide the pointer's history: otherwise the compiler keeps the offset of every element on the stack. */
CVL_INLINE vec load_next(const real **from, int64_t stride) {
    vec value = vec_load(*from);
    *from += stride;
    __asm__("" : "+r"(*from));
    return value;
}

CVL_INLINE void store_next(real **to, int64_t stride, vec value) {
    vec_store(*to, value);
    *to += stride;
    __asm__("" : "+r"(*to));
}

/* Defines body_n, a cvl_line_transform that calls body(n, lines, from, to) for each line. */
#define DEFINE_LINES(body, n)                                                     \
    static void body##_##n(const cvl_lines *shared, const void *from, void *to) { \
        const cvl_lines lines = *shared;                                          \
        for (int64_t outer = 0; outer < lines.count[0]; outer++) {                \
            const real *source = (const real *)from + outer * lines.from_step[0]; \
            real *target = (real *)to + outer * lines.to_step[0];                 \
            for (int64_t inner = lines.count[1]; inner > 0; inner--) {            \
                body(n, &lines, source, target);                                  \
                source += lines.from_step[1];                                     \
                target += lines.to_step[1];                                       \
            }                                                                     \
        }                                                                         \
    }
#define NAME_LINES(body, n) [n] = body##_##n,

#endif
