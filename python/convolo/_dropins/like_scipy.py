"""Chooses, for each kernel, the fastest way in which the library gives scipy.ndimage's results.

SciPy sums in double precision, tap by tap, and truncates into integers, so there a sum's last bit can count. The
library can add in that very order. A faster algorithm runs where it is sure to agree, or where that can be checked.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from convolo._binding.geometry import BOX, EXACT, IN_ORDER, TAPS, TRUNCATE
from convolo._binding.native import INNER_RANK
from convolo._binding.options import Options
from convolo._filter import F64, Filter, apply, extended, factorize

from .steps import Call, Chain, Divided, InPlace, Staged, Step, Sums, halos_of
from .survey import is_whole, largest
from .tiles import TILE_ELEMENTS, Halos

DIRECT_ONLY = Options(direct_only=True)
EPSILON = 2.0**-52  # SciPy's correlate leaves out weights no larger than this
ERROR_SHARE = 1e-12  # the library's bound on one output's error, as a share of the largest possible sum
FRACTION_BITS = 16  # weights that are multiples of 2^-16 can be scaled to whole numbers, and summed exactly

# Adding in SciPy's order is always right. Up to these sizes it is also about as fast as the alternative.
FEW_TAPS = 49  # against any other algorithm
FEW_TAPS_TO_CHECK = 160  # against a transform whose floating-point results must then be checked
FEW_TAPS_TO_TRUNCATE = 400  # against a transform whose results must be checked before they become integers
FEW_PRODUCTS = 1e6  # samples times taps, against a checked transform

# A transform's round-off comes from the window's largest sample, even if that meets a tiny weight and so hardly shows
# in SciPy's sum. Kernels whose smallest weight is at least this share of their largest are safe without a check.
EVEN_WEIGHTS = 1e-2
EVEN_FACTOR = 1e-5  # for one axis of a separable kernel; a Gaussian's tails at four deviations pass
SURE_SHARE = 1e-7  # an output above this share of the largest possible sum has eight good digits, and is kept
MOST_REDONE = 0.002  # if a larger share of the outputs is in doubt, adding all of them in order is faster


class Line(NamedTuple):
    """A 1-D correlation, whose sums may be divided."""

    axis: int
    w: NDArray[Any]
    pads: tuple[int, int]
    mode: str
    divisor: int = 1

    def gain(self) -> float:
        return float(self.w.sum()) / self.divisor


def _range_of(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind == "f":
        return -math.inf, math.inf
    limits = np.iinfo(np.uint8 if dtype.kind == "b" else dtype)
    return limits.min, limits.max


def _bound(source: np.dtype[Any], fill: complex, weights: float) -> float:
    return max(abs(fill), *map(abs, _range_of(source))) * weights


def _sums(call: Call, f: Filter, w: NDArray[Any], fits: bool = False) -> Step:
    """The library saturates where SciPy wraps, so sums that may not fit an integer type pass through a wider one."""
    dtype = call.target.newbyteorder("=")
    if dtype.kind != "f":
        f = f._replace(flags=f.flags | TRUNCATE)
        if dtype.kind != "i" or dtype.itemsize < 4:
            wider: Any = {4: np.int64, 8: F64}.get(dtype.itemsize, np.int32)
            dtype = np.dtype(dtype if fits and dtype.kind != "b" and dtype.itemsize < 8 else wider)
    step = Sums(f, w, halos_of(f, call.ndim))
    return step if dtype == call.target and call.is_addressable() else Staged(step, dtype)


def _fits(call: Call, w: NDArray[Any], fill: complex) -> bool:
    """Whether every sum is within the range of the output's integers."""
    if "f" in (call.source.kind, call.target.kind):
        return False
    (low, high), (least, most) = _range_of(call.source), _range_of(call.target)
    low, high = min(fill.real, low), max(fill.real, high)
    positive, negative = float(w[w > 0].sum()), float(w[w < 0].sum())
    return least - 0.5 < low * positive + high * negative and high * positive + low * negative < most + 0.5


def _whole_scale(w: NDArray[Any], fill: complex) -> int:
    """The least power of two that makes the weights whole, or 0. With whole samples, SciPy's sums are then exact."""
    if not (fill.real.is_integer() and np.abs(w).max() < 2**53 and is_whole(w * 2**FRACTION_BITS)):
        return 0
    return next(1 << bits for bits in range(FRACTION_BITS + 1) if is_whole(w * 2**bits))


def _exact(f: Filter, scale: int) -> Filter:
    return f._replace(flags=EXACT, alpha=1 / scale)


class Checked(NamedTuple):
    """Sums by any algorithm, then adds in order at the outputs that might differ from SciPy's.

    A transform is accurate beside its window's largest sample, even one that meets a zero weight; SciPy is accurate
    beside the products.
    """

    filter: Filter
    w: NDArray[Any]
    halos: Halos
    scale: int
    truncates: bool
    is_even: bool

    def _bound(self, x: NDArray[Any]) -> float:
        fill = abs(self.filter.fill)
        return max(largest(x), fill if math.isfinite(fill) else 0) * float(np.abs(self.w).sum())

    def _unsure(self, x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.bool_] | None:
        """Fills y."""
        if self.scale and is_whole(x) and self._bound(x) * self.scale < 2**53:
            apply(_exact(self.filter, self.scale), x, self.w * self.scale, y)
            return None if x.dtype.kind != "f" or self.w.all() else ~np.isfinite(y)
        apply(self.filter, x, self.w, y)
        if self.truncates:
            error, nearest = self._bound(x) * ERROR_SHARE, np.rint(y)
            is_sure = (nearest == 0) & (error < 0.5)  # both sides of zero truncate to it
            nearest -= y
            return ~(is_sure | (np.abs(nearest, out=nearest) > error))
        if self.is_even:
            return None
        unsure = np.abs(y) < min(SURE_SHARE * self._bound(x), float(np.finfo(y.dtype).max))
        return unsure if self.w.all() else unsure | ~np.isfinite(y)

    def _redo(self, x: NDArray[Any], y: NDArray[Any], places: NDArray[np.intp]) -> None:
        """Each output's window is one item of a batch."""
        f, taps = self.filter, self.w.shape
        windows = np.lib.stride_tricks.sliding_window_view(extended(f, x), taps, f.axes)
        valid = f._replace(axes=tuple(range(1, len(taps) + 1)), pads=((0, 0),) * len(taps), flags=IN_ORDER)
        most = 1 << (TILE_ELEMENTS // self.w.size).bit_length()
        for first in range(0, len(places), most):
            part = places[first : first + most]
            # Batches of few sizes need few plans.
            index = np.unravel_index(np.resize(part, 1 << (len(part) - 1).bit_length()), y.shape)
            y[index] = apply(valid, windows[index], self.w).ravel()

    def __call__(self, x: NDArray[Any], y: NDArray[Any]) -> None:
        if x.size * self.w.size > FEW_PRODUCTS:
            with np.errstate(all="ignore"):
                unsure = self._unsure(x, y)
                if unsure is None or not (count := np.count_nonzero(unsure)):
                    return
                if count <= MOST_REDONE * y.size:
                    self._redo(x, y, np.flatnonzero(unsure))
                    return
        apply(self.filter._replace(flags=IN_ORDER), x, self.w, y)


def correlation(call: Call, f: Filter, w: NDArray[Any]) -> Step:
    """As SciPy's correlate or, if the filter has a factor, correlate1d. The arrays are real, and w is dense doubles."""
    truncates = call.target.kind != "f"
    in_order = f._replace(flags=IN_ORDER)
    if w.size <= FEW_TAPS:
        return _sums(call, in_order, w, _fits(call, w, f.fill))
    if not f.factors:
        w = np.where(np.abs(w) > EPSILON, w, 0)
    sizes, taps = np.abs(w), np.count_nonzero(w)
    scale, is_even = _whole_scale(w, f.fill), bool(sizes.min() >= EVEN_WEIGHTS * sizes.max() > 0)
    if is_even and not truncates and not scale:
        return _sums(call, f, w)
    if taps > FEW_TAPS_TO_CHECK and scale and _bound(call.source, f.fill, float(sizes.sum())) * scale < 2**53:
        return _sums(call, _exact(f, scale), w * scale, _fits(call, w, f.fill))
    if taps <= (FEW_TAPS_TO_TRUNCATE if truncates else FEW_TAPS_TO_CHECK) or not math.isfinite(sizes.max()):
        return _sums(call, in_order, w, _fits(call, w, f.fill))
    step = Checked(f, w, halos_of(f, call.ndim), scale, truncates, is_even)
    return Staged(step, F64 if truncates else call.target.newbyteorder("="))


def line_filter(line: Line, fill: complex) -> Filter:
    fill = fill if line.mode == "zeros" else 0.0
    return Filter((line.axis,), (line.pads,), F64, F64, line.mode, ((TAPS, len(line.w)),), fill)


def _truncated_mean(call: Call, line: Line, fill: complex) -> Step:
    """SciPy divides a box's sum, which is exact for whole numbers."""
    f = line_filter(line, fill)._replace(factors=((BOX, line.divisor),), options=DIRECT_ONLY)
    w = np.ones(1)
    if not (f.fill.real.is_integer() and _bound(call.source, f.fill, line.divisor) < 2**43):
        return Staged(Divided(Sums(f, w, halos_of(f, call.ndim)), line.divisor), F64)
    # Multiplying by 1 / divisor could leave a whole quotient just too low, and truncation would lose a count. The
    # slightly larger factor prevents that, and is too small to lift any other quotient to the next whole number.
    return _sums(call, f._replace(alpha=(1 + 2**-44) / line.divisor), w, _fits(call, w, f.fill))


def _truncated(call: Call, line: Line, fill: complex) -> Step:
    if line.divisor > 1:
        return _truncated_mean(call, line, fill)
    return correlation(call, line_filter(line, fill), line.w)


def _fused(call: Call, lines: Sequence[Line], fill: complex) -> Step:
    lines = sorted(lines, key=lambda line: line.axis)
    kernels = [line.w / line.divisor for line in lines]
    axes, pads, modes = zip(*((line.axis, line.pads, line.mode) for line in lines), strict=True)
    f = Filter(axes, pads, F64, F64, modes, tuple((TAPS, len(taps)) for taps in kernels), fill)
    if call.is_tiny and max(map(len, kernels)) <= FEW_TAPS:
        return _sums(call, f._replace(flags=IN_ORDER), np.concatenate(kernels))
    factors, w = factorize(kernels, F64)
    sizes = [np.abs(line.w) for line in lines]
    may_transform = not is_whole(w) and all(each.min() >= EVEN_FACTOR * each.max() for each in sizes)
    return _sums(call, f._replace(factors=factors, options=Options() if may_transform else DIRECT_ONLY), w)


def _commute(call: Call, lines: Sequence[Line], fill: complex) -> bool:
    """Whether one separable kernel gives what the lines give one after the other."""
    if call.in_place:
        return False
    # SciPy pads each line's result with the same constant.
    if fill != 0 and (call.target.kind != "f" or any(abs(line.gain() - 1) > 1e-14 for line in lines)):
        return False
    if call.target.kind == "f":
        return True
    # Whole sums may wrap around at the end as well as after each axis.
    weights = math.prod(float(np.abs(line.w).sum()) for line in lines)
    return all(line.divisor == 1 and is_whole(line.w) for line in lines) and _bound(call.source, 0, weights) < 2**31


def separable(call: Call, lines: Sequence[Line], fill: complex) -> Step:
    """As SciPy's correlate1d along each line's axis in turn, with the output holding what lies between."""
    fill = fill if any(line.mode == "zeros" for line in lines) else 0.0
    groups = [[line] for line in lines]
    if commute := _commute(call, lines, fill):
        ordered = sorted(lines, key=lambda line: line.axis)
        # Each axis in a group adds to the overlap between tiles, so the groups are of nearly equal size.
        size = math.ceil(len(lines) / math.ceil(len(lines) / INNER_RANK))
        groups = [ordered[max(end - size, 0) : end] for end in range(len(lines), 0, -size)][::-1]
        commute = len(groups) == 1 or call.target.kind == "f"
        groups = groups if commute else [[line] for line in lines]
    calls = [call, *[call._replace(source=call.target)] * (len(groups) - 1)]
    first, *rest = (
        _fused(each, group, fill) if commute or call.target.kind == "f" else _truncated(each, group[0], fill)
        for each, group in zip(calls, groups, strict=True)
    )
    if call.in_place:
        first = InPlace(first)
    return Chain(first, tuple(map(InPlace, rest))) if rest else first
