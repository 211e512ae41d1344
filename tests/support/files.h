/* Small array files for the command line's tests. */
#ifndef CVL_TESTS_SUPPORT_FILES_H
#define CVL_TESTS_SUPPORT_FILES_H

#include "formats/source.h"

#define SHAPE(...) (int)(sizeof(int64_t[]){__VA_ARGS__} / sizeof(int64_t)), ((int64_t[]){__VA_ARGS__})
#define VALUES(...) (int)(sizeof(double[]){__VA_ARGS__} / sizeof(double)), ((double[]){__VA_ARGS__})

/* Skips the test if this build lacks the format. */
void skip_without(file_format format);

/* A .npy file. A complex element takes two values. */
void save_array(const char *path, convolo_type type, int rank, const int64_t *shape, int count, const double *values);
void save_noise(const char *path, convolo_type type, int rank, const int64_t *shape);
/* A version 1 file with this dictionary, and these bytes after it. */
void save_npy_text(const char *path, const char *dictionary, const void *data, size_t size);

/* Through a kernel that changes nothing, for a (frames, channels) array or a grey image. */
void convert(const char *from, const char *to_and_flags);

/* Reads a file that is in memory, and gives its values densely. False, with a message, if it is refused. */
bool load_bytes(const void *bytes, size_t size, array *values);
/* For free. */
uint8_t *read_file(const char *path, size_t *size);
/* Of any format, dense. Sounds and images have their channel axis. */
array load_array(const char *path);
void assert_array(const char *path, convolo_type type, int rank, const int64_t *shape, int count, const double *values);
/* Equal types and shapes, and values within the library's error bound. */
void assert_same_arrays(const char *path, const char *expected_path);

#endif
