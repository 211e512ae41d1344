/* Where transforms overtake direct sums as a kernel grows: the measurement and its chart. */
#ifndef CVL_CLI_REPORT_CROSSOVER_H
#define CVL_CLI_REPORT_CROSSOVER_H

#include "cli/report.h"

#define CLI_SWEEPS 2
#define CLI_SWEEP_POINTS 8

typedef struct cli_sweep {
    const char *title;
    int rank;
    int64_t side;
    int64_t taps[CLI_SWEEP_POINTS];      /* on each axis */
    double seconds[2][CLI_SWEEP_POINTS]; /* direct, then FFT; 0 where none could be measured */
} cli_sweep;

/* A signal's and an image's. Takes a few seconds, and stores nothing. */
void cli_measure_sweeps(cli_sweep sweeps[CLI_SWEEPS], const convolo_options *given);
void cli_draw_sweep(FILE *to, const cli_sweep *sweep);

#endif
