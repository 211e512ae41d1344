"""Recognises the nodes that a chain can run as asides."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node

from .asides import Aside, ChannelMeans, JoinedChannels, MaxPool, Pointwise, Window
from .fusion import bounds_of, is_plain, slope_of
from .nodes import arguments_of, example_of, first_operand, name_of, only_reads
from .serving import has_nodes

MOST_POOLED_TAPS = 5  # of an axis; each is a pass
_BINARY = {"add": torch.add, "sub": torch.sub, "mul": torch.mul}
_UNARY = {name: getattr(torch._C._nn, name) for name in ("gelu", "silu", "hardswish", "hardsigmoid")} | {
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}


@dataclasses.dataclass(eq=False)
class Neighbour:
    result: Node
    operands: list[Node]
    work: Aside


def _pointwise(node: Node) -> Aside | None:
    name, slope = name_of(node), slope_of(node)
    if name in _BINARY:
        return Pointwise(_BINARY[name]) if len(node.args) == 2 and not node.kwargs else None
    if bounds := bounds_of(node):
        return Pointwise(torch.clamp, bounds)
    if name == "leaky_relu" and slope is not None:
        return Pointwise(torch._C._nn.leaky_relu, (slope,))
    return Pointwise(_UNARY[name]) if name in _UNARY and slope is not None else None


def _means(node: Node) -> Aside | None:
    axes = example_of(node).dim()
    if name_of(node) == "mean":
        dims = arguments_of(node, input=None, dim=None)[1]
        dims = dims if isinstance(dims, (tuple, list)) else [dims]
        is_global = all(type(dim) is int for dim in dims) and {dim % axes for dim in dims} == set(range(2, axes))
    else:
        size = arguments_of(node, input=None, output_size=None)[1]
        is_global = name_of(node) == f"adaptive_avg_pool{axes - 2}d" and size in (
            1,
            (1,) * (axes - 2),
            [1] * (axes - 2),
        )
    return ChannelMeans() if is_global else None


def _max_pool(node: Node) -> Aside | None:
    rank = example_of(node).dim() - 2
    given = arguments_of(node, input=None, kernel_size=None, stride=None, padding=0, dilation=1, ceil_mode=False)
    _, taps, stride, padding, dilation, ceil_mode = given
    if name_of(node) != f"max_pool{rank}d" or has_nodes(given[1:]):
        return None
    sizes = [
        list(each) if isinstance(each, (tuple, list)) else [each] for each in (taps, stride or taps, padding, dilation)
    ]
    windows = list(map(Window, *(each * (rank // len(each)) for each in sizes), [ceil_mode] * rank))
    return MaxPool(windows) if all(window.taps <= MOST_POOLED_TAPS for window in windows) else None


def _joined(node: Node) -> Aside | None:
    dim = arguments_of(node, tensors=None, dim=node.kwargs.get("axis", 0))[1]
    return JoinedChannels() if type(dim) is int and dim % example_of(node).dim() == 1 else None


_READERS: dict[str, Callable[[Node], Aside | None]] = {
    **dict.fromkeys(["mean", "adaptive_avg_pool2d", "adaptive_avg_pool3d"], _means),
    **dict.fromkeys(["max_pool2d", "max_pool3d"], _max_pool),
    **dict.fromkeys(["cat", "concat"], _joined),
}


def _operands_of(node: Node, work: Aside) -> list[Any]:
    if isinstance(work, JoinedChannels):
        return list(arguments_of(node, tensors=None)[0])
    return list(node.args) if name_of(node) in _BINARY else [first_operand(node)]


def as_neighbour(node: Node) -> Neighbour | None:
    result = example_of(node)
    if not (is_plain(result) and result.dim() > 2 and only_reads(node)):
        return None
    work = _READERS.get(name_of(node), _pointwise)(node)
    if work is None:
        return None
    operands = _operands_of(node, work)
    examples = map(example_of, operands)
    is_uniform = all(is_plain(each) and (each.dtype, each.dim()) == (result.dtype, result.dim()) for each in examples)
    return Neighbour(node, operands, work) if is_uniform else None
