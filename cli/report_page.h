/* Outcomes as a web page. */
#ifndef CVL_CLI_REPORT_PAGE_H
#define CVL_CLI_REPORT_PAGE_H

#include "cli/report.h"

/* Also measures the crossover from direct sums to transforms, under these options. */
bool cli_write_page(const char *path, const cli_outcomes *outcomes, const convolo_options *options);

#endif
