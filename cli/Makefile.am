library_sources += api/function_file.c api/function_ports.c api/problem_text.c

formats_sources += formats/array.c formats/array.h formats/audio.c formats/audio.h formats/error.c formats/error.h \
    formats/image.c formats/image.h formats/npy.c formats/npy.h formats/output.c formats/output.h formats/samples.c \
    formats/samples.h formats/sink.c formats/sink.h formats/source.c formats/source.h
cli_sources += cli/cli.h cli/flags.c cli/flags.h cli/geometry.c cli/geometry.h cli/info.c cli/main.c cli/run.c \
    cli/run.h cli/run_arrays.c cli/run_function.c cli/run_shapes.c cli/run_stream.c

libformats_la_SOURCES = $(formats_sources)
libformats_la_LIBADD = $(SNDFILE_LIBS) $(PNG_LIBS) $(CSV_LIBS) -lm
libformats_la_LIBTOOLFLAGS = $(compile_once)
convolo_SOURCES = $(cli_sources)
convolo_LDADD = libformats.la libconvolo.la $(JANSSON_LIBS)

if BUILD_TOOLS
noinst_LTLIBRARIES += libformats.la
bin_PROGRAMS += convolo
endif

include examples/Makefile.am
