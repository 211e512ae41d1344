/* Keys in a tuning. */
#ifndef CVL_TUNE_KEY_H
#define CVL_TUNE_KEY_H

#include "tune/kind.h"
#include "tune/store.h"

typedef struct cvl_key_text {
    char problem[1536], constraints[192], machine[192];
} cvl_key_text;

/* The key points into `text`. */
cvl_key cvl_key_of(const cvl_request *request, cvl_key_text *text);
bool cvl_key_is_of_kind(const cvl_key *key, const cvl_kind *kind);

/* The GPU's model as tunings hold it; empty for the CPU. */
void cvl_device_name(const cvl_backend *backend, char name[CVL_MODEL_BYTES]);

#endif
