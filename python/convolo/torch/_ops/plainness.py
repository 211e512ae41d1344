"""Whether a call may skip PyTorch's dispatcher, which costs more than a small convolution."""

from __future__ import annotations

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet
from torch.autograd import forward_ad

_TYPES = Tensor, torch.nn.Parameter


def _all_but(*names: str) -> int:
    mask = 0
    for name in names:
        mask |= DispatchKeySet(getattr(DispatchKey, name)).raw_repr()
    return ~mask


# Any other key stands for something that must see the call, or for values that are not in memory as they seem.
_ODD_STATE = _all_but("BackendSelect", "ADInplaceOrView")
_ODD_TENSOR = _all_but("CPU", "CUDA", "ADInplaceOrView", "AutogradCPU", "AutogradCUDA", "AutocastCPU", "AutocastCUDA")


def is_unobserved() -> bool:
    """No tracer, transform or dispatch mode is at work, and no tensor has a tangent."""
    return not torch._C._dispatch_tls_local_include_set().raw_repr() & _ODD_STATE and forward_ad._current_level < 0


def are_plain(*tensors: Tensor | None) -> bool:
    for tensor in tensors:
        if tensor is not None and (
            type(tensor) not in _TYPES or torch._C._dispatch_keys(tensor).raw_repr() & _ODD_TENSOR
        ):
            return False
    return True
