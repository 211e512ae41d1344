/* Saved functions. docs/function-file.md gives the format. */
#include "api/backends.h"
#include "api/function.h"
#include "api/options.h"
#include "core/description.h"
#include "core/file.h"
#include "core/memory.h"
#include "core/status.h"
#include "core/view.h"

#include <inttypes.h>
#include <string.h>

static const uint8_t MAGIC[8] = {0x8A, 'C', 'O', 'N', 'V', 'O', 'L', 'O'};
static const size_t MAX_FILE_BYTES = (size_t)1 << 32;

enum {
    FORMAT_VERSION = 1,
    WORD = 8,
    VERSION_AT = 8,
    SIZE_AT = 16,
    FIELDS_AT = 24,
    WEIGHTS_AT = 592,
    CHECKSUM_BYTES = 4
};

#define bad_file(...) cvl_fail(CONVOLO_BAD_FILE, __VA_ARGS__)

/* Everything but the weights and the bias. */
typedef struct saved {
    convolo_problem problem;
    bool has_bias, direct_only;
    cvl_hint hint;
} saved;

static uint64_t get_little_endian(const uint8_t *at, int bytes) {
    uint64_t value = 0;
    for (int i = bytes - 1; i >= 0; i--)
        value = value << 8 | at[i];
    return value;
}

static void put_little_endian(uint8_t *at, int bytes, uint64_t value) {
    for (int i = 0; i < bytes; i++)
        at[i] = (uint8_t)(value >> 8 * i);
}

/* Between the host's order and the file's, in either direction. */
static void order_reals(uint8_t *reals, size_t bytes, convolo_type type) {
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        return;
    size_t size = cvl_real_bytes(type);
    for (size_t at = 0; at < bytes; at += size)
        for (size_t low = at, high = at + size - 1; low < high; low++, high--) {
            uint8_t byte = reals[low];
            reals[low] = reals[high];
            reals[high] = byte;
        }
}

/* Walks the header's fields, so that their order is written once for both directions. Each `pass` function takes a
   field's value and returns it when writing, and returns the file's when reading. */
typedef struct cursor {
    uint8_t *header;
    bool writing;
    int at, first_bad; /* byte offsets; first_bad is 0 until a field is out of range */
} cursor;

static int64_t pass_long(cursor *c, int64_t value) {
    if (c->writing)
        put_little_endian(c->header + c->at, WORD, (uint64_t)value);
    c->at += WORD;
    return (int64_t)get_little_endian(c->header + c->at - WORD, WORD);
}

static int pass_ranged(cursor *c, int64_t value, int low, int high) {
    value = pass_long(c, value);
    if (value >= low && value <= high)
        return (int)value;
    if (!c->first_bad)
        c->first_bad = c->at - WORD;
    return low;
}

static double pass_real(cursor *c, double value) {
    union {
        double real;
        int64_t bits;
    } word = {value};
    word.bits = pass_long(c, word.bits);
    return word.real;
}

static void pass_axis(cursor *c, cvl_stated_axis *a) {
    int64_t *lengths[] = {&a->n, &a->taps, &a->stride, &a->dilation, &a->output_padding, &a->before, &a->after};
    for (int i = 0; i < CVL_COUNT(lengths); i++)
        *lengths[i] = pass_long(c, *lengths[i]);
    a->padding = pass_ranged(c, a->padding, 0, CONVOLO_PAD_EXPLICIT);
    a->mode = pass_ranged(c, a->mode, 0, CONVOLO_MODE_SYMMETRIC);
}

static void pass_problem(cursor *c, convolo_problem *p) {
    p->type = pass_ranged(c, p->type, 0, CONVOLO_C128);
    p->operation = pass_ranged(c, p->operation, 0, CONVOLO_INPUT_GRADIENT);
    p->rank = pass_ranged(c, p->rank, 1, CONVOLO_MAX_RANK);
    p->flags = (unsigned)pass_ranged(c, p->flags, 0, CONVOLO_FLIP | CONVOLO_CONJUGATE);
    int64_t *counts[] = {&p->batch, &p->in_channels, &p->out_channels, &p->groups};
    for (int i = 0; i < CVL_COUNT(counts); i++)
        *counts[i] = pass_long(c, *counts[i]);
    for (int d = 0; d < CONVOLO_MAX_RANK; d++) {
        cvl_stated_axis absent = {0};
        pass_axis(c, d < p->rank ? &p->axis[d] : &absent);
    }
    cvl_epilogue *e = &p->epilogue;
    double *reals[] = {&e->alpha[0], &e->alpha[1], &e->beta[0], &e->beta[1], &e->low, &e->high};
    for (int i = 0; i < CVL_COUNT(reals); i++)
        *reals[i] = pass_real(c, *reals[i]);
    p->layout = pass_ranged(c, p->layout, 0, CONVOLO_CHANNELS_LAST);
    p->has_iodims = pass_ranged(c, p->has_iodims, 0, 1);
    int64_t *strides[] = {p->strides[CONVOLO_ARRAY_X], p->strides[CONVOLO_ARRAY_Y]};
    for (int i = 0; i < CVL_COUNT(strides); i++)
        for (int d = 0; d < CVL_VIEW_DIMS; d++)
            strides[i][d] = pass_long(c, p->has_iodims && d < p->rank + 2 ? strides[i][d] : 0);
}

static void pass_hint(cursor *c, cvl_hint *hint) {
    _Static_assert(sizeof hint->algorithm == 48 && CVL_MAX_PARAMETERS == 8, "format 1 fixes these sizes");
    hint->revision = pass_ranged(c, hint->revision, 0, INT32_MAX);
    hint->threads = pass_ranged(c, hint->threads, 0, INT32_MAX);
    for (int i = 0; i < CVL_MAX_PARAMETERS; i++)
        hint->parameters.value[i] = pass_ranged(c, hint->parameters.value[i], INT32_MIN, INT32_MAX);
    char *name = (char *)c->header + c->at;
    if (c->writing)
        memcpy(name, hint->algorithm, strnlen(hint->algorithm, sizeof hint->algorithm - 1));
    else
        memcpy(hint->algorithm, name, sizeof hint->algorithm - 1);
}

static void pass_fields(cursor *c, saved *s) {
    c->at = FIELDS_AT;
    pass_problem(c, &s->problem);
    s->has_bias = pass_ranged(c, s->has_bias, 0, 1);
    s->direct_only = pass_ranged(c, s->direct_only, 0, 1);
    pass_hint(c, &s->hint);
}

/* Where the parts after the weights start, and where the file ends. */
typedef struct offsets {
    size_t bias, checksum, end;
} offsets;

static convolo_status locate_parts(const saved *s, offsets *at) {
    cvl_view weights;
    CVL_TRY(cvl_description_view(&s->problem, CONVOLO_ARRAY_W, &weights));
    size_t element = cvl_element_bytes(s->problem.type);
    at->bias = WEIGHTS_AT + (size_t)cvl_view_elements(&weights) * element;
    at->checksum = at->bias + (s->has_bias ? (size_t)s->problem.out_channels * element : 0);
    at->end = at->checksum + CHECKSUM_BYTES;
    return CONVOLO_OK;
}

static convolo_status describe(const convolo_function *function, saved *s, offsets *at) {
    CVL_REQUIRE(function);
    *s = (saved){.problem = *convolo_function_problem(function),
                 .has_bias = cvl_function_has_bias(function),
                 .direct_only = cvl_function_constraints(function)->direct_only,
                 .hint = cvl_function_hint(function)};
    CVL_TRY(locate_parts(s, at));
    if (at->end > MAX_FILE_BYTES)
        return cvl_fail(CONVOLO_UNSUPPORTED, "the function needs %zu bytes, and a saved one has at most %zu", at->end,
                        MAX_FILE_BYTES);
    return CONVOLO_OK;
}

/* *image is for cvl_free, after a failure too. */
static convolo_status encode(const convolo_function *function, saved *s, const offsets *at, uint8_t **image) {
    uint8_t *bytes = *image = cvl_allocate_zeroed(at->end);
    if (!bytes)
        return CONVOLO_OUT_OF_MEMORY;
    memcpy(bytes, MAGIC, sizeof MAGIC);
    put_little_endian(bytes + VERSION_AT, WORD, FORMAT_VERSION);
    put_little_endian(bytes + SIZE_AT, WORD, at->end);
    pass_fields(&(cursor){.header = bytes, .writing = true}, s);
    CVL_TRY(cvl_function_read_weights(function, bytes + WEIGHTS_AT, s->has_bias ? bytes + at->bias : NULL));
    order_reals(bytes + WEIGHTS_AT, at->checksum - WEIGHTS_AT, s->problem.type);
    put_little_endian(bytes + at->checksum, CHECKSUM_BYTES, cvl_checksum(0, bytes, at->checksum));
    return CONVOLO_OK;
}

convolo_status convolo_function_save(const convolo_function *function, const char *path) {
    CVL_REQUIRE(path);
    saved s;
    offsets at;
    CVL_TRY(describe(function, &s, &at));
    uint8_t *image;
    convolo_status status = encode(function, &s, &at, &image);
    if (status == CONVOLO_OK)
        status = cvl_file_replace(path, image, at.end);
    cvl_free(image);
    return status;
}

convolo_status convolo_function_save_buffer(const convolo_function *function, void *buffer, size_t capacity,
                                            size_t *size) {
    CVL_REQUIRE(size);
    saved s;
    offsets at;
    CVL_TRY(describe(function, &s, &at));
    *size = at.end;
    if (!buffer)
        return CONVOLO_OK;
    if (capacity < at.end)
        return cvl_invalid("capacity is %zu, but the function needs %zu bytes", capacity, at.end);
    uint8_t *image; /* aligned, as the caller's buffer need not be */
    convolo_status status = encode(function, &s, &at, &image);
    if (status == CONVOLO_OK)
        memcpy(buffer, image, at.end);
    cvl_free(image);
    return status;
}

/* What every version of the format shares. The version is judged last, so that damage is not taken for novelty. */
static convolo_status check_envelope(const uint8_t *bytes, size_t size) {
    if (memcmp(bytes, MAGIC, size < sizeof MAGIC ? size : sizeof MAGIC) != 0)
        return bad_file("it is not a saved function");
    if (size < FIELDS_AT + CHECKSUM_BYTES)
        return bad_file("it is cut short: it has only %zu bytes", size);
    uint64_t stated = get_little_endian(bytes + SIZE_AT, WORD);
    if (size != stated)
        return bad_file("it is %s: it has %zu bytes, and its header says %" PRIu64,
                        size < stated ? "cut short" : "too long", size, stated);
    size_t covered = size - CHECKSUM_BYTES;
    if (cvl_checksum(0, bytes, covered) != get_little_endian(bytes + covered, CHECKSUM_BYTES))
        return bad_file("it was altered: its checksum does not match");
    uint64_t version = get_little_endian(bytes + VERSION_AT, WORD);
    if (version != FORMAT_VERSION)
        return bad_file("it is of format version %" PRIu64 ", and this library reads version %d", version,
                        FORMAT_VERSION);
    return CONVOLO_OK;
}

static convolo_status decode(const uint8_t *bytes, size_t size, saved *s, offsets *at) {
    CVL_TRY(check_envelope(bytes, size));
    if (size < WEIGHTS_AT)
        return bad_file("its %zu bytes cannot hold a header", size);
    *s = (saved){0};
    cursor c = {.header = (uint8_t *)bytes};
    pass_fields(&c, s);
    if (c.first_bad)
        return bad_file("the field at byte %d is out of range", c.first_bad);
    if (locate_parts(s, at) != CONVOLO_OK)
        return bad_file("its problem is invalid: %s", convolo_last_error());
    if (at->end != size)
        return bad_file("its problem needs %zu bytes, and it has %zu", at->end, size);
    return CONVOLO_OK;
}

/* `values` are the weights and the bias, in the memory that the options name. */
static convolo_status create(convolo_function **function, const saved *s, const offsets *at, const uint8_t *values,
                             const convolo_options *options) {
    const void *bias = s->has_bias ? values + (at->bias - WEIGHTS_AT) : NULL;
    return cvl_function_create(function, &s->problem, values, bias, options, &s->hint);
}

static convolo_status upload_and_create(convolo_function **function, const saved *s, const offsets *at,
                                        const uint8_t *values, const convolo_options *options) {
    const cvl_backend *backend = cvl_backend_of(options->memory);
    const char *reason = backend->unavailable();
    if (reason)
        return cvl_fail(CONVOLO_DEVICE_ERROR, "%s", reason);
    uint8_t *uploaded = backend->allocate(at->checksum - WEIGHTS_AT);
    if (!uploaded)
        return CONVOLO_OUT_OF_MEMORY;
    convolo_status status = backend->copy(uploaded, values, at->checksum - WEIGHTS_AT, NULL);
    if (status == CONVOLO_OK)
        status = create(function, s, at, uploaded, options);
    backend->free(uploaded);
    return status;
}

static convolo_status load(convolo_function **function, const uint8_t *bytes, size_t size, convolo_options options) {
    saved s;
    offsets at;
    CVL_TRY(decode(bytes, size, &s, &at));
    options.direct_only |= s.direct_only;
    size_t value_bytes = at.checksum - WEIGHTS_AT;
    uint8_t *values = cvl_allocate(value_bytes);
    if (!values)
        return CONVOLO_OUT_OF_MEMORY;
    memcpy(values, bytes + WEIGHTS_AT, value_bytes);
    order_reals(values, value_bytes, s.problem.type);
    convolo_status status = options.memory == CONVOLO_MEMORY_HOST
                                ? create(function, &s, &at, values, &options)
                                : upload_and_create(function, &s, &at, values, &options);
    cvl_free(values);
    return status;
}

static convolo_status load_named(convolo_function **function, const char *name, const void *bytes, size_t size,
                                 const convolo_options *given) {
    convolo_options options;
    CVL_TRY(cvl_read_options(given, &options));
    if (cvl_names_no_threads(given)) /* The function is to follow the host's limit, like any other. */
        options.threads = 0;
    convolo_status status = load(function, bytes, size, options);
    return status == CONVOLO_OK ? status : cvl_fail(status, "cannot load %s: %s", name, convolo_last_error());
}

convolo_status convolo_function_load_buffer(convolo_function **function, const void *buffer, size_t size,
                                            const convolo_options *options) {
    CVL_REQUIRE(function);
    *function = NULL;
    CVL_REQUIRE(buffer);
    return load_named(function, "the buffer", buffer, size, options);
}

convolo_status convolo_function_load(convolo_function **function, const char *path, const convolo_options *options) {
    CVL_REQUIRE(function);
    *function = NULL;
    CVL_REQUIRE(path);
    char *contents;
    size_t size;
    convolo_status status = cvl_file_read(path, MAX_FILE_BYTES, &contents, &size);
    if (status != CONVOLO_OK)
        return status == CONVOLO_NOT_FOUND ? CONVOLO_IO_ERROR : status;
    status = load_named(function, path, contents, size, options);
    cvl_free(contents);
    return status;
}
