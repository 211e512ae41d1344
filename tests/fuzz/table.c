/* Fuzzes the reader of workloads tables. Each row that it accepts must be a valid problem. */
#include "formats/workloads.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = fuzz_copy(data, size);
    workloads table;
    if (workloads_parse(&table, "the table", text, NULL)) {
        for (int i = 0; i < table.count; i++)
            fuzz_require(convolo_problem_shape(table.rows[i].problem, CONVOLO_ARRAY_Y, NULL, NULL) == CONVOLO_OK);
        workloads_free(&table);
    }
    free(text);
    return 0;
}
