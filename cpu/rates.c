/* Times the loops of kernels/rates.h, and a copy at sizes from the second cache's to well beyond the last one's. */
#include "cpu/rates.h"

#include "core/disturbance.h"
#include "core/memory.h"
#include "core/status.h"
#include "core/system.h"
#include "kernels/rates.h"

#include <math.h>
#include <string.h>

#define SMALL_BYTES \
    (7 * CVL_RATE_BLOCK_BYTES) /* of each array: both fit any first cache, and its legs differ in sets */
#define SAMPLE_SECONDS 2e-4
/* The best rounds are those in which others left the last cache alone. Real work gets about this much of that. */
#define USUAL_CACHE_SHARE 0.5
#define LARGEST_FOOTPRINT ((size_t)192 << 20)
enum { MOST_SIZES = 12, FEWEST_ROUNDS = 2 };

static double time_loop(cvl_rate_loop loop, char *memory, int64_t bytes) {
    char *to = memory + bytes + 3 * CVL_RATE_BLOCK_BYTES / 2;
    loop(to, memory, bytes);
    const cvl_stopwatch watch = cvl_stopwatch_start(true);
    double units = 0;
    do {
        for (int64_t done = 0; done < 64 * (int64_t)SMALL_BYTES; done += bytes)
            units += (double)loop(to, memory, bytes);
    } while (cvl_now() - watch.wall < SAMPLE_SECONDS);
    return 1e9 * cvl_stopwatch_read(&watch) / units;
}

static double time_sharing(const cvl_team *team) {
    enum { LOOPS = 16 };
    cvl_run_empty_loop(team);
    const double start = cvl_now();
    for (int i = 0; i < LOOPS; i++)
        cvl_run_empty_loop(team);
    return 1e9 * (cvl_now() - start) / LOOPS;
}

typedef struct sweep {
    int count;
    double footprint[MOST_SIZES], ns[MOST_SIZES];
} sweep;

/* The first size is in the second cache, the next just beyond it, and the others double up to memory. */
static sweep plan_sweep(void) {
    const cvl_machine *machine = cvl_this_machine();
    const double largest = fmin(6 * (double)machine->l3_bytes, (double)LARGEST_FOOTPRINT);
    sweep s = {2, {(double)machine->l2_bytes / 3, fmin(2.5 * (double)machine->l2_bytes, largest / 4)}};
    for (; s.count < MOST_SIZES && s.footprint[s.count - 1] < largest; s.count++)
        s.footprint[s.count] = fmin(2 * s.footprint[s.count - 1], largest);
    for (int i = 0; i < s.count; i++)
        s.ns[i] = INFINITY;
    return s;
}

static void read_sweep(const sweep *s, cvl_rates *rates) {
    const double last = fmax(s->ns[1], s->ns[0]), memory = fmax(s->ns[s->count - 1], last), half = (last + memory) / 2;
    int beyond = 2;
    while (beyond < s->count - 1 && s->ns[beyond] < half)
        beyond++;
    const double rise = s->ns[beyond] - s->ns[beyond - 1], before = s->footprint[beyond - 1];
    const double share = rise > 0 ? fmin(fmax((half - s->ns[beyond - 1]) / rise, 0), 1) : 0;
    rates->of[CVL_RATE_SECOND_CACHE] = s->ns[0];
    rates->of[CVL_RATE_LAST_CACHE] = last;
    rates->of[CVL_RATE_MEMORY] = memory;
    rates->of[CVL_RATE_LAST_CACHE_SIZE] =
        USUAL_CACHE_SHARE * before * pow(s->footprint[beyond] / before, share) / (1 << 20);
}

convolo_status cvl_measure_rates(const cvl_team *team, double seconds, cvl_rates *rates) {
    const double deadline = cvl_now() + seconds;
    const cvl_rate_kernels *own = cvl_rate_kernels_for(CONVOLO_F32);
    const cvl_rate_kernels *narrow = cvl_this_machine()->vector_bytes > 32 && cvl_isa_runs_here(CVL_ISA_AVX2)
                                         ? cvl_rate_kernels_on(CVL_ISA_AVX2, CONVOLO_F32)
                                         : own;
    const cvl_rate_loop loops[] = {[CVL_RATE_MULTIPLY_ADD] = own->multiply_add,
                                   [CVL_RATE_BUTTERFLY] = own->butterfly,
                                   [CVL_RATE_NARROW_BUTTERFLY] = narrow->butterfly,
                                   [CVL_RATE_LOAD] = own->load,
                                   [CVL_RATE_COPY] = own->copy,
                                   [CVL_RATE_SHUFFLE] = own->shuffle,
                                   [CVL_RATE_PICK] = own->pick,
                                   [CVL_RATE_STEP] = own->step};
    sweep s = plan_sweep();
    const size_t bytes = (size_t)s.footprint[s.count - 1] + (size_t)4 * SMALL_BYTES;
    char *memory = cvl_allocate(bytes);
    if (!memory)
        return CONVOLO_OUT_OF_MEMORY;
    memset(memory, 0, bytes); /* pages that were never written would all be one page */
    for (int round = 0; round < FEWEST_ROUNDS || cvl_now() < deadline; round++) {
        for (int i = 0; i < CVL_COUNT(loops); i++)
            rates->of[i] = fmin(time_loop(loops[i], memory, SMALL_BYTES), round ? rates->of[i] : INFINITY);
        for (int i = 0; i < s.count; i++) {
            const int64_t each = (int64_t)s.footprint[i] / 2 / CVL_RATE_BLOCK_BYTES * CVL_RATE_BLOCK_BYTES;
            s.ns[i] = fmin(s.ns[i], time_loop(own->stream, memory, cvl_max(each, SMALL_BYTES)));
        }
        if (team->threads > 1)
            rates->of[CVL_RATE_SHARING] = fmin(time_sharing(team), round ? rates->of[CVL_RATE_SHARING] : INFINITY);
    }
    cvl_free(memory);
    read_sweep(&s, rates);
    return CONVOLO_OK;
}
