"""The one way from the layers, the functions and compiled graphs to the operator."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from . import batching, derivatives, operators  # noqa: F401  (importing batching registers its vmap rules)
from .form import ConvolutionError, Form
from .packed import slot_of, slot_of_parameter


def convolve(
    x: Tensor, w: Tensor, bias: Tensor | None, transposed: bool, form: Form, owner: Any = None, part: int = 0
) -> Tensor:
    """`owner` keeps the packed weights alive, in its part-th slot; without one, a weight that is a parameter does."""
    rank = len(form.stride)
    if x.dim() != rank + 2:
        if x.dim() != rank + 1:
            raise ConvolutionError(f"the input has shape {tuple(x.shape)}; it must have {rank + 1} or {rank + 2} axes")
        return convolve(x.unsqueeze(0), w, bias, transposed, form, owner, part).squeeze(0)
    if torch.compiler.is_compiling():
        return operators.convolution(x, w, bias, transposed, None, *form)
    return derivatives.convolution(
        x, w, bias, transposed, None, form, lambda: slot_of_parameter(w) if owner is None else slot_of(owner, part)
    )
