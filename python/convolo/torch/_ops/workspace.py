"""Scratch memory that all layers share, so that it stays in the cache and does not grow with their number."""

from __future__ import annotations

import ctypes
import weakref
from typing import Any

import numpy as np
import torch

from convolo._binding.cache import on_clearing
from convolo._binding.native import Layout
from convolo._binding.options import ContextStruct

ALIGNMENT = 64
KEPT_BYTES = 256 << 20  # a larger one is freed after its call


class Workspace:
    """`context` offers the library its first bytes. One call at a time has it: take it, and give it back."""

    __slots__ = "_memory", "address", "context", "pointer", "prepared", "size"

    def __init__(self, size: int) -> None:
        memory = np.empty(size + 2 * ALIGNMENT, np.uint8)
        self._memory = memory[-memory.ctypes.data % ALIGNMENT :]
        self.address, self.size = self._memory.ctypes.data, size
        self.context = ContextStruct(ctypes.sizeof(ContextStruct), self.address, size)
        self.pointer = ctypes.addressof(self.context)
        self.prepared: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()  # each schedule's views of it

    def view(self, offset: int, layout: Layout, dtype: torch.dtype) -> torch.Tensor:
        count = (self.size - offset) // dtype.itemsize
        return torch.frombuffer(self._memory.data, dtype=dtype, count=count, offset=offset).as_strided(*layout)


_idle: list[Workspace] = []
on_clearing(_idle.clear)


def take_workspace(size: int) -> Workspace:
    try:
        workspace = _idle.pop()
    except IndexError:
        return Workspace(size)
    return workspace if workspace.size >= size else Workspace(size)


def give_back_workspace(workspace: Workspace) -> None:
    if workspace.size <= KEPT_BYTES:
        _idle.append(workspace)
