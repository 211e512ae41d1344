/* A tuning file's calibrations. Each has a checksum of its own, so that a damaged one costs nothing but itself. */
#include "tune/document.h"

#include "core/status.h"
#include "tune/text.h"

#include <math.h>
#include <string.h>

/* Numbers are stored as integers, in thousandths. */
#define PARTS 1000.

json_t *cvl_write_calibration(const cvl_item *item) {
    const cvl_calibration *c = &item->result.calibration;
    json_t *rates = json_object(), *slowness = json_object();
    int failed = !rates || !slowness;
    for (int i = 0; i < CVL_RATES && !failed; i++)
        failed = json_object_set_new(rates, cvl_rate_names[i], json_integer(llround(PARTS * c->rates.of[i])));
    for (int i = 0; cvl_fitted_name(i) && !failed; i++)
        failed = json_object_set_new(slowness, cvl_fitted_name(i), json_integer(llround(PARTS * expf(c->slowness[i]))));
    char checksum[CVL_CHECKSUM_BYTES];
    json_t *record = NULL;
    if (!failed && cvl_json_checksum(rates, slowness, checksum) == CONVOLO_OK)
        record = json_pack("{s:s, s:I, s:I, s:s, s:O, s:O}", "machine", item->key.machine, "measured_at_us",
                           (json_int_t)item->result.measured_at, "fit", (json_int_t)cvl_fit_digest(), "checksum",
                           checksum, "rates", rates, "slowness", slowness);
    json_decref(rates);
    json_decref(slowness);
    return record;
}

/* Leaves *value alone if the name is absent, as one that is newer than the file would be. */
static convolo_status read_number(const json_t *object, const char *name, double most_off, double *value) {
    const json_t *number = json_object_get(object, name);
    if (!number)
        return CONVOLO_OK;
    const double stored = (double)json_integer_value(number) / PARTS;
    if (stored < *value / most_off - 1 / PARTS || stored > *value * most_off + 1 / PARTS || stored <= 0)
        return cvl_fail(CONVOLO_BAD_FILE, "\"%s\" is absurd", name);
    *value = stored;
    return CONVOLO_OK;
}

static convolo_status read_calibration(json_t *record, cvl_item *item) {
    json_t *rates = NULL, *slowness = NULL;
    json_int_t measured_at = 0, fit = 0;
    const char *stated = NULL;
    if (json_unpack(record, "{s:s, s:I, s:I, s:s, s:o, s:o}", "machine", &item->key.machine, "measured_at_us",
                    &measured_at, "fit", &fit, "checksum", &stated, "rates", &rates, "slowness", &slowness) ||
        !json_is_object(rates) || !json_is_object(slowness) || measured_at < 0 || measured_at >= CVL_LATEST_TIME)
        return cvl_fail(CONVOLO_BAD_FILE, "they are malformed");
    item->result.measured_at = measured_at;
    cvl_calibration *c = &item->result.calibration;
    *c = (cvl_calibration){*cvl_built_in_rates()};
    /* Another machine's rates may lie as far from its own built-in ones, which are not known here. */
    const double leeway = cvl_is_this_machine(item->key.machine) ? CVL_RATE_LEEWAY : CVL_RATE_LEEWAY * CVL_RATE_LEEWAY;
    for (int i = 0; i < CVL_RATES; i++)
        CVL_TRY(read_number(rates, cvl_rate_names[i], leeway, &c->rates.of[i]));
    const bool same_fit = fit == cvl_fit_digest();
    for (int i = 0; same_fit && cvl_fitted_name(i); i++) {
        double factor = 1;
        CVL_TRY(read_number(slowness, cvl_fitted_name(i), CVL_SLOWNESS_LEEWAY, &factor));
        c->slowness[i] = (float)log(factor);
    }
    char checksum[CVL_CHECKSUM_BYTES];
    CVL_TRY(cvl_json_checksum(rates, slowness, checksum));
    return strcmp(checksum, stated) == 0 ? CONVOLO_OK : cvl_fail(CONVOLO_BAD_FILE, "they do not match their checksum");
}

static void ignore(convolo_tuning *tuning, const char *cause) {
    char message[128] = "";
    cvl_append(message, sizeof message, "stored rates were ignored, since %s", cause);
    cvl_tuning_note_trouble(tuning, message);
}

convolo_status cvl_read_calibrations(json_t *list, convolo_tuning *tuning) {
    if (list && !json_is_array(list))
        ignore(tuning, "they are no list");
    for (size_t i = 0; i < json_array_size(list); i++) {
        cvl_item item = {.kind = CVL_ITEM_CALIBRATION, .key = {"", ""}};
        convolo_status status = read_calibration(json_array_get(list, i), &item);
        if (status == CONVOLO_BAD_FILE)
            ignore(tuning, convolo_last_error());
        else
            CVL_TRY(status == CONVOLO_OK ? cvl_tuning_add(tuning, &item) : status);
    }
    return CONVOLO_OK;
}
