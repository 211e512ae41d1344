/* The engines of a stream. There is one, unless the stream upsamples and its filter is long or its ratio simple: then
   each phase of the output is a decimating stream of its own, and they take turns. */
#ifndef CVL_API_STREAM_BANK_H
#define CVL_API_STREAM_BANK_H

#include "cpu/stream/engine.h"

#define CVL_MAX_ENGINES 32

typedef struct cvl_bank {
    int count;
    cvl_stream_engine *engine[CVL_MAX_ENGINES];
} cvl_bank;

/* Both fill a zeroed bank, which must be closed even after a failure. `options` come from cvl_read_options. */
convolo_status cvl_bank_open(cvl_bank *bank, const convolo_stream_config *config, const void *h,
                             const convolo_options *options);
convolo_status cvl_bank_copy(cvl_bank *copy, const cvl_bank *bank);
void cvl_bank_close(cvl_bank *bank);

/* The engine that writes the next output. */
int cvl_bank_turn(const cvl_bank *bank);

#endif
