unit_tests += tests/test_kernels
tests_test_kernels_SOURCES = tests/kernels/frame.h tests/kernels/main.c tests/kernels/buffers.c \
    tests/kernels/coverage.c tests/kernels/peak.c tests/kernels/problems.c tests/kernels/rates.c
# The checks: one file for each folder of kernels/.
tests_test_kernels_SOURCES += tests/kernels/adapter.c tests/kernels/columns.c tests/kernels/dense.c tests/kernels/filter.c \
    tests/kernels/gradient.c tests/kernels/guard.c tests/kernels/io.c tests/kernels/lines.c tests/kernels/match.c \
    tests/kernels/plain.c tests/kernels/resample.c tests/kernels/spectral.c tests/kernels/stream.c \
    tests/kernels/transform.c
