extra_cppflags += -DCVL_SITE_TUNING='"$(sysconfdir)/convolo/tuning.json"'

library_sources += api/calibration.c api/calibration_probes.c api/calibration_probes.h api/choose.c api/choose.h \
    api/record.c api/tuning.c api/tuning.h
library_sources += tune/convolution.c tune/convolution.h tune/convolution_trial.c tune/cost.c tune/cost.h \
    tune/cost_table.inc tune/decide.c tune/decide.h tune/document.c \
    tune/document.h tune/document_rates.c tune/field.c tune/field.h tune/file.c tune/file.h tune/key.c tune/key.h \
    tune/kind.h tune/kinship.c tune/kinship.h tune/measure.c tune/measure.h tune/recall.c tune/recall.h tune/report.c \
    tune/report.h tune/search.c tune/search.h tune/store.c tune/store.h tune/text.c tune/text.h tune/trial.c \
    tune/trial.h tune/trial_arrays.c tune/trial_arrays.h tune/turns.c tune/turns.h
formats_sources += formats/workload_cell.c formats/workload_cell.h formats/workload_row.c formats/workload_row.h \
    formats/workloads.c formats/workloads.h
cli_sources += cli/problems.c cli/problems.h cli/report.c cli/report.h cli/report_crossover.c cli/report_crossover.h \
    cli/report_data.c cli/report_page.c cli/tune.c cli/tune_rates.c cli/tune_rates.h \
    cli/tuning.c cli/tuning_file.c cli/tuning_file.h
EXTRA_DIST += tests/fixtures/tuning1.json

check_PROGRAMS += examples/tuning
TESTS += examples/tuning
examples_tuning_LDADD = $(example_libraries)

unit_tests += tests/test_busy_machine tests/test_measure tests/test_rates tests/test_search tests/test_tuning_file
tests_test_workloads_LDADD = libformats.la $(LDADD)
if BUILD_TOOLS
unit_tests += tests/test_tune_commands tests/test_workloads
endif

# For scripts/fit_cost_model.py.
EXTRA_PROGRAMS += tests/time_candidates
CLEANFILES += tests/time_candidates
tests_time_candidates_LDADD = libformats.la libinternal.la $(kernel_libraries) $(library_dependencies)
