"""Runs a chain on inputs of one shape. What passes between its links lies in the shared workspace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from convolo._binding import native
from convolo._binding.geometry import ADD_RESIDUAL
from convolo._binding.library import fail
from convolo._binding.native import FORWARD, TRANSPOSED, Sizes
from convolo.torch._ops.form import ConvolutionError, output_shape, settings_of
from convolo.torch._ops.packed import PackedWeights
from convolo.torch._ops.requests import layout_of, make_request
from convolo.torch._ops.workspace import Workspace, give_back_workspace, take_workspace

from .asides import Aside
from .buffers import PAGE, Buffer, Convolution, Link, Plan, Step


def _list_shapes(
    links: Sequence[Link], weights: dict[int, PackedWeights], inputs: Sequence[Tensor]
) -> list[list[Sizes]]:
    values, shapes = [tuple(tensor.shape) for tensor in inputs], list[list[Sizes]]()
    for i, link in enumerate(links):
        operands = [values[value] for value in link.operands]
        if isinstance(link.work, Aside):
            shapes.append(link.work.shapes(operands))
        else:
            shapes.append([output_shape(operands[0], weights[i].layout.shape, link.work.transposed, link.work.form)])
        if link.residual is not None and operands[1] != shapes[-1][0]:
            raise ConvolutionError(f"the residual has shape {operands[1]}; the convolution gives {shapes[-1][0]}")
        values.append(shapes[-1][0])
    return shapes


def _make_function(work: Convolution, weights: PackedWeights, step: Step) -> native.Handle:
    geometry, options = settings_of(work.form, torch.get_num_threads())
    flags = ADD_RESIDUAL if len(step.operands) > 1 else 0
    geometry = geometry._replace(activation=work.activation, clamp=work.clamp, flags=flags)
    operation, x, y = TRANSPOSED if work.transposed else FORWARD, step.operands[0], step.written[0]
    return weights.make_function(
        make_request(operation, x.layout, weights.layout, y.layout.strides, geometry, options, x.dtype, y.dtype)
    )


def _bind(work: Aside, step: Step, views: dict[Buffer, Tensor], places: dict[Buffer, int]) -> Callable[[Any], None]:
    """A function of the call's own tensors. Where it needs none of them, its operands are sliced just once."""

    def calls_for(tensors: Sequence[Tensor]) -> Any:
        operands, written = ([views[b] if b in views else tensors[places[b]] for b in buffers] for buffers in step)
        return work.bind(operands, *written)

    ready = calls_for(()) if all(buffer in views for buffers in step for buffer in buffers) else None

    def run(tensors: Sequence[Tensor]) -> None:
        for call in calls_for(tensors) if ready is None else ready:
            call()

    return run


class Schedule:
    """`weights` are by the index of their link."""

    def __init__(
        self, links: Sequence[Link], weights: dict[int, PackedWeights], inputs: Sequence[Tensor], results: Sequence[int]
    ) -> None:
        given = [Buffer(layout_of(tensor), tensor.dtype) for tensor in inputs]
        self._links, self._plan = links, Plan(links, _list_shapes(links, weights, inputs), given, results)
        plan = self._plan
        self._functions = {
            i: _make_function(link.work, weights[i], plan.steps[i])
            for i, link in enumerate(links)
            if isinstance(link.work, Convolution)
        }
        workspace_bytes = max(map(native.function_workspace_bytes, self._functions.values()))
        self._bytes = plan.place(-(-workspace_bytes // PAGE) * PAGE)
        self._made = [(*buffer.layout, buffer.dtype) for buffer in plan.results]
        self._copies = [(value, buffer.layout) for buffer, value in plan.copies.items()]
        self._places = {buffer: i for i, buffer in enumerate([*given, *plan.results, *plan.copies, *plan.private])}

    def _prepare(self, workspace: Workspace) -> tuple[list[Any], list[int | None]]:
        """The steps in this workspace, and the private buffers' addresses. The last of those is for no residual."""
        places, steps = self._places, list[Any]()
        with torch.inference_mode(False), torch.no_grad():
            asides = [step for i, step in enumerate(self._plan.steps) if i not in self._functions]
            seen = {buffer for step in asides for buffers in step for buffer in buffers}.intersection(
                self._plan.private
            )
            views = {buffer: workspace.view(buffer.place, buffer.layout, buffer.dtype) for buffer in seen}
            for i, (link, step) in enumerate(zip(self._links, self._plan.steps, strict=True)):
                if isinstance(link.work, Aside):
                    steps.append((None, _bind(link.work, step, views, places), 0, 0))
                else:
                    residual = -1 if link.residual is None else places[step.operands[1]]
                    address = self._functions[i].address.value
                    steps.append((address, places[step.operands[0]], places[step.written[0]], residual))
        return steps, [*(workspace.address + buffer.place for buffer in self._plan.private), None]

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        new = inputs[0].new_empty_strided
        results = [new(shape, strides, dtype=dtype) for shape, strides, dtype in self._made]
        copies = [inputs[value].new_empty_strided(*layout).copy_(inputs[value]) for value, layout in self._copies]
        tensors, workspace = (*inputs, *results, *copies), take_workspace(self._bytes)
        steps, private = workspace.prepared.get(self) or workspace.prepared.setdefault(self, self._prepare(workspace))
        at = [*map(Tensor.data_ptr, tensors), *private]
        context, pointer, call = workspace.context, workspace.pointer, native.call_function
        for function, x, y, residual in steps:
            if function is None:
                x(tensors)
                continue
            context.residual = at[residual]
            if status := call(function, at[x], at[y], pointer):
                fail(status)
        context.residual = None
        give_back_workspace(workspace)
        return results
