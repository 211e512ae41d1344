"""The workloads table, as the Python benchmarks read it."""

from __future__ import annotations

import argparse
import csv
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

TABLE = Path(__file__).with_name("workloads.tsv")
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

    @property
    def spans(self) -> list[int]:
        """From each axis's first tap to its last."""
        return [dilation * (taps - 1) for taps, dilation in zip(self.kernel, self.dilation, strict=True)]

    @property
    def pads(self) -> list[tuple[int, int]]:
        """Before and after each axis."""
        if not isinstance(self.pad, str):
            return [(pad, pad) for pad in self.pad]
        result = []
        for n, stride, span in zip(self.size, self.stride, self.spans, strict=True):
            total = max(0, (-(-n // stride) - 1) * stride + span + 1 - n)
            less, more = total // 2, total - total // 2
            named = {"same": (less, more), "same_lower": (more, less), "causal": (span, 0), "full": (span, span)}
            result.append((0, 0) if self.pad == "valid" else named[self.pad])
        return result

    @property
    def out(self) -> tuple[int, ...]:
        axes = zip(self.size, self.pads, self.spans, self.stride, strict=True)
        return tuple((n + sum(pads) - span - 1) // stride + 1 for n, pads, span, stride in axes)

    @property
    def flops(self) -> int:
        """Of the plain sum."""
        products = self.batch * self.cout * self.cin // self.groups * math.prod(self.out) * math.prod(self.kernel)
        return products * (8 if self.dtype.startswith("complex") else 2)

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


class Named(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> str: ...


_Named = TypeVar("_Named", bound=Named)


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("only", nargs="*", help="row or class names (default: all)")
    options.add_argument("--table", type=Path, default=TABLE)
    options.add_argument("--threads", type=int, default=1)
    options.add_argument("--seconds", type=float, default=0.3, help="how long to time each contender")
    return options


def is_basic(cells: dict[str, str]) -> bool:
    extras = [column for column in EXTRA_COLUMNS if cells.get(column) not in (None, "", "no")]
    return cells["dtype"] in DTYPES and cells["size"].count("x") < 3 and not extras


def read(table: Path | str | None = None) -> list[Row]:
    """The rows that a Row can state. The others are for the C benchmark."""
    try:
        with open(table or TABLE, newline="", encoding="utf-8-sig") as file:
            lines = csv.DictReader(file, delimiter="\t", restval="")
            return [Row.parse(cells) for cells in lines if is_basic(cells)]
    except OSError as error:
        raise SystemExit(f"cannot read {table}: {error.strerror}") from error
    except (LookupError, ValueError) as error:
        needs = f"tabs, and plain cells in the columns of {TABLE.name} from name to mode"
        raise SystemExit(f"{table}: the Python benchmarks need {needs} ({error!r})") from error


def select(rows: Sequence[_Named], only: Iterable[str]) -> list[_Named]:
    wanted = set(only)
    if unknown := wanted - {name for row in rows for name in (row.name, row.kind)}:
        raise SystemExit(f"this benchmark has no row or class named {', '.join(sorted(unknown))}")
    return [row for row in rows if not wanted or wanted & {row.name, row.kind}]
