"""torch.nn's convolution layers on convolo's kernels, and `convert` for a model that already exists."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from ._autograd import DTYPES, Forward, PackedWeights, Settings, Transposed
from ._geometry import MODES, PADDINGS, parse
from ._library import choice
from ._options import OptionKeywords, Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d", "convert"]

_Model = TypeVar("_Model", bound=nn.Module)
_Sizes = int | Sequence[int]

# Outside the layers, so that those can be copied and pickled.
_packed_weights: weakref.WeakKeyDictionary[nn.Module, PackedWeights] = weakref.WeakKeyDictionary()


@functools.lru_cache(maxsize=1024)
def _settings(rank: int, *keywords: tuple[str, Any]) -> Settings:
    return Settings(*parse(rank, **dict(keywords)))


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _is_recorded(x: Any) -> bool:
    """Whether PyTorch is recording or rewriting the model, or has no data for the library to read."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch.overrides.has_torch_function_unary(x):
        return True
    return not (x.is_cpu or x.is_cuda) or torch._C._are_functorch_transforms_active()


class _Layer(nn.modules.conv._ConvNd):
    """What the six layers share. Their parameters, initialisation and state dicts are torch.nn's own."""

    options: OptionKeywords = {}  # noqa: RUF012  (replaced, never changed)
    _is_stock = True  # whether torch.nn could run this geometry

    def _widen(self, padding: Any, padding_mode: str) -> None:
        """Takes a padding or a mode that torch.nn's constructor refuses."""
        choice("padding_mode", padding_mode, MODES)
        if isinstance(padding, str):
            choice("padding", padding, PADDINGS)
            self.padding = padding
        self.padding_mode = padding_mode
        self._is_stock = False

    def _runs_in_torch(self, x: Any) -> bool:
        if (recorded := _is_recorded(x)) and not self._is_stock:
            raise ValueError(
                f"padding={self.padding!r} with padding_mode={self.padding_mode!r} has no PyTorch operator, "
                "so this layer runs only eagerly, on CPU and CUDA tensors"
            )
        return recorded

    def _run(self, x: Tensor, w: Tensor, bias: Tensor | None, output_padding: Sequence[int]) -> Tensor:
        rank = len(self.kernel_size)
        if x.ndim == rank + 1:
            return self._run(x.unsqueeze(0), w, bias, output_padding).squeeze(0)
        if x.ndim != rank + 2:
            raise ValueError(f"the input has shape {tuple(x.shape)}; it must have {rank + 1} or {rank + 2} axes")
        result_type = x.dtype
        autocast = torch.is_autocast_enabled(x.device.type) and w.dtype != torch.float64 and x.is_floating_point()
        if autocast:
            result_type = torch.get_autocast_dtype(x.device.type)
        for name, tensor in ("weight", w), ("bias", bias):
            if tensor is not None and (tensor.device != x.device or (tensor.dtype != x.dtype and not autocast)):
                raise ValueError(
                    f"the input is {x.dtype} on {x.device}, but the {name} is {tensor.dtype} on {tensor.device}"
                )
        if autocast or x.dtype in (torch.float16, torch.bfloat16):
            x, w, bias = x.float(), w.float(), None if bias is None else bias.float()
        if x.dtype not in DTYPES:
            raise ValueError(f"the input is {x.dtype}; it must be floating-point, complex64 or complex128")
        keywords = {
            "stride": _hashable(self.stride),
            "dilation": _hashable(self.dilation),
            "groups": self.groups,
            "padding": _hashable(self.padding),
            "mode": self.padding_mode,
            "output_padding": tuple(output_padding),
            "on_gpu": x.is_cuda,
            "threads": torch.get_num_threads(),
            **self.options,
        }
        packed = None
        # Weights in training change at every step, and a GPU would have to stop for the check that they have not.
        if not (x.is_cuda or (w.requires_grad and torch.is_grad_enabled())):
            packed = _packed_weights.get(self) or _packed_weights.setdefault(self, PackedWeights())
        y: Tensor = (Transposed if self.transposed else Forward).apply(
            x, w, bias, _settings(rank, *keywords.items()), packed
        )
        return y if y.dtype == result_type else y.to(result_type)


class _Conv(_Layer):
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


class _ConvTranspose(_Layer, nn.modules.conv._ConvTransposeNd):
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
            raise ValueError(f"output_size needs padding in samples, not {self.padding!r}")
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


_REPLACEMENTS: dict[type, type[_Layer]] = {
    nn.Conv1d: Conv1d,
    nn.Conv2d: Conv2d,
    nn.Conv3d: Conv3d,
    nn.ConvTranspose1d: ConvTranspose1d,
    nn.ConvTranspose2d: ConvTranspose2d,
    nn.ConvTranspose3d: ConvTranspose3d,
}


def convert(model: _Model, **options: Unpack[OptionKeywords]) -> _Model:
    """Turns the model's torch.nn convolutions into convolo's, in place, and returns it.

    Parameters, hooks and parametrizations stay as they are. Subclasses of torch.nn's layers are left alone, since they
    may compute something else. The options are `convolo.conv`'s planning keywords, such as `effort="measure"`.
    """
    Options.parse(**options)
    for module in model.modules():
        if replacement := _REPLACEMENTS.get(parametrize.type_before_parametrizations(module)):
            if parametrize.is_parametrized(module):  # PyTorch keeps the computed weight on a class made for it
                replacement = type(type(module).__name__, (replacement,), dict(vars(type(module))))
            module.__class__ = replacement
        if isinstance(module, _Layer):
            module.options = options
    return model
