"""The default choice against the best of all plausible candidates, as scripts/check_tuner.py finds it."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from .programs import built, output_of
from .results import Entry, Options, Outcome

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "check_tuner.py"
FIRST_SEED = 2000  # past those that the cost model was fitted on
SECONDS_EACH = 0.06
FIGURES = {
    "mean": r"([\d.]+) times the best on average",
    "worst": r"([\d.]+) at worst",
    "problems over 1.4": r"(\d+) over 1\.4",
    "% predicted within 1.5 times": r"(\d+)% were predicted within 1\.5",
    "choosing, median ms": r"([\d.]+) ms at the median",
    "choosing, most ms": r"([\d.]+) ms at most",
}


def race(program: str, seed: int) -> Outcome:
    flags = ["--program", program, "--seed", str(FIRST_SEED + seed), "--seconds-each", str(SECONDS_EACH)]
    done = output_of(sys.executable, str(SCRIPT), *flags)
    print(done.stdout, end="")
    figures: dict[str, float] = {}
    for name, pattern in FIGURES.items():
        if not (found := re.search(pattern, done.stdout)):
            raise RuntimeError(f"{SCRIPT.name} did not report its {name}: {done.stderr[-300:]}")
        figures[name] = int(found[1]) if found[1].isdigit() else float(found[1])
    return Outcome(figures)


def entries(options: Options) -> Iterator[Entry]:
    yield Entry("built in", "rates", functools.partial(race, built("tests/time_candidates"), options.seed))
