/* Tunings on disk. docs/tuning-file.md describes the format. */
#ifndef CVL_TUNE_FILE_H
#define CVL_TUNE_FILE_H

#include "tune/store.h"

/* Adds the file's items, or none of them. CONVOLO_NOT_FOUND: there is no such file. */
convolo_status cvl_tuning_read(convolo_tuning *tuning, const char *path, bool from_site);

/* The same for a file's text, and the text of a file of the tuning's items. */
convolo_status cvl_tuning_parse(convolo_tuning *tuning, const char *text, size_t size);
convolo_status cvl_tuning_print(convolo_tuning *tuning, void (*write)(void *data, const char *text, size_t size),
                                void *data);

/* Replaces the file by its own items and those of `added`, less any that `unwanted` picks. Either may be NULL. */
typedef bool (*cvl_item_filter)(void *data, const cvl_item *item);
convolo_status cvl_tuning_rewrite(const char *path, convolo_tuning *added, cvl_item_filter unwanted, void *data);

/* Whether saving the tuning would add nothing to the file. */
bool cvl_tuning_file_holds(const char *path, convolo_tuning *tuning);

#endif
