/* Saves and loads functions. docs/function-file.md gives the format. */
#include "api/backends.h"
#include "api/function_fields.h"
#include "api/options.h"
#include "core/file.h"
#include "core/memory.h"

#include <inttypes.h>
#include <string.h>

static const uint8_t MAGIC[8] = {0x8A, 'C', 'O', 'N', 'V', 'O', 'L', 'O'};
static const size_t MAX_FILE_BYTES = (size_t)1 << 32;

enum { VERSION_AT = 8, SIZE_AT = 16, CHECKSUM_BYTES = 4 };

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

static convolo_status describe(const convolo_function *function, cvl_saved *s, size_t *size) {
    CVL_REQUIRE(function);
    if (!function->plain)
        return cvl_fail(CONVOLO_UNSUPPORTED, "the function cannot be saved: its plain weights were dropped");
    *s = (cvl_saved){.problem = *convolo_function_problem(function),
                     .has_bias = function->has_bias,
                     .direct_only = function->program.constraints.direct_only,
                     .hint = cvl_function_hint(function)};
    CVL_TRY(cvl_fields_write(s, NULL, size));
    *size += CHECKSUM_BYTES;
    if (*size > MAX_FILE_BYTES)
        return cvl_fail(CONVOLO_UNSUPPORTED, "the function needs %zu bytes, and a saved one has at most %zu", *size,
                        MAX_FILE_BYTES);
    return CONVOLO_OK;
}

/* *image is for cvl_free, after a failure too. */
static convolo_status encode(const convolo_function *function, cvl_saved *s, size_t size, uint8_t **image) {
    uint8_t *bytes = *image = cvl_allocate_zeroed(size);
    if (!bytes)
        return CONVOLO_OUT_OF_MEMORY;
    memcpy(bytes, MAGIC, sizeof MAGIC);
    cvl_put_little_endian(bytes + VERSION_AT, CVL_WORD, CVL_FUNCTION_FORMAT);
    cvl_put_little_endian(bytes + SIZE_AT, CVL_WORD, size);
    size_t end;
    CVL_TRY(cvl_fields_write(s, bytes, &end));
    for (cvl_kept_array array = 0; array < CVL_KEPT_ARRAYS; array++) {
        if (s->bytes[array])
            CVL_TRY(cvl_function_read(function, array, bytes + s->at[array]));
        order_reals(bytes + s->at[array], s->bytes[array], s->problem.type);
    }
    cvl_put_little_endian(bytes + end, CHECKSUM_BYTES, cvl_checksum(0, bytes, end));
    return CONVOLO_OK;
}

convolo_status convolo_function_save(const convolo_function *function, const char *path) {
    CVL_REQUIRE(path);
    cvl_saved s;
    size_t size;
    CVL_TRY(describe(function, &s, &size));
    uint8_t *image;
    convolo_status status = encode(function, &s, size, &image);
    if (status == CONVOLO_OK)
        status = cvl_file_replace(path, image, size);
    cvl_free(image);
    return status;
}

convolo_status convolo_function_save_buffer(const convolo_function *function, void *buffer, size_t capacity,
                                            size_t *size) {
    CVL_REQUIRE(size);
    cvl_saved s;
    CVL_TRY(describe(function, &s, size));
    if (!buffer)
        return CONVOLO_OK;
    if (capacity < *size)
        return cvl_invalid("capacity is %zu, but the function needs %zu bytes", capacity, *size);
    uint8_t *image; /* aligned, as the caller's buffer need not be */
    convolo_status status = encode(function, &s, *size, &image);
    if (status == CONVOLO_OK)
        memcpy(buffer, image, *size);
    cvl_free(image);
    return status;
}

/* What every version of the format shares. The version is judged last, so that damage is not taken for novelty. */
static convolo_status check_envelope(const uint8_t *bytes, size_t size, int *version) {
    if (memcmp(bytes, MAGIC, size < sizeof MAGIC ? size : sizeof MAGIC) != 0)
        return cvl_bad_file("it is not a saved function");
    if (size < CVL_FIELDS_AT + CHECKSUM_BYTES)
        return cvl_bad_file("it is cut short: it has only %zu bytes", size);
    uint64_t stated = cvl_get_little_endian(bytes + SIZE_AT, CVL_WORD);
    if (size != stated)
        return cvl_bad_file("it is %s: it has %zu bytes, and its header says %" PRIu64,
                            size < stated ? "cut short" : "too long", size, stated);
    size_t covered = size - CHECKSUM_BYTES;
    if (cvl_checksum(0, bytes, covered) != cvl_get_little_endian(bytes + covered, CHECKSUM_BYTES))
        return cvl_bad_file("it was altered: its checksum does not match");
    uint64_t number = cvl_get_little_endian(bytes + VERSION_AT, CVL_WORD);
    if (number < 1 || number > CVL_FUNCTION_FORMAT)
        return cvl_bad_file("it is of format version %" PRIu64 ", and this library reads versions 1 to %d", number,
                            CVL_FUNCTION_FORMAT);
    *version = (int)number;
    return CONVOLO_OK;
}

/* Copies one of the file's arrays into the backend's memory. *copy is for the backend to free, after a failure too. */
static convolo_status fetch(const cvl_saved *s, const uint8_t *file, cvl_kept_array array, const cvl_backend *backend,
                            void **copy) {
    size_t bytes = s->bytes[array];
    uint8_t *ordered = cvl_allocate(bytes);
    *copy = backend->allocate(bytes);
    convolo_status status = CONVOLO_OUT_OF_MEMORY;
    if (ordered && *copy) {
        memcpy(ordered, file + s->at[array], bytes);
        order_reals(ordered, bytes, s->problem.type);
        status = backend->copy(*copy, ordered, bytes, NULL);
    }
    cvl_free(ordered);
    return status;
}

static convolo_status create(convolo_function **function, const cvl_saved *s, void *const *arrays,
                             const convolo_options *options) {
    CVL_TRY(
        cvl_function_create(function, &s->problem, arrays[CVL_KEPT_WEIGHTS], arrays[CVL_KEPT_BIAS], options, &s->hint));
    convolo_status status =
        arrays[CVL_KEPT_SCALE] ? convolo_function_set_scale(*function, arrays[CVL_KEPT_SCALE], NULL) : CONVOLO_OK;
    if (status != CONVOLO_OK) {
        convolo_function_release(*function);
        *function = NULL;
    }
    return status;
}

static convolo_status load(convolo_function **function, const uint8_t *bytes, size_t size, convolo_options options) {
    cvl_saved s;
    int version = 0;
    CVL_TRY(check_envelope(bytes, size, &version));
    CVL_TRY(cvl_fields_read(&s, version, bytes, size - CHECKSUM_BYTES));
    options.direct_only |= s.direct_only;
    const cvl_backend *backend = cvl_backend_of(options.memory);
    void *arrays[CVL_KEPT_ARRAYS] = {NULL};
    convolo_status status = CONVOLO_OK;
    for (cvl_kept_array array = 0; array < CVL_KEPT_ARRAYS && status == CONVOLO_OK; array++)
        if (s.bytes[array])
            status = fetch(&s, bytes, array, backend, &arrays[array]);
    if (status == CONVOLO_OK)
        status = create(function, &s, arrays, &options);
    for (int i = 0; i < CVL_KEPT_ARRAYS; i++)
        if (arrays[i])
            backend->free(arrays[i]);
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
