"""The races' checks, verdicts and pages, without their peers."""

import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import convolo

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench"))

import workloads  # noqa: E402
from races import catalog, contender, heat, pages, reference, tables, timing, verdict  # noqa: E402
from races.results import BadFile, Entry, Options, Outcome, Stamp, path_of, read_heat  # noqa: E402

PAGES = "README.md", "docs/performance.md", "docs/performance-rows.md", "docs/images/speed.svg"
STAMP = Stamp("2030-01-02", "A processor, 2 cores", "avx2", {"convolo": "9.9", "MKL": "1.2"})
HEADLINES = [race for race in catalog.RACES.values() if race.headline]
LAYER = workloads.Row("layer", "cnn", "float32", 2, 4, 6, 2, (11, 9), (3, 4), (2, 1), (1, 2), "same", "reflect")


def entry(name, kind, ratio):
    return Entry(name, kind, lambda: timing.against(1e-3, {"slow": 1, "quick": ratio * 1e-3}))


def keep(folder, race, entries, settings=None):
    for setting in settings or race.settings:
        heat.record(entries, [], STAMP, path_of(folder, race, setting))


def keep_headlines(folder):
    for race in HEADLINES:
        kind = next(iter(race.targets))
        keep(folder, race, [entry("won", kind, 8), entry("lost", kind, 0.5)])


def texts(root):
    return {page: (root / page).read_text(encoding="utf-8") for page in PAGES}


@pytest.fixture
def manual(tmp_path):
    (tmp_path / "docs/images").mkdir(parents=True)
    for page in PAGES:
        shutil.copy(ROOT / page, tmp_path / page)
    return tmp_path


def test_sides_take_turns_and_their_best_times_count():
    order, times = [], {"a": [3, 1, 2], "b": [5, 6, 4]}
    sides = {side: lambda side=side: order.append(side) or times[side].pop(0) for side in times}
    assert timing.take_turns(sides) == {"a": 1, "b": 4}
    assert order == list("ababab")


@pytest.mark.parametrize("pad", ["same", "same_lower", "causal", "full", "valid", (2, 1)])
def test_a_row_pads_as_the_library_does(pad):
    row, random = dataclasses.replace(LAYER, pad=pad), np.random.default_rng(0)
    x, w = reference.draw_input(row, random), reference.draw_weights(row, random)
    y = convolo.conv(x, w, stride=row.stride, dilation=row.dilation, groups=row.groups, padding=pad, mode=row.mode)
    assert reference.sampled_error(row, x, w, y, random) < 1e-6


@pytest.mark.parametrize("spoil", ["nothing", "border", "nan", "everything a little"])
def test_a_wrong_kernel_fails_its_row_and_gets_no_time(spoil, monkeypatch):
    class Spoiled:
        def __init__(self, *arguments, real=convolo.Function, **keywords):
            self.real, self.algorithm = real(*arguments, **keywords), "spoiled"

        def __call__(self, x, out):
            self.real(x, out=out)
            out[..., 0] *= 1.001 if spoil == "border" else 1
            out[0, 0, 1, 1] *= np.nan if spoil == "nan" else 1
            out *= 1.0001 if spoil == "everything a little" else 1

    def run():
        random = np.random.default_rng(0)
        x, w = reference.draw_input(LAYER, random), reference.draw_weights(LAYER, random)
        contender.contenders(LAYER, x, w, Options("kernels", 1))
        return Outcome({"ratio": 2})

    monkeypatch.setattr(convolo, "Function", Spoiled)
    result = heat.attempt(Entry("layer", "cnn", run))
    assert result.fault.startswith("spoiled is wrong") == (not result.figures) == (spoil != "nothing")


def test_targets_hold_class_means_and_each_row():
    rows = [entry("a", "cnn", 9), entry("b", "cnn", 0.94), entry("c", "thin", 1.14), entry("d", "mine", 0.96)]
    missed = verdict.misses(catalog.KERNELS, [heat.attempt(row) for row in rows])
    assert missed == {"class mean under its target": ["thin"], "ratio under 0.95": ["b"]}


def test_the_pages_show_losses_and_keep_their_prose(manual):
    before = texts(manual)
    keep_headlines(manual)
    assert pages.publish(manual, manual) == []
    after = texts(manual)
    assert "| `signal` | 6 | **2.00** | **0.50** `lost` |" in after["docs/performance.md"]
    assert "`scripts/race kernels`: 2030-01-02; A processor, 2 cores, avx2; convolo 9.9, MKL 1.2." in after[PAGES[1]]
    assert "| `signal` | `won` | 8.00 | 8.00 | 8.00 | 1.00 | `quick` |" in after["docs/performance-rows.md"]
    assert after["README.md"].count("1 of 2; worst 0.50 (`lost`)") == 2 * len(HEADLINES)
    assert after["docs/images/speed.svg"].count(">0.50 lost<") == 2 * len(HEADLINES)
    blocks = re.compile(rf"<!-- race: (headline|{'|'.join(race.name for race in HEADLINES)}) -->.*?<!-- end -->", re.S)
    for page in PAGES[:3]:
        assert blocks.sub("", after[page]) == blocks.sub("", before[page])
    pages.publish(manual, manual)
    assert texts(manual) == after


def test_every_race_has_its_module_and_its_markers(manual):
    for race in catalog.RACES.values():
        assert (ROOT / "bench/races" / f"{race.module}.py").exists()
        ratios = race.targets or any(limit.figure == catalog.RATIO for limit in race.limits)
        keep(manual, race, [entry("row", "kind", 2) if ratios else Entry("row", "kind", lambda: Outcome({"ns": 3}))])
    pages.publish(manual, manual)
    assert texts(manual)["docs/performance.md"].count(STAMP.date) == len(catalog.RACES)


def test_a_failed_row_leaves_its_class_without_a_mean(manual):
    keep_headlines(manual)
    keep(manual, catalog.JOBS, [Entry("broken", "photo", lambda: 1 / 0), entry("fine", "photo", 50)])
    pages.publish(manual, manual)
    after = texts(manual)
    assert "| `photo` | 2.5 | **failed** | **failed** `broken` |" in after["docs/performance.md"]
    assert "ZeroDivisionError" in after["docs/performance.md"]
    assert "worst **failed** (`broken`)" in after["README.md"]
    assert "failed: broken" in after["docs/images/speed.svg"]


def test_a_race_that_lacks_a_setting_replaces_no_figures(manual):
    before = texts(manual)
    keep(manual, catalog.KERNELS, [entry("row", "cnn", 2)], [catalog.TWO])
    assert pages.publish(manual, manual) == ["kernels is not written: it lacks the setting one, avx2"]
    assert texts(manual) == before


def test_an_interrupted_heat_keeps_the_earlier_results(tmp_path):
    path = tmp_path / "heat.jsonl"
    heat.record([entry("old", "cnn", 2)], [], STAMP, path)
    with pytest.raises(SystemExit):
        heat.record([entry("new", "cnn", 3), Entry("last", "cnn", sys.exit)], [], STAMP, path)
    assert [result.name for result in read_heat(path).results] == ["old"]
    assert [result.name for result in read_heat(path.with_suffix(".unfinished")).results] == ["new"]


def test_a_lost_marker_is_reported_and_no_page_changes(manual):
    page = manual / "docs/performance.md"
    page.write_text(page.read_text(encoding="utf-8").replace(pages.END, "", 1), encoding="utf-8")
    before = texts(manual)
    keep_headlines(manual)
    with pytest.raises(BadFile, match="needs the markers <!-- race: kernels -->"):
        pages.publish(manual, manual)
    assert texts(manual) == before


@pytest.mark.parametrize("name", ["a|b", "<b>&amp;</b>", "`x` *y*", "[a](b)", "<!-- end -->", "a\\1\n# b\x01"])
def test_a_name_from_a_table_stays_text(name, tmp_path):
    keep(tmp_path, catalog.KERNELS, [entry(name, name, 0.5)])
    report = pages.report_trial(tmp_path).read_text(encoding="utf-8")
    shown, cell = re.sub("[\n\x01]", " ", name), tables.literal(name)
    assert re.fullmatch(r"<code>([a-z\d ]|&#\d+;)*</code>", cell)
    assert ElementTree.fromstring(cell).text == shown
    assert f"| {cell} | {cell} | **0.50** |" in report
    assert name not in report
    chart = ElementTree.parse(tmp_path / "speed.svg")
    assert f"0.50 {shown}" in [element.text for element in chart.iter()]


def test_a_table_that_cannot_be_raced_is_refused(tmp_path):
    (tmp_path / "short.csv").write_text("size,kernel\n100,3\n")
    with pytest.raises(SystemExit, match="need tabs"):
        workloads.read(tmp_path / "short.csv")


def test_a_heat_has_default_settings(monkeypatch):
    for name in "CONVOLO_LIBRARY", "CONVOLO_TUNING", "CONVOLO_ISA", "OMP_WAIT_POLICY", "ONEDNN_MAX_CPU_ISA":
        monkeypatch.setenv(name, "mine")
    environment = heat.environment(catalog.TWO)
    assert [name for name, value in environment.items() if value == "mine"] == ["CONVOLO_LIBRARY"]
    assert (environment["CONVOLO_TUNING"], environment["OMP_NUM_THREADS"]) == (os.devnull, "2")


@pytest.mark.skipif("CONVOLO_LIBRARY" not in os.environ, reason="the races need CONVOLO_LIBRARY")
@pytest.mark.parametrize(
    ("case", "status", "shown"),
    [
        ({"ns": 50}, 0, "| `fir` | 50 |"),
        ({"ns": 101}, 1, "| `fir` | **101** |"),
        ({"error_occurred": True, "error_message": "it differs"}, 2, "**Failed**, one thread: `fir`: `it differs`"),
    ],
)
def test_the_exit_status_tells_a_miss_from_a_wrong_result(case, status, shown, tmp_path):
    program = tmp_path / "convolo-bench"
    answer = json.dumps({"benchmarks": [case]})
    program.write_text(f"#!/bin/sh\ncase $* in *list_tests) echo overhead/fir/iterations:1;; *) echo '{answer}';; esac")
    program.chmod(0o755)
    environment = os.environ | {"BUILD": str(tmp_path), "PYTHONPATH": str(ROOT / "bench")}
    done = subprocess.run([sys.executable, "-m", "races", "costs", "--rows", "fir"], env=environment, check=False)
    assert done.returncode == status
    (report,) = tmp_path.glob("races/trial-*/report.md")
    assert shown in report.read_text(encoding="utf-8")
