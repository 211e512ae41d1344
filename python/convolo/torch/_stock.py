"""Reads calls of PyTorch's own convolutions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._ops.form import SUMS


class Call(NamedTuple):
    """Its fields are tensors and numbers, or a graph's nodes."""

    x: Any
    w: Any
    bias: Any
    transposed: bool
    stride: Any
    padding: Any
    dilation: Any
    output_padding: Any
    groups: Any

    def geometry(self) -> tuple[Any, ...]:
        """make_form's arguments, from the stride to the groups."""
        return self[4:]


def _forward(
    input: Any, weight: Any, bias: Any = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: Any = 1
) -> Call:
    return Call(input, weight, bias, False, stride, padding, dilation, 0, groups)


def _transposed(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: Any = 1,
    dilation: Any = 1,
) -> Call:
    return Call(input, weight, bias, True, stride, padding, dilation, output_padding, groups)


def _either(
    input: Any,
    weight: Any,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    output_padding: Any,
    groups: Any,
    *_: Any,
    **__: Any,
) -> Call:
    return Call(input, weight, bias, transposed, stride, padding, dilation, output_padding if transposed else 0, groups)


@functools.cache
def readers() -> dict[Any, Callable[..., Call]]:
    """For each of PyTorch's functions, one that takes the same arguments."""
    by_name: dict[str, Callable[..., Call]] = {"convolution": _either, "_convolution": _either}
    for rank in 1, 2, 3:
        by_name |= {f"conv{rank}d": _forward, f"conv_transpose{rank}d": _transposed}
    found: dict[Any, Callable[..., Call]] = {}
    for name, reader in by_name.items():
        packet = getattr(torch.ops.aten, name)
        overloads = [getattr(packet, each) for each in packet.overloads() if each in ("default", "padding", "input")]
        found |= dict.fromkeys([getattr(torch, name), packet, *overloads], reader)
    return found


def is_servable(x: Any, w: Any) -> bool:
    return (
        isinstance(x, Tensor)
        and x.device.type in ("cpu", "cuda")
        and x.layout == torch.strided
        and x.dtype in SUMS
        and 3 <= w.dim() <= 5
    )
