/* Opens and saves a command's tuning. */
#include "cli/tuning_file.h"

#include <signal.h>
#include <unistd.h>

#define INSISTENT_INTERRUPTS 3 /* end the process even in the middle of a long run */

static volatile sig_atomic_t interrupts;

const char *cli_tuning_path(const cli_planning *planning) {
    return planning->tuning_path ? planning->tuning_path : convolo_tuning_default_path();
}

bool cli_tuning_open(cli_planning *planning, bool must_exist) {
    if (planning->tuning_path && !cli_check(convolo_tuning_create(&planning->options.tuning)))
        return false;
    const char *path = cli_tuning_path(planning);
    convolo_status status = path ? convolo_tuning_load(planning->options.tuning, path) : CONVOLO_OK;
    return (status == CONVOLO_NOT_FOUND && !(must_exist && planning->tuning_path)) || cli_check(status);
}

bool cli_tuning_save(const cli_planning *planning) {
    return cli_check(convolo_tuning_save(planning->options.tuning, planning->tuning_path));
}

void cli_tuning_close(cli_planning *planning) {
    convolo_tuning_destroy(planning->options.tuning);
    planning->options.tuning = NULL;
}

static void note_interrupt(int signal_number) {
    (void)signal_number;
    if (++interrupts >= INSISTENT_INTERRUPTS)
        _exit(CLI_INTERRUPTED);
}

bool cli_interrupted(void) { return interrupts > 0; }

static int is_cancelled(void *data) {
    (void)data;
    return cli_interrupted();
}

void cli_cancel_on_interrupt(convolo_options *options) {
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt, .sa_flags = SA_RESTART}, NULL);
    options->cancelled = is_cancelled;
}
