"""Turns a graph's convolutions into convolo's, and folds explicit pads into them. This holds in training too."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node

from convolo.torch._ops import operators
from convolo.torch._ops.convolve import convolve
from convolo.torch._ops.form import EXPLICIT, Form, make_form
from convolo.torch._stock import is_servable, readers

from .nodes import arguments_of, example_of, fixed, is_convolution, is_number, name_of, number_eras

_PAD_MODES = {"constant": "zeros", "reflect": "reflect", "replicate": "replicate", "circular": "circular"}


def has_nodes(value: Any) -> bool:
    found: list[Node] = []
    torch.fx.map_arg(value, found.append)
    return bool(found)


def _convolve_with(x: Tensor, w: Tensor, bias: Tensor | None, transposed: bool, *form: Any) -> Tensor:
    """For a geometry that only the running graph knows."""
    return convolve(x, w, bias, transposed, make_form(w.dim() - 2, *form))


def _serve(node: Node, options: str) -> None:
    if node.target in (operators.convolution, operators.convolution.overloadpacket):
        if len(node.args) == 5 + len(Form._fields) and node.args[4] is None and not has_nodes(node.args[3:]):
            form = Form.of(node.args)
            node.target, node.args = convolve, (*node.args[:4], form._replace(options=options or form.options))
        return
    reader = readers().get(node.target)
    call = reader and reader(*node.args, **node.kwargs)
    if not call or not is_servable(example_of(call.x), example_of(call.w)):
        return
    given: Any = *call.geometry(), "zeros", options
    if has_nodes(given):
        node.target, node.args = _convolve_with, (*call[:4], *given)
    else:
        node.target, node.args = convolve, (*call[:4], make_form(example_of(call.w).dim() - 2, *given))
    node.kwargs = {}


def _padded_form(form: Form, pad: Node) -> Form | None:
    """The form that pads as this node and the convolution do together, if there is one."""
    _, given, mode, value = arguments_of(pad, input=None, pad=None, mode="constant", value=None)
    mode, rank = _PAD_MODES.get(mode), len(form.stride)
    if not mode or has_nodes(given) or len(given) > 2 * rank or min(given, default=0) < 0 or form.padding != EXPLICIT:
        return None
    if (any(form.pads) and not mode == form.padding_mode == "zeros") or (value is not None and not _is_zero(value)):
        return None
    pads = [*given, *[0] * (2 * rank - len(given))]  # from the last axis back
    pads = [pads[2 * (rank - 1 - axis) + side] for axis in range(rank) for side in (0, 1)]
    return form._replace(pads=tuple(map(sum, zip(pads, form.pads, strict=True))), padding_mode=mode)


def _is_zero(value: Any) -> bool:
    return is_number(value) and fixed(value) == 0


def _fold_pad(node: Node, eras: dict[Node, int]) -> None:
    pad, w, bias, transposed, form = node.args
    if transposed or name_of(pad) != "pad" or eras[pad] != eras[node] or not (padded := _padded_form(form, pad)):
        return
    x = arguments_of(pad, input=None)[0]
    if example_of(x).dtype == example_of(pad).dtype:
        node.args = x, w, bias, transposed, padded
        if not pad.users:
            node.graph.erase_node(pad)


def serve_convolutions(graph: Graph, options: str) -> None:
    for node in list(graph.nodes):
        if node.target is torch._C._log_api_usage_once:  # it was logged while Dynamo traced
            graph.erase_node(node)
        elif node.op == "call_function":
            _serve(node, options)
    eras = number_eras(graph)
    for node in list(graph.nodes):
        if is_convolution(node):
            _fold_pad(node, eras)
