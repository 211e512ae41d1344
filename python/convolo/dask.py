"""Convolution of Dask arrays, chunk by chunk. Each chunk borrows what its windows need from the next one."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _conv, _separable, ndimage
from ._binding.arrays import HOST
from ._binding.geometry import MODES, Geometry, Keywords, per_axis
from ._binding.native import FORWARD
from ._binding.options import Options, thread_limit
from ._dropins.steps import Deferred, Step
from ._filter import Filter, apply, new_array, result_shape

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "conv",
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "laplace",
    "prewitt",
    "separable",
    "sobel",
    "uniform_filter",
    "uniform_filter1d",
]


class _Window(NamedTuple):
    """How windows move along one axis."""

    extent: int  # from a window's first sample to its last
    stride: int
    before: int
    after: int
    mode: str

    def outputs(self, n: int) -> int:
        return (n - self.extent - 1) // self.stride + 1


def _window(geometry: Geometry, axis: int, n: int, taps: int) -> _Window:
    extent, mode = geometry.dilation[axis] * (taps - 1), list(MODES)[geometry.mode[axis]]
    return _Window(extent, geometry.stride[axis], *geometry.pads(axis, n, taps), mode)


def _border(x: da.Array, axis: int, positions: range, mode: str, fill: complex) -> da.Array:
    """The samples at positions outside x."""
    if mode == "zeros":
        chunks = (*x.chunks[:axis], (len(positions),), *x.chunks[axis + 1 :])
        return da.full(
            [sum(sizes) for sizes in chunks], fill if x.dtype.kind == "c" else fill.real, dtype=x.dtype, chunks=chunks
        )
    n, index = x.shape[axis], np.array(positions)
    if mode == "replicate":
        return da.take(x, index.clip(0, n - 1), axis)
    period = {"circular": n, "reflect": max(2 * n - 2, 1), "symmetric": 2 * n}[mode]
    index %= period
    return da.take(x, np.where(index < n, index, period - index - (mode == "symmetric")), axis)


def _cuts(chunks: Sequence[int], window: _Window) -> list[int]:
    """Chunk boundaries in the extended axis, near the given ones: each starts a window, and holds a whole one."""
    cuts, end = [0], window.before + sum(chunks) + window.after
    for boundary in itertools.accumulate(chunks[:-1]):
        cut = (window.before + boundary) // window.stride * window.stride
        if cuts[-1] + window.extent < cut < end - window.extent:
            cuts.append(cut)
    return [*cuts, end]


def _map_windows(
    valid: Any, x: da.Array, windows: Mapping[int, _Window], fill: complex, chunks: list[Any], dtype: np.dtype[Any]
) -> da.Array:
    """Applies an unpadded convolution to overlapping chunks. `chunks` are the result's along the other axes."""
    cut = {}
    for axis, window in windows.items():
        n, cut[axis] = x.shape[axis], tuple(np.diff(_cuts(x.chunks[axis], window)).tolist())
        head = [_border(x, axis, range(-window.before, 0), window.mode, fill)] if window.before else []
        tail = [_border(x, axis, range(n, n + window.after), window.mode, fill)] if window.after else []
        x = da.concatenate([*head, x, *tail], axis)
    depth = {axis: (0, window.extent) for axis, window in windows.items() if len(cut[axis]) > 1}
    x = da.overlap.overlap(x.rechunk(cut), depth, "none", allow_rechunk=False)
    for axis, window in windows.items():
        chunks[axis] = tuple(map(window.outputs, x.chunks[axis]))
    return x.map_blocks(valid, chunks=tuple(chunks), dtype=dtype, meta=np.empty((0,) * x.ndim, dtype))


def _adopt(name: str, array: Any) -> da.Array:
    x = da.asarray(array)
    if np.isnan(x.shape).any():
        raise ValueError(f"{name} has chunks of unknown size; call its compute_chunk_sizes() first")
    return x


def _refuse(keywords: Mapping[str, Any], geometry: Geometry | Filter) -> None:
    if geometry.beta:
        raise ValueError("beta scales what `out` holds, and a Dask result has no `out`")
    if keywords.get("residual") is not None:
        raise ValueError("residual is not taken with Dask arrays; add it to the result")
    if np.max(geometry.upsample) > 1:
        raise ValueError("upsample is not taken with Dask arrays")


def _stand_in(x: da.Array) -> NDArray[Any]:
    return np.broadcast_to(np.zeros((), x.dtype), x.shape)


def conv(x: Any, w: ArrayLike, bias: ArrayLike | None = None, **keywords: Unpack[Keywords]) -> da.Array:
    """`convolo.conv` of a Dask array (N, C, spatial...), lazily. The weights must fit in a worker's memory.

    Dask runs chunks side by side, so `threads` is 1 unless given.
    """
    x = _adopt("x", x)
    call = _conv.Operands(HOST, FORWARD, _stand_in(x), w, bias, {**keywords, "residual": None})
    _refuse(keywords, call.geometry)
    if x.size == 0:
        return da.empty(call.y_shape, dtype=call.out_dtype)
    windows = {axis: _window(call.geometry, axis - 2, x.shape[axis], call.w.shape[axis]) for axis in range(2, x.ndim)}
    arrays = {name: np.array(array) for name in ("w", "bias", "scale") if (array := getattr(call, name)) is not None}
    unpadded: dict[str, Any] = {"threads": 1, **keywords, **arrays, "padding": "valid", "out_dtype": call.out_dtype}
    x = (x.astype(call.dtype) if call.geometry.fill else x).rechunk({1: -1})
    chunks = [x.chunks[0], call.y_shape[1:2], *x.chunks[2:]]
    return _map_windows(
        functools.partial(_conv.conv, **unpadded), x, windows, call.geometry.fill, chunks, call.out_dtype
    )


def separable(
    x: Any,
    kernels: Sequence[ArrayLike | None],
    axes: int | Sequence[int] | None = None,
    *,
    bias: complex | None = None,
    **keywords: Unpack[Keywords],
) -> da.Array:
    """`convolo.separable` of a Dask array, lazily. `threads` is 1 unless given."""
    x, known = _adopt("x", x), {name: value for name, value in keywords.items() if name != "residual"}
    f, w = _separable.describe(x.shape, x.dtype, kernels, axes, bias, {"threads": 1, **known})
    _refuse(keywords, f)
    shape = result_shape(f, x.shape, w.shape)
    if x.size == 0:
        return da.empty(shape, dtype=f.out_dtype)
    taps = [count for _, count in f.factors] or w.shape
    steps = zip(*(per_axis(name, getattr(f, name), len(taps)) for name in ("dilation", "stride", "mode")), strict=True)
    windows = {
        axis: _Window(dilation * (count - 1), stride, *pads, mode)
        for axis, count, pads, (dilation, stride, mode) in zip(f.axes, taps, f.pads, steps, strict=True)
    }
    valid = functools.partial(apply, f._replace(pads=((0, 0),) * len(taps)), w=w)
    return _map_windows(valid, x.astype(f.dtype) if f.fill else x, windows, f.fill, list(x.chunks), f.out_dtype)


def _run_step(block: NDArray[Any], step: Step, target: np.dtype[Any], threads: int) -> NDArray[Any]:
    y = new_array(block.shape, target)
    if block.size:
        with thread_limit(threads):
            step(np.asarray(block), y)
    return y


class _Chunked(Deferred):
    """Each chunk is filtered with its halos, as an array of its own."""

    def __init__(self, x: da.Array, threads: int) -> None:
        self._x, self._threads, self.ndim, self.dtype = x, threads, x.ndim, x.dtype

    def defer(self, step: Step, dtype: np.dtype[Any]) -> da.Array:
        x, halos = self._x, dict(enumerate(step.halos))
        x = x.rechunk({axis: -1 for axis, halo in halos.items() if 2 * halo.width > x.shape[axis]})
        depth = {axis: halo.width * (x.numblocks[axis] > 1) for axis, halo in halos.items()}
        boundary = {axis: "periodic" if halo.wraps else "none" for axis, halo in halos.items()}
        run = functools.partial(_run_step, step=step, target=dtype, threads=self._threads)
        return x.map_overlap(run, depth, boundary, dtype=dtype, meta=np.empty((0,) * x.ndim, dtype))


def _lazy(eager: Callable[..., Any]) -> Callable[..., da.Array]:
    signature = inspect.signature(eager)

    def lazy(input: Any, *arguments: Any, threads: int | None = 1, **keywords: Any) -> da.Array:
        output = signature.bind(input, *arguments, **keywords).arguments.get("output")
        if not (output is None or isinstance(output, (str, type, np.dtype))):
            raise ValueError("output must be a type with Dask arrays; store the result to fill an array")
        return eager(_Chunked(_adopt("input", input), Options.parse(threads=threads).threads), *arguments, **keywords)

    lazy.__name__ = lazy.__qualname__ = eager.__name__
    lazy.__doc__ = (
        f"`convolo.ndimage.{eager.__name__}` of a Dask array, lazily. Each chunk gets `threads`, by default 1."
    )
    return lazy


convolve = _lazy(ndimage.convolve)
convolve1d = _lazy(ndimage.convolve1d)
correlate = _lazy(ndimage.correlate)
correlate1d = _lazy(ndimage.correlate1d)
gaussian_filter = _lazy(ndimage.gaussian_filter)
gaussian_filter1d = _lazy(ndimage.gaussian_filter1d)
gaussian_gradient_magnitude = _lazy(ndimage.gaussian_gradient_magnitude)
gaussian_laplace = _lazy(ndimage.gaussian_laplace)
laplace = _lazy(ndimage.laplace)
prewitt = _lazy(ndimage.prewitt)
sobel = _lazy(ndimage.sobel)
uniform_filter = _lazy(ndimage.uniform_filter)
uniform_filter1d = _lazy(ndimage.uniform_filter1d)
