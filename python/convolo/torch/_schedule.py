"""Runs consecutive convolutions on inputs of one shape. What passes between them lies in the shared workspace."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .. import _native
from .._arrays import same_layout
from .._geometry import ADD_RESIDUAL
from .._library import fail
from .._native import FORWARD, TRANSPOSED, Layout, Sizes
from . import _workspace
from ._form import Form, output_shape, settings_of, strides_in_order
from ._packed import PackedWeights
from ._requests import layout_of, make_request

# Buffers are spaced by an odd number of cache lines, so that a load from one never waits for a store to the next.
_PAGE, _STAGGER = 4096, 17 * 64


class Link(NamedTuple):
    """One convolution. Values are numbered: the inputs, and then each link's result."""

    x: int
    residual: int | None
    transposed: bool
    form: Form
    activation: tuple[int, float]
    clamp: tuple[float, float] | None
    order: Sizes  # of the result's axes in memory
    dtype: torch.dtype


@dataclasses.dataclass(eq=False)
class _Buffer:
    """It holds one value after another, where a sum replaces its residual."""

    layout: Layout
    dtype: torch.dtype
    first: int = -1  # the links that use it
    last: int = -1
    offset: int = 0

    @property
    def size(self) -> int:
        return -(-math.prod(self.layout.shape) * self.dtype.itemsize // _PAGE) * _PAGE + _STAGGER


def _place(buffers: Sequence[_Buffer], start: int) -> int:
    """Each at the lowest offset that is free in its lifetime, which is the likeliest to be in the cache."""
    end = start
    for count, buffer in enumerate(buffers):
        buffer.offset = start
        for other in sorted((each for each in buffers[:count] if each.last >= buffer.first), key=lambda b: b.offset):
            if buffer.offset + buffer.size > other.offset:
                buffer.offset = max(buffer.offset, other.offset + other.size)
        end = max(end, buffer.offset + buffer.size)
    return end


def _make_function(link: Link, weights: PackedWeights, x: _Buffer, y: Layout, threads: int) -> _native.Handle:
    geometry, options = settings_of(link.form, threads)
    flags = 0 if link.residual is None else ADD_RESIDUAL
    geometry = geometry._replace(activation=link.activation, clamp=link.clamp, flags=flags)
    operation = TRANSPOSED if link.transposed else FORWARD
    return weights.make_function(
        make_request(operation, x.layout, weights.layout, y.strides, geometry, options, x.dtype, link.dtype)
    )


class Schedule:
    def __init__(
        self, links: Sequence[Link], weights: Sequence[PackedWeights], inputs: Sequence[Tensor], results: Sequence[int]
    ) -> None:
        given = [_Buffer(layout_of(tensor), tensor.dtype) for tensor in inputs]
        values, self._functions = list(given), []
        last_uses = {value: i for i, link in enumerate(links) for value in (link.x, link.residual)}
        copies: dict[_Buffer, int] = {}  # of inputs that are residuals, but lie otherwise than their sums
        calls: list[tuple[_Buffer, _Buffer, _Buffer | None]] = []
        for i, (link, packed) in enumerate(zip(links, weights, strict=True)):
            x, residual = values[link.x], None if link.residual is None else values[link.residual]
            shape = output_shape(x.layout.shape, packed.layout.shape, link.transposed, link.form)
            y = _Buffer(Layout(shape, strides_in_order(shape, link.order)), link.dtype, first=i)
            self._functions.append(_make_function(link, packed, x, y.layout, torch.get_num_threads()))
            if residual and link.residual is not None and not same_layout(residual.layout, y.layout):
                copies[residual := _Buffer(y.layout, y.dtype)] = link.residual
            elif residual and residual not in (x, *given) and last_uses[link.residual] == i:
                y = y if link.residual in results else residual
            for buffer in filter(None, (x, y, residual)):
                buffer.last = i
            values.append(y)
            calls.append((x, y, residual))
        made = [values[value] for value in results]
        private = [buffer for buffer in dict.fromkeys(values[len(given) :]) if buffer not in made]
        workspace_bytes = max(map(_native.function_workspace_bytes, self._functions))
        self._bytes = _place(private, -(-workspace_bytes // _PAGE) * _PAGE)
        self._made = [(*buffer.layout, buffer.dtype) for buffer in made]
        self._copies = [(value, *buffer.layout) for buffer, value in copies.items()]
        self._offsets = [buffer.offset for buffer in private]
        places = {buffer: place for place, buffer in enumerate([None, *given, *made, *copies, *private])}
        self._calls = [
            (function.address.value, places[x], places[y], places[residual])
            for function, (x, y, residual) in zip(self._functions, calls, strict=True)
        ]

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        new = inputs[0].new_empty_strided
        results = [new(shape, strides, dtype=dtype) for shape, strides, dtype in self._made]
        copies = [inputs[value].new_empty_strided(*layout).copy_(inputs[value]) for value, *layout in self._copies]
        workspace = _workspace.take(self._bytes)
        context, pointer, start, call = workspace.context, workspace.pointer, workspace.address, _native.call_function
        at = [None, *map(Tensor.data_ptr, (*inputs, *results, *copies)), *map(start.__add__, self._offsets)]
        for function, x, y, residual in self._calls:
            context.residual = at[residual]
            if status := call(function, at[x], at[y], pointer):
                fail(status)
        context.residual = None
        _workspace.give_back(workspace)
        return results
