"""torch.nn's convolution layers on convolo's kernels."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from convolo._binding.geometry import MODES, PADDINGS
from convolo._binding.options import OptionKeywords

from ._ops.convolve import convolve
from ._ops.form import ConvolutionError, check_name, form_of, options_text

_Sizes = int | Sequence[int]
_DEVICES = "cpu", "cuda", "meta"


def is_for_another_runtime(x: Any) -> bool:
    """Whether the model is being recorded for one that knows only PyTorch's operators."""
    if type(x) is Tensor and not torch.compiler.is_compiling():
        return bool(torch._C._is_tracing())  # asking torch.onnx would take longer than a small layer
    return isinstance(x, torch.fx.Proxy) or torch.jit.is_tracing() or torch.onnx.is_in_onnx_export()


class Layer(nn.modules.conv._ConvNd):
    """What the six layers share. Their parameters, initialisation and state dicts are torch.nn's own."""

    options: OptionKeywords = {}  # noqa: RUF012  (replaced, never changed)
    _is_stock = True  # whether torch.nn could run this geometry

    def _widen(self, padding: Any, padding_mode: str) -> None:
        """Takes a padding or a mode that torch.nn's constructor refuses."""
        check_name("padding_mode", padding_mode, MODES)
        if isinstance(padding, str):
            check_name("padding", padding, PADDINGS)
            self.padding = padding
        self.padding_mode = padding_mode
        self._is_stock = False

    def _runs_in_torch(self, x: Any) -> bool:
        if not is_for_another_runtime(x) and (x.is_cpu or x.device.type in _DEVICES):
            return False
        if not self._is_stock:
            raise ConvolutionError(
                f"padding={self.padding!r} with padding_mode={self.padding_mode!r} has no PyTorch operator, so this "
                "layer runs only on CPU and CUDA tensors, and cannot be traced or exported to ONNX"
            )
        return True

    def _run(self, x: Tensor, w: Tensor, bias: Tensor | None, output_padding: Sequence[int]) -> Tensor:
        form = form_of(
            len(self.kernel_size),
            self.stride,
            self.padding,
            self.dilation,
            tuple(output_padding),
            self.groups,
            self.padding_mode,
            options_text(self.options) if self.options else "",
        )
        return convolve(x, w, bias, self.transposed, form, self)


class _Conv(Layer):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes = 1,
        padding: str | _Sizes = 0,
        dilation: _Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        is_strided = stride != 1 and (isinstance(stride, int) or set(stride) != {1})
        is_stock = not isinstance(padding, str) or padding == "valid" or (padding == "same" and not is_strided)
        construct: Any = functools.partial(super().__init__, in_channels, out_channels, kernel_size, stride)
        if is_stock and padding_mode != "symmetric":
            construct(padding, dilation, groups, bias, padding_mode, device, dtype)
        else:
            construct(0 if isinstance(padding, str) else padding, dilation, groups, bias, "zeros", device, dtype)
            self._widen(padding, padding_mode)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self._runs_in_torch(input):
            return super()._conv_forward(input, weight, bias)
        return self._run(input, weight, bias, self.output_padding)


class _ConvTranspose(Layer, nn.modules.conv._ConvTransposeNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes = 1,
        padding: str | _Sizes = 0,
        output_padding: _Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: _Sizes = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        construct: Any = functools.partial(super().__init__, in_channels, out_channels, kernel_size, stride)
        is_named = isinstance(padding, str)
        construct(0 if is_named else padding, output_padding, groups, bias, dilation, "zeros", device, dtype)
        if is_named or padding_mode != "zeros":
            self._widen(padding, padding_mode)

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        if self._runs_in_torch(input):
            return super().forward(input, output_size)
        if output_size is not None and isinstance(self.padding, str):
            raise ConvolutionError(f"output_size needs padding in samples, not {self.padding!r}")
        sizes: Any = self.stride, self.padding, self.kernel_size, len(self.kernel_size), self.dilation
        return self._run(input, self.weight, self.bias, self._output_padding(input, output_size, *sizes))


class Conv1d(_Conv, nn.Conv1d):
    """torch.nn.Conv1d. It also takes convolo's other paddings and modes, and pads wider than the input."""


class Conv2d(_Conv, nn.Conv2d):
    """torch.nn.Conv2d. It also takes convolo's other paddings and modes, and pads wider than the input."""


class Conv3d(_Conv, nn.Conv3d):
    """torch.nn.Conv3d. It also takes convolo's other paddings and modes, and pads wider than the input."""


class ConvTranspose1d(_ConvTranspose, nn.ConvTranspose1d):
    """torch.nn.ConvTranspose1d. It also takes named paddings, and every mode."""


class ConvTranspose2d(_ConvTranspose, nn.ConvTranspose2d):
    """torch.nn.ConvTranspose2d. It also takes named paddings, and every mode."""


class ConvTranspose3d(_ConvTranspose, nn.ConvTranspose3d):
    """torch.nn.ConvTranspose3d. It also takes named paddings, and every mode."""


REPLACEMENTS: dict[type, type[Layer]] = {
    nn.Conv1d: Conv1d,
    nn.Conv2d: Conv2d,
    nn.Conv3d: Conv3d,
    nn.ConvTranspose1d: ConvTranspose1d,
    nn.ConvTranspose2d: ConvTranspose2d,
    nn.ConvTranspose3d: ConvTranspose3d,
}
for _layer in REPLACEMENTS.values():
    _layer.__module__ = "convolo.torch"  # pickles hold it
