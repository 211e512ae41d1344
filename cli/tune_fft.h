/* convolo tune --fft. */
#ifndef CVL_CLI_TUNE_FFT_H
#define CVL_CLI_TUNE_FFT_H

int cli_tune_fft(int argc, char **argv);

#endif
