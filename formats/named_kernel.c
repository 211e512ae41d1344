/* Kernels by name, such as gaussian:2.5 or box:9x3. Each sums to 1. */
#include "formats/named_kernel.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { MAX_TAPS = 1 << 24, MAX_FACTOR_TAPS = 1 << 12 };

/* As scipy.ndimage.gaussian_filter, which ends at four deviations. */
static double gaussian_taps(double deviation) { return 2 * floor(4 * deviation + 0.5) + 1; }
static double gaussian_weight(double squared_distance) { return exp(-squared_distance / 2); }

static double box_taps(double width) { return width == floor(width) ? width : 0; }
static double box_weight(double squared_distance) {
    (void)squared_distance;
    return 1;
}

static double disc_taps(double radius) { return 2 * floor(radius) + 1; }
static double disc_weight(double squared_distance) { return squared_distance <= 1 + 1e-12; }

static const struct shape {
    const char *name, *size;
    double (*taps)(double size);
    double (*weight)(double squared_distance); /* from the centre, in sizes */
    convolo_factor factor;                     /* none if it is not separable */
} shapes[] = {
    {"gaussian", "a standard deviation", gaussian_taps, gaussian_weight, CONVOLO_FACTOR_TAPS},
    {"box", "a whole width", box_taps, box_weight, CONVOLO_FACTOR_BOX},
    {"disc", "a radius", disc_taps, disc_weight},
    {"disk", "a radius", disc_taps, disc_weight},
};

static const struct shape *find_shape(const char *text) {
    size_t length = strcspn(text, ":");
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (strlen(shapes[i].name) == length && strncasecmp(text, shapes[i].name, length) == 0)
            return &shapes[i];
    return NULL;
}

bool named_kernel_is(const char *text) { return find_shape(text) && access(text, F_OK) != 0; }

/* Returns how many, or 0. Not by strtod alone, which would read 0x2 as hexadecimal. */
static int read_sizes(const char *text, double sizes[CONVOLO_MAX_FORWARD_RANK]) {
    int count = 0;
    for (const char *at = strchr(text, ':'); at && count < CONVOLO_MAX_FORWARD_RANK && *at == (count ? 'x' : ':');) {
        char number[32], *end;
        snprintf(number, sizeof number, "%.*s", (int)strspn(at + 1, "0123456789."), at + 1);
        sizes[count++] = strtod(number, &end);
        if (end == number)
            break;
        at += 1 + (end - number);
        if (!*at)
            return count;
    }
    return 0;
}

static void fill(const array *a, const struct shape *shape, const double *sizes) {
    int64_t count = array_elements(a);
    double *weights = a->data, sum = 0;
    for (int64_t i = 0; i < count; i++) {
        double squared_distance = 0;
        for (int d = 0; d < a->rank && d < CONVOLO_MAX_FORWARD_RANK; d++)
            if (a->shape[d] > 1)
                squared_distance +=
                    pow(((double)(i / a->stride[d] % a->shape[d]) - (double)(a->shape[d] - 1) / 2) / sizes[d], 2);
        sum += weights[i] = shape->weight(squared_distance);
    }
    for (int64_t i = 0; i < count; i++)
        weights[i] /= sum;
}

static bool make_factors(source *s, const struct shape *shape, int rank, const int64_t *taps, const double *sizes) {
    bool is_box = shape->factor == CONVOLO_FACTOR_BOX;
    int64_t count = 0;
    for (int d = 0; d < rank; d++)
        count += is_box ? 1 : taps[d];
    if (!array_create(&s->factors, CONVOLO_F64, 1, &count, NULL))
        return false;
    count = 0;
    for (int d = 0; d < rank; d++) {
        array line = array_slice(&s->factors, 0, count, is_box ? 1 : taps[d]);
        if (is_box)
            array_set_real(&line, 0, 1 / (double)taps[d]);
        else
            fill(&line, shape, &sizes[d]);
        s->factor[d] = shape->factor;
        count += line.shape[0];
    }
    source_shape_factors(s, rank, taps);
    return true;
}

bool named_kernel_make(source *s, const char *text, int rank, int separable_rank) {
    *s = (source){.name = text, .format = FORMAT_NAMED, .code = sample_code_of(CONVOLO_F32), .type = CONVOLO_F32};
    const struct shape *shape = find_shape(text);
    double sizes[CONVOLO_MAX_FORWARD_RANK] = {0}, total = 1, longest = 0;
    int64_t taps[CONVOLO_MAX_FORWARD_RANK];
    int count = read_sizes(text, sizes);
    if (count > 1)
        rank = count;
    for (int d = 0; count > 0 && d < rank; d++) {
        sizes[d] = sizes[count > 1 ? d : 0];
        total *= shape->taps(sizes[d]);
        longest = fmax(longest, shape->taps(sizes[d]));
        taps[d] = (int64_t)fmin(shape->taps(sizes[d]), MAX_TAPS);
    }
    if (count == 0 || total == 0)
        return format_fail("%s is no kernel: write %s:N, where N is %s, or one for each axis with x between%s", text,
                           shape->name, shape->size, strchr(text, ',') ? "; a decimal comma must be a point" : "");
    if (shape->factor && rank > 1 && rank <= separable_rank && longest <= MAX_FACTOR_TAPS)
        return make_factors(s, shape, rank, taps, sizes);
    if (total > MAX_TAPS)
        return format_fail("%s has %.4g taps, and the limit is %d", text, total, MAX_TAPS);
    if (!array_create(&s->values, CONVOLO_F64, rank, taps, NULL))
        return false;
    fill(&s->values, shape, sizes);
    return true;
}
