"""Describes tensors to the library."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from convolo._binding import native
from convolo._binding.geometry import Geometry
from convolo._binding.library import BFLOAT16
from convolo._binding.native import Layout, Request, Sizes
from convolo._binding.options import Options

from .form import SUMS, ConvolutionError

DTYPES: dict[torch.dtype, np.dtype[Any]] = {
    torch.float32: np.dtype("f4"),
    torch.float64: np.dtype("f8"),
    torch.complex64: np.dtype("c8"),
    torch.complex128: np.dtype("c16"),
    torch.float16: np.dtype("f2"),
    torch.bfloat16: BFLOAT16,
}


def layout_of(tensor: Tensor) -> Layout:
    return Layout(tuple(tensor.shape), tensor.stride())


def make_request(
    operation: int,
    x: Layout,
    w: Layout,
    y_strides: Sizes,
    geometry: Geometry,
    options: Options,
    x_type: torch.dtype,
    y_type: torch.dtype,
) -> Request:
    """The weights have the type of the sums, and a residual has y's."""
    sums = DTYPES[SUMS[y_type]]
    try:
        native.output_shape(operation, sums, x.shape, w.shape, geometry)
    except ValueError as error:
        raise ConvolutionError(*error.args) from None
    stored = DTYPES[x_type], DTYPES[y_type], DTYPES[y_type]
    return Request(operation, sums, x, w, y_strides, geometry, options, () if set(stored) == {sums} else stored)
