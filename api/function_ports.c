/* A function's named inputs and outputs. */
#include "api/options.h"
#include "core/description.h"
#include "core/status.h"

#include <string.h>

enum { MOST_PORTS = 3 };

/* The first is the input and the last the output. */
typedef struct port_list {
    int count;
    const char *names[MOST_PORTS];
    convolo_array arrays[MOST_PORTS];
    const char *in_words;
} port_list;

static const port_list *ports_of(const convolo_function *function) {
    static const port_list forward = {2, {"x", "y"}, {CONVOLO_ARRAY_X, CONVOLO_ARRAY_Y}, "\"x\" and \"y\""};
    static const port_list backward = {2, {"dy", "dx"}, {CONVOLO_ARRAY_Y, CONVOLO_ARRAY_X}, "\"dy\" and \"dx\""};
    static const port_list with_residual = {3,
                                            {"x", "residual", "y"},
                                            {CONVOLO_ARRAY_X, CONVOLO_ARRAY_RESIDUAL, CONVOLO_ARRAY_Y},
                                            "\"x\", \"residual\" and \"y\""};
    const convolo_problem *problem = convolo_function_problem(function);
    if (problem->operation == CONVOLO_INPUT_GRADIENT)
        return &backward;
    return problem->flags & CONVOLO_ADD_RESIDUAL ? &with_residual : &forward;
}

static convolo_status port_index(const port_list *ports, const char *name, int *index) {
    CVL_REQUIRE(name);
    for (*index = 0; *index < ports->count; ++*index)
        if (strcmp(name, ports->names[*index]) == 0)
            return CONVOLO_OK;
    return cvl_fail(CONVOLO_NOT_FOUND, "the function has no port \"%s\"; it has %s", name, ports->in_words);
}

int convolo_function_port_count(const convolo_function *function) { return function ? ports_of(function)->count : 0; }

/* A struct that ends before `storage` must not be given a port that it would misstate. */
static convolo_status hand_over(const convolo_port *full, convolo_port *port) {
    const size_t shortest = offsetof(convolo_port, storage);
    if (port->struct_size < shortest)
        return cvl_invalid("port->struct_size is %zu; set it to sizeof(convolo_port)", port->struct_size);
    bool is_short = port->struct_size < sizeof *full;
    bool is_native = full->storage == cvl_format(full->type, CONVOLO_STORAGE_NATIVE);
    if (is_short && (!is_native || full->dimensions > CVL_COUNT(full->shape)))
        return cvl_fail(CONVOLO_UNSUPPORTED, "the port \"%s\" has %s, which a convolo_port of %zu bytes cannot hold",
                        full->name, is_native ? "more than five dimensions" : "a storage type", port->struct_size);
    memcpy(port, full, is_short ? shortest : sizeof *full);
    return CONVOLO_OK;
}

convolo_status convolo_function_port(const convolo_function *function, int index, convolo_port *port) {
    CVL_REQUIRE(function);
    CVL_REQUIRE(port);
    const port_list *ports = ports_of(function);
    if (index < 0 || index >= ports->count)
        return cvl_invalid("index is %d, but the function has %d ports", index, ports->count);
    const convolo_problem *problem = convolo_function_problem(function);
    convolo_port full = {.struct_size = port->struct_size,
                         .name = ports->names[index],
                         .direction = index == ports->count - 1 ? CONVOLO_PORT_OUTPUT : CONVOLO_PORT_INPUT,
                         .type = problem->type,
                         .dimensions = problem->rank + 2,
                         .storage = convolo_problem_storage(problem, ports->arrays[index])};
    CVL_TRY(convolo_problem_shape(problem, ports->arrays[index], full.full_shape, full.full_strides));
    memcpy(full.shape, full.full_shape, sizeof full.shape);
    memcpy(full.strides, full.full_strides, sizeof full.strides);
    return hand_over(&full, port);
}

convolo_status convolo_function_find_port(const convolo_function *function, const char *name, convolo_port *port) {
    CVL_REQUIRE(function);
    int index;
    CVL_TRY(port_index(ports_of(function), name, &index));
    return convolo_function_port(function, index, port);
}

convolo_status convolo_function_run_named(const convolo_function *function, int count, const char *const *names,
                                          void *const *buffers, const convolo_context *context) {
    CVL_REQUIRE(function);
    CVL_REQUIRE(names);
    CVL_REQUIRE(buffers);
    const port_list *ports = ports_of(function);
    bool is_bound[MOST_PORTS] = {false};
    void *bound[MOST_PORTS] = {NULL};
    for (int i = 0; i < count; i++) {
        int index;
        CVL_TRY(port_index(ports, names[i], &index));
        if (is_bound[index])
            return cvl_invalid("the port \"%s\" is bound twice", names[i]);
        is_bound[index] = true;
        bound[index] = buffers[i];
    }
    for (int index = 0; index < ports->count; index++)
        if (!is_bound[index])
            return cvl_invalid("the port \"%s\" is not bound", ports->names[index]);
    convolo_context full;
    CVL_TRY(cvl_read_sized("context", context, &full, sizeof full));
    if (ports->arrays[1] == CONVOLO_ARRAY_RESIDUAL) {
        if (full.residual)
            return cvl_invalid("the port \"residual\" is bound twice: by name, and in the context");
        full.residual = bound[1];
    }
    return convolo_function_run(function, bound[0], bound[ports->count - 1], &full);
}
