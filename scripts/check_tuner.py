#!/usr/bin/env python3
"""Holds the default choice to its targets on generated problems, and fails on a miss. Run nothing else meanwhile.

A long search times every plausible candidate. Its best and the default choice are then timed again, taking turns, since
the best of many timings is partly luck.
"""

from __future__ import annotations

import argparse
import itertools
import os
import statistics
from collections import defaultdict

from tuner_trials import Json, call_seconds, generate, time_candidates

# The choice's time over the best: on average, and at worst.
TARGETS = {"built in": (1.06, 1.4), "calibrated": (1.04, 1.25)}
NEAR, NEAR_SHARE = 1.5, 0.9  # of predicted times to measured ones
CHOOSING_SECONDS = 1e-3


def finalists(row: Json) -> Json:
    chosen = min(row["candidates"], key=lambda c: c["predicted_seconds"])
    best = min(row["candidates"], key=lambda c: call_seconds(row, c))
    return {**row, "candidates": [chosen] if best is chosen else [chosen, best]}


def regret(row: Json) -> float:
    return max(call_seconds(row, row["candidates"][0]) / call_seconds(row, row["candidates"][-1]), 1)


def is_near(row: Json) -> bool:
    chosen = row["candidates"][0]
    return bool(1 / NEAR < chosen["predicted_seconds"] / call_seconds(row, chosen) < NEAR)


def describe(candidate: Json) -> str:
    return f"{candidate['algorithm']} {[p for p in candidate['parameters'] if p]} on {candidate['threads']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--program", default="build/tests/time_candidates", help="default: %(default)s")
    parser.add_argument("--tuning", help="a file with calibrated rates, in place of the built-in ones")
    parser.add_argument("--problems", type=int, default=300, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1000, help="not the fit's (default: %(default)s)")
    parser.add_argument("--seconds-each", type=float, default=0.1, help="of each search (default: %(default)s)")
    options = parser.parse_args()

    tuning = options.tuning or os.devnull
    problems = itertools.islice(generate(options.seed), options.problems)
    searched = time_candidates(options.program, problems, options.seconds_each, CONVOLO_TUNING=tuning)
    finals = [finalists(row) for row in searched]
    contested = [row for row in finals if len(row["candidates"]) > 1]
    rows = [row for row in finals if len(row["candidates"]) == 1]
    rows += time_candidates(options.program, contested, options.seconds_each / 2, CONVOLO_TUNING=tuning)

    for row in sorted(rows, key=regret)[-8:]:
        print(f"{row['name']:<28} {regret(row):5.2f}  {' against '.join(map(describe, row['candidates']))}")
    by_class = defaultdict(list)
    for row in rows:
        by_class[row["name"].rsplit("_", 2)[0]].append(regret(row))
    print(", ".join(f"{name} {statistics.fmean(ratios):.2f}" for name, ratios in sorted(by_class.items())))

    most_mean, most_worst = TARGETS["calibrated" if options.tuning else "built in"]
    mean, worst = statistics.fmean(map(regret, rows)), max(map(regret, rows))
    beyond, near = sum(regret(row) > most_worst for row in rows), statistics.fmean(map(is_near, rows))
    choosing = sorted(row["listing_seconds"] for row in rows)
    print(
        f"{len(rows)} problems: {mean:.3f} times the best on average, {worst:.2f} at worst, {beyond} over {most_worst}"
    )
    print(f"{near:.0%} were predicted within {NEAR} times")
    print(
        f"choosing took {1e3 * statistics.median(choosing):.2f} ms at the median, {1e3 * choosing[-1]:.2f} ms at most"
    )
    if mean > most_mean or beyond or near < NEAR_SHARE or choosing[-1] > CHOOSING_SECONDS:
        raise SystemExit("the default choice misses its targets")


if __name__ == "__main__":
    main()
