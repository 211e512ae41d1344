/* Cuts a layer into boxes of outputs, and gathers their inputs. */
#include "cpu/dense/box.h"

#include "cpu/dense/slices.h"

/* Outputs in a box: larger boxes gather less halo and read the weights less often, smaller ones stay in cache. */
#define FEWEST_PIXELS 48
#define MOST_PIXELS 4096
/* Tasks that each thread should get, so that they finish together. */
#define TASKS_PER_THREAD 4

static cvl_box_axis stage_axis(const cvl_axis *a, int64_t outputs, bool neighbours) {
    cvl_box_axis whole = {.copies = 1, .step = 1, .advance = a->stride, .shift = a->dilation};
    cvl_box_axis apart = {.copies = a->taps, .step = a->stride, .advance = 1};
    if (neighbours && a->stride > 1) {
        int64_t common = cvl_gcd(a->stride, a->dilation);
        whole = apart;
        whole.copies = cvl_min(a->stride / common, a->taps);
        whole.shift = a->dilation / common;
    }
    whole.halo = (a->taps - 1) / whole.copies * whole.shift;
    whole.span = (outputs - 1) * whole.advance + 1 + whole.halo;
    apart.span = outputs;
    cvl_box_axis best = (double)whole.copies * (double)whole.span <= (double)a->taps * (double)outputs ? whole : apart;
    best.outputs = outputs;
    best.boxes = cvl_ceil_div(a->out, outputs);
    return best;
}

cvl_boxing cvl_cut_boxes(const cvl_problem *p, int64_t pixels, bool neighbours) {
    cvl_boxing b = {.boxes = 1, .copies = 1, .volume = 1};
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        int64_t out = p->axis[a].out, outputs = cvl_ceil_div(out, cvl_ceil_div(out, pixels));
        if (outputs < out && a == CVL_AXES - 1)
            outputs = cvl_min(cvl_round_up(outputs, FEWEST_PIXELS), pixels);
        b.axis[a] = stage_axis(&p->axis[a], outputs, neighbours);
        b.boxes *= b.axis[a].boxes;
        b.copies *= b.axis[a].copies;
        b.volume *= b.axis[a].span;
        pixels /= outputs;
    }
    return b;
}

cvl_tile cvl_box_at(const cvl_problem *p, const cvl_boxing *b, int64_t index) {
    cvl_tile box = {.step = {1, 1, 1}};
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        box.first[a] = index % b->axis[a].boxes * b->axis[a].outputs;
        box.count[a] = cvl_min(b->axis[a].outputs, p->axis[a].out - box.first[a]);
        index /= b->axis[a].boxes;
    }
    return box;
}

void cvl_gather_box(const cvl_problem *p, const cvl_boxing *b, const cvl_tile *outputs, int64_t first_channel,
                    int64_t channels, const void *x, void *buffer) {
    cvl_tile inputs = {.item = outputs->item,
                       .first_channel = first_channel,
                       .channels = channels,
                       .channel_stride = b->channel_stride};
    for (int64_t copy = 0; copy < b->copies; copy++) {
        int64_t rest = copy, at = 0;
        for (int a = CVL_AXES - 1; a >= 0; a--) {
            const cvl_box_axis *axis = &b->axis[a];
            int64_t tap = rest % axis->copies;
            rest /= axis->copies;
            inputs.first[a] = outputs->first[a] * p->axis[a].stride + tap * p->axis[a].dilation - p->axis[a].before;
            inputs.step[a] = axis->step;
            inputs.count[a] = (outputs->count[a] - 1) * axis->advance + 1 + axis->halo;
            inputs.stride[a] = axis->stride;
            at += tap * axis->copy_stride;
        }
        cvl_tile_kernels_for(p->type)->gather(p, &inputs, x, (char *)buffer + at * (int64_t)cvl_element_bytes(p->type));
    }
}

int64_t cvl_box_tap_offset(const cvl_problem *p, const cvl_boxing *b, int64_t tap) {
    int64_t at = 0;
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        const cvl_box_axis *axis = &b->axis[a];
        int64_t k = tap % p->axis[a].taps;
        at += k % axis->copies * axis->copy_stride + k / axis->copies * axis->shift * axis->stride;
        tap /= p->axis[a].taps;
    }
    return at;
}

int64_t cvl_end_of_sum(const cvl_gemm_run *runs, int64_t first, int64_t count) {
    int64_t end = first + 1, terms = runs[first].depth;
    while (end < count && terms + runs[end].depth <= CVL_DIRECT_SUM_TERMS)
        terms += runs[end++].depth;
    return end;
}

void cvl_offer_boxes(const cvl_problem *p, const cvl_constraints *constraints, int64_t pixel_bytes,
                     int64_t output_blocks, cvl_offers *list) {
    double strides = (double)p->axis[0].stride * (double)p->axis[1].stride * (double)p->axis[2].stride;
    if (cvl_groups_share_lines(p) && !cvl_can_bundle_groups(p))
        pixel_bytes = cvl_max(pixel_bytes, cvl_in_channels(p) * (int64_t)cvl_element_bytes(p->type) / 2);
    double fitting = (double)cvl_this_machine()->l2_bytes / 4 / ((double)pixel_bytes * strides);
    double all = (double)p->batch * (double)cvl_outputs(p);
    int64_t pixels = FEWEST_PIXELS;
    while (pixels * 2 <= MOST_PIXELS && (double)pixels * 2 <= fitting && (double)pixels < all)
        pixels *= 2;
    cvl_offer(list, (cvl_parameters){{(int32_t)pixels, 1}});
    /* A small image in one box reads the weights once. */
    if ((double)pixels < all && all <= 5. * (double)pixels && all <= MOST_PIXELS)
        cvl_offer(list, (cvl_parameters){{(int32_t)all, 1}});
    if (pixels >= 4 * FEWEST_PIXELS)
        cvl_offer(list, (cvl_parameters){{(int32_t)pixels / 4, 1}});
    if (all / (double)pixels * (double)p->groups < TASKS_PER_THREAD * constraints->threads && constraints->threads > 1)
        cvl_offer(list, (cvl_parameters){{(int32_t)pixels, (int32_t)cvl_min(constraints->threads, output_blocks)}});
    if (constraints->workspace_limit != SIZE_MAX)
        cvl_offer(list, (cvl_parameters){{CVL_GEMM_MAX_ROWS, 1}});
}
