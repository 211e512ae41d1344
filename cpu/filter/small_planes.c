/* direct_small_planes: 3x3 and 5x5 filters of narrow planes, as in depthwise layers with channels first. Staging such
   planes costs about as much as their sums, so the strip kernel reads them in place, borders included. */
#include "core/border.h"
#include "core/memory.h"
#include "cpu/filter/algorithms.h"
#include "cpu/filter/cost.h"
#include "cpu/plain.h"
#include "kernels/filter/strips.h"

enum {
    ROWS = 1,
    COLUMNS = 2,
    /* A sweep down wider rows leaves the first cache before the next strip comes by. */
    MOST_ROW_BYTES = 2048,
    /* A task's input: it should stay in the first cache, and outweigh its set-up. */
    TASK_BYTES = 16 << 10,
    MOST_BAND = 128
};

typedef struct small_planes {
    int64_t band, bands;                /* rows of output in a task */
    int64_t channels, channel_blocks;   /* of the input */
    int64_t strip_count, strip_vectors; /* in a row */
    bool prefetches;
    cvl_filter_strip *strips; /* they follow the state, in the same allocation */
} small_planes;

/* The sample at the centre of an output's window. */
static int64_t centre_of(const cvl_axis *a, int64_t output) { return output * a->stride + a->taps / 2 - a->before; }

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    (void)constraints;
    const cvl_axis *rows = &p->axis[ROWS], *a = &p->axis[COLUMNS];
    if (p->group_in != 1 || p->rank != 2 || cvl_is_complex(p->type))
        return "it needs real planes, one in each group";
    if ((a->taps != 3 && a->taps != 5) || rows->taps != a->taps || a->stride > 2 || rows->stride != a->stride ||
        rows->dilation * a->dilation != 1)
        return "it needs a 3x3 or 5x5 kernel, with a stride of 1 or 2";
    if (a->x_stride != 1 || a->y_stride != 1 || a->n * (int64_t)cvl_real_bytes(p->type) > MOST_ROW_BYTES)
        return "it needs short, dense rows";
    if (centre_of(a, 0) < 0 || centre_of(a, a->out - 1) >= a->n)
        return "the padding is wider than half the kernel";
    if (a->mode != CONVOLO_MODE_ZEROS && (a->out < cvl_lanes(p->type) || centre_of(a, a->out) > a->n))
        return "only zeros can fill a partial vector";
    if (!cvl_only_activates(cvl_epilogue_parts(&p->epilogue)))
        return "it takes no alpha or beta";
    cvl_offer(list, (cvl_parameters){{0}});
    return NULL;
}

/* The strip that makes the outputs from `first` on. A last, partial one moves back where the border is not zeros. */
static cvl_filter_strip strip_from(const cvl_problem *p, int64_t first) {
    const cvl_axis *a = &p->axis[COLUMNS];
    const int64_t lanes = cvl_lanes(p->type), left = a->out - first;
    const int64_t vectors = cvl_ceil_div(left, lanes), most = cvl_strip_vectors(cvl_this_machine()->vector_registers);
    int64_t width = cvl_ceil_div(vectors, cvl_ceil_div(vectors, most)) * lanes;
    if (a->mode != CONVOLO_MODE_ZEROS && width > left) {
        width -= width > a->out ? lanes : 0;
        first = cvl_min(first, a->out - width);
    }
    cvl_filter_strip strip = {.first = first, .outputs = cvl_min(width, a->out - first), .centre = centre_of(a, first)};
    strip.samples = cvl_min(width * a->stride, a->n - strip.centre);
    for (int i = 0; i < CVL_STRIP_HALO; i++) {
        strip.left[i] = cvl_border_index(a->mode, strip.centre - 1 - i, a->n);
        strip.right[i] = cvl_border_index(a->mode, strip.centre + width * a->stride + i, a->n);
    }
    return strip;
}

/* Writes the strips too, unless they are NULL. */
static small_planes layout_of(const cvl_problem *p, int threads, cvl_filter_strip *strips) {
    const cvl_axis *rows = &p->axis[ROWS], *a = &p->axis[COLUMNS];
    const int64_t row_bytes = a->n * rows->stride * (int64_t)cvl_real_bytes(p->type);
    small_planes s = {.bands = cvl_ceil_div(rows->out, cvl_clamp(TASK_BYTES / row_bytes, 4 * a->taps, MOST_BAND)),
                      .prefetches = cvl_bytes_of_arrays(p) > (double)cvl_this_machine()->l2_bytes,
                      .strips = strips};
    s.band = cvl_ceil_div(rows->out, s.bands);
    s.bands = cvl_ceil_div(rows->out, s.band);
    s.channels = cvl_clamp(TASK_BYTES / (s.band * row_bytes), 1, cvl_ceil_div(p->groups, threads));
    s.channel_blocks = cvl_ceil_div(p->groups, s.channels);
    for (int64_t first = 0; first < a->out; s.strip_count++) {
        cvl_filter_strip strip = strip_from(p, first);
        first = strip.first + strip.outputs;
        s.strip_vectors += cvl_ceil_div(strip.outputs, cvl_lanes(p->type));
        if (strips)
            strips[s.strip_count] = strip;
    }
    return s;
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    const cvl_axis *rows = &p->axis[ROWS];
    const small_planes s = layout_of(p, choice->threads, NULL);
    const double planes = (double)p->batch * (double)cvl_out_channels(p);
    const double steps = planes * ((double)rows->out + (double)(s.bands * (rows->taps - 1)) / (double)rows->stride);
    e->tasks = p->batch * s.channel_blocks * s.bands;
    cvl_add_strips_cost(e, steps * (double)s.strip_vectors, steps * (double)s.strip_count,
                        planes * (double)(s.bands * s.strip_count), rows->taps, rows->stride);
    cvl_count_arrays(e, p, CVL_ARRAYS_STREAMED);
    e->pack.of[CVL_PICKS] = (double)cvl_weight_count(p);
    e->packed_bytes = cvl_plain_weight_bytes(p);
}

static convolo_status create(cvl_instance *instance) {
    const cvl_problem *p = &instance->problem;
    const int threads = instance->choice.threads;
    small_planes *s = instance->state =
        cvl_allocate(sizeof *s + (size_t)layout_of(p, threads, NULL).strip_count * sizeof(cvl_filter_strip));
    if (!s)
        return CONVOLO_OUT_OF_MEMORY;
    *s = layout_of(p, threads, (cvl_filter_strip *)(s + 1));
    return CONVOLO_OK;
}

static void run_band(const void *shared, int64_t task, int worker) {
    (void)worker;
    const cvl_job *j = shared;
    const cvl_problem *p = &j->instance->problem;
    const small_planes *s = j->instance->state;
    const cvl_axis *rows = &p->axis[ROWS];
    const cvl_array x = cvl_array_x(p, j->call->x), y = cvl_array_y(p, j->call->y);
    const int64_t first_row = cvl_next_digit(&task, s->bands) * s->band, bytes = (int64_t)cvl_real_bytes(p->type);
    const int64_t group = cvl_next_digit(&task, s->channel_blocks) * s->channels, item = task;
    int64_t offsets[2 * MOST_BAND + CVL_STRIP_MOST_SIDE];
    cvl_strips_job job = {.side = (int)rows->taps,
                          .stride = (int)rows->stride,
                          .strips = s->strips,
                          .strip_count = s->strip_count,
                          .rows = offsets,
                          .outputs = cvl_min(s->band, rows->out - first_row),
                          .y_pitch = cvl_array_reals(&y, ROWS, 1),
                          .problem = p,
                          .planes = cvl_min(s->channels, p->groups - group),
                          .x_plane = cvl_array_reals(&x, CVL_CHANNELS, 1),
                          .y_plane = cvl_array_reals(&y, CVL_CHANNELS, p->group_out),
                          .channel_step = p->group_out};
    cvl_row_kernels_for(p->type)->offset_lines(p, ROWS, first_row * rows->stride - rows->before, 1,
                                               job.outputs * rows->stride + rows->taps - 1, offsets);
    /* In dense arrays, the next task's rows follow this one's. */
    const int dim = s->bands > 1 ? ROWS : CVL_CHANNELS;
    if (s->prefetches) {
        job.x_ahead = cvl_array_bytes(&x, dim, s->bands > 1 ? job.outputs * rows->stride : job.planes);
        job.y_ahead = cvl_array_bytes(&y, dim, s->bands > 1 ? job.outputs : job.planes * p->group_out);
    }
    job.x = cvl_array_at(&x, item, group, CVL_ORIGIN);
    for (int64_t channel = group * p->group_out; channel < (group + 1) * p->group_out; channel++) {
        job.y = cvl_array_at(&y, item, channel, (int64_t[]){0, first_row, 0});
        job.weights = cvl_at(j->call->packed, channel * cvl_taps(p) * bytes);
        job.bias = j->call->bias ? cvl_at(j->call->bias, channel * bytes) : NULL;
        cvl_strip_kernels_for(p->type)->filter(&job);
    }
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    cvl_parallel_for(&call->team, instance->estimate.tasks, run_band, &(cvl_job){instance, call});
    return CONVOLO_OK;
}

const cvl_algorithm cvl_direct_small_planes = {
    .name = "direct_small_planes",
    .candidates = candidates,
    .estimate = estimate,
    .create = create,
    .pack = cvl_pack_plainly,
    .run = run,
    .packed_layout = cvl_packs_any_shape_alike,
};
