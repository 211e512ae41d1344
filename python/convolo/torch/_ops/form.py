"""What the operators take beside their tensors, and the shapes and layouts that follow from it."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from convolo._binding.geometry import MODES, PADDINGS, Geometry, parse
from convolo._binding.native import Sizes
from convolo._binding.options import Options

EXPLICIT = "explicit"
_OPTION_TYPES: dict[str, Callable[[str], Any]] = {
    "threads": int,
    "workspace_limit": int,
    "time_limit": float,
    "direct_only": lambda text: text not in ("False", "0"),
}


class ConvolutionError(ValueError, RuntimeError):
    """A bad argument: a RuntimeError as in PyTorch, and a ValueError as in the rest of convolo."""

    __module__ = "convolo.torch"


class Form(NamedTuple):
    """The last arguments of every operator. It can be a cache's key, unless it holds symbolic sizes."""

    stride: Sizes
    pads: Sizes  # before and after, for each axis in turn
    dilation: Sizes
    output_padding: Sizes
    groups: int
    padding: str  # a name, or EXPLICIT for the pads
    padding_mode: str
    options: str  # a line of name=value for each planning keyword

    @staticmethod
    def of(arguments: Sequence[Any]) -> Form:
        """From an operator's arguments, whose sequences are lists."""
        return Form._make([tuple(each) if isinstance(each, list) else each for each in arguments[-len(Form._fields) :]])

    def adjoint(self) -> Form:
        """Of the forward convolution whose input gradient this transposed one is."""
        return self._replace(output_padding=(0,) * len(self.stride))


def _per_axis(name: str, value: Any, rank: int) -> tuple[Any, ...]:
    values = tuple(value) if isinstance(value, (tuple, list)) else (value,)
    if len(values) not in (1, rank):
        raise ConvolutionError(f"{name} is {value!r}; it must be one value, or one for each of the {rank} axes")
    return values * (rank // len(values))


def _whole(name: str, value: Any) -> Any:
    if isinstance(value, (int, torch.SymInt)):
        return value
    if not hasattr(value, "__index__"):
        raise ConvolutionError(f"{name} holds {value!r}; it must hold integers")
    return operator.index(value)


def _integers(name: str, value: Any, rank: int) -> tuple[Any, ...]:
    return tuple([_whole(name, each) for each in _per_axis(name, value, rank)])


def check_name(name: str, value: Any, names: Mapping[str, int]) -> None:
    if not isinstance(value, str) or value not in names:
        raise ConvolutionError(f"{name} is {value!r}; it must be one of {', '.join(names)}")


def make_form(
    rank: int,
    stride: Any,
    padding: Any,
    dilation: Any,
    output_padding: Any,
    groups: Any,
    padding_mode: str,
    options: str,
) -> Form:
    """From torch.nn's arguments. An axis's padding may also be a (before, after) pair."""
    check_name("padding_mode", padding_mode, MODES)
    pads: list[Any] = []
    if isinstance(padding, str):
        check_name("padding", padding, PADDINGS)
    for each in _per_axis("padding", 0 if isinstance(padding, str) else padding, rank):
        pads += _integers("padding", each, 2)
    return Form(
        _integers("stride", stride, rank),
        tuple(pads),
        _integers("dilation", dilation, rank),
        _integers("output_padding", output_padding, rank),
        _whole("groups", groups),
        padding if isinstance(padding, str) and padding != "valid" else EXPLICIT,
        padding_mode,
        options,
    )


_remembered_form = functools.lru_cache(maxsize=1024, typed=True)(make_form)


def form_of(*arguments: Any) -> Form:
    """make_form, quickly."""
    if not torch.compiler.is_compiling():
        try:
            return _remembered_form(*arguments)
        except TypeError:
            pass  # lists and symbolic sizes have no hash
    return make_form(*arguments)


def options_text(options: Mapping[str, Any]) -> str:
    return "\n".join([f"{name}={value}" for name, value in options.items() if value is not None])


@functools.lru_cache(maxsize=1024)
def settings_of(form: Form, threads: int = 1, on_gpu: bool = False) -> tuple[Geometry, Options]:
    """The form in the library's terms. `threads` is PyTorch's count."""
    named = (line.split("=", 1) for line in form.options.splitlines())
    keywords = {"threads": threads, **{name: _OPTION_TYPES.get(name, str)(value) for name, value in named}}
    return parse(
        len(form.stride),
        stride=form.stride,
        dilation=form.dilation,
        groups=form.groups,
        padding=list(zip(form.pads[::2], form.pads[1::2], strict=True)) if form.padding == EXPLICIT else form.padding,
        mode=form.padding_mode,
        output_padding=form.output_padding,
        on_gpu=on_gpu,
        **keywords,
    )


def _output_length(form: Form, transposed: bool, axis: int, n: Any, taps: Any) -> Any:
    stride, extent = form.stride[axis], form.dilation[axis] * (taps - 1)
    if form.padding.startswith("same"):
        return n * stride if transposed else (n - 1) // stride + 1
    pads = form.pads[2 * axis] + form.pads[2 * axis + 1]
    pads = {EXPLICIT: pads, "valid": 0, "causal": extent, "full": 2 * extent}[form.padding]
    if transposed:
        return (n - 1) * stride - pads + extent + 1 + form.output_padding[axis]
    return (n + pads - extent - 1) // stride + 1


def output_shape(x_shape: Sequence[Any], w_shape: Sequence[Any], transposed: bool, form: Form) -> tuple[Any, ...]:
    """As the library reckons it, but for symbolic sizes too."""
    rank = len(form.stride)
    if len(x_shape) != rank + 2 or len(w_shape) != rank + 2:
        raise ConvolutionError(
            f"the input has shape {tuple(x_shape)} and the weight {tuple(w_shape)}; both must have {rank + 2} axes"
        )
    if form.groups < 1 or min(*form.stride, *form.dilation) < 1:
        raise ConvolutionError(
            f"stride is {form.stride}, dilation {form.dilation} and groups {form.groups}; all must be at least 1"
        )
    channels = w_shape[1] * form.groups, w_shape[0]
    taken, made = channels[::-1] if transposed else channels
    if taken != x_shape[1]:
        raise ConvolutionError(
            f"the input has {x_shape[1]} channels, but the weight of shape {tuple(w_shape)} with "
            f"groups={form.groups} takes {taken}"
        )
    lengths = [_output_length(form, transposed, a, x_shape[2 + a], w_shape[2 + a]) for a in range(rank)]
    if any(n < 1 for n in lengths):
        raise ConvolutionError(
            f"the kernel of shape {tuple(w_shape[2:])} does not fit the padded input of shape {tuple(x_shape)}"
        )
    return x_shape[0], made, *lengths


def result_type(x: Tensor, w: Tensor, bias: Tensor | None, channels: int, dtype: torch.dtype | None) -> torch.dtype:
    """Checks that the tensors go together. With a `dtype` for the result, their own types may differ."""
    for name, tensor in ("weight", w), ("bias", bias):
        if tensor is not None and (tensor.device != x.device or (tensor.dtype != x.dtype and dtype is None)):
            raise ConvolutionError(
                f"the input is {x.dtype} on {x.device}, but the {name} is {tensor.dtype} on {tensor.device}"
            )
    if x.dtype not in SUMS:
        raise ConvolutionError(f"the input is {x.dtype}; it must be floating-point, complex64 or complex128")
    if bias is not None and tuple(bias.shape) != (channels,):
        raise ConvolutionError(f"bias has shape {tuple(bias.shape)}; it must be ({channels},), one per output channel")
    return dtype or x.dtype


# The types that the library takes, and those that it sums them in.
SUMS = {each: each for each in (torch.float32, torch.float64, torch.complex64, torch.complex128)} | {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
}


def channel_order(axes: int, channels_last: bool) -> Sizes:
    """The axes, from the outermost in memory."""
    return (0, *range(2, axes), 1) if channels_last else tuple(range(axes))


def strides_in_order(shape: Sequence[Any], order: Sizes) -> Sizes:
    strides, step = [1] * len(shape), 1
    for axis in order[::-1]:
        strides[axis] = step
        step = step * shape[axis]
    return tuple(strides)


def dense_strides(shape: Sequence[Any], channels_last: bool) -> Sizes:
    return strides_in_order(shape, channel_order(len(shape), channels_last))


def is_channels_last(tensor: Tensor) -> bool:
    shape, strides = tensor.shape, tensor.stride()
    others = [stride for n, stride in zip(shape[2:], strides[2:], strict=True) if n > 1]
    return bool(shape[1] > 1 and others and strides[1] > 0 and all(strides[1] < stride for stride in others))


def gives_channels_last(x: Tensor, w: Tensor) -> bool:
    """As in PyTorch, whose 1-D layers return C order for a transposed input: models rely on it for view()."""
    # With one channel or one tap, both formats have the same order in memory, and PyTorch goes by the exact strides.
    is_marked = w.stride() == dense_strides(w.shape, True) != dense_strides(w.shape, False)
    return is_marked or is_channels_last(w) or (x.dim() > 3 and is_channels_last(x))
