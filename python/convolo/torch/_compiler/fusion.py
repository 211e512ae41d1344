"""Finds what each convolution of a graph can do by itself: scales and shifts, a residual, an activation and a clamp."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from convolo._binding.geometry import ACTIVATIONS, LEAKY_SLOPE
from convolo.torch._ops.form import SUMS, settings_of

from . import folding
from .nodes import (
    arguments_of,
    example_of,
    first_operand,
    fixed,
    is_constant,
    is_convolution,
    is_idle_dropout,
    is_number,
    name_of,
    norm_arguments,
    number_eras,
)


@dataclasses.dataclass(eq=False)
class Stage:
    """One call of the library. It runs where its last node stood."""

    nodes: list[Node]  # the convolution, and those that it takes over
    steps: list[tuple[Callable[..., Any], tuple[Any, ...]]] = dataclasses.field(default_factory=list)  # of folding
    residual: Node | None = None
    activation: tuple[int, float] = (0, 0)
    clamp: tuple[float, float] | None = None

    @property
    def result(self) -> Node:
        return self.nodes[-1]

    @property
    def operands(self) -> list[Node]:
        return [self.nodes[0].args[0], *([] if self.residual is None else [self.residual])]


def is_plain(example: Any) -> bool:
    """A real tensor on the CPU, for which no gradient is recorded."""
    if not isinstance(example, Tensor) or example.device.type != "cpu" or example.requires_grad:
        return False
    return example.dtype in SUMS and not example.dtype.is_complex and not hasattr(example, "__tensor_flatten__")


def _are_alike(first: Any, second: Any) -> bool:
    if not (is_plain(first) and is_plain(second) and first.dtype == second.dtype and first.dim() == second.dim()):
        return False
    return all(statically_known_true(m == n) for m, n in zip(first.shape, second.shape, strict=True))


def _is_per_channel(value: Any, axes: int) -> bool:
    example = example_of(value)
    if not isinstance(example, Tensor):
        return is_number(value)
    shape = [*[1] * (axes - example.dim()), *example.shape]
    return all(statically_known_true(n == 1) for n in (shape[0], *shape[2:]))


def _take_norm(stage: Stage, node: Node, is_fixed: Callable[[Any], bool]) -> bool:
    x, *tensors, training, epsilon = norm_arguments(node)
    if x is not stage.result or training is not False or not is_number(epsilon) or not all(map(is_fixed, tensors)):
        return False
    stage.steps.append((folding.normalize, (*tensors, fixed(epsilon))))
    return True


def _take_arithmetic(stage: Stage, node: Node, is_fixed: Callable[[Any], bool]) -> bool:
    name = name_of(node)
    if len(node.args) != 2 or node.kwargs or node.args[0] is node.args[1]:
        return False
    if node.args[1] is stage.result and name not in ("add", "mul"):
        return False
    other = node.args[node.args[0] is stage.result]
    if is_fixed(other) and _is_per_channel(other, example_of(node).dim()) and stage.residual is None:
        stage.steps.append((folding.ARITHMETIC[name], (fixed(other) if is_number(other) else other,)))
        return True
    if name == "add" and stage.residual is None and _are_alike(example_of(other), example_of(node)):
        stage.residual = other
        return True
    return False


def bounds_of(node: Node) -> tuple[float, float] | None:
    """If it is a clamp."""
    name = name_of(node)
    bounds: Any = {"relu": (0, math.inf), "relu6": (0, 6)}.get(name)
    if name == "hardtanh":
        bounds = arguments_of(node, input=None, min_val=-1, max_val=1)[1:]
    elif name in ("clamp", "clip"):
        _, low, high = arguments_of(node, input=None, min=None, max=None)
        bounds = -math.inf if low is None else low, math.inf if high is None else high
    if not bounds or not all(map(is_number, bounds)) or not fixed(bounds[0]) <= fixed(bounds[1]):
        return None
    return fixed(bounds[0]), fixed(bounds[1])


def slope_of(node: Node) -> float | None:
    """Of a leaky ReLU, and else 0. None for a variant of an activation that the library lacks."""
    name = name_of(node)
    slope = arguments_of(node, input=None, negative_slope=LEAKY_SLOPE)[1] if name == "leaky_relu" else 0
    is_exact = name != "gelu" or arguments_of(node, input=None, approximate="none")[1] == "none"
    return fixed(slope) if is_exact and is_number(slope) and math.isfinite(fixed(slope)) else None


def _take_clamp(stage: Stage, node: Node) -> bool:
    if stage.clamp:
        return False
    stage.clamp = bounds_of(node)
    return stage.clamp is not None


def _take_activation(stage: Stage, node: Node) -> bool:
    if name_of(node) not in ACTIVATIONS or (slope := slope_of(node)) is None:
        return False
    stage.activation = ACTIVATIONS[name_of(node)], slope
    return True


def _take(stage: Stage, node: Node, is_fixed: Callable[[Any], bool]) -> bool:
    """In the order of the library's epilogue."""
    is_linear = not stage.activation[0] and not stage.clamp
    if name_of(node) in folding.ARITHMETIC:
        return is_linear and _take_arithmetic(stage, node, is_fixed)
    if name_of(node) == "batch_norm":
        return is_linear and stage.residual is None and _take_norm(stage, node, is_fixed)
    if first_operand(node) is not stage.result:
        return False
    return is_idle_dropout(node) or _take_clamp(stage, node) or (is_linear and _take_activation(stage, node))


def _grow(stage: Stage, eras: dict[Node, int], taken: set[Node]) -> None:
    era = eras[stage.result]
    while len(stage.result.users) == 1:
        (node,) = stage.result.users
        if node in taken or eras[node] != era or not _are_alike(example_of(node), example_of(stage.result)):
            return
        if not _take(stage, node, lambda value: is_constant(value, era, eras)):
            return
        stage.nodes.append(node)
        taken.add(node)


def find_stages(graph: Graph) -> tuple[list[Stage], dict[Node, int]]:
    """For the convolutions that run on the CPU without a gradient; and each node's era."""
    eras, stages, taken = number_eras(graph), [], set[Node]()
    for node in graph.nodes:
        if is_convolution(node) and is_plain(example_of(node)):
            x, w = map(example_of, node.args[:2])
            if x.dim() == w.dim() and SUMS[x.dtype] is SUMS[example_of(node).dtype] and not _asks_for_gpu(node):
                stages.append(Stage([node]))
                _grow(stages[-1], eras, taken)
    return stages, eras


def _asks_for_gpu(node: Node) -> bool:
    return settings_of(node.args[4])[1].asks_for_gpu()
