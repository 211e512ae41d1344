/* Arrays in memory, as the tools read and write them. */
#include "formats/array.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double GIB = 1 << 30;

/* In floating point, so that no shape can make it wrap. Empty axes count as 1, which bounds the other lengths too. */
static double span_in_elements(int rank, const int64_t *shape, const int64_t *stride) {
    double span = 1;
    for (int d = 0; d < rank; d++)
        if (shape[d] > 0)
            span = stride ? span + (double)(shape[d] - 1) * (double)llabs(stride[d]) : span * (double)shape[d];
    return span;
}

/* `a` has its type, its storage and its rank. */
static bool allocate(array *a, const int64_t *shape, const int64_t *stride) {
    int rank = a->rank;
    double bytes = span_in_elements(rank, shape, stride) * (double)array_element_bytes(a);
    double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (bytes > memory)
        return format_fail("an array of shape %s needs %.4g GiB, and this machine has %.1f",
                           shape_as_text(rank, shape).text, bytes / GIB, memory / GIB);
    int64_t elements = 1, origin = 0;
    for (int d = rank - 1; d >= 0; d--) {
        a->shape[d] = shape[d];
        a->stride[d] = stride ? stride[d] : elements;
        elements *= shape[d];
        if (a->stride[d] < 0 && shape[d] > 0)
            origin -= (shape[d] - 1) * a->stride[d];
    }
    a->owned = calloc(elements ? (size_t)bytes : 1, 1);
    if (!a->owned)
        return format_fail("out of memory for an array of shape %s (%.4g GiB)", shape_as_text(rank, shape).text,
                           bytes / GIB);
    a->data = (char *)a->owned + (elements ? (size_t)origin * array_element_bytes(a) : 0);
    return true;
}

bool array_create(array *a, convolo_type type, int rank, const int64_t *shape, const int64_t *stride) {
    *a = (array){.type = type, .rank = rank};
    return allocate(a, shape, stride);
}

array array_dense(convolo_type type, int rank, const int64_t *shape) {
    array a = {.type = type, .rank = rank};
    uint64_t elements = 1; /* may wrap for a shape that array_allocate will refuse */
    for (int d = rank - 1; d >= 0; elements *= (uint64_t)shape[d--]) {
        a.shape[d] = shape[d];
        a.stride[d] = (int64_t)elements;
    }
    return a;
}

bool array_allocate(array *form) {
    form->data = form->owned = NULL;
    return allocate(form, form->shape, NULL);
}

bool array_allocate_strided(array *form) {
    form->data = form->owned = NULL;
    return allocate(form, form->shape, form->stride);
}

void array_free(array *a) {
    free(a->owned);
    *a = (array){0};
}

int64_t array_elements(const array *a) {
    int64_t elements = 1;
    for (int d = 0; d < a->rank; d++)
        elements *= a->shape[d];
    return elements;
}

double array_count(const array *a) {
    double elements = 1;
    for (int d = 0; d < a->rank; d++)
        elements *= (double)a->shape[d];
    return elements;
}

bool array_has_shape(const array *a, int rank, const int64_t *shape) {
    return a->rank == rank && memcmp(a->shape, shape, (size_t)rank * sizeof *shape) == 0;
}

void array_insert_axis(array *a, int axis, int64_t length) {
    assert(a->rank < ARRAY_MAX_DIMS);
    for (int d = a->rank++; d > axis; d--) {
        a->shape[d] = a->shape[d - 1];
        a->stride[d] = a->stride[d - 1];
    }
    a->shape[axis] = length;
    a->stride[axis] = 0;
}

void array_remove_axis(array *a, int axis) {
    a->rank--;
    for (int d = axis; d < a->rank; d++) {
        a->shape[d] = a->shape[d + 1];
        a->stride[d] = a->stride[d + 1];
    }
}

void array_move_axis(array *a, int from, int to) {
    int64_t length = a->shape[from], stride = a->stride[from];
    array_remove_axis(a, from);
    array_insert_axis(a, to, length);
    a->stride[to] = stride;
}

static void *element_at(const array *a, int64_t offset) {
    return (char *)a->data + offset * (int64_t)array_element_bytes(a);
}

void array_reverse_axis(array *a, int axis) {
    a->data = element_at(a, (a->shape[axis] - 1) * a->stride[axis]);
    a->stride[axis] = -a->stride[axis];
}

array array_slice(const array *a, int axis, int64_t start, int64_t length) {
    array part = *a;
    part.owned = NULL;
    part.data = element_at(a, start * a->stride[axis]);
    part.shape[axis] = length;
    return part;
}

array array_flattened(const array *a) {
    return (array){.type = a->type,
                   .rank = 1,
                   .shape = {array_elements(a)},
                   .stride = {1},
                   .data = a->data,
                   .storage = a->storage};
}

static bool hold_alike(const array *a, const array *b) {
    return type_is_complex(a->type) == type_is_complex(b->type) && array_storage(a) == array_storage(b);
}

/* Bit for bit, which a double would not be for 64-bit integers. */
static void copy_row(const array *to, int64_t to_at, const array *from, int64_t from_at) {
    int axis = to->rank - 1;
    bool is_run = to->stride[axis] == 1 && from->stride[axis] == 1;
    int64_t size = (int64_t)array_element_bytes(to), count = to->shape[axis];
    char *target = element_at(to, to_at);
    const char *origin = element_at(from, from_at);
    for (int64_t i = 0; i < (is_run ? 1 : count); i++)
        memcpy(target + i * to->stride[axis] * size, origin + i * from->stride[axis] * size,
               (size_t)(is_run ? count * size : size));
}

static void copy_axes(const array *to, int64_t to_at, const array *from, int64_t from_at, int axis) {
    if (axis + 1 == to->rank && hold_alike(to, from) &&
        (to->storage || (to->stride[axis] == 1 && from->stride[axis] == 1))) {
        copy_row(to, to_at, from, from_at);
        return;
    }
    bool to_complex = type_is_complex(to->type), from_complex = type_is_complex(from->type);
    for (int64_t i = 0; i < to->shape[axis]; i++, to_at += to->stride[axis], from_at += from->stride[axis]) {
        if (axis + 1 < to->rank) {
            copy_axes(to, to_at, from, from_at, axis + 1);
            continue;
        }
        array_set_real(to, to_complex ? 2 * to_at : to_at, array_real(from, from_complex ? 2 * from_at : from_at));
        if (to_complex)
            array_set_real(to, 2 * to_at + 1, from_complex ? array_real(from, 2 * from_at + 1) : 0);
    }
}

void array_copy(const array *to, const array *from) {
    array target = *to, origin = *from;
    for (int d = target.rank - 1; d >= 0; d--)
        if (target.shape[d] == 1) { /* so that the innermost loop is a long one */
            array_remove_axis(&target, d);
            array_remove_axis(&origin, d);
        }
    if (target.rank == 0) {
        array_insert_axis(&target, 0, 1);
        array_insert_axis(&origin, 0, 1);
    }
    if (array_elements(to) > 0)
        copy_axes(&target, 0, &origin, 0, 0);
}

static bool is_dense(const array *a) {
    int64_t expected = 1;
    for (int d = a->rank - 1; d >= 0; expected *= a->shape[d--])
        if (a->shape[d] > 1 && a->stride[d] != expected)
            return false;
    return true;
}

bool array_pack_as(array *a, convolo_type type, convolo_storage storage) {
    array packed = *a;
    packed.type = type;
    packed.storage = storage;
    if (hold_alike(a, &packed) && is_dense(a)) {
        *a = packed;
        return true;
    }
    if (!array_allocate(&packed))
        return false;
    array_copy(&packed, a);
    array_free(a);
    *a = packed;
    return true;
}

bool array_widen(array *a, int64_t length) {
    int last = a->rank - 1;
    if (a->shape[last] == length)
        return true;
    array wider = *a;
    wider.shape[last] = length;
    if (!array_allocate(&wider))
        return false;
    array start = array_slice(&wider, last, 0, a->shape[last]);
    array_copy(&start, a);
    array_free(a);
    *a = wider;
    return true;
}

shape_text shape_as_text(int rank, const int64_t *shape) {
    shape_text result = {"("};
    size_t used = 1;
    for (int d = 0; d < rank; d++)
        used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64, d ? ", " : "", shape[d]);
    snprintf(result.text + used, sizeof result.text - used, "%s)", rank == 1 ? "," : "");
    return result;
}
