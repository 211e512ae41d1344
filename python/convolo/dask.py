"""Convolution of Dask arrays, chunk by chunk. Each chunk borrows what its windows need from the next one."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import dask.array as da
import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _conv
from ._arrays import HOST, computing_type
from ._geometry import EXPLICIT, MODES, PADDINGS, Geometry, Keywords
from ._native import FORWARD
from ._options import one_thread
from .ndimage import Filter

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["conv", "convolve", "correlate"]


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
    extent, stride = geometry.dilation[axis] * (taps - 1), geometry.stride[axis]
    kind, *explicit = geometry.padding[axis]
    total = max(0, (n - 1) // stride * stride + extent + 1 - n)
    before, after = {
        PADDINGS["valid"]: (0, 0),
        PADDINGS["same"]: (total // 2, total - total // 2),
        PADDINGS["same_lower"]: (total - total // 2, total // 2),
        PADDINGS["causal"]: (extent, 0),
        PADDINGS["full"]: (extent, extent),
        EXPLICIT: explicit,
    }[kind]
    return _Window(extent, stride, before, after, list(MODES)[geometry.mode[axis]])


def _border(x: da.Array, axis: int, positions: range, mode: str, fill: complex) -> da.Array:
    """The samples at positions outside x."""
    if mode == "zeros":
        chunks = (*x.chunks[:axis], (len(positions),), *x.chunks[axis + 1 :])
        return da.full([sum(sizes) for sizes in chunks], fill, dtype=x.dtype, chunks=chunks)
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


def conv(x: Any, w: ArrayLike, bias: ArrayLike | None = None, **keywords: Unpack[Keywords]) -> da.Array:
    """`convolo.conv` of a Dask array (N, C, spatial...), lazily. The weights must fit in a worker's memory.

    Dask runs chunks side by side, so `threads` is 1 unless given.
    """
    x = _adopt("x", x)
    call = _conv.Operands(HOST, FORWARD, np.broadcast_to(np.zeros((), x.dtype), x.shape), w, bias, keywords)
    if call.geometry.beta:
        raise ValueError("beta scales what `out` holds, and a Dask result has no `out`")
    if x.size == 0:
        return da.empty(call.y_shape, dtype=call.dtype)
    windows = {axis: _window(call.geometry, axis - 2, x.shape[axis], call.w.shape[axis]) for axis in range(2, x.ndim)}
    unpadded: dict[str, Any] = {"threads": 1, **keywords, "padding": "valid", "mode": "zeros"}
    bias = None if call.bias is None else call.bias.copy()
    valid = functools.partial(_conv.conv, w=call.w.copy(), bias=bias, **unpadded)
    x = x.rechunk({1: -1})
    return _map_windows(valid, x, windows, 0, [x.chunks[0], call.y_shape[1:2], *x.chunks[2:]], call.dtype)


def _filter_block(block: NDArray[Any], kernel: Filter, dtype: np.dtype[Any]) -> NDArray[Any]:
    inside = tuple(slice(before, n - after) for n, (before, after) in zip(block.shape, kernel.pads, strict=True))
    with one_thread():
        return kernel.apply(block, dtype)[inside]


def _filter(x: da.Array, kernel: Filter) -> da.Array:
    dtype = kernel.output_type(x.dtype, None)
    if x.size == 0:
        return x.astype(dtype)
    fill, kernel.cval = kernel.cval, 0
    if fill != 0:
        x = x.astype(computing_type(x.dtype))
    windows = {axis: _Window(sum(pads), 1, *pads, kernel.mode) for axis, pads in enumerate(kernel.pads)}
    valid = functools.partial(_filter_block, kernel=kernel, dtype=dtype)
    return _map_windows(valid, x, windows, fill, list(x.chunks), dtype)


def correlate(
    input: Any,
    weights: ArrayLike,
    *,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int | Sequence[int] = 0,
    axes: int | Sequence[int] | None = None,
) -> da.Array:
    """`convolo.ndimage.correlate` of a Dask array, lazily. The modes have scipy.ndimage's names."""
    x = _adopt("input", input)
    return _filter(x, Filter(x.ndim, weights, mode, cval, origin, axes, flip=False))


def convolve(
    input: Any,
    weights: ArrayLike,
    *,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int | Sequence[int] = 0,
    axes: int | Sequence[int] | None = None,
) -> da.Array:
    """`convolo.ndimage.convolve` of a Dask array, lazily. The modes have scipy.ndimage's names."""
    x = _adopt("input", input)
    return _filter(x, Filter(x.ndim, weights, mode, cval, origin, axes, flip=True))
