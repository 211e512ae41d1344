"""A separable filter of a plain array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._binding.arrays import HOST, check_axes, check_storable, computing_type, in_native_order, result_type
from ._binding.geometry import EXACT, MODES, Geometry, Keywords, parse
from ._binding.native import MAX_RANK, Sizes
from ._filter import Filter, apply, factorize, new_array, prepare_and_run, result_shape

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _kernels(kernels: Any, count: int) -> list[NDArray[Any]]:
    if not np.iterable(kernels) or len(kernels := list(kernels)) != count:
        raise ValueError(f"kernels must hold one 1-D kernel for each of the {count} filtered axes")
    arrays = [np.ones(1, bool) if kernel is None else HOST.adopt("kernels", kernel) for kernel in kernels]
    for kernel in arrays:
        if kernel.ndim != 1 or kernel.size == 0:
            raise ValueError(f"kernels holds one of shape {kernel.shape}; each must be 1-D, and not empty")
    return arrays


def _check_steps(geometry: Geometry) -> None:
    for name in "stride", "dilation", "upsample":
        if min(getattr(geometry, name)) < 1:
            raise ValueError(f"{name} is {getattr(geometry, name)}; it must be at least 1")


def describe(
    shape: Sizes, dtype: np.dtype[Any], kernels: Any, axes: Any, bias: Any, keywords: Any, *others: np.dtype[Any]
) -> tuple[Filter, NDArray[Any]]:
    """The filter and the weights for `separable`'s arguments."""
    keywords, axes = dict(keywords), check_axes(axes, len(shape))
    if refused := sorted(keywords.keys() & {"groups", "scale"}):
        raise ValueError(f"separable does not take {refused[0]}: a plain array has no channels")
    if not 1 <= len(axes) <= MAX_RANK:
        raise ValueError(f"axes names {len(axes)} axes; it must name 1 to {MAX_RANK}")
    kernels, out_dtype = _kernels(kernels, len(axes)), keywords.pop("out_dtype", None)
    if bias is not None and np.ndim(bias):
        raise ValueError(f"bias has shape {np.shape(bias)}; it must be one number")
    offset = () if bias is None else (bias if type(bias) in (int, float, complex) else np.asarray(bias).dtype,)
    promoted = computing_type(dtype, *(kernel.dtype for kernel in kernels), *others, *offset)
    geometry, options = parse(len(axes), **keywords)
    _check_steps(geometry)
    sums = computing_type(promoted, np.dtype(np.float64)) if geometry.flags & EXACT else promoted
    out_dtype = promoted if out_dtype is None else in_native_order(result_type("out_dtype", out_dtype))
    check_storable("out_dtype", out_dtype, sums)
    order = sorted(range(len(axes)), key=axes.__getitem__)
    factors, w = factorize([kernels[i] for i in order], sums)
    return Filter(
        tuple(sorted(axes)),
        tuple(geometry.pads(i, shape[axes[i]], len(kernels[i])) for i in order),
        sums,
        out_dtype,
        tuple(list(MODES)[geometry.mode[i]] for i in order),
        factors,
        geometry.fill,
        geometry.flags,
        geometry.alpha,
        0 if bias is None else np.asarray(bias).item(),
        tuple(geometry.stride[i] for i in order),
        tuple(geometry.upsample[i] for i in order),
        tuple(geometry.dilation[i] for i in order),
        geometry.beta,
        geometry.clamp,
        options,
        geometry.activation,
    ), w


def _laid_out_like(x: NDArray[Any], shape: Sizes, dtype: np.dtype[Any]) -> NDArray[Any]:
    if x.flags.c_contiguous or 0 in x.strides:
        return new_array(shape, dtype)
    order = sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]))
    return new_array(tuple(shape[axis] for axis in order), dtype).transpose(np.argsort(order))


def separable(
    x: Any,
    kernels: Sequence[ArrayLike | None],
    axes: int | Sequence[int] | None = None,
    *,
    bias: complex | None = None,
    out: Any = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Correlates a plain array of any rank with one 1-D kernel along each of `axes`, by default all, in one pass.

    The keywords are `conv`'s, without `groups` and `scale`; those that take a value per axis follow `axes`. A kernel
    of None leaves its axis as it is, and one whose taps are all equal costs the same at any width. A new result has
    its axes in memory as x has.
    """
    x, residual = HOST.adopt_stored("x", x), keywords.pop("residual", None)
    residual = None if residual is None else HOST.adopt_stored("residual", residual)
    f, w = describe(x.shape, x.dtype, kernels, axes, bias, keywords, *(() if residual is None else (residual.dtype,)))
    shape = result_shape(f, x.shape, w.shape)
    if out is not None:
        y = HOST.adopt_output(out)
        if keywords.get("out_dtype") is not None:
            HOST.check_output(y, shape, f.out_dtype)
    elif f.beta:
        raise ValueError("beta scales what `out` holds, so it needs `out`")
    else:
        y = _laid_out_like(x, shape, f.out_dtype)
    if residual is None:
        apply(f, x, w, y)
    elif residual.shape != shape:
        raise ValueError(f"residual has shape {residual.shape}; the result has {shape}")
    else:
        prepare_and_run(f, x, w, y, residual)
    return HOST.export(y) if out is None else out
