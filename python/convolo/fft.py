"""Discrete Fourier transforms with the arguments and results of `scipy.fft`'s, on arrays of any strides.

Each also takes `convolo.conv`'s planning keywords, such as `effort` and `algorithm`. Plans are cached.
"""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from ctypes import POINTER, Array, c_int, c_size_t, c_uint, c_void_p
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import HOST, computing_type, dense_strides
from ._cache import Cache
from ._library import TYPES, Iodim, checked, choice, declare, integer
from ._native import CACHED_BYTES, CACHED_PLANS, Handle, Layout, Sizes
from ._options import OptionKeywords, Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["fftn", "ifftn", "irfftn", "rfftn"]

_FORWARD, _BACKWARD, _R2C, _C2R = range(4)
# A forward transform is divided by its number of points to the power of half of this.
_NORMS = {"backward": 0, "ortho": 1, "forward": 2}

_create = checked("fft_create", c_void_p, c_int, c_int, c_int, POINTER(Iodim), c_int, POINTER(Iodim), c_uint, c_void_p)
_run = checked("fft_run", c_void_p, c_void_p, c_void_p, c_void_p)
_destroy = declare("fft_destroy", None, c_void_p)
_held_bytes = declare("fft_held_bytes", c_size_t, c_void_p)

_Integers = int | Sequence[int] | None
_Iodims = tuple[tuple[int, int, int], ...]


class _Request(NamedTuple):
    kind: int
    type: int
    dims: _Iodims
    batch: _Iodims
    options: Options


def _counted(dims: _Iodims) -> tuple[int, Array[Iodim]]:
    return len(dims), (Iodim * len(dims))(*(Iodim(*dim) for dim in dims))


def _make_plan(request: _Request) -> Handle:
    kind, type_code, dims, batch, options = request
    return Handle(options.create(_create, kind, type_code, *_counted(dims), *_counted(batch), 0), _destroy)


_plans = Cache(_make_plan, _held_bytes, CACHED_PLANS, CACHED_BYTES)


def _integers(name: str, values: Any) -> list[int]:
    return [integer(name, value) for value in (values if np.iterable(values) else [values])]


def _axes_and_lengths(kind: int, shape: Sizes, s: _Integers, axes: _Integers) -> dict[int, int]:
    """The transform's length along each of its axes, in their order."""
    lengths = None if s is None else _integers("s", s)
    if axes is not None:
        given = _integers("axes", axes)
    elif lengths is not None and len(lengths) > len(shape):
        raise ValueError(f"s is {s!r}, but x has only {len(shape)} axes")
    else:
        given = list(range(-len(shape if lengths is None else lengths), 0))
    chosen = [axis % len(shape) for axis in given if -len(shape) <= axis < len(shape)]
    if len(set(chosen)) != len(given):
        raise ValueError(f"axes is {axes!r}; they must be different axes of x, which has {len(shape)}")
    if not chosen and kind in (_R2C, _C2R):
        raise ValueError("a real transform needs at least one axis")
    if lengths is None:
        lengths = [2 * (shape[axis] - 1) if kind == _C2R and axis == chosen[-1] else shape[axis] for axis in chosen]
    elif len(lengths) == len(chosen):
        lengths = [shape[axis] if n == -1 else n for axis, n in zip(chosen, lengths, strict=True)]
    else:
        raise ValueError(f"s is {s!r} and axes is {axes!r}; they must be of one length")
    if any(n < 1 for n in lengths):
        raise ValueError(f"the transform's lengths are {tuple(lengths)}; each must be at least 1")
    return dict(zip(chosen, lengths, strict=True))


def _resized(x: NDArray[Any], shape: Sizes, dtype: np.dtype[Any]) -> NDArray[Any]:
    """`x` cropped or padded with zeros, as an array that the library can address."""
    common = tuple(slice(min(n, wanted)) for n, wanted in zip(x.shape, shape, strict=True))
    cropped = x if x.shape == shape else x[common]
    if cropped.shape == shape and HOST.is_direct(cropped, dtype):
        return cropped
    copy = HOST.empty(Layout(shape, dense_strides(shape)), dtype)
    if cropped.shape != shape:
        copy.fill(0)
    copy[common] = cropped
    return copy


def _options(workers: int | None, keywords: OptionKeywords) -> Options:
    if workers is None:
        return Options.parse(**keywords)
    if keywords.get("threads") is not None:
        raise ValueError("workers and threads mean the same; give one of them")
    count = integer("workers", workers, 32)
    threads = count if count >= 0 else (os.cpu_count() or 1) + 1 + count
    if threads < 1:
        raise ValueError(f"workers is {count}; it must be positive, or count back from the number of processors")
    keywords["threads"] = threads
    return Options.parse(**keywords)


def _transform(
    kind: int, given: ArrayLike, s: _Integers, axes: _Integers, norm: str | None, options: Options
) -> NDArray[Any]:
    x = HOST.adopt("x", given)
    if kind == _R2C and x.dtype.kind == "c":
        raise ValueError(f"x has type {x.dtype}; it must be real")
    complex_type = np.promote_types(computing_type(x.dtype), np.complex64)
    real_type = np.dtype(complex_type.char.lower())
    power = choice("norm", "backward" if norm is None else norm, _NORMS) / 2
    lengths = _axes_and_lengths(kind, x.shape, s, axes)

    whole = tuple(lengths.get(axis, n) for axis, n in enumerate(x.shape))
    last = next(reversed(lengths), None)
    half = tuple(n // 2 + 1 if axis == last else n for axis, n in enumerate(whole))
    x = _resized(x, half if kind == _C2R else whole, real_type if kind == _R2C else complex_type)
    shape = half if kind == _R2C else whole
    layout = Layout(shape, dense_strides(shape))
    out = HOST.empty(layout, real_type if kind == _C2R else complex_type)

    iodims = list(zip(whole, HOST.layout(x).strides, layout.strides, strict=True))
    dims = tuple(iodims[axis] for axis in lengths if whole[axis] != 1 or axis == last)
    batch = tuple(dim for axis, dim in enumerate(iodims) if axis not in lengths and dim[0] != 1)
    _run(_plans[_Request(kind, TYPES[complex_type], dims, batch, options)], x.ctypes.data, out.ctypes.data, None)
    if power := power if kind in (_FORWARD, _R2C) else 1 - power:
        parts = out.reshape(-1).view(real_type)
        parts *= math.prod(lengths.values()) ** -power
    return out


def fftn(
    x: ArrayLike,
    s: _Integers = None,
    axes: _Integers = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    **options: Unpack[OptionKeywords],
) -> NDArray[Any]:
    """The forward transform over `axes` (all by default), with `x` cropped or padded to the lengths `s`.

    `norm` is "backward" (the inverse divides by the number of points), "ortho" or "forward". `x` is never overwritten.
    """
    return _transform(_FORWARD, x, s, axes, norm, _options(workers, options))


def ifftn(
    x: ArrayLike,
    s: _Integers = None,
    axes: _Integers = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    **options: Unpack[OptionKeywords],
) -> NDArray[Any]:
    """The inverse of `fftn`."""
    return _transform(_BACKWARD, x, s, axes, norm, _options(workers, options))


def rfftn(
    x: ArrayLike,
    s: _Integers = None,
    axes: _Integers = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    **options: Unpack[OptionKeywords],
) -> NDArray[Any]:
    """As `fftn` for a real `x`, keeping the first n // 2 + 1 frequencies along the last of `axes`."""
    return _transform(_R2C, x, s, axes, norm, _options(workers, options))


def irfftn(
    x: ArrayLike,
    s: _Integers = None,
    axes: _Integers = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    **options: Unpack[OptionKeywords],
) -> NDArray[Any]:
    """The inverse of `rfftn`. `s` gives the result's lengths; without it, the last is taken to be even."""
    return _transform(_C2R, x, s, axes, norm, _options(workers, options))
