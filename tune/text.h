/* Text built in pieces, in the caller's buffer. */
#ifndef CVL_TUNE_TEXT_H
#define CVL_TUNE_TEXT_H

#include <stddef.h>
#include <stdint.h>

/* Appends to the string in `text`, and cuts what does not fit in `size` bytes. */
void cvl_append(char *text, size_t size, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* Appends the label and the values, as in "size=56x56". */
void cvl_append_list(char *text, size_t size, const char *label, int count, const int64_t *values);
/* Replaces all but printable ASCII, which is valid in any file and harmless on any terminal. */
void cvl_make_printable(char *text);

/* By the values of the public enumerations. */
extern const char *const cvl_type_words[4], *const cvl_mode_words[5], *const cvl_operation_words[4];
extern const char *const cvl_device_words[3], *const cvl_memory_words[2];
extern const char *const cvl_storage_words[12], *const cvl_activation_words[8], *const cvl_factor_words[3];

#endif
