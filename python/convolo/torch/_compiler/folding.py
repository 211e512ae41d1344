"""Folds a scale and a shift for each channel into a convolution's weights and bias."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

Affine: TypeAlias = tuple[Any, Any]  # y * scale + shift, each a number or a vector in double precision


def _wide(value: Any) -> Any:
    return value.double().flatten() if isinstance(value, Tensor) else value


def normalize(mean: Tensor, variance: Tensor, weight: Tensor | None, bias: Tensor | None, epsilon: float) -> Affine:
    scale = (1 if weight is None else _wide(weight)) / (_wide(variance) + epsilon).sqrt()
    return scale, (0 if bias is None else _wide(bias)) - _wide(mean) * scale


def add(value: Any) -> Affine:
    return 1, _wide(value)


def subtract(value: Any) -> Affine:
    return 1, -_wide(value)


def multiply(value: Any) -> Affine:
    return _wide(value), 0


def divide(value: Any) -> Affine:
    return 1 / torch.as_tensor(_wide(value), dtype=torch.float64, device="cpu"), 0


ARITHMETIC = {"add": add, "sub": subtract, "mul": multiply, "div": divide, "truediv": divide}


def fold(
    w: Tensor, bias: Tensor | None, steps: Sequence[Affine], transposed: bool, groups: int, sums: torch.dtype
) -> tuple[Tensor, Tensor | None] | None:
    """None if a scale is not finite: sums of its products would be NaN where the product of the sum is not."""
    w = w.to(sums).contiguous()
    if not steps:
        return w, None if bias is None else bias.to(sums)
    scale = w.new_ones(w.shape[1] * groups if transposed else w.shape[0], dtype=torch.float64)
    shift = torch.zeros_like(scale) if bias is None else bias.double()
    for factor, term in steps:
        scale, shift = scale * factor, shift * factor + term
    scale = scale.to(sums).view((groups, 1, -1, 1) if transposed else (groups, -1, 1, 1))
    folded = (w.view(groups, -1, w.shape[1], w[0, 0].numel()) * scale).view(w.shape)
    return (folded, shift.to(sums)) if scale.isfinite().all() else None
