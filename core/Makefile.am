library_sources += core/adjoint.c core/adjoint.h core/algorithm.c core/algorithm.h core/arithmetic.h core/array.h \
    core/backoff.c core/backoff.h core/border.h core/border_folds.c core/border_folds.h core/call.h core/description.c \
    core/description.h core/disturbance.c core/disturbance.h core/draft.c core/draft.h core/file.c core/file.h \
    core/float_mode.h core/library.c core/library.h core/lowering.c core/lowering.h core/machine.c core/machine.h \
    core/memory.c core/memory.h core/openmp.c core/openmp.h core/padding.c core/padding.h core/parallel.c \
    core/parallel.h core/phases.c core/phases.h core/problem.c core/problem.h core/rates.c core/rates.h \
    core/reference.c core/reference.h core/reference_storage.c core/resolve.c core/round_off.h core/status.c \
    core/status.h core/steps.c core/steps.h core/system.c core/system.h core/transform.c core/transform.h core/view.c \
    core/view.h core/winograd_error.c core/winograd_error.h core/winograd_matrices.c core/winograd_matrices.h \
    core/winograd_points.h core/work.c core/work.h
