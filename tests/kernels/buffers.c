/* Guarded buffers with their twins, and the comparison that ends a trial. */
#include "core/reference.h"
#include "tests/kernels/frame.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Each buffer has a slot between two guards. A multiple of any page size. */
enum { SLOTS = 32, SLOT_BYTES = 1 << 25, GUARD_BYTES = 1 << 16 };
enum { MARGIN_BYTES = 512, MARGIN = 0xa5, UNWRITTEN = 0xff };
/* NaNs that a twin holds in place of a value. */
static const uint64_t UNWRITTEN_BITS = UINT64_MAX, SPOILED_BITS = UINT64_MAX - 1;

static struct slot {
    char *start;
    buffer held;
    int64_t bytes;
    unsigned char *margin;
} slots[SLOTS];
static int taken;
static double allowed;
static bool truncating;

static struct slot *take_slot(int64_t bytes) {
    EXPECT(taken < SLOTS && bytes >= 0 && bytes <= SLOT_BYTES - GUARD_BYTES);
    struct slot *s = &slots[taken++];
    if (!s->start) {
        char *mapping = mmap(NULL, SLOT_BYTES + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        s->start = mapping + GUARD_BYTES;
        EXPECT(mapping != MAP_FAILED && mprotect(s->start, SLOT_BYTES, PROT_READ | PROT_WRITE) == 0);
    }
    /* Timed buffers start in different sets of the cache. */
    bool at_end = chance(65);
    char *data = s->start + (at_end ? SLOT_BYTES - bytes : timing ? taken * 704 : 0);
    *s = (struct slot){s->start, {data}, bytes, (unsigned char *)data + (at_end ? -MARGIN_BYTES : bytes)};
    memset(s->margin, MARGIN, MARGIN_BYTES);
    return s;
}

void *scratch(int64_t count, size_t size) {
    return memset(take_slot(count * (int64_t)size)->held.data, 0, (size_t)count * size);
}

buffer stored_output(convolo_storage storage, int64_t count) {
    struct slot *s = take_slot(count * cvl_number_bytes(type, storage));
    s->held = (buffer){s->held.data, malloc((size_t)count * sizeof(double) + 1), count, storage};
    EXPECT(s->held.plain);
    memset(s->held.data, UNWRITTEN, (size_t)s->bytes);
    memset(s->held.plain, UNWRITTEN, (size_t)count * sizeof(double));
    return s->held;
}

buffer stored_input(convolo_storage storage, int64_t count) {
    buffer b = stored_output(storage, count);
    FOR (i, count)
        set(b, i, uniform() * (cvl_is_integer(storage) ? 200 : 1));
    return b;
}

buffer input(int64_t count) { return stored_input(CONVOLO_STORAGE_NATIVE, count); }
buffer output(int64_t count) { return stored_output(CONVOLO_STORAGE_NATIVE, count); }

buffer padded_input(int64_t count) {
    buffer b = input(cvl_round_up(count, lanes));
    hide(b, count, b.count - count);
    spoil(b, count, b.count - count);
    return b;
}

void *at(buffer b, int64_t i) { return (char *)b.data + i * cvl_number_bytes(type, b.storage); }

double got(buffer b, int64_t i) {
    if (b.storage)
        return (double)cvl_load_stored(CONVOLO_F64, b.storage, b.data, i);
    return type == CONVOLO_F64 ? ((double *)b.data)[i] : ((float *)b.data)[i];
}

static void put(buffer b, int64_t i, double value, bool truncates) {
    if (b.storage)
        cvl_store_stored(CONVOLO_F64, b.storage, truncates, b.data, i, value);
    else if (type == CONVOLO_F64)
        ((double *)b.data)[i] = value;
    else
        ((float *)b.data)[i] = (float)value;
}

void set(buffer b, int64_t i, double value) {
    put(b, i, value, false);
    b.plain[i] = got(b, i);
}

void hide(buffer b, int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count && !timing; i++)
        set(b, i, NAN);
}

void spoil(buffer b, int64_t first, int64_t count) {
    FOR (i, count)
        memcpy(&b.plain[first + i], &SPOILED_BITS, sizeof(double));
}

double epsilon(void) { return type == CONVOLO_F64 ? DBL_EPSILON : FLT_EPSILON; }
void allow(double epsilons) { allowed = epsilons * epsilon(); }
void truncate_results(bool truncates) { truncating = truncates; }

static double as_stored(convolo_storage storage, double value) {
    double room;
    put((buffer){&room, .storage = storage}, 0, value, truncating);
    return got((buffer){&room, .storage = storage}, 0);
}

static bool agrees(buffer b, int64_t i) {
    const double want = b.plain[i], value = got(b, i), error = isfinite(want) ? allowed * (1 + fabs(want)) : 0;
    uint64_t bits;
    memcpy(&bits, &want, sizeof bits);
    if (value == want || bits == SPOILED_BITS)
        return true;
    if (bits == UNWRITTEN_BITS)
        return memcmp(at(b, i), &UNWRITTEN_BITS, (size_t)cvl_number_bytes(type, b.storage)) == 0;
    if (isnan(as_stored(b.storage, want)))
        return isnan(value);
    return value >= as_stored(b.storage, want - error) && value <= as_stored(b.storage, want + error);
}

void compare_and_release_buffers(bool compares) {
    FOR (s, taken) {
        const buffer b = slots[s].held;
        FOR (i, MARGIN_BYTES)
            if (slots[s].margin[i] != MARGIN)
                fail_trial("a write outside buffer %d", (int)s + 1);
        FOR (i, compares ? b.count : 0)
            if (!agrees(b, i))
                fail_trial("number %lld of %lld in buffer %d is %.17g, but the plain loop has %.17g", (long long)i,
                           (long long)b.count, (int)s + 1, got(b, i), b.plain[i]);
        free(b.plain);
    }
    taken = 0;
    allowed = 0;
    truncating = false;
}
