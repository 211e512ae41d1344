#!/usr/bin/env python3
"""Fits the tuner's cost model to this machine, and writes tune/cost_table.inc. Needs NumPy and SciPy.

It times the candidates of generated problems, and fits each algorithm's factors to the logarithms of its times. Run
nothing else meanwhile. Then rebuild, and judge the result with check_tuner.py.

Times are scaled to the present table's, for each instruction set apart. So one fit can pool several of them, under
CONVOLO_ISA and with --data, and the algorithms that are taken at their word keep their place.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from tuner_trials import Json, generate

Array = NDArray[np.float64]

# These mirror tune/cost.h and tune/cost.c.
TERMS = 6
PACK_WORK, SHARE, REVISION, TRAITS = range(TERMS, TERMS + 4)
LARGEST_CORRECTION = 1.5
USUAL_CALL_NANOSECONDS = 100
USUAL_SERIAL_SHARE = 0.05
WAKING_NANOSECONDS = (4000, 200)

# A vector of unknowns: the logarithms of the work factors and of the call's cost, the serial share, the correction.
CALL, SERIAL, OFFSET, SLOPES = range(TERMS, TERMS + 4)

FEWEST_PROBLEMS = 8  # an algorithm timed on fewer keeps its present row
NOISE = 0.15  # of a logarithm; larger residuals count as outliers
FACTOR_STIFFNESS = 0.25  # how hard work factors are pulled to their present values, or to 1
SLOPE_STIFFNESS = 0.6  # likewise for slopes: higher generalises better from few problems


@dataclass
class Samples:
    """One algorithm's candidates."""

    features: Array
    nanoseconds: Array
    weight: Array
    pack_factor: float


def predict(unknowns: Array, features: Array) -> Array:
    """Nanoseconds, as cvl_predict has them before the cost of waking threads."""
    correction = unknowns[OFFSET] + features[:, TRAITS:] @ unknowns[SLOPES:]
    work = features[:, :TERMS] @ np.exp(unknowns[:TERMS])
    work *= np.exp(np.clip(correction, -LARGEST_CORRECTION, LARGEST_CORRECTION))
    share = unknowns[SERIAL] + (1 - unknowns[SERIAL]) * features[:, SHARE]
    return np.asarray(np.exp(unknowns[CALL]) + work * share)


def unfitted(feature_count: int) -> Array:
    unknowns = np.zeros(SLOPES + feature_count - TRAITS)
    unknowns[CALL], unknowns[SERIAL] = np.log(USUAL_CALL_NANOSECONDS), USUAL_SERIAL_SHARE
    return unknowns


@dataclass
class TableRow:
    text: str
    unknowns: Array


def read_table(path: Path) -> dict[str, TableRow]:
    rows = {}
    for found in re.finditer(r'^\{"(\w+)", \d+,(.*?)\}\},\n', path.read_text(), re.DOTALL | re.MULTILINE):
        call, _, serial, *rest = map(float, re.findall(r"-?\d+\.\d+", found[2]))
        rows[found[1]] = TableRow(found[0], np.array([*np.log(rest[:TERMS]), np.log(call), serial, *rest[TERMS:]]))
    return rows


def fit_algorithm(samples: Samples, present: TableRow | None) -> Array:
    start = present.unknowns if present else unfitted(samples.features.shape[1])
    stiffness = np.full_like(start, SLOPE_STIFFNESS)
    stiffness[:TERMS], stiffness[CALL], stiffness[OFFSET] = FACTOR_STIFFNESS, 0.1, 0.1

    def residuals(unknowns: Array) -> Array:
        error = np.log(predict(unknowns, samples.features) / samples.nanoseconds)
        softened = error * np.sqrt(2 / (np.sqrt(1 + (error / NOISE) ** 2) + 1))
        return np.concatenate([samples.weight * softened, stiffness * (unknowns - start)])

    low, high = np.full_like(start, -10), np.full_like(start, 10)
    low[SERIAL], high[SERIAL] = 0, USUAL_SERIAL_SHARE * 3  # Few cores say little about many.
    return np.asarray(least_squares(residuals, np.clip(start, low, high), bounds=(low, high), max_nfev=40, ftol=1e-4).x)


def gather(found: list[tuple[Json, float, int]], kept: float) -> Samples:
    """From (candidate, its problem's best time, its algorithm's candidates there). Contenders count most."""
    seconds = np.array([c["seconds"] for c, _, _ in found])
    ratio = seconds / np.array([best for _, best, _ in found])
    seconds = seconds ** (1 - kept) * np.array([c["predicted_seconds"] for c, _, _ in found]) ** kept
    siblings = np.array([count for _, _, count in found])
    packs = [
        1e9 * c["pack_seconds"] / c["features"][PACK_WORK]
        for c, _, _ in found
        if c["pack_seconds"] and c["features"][PACK_WORK] > 1000
    ]
    return Samples(
        features=np.array([c["features"] for c, _, _ in found]),
        nanoseconds=1e9 * seconds,
        weight=np.maximum(ratio, 1) ** -0.7 * siblings**-0.25,
        pack_factor=float(np.median(packs)) if packs else 1.0,
    )


def ranking(row: Json) -> list[Json]:
    return sorted(row["candidates"], key=lambda c: c["seconds"])


def fit(rows: list[Json], options: argparse.Namespace) -> dict[str, tuple[Samples, Array]]:
    found = defaultdict(list)
    problems = defaultdict(set)
    for row in rows:
        known = ranking(row)
        for c in known:
            siblings = sum(other["algorithm"] == c["algorithm"] for other in known)
            found[c["algorithm"]].append((c, known[0]["seconds"], siblings))
            problems[c["algorithm"]].add(id(row))
    kept = {name: row for name, row in read_table(options.output).items() if name not in options.afresh}
    names = [name for name in [*kept, *options.afresh] if len(problems[name]) >= FEWEST_PROBLEMS]
    samples = {name: gather(found[name], options.keep * (name in kept)) for name in names}
    return {name: (s, fit_algorithm(s, kept.get(name))) for name, s in samples.items()}


def regret(row: Json, model: dict[str, tuple[Samples, Array]]) -> float:
    """The time of the model's pick among the timed candidates, over the best."""

    def predicted(c: Json) -> float:
        if c["algorithm"] not in model:
            return float(1e9 * c["predicted_seconds"])
        unknowns = model[c["algorithm"]][1]
        waking = WAKING_NANOSECONDS[0] + WAKING_NANOSECONDS[1] * c["threads"] if c["threads"] > 1 else 0
        return float(predict(unknowns, np.array([c["features"]]))[0] + waking)

    return float(min(row["candidates"], key=predicted)["seconds"] / ranking(row)[0]["seconds"])


def cross_validate(rows: list[Json], options: argparse.Namespace, folds: int = 3) -> None:
    results = {"present table": [regret(row, {}) for row in rows], "fitted, held out": []}
    for fold in range(folds):
        model = fit([row for i, row in enumerate(rows) if i % folds != fold], options)
        results["fitted, held out"] += [regret(row, model) for row in rows[fold::folds]]
    for title, ratios in results.items():
        print(f"{title}: {np.mean(ratios):.3f} times the best on average, {max(ratios):.2f} at worst")


def table_row(name: str, samples: Samples, unknowns: Array) -> str:
    def numbers(values: Array) -> str:
        return ", ".join(f"{value:.4f}F" for value in values)

    head = numbers(np.array([np.exp(unknowns[CALL]), samples.pack_factor, unknowns[SERIAL]]))
    slopes = ",\n  ".join(numbers(unknowns[i : i + 12]) for i in range(SLOPES, len(unknowns), 12))
    return (
        f'{{"{name}", {samples.features[0, REVISION]:.0f}, {head},\n'
        f" {{{numbers(np.exp(unknowns[:TERMS]))}}}, {unknowns[OFFSET]:.4f}F,\n {{{slopes}}}}},\n"
    )


def scale_to_present_table(rows: list[Json]) -> None:
    winners = [ranking(row)[0] for row in rows]
    scale = float(np.median([c["predicted_seconds"] / c["seconds"] for c in winners] or [1]))
    for c in (c for row in rows for c in row["candidates"]):
        c.update({key: scale * c[key] for key in ("seconds", "pack_seconds")})


def measure(options: argparse.Namespace) -> list[Json]:
    rows: list[Json] = []
    # OpenBLAS's idle threads would otherwise spin through much of the next problem.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    deadline = time.monotonic() + options.seconds
    command = [options.program, str(options.seconds_each)]
    for table in generate(options.seed):
        if time.monotonic() >= deadline:
            break
        lines = subprocess.run(command, input=table, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
        rows += [row for row in map(json.loads, lines) if row["candidates"]]
        if sys.stderr.isatty():
            print(f"{len(rows)} problems", end="\r", file=sys.stderr)
    scale_to_present_table(rows)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/tests/time_candidates", help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=240, help="for measuring, in all (default: %(default)s)")
    parser.add_argument("--seconds-each", type=float, default=0.1, help="for one problem (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="of the generated problems (default: %(default)s)")
    parser.add_argument("--data", type=Path, help="add the measurements to this file, and fit all that it holds")
    parser.add_argument(
        "--keep", type=float, default=0, help="the weight, from 0 to 1, of what the present table knows"
    )
    parser.add_argument("--afresh", nargs="*", default=[], help="algorithms that are new, or have changed")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "tune" / "cost_table.inc")
    options = parser.parse_args()

    rows = measure(options)
    if options.data:
        with options.data.open("a") as data:
            data.writelines(json.dumps(row) + "\n" for row in rows)
        rows = [json.loads(line) for line in options.data.read_text().splitlines()]
    model = fit(rows, options)
    if not model:
        raise SystemExit(f"{len(rows)} problems are too few to fit: give more --seconds")
    cross_validate(rows, options)
    texts = {name: row.text for name, row in read_table(options.output).items()}
    texts |= {name: table_row(name, *fitted) for name, fitted in model.items()}
    heading = "/* Written by scripts/fit_cost_model.py. See tune/cost.h. */\n"
    options.output.write_text(heading + "".join(texts[name] for name in sorted(texts)))
    print(f"Fitted {len(model)} algorithms to {len(rows)} problems, in {options.output}")


if __name__ == "__main__":
    main()
