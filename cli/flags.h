/* Table-driven flags over getopt_long. One table gives a command its parser and its --help. */
#ifndef CVL_CLI_FLAGS_H
#define CVL_CLI_FLAGS_H

#include "cli/messages.h"

typedef struct cli_flag cli_flag;
/* Stores `text` in flag->target, or says why it cannot and returns false. */
typedef bool cli_parser(const cli_flag *flag, const char *text);

struct cli_flag {
    const char *name;  /* without dashes; NULL ends a table */
    const char *value; /* as --help calls it; NULL for a switch */
    const char *help;
    cli_parser *parse;
    void *target;
    const char *const *choices; /* for cli_choice; NULL ends it */
    char letter;                /* the short form, or 0 */
};

/* The parsers, with the type of their target. */
cli_parser cli_switch;  /* bool */
cli_parser cli_text;    /* const char * */
cli_parser cli_count;   /* int, at least 1 */
cli_parser cli_seconds; /* double, above 0 */
cli_parser cli_bytes;   /* size_t; K, M and G are powers of 1024 */
cli_parser cli_choice;  /* int or an enum: the index in flag->choices */

typedef struct cli_syntax {
    const char *arguments; /* as the usage line shows them: "INPUT KERNEL -o OUTPUT" */
    const char *summary;
    int min_arguments, max_arguments;
    const cli_flag *flags;    /* the command's own, or NULL */
    const cli_flag *geometry; /* from cli_geometry_flags, or NULL */
    const cli_flag *planning; /* from cli_planning_flags, or NULL */
} cli_syntax;

/* Returns the index in argv of the first argument that is not a flag; the others follow it. Exits after --help, and
   with CLI_BAD_USAGE after a mistake. */
int cli_parse(int argc, char **argv, const cli_syntax *syntax);

/* The first flag of the table that cli_parse met, or NULL. */
const cli_flag *cli_first_given(const cli_flag *table);

/* For parsers of other kinds: whole texts as numbers, and the message for a value that will not do. */
bool cli_read_integer(const char *text, int64_t *value);
bool cli_read_real(const char *text, double *value);
int cli_find_choice(const char *const *choices, const char *text); /* -1 if absent */
bool cli_refuse(const cli_flag *flag, const char *text, const char *expected);

/* The flags that fill in convolo_options. */
typedef struct cli_planning {
    convolo_options options; /* ready to use, but for `tuning` */
    const char *tuning_path; /* --tuning, or NULL */
    cli_flag flags[9];
} cli_planning;

/* --algorithm, --threads, --effort, --device, --direct-only, --workspace-limit, --time-limit and --tuning. */
const cli_flag *cli_planning_flags(cli_planning *planning, convolo_effort default_effort);

#endif
