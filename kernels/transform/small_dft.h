/* Transforms of up to 32 points in registers, one in each pair of lanes. `turn` is pairs_turn(the exponent's sign). */
#ifndef CVL_KERNELS_TRANSFORM_SMALL_DFT_H
#define CVL_KERNELS_TRANSFORM_SMALL_DFT_H

#include "kernels/transform/pairs.h"

/* The arguments are constants once loops are unrolled, so the compiler evaluates these. The angle is taken from the
   nearest quarter turn, since rounding a larger one would cost several bits. */
CVL_INLINE double exact_cos(int k, int n) {
    const int quarter = (8 * k + n) / (2 * n);
    const double angle = 1.57079632679489661923 * (4 * k - quarter * n) / n;
    return (quarter % 2 ? __builtin_sin(angle) : __builtin_cos(angle)) * ((quarter + 1) % 4 < 2 ? 1 : -1);
}
CVL_INLINE double exact_sin(int k, int n) { return exact_cos(4 * k + 3 * n, 4 * n); }
CVL_INLINE real root_cos(int k, int n) { return (real)exact_cos(k, n); }
CVL_INLINE real root_sin(int k, int n) { return (real)exact_sin(k, n); }

CVL_INLINE void dft_2(vec *v) {
    vec a = v[0];
    v[0] = a + v[1];
    v[1] = a - v[1];
}

CVL_INLINE void dft_4(vec *v, vec turn) {
    vec even_sum = v[0] + v[2], even_difference = v[0] - v[2];
    vec odd_sum = v[1] + v[3], odd_difference = vec_swap_pairs(v[1] - v[3]);
    v[0] = even_sum + odd_sum;
    v[1] = vec_fma(odd_difference, turn, even_difference);
    v[2] = even_sum - odd_sum;
    v[3] = vec_fnma(odd_difference, turn, even_difference);
}

/* An odd number of points up to 13, from the sums and differences of mirrored inputs. */
CVL_INLINE void dft_odd(int n, vec *v, vec turn) {
    vec first = v[0], sum[7], difference[7];
    UNROLL
    for (int j = 1; j <= n / 2; j++) {
        sum[j] = v[j] + v[n - j];
        difference[j] = vec_swap_pairs(v[j] - v[n - j]);
        v[0] += sum[j];
    }
    UNROLL
    for (int k = 1; k <= n / 2; k++) {
        /* The sines are divided by the first, which the last step multiplies back for free. */
        vec even = vec_fma(sum[1], vec_splat(root_cos(k, n)), first), odd = difference[1];
        UNROLL
        for (int j = 2; j <= n / 2; j++) {
            even = vec_fma(sum[j], vec_splat(root_cos(j * k, n)), even);
            odd = vec_fma(difference[j], vec_splat(root_sin(j * k, n) / root_sin(k, n)), odd);
        }
        v[k] = vec_fma(odd, turn * root_sin(k, n), even);
        v[n - k] = vec_fnma(odd, turn * root_sin(k, n), even);
    }
}

CVL_INLINE void dft_base(int n, vec *v, vec turn) {
    if (n == 2)
        dft_2(v);
    else if (n == 4)
        dft_4(v, turn);
    else
        dft_odd(n, v, turn);
}

/* Coprime factors need no twiddles (Good and Thomas). */
CVL_INLINE void dft_coprime(int rows, int columns, vec *v, vec turn) {
    vec grid[4][7];
    UNROLL
    for (int c = 0; c < columns; c++) {
        vec column[4];
        UNROLL
        for (int r = 0; r < rows; r++)
            column[r] = v[(r * columns + c * rows) % (rows * columns)];
        dft_base(rows, column, turn);
        UNROLL
        for (int r = 0; r < rows; r++)
            grid[r][c] = column[r];
    }
    UNROLL
    for (int r = 0; r < rows; r++)
        dft_base(columns, grid[r], turn);
    UNROLL
    for (int k = 0; k < rows * columns; k++)
        v[k] = grid[k % rows][k % columns];
}

/* a * (1 + i tangent): a twiddle, less the cosine that a later multiply-add supplies. */
CVL_INLINE vec shear(vec a, vec tangent) { return vec_fma(vec_swap_pairs(a), tangent, a); }

CVL_INLINE void dft_8(vec *v, vec turn) {
    vec even[4] = {v[0], v[2], v[4], v[6]}, odd[4] = {v[1], v[3], v[5], v[7]};
    dft_4(even, turn);
    dft_4(odd, turn);
    vec half_root = vec_splat(root_cos(1, 8));
    vec factor[4] = {vec_zero(), half_root, turn, -half_root};
    vec turned[4] = {vec_zero(), shear(odd[1], turn), vec_swap_pairs(odd[2]), shear(odd[3], -turn)};
    v[0] = even[0] + odd[0];
    v[4] = even[0] - odd[0];
    UNROLL
    for (int k = 1; k < 4; k++) {
        v[k] = vec_fma(turned[k], factor[k], even[k]);
        v[k + 4] = vec_fnma(turned[k], factor[k], even[k]);
    }
}

CVL_INLINE void dft_9(vec *v, vec turn) {
    vec grid[3][3];
    UNROLL
    for (int j = 0; j < 3; j++) {
        vec column[3] = {v[j], v[j + 3], v[j + 6]};
        dft_odd(3, column, turn);
        UNROLL
        for (int k = 0; k < 3; k++)
            grid[k][j] = j * k == 0 ? column[k]
                                    : vec_fma(vec_swap_pairs(column[k]), turn * root_sin(j * k, 9),
                                              column[k] * root_cos(j * k, 9));
    }
    UNROLL
    for (int k = 0; k < 3; k++) {
        dft_odd(3, grid[k], turn);
        v[k] = grid[k][0], v[k + 3] = grid[k][1], v[k + 6] = grid[k][2];
    }
}

/* dft_4 of v[j] * exp(2 pi i jk / 16), with the cosines folded into its additions. */
CVL_INLINE void dft_4_twiddled(int k, vec *v, vec turn) {
    vec v1 = shear(v[1], turn * (root_sin(k, 16) / root_cos(k, 16)));
    vec v3 = shear(v[3], turn * (root_sin(3 * k, 16) / root_cos(3 * k, 16)));
    vec v2 = k == 2 ? vec_swap_pairs(v[2]) : shear(v[2], k == 1 ? turn : -turn);
    vec factor2 = k == 2 ? turn : vec_splat(root_cos(2 * k, 16));
    vec factor1 = vec_splat(root_cos(k, 16)), ratio = vec_splat(root_cos(3 * k, 16) / root_cos(k, 16));

    vec even_sum = vec_fma(v2, factor2, v[0]), even_difference = vec_fnma(v2, factor2, v[0]);
    vec odd_sum = vec_fma(v3, ratio, v1), odd_difference = vec_swap_pairs(vec_fnma(v3, ratio, v1));
    v[0] = vec_fma(odd_sum, factor1, even_sum);
    v[1] = vec_fma(odd_difference, turn * factor1, even_difference);
    v[2] = vec_fnma(odd_sum, factor1, even_sum);
    v[3] = vec_fnma(odd_difference, turn * factor1, even_difference);
}

CVL_INLINE void dft_16(vec *v, vec turn) {
    vec grid[4][4];
    UNROLL
    for (int j = 0; j < 4; j++) {
        vec column[4] = {v[j], v[j + 4], v[j + 8], v[j + 12]};
        dft_4(column, turn);
        grid[0][j] = column[0], grid[1][j] = column[1], grid[2][j] = column[2], grid[3][j] = column[3];
    }
    UNROLL
    for (int k = 0; k < 4; k++) {
        if (k == 0)
            dft_4(grid[k], turn);
        else
            dft_4_twiddled(k, grid[k], turn);
        v[k] = grid[k][0], v[k + 4] = grid[k][1], v[k + 8] = grid[k][2], v[k + 12] = grid[k][3];
    }
}

CVL_INLINE void dft_32(vec *v, vec turn) {
    vec half[2][16];
    UNROLL
    for (int parity = 0; parity < 2; parity++) {
        UNROLL
        for (int j = 0; j < 16; j++)
            half[parity][j] = v[2 * j + parity];
        dft_16(half[parity], turn);
    }
    UNROLL
    for (int k = 0; k < 16; k++) {
        vec odd = half[1][k], factor = k == 8 ? turn : vec_splat(root_cos(k, 32));
        if (k > 0)
            odd = k == 8 ? vec_swap_pairs(odd) : shear(odd, turn * (root_sin(k, 32) / root_cos(k, 32)));
        v[k] = vec_fma(odd, factor, half[0][k]);
        v[k + 16] = vec_fnma(odd, factor, half[0][k]);
    }
}

CVL_INLINE void small_dft(int n, vec *v, vec turn) {
    if (n == 32)
        dft_32(v, turn);
    else if (n == 16)
        dft_16(v, turn);
    else if (n == 9)
        dft_9(v, turn);
    else if (n == 8)
        dft_8(v, turn);
    else if (n == 6 || n == 12)
        dft_coprime(n / 3, 3, v, turn);
    else if (n == 10 || n == 15 || n == 20)
        dft_coprime(n / 5, 5, v, turn);
    else if (n == 14)
        dft_coprime(2, 7, v, turn);
    else
        dft_base(n, v, turn);
}

#endif
