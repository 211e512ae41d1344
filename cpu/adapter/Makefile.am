library_sources += cpu/adapter/adapter.c cpu/adapter/adapter.h cpu/adapter/blocking.c cpu/adapter/blocking.h \
    cpu/adapter/exact.c cpu/adapter/in_place.c cpu/adapter/missing.c cpu/adapter/run.c cpu/adapter/weights.c \
    cpu/adapter/worker.h
kernel_sources += kernels/adapter/buffers.c kernels/adapter/buffers.h
test_support_sources += tests/support/stored.c tests/support/stored.h
unit_tests += tests/test_storage
