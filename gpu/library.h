/* Loads a CUDA library at run time into a table of functions. */
#ifndef CVL_GPU_LIBRARY_H
#define CVL_GPU_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

#define CVL_QUOTE(text) #text
#define CVL_EXPAND_AND_QUOTE(text) CVL_QUOTE(text)

/* For a list of functions. CUDA's headers rename some by macro, and both of these follow them. */
#define CVL_TABLE_FIELD(function) __typeof__(function) *(function);
#define CVL_TABLE_NAME(function) CVL_EXPAND_AND_QUOTE(function),

typedef struct cvl_library {
    const char *file;
    const char *const *names; /* NULL ends them */
    void *table;              /* one function pointer for each name */
    bool tried;
    char failure[320];
} cvl_library;

extern cvl_library cvl_cublas_library, cvl_cufft_library, cvl_cufftw_library;

/* Fills the table, once. Returns why it could not, or NULL. The library stays private and is never unloaded. */
const char *cvl_library_load(cvl_library *library);

#endif
