# Each is a short program that needs no arguments and checks its own result.
examples = examples/deconvolve examples/function examples/network examples/one_shot examples/plan examples/stream \
    examples/tuning
example_libraries = libconvolo.la -lm
examples_deconvolve_LDADD = $(example_libraries)
examples_function_LDADD = $(example_libraries)
examples_network_LDADD = $(example_libraries)
examples_one_shot_LDADD = $(example_libraries)
examples_plan_LDADD = $(example_libraries)
examples_stream_LDADD = $(example_libraries)
examples_tuning_LDADD = $(example_libraries)

check_PROGRAMS += $(examples)
TESTS += $(examples)
