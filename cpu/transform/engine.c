/* The sweep FFT's kernels, memory and roots of unity. */
#include "cpu/transform/engine.h"

#include "core/memory.h"

#include <math.h>

/* Passes beyond the first cache, and beyond the second, over those within the first. */
#define SECOND_CACHE_CROWDING 1.25
#define FAR_CROWDING 2.2
/* The fine table spans at most a turn over this, so that its entries are small corrections. */
#define FEWEST_COARSE_ROOTS 32

cvl_engine cvl_engine_on(cvl_isa isa, convolo_type type, cvl_preference preference) {
    const cvl_pass_kernels *passes = cvl_pass_kernels_on(isa, type);
    return (cvl_engine){.preference = preference,
                        .pairs = passes->pairs,
                        .lanes = 2 * passes->pairs,
                        .real_bytes = passes->real_bytes,
                        .vector_bytes = 2 * passes->pairs * passes->real_bytes,
                        .passes = passes,
                        .moves = cvl_move_kernels_on(isa, type),
                        .short_rows = cvl_short_kernels_on(isa, type),
                        .turns = cvl_turn_kernels_on(isa, type),
                        .twists = cvl_twist_kernels_on(isa, type)};
}

void *cvl_engine_take(cvl_engine *engine, double count, size_t size) {
    void **block = cvl_allocate(CVL_ALIGNMENT + cvl_bytes(count, size));
    if (!block)
        return NULL;
    *block = engine->tables;
    engine->tables = block;
    return cvl_at(block, CVL_ALIGNMENT);
}

void cvl_engine_free(cvl_engine *engine) {
    while (engine->tables) {
        void **block = engine->tables;
        engine->tables = *block;
        cvl_free(block);
    }
}

void *cvl_take_complex(cvl_engine *engine, int64_t count) {
    void *table = cvl_engine_take(engine, 2 * (double)count + 1, (size_t)engine->real_bytes);
    if (table)
        cvl_put_real(engine, table, 2 * count, 0);
    return table;
}

double cvl_crowding(double bytes) {
    const cvl_machine *machine = cvl_this_machine();
    return bytes <= (double)machine->l1_bytes   ? 1
           : bytes <= (double)machine->l2_bytes ? SECOND_CACHE_CROWDING
                                                : FAR_CROWDING;
}

cvl_complex cvl_exact_root(int64_t k, int64_t n) {
    int64_t quarter = (8 * k + n) / (2 * n); /* the nearest */
    double angle = M_PI_2 * ((double)(4 * k - quarter * n) / (double)n), c = cos(angle), s = sin(angle);
    const cvl_complex turned[] = {{c, s}, {0 - s, c}, {-c, 0 - s}, {s, -c}};
    return turned[quarter % 4];
}

bool cvl_roots_create(cvl_roots *roots, cvl_engine *engine, int64_t n, int sign) {
    int shift = 0;
    while (n >> (shift + 1) >= cvl_max(FEWEST_COARSE_ROOTS, INT64_C(1) << (shift + 1)))
        shift++;
    int64_t fine = INT64_C(1) << shift, coarse = cvl_ceil_div(n, fine);
    double(*table)[2] = cvl_engine_take(engine, (double)(coarse + fine), sizeof *table);
    if (!table)
        return false;
    *roots = (cvl_roots){n, shift, table, table + coarse};
    for (int64_t i = 0; i < coarse; i++) {
        cvl_complex root = cvl_exact_root(i << shift, n);
        table[i][0] = root.re, table[i][1] = sign * root.im;
    }
    for (int64_t i = 0; i < fine; i++) {
        double angle = 2 * M_PI * ((double)i / (double)n), s = sin(angle);
        table[coarse + i][0] = -s * s / (1 + cos(angle)), table[coarse + i][1] = sign * s;
    }
    return true;
}
