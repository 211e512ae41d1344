/* Failure messages, kept per thread. */
#ifndef CVL_CORE_STATUS_H
#define CVL_CORE_STATUS_H

#include "convolo.h"

/* Arguments may include convolo_last_error(), to add context to an earlier message. */
void cvl_set_error(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* Sets the message and yields the status. A macro, so that analysers see that the result is a failure. */
#define cvl_fail(status, ...) (cvl_set_error(__VA_ARGS__), (status))
#define cvl_invalid(...) cvl_fail(CONVOLO_INVALID_ARGUMENT, __VA_ARGS__)

#define CVL_TRY(call)                   \
    do {                                \
        convolo_status tried_ = (call); \
        if (tried_ != CONVOLO_OK)       \
            return tried_;              \
    } while (0)

#define CVL_REQUIRE(pointer)                            \
    do {                                                \
        if (!(pointer))                                 \
            return cvl_invalid("%s is NULL", #pointer); \
    } while (0)

/* Asks the caller's callback, which may be NULL. `activity` is for the message. */
static inline convolo_status cvl_poll_cancellation(int (*cancelled)(void *data), void *data, const char *activity) {
    return cancelled && cancelled(data) ? cvl_fail(CONVOLO_CANCELLED, "%s was cancelled", activity) : CONVOLO_OK;
}

#endif
