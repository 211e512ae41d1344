"""Runs SciPy's own tests with convolo's drop-ins in place of SciPy's functions.

Each name that a module of convolo shares with SciPy's is patched, and each test file that mentions one is run, without
its slow tests. Only tests that call convolo count as passed.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib
import io
import multiprocessing
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import scipy

from .results import Entry, Options, Outcome

MODULES = "signal", "ndimage", "fft"
# Failures that are no fault: the reason, and patterns of the test's name and of its message.
EXCUSES = [
    ("the right exception, in other words than SciPy's", "", "^AssertionError: Regex pattern did not match"),
    ("SciPy's own dispatch to FFT backends", "^fft/tests/test_backend.py", ""),
    ("documented: no long double", "", "^ValueError: the arrays have type (float128|complex256)"),
    ("documented: no integer sums past 2^53", "test_convolve_method_large_input", "^ValueError: these integers' sums"),
    ("documented: a NaN spoils only its window, so nothing warns", "test_fft_nan", "DID NOT WARN"),
    ("documented: bad arguments raise ValueError", "test_filter_invalid_axes", "^ValueError: axes is 1.5"),
    (
        "documented: another axis's plan rounds differently",
        "test_hilbert_axis_3d",
        r"Max absolute difference among violations: \S+e-1[4-9] ",
    ),
]


class Tally:
    """The pytest plugin."""

    def __init__(self) -> None:
        self.called: set[str] = set()
        self.calls = 0
        self.passed = 0
        self.excused: collections.Counter[str] = collections.Counter()
        self.failures: list[str] = []

    def note_call(self, name: str) -> None:
        self.calls += 1
        self.called.add(name)

    def pytest_collection_finish(self) -> None:
        # SciPy's conftest asks for a fork server, whose children would import SciPy afresh, without the drop-ins.
        multiprocessing.set_start_method("fork", force=True)

    def pytest_runtest_logstart(self) -> None:
        self.calls = 0

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.failures.append(f"{report.nodeid}: {report.longreprtext.splitlines()[-1]}")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if not report.failed:
            self.passed += bool(report.passed and report.when == "call" and self.calls)
            return
        crash = getattr(report.longrepr, "reprcrash", None)
        message = " ".join((crash.message if crash else report.longreprtext).split())
        reasons = [why for why, test, text in EXCUSES if re.search(test, report.nodeid) and re.search(text, message)]
        if reasons:
            self.excused[reasons[0]] += 1
        else:
            self.failures.append(f"{report.nodeid}: {message[:200]}")


def stand_in(name: str, ours: Any, tally: Tally) -> Any:
    if isinstance(ours, type):

        class Counted(ours):
            def __init__(self, *arguments: Any, **keywords: Any) -> None:
                tally.note_call(name)
                super().__init__(*arguments, **keywords)

        return Counted

    @functools.wraps(ours)
    def counted(*arguments: Any, **keywords: Any) -> Any:
        tally.note_call(name)
        return ours(*arguments, **keywords)

    return counted


def patch(module: str, tally: Tally) -> list[str]:
    """Returns the patched names. It must come before collection, because the tests import functions by name."""
    ours, theirs = (importlib.import_module(f"{package}.{module}") for package in ("convolo", "scipy"))
    names = [name for name in ours.__all__ if callable(getattr(theirs, name, None))]
    # SciPy's test decorators look each function up in this table.
    capabilities = importlib.import_module("scipy._lib._array_api").xp_capabilities_table
    for name in names:
        original, replacement = getattr(theirs, name), stand_in(f"{module}.{name}", getattr(ours, name), tally)
        setattr(theirs, name, replacement)
        if original in capabilities:
            capabilities[replacement] = capabilities[original]
    return names


def run_tests(module: str, names: list[str], tally: Tally) -> Outcome:
    root, log, mention = Path(scipy.__file__).parent, io.StringIO(), re.compile(rf"\b({'|'.join(names)})\b")
    files = [path for path in sorted(root.glob(f"{module}/tests/test_*.py")) if mention.search(path.read_text("utf-8"))]
    if not files:
        raise RuntimeError("this SciPy ships no tests; its wheel does")
    arguments = ["-q", "--tb=short", "-p", "no:cacheprovider", "-c", os.devnull, "-m", "not slow"]
    arguments += [f"--rootdir={root}", f"--confcutdir={root}", "--continue-on-collection-errors", *map(str, files)]
    tally.passed, tally.excused, tally.failures = 0, collections.Counter(), []
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(log):
        os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = folder
        status = pytest.main(arguments, plugins=[tally])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise RuntimeError(f"pytest ended with {status!r}: {log.getvalue()[-300:]}")
    for line in [*tally.failures, *(f"{count} excused: {why}" for why, count in tally.excused.items())]:
        print(line)
    uncalled = [name for name in names if f"{module}.{name}" not in tally.called]
    figures: dict[str, float] = {"functions": len(names), "passed": tally.passed, "excused": tally.excused.total()}
    fault = tally.failures[0] if tally.failures else "" if tally.passed else "no test passed"
    notes = {"uncalled": f"never called: {', '.join(uncalled)}"} if uncalled else {}
    return Outcome(figures | {"failed": len(tally.failures)}, notes, fault)


def entries(options: Options) -> Iterator[Entry]:
    tally = Tally()
    patched = {module: patch(module, tally) for module in MODULES}
    for module, names in patched.items():
        yield Entry(module, "module", functools.partial(run_tests, module, names, tally))
