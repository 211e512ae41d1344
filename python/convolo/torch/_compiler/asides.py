"""PyTorch's operations between convolutions, in forms that write into given tensors.

A chain can so run them in its workspace, and need not end at each. Operands and results have one type and one rank.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from convolo._binding.native import Sizes

Calls: TypeAlias = list[Callable[[], Any]]


class Aside:
    overwrites = False  # whether its result may replace an operand

    def shapes(self, operands: Sequence[Sizes]) -> list[Sizes]:
        """Of its result, and then of any scratch."""
        raise NotImplementedError

    def bind(self, operands: Sequence[Tensor], result: Tensor, *scratch: Tensor) -> Calls:
        raise NotImplementedError


@dataclasses.dataclass
class Pointwise(Aside):
    function: Callable[..., Any]
    constants: tuple[float, ...] = ()
    overwrites = True

    def shapes(self, operands: Sequence[Sizes]) -> list[Sizes]:
        return [tuple(torch.broadcast_shapes(*operands))]

    def bind(self, operands: Sequence[Tensor], result: Tensor, *scratch: Tensor) -> Calls:
        return [partial(self.function, *operands, *self.constants, out=result)]


class ChannelMeans(Aside):
    def shapes(self, operands: Sequence[Sizes]) -> list[Sizes]:
        return [(*operands[0][:2], *[1] * (len(operands[0]) - 2))]

    def bind(self, operands: Sequence[Tensor], result: Tensor, *scratch: Tensor) -> Calls:
        x, axes = operands[0], tuple(range(2, result.dim()))
        if x.itemsize < 4:
            return [partial(torch.mean, x, axes, True, out=result)]
        # As mean() does, which spends most of its time on making the count a tensor.
        return [
            partial(torch.sum, x, axes, True, out=result),
            partial(result.div_, x.new_tensor(math.prod(x.shape[2:]))),
        ]


class JoinedChannels(Aside):
    """Operands that were written into their part of the result need nothing more."""

    def shapes(self, operands: Sequence[Sizes]) -> list[Sizes]:
        first = operands[0]
        return [(first[0], sum(shape[1] for shape in operands), *first[2:])]

    def bind(self, operands: Sequence[Tensor], result: Tensor, *scratch: Tensor) -> Calls:
        parts = zip(result.split([operand.shape[1] for operand in operands], 1), operands, strict=True)
        return [partial(part.copy_, operand) for part, operand in parts if part.data_ptr() != operand.data_ptr()]


class Window(NamedTuple):
    taps: int
    stride: int
    padding: int
    dilation: int
    may_overhang: bool  # the padding, if it starts in the input

    def outputs(self, n: int) -> int:
        steps, rest = divmod(n + 2 * self.padding - self.dilation * (self.taps - 1) - 1, self.stride)
        return steps + 1 + (self.may_overhang and rest > 0 and (steps + 1) * self.stride < n + self.padding)

    def bind(self, x: Tensor, y: Tensor, axis: int) -> Calls:
        """y = the largest in each window along one axis."""
        x, y = x.movedim(axis, 0), y.movedim(axis, 0)
        whole, partial_taps = [], []
        for offset in range(-self.padding, self.taps * self.dilation - self.padding, self.dilation):
            first = max(0, -(offset // self.stride))
            samples = x[first * self.stride + offset :: self.stride][: max(0, len(y) - first)]
            if len(samples) == len(y):
                whole.append(samples)
            elif len(samples) > 0:
                partial_taps.append((y[first : first + len(samples)], samples))
        start = partial(torch.maximum, whole[0], whole[:2][-1], out=y) if whole else partial(y.fill_, -math.inf)
        rest = [*((y, samples) for samples in whole[2:]), *partial_taps]
        return [start, *(partial(torch.maximum, part, samples, out=part) for part, samples in rest)]


@dataclasses.dataclass
class MaxPool(Aside):
    """One axis after another. PyTorch's own kernel also finds where each maximum lies, which takes twice as long."""

    windows: Sequence[Window]

    def shapes(self, operands: Sequence[Sizes]) -> list[Sizes]:
        shape = operands[0]
        pooled = [window.outputs(n) for window, n in zip(self.windows, shape[2:], strict=True)]
        steps = [(*shape[:2], *pooled[:count], *shape[2 + count :]) for count in range(1, len(pooled) + 1)]
        return [steps[-1], *steps[:-1]]

    def bind(self, operands: Sequence[Tensor], result: Tensor, *scratch: Tensor) -> Calls:
        passes = zip(self.windows, itertools.pairwise([operands[0], *scratch, result]), strict=True)
        return [call for axis, (window, (x, y)) in enumerate(passes, 2) for call in window.bind(x, y, axis)]
