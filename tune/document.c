/* Converts between items and JSON. The checksum covers the values, not their spelling, so a file survives being
   reindented or given other line ends; all numbers are integers, which have only one value on any machine. */
#include "tune/document.h"

#include "core/status.h"
#include "tune/text.h"

#include <stdio.h>
#include <string.h>

#define FORMAT "convolo tuning"
#define VERSION 1

static const char *const use_names[CVL_USES] = {"function", "plan"};

/* ---- Writing. Jansson's builders take NULL for a failure, and pass it on. ---- */

static json_t *write_winner(const cvl_winner *winner) {
    int count = CVL_MAX_PARAMETERS;
    while (count > 0 && winner->parameters.value[count - 1] == 0)
        count--;
    json_t *parameters = json_array();
    for (int i = 0; i < count; i++)
        if (json_array_append_new(parameters, json_integer(winner->parameters.value[i]))) {
            json_decref(parameters);
            return NULL;
        }
    return json_pack("{s:s, s:i, s:o, s:i, s:s*, s:I, s:o*}", "algorithm", winner->algorithm, "revision",
                     winner->revision, "parameters", parameters, "threads", winner->threads, "gpu",
                     winner->device[0] ? winner->device : NULL, "nanoseconds", (json_int_t)winner->nanoseconds,
                     "lag_percent", winner->lag_percent ? json_integer(winner->lag_percent) : NULL);
}

static json_t *write_entry(const cvl_item *item) {
    const cvl_result *result = &item->result;
    return json_pack("{s:s, s:s, s:s, s:s, s:I, s:o*, s:o, s:o}", "problem", item->key.problem, "constraints",
                     item->key.constraints, "machine", item->key.machine, "effort",
                     result->effort == CONVOLO_EXHAUSTIVE ? "exhaustive" : "measure", "measured_at_us",
                     (json_int_t)result->measured_at, "disturbed", result->disturbed ? json_true() : NULL, use_names[0],
                     write_winner(&result->winner[0]), use_names[1], write_winner(&result->winner[1]));
}

/* Lines of one machine and header go in one group. */
static int write_wisdom(json_t *wisdom, const cvl_key *key, const cvl_key *previous) {
    bool same_group = json_array_size(wisdom) > 0 && strcmp(key->machine, previous->machine) == 0 &&
                      strcmp(key->constraints, previous->constraints) == 0;
    if (!same_group && json_array_append_new(wisdom, json_pack("{s:s, s:s, s:[]}", "machine", key->machine, "header",
                                                               key->constraints, "plans")))
        return -1;
    json_t *group = json_array_get(wisdom, json_array_size(wisdom) - 1);
    return json_array_append_new(json_object_get(group, "plans"), json_string(key->problem));
}

json_t *cvl_document_create(const cvl_item *items, int count) {
    json_t *entries = json_array(), *wisdom = json_array(), *rates = json_array(), *document = NULL;
    int failed = !entries || !wisdom || !rates;
    for (int i = 0; i < count && !failed; i++)
        failed = items[i].kind == CVL_ITEM_CHOICE   ? json_array_append_new(entries, write_entry(&items[i]))
                 : items[i].kind == CVL_ITEM_WISDOM ? write_wisdom(wisdom, &items[i].key, &items[i ? i - 1 : 0].key)
                                                    : json_array_append_new(rates, cvl_write_calibration(&items[i]));
    char checksum[CVL_CHECKSUM_BYTES];
    if (!failed && cvl_json_checksum(entries, wisdom, checksum) == CONVOLO_OK)
        document =
            json_pack("{s:s, s:i, s:s, s:O, s:O, s:O*}", "format", FORMAT, "version", VERSION, "checksum", checksum,
                      "entries", entries, "wisdom", wisdom, "rates", json_array_size(rates) ? rates : NULL);
    json_decref(rates);
    json_decref(entries);
    json_decref(wisdom);
    if (!document)
        cvl_set_error("out of memory for the tuning file's contents");
    return document;
}

/* ---- Reading ---- */

static bool is_printable(const char *text) {
    while (*text >= ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

static bool read_name(char *name, size_t size, const char *text) {
    cvl_append(name, size, "%s", text);
    return strlen(text) < size && is_printable(text);
}

static bool read_int32(const json_t *json, int32_t *value) {
    *value = (int32_t)json_integer_value(json);
    return json_is_integer(json) && *value == json_integer_value(json);
}

static bool read_winner(json_t *json, cvl_winner *winner) {
    const char *algorithm = NULL, *device = "";
    json_t *parameters = NULL;
    json_int_t nanoseconds = 0;
    bool valid = json_unpack(json, "{s:s, s:o, s?s, s:I}", "algorithm", &algorithm, "parameters", &parameters, "gpu",
                             &device, "nanoseconds", &nanoseconds) == 0 &&
                 read_name(winner->algorithm, sizeof winner->algorithm, algorithm) &&
                 read_name(winner->device, sizeof winner->device, device) &&
                 read_int32(json_object_get(json, "revision"), &winner->revision) &&
                 read_int32(json_object_get(json, "threads"), &winner->threads) && json_is_array(parameters) &&
                 json_array_size(parameters) <= CVL_MAX_PARAMETERS && nanoseconds >= 0;
    for (size_t i = 0; valid && i < json_array_size(parameters); i++)
        valid = read_int32(json_array_get(parameters, i), &winner->parameters.value[i]);
    winner->nanoseconds = nanoseconds;
    winner->lag_percent =
        (int)cvl_clamp(json_integer_value(json_object_get(json, "lag_percent")), 0, CVL_MOST_LAG_PERCENT);
    return valid;
}

static bool read_entry(json_t *json, cvl_item *item) {
    cvl_key *key = &item->key;
    const char *effort = NULL;
    json_int_t measured_at = 0;
    if (json_unpack(json, "{s:s, s:s, s:s, s:s, s:I}", "problem", &key->problem, "constraints", &key->constraints,
                    "machine", &key->machine, "effort", &effort, "measured_at_us", &measured_at))
        return false;
    bool exhaustive = strcmp(effort, "exhaustive") == 0;
    item->result.effort = exhaustive ? CONVOLO_EXHAUSTIVE : CONVOLO_MEASURE;
    item->result.measured_at = measured_at;
    item->result.disturbed = json_is_true(json_object_get(json, "disturbed"));
    return (exhaustive || strcmp(effort, "measure") == 0) && measured_at >= 0 && measured_at < CVL_LATEST_TIME &&
           is_printable(key->problem) && is_printable(key->constraints) && is_printable(key->machine) &&
           read_winner(json_object_get(json, use_names[0]), &item->result.winner[0]) &&
           read_winner(json_object_get(json, use_names[1]), &item->result.winner[1]);
}

static convolo_status read_wisdom(json_t *group, convolo_tuning *tuning) {
    cvl_item item = {.kind = CVL_ITEM_WISDOM};
    json_t *plans = NULL;
    bool valid = json_unpack(group, "{s:s, s:s, s:o}", "machine", &item.key.machine, "header", &item.key.constraints,
                             "plans", &plans) == 0 &&
                 json_is_array(plans);
    for (size_t i = 0; valid && i < json_array_size(plans); i++) {
        item.key.problem = json_string_value(json_array_get(plans, i));
        valid = item.key.problem != NULL;
        if (valid)
            CVL_TRY(cvl_tuning_add(tuning, &item));
    }
    return valid ? CONVOLO_OK : cvl_fail(CONVOLO_BAD_FILE, "is damaged: its wisdom is malformed");
}

convolo_status cvl_document_read(json_t *document, convolo_tuning *tuning) {
    const char *format = json_string_value(json_object_get(document, "format"));
    const char *stated = json_string_value(json_object_get(document, "checksum"));
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    json_t *entries = json_object_get(document, "entries"), *wisdom = json_object_get(document, "wisdom");
    if (!format || strcmp(format, FORMAT) != 0)
        return cvl_fail(CONVOLO_BAD_FILE, "is damaged, or no tuning file: its \"format\" is not \"" FORMAT "\"");
    if (version > VERSION)
        return cvl_fail(CONVOLO_BAD_FILE, "is of version %lld, newer than this library's %d", (long long)version,
                        VERSION);
    if (version != VERSION || !stated || !json_is_array(entries) || !json_is_array(wisdom))
        return cvl_fail(CONVOLO_BAD_FILE, "is damaged: it lacks its version, checksum, entries or wisdom");
    char checksum[CVL_CHECKSUM_BYTES];
    CVL_TRY(cvl_json_checksum(entries, wisdom, checksum));
    if (strcmp(checksum, stated) != 0)
        return cvl_fail(CONVOLO_BAD_FILE, "is damaged: its contents do not match its checksum");

    for (size_t i = 0; i < json_array_size(entries); i++) {
        cvl_item item = {.kind = CVL_ITEM_CHOICE};
        if (!read_entry(json_array_get(entries, i), &item))
            return cvl_fail(CONVOLO_BAD_FILE, "is damaged: entry %zu is malformed", i + 1);
        CVL_TRY(cvl_tuning_add(tuning, &item));
    }
    for (size_t i = 0; i < json_array_size(wisdom); i++)
        CVL_TRY(read_wisdom(json_array_get(wisdom, i), tuning));
    return cvl_read_calibrations(json_object_get(document, "rates"), tuning);
}
