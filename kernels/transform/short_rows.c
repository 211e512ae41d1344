/* The register tile is a vector for each point, with a row in each pair of lanes. Rows are at least a vector long, and
   a last partial vector is moved back to end with its row. */
#include "kernels/transform/short_rows.h"

#include "kernels/transform/small_dft.h"

#define AHEAD_BYTES 2048

CVL_INLINE void load_points(int points, vec *v, const real *from, const int64_t offset[PAIRS]) {
    UNROLL
    for (int64_t next = 0; next < points; next += PAIRS) {
        int64_t j = cvl_min(next, points - PAIRS);
        pairs_load_transposed(v + j, from + 2 * j, offset);
    }
}

CVL_INLINE void store_points(int points, const vec *v, real *to, int64_t stride) {
    UNROLL
    for (int64_t next = 0; next < points; next += PAIRS) {
        int64_t k = cvl_min(next, points - PAIRS);
        vec tile[PAIRS];
        UNROLL
        for (int i = 0; i < PAIRS; i++)
            tile[i] = v[k + i];
        pairs_transpose(tile);
        store_legs(PAIRS, tile, to + 2 * k, stride);
    }
}

CVL_INLINE void untangle_points(int sign, int half, vec *v) {
    real scale = untangling_scale(sign);
    v[half] = sign < 0 ? v[0] : real_parts(v[half]);
    v[0] = sign < 0 ? v[0] : real_parts(v[0]);
    UNROLL
    for (int k = 0; k <= half / 2; k++) {
        vec low = v[k], high = v[half - k];
        untangle_pair(&low, &high, vec_splat(-scale * root_sin(k, 2 * half)),
                      vec_splat((real)sign * scale * root_cos(k, 2 * half)), vec_splat(scale));
        v[k] = low;
        v[half - k] = high;
    }
}

CVL_INLINE void transform_rows(convolo_fft_kind kind, int n, int sign, int64_t vectors, const real *from,
                               int64_t from_stride, real *to, int64_t to_stride) {
    ASSERT_IN_CHECKED_BUILDS(sign * sign == 1 && (from != to || from_stride == to_stride));
    const int points = kind == CONVOLO_FFT_FORWARD ? n : n / 2;
    const vec turn = pairs_turn(1) * (real)sign;
    int64_t offset[PAIRS];
    UNROLL
    for (int row = 0; row < PAIRS; row++)
        offset[row] = row * from_stride;
    for (; vectors > 0; vectors--, from += PAIRS * from_stride, to += PAIRS * to_stride) {
        vec v[CVL_MAX_SHORT_ROW];
        fetch_ahead(points, &(const char *){(const char *)from + AHEAD_BYTES});
        fetch_ahead(points, &(const char *){(const char *)to + AHEAD_BYTES});
        load_points(points + (kind == CONVOLO_FFT_C2R), v, from, offset);
        if (kind == CONVOLO_FFT_C2R)
            untangle_points(1, points, v);
        small_dft(points, v, turn);
        if (kind == CONVOLO_FFT_R2C)
            untangle_points(-1, points, v);
        store_points(points + (kind == CONVOLO_FFT_R2C), v, to, to_stride);
    }
}

#define EACH_FROM_8(f) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15) f(16)
#if PAIRS == 8
#define EACH_COMPLEX(f) EACH_FROM_8(f) f(20) f(32)
#define EACH_REAL(f) f(16) f(32)
#elif PAIRS == 4
#define EACH_COMPLEX(f) f(4) f(5) f(6) f(7) EACH_FROM_8(f)
#define EACH_REAL(f) f(8) f(10) f(12) f(14) f(16) f(20)
#else
#define EACH_COMPLEX(f) f(2) f(3) f(4) f(5) f(6) f(7) EACH_FROM_8(f)
#define EACH_REAL(f) f(4) f(6) f(8) f(10) f(12) f(14) f(16) f(20)
#endif

#define DEFINE_ROWS(name, kind, n, its_sign)                                                                          \
    static void name(int sign, int64_t vectors, const void *from, int64_t from_stride, void *to, int64_t to_stride) { \
        transform_rows(kind, n, (its_sign) ? (its_sign) : sign, vectors, from, from_stride, to, to_stride);           \
    }
#define DEFINE_COMPLEX(n) DEFINE_ROWS(c2c_##n, CONVOLO_FFT_FORWARD, n, 0)
#define DEFINE_REAL(n) DEFINE_ROWS(r2c_##n, CONVOLO_FFT_R2C, n, -1) DEFINE_ROWS(c2r_##n, CONVOLO_FFT_C2R, n, 1)

EACH_COMPLEX(DEFINE_COMPLEX)
EACH_REAL(DEFINE_REAL)

#define LIST_COMPLEX(n) .c2c[n] = c2c_##n,
#define LIST_REAL(n) .r2c[n] = r2c_##n, .c2r[n] = c2r_##n,

const cvl_short_kernels CVL_VARIANT(cvl_short_kernels) = {EACH_COMPLEX(LIST_COMPLEX) EACH_REAL(LIST_REAL)};
