"""The three operators on tensors whose values are in memory."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _native
from .._library import fail
from .._native import CACHED_PLANS, FORWARD, INPUT_GRADIENT, TRANSPOSED, WEIGHT_GRADIENT, Layout, Request, Sizes, plans
from .._options import context
from . import _workspace
from ._form import (
    SUMS,
    ConvolutionError,
    Form,
    dense_strides,
    gives_channels_last,
    output_shape,
    result_type,
    settings_of,
)
from ._packed import CheckedWeights, Slot, address_of, remember
from ._requests import layout_of, make_request


@functools.lru_cache(maxsize=4 * CACHED_PLANS)
def _request(
    operation: int, x: Layout, w: Layout, y: Layout, form: Form, threads: int, on_gpu: bool, *types: torch.dtype
) -> Request:
    if y.shape != (expected := output_shape(x.shape, w.shape, operation == TRANSPOSED, form)):
        raise ConvolutionError(f"the gradient has shape {y.shape}; the convolution's output has {expected}")
    return make_request(operation, x, w, y.strides, *settings_of(form, threads, on_gpu), *types)


def _run_plan(run: Any, operation: int, x: Tensor, w: Tensor, y: Tensor, form: Form, *arguments: Tensor | None) -> None:
    """x, w and y are the forward convolution's, in whichever role."""
    layouts = layout_of(x), layout_of(w), layout_of(y)
    request = _request(operation, *layouts, form, torch.get_num_threads(), x.is_cuda, x.dtype, y.dtype)
    if x.is_cuda:
        with torch.cuda.device(x.device):
            run(plans[request], *map(address_of, arguments), context(torch.cuda.current_stream().cuda_stream))
        return
    plan = plans[request]
    workspace = _workspace.take(_native.plan_workspace_bytes(plan))
    run(plan, *map(address_of, arguments), workspace.pointer)
    _workspace.give_back(workspace)


def _usable_type(dtype: torch.dtype, sums: torch.dtype, form: Form, on_gpu: bool) -> torch.dtype:
    """The CPU's algorithms read and write half precision in place."""
    if dtype is sums or on_gpu or SUMS[dtype] is not sums or settings_of(form)[1].asks_for_gpu():
        return sums
    return dtype


def _as_type(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor if tensor.dtype is dtype else tensor.to(dtype)


def new_dense(like: Tensor, shape: Sizes, channels_last: bool, dtype: torch.dtype) -> Tensor:
    return like.new_empty_strided(shape, dense_strides(shape, channels_last), dtype=dtype)


class _Call(NamedTuple):
    """A function, and the result that it writes."""

    function: _native.Handle
    workspace_bytes: int
    shape: Sizes
    strides: Sizes
    dtype: torch.dtype


def _make_call(
    weights: CheckedWeights, x: Tensor, dtype: torch.dtype | None, transposed: bool, form: Form, threads: int
) -> _Call:
    w, bias = weights.w.copy, None if weights.bias is None else weights.bias.copy
    shape = output_shape(x.shape, w.shape, transposed, form)
    dtype = result_type(x, w, bias, shape[1], dtype)
    y = Layout(shape, dense_strides(shape, gives_channels_last(x, w)))
    operation = TRANSPOSED if transposed else FORWARD
    request = _request(operation, layout_of(x), weights.packed.layout, y, form, threads, False, x.dtype, dtype)
    function = weights.packed.make_function(request)
    return _Call(function, _native.function_workspace_bytes(function), *y, dtype)


def _run_function(
    weights: CheckedWeights, x: Tensor, dtype: torch.dtype | None, transposed: bool, form: Form
) -> Tensor:
    threads = torch.get_num_threads()
    key = x.shape, x.stride(), x.dtype, dtype, form, threads
    function, workspace_bytes, shape, strides, dtype = weights.calls.get(key) or remember(
        weights.calls, key, _make_call(weights, x, dtype, transposed, form, threads)
    )
    y, workspace = x.new_empty_strided(shape, strides, dtype=dtype), _workspace.take(workspace_bytes)
    if status := _native.call_function(function, x.data_ptr(), y.data_ptr(), workspace.pointer):
        fail(status)
    _workspace.give_back(workspace)
    return y


def convolution(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    transposed: bool,
    dtype: torch.dtype | None,
    form: Form,
    slot: Slot | None = None,
) -> Tensor:
    """With a slot, the weights stay packed. A GPU would have to stop for the check that they are current."""
    sums = SUMS.get(dtype or x.dtype)
    is_packable = slot and sums is SUMS.get(x.dtype, 0) and x.is_cpu and w.is_cpu and (bias is None or bias.is_cpu)
    if slot and is_packable and (dtype or x.dtype) is _usable_type(dtype or x.dtype, sums, form, False):
        kind = transposed, form.groups, form.options, sums
        if weights := slot.current(w, bias, sums, kind):
            return _run_function(weights, x, dtype, transposed, form)
    shape = output_shape(x.shape, w.shape, transposed, form)
    dtype = result_type(x, w, bias, shape[1], dtype)
    sums = SUMS[dtype]
    y = new_dense(x, shape, gives_channels_last(x, w), _usable_type(dtype, sums, form, x.is_cuda))
    x, w = _as_type(x, _usable_type(x.dtype, sums, form, x.is_cuda)), _as_type(w, sums)
    bias = None if bias is None else _as_type(bias, sums).contiguous()
    _run_plan(_native.run_plan, TRANSPOSED if transposed else FORWARD, x, w, y, form, x, w, bias, y)
    return _as_type(y, dtype)


def _streamed(dy: Tensor, dtype: torch.dtype) -> Tensor:
    """The gradient of a sum arrives as one broadcast value, which the fast loops cannot stream."""
    return _as_type(dy.contiguous() if 0 in dy.stride() else dy, dtype)


def input_gradient(dy: Tensor, w: Tensor, shape: Sizes, channels_last: bool, dtype: torch.dtype, form: Form) -> Tensor:
    result_type(dy, w, None, 0, dtype)
    sums = SUMS[dtype]
    dx = new_dense(dy, tuple(shape), channels_last, _usable_type(dtype, sums, form, dy.is_cuda))
    dy, w = _streamed(dy, _usable_type(dy.dtype, sums, form, dy.is_cuda)), _as_type(w, sums)
    _run_plan(_native.run_input_gradient, INPUT_GRADIENT, dx, w, dy, form, dy, w, dx)
    return _as_type(dx, dtype)


def weight_gradient(
    x: Tensor, dy: Tensor, shape: Sizes, channels_last: bool, with_bias: bool, dtype: torch.dtype, form: Form
) -> tuple[Tensor, Tensor]:
    """The bias's gradient is empty unless it is asked for."""
    result_type(x, dy, None, 0, dtype)
    sums = SUMS[dtype]
    x, dy, dw = _as_type(x, sums), _streamed(dy, sums), new_dense(dy, tuple(shape), channels_last, sums)
    dbias = dy.new_empty(shape[0] if with_bias else 0)
    _run_plan(_native.run_weight_gradient, WEIGHT_GRADIENT, x, dw, dy, form, x, dy, dw, dbias if with_bias else None)
    return _as_type(dw, dtype), _as_type(dbias, dtype)
