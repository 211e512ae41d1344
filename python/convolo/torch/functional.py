"""torch.nn.functional's convolutions on convolo's kernels, with a `padding_mode` and convolo's named paddings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ._ops.convolve import convolve
from ._ops.form import form_of

__all__ = ["conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"]

_Sizes = int | Sequence[int]
_Padding = str | int | Sequence[int | Sequence[int]]


def _named(function: Any, name: str) -> None:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = (
        f"torch.nn.functional.{name}. `padding` may also be any of convolo's names, or hold (before, after) pairs."
    )


def _forward(rank: int) -> Any:
    def conv(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: _Sizes = 1,
        padding: _Padding = 0,
        dilation: _Sizes = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
    ) -> Tensor:
        return convolve(
            input, weight, bias, False, form_of(rank, stride, padding, dilation, 0, groups, padding_mode, "")
        )

    _named(conv, f"conv{rank}d")
    return conv


def _transposed(rank: int) -> Any:
    def conv_transpose(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: _Sizes = 1,
        padding: _Padding = 0,
        output_padding: _Sizes = 0,
        groups: int = 1,
        dilation: _Sizes = 1,
        padding_mode: str = "zeros",
    ) -> Tensor:
        form = form_of(rank, stride, padding, dilation, output_padding, groups, padding_mode, "")
        return convolve(input, weight, bias, True, form)

    _named(conv_transpose, f"conv_transpose{rank}d")
    return conv_transpose


conv1d, conv2d, conv3d = map(_forward, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_transposed, (1, 2, 3))
