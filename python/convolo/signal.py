"""scipy.signal's convolutions and resampling, with its signatures and results. SciPy itself is not needed."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._binding.arrays import HOST, check_axes, computing_type
from ._binding.cache import kernel_cache
from ._binding.geometry import CONJUGATE, EXACT, FLIP, fill_value
from ._binding.library import choice
from ._binding.native import Sizes
from ._binding.options import Options
from ._dropins.resample import resample_poly, upfirdn
from ._dropins.survey import ceiling, is_finite, is_whole
from ._filter import F64, Filter, apply

__all__ = [
    "convolve",
    "convolve2d",
    "correlate",
    "correlate2d",
    "fftconvolve",
    "oaconvolve",
    "resample_poly",
    "upfirdn",
]

_MODES = {"full": 0, "valid": 1, "same": 2}
_METHODS = {"auto": 0, "direct": 1, "fft": 2}
_BOUNDARIES = {
    "fill": "zeros",
    "pad": "zeros",
    "wrap": "circular",
    "circular": "circular",
    "symm": "symmetric",
    "symmetric": "symmetric",
}
_SHORT_FILTER = 32  # taps on one axis, up to which a direct sum is the fastest, and needs no rounding to stay whole
_LIMB_BITS = 16
_I64 = np.dtype(np.int64)
_REVERSED = slice(None, None, -1)


class _Sliding(NamedTuple):
    """One operand slides over the other."""

    filter: Filter
    exact: Filter | None  # for whole numbers, if the usual filter might round them
    dtype: np.dtype[Any]  # of the result
    needed: tuple[slice, ...] | None = None  # the part of x that the outputs read

    def __call__(self, x: NDArray[Any], w: NDArray[Any]) -> NDArray[Any]:
        f, exact, dtype, needed = self
        if needed:
            x = x[needed]
        if exact is None:
            return apply(f, x, w)
        if dtype.kind == "f":
            return apply(exact if is_whole(w) and is_whole(x) else f, x, w)
        # The library needs operands that doubles hold, sums that int64 holds, and weights that it can split in two.
        samples, weights = max(ceiling(x), abs(exact.fill)), ceiling(w)
        if max(samples, weights) < 2**53 and samples * weights * w.size < 2**63 and weights * w.size**2 < 2**70:
            return apply(exact, x, w).astype(dtype, copy=False)  # the cast wraps as integer arithmetic would have
        return _wrapped_sums(exact, x, w, 8 * dtype.itemsize).astype(dtype, copy=False)


def _wrapped_sums(f: Filter, x: NDArray[Any], w: NDArray[Any], bits: int) -> NDArray[Any]:
    """The low bits of sums that may overflow, from those of the operands' limbs."""
    total: Any = np.uint64(0)
    for x_shift in range(0, bits, _LIMB_BITS):
        limb = (x.astype(np.uint64) >> x_shift).astype(np.uint16)
        limb_filter = f._replace(fill=(int(f.fill.real) >> x_shift) % 2**_LIMB_BITS)
        for w_shift in range(0, bits - x_shift, _LIMB_BITS):
            sums = apply(limb_filter, limb, (w.astype(np.uint64) >> w_shift).astype(np.uint16))
            total = total + (sums.view(np.uint64) << (x_shift + w_shift))
    return np.asarray(total)


def _sliding(f: Filter, taps: Sizes, keeps_whole: bool, needed: Any = None) -> _Sliding:
    """The filter's `out_dtype` is the result's."""
    dtype, exact = f.out_dtype, f._replace(dtype=F64, flags=f.flags | EXACT)
    if dtype.kind in "biu":
        return _Sliding(f, exact._replace(out_dtype=_I64), dtype, needed)
    if keeps_whole and len(taps) == 1 and taps[0] <= _SHORT_FILTER:
        f = f._replace(options=Options(direct_only=True))
    is_whole_anyway = f.options.direct_only and len(taps) == 1
    return _Sliding(f, exact if keeps_whole and dtype.kind == "f" and not is_whole_anyway else None, dtype, needed)


class _Convolution(NamedTuple):
    """The smaller operand slides over the larger."""

    swaps: bool
    sliding: _Sliding
    swapped: _Sliding | None  # where the kernel meets padding

    def __call__(self, a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
        x, w = (b, a) if self.swaps else (a, b)
        if self.swapped is None or is_finite(w):
            return self.sliding(x, w)
        # A NaN in the kernel would meet the padding's zeros, and spoil outputs that SciPy leaves finite. So each input
        # takes a turn as the data, against the other with its NaN and Inf replaced by 1 or -1.
        y, other = (
            sliding(data, np.nan_to_num(kernel, nan=1, posinf=1, neginf=-1))
            for sliding, data, kernel in ((self.sliding, x, w), (self.swapped, w, x))
        )
        with np.errstate(invalid="ignore"):
            return np.where(np.isfinite(other), y, y + other)


def _check_operands(a: Sizes, b: Sizes, mode: str, *dtypes: np.dtype[Any]) -> None:
    choice("mode", mode, _MODES)
    if len(a) != len(b):
        raise ValueError(f"in1 and in2 must have the same number of axes, not {len(a)} and {len(b)}")
    computing_type(*dtypes)


def _check_valid(a: Sizes, b: Sizes, axes: Sequence[int]) -> None:
    excess = [a[axis] - b[axis] for axis in axes]
    if excess and min(excess) < 0 < max(excess):
        raise ValueError(f"in 'valid' mode one input must be at least as large on every axis: {a}, {b}")


def _kept(mode: str, n1: int, n2: int) -> tuple[int, int]:
    """Where the mode's outputs start in the full convolution, and how many there are."""
    if mode == "same":
        return (n2 - 1) // 2, n1
    return (0, n1 + n2 - 1) if mode == "full" else (min(n1, n2) - 1, abs(n1 - n2) + 1)


def _convolution(a: Sizes, b: Sizes, mode: str, axes: Sequence[int], f: Filter, keeps_whole: bool) -> _Convolution:
    """`f` gives the types and the options."""
    if mode == "valid":
        _check_valid(a, b, axes)

    def sliding(x: Sizes, w: Sizes) -> _Sliding:
        pads, needed = [], [slice(None)] * len(x)
        for axis in axes:
            start, count = _kept(mode, a[axis], b[axis])
            before, after = w[axis] - 1 - start, start + count - x[axis]
            if min(before, after) < 0:
                needed[axis] = slice(max(-before, 0), x[axis] + min(after, 0))
            pads.append((max(before, 0), max(after, 0)))
        is_cut = any(each.stop is not None for each in needed)
        taps = tuple(w[axis] for axis in axes if w[axis] > 1) or (1,)
        return _sliding(f._replace(axes=tuple(axes), pads=tuple(pads)), taps, keeps_whole, is_cut and tuple(needed))

    swaps = bool(np.prod(a) < np.prod(b))
    x, w = (b, a) if swaps else (a, b)
    forward = sliding(x, w)
    return _Convolution(swaps, forward, sliding(w, x) if any(map(any, forward.filter.pads)) else None)


@kernel_cache
def _for_convolve(a: Sizes, a_type: Any, b: Sizes, b_type: Any, mode: str, method: str) -> Any:
    _check_operands(a, b, mode, a_type, b_type)
    choice("method", method, _METHODS)
    if not a:
        return np.multiply
    if 0 in a or 0 in b:
        raise ValueError(f"in1 and in2 must not be empty: {a}, {b}")
    dtype = np.result_type(a_type, b_type).newbyteorder("=")
    f = Filter((), (), computing_type(dtype), dtype, flags=FLIP, options=Options(direct_only=method == "direct"))
    return _convolution(a, b, mode, range(len(a)), f, True)


def convolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> Any:
    """As scipy.signal.convolve. "direct" excludes transforms; "auto" and "fft" take the fastest algorithm."""
    a, b = HOST.adopt("in1", in1), HOST.adopt("in2", in2)
    return _for_convolve(a.shape, a.dtype, b.shape, b.dtype, mode, method)(a, b)


def correlate(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> Any:
    """As scipy.signal.correlate, which conjugates in2."""
    b = HOST.adopt("in2", in2)
    return convolve(in1, (b.conj() if b.dtype.kind == "c" else b)[(_REVERSED,) * b.ndim], mode, method)


@kernel_cache
def _for_fftconvolve(a: Sizes, a_type: Any, b: Sizes, b_type: Any, mode: str, axes: Any) -> tuple[Any, Any]:
    """What convolves, and the part of in2 that it takes."""
    _check_operands(a, b, mode, a_type, b_type)
    if not a:
        return np.multiply, None
    if 0 in a or 0 in b:
        return lambda *_: np.array([]), None
    if not (named := check_axes(axes, len(a))):
        raise ValueError("axes must not be empty")
    # Along an axis where either has one sample, convolving is broadcasting.
    broadcast = [axis for axis in range(len(a)) if 1 in (a[axis], b[axis])]
    convolved = sorted(axis for axis in named if axis not in broadcast)
    if any(a[axis] != b[axis] for axis in range(len(a)) if axis not in (*broadcast, *convolved)):
        raise ValueError(f"in1 and in2 do not broadcast along the other axes: {a}, {b}")
    crop = None
    if mode == "same" and 1 in a:  # SciPy crops every axis to in1's length
        crop = tuple(slice((m - 1) // 2, (m + 1) // 2) if n == 1 else slice(None) for n, m in zip(a, b, strict=True))
        b = tuple(1 if n == 1 else m for n, m in zip(a, b, strict=True))
    if not convolved:
        return np.multiply, crop
    dtype = computing_type(computing_type(a_type), computing_type(b_type))
    return _convolution(a, b, mode, convolved, Filter((), (), dtype, dtype, flags=FLIP), False), crop


def fftconvolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: int | Sequence[int] | None = None) -> Any:
    """As scipy.signal.fftconvolve, by whichever algorithm is fastest."""
    a, b = HOST.adopt("in1", in1), HOST.adopt("in2", in2)
    run, crop = _for_fftconvolve(a.shape, a.dtype, b.shape, b.dtype, mode, axes)
    return run(a, b[crop] if crop else b)


def oaconvolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: int | Sequence[int] | None = None) -> Any:
    """As scipy.signal.oaconvolve, by whichever algorithm is fastest."""
    return fftconvolve(in1, in2, mode, axes)


def _fill(fillvalue: Any, dtype: np.dtype[Any]) -> Any:
    value = np.asarray(fillvalue)
    if value.size != 1:
        raise ValueError(f"`fillvalue` must be scalar or an array with one element, not of shape {value.shape}")
    if value.dtype.kind not in "biuf" + "c" * (dtype.kind == "c"):
        raise ValueError(f"could not cast `fillvalue` {fillvalue!r} to the result's type, {dtype}")
    if dtype.kind in "fc":
        return fill_value("fillvalue", value.astype(dtype).item())
    limits = np.iinfo(np.uint8 if dtype.kind == "b" else dtype)
    if not limits.min - 1 < value.item() < limits.max + 1:
        raise ValueError(f"could not cast `fillvalue` {fillvalue!r} to the result's type, {dtype}")
    return int(value.item())


@kernel_cache
def _for_2d(a: Sizes, a_type: Any, b: Sizes, b_type: Any, flags: int, mode: str, boundary: str, fillvalue: Any) -> Any:
    if not len(a) == len(b) == 2:
        raise ValueError(f"in1 and in2 must both be 2-D arrays, not of shapes {a} and {b}")
    _check_operands(a, b, mode, a_type, b_type)
    choice("boundary", boundary, dict.fromkeys(_BOUNDARIES, 0))
    dtype, border = np.result_type(a_type, b_type).newbyteorder("="), _BOUNDARIES[boundary]
    fill = _fill(fillvalue, dtype) if border == "zeros" else 0
    if 0 in a or 0 in b:
        return lambda *_: np.zeros([max(_kept(mode, n, m)[1], 0) for n, m in zip(a, b, strict=True)], dtype)
    if mode == "valid":
        if not flags & FLIP and dtype.kind == "c" and any(n < m for n, m in zip(a, b, strict=True)):
            return lambda in1, in2: correlate(in1, in2, mode).conj()  # SciPy conjugates the smaller input
        return functools.partial(convolve if flags & FLIP else correlate, mode=mode)
    # In mode "same", the odd sample of an even kernel goes before in a convolution, and after in a correlation.
    befores = [taps - 1 if mode == "full" else (taps - (not flags & FLIP)) // 2 for taps in b]
    pads = tuple((before, taps - 1 - before * (mode == "same")) for before, taps in zip(befores, b, strict=True))
    f = Filter((0, 1), pads, computing_type(dtype), dtype, border, fill=fill, flags=flags)
    return _sliding(f, tuple(taps for taps in b if taps > 1) or (1,), True)


def convolve2d(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: complex = 0
) -> NDArray[Any]:
    """As scipy.signal.convolve2d, by whichever algorithm is fastest."""
    a, b = HOST.adopt("in1", in1), HOST.adopt("in2", in2)
    return _for_2d(a.shape, a.dtype, b.shape, b.dtype, FLIP, mode, boundary, fillvalue)(a, b)


def correlate2d(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: complex = 0
) -> NDArray[Any]:
    """As scipy.signal.correlate2d, which conjugates in2."""
    a, b = HOST.adopt("in1", in1), HOST.adopt("in2", in2)
    return _for_2d(a.shape, a.dtype, b.shape, b.dtype, CONJUGATE, mode, boundary, fillvalue)(a, b)
