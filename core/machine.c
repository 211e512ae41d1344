/* What this processor offers. */
#include "core/machine.h"

#include "config.h"
#include "core/arithmetic.h"
#include "core/system.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

/* Servers report the last cache of a whole socket, of which one core gets about this much. */
#define REACHABLE_CACHE_BYTES (32 << 20)

static const struct {
    const char *name;
    int vector_bytes, vector_registers;
} instruction_sets[CVL_ISA_COUNT] = {{"generic", 16, 16}, {"neon", 16, 32}, {"avx2", 32, 16}, {"avx512", 64, 32}};

static cvl_machine machine;
static atomic_bool described;

const char *cvl_isa_name(cvl_isa isa) { return instruction_sets[isa].name; }

#ifdef CVL_HAVE_AVX2
static bool converts_halves(void) {
    unsigned unused, features = 0;
    return __get_cpuid(1, &unused, &unused, &features, &unused) && (features & bit_F16C);
}
#endif

bool cvl_isa_runs_here(cvl_isa isa) {
    switch (isa) {
#ifdef CVL_HAVE_AVX512
    case CVL_ISA_AVX512:
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
#endif
#ifdef CVL_HAVE_AVX2
    case CVL_ISA_AVX2:
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && converts_halves();
#endif
#ifdef CVL_HAVE_NEON
    case CVL_ISA_NEON:
#endif
    case CVL_ISA_GENERIC:
        return true;
    default:
        return false;
    }
}

static cvl_isa best_isa(void) {
    const char *cap = getenv("CONVOLO_ISA");
    int isa = CVL_ISA_COUNT - 1;
    for (int i = 0; cap && i < CVL_ISA_COUNT; i++)
        if (strcasecmp(cap, instruction_sets[i].name) == 0)
            isa = i;
    while (!cvl_isa_runs_here((cvl_isa)isa))
        isa--;
    return (cvl_isa)isa;
}

static size_t cache_bytes(int level, size_t usual) {
    size_t bytes = cvl_cache_bytes(level);
    return bytes > 0 ? bytes : usual;
}

/* Virtual machines often give several generations one brand, so the name includes the model's number. */
static void identify_processor(char *name, size_t size) {
#ifdef __x86_64__
    unsigned brand[13] = {0}, signature = 0, unused;
    for (size_t i = 0; i < 3; i++)
        __get_cpuid(0x80000002 + i, &brand[4 * i], &brand[4 * i + 1], &brand[4 * i + 2], &brand[4 * i + 3]);
    __get_cpuid(1, &signature, &unused, &unused, &unused);
    const char *text = (const char *)brand + strspn((const char *)brand, " ");
    int length = (int)strlen(text);
    while (length > 0 && text[length - 1] == ' ')
        length--;
    unsigned family = (signature >> 8 & 15) + (signature >> 20 & 255);
    unsigned model = (signature >> 4 & 15) | (signature >> 12 & 240);
    (void)snprintf(name, size, "%.*s (%u/%u)", length, text, family, model);
    if (__builtin_cpu_is("amd") && __builtin_cpu_supports("avx512f"))
        machine.family = family == 0x19 ? CVL_FAMILY_ZEN_4 : family == 0x1a ? CVL_FAMILY_ZEN_5 : CVL_FAMILY_OTHER;
    else if (strstr(text, "Xeon") || strstr(text, "XEON"))
        machine.family = CVL_FAMILY_XEON;
#else
    char model[48];
    cvl_processor_model(model, sizeof model);
    (void)snprintf(name, size, "CPU %s", model[0] ? model : "of unknown model");
#endif
}

static void describe(void) {
    machine.isa = best_isa();
    machine.vector_bytes = instruction_sets[machine.isa].vector_bytes;
    machine.vector_registers = instruction_sets[machine.isa].vector_registers;
    machine.l1_bytes = cache_bytes(1, 32 << 10);
    machine.l2_bytes = cache_bytes(2, 1 << 20);
    machine.l3_bytes = (size_t)cvl_min((int64_t)cache_bytes(3, 16 << 20), REACHABLE_CACHE_BYTES);
    identify_processor(machine.name, sizeof machine.name);
    atomic_store(&described, true);
}

const cvl_machine *cvl_this_machine(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!atomic_load_explicit(&described, memory_order_acquire))
        pthread_once(&once, describe);
    return &machine;
}
