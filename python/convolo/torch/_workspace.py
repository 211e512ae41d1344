"""Scratch memory that all layers share, so that it stays in the cache and does not grow with their number."""

from __future__ import annotations

import ctypes

import numpy as np

from .._cache import on_clearing
from .._options import ContextStruct

ALIGNMENT = 64
KEPT_BYTES = 256 << 20  # a larger one is freed after its call


class Workspace:
    """`context` offers the library its first bytes. One call at a time has it: take it, and give it back."""

    __slots__ = "_memory", "address", "context", "pointer", "size"

    def __init__(self, size: int) -> None:
        self._memory, self.size = np.empty(size + ALIGNMENT, np.uint8), size
        self.address = self._memory.ctypes.data + -self._memory.ctypes.data % ALIGNMENT
        self.context = ContextStruct(ctypes.sizeof(ContextStruct), self.address, size)
        self.pointer = ctypes.addressof(self.context)


_idle: list[Workspace] = []
on_clearing(_idle.clear)


def take(size: int) -> Workspace:
    try:
        workspace = _idle.pop()
    except IndexError:
        return Workspace(size)
    return workspace if workspace.size >= size else Workspace(size)


def give_back(workspace: Workspace) -> None:
    if workspace.size <= KEPT_BYTES:
        _idle.append(workspace)
