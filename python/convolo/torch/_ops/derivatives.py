"""Differentiates the operators to any order, in both modes.

The convolution and its two gradients are bilinear, and the derivatives of each are the other two. torch.library's own
register_autograd has no forward mode and no torch.func, so each rule is installed as the operator's autograd kernel.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from . import kernels, operators
from .form import Form, is_channels_last, output_shape
from .plainness import are_plain, is_unobserved


def _needs_gradient(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(tensor is not None and tensor.requires_grad for tensor in tensors)


def convolution(
    x: Tensor, w: Tensor, bias: Tensor | None, transposed: bool, dtype: Any, form: Form, find_slot: Any = None
) -> Tensor:
    """The operator, by the shortest way that gives the same. So are the two gradients."""
    if not (is_unobserved() and are_plain(x, w, bias)):
        return operators.convolution(x, w, bias, transposed, dtype, *form)
    if dtype is None and torch._C._is_any_autocast_enabled():
        dtype = operators.autocast_type(x, w)
    if not _needs_gradient(x, w, bias):
        return kernels.convolution(x, w, bias, transposed, dtype, form, find_slot)
    run = functools.partial(kernels.convolution, find_slot=None if w.requires_grad else find_slot)
    return _Convolution.apply(run, x, w, bias, transposed, dtype, form)


def _input_gradient(dy: Tensor, w: Tensor, like: Tensor, form: Form) -> Tensor:
    arguments = dy, w, like.shape, is_channels_last(like), like.dtype
    if is_unobserved() and are_plain(dy, w) and not _needs_gradient(dy, w):
        return kernels.input_gradient(*arguments, form)
    return operators.input_gradient(*arguments, *form)


def _weight_gradient(x: Tensor, dy: Tensor, like: Tensor, with_bias: bool, form: Form) -> tuple[Tensor, Tensor]:
    arguments = x, dy, like.shape, is_channels_last(like), with_bias, like.dtype
    if is_unobserved() and are_plain(x, dy) and not _needs_gradient(x, dy):
        return kernels.weight_gradient(*arguments, form)
    return operators.weight_gradient(*arguments, *form)


def _channel_sums(dy: Tensor, dtype: torch.dtype) -> Tensor:
    return dy.sum([0, *range(2, dy.dim())], dtype=dtype)


def _total(*terms: Tensor | None) -> Tensor:
    first, *others = (term for term in terms if term is not None)
    return sum(others, first)


def _start(ctx: Any, first: Tensor, second: Tensor, arguments: tuple[Any, ...]) -> None:
    ctx.save_for_backward(first, second)
    ctx.save_for_forward(first, second)
    ctx.arguments, ctx.form = arguments, arguments[-1]
    ctx.set_materialize_grads(False)


def _transposed_gradients(x: Tensor, w: Tensor, dy: Tensor, needs_x: bool, needs_w: bool, form: Form) -> Any:
    # Output padding of a stride or more gives the forward convolution of dy more samples than x has.
    longer = output_shape(dy.shape, w.shape, False, form)
    extra = [pad for axis in range(x.dim() - 1, 1, -1) for pad in (0, longer[axis] - x.shape[axis])]
    is_longer, dx, dw = any(pad > 0 for pad in extra), None, None
    if needs_x:
        dx = convolution(dy, w.conj(), None, False, x.dtype, form)
        dx = dx[tuple(map(slice, x.shape))] if is_longer else dx
    if needs_w:
        x = torch.nn.functional.pad(x, extra) if is_longer else x
        dw = _weight_gradient(dy, x, w, False, form)[0].conj().resolve_conj()
    return dx, dw


class _Convolution(_SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, run: Callable[..., Tensor], x: Tensor, w: Tensor, bias: Tensor | None, *rest: Any) -> Tensor:
        _start(ctx, x, w, rest)
        y = run(x, w, bias, *rest)
        ctx.bias_type = None if bias is None else bias.dtype
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor | None) -> tuple[Any, ...]:
        (x, w), (needs_x, needs_w, needs_bias) = ctx.saved_tensors, ctx.needs_input_grad[1:4]
        dx = dw = dbias = None
        if dy is not None and ctx.arguments[0]:
            dx, dw = _transposed_gradients(x, w, dy, needs_x, needs_w, ctx.form.adjoint())
        elif dy is not None:
            dx = _input_gradient(dy, w, x, ctx.form) if needs_x else None
            dw, dbias = _weight_gradient(x, dy, w, needs_bias, ctx.form) if needs_w else (None, None)
        if dy is not None and needs_bias and dbias is None:
            dbias = _channel_sums(dy, ctx.bias_type)
        return None, dx, dw, dbias if needs_bias else None, None, None, None

    @staticmethod
    def jvp(ctx: Any, _: None, of_x: Tensor | None, of_w: Tensor | None, of_bias: Tensor | None, *rest: None) -> Tensor:
        x, w = ctx.saved_tensors
        if of_x is None and of_w is None:
            of_w = torch.zeros_like(w)
        return _total(
            None if of_x is None else convolution(of_x, w, of_bias, *ctx.arguments),
            None if of_w is None else convolution(x, of_w, of_bias if of_x is None else None, *ctx.arguments),
        )


class _InputGradient(_SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, run: Callable[..., Tensor], dy: Tensor, w: Tensor, *rest: Any) -> Tensor:
        _start(ctx, dy, w, rest)
        return run(dy, w, *rest)

    @staticmethod
    def backward(ctx: Any, of_dx: Tensor | None) -> tuple[Any, ...]:
        (dy, w), (needs_dy, needs_w) = ctx.saved_tensors, ctx.needs_input_grad[1:3]
        of_dy = of_w = None
        if of_dx is not None:
            of_dy = convolution(of_dx, w, None, False, dy.dtype, ctx.form) if needs_dy else None
            of_w = _weight_gradient(of_dx, dy, w, False, ctx.form)[0] if needs_w else None
        return None, of_dy, of_w, None, None, None, None

    @staticmethod
    def jvp(ctx: Any, _: None, of_dy: Tensor | None, of_w: Tensor | None, *rest: None) -> Tensor:
        (dy, w), others = ctx.saved_tensors, (*ctx.arguments[:-1], *ctx.form)
        return _total(
            None if of_dy is None else operators.input_gradient(of_dy, w, *others),
            None if of_w is None else operators.input_gradient(dy, of_w, *others),
        )


class _WeightGradient(_SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, run: Callable[..., Any], x: Tensor, dy: Tensor, *rest: Any) -> Any:
        _start(ctx, x, dy, rest)
        return run(x, dy, *rest)

    @staticmethod
    def backward(ctx: Any, of_dw: Tensor | None, of_dbias: Tensor | None) -> tuple[Any, ...]:
        (x, dy), (needs_x, needs_dy) = ctx.saved_tensors, ctx.needs_input_grad[1:3]
        shape, _, with_bias, dtype, form = ctx.arguments
        of_dw = x.new_zeros(shape, dtype=dtype) if of_dw is None else of_dw
        of_x = _input_gradient(dy, of_dw, x, form) if needs_x else None
        of_dy = convolution(x, of_dw, of_dbias if with_bias else None, False, dy.dtype, form) if needs_dy else None
        return None, of_x, of_dy, None, None, None, None, None

    @staticmethod
    def jvp(ctx: Any, _: None, of_x: Tensor | None, of_dy: Tensor | None, *rest: None) -> tuple[Tensor, Tensor]:
        (x, dy), others = ctx.saved_tensors, (*ctx.arguments[:-1], *ctx.form)
        by_x = (None, None) if of_x is None else operators.weight_gradient(of_x, dy, *others)
        by_dy = (None, None) if of_dy is None else operators.weight_gradient(x, of_dy, *others)
        return _total(by_x[0], by_dy[0]), torch.zeros_like(by_x[1]) if of_dy is None else by_dy[1]


def _install(operator: Any, rule: Any, tensors: int) -> None:
    def kernel(keys: Any, *given: Any) -> Any:
        modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

        def run(*arguments: Any) -> Any:
            # A rule's forward turns both modes off, but the transforms that enclose this one still need them.
            with torch.set_grad_enabled(modes[0]), forward_ad._set_fwd_grad_enabled(modes[1]):  # noqa: SIM117
                with torch._C._AutoDispatchBelowAutograd():
                    return operator.redispatch(keys & torch._C._after_autograd_keyset, *arguments[:-1], *arguments[-1])

        arguments = *given[: -len(Form._fields)], Form.of(given)
        if forward_ad._current_level < 0 and not _needs_gradient(*given[:tensors]):
            return run(*arguments)
        with enable_single_level_autograd_function():
            return rule.apply(run, *arguments)

    operators.library.impl(operator, torch.compiler.disable(kernel), "Autograd", with_keyset=True)


_install(operators.convolution, _Convolution, 3)
_install(operators.input_gradient, _InputGradient, 2)
_install(operators.weight_gradient, _WeightGradient, 2)
