"""Writes the kept results into the manual, or a trial's into a report of its own."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from . import chart, tables
from .catalog import ONE, RACES
from .results import BadFile, read_heats

END = "<!-- end -->"


def filled(page: Path, blocks: Mapping[str, str]) -> str:
    """The page's text, with each block between its markers."""
    text = page.read_text(encoding="utf-8")
    for name, block in blocks.items():
        start = f"<!-- race: {name} -->"
        # A lost end marker must not take the next section's, and all that lies between.
        found = list(re.finditer(f"{re.escape(start)}(?:(?!<!-- race: ).)*?{END}", text, re.DOTALL))
        if len(found) != 1:
            raise BadFile(f"{page} needs the markers {start} and {END}, once. Add them, and run scripts/race --write")
        text = f"{text[: found[0].start()]}{start}\n\n{block}\n\n{END}{text[found[0].end() :]}"
    return text


def publish(results: Path, root: Path) -> list[str]:
    """Only a race with all of its heats replaces its figures. Returns a line on each thing left as it was."""
    kept = [(race, read_heats(results, race)) for race in RACES.values()]
    whole = [(race, heats) for race, heats in kept if len(heats) == len(race.settings)]
    left = [
        f"{race.name} is not written: it lacks the setting {', '.join(s.name for s in race.settings if s not in heats)}"
        for race, heats in kept
        if 0 < len(heats) < len(race.settings)
    ]
    blocks = {
        "docs/performance.md": {race.name: tables.summary(race, heats) for race, heats in whole},
        "docs/performance-rows.md": {r.name: tables.row_table(r, h) for r, h in whole if tables.has_ratios(h)},
    }
    headlines = [(race, heats) for race, heats in whole if race.headline]
    needed = [race.name for race in RACES.values() if race.headline]
    texts = {}
    if len(headlines) == len(needed):
        blocks["README.md"] = {"headline": tables.headline(headlines)}
        texts["docs/images/speed.svg"] = chart.draw(headlines)
    elif headlines:
        left.append(f"The chart and the README are not written: they need the results of {', '.join(needed)}")
    texts |= {page: filled(root / page, each) for page, each in blocks.items() if each}
    for page, text in texts.items():
        (root / page).write_text(text, encoding="utf-8")
    return left


def report_trial(folder: Path) -> Path:
    kept = [(race, heats) for race in RACES.values() if (heats := read_heats(folder, race))]
    blocks = ["# A trial"]
    if charted := [(race, heats) for race, heats in kept if ONE in heats and tables.has_ratios(heats)]:
        (folder / "speed.svg").write_text(chart.draw(charted), encoding="utf-8")
        blocks.append("![Each class's mean and its worst row](speed.svg)")
    for race, heats in kept:
        blocks += [f"## {race.title}", tables.summary(race, heats)]
        blocks += [tables.row_table(race, heats)] if tables.has_ratios(heats) else []
    report = folder / "report.md"
    report.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    return report
