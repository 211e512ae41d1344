unit_tests += tests/test_adjoint tests/test_allocation tests/test_cases tests/test_concurrency tests/test_guards \
    tests/test_interface tests/test_random
test_support_sources += tests/support/arrays.c tests/support/arrays.h tests/support/check.c tests/support/check.h \
    tests/support/random_problem.c tests/support/random_problem.h tests/support/test.h

LDADD = libtestsupport.la libinternal.la $(kernel_libraries) $(library_dependencies) $(CMOCKA_LIBS)
libtestsupport_la_SOURCES = $(test_support_sources)
libtestsupport_la_LIBTOOLFLAGS = $(compile_once)

# Where the C library has no symbol versions, the linker wraps other libraries' calls too, so wrappers must be visible.
wrapping_cflags = $(AM_CFLAGS) -fvisibility=default
tests_test_allocation_CFLAGS = $(wrapping_cflags)
tests_test_allocation_LDFLAGS = -Wl,--wrap=posix_memalign,--wrap=free
tests_test_host_LDADD = libconvolo.la $(FFTW_LIBS) $(OPENBLAS_LIBS) $(CMOCKA_LIBS) -lm
# The same host, with the library's objects linked into it as the static library would be.
if HAVE_FFTW
unit_tests += tests/test_host tests/test_host_static
endif
tests_test_host_static_SOURCES = tests/test_host.c
tests_test_host_static_LDADD = $(FFTW_LIBS) $(OPENBLAS_LIBS) $(LDADD)
unit_tests += tests/test_backoff tests/test_threads
tests_test_threads_LDADD = libconvolo.la $(CMOCKA_LIBS) -lm
EXTRA_DIST += tests/support/process.h tests/previous/stored.py
# It links neither the library nor OpenMP, and loads them itself.
unit_tests += tests/test_loading
tests_test_loading_CFLAGS = $(filter-out $(OPENMP_CFLAGS),$(AM_CFLAGS))
tests_test_loading_LDFLAGS = -export-dynamic
tests_test_loading_LDADD = $(CMOCKA_LIBS) -ldl -lm
EXTRA_tests_test_loading_DEPENDENCIES = libconvolo.la

include tests/kernels/Makefile.am

EXTRA_PROGRAMS += tests/large
CLEANFILES += tests/large
.PHONY: check-large
check-large: tests/large
	tests/large

# Tests must not meet the user's own tuning files.
AM_TESTS_ENVIRONMENT = export XDG_CACHE_HOME='$(abs_builddir)/tests/no-cache'; \
    unset CONVOLO_TUNING CONVOLO_RECORD;

if HAVE_CMOCKA
check_LTLIBRARIES += libtestsupport.la
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
else
check-local:
	@echo 'The tests need cmocka: install the package libcmocka-dev, and configure again.' >&2; exit 1
endif

examples += examples/deconvolve
examples_deconvolve_LDADD = $(example_libraries)
