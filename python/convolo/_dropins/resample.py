"""scipy.signal's upfirdn and resample_poly."""

from __future__ import annotations

import importlib
import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from convolo._binding.arrays import HOST, check_axis, computing_type
from convolo._binding.cache import kernel_cache
from convolo._binding.geometry import FLIP, IN_ORDER, fill_value
from convolo._binding.native import Sizes
from convolo._filter import Filter, apply

from .tiles import TINY_ELEMENTS

_BORDERS = {
    "constant": "zeros",
    "wrap": "circular",
    "edge": "replicate",
    "symmetric": "symmetric",
    "reflect": "reflect",
}
_EXTRAPOLATIONS = "smooth", "line", "antisymmetric", "antireflect"
_BACKGROUNDS: dict[str, Any] = {"mean": np.mean, "median": np.median, "minimum": np.min, "maximum": np.max}
_WINDOWS: dict[Any, Any] = {
    "hamming": np.hamming,
    "hann": np.hanning,
    "blackman": np.blackman,
    "bartlett": np.bartlett,
    "boxcar": np.ones,
}
_ZERO_CROSSINGS = 10  # on each side of the designed filter
_LARGEST_KEPT_RATE = 2048  # the filters for higher ones are too long to cache


def _extrapolated(x: NDArray[Any], axis: int, mode: str, before: int, after: int) -> NDArray[Any]:
    """x with the borders that are not copies of its samples."""
    x = np.moveaxis(x, axis, 0)
    n = len(x)
    outside = np.r_[-before:0, n : n + after]
    column = outside.reshape(-1, *[1] * (x.ndim - 1))
    if mode == "antisymmetric":
        periods, index = np.divmod(outside, n)
        border = x[np.where(periods % 2, n - 1 - index, index)] * (1 - 2 * (column // n % 2))
    elif mode == "antireflect" and n > 1:
        index = outside % (2 * n - 2)
        mirrored = x[np.minimum(index, 2 * n - 2 - index)]
        border = np.where(column % (2 * n - 2) < n, mirrored, 2 * x[-1] - mirrored)
        border = border + column // (2 * n - 2) * 2 * (x[-1] - x[0])
    else:
        step = n - 1 if mode == "line" else min(n - 1, 1)
        slopes = np.where(column < 0, x[step] - x[0], x[-1] - x[-1 - step]) / max(step, 1)
        border = np.where(column < 0, x[0], x[-1]) + slopes * (column - column.clip(0, n - 1))
    return np.moveaxis(np.concatenate([border[:before], x, border[before:]], dtype=x.dtype), 0, axis)


@kernel_cache
def _resampling(
    shape: Sizes, x_type: Any, taps: Sizes, h_type: Any, up: int, down: int, axis: Any, mode: Any, cval: Any, crop: bool
) -> tuple[Filter, int]:
    """The filter and the number of outputs. With `crop`, outputs are centred on the filter and span just the input."""
    if len(taps) != 1 or taps[0] == 0:
        raise ValueError(f"h must be 1-D with non-zero length, not of shape {taps}")
    if up < 1 or down < 1:
        raise ValueError(f"up is {up} and down is {down}; both must be >= 1")
    if not isinstance(mode, str) or mode.lower() not in (*_BORDERS, *_EXTRAPOLATIONS):
        raise ValueError(f"mode is {mode!r}; it must be one of {', '.join((*_BORDERS, *_EXTRAPOLATIONS))}")
    axis, extent = check_axis(axis, len(shape)), taps[0] - 1
    computing_type(x_type, h_type)
    dtype, last = computing_type(h_type, x_type, np.float32), (shape[axis] - 1) * up
    delay = extent // 2 if crop else 0
    count = -(-shape[axis] * up // down) if crop else max((last + extent) // down + 1, 0)
    pads = extent - delay, max((count - 1) * down + delay - last, 0)
    border = _BORDERS.get(mode.lower(), mode.lower())
    fill = fill_value("cval", np.asarray(cval)[()]) if border == "zeros" else 0
    # Only for complex weights is the library's sum in order upfirdn's. For real ones it is ndimage's.
    in_order = h_type == dtype == np.complex128 and up == 1 and math.prod(shape) <= TINY_ELEMENTS
    flags = FLIP | (IN_ORDER if in_order else 0)
    return Filter((axis,), (pads,), dtype, dtype, border, fill=fill, flags=flags, stride=down, upsample=up), count


def _resample(h: NDArray[Any], x: NDArray[Any], *settings: Any) -> NDArray[Any]:
    f, count = _resampling(x.shape, x.dtype, h.shape, h.dtype, *settings)
    (axis,), up = f.axes, settings[0]
    if x.size == 0:
        return np.zeros((*x.shape[:axis], count, *x.shape[axis + 1 :]), f.dtype)
    if f.mode in _EXTRAPOLATIONS:
        (before, after), mode = f.pads[0], str(f.mode)
        x = _extrapolated(x.astype(f.dtype, copy=False), axis, mode, before // up, after // up)
        f = f._replace(mode="zeros", pads=((before % up, after % up),))
    if x.dtype.kind == "c" and h.dtype.kind != "c" and not f.fill:  # real taps meet two interleaved channels
        real = np.dtype(f.dtype.char.lower())
        pairs = apply(f._replace(dtype=real, out_dtype=real), x[..., None].view(x.real.dtype), h)
        y = pairs.view(f.dtype)[..., 0]
    else:
        y = apply(f, x, h)
    return y if y.shape[axis] == count else y[(*[slice(None)] * axis, slice(count))]


def upfirdn(
    h: ArrayLike, x: ArrayLike, up: int = 1, down: int = 1, axis: int = -1, mode: str = "constant", cval: complex = 0
) -> NDArray[Any]:
    """As scipy.signal.upfirdn."""
    return _resample(HOST.adopt("h", h), HOST.adopt("x", x), int(up), int(down), axis, mode, cval, False)


def _window(window: Any, taps: int) -> NDArray[Any]:
    name, *parameters = window if isinstance(window, tuple) and window else (window,)
    if isinstance(window, Real):
        name, parameters = "kaiser", [window]
    if name == "kaiser" and len(parameters) == 1:
        return np.kaiser(taps, parameters[0])
    if isinstance(name, str) and name in _WINDOWS and not parameters:
        return np.asarray(_WINDOWS[name](taps))
    try:
        return np.asarray(importlib.import_module("scipy.signal").get_window(window, taps, fftbins=False))
    except ImportError:
        raise ValueError(f"window is {window!r}; without SciPy it must be kaiser, {', '.join(_WINDOWS)}") from None


def _design(up: int, down: int, window: Any, x_type: np.dtype[Any]) -> NDArray[Any]:
    """A windowed sinc with a gain of `up`, in the precision of x."""
    rate = max(up, down)
    half = _ZERO_CROSSINGS * rate
    h = np.sinc(np.arange(-half, half + 1) / rate) * _window(window, 2 * half + 1)
    return np.asarray((h / h.sum()).astype(x_type.char.lower() if x_type.kind in "fc" else np.float64) * up)


_kept_design = kernel_cache(_design)


def resample_poly(
    x: ArrayLike,
    up: int,
    down: int,
    axis: int = 0,
    window: Any = ("kaiser", 5.0),
    padtype: str = "constant",
    cval: complex | None = None,
) -> NDArray[Any]:
    """As scipy.signal.resample_poly. SciPy designs the windows that NumPy lacks."""
    x = HOST.adopt("x", x)
    if up != int(up) or down != int(down) or up < 1 or down < 1:
        raise ValueError(f"up is {up!r} and down is {down!r}; both must be integers >= 1")
    if cval is not None and padtype != "constant":
        raise ValueError(f"cval has no effect when padtype is {padtype!r}")
    if padtype not in _BORDERS and padtype not in _EXTRAPOLATIONS and padtype not in _BACKGROUNDS:
        names = ", ".join((*_BORDERS, *_EXTRAPOLATIONS, *_BACKGROUNDS))
        raise ValueError(f"padtype is {padtype!r}; it must be one of {names}")
    common = math.gcd(int(up), int(down))
    up, down = int(up) // common, int(down) // common
    if up == down:
        return x.copy()
    if isinstance(window, (tuple, str, Real)):
        h = (_kept_design if max(up, down) <= _LARGEST_KEPT_RATE else _design)(up, down, window, x.dtype)
    elif (h := HOST.adopt("window", window) * up).ndim != 1:
        raise ValueError(f"window must be 1-D, not of shape {h.shape}")
    if padtype not in _BACKGROUNDS:
        return _resample(h, x, up, down, axis, padtype, cval or 0, True)
    background = _BACKGROUNDS[padtype](x, axis, keepdims=True)
    # Integers would wrap around below a background of their own type.
    y = _resample(
        h,
        np.subtract(x, background, dtype=computing_type(h.dtype, background.dtype)),
        up,
        down,
        axis,
        "constant",
        0,
        True,
    )
    y += background
    return y
