/* Fuzzes tuning entries. The checksum and the machine are made right, so that the seed's entry is found when its
   problem is planned, and its algorithm and parameters are put to use. */
#include "core/file.h"
#include "tests/fuzz/fuzz.h"
#include "tune/document.h"

static int add_to_checksum(const char *piece, size_t bytes, void *checksum) {
    *(uint32_t *)checksum = cvl_checksum(*(uint32_t *)checksum, piece, bytes);
    return 0;
}

static void mend(json_t *document) {
    json_t *entries = json_object_get(document, "entries"), *wisdom = json_object_get(document, "wisdom");
    for (size_t i = 0; i < json_array_size(entries); i++)
        json_object_set_new(json_array_get(entries, i), "machine", json_string(cvl_machine_key()));
    uint32_t checksum = 0;
    json_dump_callback(entries, add_to_checksum, &checksum, JSON_COMPACT | JSON_SORT_KEYS);
    json_dump_callback(wisdom, add_to_checksum, &checksum, JSON_COMPACT | JSON_SORT_KEYS);
    json_object_set_new(document, "checksum", json_sprintf("%08x", (unsigned)checksum));
}

static void plan_with(convolo_tuning *tuning) {
    convolo_options options = FUZZ_OPTIONS;
    options.tuning = tuning;
    options.effort = CONVOLO_STORED_ONLY;
    convolo_problem *problem;
    convolo_function *function;
    fuzz_require(convolo_problem_create(&problem, CONVOLO_F32, 1, (int64_t[]){256}, (int64_t[]){9}) == CONVOLO_OK);
    if (convolo_function_create(&function, problem, (float[9]){1}, NULL, &options) == CONVOLO_OK)
        fuzz_run_if_small(function);
    convolo_function_release(function);
    convolo_problem_destroy(problem);
}

static void visit(void *characters, const convolo_tuning_entry *entry) {
    *(size_t *)characters += strlen(entry->problem) + strlen(entry->function_algorithm) + strlen(entry->plan_algorithm);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    json_t *document = json_loadb((const char *)data, size, JSON_REJECT_DUPLICATES, NULL);
    if (!document)
        return 0;
    mend(document);
    convolo_tuning *tuning;
    fuzz_require(convolo_tuning_create(&tuning) == CONVOLO_OK);
    if (cvl_document_read(document, tuning) == CONVOLO_OK) {
        size_t characters = 0;
        fuzz_require(convolo_tuning_list(tuning, visit, &characters) == CONVOLO_OK);
        plan_with(tuning);
    }
    convolo_tuning_destroy(tuning);
    json_decref(document);
    return 0;
}
