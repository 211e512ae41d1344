"""Defines the torch.library operators, with their kernels and their rules for fake tensors, autocast and FLOPs."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import register_flop_formula

from . import kernels
from .form import SUMS, Form, gives_channels_last, output_shape, result_type
from .packed import slot_of_parameter

library = torch.library.Library("convolo", "DEF")
_FORM = (
    "SymInt[] stride, SymInt[] pads, SymInt[] dilation, SymInt[] output_padding, SymInt groups, "
    "str padding, str padding_mode, str options"
)


def _define(name: str, arguments: str, result: str, kernel: Callable[..., Any], fake: Callable[..., Any]) -> Any:
    """Both functions take the form as one argument."""

    def with_form(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *given: function(*given[: -len(Form._fields)], Form.of(given))

    library.define(f"{name}({arguments}, {_FORM}) -> {result}", tags=torch.Tag.pt2_compliant_tag)
    for device in "CPU", "CUDA":
        library.impl(name, torch.compiler.disable(with_form(kernel)), device)
    torch.library.register_fake(f"convolo::{name}", with_form(fake), lib=library)
    return getattr(torch.ops.convolo, name).default


def _convolve(x: Tensor, w: Tensor, bias: Tensor | None, transposed: bool, dtype: Any, form: Form) -> Tensor:
    is_training = w.requires_grad and torch.is_grad_enabled()
    find_slot = None if is_training else lambda: slot_of_parameter(w)
    return kernels.convolution(x, w, bias, transposed, dtype, form, find_slot)


def _fake_convolution(x: Tensor, w: Tensor, bias: Tensor | None, transposed: bool, dtype: Any, form: Form) -> Tensor:
    shape = output_shape(x.shape, w.shape, transposed, form)
    return kernels.new_dense(x, shape, gives_channels_last(x, w), result_type(x, w, bias, shape[1], dtype))


def _fake_input_gradient(dy: Tensor, w: Tensor, shape: Any, channels_last: bool, dtype: Any, form: Form) -> Tensor:
    return kernels.new_dense(dy, shape, channels_last, dtype)


def _fake_weight_gradient(
    x: Tensor, dy: Tensor, shape: Any, channels_last: bool, with_bias: bool, dtype: Any, form: Form
) -> tuple[Tensor, Tensor]:
    return kernels.new_dense(dy, shape, channels_last, dtype), dy.new_empty(shape[0] if with_bias else 0, dtype=dtype)


convolution = _define(
    "convolution",
    "Tensor input, Tensor weight, Tensor? bias, bool transposed, ScalarType? dtype",
    "Tensor",
    _convolve,
    _fake_convolution,
)
input_gradient = _define(
    "input_gradient",
    "Tensor grad_output, Tensor weight, SymInt[] shape, bool channels_last, ScalarType dtype",
    "Tensor",
    kernels.input_gradient,
    _fake_input_gradient,
)
weight_gradient = _define(
    "weight_gradient",
    "Tensor input, Tensor grad_output, SymInt[] shape, bool channels_last, bool with_bias, ScalarType dtype",
    "(Tensor, Tensor)",
    kernels.weight_gradient,
    _fake_weight_gradient,
)


def autocast_type(x: Tensor, w: Tensor) -> torch.dtype | None:
    """The sums are in float32 anyway, so only the result is narrowed, and the operands are read as they are."""
    is_eligible = SUMS.get(x.dtype) is SUMS.get(w.dtype) is torch.float32
    return torch.get_autocast_dtype(x.device.type) if is_eligible and torch.is_autocast_enabled(x.device.type) else None


def _register_autocast(key: str) -> None:
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))

    def narrow(x: Tensor, w: Tensor, bias: Tensor | None, transposed: bool, dtype: Any, *form: Any) -> Tensor:
        dtype = dtype or autocast_type(x, w)
        with torch._C._ExcludeDispatchKeyGuard(keys):
            return convolution(x, w, bias, transposed, dtype, *form)

    library.impl("convolution", narrow, key)


_register_autocast("AutocastCPU")
_register_autocast("AutocastCUDA")


def _flops(y_shape: Any, w_shape: Any) -> Any:
    """Of the forward convolution that gives y, counted as PyTorch does."""
    return 2 * y_shape[0] * math.prod(y_shape[2:]) * math.prod(w_shape)


@register_flop_formula(torch.ops.convolo.convolution)
def _convolution_flops(x_shape: Any, w_shape: Any, bias: Any, transposed: bool, *_: Any, out_shape: Any) -> Any:
    return _flops(x_shape if transposed else out_shape, w_shape)


@register_flop_formula(torch.ops.convolo.input_gradient)
def _input_gradient_flops(dy_shape: Any, w_shape: Any, *_: Any, out_shape: Any) -> Any:
    return _flops(dy_shape, w_shape)


@register_flop_formula(torch.ops.convolo.weight_gradient)
def _weight_gradient_flops(x_shape: Any, dy_shape: Any, w_shape: Any, *_: Any, out_shape: Any) -> Any:
    return _flops(dy_shape, w_shape)
