library_sources += api/backends.h api/function.c api/function.h api/library.c api/one_shot.c api/options.c \
    api/options.h api/plan.c api/plan_cache.c api/plan_cache.h \
    api/problem.c api/program.c api/program.h api/program_run.c api/workspace.c api/workspace.h
library_sources += api/stand_in.c api/stand_in.h api/ways.c api/ways.h

library_sources += api/function_weights.c api/packing.c api/packing.h
unit_tests += tests/test_reshape

library_sources += api/match.c api/match.h api/match_run.c api/match_template.c
kernel_sources += kernels/match/doubles.h kernels/match/scores.c kernels/match/scores.h kernels/match/windows.c \
    kernels/match/windows.h
unit_tests += tests/test_match
