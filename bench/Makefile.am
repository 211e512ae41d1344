bench_sources += bench/bounds.c bench/bounds.h bench/busy.c bench/demonstrations.c bench/hard_data.c \
    bench/harness.c bench/harness.h bench/ipp.c bench/ipp.h bench/ipp_checked.c bench/main.c bench/onednn.c \
    bench/peers.h bench/ratios.c bench/reference.c bench/rows.c bench/shim.cc bench/stream.c bench/subject.c \
    bench/subject.h bench/suites.h bench/zita.cc bench/zita.h
if HAVE_FFTW
bench_sources += bench/fft.c
endif
EXTRA_DIST += bench/workloads.tsv bench/races/onednn_peer.c $(wildcard $(srcdir)/bench/*.py $(srcdir)/bench/races/*.py)
EXTRA_PROGRAMS += convolo-bench
CLEANFILES += convolo-bench$(EXEEXT)

convolo_bench_SOURCES = $(bench_sources)
convolo_bench_CXXFLAGS = -Wall -Wextra $(BENCHMARK_CFLAGS) $(OPENMP_CFLAGS)
convolo_bench_LDADD = libformats.la libconvolo.la $(BENCHMARK_LIBS) $(ONEDNN_LIBS) $(ZITA_LIBS) $(FFTW_LIBS) -ldl -lm

# BENCH_FLAGS go to the program: make bench BENCH_FLAGS='--threads 2 --benchmark_filter=^image/'
.PHONY: bench
if HAVE_BENCHMARK
bench: convolo-bench$(EXEEXT)
	./convolo-bench --table '$(srcdir)/bench/workloads.tsv' \
	    --benchmark_counters_tabular=true $(BENCH_FLAGS)
else
bench:
	@echo 'The benchmark needs Google Benchmark: install the package libbenchmark-dev, and configure again.' >&2; exit 1
endif
