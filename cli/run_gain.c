/* The kernel's gain: its sum, and --normalize. */
#include "cli/run.h"

#include <float.h>
#include <math.h>

static void add_up(const array *weights, int64_t first, int64_t count, double *sum, double *magnitude) {
    *sum = *magnitude = 0;
    for (int64_t i = first; i < first + count; i++) {
        *sum += array_real(weights, i);
        *magnitude += fabs(array_real(weights, i));
    }
}

static int64_t factor_length(const source *kernel, int axis) {
    return kernel->factor[axis] == CONVOLO_FACTOR_BOX ? 1 : kernel->values.shape[axis];
}

bool run_sum_kernel(run_job *job, double *sum, double *magnitude) {
    source *kernel = &job->kernel;
    if (!kernel->factors.data) {
        if (!run_check(array_pack(&kernel->values, kernel->values.type)))
            return false;
        add_up(&kernel->values, 0, array_elements(&kernel->values), sum, magnitude);
        return true;
    }
    *sum = *magnitude = 1;
    int64_t first = 0;
    for (int d = 0; d < kernel->values.rank; first += factor_length(kernel, d++)) {
        double part, part_magnitude, repeats = (double)kernel->values.shape[d] / (double)factor_length(kernel, d);
        add_up(&kernel->factors, first, factor_length(kernel, d), &part, &part_magnitude);
        *sum *= part * repeats;
        *magnitude *= part_magnitude * repeats;
    }
    return true;
}

/* By a power of two, which rounds nothing. Returns that factor. */
static double shrink_weights(const array *weights, int64_t first, int64_t count, double sum) {
    double factor = fabs(sum) > 1 && isfinite(sum) ? ldexp(1, -1 - ilogb(sum)) : 1;
    for (int64_t i = first; i < first + count; i++)
        array_set_real(weights, i, array_real(weights, i) * factor);
    return factor;
}

/* So that the sums overflow only where their quotients would. Returns the factor that the kernel got. */
static double shrink_kernel(source *kernel, double sum) {
    if (!kernel->factors.data)
        return shrink_weights(&kernel->values, 0, array_elements(&kernel->values), sum);
    double factor = 1, magnitude;
    int64_t first = 0;
    for (int d = 0; d < kernel->values.rank; first += factor_length(kernel, d++)) {
        add_up(&kernel->factors, first, factor_length(kernel, d), &sum, &magnitude);
        factor *= shrink_weights(&kernel->factors, first, factor_length(kernel, d), sum);
    }
    return factor;
}

/* One factor serves all of a kernel's channels, which keeps their balance. */
bool run_normalize(run_job *job) {
    const array *w = &job->kernel.values;
    run_shapes shapes;
    if (job->kernel.format == FORMAT_FUNCTION || type_is_complex(w->type))
        return cli_fail("--normalize needs a real kernel, which %s is not", job->kernel.name);
    double sum, magnitude;
    if (!run_match_shapes(job, &shapes) || !run_sum_kernel(job, &sum, &magnitude))
        return false;
    if (!(fabs(sum) > FLT_EPSILON * magnitude))
        return cli_fail("%s sums to %g, so --normalize cannot divide by that", job->kernel.name, sum);
    if (!job->geometry.exact)
        sum *= shrink_kernel(&job->kernel, sum);
    job->scale *= (double)(shapes.is_true_stereo ? 2 : shapes.kernel_channels) / sum;
    for (int d = 0; d < shapes.rank && d < CONVOLO_MAX_FORWARD_RANK;
         d++) /* the zeros take their share of the weights */
        job->scale *= (double)cli_along(&job->geometry.upsampling, d);
    return true;
}
