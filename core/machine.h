/* What this processor offers. */
#ifndef CVL_CORE_MACHINE_H
#define CVL_CORE_MACHINE_H

#include <stdbool.h>
#include <stddef.h>

typedef enum cvl_isa { CVL_ISA_GENERIC, CVL_ISA_NEON, CVL_ISA_AVX2, CVL_ISA_AVX512, CVL_ISA_COUNT } cvl_isa;

/* Those that have rates of their own. */
typedef enum cvl_family { CVL_FAMILY_OTHER, CVL_FAMILY_ZEN_4, CVL_FAMILY_ZEN_5, CVL_FAMILY_XEON } cvl_family;

typedef struct cvl_machine {
    cvl_isa isa; /* the best that the build, the processor and CONVOLO_ISA all allow */
    cvl_family family;
    int vector_bytes, vector_registers;
    size_t l1_bytes, l2_bytes, l3_bytes;
    char name[64];
} cvl_machine;

const cvl_machine *cvl_this_machine(void);
const char *cvl_isa_name(cvl_isa isa);
/* Whether the build has it and the processor runs it, whatever CONVOLO_ISA says. */
bool cvl_isa_runs_here(cvl_isa isa);

#endif
