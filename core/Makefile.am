library_sources += core/adjoint.c core/algorithm.c core/algorithm.h core/arithmetic.h core/array.h core/border.h \
    core/description.c core/description.h core/file.c core/file.h core/lowering.c core/lowering.h core/machine.c core/machine.h \
    core/memory.c core/memory.h core/padding.c core/parallel.c core/parallel.h core/phases.c core/phases.h \
    core/problem.c core/problem.h core/reference.c core/reference.h core/reference_storage.c core/resolve.c \
    core/status.c core/status.h core/view.c core/view.h
library_sources += core/backoff.c core/backoff.h core/call.h core/disturbance.c core/disturbance.h core/float_mode.h \
    core/library.c core/library.h core/openmp.c core/openmp.h core/system.c core/system.h
library_sources += core/rates.c core/rates.h core/work.c core/work.h
library_sources += core/round_off.h core/winograd_error.c core/winograd_error.h core/winograd_matrices.c \
    core/winograd_matrices.h core/winograd_points.h
