"""A bounded cache of plans."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any, Generic, ParamSpec, TypeVar

from .cuda import current_context
from .library import default_threads

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
Arguments = ParamSpec("Arguments")

CACHED_KERNELS = 256

_lock = threading.RLock()  # re-entrant, because a signal handler may convolve
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


class Cache(Generic[Key, Value]):
    """Keeps the most recently used values, within a count and a total size. The newest always stays.

    A plan is made for the host's thread limit of the moment, so each limit has its own values. So has each CUDA
    context, for the keys that `uses_gpu` names.

    `shortcuts` is for callers with cheaper keys. It is emptied whenever a value leaves, so it keeps none alive.
    """

    def __init__(
        self,
        make: Callable[[Key], Value],
        size_of: Callable[[Value], int],
        max_count: int,
        max_bytes: int,
        uses_gpu: Callable[[Key], bool] | None = None,
    ) -> None:
        self._make, self._size_of, self._uses_gpu = make, size_of, uses_gpu
        self._max_count, self._max_bytes = max_count, max_bytes
        self._entries: dict[tuple[Key, int, int | None], tuple[Value, int]] = {}
        self.shortcuts: dict[Hashable, Any] = {}
        with _lock:
            _caches.add(self)

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, key: Key) -> Value:
        context = current_context() if self._uses_gpu and self._uses_gpu(key) else None
        entries, place = self._entries, (key, default_threads(), context)
        with _lock:
            if (entry := entries.pop(place, None)) is not None:
                entries[place] = entry
                return entry[0]
        value = self._make(key)  # may take seconds, so other threads go on meanwhile
        with _lock:
            entries[place] = value, self._size_of(value)
            total = sum(size for _, size in entries.values())
            while len(entries) > 1 and (len(entries) > self._max_count or total > self._max_bytes):
                total -= entries.pop(next(iter(entries)))[1]
                self.shortcuts.clear()
        return value

    def add_shortcut(self, key: Hashable, shortcut: Any) -> None:
        with _lock:
            if len(self.shortcuts) >= 4 * self._max_count:
                self.shortcuts.clear()
            self.shortcuts[key] = shortcut


_caches: weakref.WeakSet[Cache[Any, Any]] = weakref.WeakSet()
_clearers: list[Callable[[], None]] = []


def on_clearing(clear: Callable[[], None]) -> None:
    """For what `clear_cache` is to free, beside the caches."""
    _clearers.append(clear)


def kernel_cache(make: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Remembers what a function made of a call's small arguments. A call with an unhashable one is not remembered."""
    cached: Any = functools.lru_cache(CACHED_KERNELS, typed=True)(make)
    on_clearing(cached.cache_clear)

    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        try:
            return cached(*arguments, **keywords)
        except TypeError:
            pass  # if `make` raised it, it does so again
        return make(*arguments, **keywords)

    return call


def clear_cache() -> None:
    """Frees the plans that `conv` and the transforms keep, and the plans and packed weights of PyTorch's models."""
    with _lock:
        for cache in list(_caches):
            cache._entries.clear()
            cache.shortcuts.clear()
        for clear in _clearers:
            clear()
