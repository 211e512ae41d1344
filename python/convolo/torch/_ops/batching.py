"""The operators under vmap. Its axis joins the batch where all items meet the same weights, and else the groups."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .form import Form
from .operators import convolution, input_gradient, library, weight_gradient


def _joined(tensor: Tensor, dim: int | None, count: int, axis: int) -> Tensor:
    """With vmap's axis, which is made if it has none, as the outer part of `axis`."""
    tensor = tensor.expand(count, *tensor.shape) if dim is None else tensor.movedim(dim, 0)
    return tensor.movedim(0, axis).flatten(axis, axis + 1)


def _parted(tensor: Tensor, count: int, axis: int) -> Tensor:
    return tensor.unflatten(axis, (count, tensor.shape[axis] // count))


def _grouped(arguments: tuple[Any, ...], count: int) -> Form:
    form = Form.of(arguments)
    return form._replace(groups=form.groups * count)


def _widened(shape: Any, count: int, axis: int) -> list[Any]:
    return [n * count if i == axis else n for i, n in enumerate(shape)]


@torch.library.register_vmap(convolution, lib=library)
def _convolution(info: Any, dims: Any, x: Tensor, w: Tensor, bias: Tensor | None, *rest: Any) -> tuple[Tensor, int]:
    count = info.batch_size
    if dims[1] is None and dims[2] is None:
        return _parted(convolution(_joined(x, dims[0], count, 0), w, bias, *rest), count, 0), 0
    x, w = _joined(x, dims[0], count, 1), _joined(w, dims[1], count, 0)
    bias = None if bias is None else _joined(bias, dims[2], count, 0)
    return _parted(convolution(x, w, bias, *rest[:2], *_grouped(rest, count)), count, 1), 1


@torch.library.register_vmap(input_gradient, lib=library)
def _input_gradient(info: Any, dims: Any, dy: Tensor, w: Tensor, shape: Any, *rest: Any) -> tuple[Tensor, int]:
    count, axis = info.batch_size, 0 if dims[1] is None else 1
    if axis == 1:
        w, rest = _joined(w, dims[1], count, 0), (*rest[:2], *_grouped(rest, count))
    dx = input_gradient(_joined(dy, dims[0], count, axis), w, _widened(shape, count, axis), *rest)
    return _parted(dx, count, axis), axis


@torch.library.register_vmap(weight_gradient, lib=library)
def _weight_gradient(info: Any, dims: Any, x: Tensor, dy: Tensor, shape: Any, *rest: Any) -> Any:
    count = info.batch_size
    x, dy = _joined(x, dims[0], count, 1), _joined(dy, dims[1], count, 1)
    dw, dbias = weight_gradient(x, dy, _widened(shape, count, 0), *rest[:3], *_grouped(rest, count))
    return (_parted(dw, count, 0), _parted(dbias, count, 0)), (0, 0)
