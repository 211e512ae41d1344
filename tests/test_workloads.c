/* Workloads tables as people save them, and as CONVOLO_RECORD writes them. */
#include "core/description.h"
#include "formats/workloads.h"
#include "tests/support/random_problem.h"
#include "tests/support/shell.h"
#include "tests/support/stored.h"
#include "tests/support/test.h"

#include <string.h>
#include <unistd.h>

static workloads parse(const char *text) {
    workloads table;
    if (!workloads_parse(&table, "t", text, NULL))
        fail_with("%s\nwas refused: %s", text, format_error());
    return table;
}

static void assert_same_problem(const convolo_problem *a, const convolo_problem *b) {
    for (convolo_array array = CONVOLO_ARRAY_X; array <= CONVOLO_ARRAY_Y; array++) {
        cvl_view views[2];
        assert_ok(cvl_description_view(a, array, &views[0]));
        assert_ok(cvl_description_view(b, array, &views[1]));
        assert_memory_equal(&views[0], &views[1], sizeof *views);
    }
    assert_true(a->type == b->type && a->operation == b->operation && a->flags == b->flags && a->groups == b->groups);
    assert_memory_equal(a->axis, b->axis, (size_t)a->rank * sizeof *a->axis);
    assert_memory_equal(&a->epilogue, &b->epilogue, sizeof a->epilogue);
    assert_memory_equal(a->storage, b->storage, sizeof a->storage);
    assert_memory_equal(a->fill, b->fill, sizeof a->fill);
    assert_int_equal(a->separable, b->separable);
}

TEST(every_way_of_saving_a_table_gives_the_same_row) {
    static const char *const forms[] = {
        "name,dtype,cin,size,kernel,pad\na b,f64,4,1000x20,3x3,same_lower",
        "name;dtype;cin;size;kernel;pad\r\n;;;;;\r\n\r\na b;f64;4;1000x20;3x3;same_lower\r\n",
        "\xef\xbb\xbfPAD, Kernel, Size, Cin, DType, Name\rSame Lower, 3, 1000 X 20, 4, F64, a b\r",
        "Layers, by size; \"draft\n\nname\tdtype\tcin\tsize\tkernel\tpad\n# a note\na b "
        "\tf64\t4\t1000x20\t3x3\tsame_lower\t\t\n",
        "sep=;\n;\"name\";\"type\";\"in channels\";\"size\";\"taps\";\"padding\"\n"
        ";\"a b\";float64;4.0;\"1E+03\xc3\x97"
        "20\";3*3;same-lower\xc2\xa0\n",
        "name,dtype,cin,size,kernel,pad,notes\na b,f64,4,1000x20,3x3,same_lower,\"one, \"\"two\"\"\nthree\"\n",
    };
    workloads clean = parse("name\tdtype\tcin\tsize\tkernel\tpad\na b\tf64\t4\t1000x20\t3x3\tsame_lower\n");
    assert_true(clean.rows[0].size[0] == 1000 && clean.rows[0].taps[1] == 3 && clean.rows[0].out_channels == 4);
    for (int i = 0; i < CVL_COUNT(forms); i++) {
        workloads table = parse(forms[i]);
        assert_int_equal(table.count, 1);
        assert_string_equal(table.rows[0].name, "a b");
        assert_string_equal(table.ignored, i == CVL_COUNT(forms) - 1 ? "notes" : "");
        assert_same_problem(table.rows[0].problem, clean.rows[0].problem);
        workloads_free(&table);
    }
    workloads_free(&clean);
}

TEST(each_setting_has_a_column) {
    workloads table =
        parse("dtype;out_dtype;size;kernel;separable;up;fill;nan;activation;scaled;residual;exact;truncate\n"
              "UInt8;i16;9x9x9x9;3x3x1x2;boxxBox x none X taps;;NaN;interpolate;Leaky ReLU:0,5;yes;1;;true\n"
              "i32;;9x9;3;yes;2x1;-4;;leaky_relu;;;yes\n");
    static const char *const expected[] = {
        " separable=box:3,box:3,none,taps:2 groups=1 fill=nan scaled residual nan=interpolate truncate x_storage=u8 "
        "y_storage=i16 residual_storage=u8 activation=leaky_relu:0.5",
        " up=2,1 separable=taps:3,taps:3 groups=1 fill=-4 exact x_storage=i32 y_storage=i32 residual_storage=i32 "
        "activation=leaky_relu:0.01"};
    for (int i = 0; i < CVL_COUNT(expected); i++) {
        char text[2048];
        assert_ok(convolo_problem_describe(table.rows[i].problem, text, sizeof text));
        assert_string_equal(strchr(strstr(text, "dilation"), ' '), expected[i]);
        assert_int_equal(table.rows[i].type, i ? CONVOLO_F64 : CONVOLO_F32);
    }
    workloads_free(&table);
}

TEST(cells_override_the_default_options_and_joined_tables_keep_their_headers) {
    workloads table;
    convolo_options defaults = {.struct_size = sizeof defaults, .threads = 3, .effort = CONVOLO_MEASURE};
    assert_true(
        workloads_parse(&table, "t", "size,kernel\n9,2\nkernel,size,threads,workspace_limit\n2,8,1,1.5K", &defaults));
    assert_string_equal(table.rows[1].name, "row_2");
    assert_true(table.rows[0].options.threads == 3 && table.rows[1].options.threads == 1 && table.rows[1].size[0] == 8);
    assert_true(table.rows[1].options.workspace_limit == 1536 && table.rows[1].options.effort == CONVOLO_MEASURE);
    workloads_free(&table);
}

TEST(a_fault_is_named_with_its_line_and_column) {
    static const char *const faults[][2] = {
        {"", "no header"},
        {"name,size\na,5", "no kernel column"},
        {"size,kernel\n", "no rows"},
        {"size,kernel,Size\n", "line 1, column 3: there is a size column already"},
        {"title\r\nsize,kernel\r\n\r\n9,2\r\n9,two\r\n",
         "line 5, column 2 (kernel) is \"two\": expected a whole number"},
        {"name,size,kernel\n\"a\nb\",9,2\nc,9,0", "line 4, column 3 (kernel) is \"0\": it must be at least 1"},
        {"size,kernel\n,3", "column 1 (size) is \"\": it needs a value"},
        {"size,kernel\n9x,3", "column 1 (size)"},
        {"size,kernel\n9x9x9x9x9x9x9x9x9,3", "more than 8 axes"},
        {"size,kernel,operation\n9x9x9x9,3,transposed", "column 1 (size) is \"9x9x9x9\": a rank above 3"},
        {"size,kernel,separable\n9x9,3,boxxnone", "column 3 (separable) is \"boxxnone\": axis 1 has 3 taps"},
        {"size,kernel,up,operation\n9,3,2,transposed", "column 3 (up)"},
        {"size,kernel,dtype,operation\n9,3,u8,weight_gradient", "column 3 (dtype)"},
        {"size,kernel,y_storage\n9,3,u4", "expected one of native, u8"},
        {"size,kernel,exact\n9,3,yes", "column 3 (exact) is \"yes\": an exact sum needs"},
        {"size,kernel,dtype,nan\n9,3,c64,interpolate", "column 4 (nan)"},
        {"size,kernel,fill\n9,3,1+2i", "column 3 (fill)"},
        {"size,kernel,activation\n9,3,relu:0.1", "only leaky_relu has a slope"},
        {"size,kernel,alpha\n9,3,nan", "column 3 (alpha)"},
        {"size,kernel,clamp_low\n9,3,nan", "column 3 (clamp_low)"},
        {"size,kernel,workspace_limit\n9,3,nan", "expected bytes"},
        {"size,kernel\nnan,3", "whole number"},
        {"size,kernel\n9,3x3", "it has 2 values, but the size has 1"},
        {"size,kernel\n2,3", "line 2, column 2 (kernel)"},
        {"size,kernel\n99999999999999999999,3", "too large"},
        {"size,kernel\n9999999999999,3", "column 1 (size)"},
        {"size;kernel\n1.000;1", "without separators"},
        {"size;kernel\n224,224;3", "put x between axes"},
        {"size,kernel\n9,2.5", "whole number"},
        {"size,kernel\n1,000,3", "column 3: \"3\" lies beyond"},
        {"size,kernel\n9,\"3\n9,3\n", "line 2, column 2: its quote is never closed"},
        {"size,kernel,mode\n9,3,mirror", "expected one of zeros, reflect"},
        {"size,kernel,pad\n9,3,-1", "column 3 (pad)"},
        {"size,kernel,cin,groups\n9,3,4,3", "column 4 (groups)"},
        {"size,kernel,operation,output_padding\n9,3,transposed,1", "column 4 (output_padding)"},
        {"size,kernel,y_strides\n9,3,1x1x0", "column 3 (y_strides)"},
        {"size,kernel,alpha\n9,3,1+2i", "column 3 (alpha)"},
        {"size,kernel,algorithm\n9,3,magic", "column 3 (algorithm)"},
        {"name,size,kernel\ncaf\xe9,9,3", "column 1 (name)"},
    };
    for (int i = 0; i < CVL_COUNT(faults); i++) {
        workloads table;
        if (workloads_parse(&table, "t", faults[i][0], NULL) || !strstr(format_error(), faults[i][1]))
            fail_with("%s\nshould give \"%s\", not \"%s\"", faults[i][0], faults[i][1], format_error());
    }
}

TEST(recording_writes_each_planned_problem_once_and_exactly) {
    workloads stated = parse(
        "operation,dtype,batch,cin,cout,groups,size,kernel,stride,dilation,output_padding,pad,mode,flip,conjugate,"
        "layout,x_strides,y_strides,w_strides,alpha,beta,clamp_low,threads,device,direct_only,workspace_limit,"
        "algorithm\n"
        ",c64,2,4,6,2,9x11,3x2,2x1,1x3,,1:4xcausal,reflectxcircular,yes,yes,nhwc,,,,0.1-3i,1e-7,,1,cpu,yes,1M,direct\n"
        ",f64,3,1,1,1,20,3,,,,full,,,,,0x0x-7,-100x0x2,0x0x-2,,,0,2\n"
        "transposed,,1,2,3,1,5,3,2,,1,1,,,,,,,,,,,1\n");
    setenv("CONVOLO_RECORD", "recorded.tsv", 1);
    for (int i = 0; i < 2 * stated.count; i++) {
        convolo_plan *plan = NULL;
        assert_ok(convolo_plan_create(&plan, stated.rows[i / 2].problem, &stated.rows[i / 2].options));
        convolo_plan_destroy(plan);
    }
    unsetenv("CONVOLO_RECORD");
    workloads recorded;
    assert_true(workloads_read(&recorded, "recorded.tsv", NULL));
    assert_int_equal(recorded.count, stated.count);
    assert_string_equal(recorded.ignored, "");
    assert_string_equal(recorded.rows[0].options.algorithm, "direct");
    for (int i = 0; i < stated.count; i++) {
        assert_same_problem(recorded.rows[i].problem, stated.rows[i].problem);
        assert_memory_equal(&recorded.rows[i].options, &stated.rows[i].options, offsetof(convolo_options, algorithm));
    }
    workloads_free(&recorded);
    workloads_free(&stated);
}

static void record(const char *path, const convolo_problem *problem) {
    convolo_plan *plan = NULL;
    setenv("CONVOLO_RECORD", path, 1);
    assert_ok(convolo_plan_create(&plan, problem, &(convolo_options){sizeof(convolo_options), .threads = 1}));
    unsetenv("CONVOLO_RECORD");
    convolo_plan_destroy(plan);
}

TEST(recording_keeps_every_setting) {
    test_random random = test_seed(67);
    for (int round = 0; round < test_rounds(100); round++) {
        convolo_problem problem = round % 4 ? test_random_problem((test_family)(round % TEST_FAMILIES), 0, 3e4, &random)
                                            : test_random_high_rank(3e4, &random);
        test_add_needs(&problem, &random);
        if (!(problem.flags & CONVOLO_SKIP_NAN) && !problem.has_iodims)
            problem.axis[0].stuffing = test_between(&random, 0, 2);
        unlink("all.tsv");
        record("all.tsv", &problem);
        workloads table;
        if (!workloads_read(&table, "all.tsv", NULL))
            fail_with("%s", format_error());
        for (int i = 0; i < problem.rank; i++) /* A named padding leaves these unread. */
            if (problem.axis[i].padding != CONVOLO_PAD_EXPLICIT)
                problem.axis[i].before = problem.axis[i].after = 0;
        assert_same_problem(table.rows[0].problem, &problem);
        workloads_free(&table);
    }
}

TEST(recording_goes_on_in_a_file_with_fewer_columns) {
    workloads stated = parse("size,kernel,dtype\n9,2\n9,2,u8\n9,3,f16\n"), recorded;
    record("new.tsv", stated.rows[0].problem);
    shell_ok("cut -f 1-30 new.tsv >old.tsv; head -n 1 old.tsv | grep -q 'algorithm$'");
    for (int i = 0; i < stated.count; i++)
        record("old.tsv", stated.rows[i].problem);
    shell_ok("test $(wc -l <old.tsv) = 5");
    assert_true(workloads_read(&recorded, "old.tsv", NULL));
    assert_int_equal(recorded.count, stated.count);
    for (int i = 0; i < stated.count; i++)
        assert_same_problem(recorded.rows[i].problem, stated.rows[i].problem);
    workloads_free(&recorded);
    workloads_free(&stated);
}

static void measure_without_failures(const workload *row) {
    convolo_report *report = NULL;
    const convolo_candidate *c = NULL;
    assert_ok(convolo_report_create(&report, row->problem, &row->options, 0));
    for (int d = 0; convolo_report_decision(report, d); d++)
        for (int i = 0; (c = convolo_report_candidate(report, d, i)); i++)
            if (c->verdict == CONVOLO_VERDICT_FAILED)
                fail_with("%s %s failed on %s: %s", c->algorithm, c->parameters,
                          convolo_report_decision(report, d)->problem, c->reason);
    convolo_report_destroy(report);
}

TEST(any_recorded_problem_is_tuned_without_false_alarms_and_is_then_a_hit) {
    test_random random = test_seed(66);
    for (int round = 0; round < test_rounds(96); round++) {
        convolo_operation operation = round % 2 ? (convolo_operation)test_between(&random, 0, 3) : CONVOLO_FORWARD;
        convolo_problem problem =
            test_random_problem((test_family)(round / 2 % TEST_FAMILIES), operation, 3e4, &random);
        convolo_options options = {
            .struct_size = sizeof options, .threads = 1, .device = CONVOLO_DEVICE_CPU, .time_limit = 0.01};
        convolo_report *report = NULL;
        workloads table;
        unlink("random.tsv");
        setenv("CONVOLO_RECORD", "random.tsv", 1);
        assert_ok(convolo_report_create(&report, &problem, &options, 0));
        convolo_report_destroy(report);
        unsetenv("CONVOLO_RECORD");

        options.effort = CONVOLO_EXHAUSTIVE;
        assert_ok(convolo_tuning_create(&options.tuning));
        if (!workloads_read(&table, "random.tsv", &options))
            fail_with("%s", format_error());
        measure_without_failures(&table.rows[0]);
        options.effort = CONVOLO_STORED_ONLY;
        for (unsigned flags = 0; flags <= CONVOLO_REPORT_PLAN; flags++) {
            assert_ok(convolo_report_create(&report, &problem, &options, flags));
            convolo_report_destroy(report);
        }
        convolo_tuning_destroy(options.tuning);
        workloads_free(&table);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_saving_a_table_gives_the_same_row),
        cmocka_unit_test(cells_override_the_default_options_and_joined_tables_keep_their_headers),
        cmocka_unit_test(a_fault_is_named_with_its_line_and_column),
        cmocka_unit_test(recording_writes_each_planned_problem_once_and_exactly),
        cmocka_unit_test(each_setting_has_a_column),
        cmocka_unit_test(recording_keeps_every_setting),
        cmocka_unit_test(recording_goes_on_in_a_file_with_fewer_columns),
        cmocka_unit_test(any_recorded_problem_is_tuned_without_false_alarms_and_is_then_a_hit),
    };
    return cmocka_run_group_tests(tests, shell_enter_scratch, shell_leave_scratch);
}
