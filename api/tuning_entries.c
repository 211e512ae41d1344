/* Lists and prunes a tuning's entries, which takes knowing every kind of problem. */
#include "api/fft_kind.h"
#include "api/stream_kind.h"
#include "api/tuning.h"
#include "core/memory.h"
#include "core/status.h"
#include "tune/convolution.h"
#include "tune/file.h"
#include "tune/key.h"

/* Kinds of problem that only a later version knows are left alone. */
static bool is_current(const cvl_key *key, const cvl_winner *winner) {
    static const cvl_kind *const kinds[] = {&cvl_convolutions, &cvl_transforms, &cvl_streams};
    for (int i = 0; i < CVL_COUNT(kinds); i++)
        if (cvl_key_is_of_kind(key, kinds[i])) {
            const cvl_algorithm *algorithm = cvl_find_algorithm(kinds[i], cvl_backends, winner->algorithm, NULL);
            return algorithm && algorithm->revision == winner->revision;
        }
    return true;
}

static unsigned flags_of(const cvl_item *item) {
    unsigned flags = cvl_is_this_machine(item->key.machine) ? 0 : CONVOLO_ENTRY_FOREIGN;
    for (cvl_use use = 0; use < CVL_USES && item->kind == CVL_ITEM_CHOICE; use++)
        if (!is_current(&item->key, &item->result.winner[use]))
            flags |= CONVOLO_ENTRY_STALE;
    return flags;
}

typedef struct pruning {
    unsigned flags;
    int removed;
} pruning;

static bool is_pruned(void *data, const cvl_item *item) {
    pruning *p = data;
    bool pruned = (flags_of(item) & p->flags) != 0;
    p->removed += pruned && item->kind == CVL_ITEM_CHOICE;
    return pruned;
}

convolo_status convolo_tuning_prune(const char *path, unsigned flags, int *removed) {
    CVL_REQUIRE(path);
    if (flags & ~(unsigned)(CONVOLO_ENTRY_STALE | CONVOLO_ENTRY_FOREIGN))
        return cvl_invalid("flags is %u, which has unknown bits", flags);
    pruning p = {.flags = flags};
    CVL_TRY(cvl_tuning_rewrite(path, NULL, is_pruned, &p));
    if (removed)
        *removed = p.removed;
    return CONVOLO_OK;
}

convolo_status convolo_tuning_list(convolo_tuning *tuning, void (*visit)(void *data, const convolo_tuning_entry *entry),
                                   void *data) {
    CVL_REQUIRE(visit);
    cvl_item *items = NULL;
    int count = 0;
    CVL_TRY(cvl_tuning_items(cvl_tuning_or_default(tuning), &items, &count));
    for (const cvl_item *item = items; item < items + count && item->kind == CVL_ITEM_CHOICE; item++) {
        const cvl_winner *function = &item->result.winner[CVL_USE_FUNCTION], *plan = &item->result.winner[CVL_USE_PLAN];
        visit(data, &(convolo_tuning_entry){.problem = item->key.problem,
                                            .constraints = item->key.constraints,
                                            .machine = item->key.machine,
                                            .function_algorithm = function->algorithm,
                                            .plan_algorithm = plan->algorithm,
                                            .function_seconds = 1e-9 * (double)function->nanoseconds,
                                            .plan_seconds = 1e-9 * (double)plan->nanoseconds,
                                            .measured_at = item->result.measured_at / 1000000,
                                            .effort = item->result.effort,
                                            .flags = flags_of(item)});
    }
    cvl_free(items);
    return CONVOLO_OK;
}
