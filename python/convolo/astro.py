"""astropy.convolution's `convolve` and `convolve_fft`, under its own signatures. astropy is not needed.

Both sum in double precision by whichever algorithm is fastest, and differ only in their conventions. They take kernel
objects, masked arrays, quantities and NDData.
"""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import fft
from ._binding.arrays import HOST
from ._binding.geometry import FLIP, SKIP_NAN
from ._filter import Filter, apply, kernel_cache

__all__ = ["convolve", "convolve_fft"]

_Array: TypeAlias = NDArray[Any]

_F64: np.dtype[Any] = np.dtype(np.float64)
_MODES = {None: "zeros", "fill": "zeros", "wrap": "circular", "extend": "replicate"}
# These limits are astropy's.
_LEAST_SUM = 0.01  # a kernel with a smaller sum cannot be normalised
_LEAST_WEIGHT = 10 * sys.float_info.epsilon  # a window with less valid weight counts as empty
_HUGE_BYTES = 10**9  # a larger padded array needs `allow_huge`


def _astropys(module: str, name: str) -> Any:
    """One of astropy's classes, if the program has loaded it; else it can have no instances, filters or handlers."""
    return getattr(sys.modules.get(f"astropy.{module}"), name, ())


def _warn(message: str, depth: int = 3) -> None:
    warnings.warn(message, _astropys("utils.exceptions", "AstropyUserWarning") or UserWarning, stacklevel=depth)


def _size_error(message: str) -> Exception:
    theirs = _astropys("convolution.utils", "KernelSizeError")
    return (type("KernelSizeError", (ValueError, theirs), {}) if theirs else ValueError)(message)


def _is_kernel(given: Any) -> bool:
    return hasattr(given, "array") and hasattr(given, "separable")


def _numbers(name: str, given: Any) -> _Array:
    if type(given) is not np.ndarray:
        given = HOST.adopt(name, given.array if _is_kernel(given) else given)
    if given.dtype.kind not in "biuf":
        raise TypeError(f"{name} has type {given.dtype}; it must hold real numbers")
    if given.ndim == 0 or given.size == 0:
        raise ValueError(f"{name} has shape {given.shape}; it must have an axis, and not be empty")
    return given


def _replaced(x: _Array, where: Any, value: float, dtype: Any = _F64) -> _Array:
    copy = x.astype(dtype)
    copy[where] = value
    return copy


def _operands(array: Any, kernel: Any, mask: ArrayLike | None) -> tuple[Any, _Array, _Array]:
    """What the result takes its kind from, the samples with NaN for the masked ones, and the weights."""
    masks = [] if mask is None else [np.asarray(mask) != 0]
    if type(array) is np.ndarray:
        x = _numbers("array", array)
    else:
        if isinstance(array, _astropys("nddata", "NDData")):
            if unused := [name for name in ("uncertainty", "unit", "wcs", "psf") if getattr(array, name) is not None]:
                _warn(f"the result is a plain array, without the data's {', '.join(unused)}", 4)
            masks = masks or ([] if array.mask is None else [np.asarray(array.mask) != 0])
            array = array.data
        if np.ma.is_masked(array):
            masks.append(np.ma.getmaskarray(array))
        x = _numbers("array", np.ma.getdata(array) if isinstance(array, np.ma.MaskedArray) else array)
    if masks:
        x = x.astype(np.promote_types(x.dtype, np.float32))
    for where in masks:
        if where.shape != x.shape[: where.ndim]:
            raise ValueError(f"mask has shape {where.shape}, but the array has {x.shape}")
        x[where] = np.nan
    w = _numbers("kernel", kernel)
    if w.ndim != x.ndim:
        raise ValueError(f"array and kernel have differing numbers of dimensions: {x.ndim} and {w.ndim}")
    return array, x, w if w.dtype == _F64 else w.astype(_F64)


@kernel_cache
def _check(boundary: str | None, fill_value: float, nan_treatment: str) -> None:
    if not (boundary is None or (isinstance(boundary, str) and boundary in _MODES)):
        raise ValueError(f"boundary is {boundary!r}; it must be one of {list(_MODES)}")
    if not isinstance(fill_value, Real):
        raise ValueError(f"fill_value is {fill_value!r}; it must be a real number")
    if nan_treatment not in ("interpolate", "fill"):
        raise ValueError(f"nan_treatment is {nan_treatment!r}; it must be 'interpolate' or 'fill'")


@kernel_cache
def _filter(taps: tuple[int, ...], mode: str | None, fill: float | None, skips_nan: bool, result: Any) -> Filter:
    """Without a mode there are no pads. A fill of None is NaN, which no cache would find again."""
    pads = tuple(((n - 1) // 2, n // 2) if mode else (0, 0) for n in taps)
    outside = 0 if mode != "zeros" else math.nan if fill is None else fill
    flags = FLIP | (SKIP_NAN if skips_nan else 0)
    return Filter(tuple(range(len(taps))), pads, _F64, result, mode or "zeros", fill=outside, flags=flags)


def _convolved(x: _Array, w: _Array, mode: str, fill: float, skips_nan: bool = False, result: Any = _F64) -> _Array:
    return apply(_filter(w.shape, mode, None if math.isnan(fill) else fill, skips_nan, result), x, w)


def _with_unit(result: _Array, model: Any) -> Any:
    unit = getattr(model, "unit", None)
    return result if unit is None else result << unit


def _as_kernel(result: _Array, array: Any, kernel: Any) -> Any:
    kinds = [kind for kind in type(array).__mro__ if kind.__name__ in ("Kernel1D", "Kernel2D")]
    if not kinds:
        raise TypeError(f"array is a {type(array).__name__}; of kernels, only Kernel1D and Kernel2D are supported")
    made = kinds[0](array=result)
    made._is_bool, made._separable = False, array.separable and (not _is_kernel(kernel) or kernel.separable)
    return made


def convolve(
    array: Any,
    kernel: Any,
    boundary: str | None = "fill",
    fill_value: float = 0.0,
    nan_treatment: str = "interpolate",
    normalize_kernel: bool = True,
    mask: ArrayLike | None = None,
    preserve_nan: bool = False,
    normalization_zero_tol: float = 1e-8,
) -> Any:
    """Convolves with a kernel of odd lengths. NaN and masked samples are left out, or else replaced by `fill_value`.

    A window with nothing valid gives NaN, and a warning. Floats keep their type, and other data gives float64.
    """
    _check(boundary, fill_value, nan_treatment)
    array, x, w = _operands(array, kernel, mask)
    if w.size % 2 == 0:
        raise _size_error(f"kernel has shape {w.shape}; its size must be odd in all axes")
    is_kernel = type(array) is not np.ndarray and _is_kernel(array)
    if is_kernel and _is_kernel(kernel):
        _warn("both array and kernel are Kernel instances, so the boundary and the normalisation are the defaults")
        boundary, fill_value, normalize_kernel, nan_treatment = "fill", 0.0, True, "interpolate"
    if boundary is None and any(n < taps for n, taps in zip(x.shape, w.shape, strict=True)):
        raise _size_error(f"boundary is None, so the kernel of shape {w.shape} must fit in the array of {x.shape}")

    missing = np.isnan(x)
    has_missing = bool(np.count_nonzero(missing))
    interpolates = nan_treatment == "interpolate" and (has_missing or (boundary == "fill" and math.isnan(fill_value)))
    if normalize_kernel or interpolates:
        total = float(np.add.reduce(w, None))
        if total < _LEAST_SUM or total <= normalization_zero_tol:
            remedy = "nan_treatment='fill' and " if interpolates else ""
            raise ValueError(f"the kernel's sum, {total:g}, is too close to zero: give {remedy}normalize_kernel=False")
        w = w / total if normalize_kernel else w
    if has_missing and not interpolates:
        x = _replaced(x, missing, fill_value)

    given = getattr(array, "dtype", _F64)
    wanted = given if isinstance(given, np.dtype) and given.kind == "f" else _F64
    stored = wanted if wanted.isnative and wanted.itemsize <= 8 else _F64
    if boundary is None:
        result, inner = np.zeros(x.shape, stored), tuple(slice(n // 2, -(n // 2) or None) for n in w.shape)
        apply(_filter(w.shape, None, 0, interpolates, stored), x, w, result[inner])
    else:
        result = _convolved(x, w, _MODES[boundary], fill_value, interpolates, stored)

    if interpolates and np.count_nonzero(np.isfinite(result)) < result.size:
        # Where the valid samples' weights add up to 0, astropy keeps the sample itself.
        if not np.isinf(x).any() and not math.isinf(fill_value):
            np.copyto(result, x * w.sum(), "unsafe", ~np.isfinite(result))
        if not preserve_nan and np.isnan(result).any():
            _warn("nan_treatment='interpolate', however, NaN values detected post convolution. Widen the kernel.")
    if preserve_nan and has_missing:
        result[missing] = np.nan
    if stored is not wanted:
        result = result.astype(wanted)
    return _as_kernel(result, array, kernel) if is_kernel else _with_unit(result, array)


def _smooth_length(n: int) -> int:
    """The next length without a prime factor above 11."""
    while pow(2 * 3 * 5 * 7 * 11, 64, n):
        n += 1
    return n


@kernel_cache
def _grid(
    shape: tuple[int, ...],
    taps: tuple[int, ...],
    wraps: bool,
    psf_pad: bool | None,
    fft_pad: bool | None,
    dealias: bool,
) -> tuple[int, ...]:
    """The shape at which astropy would transform. The convolution is circular there."""
    for name, value in (("psf_pad", psf_pad), ("fft_pad", fft_pad), ("dealias", dealias)):
        if wraps and value:
            raise ValueError(f"with boundary='wrap', {name} cannot be enabled")
    lengths = [max(n, k) if wraps or psf_pad is False else n + k for n, k in zip(shape, taps, strict=True)]
    lengths = [n + (n + 1) // 2 if dealias else n for n in lengths]
    return tuple(lengths if wraps or not (fft_pad or fft_pad is None) else map(_smooth_length, lengths))


def _centre_of(grid: tuple[int, ...], shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(side // 2 - n // 2, side // 2 + (n + 1) // 2) for side, n in zip(grid, shape, strict=True))


def _embedded(x: _Array, grid: tuple[int, ...], outside: float) -> _Array:
    whole = np.full(grid, outside, _F64)
    whole[_centre_of(grid, x.shape)] = x
    return whole


class _Weights(NamedTuple):
    values: _Array
    total: float
    unit: float  # the sum that counts as a whole window's weight


def _scaled_kernel(w: _Array, normalize: Any, interpolates: bool, tolerance: float) -> _Weights:
    if np.count_nonzero(finite := np.isfinite(w)) < w.size:
        w = _replaced(w, ~finite, 0)
    total = float(np.add.reduce(w, None))
    if normalize is True:
        if total < _LEAST_SUM:
            raise ValueError(f"the kernel's sum, {total:g}, is too close to zero: give normalize_kernel=False")
        return _Weights(w / total, 1, 1)
    if normalize and not callable(normalize):
        raise ValueError(f"normalize_kernel is {normalize!r}; it must be True, False or a function of the kernel")
    if interpolates and abs(total) <= tolerance:
        raise ValueError(f"the kernel's sum is {total:g}, so it cannot interpolate: give nan_treatment='fill'")
    return _Weights(w, total, float(normalize(w)) if normalize else total)


def _interpolated(x: _Array, w: _Weights, mode: str, fill: float, has_missing: bool, min_wt: float) -> _Array:
    """Windows with too little weight give 0, or NaN where `min_wt` is the limit."""
    skips_nan = has_missing or math.isnan(fill)
    result = _convolved(x, w.values if w.unit == w.total else w.values * (w.unit / w.total), mode, fill, skips_nan)
    if min_wt > 0 or (skips_nan and (w.values / w.unit).min() < 0):
        weights = _convolved(~np.isnan(x), w.values / w.unit, mode, float(not math.isnan(fill)))
        result[weights < (min_wt if min_wt > 0 else _LEAST_WEIGHT)] = np.nan
    if skips_nan and min_wt <= 0:
        result[np.isnan(result)] = 0
    return result


def _uncropped(x: _Array, w: _Weights, fill: float, min_wt: float, result: _Array, inner: Any) -> _Array:
    """astropy interpolates only within the array. In the padding, missing samples are zeros."""
    if math.isnan(fill):
        whole = np.full(x.shape, math.nan if min_wt > 0 else 0.0)
    else:
        whole = _convolved(np.nan_to_num(x), w.values, "circular", 0)
    whole[inner] = result[inner]
    return whole


def _check_transform_options(boundary: str | None, psf_pad: bool | None, fftn: Any, ifftn: Any, dtype: Any) -> None:
    if boundary == "extend":
        raise NotImplementedError("boundary is 'extend', which only convolve has")
    if fftn is not np.fft.fftn or ifftn is not np.fft.ifftn:
        raise ValueError("fftn and ifftn are not supported, since the transforms are convolo's own: leave them out")
    if dtype is not complex and np.dtype(dtype) not in (np.complex64, np.complex128):
        raise ValueError(f"complex_dtype is {dtype!r}; it must be complex64 or complex128")
    if boundary is None:
        _warn("to convolve_fft, boundary=None is equivalent to boundary='fill'", 4)
    elif boundary == "fill" and psf_pad is False:
        _warn("psf_pad was set to False, which overrides boundary='fill'", 4)


def convolve_fft(
    array: Any,
    kernel: Any,
    boundary: str | None = "fill",
    fill_value: float = 0.0,
    nan_treatment: str = "interpolate",
    normalize_kernel: bool | Callable[[_Array], float] = True,
    normalization_zero_tol: float = 1e-8,
    preserve_nan: bool = False,
    mask: ArrayLike | None = None,
    crop: bool = True,
    return_fft: bool = False,
    fft_pad: bool | None = None,
    psf_pad: bool | None = None,
    min_wt: float = 0.0,
    allow_huge: bool = False,
    fftn: Callable[..., Any] = np.fft.fftn,
    ifftn: Callable[..., Any] = np.fft.ifftn,
    complex_dtype: Any = complex,
    dealias: bool = False,
) -> Any:
    """As `convolve`, but the kernel's lengths may be even, infinities count as missing, and the result is float64.

    A window with nothing valid gives 0, or NaN with a positive `min_wt`. The array is padded only where the result
    shows it: without `crop` or `psf_pad`, and with `return_fft`.
    """
    _check(boundary, fill_value, nan_treatment)
    _check_transform_options(boundary, psf_pad, fftn, ifftn, complex_dtype)
    if _is_kernel(array) and _is_kernel(kernel):
        raise TypeError("array and kernel are both Kernel instances; use convolve for those")
    array, x, given = _operands(array, kernel, mask)
    shape, wraps, interpolates = x.shape, boundary == "wrap", nan_treatment == "interpolate"
    grid = _grid(shape, given.shape, wraps, psf_pad, fft_pad, dealias)
    w = _scaled_kernel(given, normalize_kernel, interpolates, normalization_zero_tol)
    # astropy converts only what it pads.
    is_single = complex_dtype is not complex and np.dtype(complex_dtype) == np.complex64
    is_single = is_single and grid not in (shape, given.shape)

    valid = np.isfinite(x)
    has_missing = int(np.count_nonzero(valid)) < x.size
    if has_missing and not interpolates and not math.isfinite(fill_value):
        raise ValueError(f"fill_value is {fill_value}, which cannot stand for the missing samples")
    if has_missing and (not interpolates or np.count_nonzero(np.isinf(x))):
        x = _replaced(x, ~valid, math.nan if interpolates else fill_value)
    fill = 0.0 if wraps else fill_value if math.isfinite(fill_value) else math.nan if interpolates else 0.0

    pads = grid != shape and (not crop or return_fft or wraps or psf_pad is False)
    if pads and 16 * math.prod(grid) > _HUGE_BYTES and not allow_huge:
        raise ValueError(f"the padded array has shape {grid}, and is over 1 GB; give allow_huge=True")
    x, inner = (_embedded(x, grid, fill), _centre_of(grid, shape)) if pads else (x, (...,))
    if return_fft:
        samples, weights = np.nan_to_num(x.astype(_F64)), np.fft.ifftshift(_embedded(w.values, grid, 0))
        product = fft.fftn(samples) * fft.fftn(weights)
        return _with_unit(product.astype(np.complex64) if is_single else product, array)

    mode = "circular" if x.shape == grid else "zeros"
    result = (
        _interpolated(x, w, mode, fill, has_missing, min_wt) if interpolates else _convolved(x, w.values, mode, fill)
    )
    if preserve_nan and has_missing:
        result[inner][~valid] = np.nan
    if pads and crop:
        result = result[inner]
    elif pads and interpolates:
        result = _uncropped(x, w, fill, min_wt, result, inner)
    return _with_unit(result.astype(np.float32) if is_single else result, array)
