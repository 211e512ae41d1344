/* The commands of the convolo program. */
#ifndef CVL_CLI_COMMANDS_H
#define CVL_CLI_COMMANDS_H

/* argv[0] is the command's name. Each returns the exit status. */
int cli_run(int argc, char **argv);
int cli_info(int argc, char **argv);
int cli_tune(int argc, char **argv);
int cli_explain(int argc, char **argv);
int cli_tuning(int argc, char **argv);

#endif
