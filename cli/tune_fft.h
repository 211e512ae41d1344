/* convolo tune --fft. */
#ifndef CVL_CLI_TUNE_FFT_H
#define CVL_CLI_TUNE_FFT_H

#include <stdbool.h>

/* Both take the whole of the tune command's arguments. The second returns the exit status. */
bool cli_asks_for_fft(int argc, char **argv);
int cli_tune_fft(int argc, char **argv);

#endif
