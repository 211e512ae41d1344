/* What the library says of itself and the machine. */
#include "api/backends.h"
#include "config.h"
#include "core/machine.h"
#include "core/status.h"
#include "core/system.h"

const char *convolo_version(void) { return PACKAGE_VERSION; }

const char *convolo_instruction_set(void) { return cvl_isa_name(cvl_this_machine()->isa); }

const char *convolo_processor_name(void) { return cvl_this_machine()->name; }

int convolo_default_threads(void) { return cvl_default_threads(cvl_now()); }

convolo_status convolo_gpu_name(const char **name) {
    CVL_REQUIRE(name);
    *name = NULL;
    const char *reason = cvl_gpu_backend.unavailable();
    if (reason)
        return cvl_fail(CONVOLO_DEVICE_ERROR, "no GPU: %s", reason);
    *name = cvl_gpu_backend.model();
    return CONVOLO_OK;
}
