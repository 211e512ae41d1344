"""OpenCV's linear filters and template matching, under its own names. OpenCV is not needed.

An image is (rows, columns) or (rows, columns, channels); sizes and anchors are (x, y). `dst` is written in place, and
may be `src`. Integer results are within one count of the exact value.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._binding import matching
from ._binding.arrays import HOST, in_native_order
from ._binding.library import integer
from ._binding.options import Options
from ._filter import Filter, apply, factorize, kernel_cache, result_shape

CV_8U, CV_8S, CV_16U, CV_16S, CV_32S, CV_32F, CV_64F, CV_16F = range(8)
CV_8UC1, CV_8SC1, CV_16UC1, CV_16SC1, CV_32SC1, CV_32FC1, CV_64FC1 = range(7)
CV_8UC3, CV_8SC3, CV_16UC3, CV_16SC3, CV_32SC3, CV_32FC3, CV_64FC3 = range(16, 23)
BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT, BORDER_WRAP, BORDER_REFLECT_101 = range(5)
BORDER_DEFAULT = BORDER_REFLECT101 = BORDER_REFLECT_101
BORDER_ISOLATED = 16  # always in force: nothing outside a view is read
TM_SQDIFF, TM_SQDIFF_NORMED, TM_CCORR, TM_CCORR_NORMED, TM_CCOEFF, TM_CCOEFF_NORMED = range(6)
ALGO_HINT_DEFAULT, ALGO_HINT_ACCURATE, ALGO_HINT_APPROX = range(3)
FILTER_SCHARR = -1

error = ValueError

__all__ = ["GaussianBlur", "Sobel", "blur", "boxFilter", "error", "filter2D", "matchTemplate", "pyrDown", "sepFilter2D"]
__all__ += [name for name in globals() if name.startswith(("CV_", "BORDER_", "TM_", "ALGO_", "FILTER_"))]

_Image: TypeAlias = NDArray[Any]
_Type: TypeAlias = np.dtype[Any]
_Pair: TypeAlias = Sequence[int] | None
_Ready: TypeAlias = tuple[Filter, NDArray[Any]]

_DEPTHS: list[_Type] = [np.dtype(name) for name in ("u1", "i1", "u2", "i2", "i4", "f4", "f8", "f2")]
_F32, _F64 = _DEPTHS[CV_32F], _DEPTHS[CV_64F]
_MODES = "zeros", "replicate", "symmetric", "circular", "reflect"
# The Gaussians that OpenCV takes where sigma is not given, in 256ths from the edge to the centre.
_FIXED_GAUSSIANS = {1: [256], 3: [64, 128], 5: [16, 64, 96], 7: [8, 28, 56, 72], 9: [4, 13, 30, 51, 60]}
# Integer results that cannot exceed these bounds may be summed in float32.
_FLOAT32_COUNTS = 2**19  # any algorithm's round-off stays under half a count
_FLOAT32_WHOLE_COUNTS = 2**24  # a direct sum of whole numbers is exact
# A kernel of up to this many taps is cached under its own bytes, and a direct sum is as fast as any.
_FEW_TAPS = 49


def _image(name: str, given: ArrayLike) -> _Image:
    """As OpenCV sees it: a vector is a column, and a single channel has no axis."""
    image = given if type(given) is np.ndarray else HOST.adopt(name, given)
    if image.size and (image.ndim == 2 or (image.ndim == 3 and image.shape[2] > 1)):
        return image
    if not (image.ndim in (1, 3) and image.size):
        raise ValueError(f"{name} has shape {image.shape}; it must be a non-empty (rows, columns[, channels])")
    return image[:, None] if image.ndim == 1 else image[..., 0]


def _hashable(pair: _Pair) -> _Pair:
    return tuple(pair) if isinstance(pair, list) else pair


def _destination(name: str, given: Any, shape: tuple[int, ...], dtype: _Type) -> _Image | None:
    """OpenCV takes a number in this place, and then returns a new array."""
    if given is None or isinstance(given, (int, float)):
        return None
    if not isinstance(given, np.ndarray):
        raise ValueError(f"{name} is a {type(given).__name__}; it must be a NumPy array or None")
    image = _image(name, given)
    if image.shape != shape or (image.dtype != dtype and in_native_order(image.dtype) != dtype):
        raise ValueError(f"{name} is {given.dtype} of shape {given.shape}; the result is {dtype} of shape {shape}")
    if not image.flags.writeable:
        raise ValueError(f"{name} is read-only")
    return image


def _filtered(src: _Image, f: Filter, w: NDArray[Any], dst: Any) -> _Image:
    if dst is None:
        return apply(f, src, w)
    out = _destination("dst", dst, src.shape if f.stride == 1 else result_shape(f, src.shape, w.shape), f.out_dtype)
    if out is None:
        return apply(f, src, w)
    apply(f, src.copy() if out is src or np.may_share_memory(src, out) else src, w, out)
    return dst


def _result_type(source: _Type, ddepth: int) -> _Type:
    own = _DEPTHS[CV_32S] if source.kind in "iu" and source.itemsize >= 4 else in_native_order(source)
    if own not in _DEPTHS:
        raise ValueError(f"src has type {source}; it must hold integers, or floats of up to 64 bits")
    return own if integer("ddepth", ddepth) < 0 else _DEPTHS[ddepth & 7]


def _pair(name: str, value: _Pair, default: int) -> tuple[int, int]:
    """From OpenCV's (x, y) to the order of the axes."""
    if value is None:
        return default, default
    if np.shape(value) != (2,):
        raise ValueError(f"{name} is {value!r}; it must be two integers, for x and y")
    return integer(name, value[1], 32), integer(name, value[0], 32)


def _number(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and math.isfinite(value)):
        raise ValueError(f"{name} is {value!r}; it must be a finite number")
    return float(value)


def _pads(taps: tuple[int, ...], anchor: _Pair) -> tuple[tuple[int, int], ...]:
    befores = [n // 2 if at == -1 else at for n, at in zip(taps, _pair("anchor", anchor, -1), strict=True)]
    if not all(0 <= before < n for n, before in zip(taps, befores, strict=True)):
        raise ValueError(f"anchor is {anchor!r}; it must lie in the kernel, whose size is {taps[::-1]}")
    return tuple((before, n - 1 - before) for n, before in zip(taps, befores, strict=True))


@kernel_cache
def _filter(
    source: _Type,
    ddepth: int,
    taps: tuple[int, ...],
    gain: float,
    whole: bool,
    anchor: _Pair,
    delta: float,
    border: int,
) -> Filter:
    """`gain` bounds the sum of the weights' sizes; `whole` says that they are whole numbers, and few."""
    result, bias = _result_type(source, ddepth), _number("delta", delta)
    if not 0 <= (code := integer("borderType", border) & ~BORDER_ISOLATED) < len(_MODES):
        raise ValueError(f"borderType is {border}; it must be BORDER_CONSTANT, _REPLICATE, _REFLECT, _WRAP or _DEFAULT")
    f = Filter((0, 1), _pads(taps, anchor), _F64, result, _MODES[code], bias=bias)
    if result.kind == "f":
        narrow = source.itemsize <= (4 if source.kind == "f" else 2) and result != _F64
        return f._replace(dtype=_F32) if narrow else f
    reach = gain * max(np.iinfo(source).max, -np.iinfo(source).min) + abs(bias) if source.kind != "f" else math.inf
    if reach <= _FLOAT32_COUNTS:
        return f._replace(dtype=_F32)
    if whole and reach <= _FLOAT32_WHOLE_COUNTS:
        return f._replace(dtype=_F32, options=Options(algorithm=b"direct"))
    return f


def _weights(name: str, given: ArrayLike) -> NDArray[Any]:
    kernel = _image(name, given)
    if kernel.ndim != 2 or kernel.dtype.kind not in "biuf":
        raise ValueError(f"{name} is {kernel.dtype} of shape {kernel.shape}; it must be one channel of real numbers")
    return kernel


def _gain(kernel: NDArray[Any]) -> float:
    return float(np.abs(kernel, dtype=_F64).sum())


def _is_whole(kernel: NDArray[Any]) -> bool:
    return kernel.dtype.kind != "f" or bool((kernel == np.rint(kernel)).all())


def _separable(
    source: _Type, ddepth: int, kernels: Sequence[NDArray[Any]], anchor: _Pair, delta: float, border: int
) -> _Ready:
    taps, gain = tuple(map(len, kernels)), math.prod(map(_gain, kernels))
    f = _filter(source, ddepth, taps, gain, all(map(_is_whole, kernels)), anchor, delta, border)
    factors, w = factorize(kernels, f.dtype)
    return f._replace(factors=factors), w


@kernel_cache
def _small_dense(
    source: _Type,
    ddepth: int,
    data: bytes,
    dtype: _Type,
    taps: tuple[int, ...],
    anchor: _Pair,
    delta: float,
    border: int,
) -> _Ready:
    kernel = np.frombuffer(data, dtype).reshape(taps)
    f = _filter(source, ddepth, taps, _gain(kernel), _is_whole(kernel), anchor, delta, border)
    return f, kernel.astype(f.dtype)


def filter2D(
    src: ArrayLike,
    ddepth: int,
    kernel: ArrayLike,
    dst: _Image | None = None,
    anchor: _Pair = (-1, -1),
    delta: float = 0,
    borderType: int = BORDER_DEFAULT,
) -> _Image:
    """Correlates each channel with the kernel, and adds `delta`."""
    src, w = _image("src", src), _weights("kernel", kernel)
    if w.size <= _FEW_TAPS:
        f, w = _small_dense(src.dtype, ddepth, w.tobytes(), w.dtype, w.shape, _hashable(anchor), delta, borderType)
    else:
        # The gain is rounded up to a power of two, so that similar kernels share one cached filter.
        gain = 2.0 ** math.frexp(_gain(w))[1] if src.dtype.kind != "f" else math.inf
        f = _filter(src.dtype, ddepth, w.shape, gain, False, _hashable(anchor), delta, borderType)
    return _filtered(src, f, w, dst)


def _line(name: str, given: ArrayLike) -> tuple[bytes, _Type]:
    kernel = _weights(name, given)
    if 1 not in kernel.shape:
        raise ValueError(f"{name} has shape {kernel.shape}; it must be one row or one column")
    return kernel.tobytes(), kernel.dtype


@kernel_cache
def _given_factors(
    source: _Type, ddepth: int, lines: tuple[tuple[bytes, _Type], ...], anchor: _Pair, delta: float, border: int
) -> _Ready:
    return _separable(source, ddepth, [np.frombuffer(*line) for line in lines], anchor, delta, border)


def sepFilter2D(
    src: ArrayLike,
    ddepth: int,
    kernelX: ArrayLike,
    kernelY: ArrayLike,
    dst: _Image | None = None,
    anchor: _Pair = (-1, -1),
    delta: float = 0,
    borderType: int = BORDER_DEFAULT,
) -> _Image:
    """Correlates the rows with `kernelX` and the columns with `kernelY`, and rounds once."""
    src, lines = _image("src", src), (_line("kernelY", kernelY), _line("kernelX", kernelX))
    return _filtered(src, *_given_factors(src.dtype, ddepth, lines, _hashable(anchor), delta, borderType), dst)


def _gaussian_line(taps: int, sigma: float) -> NDArray[Any]:
    if sigma <= 0 and taps in _FIXED_GAUSSIANS:
        half = _FIXED_GAUSSIANS[taps]
        return np.array(half + half[-2::-1]) / 256
    line = np.exp(-0.5 * ((np.arange(taps) - taps // 2) / (sigma if sigma > 0 else 0.15 * taps + 0.35)) ** 2)
    return line / line.sum()


@kernel_cache
def _gaussian(source: _Type, ksize: _Pair, sigma_x: float, sigma_y: float, border: int, hint: int) -> _Ready:
    if hint not in (ALGO_HINT_DEFAULT, ALGO_HINT_ACCURATE, ALGO_HINT_APPROX):
        raise ValueError(f"hint is {hint!r}; it must be ALGO_HINT_DEFAULT, _ACCURATE or _APPROX")
    sigma_x, sigma_y = _number("sigmaX", sigma_x), _number("sigmaY", sigma_y)
    kernels = []
    for taps, sigma in zip(_pair("ksize", ksize, 0), (sigma_y if sigma_y > 0 else sigma_x, sigma_x), strict=True):
        if taps <= 0 < sigma:
            taps = round(sigma * (6 if source == np.uint8 else 8) + 1) | 1
        if taps <= 0 or taps % 2 == 0:
            raise ValueError(f"ksize is {ksize!r}; each side must be odd and positive, or 0 beside a positive sigma")
        kernels.append(_gaussian_line(taps, sigma))
    return _separable(source, -1, kernels, None, 0, border)


def GaussianBlur(
    src: ArrayLike,
    ksize: _Pair,
    sigmaX: float,
    dst: _Image | None = None,
    sigmaY: float = 0,
    borderType: int = BORDER_DEFAULT,
    hint: int = ALGO_HINT_DEFAULT,
) -> _Image:
    """A side of 0 follows from its sigma, and a sigma of 0 from its side. Every `hint` gets the accurate result."""
    src = _image("src", src)
    return _filtered(src, *_gaussian(src.dtype, _hashable(ksize), sigmaX, sigmaY, borderType, hint), dst)


@kernel_cache
def _box(source: _Type, ddepth: int, ksize: _Pair, anchor: _Pair, normalize: bool, border: int) -> _Ready:
    taps = _pair("ksize", ksize, 0)
    if min(taps) < 1:
        raise ValueError(f"ksize is {ksize!r}; each side must be positive")
    return _separable(source, ddepth, [np.full(n, 1 / n if normalize else 1) for n in taps], anchor, 0, border)


def boxFilter(
    src: ArrayLike,
    ddepth: int,
    ksize: _Pair,
    dst: _Image | None = None,
    anchor: _Pair = (-1, -1),
    normalize: bool = True,
    borderType: int = BORDER_DEFAULT,
) -> _Image:
    """The mean of each window, or without `normalize` its sum."""
    src = _image("src", src)
    return _filtered(src, *_box(src.dtype, ddepth, _hashable(ksize), _hashable(anchor), normalize, borderType), dst)


def blur(
    src: ArrayLike, ksize: _Pair, dst: _Image | None = None, anchor: _Pair = (-1, -1), borderType: int = BORDER_DEFAULT
) -> _Image:
    """The mean of each window."""
    return boxFilter(src, -1, ksize, dst, anchor, True, borderType)


def _derivative_line(order: int, ksize: int) -> NDArray[Any]:
    """Binomial smoothing, of which `order` steps are differences instead."""
    if ksize <= 0:
        return np.array([-1.0, 0, 1] if order else [3.0, 10, 3])
    taps = 3 if ksize == 1 and order else ksize
    if ksize % 2 == 0 or ksize > 31 or order >= taps:
        raise ValueError(f"ksize is {ksize}; it must be odd, at most 31, and above the derivative's order, {order}")
    line = np.ones(1)
    for step in range(taps - 1):
        line = np.append(0, line) + np.append(line, 0) * (-1 if step < order else 1)
    return line


@kernel_cache
def _sobel(source: _Type, ddepth: int, dx: int, dy: int, ksize: int, scale: float, delta: float, border: int) -> _Ready:
    orders, ksize = (integer("dy", dy), integer("dx", dx)), integer("ksize", ksize)
    if min(orders) < 0 or sum(orders) < 1 or (ksize <= 0 and sum(orders) > 1):
        raise ValueError(f"dx is {dx} and dy is {dy}; neither may be negative, nor both 0, and Scharr's add up to 1")
    kernels = [_derivative_line(order, ksize) for order in orders]
    kernels[dx == 0] *= _number("scale", scale)
    return _separable(source, ddepth, kernels, None, delta, border)


def Sobel(
    src: ArrayLike,
    ddepth: int,
    dx: int,
    dy: int,
    dst: _Image | None = None,
    ksize: int = 3,
    scale: float = 1,
    delta: float = 0,
    borderType: int = BORDER_DEFAULT,
) -> _Image:
    """A smoothed derivative. A `ksize` of 1 does not smooth, and FILTER_SCHARR takes Scharr's weights."""
    src = _image("src", src)
    return _filtered(src, *_sobel(src.dtype, ddepth, dx, dy, ksize, scale, delta, borderType), dst)


@kernel_cache
def _halving(source: _Type, shape: tuple[int, ...], dstsize: _Pair, border: int) -> _Ready:
    f, w = _separable(source, -1, [_gaussian_line(5, 0)] * 2, None, 0, border)
    lengths = _pair("dstsize", dstsize, 0)
    if min(lengths) <= 0:
        return f._replace(stride=2), w
    excesses = [2 * length - n for length, n in zip(lengths, shape, strict=False)]
    if max(map(abs, excesses)) > 2:
        raise ValueError(f"dstsize is {dstsize!r}; twice that must be within 2 of the source's size, {shape[1::-1]}")
    return f._replace(stride=2, pads=tuple((2, max(excess + 1, 0)) for excess in excesses)), w


def pyrDown(
    src: ArrayLike, dst: _Image | None = None, dstsize: _Pair = (0, 0), borderType: int = BORDER_DEFAULT
) -> _Image:
    """Every second row and column of a 5x5 Gaussian blur."""
    src = _image("src", src)
    return _filtered(src, *_halving(src.dtype, src.shape, _hashable(dstsize), borderType), dst)


def matchTemplate(
    image: ArrayLike, templ: ArrayLike, method: int, result: _Image | None = None, mask: ArrayLike | None = None
) -> _Image:
    """Scores the template at each place where it fits, in float32. Flat regions and flat templates give no NaN.

    A `mask` of floats holds weights; one of integers or booleans only tells which pixels count.
    """
    image, templ = _image("image", image), _image("templ", templ)
    if mask is not None:
        mask = _image("mask", mask)
        mask = mask if mask.dtype.kind == "f" else mask != 0
    elif image.shape[0] <= templ.shape[0] and image.shape[1] <= templ.shape[1] and image.size < templ.size:
        image, templ = templ, image
    match = matching.prepare(method, image, templ, mask)
    out = _destination("result", result, match.shape, _F32)
    scores = matching.run(match, image, templ, mask, out)
    return scores if out is None or result is None else result
