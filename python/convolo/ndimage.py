"""scipy.ndimage's linear filters, with its signatures and results. SciPy itself is not needed."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._binding.arrays import HOST, computing_type
from ._binding.cache import kernel_cache
from ._dropins import ndimage_steps as steps
from ._dropins.ndimage_steps import ArgumentError
from ._dropins.steps import Call, Deferred, Step
from ._dropins.tiles import TINY_ELEMENTS, fits_a_tile
from ._filter import new_array

__all__ = [
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "laplace",
    "prewitt",
    "sobel",
    "uniform_filter",
    "uniform_filter1d",
]

_Integers: TypeAlias = int | Sequence[int]
_Reals: TypeAlias = float | Sequence[float]
_Modes: TypeAlias = str | Sequence[str]

_SMALL_WEIGHTS = 1024  # the step for a kernel up to this size is cached, under the kernel's bytes


@kernel_cache
def _call(ndim: int, source: np.dtype[Any], output: Any, is_complex: bool, in_place: bool, is_tiny: bool) -> Call:
    """`output` is None or a type."""
    computing_type(source)
    target = np.dtype(source.name if output is None else output)
    computing_type(target)
    if target.kind != "c" and (is_complex or source.kind == "c"):
        if output is not None:
            raise ArgumentError(f"output has type {target}, but the result is complex")
        target = np.promote_types(target, np.complex64)
    return Call(ndim, source, target, in_place, is_tiny)


def _promoted(output: Any) -> Any:
    """A real type that is named for a complex result."""
    if not isinstance(output, (type, np.dtype)) or np.dtype(output).kind == "c":
        return output
    warnings.warn("promoting specified output dtype to complex", stacklevel=4)
    return np.promote_types(output, np.complex64)


def _is_same_array(x: NDArray[Any], y: NDArray[Any]) -> bool:
    return x is y or (x.dtype, x.strides, x.ctypes.data) == (y.dtype, y.strides, y.ctypes.data)


def _run(make: Callable[..., Step], given: Any, output: Any, *arguments: Any, is_complex: bool = False) -> Any:
    x: Any = given if type(given) is np.ndarray or isinstance(given, Deferred) else HOST.adopt("input", given)
    if output is not None and (is_complex or x.dtype.kind == "c"):
        output = _promoted(output)
    if output is None or isinstance(output, (str, type, np.dtype)):
        call = _call(x.ndim, x.dtype, output, is_complex, False, type(x) is np.ndarray and x.size <= TINY_ELEMENTS)
        if type(x) is not np.ndarray:
            return x.defer(make(call, *arguments), call.target)
        y = output = new_array(x.shape, call.target)
    else:
        y = output if type(output) is np.ndarray else HOST.adopt_output(output)
        if y.shape != x.shape:
            raise ArgumentError(f"output has shape {y.shape}; the input has {x.shape}")
        if not y.flags.writeable:
            raise ValueError("output is read-only")
        in_place = np.may_share_memory(x, y)
        if in_place and (fits_a_tile(x) or not _is_same_array(x, y)):
            x, in_place = x.copy(), False
        call = _call(x.ndim, x.dtype, y.dtype, is_complex, in_place, x.size <= TINY_ELEMENTS)
    step = make(call, *arguments)
    if x.size:
        step(x, y)
    return output


def _weighted(make: Any, weights: ArrayLike) -> tuple[Any, tuple[Any, ...], bool]:
    """What makes the step, its first arguments, and whether the weights are complex."""
    w = weights if type(weights) is np.ndarray else HOST.adopt("weights", weights)
    kind = w.dtype.kind
    if 0 < w.size <= _SMALL_WEIGHTS and kind in "biufc":
        return steps.of_small_weights, (make, w.tobytes(), w.dtype, w.shape), kind == "c"
    return make, (w,), kind == "c"


def correlate(
    input: ArrayLike,
    weights: ArrayLike,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: _Integers = 0,
    *,
    axes: _Integers | None = None,
) -> NDArray[Any]:
    """As scipy.ndimage.correlate, which conjugates complex weights."""
    make, kernel, is_complex = _weighted(steps.dense, weights)
    return _run(make, input, output, *kernel, False, mode, cval, origin, axes, is_complex=is_complex)


def convolve(
    input: ArrayLike,
    weights: ArrayLike,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: _Integers = 0,
    *,
    axes: _Integers | None = None,
) -> NDArray[Any]:
    """As scipy.ndimage.convolve."""
    make, kernel, is_complex = _weighted(steps.dense, weights)
    return _run(make, input, output, *kernel, True, mode, cval, origin, axes, is_complex=is_complex)


def correlate1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> NDArray[Any]:
    """As scipy.ndimage.correlate1d, which conjugates complex weights."""
    make, kernel, is_complex = _weighted(steps.one_axis, weights)
    return _run(make, input, output, *kernel, False, axis, mode, cval, origin, is_complex=is_complex)


def convolve1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> NDArray[Any]:
    """As scipy.ndimage.convolve1d."""
    make, kernel, is_complex = _weighted(steps.one_axis, weights)
    return _run(make, input, output, *kernel, True, axis, mode, cval, origin, is_complex=is_complex)


def gaussian_filter(
    input: ArrayLike,
    sigma: _Reals,
    order: _Integers = 0,
    output: Any = None,
    mode: _Modes = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: _Integers | None = None,
    axes: _Integers | None = None,
) -> NDArray[Any]:
    """As scipy.ndimage.gaussian_filter."""
    return _run(steps.gaussian, input, output, sigma, order, mode, cval, truncate, radius, axes)


def gaussian_filter1d(
    input: ArrayLike,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> NDArray[Any]:
    """As scipy.ndimage.gaussian_filter1d."""
    return _run(steps.gaussian_line, input, output, sigma, axis, order, mode, cval, truncate, radius)


def uniform_filter(
    input: ArrayLike,
    size: _Integers = 3,
    output: Any = None,
    mode: _Modes = "reflect",
    cval: complex = 0.0,
    origin: _Integers = 0,
    *,
    axes: _Integers | None = None,
) -> NDArray[Any]:
    """As scipy.ndimage.uniform_filter, but a NaN spoils only the windows that hold it."""
    return _run(steps.uniform, input, output, size, mode, cval, origin, axes)


def uniform_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> NDArray[Any]:
    """As scipy.ndimage.uniform_filter1d, but a NaN spoils only the windows that hold it."""
    return _run(steps.uniform_line, input, output, size, axis, mode, cval, origin)


def sobel(
    input: ArrayLike, axis: int = -1, output: Any = None, mode: _Modes = "reflect", cval: complex = 0.0
) -> NDArray[Any]:
    """As scipy.ndimage.sobel."""
    return _run(steps.edges, input, output, (1, 2, 1), axis, mode, cval)


def prewitt(
    input: ArrayLike, axis: int = -1, output: Any = None, mode: _Modes = "reflect", cval: complex = 0.0
) -> NDArray[Any]:
    """As scipy.ndimage.prewitt."""
    return _run(steps.edges, input, output, (1, 1, 1), axis, mode, cval)


def laplace(
    input: ArrayLike,
    output: Any = None,
    mode: _Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: _Integers | None = None,
) -> NDArray[Any]:
    """As scipy.ndimage.laplace."""
    return _run(steps.laplacian, input, output, mode, cval, axes)


def gaussian_laplace(
    input: ArrayLike,
    sigma: _Reals,
    output: Any = None,
    mode: _Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: _Integers | None = None,
    **kwargs: Any,
) -> NDArray[Any]:
    """As scipy.ndimage.gaussian_laplace. The keywords are `truncate` and `radius`."""
    return _run(steps.gaussian_derivatives, input, output, 2, sigma, mode, cval, axes, *kwargs.items())


def gaussian_gradient_magnitude(
    input: ArrayLike,
    sigma: _Reals,
    output: Any = None,
    mode: _Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: _Integers | None = None,
    **kwargs: Any,
) -> NDArray[Any]:
    """As scipy.ndimage.gaussian_gradient_magnitude. The keywords are `truncate` and `radius`."""
    return _run(steps.gaussian_derivatives, input, output, 1, sigma, mode, cval, axes, *kwargs.items())
