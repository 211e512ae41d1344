"""Runs convolutions on PyTorch's tensors in place, and differentiates them to any order.

The forward map and its two gradients are bilinear, and the derivatives of each are the other two.
"""

from __future__ import annotations

import functools
import threading
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from . import _native
from ._arrays import dense_like, dense_strides, is_channels_last
from ._cache import Cache
from ._geometry import Geometry
from ._native import CACHED_PLANS, FORWARD, INPUT_GRADIENT, TRANSPOSED, WEIGHT_GRADIENT, Layout, Request, Sizes, plans
from ._options import Options, context

DTYPES: dict[torch.dtype, np.dtype[Any]] = {
    torch.float32: np.dtype("f4"),
    torch.float64: np.dtype("f8"),
    torch.complex64: np.dtype("c8"),
    torch.complex128: np.dtype("c16"),
}
SHAPES_PER_LAYER = 4  # each keeps its own packed copy of the weights


class Settings(NamedTuple):
    geometry: Geometry
    options: Options


def _plain(tensor: Tensor) -> Tensor:
    """With its values in memory: PyTorch may only flag a tensor as conjugated or negated."""
    return tensor.resolve_conj().resolve_neg()


def _address(tensor: Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()


def _is_stored_channels_last(w: Layout) -> bool:
    """Also for one channel or one tap, where only the exact strides tell."""
    return is_channels_last(w) or w.strides == dense_strides(w.shape, True) != dense_strides(w.shape)


@functools.lru_cache(maxsize=4 * CACHED_PLANS)
def _describe(
    operation: int, dtype: torch.dtype, settings: Settings, dy_strides: Sizes, *shapes_and_strides: Sizes
) -> tuple[Request, Layout]:
    x_shape, x_strides, w_shape, w_strides = map(tuple, shapes_and_strides)
    x, w, y_strides = Layout(x_shape, x_strides), Layout(w_shape, w_strides), dy_strides
    if operation == INPUT_GRADIENT:
        x = result = dense_like(x, x_shape)
    elif operation == WEIGHT_GRADIENT:
        w = result = dense_like(w, w_shape)
    else:
        shape = _native.output_shape(operation, DTYPES[dtype], x_shape, w_shape, settings.geometry)
        # As in PyTorch, whose 1-D layers return C order for a transposed input: models rely on it for view().
        y_strides = dense_strides(shape, _is_stored_channels_last(w) or (len(shape) > 3 and is_channels_last(x)))
        result = Layout(shape, y_strides)
    return Request(operation, DTYPES[dtype], x, w, y_strides, *settings), result


def _prepare(
    operation: int, x: Tensor, w: Tensor, settings: Settings, dy_strides: Sizes = ()
) -> tuple[Request, Tensor]:
    """The request, and a new tensor for its result. A gradient's is laid out like the operand that it is of."""
    request, result = _describe(operation, x.dtype, settings, dy_strides, x.shape, x.stride(), w.shape, w.stride())
    return request, x.new_empty_strided(*result)


def _run_plan(run: Any, request: Request, *tensors: Any) -> None:
    if not request.options.on_gpu:
        run(plans[request], *map(_address, tensors), None)
        return
    with torch.cuda.device(tensors[0].device):
        run(plans[request], *map(_address, tensors), context(torch.cuda.current_stream().cuda_stream))


class _Packed:
    def __init__(self, _: Request) -> None:
        self.function: _native.Handle | None = None
        self.state: object = None


class PackedWeights:
    """A layer's weights as the library packed them, for inference on the CPU."""

    def __init__(self) -> None:
        self._by_request = Cache(_Packed, lambda _: 0, SHAPES_PER_LAYER, 0)
        self._probe = torch.empty(0)
        self._lock = threading.Lock()

    def _state(self, w: Tensor, bias: Tensor | None) -> object:
        """Changes when the parameters do.

        PyTorch counts no version for a write through `.data` or NumPy, so the values are read too. One product with a
        random vector is a single pass, and misses only changes that are below the rounding of the layer's own sums.
        """
        rows = (w.movedim(1, -1) if w.stride(1) == 1 else w).reshape(len(w), -1)
        if self._probe.shape != rows.shape[1:] or self._probe.dtype != w.dtype:
            self._probe = torch.from_numpy(np.random.default_rng(0).uniform(1, 2, rows.shape[1])).to(w.dtype)
        with torch.autocast("cpu", enabled=False):
            digest = torch.mv(rows, self._probe).numpy().tobytes()
        return (
            None if w.is_inference() else w._version,
            digest,
            None if bias is None else bias.numpy(force=True).tobytes(),
        )

    def run(self, request: Request, x: Tensor, w: Tensor, bias: Tensor | None, y: Tensor) -> None:
        with self._lock:
            packed, state = self._by_request[request], self._state(w, bias)
            if packed.function is None:
                packed.function = _native.make_function(request, w.data_ptr(), _address(bias))
            elif packed.state != state:
                packed.state = None
                _native.set_weights(packed.function, w.data_ptr(), _address(bias), None)
            packed.state = state
        _native.run_function(packed.function, x.data_ptr(), y.data_ptr(), None)


def _convolve(
    operation: int, x: Tensor, w: Tensor, bias: Tensor | None, settings: Settings, packed: PackedWeights | None
) -> Tensor:
    x, w, bias = _plain(x), _plain(w), None if bias is None else _plain(bias).contiguous()
    request, y = _prepare(operation, x, w, settings)
    if bias is not None and bias.shape != y.shape[1:2]:
        raise ValueError(f"bias has shape {tuple(bias.shape)}; it must be ({y.shape[1]},), one per output channel")
    if packed is None:
        _run_plan(_native.run_plan, request, x, w, bias, y)
    else:
        packed.run(request, x, w, bias, y)
    return y


def _compact(dy: Tensor) -> Tensor:
    """The gradient of a sum arrives as one broadcast value, which the fast loops cannot stream."""
    return dy.contiguous() if 0 in dy.stride() else dy


def _channel_sums(dy: Tensor) -> Tensor:
    return dy.sum([0, *range(2, dy.ndim)])


class Forward(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, w: Tensor, bias: Tensor | None, settings: Settings, packed: PackedWeights | None
    ) -> Tensor:
        ctx.save_for_backward(x, w)
        ctx.settings = settings
        return _convolve(FORWARD, x, w, bias, settings, packed)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Any, ...]:
        (x, w), dy = ctx.saved_tensors, _compact(dy)
        needs_x, needs_w, needs_bias = ctx.needs_input_grad[:3]
        dx = _InputGradient.apply(dy, w, x.detach(), ctx.settings) if needs_x else None
        if needs_w:
            dw, dbias = _WeightGradient.apply(x, dy, w.detach(), needs_bias, ctx.settings)
        else:
            dw, dbias = None, _channel_sums(dy) if needs_bias else None
        return dx, dw, dbias, None, None


class _InputGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dy: Tensor, w: Tensor, like_x: Tensor, settings: Settings) -> Tensor:
        ctx.save_for_backward(dy, w)
        ctx.settings = settings
        dy, w = _plain(dy), _plain(w)
        request, dx = _prepare(INPUT_GRADIENT, like_x, w, settings, dy.stride())
        _run_plan(_native.run_input_gradient, request, dy, w, dx)
        return dx

    @staticmethod
    def backward(ctx: Any, of_dx: Tensor) -> tuple[Any, ...]:
        (dy, w), (needs_dy, needs_w) = ctx.saved_tensors, ctx.needs_input_grad[:2]
        of_dy = Forward.apply(of_dx, w, None, ctx.settings, None) if needs_dy else None
        of_w = _WeightGradient.apply(of_dx, dy, w.detach(), False, ctx.settings)[0] if needs_w else None
        return of_dy, of_w, None, None


class _WeightGradient(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, dy: Tensor, like_w: Tensor, with_bias: bool, settings: Settings
    ) -> tuple[Tensor, Tensor | None]:
        ctx.save_for_backward(x, dy)
        ctx.settings = settings
        x, dy = _plain(x), _plain(dy)
        request, dw = _prepare(WEIGHT_GRADIENT, x, like_w, settings, dy.stride())
        dbias = dy.new_empty(dy.shape[1]) if with_bias else None
        _run_plan(_native.run_weight_gradient, request, x, dy, dw, dbias)
        return dw, dbias

    @staticmethod
    def backward(ctx: Any, of_dw: Tensor, of_dbias: Tensor | None) -> tuple[Any, ...]:
        (x, dy), (needs_x, needs_dy) = ctx.saved_tensors, ctx.needs_input_grad[:2]
        of_x = _InputGradient.apply(dy, of_dw, x.detach(), ctx.settings) if needs_x else None
        of_dy = Forward.apply(x, of_dw, of_dbias, ctx.settings, None) if needs_dy else None
        return of_x, of_dy, None, None, None


class Transposed(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, w: Tensor, bias: Tensor | None, settings: Settings, packed: PackedWeights | None
    ) -> Tensor:
        ctx.save_for_backward(x, w)
        ctx.settings = settings
        return _convolve(TRANSPOSED, x, w, bias, settings, packed)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Any, ...]:
        (x, w), dy = ctx.saved_tensors, _compact(dy)
        needs_x, needs_w, needs_bias = ctx.needs_input_grad[:3]
        geometry = ctx.settings.geometry._replace(output_padding=(0,) * (x.ndim - 2))
        settings = ctx.settings._replace(geometry=geometry)
        # Output padding of a stride or more gives the forward convolution of dy more samples than x has.
        longer = _native.output_shape(FORWARD, DTYPES[x.dtype], tuple(dy.shape), tuple(w.shape), geometry)
        dx = dw = None
        if needs_x:
            dx = Forward.apply(dy, w.conj(), None, settings, None)[tuple(map(slice, x.shape))]
        if needs_w:
            if longer != x.shape:
                x = torch.nn.functional.pad(
                    x, [p for a in range(x.ndim - 1, 1, -1) for p in (0, longer[a] - x.shape[a])]
                )
            dw = _plain(_WeightGradient.apply(dy, x, w.detach(), False, settings)[0].conj())
        return dx, dw, _channel_sums(dy) if needs_bias else None, None, None
