/* convolo tune --calibrate: measures this machine's rates, and stores them in the tuning file. */
#include "cli/tune_rates.h"

#include "cli/report.h"
#include "cli/tuning_file.h"

static void print_rate(void *built_in, const char *name, double value) {
    const json_t *usual = json_object_get(built_in, name);
    printf("    %-24s %9.3f %9.3f\n", name, value, usual ? json_number_value(usual) : 1);
}

static void add_rate(void *object, const char *name, double value) {
    json_object_set_new(object, name, json_real(value));
}

static bool print_rates(convolo_tuning *tuning, bool as_json) {
    convolo_tuning *empty = NULL;
    if (!cli_check(convolo_tuning_create(&empty)))
        return false;
    json_t *rates = json_object();
    convolo_tuning_rates(as_json ? tuning : empty, add_rate, rates);
    convolo_tuning_destroy(empty);
    if (as_json)
        return cli_print_json(json_pack("{s:s, s:s, s:o}", "processor", convolo_processor_name(), "instruction_set",
                                        convolo_instruction_set(), "rates", rates));
    printf("%s, %s\n    %-24s %9s %9s\n", convolo_processor_name(), convolo_instruction_set(), "", "measured",
           "built in");
    convolo_tuning_rates(tuning, print_rate, rates);
    json_decref(rates);
    return true;
}

static bool calibrate(cli_planning *planning, bool as_json, bool saves) {
    if (saves && !cli_tuning_path(planning))
        return cli_fail("there is no home folder for the tuning file: give --tuning FILE");
    if ((saves || planning->tuning_path) && !cli_tuning_open(planning, false))
        return false;
    cli_cancel_on_interrupt(&planning->options);
    if (!cli_check(convolo_tuning_calibrate(planning->options.tuning, &planning->options)) ||
        !print_rates(planning->options.tuning, as_json) || (saves && !cli_tuning_save(planning)))
        return false;
    if (saves && !as_json)
        printf("The rates are in %s\n", cli_tuning_path(planning));
    return true;
}

int cli_tune_rates(int argc, char **argv) {
    cli_planning planning = {.options = {sizeof planning.options}};
    bool asked = false, as_json = false, no_save = false;
    const cli_flag flags[] = {
        {"calibrate", NULL, "measure the rates", cli_switch, &asked},
        {"tuning", "FILE", "add them to this file, instead of the default one", cli_text, &planning.tuning_path},
        {"threads", "N", "the team on which sharing is timed", cli_count, &planning.options.threads},
        {"time-limit", "SECONDS", "take about this long, instead of 7.5", cli_seconds, &planning.options.time_limit},
        {"json", NULL, "print one JSON document instead of text", cli_switch, &as_json},
        {"no-save", NULL, "leave the tuning file as it is", cli_switch, &no_save},
        {0}};
    const cli_syntax syntax = {.arguments = "--calibrate",
                               .summary = "Measures this machine's rates, from which the default effort predicts, and "
                                          "stores them.",
                               .flags = flags};
    cli_parse(argc, argv, &syntax);
    const bool good = calibrate(&planning, as_json, !no_save);
    cli_tuning_close(&planning);
    return cli_interrupted() ? CLI_INTERRUPTED : good ? CLI_OK : CLI_FAILED;
}
