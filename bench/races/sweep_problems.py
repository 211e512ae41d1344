"""The sweep's random problems. Each depends only on the seed and its own number."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass
from typing import TypeVar

_T = TypeVar("_T")

KINDS = {"layer": 9, "grouped": 2, "depthwise": 3, "patches": 2, "signal": 2, "image": 3}
FILTERS = "signal", "image"
# The cost of a problem, in multiply-adds of a layer in single precision: enough to outweigh Python, yet quick.
LEAST_COST, MOST_COST = 4e7, 6e8
ELEMENT_COST = 40


@dataclass(frozen=True)
class Problem:
    number: int
    kind: str
    operation: str  # "forward", "transposed", or "backward" for all the gradients
    dtype: str
    channels_last: bool
    batch: int
    cin: int
    cout: int
    groups: int
    size: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    pad: tuple[int, ...]
    mode: str

    @property
    def is_filter(self) -> bool:
        return self.kind in FILTERS

    @property
    def out(self) -> tuple[int, ...]:
        axes = zip(self.size, self.kernel, self.stride, self.dilation, self.pad, strict=True)
        if self.operation == "transposed":
            return tuple((n - 1) * s + (k - 1) * d + 1 - 2 * p for n, k, s, d, p in axes)
        return tuple((n + 2 * p - (k - 1) * d - 1) // s + 1 for n, k, s, d, p in axes)

    @property
    def weights(self) -> int:
        return self.cin * self.cout // self.groups * math.prod(self.kernel)

    @property
    def work(self) -> int:
        """Multiply-adds of the plain sum."""
        return self.batch * self.weights * math.prod(self.size if self.operation == "transposed" else self.out)

    @property
    def cost(self) -> float:
        elements = self.weights + self.batch * (self.cin * math.prod(self.size) + self.cout * math.prod(self.out))
        # Transforms make a filter's taps cheap, and peers are slow on narrow groups and on other types.
        narrowness = max(16 / min(self.cin, self.cout) * self.groups, 1)
        cost = 12 * ELEMENT_COST * elements if self.is_filter else self.work * narrowness + ELEMENT_COST * elements
        type_factor = {"float64": 3, "complex64": 4, "complex128": 10}.get(self.dtype, 1)
        return cost * type_factor * (2 if self.operation == "backward" else 1)

    def __str__(self) -> str:
        def axes(label: str, values: tuple[int, ...], usual: int | None = None) -> str:
            return "" if set(values) == {usual} else f" {label} " + "x".join(map(str, values))

        return (
            f"{self.operation} {self.dtype} {'last' if self.channels_last else 'first'}"
            f"{axes('batch', (self.batch,), 1)} {self.cin} to {self.cout}{axes('groups', (self.groups,), 1)}"
            f"{axes('size', self.size)}{axes('kernel', self.kernel)}{axes('stride', self.stride, 1)}"
            f"{axes('dilation', self.dilation, 1)}{axes('pad', self.pad, 0)} {self.mode}"
        )


class Dice(random.Random):
    def weighted(self, weights: dict[_T, int]) -> _T:
        return self.choices(list(weights), list(weights.values()))[0]

    def spread(self, least: int, most: int) -> int:
        """Each order of magnitude is as likely as another."""
        return int(least * ((most + 1) / least) ** self.random())

    def channels(self, least: int, most: int) -> int:
        count = self.spread(least, most)
        return count if count < 16 or self.random() < 0.3 else count // 16 * 16


def draw_channels(dice: Dice, kind: str) -> tuple[int, int, int]:
    """Input channels, output channels and groups."""
    if kind in FILTERS:
        count = dice.weighted({1: 6, 2: 1, 3: 2, 4: 1})
        return count, count, count
    if kind == "depthwise":
        groups = dice.channels(8, 1024)
        return groups, groups * dice.weighted({1: 6, 2: 1}), groups
    if kind == "grouped":
        groups, width = dice.spread(2, 32), dice.channels(2, 64)
        return groups * width, groups * (width if dice.random() < 0.6 else dice.channels(2, 64)), groups
    return dice.channels(1, 256 if kind == "patches" else 1024), dice.channels(2, 1024), 1


def draw_window(dice: Dice, kind: str, rank: int) -> tuple[int, int, int, int]:
    """Taps, stride, dilation and padding."""
    if kind == "patches":
        stride = dice.spread(2, (400, 32, 8)[rank - 1])
        taps = dice.weighted({stride: 4, 2 * stride: 1, 2 * stride - 1: 1, stride + 1: 1})
        return taps, stride, 1, (taps - stride + 1) // 2
    if kind in FILTERS:
        taps = dice.spread(3, (4000, 65, 13)[rank - 1]) | 1
        stride, dilation = dice.spread(2, 8) if dice.random() < 0.15 else 1, 1
    else:
        taps = dice.weighted({1: 3 * (kind == "layer"), 3: 6, dice.spread(2, (64, 13, 5)[rank - 1]): 4})
        stride = dice.weighted({1: 12, 2: 6, 3: 1, 4: 1})
        dilation = dice.spread(2, 32) if stride == 1 and taps > 1 and dice.random() < 0.25 else 1
    extent = (taps - 1) * dilation
    return taps, stride, dilation, dice.weighted({0: 2, extent: 1, extent // 2: 8})


def draw(seed: int, number: int) -> Problem:
    dice = Dice(f"{seed} {number}")
    kind = dice.weighted(KINDS)
    is_filter, channels_last = kind in FILTERS, dice.random() < 0.5
    operation = "forward" if is_filter else dice.weighted({"forward": 2, "transposed": 1, "backward": 2})
    integers = {"uint8": 4, "uint16": 1} if kind == "image" else {}
    dtype = dice.weighted({"float32": 14, "float64": 3, "complex64": 2, "complex128": 1, **integers})
    rank = 1 if kind == "signal" else dice.weighted({1: 3 * (kind != "image"), 2: 8, 3: 1})
    mode = dice.weighted({"zeros": 3 if is_filter else 12, "reflect": 2, "replicate": 1, "circular": 1})
    mode = "zeros" if operation == "transposed" else mode
    while True:
        windows = [draw_window(dice, kind, rank)] * rank
        if dice.random() < 0.15:
            windows = [draw_window(dice, kind, rank) for _ in windows]
        side = dice.spread(*((8, 10**6), (3, 1500), (3, 100))[rank - 1])
        size = tuple(side if dice.random() < 0.7 else dice.spread(side // 2 + 1, 2 * side) for _ in windows)
        batch = 1 if dice.random() < (0.8 if is_filter else 0.4) else dice.spread(2, 32)
        kernel, stride, dilation, pad = zip(*windows, strict=True)
        shape = (batch, *draw_channels(dice, kind), size, kernel, stride, dilation, pad)
        p = Problem(number, kind, operation, dtype, channels_last, *shape, mode)
        # PyTorch's other modes take no pad as wide as the input.
        pads_fit = mode == "zeros" or all(width < n for width, n in zip(pad, size, strict=True))
        if min(p.out) > 0 and pads_fit and LEAST_COST <= p.cost <= MOST_COST:
            return p
