"""`convert`, for a model that already exists, and `report`."""

from __future__ import annotations

import functools
import os
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import torch
from torch import nn
from torch.nn.utils import parametrize
from torch.overrides import TorchFunctionMode

from convolo._binding.options import OptionKeywords, Options

from ._layers import REPLACEMENTS, Layer, is_for_another_runtime
from ._ops.convolve import convolve
from ._ops.form import form_of, options_text
from ._stock import is_servable, readers

if TYPE_CHECKING:
    from typing_extensions import Unpack

_Model = TypeVar("_Model", bound=nn.Module)
_STOCK = tuple(REPLACEMENTS)


class _Serving(TorchFunctionMode):
    """Takes over PyTorch's convolutions for the length of one layer's call."""

    def __init__(self, layer: _Subclass) -> None:
        super().__init__()
        self._layer, self._calls = layer, 0

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        reader = readers().get(function)
        call = reader and reader(*arguments, **keywords or {})
        if not call or not is_servable(call.x, call.w):
            return function(*arguments, **keywords or {})
        form = form_of(call.w.dim() - 2, *call.geometry(), "zeros", options_text(self._layer._convolo_options))
        self._calls += 1
        return convolve(call.x, call.w, call.bias, call.transposed, form, self._layer, self._calls)


class _Subclass(nn.Module):
    """Goes before a subclass of torch.nn's layers, whose own code may compute anything around its convolutions."""

    _convolo_base: type
    _convolo_options: OptionKeywords

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        if torch.compiler.is_compiling() or is_for_another_runtime(arguments[0] if arguments else None):
            return super().forward(*arguments, **keywords)
        with _Serving(self):
            return super().forward(*arguments, **keywords)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _new_served, (self._convolo_base,), self.__getstate__()


@functools.cache
def _served(base: type) -> type:
    return type(base.__name__, (_Subclass, base), {"_convolo_base": base, "__module__": "convolo.torch"})


def _new_served(base: type) -> Any:
    """Pickles hold this name."""
    return object.__new__(_served(base))


def _obstacle(module: nn.Module) -> str | None:
    """Why a module that convolves cannot be converted."""
    if isinstance(module, torch.jit.ScriptModule):
        return "it is TorchScript" if module.original_name in [stock.__name__ for stock in _STOCK] else None
    if isinstance(module, nn.modules.lazy.LazyModuleMixin) and isinstance(module, _STOCK):
        return "it is lazy, and has not run yet"
    if isinstance(module, torch.ao.nn.quantized.modules.conv._ConvNd):
        return "it is quantized"
    if isinstance(module, _STOCK) and "forward" in vars(module) and not isinstance(module, (Layer, _Subclass)):
        return "its forward was replaced on the instance"
    return None


class Report(NamedTuple):
    """A model's convolution layers, by name."""

    converted: list[str]
    skipped: dict[str, str]  # with the reason

    def __str__(self) -> str:
        count = f"{len(self.converted)} of {len(self.converted) + len(self.skipped)} convolution layers run on convolo"
        return "\n".join([count, *(f"  {name or 'the model'}: {reason}" for name, reason in self.skipped.items())])


def report(model: nn.Module) -> Report:
    """Which of the model's convolution layers run on convolo, and why the others do not."""
    found = Report([], {})
    for name, module in model.named_modules():
        if isinstance(module, (Layer, _Subclass)):
            found.converted.append(name)
        elif (reason := _obstacle(module)) or isinstance(module, _STOCK):
            found.skipped[name] = reason or "it was not converted"
    return found


def convert(model: _Model, **options: Unpack[OptionKeywords]) -> _Model:
    """Turns the model's torch.nn convolutions into convolo's, in place, and returns it.

    Parameters, hooks and parametrizations stay as they are, and a subclass keeps its own code. A warning names the
    layers that cannot be converted; `report` lists them all. The options are `convolo.conv`'s planning keywords, such
    as `effort="measure"`.
    """
    Options.parse(**options)
    if (tuning := options.get("tuning")) is not None:
        options["tuning"] = os.path.abspath(tuning)
    for module in model.modules():
        if isinstance(module, _STOCK) and not isinstance(module, (Layer, _Subclass)) and not _obstacle(module):
            base = parametrize.type_before_parametrizations(module)
            replacement: Any = REPLACEMENTS.get(base) or _served(base)
            if parametrize.is_parametrized(module):  # PyTorch keeps the computed weight on a class made for it
                replacement = type(type(module).__name__, (replacement,), dict(vars(type(module))))
            module.__class__ = replacement
        if isinstance(module, Layer):
            module.options = options
        elif isinstance(module, _Subclass):
            module._convolo_options = options
    if (found := report(model)).skipped:
        warnings.warn(f"only {found}", stacklevel=2)
    return model
