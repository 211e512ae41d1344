/* Lays out a transformed tile, and lists the passes that make and invert it. */
#include "cpu/dense/tile_transform.h"

/* The two axes other than the index, outer first. */
static const int across[CVL_AXES][2] = {{1, 2}, {0, 2}, {0, 1}};

cvl_tile_layout cvl_tile_layout_of(const cvl_tile_shape *shape) {
    cvl_tile_layout layout = {.slots = 1, .real_points = 1};
    int64_t volume = 1;
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        layout.stride[a] = layout.slots;
        if (shape->size[a] == 1)
            continue;
        layout.stride[a] += layout.slots % 16 == 0;
        layout.slots = layout.stride[a] * shape->size[a];
        layout.real_points *= shape->fourier ? 2 : shape->size[a];
        layout.reach = shape->fourier ? layout.stride[a] : 0;
        volume *= shape->size[a];
    }
    int64_t complex_points = (volume - layout.real_points) / 2;
    layout.points = layout.real_points + complex_points;
    layout.planes = layout.real_points + 3 * complex_points;
    return layout;
}

void cvl_list_tile_points(const cvl_tile_shape *shape, cvl_tile_point *points) {
    cvl_tile_layout layout = cvl_tile_layout_of(shape);
    int i[CVL_AXES];
    for (i[0] = 0; i[0] < shape->size[0]; i[0]++)
        for (i[1] = 0; i[1] < shape->size[1]; i[1]++)
            for (i[2] = 0; i[2] < shape->size[2]; i[2]++) {
                int64_t slot = i[0] * layout.stride[0] + i[1] * layout.stride[1] + i[2] * layout.stride[2];
                int paired = CVL_AXES - 1;
                while (paired >= 0 && i[paired] < 2)
                    paired--;
                if (!shape->fourier || paired < 0)
                    *points++ = (cvl_tile_point){(int32_t)slot, 0};
                else if (i[paired] % 2 == 0)
                    *points++ = (cvl_tile_point){(int32_t)slot, (int32_t)(slot + layout.stride[paired])};
            }
}

typedef struct pass_maker {
    const cvl_tile_shape *shape;
    cvl_tile_role role;
    convolo_type type;
    int64_t stride[CVL_AXES]; /* in reals */
} pass_maker;

/* Along an axis that is still in the samples' domain, only these matter. */
static int samples_kept(const pass_maker *m, int axis) {
    int size = m->shape->size[axis], taps = m->shape->taps[axis];
    return m->role == CVL_TILE_INPUT ? size : m->role == CVL_TILE_WEIGHTS ? taps : size - taps + 1;
}

static cvl_line_transform line_transform(const pass_maker *m, int n, bool complex_lines) {
    if (m->shape->fourier) {
        const cvl_fourier_kernels *k = cvl_fourier_kernels_for(m->type);
        return complex_lines                ? k->complex_forward[n]
               : m->role == CVL_TILE_OUTPUT ? k->real_inverse[n]
                                            : k->real_forward[n];
    }
    const cvl_winograd_kernels *k = cvl_winograd_kernels_for(m->type);
    return m->role == CVL_TILE_INPUT ? k->input[n] : m->role == CVL_TILE_WEIGHTS ? k->weights[n] : k->output[n];
}

/* The lines along `axis` whose complex parts are neighbours on the later axis `paired`; or, where that is `axis`
   itself, the real lines. */
static cvl_tile_pass make_pass(const pass_maker *m, int axis, int paired) {
    cvl_tile_pass pass = {.transform = line_transform(m, m->shape->size[axis], paired != axis), .axis = axis};
    cvl_lines *lines = &pass.lines;
    lines->from_stride = lines->to_stride = m->stride[axis];
    lines->kept = samples_kept(m, axis);
    for (int loop = 0; loop < 2; loop++) {
        int other = across[axis][loop], size = m->shape->size[other];
        int64_t step = m->stride[other];
        if (other < axis) {
            lines->count[loop] = samples_kept(m, other);
        } else if (other == paired) {
            bool inverse = m->role == CVL_TILE_OUTPUT;
            pass.offset = (inverse ? 3 : 2) * step * (int64_t)cvl_real_bytes(m->type);
            lines->imaginary = inverse ? -step : step;
            lines->count[loop] = size / 2 - 1;
            step *= 2;
        } else {
            lines->count[loop] = m->shape->fourier && other > paired ? cvl_min(size, 2) : size;
        }
        lines->from_step[loop] = lines->to_step[loop] = step;
    }
    return pass;
}

cvl_tile_transform cvl_plan_tile_transform(const cvl_tile_shape *shape, cvl_tile_role role, convolo_type type,
                                           int64_t slot_reals) {
    cvl_tile_layout layout = cvl_tile_layout_of(shape);
    pass_maker maker = {.shape = shape, .role = role, .type = type};
    for (int a = 0; a < CVL_AXES; a++)
        maker.stride[a] = layout.stride[a] * slot_reals;
    cvl_tile_transform transform = {0};
    for (int i = 0; i < CVL_AXES; i++) {
        int axis = role == CVL_TILE_OUTPUT ? i : CVL_AXES - 1 - i;
        for (int paired = axis; paired < (shape->fourier ? CVL_AXES : axis + 1); paired++)
            if (shape->size[axis] > 1 && shape->size[paired] > 1)
                transform.pass[transform.count++] = make_pass(&maker, axis, paired);
    }
    return transform;
}

void cvl_set_sample_strides(cvl_tile_transform *transform, cvl_tile_role role, const int64_t stride[CVL_AXES]) {
    bool writes = role == CVL_TILE_OUTPUT;
    cvl_tile_pass *pass = &transform->pass[writes ? transform->count - 1 : 0];
    int64_t *step = writes ? pass->lines.to_step : pass->lines.from_step;
    *(writes ? &pass->lines.to_stride : &pass->lines.from_stride) = stride[pass->axis];
    for (int loop = 0; loop < 2; loop++)
        step[loop] = stride[across[pass->axis][loop]];
}
