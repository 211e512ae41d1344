unit_tests += tests/test_adjoint tests/test_allocation tests/test_cases tests/test_concurrency tests/test_guards \
    tests/test_host tests/test_interface tests/test_random
test_support_sources += tests/support/arrays.c tests/support/arrays.h tests/support/check.c tests/support/check.h \
    tests/support/random_problem.c tests/support/random_problem.h tests/support/test.h

LDADD = libtestsupport.la libinternal.la $(kernel_libraries) $(library_dependencies) $(CMOCKA_LIBS)
libtestsupport_la_SOURCES = $(test_support_sources)
libtestsupport_la_LIBTOOLFLAGS = $(compile_once)

tests_test_allocation_LDFLAGS = -Wl,--wrap=posix_memalign,--wrap=free
tests_test_host_LDADD = libconvolo.la $(FFTW_LIBS) $(OPENBLAS_LIBS) $(CMOCKA_LIBS) -lm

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
