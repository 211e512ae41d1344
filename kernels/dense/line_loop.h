/* The loop that all line transforms share. */
#ifndef CVL_KERNELS_DENSE_LINE_LOOP_H
#define CVL_KERNELS_DENSE_LINE_LOOP_H

#include "kernels/dense/lines.h"
#include "kernels/io/epilogue.h"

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

typedef struct line_finish {
    epilogue e;
    vec bias;
    bool adds_output;
} line_finish;

CVL_INLINE line_finish line_finish_of(const cvl_gemm_finish *finish) {
    const cvl_epilogue *e = &finish->problem->epilogue;
    return (line_finish){{.parts = finish->parts, .low = (real)e->low, .high = (real)e->high},
                         finish->bias ? vec_load(finish->bias) : vec_zero(),
                         finish->adds_output};
}

/* `finish` is a constant NULL for results without an epilogue. */
CVL_INLINE void store_result(const line_finish *finish, real **to, int64_t stride, vec value) {
    if (finish) {
        value += finish->bias;
        if (finish->adds_output)
            value += vec_load(*to);
        if (finish->e.parts)
            value = epilogue_activate(&finish->e, value);
    }
    store_next(to, stride, value);
}

#define EACH_LINE(call)                                                       \
    for (int64_t outer = 0; outer < lines.count[0]; outer++) {                \
        const real *source = (const real *)from + outer * lines.from_step[0]; \
        real *target = (real *)to + outer * lines.to_step[0];                 \
        for (int64_t inner = lines.count[1]; inner > 0; inner--) {            \
            call;                                                             \
            source += lines.from_step[1];                                     \
            target += lines.to_step[1];                                       \
        }                                                                     \
    }

/* Defines body_n, a cvl_line_transform that calls body(n, lines, from, to) for each line. */
#define DEFINE_LINES(body, n)                                                     \
    static void body##_##n(const cvl_lines *shared, const void *from, void *to) { \
        const cvl_lines lines = *shared;                                          \
        EACH_LINE(body(n, &lines, source, target))                                \
    }
/* Likewise for a body that takes a line_finish too. */
#define DEFINE_RESULT_LINES(body, n)                                              \
    static void body##_##n(const cvl_lines *shared, const void *from, void *to) { \
        const cvl_lines lines = *shared;                                          \
        if (!lines.finish) {                                                      \
            EACH_LINE(body(n, &lines, source, target, NULL))                      \
            return;                                                               \
        }                                                                         \
        const line_finish finish = line_finish_of(lines.finish);                  \
        EACH_LINE(body(n, &lines, source, target, &finish))                       \
    }
#define NAME_LINES(body, n) [n] = body##_##n,

#endif
