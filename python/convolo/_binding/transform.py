"""Plans and runs the transforms of `convolo.fft`."""

from __future__ import annotations

import ctypes
import itertools
import math
import os
from collections.abc import Hashable, Sequence
from ctypes import c_double, c_int, c_size_t, c_uint, c_void_p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .arrays import ALIGNED_FROM_BYTES, HOST, computing_type, dense_strides
from .cache import Cache
from .library import DATA_OFFSET, TYPES, checked, choice, declare, default_threads, integer, pointer_at
from .native import CACHED_BYTES, CACHED_PLANS, Handle, Layout, Sizes
from .options import OptionKeywords, Options, unnamed_threads

FORWARD, BACKWARD, R2C, C2R, DCT1, DST1 = 0, 1, 2, 3, 4, 8
_DESTROY_INPUT, _ORTHOGONAL = 4, 8
# A forward transform is divided by period ** (value / 2).
_NORMS = {"backward": 0, "ortho": 1, "forward": 2}
# From this many elements, a real array's spectrum is quicker to mirror than to compute.
_MIRRORED_FROM = 1 << 13
_MOST_MIRRORED_AXES = 3

_create = checked("fft_create_from", c_void_p, c_void_p, c_void_p)
_run = checked("fft_run", c_void_p, c_void_p, c_void_p, c_void_p)
_destroy = declare("fft_destroy", None, c_void_p)
_held_bytes = declare("fft_held_bytes", c_size_t, c_void_p)

Integers = int | Sequence[int] | None


class NotRealError(ValueError, TypeError):
    """SciPy raises the second."""


class AxisError(ValueError, IndexError):
    """SciPy raises either."""


class _Config(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("kind", c_int),
        ("type", c_int),
        ("rank", c_int),
        ("batch_rank", c_int),
        ("dims", c_void_p),
        ("batch_dims", c_void_p),
        ("axis_kinds", c_void_p),
        ("scale", c_double),
        ("flags", c_uint),
        ("reserved", c_int),
    )


class Transform(NamedTuple):
    kind: int
    is_inverse: bool
    conjugates: bool = False  # a real transform's complex array, which flips the exponent's sign
    is_orthogonal: bool = False


class _Request(NamedTuple):
    kind: int
    type: int
    rank: int
    iodims: tuple[int, ...]  # the transform's, then the batch's
    scale: float
    flags: int
    options: Options


def _make_plan(request: _Request) -> Handle:
    kind, type_code, rank, iodims, scale, flags, options = request
    numbers = np.array(iodims, np.int64)
    dims = _address(numbers)
    batch = dims + 3 * rank * numbers.itemsize
    config = _Config(
        ctypes.sizeof(_Config), kind, type_code, rank, len(iodims) // 3 - rank, dims, batch, 0, scale, flags
    )
    return Handle(options.create(_create, ctypes.byref(config)), _destroy)


# A plan joins the large cache only on its second use. Lengths that never repeat then keep reusing a little memory;
# taking fresh pages for each would cost more than planning does.
_newest_plans = Cache(_make_plan, _held_bytes, 4, CACHED_BYTES // 64)
_plans = Cache(_newest_plans.__getitem__, _held_bytes, CACHED_PLANS, CACHED_BYTES)
_seen: set[_Request] = set()
_DEFAULT_OPTIONS = Options()


def _address(array: NDArray[Any]) -> int:
    return pointer_at(id(array) + DATA_OFFSET).value or 0


def _empty(shape: Sizes, dtype: np.dtype[Any]) -> NDArray[Any]:
    if math.prod(shape) * dtype.itemsize < 4 * ALIGNED_FROM_BYTES:
        return np.empty(shape, dtype)
    return HOST.empty(Layout(shape, dense_strides(shape)), dtype)


def _integers(name: str, values: Any) -> list[int]:
    return [integer(name, value) for value in (values if np.iterable(values) else [values])]


def _axes_and_lengths(kind: int, shape: Sizes, s: Integers, axes: Integers) -> dict[int, int]:
    """The transform's length along each of its axes, in their order."""
    rank, lengths = len(shape), None if s is None else _integers("s", s)
    if axes is not None:
        given = _integers("axes", axes)
        chosen = [axis % rank for axis in given if -rank <= axis < rank]
        if len(set(chosen)) != len(given):
            raise AxisError(f"axes is {axes!r}; they must be different axes of x, which has {rank}")
    elif lengths is not None and len(lengths) > rank:
        raise ValueError(f"s is {s!r}, but x has only {rank} axes")
    else:
        chosen = list(range(0 if lengths is None else rank - len(lengths), rank))
    if not chosen and kind in (R2C, C2R):
        raise ValueError("a real transform needs at least one axis")
    if lengths is None:
        lengths = [2 * (shape[axis] - 1) if kind == C2R and axis == chosen[-1] else shape[axis] for axis in chosen]
    elif len(lengths) == len(chosen):
        lengths = [shape[axis] if n == -1 else n for axis, n in zip(chosen, lengths, strict=True)]
    else:
        raise ValueError(f"s is {s!r} and axes is {axes!r}; they must be of one length")
    if lengths and min(lengths) < (least := 2 if kind == DCT1 else 1):
        raise ValueError(f"the transform's lengths are {tuple(lengths)}; each must be at least {least}")
    return dict(zip(chosen, lengths, strict=True))


def _resized(x: NDArray[Any], shape: Sizes, dtype: np.dtype[Any], conjugates: bool) -> NDArray[Any]:
    """`x` cropped or padded with zeros, as an array that the library can address. A conjugate is always a copy."""
    if x.shape == shape and not conjugates and HOST.is_direct(x, dtype):
        return x
    common: tuple[Any, ...] = (*(slice(min(n, wanted)) for n, wanted in zip(x.shape, shape, strict=True)), ...)
    cropped = x[common]
    if cropped.shape == shape and not conjugates and HOST.is_direct(cropped, dtype):
        return cropped
    copy = _empty(shape, dtype)
    if cropped.shape != shape:
        copy.fill(0)
    if conjugates and x.dtype.kind == "c":
        np.conjugate(cropped, out=copy[common])
    else:
        copy[common] = cropped
    return copy


def _options(workers: int | None, keywords: OptionKeywords) -> Options:
    if workers is None:
        return Options.parse(**keywords) if keywords or unnamed_threads.get() else _DEFAULT_OPTIONS
    if keywords.get("threads") is not None:
        raise ValueError("workers and threads mean the same; give one of them")
    count = integer("workers", workers, 32)
    threads = count if count >= 0 else (os.cpu_count() or 1) + 1 + count
    if threads < 1:
        raise ValueError(f"workers is {count}; it must be positive, or count back from the number of processors")
    keywords["threads"] = threads
    return Options.parse(**keywords)


def _scale(transform: Transform, lengths: dict[int, int], norm: str | None) -> float:
    power = choice("norm", "backward" if norm is None else norm, _NORMS) / 2
    if not (power := 1 - power if transform.is_inverse else power):
        return 1
    if transform.kind < DCT1:
        return float(math.prod(lengths.values()) ** -power)
    ends = {DCT1: -1, DST1: 1}.get(transform.kind, 0)
    return float(math.prod(2 * (n + ends) for n in lengths.values()) ** -power)


def _plan(
    transform: Transform, x: NDArray[Any], out: NDArray[Any], lengths: dict[int, int], scale: float, options: Options
) -> tuple[Handle, bool]:
    """The plan, and whether it is in the large cache."""
    kind = transform.kind
    parts = 2 if kind >= DCT1 and x.dtype.kind == "c" else 1  # each is transformed by itself
    x_size, out_size, last = x.itemsize // parts, out.itemsize // parts, next(reversed(lengths), None)
    x_strides, out_strides = x.strides, out.strides
    iodims: list[int] = []
    for axis, n in lengths.items():
        if n != 1 or axis == last or kind >= DCT1:
            iodims += n, x_strides[axis] // x_size, out_strides[axis] // out_size
    rank = len(iodims) // 3
    for axis, n in enumerate(x.shape):
        if n != 1 and axis not in lengths:
            iodims += n, x_strides[axis] // x_size, out_strides[axis] // out_size
    if parts == 2:
        iodims += 2, 1, 1
    flags = _ORTHOGONAL * transform.is_orthogonal | _DESTROY_INPUT * (transform.conjugates and kind == C2R)
    request = _Request(kind, TYPES[out.dtype], rank, tuple(iodims), scale, flags, options)
    if request in _seen:
        return _plans[request], True
    if len(_seen) >= 4 * CACHED_PLANS:
        _seen.clear()
    _seen.add(request)
    return _newest_plans[request], False


def _mirror(out: NDArray[Any], axes: Sequence[int], is_inverse: bool) -> None:
    """Completes a real array's forward or inverse transform from the first half of the forward one."""
    *others, last = axes
    n = out.shape[last]
    source, target = [slice(None)] * out.ndim, [slice(None)] * out.ndim
    source[last], target[last] = slice((n - 1) // 2, 0, -1), slice(n // 2 + 1, None)
    for firsts in itertools.product((True, False), repeat=len(others)):
        for axis, first in zip(others, firsts, strict=True):
            source[axis], target[axis] = (slice(1), slice(1)) if first else (slice(None, 0, -1), slice(1, None))
        np.conjugate(out[tuple(source)], out=out[tuple(target)])
    if is_inverse:
        np.conjugate(out, out=out)


def _plan_and_run(
    transform: Transform,
    given: ArrayLike,
    s: Integers,
    axes: Integers,
    norm: str | None,
    options: Options,
    shortcut: Hashable,
) -> NDArray[Any]:
    x, kind = HOST.adopt("x", given), transform.kind
    if kind == R2C and x.dtype.kind == "c":
        raise NotRealError(f"x has type {x.dtype}; it must be real")
    own_type = x.dtype if x.dtype in TYPES else computing_type(x.dtype)
    real_type, complex_type = np.dtype(own_type.char.lower()), np.dtype(own_type.char.upper())
    lengths = _axes_and_lengths(kind, x.shape, s, axes)
    scale = _scale(transform, lengths, norm)

    whole = tuple([lengths.get(axis, n) for axis, n in enumerate(x.shape)])
    last = next(reversed(lengths), -1)
    half = (*whole[:last], whole[last] // 2 + 1, *whole[last + 1 :]) if kind in (R2C, C2R) else whole
    mirrors = kind in (FORWARD, BACKWARD) and x.dtype.kind != "c" and x.size >= _MIRRORED_FROM
    mirrors = mirrors and 0 < len(lengths) <= _MOST_MIRRORED_AXES and options == Options(threads=options.threads)
    x_type = own_type if kind >= DCT1 or kind == R2C or mirrors else complex_type
    x = _resized(x, half if kind == C2R else whole, x_type, transform.conjugates and kind == C2R)
    out = _empty(
        half if kind == R2C else whole, own_type if kind >= DCT1 else real_type if kind == C2R else complex_type
    )

    plan, is_kept = _plan(Transform(R2C, False) if mirrors else transform, x, out, lengths, scale, options)
    _run(plan, _address(x), _address(out), None)
    if mirrors:
        _mirror(out, list(lengths), transform.is_inverse)
    elif transform.conjugates and kind == R2C:
        np.conjugate(out, out=out)
    elif is_kept and x is given and shortcut is not None:
        _plans.add_shortcut(shortcut, (plan, out.shape, out.dtype))
    return out


def run(
    transform: Transform,
    x: ArrayLike,
    s: Integers,
    axes: Integers,
    norm: str | None,
    workers: int | None,
    keywords: OptionKeywords,
) -> NDArray[Any]:
    """A call like one before, on an array that the library reads as it is, goes straight to its plan."""
    key: Hashable = None
    if type(x) is np.ndarray and not keywords and x.flags.aligned:
        key = transform, x.shape, x.strides, x.dtype, s, axes, norm, workers, unnamed_threads.get(), default_threads()
        try:
            found = _plans.shortcuts.get(key)
        except TypeError:  # a list among the arguments
            found = key = None
        if found:
            out = _empty(found[1], found[2])
            _run(found[0], _address(x), _address(out), None)
            return out
    return _plan_and_run(transform, x, s, axes, norm, _options(workers, keywords), key)
