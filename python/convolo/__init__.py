"""Convolution and FFT kernels with autotuning.

`convolo.signal`, `convolo.ndimage`, `convolo.cv`, `convolo.astro`, `convolo.torch` and `convolo.dask` are
imported on first use.
"""

import importlib
from ctypes import c_char_p
from types import ModuleType
from typing import TYPE_CHECKING

from . import fft
from ._binding.cache import clear_cache
from ._binding.library import NotFoundError
from ._binding.library import declare as _declare
from ._binding.options import load_tuning, save_tuning
from ._conv import algorithms, conv, conv_backward, conv_transpose
from ._function import Function, Port
from ._separable import separable
from ._stream import Stream

if TYPE_CHECKING:
    from . import astro as astro
    from . import cv as cv
    from . import dask as dask
    from . import ndimage as ndimage
    from . import signal as signal
    from . import torch as torch

__all__ = [
    "Function",
    "NotFoundError",
    "Port",
    "Stream",
    "algorithms",
    "clear_cache",
    "conv",
    "conv_backward",
    "conv_transpose",
    "fft",
    "load_tuning",
    "save_tuning",
    "separable",
]
__version__: str = _declare("version", c_char_p)().decode()


def __getattr__(name: str) -> ModuleType:
    if name in ("signal", "ndimage", "cv", "astro", "torch", "dask"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
