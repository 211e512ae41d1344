/* The constants are modelled on an H100. They only rank candidates, and the tuner's measurements overrule them. */
#include "gpu/cost.h"

#define LAUNCH_NS 2000.0
#define LIBRARY_CALL_NS 4000.0
#define ISSUE_NS 0.175                     /* for one warp's instruction on a full multiprocessor */
#define WARPS_TO_HIDE_WAITS 5              /* with this many resident, a multiprocessor issues at half its rate */
#define BLOCK_NS 25.0                      /* to start a block */
#define BYTES_PER_NS 3500.0                /* between the L2 cache's rate and memory's */
#define LIBRARY_MULTIPLY_ADDS_PER_NS 130.0 /* on one multiprocessor */
#define TRANSFER_NS 30000.0
#define TRANSFER_BYTES_PER_NS 10.0 /* from pageable memory */
#define MOST_RESIDENT_THREADS 1024
#define SECTOR_BYTES 32

void cvl_gpu_add_kernel(cvl_estimate *estimate, cvl_gpu_grid grid, double instructions, double bytes) {
    const cvl_gpu_card *card = cvl_gpu_this_card();
    int64_t blocks = cvl_ceil_div(grid.blocks, card->multiprocessors), warps = cvl_ceil_div(grid.threads, 32);
    int64_t resident = cvl_min(blocks, MOST_RESIDENT_THREADS / (32 * warps));
    if (grid.shared_bytes)
        resident = cvl_clamp(card->shared_bytes / (int64_t)grid.shared_bytes, 1, resident);
    double slowdown = 1 + WARPS_TO_HIDE_WAITS / (double)(resident * warps);
    estimate->run.of[CVL_DEVICE_NS] += (double)blocks * ((double)warps * instructions * ISSUE_NS * slowdown + BLOCK_NS);
    estimate->run.of[CVL_DEVICE_NS] += bytes / BYTES_PER_NS;
    estimate->run.of[CVL_DEVICE_NS] += LAUNCH_NS;
}

void cvl_gpu_add_library_call(cvl_estimate *estimate, double multiply_adds, double bytes) {
    estimate->run.of[CVL_DEVICE_NS] +=
        multiply_adds / (LIBRARY_MULTIPLY_ADDS_PER_NS * cvl_gpu_this_card()->multiprocessors);
    estimate->run.of[CVL_DEVICE_NS] += bytes / BYTES_PER_NS;
    estimate->run.of[CVL_DEVICE_NS] += LIBRARY_CALL_NS;
}

void cvl_gpu_add_transfers(cvl_estimate *estimate, double bytes) {
    estimate->run.of[CVL_DEVICE_NS] += TRANSFER_NS + bytes / TRANSFER_BYTES_PER_NS;
}

void cvl_gpu_add_packing(cvl_estimate *estimate, int launches, double bytes) {
    estimate->pack.of[CVL_DEVICE_NS] += launches * LAUNCH_NS + 4 * bytes / BYTES_PER_NS;
}

void cvl_gpu_repeat_work(cvl_estimate *estimate, int64_t rounds) { estimate->run.of[CVL_DEVICE_NS] *= (double)rounds; }

int64_t cvl_gpu_count_transform(const cvl_transform *transform, int threads, cvl_work *work) {
    (void)threads;
    work->of[CVL_DEVICE_NS] += LIBRARY_CALL_NS + transform->rank * cvl_transform_bytes(transform) / BYTES_PER_NS;
    return 1;
}

int64_t cvl_gpu_count_transform_with_transfers(const cvl_transform *transform, int threads, cvl_work *work) {
    work->of[CVL_DEVICE_NS] += TRANSFER_NS + cvl_transform_bytes(transform) / TRANSFER_BYTES_PER_NS;
    return cvl_gpu_count_transform(transform, threads, work);
}

double cvl_gpu_precision_cost(convolo_type type) {
    return cvl_is_double(type) ? cvl_gpu_this_card()->double_slowness : 1;
}

double cvl_gpu_arithmetic_cost(convolo_type type) {
    return (cvl_is_complex(type) ? 4 : 1) * cvl_gpu_precision_cost(type);
}

/* The cards that are quick in double precision have the large tensor cores too. */
double cvl_gpu_tensor_speed(convolo_storage format) {
    return (cvl_gpu_this_card()->double_slowness <= 2 ? 5 : 1.25) * (format ? 2 : 1);
}

double cvl_gpu_row_traffic(const cvl_problem *p) {
    int64_t in_sector = SECTOR_BYTES / (int64_t)cvl_element_bytes(p->type);
    return cvl_bytes_of_arrays(p) * (double)cvl_clamp(cvl_abs(p->axis[2].y_stride), 1, in_sector);
}
