# scripts/fuzz builds these with Clang, and runs them.
EXTRA_PROGRAMS += tests/fuzz/function tests/fuzz/npy tests/fuzz/problem tests/fuzz/sound tests/fuzz/table \
    tests/fuzz/text tests/fuzz/tuning
EXTRA_DIST += tests/fuzz/fuzz.h tests/fuzz/seeds

fuzz_libraries = libformats.la libinternal.la $(kernel_libraries) $(library_dependencies)
tests_fuzz_function_LDADD = $(fuzz_libraries)
tests_fuzz_npy_LDADD = $(fuzz_libraries)
tests_fuzz_problem_LDADD = $(fuzz_libraries)
tests_fuzz_sound_LDADD = $(fuzz_libraries)
tests_fuzz_table_LDADD = $(fuzz_libraries)
tests_fuzz_text_LDADD = $(fuzz_libraries)
tests_fuzz_tuning_LDADD = $(fuzz_libraries)
tests_fuzz_function_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_npy_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_problem_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_sound_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_table_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_text_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_tuning_LDFLAGS = -fsanitize=fuzzer
