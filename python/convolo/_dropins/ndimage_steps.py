"""Reads the arguments of scipy.ndimage's filters, and makes the step that each stands for."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from convolo._binding.arrays import check_axes, check_axis, computing_type
from convolo._binding.cache import kernel_cache
from convolo._binding.geometry import fill_value
from convolo._binding.library import integer
from convolo._filter import F64, Filter

from .like_scipy import Line, correlation, line_filter, separable
from .steps import Call, Complex, Copy, InPlace, Part, Step, combine
from .tiles import Halo

# SciPy's "reflect" repeats the edge sample; its "mirror" is what convolo, NumPy and PyTorch call "reflect".
MODES = {
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "mirror": "reflect",
    "nearest": "replicate",
    "wrap": "circular",
    "grid-wrap": "circular",
    "constant": "zeros",
    "grid-constant": "zeros",
}
LEAST_SIGMA = 1e-15  # up to it, SciPy leaves an axis alone


class ArgumentError(ValueError, RuntimeError):
    """convolo raises ValueError for a bad argument; SciPy raises RuntimeError for these."""


def _mode(mode: Any) -> str:
    if not isinstance(mode, str) or mode not in MODES:
        raise ArgumentError(f"mode is {mode!r}; it must be one of {', '.join(MODES)}")
    return MODES[mode]


def _each(name: str, value: Any, count: int) -> list[Any]:
    values = list(value) if np.iterable(value) and not isinstance(value, str) else [value] * count
    if len(values) != count:
        raise ArgumentError(f"{name} is {value!r}; it must be one value, or {count}")
    return values


def _pads(taps: int, origin: Any, flip: bool = False) -> tuple[int, int]:
    before = taps // 2 + integer("origin", origin)
    if not 0 <= before < taps:
        raise ValueError(f"origin is {origin!r}; for {taps} taps it must be in [{-(taps // 2)}, {(taps - 1) // 2}]")
    return (taps - 1 - before, before) if flip else (before, taps - 1 - before)


def _cval(call: Call, cval: Any) -> complex:
    if type(cval) is not float:
        if np.ndim(cval) or np.asarray(cval).dtype.kind not in "biufc":
            raise ValueError(f"cval is {cval!r}; it must be a number")
        if np.iscomplexobj(cval) and call.source.kind != "c":
            raise ValueError(f"cval is {cval}, but the input is real")
    return complex(cval)


def _by_parts(call: Call, cval: Any, make: Callable[[Call, float], Step]) -> Step:
    """A filter with real weights, for real or complex arrays."""
    fill = _cval(call, cval)
    real, imag = (fill_value("cval", part) for part in (fill.real, fill.imag))
    if call.target.kind != "c":
        return make(call, real.real)
    parts = call.of_parts()
    return Complex(
        Part(make(parts, real.real), "real"), Part(make(parts, imag.real), "imag") if call.source.kind == "c" else None
    )


def _correlation(call: Call, f: Filter, w: NDArray[Any], cval: Any) -> Step:
    def make(each: Call, fill: float, weights: NDArray[Any]) -> Step:
        return correlation(each, f._replace(fill=fill if f.mode == "zeros" else 0.0), np.array(weights, F64, order="C"))

    if w.dtype.kind != "c":
        step = _by_parts(call, cval, lambda each, fill: make(each, fill, w))
    else:
        fill, parts = _cval(call, cval), call.of_parts()
        terms = [[Part(make(parts, fill.real, part), "real")] for part in (w.real, w.imag)]
        if call.source.kind == "c":
            for term, part in zip(terms, (-w.imag, w.real), strict=True):
                term.append(Part(make(parts, fill.imag, part), "imag"))
        step = Complex(*(combine(parts, term) if term[1:] else term[0] for term in terms))
    return InPlace(step) if call.in_place else step


def _oriented(w: NDArray[Any], flip: bool) -> NDArray[Any]:
    computing_type(w.dtype)
    return np.flip(w) if flip else w.conj() if w.dtype.kind == "c" else w


def dense(call: Call, w: NDArray[Any], flip: bool, mode: Any, cval: Any, origin: Any, axes: Any) -> Step:
    axes = check_axes(axes, call.ndim)
    if w.ndim != len(axes) or w.size == 0:
        raise ArgumentError(f"weights has shape {w.shape}; it must have {len(axes)} axes, and not be empty")
    origins = _each("origin", origin, len(axes))
    # SciPy gives the weights' axes to `axes` in ascending order, and the origins as listed unless all axes are.
    origin_of = dict(zip(axes if len(axes) < call.ndim else range(call.ndim), origins, strict=True))
    axes = tuple(sorted(axes))
    pads = tuple(_pads(taps, origin_of[axis], flip) for axis, taps in zip(axes, w.shape, strict=True))
    return _correlation(call, Filter(axes, pads, F64, F64, _mode(mode)), _oriented(w, flip), cval)


def one_axis(call: Call, w: NDArray[Any], flip: bool, axis: Any, mode: Any, cval: Any, origin: Any) -> Step:
    if w.ndim != 1 or w.size == 0:
        raise ArgumentError(f"weights has shape {w.shape}; it must be 1-D, and not empty")
    line = Line(check_axis(axis, call.ndim), w, _pads(len(w), origin, flip), _mode(mode))
    return _correlation(call, line_filter(line, 0), _oriented(w, flip), cval)


@kernel_cache
def of_small_weights(call: Call, make: Any, data: bytes, dtype: np.dtype[Any], shape: Any, *arguments: Any) -> Step:
    step: Step = make(call, np.frombuffer(data, dtype).reshape(shape), *arguments)
    return step


def _lines(call: Call, lines: Sequence[Line], cval: Any) -> Step:
    if any(dtype.char == "e" for dtype in (call.source, call.target)):
        raise ArgumentError("float16 is not supported, as in SciPy; convert to float32, or use convolo.conv")
    if not lines:
        return Copy((Halo(),) * call.ndim)
    return _by_parts(call, cval, lambda each, fill: separable(each, lines, fill))


def _centred(axis: int, taps: Any, mode: Any) -> Line:
    return Line(axis, np.array(taps, F64), _pads(len(taps), 0), _mode(mode))


def _gaussian_taps(sigma: Any, order: Any, truncate: Any, radius: Any) -> NDArray[Any]:
    """Each operation is rounded as in SciPy, since a tap's last bit can change a truncated result."""
    if radius is None:
        radius = int(truncate * float(sigma) + 0.5)
    if not isinstance(radius, numbers.Integral) or radius < 0:
        raise ValueError(f"Radius must be a nonnegative integer, but sigma, truncate and radius make it {radius!r}")
    if integer("order", order) < 0:
        raise ValueError(f"order is {order}; it must be non-negative")
    offsets, variance = np.arange(-int(radius), int(radius) + 1), sigma * sigma
    bell = np.exp(-0.5 / variance * offsets**2)
    bell = bell / bell.sum()
    # Each derivative of a Gaussian is a polynomial times it. This matrix takes one's coefficients to the next's.
    powers = np.arange(order + 1)
    differentiate = np.diag(powers[1:], 1) + np.diag(np.ones(order) / -variance, -1)
    coefficients = np.eye(order + 1)[0]
    for _ in range(order):
        coefficients = differentiate.dot(coefficients)
    return np.asarray((offsets[:, None] ** powers).dot(coefficients) * bell)[::-1]


@kernel_cache
def gaussian_line(call: Call, sigma: Any, axis: Any, order: Any, mode: Any, cval: Any, *reach: Any) -> Step:
    return _lines(call, [_centred(check_axis(axis, call.ndim), _gaussian_taps(sigma, order, *reach), mode)], cval)


@kernel_cache
def gaussian(
    call: Call, sigma: Any, order: Any, mode: Any, cval: Any, truncate: Any = 4.0, radius: Any = None, axes: Any = None
) -> Step:
    axes = check_axes(axes, call.ndim)
    given = {"sigma": sigma, "order": order, "mode": mode, "radius": radius}
    settings = zip(axes, *(_each(name, value, len(axes)) for name, value in given.items()), strict=True)
    lines = [
        _centred(axis, _gaussian_taps(deviation, derivative, truncate, half), border)
        for axis, deviation, derivative, border, half in settings
        if deviation > LEAST_SIGMA
    ]
    return _lines(call, lines, cval)


def _box(axis: int, size: Any, mode: Any, origin: Any) -> Line:
    if (size := integer("size", size)) < 1:
        raise ArgumentError(f"size is {size}; it must be at least 1")
    return Line(axis, np.ones(size), _pads(size, origin), _mode(mode), size)


@kernel_cache
def uniform_line(call: Call, size: Any, axis: Any, mode: Any, cval: Any, origin: Any) -> Step:
    return _lines(call, [_box(check_axis(axis, call.ndim), size, mode, origin)], cval)


@kernel_cache
def uniform(call: Call, size: Any, mode: Any, cval: Any, origin: Any, axes: Any) -> Step:
    axes = check_axes(axes, call.ndim)
    given = {"size": size, "mode": mode, "origin": origin}
    settings = zip(axes, *(_each(name, value, len(axes)) for name, value in given.items()), strict=True)
    return _lines(call, [_box(axis, int(taps), *rest) for axis, taps, *rest in settings if taps > 1], cval)


@kernel_cache
def edges(call: Call, smoothing: tuple[int, ...], axis: Any, mode: Any, cval: Any) -> Step:
    axis, modes = check_axis(axis, call.ndim), _each("mode", mode, call.ndim)
    across = [_centred(other, smoothing, modes[other]) for other in range(call.ndim) if other != axis]
    return _lines(call, [_centred(axis, (-1, 0, 1), modes[axis]), *across], cval)


def _of_derivatives(call: Call, axes: Any, mode: Any, squared: bool, make: Callable[[Call, int, Any], Step]) -> Step:
    if not axes:
        return _lines(call, [], 0)
    apart = call._replace(in_place=False)
    terms = [make(apart, axis, border) for axis, border in zip(axes, _each("mode", mode, len(axes)), strict=True)]
    step = combine(call, terms, squared)
    return InPlace(step) if call.in_place else step


@kernel_cache
def laplacian(call: Call, mode: Any, cval: Any, axes: Any) -> Step:
    def second_difference(each: Call, axis: int, border: Any) -> Step:
        return _lines(each, [_centred(axis, (1, -2, 1), border)], cval)

    return _of_derivatives(call, check_axes(axes, call.ndim), mode, False, second_difference)


@kernel_cache
def gaussian_derivatives(call: Call, order: int, sigma: Any, mode: Any, cval: Any, axes: Any, *keywords: Any) -> Step:
    """The Laplacian for order 2, and the gradient's magnitude for order 1."""
    axes = check_axes(axes, call.ndim)
    if unknown := dict(keywords).keys() - {"truncate", "radius"}:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if order == 2:  # only here does SciPy leave the other axes unsmoothed
        sigma = _each("sigma", sigma, len(axes))
        if len(axes) < call.ndim:
            sigma = [dict(zip(axes, sigma, strict=True)).get(axis, 0) for axis in range(call.ndim)]

    def derivative(each: Call, axis: int, border: Any) -> Step:
        orders = tuple(order * (other == axis) for other in range(call.ndim))
        return gaussian(each, sigma, orders, border, cval, **dict(keywords))

    return _of_derivatives(call, axes, mode, order == 1, derivative)
