"""Holds results to their race's targets."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .catalog import RATIO, Limit, Race
from .results import Result


class Standing(NamedTuple):
    """Of a class, or of any other rows. One failed row leaves them without a mean."""

    mean: float | None
    worst: Result
    lost: int  # rows on which a peer is faster, or that failed


def ratio_of(result: Result) -> float:
    return 0 if result.fault else result.figures[RATIO]


def standing(results: Sequence[Result]) -> Standing:
    ratios = [ratio_of(result) for result in results]
    mean = statistics.geometric_mean(ratios) if all(ratios) else None
    return Standing(mean, min(results, key=ratio_of), sum(ratio < 1 for ratio in ratios))


def by_class(race: Race, results: Iterable[Result]) -> dict[str, list[Result]]:
    """In the order of the race's targets."""
    classes: dict[str, list[Result]] = {kind: [] for kind in race.targets}
    for result in results:
        classes.setdefault(result.kind, []).append(result)
    return {kind: rows for kind, rows in classes.items() if rows}


def broken_limit(race: Race, result: Result, figure: str) -> Limit | None:
    covering = (limit for limit in race.limits if limit.covers(figure, f"{result.kind}/{result.name}"))
    return next((limit for limit in covering if not limit.least <= result.figures[figure] <= limit.most), None)


def misses(race: Race, results: Sequence[Result]) -> dict[str, list[str]]:
    """Each way of missing a target, with the classes or rows that do."""
    found: dict[str, list[str]] = {}
    for kind, rows in by_class(race, results).items():
        if kind in race.targets and (mean := standing(rows).mean) is not None and mean < race.targets[kind]:
            found.setdefault("class mean under its target", []).append(kind)
    for result in results:
        for limit in dict.fromkeys(broken_limit(race, result, figure) for figure in result.figures):
            if limit:
                found.setdefault(limit.breach, []).append(result.name)
    return found
