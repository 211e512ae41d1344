/* Cases that each show one property: a call's fixed cost, scaling with the input, the cost of each border mode, and the
   gain from separable weights. A row of the built-in tables is a case, and its class chooses what is shown. */
#include "bench/subject.h"
#include "bench/suites.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const char table_text[] = "name,class,dtype,batch,cin,cout,groups,size,kernel,stride,dilation,pad,mode\n"
                                 /* So little arithmetic that the time is the call's. */
                                 "one_sample,overhead,f32,1,1,1,1,1,1,1,1,valid,zeros\n"
                                 "fir,overhead,f32,1,1,1,1,16,3,1,1,same,zeros\n"
                                 "image,overhead,f32,1,1,1,1,4x4,3x3,1,1,same,zeros\n"
                                 "layer,overhead,f32,1,2,2,1,1x1,1x1,1,1,valid,zeros\n"
                                 /* Each is followed by ten times its input, and is itself beyond most caches. */
                                 "fir_15,scaling,f32,1,1,1,1,12000000,15,1,1,same,zeros\n"
                                 "fir_15_tenfold,tenfold,f32,1,1,1,1,120000000,15,1,1,same,zeros\n"
                                 "fir_4095,scaling,f32,1,1,1,1,12000000,4095,1,1,same,zeros\n"
                                 "fir_4095_tenfold,tenfold,f32,1,1,1,1,120000000,4095,1,1,same,zeros\n"
                                 "image_21,scaling,f32,1,1,1,1,3000x4000,21x21,1,1,same,reflect\n"
                                 "image_21_tenfold,tenfold,f32,1,1,1,1,10000x12000,21x21,1,1,same,reflect\n"
                                 "fir_127,border,f32,1,1,1,1,100000,127,1,1,same,zeros\n"
                                 "image_7,border,f32,1,1,1,1,512x512,7x7,1,1,same,zeros\n"
                                 "image_31,border,f32,1,1,1,1,500x500,31x31,1,1,same,zeros\n"
                                 "depthwise_7,border,f32,1,96,96,96,56x56,7x7,1,1,same,zeros\n"
                                 "layer_3,border,f32,1,64,64,1,56x56,3x3,1,1,same,zeros\n"
                                 "layer_5,border,f32,1,32,32,1,100x100,5x5,1,1,same,zeros\n"
                                 "volume_3,border,f32,1,16,16,1,30x30x30,3x3x3,1,1,same,zeros\n"
                                 "image_7,separable,f32,1,1,1,1,2048x2048,7x7,1,1,same,reflect\n"
                                 "image_21,separable,f32,1,1,1,1,2048x2048,21x21,1,1,same,reflect\n"
                                 "volume_9,separable,f32,1,1,1,1,64x256x256,9x9x9,1,1,same,reflect\n";

typedef struct measurement {
    double seconds, workspace;
} measurement;

static double checked_seconds(bench_run *run, bench_subject *subject) {
    double seconds = bench_best_seconds(bench_subject_run, subject);
    bench_subject_error(subject, run);
    bench_label(run, convolo_function_algorithm(subject->function));
    return seconds;
}

static convolo_layout usual_layout(const workload *row) {
    return row->in_channels > 1 ? CONVOLO_CHANNELS_LAST : CONVOLO_CHANNELS_FIRST;
}

static bool measure(bench_run *run, const workload *row, measurement *result) {
    bench_subject subject;
    bool ok = bench_subject_create(&subject, run, row, usual_layout(row));
    if (ok)
        *result =
            (measurement){checked_seconds(run, &subject), (double)convolo_function_workspace_bytes(subject.function)};
    bench_subject_destroy(&subject);
    return ok;
}

static void show_overhead(bench_run *run, const void *data) {
    measurement call;
    if (!measure(run, data, &call))
        return;
    bench_set_time(run, call.seconds);
    bench_column(run, "ns", call.seconds * 1e9);
}

static void show_scaling(bench_run *run, const void *data) {
    const workload *rows = data;
    measurement once, tenfold;
    if (!measure(run, &rows[0], &once) || !measure(run, &rows[1], &tenfold))
        return;
    bench_set_time(run, once.seconds);
    bench_column(run, "time_10x", tenfold.seconds / once.seconds);
    bench_column(run, "workspace", once.workspace);
    bench_column(run, "workspace_10x", tenfold.workspace);
}

static void show_borders(bench_run *run, const void *data) {
    static const char *const names[] = {"zeros", "reflect", "replicate", "circular", "symmetric"};
    enum { MODES = sizeof names / sizeof *names };
    workload rows[MODES];
    bench_subject subjects[MODES] = {0};
    bench_contender contenders[MODES];
    bool ok = true;
    for (convolo_mode mode = CONVOLO_MODE_ZEROS; ok && mode <= CONVOLO_MODE_SYMMETRIC; mode++) {
        workload *row = &rows[mode];
        *row = *(const workload *)data;
        for (int axis = 0; axis < row->rank; axis++)
            row->mode[axis] = mode;
        ok = bench_ok(run, convolo_problem_set_mode(row->problem, 1, &mode)) &&
             bench_subject_create(&subjects[mode], run, row, usual_layout(row));
        if (ok)
            bench_subject_error(&subjects[mode], run);
        contenders[mode] = (bench_contender){bench_subject_run, &subjects[mode]};
    }
    if (ok) {
        bench_take_turns(contenders, MODES);
        bench_set_time(run, contenders[0].seconds);
        bench_label(run, convolo_function_algorithm(subjects[0].function));
        for (int mode = 1; mode < MODES; mode++)
            bench_column(run, names[mode], contenders[mode].seconds / contenders[0].seconds);
    }
    for (int mode = 0; mode < MODES; mode++)
        bench_subject_destroy(&subjects[mode]);
}

static void fill_gaussian(const workload *row, float *w, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        double squared = 0;
        int64_t rest = i;
        for (int axis = row->rank - 1; axis >= 0; rest /= row->taps[axis--])
            squared += pow(((double)(rest % row->taps[axis]) + 0.5) / (double)row->taps[axis] - 0.5, 2);
        w[i] = (float)exp(-18 * squared);
    }
}

static void show_separable(bench_run *run, const void *data) {
    bench_subject subject;
    if (bench_subject_create(&subject, run, data, CONVOLO_CHANNELS_FIRST)) {
        double dense = checked_seconds(run, &subject);
        fill_gaussian(data, subject.w.data, subject.w.elements);
        if (bench_ok(run, convolo_function_set_weights(subject.function, subject.w.data, NULL, NULL))) {
            double seconds = checked_seconds(run, &subject);
            bench_set_time(run, seconds);
            bench_column(run, "dense_x", dense / seconds);
        }
    }
    bench_subject_destroy(&subject);
}

bool bench_register_demonstrations(void) {
    static const struct {
        const char *class_name;
        bench_case show;
    } kinds[] = {{"overhead", show_overhead},
                 {"scaling", show_scaling},
                 {"border", show_borders},
                 {"separable", show_separable}};
    static workloads table;
    if (!workloads_parse(&table, "the built-in table", table_text, &bench.options))
        return false;
    for (int i = 0; i < table.count; i++)
        for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++)
            if (strcmp(table.rows[i].class_name, kinds[k].class_name) == 0) {
                char name[64];
                (void)snprintf(name, sizeof name, "%s/%s", kinds[k].class_name, table.rows[i].name);
                bench_register(name, kinds[k].show, &table.rows[i]);
            }
    return true;
}
