/* The tuning that a command reads and adds to, and Ctrl-C while it measures. */
#ifndef CVL_CLI_TUNING_FILE_H
#define CVL_CLI_TUNING_FILE_H

#include "cli/flags.h"

#define CLI_INTERRUPTED 130
#define CLI_TRIES_WHEN_BUSY 3
#define CLI_WAS_BUSY "other work took the cores, so the thread count is predicted; tune again when they are idle"

/* Sets options.tuning to hold just the file of --tuning; without that flag, the library's own tuning serves. Fails for
   a damaged file, and for a missing one that `must_exist`. */
bool cli_tuning_open(cli_planning *planning, bool must_exist);
bool cli_tuning_save(const cli_planning *planning);
void cli_tuning_close(cli_planning *planning);
/* The file of --tuning, else the default one; NULL for a user without a home. */
const char *cli_tuning_path(const cli_planning *planning);

/* From now on Ctrl-C cancels measuring under these options, instead of ending the process. */
void cli_cancel_on_interrupt(convolo_options *options);
bool cli_interrupted(void);

#endif
