"""Decides where each value of a chain lies: in a tensor, in the shared workspace, or in place of another."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch

from convolo._binding.arrays import same_layout
from convolo._binding.native import Layout, Sizes
from convolo.torch._ops.form import Form, strides_in_order

from .asides import Aside, JoinedChannels

# Buffers are spaced by an odd number of cache lines, so that a load from one never waits for a store to the next.
PAGE, _STAGGER = 4096, 17 * 64


class Convolution(NamedTuple):
    """Its operands are x, and any residual."""

    transposed: bool
    form: Form
    activation: tuple[int, float]
    clamp: tuple[float, float] | None


class Link(NamedTuple):
    """One step of a chain. Values are numbered: the inputs, and then each link's result."""

    work: Convolution | Aside
    operands: tuple[int, ...]
    order: Sizes  # of the result's axes in memory
    dtype: torch.dtype

    @property
    def residual(self) -> int | None:
        return self.operands[1] if isinstance(self.work, Convolution) and len(self.operands) > 1 else None


@dataclasses.dataclass(eq=False)
class Buffer:
    layout: Layout
    dtype: torch.dtype
    whole: Buffer | None = None  # if it is some channels of another buffer
    offset: int = 0  # in bytes, from the start of `whole` or of the workspace
    first: float = math.inf  # the links that use it
    last: float = -math.inf

    @property
    def size(self) -> int:
        return -(-math.prod(self.layout.shape) * self.dtype.itemsize // PAGE) * PAGE + _STAGGER

    @property
    def place(self) -> int:
        return self.offset + (self.whole.place if self.whole else 0)

    def note_use(self, link: int) -> None:
        self.first, self.last = min(self.first, link), max(self.last, link)
        if self.whole:
            self.whole.note_use(link)


class Step(NamedTuple):
    operands: list[Buffer]
    written: list[Buffer]  # the result, and any scratch


def _dense(link: Link, shape: Sizes) -> Buffer:
    return Buffer(Layout(shape, strides_in_order(shape, link.order)), link.dtype)


def _nest(links: Sequence[Link], values: Sequence[Buffer], results: Sequence[int]) -> set[Buffer]:
    """Lets values that will be joined be written into their place. Returns all the buffers that this involves."""
    count, nested = len(values) - len(links), set[Buffer]()
    # A residual must lie as its sum does.
    tied = {value for i, link in enumerate(links, count) if link.residual is not None for value in (i, link.residual)}
    for i, link in reversed(list(enumerate(links, count))):
        if not isinstance(link.work, JoinedChannels) or i in results:
            continue
        whole, channel = values[i], 0
        for value in link.operands:
            part = values[value]
            if value >= count and value not in tied and value not in results and not part.whole:
                part.layout, part.whole = Layout(part.layout.shape, whole.layout.strides), whole
                part.offset = channel * whole.layout.strides[1] * whole.dtype.itemsize
                nested |= {part, whole}
            channel += part.layout.shape[1]
    return nested


class Plan:
    """`shapes` has each link's result's, and then its scratch's."""

    def __init__(
        self, links: Sequence[Link], shapes: Sequence[Sequence[Sizes]], inputs: Sequence[Buffer], results: Sequence[int]
    ) -> None:
        values = [*inputs, *(_dense(link, own[0]) for link, own in zip(links, shapes, strict=True))]
        kept = {*inputs, *_nest(links, values, results)}  # from being overwritten, and from overwriting
        last_uses = {value: i for i, link in enumerate(links) for value in link.operands}
        self.steps: list[Step] = []
        self.copies: dict[Buffer, int] = {}  # of inputs that are residuals, but lie otherwise than their sums
        for i, link in enumerate(links):
            operands, result = [values[value] for value in link.operands], values[len(inputs) + i]
            if link.residual is not None and not same_layout(operands[1].layout, result.layout):
                operands[1] = Buffer(result.layout, result.dtype)
                self.copies[operands[1]] = link.residual
            for value in _replaceable(link) if result not in kept else ():
                is_spent = last_uses[value] == i and value not in results and values[value] not in kept
                if is_spent and values[value].layout == result.layout:
                    result = values[len(inputs) + i] = values[value]
                    break
            self.steps.append(Step(operands, [result, *(_dense(link, shape) for shape in shapes[i][1:])]))
            for buffer in *operands, *self.steps[-1].written:
                buffer.note_use(i)
        self.results = [values[value] for value in results]
        written = dict.fromkeys(buffer for step in self.steps for buffer in step.written)
        self.private = [buffer for buffer in written if buffer not in self.results]

    def place(self, start: int) -> int:
        """Each private buffer at the lowest free offset, which is the likeliest to be in the cache. Returns the end."""
        buffers = sorted((buffer for buffer in self.private if not buffer.whole), key=lambda buffer: buffer.first)
        for count, buffer in enumerate(buffers):
            buffer.offset = start
            rivals = [other for other in buffers[:count] if other.last >= buffer.first]
            for other in sorted(rivals, key=lambda other: other.offset):
                if buffer.offset + buffer.size > other.offset:
                    buffer.offset = max(buffer.offset, other.offset + other.size)
        return max((buffer.offset + buffer.size for buffer in buffers), default=start)


def _replaceable(link: Link) -> Sequence[int]:
    """The operands that the result may be written over."""
    if isinstance(link.work, Aside):
        return link.operands if link.work.overwrites else ()
    return [value for value in link.operands[1:] if value != link.operands[0]]
