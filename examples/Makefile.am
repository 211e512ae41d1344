# Each is a short program that needs no arguments and checks its own result.
examples = examples/function examples/network examples/one_shot examples/plan examples/stream
example_libraries = libconvolo.la -lm
examples_function_LDADD = $(example_libraries)
examples_network_LDADD = $(example_libraries)
examples_one_shot_LDADD = $(example_libraries)
examples_plan_LDADD = $(example_libraries)
examples_stream_LDADD = $(example_libraries)

check_PROGRAMS += $(examples)
TESTS += $(examples)
