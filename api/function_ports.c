/* A function's named inputs and outputs. */
#include "core/description.h"
#include "core/status.h"

#include <string.h>

enum { PORTS = 2 }; /* a port's index is its direction */

static bool runs_backward(const convolo_function *function) {
    return convolo_function_problem(function)->operation == CONVOLO_INPUT_GRADIENT;
}

static const char *port_name(const convolo_function *function, int index) {
    static const char *const names[2][PORTS] = {{"x", "y"}, {"dy", "dx"}};
    return names[runs_backward(function)][index];
}

static convolo_status port_index(const convolo_function *function, const char *name, int *index) {
    CVL_REQUIRE(name);
    for (*index = 0; *index < PORTS; ++*index)
        if (strcmp(name, port_name(function, *index)) == 0)
            return CONVOLO_OK;
    return cvl_fail(CONVOLO_NOT_FOUND, "the function has no port \"%s\"; it has \"%s\" and \"%s\"", name,
                    port_name(function, 0), port_name(function, 1));
}

int convolo_function_port_count(const convolo_function *function) { return function ? PORTS : 0; }

convolo_status convolo_function_port(const convolo_function *function, int index, convolo_port *port) {
    CVL_REQUIRE(function);
    CVL_REQUIRE(port);
    if (index < 0 || index >= PORTS)
        return cvl_invalid("index is %d, but the function has %d ports", index, PORTS);
    if (port->struct_size < sizeof *port)
        return cvl_invalid("port->struct_size is %zu; set it to sizeof(convolo_port)", port->struct_size);
    const convolo_problem *problem = convolo_function_problem(function);
    *port = (convolo_port){.struct_size = port->struct_size,
                           .name = port_name(function, index),
                           .direction = (convolo_direction)index,
                           .type = problem->type,
                           .dimensions = problem->rank + 2};
    bool is_x = (index == CONVOLO_PORT_INPUT) != runs_backward(function);
    return convolo_problem_shape(problem, is_x ? CONVOLO_ARRAY_X : CONVOLO_ARRAY_Y, port->shape, port->strides);
}

convolo_status convolo_function_find_port(const convolo_function *function, const char *name, convolo_port *port) {
    CVL_REQUIRE(function);
    int index;
    CVL_TRY(port_index(function, name, &index));
    return convolo_function_port(function, index, port);
}

convolo_status convolo_function_run_named(const convolo_function *function, int count, const char *const *names,
                                          void *const *buffers, const convolo_context *context) {
    CVL_REQUIRE(function);
    CVL_REQUIRE(names);
    CVL_REQUIRE(buffers);
    void *const *bound[PORTS] = {NULL};
    for (int i = 0; i < count; i++) {
        int index;
        CVL_TRY(port_index(function, names[i], &index));
        if (bound[index])
            return cvl_invalid("the port \"%s\" is bound twice", names[i]);
        bound[index] = &buffers[i];
    }
    for (int index = 0; index < PORTS; index++)
        if (!bound[index])
            return cvl_invalid("the port \"%s\" is not bound", port_name(function, index));
    return convolo_function_run(function, *bound[CONVOLO_PORT_INPUT], *bound[CONVOLO_PORT_OUTPUT], context);
}
