ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(builddir) -I$(srcdir) -I$(srcdir)/include $(FFTW_CFLAGS) $(OPENBLAS_CFLAGS) \
    $(JANSSON_CFLAGS) $(SNDFILE_CFLAGS) $(PNG_CFLAGS) $(CFITSIO_CFLAGS) $(TIFF_CFLAGS) $(SOXR_CFLAGS) \
    $(CMOCKA_CFLAGS) $(extra_cppflags)
AM_CFLAGS = -std=gnu11 -ffp-contract=off -fvisibility=hidden -pthread $(OPENMP_CFLAGS) $(DEBUG_CFLAGS) \
    -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
# Convenience libraries are compiled once, as position-independent code, for the shared and the static library alike.
compile_once = --tag=disable-static

# Each folder's fragment adds its own files to these. Headers go in the lists of sources.
library_sources =
kernel_sources =
formats_sources =
cli_sources =
bench_sources =
test_support_sources =
# cmocka programs: tests/test_x is built from tests/test_x.c, and may use the library's internals.
unit_tests =
extra_cppflags =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST =
EXTRA_PROGRAMS =
TESTS =
bin_PROGRAMS =
check_LTLIBRARIES =
check_PROGRAMS =
noinst_LTLIBRARIES = libinternal.la $(kernel_libraries)

libinternal_la_SOURCES = $(library_sources)
libinternal_la_LIBTOOLFLAGS = $(compile_once)
libinternal_la_LIBADD = $(own_fftw)

lib_LTLIBRARIES = libconvolo.la
libconvolo_la_SOURCES =
libconvolo_la_LIBADD = libinternal.la $(kernel_libraries) $(library_dependencies)
libconvolo_la_LDFLAGS = -version-info 1:0:1 -no-undefined -export-symbols-regex '^convolo_' $(RESIDENT_LDFLAGS)

include_HEADERS = include/convolo.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = convolo.pc

EXTRA_DIST += CHANGELOG.md LICENSE docs scripts .ci/run .clang-format .clang-tidy mypy.ini ruff.toml

dist-hook:
	rm -rf '$(distdir)/scripts/__pycache__'

# configure leaves this behind when it trips over the folder core/ while looking for core dumps.
DISTCLEANFILES = confdefs.h

include core/Makefile.am
include kernels/Makefile.am
include cpu/Makefile.am
include gpu/Makefile.am
include tune/Makefile.am
include api/Makefile.am
include fftw/Makefile.am
include formats/Makefile.am
include cli/Makefile.am
include python/Makefile.am
include bench/Makefile.am
include examples/Makefile.am
include packaging/Makefile.am
include tests/Makefile.am
