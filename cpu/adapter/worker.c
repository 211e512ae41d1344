/* Runs the adapted algorithm on a worker's buffers. */
#include "cpu/adapter/worker.h"

void cvl_run_block(cvl_worker *w, cvl_variant variant, const void *x, void *sums) {
    const cvl_instance *inner = w->adapted->inner;
    w->call.x = x;
    w->call.y = sums;
    w->call.packed = cvl_packed_set(w->adapted, w->facts, w->set, variant);
    if (w->status == CONVOLO_OK)
        w->status = inner->code->run(inner, &w->call);
}

void cvl_add_block(cvl_worker *w, cvl_variant variant, const void *x, void *total) {
    cvl_run_block(w, variant, x, w->set.outer_tap == 0 ? total : w->buffer[CVL_PARTIAL]);
    if (w->set.outer_tap > 0)
        w->kernels->add(total, w->buffer[CVL_PARTIAL], w->adapted->blocking.y_reals);
}
