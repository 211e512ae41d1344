"""Filters a plain array along some of its axes: the one entry that the drop-in modules share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from ctypes import c_void_p
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._binding import native
from ._binding.arrays import ALIGNED_FROM_BYTES, CACHE_LINE, HOST, check_storable, in_native_order
from ._binding.cache import kernel_cache
from ._binding.geometry import ADD_RESIDUAL, BOX, EXPLICIT, MODES, NO_FACTOR, TAPS, Geometry, fill_value, per_axis
from ._binding.library import DATA_OFFSET, default_threads, pointer_at
from ._binding.native import FORWARD, INNER_RANK, MAX_RANK, Handle, Layout, Request, Sizes, plans
from ._binding.options import Options, context, unnamed_threads
from ._conv import refuse_self_overlap

__all__ = [
    "F64",
    "Factors",
    "Filter",
    "apply",
    "extended",
    "factorize",
    "kernel_cache",
    "new_array",
    "prepare_and_run",
    "result_shape",
]

Factors: TypeAlias = tuple[tuple[int, int], ...]  # each axis's kind of factor, and its taps

F64 = np.dtype(np.float64)
NUMPY_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap", "symmetric": "symmetric"}
# An inner axis this long fills the vectors of a row kernel; a shorter one does better as interleaved channels.
LONG_ROW = 32


class Filter(NamedTuple):
    """All of a filter but its arrays. It can be a cache's key."""

    axes: tuple[int, ...]  # ascending
    pads: tuple[tuple[int, int], ...]
    dtype: np.dtype[Any]  # of the sums
    out_dtype: np.dtype[Any]  # of a new result
    mode: str | tuple[str, ...] = "zeros"
    factors: Factors = ()  # of a separable kernel
    fill: complex = 0
    flags: int = 0
    alpha: complex = 1
    bias: complex = 0
    stride: int | tuple[int, ...] = 1
    upsample: int | tuple[int, ...] = 1
    dilation: int | tuple[int, ...] = 1
    beta: complex = 0
    clamp: tuple[float, float] | None = None
    options: Options = Options()
    activation: tuple[int, float] = (0, 0)


def factorize(kernels: Sequence[ArrayLike], dtype: np.dtype[Any]) -> tuple[Factors, NDArray[Any]]:
    """A separable kernel's factors and its weights. Equal taps make a box, whose cost is the same at any width."""
    factors, weights = [], []
    for taps in (np.asarray(kernel, dtype) for kernel in kernels):
        if len(taps) == 1:
            kind = NO_FACTOR if taps[0] == 1 else TAPS
        else:
            kind = BOX if taps[0] == taps[-1] and (taps == taps[0]).all() else TAPS
        factors.append((kind, len(taps)))
        weights.append(taps[: {NO_FACTOR: 0, TAPS: len(taps), BOX: 1}[kind]])
    if not any(map(len, weights)):
        factors, weights = [], [np.ones((1,) * len(kernels), dtype)]
    w = np.concatenate(weights) if factors else weights[0]
    w.flags.writeable = False
    return tuple(factors), w


class _Axis(NamedTuple):
    """One of the problem's dimensions. Strides are in elements."""

    place: int  # in the caller's arrays; of the outermost, where several were merged
    n: int
    x_stride: int = 0
    y_stride: int = 0
    w_stride: int = 0
    taps: int = 1
    factor: int = NO_FACTOR
    pads: tuple[int, int] = (0, 0)
    stride: int = 1
    dilation: int = 1
    upsample: int = 1
    mode: str = "zeros"

    def outputs(self) -> int:
        span = (self.n - 1) * self.upsample + sum(self.pads) - self.dilation * (self.taps - 1)
        return span // self.stride + 1

    def slides(self) -> bool:
        return (self.taps, self.factor, self.pads, self.stride, self.upsample) != (1, NO_FACTOR, (0, 0), 1, 1)


def _broadcast_shape(f: Filter, ndim: int, w_shape: Sizes) -> Sizes:
    """The kernel's length on each of x's axes."""
    lengths = tuple(taps for _, taps in f.factors) or w_shape
    if len(lengths) == ndim:
        return lengths
    on_axis = dict(zip(f.axes, lengths, strict=True))
    return tuple(on_axis.get(axis, 1) for axis in range(ndim))


def _axes_of(f: Filter, x_shape: Sizes, w_shape: Sizes) -> list[_Axis]:
    """Each of x's axes, without strides."""
    taps, rank = _broadcast_shape(f, len(x_shape), w_shape), len(f.axes)
    axes = [_Axis(index, n if n != 1 else taps[index]) for index, n in enumerate(x_shape)]
    kinds = [kind for kind, _ in f.factors] or [NO_FACTOR] * rank
    settings = [per_axis(name, getattr(f, name), rank) for name in ("stride", "dilation", "upsample", "mode") if rank]
    for index, *rest in zip(f.axes, kinds, f.pads, *settings, strict=True):
        axes[index] = _Axis(index, x_shape[index], 0, 0, 0, taps[index], *rest)
    return axes


@kernel_cache
def result_shape(f: Filter, x_shape: Sizes, w_shape: Sizes) -> Sizes:
    axes = _axes_of(f, x_shape, w_shape)
    for a in axes:
        if (a.outputs() > 0) != (a.n > 0):
            raise ValueError(f"a kernel of {a.taps} taps does not fit axis {a.place} of an array of shape {x_shape}")
    return tuple(max(axis.outputs(), 0) for axis in axes)


def _merged(axes: list[_Axis]) -> list[_Axis]:
    """Joins neighbours that step through all three arrays as one. The outermost comes first."""
    merged: list[_Axis] = []
    for a in sorted(axes, key=lambda a: -abs(a.y_stride)):
        if merged and merged[-1][2:5] == (a.x_stride * a.n, a.y_stride * a.n, a.w_stride * a.n):
            merged[-1] = a._replace(place=merged[-1].place, n=merged[-1].n * a.n)
        else:
            merged.append(a)
    return merged


class _Roles(NamedTuple):
    batch: _Axis
    channels: _Axis
    spatial: list[_Axis]
    left_over: list[_Axis]


def _assign_roles(axes: list[_Axis]) -> _Roles:
    spatial = [a for a in axes if a.slides()]
    others = _merged([a for a in axes if not a.slides() and a.n > 1])
    # An axis with a kernel for each index can only be the channels.
    left_over = sorted((a for a in others if a.w_stride), key=lambda a: a.n)
    channels = left_over.pop() if left_over else None
    shared = [a for a in others if not a.w_stride]
    if shared and all(abs(shared[-1].y_stride) < abs(a.y_stride) for a in spatial if a.outputs() > 1):
        if not spatial or (shared[-1].n >= LONG_ROW and len(spatial) < INNER_RANK):
            spatial.append(shared.pop())
        elif channels is None:
            channels = shared.pop()
    batch = shared.pop(0) if shared else None
    while shared:
        if channels is None and len(spatial) >= INNER_RANK:
            channels = shared.pop()
        else:
            (spatial if len(spatial) < MAX_RANK else left_over).append(shared.pop())
    single = _Axis(-1, 1)
    return _Roles(batch or single, channels or single, sorted(spatial) or [single], left_over)


def _roles_of(f: Filter, x: NDArray[Any], w: NDArray[Any], y: NDArray[Any]) -> _Roles:
    x_strides, y_strides = HOST.layout(x).strides, HOST.layout(y).strides
    w_strides = dict(zip(range(x.ndim) if w.ndim == x.ndim else f.axes, HOST.layout(w).strides, strict=False))
    axes = []
    for a, taps in zip(_axes_of(f, x.shape, w.shape), _broadcast_shape(f, x.ndim, w.shape), strict=True):
        x_stride = x_strides[a.place] if x.shape[a.place] > 1 else 0
        w_stride = w_strides[a.place] if taps > 1 and not f.factors else 0
        axes.append(a._replace(x_stride=x_stride, y_stride=y_strides[a.place], w_stride=w_stride))
    return _assign_roles(axes)


def _request(f: Filter, roles: _Roles, w: NDArray[Any], stored: tuple[np.dtype[Any], ...]) -> Request:
    batch, channels, spatial, _ = roles
    inputs = 1 if channels.w_stride and not channels.x_stride else channels.n
    axes = batch, channels, *spatial
    per: Any = _Axis._make(zip(*spatial, strict=True))  # each field holds every axis's value
    taps, w_strides = per.taps, per.w_stride
    if f.factors:
        taps, w_strides = (*(1,) * (len(spatial) - 1), len(w)), HOST.layout(w).strides * len(spatial)
    geometry = Geometry(
        stride=per.stride,
        dilation=per.dilation,
        groups=inputs,
        padding=tuple((EXPLICIT, before, after) for before, after in per.pads),
        mode=tuple(MODES[mode] for mode in per.mode),
        output_padding=(0,) * len(spatial),
        flags=f.flags,
        alpha=complex(f.alpha),
        beta=complex(f.beta),
        clamp=f.clamp,
        activation=f.activation,
        fill=fill_value("fill", f.fill),
        upsample=per.upsample,
        factors=tuple(zip(per.factor, per.taps, strict=True)) if f.factors else (),
    )
    return Request(
        FORWARD,
        f.dtype,
        Layout((batch.n, inputs, *per.n), tuple(a.x_stride for a in axes)),
        Layout((channels.n, 1, *taps), (channels.w_stride, 0, *w_strides)),
        tuple(a.y_stride for a in axes),
        geometry,
        f.options._replace(threads=f.options.threads or unnamed_threads.get()),
        stored,
    )


def new_array(shape: Sizes, dtype: np.dtype[Any]) -> NDArray[Any]:
    """In C order, and on a cache line if it is large."""
    size = math.prod(shape) * dtype.itemsize
    if size < ALIGNED_FROM_BYTES:
        return np.empty(shape, dtype)
    memory = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -(pointer_at(id(memory) + DATA_OFFSET).value or 0) % CACHE_LINE)


def extended(f: Filter, x: NDArray[Any]) -> NDArray[Any]:
    """A copy of x with its borders, for a filter that has one mode."""
    pads = [dict(zip(f.axes, f.pads, strict=True)).get(axis, (0, 0)) for axis in range(x.ndim)]
    if f.mode == "zeros":
        return np.pad(x.astype(f.dtype) if f.fill else x, pads, constant_values=f.fill)
    return np.asarray(np.pad(x, pads, NUMPY_MODES[str(f.mode)]))


def _run_with_fewer_axes(f: Filter, x: NDArray[Any], w: NDArray[Any], y: NDArray[Any]) -> None:
    """Past the library's rank, each output's window on the first two axes is copied out along one new axis."""
    w, pair = w.reshape(_broadcast_shape(f, x.ndim, w.shape)), f.axes[:2]
    x = extended(f._replace(axes=pair, pads=f.pads[:2]), x)
    windows = np.lib.stride_tricks.sliding_window_view(x, [w.shape[axis] for axis in pair], pair)
    x = np.moveaxis(windows, (-2, -1), (0, 1)).reshape(-1, *windows.shape[:-2])
    w = np.moveaxis(w, pair, (0, 1)).reshape(-1, *(1 if axis in pair else n for axis, n in enumerate(w.shape)))
    f = f._replace(axes=(0, *(axis + 1 for axis in f.axes[2:])), pads=((0, 0), *f.pads[2:]))
    _run(f, x, w, y[None], None)


class _Route(NamedTuple):
    """How arrays of one layout reach the library as they are."""

    address: c_void_p
    bias_address: c_void_p
    shape: Sizes
    allocate: Any
    plan: Handle
    bias: NDArray[Any] | None


def _run(f: Filter, x: NDArray[Any], w: NDArray[Any], y: NDArray[Any], residual: NDArray[Any] | None) -> _Route | None:
    """For arrays that the library can address. Returns the route, if one call did it."""
    roles = _roles_of(f, x, w, y)
    if len(roles.spatial) > MAX_RANK:
        _run_with_fewer_axes(f, x, w, y)
        return None
    if roles.left_over:
        axis = roles.left_over[0].place
        for i in range(y.shape[axis]):
            part = (*(slice(None),) * axis, slice(i, i + 1))
            x_part, w_part = (
                a[part] if a.ndim == y.ndim and a.shape[axis] > 1 and not (a is w and f.factors) else a for a in (x, w)
            )
            _run(f, x_part, w_part, y[part], None if residual is None else residual[part])
        return None
    stored = (x.dtype, y.dtype) if residual is None else (x.dtype, y.dtype, residual.dtype)
    plan = plans[_request(f, roles, w, stored)]
    bias = np.full(roles.channels.n, f.bias, f.dtype) if f.bias else None
    bias_address = c_void_p(None if bias is None else bias.ctypes.data)
    extras = context(0, residual=None if residual is None else residual.ctypes.data)
    native.run_plan(plan, x.ctypes.data, w.ctypes.data, bias_address, y.ctypes.data, extras)
    allocate = np.empty if y.nbytes < ALIGNED_FROM_BYTES else new_array
    return _Route(plan.address, bias_address, y.shape, allocate, plan, bias)


def _readable(array: NDArray[Any], sums: np.dtype[Any], y: NDArray[Any]) -> NDArray[Any]:
    """The array, or a copy if the library cannot address it or would overwrite it."""
    if array.dtype.kind == "b":
        array = array.view(np.uint8)
    dtype = in_native_order(array.dtype)
    if not HOST.reads(dtype, sums):
        dtype = sums
    return array if HOST.is_direct(array, dtype) and not np.may_share_memory(array, y) else array.astype(dtype)


def prepare_and_run(
    f: Filter, x: NDArray[Any], w: NDArray[Any], out: NDArray[Any], residual: NDArray[Any] | None = None
) -> _Route | None:
    """Checks and converts the arrays. Returns the route, if they needed no conversion."""
    dtype = in_native_order(out.dtype)
    check_storable("the output", dtype, f.dtype)
    HOST.check_output(out, result_shape(f, x.shape, w.shape), dtype)
    if out.size == 0:
        return None
    refuse_self_overlap(HOST, out)
    y = out if HOST.is_direct(out, dtype) else out.astype(dtype)
    source, weights = _readable(x, f.dtype, y), _readable(w, f.dtype, y)
    if residual is not None:
        f = f._replace(flags=f.flags | ADD_RESIDUAL)
        residual = _readable(residual, f.dtype, y)
        residual = HOST.staged(residual, HOST.layout(y), residual.dtype)
    route = _run(f, source, weights, y, residual)
    if y is not out:
        out[...] = y
    return route if source is x and weights is w and y is out else None


def apply(f: Filter, x: NDArray[Any], w: NDArray[Any], out: NDArray[Any] | None = None) -> NDArray[Any]:
    """Filters x, into `out` or a new array in C order. The arrays may overlap.

    A dense w has an axis for each of the filter's; or it has all of x's, and broadcasts along the others.
    """
    if w.dtype != f.dtype:
        w = w.astype(f.dtype)
    written = None if out is None else (out.dtype, out.shape, out.strides, out.flags.writeable)
    key = f, x.dtype, x.shape, x.strides, w.shape, w.strides, written, unnamed_threads.get() or default_threads()
    if route := plans.shortcuts.get(key):
        plan, bias, shape, allocate, _, _ = route
        y: NDArray[Any] = allocate(shape, f.out_dtype) if out is None else out
        source, weights = pointer_at(id(x) + DATA_OFFSET), pointer_at(id(w) + DATA_OFFSET)
        # The library refuses arrays that overlap or are misaligned before it writes anything.
        if not native.try_plan(plan, source, weights, bias, pointer_at(id(y) + DATA_OFFSET), None):
            return y
    if out is None:
        if f.beta:
            raise ValueError("beta scales what `out` holds, so it needs `out`")
        out = new_array(result_shape(f, x.shape, w.shape), f.out_dtype)
    if route := prepare_and_run(f, x, w, out):
        plans.add_shortcut(key, route)
    return out
