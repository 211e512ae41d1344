/* How the direct filters see a problem's axes, and the passes and packed weights that follow from that. */
#ifndef CVL_CPU_FILTER_PASSES_H
#define CVL_CPU_FILTER_PASSES_H

#include "core/algorithm.h"
#include "kernels/filter/slide.h"
#include "kernels/io/rows.h"

/* An axis with any stride and dilation, recast as dense ones. Outputs `output_step` apart form a class, and taps
   `phases` apart a phase. Output i of a class and tap j of a phase then meet at the phase's line i + j. */
typedef struct cvl_split {
    int64_t output_step, phases, phase_taps;
    int64_t line_step;   /* input positions between a phase's lines */
    int64_t tile, tiles; /* outputs of a class in a tile; tiles in all */
    int64_t span;        /* a phase's lines in a tile */
    int height;          /* of the slide kernel's tile, where it runs along this axis; else 0 */
} cvl_split;

/* Tiles hold about `tile` outputs. */
cvl_split cvl_split_axis(const cvl_axis *axis, int64_t tile, int height);

static inline int64_t cvl_split_lines(const cvl_split *split) { return split->phases * split->span; }

/* One tile of a split axis. */
typedef struct cvl_stretch {
    int64_t first, outputs; /* there may be none */
    int64_t position;       /* of phase 0's first line, in the input's extension */
    int64_t lines;          /* that a phase needs */
} cvl_stretch;

static inline cvl_stretch cvl_split_stretch(const cvl_split *split, const cvl_axis *axis, int64_t tile) {
    if (split->tiles == 1)
        return (cvl_stretch){0, axis->out, -axis->before, split->span};
    int64_t first = cvl_next_digit(&tile, split->output_step);
    first += tile * split->tile * split->output_step;
    int64_t outputs = cvl_min(split->tile, cvl_ceil_div(cvl_max(axis->out - first, 0), split->output_step));
    int64_t covered = split->height ? cvl_slide_cover(outputs, split->height) : outputs;
    return (cvl_stretch){first, outputs, first * axis->stride - axis->before, covered + split->phase_taps - 1};
}

/* Writes cvl_split_lines byte offsets into x, with CVL_ZERO_LINE for zeros and for lines that the stretch leaves
   out. */
void cvl_line_offsets(const cvl_problem *problem, int axis, const cvl_split *split, const cvl_stretch *stretch,
                      int64_t *offsets);

/* Where the input of tap j of phase p lies: p * phase_step + j * tap_step entries into the table, or reals along the
   line. */
typedef struct cvl_tap_map {
    int64_t phases, phase_step, tap_step;
    bool along_line;
} cvl_tap_map;

/* The map of a split axis whose lines are `stride` entries apart in the table. */
static inline cvl_tap_map cvl_split_map(const cvl_split *split, int64_t stride) {
    return (cvl_tap_map){split->phases, split->span * stride, stride, false};
}

typedef struct cvl_filter_pass_layout {
    cvl_tap_map map[CVL_AXES];
    int running_axis;         /* a pass's taps are neighbours in one phase of this axis */
    int max_taps;             /* in a pass */
    int64_t imaginary_offset; /* reals from the input to i times the input */
} cvl_filter_pass_layout;

/* Where a pass's first weight lies among its channel's, in reals. An odd offset is an imaginary part. */
typedef int64_t cvl_filter_pass_source;

typedef struct cvl_filter_passes {
    int64_t count, per_sum;
    int64_t weights;     /* reals in all the passes */
    int64_t source_step; /* between a pass's weights */
    cvl_filter_pass *pass;
    cvl_filter_pass_source *source;
} cvl_filter_passes;

int64_t cvl_count_passes(const cvl_problem *problem, const cvl_filter_pass_layout *layout);

static inline size_t cvl_passes_bytes(int64_t count) {
    return (size_t)count * (sizeof(cvl_filter_pass) + sizeof(cvl_filter_pass_source));
}

/* Whether the passes and the epilogue suit the stencil kernel. */
bool cvl_suits_stencil(const cvl_problem *problem, const cvl_filter_pass_layout *layout);

/* Likewise for the short FIR kernel. */
bool cvl_suits_short_fir(const cvl_problem *problem, const cvl_filter_pass_layout *layout);

/* The list lives in the cvl_passes_bytes at *memory, which moves past them. */
cvl_filter_passes cvl_list_passes(const cvl_problem *problem, const cvl_filter_pass_layout *layout, void **memory);

/* Of the order in which cvl_pack_passes writes. */
uint64_t cvl_digest_passes(const cvl_filter_passes *passes);

/* Writes one channel's weights in the order of the passes, `stride` reals apart. */
void cvl_pack_passes(const cvl_problem *problem, const cvl_filter_passes *passes, const void *w, void *packed,
                     int64_t stride);

static inline cvl_filter_job cvl_job_of(const cvl_filter_passes *passes) {
    return (cvl_filter_job){
        .passes = passes->pass, .pass_count = passes->count, .passes_per_sum = passes->per_sum, .repeats = 1};
}

/* Writes the slide kernel's heights that are worth trying along this axis, and returns how many. */
int cvl_choose_heights(const cvl_axis *axis, int heights[CVL_SLIDE_HEIGHTS]);

/* Beyond this the tables outgrow the cache, and transforms are faster by orders of magnitude. */
#define CVL_FILTER_MAX_TAPS (1 << 18)

/* Why no direct filter serves the problem, or NULL. */
const char *cvl_filter_refusal(const cvl_problem *problem);

#endif
