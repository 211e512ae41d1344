// Google Benchmark behind the C interface of bench/harness.h. Cases time themselves, so that the library and its peers
// are measured in one way and set up once; Google Benchmark selects, repeats and reports them.
#include "bench/harness.h"

#include <benchmark/benchmark.h>
#include <cstdlib>
#include <cstring>

struct bench_run {
    benchmark::State &state;
};

static bool any_failed = false;

void bench_register(const char *name, bench_case body, const void *data) {
    auto run_case = [body, data](benchmark::State &state) {
        while (state.KeepRunning()) {
            bench_run run{state};
            body(&run, data);
        }
    };
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it
    benchmark::RegisterBenchmark(name, run_case)->Iterations(1)->UseManualTime()->Unit(benchmark::kMicrosecond);
}

void bench_set_time(bench_run *run, double seconds) { run->state.SetIterationTime(seconds); }
void bench_column(bench_run *run, const char *name, double value) { run->state.counters[name] = value; }
void bench_label(bench_run *run, const char *text) { run->state.SetLabel(text); }

void bench_fail(bench_run *run, const char *message) {
    any_failed = true;
    run->state.SkipWithError(message);
}

// Google Benchmark takes a function for --help only from version 1.7 on.
void bench_take_flags(int *argc, char **argv, void (*print_help)(void)) {
    for (int i = 1; i < *argc; i++)
        if (std::strcmp(argv[i], "--help") == 0) {
            print_help();
            std::exit(EXIT_SUCCESS);
        }
    benchmark::Initialize(argc, argv);
    benchmark::AddCustomContext("convolo", convolo_version());
    benchmark::AddCustomContext("instruction_set", convolo_instruction_set());
}

bool bench_run_cases(void) {
    bool any_ran = benchmark::RunSpecifiedBenchmarks() > 0;
    benchmark::Shutdown();
    return any_ran && !any_failed;
}
