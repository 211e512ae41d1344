"""The races that are cases of the C benchmark. It checks the results and takes turns by itself."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator

import workloads

from .catalog import RATIO
from .programs import built, output_of
from .results import Entry, Options, Outcome, WrongResult

# A race's cases, and the seconds of each timing.
CASES = {
    "fft_layouts": ("^fft/", 0.05),
    "streams": ("^stream/", 0.2),
    "storage": ("^(narrow|interleaved|box_width)/", 0.1),
    "costs": ("^(overhead|scaling|border|busy)/", 0.1),
}
# The columns that each class reports, in their order.
COLUMNS = {
    "stream": ["cpu_of_zita", "p99.9_of_block"],
    "narrow": ["u8", "i8", "u16", "i16", "f16", "bf16"],
    "interleaved": ["interleaved"],
    "box_width": ["3", "31", "101", "301"],
    "overhead": ["ns"],
    "scaling": ["time_10x", "workspace", "workspace_10x"],
    "border": ["reflect", "replicate", "circular", "symmetric"],
    "busy": ["idle_x", "busy_x"],
}
SUFFIX = "/iterations:"  # Google Benchmark appends it to a case's name


def benchmark(pattern: str, *flags: str) -> str:
    done = output_of(built("convolo-bench"), "--table", str(workloads.TABLE), f"--benchmark_filter={pattern}", *flags)
    if not done.stdout:
        raise RuntimeError(f"convolo-bench ended with {done.returncode}: {done.stderr}")
    return done.stdout


def race(case: str, options: Options) -> Outcome:
    flags = ["--threads", str(options.threads), "--effort", options.effort, "--seconds", str(CASES[options.race][1])]
    text = benchmark(f"^{case}{SUFFIX}", *flags, "--benchmark_format=json")
    (found,) = json.JSONDecoder().raw_decode(text)[0]["benchmarks"]
    if found.get("error_occurred"):
        raise WrongResult(found["error_message"])
    notes = {"algorithm": found["label"]} if "label" in found else {}
    if case.startswith("fft/"):
        return Outcome({RATIO: found["speedup"], "ms": found["real_time"] / 1e3}, notes)
    return Outcome({column: found[column] for column in COLUMNS[case.split("/")[0]]}, notes)


def entries(options: Options) -> Iterator[Entry]:
    for line in benchmark(CASES[options.race][0], "--benchmark_list_tests").splitlines():
        case = line.split(SUFFIX)[0]
        kind, name = case.removeprefix("fft/").split("/", 1)
        if kind == "batch":  # each kind of transform and each type has its own target
            kind = name.rsplit("_", 1)[0]
        yield Entry(name, kind, functools.partial(race, case, options))
