/* Fuzzes the readers of kernels as text and by name. */
#include "formats/named_kernel.h"
#include "formats/readers.h"
#include "formats/source.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>

static void try_as_name(const char *text) {
    source s = {0};
    if (strlen(text) < 14 && named_kernel_is(text) && named_kernel_make(&s, text, 1, 0)) {
        double sum = 0;
        for (int64_t i = 0, count = array_elements(&s.values); i < count; i++)
            sum += array_real(&s.values, i);
        fuzz_require(fabs(sum - 1) < 1e-6);
    }
    source_close(&s);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    source s = {.format = FORMAT_TEXT};
    if (input_open_memory(&s.file, data, size) && text_array_recognises(&s.file) && text_array_open(&s))
        fuzz_require(array_elements(&s.values) >= 1 && (size_t)array_elements(&s.values) <= size);
    source_close(&s);
    char *text = fuzz_copy(data, size);
    try_as_name(text);
    free(text);
    return 0;
}
