"""Packed weights for inference on the CPU: one set for all shapes, and the check that they are still current."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from convolo._binding import native
from convolo._binding.cache import on_clearing
from convolo._binding.native import Handle, Request

from .requests import layout_of

SHAPES_KEPT = 128  # each costs a few small tables
SHARED_COMPARISON_BYTES = 1 << 20  # from which PyTorch's threads repay their start
# Weights that change after fewer than PAYING_USES calls did not repay their packing. Packing then pauses, for more
# calls each time, up to LONGEST_PAUSE.
PAYING_USES, LONGEST_PAUSE = 4, 256

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.restype, _memcmp.argtypes = ctypes.c_int, (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


def remember(cache: dict[Any, Any], key: Hashable, value: Any, most: int = SHAPES_KEPT) -> Any:
    """A full cache loses its older half. Threads need no lock for it."""
    for old in list(cache)[: most // 2] if len(cache) >= most else ():
        cache.pop(old, None)
    cache[key] = value
    return value


def _words(tensor: Tensor) -> Tensor:
    """The memory of a tensor without gaps, as integers: they are equal only if their bits are."""
    return tensor.detach().as_strided((tensor.numel(),), (1,)).view(torch.int64)


class Snapshot:
    """A tensor's bits. PyTorch counts no version for a write through `.data` or NumPy, so only they can tell."""

    __slots__ = "__weakref__", "_address", "_kind", "_size", "_words", "copy"

    def __init__(self, tensor: Tensor) -> None:
        self.copy = tensor.detach().clone()
        self._kind = tensor.shape, self.copy.stride(), tensor.dtype
        self._address, self._size = self.copy.data_ptr(), self.copy.nbytes
        self._words = _words(self.copy) if self._size >= SHARED_COMPARISON_BYTES and self._size % 8 == 0 else None

    def matches(self, tensor: Tensor) -> bool:
        if (tensor.shape, tensor.stride(), tensor.dtype) != self._kind:
            tensor = tensor.detach().clone()  # closes any gaps
            if (tensor.shape, tensor.stride(), tensor.dtype) != self._kind:
                return False
        if self._words is not None and torch.get_num_threads() > 1 and tensor.storage_offset() == 0:
            return torch.equal(_words(tensor), self._words)
        return not _memcmp(tensor.data_ptr(), self._address, self._size)


class PackedWeights:
    """Functions of any shape over weights that never change."""

    def __init__(self, w: Tensor, bias: Tensor | None) -> None:
        """Both are its own, in the type of the sums. It packs again from `w`, so the library keeps no second copy."""
        self._w, self._bias, self.layout = w, None if bias is None else bias.contiguous(), layout_of(w)
        self._first: Handle | None = None

    def make_function(self, request: Request) -> Handle:
        if self._first is not None:
            with request.problem() as problem:
                return native.reshape_function(self._first, problem, request.options, self._w.data_ptr())
        first = native.make_function(request, self._w.data_ptr(), address_of(self._bias))
        native.drop_weights(first)
        self._first = first
        return first


def address_of(tensor: Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()


class Patience:
    """Decides whether weights that keep changing are worth packing again."""

    def __init__(self) -> None:
        self.uses, self._pause, self._left = PAYING_USES, 0, 0

    def allows_packing(self) -> bool:
        if self.uses > 0:
            self._pause = 0 if self.uses >= PAYING_USES else min(4 * self._pause + 1, LONGEST_PAUSE)
            self.uses, self._left = 0, self._pause if self._pause > 1 else 0
        self._left -= 1
        return self._left < 0


class CheckedWeights:
    """A weight and a bias as they were packed, with what each kind of call needs."""

    def __init__(self, w: Tensor, bias: Tensor | None, sums: torch.dtype, kind: Hashable) -> None:
        self.kind, self.w, self.bias = kind, Snapshot(w), None if bias is None else Snapshot(bias)
        self.packed = PackedWeights(self.w.copy.to(sums), None if self.bias is None else self.bias.copy.to(sums))
        self.calls: dict[Hashable, Any] = {}

    def matches(self, w: Tensor, bias: Tensor | None) -> bool:
        has_bias = bias is None if self.bias is None else bias is not None and self.bias.matches(bias)
        return has_bias and self.w.matches(w)


class Slot:
    """The weights that one layer, or one parameter, was last seen to have."""

    def __init__(self) -> None:
        self._weights: CheckedWeights | None = None
        self._patience = Patience()

    def current(self, w: Tensor, bias: Tensor | None, sums: torch.dtype, kind: Hashable) -> CheckedWeights | None:
        """None while they change too often. `kind` is whatever else a packing depends on."""
        weights = self._weights
        if weights is None or weights.kind != kind or not weights.matches(w, bias):
            self._weights = weights = None  # frees the old ones first
            if not self._patience.allows_packing():
                return None
            self._weights = weights = CheckedWeights(w, bias, sums, kind)
        self._patience.uses += 1
        return weights


# Outside the layers, so that those can be copied and pickled.
_slots: dict[int, tuple[weakref.ref[Any], dict[int, Slot]]] = {}
on_clearing(_slots.clear)


def slot_of(owner: object, part: int = 0) -> Slot:
    """It lasts as long as the owner."""
    key, slots = id(owner), _slots
    if (entry := slots.get(key)) is None:
        entry = slots[key] = weakref.ref(owner, lambda _: slots.pop(key, None)), {}
    return entry[1].get(part) or entry[1].setdefault(part, Slot())


def slot_of_parameter(w: Tensor) -> Slot | None:
    """Other tensors are mostly made for one call. A weak reference to the parameter itself would stop swap_tensors."""
    return slot_of(w.untyped_storage(), w.storage_offset()) if isinstance(w, torch.nn.Parameter) else None


def all_match(snapshots: Sequence[tuple[int, Snapshot]], tensors: Sequence[Tensor]) -> bool:
    return all([snapshot.matches(tensors[index]) for index, snapshot in snapshots])  # noqa: C419  (a list is quicker)
