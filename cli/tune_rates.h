/* convolo tune --calibrate. */
#ifndef CVL_CLI_TUNE_RATES_H
#define CVL_CLI_TUNE_RATES_H

int cli_tune_rates(int argc, char **argv);

#endif
