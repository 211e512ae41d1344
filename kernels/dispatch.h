/* Each kernel source is compiled once for each instruction set and precision, and exports one table of functions.

   Its header says:   typedef struct cvl_x_kernels { ... } cvl_x_kernels;  CVL_DECLARE_KERNELS(cvl_x_kernels)
   Its source says:   const cvl_x_kernels CVL_VARIANT(cvl_x_kernels) = { ... };
   Algorithms call:   cvl_x_kernels_for(type). A complex type gets the table of its precision. */
#ifndef CVL_KERNELS_DISPATCH_H
#define CVL_KERNELS_DISPATCH_H

#include "config.h"
#include "core/machine.h"
#include "core/problem.h"

#define CVL_BOTH_PRECISIONS(table, isa) \
    { &table##_##isa##_f32, &table##_##isa##_f64 }

#ifdef CVL_HAVE_NEON
#define CVL_NEON_TABLES(table) [CVL_ISA_NEON] = CVL_BOTH_PRECISIONS(table, neon),
#else
#define CVL_NEON_TABLES(table)
#endif
#ifdef CVL_HAVE_AVX2
#define CVL_AVX2_TABLES(table) [CVL_ISA_AVX2] = CVL_BOTH_PRECISIONS(table, avx2),
#else
#define CVL_AVX2_TABLES(table)
#endif
#ifdef CVL_HAVE_AVX512
#define CVL_AVX512_TABLES(table) [CVL_ISA_AVX512] = CVL_BOTH_PRECISIONS(table, avx512),
#else
#define CVL_AVX512_TABLES(table)
#endif

/* table_on gives NULL for an instruction set that is not in the build. */
#define CVL_DECLARE_KERNELS(table)                                                                                 \
    extern const struct table table##_generic_f32, table##_generic_f64, table##_neon_f32, table##_neon_f64,        \
        table##_avx2_f32, table##_avx2_f64, table##_avx512_f32, table##_avx512_f64;                                \
    static inline const struct table *table##_on(cvl_isa isa, convolo_type type) {                                 \
        static const struct table *const tables[CVL_ISA_COUNT][2] = {CVL_BOTH_PRECISIONS(table, generic),          \
                                                                     CVL_NEON_TABLES(table) CVL_AVX2_TABLES(table) \
                                                                         CVL_AVX512_TABLES(table)};                \
        return tables[isa][cvl_is_double(type)];                                                                   \
    }                                                                                                              \
    static inline const struct table *table##_for(convolo_type type) {                                             \
        return table##_on(cvl_this_machine()->isa, type);                                                          \
    }

/* Reals in one vector of the kernels that serve this type. */
static inline int64_t cvl_lanes(convolo_type type) {
    return cvl_this_machine()->vector_bytes / (int)cvl_real_bytes(type);
}

#endif
