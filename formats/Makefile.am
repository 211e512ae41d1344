formats_sources += formats/array.c formats/array.h formats/audio_extent.c formats/audio_extent.h \
    formats/audio_reader.c formats/audio_writer.c formats/error.c formats/error.h formats/fits.h formats/fits_reader.c \
    formats/fits_writer.c formats/format.c formats/format.h formats/input.c formats/input.h formats/metadata.c \
    formats/metadata.h formats/named_kernel.c formats/named_kernel.h formats/npy.c formats/output.c formats/output.h \
    formats/png.c formats/raw.c formats/readers.h formats/resample.c formats/resample.h formats/samples.c \
    formats/samples.h formats/sink.c formats/sink.h formats/sink_types.h formats/source.c formats/source.h \
    formats/source_types.h formats/speakers.c formats/speakers.h formats/storage.c formats/stored.c formats/stored.h \
    formats/text.c formats/text.h formats/text_array.c formats/text_dialect.c formats/text_dialect.h \
    formats/tiff_file.c formats/tiff_file.h formats/tiff_reader.c formats/tiff_writer.c formats/workload_cell.c \
    formats/workload_cell.h formats/workload_columns.c formats/workload_columns.h formats/workload_row.c \
    formats/workload_row.h formats/workloads.c formats/workloads.h formats/writers.h

# The shared library exports only its interface, so the tools have their own copy of the drafts.
libformats_la_SOURCES = $(formats_sources) core/draft.c
libformats_la_LIBADD = $(SNDFILE_LIBS) $(PNG_LIBS) $(CFITSIO_LIBS) $(TIFF_LIBS) $(SOXR_LIBS) $(CSV_LIBS) -lm
libformats_la_LIBTOOLFLAGS = $(compile_once)

if BUILD_TOOLS
noinst_LTLIBRARIES += libformats.la
endif
