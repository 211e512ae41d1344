"""Maps SciPy's view of a convolution, two arrays and any of their axes, onto batches, channels and groups."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import HOST, computing_type, dense_strides
from ._conv import conv
from ._native import INNER_RANK as MAX_RANK
from ._native import Layout

NUMPY_MODES: dict[str, Any] = {
    "zeros": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
    "symmetric": "symmetric",
}

# The library's bound on one output's error, in float64 and in float32, as a share of finite_bound().
ERROR_SHARE, SINGLE_ERROR_SHARE = 1e-12, 1e-4
# One convolution's results, in a given precision, and whether it excludes transforms.
Sums = Callable[[type[np.floating[Any]], bool], NDArray[Any]]
# An inner axis this long fills the vectors of a row kernel; a shorter one does better as a batch.
LONG_ROW = 32


def _real_bound(x: NDArray[Any], sizes: NDArray[Any]) -> float:
    return max(abs(float(x.max())), abs(float(x.min()))) * float(sizes.sum())


def finite_bound(x: NDArray[Any], w: NDArray[Any]) -> float:
    """The most that a finite output can be; within a factor of 2, for complex arrays."""
    if x.dtype.kind == "c":
        return max(finite_bound(x.real, w), finite_bound(x.imag, w))
    sizes = np.abs(w[np.isfinite(w)], dtype=np.float64)
    bound = _real_bound(x, sizes)
    return bound if math.isfinite(bound) else _real_bound(np.where(np.isfinite(x), x, 0), sizes)


def is_whole(x: NDArray[Any]) -> bool:
    """Whether every finite element is a real whole number."""
    if x.dtype.kind != "f":
        return x.dtype.kind != "c"
    # A glance settles most arrays.
    return not any((part < np.ceil(part)).any() for part in (x.flat[:: x.size // 16 + 1], x))


def exact_sums(sums: Sums, bound: float, scale: float = 1) -> NDArray[Any]:
    """Rounds sums that are whole multiples of 1 / scale, from the fastest way that errs by less than half a step."""
    steps = bound * scale
    y = sums(np.float32 if steps * SINGLE_ERROR_SHARE < 0.5 else np.float64, not steps * ERROR_SHARE < 0.5)
    y *= scale
    np.rint(y, out=y)
    y += 0  # turns -0 into 0
    y /= scale
    return y


def _peel_axis(
    x: NDArray[Any], w: NDArray[Any], pads: Mapping[int, tuple[int, int]], mode: str, direct_only: bool
) -> NDArray[Any]:
    """Past the library's rank, adds up one lower-rank result for each tap of the shortest axis."""
    axis = min(pads, key=lambda each: w.shape[each])
    rest = {each: pair for each, pair in pads.items() if each != axis}
    x = np.pad(x, [pads[axis] if each == axis else (0, 0) for each in range(x.ndim)], NUMPY_MODES[mode])
    count, lead = x.shape[axis] - w.shape[axis] + 1, (slice(None),) * axis
    terms = (
        correlate_axes(x[(*lead, slice(tap, tap + count))], w.take([tap], axis), rest, mode, direct_only)
        for tap in range(w.shape[axis])
    )
    total = next(terms)
    for term in terms:
        total += term
    return total


def correlate_axes(
    x: NDArray[Any], w: NDArray[Any], pads: Mapping[int, tuple[int, int]], mode: str, direct_only: bool = False
) -> NDArray[Any]:
    """Correlates along the axes that `pads` names, and broadcasts along the others. The result is in C order."""
    pads = {axis: pair for axis, pair in pads.items() if w.shape[axis] > 1 or pair != (0, 0)}
    if len(pads) > MAX_RANK:
        return _peel_axis(x, w, pads, mode, direct_only)
    if not pads:
        return np.asarray(np.multiply(x, w, dtype=computing_type(x.dtype, w.dtype), order="C"))
    # An untouched axis that lies inside a convolved one in memory would make a batch of strided rows.
    outermost = max(abs(x.strides[axis]) for axis in pads)
    for axis, (n, stride) in enumerate(zip(x.shape, x.strides, strict=True)):
        if len(pads) < MAX_RANK and w.shape[axis] == 1 and n >= LONG_ROW and abs(stride) < outermost:
            pads.setdefault(axis, (0, 0))
    # The library is fastest with the smallest stride last.
    spatial = sorted(pads, key=lambda axis: -abs(x.strides[axis]))
    others = [axis for axis in range(x.ndim) if axis not in pads]
    batch = [axis for axis in others if w.shape[axis] == 1]
    paired = [axis for axis in others if w.shape[axis] > 1 and x.shape[axis] > 1]
    fanned = [axis for axis in others if w.shape[axis] > 1 and x.shape[axis] == 1]
    shape = tuple(
        n + sum(pads[axis]) - taps + 1 if axis in pads else max(n, taps)
        for axis, (n, taps) in enumerate(zip(x.shape, w.shape, strict=True))
    )
    order = batch + paired + fanned + spatial

    def merged(array: NDArray[Any]) -> NDArray[Any]:
        items = math.prod(array.shape[axis] for axis in batch)
        return array.transpose(order).reshape(items, -1, *(array.shape[axis] for axis in spatial))

    result = HOST.empty(Layout(shape, dense_strides(shape)), computing_type(x.dtype, w.dtype))
    x, w = merged(x), merged(w).swapaxes(0, 1)
    out = merged(result)
    is_view = np.may_share_memory(out, result)
    y = conv(
        x,
        w,
        out=out if is_view else None,
        groups=x.shape[1],
        padding=[pads[axis] for axis in spatial],
        mode=mode,
        direct_only=direct_only,
    )
    if not is_view:
        result.transpose(order)[...] = y.reshape([shape[axis] for axis in order])
    return result
