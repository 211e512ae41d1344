library_sources += api/function_file.c api/function_ports.c api/problem_text.c core/draft.c core/draft.h

formats_sources += formats/array.c formats/array.h formats/audio.c formats/audio.h formats/error.c formats/error.h \
    formats/image.c formats/image.h formats/npy.c formats/npy.h formats/output.c formats/output.h formats/samples.c \
    formats/samples.h formats/sink.c formats/sink.h formats/source.c formats/source.h
cli_sources += cli/clashes.c cli/clashes.h cli/cli.h cli/flags.c cli/flags.h cli/geometry.c cli/geometry.h cli/info.c cli/main.c cli/run.c \
    cli/run.h cli/run_arrays.c cli/run_function.c cli/run_shapes.c cli/run_stream.c

# The shared library exports only its interface, so the tools have their own copy of the drafts.
libformats_la_SOURCES = $(formats_sources) core/draft.c
libformats_la_LIBADD = $(SNDFILE_LIBS) $(PNG_LIBS) $(CSV_LIBS) -lm
libformats_la_LIBTOOLFLAGS = $(compile_once)
convolo_SOURCES = $(cli_sources)
convolo_LDADD = libformats.la libconvolo.la $(JANSSON_LIBS)

unit_tests += tests/test_function_file
test_support_sources += tests/support/shell.c tests/support/shell.h
EXTRA_DIST += tests/fixtures/format1.cvl

# These drive the program, and read its files.
libtestfiles_la_SOURCES = tests/support/files.c tests/support/files.h
libtestfiles_la_LIBADD = libformats.la
libtestfiles_la_LIBTOOLFLAGS = $(compile_once)
program_test_libraries = libtestfiles.la $(LDADD)
tests_test_limits_LDADD = $(program_test_libraries)
tests_test_npy_LDADD = $(program_test_libraries)
tests_test_run_LDADD = $(program_test_libraries)
tests_test_run_media_LDADD = $(program_test_libraries)
tests_test_saving_LDADD = $(program_test_libraries)

if BUILD_TOOLS
noinst_LTLIBRARIES += libformats.la
bin_PROGRAMS += convolo
if HAVE_CMOCKA
check_LTLIBRARIES += libtestfiles.la
unit_tests += tests/test_limits tests/test_npy tests/test_run tests/test_run_media tests/test_saving
endif
endif

include examples/Makefile.am
include packaging/Makefile.am
include tests/fuzz/Makefile.am
