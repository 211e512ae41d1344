/* im2col and its adjoint, by whole vectors however short the runs are: masked stores are slow on some processors. */
#include "kernels/columns/runs.h"

#include "kernels/vector.h"

#include <assert.h>

#define SHORT_RUN 4

static void collect(const cvl_columns *shared, const void *image, void *matrix) {
    const cvl_columns c = *shared;
    assert(c.length > 0 && c.runs * c.length <= c.pitch);
    for (int64_t i = 0; i < c.pixels; i++) {
        const real *window = (const real *)image + c.pixel_at[i];
        real *to = (real *)matrix + i * c.pitch;
        if (c.length <= SHORT_RUN) {
            /* A whole vector would mostly straddle two cache lines. */
            for (int64_t j = 0; j < c.runs; j++, to += c.length)
                __builtin_memcpy(to, window + c.run_at[j], sizeof(real) * SHORT_RUN);
            continue;
        }
        for (int64_t j = 0; j < c.runs; j++, to += c.length)
            for (int64_t at = 0; at < c.length; at += LANES)
                vec_store(to + at, vec_load(window + c.run_at[j] + at));
    }
}

static void scatter(const cvl_columns *shared, const void *matrix, void *image) {
    const cvl_columns c = *shared;
    assert(c.length > 0 && c.runs * c.length <= c.pitch);
    const int64_t whole = c.length / LANES * LANES;
    const vec_bits in_run = vec_first_lanes(c.length - whole);
    for (int64_t i = 0; i < c.pixels; i++) {
        const real *from = (const real *)matrix + i * c.pitch;
        real *window = (real *)image + c.pixel_at[i];
        for (int64_t j = 0; j < c.runs; j++, from += c.length) {
            real *to = window + c.run_at[j];
            for (int64_t at = 0; at < whole; at += LANES)
                vec_store(to + at, vec_load(to + at) + vec_load(from + at));
            if (whole < c.length)
                vec_store(to + whole, vec_load(to + whole) + vec_select(in_run, vec_load(from + whole), vec_zero()));
        }
    }
}

const cvl_column_kernels CVL_VARIANT(cvl_column_kernels) = {collect, scatter};
