/* A tuning's items as a JSON document. */
#ifndef CVL_TUNE_DOCUMENT_H
#define CVL_TUNE_DOCUMENT_H

#include "tune/store.h"

#include <jansson.h>

/* The items are in the order of cvl_tuning_items. NULL, with the message set, if memory runs out. */
json_t *cvl_document_create(const cvl_item *items, int count);
/* Checks the format, the version and the checksum, and adds the items. A message continues "the tuning file ...". */
convolo_status cvl_document_read(json_t *document, convolo_tuning *tuning);

/* ---- Between the document's own files ---- */

#define CVL_CHECKSUM_BYTES 9
#define CVL_LATEST_TIME ((json_int_t)1 << 60)

convolo_status cvl_json_checksum(const json_t *first, const json_t *second, char checksum[CVL_CHECKSUM_BYTES]);
json_t *cvl_write_calibration(const cvl_item *item);
/* `list` may be NULL. One that is damaged or absurd is left out, and noted as the tuning's trouble. */
convolo_status cvl_read_calibrations(json_t *list, convolo_tuning *tuning);

#endif
