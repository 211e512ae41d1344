#!/usr/bin/env python3
"""Fits each algorithm's factors to measured times, and writes tune/cost_table.inc. Needs NumPy.

The factors have no units: they say how an algorithm's time compares with its counted work at the machine's rates. So
one fit pools any number of machines and instruction sets. Each adds its timings to a file of its own with --seconds,
under its calibrated rates; a file's features must then be refreshed on that machine whenever the counts change.
"""

from __future__ import annotations

import argparse
import itertools
import json
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tuner_trials import Json, call_seconds, generate, time_candidates

Array = NDArray[np.float64]

# These mirror core/work.h and tune/cost.c.
TRAFFIC_KINDS, KINDS = 5, 16
BYPASSED = 4
PACKING, ADAPTER, SHARING, BUSIEST_SHARE, REVISION, TRAITS = range(KINDS, KINDS + 6)
LARGEST_CORRECTION = 0.8

# A vector of unknowns: the logarithms of the factors of work, of overlapped traffic, of the adapter, of sharing and
# of a call; the serial share; the slopes.
ADAPTING, SHARE, CALL, SERIAL, SLOPES = range(KINDS + TRAFFIC_KINDS, KINDS + TRAFFIC_KINDS + 5)
UNFITTED = np.log([0.3, 0.7, 0.5, 0.3, 0.5, *[1] * (KINDS - TRAFFIC_KINDS), 0.7, 0.5, 0.5, 0.7, 0.5, 1, 3, 300])
USUAL_SERIAL_SHARE = 0.05

FEWEST_PROBLEMS = 8  # an algorithm timed on fewer is taken at its word
NOISE = 0.2  # of a logarithm; larger residuals count as outliers
FACTOR_STIFFNESS = 0.3  # how hard factors are pulled to their unfitted values
SLOPE_STIFFNESS = 1.8  # likewise for slopes: higher carries better to other machines, and fits this one less well
LEVEL_WEIGHT = 0.3  # of an error that all of a problem's candidates share, which changes no choice
QUIET_SHARE = 0.42  # of the problems are faster than predicted: under half, since slow spells only add time
CAUTION = 2  # of a time that was longer than predicted, so that erratic candidates must promise more
ROUNDS, DAMPING = 20, 0.05


@dataclass
class Samples:
    """One algorithm's candidates."""

    features: Array
    step_ns: Array
    nanoseconds: Array
    pack_nanoseconds: Array
    weight: Array
    problem: NDArray[np.int64]


Model = dict[str, tuple[Samples, Array]]


def evaluate(unknowns: Array, features: Array, step_ns: Array | float) -> tuple[Array, Array]:
    """Nanoseconds, as cvl_predict has them before the cost of waking threads, and their logarithms' derivatives."""
    factors = np.exp(unknowns[:ADAPTING])
    terms = np.hstack([features[:, :KINDS], features[:, :TRAFFIC_KINDS]]) * factors
    awaited, busy, fetched = np.hsplit(terms, [TRAFFIC_KINDS, KINDS])
    overlap = np.hypot(busy.sum(1), fetched.sum(1))[:, None] + 1e-9
    exponent = features[:, TRAITS:] @ unknowns[SLOPES:, None]
    correction = np.exp(np.clip(exponent, -LARGEST_CORRECTION, LARGEST_CORRECTION))
    own = (overlap + awaited.sum(1)[:, None]) * correction
    adapter = np.exp(unknowns[ADAPTING]) * features[:, [ADAPTER]]
    share = unknowns[SERIAL] + (1 - unknowns[SERIAL]) * features[:, [BUSIEST_SHARE]]
    call = np.exp(unknowns[CALL]) * np.broadcast_to(step_ns, len(features))[:, None]
    sharing = np.exp(unknowns[SHARE]) * features[:, [SHARING]]
    total = call + sharing + (own + adapter) * share
    pulls = np.hstack([awaited, *(part * part.sum(1)[:, None] / overlap for part in (busy, fetched))])
    slopes = features[:, TRAITS:] * own * (np.abs(exponent) < LARGEST_CORRECTION)
    serial = (own + adapter) * (1 - features[:, [BUSIEST_SHARE]])
    return total[:, 0], np.hstack(
        [pulls * correction * share, adapter * share, sharing, call, serial, slopes * share]
    ) / total


def predict(unknowns: Array, features: Array, step_ns: Array | float) -> Array:
    return evaluate(unknowns, features, step_ns)[0]


def improve(samples: Samples, levels: Array, unknowns: Array | None) -> Array:
    """One damped step of Gauss and Newton, in which outliers weigh less."""
    prior = np.concatenate([UNFITTED, [USUAL_SERIAL_SHARE], np.zeros(samples.features.shape[1] - TRAITS)])
    unknowns = prior if unknowns is None else unknowns
    stiffness = np.full_like(prior, SLOPE_STIFFNESS)
    stiffness[:CALL], stiffness[CALL], stiffness[SERIAL] = FACTOR_STIFFNESS, 0.1, 3
    stiffness[[BYPASSED, KINDS + BYPASSED]] = 5  # Its rate alone must be able to rule it out.
    predicted, slopes = evaluate(unknowns, samples.features, samples.step_ns)
    error = np.log(samples.nanoseconds / predicted) - levels[samples.problem]
    weighted = slopes.T * samples.weight**2 / np.sqrt(1 + (error / NOISE) ** 2) * np.where(error > 0, CAUTION, 1)
    pull = weighted @ error + stiffness**2 * (prior - unknowns)
    unknowns = unknowns + np.clip(np.linalg.solve(weighted @ slopes + np.diag(stiffness**2 + DAMPING), pull), -0.5, 0.5)
    unknowns[SERIAL] = np.clip(unknowns[SERIAL], 0, 2 * USUAL_SERIAL_SHARE)  # Few cores say little about many.
    return np.asarray(unknowns)


def gather(rows: list[Json]) -> dict[str, Samples]:
    """Contenders count most."""
    found = defaultdict(list)
    for number, row in enumerate(rows):
        best = min(call_seconds(row, c) for c in row["candidates"])
        for c in row["candidates"]:
            siblings = sum(other["priced_as"] == c["priced_as"] for other in row["candidates"])
            weight = (call_seconds(row, c) / best) ** -0.8 * siblings**-0.25
            found[c["priced_as"]].append(
                (c["features"], row["step_ns"], 1e9 * c["seconds"], 1e9 * c["pack_seconds"], weight, number)
            )
    gathered = {name: Samples(*map(np.array, zip(*listed, strict=True))) for name, listed in found.items()}
    return {name: s for name, s in gathered.items() if len(set(s.problem)) >= FEWEST_PROBLEMS}


def fit(rows: list[Json]) -> Model:
    """Fits the algorithms and the problems' levels in turn. A level also holds any slow spell of the machine."""
    gathered, levels = gather(rows), np.zeros(len(rows))
    model: Model = {}
    for _ in range(ROUNDS):
        model = {n: (s, improve(s, levels, model[n][1] if model else None)) for n, s in gathered.items()}
        error, weight = np.zeros(len(rows)), np.full(len(rows), 1e-9)
        for s, unknowns in model.values():
            off = np.log(s.nanoseconds / predict(unknowns, s.features, s.step_ns))
            np.add.at(error, s.problem, s.weight**2 * off)
            np.add.at(weight, s.problem, s.weight**2)
        levels = (1 - LEVEL_WEIGHT**2) * error / weight
        levels -= np.quantile(levels, QUIET_SHARE)
    return model


def pack_factor(samples: Samples) -> float:
    telling = samples.features[:, PACKING] > 500
    return (
        float(np.median(samples.pack_nanoseconds[telling] / samples.features[telling, PACKING])) if any(telling) else 1
    )


def predict_rows(rows: list[Json], model: Model) -> list[Json]:
    """Copies, with the model's predictions in place of the library's."""
    packs = {name: pack_factor(samples) for name, (samples, _) in model.items()}

    def predicted(row: Json, c: Json) -> Json:
        if c["priced_as"] not in model:
            return c
        run = predict(model[c["priced_as"]][1], np.array([c["features"]]), row["step_ns"])[0]
        packing = packs[c["priced_as"]] * c["features"][PACKING] * row.get("plan", False)
        return {**c, "predicted_seconds": 1e-9 * (run + packing) + c["waking_seconds"]}

    return [{**row, "candidates": [predicted(row, c) for c in row["candidates"]]} for row in rows]


def judge(title: str, rows: list[Json]) -> None:
    picks = [min(row["candidates"], key=lambda c: c["predicted_seconds"]) for row in rows]
    chosen = np.array([call_seconds(row, pick) for row, pick in zip(rows, picks, strict=True)])
    regret = chosen / [min(call_seconds(row, c) for c in row["candidates"]) for row in rows]
    near = np.abs(np.log(chosen / [pick["predicted_seconds"] for pick in picks])) < np.log(1.5)
    print(
        f"{title}: {regret.mean():.3f} times the best on average, {np.quantile(regret, 0.99):.2f} for 99%, "
        f"{regret.max():.2f} at worst; {near.mean():.0%} predicted within 1.5 times"
    )


def table_row(name: str, samples: Samples, unknowns: Array) -> str:
    def numbers(values: Array) -> str:
        lines = (values[i : i + 13] for i in range(0, len(values), 13))
        return ",\n   ".join(", ".join(f"{value:.3f}F" for value in line) for line in lines)

    head = numbers(
        np.array([np.exp(unknowns[CALL]), pack_factor(samples), *np.exp(unknowns[ADAPTING:CALL]), unknowns[SERIAL]])
    )
    lists = (np.exp(unknowns[:KINDS]), np.exp(unknowns[KINDS:ADAPTING]), unknowns[SLOPES:])
    body = ",\n  ".join(f"{{{numbers(values)}}}" for values in lists)
    return f'{{"{name}", {samples.features[0, REVISION]:.0f}, {{{head},\n  {body}}}}},\n'


def read(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def measure(options: argparse.Namespace, path: Path) -> None:
    rows = time_candidates(options.program, read(path), 0)
    problems = itertools.islice(generate(options.seed), len(rows), None)
    deadline = time.monotonic() + options.seconds
    while time.monotonic() < deadline:
        rows += time_candidates(options.program, itertools.islice(problems, 30), options.seconds_each)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+", help="files of timings")
    parser.add_argument("--seconds", type=float, help="only refresh the first file, and add timings for this long")
    parser.add_argument("--seconds-each", type=float, default=0.06, help="for one problem (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="of the generated problems (default: %(default)s)")
    parser.add_argument("--program", default="build/tests/time_candidates", help="default: %(default)s")
    parser.add_argument("--judge", type=Path, nargs="+", help="write no table, but judge the fit on these files")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "tune" / "cost_table.inc")
    options = parser.parse_args()
    if options.seconds is not None:
        measure(options, options.data[0])
        return

    rows = [row for path in options.data for row in read(path)]
    model = fit(rows)
    if not model:
        raise SystemExit(f"{len(rows)} problems are too few to fit")
    judge("the fit's own problems", predict_rows(rows, model))
    for path in options.judge or []:
        judge(str(path), predict_rows(read(path), model))
    if not options.judge:
        heading = "/* Written by scripts/fit_cost_model.py. See tune/cost.c. */\n"
        options.output.write_text(heading + "".join(table_row(name, *model[name]) for name in sorted(model)))
        print(f"Fitted {len(model)} algorithms to {len(rows)} problems, in {options.output}")


if __name__ == "__main__":
    main()
