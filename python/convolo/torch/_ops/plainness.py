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


# Any other dispatch key means that a mode or a subclass must see the call, or that the tensor's memory does not hold
# its values as they are (a lazy conjugate, say).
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
