"""convolo in PyTorch: layers, `functional`, `convert`, and the back end "convolo" of torch.compile."""

from . import functional
from ._compiler import backend as _backend
from ._convert import Report, convert, report
from ._layers import Conv1d, Conv2d, Conv3d, ConvTranspose1d, ConvTranspose2d, ConvTranspose3d
from ._ops.form import ConvolutionError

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
