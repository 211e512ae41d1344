/* Measures a problem once, saves the choice, and plans from the file without measuring. */
#include <convolo.h>

#include <stdio.h>
#include <stdlib.h>

static void check(convolo_status status) {
    if (status != CONVOLO_OK) {
        fprintf(stderr, "%s\n", convolo_last_error());
        exit(1);
    }
}

int main(void) {
    const char *path = "example-tuning.json";
    const int64_t size[] = {256, 256}, taps[] = {11, 11};
    convolo_problem *problem = NULL;
    check(convolo_problem_create(&problem, CONVOLO_F32, 2, size, taps));

    /* Once, on a machine like those that will run the program. */
    convolo_options options = {.struct_size = sizeof options, .effort = CONVOLO_MEASURE, .time_limit = 0.2};
    convolo_report *report = NULL;
    check(convolo_tuning_create(&options.tuning));
    check(convolo_report_create(&report, problem, &options, CONVOLO_REPORT_PLAN));
    const convolo_candidate *c = NULL;
    for (int i = 0; i < 5 && (c = convolo_report_candidate(report, 0, i)) && c->seconds > 0; i++)
        printf("%8.1f us  %s %s\n", 1e6 * c->seconds, c->algorithm, c->parameters);
    check(convolo_tuning_save(options.tuning, path));
    convolo_report_destroy(report);
    convolo_tuning_destroy(options.tuning);

    /* In the program. */
    convolo_plan *plan = NULL;
    options.effort = CONVOLO_STORED_ONLY;
    check(convolo_tuning_create(&options.tuning));
    check(convolo_tuning_load(options.tuning, path));
    check(convolo_plan_create(&plan, problem, &options));
    printf("planned %s from %s\n", convolo_plan_algorithm(plan), path);

    convolo_plan_destroy(plan);
    convolo_tuning_destroy(options.tuning);
    convolo_problem_destroy(problem);
    return remove(path) != 0;
}
