"""Draws each class's mean and its worst row on a logarithmic scale, with a panel for each setting."""

from __future__ import annotations

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from .catalog import ONE, TWO, Race
from .results import Heats, Result
from .tables import number, stamp_line
from .verdict import by_class, ratio_of, standing

WIN, LOSS, INK, FAINT, GRID, LOSING_SIDE = "#7fb0e0", "#c0392b", "#1b1f24", "#59636e", "#dde1e6", "#fbeae8"
LABELS, PLOT, MEAN, WORST, LINE, TOP = 100, 200, 44, 168, 19, 92  # widths, a line's height, and the heading's
PANEL = PLOT + MEAN + WORST
LONGEST_NAME = 17


class Canvas:
    def __init__(self, width: float, height: float, least: float, most: float) -> None:
        self.root = Element("svg", xmlns="http://www.w3.org/2000/svg")
        self.root.attrib |= {"width": f"{width:g}", "height": f"{height:g}", "viewBox": f"0 0 {width:g} {height:g}"}
        self.root.attrib |= {"font-family": "Helvetica, Arial, sans-serif", "font-size": "12"}
        self.least, self.most = least, most
        self.add("rect", width=width, height=height, fill="#fff")

    def add(self, tag: str, **attributes: float | str) -> Element:
        spelled = {name.replace("_", "-"): v if isinstance(v, str) else f"{v:.4g}" for name, v in attributes.items()}
        element = SubElement(self.root, tag, spelled)
        element.tail = "\n"
        return element

    def text(self, x: float, y: float, words: str, fill: str = INK, **attributes: float | str) -> None:
        self.add("text", x=x, y=y, fill=fill, **attributes).text = "".join(c if c.isprintable() else " " for c in words)

    def place(self, left: float, ratio: float) -> float:
        return left + PLOT * math.log(ratio / self.least) / math.log(self.most / self.least)


def shortened(name: str, most: int) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"


def draw_scale(canvas: Canvas, left: float, top: float, height: float) -> None:
    canvas.add("rect", x=left, y=top, width=canvas.place(left, 1) - left, height=height, fill=LOSING_SIDE)
    for power in range(round(math.log2(canvas.least)), round(math.log2(canvas.most)) + 1):
        x = canvas.place(left, 2**power)
        canvas.add("line", x1=x, x2=x, y1=top, y2=top + height, stroke=GRID if power else INK)


def draw_heading(canvas: Canvas, left: float, label: str) -> None:
    canvas.text(left, TOP - 22, label, font_weight="bold", font_size=13)
    for power in range(round(math.log2(canvas.least)), round(math.log2(canvas.most)) + 1):
        canvas.text(canvas.place(left, 2**power), TOP - 4, f"{2**power:g}", FAINT, text_anchor="middle", font_size=11)
    canvas.text(left + PLOT + MEAN, TOP - 4, "mean", FAINT, text_anchor="end", font_size=11)
    canvas.text(left + PLOT + MEAN + 12, TOP - 4, "worst row", FAINT, font_size=11)


def draw_class(canvas: Canvas, left: float, middle: float, results: Sequence[Result]) -> None:
    mean, worst, _ = standing(results)
    name, least, right = shortened(worst.name, LONGEST_NAME), ratio_of(worst), left + PLOT + MEAN
    if mean is None:
        canvas.text(right + 12, middle + 4, f"failed: {name}", LOSS, font_weight="bold")
        return
    start, end = sorted([canvas.place(left, 1), canvas.place(left, mean)])
    canvas.add("rect", x=start, y=middle - 6, width=end - start, height=12, fill=WIN if mean >= 1 else LOSS)
    canvas.add("circle", cx=canvas.place(left, least), cy=middle, r=4, fill=INK if least >= 1 else LOSS, stroke="#fff")
    canvas.text(right, middle + 4, number(mean), INK if mean >= 1 else LOSS, text_anchor="end", font_weight="bold")
    canvas.text(right + 12, middle + 4, f"{number(least)} {name}", FAINT if least >= 1 else LOSS)


def draw(races: Sequence[tuple[Race, Heats]]) -> str:
    settings = [setting for setting in (ONE, TWO) if all(setting in heats for _, heats in races)]
    classes = {(race.name, s): by_class(race, heats[s].results) for race, heats in races for s in settings}
    standings = [standing(rows) for each in classes.values() for rows in each.values()]
    ratios = [ratio for mean, worst, _ in standings if mean for ratio in (mean, ratio_of(worst))]
    least, most = 2 ** math.floor(math.log2(min([0.5, *ratios]))), 2 ** math.ceil(math.log2(max([2, *ratios])))
    lines = sum(len(classes[race.name, settings[0]]) + 1.5 for race, _ in races)
    canvas = Canvas(LABELS + 2 * PANEL, TOP + lines * LINE + 30, least, most)
    title = "The fastest peer's time over convolo's"
    canvas.add("title").text = title
    canvas.text(10, 22, title, font_size=16, font_weight="bold")
    legend = "A bar is a class's geometric mean, and a dot its worst row. Left of 1, in red, the peer is faster."
    canvas.text(10, 42, legend, FAINT)
    lefts = {setting: LABELS + panel * PANEL for panel, setting in enumerate(settings)}
    for setting, left in lefts.items():
        draw_heading(canvas, left, setting.label)
    top: float = TOP
    for race, _ in races:
        kinds = list(classes[race.name, settings[0]])
        canvas.text(10, top + LINE, f"{race.title}, against {', '.join(race.peers)}", font_weight="bold")
        top += 1.5 * LINE
        for line, kind in enumerate(kinds):
            canvas.text(LABELS - 8, top + (line + 0.5) * LINE + 4, shortened(kind, 12), text_anchor="end")
        for setting, left in lefts.items():
            draw_scale(canvas, left, top, len(kinds) * LINE)
            for line, kind in enumerate(kinds):
                if results := classes[race.name, setting].get(kind):
                    draw_class(canvas, left, top + (line + 0.5) * LINE, results)
        top += len(kinds) * LINE
    stamp = stamp_line(({s: heats[s] for s in settings} for _, heats in races), peers=False)
    canvas.text(10, top + 20, stamp, FAINT, font_size=11)
    return tostring(canvas.root, encoding="unicode") + "\n"
