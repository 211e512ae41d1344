/* The sweep FFT's kernels, memory and roots of unity. */
#include "cpu/transform/engine.h"

#include "core/memory.h"

#include <float.h>
#include <math.h>

/* Passes beyond the first cache, and beyond the second, over those within the first. */
#define SECOND_CACHE_CROWDING 1.25
#define FAR_CROWDING 2.2
/* The fine table spans at most a turn over this, so that its entries are small corrections. */
#define FEWEST_COARSE_ROOTS 32
/* Successive powers of a root that are made by multiplying, before a sine is taken again. Products are far cheaper, and
   stay exact enough for a while where long double has bits to spare. */
#define POWERS_IN_A_ROW (LDBL_MANT_DIG > DBL_MANT_DIG ? 64 : 1)
#define HALF_PI 1.5707963267948966192313216916397514L

cvl_sweep_engine cvl_sweep_engine_on(cvl_isa isa, convolo_type type, cvl_preference preference) {
    const cvl_pass_kernels *passes = cvl_pass_kernels_on(isa, type);
    return (cvl_sweep_engine){.preference = preference,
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

void *cvl_sweep_engine_take(cvl_sweep_engine *engine, double count, size_t size) {
    void **block = cvl_allocate(CVL_ALIGNMENT + cvl_bytes(count, size));
    if (!block)
        return NULL;
    *block = engine->tables;
    engine->tables = block;
    return cvl_at(block, CVL_ALIGNMENT);
}

void cvl_sweep_engine_free(cvl_sweep_engine *engine) {
    while (engine->tables) {
        void **block = engine->tables;
        engine->tables = *block;
        cvl_free(block);
    }
}

void *cvl_take_complex(cvl_sweep_engine *engine, int64_t count) {
    void *table = cvl_sweep_engine_take(engine, 2 * (double)count + 1, (size_t)engine->real_bytes);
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

typedef struct wide_complex {
    long double re, im;
} wide_complex;

/* Quarter turns are exact. */
static wide_complex wide_root(int64_t k, int64_t n) {
    int64_t quarter = (8 * k + n) / (2 * n); /* the nearest */
    long double angle = HALF_PI * (long double)(4 * k - quarter * n) / (long double)n;
    long double c = angle == 0 ? 1 : cosl(angle), s = angle == 0 ? 0 : sinl(angle);
    const wide_complex turned[] = {{c, s}, {0 - s, c}, {-c, 0 - s}, {s, -c}};
    return turned[quarter % 4];
}

/* Goes from power i - 1 of the root k / n to power i. */
static wide_complex next_power(wide_complex power, wide_complex root, int64_t i, int64_t k, int64_t n) {
    if (i % POWERS_IN_A_ROW == 0 || 4 * i * k == n || 2 * i * k == n || 4 * i * k == 3 * n)
        return wide_root(i * k, n);
    return (wide_complex){power.re * root.re - power.im * root.im, power.re * root.im + power.im * root.re};
}

bool cvl_roots_create(cvl_roots *roots, cvl_sweep_engine *engine, int64_t n, int sign) {
    int shift = 0;
    while (n >> (shift + 1) >= cvl_max(FEWEST_COARSE_ROOTS, INT64_C(1) << (shift + 1)))
        shift++;
    const int64_t fine = INT64_C(1) << shift, coarse = cvl_ceil_div(n, fine);
    double(*table)[4] = cvl_sweep_engine_take(engine, (double)(2 * coarse + fine), 2 * sizeof(double));
    if (!table)
        return false;
    *roots = (cvl_roots){n, shift, table, (double(*)[2])(table + coarse)};
    wide_complex root = wide_root(fine, n), power = root;
    for (int64_t i = 0; i < coarse; i++) {
        power = next_power(power, root, i, fine, n);
        const double re = (double)power.re, im = (double)power.im;
        table[i][0] = re, table[i][2] = (double)(power.re - re);
        table[i][1] = sign * im, table[i][3] = sign * (double)(power.im - im);
    }
    root = fine > 1 ? wide_root(1, n) : root;
    for (int64_t i = 0; i < fine; i++) {
        power = next_power(power, root, i, 1, n);
        roots->fine_less_one[i][0] = (double)(power.re - 1);
        roots->fine_less_one[i][1] = sign * (double)power.im;
    }
    return true;
}

bool cvl_fill_chirp(cvl_sweep_engine *engine, int64_t n, int sign, void *real_parts, void *imaginary_parts,
                    int64_t step) {
    const double mirroring = n % 2 ? -1 : 1;
    cvl_roots roots;
    if (!cvl_roots_create(&roots, engine, 2 * n, -sign))
        return false;
    for (int64_t j = 0, square = 0; j <= n / 2; j++) {
        cvl_complex root = cvl_root(&roots, square);
        cvl_put_real(engine, real_parts, (n - j) * step, mirroring * root.re);
        cvl_put_real(engine, imaginary_parts, (n - j) * step, mirroring * root.im);
        cvl_put_real(engine, real_parts, j * step, root.re);
        cvl_put_real(engine, imaginary_parts, j * step, root.im);
        square += 2 * j + 1 - (square + 2 * j + 1 >= 2 * n ? 2 * n : 0);
    }
    return true;
}
