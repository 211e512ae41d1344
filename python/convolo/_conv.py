"""Convolutions in one call. Their plans are kept in a bounded cache."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._binding import native
from ._binding.arrays import (
    HOST,
    Space,
    check_storable,
    computing_type,
    dense_like,
    in_native_order,
    may_overlap_itself,
    result_type,
    space_of,
)
from ._binding.geometry import ADD_RESIDUAL, EXACT, SCALED, GradientKeywords, Keywords, parse
from ._binding.library import NotFoundError, choice, default_threads
from ._binding.native import (
    FORWARD,
    INPUT_GRADIENT,
    OPERATIONS,
    TRANSPOSED,
    WEIGHT_GRADIENT,
    Layout,
    Request,
    is_served,
    plans,
)
from ._binding.options import context, unnamed_threads

if TYPE_CHECKING:
    from typing_extensions import Unpack


def per_channel(space: Space, name: str, values: Any, channels: int, dtype: np.dtype[Any]) -> Any:
    """A dense bias or scale of the computing type, or None."""
    if values is None:
        return None
    if tuple(values.shape) not in ((channels,), ()):
        raise ValueError(f"{name} has shape {tuple(values.shape)}; it must be ({channels},), one per output channel")
    return space.staged(values, Layout((channels,), (1,)), dtype)


def address_of(space: Space, array: Any) -> int | None:
    return None if array is None else space.address(array)


class Operands:
    """A call's arguments, checked, with the weights, the bias and the scale in the computing type."""

    def __init__(self, space: Space, operation: int, x: Any, w: Any, bias: Any, keywords: Any, *others: Any) -> None:
        self.space, self.operation, keywords = space, operation, dict(keywords)
        scale, residual, out_dtype = (keywords.pop(name, None) for name in ("scale", "residual", "out_dtype"))
        self.x, w = space.adopt_stored("x", x), space.adopt("w", w)
        self.residual = None if residual is None else space.adopt_stored("residual", residual)
        types: list[Any] = [space.dtype(array) for array in (self.x, w, self.residual, *others) if array is not None]
        vectors = {}
        for name, given in ("bias", bias), ("scale", scale):
            vectors[name] = None if given is None else space.adopt(name, given)
            if given is not None:
                types.append(given if type(given) in (int, float, complex) else space.dtype(vectors[name]))
        promoted = computing_type(*types)
        x_shape, w_shape = tuple(self.x.shape), tuple(w.shape)
        self.geometry, self.options = parse(native.rank_of(x_shape, w_shape), on_gpu=space.on_gpu, **keywords)
        if flags := SCALED * (scale is not None) | ADD_RESIDUAL * (residual is not None):
            self.geometry = self.geometry._replace(flags=self.geometry.flags | flags)
        self.dtype = computing_type(promoted, np.dtype(np.float64)) if self.geometry.flags & EXACT else promoted
        self._names_out_dtype = out_dtype is not None
        self.out_dtype = promoted if out_dtype is None else in_native_order(result_type("out_dtype", out_dtype))
        check_storable("out_dtype", self.out_dtype, self.dtype)
        self.y_shape = native.output_shape(operation, self.dtype, x_shape, w_shape, self.geometry)
        if self.residual is not None and tuple(self.residual.shape) != self.y_shape:
            raise ValueError(f"residual has shape {tuple(self.residual.shape)}; the result has {self.y_shape}")
        self.w = space.direct(w, self.dtype)
        self.bias, self.scale = (per_channel(space, *each, self.y_shape[1], self.dtype) for each in vectors.items())
        self.x_dtype = self._type_to_read(self.x) if operation <= TRANSPOSED else self.dtype
        self.residual_dtype = self.dtype if residual is None else self._type_to_read(self.residual)

    def _type_to_read(self, array: Any) -> np.dtype[Any]:
        dtype = in_native_order(self.space.dtype(array))
        return dtype if self.space.reads(dtype, self.dtype) else self.dtype

    def check_output(self, out: Any) -> Any:
        if not self._names_out_dtype:
            self.out_dtype = in_native_order(out.dtype)
            check_storable("out", self.out_dtype, self.dtype)
        self.space.check_output(out, self.y_shape, self.out_dtype)
        return out

    def request(self, x: Layout, y: Layout) -> Request:
        w, stored = self.space.layout(self.w), (self.x_dtype, self.out_dtype, self.residual_dtype)
        is_plain = stored == (self.dtype,) * 3
        return Request(
            self.operation, self.dtype, x, w, y.strides, self.geometry, self.options, () if is_plain else stored
        )

    def output_layout(self, x: Layout, given: Layout) -> Layout:
        """The given one, unless a named algorithm cannot write it. `algorithms` lists those for a layout like x's."""
        return given if is_served(self.request(x, given)) else dense_like(x, self.y_shape)

    def plan_with(self, attempt: Callable[[], Any]) -> Any:
        """A choice that was stored for the computing type serves a narrower x too, through a copy."""
        try:
            return attempt()
        except NotFoundError:
            if self.x_dtype == self.dtype:
                raise
        self.x_dtype = self.dtype
        return attempt()


def refuse_self_overlap(space: Space, out: Any) -> None:
    """For an output that the library will not see, because a copy stands in for it."""
    if 0 not in out.shape and may_overlap_itself(space.layout(out)):
        raise ValueError("out overlaps itself")


def _shortcut_key(operation: int, arrays: tuple[Any, ...], keywords: Any) -> Hashable:
    """All that a call on plain NumPy arrays depends on, beside their values; or None."""
    key = [operation, default_threads(), unnamed_threads.get(), *keywords.items(), *map(type, keywords.values())]
    for array in arrays:
        if type(array) is not np.ndarray or not array.flags.aligned:
            return None
        key += array.dtype, array.shape, array.strides
    try:
        hash(whole := tuple(key))
    except TypeError:
        return None
    return None if "tuning" in keywords else whole  # a relative path depends on the directory


def _execute(call: Operands, out: Any, remember: Callable[..., None]) -> Any:
    space = call.space
    x = space.direct(call.x, call.x_dtype)
    x_layout = space.layout(x)
    if out is None:
        if call.geometry.beta:
            raise ValueError("beta scales what `out` holds, so it needs `out`")
        y = target = space.empty(dense_like(x_layout, call.y_shape), call.out_dtype)
    else:
        target = call.check_output(space.adopt_output(out))
        y = space.direct(target, call.out_dtype)
        if call.options.algorithm:
            y = space.staged(y, call.output_layout(x_layout, space.layout(y)), call.out_dtype)
        if y is not target:
            refuse_self_overlap(space, target)
    y_layout, residual = space.layout(y), call.residual
    if residual is not None:
        residual = space.staged(residual, y_layout, call.residual_dtype)
    plan = plans[call.request(x_layout, y_layout)]
    extras = context(space.stream(), address_of(space, call.scale), address_of(space, residual))
    native.run_plan(
        plan, space.address(x), space.address(call.w), address_of(space, call.bias), space.address(y), extras
    )
    if y is not target:
        space.copy(target, y)
    if call.scale is None and residual is None and not call.options.asks_for_gpu():
        remember((x, call.w, call.bias), plan, y_layout, call.out_dtype)
    return space.export(y) if out is None else out


def _run(operation: int, x: Any, w: Any, bias: Any, out: Any, stream: Any, keywords: Any) -> Any:
    """A repeated call whose arrays need no copies skips the checks, which take longer than a small convolution."""
    given = (x, w) if bias is None else (x, w, bias)
    key = _shortcut_key(operation, given, keywords) if out is None and stream is None else None
    if found := plans.shortcuts.get(key):
        y = HOST.empty(*found[1:])
        native.run_plan(found[0], x.ctypes.data, w.ctypes.data, address_of(HOST, bias), y.ctypes.data, None)
        return HOST.export(y)

    def remember(used: tuple[Any, ...], *shortcut: Any) -> None:
        if key is not None and used[0] is x and used[1] is w and used[2] is bias:
            plans.add_shortcut(key, shortcut)

    space = space_of(x, stream)
    with space.device():
        call = Operands(space, operation, x, w, bias, keywords)
        return call.plan_with(lambda: _execute(call, out, remember))


def conv(x: Any, w: Any, bias: Any = None, *, out: Any = None, stream: Any = None, **keywords: Unpack[Keywords]) -> Any:
    """Correlates x (N, C, spatial...) with w (Cout, C / groups, taps...), as PyTorch does; `flip=True` convolves.

    Returns `clamp(activation(scale * alpha * result + bias + beta * out + residual))`. Arrays may have any strides.
    The sums have the promotion of the arrays' types; so has the result, unless `out` or `out_dtype` gives another.

    Geometry: `stride`, `dilation`, `upsample`, `groups`, `padding`, `mode`, `fill`, `flip`, `conjugate`.
    `padding` is "valid", "same", "same_lower", "causal", "full", an integer or a (before, after) pair; `mode` is
    "zeros", "reflect", "replicate", "circular" or "symmetric"; each takes one value, or one per axis. `fill` is the
    value outside in mode "zeros". `nan="interpolate"` leaves NaN out; `exact=True` sums whole numbers exactly.

    Planning: `algorithm`, `effort`, `threads`, `device`, `direct_only`, `workspace_limit`, `time_limit`, `tuning`.
    `stream` is the CUDA stream for arrays on the GPU, and `tf32=True` lets a GPU multiply in TF32.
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
    if epilogue := sorted(keywords.keys() & {"alpha", "beta", "clamp", "activation", "scale", "residual", "out_dtype"}):
        raise ValueError(f"conv_backward does not take {epilogue[0]}; apply it to dy")
    space = space_of(x, stream)
    with space.device():
        dy = space.adopt("dy", dy)
        call = Operands(space, FORWARD, x, w, None, keywords, dy)
        call.x_dtype = call.dtype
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
        native.run_input_gradient(plans[for_dx], at(dy), at(call.w), at(dx), queue)
        native.run_weight_gradient(plans[for_dw], at(x), at(dy), at(dw), at(dbias), queue)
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
        x_layout = space.layout(space.direct(call.x, call.x_dtype))
        request = call.request(x_layout, dense_like(x_layout, call.y_shape))
        if code == INPUT_GRADIENT:
            request = request._replace(x=dense_like(x_layout, x_layout.shape))
        elif code == WEIGHT_GRADIENT:
            request = request._replace(w=dense_like(request.w, request.w.shape))
        return request.algorithms()
