/* A tuning's items as a JSON document. */
#ifndef CVL_TUNE_DOCUMENT_H
#define CVL_TUNE_DOCUMENT_H

#include "tune/store.h"

#include <jansson.h>

/* The items are in the order of cvl_tuning_items. NULL, with the message set, if memory runs out. */
json_t *cvl_document_create(const cvl_item *items, int count);
/* Checks the format, the version and the checksum, and adds the items. A message continues "the tuning file ...". */
convolo_status cvl_document_read(json_t *document, convolo_tuning *tuning);

#endif
