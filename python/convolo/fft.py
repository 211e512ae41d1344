"""The transforms of `scipy.fft`, with its arguments and results, on arrays of any strides.

Each also takes `convolo.conv`'s planning keywords, such as `effort` and `algorithm`. Plans are cached, and `x` is never
overwritten. The module is a back end too: `scipy.fft.set_backend(convolo.fft)`.
"""

from __future__ import annotations

import bisect
import functools
import importlib
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._binding.library import integer
from ._binding.options import OptionKeywords
from ._binding.transform import BACKWARD, C2R, DCT1, DST1, FORWARD, R2C, Integers, Transform, run

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "dct", "dctn", "dst", "dstn", "fft", "fft2", "fftn", "hfft", "hfft2", "hfftn", "idct", "idctn", "idst", "idstn",
    "ifft", "ifft2", "ifftn", "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "next_fast_len",
    "prev_fast_len", "rfft", "rfft2", "rfftn",
]  # fmt: skip

_Function = Callable[..., NDArray[Any]]

_ALONG_AXIS = "along `axis`, with `x` cropped or padded to `n` points"
_OVER_AXES = "over `axes`, with `x` cropped or padded to the lengths `s`"
_NORM = '`norm` is "backward" (the inverse is scaled), "ortho" or "forward".'


def _named(function: _Function, name: str, what: str, where: str) -> _Function:
    function.__name__ = function.__qualname__ = name
    # With no module named, pickle searches for one that holds the function. It then also finds a wrapper that has
    # copied these attributes and was put into `scipy.fft`.
    function.__module__ = None  # type: ignore[assignment]
    function.__doc__ = f"{what} {where}.\n\n{_NORM} See `scipy.fft.{name}`."
    return function


def _length(n: int | None) -> int | None:
    """In one dimension, -1 does not stand for the array's length."""
    if n is not None and integer("n", n) < 1:
        raise ValueError(f"n is {n}; it must be at least 1")
    return n


def _refuse(plan: object) -> None:
    if plan is not None:
        raise NotImplementedError("plan must be None: plans are cached, and the planning keywords choose them")


def _fourier(name: str, transform: Transform, what: str) -> tuple[_Function, _Function, _Function]:
    """The functions for one axis, for two, and for any."""

    def along_axis(
        x: ArrayLike,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: object = None,
        **options: Unpack[OptionKeywords],
    ) -> NDArray[Any]:
        _refuse(plan)
        return run(transform, x, _length(n), (axis,), norm, workers, options)

    def over_axes(default_axes: Integers) -> _Function:
        def function(
            x: ArrayLike,
            s: Integers = None,
            axes: Integers = default_axes,
            norm: str | None = None,
            overwrite_x: bool = False,
            workers: int | None = None,
            *,
            plan: object = None,
            **options: Unpack[OptionKeywords],
        ) -> NDArray[Any]:
            _refuse(plan)
            return run(transform, x, s, axes, norm, workers, options)

        return function

    return (
        _named(along_axis, name, what, _ALONG_AXIS),
        _named(over_axes((-2, -1)), f"{name}2", what, _OVER_AXES),
        _named(over_axes(None), f"{name}n", what, _OVER_AXES),
    )


def _real_to_real(name: str, first_kind: int, is_inverse: bool, what: str) -> tuple[_Function, _Function]:
    """The functions for one axis, and for any. Types 2 and 3 are each other's inverses."""

    def of_type(type: int, norm: str | None, orthogonalize: bool | None) -> Transform:
        if not 1 <= integer("type", type) <= 4:
            raise ValueError(f"type is {type}; it must be 1, 2, 3 or 4")
        index = 4 - int(type) if is_inverse and type in (2, 3) else int(type) - 1
        return Transform(
            first_kind + index, is_inverse, False, norm == "ortho" if orthogonalize is None else bool(orthogonalize)
        )

    def along_axis(
        x: ArrayLike,
        type: int = 2,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        **options: Unpack[OptionKeywords],
    ) -> NDArray[Any]:
        return run(of_type(type, norm, orthogonalize), x, _length(n), (axis,), norm, workers, options)

    def over_axes(
        x: ArrayLike,
        type: int = 2,
        s: Integers = None,
        axes: Integers = None,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        orthogonalize: bool | None = None,
        **options: Unpack[OptionKeywords],
    ) -> NDArray[Any]:
        return run(of_type(type, norm, orthogonalize), x, s, axes, norm, workers, options)

    return _named(along_axis, name, what, _ALONG_AXIS), _named(over_axes, f"{name}n", what, _OVER_AXES)


fft, fft2, fftn = _fourier("fft", Transform(FORWARD, False), "The Fourier transform")
ifft, ifft2, ifftn = _fourier("ifft", Transform(BACKWARD, True), "The inverse Fourier transform")
rfft, rfft2, rfftn = _fourier("rfft", Transform(R2C, False), "The first n // 2 + 1 frequencies of a real array")
irfft, irfft2, irfftn = _fourier("irfft", Transform(C2R, True), "The real array that has these first frequencies")
hfft, hfft2, hfftn = _fourier("hfft", Transform(C2R, False, True), "The real spectrum of half a Hermitian array")
ihfft, ihfft2, ihfftn = _fourier("ihfft", Transform(R2C, True, True), "Half of the array that has this real spectrum")
dct, dctn = _real_to_real("dct", DCT1, False, "The cosine transform of type 1 to 4")
idct, idctn = _real_to_real("idct", DCT1, True, "The inverse of the cosine transform of type 1 to 4")
dst, dstn = _real_to_real("dst", DST1, False, "The sine transform of type 1 to 4")
idst, idstn = _real_to_real("idst", DST1, True, "The inverse of the sine transform of type 1 to 4")


@functools.cache
def _fast_lengths(bits: int, real: bool) -> list[int]:
    """All up to 2 ** bits, in order."""
    lengths = [1]
    for prime in (5, 3, 2) if real else (11, 7, 5, 3, 2):
        for length in lengths:  # which also visits those that it adds
            if length * prime <= 1 << bits:
                lengths.append(length * prime)
    return sorted(lengths)


def _fast_length(target: int, real: bool, upwards: bool) -> int:
    if not 0 <= (whole := operator.index(target)) < 1 << 62:
        raise ValueError(f"target is {whole}; it must be a length")
    lengths = _fast_lengths(whole.bit_length(), bool(real))
    return whole and lengths[bisect.bisect_left(lengths, whole) if upwards else bisect.bisect(lengths, whole) - 1]


def next_fast_len(target: int, real: bool = False) -> int:
    """The least length from `target` up with no prime factor over 11, or over 5 if `real`: as SciPy's."""
    return _fast_length(target, real, True)


def prev_fast_len(target: int, real: bool = False) -> int:
    """The greatest such length up to `target`."""
    return _fast_length(target, real, False)


__ua_domain__ = "numpy.scipy.fft"


def __ua_function__(method: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Leaves to the next back end the Hankel transforms, long doubles, objects, and arrays that are not NumPy's."""
    name, x = method.__name__, arguments[0] if arguments else keywords.get("x")
    if name not in __all__ or keywords.get("plan") is not None or hasattr(x, "__dlpack__") > isinstance(x, np.ndarray):
        return NotImplemented
    if (x := np.asarray(x)).dtype.kind not in "biufc" or x.dtype.char in "gG":
        return NotImplemented
    keywords = {key: value for key, value in keywords.items() if key != "x"}
    rest, workers_at = list(arguments[1:]), 4 if "fft" in name else 5
    if len(rest) <= workers_at and keywords.get("workers") is None:
        keywords["workers"] = importlib.import_module("scipy.fft").get_workers()
    elif len(rest) > workers_at and rest[workers_at] is None:
        rest[workers_at] = importlib.import_module("scipy.fft").get_workers()
    return globals()[name](x, *rest, **keywords)
