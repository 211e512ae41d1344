/* Arrays that lie in a file, and are read and written a box at a time. Not mapped: a mapping counts against a limit on
   address space, and turns a full disk or a cut file into a signal. */
#include "formats/stored.h"

#include "core/draft.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Boxes pass through a buffer in pieces that stay in the cache while their axes are exchanged. */
enum { PIECE_ELEMENTS = 1 << 15, WIDEST_ELEMENT = 16 };

typedef struct transfer {
    input_file *in; /* NULL for writing */
    int descriptor;
    sample_code code;
    uint8_t *stored, *decoded;
} transfer;

/* A box and its array, with the axes in the file's order: the slowest first. None has length 1. */
typedef struct sorted_box {
    array memory;
    int64_t offset, stride[ARRAY_MAX_DIMS];
} sorted_box;

static sorted_box sort_axes(stored_box box, const array *a) {
    sorted_box b = {*a, box.offset};
    b.memory.rank = 0;
    for (int d = 0; d < a->rank; d++) {
        if (a->shape[d] == 1)
            continue;
        int at = b.memory.rank;
        for (; at > 0 && b.stride[at - 1] < box.stride[d]; at--)
            b.stride[at] = b.stride[at - 1];
        b.stride[at] = box.stride[d];
        array_insert_axis(&b.memory, at, a->shape[d]);
        b.memory.stride[at] = a->stride[d];
    }
    return b;
}

/* Between the file and t->stored, in which the piece is dense. */
static bool move_runs(const transfer *t, const sorted_box *b) {
    const int64_t *shape = b->memory.shape;
    int outer = b->memory.rank;
    int64_t run = 1;
    while (outer > 0 && b->stride[outer - 1] == run)
        run *= shape[--outer];
    int64_t runs = array_elements(&b->memory) / run, bytes = run * t->code.bytes;
    for (int64_t i = 0; i < runs; i++) {
        int64_t offset = b->offset, rest = i;
        for (int d = outer - 1; d >= 0; rest /= shape[d--])
            offset += rest % shape[d] * b->stride[d] * t->code.bytes;
        if (t->in && !input_read_exactly(t->in, offset, t->stored + i * bytes, bytes, "data"))
            return false;
        if (!t->in && !cvl_write_at(t->descriptor, offset, t->stored + i * bytes, (size_t)bytes))
            return format_fail("%s", strerror(errno));
    }
    return true;
}

static bool move_piece(const transfer *t, const sorted_box *b) {
    array dense = array_dense(sample_code_type(t->code), b->memory.rank, b->memory.shape);
    dense.storage = sample_code_storage(t->code);
    bool as_stored = dense.storage || sample_code_is_native(t->code);
    dense.data = as_stored ? t->stored : t->decoded;
    if (!t->in)
        array_copy(&dense, &b->memory);
    if (!move_runs(t, b))
        return false;
    if (t->in && !as_stored)
        samples_decode(&dense, t->stored, t->code, 1);
    if (t->in)
        array_copy(&b->memory, &dense);
    return true;
}

/* Halves the slowest axis that can be, which keeps the file's runs long. */
static bool move_box(const transfer *t, const sorted_box *b) {
    if (array_elements(&b->memory) <= PIECE_ELEMENTS)
        return move_piece(t, b);
    int axis = 0;
    while (b->memory.shape[axis] == 1)
        axis++;
    int64_t length = b->memory.shape[axis], half = length / 2;
    sorted_box first = *b, second = *b;
    first.memory = array_slice(&b->memory, axis, 0, half);
    second.memory = array_slice(&b->memory, axis, half, length - half);
    second.offset += half * b->stride[axis] * t->code.bytes;
    return move_box(t, &first) && move_box(t, &second);
}

static bool move(transfer t, stored_box box, const array *a) {
    if (array_elements(a) == 0)
        return true;
    sorted_box sorted = sort_axes(box, a);
    uint8_t *buffers = malloc(2 * PIECE_ELEMENTS * WIDEST_ELEMENT);
    if (!buffers)
        return format_fail("out of memory");
    t.stored = buffers;
    t.decoded = buffers + PIECE_ELEMENTS * WIDEST_ELEMENT;
    bool done = move_box(&t, &sorted);
    free(buffers);
    return done;
}

bool stored_read(input_file *in, stored_box box, const array *to) {
    return move((transfer){.in = in, .code = box.code}, box, to);
}

bool stored_write(int descriptor, stored_box box, const array *from) {
    return move((transfer){.descriptor = descriptor, .code = box.code}, box, from);
}
