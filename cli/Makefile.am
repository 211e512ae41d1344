library_sources += api/function_fields.c api/function_fields.h api/function_file.c api/function_ports.c \
    api/problem_text.c core/draft.c core/draft.h

formats_sources += formats/array.c formats/array.h formats/audio_extent.c formats/audio_extent.h \
    formats/audio_reader.c formats/audio_writer.c formats/error.c formats/error.h formats/fits.h formats/fits_reader.c \
    formats/fits_writer.c formats/format.c formats/format.h formats/input.c formats/input.h formats/metadata.c \
    formats/metadata.h formats/named_kernel.c formats/named_kernel.h formats/npy.c formats/output.c formats/output.h \
    formats/png.c formats/raw.c formats/readers.h formats/resample.c formats/resample.h formats/samples.c \
    formats/samples.h formats/sink.c formats/sink.h formats/source.c formats/source.h formats/speakers.c \
    formats/speakers.h formats/storage.c formats/stored.c formats/stored.h formats/text.c formats/text.h \
    formats/text_array.c formats/text_dialect.c formats/text_dialect.h formats/tiff_file.c formats/tiff_file.h formats/tiff_reader.c \
    formats/tiff_writer.c formats/writers.h
cli_sources += cli/clashes.c cli/clashes.h cli/cli.h cli/flags.c cli/flags.h cli/geometry.c cli/geometry.h \
    cli/info.c cli/main.c cli/progress.c cli/progress.h cli/run.c cli/run.h cli/run_alpha.c cli/run_arrays.c \
    cli/run_function.c cli/run_inputs.c cli/run_output.c cli/run_shapes.c cli/run_stream.c cli/run_tiles.c

# The shared library exports only its interface, so the tools have their own copy of the drafts.
libformats_la_SOURCES = $(formats_sources) core/draft.c
libformats_la_LIBADD = $(SNDFILE_LIBS) $(PNG_LIBS) $(CFITSIO_LIBS) $(TIFF_LIBS) $(SOXR_LIBS) $(CSV_LIBS) -lm
libformats_la_LIBTOOLFLAGS = $(compile_once)
convolo_SOURCES = $(cli_sources)
convolo_LDADD = libformats.la libconvolo.la $(JANSSON_LIBS)

unit_tests += tests/test_function_file
test_support_sources += tests/support/shell.c tests/support/shell.h
EXTRA_DIST += tests/fixtures/format1.cvl tests/fixtures/format2.cvl

# These drive the program, and read its files.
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

if BUILD_TOOLS
noinst_LTLIBRARIES += libformats.la
bin_PROGRAMS += convolo
if HAVE_CMOCKA
check_LTLIBRARIES += libtestfiles.la
unit_tests += tests/test_fits tests/test_limits tests/test_npy tests/test_png tests/test_run tests/test_run_media \
    tests/test_saving tests/test_sound_files tests/test_text_kernels tests/test_tiff
endif
endif

include examples/Makefile.am
include packaging/Makefile.am
include tests/fuzz/Makefile.am
