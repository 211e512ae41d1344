"""scipy.ndimage's convolve and correlate, with its signatures and results. SciPy itself is not needed."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import HOST, check_axes, computing_type
from ._axes import ERROR_SHARE, NUMPY_MODES, correlate_axes, exact_sums, finite_bound, is_whole
from ._library import integer

__all__ = ["convolve", "correlate"]

# SciPy's "reflect" repeats the edge sample; its "mirror" is what convolo, NumPy and PyTorch call "reflect".
_MODES = {
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "mirror": "reflect",
    "nearest": "replicate",
    "wrap": "circular",
    "grid-wrap": "circular",
    "constant": "zeros",
    "grid-constant": "zeros",
}
_FRACTION_BITS = 16  # of the finest binary fractions that are tried as exact weights
_LARGEST_TO_SCALE = 1e300  # sums times 2 to that power stay finite
_DIRECT_TAPS = 49  # up to which transforms gain too little to pay for checking them
_EVEN_WEIGHTS = 1e-2  # of the largest: then no sample that causes round-off is missing from the sum itself
_SURE_SHARE = 1e-7  # of the largest possible sum: round-off leaves a larger one eight digits
_MOST_REDONE = 0.002  # of the outputs; beyond it, summing all of them directly is faster


class _ArgumentError(ValueError, RuntimeError):
    """convolo raises ValueError for a bad argument; SciPy raises RuntimeError for these."""


def _significant(weights: NDArray[Any]) -> NDArray[Any]:
    """SciPy leaves out every weight that is not larger than float64's epsilon."""
    if weights.dtype.kind == "c":
        return _significant(weights.real) + 1j * _significant(weights.imag)
    return np.where(np.abs(weights) > np.finfo(np.float64).eps, weights, 0).astype(np.float64)


class Filter:
    """SciPy's arguments as a correlation over every axis, with explicit pads."""

    def __init__(self, ndim: int, weights: ArrayLike, mode: Any, cval: Any, origin: Any, axes: Any, flip: bool) -> None:
        w, axes = HOST.adopt("weights", weights), check_axes(axes, ndim)
        computing_type(w.dtype)
        if w.ndim != len(axes) or w.size == 0:
            raise _ArgumentError(f"weights has shape {w.shape}; it must have {len(axes)} axes, and not be empty")
        if not isinstance(mode, str) or mode not in _MODES:
            raise _ArgumentError(f"mode is {mode!r}; it must be one of {', '.join(_MODES)}")
        origins = [integer("origin", each) for each in (origin if np.iterable(origin) else [origin] * len(axes))]
        if len(origins) != len(axes):
            raise _ArgumentError(f"origin is {origin!r}; it must be one value, or {len(axes)}")
        w = np.expand_dims(w, tuple(axis for axis in range(ndim) if axis not in axes))
        # SciPy pairs origins with `axes` as given, unless those are all of the input's.
        origin_of = dict(zip(axes if len(axes) < ndim else range(ndim), origins, strict=True))
        self.pads = []
        for axis, taps in enumerate(w.shape):
            before = taps // 2 + origin_of.get(axis, 0)
            if not 0 <= before < taps:
                raise ValueError(
                    f"origin is {origin!r}; for {taps} taps it must be in [{-(taps // 2)}, {(taps - 1) // 2}]"
                )
            self.pads.append((taps - 1 - before, before) if flip else (before, taps - 1 - before))
        self.weights = _significant(np.flip(w) if flip else w.conj() if w.dtype.kind == "c" else w)
        self.mode = _MODES[mode]
        if np.ndim(cval) or np.asarray(cval).dtype.kind not in "biufc":
            raise ValueError(f"cval is {cval!r}; it must be a number")
        self.cval = cval if self.mode == "zeros" else 0

    def output_type(self, x: np.dtype[Any], output: Any) -> np.dtype[Any]:
        computing_type(x)
        if np.iscomplexobj(self.cval) and x.kind != "c":
            raise ValueError(f"cval is {self.cval}, but the input is real")
        dtype = np.dtype(x.name if output is None else output.dtype if isinstance(output, np.ndarray) else output)
        computing_type(dtype)
        if dtype.kind == "c" or "c" not in (x.kind, self.weights.dtype.kind):
            return dtype
        if isinstance(output, (str, np.ndarray)):
            raise _ArgumentError(f"output has type {dtype}, but the result is complex")
        if output is not None:
            warnings.warn("promoting specified output dtype to complex", stacklevel=4)
        return np.promote_types(dtype, np.complex64)

    def _padded(self, x: NDArray[Any]) -> NDArray[Any]:
        if self.mode == "zeros":
            return np.pad(x, self.pads, constant_values=self.cval)
        return np.asarray(np.pad(x, self.pads, NUMPY_MODES[self.mode]))

    def _redo_in_order(self, x: NDArray[Any], y: NDArray[Any], where: NDArray[np.bool_]) -> None:
        """Sums some outputs as SciPy does: in double precision, tap by tap, leaving out the zero weights."""
        if not where.any():
            return
        padded = self._padded(x.astype(computing_type(x.dtype, self.weights.dtype)))
        samples, corners = padded.ravel(), np.flatnonzero(np.pad(where, [(0, sum(pads)) for pads in self.pads]))
        taps = self.weights.nonzero()
        total = np.zeros(len(corners), padded.dtype)
        for offset, weight in zip(np.ravel_multi_index(taps, padded.shape), self.weights[taps], strict=True):
            total += samples[offset:].take(corners) * weight
        y.reshape(-1)[np.flatnonzero(where)] = total

    def _sums(self, x: NDArray[Any], precision: type[np.floating[Any]], direct_only: bool) -> NDArray[Any]:
        working = np.result_type(precision, 1j if "c" in (x.dtype.kind, self.weights.dtype.kind) else 1.0)
        source, pads = x.astype(working, copy=False), self.pads
        if self.cval != 0:
            source, pads = self._padded(source), [(0, 0)] * x.ndim
        return correlate_axes(source, self.weights.astype(working), dict(enumerate(pads)), self.mode, direct_only)

    def _bound(self, x: NDArray[Any]) -> float:
        return finite_bound(x, self.weights) + finite_bound(np.atleast_1d(self.cval), self.weights)

    def _exact_scale(self, x: NDArray[Any]) -> float | None:
        """With whole data and binary fractions as weights, SciPy's sums are exact: whole multiples of 1 / this."""
        if not (is_whole(self.weights * 2**_FRACTION_BITS) and is_whole(np.atleast_1d(self.cval)) and is_whole(x)):
            return None
        return next(2.0**bits for bits in range(_FRACTION_BITS + 1) if is_whole(self.weights * 2**bits))

    def _floats(self, x: NDArray[Any]) -> NDArray[Any]:
        """A transform is accurate beside the window's largest sample, even one that meets a zero weight. SciPy is
        accurate beside the products, so the outputs that are too small to be sure of are summed directly."""
        if (scale := self._exact_scale(x)) and (bound := self._bound(x)) < _LARGEST_TO_SCALE:
            return exact_sums(partial(self._sums, x), bound, scale)
        if self.weights.size <= _DIRECT_TAPS:
            return self._sums(x, np.float64, True)
        y, sizes = self._sums(x, np.float64, False), np.abs(self.weights)
        if sizes.min() >= _EVEN_WEIGHTS * sizes.max():
            return y
        unsure = np.abs(y) < _SURE_SHARE * self._bound(x)
        if np.count_nonzero(unsure) > _MOST_REDONE * y.size:
            return self._sums(x, np.float64, True)
        self._redo_in_order(x, y, unsure)
        return y

    def _sums_to_truncate(self, x: NDArray[Any], bound: float) -> NDArray[Any]:
        """SciPy truncates, so for a sum next to a whole number the last bit decides the result."""
        if x.dtype.kind in "biu" and (scale := self._exact_scale(x)) and bound * scale * ERROR_SHARE < 0.5:
            return exact_sums(partial(self._sums, x), bound, scale)
        y = self._sums(x, np.float64, False)
        nearest = np.rint(y)
        settled = (nearest == 0) & (bound * ERROR_SHARE < 0.5)  # both sides of zero truncate to it
        nearest -= y
        settled |= np.abs(nearest, out=nearest) > bound * ERROR_SHARE
        self._redo_in_order(x, y, ~settled)
        return y

    def _integers(self, x: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
        """Sums outside the type's range wrap as they do in SciPy, because they pass through a wider integer."""
        bound = self._bound(x)
        y = self._sums_to_truncate(x, bound)
        if bound < 2**31 - 1:
            return y.astype(np.int32).astype(dtype, copy=False)
        return np.where(y < 0, y.astype(np.int64).view(np.uint64), y.astype(np.uint64)).astype(dtype, copy=False)

    def apply(self, x: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
        if x.size == 0:
            return np.empty(x.shape, dtype)
        if x.ndim == 0:
            return np.asarray(x * self.weights).astype(dtype)
        with np.errstate(all="ignore"):
            if dtype.kind in "biu":
                return self._integers(x, dtype)
            y = self._floats(x)
            if not self.weights.all():  # SciPy never multiplies by a zero weight, so a NaN there does not spread
                self._redo_in_order(x, y, ~np.isfinite(y))
            return y.astype(dtype, copy=False)


def _filter(given: ArrayLike, weights: ArrayLike, output: Any, *arguments: Any, flip: bool) -> NDArray[Any]:
    x = HOST.adopt("input", given)
    mode, cval, origin, axes = arguments
    kernel = Filter(x.ndim, weights, mode, cval, origin, axes, flip)
    dtype = kernel.output_type(x.dtype, output)
    if not isinstance(output, np.ndarray):
        return kernel.apply(x, dtype)
    if output.shape != x.shape:
        raise _ArgumentError(f"output has shape {output.shape}; the input has {x.shape}")
    output[...] = kernel.apply(x, dtype)
    return output


def correlate(
    input: ArrayLike,
    weights: ArrayLike,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: int | Sequence[int] | None = None,
) -> NDArray[Any]:
    """As scipy.ndimage.correlate, which conjugates complex weights."""
    return _filter(input, weights, output, mode, cval, origin, axes, flip=False)


def convolve(
    input: ArrayLike,
    weights: ArrayLike,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int | Sequence[int] = 0,
    *,
    axes: int | Sequence[int] | None = None,
) -> NDArray[Any]:
    """As scipy.ndimage.convolve."""
    return _filter(input, weights, output, mode, cval, origin, axes, flip=True)
