/* Cases that time variants of one problem in turns, and show each one's time over the first's. */
#include "bench/subject.h"
#include "bench/suites.h"

#include <stdio.h>
#include <string.h>

#define EACH_TYPE(title, rest)                                                                    \
    title ",f32,f32," rest title ",u8,u8," rest title ",i8,i8," rest title ",u16,u16," rest title \
          ",i16,i16," rest title ",f16,f16," rest title ",bf16,bf16," rest
#define EACH_LAYOUT(title, rest) title ",planar,first," rest title ",interleaved,last," rest
#define EACH_WIDTH(title, rest) \
    title ",9,9," rest title ",3,3," rest title ",31,31," rest title ",101,101," rest title ",301,301," rest

/* A class is a case, and a name is a column. Channels share their kernel, which `w_strides` says. */
// clang-format off
static const char table_text[] =
    "class,name,layout,dtype,cin,groups,size,kernel,separable,w_strides,pad,mode\n"
    EACH_LAYOUT("interleaved/rgb_3", "u8,3,3,1080x1920,3,no,0x0x3x1,same,reflect\n")
    EACH_LAYOUT("interleaved/rgb_gaussian_5", "u8,3,3,1080x1920,5,yes,0x0x0x1,same,reflect\n")
    EACH_LAYOUT("interleaved/rgba_gaussian_13", "u8,4,4,1080x1920,13,yes,0x0x0x1,same,reflect\n")
    EACH_LAYOUT("interleaved/rgb_f32_3", "f32,3,3,1080x1920,3,no,0x0x3x1,same,reflect\n")
    EACH_LAYOUT("interleaved/rgb_f32_7", "f32,3,3,1080x1920,7,no,0x0x7x1,same,reflect\n")
    EACH_LAYOUT("interleaved/rgb_f32_31", "f32,3,3,1080x1920,31,no,0x0x31x1,same,reflect\n")
    EACH_LAYOUT("interleaved/stereo_31", "i16,2,2,1000000,31,no,0x0x1,causal,zeros\n")
    EACH_LAYOUT("interleaved/stereo_1023", "i16,2,2,1000000,1023,no,,causal,zeros\n")
    EACH_LAYOUT("interleaved/iq_63", "f32,2,2,1000000,63,no,0x0x1,causal,zeros\n")
    "class,name,dtype,layout,cin,groups,size,kernel,separable,w_strides,pad,mode\n"
    EACH_TYPE("narrow/image_3", "first,1,1,2048x2048,3,no,,same,reflect\n")
    EACH_TYPE("narrow/image_7", "first,1,1,2048x2048,7,no,,same,reflect\n")
    EACH_TYPE("narrow/image_31", "first,1,1,2048x2048,31,no,,same,reflect\n")
    EACH_TYPE("narrow/rgb_gaussian_5", "last,3,3,1080x1920,5,yes,0x0x0x1,same,reflect\n")
    EACH_TYPE("narrow/gaussian_25", "first,1,1,2048x2048,25,yes,,same,reflect\n")
    EACH_TYPE("narrow/fir_15", "first,1,1,4000000,15,no,,causal,zeros\n")
    EACH_TYPE("narrow/fir_1023", "first,1,1,4000000,1023,no,,causal,zeros\n")
    "class,name,kernel,dtype,layout,cin,groups,size,separable,w_strides,pad,mode\n"
    EACH_WIDTH("box_width/image", "f32,first,1,1,2048x2048,box,,same,reflect\n")
    EACH_WIDTH("box_width/rgb", "u8,last,3,3,1080x1920,box,0x0x0x1,same,reflect\n")
    EACH_WIDTH("box_width/signal", "f32,first,1,1,4000000,box,,same,reflect\n");
// clang-format on

enum { MOST_VARIANTS = 8 };

static workloads table;

static int count_variants(const workload *first) {
    int count = 1;
    while (first + count < table.rows + table.count && strcmp(first[count].class_name, first->class_name) == 0)
        count++;
    return count;
}

/* Names each algorithm that is not the one before it. */
static void label_with_algorithms(bench_run *run, const bench_subject *subjects, int count) {
    char label[MOST_VARIANTS * 64] = "";
    for (int i = 0; i < count; i++) {
        const char *name = convolo_function_algorithm(subjects[i].function);
        size_t used = strlen(label);
        if (i == 0 || strcmp(name, convolo_function_algorithm(subjects[i - 1].function)) != 0)
            (void)snprintf(label + used, sizeof label - used, "%s%s: %s", i ? ", " : "", subjects[i].row->name, name);
    }
    bench_label(run, label);
}

static void show_ratios(bench_run *run, const void *data) {
    const workload *rows = data;
    int count = count_variants(rows);
    bench_subject subjects[MOST_VARIANTS] = {0};
    bench_contender contenders[MOST_VARIANTS];
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        ok = bench_subject_create(&subjects[i], run, &rows[i], rows[i].layout);
        if (ok)
            bench_subject_error(&subjects[i], run);
        contenders[i] = (bench_contender){bench_subject_run, &subjects[i]};
    }
    if (ok) {
        bench_take_turns(contenders, count);
        bench_set_time(run, contenders[0].seconds);
        label_with_algorithms(run, subjects, count);
        for (int i = 1; i < count; i++)
            bench_column(run, rows[i].name, contenders[i].seconds / contenders[0].seconds);
    }
    for (int i = 0; i < count; i++)
        bench_subject_destroy(&subjects[i]);
}

bool bench_register_ratios(void) {
    if (!workloads_parse(&table, "the table of ratios", table_text, &bench.options))
        return false;
    for (int i = 0; i < table.count; i += count_variants(&table.rows[i]))
        bench_register(table.rows[i].class_name, show_ratios, &table.rows[i]);
    return true;
}
