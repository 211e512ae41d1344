"""What the nodes of Dynamo's graphs do. These graphs call PyTorch as its user did, views and writes in place included.

An operation that is not listed here may do anything, so nothing moves across it and its operands keep their layouts.
"""

from __future__ import annotations

import inspect
import operator
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from convolo.torch._ops.convolve import convolve

_HOMES = torch, torch.nn.functional, torch._C._nn, operator
_OPERATORS_IN_PLACE = {"iadd": "add", "isub": "sub", "imul": "mul", "itruediv": "truediv"}


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each of these gives a new tensor, and is as fast on any layout.
_POINTWISE = _names(
    "add sub mul div truediv neg abs pow square sqrt rsqrt exp log sin cos erf maximum minimum clamp clip clamp_min "
    "clamp_max relu relu6 leaky_relu prelu elu selu celu gelu silu mish softplus hardswish hardsigmoid hardtanh "
    "sigmoid tanh clone mean sum amax var std norm layer_norm linear"
)
# These are at least as fast with the channels last, but only on images and volumes.
_SPATIAL = _names(
    "max_pool2d max_pool3d avg_pool2d avg_pool3d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool2d "
    "interpolate pixel_shuffle pixel_unshuffle batch_norm group_norm pad cat concat"
)
# Each of these returns its operand or a view of it, or a copy, whatever its layout.
_VIEWS = _names("permute transpose movedim squeeze unsqueeze narrow chunk split getitem detach to float half bfloat16")
_DROPOUTS = _names("dropout dropout1d dropout2d dropout3d")
_QUERIES = _names("size dim numel item floordiv mod")
# They write nothing, but want their operands laid out as they were.
_OTHER_READERS = _names("view view_as reshape reshape_as flatten expand contiguous type_as _weight_norm matmul softmax")
# These change a tensor's shape in place, so Dynamo's example of an earlier value no longer describes it.
RESHAPERS = _names("t_ transpose_ swapaxes_ swapdims_ squeeze_ unsqueeze_ as_strided_ resize_ resize_as_ set_")


def example_of(node: Any) -> Any:
    """The fake tensor or the symbolic number that stood for the node's value."""
    return node.meta.get("example_value", node.meta.get("val")) if isinstance(node, Node) else node


def full_name(node: Node) -> str:
    """Of one of PyTorch's functions or methods; else empty."""
    if node.op == "call_method":
        return str(node.target)
    if isinstance(node.target, torch._ops.OpOverload) and node.target.namespace == "aten":
        return str(node.target.overloadpacket.__name__)
    name = getattr(node.target, "__name__", "")
    return name if node.op == "call_function" and any(getattr(home, name, 0) is node.target for home in _HOMES) else ""


def name_of(node: Node) -> str:
    """The same for both ways of an operation, in place or not."""
    name = "" if "out" in node.kwargs else full_name(node)
    return _OPERATORS_IN_PLACE.get(name, name.removesuffix("_"))


def arguments_of(node: Node, **defaults: Any) -> list[Any]:
    """The node's first arguments, given their names and defaults."""
    return [node.args[i] if i < len(node.args) else node.kwargs.get(*each) for i, each in enumerate(defaults.items())]


def first_operand(node: Node) -> Any:
    return arguments_of(node, input=None)[0]


def is_in_place(node: Node) -> bool:
    name = full_name(node)
    if name and inspect.isfunction(node.target):
        return bool(inspect.signature(node.target).bind(*node.args, **node.kwargs).arguments.get("inplace"))
    return name.endswith("_") or name in _OPERATORS_IN_PLACE


def is_convolution(node: Node) -> bool:
    return node.target is convolve


def is_idle_dropout(node: Node) -> bool:
    _, share, training = arguments_of(node, input=None, p=0.5, training=node.kwargs.get("train", True))
    return name_of(node) in _DROPOUTS and (training is False or share == 0)


def norm_arguments(node: Node) -> list[Any]:
    """A batch norm's input, mean, variance, weight, bias, whether it trains, and its epsilon."""
    statistics, affine = {"running_mean": None, "running_var": None}, {"weight": None, "bias": None}
    is_functional = node.target is torch.nn.functional.batch_norm
    names = {"input": None, **(statistics | affine if is_functional else affine | statistics)}
    given = dict(
        zip(
            [*names, "training", "momentum", "eps"],
            arguments_of(node, **names, training=False, momentum=0.1, eps=1e-5),
            strict=True,
        )
    )
    return [given[name] for name in ("input", *statistics, *affine, "training", "eps")]


def is_fresh(node: Node) -> bool:
    """Whether it gives a new tensor."""
    return is_convolution(node) or (name_of(node) in _POINTWISE | _SPATIAL and not is_in_place(node))


def is_alias(node: Node) -> bool:
    """Whether it may give its first operand's memory, in the same way for any layout."""
    name = name_of(node)
    if name in _VIEWS:
        return not is_in_place(node) and "memory_format" not in node.kwargs
    return is_idle_dropout(node) or (name in _POINTWISE and is_in_place(node))


def takes_any_layout(node: Node, operand: Tensor) -> bool:
    name = name_of(node)
    if name in _SPATIAL:
        return bool(operand.dim() > 3)
    return is_fresh(node) or is_alias(node) or name in _QUERIES


def _is_private(node: Any) -> bool:
    """Whether only its one user can see its value."""
    if not isinstance(node, Node) or len(node.users) != 1:
        return False
    return is_fresh(node) or (is_alias(node) and _is_private(first_operand(node)))


def only_reads(node: Node) -> bool:
    """Whether it has no effect but its result, and gives the same one every time."""
    name = name_of(node)
    if name == "batch_norm":
        _, mean, _, _, _, training, _ = norm_arguments(node)
        return training is False or mean is None
    if is_in_place(node) and not is_idle_dropout(node):
        return name in _POINTWISE and _is_private(first_operand(node))
    return is_fresh(node) or is_alias(node) or name in _QUERIES | _OTHER_READERS


def number_eras(graph: torch.fx.Graph) -> dict[Node, int]:
    """Within an era nothing is written that another node could read, so its nodes may be reordered."""
    eras, era = {}, 0
    for node in graph.nodes:
        is_quiet = node.op in ("placeholder", "get_attr") or only_reads(node)
        eras[node] = era + (not is_quiet)
        era += 2 * (not is_quiet)
    return eras


def is_number(value: Any) -> bool:
    """Dynamo passes floats as arguments when shapes are dynamic."""
    example = example_of(value)
    if isinstance(example, torch.SymFloat):
        return bool(full_name(value) == "item" and value.args[0].op == "placeholder" and example.node.has_hint())
    return type(value) in (int, float)


def fixed(value: Any) -> float:
    """A number's value. For an argument of the graph, Dynamo then compiles again if it changes."""
    return float(example_of(value))


def is_static(node: Node) -> bool:
    """Whether it is a parameter or a buffer."""
    if node.op not in ("placeholder", "get_attr") or not isinstance(example_of(node), Tensor):
        return False
    is_marked = node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
    return bool(node.op == "get_attr" or is_marked or isinstance(example_of(node), torch.nn.Parameter))


def is_constant(value: Any, era: int, eras: dict[Node, int]) -> bool:
    """Whether it follows from parameters and buffers alone, as they are in this era."""
    if not isinstance(value, Node) or is_static(value) or is_number(value):
        return True
    is_movable = eras[value] == era and value.op != "placeholder" and only_reads(value) and not is_convolution(value)
    return is_movable and all(is_constant(each, era, eras) for each in value.all_input_nodes)
