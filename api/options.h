/* Reads the structs that may grow. */
#ifndef CVL_API_OPTIONS_H
#define CVL_API_OPTIONS_H

#include "core/algorithm.h"

/* Copies a struct that starts with its size, or NULL, into today's; missing fields are 0. */
convolo_status cvl_read_sized(const char *name, const void *given, void *full, size_t full_size);

/* Checks the options and fills in the thread count. */
convolo_status cvl_read_options(const convolo_options *given, convolo_options *options);
/* Of the caller's own options, once they have passed that check. */
bool cvl_names_no_threads(const convolo_options *given);

cvl_constraints cvl_constraints_of(const convolo_options *options, bool weights_reused);

#endif
