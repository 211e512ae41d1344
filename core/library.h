/* Loads a library at run time into a table of functions. */
#ifndef CVL_CORE_LIBRARY_H
#define CVL_CORE_LIBRARY_H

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
    const char *folder;       /* where to look last; may be NULL */
    _Atomic bool tried;       /* once it is set, the table and the failure no longer change */
    char failure[320];
} cvl_library;

/* Fills the table, once. Returns why it could not, or NULL. The library stays private and is never unloaded, and its
   functions are its own, whatever else in the process has their names. */
const char *cvl_library_load(cvl_library *library);

#endif
