/* Problems whose outputs see only padded zeros, so that just the epilogue is left. Lowering makes its fills of them. */
#include "core/memory.h"
#include "cpu/backend.h"
#include "cpu/boxes.h"
#include "cpu/counts.h"

/* The sums of a tile's first row, which serve all its rows. */
#define ZERO_BYTES 8192
#define TASK_BYTES 65536

static const _Alignas(CVL_ALIGNMENT) char zeros[ZERO_BYTES];

typedef struct filling {
    const cvl_problem *problem;
    const cvl_call *call;
    bool by_pixels;
    int64_t channels, row; /* of a tile */
    cvl_boxes boxes;
    int64_t tasks;
} filling;

static filling plan(const cvl_problem *p, const cvl_call *call) {
    const int64_t size = (int64_t)cvl_element_bytes(p->type), channels = cvl_out_channels(p);
    filling f = {p, call, p->y_channel_stride == 1};
    f.channels = cvl_clamp(f.by_pixels ? ZERO_BYTES / size : TASK_BYTES / size / cvl_outputs(p), 1, channels);
    f.row = ZERO_BYTES / size / (f.by_pixels ? f.channels : 1);
    f.boxes = cvl_cut_into_boxes(p, TASK_BYTES / size / f.channels);
    f.tasks = f.boxes.count * cvl_ceil_div(channels, f.channels);
    return f;
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    (void)constraints;
    for (const cvl_axis *a = p->axis; a < p->axis + CVL_AXES; a++)
        if (a->mode == CONVOLO_MODE_ZEROS && (-a->before >= a->n || cvl_reach(a, a->out) <= a->before))
            cvl_offer(list, (cvl_parameters){{0}});
    return list->count ? NULL : "some outputs see the input";
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    (void)choice;
    const filling f = plan(p, NULL);
    const double elements = (double)p->batch * (double)cvl_outputs(p) * (double)cvl_out_channels(p);
    const double bytes = elements * (double)cvl_element_bytes(p->type);
    const double runs = elements / (double)(f.by_pixels ? f.channels : f.boxes.size[2]);
    e->tasks = f.tasks;
    e->run.of[CVL_COPIES] = bytes / cvl_this_machine()->vector_bytes;
    e->run.of[CVL_LOOP_STEPS] = 4 * runs;
    e->run.of[CVL_CALL_STEPS] = (double)f.tasks * CVL_GATHER_STEPS;
    cvl_add_traffic(&e->run, CVL_STREAMED_BYTES, bytes, bytes);
}

static convolo_status pack(const cvl_instance *instance, const cvl_call *call) {
    (void)instance;
    (void)call;
    return CONVOLO_OK;
}

static void fill_box(const void *shared, int64_t task, int worker) {
    (void)worker;
    const filling *f = shared;
    const cvl_problem *p = f->problem;
    cvl_tile tile = cvl_box(p, &f->boxes, cvl_next_digit(&task, f->boxes.count), 0);
    tile.first_channel = task * f->channels;
    tile.channels = cvl_min(f->channels, cvl_out_channels(p) - tile.first_channel);
    tile.channel_stride = f->by_pixels;
    tile.stride[2] = f->by_pixels ? tile.channels : 1;
    for (const int64_t end = tile.first[2] + tile.count[2]; tile.first[2] < end; tile.first[2] += f->row) {
        tile.count[2] = cvl_min(f->row, end - tile.first[2]);
        cvl_tile_kernels_for(p->type)->finish(p, &tile, zeros, f->call->bias, f->call->y);
    }
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    const filling f = plan(&instance->problem, call);
    cvl_parallel_for(&call->team, f.tasks, fill_box, &f);
    return CONVOLO_OK;
}

const cvl_algorithm cvl_direct_fill = {
    .name = "direct_fill", .revision = 1, .candidates = candidates, .estimate = estimate, .pack = pack, .run = run};
