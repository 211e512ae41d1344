"""What a race yields, and the file that keeps a heat: a line of JSON for its stamp, then one for each row."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .catalog import Race, Setting


class WrongResult(Exception):
    """A side's output failed its check, so its time means nothing."""


class BadFile(Exception):
    """A file of results, or a page, cannot be used as it is."""


def check(who: str, error: float, bound: float) -> None:
    if not error <= bound:
        raise WrongResult(f"{who} is wrong: the error is {error:.2g}, and may be {bound:.2g}")


@dataclass(frozen=True)
class Options:
    """What a race is asked for. Anything but the defaults after `threads` makes it a trial."""

    race: str
    threads: int
    rows: tuple[str, ...] = ()
    table: str | None = None
    effort: str = "estimate"
    seed: int = 0


@dataclass(frozen=True)
class Outcome:
    figures: dict[str, float] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    fault: str = ""


class Entry(NamedTuple):
    name: str
    kind: str  # its class
    run: Callable[[], Outcome]


class Result(NamedTuple):
    name: str
    kind: str
    figures: dict[str, float]
    notes: dict[str, str]
    fault: str


class Stamp(NamedTuple):
    date: str
    machine: str
    instruction_set: str
    versions: dict[str, str]


class Heat(NamedTuple):
    stamp: Stamp
    results: list[Result]


Heats = dict[Setting, Heat]


def path_of(folder: Path, race: Race, setting: Setting) -> Path:
    return folder / f"{race.name}-{setting.name}.jsonl"


def as_line(record: Stamp | Result) -> str:
    return json.dumps(record._asdict()) + "\n"


def read_heat(path: Path) -> Heat:
    try:
        stamp, *results = map(json.loads, path.read_text(encoding="utf-8").splitlines())
        return Heat(Stamp(**stamp), [Result(**result) for result in results])
    except (ValueError, TypeError) as error:
        raise BadFile(f"{path} is damaged: delete it, or run that race again ({error})") from error


def read_heats(folder: Path, race: Race) -> Heats:
    """Those that have finished."""
    paths = {setting: path_of(folder, race, setting) for setting in race.settings}
    return {setting: read_heat(path) for setting, path in paths.items() if path.exists()}
