#!/usr/bin/env python3
"""Holds the built library's tuner to its targets, and fails if it misses one. Run nothing else meanwhile.

estimate: its choice averages within 15% of the measured best, is never twice as slow, and takes under a millisecond.
measure:  its choice averages within 5% of the exhaustive search's, and takes about two seconds at most.
"""

from __future__ import annotations

import argparse
import itertools
import statistics
from dataclasses import dataclass
from pathlib import Path

from tuner_trials import Json, candidates, explain, generate


@dataclass
class Target:
    judge: str  # the effort whose timings rank the candidates
    mean_ratio: float
    worst_ratio: float
    choosing_seconds: float


TARGETS = {"estimate": Target("measure", 1.15, 2, 1e-3), "measure": Target("exhaustive", 1.05, float("inf"), 2.2)}


def identity(candidate: Json) -> str:
    return f"{candidate['algorithm']} {candidate['parameters']} threads={candidate['threads']}"


def compare(row: Json, judged: Json) -> tuple[float, float]:
    """The choice's time over the best, both from the judge's one search; and the seconds spent on choosing."""
    choice, ranking = candidates(row)[0], candidates(judged)
    timed = {identity(c): c["seconds"] for c in ranking}
    # The judge's own choice need not hold the best sample.
    best = min((c for c in ranking if c["seconds"] and c["verdict"] != "failed"), key=lambda c: c["seconds"])
    seconds = timed.get(identity(choice)) or choice["seconds"] or float("inf")
    ratio, choosing = max(seconds / best["seconds"], 1), row["decisions"][0]["choosing_seconds"]
    verdict = f"{choice['algorithm']}, and the best is {best['algorithm']}" if ratio > 1 else choice["algorithm"]
    print(f"{row['name']:<22} {ratio:5.2f}x  chosen in {1e3 * choosing:7.2f} ms  {verdict}", flush=True)
    return ratio, choosing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("effort", choices=TARGETS)
    parser.add_argument("--program", default="build/convolo", help="the convolo program (default: %(default)s)")
    parser.add_argument("--table", type=Path, help="a workloads table, instead of generated problems")
    parser.add_argument("--rows", help="only the table's rows with these names or classes")
    parser.add_argument("--threads", help="for the table's rows")
    parser.add_argument("--tables", type=int, default=4, help="of 18 generated problems each (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1000, help="not the fit's (default: %(default)s)")
    parser.add_argument("--judge-seconds", help="the time limit of each search that ranks the candidates")
    options = parser.parse_args()

    target = TARGETS[options.effort]
    tables = [options.table.read_text()] if options.table else itertools.islice(generate(options.seed), options.tables)
    flags = [f"--{name}={getattr(options, name)}" for name in ("rows", "threads") if getattr(options, name)]
    limit = [f"--time-limit={options.judge_seconds}"] if options.judge_seconds else []
    results = []
    for table in tables:
        rows = explain(options.program, table, f"--effort={options.effort}", *flags)
        judged = explain(options.program, table, f"--effort={target.judge}", *flags, *limit)
        results += [compare(*pair) for pair in zip(rows, judged, strict=True)]

    ratios, times = zip(*results, strict=True)
    mean, worst, slowest = statistics.fmean(ratios), max(ratios), max(times)
    print(f"{len(ratios)} problems: {mean:.3f} times the best on average, {worst:.2f} at worst")
    print(f"choosing took {1e3 * statistics.median(times):.2f} ms at the median, {1e3 * slowest:.2f} ms at most")
    if mean > target.mean_ratio or worst >= target.worst_ratio or slowest > target.choosing_seconds:
        raise SystemExit(f"{options.effort} misses its targets")


if __name__ == "__main__":
    main()
