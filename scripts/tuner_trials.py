"""Generated problems, and the timing of their candidates: what the tuner's scripts share."""

from __future__ import annotations

import itertools
import json
import math
import os
import random
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

Json = dict[str, Any]

# Bounds that keep a problem's best run between about 5 microseconds and 10 milliseconds.
MOST_BYTES = 48e6
LARGE_SAMPLES = 1.5e6
LAYER_MULTIPLY_ADDS = (1e6, 5e8)
FILTER_MULTIPLY_ADDS = (2e3, 5e10)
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
    up: int = 1
    separable: str = "no"
    x_storage: str = ""
    y_storage: str = ""
    activation: str = "none"
    operation: str = "forward"
    dtype: str = "f32"
    pad: str = "same"
    mode: str = "zeros"
    layout: str = "channels_first"

    def is_large(self) -> bool:
        return self.cout == 1 and math.prod(self.size) >= LARGE_SAMPLES

    def is_reasonable(self) -> bool:
        outputs = self.batch * self.cout * math.prod(-(-n * self.up // self.stride) for n in self.size)
        inputs = self.batch * self.cin * math.prod(self.size)
        taps = sum(self.kernel) if self.separable == "yes" else math.prod(self.kernel) / self.up
        work = outputs * self.cin // self.groups * taps * (TYPE_BYTES[self.dtype] // 4) ** 1.5
        is_filter = self.cin == self.groups and self.operation == "forward"
        least, most = FILTER_MULTIPLY_ADDS if is_filter else LAYER_MULTIPLY_ADDS
        fits = all(self.dilation * (k - 1) < n for k, n in zip(self.kernel, self.size, strict=True))
        traffic = (inputs + outputs) * TYPE_BYTES[self.dtype]
        return (
            fits
            and least <= work <= most
            and traffic * (1 if self.is_large() else min(max(taps, 12), 100) / 12) <= MOST_BYTES
        )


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


def large_filter(rng: random.Random) -> Shape:
    """Beyond most last caches."""
    samples = spread(rng, LARGE_SAMPLES, 5e6)
    if rng.random() < 0.3:
        return Shape([samples], [spread(rng, 3, 10000)])
    width = rng.choice([1920, 2048, spread(rng, 1000, 4000)])
    return Shape([-(-samples // width), width], [rng.choice([3, 3, 5, 7, 9, 15, 31, 63])] * 2)


def weight_gradient(rng: random.Random) -> Shape:
    shape = rng.choice([layer, layer, layer, depthwise, depthwise, pointwise, narrow_layer, grouped_layer])(rng)
    shape.operation = "weight_gradient"
    return shape


def adjoint(rng: random.Random) -> Shape:
    shape = rng.choice([layer, layer, depthwise, narrow_layer])(rng)
    shape.operation = rng.choice(["input_gradient", "transposed"])
    shape.stride = rng.choice([1, 2]) if shape.dilation == 1 else 1
    if shape.operation == "transposed":
        shape.size = [max(n // shape.stride, 2) for n in shape.size]
    return shape


def few_pixels(rng: random.Random) -> Shape:
    taps = rng.choice([1, 3, 3, 4])
    shape = Shape(extents(rng, 2, 4, 14), [taps] * 2, rng.choice([1, 2, 8]), channels(rng, 64, 768))
    shape.cout, shape.stride = channels(rng, 64, 768), rng.choice([1, 1, 2])
    return shape


def photo(rng: random.Random) -> Shape:
    count = rng.choice([1, 2, 3, 3, 4])
    shape = Shape(extents(rng, 2, 60, 1500), [spread(rng, 3, 25) | 1] * 2, 1, count, count, count)
    shape.separable = rng.choice(["no", "yes"])
    shape.x_storage = rng.choice(["", "", "u8", "u8", "u16", "f16"])
    shape.y_storage = rng.choice(["", shape.x_storage, shape.x_storage])
    return shape


def sound(rng: random.Random) -> Shape:
    count = rng.choice([1, 2, 2, 4, 8])
    shape = Shape([spread(rng, 100, 5e5)], [spread(rng, 3, 3000)], 1, count, count, count)
    if rng.random() < 0.4:
        shape.up, shape.stride = rng.choice([(2, 1), (4, 1), (3, 2), (2, 3), (160, 147), (1, 3), (1, 10)])
        shape.kernel = [spread(rng, 4, 40) * max(shape.up, shape.stride) + 1]
    shape.x_storage = rng.choice(["", "", "", "i16"])
    return shape


def convolution(kind: Callable[[random.Random], Shape], rng: random.Random) -> Json:
    while True:
        shape = kind(rng)
        shape.dtype = rng.choices(list(TYPE_BYTES), [76, 15, 6, 3])[0]
        shape.pad = rng.choice(["same", "same", "same", "valid"])
        shape.mode = rng.choice(["zeros", "zeros", "reflect", "circular"])
        shape.layout = rng.choice(["channels_first", "channels_last"])
        if shape.operation == "transposed" or shape.up > 1:
            shape.pad, shape.mode = "valid", "zeros"
        if shape.dtype.startswith("c"):
            shape.x_storage = shape.y_storage = ""
        elif shape.operation == "forward" and shape.cout > 8:
            shape.activation = rng.choice(["none"] * 5 + ["relu", "relu", "silu"])
            shape.x_storage = shape.y_storage = rng.choice([""] * 14 + ["bf16"])
        if shape.is_reasonable():
            cells = {k: "x".join(map(str, v)) if isinstance(v, list) else str(v) for k, v in asdict(shape).items() if v}
            return {"table": "\t".join(cells) + "\n" + "\t".join(cells.values()), "plan": rng.random() < 0.15}


def transform_length(rng: random.Random, most: float) -> int:
    n = spread(rng, 4, most)
    if rng.random() < 0.25:
        return n
    odd = rng.choice([k for k in (1, 1, 1, 1, 3, 3, 5, 7, 9, 15, 25, 45, 125) if k <= n])
    return odd << round(math.log2(n / odd))


def transform(rng: random.Random) -> Json:
    """The numbers are those of convolo.h: forward, backward, r2c, c2r, and some DCTs and DSTs."""
    kind, rank = rng.choice([0, 0, 0, 1, 2, 2, 3, 5, 6, 7, 9]), rng.choice([1, 1, 1, 1, 2, 2, 3])
    lengths = [transform_length(rng, {1: 3e5, 2: 700, 3: 70}[rank]) for _ in range(rank)]
    count = rng.choice([1, spread(rng, 1, max(1, min(2000, 6e5 / math.prod(lengths))))])
    halved = [*lengths[:-1], lengths[-1] // 2 + 1]
    sides = [halved if kind == 3 else lengths, halved if kind == 2 else lengths]
    in_columns = rng.random() < 0.25
    dims = [
        [n, *(math.prod(side[d + 1 :]) * (count if in_columns else 1) for side in sides)] for d, n in enumerate(lengths)
    ]
    batch = [[count, *(1 if in_columns else math.prod(side) for side in sides)]]
    flags = rng.choice([0] * 6 + [2] * (kind < 4) + [1, 1] * (kind not in (2, 3)))
    return {"transform": {"kind": kind, "type": rng.choice([0, 0, 1]), "dims": dims, "batch": batch, "flags": flags}}


def stream(rng: random.Random) -> Json:
    settings = {"type": rng.choice([0, 0, 0, 1, 2]), "taps": spread(rng, 16, 1e5), "channels": rng.choice([1, 1, 2, 4])}
    return {
        "stream": {**settings, "decimation": rng.choice([1, 1, 1, 4]), "block": 1 << rng.randint(4, 11)},
        "threads": 1,
    }


CONVOLUTIONS: Sequence[Callable[[random.Random], Shape]] = (
    *(layer, signal, depthwise, layer, image, narrow_layer, weight_gradient, photo, adjoint),
    *(depthwise, sound, grouped_layer, layer, image, narrow_layer, weight_gradient, few_pixels),
    *(small_depthwise, small_kernel, pointwise, wide_depthwise, layer, sound, photo, weight_gradient, large_filter),
)


def generate(seed: int) -> Iterator[Json]:
    """Problems of each kind in turn, as tests/time_candidates reads them, without end."""
    rng = random.Random(seed)
    for count in itertools.count():
        place = count % (len(CONVOLUTIONS) + 5) - 5
        kind = stream if place == -5 else transform if place < 0 else None
        problem = kind(rng) if kind else convolution(CONVOLUTIONS[place], rng)
        name = f"{(kind or CONVOLUTIONS[place]).__name__}_{seed}_{count}"
        yield {"name": name, "threads": rng.choice([1, 1, 1, 0]), **problem}


def time_candidates(program: str, rows: Iterable[Json], seconds: float, **variables: str) -> list[Json]:
    """The rows with their candidates. With no seconds, their times stay and only the model's part is new."""
    # OpenBLAS's idle threads would otherwise spin through much of the next problem.
    environment = {"OPENBLAS_THREAD_TIMEOUT": "18", "CONVOLO_TUNING": os.devnull, **os.environ, **variables}
    text = "\n".join(map(json.dumps, rows))
    done = subprocess.run(
        [program, str(seconds)], input=text, stdout=subprocess.PIPE, text=True, env=environment, check=True
    )
    found = [json.loads(line) for line in done.stdout.splitlines()]
    for row in found:
        row["candidates"] = [c for c in row["candidates"] if c.get("seconds", 1)]
    return [row for row in found if row["candidates"]]


def call_seconds(row: Json, candidate: Json) -> float:
    """As the search scores it: with the packing of a plan, and the waking of threads."""
    return float(
        candidate["seconds"] + candidate["waking_seconds"] + candidate["pack_seconds"] * row.get("plan", False)
    )
