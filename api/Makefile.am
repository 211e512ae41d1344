library_sources += api/backends.h api/calibration.c api/calibration_probes.c api/calibration_probes.h api/choose.c \
    api/choose.h api/fft.c api/fft_arrays.c api/fft_arrays.h api/fft_kind.c api/fft_kind.h api/fft_layout.c \
    api/fft_layout.h api/fft_method.c api/fft_method.h api/fft_trial.c api/fft_trial.h api/function.c api/function.h \
    api/function_fields.c api/function_fields.h api/function_file.c api/function_ports.c api/function_weights.c \
    api/library.c api/match.c api/match.h api/match_run.c api/match_template.c api/one_shot.c api/options.c \
    api/options.h api/packing.c api/packing.h api/plan.c api/plan_cache.c api/plan_cache.h api/problem.c \
    api/problem_text.c api/program.c api/program.h api/program_run.c api/record.c api/record.h api/report.c \
    api/stand_in.c api/stand_in.h api/stream.c api/stream_bank.c api/stream_bank.h api/stream_kind.c api/stream_kind.h \
    api/tuning.c api/tuning.h api/tuning_entries.c api/ways.c api/ways.h api/workspace.c api/workspace.h

extra_cppflags += -DCVL_SITE_TUNING='"$(sysconfdir)/convolo/tuning.json"'
