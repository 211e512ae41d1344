cli_sources += cli/clashes.c cli/clashes.h cli/commands.h cli/flags.c cli/flags.h cli/geometry.c cli/geometry.h \
    cli/info.c cli/main.c cli/messages.c cli/messages.h cli/problems.c cli/problems.h cli/progress.c cli/progress.h \
    cli/report.c cli/report.h cli/report_crossover.c cli/report_crossover.h cli/report_data.c cli/report_page.c \
    cli/report_page.h cli/run.c cli/run.h cli/run_alpha.c cli/run_arrays.c cli/run_function.c cli/run_gain.c \
    cli/run_inputs.c cli/run_output.c cli/run_problem.c cli/run_shapes.c cli/run_stream.c cli/run_tiles.c cli/tune.c \
    cli/tune_fft.c cli/tune_fft.h cli/tune_rates.c cli/tune_rates.h cli/tuning.c cli/tuning_file.c cli/tuning_file.h

convolo_SOURCES = $(cli_sources)
convolo_LDADD = libformats.la libconvolo.la $(JANSSON_LIBS)

if BUILD_TOOLS
bin_PROGRAMS += convolo
endif
