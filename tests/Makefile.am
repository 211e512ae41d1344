unit_tests += tests/test_adjoint tests/test_allocation tests/test_backoff tests/test_busy_machine tests/test_cases \
    tests/test_concurrency tests/test_fft tests/test_fft_plans tests/test_fftw_programs tests/test_filter \
    tests/test_function_file tests/test_guards tests/test_hard_data tests/test_interface tests/test_layers \
    tests/test_lines tests/test_loading tests/test_match tests/test_measure tests/test_random tests/test_rates \
    tests/test_resample tests/test_reshape tests/test_search tests/test_separable tests/test_spectral \
    tests/test_storage tests/test_stream tests/test_threads tests/test_tuning_file tests/test_ways
test_support_sources += tests/support/arrays.c tests/support/arrays.h tests/support/check.c tests/support/check.h \
    tests/support/hard_data.c tests/support/hard_data.h tests/support/process.h tests/support/random_problem.c \
    tests/support/random_problem.h tests/support/shell.c tests/support/shell.h tests/support/stored.c \
    tests/support/stored.h tests/support/test.h
EXTRA_DIST += tests/fixtures tests/package tests/previous/stored.py tests/python/check_wheel \
    $(wildcard $(srcdir)/tests/python/*.py) tests/test_docs.sh tests/test_instruction_sets.sh

LDADD = libtestsupport.la libinternal.la $(kernel_libraries) $(library_dependencies) $(CMOCKA_LIBS)
libtestsupport_la_SOURCES = $(test_support_sources)
libtestsupport_la_LIBTOOLFLAGS = $(compile_once)

# ---- Tests that replace functions ----

# Where the C library has no symbol versions, the linker wraps other libraries' calls too, so wrappers must be visible.
wrapping_cflags = $(AM_CFLAGS) -fvisibility=default
tests_test_allocation_CFLAGS = $(wrapping_cflags)
tests_test_allocation_LDFLAGS = -Wl,--wrap=posix_memalign,--wrap=free
tests_test_stream_CFLAGS = $(wrapping_cflags)
tests_test_stream_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=memalign,--wrap=posix_memalign \
    -Wl,--wrap=pthread_mutex_lock
tests_test_ways_LDFLAGS = -Wl,--wrap=cvl_choose_lowering

# ---- Tests that link as a user's program would ----

tests_test_threads_LDADD = libconvolo.la $(CMOCKA_LIBS) -lm
tests_test_fftw_programs_LDADD = libconvolo_fftw.la $(CMOCKA_LIBS) -lm
if HAVE_ZITA
unit_tests += tests/test_fftw_client
tests_test_fftw_client_SOURCES = tests/test_fftw_client.cc
tests_test_fftw_client_LDADD = libconvolo_fftw.la $(ZITA_LIBS)
endif
if HAVE_FFTW
unit_tests += tests/test_host tests/test_host_static
endif
tests_test_host_LDADD = libconvolo.la $(FFTW_LIBS) $(OPENBLAS_LIBS) $(CMOCKA_LIBS) -lm
# The same host, with the library's objects linked into it as the static library would be.
tests_test_host_static_SOURCES = tests/test_host.c
tests_test_host_static_LDADD = $(FFTW_LIBS) $(OPENBLAS_LIBS) $(LDADD)
# It links neither the library nor OpenMP, and loads them itself.
tests_test_loading_CFLAGS = $(filter-out $(OPENMP_CFLAGS),$(AM_CFLAGS))
tests_test_loading_LDFLAGS = -export-dynamic
tests_test_loading_LDADD = $(CMOCKA_LIBS) -ldl -lm
EXTRA_tests_test_loading_DEPENDENCIES = libconvolo.la

# ---- Tests that drive the program, and read its files ----

libtestfiles_la_SOURCES = tests/support/files.c tests/support/files.h
libtestfiles_la_LIBADD = libformats.la
libtestfiles_la_LIBTOOLFLAGS = $(compile_once)
program_test_libraries = libtestfiles.la $(LDADD)
tests_test_fits_LDADD = $(program_test_libraries)
tests_test_limits_LDADD = $(program_test_libraries)
tests_test_npy_LDADD = $(program_test_libraries)
tests_test_png_LDADD = $(program_test_libraries)
tests_test_run_LDADD = $(program_test_libraries)
tests_test_run_media_LDADD = $(program_test_libraries)
tests_test_saving_LDADD = $(program_test_libraries)
tests_test_sound_files_LDADD = $(program_test_libraries)
tests_test_text_kernels_LDADD = $(program_test_libraries)
tests_test_tiff_LDADD = $(program_test_libraries)
tests_test_workloads_LDADD = libformats.la $(LDADD)

if BUILD_TOOLS
TESTS += tests/test_docs.sh
if HAVE_CMOCKA
check_LTLIBRARIES += libtestfiles.la
unit_tests += tests/test_fits tests/test_limits tests/test_npy tests/test_png tests/test_run tests/test_run_media \
    tests/test_saving tests/test_sound_files tests/test_text_kernels tests/test_tiff tests/test_tune_commands \
    tests/test_tune_fft tests/test_workloads
endif
endif

# ---- Programs that `make check` leaves out ----

# time_candidates is for scripts/fit_cost_model.py.
EXTRA_PROGRAMS += tests/large tests/time_candidates
CLEANFILES += tests/large tests/time_candidates
tests_time_candidates_LDADD = libformats.la libinternal.la $(kernel_libraries) $(library_dependencies)
.PHONY: check-large
check-large: tests/large
	tests/large

include tests/fuzz/Makefile.am
include tests/gpu/Makefile.am
include tests/kernels/Makefile.am

# Tests must not meet the user's own tuning files.
AM_TESTS_ENVIRONMENT = export XDG_CACHE_HOME='$(abs_builddir)/tests/no-cache'; \
    unset CONVOLO_TUNING CONVOLO_RECORD;

if HAVE_CMOCKA
check_LTLIBRARIES += libtestsupport.la
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests) tests/test_instruction_sets.sh
else
check-local:
	@echo 'The tests need cmocka: install the package libcmocka-dev, and configure again.' >&2; exit 1
endif
