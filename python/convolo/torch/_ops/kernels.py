"""The three operators on tensors whose values are in memory."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

from convolo._binding import native
from convolo._binding.cache import on_clearing
from convolo._binding.geometry import TF32
from convolo._binding.library import fail
from convolo._binding.native import (
    CACHED_PLANS,
    FORWARD,
    INPUT_GRADIENT,
    TRANSPOSED,
    WEIGHT_GRADIENT,
    Layout,
    Request,
    Sizes,
    plans,
)
from convolo._binding.options import context

from .form import (
    SUMS,
    ConvolutionError,
    Form,
    dense_strides,
    gives_channels_last,
    is_channels_last,
    output_shape,
    result_type,
    settings_of,
)
from .packed import CheckedWeights, Slot, address_of, remember
from .requests import layout_of, make_request
from .workspace import give_back_workspace, take_workspace

CALLS_KEPT = 2048
FEW_WEIGHT_BYTES, FEW_PIXELS = 2048, 8
# Packed weights must be compared with the parameter on every call. For weights too large for the second cache, that
# costs as much as the sums for UNREPAID_PIXELS pixels.
MANY_WEIGHT_BYTES, UNREPAID_PIXELS = 256 << 10, 256
# Where each sample lies in TILED_OVERLAP windows or more, Winograd and FFT tiles make packing pay sooner.
TILED_OVERLAP, UNREPAID_TILED_PIXELS = 3, 24


@functools.lru_cache(maxsize=4 * CACHED_PLANS)
def _request(
    operation: int, x: Layout, w: Layout, y: Layout, form: Form, threads: int, on_gpu: bool, *types: torch.dtype
) -> Request:
    if y.shape != (expected := output_shape(x.shape, w.shape, operation == TRANSPOSED, form)):
        raise ConvolutionError(f"the gradient has shape {y.shape}; the convolution's output has {expected}")
    return make_request(operation, x, w, y.strides, *settings_of(form, threads, on_gpu), *types)


def allows_tf32() -> bool:
    """PyTorch's own switch for convolutions on CUDA. From 2.9 on, the old name may refuse to answer."""
    newer = getattr(torch.backends.cudnn, "conv", None)
    return bool(torch.backends.cudnn.allow_tf32 if newer is None else newer.fp32_precision == "tf32")


def _run_plan(run: Any, operation: int, x: Tensor, w: Tensor, y: Tensor, form: Form, *arguments: Tensor | None) -> None:
    """x, w and y are the forward convolution's, in whichever role."""
    layouts = layout_of(x), layout_of(w), layout_of(y)
    request = _request(operation, *layouts, form, torch.get_num_threads(), x.is_cuda, x.dtype, y.dtype)
    if x.is_cuda:
        if allows_tf32():
            request = request._replace(geometry=request.geometry._replace(flags=request.geometry.flags | TF32))
        with torch.cuda.device(x.device):
            run(plans[request], *map(address_of, arguments), context(torch.cuda.current_stream().cuda_stream))
        return
    plan = plans[request]
    workspace = take_workspace(native.plan_workspace_bytes(plan))
    run(plan, *map(address_of, arguments), workspace.pointer)
    give_back_workspace(workspace)


def _usable_type(dtype: torch.dtype, sums: torch.dtype) -> torch.dtype:
    """The library reads and writes half precision in place."""
    return dtype if SUMS[dtype] is sums else sums


def _as_type(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor if tensor.dtype is dtype else tensor.to(dtype)


def new_dense(like: Tensor, shape: Sizes, channels_last: bool, dtype: torch.dtype) -> Tensor:
    return like.new_empty_strided(shape, dense_strides(shape, channels_last), dtype=dtype)


def _repays_check(w: Tensor, shape: Sizes, form: Form) -> bool:
    """Whether comparing the weights and reading their packed copy beats reading them where they lie."""
    pixels, taps = shape[0] * math.prod(shape[2:]), math.prod(w.shape[2:])
    if w.nbytes <= FEW_WEIGHT_BYTES:
        return False
    if pixels <= FEW_PIXELS and taps > 1:
        # Many taps meet only padding, and a plan never reads those if the weights have their channels last.
        return not is_channels_last(w)
    is_tiled = taps >= TILED_OVERLAP * math.prod(form.stride)
    return w.nbytes < MANY_WEIGHT_BYTES or pixels > (UNREPAID_TILED_PIXELS if is_tiled else UNREPAID_PIXELS)


class _Call:
    """All that follows from a forward call's shapes, strides and types."""

    def __init__(self, x: Tensor, w: Tensor, bias: Tensor | None, transposed: bool, dtype: Any, form: Form) -> None:
        self.shape = output_shape(x.shape, w.shape, transposed, form)
        self.strides = dense_strides(self.shape, gives_channels_last(x, w))
        self.dtype = result_type(x, w, bias, self.shape[1], dtype)
        self.sums, self.operation, self.form = SUMS[self.dtype], TRANSPOSED if transposed else FORWARD, form
        self.types = tuple(_usable_type(each, self.sums) for each in (x.dtype, self.dtype))
        self.is_in_place = x.is_cpu and self.types == (x.dtype, self.dtype)
        is_dense = bias is None or (bias.dtype is self.sums and bias.is_contiguous())
        self.reads_weights_in_place = w.dtype is self.sums and is_dense
        pixels_shape = x.shape if transposed else self.shape
        self.repays_packing = not self.reads_weights_in_place or _repays_check(w, pixels_shape, form)
        self.packing = transposed, form.groups, form.options, self.sums

    def request(self, x: Tensor, w: Layout) -> Request:
        y = Layout(self.shape, self.strides)
        return _request(self.operation, layout_of(x), w, y, self.form, torch.get_num_threads(), False, *self.types)

    def run_function(self, weights: CheckedWeights, x: Tensor) -> Tensor:
        if (found := weights.calls.get(self)) is None:
            function = weights.packed.make_function(self.request(x, weights.packed.layout))
            found = remember(weights.calls, self, (function, native.function_workspace_bytes(function)))
        y, workspace = x.new_empty_strided(self.shape, self.strides, dtype=self.dtype), take_workspace(found[1])
        if status := native.call_function(found[0].address, x.data_ptr(), y.data_ptr(), workspace.pointer):
            fail(status)
        give_back_workspace(workspace)
        return y

    def run_plan(self, x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
        if (found := plans.shortcuts.get(self)) is None:
            plan = plans[self.request(x, layout_of(w))]
            plans.add_shortcut(self, found := (plan, native.plan_workspace_bytes(plan)))
        y, workspace = x.new_empty_strided(self.shape, self.strides, dtype=self.dtype), take_workspace(found[1])
        addresses = x.data_ptr(), w.data_ptr(), None if bias is None else bias.data_ptr(), y.data_ptr()
        if status := native.call_plan(found[0].address, *addresses, workspace.pointer):
            fail(status)
        give_back_workspace(workspace)
        return y

    def convert_and_run(self, x: Tensor, w: Tensor, bias: Tensor | None) -> Tensor:
        y = x.new_empty_strided(self.shape, self.strides, dtype=self.types[1])
        x, w = _as_type(x, self.types[0]), _as_type(w, self.sums)
        bias = None if bias is None else _as_type(bias, self.sums).contiguous()
        _run_plan(native.run_plan, self.operation, x, w, y, self.form, x, w, bias, y)
        return _as_type(y, self.dtype)


_calls: dict[Hashable, _Call] = {}
on_clearing(_calls.clear)


def convolution(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    transposed: bool,
    dtype: torch.dtype | None,
    form: Form,
    find_slot: Callable[[], Slot | None] | None = None,
) -> Tensor:
    """With a slot, the weights may stay packed. A GPU would have to stop for the check that they are current."""
    kind = None if bias is None else (bias.shape, bias.stride(), bias.dtype, bias.device)
    key: tuple[Any, ...] = x.shape, x.stride(), x.dtype, x.device, w.shape, w.stride(), w.dtype, w.device, kind
    key += transposed, dtype, form, torch.get_num_threads()
    call = _calls.get(key) or remember(_calls, key, _Call(x, w, bias, transposed, dtype, form), CALLS_KEPT)
    if call.is_in_place:
        slot = find_slot() if find_slot and call.repays_packing else None
        if weights := slot and slot.current(w, bias, call.sums, call.packing):
            return call.run_function(weights, x)
        if call.reads_weights_in_place:
            return call.run_plan(x, w, bias)
    return call.convert_and_run(x, w, bias)


def _streamed(dy: Tensor, dtype: torch.dtype) -> Tensor:
    """The gradient of a sum arrives as one broadcast value, which the fast loops cannot stream."""
    return _as_type(dy.contiguous() if 0 in dy.stride() else dy, dtype)


def input_gradient(dy: Tensor, w: Tensor, shape: Sizes, channels_last: bool, dtype: torch.dtype, form: Form) -> Tensor:
    result_type(dy, w, None, 0, dtype)
    sums = SUMS[dtype]
    dx = new_dense(dy, tuple(shape), channels_last, _usable_type(dtype, sums))
    dy, w = _streamed(dy, _usable_type(dy.dtype, sums)), _as_type(w, sums)
    _run_plan(native.run_input_gradient, INPUT_GRADIENT, dx, w, dy, form, dy, w, dx)
    return _as_type(dx, dtype)


def weight_gradient(
    x: Tensor, dy: Tensor, shape: Sizes, channels_last: bool, with_bias: bool, dtype: torch.dtype, form: Form
) -> tuple[Tensor, Tensor]:
    """The bias's gradient is empty unless it is asked for."""
    result_type(x, dy, None, 0, dtype)
    sums = SUMS[dtype]
    x, dy, dw = _as_type(x, sums), _streamed(dy, sums), new_dense(dy, tuple(shape), channels_last, sums)
    dbias = dy.new_empty(shape[0] if with_bias else 0)
    _run_plan(native.run_weight_gradient, WEIGHT_GRADIENT, x, dw, dy, form, x, dy, dw, dbias if with_bias else None)
    return _as_type(dw, dtype), _as_type(dbias, dtype)
