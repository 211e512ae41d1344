bench_sources += bench/busy.c bench/suites.h bench/ipp.h bench/ipp_checked.c bench/ratios.c bench/reference.c
bench_sources += bench/bounds.c bench/bounds.h bench/demonstrations.c bench/hard_data.c bench/harness.c bench/harness.h bench/ipp.c \
    bench/main.c bench/onednn.c bench/peers.h bench/rows.c bench/shim.cc bench/subject.c bench/subject.h
EXTRA_DIST += bench/workloads.tsv $(wildcard $(srcdir)/bench/races/*.py) bench/races/onednn_peer.c bench/workloads.py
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
