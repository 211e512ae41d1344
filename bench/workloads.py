"""What the Python benchmarks share: the workloads table, its command line, and timing."""

from __future__ import annotations

import argparse
import csv
import ctypes
import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

DTYPES = {"f32": "float32", "f64": "float64", "c64": "complex64", "c128": "complex128"}
EXTRA_COLUMNS = ["w_strides", "x_storage", "y_storage", "separable", "up", "fill", "nan", "exact", "scaled", "residual"]
EXTRA_COLUMNS += ["activation"]


@dataclass(frozen=True)
class Row:
    name: str
    kind: str  # the table's class
    dtype: str
    batch: int
    cin: int
    cout: int
    groups: int
    size: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    pad: str | tuple[int, ...]
    mode: str

    @staticmethod
    def parse(cells: dict[str, str]) -> Row:
        def axes(column: str) -> tuple[int, ...]:
            values = tuple(map(int, cells[column].split("x")))
            return values * (cells["size"].count("x") + 1) if len(values) == 1 else values

        batch, cin, cout, groups = (int(cells[column]) for column in ("batch", "cin", "cout", "groups"))
        size, kernel, stride, dilation = map(axes, ("size", "kernel", "stride", "dilation"))
        pad = axes("pad") if cells["pad"][0].isdigit() else cells["pad"]
        name, kind, dtype = cells["name"], cells["class"], DTYPES[cells["dtype"]]
        return Row(name, kind, dtype, batch, cin, cout, groups, size, kernel, stride, dilation, pad, cells["mode"])


def parser(description: str | None, table: bool = True) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    if table:
        options.add_argument("only", nargs="*", help="row or class names (default: all)")
        options.add_argument("--table", type=Path, default=Path(__file__).with_name("workloads.tsv"))
    options.add_argument("--threads", type=int, default=1)
    options.add_argument("--seconds", type=float, default=0.3, help="how long to time each contender")
    return options


def limit_threads(threads: int) -> None:
    """Call it before importing NumPy, PyTorch or convolo, which read these when they load."""
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
        os.environ[name] = str(threads)


def keep_freed_memory() -> None:
    """Otherwise glibc returns large results to the kernel, and page faults are much of either side's time."""
    trim_threshold, mmap_max, libc = -1, -4, ctypes.CDLL(None)
    libc.mallopt(trim_threshold, 2**31 - 1)
    libc.mallopt(mmap_max, 0)


def is_basic(cells: dict[str, str]) -> bool:
    extras = [column for column in EXTRA_COLUMNS if cells.get(column) not in (None, "", "no")]
    return cells["dtype"] in DTYPES and cells["size"].count("x") < 3 and not extras


def read(table: Path) -> list[Row]:
    """The rows that a Row can state. The others are for the C benchmark."""
    with table.open(newline="", encoding="utf-8-sig") as file:
        return [Row.parse(cells) for cells in csv.DictReader(file, delimiter="\t") if is_basic(cells)]


def select(rows: Sequence[Row], only: Iterable[str]) -> list[Row]:
    wanted = set(only)
    if unknown := wanted - {name for row in rows for name in (row.name, row.kind)}:
        raise SystemExit(f"this benchmark has no row or class named {', '.join(sorted(unknown))}")
    return [row for row in rows if not wanted or wanted & {row.name, row.kind}]


def elapsed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def best_times(calls: Sequence[Callable[[], object]], seconds: float, rounds: int = 3) -> list[float]:
    """Each call's best time. They take turns, so that a busy moment does not fall on one alone."""
    best, spent = [math.inf] * len(calls), [0.0] * len(calls)
    for turn in range(1, rounds + 1):
        for index, call in enumerate(calls):
            while spent[index] < seconds * turn / rounds:
                taken = elapsed(call)
                best[index], spent[index] = min(best[index], taken), spent[index] + taken
    return best
