/* A key is the problem as its kind describes it, the constraints, and the machine. */
#include "tune/key.h"

#include "tune/text.h"

#include <string.h>

#define APPEND(array, ...) cvl_append(array, sizeof(array), __VA_ARGS__)

static void describe_constraints(cvl_key_text *text, const cvl_constraints *c, const char *algorithm) {
    APPEND(text->constraints, "threads=%d device=%s memory=%s", c->threads, cvl_device_words[c->device],
           cvl_memory_words[c->memory]);
    if (c->direct_only)
        APPEND(text->constraints, " direct_only");
    if (c->workspace_limit != SIZE_MAX)
        APPEND(text->constraints, " workspace_limit=%zu", c->workspace_limit);
    if (algorithm)
        APPEND(text->constraints, " algorithm=%s", algorithm);
}

void cvl_device_name(const cvl_backend *backend, char name[CVL_MODEL_BYTES]) {
    name[0] = '\0';
    if (backend->device == CONVOLO_DEVICE_GPU && !backend->unavailable())
        cvl_append(name, CVL_MODEL_BYTES, "%s", backend->model());
    cvl_make_printable(name);
}

cvl_key cvl_key_of(const cvl_request *request, cvl_key_text *text) {
    const cvl_constraints *constraints = request->constraints;
    text->problem[0] = text->constraints[0] = text->machine[0] = '\0';
    request->kind->describe(request->problem, text->problem, sizeof text->problem);
    describe_constraints(text, constraints, request->options->algorithm);
    APPEND(text->machine, "%s", cvl_machine_key());
    if (constraints->device == CONVOLO_DEVICE_GPU || constraints->memory == CONVOLO_MEMORY_GPU) {
        char name[CVL_MODEL_BYTES];
        cvl_device_name(request->backends[1], name);
        APPEND(text->machine, "; %s", name);
    }
    return (cvl_key){text->problem, text->constraints, text->machine};
}

bool cvl_key_is_of_kind(const cvl_key *key, const cvl_kind *kind) {
    for (int i = 0; i < CVL_COUNT(kind->key_words) && kind->key_words[i]; i++) {
        const size_t length = strlen(kind->key_words[i]);
        if (strncmp(key->problem, kind->key_words[i], length) == 0 && key->problem[length] == ' ')
            return true;
    }
    return false;
}
