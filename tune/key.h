/* Keys in a tuning. */
#ifndef CVL_TUNE_KEY_H
#define CVL_TUNE_KEY_H

#include "tune/field.h"
#include "tune/store.h"

typedef struct cvl_key_text {
    char problem[1536], constraints[192], machine[192];
} cvl_key_text;

/* A key points into `text`. The first is for anything else that is tuned; `algorithm` may be NULL. */
cvl_key cvl_key_for(const char *problem, const cvl_constraints *constraints, const char *algorithm,
                    const cvl_backend *gpu, cvl_key_text *text);
cvl_key cvl_convolution_key(const cvl_request *request, cvl_key_text *text);
/* Whether the problem starts with this word. */
bool cvl_key_is_of_kind(const cvl_key *key, const char *word);
bool cvl_is_convolution_key(const cvl_key *key);

/* The GPU's model as tunings hold it; empty for the CPU. */
void cvl_device_name(const cvl_backend *backend, char name[CVL_MODEL_BYTES]);

#endif
