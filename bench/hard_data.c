/* The time on data as instruments give it, over the time on noise. */
#include "bench/subject.h"
#include "bench/suites.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char table_text[] = "name,class,dtype,batch,cin,cout,groups,size,kernel,stride,dilation,pad,mode\n"
                                 "fir_255,hard,f32,1,1,1,1,400000,255,1,1,same,zeros\n"
                                 "reverb,hard,f32,1,1,1,1,1440000,96000,1,1,full,zeros\n"
                                 "image_15,hard,f32,1,1,1,1,900x1100,15x15,1,1,same,reflect\n"
                                 "psf_41,hard,f64,1,1,1,1,900x1100,41x41,1,1,same,reflect\n"
                                 "volume,hard,f32,1,1,1,1,60x100x120,7x9x9,1,1,valid,zeros\n"
                                 "depthwise_13,hard,f32,1,64,64,64,96x96,13x13,1,1,same,zeros\n"
                                 "layer_3,hard,f32,1,32,32,1,96x96,3x3,1,1,same,zeros\n"
                                 "layer_7,hard,f32,1,32,32,1,96x96,7x7,1,1,same,zeros\n";

typedef enum kind { NOISE, HOT, FILL, SILENCE, SOURCES, FADING, NAN_POINTS, NAN_REGION, KINDS } kind;
static const char *const kind_names[KINDS] = {"noise",   "hot",    "fill", "silence",
                                              "sources", "fading", "nans", "nan_region"};

/* About a third of the positions, in a few patches. */
static bool in_region(const workload *row, int64_t position) {
    double waves = 0;
    for (int axis = row->rank - 1; axis >= 0; position /= row->size[axis--])
        waves += sin(11 * (double)(position % row->size[axis]) / (double)row->size[axis] + 1 + axis);
    return waves > 0.45;
}

/* Flaws go through all channels. */
static double spoil(kind how, const workload *row, int64_t position, double noise) {
    uint64_t state = (uint64_t)position;
    state ^= bench_next_random(&state) >> 29;
    bool rare = (bench_next_random(&state) >> 33) % 5000 == 0;
    int64_t width = row->size[row->rank - 1];
    switch (how) {
    case HOT:
        return rare ? 1e9 : noise;
    case FILL:
        return in_region(row, position) ? 1e33 : noise;
    case SILENCE:
        return in_region(row, position) ? 0 : noise;
    case SOURCES:
        return rare ? fabs(noise) : 0;
    case FADING:
        return noise * pow(1e-12, (double)(position % width) / (double)width);
    case NAN_POINTS:
        return rare ? NAN : noise;
    case NAN_REGION:
        return in_region(row, position) ? NAN : noise;
    default:
        return noise;
    }
}

static void *spoiled_copy(const bench_subject *subject, kind how) {
    const workload *row = subject->row;
    const int64_t count = subject->x.elements, positions = count / row->in_channels;
    void *x = bench_random_array(row->type, count);
    for (int64_t i = 0; i < count; i++) {
        if (bench_is_double(row->type))
            ((double *)x)[i] = spoil(how, row, i % positions, ((double *)x)[i]);
        else
            ((float *)x)[i] = (float)spoil(how, row, i % positions, ((float *)x)[i]);
    }
    return x;
}

static void show_hard_data(bench_run *run, const void *data) {
    bench_subject subject, spoiled[KINDS];
    bench_contender contenders[KINDS];
    if (bench_subject_create(&subject, run, data, CONVOLO_CHANNELS_FIRST)) {
        bench_subject_error(&subject, run);
        for (kind how = NOISE; how < KINDS; how++) {
            spoiled[how] = subject;
            spoiled[how].x.data = spoiled_copy(&subject, how);
            contenders[how] = (bench_contender){bench_subject_run, &spoiled[how]};
        }
        bench_take_turns(contenders, KINDS);
        bench_set_time(run, contenders[NOISE].seconds);
        bench_label(run, convolo_function_algorithm(subject.function));
        for (kind how = NOISE; how < KINDS; how++) {
            if (how != NOISE)
                bench_column(run, kind_names[how], contenders[how].seconds / contenders[NOISE].seconds);
            free(spoiled[how].x.data);
        }
    }
    bench_subject_destroy(&subject);
}

bool bench_register_hard_data(void) {
    static workloads table;
    if (!workloads_parse(&table, "the table of hard data", table_text, &bench.options))
        return false;
    for (int i = 0; i < table.count; i++) {
        char name[64];
        (void)snprintf(name, sizeof name, "hard/%s", table.rows[i].name);
        bench_register(name, show_hard_data, &table.rows[i]);
    }
    return true;
}
