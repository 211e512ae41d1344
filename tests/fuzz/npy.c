/* Fuzzes the .npy reader. Loading what it accepts visits every element. */
#include "formats/source.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input_file file;
    source s;
    if (size == 0 || data[0] != 0x93 || !input_open_memory(&file, data, size))
        return 0;
    if (source_adopt(&s, "the array", &file) && source_load(&s))
        fuzz_require((size_t)(array_elements(&s.values) * s.code.bytes) < size);
    source_close(&s);
    return 0;
}
