"""The library's template matching, on NumPy arrays."""

from __future__ import annotations

import ctypes
from ctypes import c_int, c_int64, c_size_t, c_void_p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import in_native_order
from .cache import Cache
from .library import DATA_OFFSET, STORAGES, checked, declare, fail, integer, pointer_at
from .native import CACHED_BYTES, CACHED_PLANS, Handle, Sizes
from .options import Options, unnamed_threads

_create = checked("match_create", c_void_p, c_void_p, c_void_p)
_destroy = declare("match_destroy", None, c_void_p)
_workspace_bytes = declare("match_workspace_bytes", c_size_t, c_void_p)
_run = declare("match_run", c_int, c_void_p, c_void_p, c_int64, c_void_p, c_void_p, c_void_p, c_int64, c_void_p)


class _Config(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("method", c_int),
        ("storage", c_int),
        *((name, c_int64) for name in ("rows", "columns", "template_rows", "template_columns")),
        ("channels", c_int64),
        ("mask_channels", c_int64),
    )


class Match(NamedTuple):
    handle: Handle
    dtype: np.dtype[Any]  # of the image and the template
    shape: Sizes  # of the scores


def _make(key: tuple[int, np.dtype[Any], np.dtype[Any], Sizes, Sizes, Sizes | None, int]) -> Match:
    method, image_type, template_type, image, templ, mask, threads = key
    dtype = in_native_order(image_type)
    if dtype not in STORAGES:
        raise ValueError(f"image has type {image_type}, in which templates cannot be matched")
    if in_native_order(template_type) != dtype or templ[2:] != image[2:]:
        raise ValueError(
            f"templ is {template_type} of shape {templ}; it must have the type and the channels of the image, "
            f"which is {image_type} of shape {image}"
        )
    if mask not in (None, templ, templ[:2]):
        raise ValueError(f"mask has shape {mask}; it must have the template's, {templ}, or be one channel of that")
    channels = [(*shape, 1)[2] if shape else 0 for shape in (image, mask)]
    config = _Config(
        ctypes.sizeof(_Config), integer("method", method, 32), STORAGES[dtype], *image[:2], *templ[:2], *channels
    )
    handle = Handle(Options(threads=threads).create(_create, ctypes.byref(config)), _destroy)
    return Match(handle, dtype, (image[0] - templ[0] + 1, image[1] - templ[1] + 1))


_matches = Cache(_make, lambda match: _workspace_bytes(match.handle), CACHED_PLANS, CACHED_BYTES)


def prepare(method: int, image: NDArray[Any], templ: NDArray[Any], mask: NDArray[Any] | None) -> Match:
    mask_shape = None if mask is None else mask.shape
    return _matches[method, image.dtype, templ.dtype, image.shape, templ.shape, mask_shape, unnamed_threads.get()]


def _has_dense_rows(array: NDArray[Any]) -> bool:
    return array.flags.aligned and array.dtype.isnative and (array.flags.c_contiguous or array[0].flags.c_contiguous)


def _dense(array: NDArray[Any], dtype: Any) -> NDArray[Any]:
    return (
        array if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned else array.astype(dtype, "C")
    )


def run(
    match: Match, image: NDArray[Any], templ: NDArray[Any], mask: NDArray[Any] | None, out: NDArray[Any] | None
) -> NDArray[Any]:
    """Returns the scores, which are also in `out` if there is one."""
    in_place = out is not None and _has_dense_rows(out) and not np.may_share_memory(out, image)
    scores = out if in_place and out is not None else np.empty(match.shape, np.float32)
    image, templ = image if _has_dense_rows(image) else image.astype(match.dtype, "C"), _dense(templ, match.dtype)
    mask = None if mask is None else _dense(mask, np.float32)
    if status := _run(
        match.handle.address,
        pointer_at(id(image) + DATA_OFFSET),
        image.strides[0] // image.itemsize,
        pointer_at(id(templ) + DATA_OFFSET),
        None if mask is None else pointer_at(id(mask) + DATA_OFFSET),
        pointer_at(id(scores) + DATA_OFFSET),
        scores.strides[0] // scores.itemsize,
        None,
    ):
        fail(status)
    if out is not None and not in_place:
        out[...] = scores
    return scores
