/* Fuzzes the .npy reader. Packing what it accepts visits every element. */
#include "formats/npy.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *file = fmemopen((void *)data, size, "rb");
    if (!file)
        return 0;
    array a;
    sample_code code;
    if (npy_read(file, &a, &code)) {
        fuzz_require((size_t)(array_elements(&a) * code.bytes) < size);
        (void)array_pack(&a, CONVOLO_C128);
        array_free(&a);
    }
    fclose(file);
    return 0;
}
