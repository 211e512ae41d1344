/* Plans a problem only to report on its choices. */
#include "tune/report.h"
#include "api/program.h"
#include "core/memory.h"
#include "core/status.h"

convolo_status convolo_report_create(convolo_report **report, const convolo_problem *problem,
                                     const convolo_options *options, unsigned flags) {
    CVL_REQUIRE(report);
    *report = NULL;
    CVL_REQUIRE(problem);
    if (flags & ~(unsigned)(CONVOLO_REPORT_PLAN | CONVOLO_REPORT_FRESH))
        return cvl_invalid("flags is %u, which has unknown bits", flags);
    convolo_report *made = cvl_allocate_zeroed(sizeof *made);
    if (!made)
        return CONVOLO_OUT_OF_MEMORY;
    made->flags = flags;
    cvl_program program;
    convolo_report *outer = cvl_watch_choices(made);
    convolo_status status = cvl_program_create(&program, problem, options, !(flags & CONVOLO_REPORT_PLAN), NULL);
    cvl_watch_choices(outer);
    cvl_program_destroy(&program);
    if (status == CONVOLO_OK)
        *report = made;
    else
        convolo_report_destroy(made);
    return status;
}
