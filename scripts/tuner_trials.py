"""Generated problems, and `convolo explain` on them: what the tuner's scripts share."""

from __future__ import annotations

import json
import math
import os
import random
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

Json = dict[str, Any]

# Bounds that keep a problem's best run between about 5 microseconds and 10 milliseconds.
MOST_BYTES = 40e6
LAYER_MULTIPLY_ADDS = (1e6, 1.5e9)
FILTER_MULTIPLY_ADDS = (2e5, 5e10)
TYPE_BYTES = {"f32": 4, "f64": 8, "c64": 8, "c128": 16}


@dataclass
class Shape:
    """A row of a workloads table."""

    size: list[int]
    kernel: list[int]
    batch: int = 1
    cin: int = 1
    cout: int = 1
    groups: int = 1
    stride: int = 1
    dilation: int = 1
    name: str = ""
    operation: str = "forward"
    dtype: str = "f32"
    pad: str = "same"
    mode: str = "zeros"
    layout: str = "channels_first"
    threads: int = 1
    device: str = "cpu"

    def is_reasonable(self) -> bool:
        outputs = self.batch * self.cout * math.prod(-(-n // self.stride) for n in self.size)
        inputs = self.batch * self.cin * math.prod(self.size)
        work = outputs * self.cin // self.groups * math.prod(self.kernel) * (TYPE_BYTES[self.dtype] // 4) ** 1.5
        is_filter = self.cin == self.groups and self.operation == "forward"
        least, most = FILTER_MULTIPLY_ADDS if is_filter else LAYER_MULTIPLY_ADDS
        fits = all(self.dilation * (k - 1) < n for k, n in zip(self.kernel, self.size, strict=True))
        return fits and least <= work <= most and (inputs + outputs) * TYPE_BYTES[self.dtype] <= MOST_BYTES


def spread(rng: random.Random, low: float, high: float) -> int:
    """Uniform on a logarithmic scale."""
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))


def channels(rng: random.Random, low: int, high: int) -> int:
    count = spread(rng, low, high)
    return count if rng.random() < 0.15 else -(-count // 16) * 16 if count > 12 else count


def extents(rng: random.Random, rank: int, low: int, high: int) -> list[int]:
    side = spread(rng, low, high)
    return [side if rng.random() < 0.6 else spread(rng, low, high) for _ in range(rank)]


def layer(rng: random.Random) -> Shape:
    rank = rng.choice([1, 1, 2, 2, 2, 2, 2, 3])
    size = extents(rng, rank, *{1: (100, 30000), 2: (7, 200), 3: (8, 48)}[rank])
    taps = rng.choice({1: [1, 3, 3, 5, 7, 11, 16, 31, 100], 2: [1, 3, 3, 3, 3, 4, 5, 5, 7, 9], 3: [3, 3, 5]}[rank])
    cin = channels(rng, 8, 512)
    cout = rng.choice([cin, cin, channels(rng, 8, 512)])
    shape = Shape(size, [taps] * rank, rng.choice([1, 1, 1, 2, 4, 8]), cin, cout)
    shape.stride, shape.dilation = rng.choice([(1, 1)] * 7 + [(2, 1), (2, 1), (1, rng.randint(2, 6))])
    return shape


def narrow_layer(rng: random.Random) -> Shape:
    shape = layer(rng)
    setattr(shape, rng.choice(["cin", "cin", "cout"]), rng.randint(1, 4))
    shape.size = [2 * n for n in shape.size]
    return shape


def grouped_layer(rng: random.Random) -> Shape:
    shape = layer(rng)
    shape.groups = rng.choice([2, 4, 8, 16, 32])
    shape.cin = shape.cout = shape.groups * rng.choice([2, 4, 8, 16, 32, 48])
    return shape


def depthwise(rng: random.Random) -> Shape:
    rank = rng.choice([1, 2, 2])
    size = extents(rng, rank, *{1: (100, 10000), 2: (7, 128)}[rank])
    taps = rng.choice({1: [3, 7, 15, 31, 127, size[0] - 1], 2: [3, 3, 5, 5, 7, 7, 9, 13, 21, 31]}[rank])
    count = channels(rng, 3, 512)
    return Shape(size, [taps] * rank, rng.choice([1, 1, 2, 8]), count, count, count, rng.choice([1, 1, 1, 2]))


def small_depthwise(rng: random.Random) -> Shape:
    count, taps = channels(rng, 16, 1000), rng.choice([3, 3, 5])
    return Shape(extents(rng, 2, 7, 128), [taps] * 2, rng.choice([1, 1, 4]), count, count, count, rng.choice([1, 1, 2]))


def wide_depthwise(rng: random.Random) -> Shape:
    """Where the direct sum and the transforms are close."""
    count, rank = channels(rng, 64, 768), rng.choice([1, 2, 2])
    size = extents(rng, rank, *{1: (200, 3000), 2: (14, 80)}[rank])
    taps = rng.choice({1: [15, 31, 47, 63], 2: [5, 7, 7, 9, 11]}[rank])
    return Shape(size, [taps] * rank, rng.choice([1, 2, 4, 8]), count, count, count)


def small_kernel(rng: random.Random) -> Shape:
    return Shape([16 * n for n in extents(rng, 2, 4, 130)], [rng.choice([3, 3, 5, 7, 9])] * 2)


def pointwise(rng: random.Random) -> Shape:
    return Shape(extents(rng, 2, 1, 112), [1, 1], rng.choice([1, 1, 4]), channels(rng, 8, 1024), channels(rng, 4, 1024))


def signal(rng: random.Random) -> Shape:
    taps = spread(rng, 3, rng.choice([64, 1000, 100000]))
    stride = rng.choice([1] * 7 + [2, 4, 8])
    return Shape([spread(rng, 1e3, 3e6)], [taps], rng.choice([1, 1, 1, 2, 16]), stride=stride)


def image(rng: random.Random) -> Shape:
    rank = rng.choice([2, 2, 2, 3])
    size = extents(rng, rank, *{2: (48, 2200), 3: (16, 160)}[rank])
    return Shape(size, [spread(rng, 3, {2: 80, 3: 21}[rank]) | 1] * rank, stride=rng.choice([1] * 9 + [2]))


def weight_gradient(rng: random.Random) -> Shape:
    shape = rng.choice([layer, layer, depthwise])(rng)
    shape.operation = "weight_gradient"
    return shape


KINDS: Sequence[Callable[[random.Random], Shape]] = (
    *(layer, signal, depthwise, layer, image, narrow_layer, layer),
    *(depthwise, signal, grouped_layer, layer, image, narrow_layer, weight_gradient),
    *(small_depthwise, small_kernel, pointwise, wide_depthwise),
)


def generate(seed: int) -> Iterator[str]:
    """Tables with a row of each kind, without end."""
    rng = random.Random(seed)
    count = 0
    lines = []
    while True:
        kind = KINDS[count % len(KINDS)]
        shape = kind(rng)
        shape.name = f"{kind.__name__}_{count}"
        shape.dtype = rng.choices(list(TYPE_BYTES), [76, 15, 6, 3])[0]
        shape.pad = rng.choice(["same", "same", "same", "valid"])
        shape.mode = rng.choice(["zeros", "zeros", "reflect", "circular"])
        shape.layout = rng.choice(["channels_first", "channels_last"])
        shape.threads = rng.choice([1, 1, 1, 0])
        if shape.is_reasonable():
            count += 1
            cells = {k: "x".join(map(str, v)) if isinstance(v, list) else str(v) for k, v in asdict(shape).items()}
            lines.append("\t".join(cells.values()))
            if len(lines) == len(KINDS):
                yield "\n".join(["\t".join(cells), *lines])
                lines = []


def explain(program: str, table: str, *flags: str) -> list[Json]:
    """The rows of `convolo explain --json` for a table's text, with no stored choice in the way."""
    command = [program, "explain", "-", "--json", *flags]
    environment = {**os.environ, "CONVOLO_TUNING": os.devnull}
    done = subprocess.run(command, input=table, stdout=subprocess.PIPE, text=True, env=environment, check=False)
    if not done.stdout:
        raise SystemExit(f"{' '.join(command)} failed")
    return [row for row in json.loads(done.stdout)["rows"] if row["status"] != "failed"]


def candidates(row: Json) -> list[Json]:
    """Those of the row's first part that could have run; the chosen one is first."""
    return [c for c in row["decisions"][0]["candidates"] if c["verdict"] not in ("declined", "failed")]
