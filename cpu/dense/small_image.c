/* Winograd tiles for images so small that walking strips would cost as much as the arithmetic.

   A batch is one whole image, and each pass covers all of it. The vertical pass takes rows as they lie, pixels and
   channels merged, so it wastes no lanes on few channels and transforms the columns that tiles share only once. */
#include "cpu/dense/small_image.h"

#include "cpu/dense/tile_product.h"

#define ROWS 1
#define COLUMNS 2

/* A pixel that fills half a vector moves twice as fast in the vectors of the next smaller instruction set. */
static const cvl_winograd_kernels *kernels_for_pixels(convolo_type type, const cvl_slicing *s) {
    bool half = cvl_this_machine()->isa == CVL_ISA_AVX512 && 2 * s->inputs <= s->lanes;
    const cvl_winograd_kernels *smaller = half ? cvl_winograd_kernels_on(CVL_ISA_AVX2, type) : NULL;
    return smaller ? smaller : cvl_winograd_kernels_for(type);
}

static void transform_image(const cvl_tile_batch *batch, int64_t item) {
    const cvl_problem *p = batch->problem;
    const cvl_layer_tiling *t = &batch->plan->tiling;
    const cvl_slicing *s = &t->slicing;
    const cvl_tiled_axis *rows = &t->axis[ROWS], *columns = &t->axis[COLUMNS];
    const cvl_winograd_kernels *kernels = cvl_winograd_kernels_for(p->type);
    int64_t pitch = cvl_small_image_pitch(t), block = t->block_slots * s->lanes, tile = block * t->tile_vectors;
    char *band = batch->staging, *image = band + rows->size * pitch * s->real_bytes;
    cvl_tile box = {.item = item,
                    .first_channel = batch->slice.first_input,
                    .channels = s->inputs,
                    .first = {-p->axis[0].before, -p->axis[ROWS].before, -p->axis[COLUMNS].before},
                    .step = {1, 1, 1},
                    .count = {1, cvl_inputs_along(rows), cvl_inputs_along(columns)},
                    .channel_stride = 1,
                    .stride = {0, pitch, s->inputs}};
    cvl_tile_kernels_for(p->type)->gather(p, &box, batch->call->x, image);

    const cvl_lines down = {{1, pitch / s->lanes}, {0, s->lanes}, {0, s->lanes}, pitch, pitch};
    const cvl_lines across = {{rows->size, columns->tiles},
                              {pitch, columns->outputs * s->inputs},
                              {t->layout.stride[ROWS] * s->lanes, tile},
                              s->inputs,
                              s->lanes};
    for (int64_t row = 0; row < rows->tiles; row++) {
        kernels->input[rows->size](&down, image + row * rows->outputs * pitch * s->real_bytes, band);
        for (int64_t v = 0; v < t->input_vectors; v++) {
            int64_t at = row * columns->tiles * tile + v * block + t->shift * s->lanes;
            kernels_for_pixels(p->type, s)
                ->input[columns->size](&across, band + v * s->lanes * s->real_bytes,
                                       batch->blocks + at * s->real_bytes);
        }
    }
}

/* Whether the last pass can write y itself: its rows lie as the results do, and its old values are not needed. */
static bool suits_results(const cvl_problem *p, int64_t pixel) {
    const cvl_axis *columns = &p->axis[COLUMNS];
    return p->y_channel_stride == 1 && columns->y_stride == pixel && p->group_out == pixel &&
           p->axis[ROWS].y_stride == columns->out * pixel && !cvl_reads_output(&p->epilogue);
}

static void finish_image(const cvl_tile_batch *batch, int64_t item) {
    const cvl_problem *p = batch->problem;
    const cvl_layer_tiling *t = &batch->plan->tiling;
    const cvl_slicing *s = &t->slicing;
    const cvl_tiled_axis *rows = &t->axis[ROWS], *columns = &t->axis[COLUMNS];
    const cvl_winograd_kernels *kernels = cvl_winograd_kernels_for(p->type);
    const cvl_array y = cvl_array_y(p, batch->call->y);
    int64_t pixel = batch->slice.vectors * s->lanes, width = p->axis[COLUMNS].out;
    int64_t pitch = columns->tiles * columns->outputs * pixel;
    int64_t block = t->block_slots * s->lanes, tile = block * t->tile_vectors;
    const cvl_lines across = {{columns->tiles, rows->size},
                              {tile, t->layout.stride[ROWS] * s->lanes},
                              {columns->outputs * pixel, pitch},
                              s->lanes,
                              pixel,
                              .kept = (int)columns->outputs};
    const cvl_lines down = {{1, width * batch->slice.vectors}, {0, s->lanes}, {0, s->lanes}, pitch, width * pixel,
                            .kept = (int)rows->outputs};
    cvl_tile box = {.item = item,
                    .first_channel = batch->slice.first_output,
                    .channels = batch->slice.outputs,
                    .step = {1, 1, 1},
                    .count = {1, 0, width},
                    .channel_stride = 1,
                    .stride = {0, width * pixel, pixel}};
    for (int64_t row = 0; row < rows->tiles; row++) {
        char *blocks = batch->blocks + row * columns->tiles * tile * s->real_bytes;
        for (int64_t v = 0; v < batch->slice.vectors; v++)
            kernels->output[columns->size](&across, blocks + v * block * s->real_bytes,
                                           batch->staging + v * s->lanes * s->real_bytes);
        box.first[ROWS] = row * rows->outputs;
        box.count[ROWS] = cvl_min(rows->outputs, p->axis[ROWS].out - box.first[ROWS]);
        /* Otherwise the results go to these blocks, which are spent, and larger. */
        bool in_y = box.count[ROWS] == rows->outputs && box.channels == pixel && suits_results(p, pixel);
        char *results = in_y ? cvl_array_at(&y, item, box.first_channel, box.first) : blocks;
        kernels->output[rows->size](&down, batch->staging, results);
        for (int64_t v = 0; v < batch->slice.vectors && batch->floor_tops; v++)
            cvl_lift_results(batch, 0, v, results + v * s->lanes * s->real_bytes, box.count, box.stride);
        if (!in_y || batch->call->bias || !cvl_adds_only_bias(&p->epilogue))
            cvl_tile_kernels_for(p->type)->finish(p, &box, results, batch->call->bias, batch->call->y);
    }
}

void cvl_run_small_image(const cvl_tile_batch *batch) {
    int64_t item = batch->first_tile / batch->tiles;
    transform_image(batch, item);
    cvl_multiply_batch(batch);
    finish_image(batch, item);
}
