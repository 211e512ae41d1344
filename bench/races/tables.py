"""Results as Markdown. Bold marks a miss."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from .catalog import ONE, RATIO, TWO, Race
from .results import Heats, Result
from .verdict import broken_limit, by_class, misses, ratio_of, standing

FAILED = "**failed**"
MOST_LISTED_ROWS = 100  # a longer race lists only its worst
WORST_ROWS = 15


def literal(text: str) -> str:
    """Whatever a name holds, it stays text: it can end no cell or marker, and start no link or tag."""
    if re.fullmatch(r"[\w ./,:+#%()=-]+", text, re.ASCII):
        return f"`{text}`"
    printable = (c if c.isprintable() else " " for c in text)
    return "<code>" + "".join(c if c.isalnum() or c == " " else f"&#{ord(c)};" for c in printable) + "</code>"


def number(value: float) -> str:
    if isinstance(value, int) or value >= 100:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cells) + " |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def figure_cell(race: Race, result: Result | None, figure: str) -> str:
    if result and result.fault and figure not in result.figures:
        return FAILED
    if not result or figure not in result.figures:
        return ""
    text = number(result.figures[figure])
    return text if broken_limit(race, result, figure) is None else f"**{text}**"


def mean_cell(results: Sequence[Result], target: float = 0) -> str:
    mean = standing(results).mean if results else None
    return FAILED if mean is None else f"**{number(mean)}**" if mean < target else number(mean)


def union(mappings: Iterable[Mapping[str, object]]) -> list[str]:
    return list(dict.fromkeys(key for mapping in mappings for key in mapping))


def class_table(race: Race, heats: Heats) -> str:
    classes = [by_class(race, heat.results) for heat in heats.values()]
    rows = []
    for kind in union(classes):
        target = race.targets.get(kind, 0)
        cells = [literal(kind), *[f"{target:g}" if target else ""] * bool(race.targets)]
        for members in (each.get(kind, []) for each in classes):
            worst = standing(members).worst if members else None
            name = f" {literal(worst.name)}" if worst else ""
            cells += [mean_cell(members, target) if members else "", figure_cell(race, worst, RATIO) + name]
        rows.append(cells)
    columns = [column for setting in heats for column in (setting.label, "worst row")]
    return table(["class", *["target"] * bool(race.targets), *columns], rows)


def row_table(race: Race, heats: Heats) -> str:
    """Each setting's ratio, then the rest of what the first setting found."""
    first = next(iter(heats.values())).results
    settings = [{(result.kind, result.name): result for result in heat.results} for heat in heats.values()]
    lines = [[each.get(key) for each in settings] for key in settings[0]]
    if len(lines) > MOST_LISTED_ROWS:
        lines = sorted(lines, key=lambda line: min(ratio_of(result) for result in line if result))[:WORST_ROWS]
    figures = [figure for figure in union(result.figures for result in first) if figure != RATIO]
    notes = union(result.notes for result in first)
    rows = [
        [literal(own.kind), literal(own.name), *(figure_cell(race, result, RATIO) for result in line)]
        + [figure_cell(race, own, figure) for figure in figures]
        + [literal(own.notes[note]) if note in own.notes else "" for note in notes]
        for line in lines
        if (own := line[0])
    ]
    return table(["class", "row", *(setting.label for setting in heats), *figures, *notes], rows)


def figure_tables(race: Race, heats: Heats) -> list[str]:
    """For a race without ratios: a table for each class, with a column for each figure."""
    classes = {setting: by_class(race, heat.results) for setting, heat in heats.items()}
    tables = []
    for kind in union(classes.values()):
        members = [(setting, result) for setting, each in classes.items() for result in each.get(kind, [])]
        figures = union(result.figures for _, result in members) or [""]
        rows = [
            [literal(result.name) + (f", {setting.label}" if len(heats) > 1 else "")]
            + [figure_cell(race, result, figure) for figure in figures]
            for setting, result in members
        ]
        tables.append(table([literal(kind), *figures], rows))
    return tables


def has_ratios(heats: Heats) -> bool:
    return any(RATIO in result.figures for heat in heats.values() for result in heat.results)


def missed_targets(race: Race, heats: Heats) -> str:
    lines = []
    for setting, heat in heats.items():
        if missed := misses(race, heat.results):
            parts = (f"{what} ({', '.join(map(literal, names))})" for what, names in missed.items())
            lines.append(f"- Missed, {setting.label}: {'; '.join(parts)}.")
    return "\n".join(lines)


def faults(heats: Heats) -> str:
    return "\n".join(
        f"- **Failed**, {setting.label}: {literal(result.name)}: {literal(result.fault)}"
        for setting, heat in heats.items()
        for result in heat.results
        if result.fault
    )


def stamp_line(all_heats: Iterable[Heats], peers: bool = True) -> str:
    """Heats may have run apart, so it names each date, machine and version that any had."""
    stamps = [heat.stamp for heats in all_heats for heat in heats.values()]
    versions = [f"{name} {version}" for stamp in stamps for name, version in stamp.versions.items()]
    versions = [version for version in versions if peers or version.startswith("convolo ")]
    machines = [stamp.machine for stamp in stamps] + [stamp.instruction_set for stamp in stamps]
    parts = sorted(stamp.date for stamp in stamps), machines, versions
    return "; ".join(", ".join(dict.fromkeys(part)) for part in parts)


def summary(race: Race, heats: Heats) -> str:
    tables = [class_table(race, heats)] if has_ratios(heats) else figure_tables(race, heats)
    shortfalls = "\n".join(filter(None, [faults(heats), missed_targets(race, heats)]))
    blocks = [*tables, shortfalls, f"`scripts/race {race.name}`: {stamp_line([heats])}."]
    return "\n\n".join(filter(None, blocks))


def headline(races: Sequence[tuple[Race, Heats]]) -> str:
    def classes(race: Race, results: Sequence[Result]) -> str:
        means = [standing(rows).mean or 0 for rows in by_class(race, results).values()]
        return f"{number(min(means))} to {number(max(means))}" if all(means) else FAILED

    def losses(results: Sequence[Result]) -> str:
        _, worst, lost = standing(results)
        least = FAILED if worst.fault else number(ratio_of(worst))
        return f"{lost} of {len(results)}; worst {least} ({literal(worst.name)})"

    rows = [
        [race.title, ", ".join(race.peers)]
        + [cell for s in (ONE, TWO) for cell in (classes(race, heats[s].results), losses(heats[s].results))]
        for race, heats in races
    ]
    head = ["race", "peers", "class means, one thread", "rows lost", "class means, two threads", "rows lost"]
    stamp = stamp_line(({s: heats[s] for s in (ONE, TWO)} for _, heats in races), peers=False)
    caption = f"The fastest peer's time over convolo's, with default settings: under 1, convolo loses. {stamp}."
    return f"{table(head, rows)}\n\n{caption}"
