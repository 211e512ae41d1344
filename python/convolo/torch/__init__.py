"""convolo in PyTorch: layers, `functional`, `convert`, and the back end "convolo" of torch.compile."""

from . import _backend, functional
from ._convert import Report, convert, report
from ._form import ConvolutionError
from ._layers import Conv1d, Conv2d, Conv3d, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d

__all__ = [
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "ConvolutionError",
    "Report",
    "convert",
    "functional",
    "report",
]

_backend.register()
