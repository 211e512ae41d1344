"""scipy.signal's convolutions, with its signatures and results. SciPy itself is not needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import HOST, check_axes, computing_type
from ._axes import ERROR_SHARE, correlate_axes, exact_sums, finite_bound, is_whole
from ._library import choice

__all__ = ["convolve", "correlate", "fftconvolve", "oaconvolve"]

_MODES = {"full": 0, "valid": 1, "same": 2}
_METHODS = {"auto": 0, "direct": 1, "fft": 2}
_LARGEST_EXACT_INTEGER = 2**53


def _operands(in1: ArrayLike, in2: ArrayLike, mode: str) -> tuple[NDArray[Any], NDArray[Any]]:
    a, b = HOST.adopt("in1", in1), HOST.adopt("in2", in2)
    choice("mode", mode, _MODES)
    if a.ndim != b.ndim:
        raise ValueError(f"in1 and in2 must have the same number of axes, not {a.ndim} and {b.ndim}")
    computing_type(a.dtype, b.dtype)
    return a, b


def _check_valid(a: NDArray[Any], b: NDArray[Any], axes: Sequence[int]) -> None:
    excess = [a.shape[axis] - b.shape[axis] for axis in axes]
    if excess and min(excess) < 0 < max(excess):
        raise ValueError(f"in 'valid' mode one input must be at least as large on every axis: {a.shape}, {b.shape}")


def _kept(mode: str, n1: int, n2: int) -> tuple[int, int]:
    """Where the mode's outputs start in the full convolution, and how many there are."""
    if mode == "same":
        return (n2 - 1) // 2, n1
    return (0, n1 + n2 - 1) if mode == "full" else (min(n1, n2) - 1, abs(n1 - n2) + 1)


def _slide(x: NDArray[Any], w: NDArray[Any], kept: Mapping[int, tuple[int, int]], direct_only: bool) -> NDArray[Any]:
    pads, needed = {}, [slice(None)] * x.ndim
    for axis, (start, count) in kept.items():
        before, after = w.shape[axis] - 1 - start, start + count - x.shape[axis]
        needed[axis] = slice(max(-before, 0), x.shape[axis] + min(after, 0))
        pads[axis] = max(before, 0), max(after, 0)
    return correlate_axes(x[tuple(needed)], np.flip(w, tuple(kept)), pads, "zeros", direct_only)


def _convolve(a: NDArray[Any], b: NDArray[Any], mode: str, axes: Sequence[int], direct_only: bool) -> NDArray[Any]:
    kept = {axis: _kept(mode, a.shape[axis], b.shape[axis]) for axis in axes}
    x, w = (a, b) if a.size >= b.size else (b, a)
    if np.isfinite(w).all():
        return _slide(x, w, kept, direct_only)
    # As a kernel, its NaN would meet the padding too. So each input spoils its own outputs, as data; in the kernel, a
    # stand-in keeps an infinity's sign.
    y, other = (
        _slide(data, np.nan_to_num(kernel, nan=1, posinf=1, neginf=-1), kept, direct_only)
        for data, kernel in ((x, w), (w, x))
    )
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(other), y, y + other)


def _convolve_whole(a: NDArray[Any], b: NDArray[Any], mode: str, bound: float) -> NDArray[Any]:
    def sums(precision: type[np.floating[Any]], direct_only: bool) -> NDArray[Any]:
        return _convolve(a.astype(precision), b.astype(precision), mode, range(a.ndim), direct_only)

    return exact_sums(sums, bound)


def convolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> Any:
    """As scipy.signal.convolve. "direct" excludes transforms; "auto" and "fft" take the fastest algorithm."""
    a, b = _operands(in1, in2, mode)
    choice("method", method, _METHODS)
    if a.ndim == 0:
        return a * b
    if a.size == 0 or b.size == 0:
        raise ValueError(f"in1 and in2 must not be empty: {a.shape}, {b.shape}")
    if mode == "valid":
        _check_valid(a, b, range(a.ndim))
    dtype = np.result_type(a.dtype, b.dtype)
    if is_whole(b) and is_whole(a):
        bound = min(finite_bound(a, b), finite_bound(b, a))
        if dtype.kind != "f":
            if bound >= _LARGEST_EXACT_INTEGER:
                raise ValueError(
                    f"these integers' sums may reach {bound:.3g}, past float64's exact range; convert them"
                )
            # The cast wraps them as integer arithmetic would have.
            return _convolve_whole(a, b, mode, bound).astype(np.int64).astype(dtype, copy=False)
        if method != "direct" and bound * ERROR_SHARE < 0.5:
            return _convolve_whole(a, b, mode, bound).astype(dtype, copy=False)
    return _convolve(a, b, mode, range(a.ndim), method == "direct").astype(dtype, copy=False)


def correlate(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> Any:
    """As scipy.signal.correlate, which conjugates in2."""
    a, b = _operands(in1, in2, mode)
    return convolve(a, np.flip(b.conj() if b.dtype.kind == "c" else b), mode, method)


def fftconvolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: int | Sequence[int] | None = None) -> Any:
    """As scipy.signal.fftconvolve, by whichever algorithm is fastest."""
    a, b = _operands(in1, in2, mode)
    if a.ndim == 0:
        return a * b
    if a.size == 0 or b.size == 0:
        return np.array([])
    if not (named := check_axes(axes, a.ndim)):
        raise ValueError("axes must not be empty")
    # Along an axis where either has one sample, convolving is broadcasting.
    broadcast = [axis for axis in range(a.ndim) if 1 in (a.shape[axis], b.shape[axis])]
    convolved = [axis for axis in named if axis not in broadcast]
    if any(a.shape[axis] != b.shape[axis] for axis in range(a.ndim) if axis not in (*broadcast, *convolved)):
        raise ValueError(f"in1 and in2 do not broadcast along the other axes: {a.shape}, {b.shape}")
    if mode == "valid":
        _check_valid(a, b, convolved)
    if mode == "same":  # SciPy crops every axis to in1's length
        b = b[
            tuple(
                slice((m - 1) // 2, (m + 1) // 2) if n == 1 else slice(None)
                for n, m in zip(a.shape, b.shape, strict=True)
            )
        ]
    if not convolved:
        return a * b
    dtype = computing_type(computing_type(a.dtype), computing_type(b.dtype))
    return _convolve(a.astype(dtype, copy=False), b.astype(dtype, copy=False), mode, convolved, False)


def oaconvolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: int | Sequence[int] | None = None) -> Any:
    """As scipy.signal.oaconvolve, by whichever algorithm is fastest."""
    return fftconvolve(in1, in2, mode, axes)
