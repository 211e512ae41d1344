"""Lets a graph's activations have their channels last, wherever nothing can tell the difference."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node

from convolo._binding.native import Sizes
from convolo.torch._ops.form import channel_order, strides_in_order

from .nodes import example_of, first_operand, is_alias, is_fresh, takes_any_layout


def _guess(size: Any) -> Any:
    """Without a guard. A size that depends on the data is a batch's, in practice."""
    if isinstance(size, torch.SymInt):
        return math.inf if size.node.hint is None else size.node.hint
    return size


def eager_order(node: Node) -> Sizes:
    """The axes of its value from the outermost in memory, as Dynamo predicted that PyTorch alone would lay it out."""
    example = example_of(node)
    shape, strides = tuple(map(_guess, example.shape)), tuple(map(_guess, example.stride()))
    # Axes of length 1 leave the order open, but PyTorch reads a memory format from their strides too.
    for order in tuple(range(len(shape))), channel_order(len(shape), len(shape) > 2):
        if strides == strides_in_order(shape, order):
            return order
    return tuple(sorted(range(len(shape)), key=lambda axis: -strides[axis]))


def restore(tensor: Tensor, order: Sizes) -> Tensor:
    if tensor.stride() == strides_in_order(tensor.shape, order):
        return tensor
    copy = tensor.permute(order).clone(memory_format=torch.contiguous_format)
    return copy.permute([order.index(axis) for axis in range(len(order))])


def _takes_any_layout(user: Node, node: Node) -> bool:
    example = example_of(node)
    return takes_any_layout(user, example[0] if isinstance(example, (tuple, list)) else example)


def _is_tensors(example: Any) -> bool:
    return isinstance(example, Tensor) or (isinstance(example, (tuple, list)) and any(map(_is_tensors, example)))


def find_exposed(graph: Graph) -> set[Node]:
    """The values that must lie as in PyTorch: they, or views of them, leave the graph or meet an unknown operation."""
    exposed: set[Node] = set()
    for node in reversed(graph.nodes):
        if not _is_tensors(example_of(node)):
            continue
        if not all(_takes_any_layout(user, node) for user in node.users):
            exposed.add(node)
        # A tuple of new tensors cannot be restored one by one, so its operands must already lie as in PyTorch.
        if isinstance(example_of(node), (tuple, list)) and node in exposed and is_fresh(node):
            exposed.update(node.all_input_nodes)
        if node in exposed and is_alias(node):
            exposed.add(first_operand(node))
    return exposed


def restore_exposed(graph: Graph, relaid: set[Node], exposed: set[Node]) -> None:
    """Follows the changed layouts from these nodes on, and undoes them where they are exposed."""
    changed: set[Node] = set()
    for node in list(graph.nodes):
        if node not in relaid and changed.isdisjoint(node.all_input_nodes):
            continue
        if node not in exposed:
            changed.update([node] if _is_tensors(example_of(node)) else [])
        elif isinstance(example_of(node), Tensor) and (node in relaid or not is_alias(node)):
            with graph.inserting_after(node):
                restored = graph.call_function(restore, (node, eager_order(node)))
            restored.meta = dict(node.meta)
            node.replace_all_uses_with(restored, lambda user, restored=restored: user is not restored)
