/* Fuzzes function files: as they are, and with their size and checksum made right, so that the fields are reached. */
#include "core/file.h"
#include "tests/fuzz/fuzz.h"

enum { SIZE_AT = 16, CHECKSUM_BYTES = 4 };

/* Whatever was loaded can be saved, and loads again. */
static void check_saving(const convolo_function *function) {
    size_t size;
    fuzz_require(convolo_function_save_buffer(function, NULL, 0, &size) == CONVOLO_OK);
    void *saved = malloc(size);
    convolo_function *again = NULL;
    fuzz_require(saved && convolo_function_save_buffer(function, saved, size, &size) == CONVOLO_OK &&
                 convolo_function_load_buffer(&again, saved, size, &FUZZ_OPTIONS) == CONVOLO_OK);
    convolo_function_release(again);
    free(saved);
}

static void load_and_run(const uint8_t *data, size_t size) {
    convolo_function *function;
    if (convolo_function_load_buffer(&function, data, size, &FUZZ_OPTIONS) != CONVOLO_OK)
        return;
    check_saving(function);
    fuzz_run_if_small(function);
    convolo_function_release(function);
}

static void put(uint8_t *at, int bytes, uint64_t value) {
    for (int i = 0; i < bytes; i++)
        at[i] = (uint8_t)(value >> 8 * i);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    load_and_run(data, size);
    if (size < SIZE_AT + 8 + CHECKSUM_BYTES)
        return 0;
    uint8_t *mended = fuzz_copy(data, size);
    put(mended + SIZE_AT, 8, size);
    put(mended + size - CHECKSUM_BYTES, CHECKSUM_BYTES, cvl_checksum(0, mended, size - CHECKSUM_BYTES));
    load_and_run(mended, size);
    free(mended);
    return 0;
}
