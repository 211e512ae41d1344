/* ---- A function's ports ------------------------------------------------------------------------------------- */

typedef enum convolo_direction { CONVOLO_PORT_INPUT = 0, CONVOLO_PORT_OUTPUT = 1 } convolo_direction;

/* An array that a function reads or writes: "x" and "y", or for an input gradient "dy" and "dx". Later versions only
   append fields. */
typedef struct convolo_port {
    size_t struct_size; /* the caller sets it to sizeof(convolo_port) */
    const char *name;   /* static */
    convolo_direction direction;
    convolo_type type;
    int dimensions; /* the rank + 2: the batch, the channels and each axis */
    int reserved;
    int64_t shape[CONVOLO_MAX_RANK + 2], strides[CONVOLO_MAX_RANK + 2]; /* strides are in elements */
} convolo_port;

CONVOLO_API int convolo_function_port_count(const convolo_function *function);
/* Inputs come first. */
CONVOLO_API convolo_status convolo_function_port(const convolo_function *function, int index, convolo_port *port);
/* CONVOLO_NOT_FOUND if there is none of that name. */
CONVOLO_API convolo_status convolo_function_find_port(const convolo_function *function, const char *name,
                                                      convolo_port *port);
/* Binds buffers[i] to the port called names[i]. Every port is bound once, in any order; inputs are only read. */
CONVOLO_API convolo_status convolo_function_run_named(const convolo_function *function, int count,
                                                      const char *const *names, void *const *buffers,
                                                      const convolo_context *context);

/* Writes the settings that shapes do not show, for people to read: "padding=same mode=reflect stride=1 ...". 512 bytes
   are always enough. */
CONVOLO_API convolo_status convolo_problem_describe(const convolo_problem *problem, char *text, size_t capacity);

/* ---- Saved functions: docs/function-file.md gives the format ------------------------------------------------ */

/* Atomic: if saving fails, or the process dies, an existing file stays as it was. */
CONVOLO_API convolo_status convolo_function_save(const convolo_function *function, const char *path);
/* Sets *size to the bytes needed, and writes them unless `buffer` is NULL. */
CONVOLO_API convolo_status convolo_function_save_buffer(const convolo_function *function, void *buffer, size_t capacity,
                                                        size_t *size);

/* The new function has one reference. The saved tuning choice is used if it can run here under the options;
   otherwise they choose. A function saved as direct_only stays so. */
CONVOLO_API convolo_status convolo_function_load(convolo_function **function, const char *path,
                                                 const convolo_options *options);
CONVOLO_API convolo_status convolo_function_load_buffer(convolo_function **function, const void *buffer, size_t size,
                                                        const convolo_options *options);
