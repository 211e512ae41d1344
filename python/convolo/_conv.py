"""Convolutions in one call. Their plans are kept in a bounded cache."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arrays import Space, computing_type, dense_like, may_overlap_itself, space_of
from ._geometry import GradientKeywords, Keywords, parse
from ._library import choice
from ._native import FORWARD, INPUT_GRADIENT, OPERATIONS, TRANSPOSED, WEIGHT_GRADIENT, Layout, Request, is_served, plans
from ._options import context

if TYPE_CHECKING:
    from typing_extensions import Unpack


def prepare_bias(space: Space, bias: Any, channels: int, dtype: np.dtype[Any]) -> Any:
    """A dense bias of the computing type, or None."""
    if bias is None:
        return None
    if tuple(bias.shape) not in ((channels,), ()):
        raise ValueError(f"bias has shape {tuple(bias.shape)}; it must be ({channels},), one per output channel")
    return space.staged(bias, Layout((channels,), (1,)), dtype)


class Operands:
    """A call's arguments, checked, with the weights and the bias in the computing type."""

    def __init__(self, space: Space, operation: int, x: Any, w: Any, bias: Any, keywords: Any, *others: Any) -> None:
        self.space, self.operation = space, operation
        self.x, w = space.adopt("x", x), space.adopt("w", w)
        types: list[Any] = [space.dtype(array) for array in (self.x, w, *others)]
        if bias is not None:
            given, bias = bias, space.adopt("bias", bias)
            types.append(given if type(given) in (int, float, complex) else space.dtype(bias))
        self.dtype = computing_type(*types)
        x_shape, w_shape = tuple(self.x.shape), tuple(w.shape)
        self.geometry, self.options = parse(_native.rank_of(x_shape, w_shape), on_gpu=space.on_gpu, **keywords)
        self.y_shape = _native.output_shape(operation, self.dtype, x_shape, w_shape, self.geometry)
        self.w = space.direct(w, self.dtype)
        self.bias = prepare_bias(space, bias, self.y_shape[1], self.dtype)

    def bias_address(self) -> int | None:
        return None if self.bias is None else self.space.address(self.bias)

    def check_output(self, out: Any) -> Any:
        out = self.space.adopt_output(out)
        self.space.check_output(out, self.y_shape, self.dtype)
        return out

    def request(self, x: Layout, y: Layout) -> Request:
        w = self.space.layout(self.w)
        return Request(self.operation, self.dtype, x, w, y.strides, self.geometry, self.options)

    def output_layout(self, x: Layout, given: Layout) -> Layout:
        """The given one, unless a named algorithm cannot write it. `algorithms` lists those for a layout like x's."""
        return given if is_served(self.request(x, given)) else dense_like(x, self.y_shape)


def refuse_self_overlap(space: Space, out: Any) -> None:
    """For an output that the library will not see, because a copy stands in for it."""
    if 0 not in out.shape and may_overlap_itself(space.layout(out)):
        raise ValueError("out overlaps itself")


def _run(operation: int, x: Any, w: Any, bias: Any, out: Any, stream: Any, keywords: Any) -> Any:
    space = space_of(x, stream)
    with space.device():
        call = Operands(space, operation, x, w, bias, keywords)
        x = space.direct(call.x, call.dtype)
        x_layout = space.layout(x)
        if out is None:
            if call.geometry.beta:
                raise ValueError("beta scales what `out` holds, so it needs `out`")
            y = target = out = space.empty(dense_like(x_layout, call.y_shape), call.dtype)
        else:
            target = call.check_output(out)
            y = space.direct(target, call.dtype)
            if call.options.algorithm:
                y = space.staged(y, call.output_layout(x_layout, space.layout(y)), call.dtype)
            if y is not target:
                refuse_self_overlap(space, target)
        plan = plans[call.request(x_layout, space.layout(y))]
        addresses = space.address(x), space.address(call.w), call.bias_address(), space.address(y)
        _native.run_plan(plan, *addresses, context(space.stream()))
        if y is not target:
            space.copy(target, y)
        return out


def conv(x: Any, w: Any, bias: Any = None, *, out: Any = None, stream: Any = None, **keywords: Unpack[Keywords]) -> Any:
    """Correlates x (N, C, spatial...) with w (Cout, C / groups, taps...), as PyTorch does; `flip=True` convolves.

    Returns `clamp(alpha * result + bias + beta * out)`. Arrays may have any strides, and mixed types are promoted.

    Geometry: `stride`, `dilation`, `groups`, `padding`, `mode`, `flip`, `conjugate`, `alpha`, `beta`, `clamp`.
    `padding` is "valid", "same", "same_lower", "causal", "full", an integer or a (before, after) pair; `mode` is
    "zeros", "reflect", "replicate", "circular" or "symmetric"; each takes one value, or one per axis.

    Planning: `algorithm`, `effort`, `threads`, `device`, `direct_only`, `workspace_limit`, `time_limit`, `tuning`.
    `stream` is the CUDA stream for arrays on the GPU.
    """
    return _run(FORWARD, x, w, bias, out, stream, keywords)


def conv_transpose(
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    output_padding: int | Sequence[int] = 0,
    out: Any = None,
    stream: Any = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """The transpose of `conv` with the same keywords, borders included. w is (C, Cout / groups, taps...)."""
    return _run(TRANSPOSED, x, w, bias, out, stream, {"output_padding": output_padding, **keywords})


def _share_algorithm(requests: list[Request]) -> list[Request]:
    """The two gradients have different algorithms, so a named one binds only those that it serves."""
    if not any(map(is_served, requests)):
        return requests
    return [
        each if is_served(each) else each._replace(options=each.options._replace(algorithm=None)) for each in requests
    ]


def conv_backward(
    dy: Any, x: Any, w: Any, *, stream: Any = None, **keywords: Unpack[GradientKeywords]
) -> tuple[Any, Any, Any]:
    """The gradients (dx, dw, dbias) of `conv(x, w, bias, **keywords)`, given its output's. Complex as in PyTorch."""
    if epilogue := sorted(keywords.keys() & {"alpha", "beta", "clamp"}):
        raise ValueError(f"conv_backward does not take {epilogue[0]}; apply it to dy")
    space = space_of(x, stream)
    with space.device():
        dy = space.adopt("dy", dy)
        call = Operands(space, FORWARD, x, w, None, keywords, dy)
        if tuple(dy.shape) != call.y_shape:
            raise ValueError(f"dy has shape {tuple(dy.shape)}; the convolution's output has {call.y_shape}")
        x, dy = space.direct(call.x, call.dtype), space.direct(dy, call.dtype)
        if call.options.algorithm:  # `algorithms` lists those for a dy laid out like x
            dy = space.staged(dy, dense_like(space.layout(x), call.y_shape), call.dtype)
        forward = call.request(space.layout(x), space.layout(dy))
        dx_layout, dw_layout = dense_like(forward.x, forward.x.shape), dense_like(forward.w, forward.w.shape)
        for_dx, for_dw = _share_algorithm(
            [
                forward._replace(operation=INPUT_GRADIENT, x=dx_layout),
                forward._replace(operation=WEIGHT_GRADIENT, w=dw_layout),
            ]
        )
        dx, dw = space.empty(dx_layout, call.dtype), space.empty(dw_layout, call.dtype)
        dbias = space.empty(Layout(call.y_shape[1:2], (1,)), call.dtype)
        at, queue = space.address, context(space.stream())
        _native.run_input_gradient(plans[for_dx], at(dy), at(call.w), at(dx), queue)
        _native.run_weight_gradient(plans[for_dw], at(x), at(dy), at(dw), at(dbias), queue)
        return dx, dw, dbias


def algorithms(
    x: Any,
    w: Any,
    *,
    operation: str = "forward",
    output_padding: int | Sequence[int] = 0,
    **keywords: Unpack[Keywords],
) -> list[str]:
    """The algorithms that apply to a convolution and can run here.

    `operation` is "forward", "transposed", "input_gradient" or "weight_gradient".
    """
    space, code = space_of(x), choice("operation", operation, OPERATIONS)
    with space.device():
        call = Operands(space, code, x, w, None, {"output_padding": output_padding, **keywords})
        x_layout = space.layout(space.direct(call.x, call.dtype))
        request = call.request(x_layout, dense_like(x_layout, call.y_shape))
        if code == INPUT_GRADIENT:
            request = request._replace(x=dense_like(x_layout, x_layout.shape))
        elif code == WEIGHT_GRADIENT:
            request = request._replace(w=dense_like(request.w, request.w.shape))
        return request.algorithms()
