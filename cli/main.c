/* The convolo program: picks the command. */
#include "cli/commands.h"
#include "cli/messages.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static const struct command {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"run", "convolve an array, a sound or an image with a kernel", cli_run},
    {"tune", "time the candidate algorithms for a table of problems", cli_tune},
    {"explain", "show the candidates for one problem, and why one is chosen", cli_explain},
    {"tuning", "inspect and maintain a tuning file", cli_tuning},
    {"info", "describe this build and machine, or a file", cli_info},
    {0},
};

static int print_usage(FILE *to, int status) {
    fputs("Usage: convolo COMMAND [ARGUMENT...]\n\nCommands:\n", to);
    for (const struct command *command = commands; command->name; command++)
        fprintf(to, "  %-9s %s\n", command->name, command->summary);
    fputs("\n'convolo COMMAND --help' lists a command's flags; 'convolo --version' prints the version.\n", to);
    return status;
}

static int dispatch(int argc, char **argv) {
    if (argc == 0)
        return print_usage(stderr, CLI_BAD_USAGE);
    if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help"))
        return print_usage(stdout, CLI_OK);
    if (!strcmp(argv[0], "--version")) {
        printf("convolo %s\n", convolo_version());
        return CLI_OK;
    }
    for (const struct command *command = commands; command->name; command++)
        if (!strcmp(argv[0], command->name))
            return command->run(argc, argv);
    cli_say("there is no command '%s'", argv[0]);
    return print_usage(stderr, CLI_BAD_USAGE);
}

int main(int argc, char **argv) {
    signal(SIGXFSZ, SIG_IGN); /* a file size limit then fails a write, as a full disk does */
    int status = dispatch(argc - 1, argv + 1);
    if (status == CLI_OK && (fflush(stdout) != 0 || ferror(stdout))) {
        cli_say("cannot write the standard output: %s", strerror(errno));
        return CLI_FAILED;
    }
    return status;
}
